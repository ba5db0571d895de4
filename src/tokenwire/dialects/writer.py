"""What a dialect's writer must do. The encoder has already put the blocks in order."""

from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar, TypeAlias

from ..assembly.budget import Budget
from ..framing.envelopes import Envelope
from ..json.codec import dumps
from ..model.blocks import Block, Image, JSONObject, Reasoning, Text, ToolCall
from ..model.errors import ErrorKind
from ..model.message import NO_USAGE, Message, StopReason, Usage
from ..model.request import Request

WriteDelta: TypeAlias = Callable[[str], bytes]
Streamed: TypeAlias = Text | Reasoning | ToolCall

HOLE = "\0text\0"
"""Stands for the text in what is given to `Writer.deltas` or `around`."""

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

    stop_words: ClassVar[Mapping[StopReason, str]]
    """With no word for `INCOMPLETE` or `OTHER`, such an ending is written as an error."""
    pause_word: ClassVar[str | None] = None
    """Its word for a turn that is to be continued. With none, that is a turn cut by the limit."""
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

    Only a block's end tells that id, so reasoning from the same dialect waits until then.
    """
    signed_blocks: ClassVar[tuple[type[Block], ...]] = ()
    """The kinds of block that have a signature field, which clients send back."""
    can_withdraw: ClassVar[bool] = False
    """Whether `close` can say that a block is no part of the reply."""
    carries_delay: ClassVar[bool] = False
    """Whether `error_body` has a field for the retry delay."""
    id_prefix: ClassVar[str] = ""
    """How the vendor's ids of replies begin, which some clients look for."""

    def __init__(self, envelope: Envelope, budget: Budget, created: int) -> None:
        self.envelope = envelope
        self.budget = budget
        """Anything of the reply that is kept to be repeated must be charged to this."""
        self.created = created
        self.id: str | None = None
        self.model: str | None = None
        self.first_usage = NO_USAGE
        """The counts that were known by `start`."""
        self.path = ""
        """That of the request, with no query, if it is known."""
        self.user_agent = ""
        self.request: Request | None = None
        """What the client asked, if that is known."""
        self.choices: Sequence[int] = (0,)
        """The numbers of the message and its alternatives, for `finish` and `reply`."""

    def identify(self, id: str | None, model: str | None) -> None:
        """Take the reply's id and model, before `start`."""
        self.id, self.model = id, model

    def end(self, message: Message, choices: Sequence[int], *, stream: bool) -> bytes:
        """The last bytes, by `finish` or `reply`."""
        self.choices = choices
        return self.finish(message) if stream else dumps(self.reply(message))

    def frame(self, data: JSONObject, name: str = "") -> bytes:
        """One event, in the envelope."""
        return self.envelope.frame(dumps(data), name)

    def deltas(self, data: JSONObject, name: str = "") -> WriteDelta:
        """A function that writes this event with its text in place of the last `HOLE`."""
        before, after = around_hole(dumps(data))
        frame = self.envelope.framer(before, name)
        return lambda text: frame(dumps(text) + after)

    def takes_image(self, image: Image) -> bool:
        """Whether the dialect has a place in a reply for this image."""
        return False

    def respelled(self, call: ToolCall) -> Block:
        """A call in the form of the tool that `request` declared, if that was no plain function."""
        return call

    @property
    def has_usual_form(self) -> bool:
        """Whether `path` asks for the form of reply that the dialect's builder asks for."""
        return True

    def wanted(self, frames: bytes) -> bytes:
        """Frames from a source of this same dialect, less any that `request` did not ask for."""
        return frames

    def start(self) -> bytes:
        """Begin the stream."""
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
        """Bytes that show the connection to be alive, or none if clients would trip on them."""
        return self.envelope.keep_alive

    def finish(self, message: Message) -> bytes:
        """End the stream. The choices have no blocks, and this dialect's `raw_stop_reason`."""
        raise NotImplementedError

    def reply(self, message: Message) -> JSONObject:
        """The body of an unstreamed response."""
        raise NotImplementedError

    def error_body(self, kind: ErrorKind, text: str, retry_after: float | None) -> JSONObject:
        """The JSON that reports a failure."""
        raise NotImplementedError

    def error_headers(self, kind: ErrorKind) -> dict[str, str]:
        """What clients look for in the head of an error response."""
        return self.envelope.error_headers(kind)

    def fail(self, kind: ErrorKind, text: str, retry_after: float | None) -> bytes:
        """End the stream with a failure, in the envelope's own way if it has one."""
        if (frame := self.envelope.error_frame(kind, text)) is not None:
            return frame
        return self.error_frame(kind, self.error_body(kind, text, retry_after))

    def error_frame(self, kind: ErrorKind, body: JSONObject) -> bytes:
        """Report a failure in mid-stream, given its `error_body`."""
        return self.frame(body)


def words_for(**words: str) -> Mapping[StopReason, str]:
    """A dialect's word for each `StopReason`, given by that reason's name."""
    return {StopReason[name]: word for name, word in words.items()}


def around(frame: bytes) -> WriteDelta:
    """`Writer.deltas`, for a text frame that is in its envelope already."""
    before, after = around_hole(frame)
    return lambda text: before + dumps(text) + after


def around_hole(data: bytes) -> tuple[bytes, bytes]:
    """What comes before and after the last `HOLE`."""
    before, _, after = data.rpartition(dumps(HOLE))
    return before, after


def uncached_input(usage: Usage) -> int:
    """The input count of a vendor that reports cache reads and writes apart from it."""
    cached = (usage.cache_read_tokens or 0) + (usage.cache_write_tokens or 0)
    return max((usage.input_tokens or 0) - cached, 0)
