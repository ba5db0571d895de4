"""Response bytes to events, in three steps.

1. Split: the first byte chooses the body's form, whose splitter cuts the bytes into frames.
2. Read: the dialect's reader tells the assembler what each frame means, which makes the events.
3. Verdict: `Done` only on the vendor's own proof that the response is whole, and else `Failed`.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict, Unpack

from ..assembly.assembler import Assembler
from ..assembly.cursor import Cursor
from ..assembly.reply import Reply
from ..dialects.dialect import load
from ..dialects.reader import Reported, request_id_in
from ..dialects.registry import dialect_named
from ..framing.envelopes import Envelope
from ..framing.splitter import as_bytes, bom_size
from ..json.codec import TooDeep
from ..json.repair import BadJSON
from ..model.errors import (
    EXCERPT_BYTES,
    DeadlineError,
    FormatError,
    LimitError,
    MalformedError,
    StreamError,
    TruncatedError,
)
from ..model.events import Event, Failed, Note, RawFrame
from ..model.limits import DEFAULT_LIMITS, Limits
from ..model.message import Message, Origin
from .body import Body, ErrorBody, MessagesBody, UnfinishedFrame, form_of
from .fastpath.matcher import new_delta
from .fastpath.owner import FastPath

if TYPE_CHECKING:
    from ..json.partial import PartialJSON
    from ..markup.parser import Markup
    from .live import LiveJSON
    from .marked import MarkedReply

Chunk: TypeAlias = bytes | bytearray | memoryview
Headers: TypeAlias = Mapping[str, str] | Iterable[tuple[str, str]] | Iterable[tuple[bytes, bytes]]

_FAULTS = (StreamError, Reported, BadJSON, MemoryError)
_origin = functools.lru_cache(maxsize=64)(Origin)


class DecoderOptions(TypedDict, total=False):
    """The keywords of `Decoder` that do not describe the response."""

    markup: Markup | None
    limits: Limits
    retain: bool
    raw: bool
    partial_arguments: bool
    partial_answer: bool


class ResponseOptions(DecoderOptions, total=False):
    """All the keywords of `Decoder`."""

    status: int
    headers: Headers | None
    provider: str | None
    tool_names: Mapping[str, str] | None


class Decoder:
    """Turns the bytes of one response into events, and then gives its verdict.

    Give the body to `feed` as it arrives, split in any way, and call `finish` when it ends. The
    last event is `Done` or `Failed`, and `result` then returns the message or raises the error.
    Bad bytes never raise from `feed` or `finish`. The response may be streamed or not.

    A decoder does no I/O. Make a new one for each response, and use it from one thread at a time.

    Args:
        dialect: The protocol, such as ``"openai-chat"``. `dialect_names` lists them.
        status: The HTTP status. With a failing one, the body is read as the provider's error.
        headers: The HTTP headers, as a mapping or as pairs, of text or bytes. They give the
            request's id, and the delay that an error asks for.
        provider: The name of who sent it, for ``Message.origin``.
        tool_names: Your own name for each tool that you sent under another.
        markup: The reasoning tags and calls to take out of the text. By default it stays literal.
        limits: Caps on what the response may make the decoder hold.
        retain: If false, keep only usage and the verdict, and each call until its `BlockEnd`.
            That is all that a gateway needs.
        raw: Send a `RawFrame` before each frame's events. It is slower, as every frame is parsed.
        partial_arguments: Send a `PartialUpdate` whenever a tool call's arguments grow.
        partial_answer: The same for an answer that is JSON.

    Attributes:
        done: Whether the verdict is out.
        unread: How many bytes were fed after the frame that gave `Done`.

    Raises:
        ValueError: There is no dialect of that name.

    Example:
        This stream stops before the vendor has said that it is whole.

        >>> from tokenwire import Decoder
        >>> decoder = Decoder("openai-chat")
        >>> decoder.feed(b'data: {"choices":[{"delta":{"content":"Hel')
        []
        >>> decoder.feed(b'lo"}}]}\\n\\n')
        [Start(id=None, model=None), TextDelta(index=0, text='Hello', choice=0)]
        >>> [failed] = decoder.finish()
        >>> type(failed.error).__name__, failed.error.partial.text
        ('TruncatedError', 'Hello')
    """

    def __init__(
        self,
        dialect: str,
        *,
        status: int = 200,
        headers: Headers | None = None,
        provider: str | None = None,
        tool_names: Mapping[str, str] | None = None,
        markup: Markup | None = None,
        limits: Limits = DEFAULT_LIMITS,
        retain: bool = True,
        raw: bool = False,
        partial_arguments: bool = False,
        partial_answer: bool = False,
    ) -> None:
        self.done = False
        self.unread = 0
        self._dialect = dialect_named(dialect)
        self._status = status
        self._headers = lower_case(headers) if headers else {}
        self._raw = raw
        self._cursor = Cursor()
        self._reply = Reply(_origin(dialect, provider), limits, retain)
        if headers:
            self._reply.request_id = request_id_in(self._headers)
        assembler = Assembler(self._reply, self._cursor, new_delta, tool_names)
        self._reader = self._dialect.load_reader()(assembler)
        facts = None if raw else load(self._dialect.delta_facts)
        self._fast_path = FastPath(facts, self._reader, self._reply, self._cursor)
        self._received = 0
        self._first_bytes: bytes | None = b""
        """The start of the body, while it could still be a BOM."""
        self._body: Body | None = None
        self._envelope: Envelope | None = None
        self._accepted: int | None = None
        self._error: StreamError | None = None
        self._finished = False
        self._has_stages = partial_arguments or partial_answer or markup is not None
        self._stages_see_matches = partial_arguments or partial_answer
        """Whether what the fast path gives has to go through markup or partial JSON."""
        self._marked: MarkedReply | None = None
        if markup is not None:
            from .marked import MarkedReply

            self._marked = MarkedReply(markup, self._reply, self._cursor, tool_names)
        self._live: LiveJSON | None = None
        if partial_arguments or partial_answer:
            from .live import LiveJSON

            self._live = LiveJSON(partial_arguments, partial_answer, limits, retain)

    def feed(self, chunk: Chunk) -> list[Event]:
        """Take the next bytes of the body, and return the events that they complete.

        The list may be empty. If it ends in `Done` or `Failed`, then `done` is true, you may stop
        reading, and any more bytes give no events. Otherwise feed the next chunk, or call `finish`
        if there is none. An empty chunk does nothing. No view of your buffer is kept.

        Raises:
            TypeError: The chunk is text and not bytes.
            RuntimeError: `finish` has been called.
        """
        data = chunk if type(chunk) is bytes else as_bytes(chunk)
        self._received += len(data)
        match = self._fast_path.match_chunk
        events = match(data)
        if events is None:
            events = self._read_chunk(data)
            return self._through_stages(events) if self._has_stages else events
        return self._through_stages(events) if self._stages_see_matches else events

    def feed_message(self, message: str | Chunk) -> list[Event]:
        """Take one whole event with no framing, as a WebSocket gives it, and return its events.

        A decoder still reads one response, so begin another once this one is `done`.

        Raises:
            RuntimeError: Bytes have been given to `feed`, or `finish` has been called.
        """
        if self._body is None and not self._received:
            self._body = MessagesBody(self._reader, self._dialect)
        elif not (self.done or isinstance(self._body, MessagesBody)):
            raise RuntimeError("feed_message() cannot follow feed()")
        if isinstance(message, str):
            message = message.encode(errors="surrogatepass")
        return self.feed(message)

    def finish(self, cause: BaseException | None = None) -> list[Event]:
        """Mark the end of input, and return the last events, which end in the verdict.

        The verdict is `Done` only if the vendor has proved the response whole. If the verdict is
        out already, the list is empty, so it is harmless to call this again. Call `result` next.

        Args:
            cause: The exception that stopped the input early, if any. It becomes the cause of a
                `TruncatedError`. If your own timer ran out, pass a `DeadlineError`, and the
                verdict is a `DeadlineError` that holds what had arrived.
        """
        self._finished = True
        if self.done:
            return []
        self._accepted = self.accepted
        self._end()
        try:
            self._judge_the_end(cause)
        except _FAULTS as fault:
            self._fail(fault)
        events = self._cursor.take_events()
        return self._through_stages(events)

    def result(self) -> Message:
        """Return the whole message.

        Raises:
            StreamError: The response failed. The error's ``partial`` holds what had arrived.
            RuntimeError: There is no verdict yet. Call `finish` first.
        """
        if self._error is not None:
            raise self._error
        if self._reply.whole is None:
            raise RuntimeError("the response has not ended: call finish() before result()")
        return self._reply.whole

    @property
    def partial(self) -> Message:
        """A message of what has arrived so far.

        It is cheap to read after every event, since only the blocks that changed are made again.
        """
        if self._error is not None:
            return self._error.partial
        self._fast_path.settle()
        if self._reply.whole is not None:
            return self._reply.whole
        message = self._reply.message(complete=False)
        return message if self._marked is None else self._marked.rewritten(message)

    @property
    def notes(self) -> list[Note]:
        """The breaches of protocol tolerated so far, each kind once."""
        return list(self._cursor.notes.values())

    @property
    def unreported(self) -> int:
        """A count that grows when content arrives but makes no event yet, such as a signature.

        Watch it as well as the events, to tell a model that is at work from one that has stalled.
        """
        return self._cursor.unreported

    @property
    def envelope(self) -> Envelope | None:
        """What the frames have come in. `None` before the first, or if the body is no stream."""
        return self._envelope if self._body is None else self._body.envelope

    @property
    def buffered(self) -> int:
        """How many of the bytes that were fed belong to a frame that is not whole yet."""
        return self._received if self._body is None else len(self._body.splitter.buffer)

    @property
    def accepted(self) -> int:
        """How many bytes of the body were whole, good frames of this response."""
        if self._accepted is not None:
            return self._accepted
        return self._received - (self.unread if self.done else self.buffered)

    def view(self, index: int | None = None, choice: int = 0) -> PartialJSON | None:
        """Return the parser that follows the call at `index`, or with no index, the answer.

        Returns `None` if there is no such call, or no answer, yet.

        Raises:
            RuntimeError: Neither ``partial_arguments`` nor ``partial_answer`` was asked for.
        """
        if self._live is None:
            raise RuntimeError("view() needs partial_arguments=True or partial_answer=True")
        return self._live.view(index, choice)

    def _read_chunk(self, data: bytes) -> list[Event]:
        if self.done:
            if self._finished:
                raise RuntimeError("feed() was called after finish()")
            self.unread += len(data)
            return []
        if self._body is None:
            data = self._choose_form(data)
        body = self._body
        if body is None:
            return []
        offset = self._received - len(data)
        try:
            if not self._fast_path.read_lone_event(data, offset, body):
                self._split_and_read(data, offset, body)
        except _FAULTS as fault:
            self._fail(fault)
        if self._reply.whole is not None:
            self._end()
        return self._cursor.take_events()

    def _through_stages(self, events: list[Event]) -> list[Event]:
        if self._marked is not None:
            events = self._marked.follow(events)
            if events and isinstance(events[-1], Failed):  # markup too can pass a limit
                self._error = events[-1].error
                self._end()
            run = self._fast_path.matcher
            is_plain = run is None or self._marked.leaves_alone(run.index, run.choice)
            self._stages_see_matches = not is_plain or self._live is not None
        return events if self._live is None else self._live.follow(events)

    # Split and read

    def _choose_form(self, data: bytes) -> bytes:
        """Choose the body's form by its first byte, and return the bytes from that one on."""
        if self._first_bytes is not None:
            data = self._first_bytes + data
            skipped = bom_size(data)
            if skipped is None:
                self._first_bytes = data
                return b""
            self._first_bytes = None
            data = data[skipped:]
        data = data.lstrip(b" \t\r\n")
        if data:
            form = form_of(data[0], self._dialect) if 200 <= self._status < 300 else ErrorBody
            self._body = form(self._reader, self._dialect)
        return data

    def _split_and_read(self, data: bytes, offset: int, body: Body) -> None:
        fast_path, cursor, size = self._fast_path, self._cursor, len(data)
        position = 0
        while position < size:
            splitter = body.splitter
            if fast_path.matcher is not None:
                position = fast_path.skim(data, position, splitter)
                if position == size:
                    break
            frame, position = splitter.take(data, position, offset)
            if frame is None:
                break
            cursor.move_to(frame, splitter.start)
            if fast_path.is_on:
                fast_path.read(frame, body)
            elif self._raw:
                self._read_with_raw_frame(body, frame)
            else:
                body.read(frame)
            if self._reply.whole is not None:
                self.unread = size - position
                return
        fast_path.await_chunk(body.splitter)

    def _read_with_raw_frame(self, body: Body, frame: bytes) -> None:
        splitter = body.splitter
        self._cursor.events.append(RawFrame(splitter.start, frame))
        body.read(frame)
        if body.splitter is not splitter:
            self._cursor.events.pop()  # it was only the first line of a document

    # Verdict

    def _end(self) -> None:
        self.done = True
        self._fast_path.stop()

    def _judge_the_end(self, cause: BaseException | None) -> None:
        cursor, body, out = self._cursor, self._body, self._reader.out
        if body is None and not 200 <= self._status < 300:
            raise Reported("")
        if body is not None:
            rest = body.splitter.rest()
            cursor.move_to(rest, body.splitter.start if rest else self._received)
            if self._raw and rest:
                cursor.events.append(RawFrame(cursor.offset, rest))
            try:
                body.read_rest(rest)
            except UnfinishedFrame:
                raise self._truncated(cause) from cause
        if self._reply.whole is None:
            # Input that broke off may have had more to say after a proof that is not final.
            voided = cause is not None and not self._reader.has_final_proof
            if not out.proven or (voided and body is not None and not body.is_closed):
                cursor.move_to(b"", self._received)
                raise self._truncated(cause)
            self._reader.end()
            out.finish()

    def _truncated(self, cause: BaseException | None) -> StreamError:
        if isinstance(cause, FormatError):  # a saved body: the fault is the file's, not a cut
            return MalformedError(f"the body cannot be read: {cause}")
        where = [f"at byte {self._received:,}", self._reply.whereabouts()]
        if self._cursor.frame:
            where.append("in the middle of a frame")
        if not self._reader.out.proven:
            where.append(f"before {self._reader.proof}")
        place = ", ".join(filter(None, where)) if self._body else "with an empty body"
        error: StreamError
        if isinstance(cause, DeadlineError):
            error = DeadlineError(f"{cause}: the stream stopped {place}", deadline=cause.deadline)
        else:
            why = f" ({str(cause) or type(cause).__name__})" if cause is not None else ""
            error = TruncatedError(f"stream ended {place}{why}")
        error.__cause__ = cause
        return error

    def _fail(self, fault: BaseException) -> None:
        cursor = self._cursor
        error = self._as_stream_error(fault)
        if not error.raw:  # it was raised with no knowledge of the frame
            error.offset, error.raw = cursor.offset, cursor.frame[:EXCERPT_BYTES]
            if isinstance(error, LimitError):
                error.args = (f"{error}, at byte {cursor.offset:,}",)
        error.offset = error.offset or cursor.offset
        if self._accepted is None:
            self._accepted = error.offset
        self._end()
        self._envelope, self._body = self.envelope, None
        cursor.move_to(b"", cursor.offset)
        error.partial = self._reply.message(complete=False)
        self._error = error
        cursor.events.append(Failed(error))

    def _as_stream_error(self, fault: BaseException) -> StreamError:
        if isinstance(fault, StreamError):
            return fault.with_traceback(None)
        if isinstance(fault, Reported):
            from ..dialects.errors import classify

            headers = self._headers | lower_case(fault.headers)
            return classify(fault.body, fault.status or self._status, headers, fault.name)
        if isinstance(fault, TooDeep):
            return LimitError.of("max_depth", str(fault))
        if isinstance(fault, MemoryError):
            return LimitError("a frame is too large for the memory there is")
        return self._cursor.malformed(f"is not valid JSON: {fault}")


