"""Gemini chunks and replies to blocks.

A stream has no event types and no end marker. Each chunk has the shape of a whole reply, and holds
only the parts that are new:

    {"candidates": [{"content": {"parts": [{"text": "Hm", "thought": true}]}}]}
    {"candidates": [{"content": {"parts": [{"text": "Hi"}]}, "finishReason": "STOP"}]}

Each candidate is a choice. A text part adds to the `Text` before it, or to the `Reasoning` if it is
a thought. A `functionCall` is a whole call, unless it uses `partialArgs` (see `arguments`). Any
other part is a block of its own.

The response is whole if the input ends when every candidate has a `finishReason`, or the prompt has
been blocked. That proof is never final: with code execution, the answer goes on after a `STOP`.
"""

from typing import Any

from msgspec import Struct

from ...assembly.assembler import Assembler
from ...assembly.drafts import Draft, ReasoningDraft, TextDraft
from ...json.codec import Schema
from ...model.blocks import Image, JSONObject, Opaque
from ...model.message import StopReason
from ..reader import Reader, Reported, Unrecognised, count, stop_table, total
from .arguments import StreamedArguments

STOP_REASONS = stop_table(
    STOP="STOP",
    LENGTH="MAX_TOKENS",
    REFUSAL="""SAFETY RECITATION LANGUAGE BLOCKLIST PROHIBITED_CONTENT SPII MODEL_ARMOR
        IMAGE_SAFETY IMAGE_PROHIBITED_CONTENT IMAGE_RECITATION""",
    INCOMPLETE="""CONTINUATION MALFORMED_FUNCTION_CALL MALFORMED_RESPONSE UNEXPECTED_TOOL_CALL
        TOO_MANY_TOOL_CALLS MISSING_THOUGHT_SIGNATURE""",
)
_TEXT_PART = frozenset({"text", "thought", "thoughtSignature"})
_OPTIONAL_TEXT = (type(None), str)
_UNSPECIFIED = "FINISH_REASON_UNSPECIFIED"


class _Content(Struct, gc=False):
    """What a candidate adds. Parts stay as dicts, so that unknown kinds can be kept."""

    parts: list[JSONObject] | None = None


class _Candidate(Struct, gc=False, rename="camel"):
    """One choice's share of a chunk."""

    index: int | None = None
    content: _Content | None = None
    finish_reason: str | None = None
    finish_message: str | None = None
    continuation_token: str | None = None
    citation_metadata: JSONObject | None = None
    grounding_metadata: JSONObject | None = None
    url_context_metadata: JSONObject | None = None
    logprobs_result: JSONObject | None = None


class _Chunk(Struct, gc=False, rename="camel"):
    """A frame of a stream, or a whole reply."""

    candidates: list[_Candidate] | None = None
    usage_metadata: JSONObject | None = None
    prompt_feedback: JSONObject | None = None
    response_id: Any = None
    model_version: Any = None
    error: Any = None


_CHUNK, USAGE = Schema(_Chunk), Schema(JSONObject)


