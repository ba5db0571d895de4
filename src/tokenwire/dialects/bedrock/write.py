"""Blocks to Converse events and replies."""

import functools
from types import MappingProxyType
from zlib import crc32

from ...framing.eventstream import encode_frame, encode_headers
from ...json.codec import dumps, present
from ...json.repair import mend_surrogates
from ...model.blocks import Block, Image, JSONObject, Opaque, Reasoning, Text
from ...model.errors import ErrorKind
from ...model.message import Message, StopReason, Usage
from ..writer import HOLE, STATUSES, Streamed, WriteDelta, Writer, quote, sides, uncached_input
from .blocks import block_json
from .read import STOP_REASONS

_EXCEPTIONS = {
    ErrorKind.RATE_LIMITED: "ThrottlingException",
    ErrorKind.QUOTA_EXHAUSTED: "ServiceQuotaExceededException",
    ErrorKind.OVERLOADED: "ServiceUnavailableException",
    ErrorKind.SERVER: "InternalServerException",
    ErrorKind.AUTH: "AccessDeniedException",
    ErrorKind.NOT_FOUND: "ResourceNotFoundException",
}
# ConverseStream has no such exceptions, so botocore looks for their name and words in headers.
_UNDECLARED = (ErrorKind.QUOTA_EXHAUSTED, ErrorKind.AUTH, ErrorKind.NOT_FOUND)
_MAX_HEADER_TEXT = 1000
_SHORT_DELTA = 256


class BedrockWriter(Writer):
    stream_type = "application/vnd.amazon.eventstream"
    stop_words = MappingProxyType(
        {
            StopReason.STOP: "end_turn",
            StopReason.TOOL_CALLS: "tool_use",
            StopReason.LENGTH: "max_tokens",
            StopReason.REFUSAL: "content_filtered",
            StopReason.INCOMPLETE: "malformed_model_output",
            StopReason.OTHER: "other",
        }
    )
    stop_reasons = STOP_REASONS
    statuses = STATUSES | {ErrorKind.AUTH: 403, ErrorKind.QUOTA_EXHAUSTED: 400}
    sequential = True
    _index = 0

    def start(self) -> bytes:
        return _event("messageStart", role="assistant")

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
        return opening, _framed(dumps({"contentBlockIndex": self._index, "delta": delta}))

    def close(self, block: Block, choice: int) -> bytes:
        deltas: list[JSONObject] = []
        if isinstance(block, Text):
            deltas = [{"citation": cited} for cited in block.citations]
        elif isinstance(block, Reasoning) and block.signature:
            key = "redactedContent" if block.redacted else "signature"
            deltas = [{"reasoningContent": {key: block.signature}}]
        frames = b"".join(map(self._delta, deltas))
        self._index += 1
        return frames + _event("contentBlockStop", contentBlockIndex=self._index - 1)

    def whole(self, block: Block, choice: int) -> bytes:
        if isinstance(block, Reasoning):
            return self.close(block, choice)
        if (data := _block(block)) is None:
            return b""
        ((kind, start),) = data.items()
        start = dict(start)
        if isinstance(block, Opaque) and kind == "toolUse":
            delta: object = {"input": dumps(start.pop("input", {})).decode()}
        else:
            delta = {"source": start.pop("source")} if kind == "image" else start.pop("content", [])
        frames = self._start({kind: start}) + (self._delta({kind: delta}) if delta else b"")
        return frames + self.close(block, choice)

    def keep_alive(self) -> bytes:
        return b""

    def finish(self, message: Message) -> bytes:
        stop = _event("messageStop", stopReason=message.raw_stop_reason)
        return stop + _event("metadata", **_metadata(message))

    def reply(self, message: Message) -> JSONObject:
        content = [data for block in message.blocks if (data := _block(block))]
        output = {"message": {"role": "assistant", "content": content}}
        return {"output": output, "stopReason": message.raw_stop_reason, **_metadata(message)}

    def error_body(self, kind: ErrorKind, text: str, retry_after: float | None) -> JSONObject:
        return {
            "message": f"Input is too long: {text}" if kind is ErrorKind.CONTEXT_OVERFLOW else text
        }

    def error_headers(self, kind: ErrorKind) -> dict[str, str]:
        return {"x-amzn-errortype": _exception(kind)}

    def error_frame(self, kind: ErrorKind, body: JSONObject) -> bytes:
        name = _exception(kind)
        headers = frame_headers("exception", name[0].lower() + name[1:])
        if kind in _UNDECLARED:
            text = mend_surrogates(body["message"][:_MAX_HEADER_TEXT])
            headers += encode_headers({":error-code": name, ":error-message": text})
        return encode_frame(headers, dumps(body))

    def _start(self, start: JSONObject) -> bytes:
        return _event("contentBlockStart", contentBlockIndex=self._index, start=start)

    def _delta(self, delta: JSONObject) -> bytes:
        return _event("contentBlockDelta", contentBlockIndex=self._index, delta=delta)


def _exception(kind: ErrorKind) -> str:
    return _EXCEPTIONS.get(kind, "ValidationException")


@functools.cache
def frame_headers(kind: str, name: str) -> bytes:
    return encode_headers(
        {f":{kind}-type": name, ":content-type": "application/json", ":message-type": kind}
    )


def _event(name: str, **fields: object) -> bytes:
    return encode_frame(frame_headers("event", name), dumps(fields))


def _framed(payload: bytes) -> WriteDelta:
    """Like `around`. Frames of one size start alike, so the start is checksummed once a size."""
    before, after = sides(payload)
    headers = frame_headers("event", "contentBlockDelta")
    starts: dict[int, tuple[bytes, int]] = {}

    def write(text: str) -> bytes:
        try:
            rest = quote(text) + after
        except UnicodeEncodeError:
            return write(mend_surrogates(text))
        if known := starts.get(len(rest)):
            start, checksum = known
            return b"".join((start, rest, crc32(rest, checksum).to_bytes(4)))
        frame = encode_frame(headers, before + rest)
        if len(rest) < _SHORT_DELTA:
            start = frame[: -len(rest) - 4]
            starts[len(rest)] = start, crc32(start)
        return frame

    return write


def _block(block: Block) -> JSONObject | None:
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