def lower_case(headers: Headers | None) -> dict[str, str]:
    """Headers in any usual form, as text with lower-case names."""
    given: Any = headers or ()
    pairs = given.items() if hasattr(given, "items") else given
    return {_text(name).lower(): _text(value) for name, value in pairs}


def _text(value: object) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)


def decode(
    dialect: str, chunks: Iterable[Chunk] | Chunk, **options: Unpack[ResponseOptions]
) -> Iterator[Event]:
    """Yield every event of a response, and then raise its error if it failed.

    This is the usual loop around a `Decoder`. It stops reading at the verdict.

    Args:
        dialect: The protocol, such as ``"anthropic"``.
        chunks: The whole body, or an iterable of its pieces. An exception from the iterable ends
            the input, and becomes the cause of a `TruncatedError`.
        options: The keywords of `Decoder`.

    Raises:
        StreamError: The response failed. It is raised after the `Failed` event has been yielded.

    Example:
        >>> from tokenwire import decode
        >>> body = b'{"message": {"content": "Hi"}, "done": true, "done_reason": "stop"}'
        >>> *events, done = decode("ollama", body)
        >>> done.message.text, done.message.ended_well
        ('Hi', True)
    """
    decoder = Decoder(dialect, **options)
    return drain(
        decoder, [chunks] if isinstance(chunks, bytes | bytearray | memoryview) else chunks
    )


def drain(decoder: Decoder, chunks: Iterable[Chunk]) -> Iterator[Event]:
    """`decode`, with a decoder that the caller has made."""
    feed = decoder.feed
    source = iter(chunks)
    cause = None
    in_source = True
    try:
        for chunk in source:
            in_source = False
            for event in feed(chunk):  # noqa: UP028 - faster than `yield from` on a one-item list
                yield event
            if decoder.done:
                break
            in_source = True
    except Exception as error:
        if not in_source:
            raise
        cause = error
    yield from decoder.finish(cause)
    decoder.result()
