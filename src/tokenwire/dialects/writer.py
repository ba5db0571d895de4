"""What a dialect's writer must do. The encoder has already put the blocks in order."""

from collections.abc import Callable, Mapping
from typing import ClassVar, TypeAlias

from ..json.codec import dumps
from ..model.blocks import Block, JSONObject, Reasoning, Text, ToolCall
from ..model.errors import ErrorKind
from ..model.message import Message, StopReason, Usage

WriteDelta: TypeAlias = Callable[[str], bytes]
Streamed: TypeAlias = Text | Reasoning | ToolCall

HOLE = "\0text\0"
"""Stands for the text in a frame given to `around`."""

_HOLE_JSON = dumps(HOLE)

STATUSES = {
    ErrorKind.RATE_LIMITED: 429,
    ErrorKind.QUOTA_EXHAUSTED: 429,
    ErrorKind.OVERLOADED: 503,
    ErrorKind.SERVER: 500,
    ErrorKind.AUTH: 401,
    ErrorKind.CONTEXT_OVERFLOW: 400,
    ErrorKind.INVALID_REQUEST: 400,
    ErrorKind.NOT_FOUND: 404,
    ErrorKind.CONTENT_FILTER: 400,
}


class Writer:
    """Spells one response in one dialect. Each method returns the bytes to send."""

    stream_type: ClassVar[str] = "text/event-stream"
    stop_words: ClassVar[Mapping[StopReason, str]]
    stop_reasons: ClassVar[Mapping[str, StopReason]]
    """The reader's table, which says whether a source's own word can be kept."""
    statuses: ClassVar[Mapping[ErrorKind, int]] = STATUSES

    sequential: ClassVar[bool] = False
    """Whether one block must close before the next opens."""
    streams_arguments: ClassVar[bool] = True
    """If not, a call goes to `whole` when it ends, and a broken one is left out."""
    exposes_broken_calls: ClassVar[bool] = False
    """Whether clients get arguments as text, and so can see for themselves that they are broken."""
    has_choices: ClassVar[bool] = False
    has_refusals: ClassVar[bool] = False
    """If not, a refusal is written as text."""

    def __init__(self, id: str | None, model: str | None, created: int) -> None:
        self.id = id
        self.model = model
        self.created = created

    def start(self) -> bytes:
        return b""

    def open(self, block: Streamed, choice: int) -> tuple[bytes, WriteDelta]:
        """Open a block that is still empty. Also returns the function that writes its deltas."""
        raise NotImplementedError

    def close(self, block: Block, choice: int) -> bytes:
        """Close the block that was opened, now in its final form. A call may have broken."""
        return b""

    def whole(self, block: Block, choice: int) -> bytes:
        """Write a block that has no deltas, or nothing if the dialect cannot carry it."""
        return b""

    def keep_alive(self) -> bytes:
        return b": keep-alive\n\n"

    def finish(self, message: Message) -> bytes:
        """End the stream. Each choice's `raw_stop_reason` is already this dialect's word."""
        raise NotImplementedError

    def reply(self, message: Message) -> JSONObject:
        """The body of an unstreamed response."""
        raise NotImplementedError

    def error_body(self, kind: ErrorKind, text: str, retry_after: float | None) -> JSONObject:
        raise NotImplementedError

    def error_headers(self, kind: ErrorKind) -> dict[str, str]:
        return {}

    def error_frame(self, kind: ErrorKind, body: JSONObject) -> bytes:
        """Report a failure in mid-stream, given its `error_body`."""
        raise NotImplementedError


def around(frame: bytes) -> WriteDelta:
    """Write deltas by putting their text in place of the `HOLE` in a frame."""
    before, _, after = frame.rpartition(_HOLE_JSON)
    return lambda text: b"".join((before, dumps(text), after))


def uncached_input(usage: Usage) -> int:
    """The input count of a vendor that reports cache reads and writes apart from it."""
    cached = (usage.cache_read_tokens or 0) + (usage.cache_write_tokens or 0)
    return max((usage.input_tokens or 0) - cached, 0)
