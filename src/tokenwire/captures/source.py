"""A file or pipe that can be looked into without waiting for more than is needed."""

import collections
from collections.abc import Callable, Iterator
from typing import Protocol

from .response import Chunk, ChunkSource, Ending

READ_BYTES = 1 << 16


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


def pieces_of(file: Readable, clock: Callable[[], float] | None) -> ChunkSource:
    # `read` would wait for a pipe to fill the whole size.
    read = getattr(file, "read1", file.read)
    while data := read(READ_BYTES):
        if isinstance(data, str):
            raise TypeError("a capture must be opened in binary mode")
        yield Chunk(data, clock() if clock else None)
    return Ending(time=clock() if clock else None)


class Source:
    """Keeps the pieces as they arrived, since they are the chunks of a bare body."""

    def __init__(self, pieces: ChunkSource) -> None:
        self.ending = Ending()
        self.time: float | None = None
        """When the bytes last taken arrived."""
        self._pieces = self._until_ending(pieces)
        self._ahead: collections.deque[Chunk] = collections.deque()
        self._data = b""
        self._position = 0

    def peek(self, size: int) -> bytes:
        """The next `size` bytes, or all that are left."""
        seen = bytearray(self._data[self._position : self._position + size])
        for piece in self._ahead:
            seen += piece.data[: size - len(seen)]
        while len(seen) < size and (more := next(self._pieces, None)):
            self._ahead.append(more)
            seen += more.data[: size - len(seen)]
        return bytes(seen)

    def look_ahead(self) -> Iterator[bytes]:
        """The pieces that are left, one at a time, without taking any."""
        yield self._data[self._position :]
        for piece in list(self._ahead):
            yield piece.data
        while more := next(self._pieces, None):
            self._ahead.append(more)
            yield more.data

    def take(self) -> bytes:
        """What is left of the current piece, or the next one. It is empty only at the end."""
        if not self._fill():
            return b""
        data, self._data = self._data[self._position :], b""
        self._position = 0
        return data

    def put_back(self, data: bytes) -> None:
        """Return the end of what `take` just gave."""
        self._data = data

    def read(self, size: int) -> bytes:
        return self._read(size, to_line_end=False)

    def readline(self, size: int) -> bytes:
        start = self._position
        end = self._data.find(b"\n", start, start + size) + 1
        if end:
            self._position = end
            return self._data[start:end]
        return self._read(size, to_line_end=True)

    def skip_space(self) -> None:
        while self._fill() and self._data[self._position] in b" \t\r\n":
            self.put_back(self.take().lstrip(b" \t\r\n"))

    def rest(self) -> ChunkSource:
        while data := self.take():
            yield Chunk(data, self.time)
        return self.ending

    def _read(self, size: int, to_line_end: bool) -> bytes:
        segments = []
        while size > 0 and self._fill():
            start = self._position
            end = self._data.find(b"\n", start, start + size) + 1 if to_line_end else 0
            segments.append(self._data[start : end or start + size])
            self._position += len(segments[-1])
            size = 0 if end else size - len(segments[-1])
        return b"".join(segments)

    def _fill(self) -> bool:
        while self._position == len(self._data):
            piece = self._ahead.popleft() if self._ahead else next(self._pieces, None)
            if piece is None:
                return False
            self._data, self.time = piece
            self._position = 0
        return True

    def _until_ending(self, pieces: ChunkSource) -> Iterator[Chunk]:
        self.ending = yield from pieces
