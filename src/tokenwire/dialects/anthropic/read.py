"""Anthropic events and replies to blocks.

A stream names each event by its `type`, and sends each block under its `index`:

    message_start                              with the id, the model and the input's count
    content_block_start, content_block_delta..., content_block_stop        for each block
    message_delta                              with the stop reason and the final counts
    message_stop

A `ping` or an `error` may come at any point. The blocks are nearly ours already: `text` becomes
`Text`, `thinking` and `redacted_thinking` become `Reasoning`, and `tool_use` a call. Any other,
such as a tool that the server ran, is kept as it came. A start may hold the whole of its block, so
the blocks of an unstreamed reply are read as starts with no deltas.
"""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from ...assembly.drafts import CallDraft, Draft, OpaqueDraft, ReasoningDraft, TextDraft
from ...json.codec import Schema
from ...model.blocks import JSONObject
from ...model.message import StopReason
from ..indexed import IndexedReader
from ..reader import Reported, Unrecognised, count, raise_for_base_resp, stop_table, total
from .blocks import UNSIGNED

STOP_REASONS = stop_table(
    STOP="end_turn stop_sequence",
    TOOL_CALLS="tool_use",
    LENGTH="max_tokens model_context_window_exceeded",
    REFUSAL="refusal",
    INCOMPLETE="pause_turn schema_enforcement_failed compaction server_timeout",
)
_CACHE_READ, _CACHE_WRITE = "cache_read_input_tokens", "cache_creation_input_tokens"
_BILLED = ("input_tokens", "output_tokens", _CACHE_READ, _CACHE_WRITE)
_CALL_FIELDS = frozenset({"type", "id", "name", "input"})
_TYPES = (
    *("message", "message_start", "message_delta", "message_stop", "ping"),
    *("content_block_start", "content_block_delta", "content_block_stop"),
)


class _Ending(Struct, gc=False):
    """The fields that say how a message ended."""

    stop_reason: str | None = None
    stop_sequence: Any = None
    stop_details: Any = None
    container: Any = None


class _Delta(_Ending, gc=False):
    """The `delta` of a block's event, or of `message_delta`, where it is an ending."""

    type: str | None = None
    text: str | None = None
    thinking: str | None = None
    partial_json: str | None = None
    signature: str | None = None
    citation: JSONObject | None = None
    content: Any = None
    encrypted_content: Any = None


class _Message(_Ending, gc=False):
    """An unstreamed reply, or the beginning of one in `message_start`."""

    id: Any = None
    model: Any = None
    content: list[JSONObject] | None = None
    usage: JSONObject | None = None
    base_resp: Any = None


class _Frame(_Message, gc=False):
    """Any event or reply. One shape holds them all, so that a frame is parsed only once."""

    type: str | None = None
    index: int = 0
    incomplete: Any = None
    delta: _Delta | None = None
    content_block: JSONObject | None = None
    message: _Message | None = None
    error: Any = None
    request_id: Any = None


_FRAME = Schema(_Frame)


