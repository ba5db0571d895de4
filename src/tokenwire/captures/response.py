"""One saved response, whatever form it was saved in."""

import collections
import functools
import itertools
import re
from collections.abc import Generator, Iterator
from typing import Literal, NamedTuple, TypeAlias, Unpack

import attrs

from ..decoding.decoder import Decoder, DecoderOptions
from ..decoding.detect import detect_dialect
from ..dialects.dialect import path_ends_in
from ..dialects.registry import all_dialects
from ..model.errors import DeadlineError, FormatError, MalformedError, StreamError, TransportError
from ..model.events import Event, Failed, KeepAlive, RawFrame, Unknown
from ..model.http import HTTPRequest, without_query

Format: TypeAlias = Literal["body", "capture", "http", "har", "vcr"]
HowEnded: TypeAlias = Literal["end", "error", "timeout", "closed", "cut", "unreadable"]

FALLBACK_DIALECT = "openai-chat"
"""Reads a body that shows no dialect. That is an error or junk, which every dialect reads alike."""

_PROBE_BYTES = 1 << 20
_EAGER_PROBES = 64
_without_comments = functools.partial(re.compile(rb"\A(?:\s|:[^\r\n]*+[\r\n])++").sub, b"")


class Chunk(NamedTuple):
    """One piece of a saved body, as it arrived.

    Attributes:
        data: Its bytes, with no HTTP framing or compression.
        time: The seconds since the request was sent, or `None` if that was not saved.
    """

    data: bytes
    time: float | None = None


@attrs.frozen
class Ending:
    """How a saved body stopped.

    A bare body, ``curl -i`` output and a cassette do not say whether the connection dropped, so
    they count as ``"end"``. That matters only for Gemini, which has no final marker.

    Attributes:
        how: ``"end"`` if it ended as HTTP says it should, ``"error"`` if the connection failed,
            ``"timeout"`` if a deadline passed, ``"closed"`` if the client stopped reading,
            ``"cut"`` if the file stops and does not say, or ``"unreadable"`` if the body was not
            saved in a form that we read, which is no fault of the provider.
        detail: What happened, in words, if that was saved.
        time: The seconds since the request was sent, or `None`.
        deadline: With ``"timeout"``, which one it was, as in `DeadlineError`.
    """

    how: HowEnded = "end"
    detail: str = ""
    time: float | None = None
    deadline: str | None = None

    @property
    def cause(self) -> Exception | None:
        """The exception to give `Decoder.finish`, or `None` if the body ended properly."""
        if self.how == "end":
            return None
        if self.how == "timeout":
            return DeadlineError(self.detail, deadline=self.deadline or "stall")
        if self.how == "error":
            return ConnectionError(self.detail)
        if self.how == "unreadable":
            return FormatError(self.detail)
        unsaid = "the client stopped reading" if self.how == "closed" else "the capture stops here"
        return EOFError(self.detail or unsaid)


ChunkSource: TypeAlias = Generator[Chunk, None, Ending]


