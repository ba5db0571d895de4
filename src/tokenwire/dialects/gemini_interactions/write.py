"""Blocks to Interactions events and replies."""

import datetime

from ...json.codec import present
from ...model.blocks import Block, Image, JSONObject, Reasoning, Text, ToolCall
from ...model.errors import ErrorKind
from ...model.message import NO_USAGE, Message, Usage
from ..error_kinds import worded
from ..writer import HOLE, Streamed, WriteDelta, Writer, words_for
from .blocks import step_json, steps_json
from .read import FAILED, STOP_REASONS

# From https://ai.google.dev/gemini-api/docs/api-errors
_ERROR_CODES = {
    ErrorKind.RATE_LIMITED: "rate_limit_exceeded",
    ErrorKind.QUOTA_EXHAUSTED: "quota_exceeded",
    ErrorKind.OVERLOADED: "service_unavailable",
    ErrorKind.SERVER: "api_error",
    ErrorKind.AUTH: "authentication",
    ErrorKind.NOT_FOUND: "not_found",
    ErrorKind.CONTENT_FILTER: "content_blocked",
}


class InteractionsWriter(Writer):
    """Writes one response of `/interactions`."""

    # There is no status for a refusal, and "incomplete" at least says that the answer is not whole.
    stop_words = words_for(
        STOP="completed",
        TOOL_CALLS="requires_action",
        LENGTH="incomplete",
        REFUSAL="incomplete",
    )
    stop_reasons = STOP_REASONS
    sequential = True
    signed_blocks = (Reasoning,)
    _index = -1

    def takes_image(self, image: Image) -> bool:
        return True

    def start(self) -> bytes:
        return self._event("interaction.created", interaction=self._interaction("in_progress"))

    def open(self, block: Streamed, choice: int) -> tuple[bytes, WriteDelta]:
        text = {"type": "text", "text": HOLE}
        delta: JSONObject
        if isinstance(block, Text):
            opening, delta = self._begin({"type": "model_output"}), text
        elif isinstance(block, Reasoning):
            opening = self._begin({"type": "thought"})
            delta = {"type": "thought_summary", "content": text}
        else:
            opening = self._begin(step_json(block))
            delta = {"type": "arguments_delta", "arguments": HOLE}
        frame = {"event_type": "step.delta", "index": self._index, "delta": delta}
        return opening, self.deltas(frame, "step.delta")

    def close(self, block: Block, choice: int) -> bytes:
        last = b""
        if isinstance(block, Text) and block.citations:
            last = self._delta({"type": "text_annotation_delta", "annotations": block.citations})
        elif isinstance(block, (Reasoning, ToolCall)) and block.signature:
            last = self._delta({"type": "thought_signature", "signature": block.signature})
        return last + self._end()

    def whole(self, block: Block, choice: int) -> bytes:
        step = step_json(block)
        if step is None:
            return b""
        if step["type"] == "model_output":  # clients look for media in the deltas
            opening = self._begin({"type": "model_output"})
            return opening + self._delta(step["content"][0]) + self._end()
        return self._begin(step) + self._end()

    def finish(self, message: Message) -> bytes:
        return self._completed(self._ending(message))

    def reply(self, message: Message) -> JSONObject:
        return self._ending(message) | {"steps": steps_json(message.blocks)}

    def error_body(self, kind: ErrorKind, text: str, retry_after: float | None) -> JSONObject:
        if kind is ErrorKind.CONTEXT_OVERFLOW:  # which has no code of its own
            text = worded(kind, text)
        return {"error": {"code": _ERROR_CODES.get(kind, "invalid_request"), "message": text}}

    def error_frame(self, kind: ErrorKind, body: JSONObject) -> bytes:
        # The official client raises nothing here, so a caller who looks only at the status is told.
        return self._event("error", **body) + self._completed(self._interaction(FAILED))

    def _interaction(self, status: str | None) -> JSONObject:
        time = datetime.datetime.fromtimestamp(self.created, datetime.UTC)
        # Google too sends an empty id for an interaction that it does not store.
        names = present(id=self.id or "", object="interaction", model=self.model)
        return names | {"status": status, "created": time, "updated": time}

    def _ending(self, message: Message) -> JSONObject:
        return self._interaction(message.raw_stop_reason) | present(
            usage=None if message.usage == NO_USAGE else _usage(message.usage),
            continuation_token=(message.extra or {}).get("continuation_token"),
        )

    def _completed(self, interaction: JSONObject) -> bytes:
        ending = self._event("interaction.completed", interaction=interaction)
        return ending + self.envelope.frame(b"[DONE]", "done")

    def _begin(self, step: JSONObject | None) -> bytes:
        self._index += 1
        return self._event("step.start", index=self._index, step=step)

    def _delta(self, delta: JSONObject) -> bytes:
        return self._event("step.delta", index=self._index, delta=delta)

    def _end(self) -> bytes:
        return self._event("step.stop", index=self._index)

    def _event(self, kind: str, **fields: object) -> bytes:
        return self.frame({"event_type": kind, **fields}, kind)


def _usage(usage: Usage) -> JSONObject:
    output = usage.output_tokens
    thoughts = usage.reasoning_tokens and min(usage.reasoning_tokens, output or 0)
    return present(
        total_input_tokens=usage.input_tokens,
        total_output_tokens=output and output - (thoughts or 0),
        total_thought_tokens=thoughts,
        total_cached_tokens=usage.cache_read_tokens,
        total_tokens=(usage.input_tokens or 0) + (output or 0),
    )