class AnthropicReader(IndexedReader):
    """Reads one response of `/v1/messages`."""

    proof = "message_stop"
    own_names = (b"message", b"content_block")
    _has_cached = False
    _compactions: Sequence[int] = ()
    """The `_BILLED` counts of compactions, which come on top of those for the message itself."""

    @staticmethod
    def recognises(payload: JSONObject) -> bool:
        return payload.get("type") in _TYPES

    def event(self, payload: bytes, name: bytes) -> None:
        out = self.out
        frame = out.parse(_FRAME, payload)
        kind = frame.type or name.decode("latin-1")
        if kind == "content_block_delta" and frame.delta is not None:
            self._delta(frame.index, frame.delta)
        elif kind == "content_block_start" and frame.content_block is not None:
            self.close(frame.index)
            self._start_block(frame.index, frame.content_block)
        elif kind == "content_block_stop":
            # Anthropic marks a block as incomplete to say that it is no part of the reply.
            if frame.incomplete and frame.index in self.open:
                out.withdraw(self.open[frame.index])
            self.close(frame.index)
        elif kind == "ping":
            out.keep_alive()
        elif kind == "message_start":
            self.begin_message()
            if out.started:
                out.note("repeated_start")
            self._message(frame.message or _Message())
        elif kind == "message_delta":
            self._ending(frame.delta or _Ending(), frame.usage)
            if frame.base_resp is not None:
                raise_for_base_resp(frame.base_resp)
        elif kind == "message_stop":
            if self.open:
                self._doubt_open_calls()
            out.finish()
        elif kind == "error" or frame.error:
            raise Reported({"error": frame.error, "request_id": frame.request_id})
        elif kind in ("message", "") and frame.content is not None and not out.started:
            self._message(frame)
            out.proven = True
        elif kind in _TYPES:
            raise out.malformed(f"is a {kind} that lacks its content")
        else:
            raise Unrecognised

    def _doubt_open_calls(self) -> None:
        """With no stop event and no stop reason, nothing has said that a call ended."""
        for draft in self.open.values():
            if isinstance(draft, CallDraft) and self.out.choice(0).stop_reason is None:
                self.out.update(draft, needs_arguments=True)

    def _message(self, message: _Message) -> None:
        """Read a whole reply, or as much of one as `message_start` has."""
        self.out.start(message.id, message.model)
        if message.content:
            for index, block in enumerate(message.content):
                self._start_block(index, block)
                self.close(index)
        self._ending(message, message.usage)
        if message.base_resp is not None:
            raise_for_base_resp(message.base_resp)

    def _start_block(self, index: int, block: JSONObject) -> None:
        out = self.out
        kind = block.get("type")
        draft: Draft
        if kind == "text":
            draft = out.open(TextDraft)
            out.append(draft, self._string(block, "text"))
            citations = block.get("citations")
            if citations and isinstance(citations, list):
                out.attach(draft, citations=[c for c in citations if isinstance(c, dict)])
        elif kind in ("thinking", "redacted_thinking"):
            draft = out.open(ReasoningDraft)
            if kind == "redacted_thinking":
                out.update(draft, redacted=True)
            out.append(draft, self._string(block, "thinking"))
            signature = self._string(block, "data" if draft.redacted else "signature")
            if signature and signature != UNSIGNED:
                out.sign(draft, signature)
        elif kind == "tool_use":
            id, name = self._string(block, "id"), self._string(block, "name")
            draft = self.begin_call(index, id, name, block.get("input"))
            extra = _other_fields(block)
            if extra:
                out.update(draft, extra=extra)
        else:
            draft = out.open_opaque(OpaqueDraft, str(kind), block)
            successor = block.get("to")
            # A `fallback` block names the model that answers from there on.
            if kind == "fallback" and isinstance(successor, dict):
                out.change_model(successor.get("model"))
        self.open[index] = draft

    def _delta(self, index: int, delta: _Delta) -> None:
        out = self.out
        kind = delta.type
        draft = self.open.get(index)
        if kind == "text_delta":
            text = delta.text
            if type(draft) is not TextDraft:
                draft = self._unannounced(index, TextDraft)
        elif kind == "thinking_delta":
            text = delta.thinking
            if type(draft) is not ReasoningDraft:
                draft = self._unannounced(index, ReasoningDraft)
        elif kind == "input_json_delta":
            self.add_input(index, delta.partial_json)
            return
        else:
            self._rare_delta(index, delta, draft)
            return
        if text is None:
            raise out.malformed(f"is a {kind} that lacks its text")
        out.append(draft, text)

    def _rare_delta(self, index: int, delta: _Delta, draft: Draft | None) -> None:
        """Read a delta that is not text, thinking or tool input."""
        out = self.out
        if delta.type == "signature_delta":
            if delta.signature and delta.signature != UNSIGNED:
                out.sign(draft or self._unannounced(index, ReasoningDraft), delta.signature)
        elif delta.type == "citations_delta" and delta.citation is not None:
            if type(draft) is not TextDraft:
                draft = self._unannounced(index, TextDraft)
            out.attach(draft, citations=[delta.citation])
        elif delta.type == "compaction_delta" and isinstance(draft, OpaqueDraft):
            out.update(draft, text_key="content", is_json=False)
            out.append(draft, delta.content if isinstance(delta.content, str) else "")
            if delta.encrypted_content:
                out.update(draft, data=draft.data | {"encrypted_content": delta.encrypted_content})
        else:
            self.unknown_delta(index)

    def _unannounced(self, index: int, kind: type[Draft]) -> Draft:
        """Open a block for a delta that no start event led up to."""
        self.out.note("missing_block_start")
        return self.begin_text(index, kind)

    def _ending(self, ending: _Ending, usage: JSONObject | None) -> None:
        out = self.out
        word = ending.stop_reason
        if word:  # a null one does not erase an earlier one
            out.stop(word, STOP_REASONS.get(word, StopReason.OTHER))
        if ending.stop_sequence:
            out.describe("stop_sequence", ending.stop_sequence)
        if ending.stop_details:
            out.describe("stop_details", ending.stop_details)
        if ending.container:
            out.describe("container", ending.container)
        if usage:
            self._count_usage(usage)

    def _count_usage(self, latest: JSONObject) -> None:
        usage = self.out.raw_usage(latest)
        read, written = count(usage, _CACHE_READ), count(usage, _CACHE_WRITE)
        if (read or written) and not self._has_cached:
            self._has_cached = True
            if latest.get("input_tokens") == 0:
                usage["input_tokens"] = 0  # a true zero: the input has all turned out to be cached
        iterations = latest.get("iterations")
        if iterations and isinstance(iterations, list):
            self._compactions = _compaction_counts(iterations)
        uncached, output = count(usage, "input_tokens"), count(usage, "output_tokens")
        if self._compactions:
            own = (uncached, output, read, written)
            uncached, output, read, written = map(total, own, self._compactions)
        thinking = count(usage.get("output_tokens_details"), "thinking_tokens")
        # Anthropic's `input_tokens` leaves out what was read from the cache or written to it.
        self.out.usage(total(uncached, read, written), output, read, written, thinking)

    def _string(self, block: JSONObject, key: str) -> str:
        """A block's text field, which is empty if it is missing."""
        value = block.get(key) or ""
        if not isinstance(value, str):
            raise self.out.malformed(f"has a block whose {key} is not a string")
        return value


def _other_fields(call: JSONObject) -> JSONObject:
    """The fields of a `tool_use` block that a `ToolCall` has no place for."""
    others = {}
    for key, value in call.items():
        if key not in _CALL_FIELDS and value is not None:
            others[key] = value
    return others


def _compaction_counts(iterations: list[Any]) -> Sequence[int]:
    """The sum of each `_BILLED` count over the compactions that a usage object lists."""
    sums = [0] * len(_BILLED)
    for iteration in iterations:
        if type(iteration) is dict and iteration.get("type") == "compaction":
            for place, key in enumerate(_BILLED):
                sums[place] += count(iteration, key) or 0
    return sums
