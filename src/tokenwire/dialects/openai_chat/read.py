"""Chat chunks and replies to blocks.

A stream is chunks of one shape, each with a `delta` for some of the choices:

    {"choices": [{"index": 0, "delta": {"reasoning_content": "Hm"}}]}
    {"choices": [{"index": 0, "delta": {"content": "Hi"}}]}
    {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}
    {"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 2}}
    [DONE]

Nothing marks where a block starts, so text or reasoning ends when content of another kind arrives.
Calls come in fragments, which `calls` sorts out. An unstreamed reply has the same shape, with a
`message` in place of each `delta`, and is read by the same methods with `whole` set.

The proof is a finish reason for every choice, or `[DONE]`, since some servers leave out either one.
Usage, errors and even content may follow a finish reason, so reading goes on after it.

Many vendors serve this dialect, and most of the branches below are for what one of them does.
"""

from typing import Any

import msgspec

from ...assembly.assembler import Assembler
from ...assembly.drafts import Draft, ReasoningDraft, RefusalDraft, TextDraft
from ...json.codec import dumps
from ...model.blocks import Image, JSONObject, Opaque, Reasoning
from ...model.errors import TruncatedError
from ...model.message import GOOD_ENDINGS, StopReason
from ..reader import Reader, Reported, Unrecognised, base_resp_fails, count, stop_table
from .calls import CallRouter, google_signature
from .wire import CHUNK, Choice, Chunk, Delta, Detail, Fragment, Logprobs

STOP_REASONS = stop_table(
    STOP="stop end_turn eos eos_token stop_sequence",
    TOOL_CALLS="tool_calls function_call tool_use",
    LENGTH="length model_length max_tokens max_output_tokens model_context_window_exceeded",
    REFUSAL="content_filter refusal sensitive safety",
    INCOMPLETE="""insufficient_system_resource aborted abort pause_turn network_error
        malformed_function_call unexpected_tool_call error""",
)

# Other vendors' names for counts, directly under `usage`.
_REASONING = ("reasoning_tokens",)
_CACHE_READ = ("prompt_cache_hit_tokens", "cached_tokens", "cache_read_input_tokens")
_CACHE_WRITE = ("cache_creation_input_tokens",)
_NO_DELTA = Delta()


