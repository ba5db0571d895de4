"""What every framing shares: one bounded buffer, and a feed loop for use without a dialect."""

import codecs
from typing import Any, ClassVar, Generic, TypeVar

from ..model.errors import EXCERPT_BYTES, LimitError, StreamError
from ..model.limits import DEFAULT_LIMITS, Limits

BOM = codecs.BOM_UTF8
LF, CR = 10, 13
T = TypeVar("T")


def as_bytes(chunk: bytes | bytearray | memoryview) -> bytes:
    if isinstance(chunk, str):
        raise TypeError(
            "feed() takes the body's bytes, not str: use iter_bytes() rather than iter_lines(), "
            "and open a file with 'rb'"
        )
    return bytes(memoryview(chunk))


def bom_size(start: bytes) -> int | None:
    """How much of a stream's start is a BOM, or `None` if more bytes are needed to tell."""
    if BOM.startswith(start):
        return None
    return len(BOM) if start.startswith(BOM) else 0


class Splitter:
    """Cuts a byte stream into frames, one at a time, and looks at each byte once."""

    endings: ClassVar[frozenset[bytes]] = frozenset()
    """The usual bytes between two frames, if frames are plain text."""
    terminator: ClassVar[bytes]
    """A regular expression for those, which may also take further blank lines."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.buffer = bytearray()
        self.start = 0
        """Where in the stream the latest frame began."""

    def take(self, data: bytes, position: int, base: int) -> tuple[bytes | None, int]:
        """The next frame of `data`, whose first byte is at `base`, and the position after it.

        With no frame, all of `data` has been used.
        """
        raise NotImplementedError

    def continue_line(self, chunk: bytes) -> list[Any] | None:
        """Take a chunk that is only more of an unfinished line, and so gives []. Else `None`."""
        if LF in chunk or CR in chunk or len(self.buffer) + len(chunk) > self.limit:
            return None
        self.buffer += chunk
        return []

    def rest(self) -> bytes:
        """The frame that the end of input left unterminated."""
        return self._complete_frame(b"")

    def _buffer_more(self, piece: bytes) -> None:
        # A held frame may end in a CRLF that will turn out to be part of its terminator.
        if len(self.buffer) + len(piece) > self.limit + 2:
            raise self._too_long(piece)
        self.buffer += piece

    def _complete_frame(self, piece: bytes, trailer: bytes = b"") -> bytes:
        if self.buffer:
            self._buffer_more(piece)
            piece = bytes(self.buffer)
            self.buffer.clear()
        if len(piece) > self.limit and max(len(piece) - 2, len(piece.rstrip(b"\r\n"))) > self.limit:
            raise self._too_long(piece)
        return piece.rstrip(trailer)

    def _too_long(self, piece: bytes) -> LimitError:
        size = min(self.limit, EXCERPT_BYTES)
        excerpt = (bytes(self.buffer[:size]) + piece[:size])[:size]
        self.buffer.clear()
        fault = f"the frame at byte {self.start:,} is over {self.limit:,} bytes"
        return LimitError.of("max_frame_bytes", fault, offset=self.start, raw=excerpt)


class FrameDecoder(Generic[T]):
    """A framing on its own: bytes in, frames out.

    A fault is raised once the frames before it have been returned, and again on every later call.
    """

    _splitter_type: ClassVar[type[Splitter]]
    _is_text: ClassVar[bool] = True

    def __init__(self, *, limits: Limits = DEFAULT_LIMITS) -> None:
        self._splitter = self._splitter_type(limits.max_frame_bytes)
        self._head: bytes | None = b"" if self._is_text else None
        self._offset = 0
        self._error: StreamError | None = None
        self._finished = False

    def feed(self, chunk: bytes | bytearray | memoryview) -> list[T]:
        """Take the next bytes, and return the frames that they complete.

        Raises:
            StreamError: A frame is damaged or too long. Any good frames before it are returned
                first, and then this and every later call raises.
        """
        if self._error is not None:
            raise self._error
        if self._finished:
            raise RuntimeError("feed() was called after finish()")
        data = chunk if type(chunk) is bytes else as_bytes(chunk)
        position = 0
        if self._head is not None:
            data = self._head + data
            skipped = bom_size(data)
            if skipped is None:
                self._head = data
                return []
            self._head = None
            position = skipped
        frames: list[T] = []
        size, splitter = len(data), self._splitter
        try:
            while position < size:
                if not splitter.buffer:
                    position = self._run(data, position, frames)
                    if position == size:
                        break
                frame, position = splitter.take(data, position, self._offset)
                if frame is not None:
                    self._read(frame, frames)
        except StreamError as error:
            self._error = error
            if not frames:
                raise
        self._offset += size
        return frames

    def finish(self) -> list[T]:
        """Mark the end of input, and return any frame that this completes.

        Always call it, since a fault after the last good frames may be raised only here.
        """
        if self._error is not None:
            raise self._error
        self._finished = True
        try:
            rest = self._splitter.rest()
            return self._read_rest(rest) if rest else []
        except StreamError as error:
            self._error = error
            raise

    def _run(self, data: bytes, position: int, frames: list[T]) -> int:
        """Read whole frames of the usual form by a faster way, and return where that stopped."""
        return position

    def _read(self, frame: bytes, frames: list[T]) -> None:
        raise NotImplementedError

    def _read_rest(self, rest: bytes) -> list[T]:
        raise NotImplementedError
