"""Covers secrets in a response as it arrives, and keeps each chunk's size and time.

What has been written cannot be covered later, so a chunk waits while it may hold the start of a
secret. Few do. One search of a chunk looks for *hints*: the first bytes of a secret, at the end of
a JSON string or of the chunk, or going on past four bytes; and the "=" that a signed URL must have.
A chunk with no hint is passed on at once. Otherwise its frames are read closely, each when it is
whole: as a line of text, or as an AWS frame, whose base64 no search could see into.
"""

import collections
import re
from collections.abc import Callable, Iterable

from ..framing.eventstream import PRELUDE_SIZE
from ..model.http import SHORTEST_SECRET
from ..model.limits import DEFAULT_LIMITS
from .frames import AWSFrame, Frame, aws_frame_size
from .redact import Secrets
from .response import Chunk
from .spelling import Speller, overlaps

_HINT_BYTES = 4
_EQUALS, _BACKSLASH = b"=\\"  # a search for a number is much faster than one for bytes
_ESCAPED_EQUALS = rb"\u003d"
_LONGEST_FRAME = DEFAULT_LIMITS.max_frame_bytes
_lines = re.compile(rb"[^\r\n]+").finditer


class ChunkCoverer:
    """Takes the chunks of one response, and gives them back in order with secrets covered."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._speller = Speller()
        self._find_start: Callable[[bytes], object] | None = None
        self._is_aws = False
        self._waiting: collections.deque[tuple[int, float | None]] = collections.deque()
        """The size and time of each chunk that has not been given back."""
        self._buffer = bytearray()
        """The waiting chunks, and before them the start of any frame that is still needed."""
        self._changed: dict[Frame, None] = {}
        self._unread_has_hint = False
        # Offsets in the body, less the chunks that were skipped.
        self._buffer_start = 0
        self._released = 0
        self._unread = 0
        """Where the frame begins that is not yet whole."""

    def can_skip(self, data: bytes) -> bool:
        """Whether the next chunk is safe to write as it is, and need not be fed. Most are."""
        if self._buffer or self._is_aws or self._find_start is None:
            return False
        return data[-1:] == b"\n" and not self._has_hint(data)

    def feed(self, chunk: Chunk) -> list[Chunk]:
        """The chunks that are now safe to write."""
        data = chunk.data
        if self._find_start is None and data:  # by now the response's cookies are known too
            self._find_start = _start_finder(self._secrets.forms)
            self._is_aws = data[0] < ord("\t")  # the high byte of a frame's length
        self._waiting.append((len(data), chunk.time))
        self._buffer += data
        if self._is_aws:
            self._read_aws_frames()
        else:
            self._read_lines(data)
        return self._release()

    def finish(self) -> list[Chunk]:
        """All the chunks that are left."""
        rest = self._take(len(self._buffer))
        kind = AWSFrame if self._is_aws and len(rest) > PRELUDE_SIZE else Frame
        frame = kind(rest, self._unread - len(rest), self._changed)
        self._read(frame)
        for secret in self._secrets.forms:  # a body may stop in the middle of a key
            size = next(overlaps(frame.text, secret), 0)
            if size >= SHORTEST_SECRET:
                frame.cover(len(frame.text) - size, len(frame.text))
        self._speller.finish()
        return self._release()

    def _has_hint(self, data: bytes) -> bool:
        if _EQUALS in data or (_BACKSLASH in data and _ESCAPED_EQUALS in data):
            return True
        return self._find_start is not None and self._find_start(data) is not None

    def _read_lines(self, new: bytes) -> None:
        """Read the lines that the buffer's last bytes, `new`, have made whole."""
        unfinished = len(new) - max(new.rfind(b"\n"), new.rfind(b"\r")) - 1
        if self._buffer_start + len(self._buffer) - self._unread > _LONGEST_FRAME:
            unfinished = 0
        if unfinished < len(new):
            offset = self._unread
            text = self._take(len(self._buffer) - unfinished)
            self._unread_has_hint = False
            for line in _lines(text):
                if self._speller.is_following or self._has_hint(line[0]):
                    self._read(Frame(line[0], offset + line.start(), self._changed))
        if unfinished and not self._unread_has_hint:
            # A few earlier bytes are searched too, as a chunk can end inside an escape.
            start = len(self._buffer) - unfinished - len(_ESCAPED_EQUALS)
            start = max(start, self._unread - self._buffer_start)
            self._unread_has_hint = self._has_hint(bytes(self._buffer[start:]))

    def _read_aws_frames(self) -> None:
        while True:
            start = self._unread - self._buffer_start
            prelude = bytes(self._buffer[start : start + PRELUDE_SIZE])
            if len(prelude) < PRELUDE_SIZE:
                return
            size = aws_frame_size(prelude)
            if size is None or size > _LONGEST_FRAME:  # no client will read on, but a person may
                self._is_aws = False
                self._read_lines(bytes(self._buffer[start:]))
                return
            if start + size > len(self._buffer):
                return
            frame = AWSFrame(self._take(start + size), self._unread - size, self._changed)
            if self._speller.is_following or self._has_hint(frame.text):
                self._read(frame)

    def _take(self, end: int) -> bytes:
        """The unread bytes up to this place in the buffer."""
        data = bytes(self._buffer[self._unread - self._buffer_start : end])
        self._unread += len(data)
        return data

    def _read(self, frame: Frame) -> None:
        for start, end in self._secrets.in_reply(frame.text):
            frame.cover(start, end)
        self._speller.read(frame, self._secrets.forms)

    def _release(self) -> list[Chunk]:
        for frame in self._changed:
            data, start = frame.rewritten(), frame.offset - self._buffer_start
            self._buffer[start : start + len(data)] = data
        self._changed.clear()

        if self._speller.is_following:
            needed = safe = self._speller.earliest_offset
        elif self._is_aws or self._unread_has_hint:
            needed = safe = self._unread
        else:
            needed, safe = self._unread, self._buffer_start + len(self._buffer)

        released = []
        while self._waiting and self._released + self._waiting[0][0] <= safe:
            size, time = self._waiting.popleft()
            start = self._released - self._buffer_start
            released.append(Chunk(bytes(self._buffer[start : start + size]), time))
            self._released += size
        done = min(needed, self._released) - self._buffer_start
        del self._buffer[:done]
        self._buffer_start += done
        return released


def _start_finder(secrets: Iterable[bytes]) -> Callable[[bytes], object]:
    """A search for a secret's start. For "sk-4f9a" it finds `s"`, `sk"`, `sk-"` or `sk-4`."""
    stops_here = rb'"(?!:)|\Z'  # with a colon after it, the string was a key, such as "choices"
    patterns = set()
    for secret in secrets:
        *firsts, pattern = (re.escape(bytes([byte])) for byte in secret[:_HINT_BYTES])
        for first in reversed(firsts):
            pattern = b"%b(?:%b|%b)" % (first, stops_here, pattern)
        patterns.add(pattern)
    return re.compile(b"|".join(sorted(patterns)) or rb"\A(?!)").search