class ChatReader(Reader):
    """Reads one response of `/chat/completions`, from OpenAI or from a compatible server."""

    proof = "a finish_reason or [DONE]"
    _tier: Any = None

    def __init__(self, out: Assembler) -> None:
        super().__init__(out)
        self._finished: dict[int, bool] = {}
        """For each choice that has been seen, whether it has had a finish reason."""
        self._unfinished = 0
        """How many of them have not."""
        self._routers: dict[int, CallRouter] = {}
        self._details: dict[tuple[int, str | None, int | None], ReasoningDraft] = out.table()
        """The blocks of `reasoning_details`, by their choice, type and index."""
        self._sources: list[Any] | None = None
        self._streamed = self._is_whole = False
        self._messages_are_deltas = False
        self._late_calls: set[int] = set()
        """The choices that have had a call since their last finish reason."""

    @staticmethod
    def recognises(payload: JSONObject) -> bool:
        return "choices" in payload

    def event(self, payload: bytes, name: bytes) -> None:
        self._streamed = True
        self._chunk(self.out.parse(CHUNK, payload), whole=False)

    def document(self, payload: bytes) -> None:
        chunk = self.out.parse(CHUNK, payload)
        if chunk.choices is None and chunk.error is None and not self.out.started:
            raise Unrecognised  # other dialects have a `usage` too
        if self._is_whole:
            raise self.out.malformed("follows a whole reply")
        if chunk.choices == [] and chunk.object == "chat.completion" and not chunk.error:
            if not base_resp_fails(chunk.base_resp):
                raise self.out.malformed("is a reply with no choices")
        # Chunks saved one to a line are still a stream, and need a stream's proof.
        self._is_whole = (
            not self.out.started
            and chunk.object != "chat.completion.chunk"
            and _has_whole_choice(chunk)
        )
        self._chunk(chunk, self._is_whole)
        if self._is_whole:
            self.out.proven = True

    def done_marker(self) -> None:
        # Many choices, of which only the last has ended, are really the pieces of one answer.
        if len(self._finished) > 2 and self._unfinished == len(self._finished) - 1:
            if self._finished[max(self._finished)]:
                raise self.out.malformed("ends a stream whose choice index counts its chunks")
        if not self._finished:  # a gateway adds the marker even when its upstream has failed
            raise TruncatedError("stream ended with [DONE], but held no reply")
        if not self.out.proven:
            self.out.note("no_finish_reason")
        self._cite_sources()
        self.out.finish()

    def end(self) -> None:
        if self._streamed:
            self.out.note("no_done_marker")
        for number in self._late_calls:
            self._routers[number].doubt_last()
        self._cite_sources()

    def _chunk(self, chunk: Chunk, whole: bool) -> None:
        out = self.out
        choices = chunk.choices
        usage, error = chunk.usage, chunk.error
        if chunk.x_groq is not None:
            usage = usage or chunk.x_groq.usage
            error = error or chunk.x_groq.error
        if chunk.base_resp is not None and base_resp_fails(chunk.base_resp):
            error = {"base_resp": chunk.base_resp}
        if chunk.service_tier and chunk.service_tier != self._tier:
            self._tier = out.raw_usage({"service_tier": chunk.service_tier})["service_tier"]
        if choices is None and chunk.error in ("", {}):
            raise Reported({"error": chunk.error})
        is_foreign = chunk.object == "error" or (choices is None and not usage)
        if is_foreign and not error:
            raise Unrecognised
        # Azure opens with a chunk that has no choices and an empty id.
        if not out.started and (choices or chunk.id):
            out.start(chunk.id, chunk.model)
        for choice in choices or ():
            self._choice(choice, whole)
            usage = usage or choice.usage  # where Moonshot puts it
            if choice.error or choice.finish_reason == "error":
                error = error or choice.error or "the model stopped with finish_reason 'error'"
        if usage:
            self.count_usage(usage)
        sources = chunk.search_results or chunk.citations
        if sources:
            self._sources = sources  # Perplexity repeats them on every chunk
        if error:
            raise Reported({"error": error})

    def _choice(self, choice: Choice, whole: bool) -> None:
        out = self.out
        number = choice.index or 0
        finished = self._finished.get(number)
        delta = choice.delta
        if finished is None:
            out.resume(number)
            self._finished[number] = False
            self._unfinished += 1
        if choice.message is not None:
            delta, whole = self._message_or_delta(choice, choice.message, number, whole)
        elif choice.text and delta in (None, _NO_DELTA):
            delta = Delta(choice.text)  # the older Completions API
        if delta is not None:
            whole = whole and choice.message is not None
            has_text = self._text(delta, number, choice.logprobs, whole)
            has_calls = delta.tool_calls or delta.function_call
            if has_calls:
                self._calls(delta, number, whole)
            if finished and has_calls:
                self._late_calls.add(number)
            if finished and (has_text or has_calls):
                out.note("content_after_finish")
        raw = choice.finish_reason
        if not raw or raw in ("error", "null"):
            return
        self._late_calls.discard(number)
        reason = STOP_REASONS.get(raw.lower(), StopReason.OTHER)
        # OpenRouter reports a cut or failed call as a good ending, and only this tells the truth.
        if choice.native_finish_reason and reason in GOOD_ENDINGS:
            native = STOP_REASONS.get(str(choice.native_finish_reason).lower())
            if native in (StopReason.LENGTH, StopReason.INCOMPLETE):
                reason = native
        # Gateways send the reason twice. A second one may replace a good ending, but no other.
        if not finished or out.choice(number).stop_reason in GOOD_ENDINGS:
            out.stop(raw, reason, number)
        if not finished:
            self._finished[number] = True
            self._unfinished -= 1
            out.proven = not self._unfinished

    def _message_or_delta(
        self, choice: Choice, message: Delta, number: int, whole: bool
    ) -> tuple[Delta | None, bool]:
        """What to read from a choice that has a `message`, and whether its calls are whole."""
        delta = choice.delta
        if whole:
            return message, True
        if delta is None and (self._messages_are_deltas or not choice.finish_reason):
            self._messages_are_deltas = True
            return message, False
        if not choice.finish_reason or delta not in (None, _NO_DELTA):
            return delta, False  # the message only repeats the deltas
        # A gateway may put the whole reply, or just its calls, in the last event.
        state = self.out.choice(number)
        if not state.count:
            return message, True
        return Delta(tool_calls=None if state.calls else message.tool_calls), True

    def _text(self, delta: Delta, number: int, logprobs: Logprobs | None, whole: bool) -> bool:
        """Read all of a delta but its calls. Returns whether it had text or reasoning."""
        out = self.out
        draft: Draft | None = None
        reasoning = delta.reasoning_content or delta.reasoning or delta.reasoning_text
        details = delta.reasoning_details
        # The details mirror the plain fields, so those count only when the details have no text.
        is_mirrored = reasoning and details and any(d.text or d.summary for d in details)
        if reasoning and not is_mirrored:
            draft = out.flow(ReasoningDraft, number)
            out.append(draft, reasoning)
        for detail in details or ():
            draft = self._detail(detail, number, whole)
        for block in delta.thinking_blocks or ():  # LiteLLM, whose text is in `reasoning_content`
            kind = "reasoning.encrypted" if block.data else "reasoning.text"
            self._detail(Detail(kind, signature=block.signature, data=block.data), number, whole)
        if logprobs and logprobs.reasoning_content:
            out.attach(
                draft or out.flow(ReasoningDraft, number), logprobs=logprobs.reasoning_content
            )
        content = delta.content
        if content is not None and not isinstance(content, (str, list)):
            content = self._as_text(content, whole)
        if content:
            if isinstance(content, str):
                draft = out.flow(TextDraft, number)
                out.append(draft, content)
            else:
                draft = self._parts(content, number)
        if (
            logprobs
            or delta.refusal
            or delta.annotations
            or delta.images
            or delta.audio
            or delta.executed_tools
            or delta.extra_content
            or delta.thought_signature
            or delta.reasoning_opaque
        ):
            self._side_content(delta, number, logprobs, draft)
        return draft is not None

    def _as_text(self, content: float | JSONObject, whole: bool) -> str:
        """Cloudflare parses content that happens to be JSON: a token in a stream, or all of it."""
        if isinstance(content, dict) and not whole:
            raise self.out.malformed("has a delta whose content is an object")
        self.out.note("content_not_text")
        return dumps(content).decode()

    def _calls(self, delta: Delta, number: int, whole: bool) -> None:
        """Hand a delta's tool calls to the choice's router."""
        fragments = delta.tool_calls or []
        if not fragments and delta.function_call:
            fragments = [Fragment(0, function=delta.function_call)]  # the obsolete form, with no id
        router = self._routers.get(number)
        if router is None:
            router = self._routers[number] = CallRouter(self.out, number)
        for fragment in fragments:
            if fragment.custom and any(fragment.custom.values()):
                router.custom(fragment, whole)
            elif whole or (len(fragments) > 1 and _stands_alone(fragment)):
                router.whole(fragment)
            else:
                router.fragment(fragment)

    def _detail(self, detail: Detail, number: int, whole: bool) -> Draft | None:
        """Read an entry of `reasoning_details`, and return its draft if that is still open.

        Entries with one type and index are pieces of one block, which its signature ends. An entry
        with `data` is encrypted reasoning, and is a block by itself.
        """
        out = self.out
        text = detail.text or detail.summary
        if not (text or detail.signature or detail.data):
            return None
        key = (number, detail.type, detail.index)
        draft = None if whole or detail.data else self._details.get(key)
        if draft is None or draft.closed:
            labels = Detail(detail.type, detail.index, detail.id, detail.format)
            extra = {k: v for k, v in msgspec.structs.asdict(labels).items() if v is not None}
            if detail.data:
                out.add(Reasoning("", detail.data, redacted=True, extra=extra), number)
                return None
            flowing = out.choice(number).flowing
            if not text and isinstance(flowing, ReasoningDraft):
                draft = flowing  # the text came in a plain field, and this is its signature
            else:
                # Text may be signed after the answer has begun, so only a summary closes then.
                draft = out.open(ReasoningDraft, number, flowing=bool(detail.summary))
                self._details[key] = draft
            out.update(draft, extra=extra)
        out.append(draft, text or "")
        if detail.signature:
            out.sign(draft, detail.signature)
            out.close(draft)
            return None
        return draft

    def _parts(self, parts: list[JSONObject], number: int) -> Draft | None:
        """Read Mistral's list of text and thinking parts. Returns the draft of a lone piece."""
        out = self.out
        draft: Draft | None = None
        pieces: list[tuple[type[Draft], Any]] = []
        for part in parts:
            if part.get("type") == "reasoning":
                thinking = part.get("summary") or part.get("text")
            else:
                thinking = part.get("thinking")
            if isinstance(thinking, list):
                pieces += [(ReasoningDraft, inner) for inner in thinking]
            elif isinstance(thinking, str):
                pieces.append((ReasoningDraft, {"text": thinking}))
            else:
                pieces.append((TextDraft, part))
        for kind, piece in pieces:
            if not isinstance(piece, dict):
                raise out.malformed("has a content part that is not an object")
            text = piece.get("text")
            if not isinstance(text, str):
                out.add(_media(piece), number)
            elif text:
                draft = out.flow(kind, number)
                out.append(draft, text)
        return draft if len(pieces) == 1 else None

    def _side_content(
        self, delta: Delta, number: int, logprobs: Logprobs | None, draft: Draft | None
    ) -> None:
        """Read the rarer fields of a delta. `draft` is the block that its text went to, if any."""
        out = self.out
        if logprobs and logprobs.content:
            draft = draft or out.choice(number).flowing
            if draft is None and not delta.tool_calls:
                draft = out.flow(TextDraft, number)
            if draft is not None:
                out.attach(draft, logprobs=logprobs.content)
        if delta.annotations:
            out.attach(out.flow(TextDraft, number), citations=delta.annotations)
        if delta.refusal:
            refusal = out.flow(RefusalDraft, number)
            out.append(refusal, delta.refusal)
            if logprobs and logprobs.refusal:
                out.attach(refusal, logprobs=logprobs.refusal)
        for image in delta.images or ():
            out.add(_media(image), number)
        for tool in delta.executed_tools or ():  # Groq has run these itself
            out.add(Opaque("executed_tool", tool), number)
        if delta.audio and any(delta.audio.values()):
            out.add(Opaque("audio", delta.audio), number)
        google = delta.thought_signature or google_signature(delta.extra_content or {})
        signatures = (("extra_content", google), ("reasoning_opaque", delta.reasoning_opaque))
        for field, blob in signatures:
            if blob:
                out.add(Reasoning("", blob, redacted=True, extra={"field": field}), number)

    def count_usage(self, usage: JSONObject) -> None:
        """Take a chunk's `usage`."""
        usage = self.out.raw_usage(usage)
        prompt, output = count(usage, "prompt_tokens"), count(usage, "completion_tokens")
        reasoning = _detail_count(
            usage, "completion_tokens_details", "reasoning_tokens", _REASONING
        )
        # xAI counts reasoning outside the output, which only the total shows.
        if reasoning and output is not None:
            if count(usage, "total_tokens") == (prompt or 0) + output + reasoning:
                output += reasoning
        cache_read = _detail_count(usage, "prompt_tokens_details", "cached_tokens", _CACHE_READ)
        cache_write = _detail_count(
            usage, "prompt_tokens_details", "cache_write_tokens", _CACHE_WRITE
        )
        self.out.usage(prompt, output, cache_read, cache_write, reasoning)

    def _cite_sources(self) -> None:
        """Attach Perplexity's sources to the text, once the last list of them is known."""
        if self._sources:
            citations = [s if isinstance(s, dict) else {"url": s} for s in self._sources]
            self.out.attach(self.out.flow(TextDraft), citations=citations)


def _has_whole_choice(chunk: Chunk) -> bool:
    """Whether a choice is in a reply's form. One that Azure has filtered has no `message`."""
    for choice in chunk.choices or ():
        if choice.message or (choice.finish_reason and not choice.delta):
            return True
    return False


def _stands_alone(fragment: Fragment) -> bool:
    """Among several in one chunk, a named entry with no index or id is a call of its own."""
    if fragment.index is not None or fragment.id:
        return False
    return bool(fragment.function and fragment.function.name)


def _media(part: JSONObject) -> Image | Opaque:
    """The block for a part that has no text."""
    image = part.get("image_url")
    url = image.get("url") if isinstance(image, dict) else image
    return Image.from_url(url) if isinstance(url, str) else Opaque(str(part.get("type")), part)


def _detail_count(usage: JSONObject, group: str, key: str, others: tuple[str, ...]) -> int | None:
    """A count from where OpenAI puts it, in `usage[group][key]`, or else under another name."""
    found = count(usage.get(group), key)
    if found is not None:
        return found
    for other in others:
        if usage.get(other) is not None:
            return count(usage, other)
    return None