class CapturedResponse:
    """One saved response, whose body is still in the file. `read_capture` yields these.

    `chunks`, `body`, `ending` and going on to the next response each load the body, which can then
    be replayed any number of times. Before that, `iter_chunks` and `replay` go through it once and
    keep nothing. For flat memory, also replay with ``decoder(retain=False)``.

    Times are seconds since the request was sent. Offsets count bytes of the body, with no HTTP
    framing or compression.

    Attributes:
        format: The kind of file, which is ``body``, ``capture``, ``http``, ``har`` or ``vcr``.
        number: Its place in the file, from 1.
        status: The HTTP status, or `None` if no response came. A bare body's is 200 by default.
        headers: The headers, with lower-case names. They describe the wire, so they may name a
            compression that the chunks no longer have.
        request: The `HTTPRequest` that it answers, or `None` if that was not saved.
        provider: The name of the provider that it came from, or `None`.
        attempt: Which try at its call it was, from 1.
        head_time: When the status and headers came, or `None`.
    """

    def __init__(
        self,
        body: ChunkSource,
        format: Format,
        *,
        status: int | None = 200,
        headers: dict[str, str] | None = None,
        request: HTTPRequest | None = None,
        dialect: str | None = None,
        provider: str | None = None,
        attempt: int = 1,
        head_time: float | None = None,
    ) -> None:
        self.format = format
        self.number = 1
        self.status = status
        self.headers = headers or {}
        self.request = request
        self.provider = provider
        self.attempt = attempt
        self.head_time = head_time
        self._dialect = dialect
        self._probed = self._is_dialect_given = dialect is not None
        self._loaded: list[Chunk] = []
        self._rest = self._until_ending(body)
        self._ending: Ending | None = None
        self._streamed = False
        self._after_verdict: Iterator[Chunk] = iter(())

    def __repr__(self) -> str:
        return f"<CapturedResponse {self.number} of a {self.format} file, status {self.status}>"

    @property
    def dialect(self) -> str | None:
        """The dialect as recorded, or else as the body or the URL shows, or else `None`."""
        self._detect()
        return self._dialect

    @dialect.setter
    def dialect(self, name: str) -> None:
        self._dialect, self._probed = name, True
        self._is_dialect_given = True

    @property
    def known_dialect(self) -> str | None:
        """The `dialect` if it is known without reading any more of the file, or else `None`."""
        return self._dialect

    @property
    def chunks(self) -> list[Chunk]:
        """Every `Chunk` of the body, which this loads.

        Raises:
            RuntimeError: The body was already streamed or skipped, and so was not kept.
        """
        if self._streamed:
            raise RuntimeError("this body was streamed and not kept: use .chunks first to keep it")
        self.keep()
        return self._loaded

    @property
    def body(self) -> bytes:
        """The bytes of all the `chunks`, joined."""
        return b"".join([chunk.data for chunk in self.chunks])

    @property
    def ending(self) -> Ending:
        """How the body stopped. This reads the rest of the body from the file."""
        self.read_to_end()
        return self._ending or Ending("cut")

    @property
    def ended_cleanly(self) -> bool:
        """Whether a server that replays this should end the body, and not drop the connection.

        A client stops reading at the verdict, so "closed" is clean if the bytes reach one.
        An "unreadable" body is no fault of the connection.
        """
        if self.ending.how != "closed":
            return self.ending.how in ("end", "unreadable")
        decoder = self.decoder(retain=False)
        for chunk in self.chunks:
            decoder.feed(chunk.data)
        return decoder.done

    def check_replayable(self) -> None:
        """Raise `FormatError` if the file lacked the body, unless the status tells of a failure."""
        if self.ending.how == "unreadable" and (self.status or 0) < 400:
            raise FormatError(f"response {self.number} cannot be replayed: {self.ending.detail}")

    def iter_chunks(self, *, detect: bool = True) -> Iterator[Chunk]:
        """Return the chunks one at a time, as the file yields them.

        If the body has not been loaded, they are not kept, and this can be done only once.

        Args:
            detect: If false, no chunk waits while the start of the body is read for `dialect`.
        """
        if self._streamed or self._ending is not None:
            return iter(self.chunks)
        if detect:
            self._detect()
        self._streamed = self._probed = True
        loaded, self._loaded = self._loaded, []
        return itertools.chain(loaded, self._rest)

    def keep(self) -> None:
        """Load the body, unless it is being streamed or was skipped."""
        if not self._streamed:
            self._loaded += self._rest

    def read_to_end(self) -> None:
        """Finish with the file: keep the body, or pass over what is left of it."""
        self.keep()
        collections.deque(self._rest, maxlen=0)

    def skip(self) -> None:
        """Say that the body is not wanted, so that going on to the next does not load it."""
        self._streamed = self._probed = True

    def decoder(self, **options: Unpack[DecoderOptions]) -> Decoder:
        """Return a new `Decoder` with this response's dialect, status and headers.

        Args:
            **options: Its other keywords, such as ``retain`` and ``raw``.
        """
        return Decoder(
            self.dialect or FALLBACK_DIALECT,
            status=self.status or 200,
            headers=self.headers,
            provider=self.provider,
            **options,
        )

    def replay(self, decoder: Decoder | None = None) -> Iterator[Event]:
        """Yield every event, down to `Done` or `Failed`. A failed response does not raise.

        Args:
            decoder: A new one from `decoder`, if you want to set its options or read it afterwards.
        """
        for _, events in self.timed_events(decoder or self.decoder()):
            yield from events

    def timed_events(self, decoder: Decoder) -> Iterator[tuple[Chunk, list[Event]]]:
        """Yield each `Chunk` with the events that a new decoder makes of it, up to the verdict.

        If the body ends before that, the last pair is an empty chunk with the ending's events.
        """
        feed = decoder.feed
        self._after_verdict = chunks = self.iter_chunks()
        kinds: set[type] = set()  # those of the events, until one shows that the reply has begun
        has_begun = False
        for chunk in chunks:
            events = feed(chunk.data)
            if not has_begun:
                kinds.update(map(type, events))
                has_begun = not kinds <= {Unknown, KeepAlive, RawFrame}
            yield chunk, events
            if decoder.done:
                return
        ending = self.ending
        cause = ending.cause
        is_model_call = self._is_dialect_given or dialect_of_request(self.request)
        if cause is None and Unknown in kinds and not has_begun and not is_model_call:
            cause = FormatError("none of its frames is in a dialect that tokenwire reads")
        if self.status is None:
            yield Chunk(b"", ending.time), [Failed(_error_for_no_response(cause))]
        else:
            yield Chunk(b"", ending.time), decoder.finish(cause)

    def unread_chunks(self) -> Iterator[Chunk]:
        """Return the chunks that the latest `replay` or `timed_events` left, after the verdict."""
        return self._after_verdict

    def _until_ending(self, body: ChunkSource) -> Iterator[Chunk]:
        self._ending = yield from body

    def _detect(self) -> None:
        if not self._probed:
            self._probed = True
            self._dialect = self._probe() or dialect_of_request(self.request)

    def _probe(self) -> str | None:
        start = bytearray()
        tried = 0
        for count, chunk in enumerate(itertools.chain(list(self._loaded), self._loading())):
            start += chunk.data[:_PROBE_BYTES]
            if len(start) >= _PROBE_BYTES:
                break
            # A live pipe needs an answer at its first frame; a dripped body must stay linear.
            if count < _EAGER_PROBES or len(start) > tried * 1.1:
                tried = len(start)
                found = detect_dialect(_without_comments(bytes(start)), final=False)
                if found:
                    return found
        return detect_dialect(_without_comments(bytes(start)))

    def _loading(self) -> Iterator[Chunk]:
        for chunk in self._rest:
            self._loaded.append(chunk)
            yield chunk


def _error_for_no_response(cause: Exception | None) -> StreamError:
    if isinstance(cause, StreamError):
        return cause
    if isinstance(cause, FormatError):
        return MalformedError(str(cause))
    return TransportError(str(cause or "no response came"))


def dialect_of_request(request: HTTPRequest | None) -> str | None:
    """The dialect whose paths a request's URL ends in."""
    url = without_query(request.url) if request else ""
    return next((found.name for found in all_dialects() if path_ends_in(url, found.paths)), None)
