"""Bodies that are one JSON document: taken whole, clipped, or array item by array item."""

import re

from ..model.errors import MalformedError
from .splitter import Splitter


class WholeSplitter(Splitter):
    """The one frame is the whole body."""

    def take(self, data: bytes, position: int, base: int) -> tuple[bytes | None, int]:
        if not self.buffer:
            self.start = base + position
        self._buffer_more(data[position:])
        return None, len(data)


class MessageSplitter(Splitter):
    """Each chunk is one frame, because the transport keeps messages apart."""

    def take(self, data: bytes, position: int, base: int) -> tuple[bytes | None, int]:
        self.start = base
        return self._complete_frame(data), len(data)


class ClipSplitter(Splitter):
    """The one frame is the body's first `limit` bytes: enough of an error page to explain it."""

    def take(self, data: bytes, position: int, base: int) -> tuple[bytes | None, int]:
        if not self.buffer:
            self.start = base + position
        self._buffer_more(data[position : position + self.limit - len(self.buffer)])
        return (self.rest() if len(self.buffer) == self.limit else None), len(data)


_separators = re.compile(rb"[^ \t\r\n,]").search
# Bounded repeats keep the pattern engine's memory small on huge items; the loops go round again.
_to_brace = re.compile(rb'[^"{}]*(?:"[^"\\]*"[^"{}]*){0,1000}').match
_to_quote = re.compile(rb'[^"\\]*(?:\\.[^"\\]*){0,1000}', re.DOTALL).match
_QUOTE, _BACKSLASH, _OPEN, _CLOSE, _OPEN_ARRAY, _CLOSE_ARRAY = b'"\\{}[]'


class ObjectScanner:
    """Finds the end of a JSON object that arrives in pieces, without parsing it."""

    depth = 0
    _in_string = _escaped = False

    def end_in(self, data: bytes, position: int) -> int | None:
        """Where the object ends in its next piece, or `None` if it goes on."""
        size = len(data)
        while position < size:
            if self._escaped:
                self._escaped = False
                position += 1
                continue
            skipped = (_to_quote if self._in_string else _to_brace)(data, position)
            assert skipped is not None
            position = skipped.end() + 1
            if position > size:
                break
            byte = data[position - 1]
            if byte == _QUOTE:
                self._in_string = not self._in_string
            elif byte == _BACKSLASH:
                self._escaped = True
            else:
                self.depth += 1 if byte == _OPEN else -1
                if not self.depth:
                    return position
        return None


class ArraySplitter(Splitter):
    """A frame is one object in a top-level array."""

    def __init__(self, limit: int) -> None:
        super().__init__(limit)
        self._item = ObjectScanner()
        self._opened = False
        self.closed = False
        """Whether the closing bracket has arrived."""

    def take(self, data: bytes, position: int, base: int) -> tuple[bytes | None, int]:
        while not self._item.depth:
            content = _separators(data, position)
            if content is None:
                return None, len(data)
            position = content.start()
            self.start = base + position
            byte = data[position]
            if byte == _OPEN and not self.closed:
                break
            if byte == _OPEN_ARRAY and not self._opened:
                self._opened = True
            elif byte == _CLOSE_ARRAY and not self.closed:
                self.closed = True
            else:
                raise MalformedError(
                    f"expected an object of the JSON array at byte {self.start:,}",
                    offset=self.start,
                    raw=bytes([byte]),
                )
            position += 1
        end = self._item.end_in(data, position)
        if end is None:
            self._buffer_more(data[position:])
            return None, len(data)
        return self._complete_frame(data[position:end]), end
