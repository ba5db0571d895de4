"""Blocks to Anthropic events and replies."""

import attrs

from ...json.codec import present
from ...model.blocks import Block, JSONObject, Reasoning, Text, is_withdrawn
from ...model.errors import ErrorKind
from ...model.message import Message, Usage
from ..writer import HOLE, STATUSES, Streamed, WriteDelta, Writer, uncached_input, words_for
from .blocks import UNSIGNED, block_json
from .read import STOP_REASONS

_ERROR_TYPES = {
    ErrorKind.RATE_LIMITED: "rate_limit_error",
    ErrorKind.QUOTA_EXHAUSTED: "billing_error",
    ErrorKind.OVERLOADED: "overloaded_error",
    ErrorKind.SERVER: "api_error",
    ErrorKind.AUTH: "authentication_error",
    ErrorKind.NOT_FOUND: "not_found_error",
}


class AnthropicWriter(Writer):
    """Writes one response as `/v1/messages` would."""

    id_prefix = "msg_"
    stop_words = words_for(
        STOP="end_turn",
        TOOL_CALLS="tool_use",
        LENGTH="max_tokens",
        REFUSAL="refusal",
    )
    pause_word = "pause_turn"
    signed_blocks = (Reasoning,)
    stop_reasons = STOP_REASONS
    statuses = STATUSES | {ErrorKind.OVERLOADED: 529, ErrorKind.QUOTA_EXHAUSTED: 402}
    sequential = can_withdraw = True
    _index = -1

    def start(self) -> bytes:
        inputs = attrs.evolve(self.first_usage, output_tokens=None, reasoning_tokens=None)
        return self._event("message_start", message=self.reply(Message(usage=inputs)))

    def open(self, block: Streamed, choice: int) -> tuple[bytes, WriteDelta]:
        if isinstance(block, Text):
            delta = {"type": "text_delta", "text": HOLE}
        elif isinstance(block, Reasoning):
            delta = {"type": "thinking_delta", "thinking": HOLE}
        else:
            delta = {"type": "input_json_delta", "partial_json": HOLE}
        opening = self._begin(block_json(block))
        kind = "content_block_delta"
        return opening, self.deltas({"type": kind, "index": self._index, "delta": delta}, kind)

    def close(self, block: Block, choice: int) -> bytes:
        if is_withdrawn(block):
            return self._event("content_block_stop", index=self._index, incomplete=True)
        deltas: list[JSONObject] = []
        if isinstance(block, Text):
            deltas = [{"type": "citations_delta", "citation": cited} for cited in block.citations]
        elif isinstance(block, Reasoning) and not block.redacted:
            deltas = [{"type": "signature_delta", "signature": block.signature or UNSIGNED}]
        frames = b"".join(map(self._delta, deltas))
        return frames + self._event("content_block_stop", index=self._index)

    def whole(self, block: Block, choice: int) -> bytes:
        data = block_json(block)
        return self._begin(data) + self.close(block, choice) if data else b""

    def keep_alive(self) -> bytes:
        return self._event("ping")

    def finish(self, message: Message) -> bytes:
        ending = self._event("message_delta", delta=_ending(message), usage=_usage(message.usage))
        return ending + self._event("message_stop")

    def reply(self, message: Message) -> JSONObject:
        return {
            "id": self.id or f"{self.id_prefix}0",
            "type": "message",
            "role": "assistant",
            "model": self.model or "",
            "content": [data for data in map(_reply_json, message.blocks) if data],
            **_ending(message),
            "usage": _usage(message.usage),
        }

    def error_body(self, kind: ErrorKind, text: str, retry_after: float | None) -> JSONObject:
        if kind is ErrorKind.CONTEXT_OVERFLOW:
            text = f"prompt is too long: {text}"  # clients know an overflow only by these words
        error = {"type": _ERROR_TYPES.get(kind, "invalid_request_error"), "message": text}
        return {"type": "error", "error": error}

    def error_frame(self, kind: ErrorKind, body: JSONObject) -> bytes:
        return self.frame(body, "error")

    def _begin(self, data: JSONObject | None) -> bytes:
        self._index += 1
        return self._event("content_block_start", index=self._index, content_block=data)

    def _delta(self, delta: JSONObject) -> bytes:
        return self._event("content_block_delta", index=self._index, delta=delta)

    def _event(self, kind: str, **fields: object) -> bytes:
        return self.frame({"type": kind, **fields}, kind)


def _reply_json(block: Block) -> JSONObject | None:
    """A block of an unstreamed reply, where reasoning must have a signature."""
    if isinstance(block, Reasoning) and not block.signature:
        block = attrs.evolve(block, signature=UNSIGNED)
    return block_json(block)


def _ending(message: Message) -> JSONObject:
    extra = message.extra or {}
    kept = present(stop_details=extra.get("stop_details"), container=extra.get("container"))
    return {
        "stop_reason": message.raw_stop_reason,
        "stop_sequence": extra.get("stop_sequence"),
        **kept,
    }


def _usage(usage: Usage) -> JSONObject:
    return present(
        input_tokens=uncached_input(usage),
        output_tokens=usage.output_tokens or 0,
        cache_read_input_tokens=usage.cache_read_tokens,
        cache_creation_input_tokens=usage.cache_write_tokens,
        output_tokens_details=present(thinking_tokens=usage.reasoning_tokens) or None,
    )
