"""Newline-delimited JSON."""

import re

from .splitter import FrameDecoder, Splitter

_first_content = re.compile(rb"[^ \t\r\n]").search


class LineSplitter(Splitter):
    """A frame is a line that is not blank, without its ending."""

    endings = frozenset({b"\n", b"\r\n", b"\n\n"})
    terminator = rb"\r?\n++"

    def take(self, data: bytes, position: int, base: int) -> tuple[bytes | None, int]:
        if not self.buffer:
            if data[position] <= 32:
                content = _first_content(data, position)
                if content is None:
                    return None, len(data)
                position = content.start()
            self.start = base + position
        end = data.find(10, position)
        if end < 0:
            self._buffer_more(data[position:])
            return None, len(data)
        return self._complete_frame(data[position:end], b"\r"), end + 1


class NDJSONDecoder(FrameDecoder[bytes]):
    """Turns bytes into lines of newline-delimited JSON, for a stream that is in no dialect.

    It returns the bytes of each line that is not blank, unparsed. A last line with no ending comes
    from `finish`.
    """

    _splitter_type = LineSplitter

    def _read(self, frame: bytes, frames: list[bytes]) -> None:
        frames.append(frame)

    def _read_rest(self, rest: bytes) -> list[bytes]:
        return [rest.rstrip(b"\r")]
