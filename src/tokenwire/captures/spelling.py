"""Finds a secret that a model spells out over several deltas.

    data: {"choices":[{"index":0,"delta":{"content":"The key is sk-"}}]}
    data: {"choices":[{"index":0,"delta":{"content":"4f9a"}}]}
    data: {"choices":[{"index":0,"delta":{"content":"77c1."}}]}

Every dialect sends its deltas as JSON strings, so this needs to know none of them. A string that
ends with the start of a secret opens a *trail*. A later string that goes on with the secret extends
the trail, and when the secret is whole, each of its pieces is covered.

Choices and tool calls can interleave, so a string that does not fit ends a trail only if it is in
the same *lane*: under the same key, in a frame with the same indexes.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

from ..model.http import SHORTEST_SECRET
from .frames import Frame

PATIENCE = 128
"""How many frames and strings a trail is sure to outlast. Its chunks wait twice that at most."""
_strings = re.compile(rb'"([\w-]{1,64}+)"\s*+:\s*+"((?:[^"\\]++|\\.)++)').finditer
_indexes = re.compile(rb'ndex"\s*:\s*(\d+)').findall
# These say what a frame is, or pad it. One that ended in "s" would keep every chunk waiting.
_LABELS = frozenset(
    b"""id item_id responseId model modelVersion object type role name status obfuscation p
    system_fingerprint service_tier finish_reason stop_reason created_at""".split()
)
_LABEL_OPENINGS = tuple(b'"%b":"' % label for label in _LABELS)

_Lane: TypeAlias = tuple[bytes, bytes]


class _Piece(NamedTuple):
    frame: Frame
    start: int
    end: int


class _Trail(NamedTuple):
    secret: bytes
    size: int
    """How much of the secret has been spelled."""
    pieces: tuple[_Piece, ...]
    lane: _Lane
    extended_at: int


class Speller:
    """Follows the strings of one response, and covers each secret that they spell."""

    def __init__(self) -> None:
        self._trails: list[_Trail] = []
        self._clock = 0

    @property
    def is_following(self) -> bool:
        """Whether a secret may have begun, so that every frame has to be read."""
        return bool(self._trails)

    @property
    def earliest_offset(self) -> int:
        """While it `is_following`, that of the first frame in which something may be covered."""
        return min(trail.pieces[0].frame.offset for trail in self._trails)

    def read(self, frame: Frame, secrets: Iterable[bytes]) -> None:
        """Follow the next frame's strings. This may cover pieces of earlier frames."""
        self._tick()
        indexes = b",".join(_indexes(frame.text))
        for found in _strings(frame.text):
            if found[1] not in _LABELS:
                key, text = found.groups()
                self._tick()
                piece, lane = _Piece(frame, *found.span(2)), (key, indexes)
                trails = [*self._extended(text, piece, lane)]
                trails += self._opened(text, piece, lane, secrets)
                # A secret that repeats itself could be followed along ever more equal paths.
                self._trails = list({(t.secret, t.size, t.lane): t for t in trails}.values())

    def finish(self) -> None:
        """No more frames will come."""
        self._give_up(self._trails)
        self._trails = []

    def _extended(self, text: bytes, piece: _Piece, lane: _Lane) -> Iterator[_Trail]:
        """The trails that are left after this string."""
        for trail in self._trails:
            if trail.lane != lane:
                yield trail
            wanted = trail.secret[trail.size :]
            if text.startswith(wanted):
                _cover([*trail.pieces, piece._replace(end=piece.start + len(wanted))])
            elif wanted.startswith(text):
                pieces = (*trail.pieces, piece)
                yield _Trail(trail.secret, trail.size + len(text), pieces, lane, self._clock)

    def _opened(
        self, text: bytes, piece: _Piece, lane: _Lane, secrets: Iterable[bytes]
    ) -> Iterator[_Trail]:
        for secret in secrets:
            for size in overlaps(text, secret):
                start = piece._replace(start=piece.end - size)
                yield _Trail(secret, size, (start,), lane, self._clock)

    def _tick(self) -> None:
        self._clock += 1
        if self._clock % PATIENCE == 0:
            oldest_kept = self._clock - PATIENCE
            self._give_up(trail for trail in self._trails if trail.extended_at < oldest_kept)
            self._trails = [trail for trail in self._trails if trail.extended_at >= oldest_kept]

    def _give_up(self, trails: Iterable[_Trail]) -> None:
        """A reply may stop in the middle of a key, and a long start of one is a secret too."""
        for trail in trails:
            if trail.size >= SHORTEST_SECRET:
                _cover(trail.pieces)


def may_begin_a_piece(text: bytes, place: int) -> bool:
    """Whether this place may be the start of a string that a `Speller` would follow."""
    return text.endswith(b'"', 0, place) and not text.endswith(_LABEL_OPENINGS, 0, place)


def overlaps(text: bytes, secret: bytes) -> Iterator[int]:
    """The size of each end of `text` that begins `secret` but is not all of it, longest first."""
    start = text.find(secret[0], max(len(text) - len(secret) + 1, 0))
    while start >= 0:
        if secret.startswith(text[start:]):
            yield len(text) - start
        start = text.find(secret[0], start + 1)


def _cover(pieces: Iterable[_Piece]) -> None:
    for frame, start, end in pieces:
        frame.cover(start, end)
