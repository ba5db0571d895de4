"""Blocks to Converse events and replies."""

from ...framing.aws_errors import exception_body
from ...json.codec import dumps, present
from ...model.blocks import Block, Image, JSONObject, Opaque, Reasoning, Text
from ...model.errors import ErrorKind
from ...model.message import Message, Usage
from ..writer import HOLE, STATUSES, Streamed, WriteDelta, Writer, uncached_input, words_for
from .blocks import block_json
from .read import STOP_REASONS


class BedrockWriter(Writer):
    """Writes one response as `/converse-stream` or `/converse` would."""

    stop_words = words_for(
        STOP="end_turn",
        TOOL_CALLS="tool_use",
        LENGTH="max_tokens",
        REFUSAL="content_filtered",
        INCOMPLETE="malformed_model_output",
    )
    signed_blocks = (Reasoning,)
    stop_reasons = STOP_REASONS
    statuses = STATUSES | {ErrorKind.AUTH: 403, ErrorKind.QUOTA_EXHAUSTED: 400}
    sequential = True
    _index = 0

    def takes_image(self, image: Image) -> bool:
        return bool(image.data)

    def start(self) -> bytes:
        return self._event("messageStart", role="assistant")

    def open(self, block: Streamed, choice: int) -> tuple[bytes, WriteDelta]:
        opening = b""
        delta: JSONObject
        if isinstance(block, Text):
            delta = {"text": HOLE}
        elif isinstance(block, Reasoning):
            delta = {"reasoningContent": {"text": HOLE}}
        else:
            opening = self._start({"toolUse": {"toolUseId": block.id, "name": block.name}})
            delta = {"toolUse": {"input": HOLE}}
        event = {"contentBlockIndex": self._index, "delta": delta}
        return opening, self.deltas(event, "contentBlockDelta")

    def close(self, block: Block, choice: int) -> bytes:
        deltas: list[JSONObject] = []
        if isinstance(block, Text):
            deltas = [{"citation": cited} for cited in block.citations]
        elif isinstance(block, Reasoning) and block.signature:
            key = "redactedContent" if block.redacted else "signature"
            deltas = [{"reasoningContent": {key: block.signature}}]
        frames = b"".join(map(self._delta, deltas))
        self._index += 1
        return frames + self._event("contentBlockStop", contentBlockIndex=self._index - 1)

    def whole(self, block: Block, choice: int) -> bytes:
        if isinstance(block, Reasoning):
            return self.close(block, choice)
        data = _block(block)
        if data is None:
            return b""
        ((kind, start),) = data.items()
        start = dict(start)
        if isinstance(block, Opaque) and kind == "toolUse":
            delta: object = {"input": dumps(start.pop("input", {})).decode()}
        elif kind == "image":
            delta = {"source": start.pop("source")}
        else:
            delta = start.pop("content", [])
        frames = self._start({kind: start}) + (self._delta({kind: delta}) if delta else b"")
        return frames + self.close(block, choice)

    def finish(self, message: Message) -> bytes:
        stop = self._event("messageStop", stopReason=message.raw_stop_reason)
        return stop + self._event("metadata", **_metadata(message))

    def reply(self, message: Message) -> JSONObject:
        content = [data for data in map(_block, message.blocks) if data]
        output = {"message": {"role": "assistant", "content": content}}
        return {"output": output, "stopReason": message.raw_stop_reason, **_metadata(message)}

    def error_body(self, kind: ErrorKind, text: str, retry_after: float | None) -> JSONObject:
        return exception_body(kind, text)

    def _event(self, name: str, **fields: object) -> bytes:
        return self.frame(fields, name)

    def _start(self, start: JSONObject) -> bytes:
        return self._event("contentBlockStart", contentBlockIndex=self._index, start=start)

    def _delta(self, delta: JSONObject) -> bytes:
        return self._event("contentBlockDelta", contentBlockIndex=self._index, delta=delta)


def _block(block: Block) -> JSONObject | None:
    """A block as a reply has it, with the citations and images that a request leaves out."""
    if isinstance(block, Text) and block.citations:
        return {
            "citationsContent": {"content": [{"text": block.text}], "citations": block.citations}
        }
    if isinstance(block, Image) and block.data:
        format = (block.media_type or "png").rpartition("/")[2]
        return {"image": {"format": format, "source": {"bytes": block.data}}}
    return block_json(block)


def _metadata(message: Message) -> JSONObject:
    trace = (message.extra or {}).get("trace")
    return present(usage=_usage(message.usage), metrics={"latencyMs": 0}, trace=trace)


def _usage(usage: Usage) -> JSONObject:
    return present(
        inputTokens=uncached_input(usage),
        outputTokens=usage.output_tokens or 0,
        totalTokens=(usage.input_tokens or 0) + (usage.output_tokens or 0),
        cacheReadInputTokens=usage.cache_read_tokens,
        cacheWriteInputTokens=usage.cache_write_tokens,
    )
