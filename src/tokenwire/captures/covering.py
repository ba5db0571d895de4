"""Covers secrets in a response as it arrives, and keeps each chunk's size.

What has been written cannot be covered later, so a chunk waits while it may hold the start of a
secret. Few do. One search of a chunk looks for *hints*: the first bytes of a secret, at the end of
a JSON string or of the chunk, or going on past four bytes; and the "=" that a signed URL must have.
A chunk with no hint is passed on at once. Otherwise its frames are read closely, each when it is
whole: as a line of text, or as an AWS frame, whose base64 no search could see into.

Most hints are one letter: with a key that begins "sk-", every delta that ends in "s" is one. When
many chunks come in a batch, one search for the *second* letter can rule all of those out.

With the key "sk-4f9a77c1", and one delta in each chunk:

    "Your key"    no hint                          given back at once
    " is"         ends in "s"                      waits
    " sk-4f9a"    not "k", but itself a start      " is" is given back, and this waits
    "77c1."       makes the key whole              " *******" and "****." are given back
"""

import bisect
import functools
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

from ..framing.eventstream import PRELUDE_SIZE
from ..model.http import SHORTEST_SECRET
from ..model.limits import DEFAULT_LIMITS
from .frames import AWSFrame, Frame, aws_frame_size
from .redact import Secrets, Span
from .spelling import PATIENCE, Speller, may_begin_a_piece, overlaps

_HINT_BYTES = 4
_SHORTEST_BATCH = 4096
"""Less text than this has too few lines to be worth a second search."""
_EQUALS, _BACKSLASH = b"=\\"  # a search for a number is much faster than one for bytes
_ESCAPED_EQUALS = rb"\u003d"
_LONGEST_FRAME = DEFAULT_LIMITS.max_frame_bytes
_next_line = re.compile(rb"[^\r\n]+").search
_each_equals = re.compile(rb"=|\\u003d").finditer