class GeminiReader(Reader):
    """Reads one response of `:streamGenerateContent` or `:generateContent`."""

    proof = "a finishReason"
    has_final_proof = False

    def __init__(self, out: Assembler) -> None:
        super().__init__(out)
        self._unfinished: set[int] = set()
        """The candidates that still owe a finish reason."""
        self._streamed: dict[int, StreamedArguments] = {}
        """Each candidate's call whose arguments are still arriving."""

    @staticmethod
    def recognises(payload: JSONObject) -> bool:
        return not payload.keys().isdisjoint(("candidates", "promptFeedback", "usageMetadata"))

    def event(self, payload: bytes, name: bytes) -> None:
        out = self.out
        chunk = out.parse(_CHUNK, payload)
        if chunk.error:
            raise Reported({"error": chunk.error})
        if chunk.candidates is None and chunk.usage_metadata is None and not chunk.prompt_feedback:
            raise Unrecognised
        if not out.started:
            out.start(chunk.response_id, chunk.model_version)
        for candidate in chunk.candidates or ():
            self._candidate(candidate)
        if chunk.prompt_feedback:
            self._feedback(chunk.prompt_feedback)
        if chunk.usage_metadata:
            self.count_usage(chunk.usage_metadata)

    def _feedback(self, feedback: JSONObject) -> None:
        """A blocked prompt gets status 200 and no candidates, so its reason is the whole reply."""
        reason = feedback.get("blockReason")
        if reason and not str(reason).endswith("_UNSPECIFIED"):
            self.out.stop(str(reason), StopReason.REFUSAL)
            self.out.describe("promptFeedback", feedback)
            self.out.proven = True

    def _candidate(self, candidate: _Candidate) -> None:
        out = self.out
        number = candidate.index or 0
        state = out.choice(number)
        parts = (candidate.content and candidate.content.parts) or ()
        for part in parts:
            self._part(part, number)
        # A STOP in mid-stream is undone by the content that follows it.
        if state.stop_reason is None or any(map(_has_content, parts)):
            out.resume(number)
            self._unfinished.add(number)
        if (
            candidate.citation_metadata
            or candidate.grounding_metadata
            or candidate.url_context_metadata
            or candidate.logprobs_result
        ):
            self._annotate(candidate, number)
        raw = candidate.finish_reason
        if raw and raw != _UNSPECIFIED:
            out.stop(raw, STOP_REASONS.get(raw, StopReason.OTHER), number)
            self._unfinished.discard(number)
            out.proven = not self._unfinished
            if candidate.continuation_token:
                out.describe("continuationToken", candidate.continuation_token)
            if candidate.finish_message and raw != "STOP":
                out.describe("finishMessage", candidate.finish_message)

    def _annotate(self, candidate: _Candidate, number: int) -> None:
        """Attach a candidate's sources and logprobs to its text."""
        sources = {
            "citationMetadata": candidate.citation_metadata,
            "groundingMetadata": candidate.grounding_metadata,
            "urlContextMetadata": candidate.url_context_metadata,
        }
        self.out.attach(
            self.out.flow(TextDraft, number),
            citations=[{key: value} for key, value in sources.items() if value],
            logprobs=[candidate.logprobs_result] if candidate.logprobs_result else (),
        )

    def _part(self, part: JSONObject, number: int) -> None:
        out = self.out
        text, signature = part.get("text"), part.get("thoughtSignature")
        if not (isinstance(signature, _OPTIONAL_TEXT) and isinstance(text, _OPTIONAL_TEXT)):
            raise out.malformed("has a part whose text or signature is not a string")
        call = part.get("functionCall")
        if type(call) is dict:
            self._call(call, signature, number)
            return
        if not text and not _TEXT_PART.issuperset(part):
            name = min(part.keys() - _TEXT_PART)  # only its key says what a part is
            out.add(_whole_part(part, name), number)
            return
        kind = ReasoningDraft if part.get("thought") else TextDraft
        if signature:  # it must go back on the very part that carried it
            draft: Draft = out.open(kind, number)
            out.append(draft, text or "")
            out.sign(draft, signature)
            out.close(draft)
        elif text:
            out.append(out.flow(kind, number), text)

    def _call(self, call: JSONObject, signature: str | None, number: int) -> None:
        """Read a `functionCall`: a whole call, or a piece of one whose arguments are streamed."""
        out = self.out
        name, call_id = call.get("name"), call.get("id")
        if not (isinstance(name, _OPTIONAL_TEXT) and isinstance(call_id, _OPTIONAL_TEXT)):
            raise out.malformed("has a functionCall whose name or id is not a string")
        goes_on = call.get("willContinue")
        streamed = self._streamed.pop(number, None)
        if streamed is not None and name:  # another call begins, and this one never ended
            out.close(streamed.call)
            streamed = None
        if streamed is None and (goes_on or "partialArgs" in call):
            streamed = StreamedArguments(out, out.open_call(call_id, name, number))
            out.announce(streamed.call)
        if streamed is None:
            draft = out.whole_call(call_id, name, call.get("args"), number)
        else:
            draft = streamed.call
        if signature:
            out.sign(draft, signature)
        if streamed is not None:
            if call.get("args"):
                out.update(draft, fault="it has both args and partialArgs")
            streamed.add(call.get("partialArgs"))
            if goes_on:
                self._streamed[number] = streamed
                return
            streamed.end()
        out.close(draft)

    def count_usage(self, usage: JSONObject) -> None:
        """Take a chunk's `usageMetadata`."""
        usage = self.out.raw_usage(usage)  # a later chunk may leave out either count of a sum
        # Thoughts are counted apart from the output, and server-run tools apart from the input.
        thoughts = count(usage, "thoughtsTokenCount")
        self.out.usage(
            total(count(usage, "promptTokenCount"), count(usage, "toolUsePromptTokenCount")),
            total(count(usage, "candidatesTokenCount"), thoughts),
            count(usage, "cachedContentTokenCount"),
            None,
            thoughts,
        )


def _has_content(part: JSONObject) -> bool:
    """Whether a part holds anything more than empty text and a signature."""
    return bool(part.get("text") or part.keys() - _TEXT_PART)


def _whole_part(part: JSONObject, kind: str) -> Image | Opaque:
    """The block for a part that is neither text nor a call."""
    signature = part.pop("thoughtSignature", None)
    inline = part.get("inlineData")
    if isinstance(inline, dict):
        data, media_type = inline.get("data"), str(inline.get("mimeType"))
        if isinstance(data, str) and media_type.startswith("image/"):
            extra = {"thought": True} if part.get("thought") else None
            return Image(data=data, media_type=media_type, signature=signature, extra=extra)
    return Opaque(kind, part, signature=signature)
