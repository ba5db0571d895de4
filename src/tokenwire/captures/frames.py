"""Frames of a response in which text can be covered, without a change of size."""

import base64
import re
from zlib import crc32

from ..framing.eventstream import PRELUDE_SIZE

_CHECKSUM_SIZE = 4
_packed_event = re.compile(rb'"bytes"\s*:\s*"((?:[A-Za-z0-9+/=]{4})++)').search


class Frame:
    """A line of text. `offset` is its place in the body.

    The first `cover` adds it to `changed`, so that its owner need not look at the others again.
    """

    def __init__(self, raw: bytes, offset: int, changed: dict["Frame", None]) -> None:
        self.text = raw
        """What is to be searched. It stays as it came."""
        self.offset = offset
        self._changed = changed
        self._covered: bytearray | None = None

    def cover(self, start: int, end: int) -> None:
        """Put asterisks over this part of `text`."""
        if self._covered is None:
            self._covered = bytearray(self.text)
        self._covered[start:end] = b"*" * (end - start)
        self._changed[self] = None

    def rewritten(self) -> bytes:
        """The frame as it is to be recorded."""
        return bytes(self._covered or self.text)


class AWSFrame(Frame):
    """A frame of the AWS event stream, or as much of one as came.

    Its `text` is its headers and payload. InvokeModel has each event in base64, and then `text`
    ends with the decoded event.
    """

    def __init__(self, raw: bytes, offset: int, changed: dict[Frame, None]) -> None:
        self._raw = raw
        self._end = min(int.from_bytes(raw[:4]) - _CHECKSUM_SIZE, len(raw))
        text = raw[PRELUDE_SIZE : self._end]
        self._event_start: int | None = None
        self._after_event = b""
        packed = _packed_event(text)
        event = _decoded(packed[1]) if packed else None
        if packed and event:
            self._event_start, self._after_event = packed.start(1), text[packed.end(1) :]
            text = text[: packed.start(1)] + event
        super().__init__(text, offset, changed)

    def rewritten(self) -> bytes:
        text, start = super().rewritten(), self._event_start
        if start is not None:
            text = text[:start] + base64.b64encode(text[start:]) + self._after_event
        message = self._raw[:PRELUDE_SIZE] + text
        checksum = self._raw[self._end :]
        if len(checksum) < _CHECKSUM_SIZE:
            return message + checksum
        # A checksum that was wrong stays as wrong, or recording would mend a damaged frame.
        error = int.from_bytes(checksum) ^ crc32(self._raw[: self._end])
        return message + (crc32(message) ^ error).to_bytes(_CHECKSUM_SIZE)


def _decoded(packed: bytes) -> bytes:
    """Nothing, unless encoding it again would fill the same room."""
    try:
        event = base64.b64decode(packed)
    except ValueError:
        return b""
    return event if base64.b64encode(event) == packed else b""


def aws_frame_size(prelude: bytes) -> int | None:
    """The size of the frame that begins so, or `None` if no AWS frame does."""
    size = int.from_bytes(prelude[:4])
    is_sound = crc32(prelude[:8]) == int.from_bytes(prelude[8:PRELUDE_SIZE])
    return size if is_sound and size >= PRELUDE_SIZE + _CHECKSUM_SIZE else None