class ChunkCoverer:
    """Takes the chunks of one response, and gives them back in order with secrets covered."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._speller = Speller()
        self._is_aws: bool | None = None
        """Unknown until the first byte."""
        self._waiting: list[bytes] = []
        """The chunks that have not been given back, as they came."""
        self._buffer = bytearray()
        """The waiting chunks, and before them the start of any frame that is still needed."""
        self._changed: dict[Frame, None] = {}
        self._unread_has_hint = False
        # Offsets in the body, less the chunks that were skipped.
        self._buffer_start = 0
        self._released = 0
        self._end_of_changes = 0
        self._unread = 0
        """Where the frame begins that is not yet whole."""

    def feed(self, chunks: Sequence[bytes], *, are_last: bool = False) -> Sequence[bytes]:
        """The chunks that are now safe to write. After the last, that is all of them."""
        data = b"".join(chunks)
        if self._is_aws is None and data:
            self._is_aws = data[0] < ord("\t")  # the high byte of a frame's length
        if not (self._buffer or self._is_aws) and data[-1:] == b"\n":
            # A first letter is no hint if neither these lines nor any later ones have the second.
            hints = self._second_letters if are_last else self._starts
            if not (hints.search(data) or _has_equals(data)):
                return chunks
        self._waiting += chunks
        self._buffer += data
        if self._is_aws:
            self._read_aws_frames()
        else:
            self._read_lines(data, are_last)
        if are_last:
            self._read_rest()
        return self._release()

    # These are made when first used, since the response's cookies are secrets too.

    @functools.cached_property
    def _starts(self) -> re.Pattern[bytes]:
        """For "sk-4f9a" it finds `s"`, `sk"`, `sk-"` or `sk-4`."""
        return _any_of(_start_of(secret[:_HINT_BYTES]) for secret in self._secrets.forms)

    @functools.cached_property
    def _second_letters(self) -> re.Pattern[bytes]:
        """For "sk-4f9a" it finds `k"`, `k-"` or `k-4`, after an `s` or at a string's start."""
        return _any_of(
            _start_of(secret[1:_HINT_BYTES], after=secret[:1] + b'"')
            for secret in self._secrets.forms
        )

    def _read_rest(self) -> None:
        """Read the frame that will now never be whole."""
        rest = self._take(len(self._buffer))
        kind = AWSFrame if self._is_aws and len(rest) > PRELUDE_SIZE else Frame
        frame = kind(rest, self._unread - len(rest), self._changed)
        self._read(frame)
        for secret in self._secrets.forms:  # a body may stop in the middle of a key
            size = next(overlaps(frame.text, secret), 0)
            if size >= SHORTEST_SECRET:
                frame.cover(len(frame.text) - size, len(frame.text))
        self._speller.finish()
        self._unread_has_hint = False

    def _has_hint(self, data: bytes) -> bool:
        return _has_equals(data) or self._starts.search(data) is not None

    def _read_lines(self, new: bytes, is_last: bool = False) -> None:
        """Read the lines that the buffer's last bytes, `new`, have made whole."""
        unfinished = len(new) - max(new.rfind(b"\n"), new.rfind(b"\r")) - 1
        if self._buffer_start + len(self._buffer) - self._unread > _LONGEST_FRAME:
            unfinished = 0
        if unfinished < len(new):
            offset = self._unread
            text = self._take(len(self._buffer) - unfinished)
            self._unread_has_hint = False
            self._read_hinted_lines(text, offset, is_last and not unfinished)
        if unfinished and not self._unread_has_hint:
            # A few earlier bytes are searched too, as a chunk can end inside an escape.
            start = len(self._buffer) - unfinished - len(_ESCAPED_EQUALS)
            start = max(start, self._unread - self._buffer_start)
            self._unread_has_hint = self._has_hint(bytes(self._buffer[start:]))

    def _read_hinted_lines(self, text: bytes, offset: int, is_last: bool) -> None:
        position = 0
        for start, end in self._doubtful_stretches(text, is_last):
            while position <= end or self._speller.is_following:
                if not self._speller.is_following:
                    position = max(position, start)
                line = _next_line(text, position)
                if line is None:
                    return
                if self._speller.is_following or self._has_hint(line[0]):
                    self._read(Frame(line[0], offset + line.start(), self._changed))
                position = line.end()

    def _doubtful_stretches(self, text: bytes, is_last: bool) -> list[Span]:
        """The runs of lines, in order, outside which no secret begins and no URL is signed."""
        if len(text) < _SHORTEST_BATCH and not is_last:
            return [(0, len(text))]
        places = [found.start() for found in self._second_letters.finditer(text)]
        # A second letter that begins a string may go on from any line that a trail would outlast.
        # So may one in the text that is still to come.
        sequels = [place for place in places if may_begin_a_piece(text, place)]
        if not is_last:
            sequels.append(len(text))
        if _has_equals(text):
            places += (found.start() for found in _each_equals(text))
        places.append(len(text))
        places.sort()
        return sorted([*_lines_to(text, places, 1), *_lines_to(text, sequels, PATIENCE + 1)])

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
        data = bytes(memoryview(self._buffer)[self._unread - self._buffer_start : end])
        self._unread += len(data)
        return data

    def _read(self, frame: Frame) -> None:
        for start, end in self._secrets.in_reply(frame.text):
            frame.cover(start, end)
        self._speller.read(frame, self._secrets.forms)

    def _release(self) -> list[bytes]:
        for frame in self._changed:
            data, start = frame.rewritten(), frame.offset - self._buffer_start
            self._buffer[start : start + len(data)] = data
            self._end_of_changes = max(self._end_of_changes, frame.offset + len(data))
        self._changed.clear()

        if self._speller.is_following:
            needed = safe = self._speller.earliest_offset
        elif self._is_aws or self._unread_has_hint:
            needed = safe = self._unread
        else:
            needed, safe = self._unread, self._buffer_start + len(self._buffer)

        released = self._chunks_before(safe)
        done = min(needed, self._released) - self._buffer_start
        del self._buffer[:done]
        self._buffer_start += done
        return released

    def _chunks_before(self, offset: int) -> list[bytes]:
        """Give up the waiting chunks that end by this offset, with what has been covered."""
        if not self._waiting or self._released + len(self._waiting[0]) > offset:
            return []
        start = self._released - self._buffer_start
        edges = list(itertools.accumulate(map(len, self._waiting), initial=start))
        count = bisect.bisect(edges, offset - self._buffer_start) - 1
        chunks = self._waiting[:count]
        del self._waiting[:count]
        if self._released < self._end_of_changes:
            chunks = [bytes(self._buffer[a:b]) for a, b in itertools.pairwise(edges[: count + 1])]
        self._released = self._buffer_start + edges[count]
        return chunks


def _has_equals(data: bytes) -> bool:
    return _EQUALS in data or (_BACKSLASH in data and _ESCAPED_EQUALS in data)


def _lines_to(text: bytes, places: Iterable[int], count: int) -> Iterator[Span]:
    """The `count` lines up to each place, less blank ones and what the place before has had."""
    previous = 0
    for place in places:
        start, wanted = place, count
        while wanted and start > previous:
            end, start = start, max(text.rfind(b"\n", previous, start), previous)
            if end - start > len(b"\r\n") or end == place:
                wanted -= 1
        yield start, place
        previous = place


def _start_of(letters: bytes, after: bytes = b"") -> bytes:
    """A pattern for these letters, or for the first of them at the end of a string or line.

    If `after` is given, one of its bytes must come before them.
    """
    stops_here = rb'"(?!:)|(?![^\r\n])'  # with a colon after it, the string was a key: "choices"
    first, *others = (re.escape(bytes([letter])) for letter in letters)
    rest = b""
    for letter in reversed(others):
        rest = b"(?:%b|%b%b)" % (stops_here, letter, rest)
    # A pattern is searched for fastest if it begins with a plain letter, so this looks back.
    looking_back = b"(?<=[%b]%b)" % (re.escape(after), first) if after else b""
    return first + looking_back + rest


def _any_of(patterns: Iterable[bytes]) -> re.Pattern[bytes]:
    return re.compile(b"|".join(sorted(set(patterns))) or rb"\A(?!)")
