"""Blocks to Cohere events and replies."""

from ...json.codec import present
from ...model.blocks import Block, BrokenToolCall, JSONObject, Opaque, Text, ToolCall
from ...model.errors import ErrorKind
from ...model.message import Message, Usage
from ..error_kinds import worded
from ..writer import HOLE, STATUSES, Streamed, WriteDelta, Writer, words_for
from .blocks import CITATION, call_json, content_json, message_json
from .read import FAILED, STOP_REASONS


class CohereWriter(Writer):
    """Writes one response of `/v2/chat`."""

    # Cohere has no word for a refusal, which is therefore written as an error that says so.
    stop_words = words_for(
        STOP="COMPLETE", TOOL_CALLS="TOOL_CALL", LENGTH="MAX_TOKENS", INCOMPLETE="TIMEOUT"
    )
    stop_reasons = STOP_REASONS
    statuses = STATUSES | {ErrorKind.QUOTA_EXHAUSTED: 402}
    sequential = exposes_broken_calls = True
    # Content, calls and citations are each numbered from 0.
    _content_index = _call_index = _citation_index = -1

    def start(self) -> bytes:
        empty = {"content": [], "tool_plan": "", "tool_calls": [], "citations": []}
        delta = {"message": {"role": "assistant", **empty}}
        return self._event("message-start", id=self.id or "0", delta=delta)

    def open(self, block: Streamed, choice: int) -> tuple[bytes, WriteDelta]:
        if isinstance(block, ToolCall):
            self._call_index += 1
            opening = _change("tool-call-start", self._call_index, tool_calls=call_json(block, ""))
            fragment = {"function": {"arguments": HOLE}}
            delta = _change("tool-call-delta", self._call_index, tool_calls=fragment)
        else:
            self._content_index += 1
            content = content_json(block)
            opening = _change("content-start", self._content_index, content=content)
            delta = _change("content-delta", self._content_index, content={content["type"]: HOLE})
        return self.frame(opening, opening["type"]), self.deltas(delta, delta["type"])

    def close(self, block: Block, choice: int) -> bytes:
        if isinstance(block, (ToolCall, BrokenToolCall)):
            return self._event("tool-call-end", index=self._call_index)
        return self.whole(block, choice) + self._event("content-end", index=self._content_index)

    def whole(self, block: Block, choice: int) -> bytes:
        frames = []
        for citation in _citations(block):
            self._citation_index += 1
            opening = _change("citation-start", self._citation_index, citations=citation)
            frames.append(self.frame(opening, "citation-start"))
            frames.append(self._event("citation-end", index=self._citation_index))
        return b"".join(frames)

    def finish(self, message: Message) -> bytes:
        return self._event("message-end", delta=_ending(message))

    def reply(self, message: Message) -> JSONObject:
        citations = [citation for block in message.blocks for citation in _citations(block)]
        body = message_json(message.blocks) | present(citations=citations or None)
        return {"id": self.id or "0", "message": body, **_ending(message)}

    def error_body(self, kind: ErrorKind, text: str, retry_after: float | None) -> JSONObject:
        return {"message": worded(kind, text)}

    def error_frame(self, kind: ErrorKind, body: JSONObject) -> bytes:
        return self._event("message-end", delta={"finish_reason": FAILED, "error": body["message"]})

    def _event(self, kind: str, **fields: object) -> bytes:
        return self.frame({"type": kind, **fields}, kind)


def _change(kind: str, index: int, **fields: object) -> JSONObject:
    """An event that adds these fields to the message."""
    return {"type": kind, "index": index, "delta": {"message": fields}}


def _citations(block: Block) -> tuple[JSONObject, ...]:
    if isinstance(block, Opaque) and block.type == CITATION:
        return (block.data,)
    return block.citations if isinstance(block, Text) else ()


def _ending(message: Message) -> JSONObject:
    return {"finish_reason": message.raw_stop_reason, "usage": _usage(message.usage)}


def _usage(usage: Usage) -> JSONObject:
    tokens = present(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        reasoning_tokens=usage.reasoning_tokens,
    )
    return present(tokens=tokens, cached_tokens=usage.cache_read_tokens)
