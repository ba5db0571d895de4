"""What a dialect's writer must do. The encoder has already put the blocks in order."""

from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar, TypeAlias

import msgspec

from ..assembly.assembler import PIECE_OVERHEAD
from ..json.codec import dumps
from ..json.repair import mend_surrogates
from ..model.blocks import Block, JSONObject, Reasoning, Text, ToolCall
from ..model.errors import ErrorKind, LimitError
from ..model.limits import DEFAULT_LIMITS
from ..model.message import Message, StopReason, Usage

WriteDelta: TypeAlias = Callable[[str], bytes]
Streamed: TypeAlias = Text | Reasoning | ToolCall

HOLE = "\0text\0"
"""Stands for the text in a frame given to `around`."""

_HOLE_JSON = dumps(HOLE)
quote = msgspec.json.Encoder().encode
"""`dumps` for a delta's text, a call cheaper. It raises on a lone surrogate."""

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
    unknown_stop: ClassVar[StopReason] = StopReason.OTHER
    """What the reader makes of a word that is not in its table."""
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
    names_reasoning: ClassVar[bool] = False
    """Whether reasoning opens under an id that its signature is tied to.

    Only a block's end tells that id, so reasoning from the same dialect is held until then.
    """
    carries_delay: ClassVar[bool] = False
    """Whether `error_body` has a field for the retry delay."""

    room: float = DEFAULT_LIMITS.max_message_size
    """How much more of the reply may be held in memory."""
    choices: Sequence[int] = (0,)
    """The numbers of the message and its alternatives, for `finish` and `reply`."""

    def __init__(self, id: str | None, model: str | None, created: int) -> None:
        self.id = id
        self.model = model
        self.created = created

    def hold(self, kept: object) -> int:
        """Count text or a block that is being kept against `room`, and return its size."""
        size = len(kept if isinstance(kept, str | bytes) else dumps(kept)) + PIECE_OVERHEAD
        self.room -= size
        if self.room < 0:
            raise LimitError("too much of the reply has to be held (Limits.max_message_size)")
        return size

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
        """End the stream. The choices have no blocks, and this dialect's `raw_stop_reason`."""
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
    """Write deltas by putting their text in place of the last `HOLE` in a frame."""
    before, after = sides(frame)

    def write(text: str) -> bytes:
        try:
            return b"".join((before, quote(text), after))
        except UnicodeEncodeError:
            return write(mend_surrogates(text))

    return write


def sides(frame: bytes) -> tuple[bytes, bytes]:
    """What comes before and after the last `HOLE`."""
    before, _, after = frame.rpartition(_HOLE_JSON)
    return before, after


def uncached_input(usage: Usage) -> int:
    """The input count of a vendor that reports cache reads and writes apart from it."""
    cached = (usage.cache_read_tokens or 0) + (usage.cache_write_tokens or 0)
    return max((usage.input_tokens or 0) - cached, 0)
