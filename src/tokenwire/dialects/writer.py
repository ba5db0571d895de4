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
    """Spells one response in one dialect. Subclass it, and name the class as a dialect's writer.

    The encoder has already put the blocks in order, so a writer only turns each step into bytes.
    For a stream it calls `start`, then for each block either `whole`, or `open` and `close` with
    the deltas between them, and last `finish` or `fail`. For an unstreamed response it calls
    `reply` or `error_body`.

    A subclass sets ``stop_words`` and ``stop_reasons``, and overrides `open`, `finish`, `reply`
    and `error_body`. It spells its events with `frame` and `deltas`. The attributes down to
    ``id_prefix`` are facts about the dialect, set on the class; the encoder sets the rest.

    Attributes:
        stop_words: The dialect's word for each `~tokenwire.StopReason`. With no word for
            ``INCOMPLETE`` or ``OTHER``, such an ending is written as an error.
        pause_word: Its word for a turn that is to be continued. With none, that is written as a
            turn cut by the token limit.
        stop_reasons: The reader's table of words, which says whether a source's own can be kept.
        unknown_stop: What the reader makes of a word that is not in its table.
        statuses: The HTTP status for each `~tokenwire.ErrorKind`.
        sequential: Whether one block must close before the next opens.
        streams_arguments: Whether a call's arguments come as deltas. If not, a call goes to
            `whole` when it ends, and a broken one is left out.
        exposes_broken_calls: Whether clients get arguments as text, and so can see for themselves
            that they are broken.
        has_choices: Whether a response can hold several answers.
        has_refusals: Whether a refusal has a form of its own. If not, it is written as text.
        names_reasoning: Whether reasoning opens under an id that its signature is tied to. Only a
            block's end tells that id, so reasoning from the same dialect waits until then.
        signed_blocks: The kinds of block that have a signature field, which clients send back.
        can_withdraw: Whether `close` can say that a block is no part of the reply.
        carries_delay: Whether `error_body` has a field for the retry delay.
        id_prefix: How the vendor's ids of replies begin, which some clients look for.
        envelope: What the frames are put in.
        budget: What is left of the size limit. Charge to it anything of the reply that you keep
            in order to repeat it.
        created: When the reply was made, in seconds since the epoch.
        id: The reply's id.
        model: The name of the model.
        first_usage: The token counts that were known by `start`.
        path: The path of the request, with no query, if it is known.
        user_agent: The client's ``User-Agent``, if it is known.
        request: What the client asked, if that is known.
        choices: The numbers of the message and its alternatives, for `finish` and `reply`.
    """

    stop_words: ClassVar[Mapping[StopReason, str]]
    pause_word: ClassVar[str | None] = None
    stop_reasons: ClassVar[Mapping[str, StopReason]]
    unknown_stop: ClassVar[StopReason] = StopReason.OTHER
    statuses: ClassVar[Mapping[ErrorKind, int]] = STATUSES

    sequential: ClassVar[bool] = False
    streams_arguments: ClassVar[bool] = True
    exposes_broken_calls: ClassVar[bool] = False
    has_choices: ClassVar[bool] = False
    has_refusals: ClassVar[bool] = False
    names_reasoning: ClassVar[bool] = False
    signed_blocks: ClassVar[tuple[type[Block], ...]] = ()
    can_withdraw: ClassVar[bool] = False
    carries_delay: ClassVar[bool] = False
    id_prefix: ClassVar[str] = ""

    def __init__(self, envelope: Envelope, budget: Budget, created: int) -> None:
        self.envelope = envelope
        self.budget = budget
        self.created = created
        self.id: str | None = None
        self.model: str | None = None
        self.first_usage = NO_USAGE
        self.path = ""
        self.user_agent = ""
        self.request: Request | None = None
        self.choices: Sequence[int] = (0,)

    def identify(self, id: str | None, model: str | None) -> None:
        """Take the reply's id and model, before `start`."""
        self.id, self.model = id, model

    def end(self, message: Message, choices: Sequence[int], *, stream: bool) -> bytes:
        """Return the last bytes, from `finish` for a stream and otherwise from `reply`."""
        self.choices = choices
        return self.finish(message) if stream else dumps(self.reply(message))

    def frame(self, data: JSONObject, name: str = "") -> bytes:
        """Return one event in the envelope, under this event name if the envelope has names."""
        return self.envelope.frame(dumps(data), name)

    def deltas(self, data: JSONObject, name: str = "") -> WriteDelta:
        """Return a function that writes this event with its text in place of the last `HOLE`.

        The rest of the event is encoded only once, which makes each delta cheap.
        """
        before, after = around_hole(dumps(data))
        frame = self.envelope.framer(before, name)
        return lambda text: frame(dumps(text) + after)

    def takes_image(self, image: Image) -> bool:
        """Return whether the dialect has a place in a reply for this image."""
        return False

    def respelled(self, call: ToolCall) -> Block:
        """Return a call in the form of the tool that was declared, if that is no plain function."""
        return call

    @property
    def has_usual_form(self) -> bool:
        """Whether `path` asks for the form of reply that the dialect's builder asks for."""
        return True

    def wanted(self, frames: bytes) -> bytes:
        """Return frames from a source of this same dialect, less any that were not asked for."""
        return frames

    def start(self) -> bytes:
        """Return the bytes that begin the stream."""
        return b""

    def open(self, block: Streamed, choice: int) -> tuple[bytes, WriteDelta]:
        """Return the bytes that open an empty block, and the function that writes its deltas."""
        raise NotImplementedError

    def close(self, block: Block, choice: int) -> bytes:
        """Return the bytes that close a block, given in its final form. A call may have broken."""
        return b""

    def whole(self, block: Block, choice: int) -> bytes:
        """Return the bytes of a block that has no deltas, or none if the dialect lacks it."""
        return b""

    def keep_alive(self) -> bytes:
        """Return bytes that show the connection to be alive, or none if clients trip on them."""
        return self.envelope.keep_alive

    def finish(self, message: Message) -> bytes:
        """Return the bytes that end the stream.

        The message and its alternatives have no blocks, and have this dialect's own word as their
        ``raw_stop_reason``.
        """
        raise NotImplementedError

    def reply(self, message: Message) -> JSONObject:
        """Return the JSON body of an unstreamed response."""
        raise NotImplementedError

    def error_body(self, kind: ErrorKind, text: str, retry_after: float | None) -> JSONObject:
        """Return the JSON that reports a failure."""
        raise NotImplementedError

    def error_headers(self, kind: ErrorKind) -> dict[str, str]:
        """Return the headers that clients look for in an error response."""
        return self.envelope.error_headers(kind)

    def fail(self, kind: ErrorKind, text: str, retry_after: float | None) -> bytes:
        """Return the bytes that end the stream with a failure, in any way the envelope has."""
        frame = self.envelope.error_frame(kind, text)
        if frame is not None:
            return frame
        return self.error_frame(kind, self.error_body(kind, text, retry_after))

    def error_frame(self, kind: ErrorKind, body: JSONObject) -> bytes:
        """Return the frame that reports a failure in mid-stream, given its `error_body`."""
        return self.frame(body)


def words_for(**words: str) -> Mapping[StopReason, str]:
    """A dialect's word for each `StopReason`, given by that reason's name."""
    return {StopReason[name]: word for name, word in words.items()}


def around(frame: bytes) -> WriteDelta:
    """Do what `Writer.deltas` does, for a text frame that is in its envelope already."""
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
