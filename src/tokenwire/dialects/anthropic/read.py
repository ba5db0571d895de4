"""Anthropic events and replies to blocks."""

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
_TYPES = (
    *("message", "message_start", "message_delta", "message_stop", "ping"),
    *("content_block_start", "content_block_delta", "content_block_stop"),
)


class _Ending(Struct, gc=False):
    stop_reason: str | None = None
    stop_sequence: Any = None
    stop_details: Any = None
    container: Any = None


class _Delta(_Ending, gc=False):
    type: str | None = None
    text: str | None = None
    thinking: str | None = None
    partial_json: str | None = None
    signature: str | None = None
    citation: JSONObject | None = None
    content: Any = None
    encrypted_content: Any = None


class _Message(_Ending, gc=False):
    id: Any = None
    model: Any = None
    content: list[JSONObject] | None = None
    usage: JSONObject | None = None
    base_resp: Any = None


class _Frame(_Message, gc=False):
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
    proof = "message_stop"
    own_names = (b"message", b"content_block")
    _has_cached = False
    _compactions: Sequence[int] = ()
    """Their `_BILLED` counts, which come on top of those for the message itself."""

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
            raise_for_base_resp(frame.base_resp)
        elif kind == "message_stop":
            for draft in self.open.values():
                if isinstance(draft, CallDraft) and out.choice(0).stop_reason is None:
                    out.update(draft, needs_arguments=True)  # nothing has said that it ended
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

    def _message(self, message: _Message) -> None:
        self.out.start(message.id, message.model)
        for index, block in enumerate(message.content or ()):
            self._start_block(index, block)
            self.close(index)
        self._ending(message, message.usage)
        raise_for_base_resp(message.base_resp)

    def _start_block(self, index: int, block: JSONObject) -> None:
        out = self.out
        kind = block.get("type")
        draft: Draft
        if kind == "text":
            draft = out.open(TextDraft)
            out.append(draft, self._string(block, "text"))
            if isinstance(citations := block.get("citations"), list) and citations:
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
            known = ("type", "id", "name", "input")
            if extra := {k: v for k, v in block.items() if k not in known and v is not None}:
                out.update(draft, extra=extra)
        else:
            draft = out.open_opaque(OpaqueDraft, str(kind), block)
            if kind == "fallback" and isinstance(successor := block.get("to"), dict):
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
        self.out.note("missing_block_start")
        return self.begin_text(index, kind)

    def _ending(self, ending: _Ending, usage: JSONObject | None) -> None:
        out = self.out
        if raw := ending.stop_reason:
            out.stop(raw, STOP_REASONS.get(raw, StopReason.OTHER))
        for key in ("stop_sequence", "stop_details", "container"):
            if value := getattr(ending, key):
                out.describe(key, value)
        if usage:
            self._count_usage(usage)

    def _count_usage(self, latest: JSONObject) -> None:
        usage = self.out.raw_usage(latest)
        read, written = count(usage, _CACHE_READ), count(usage, _CACHE_WRITE)
        if (read or written) and not self._has_cached:
            self._has_cached = True
            if latest.get("input_tokens") == 0:
                usage["input_tokens"] = 0  # a true zero: the input has all turned out to be cached
        if isinstance(steps := latest.get("iterations"), list) and steps:
            found = [s for s in steps if type(s) is dict and s.get("type") == "compaction"]
            self._compactions = [sum(count(step, key) or 0 for step in found) for key in _BILLED]
        counts = [count(usage, "input_tokens"), count(usage, "output_tokens"), read, written]
        if self._compactions:
            counts = list(map(total, counts, self._compactions))
        uncached, output, read, written = counts
        thinking = count(usage.get("output_tokens_details"), "thinking_tokens")
        self.out.usage(total(uncached, read, written), output, read, written, thinking)

    def _string(self, block: JSONObject, key: str) -> str:
        if not isinstance(value := block.get(key) or "", str):
            raise self.out.malformed(f"has a block whose {key} is not a string")
        return value
