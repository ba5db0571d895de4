"""Shapes: what the delta frames of one server have in common, as regular expressions."""

import operator
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from ...dialects.deltas import DeltaFacts
from .matcher import BAD_TEXT, decode_text

_STRING = rb'"[^"\\]*(?:\\.[^"\\]*)*"'
_tokens = re.compile(
    rb"(%b)([ \t]*:[ \t]*(%b|[0-9]+(?=[ ,}]))?)?|([{\[])|[}\]]" % (_STRING, _STRING)
).finditer
# Loose, because that is twice as fast: decoding what it catches proves it to be one string.
# It never catches an empty string, which would make no event.
_TEXT_HOLE = rb'(?P<text>"[^"]++"[^\r\n]{0,2000}?)'
MIRROR_HOLE = rb"(?P=text)"
_USAGE_HOLE = rb'(?P<usage>\{ ?".{0,1000}\})'  # also proved by decoding it
_STRING_HOLE = rb'"[ !#-\[\]-~]*+"'
_NUMBER_HOLE = rb"(?:[1-9][0-9]{0,17}+|0)"
_is_simple_value = re.compile(_STRING_HOLE + b"|" + _NUMBER_HOLE).fullmatch
_VOCABULARY_KEYS = (b"type", b"role", b"object", b"format")
"""Their values are a protocol's words and not one stream's, so they can stay in a shape."""


class Shape(NamedTuple):
    """The tail of a delta frame."""

    anchor: bytes
    """The key that it begins with."""
    pattern: re.Pattern[bytes]
    steering_of: Callable[[Any], Any] | None
    """Picks the steering values from a match, if there are any. They are the unnamed groups."""


class _Hole(NamedTuple):
    key_start: int
    start: int
    end: int
    pattern: bytes
    steers: bool = False


class ShapeCache:
    """The shapes that a process knows, and the time that it may spend on learning more.

    Compiling a shape takes as long as parsing a hundred frames or more. So each delta that has to
    be parsed earns a little credit, and learning is paid from that. No input can then be slowed
    by more than a fraction, and a process that sees only a few short replies compiles nothing.

    Threads share it with no lock. A race can lose a shape or some credit, which is harmless.
    """

    MAX_SHAPES = 12
    """For each reader and envelope."""
    MAX_RUN_PATTERNS = 256
    COST_OF_A_BYTE = 4
    """In parsed deltas, for each byte of a frame's tail: about three times what compiling takes."""
    MAX_CREDIT = 20_000

    def __init__(self) -> None:
        self.reset()

    def reset(self, *, credit: float = 0) -> None:
        """Forget everything."""
        self.credit = credit
        self.rest = 0
        """How many deltas must be parsed before anyone tries for a template again."""
        self._shapes: dict[object, tuple[Shape, ...]] = {}
        self._runs: dict[object, re.Pattern[bytes]] = {}

    def earn(self, deltas: int = 1) -> None:
        """These deltas had to be parsed."""
        if self.rest > 0:
            self.rest -= deltas
        if self.credit < self.MAX_CREDIT:
            self.credit += deltas

    def known(self, facts: DeltaFacts, terminator: bytes) -> tuple[Shape, ...]:
        """The latest first."""
        return self._shapes.get((facts, terminator), ())

    def learn(
        self, frame: bytes, earlier: bytes, text: str, facts: DeltaFacts, terminator: bytes
    ) -> Shape | None:
        """Add a delta frame's shape, if it has one and there is credit for it.

        An `earlier` frame of its run shows which idle values change, and so must be in the tail.
        """
        if self.credit < len(frame) * self.COST_OF_A_BYTE / 4:
            return None
        self.credit -= len(frame)  # looking for the holes is not free either
        holes = _tail_holes(frame, earlier, text, facts)
        if not holes:
            return None
        source, others = _pattern(frame, holes) + terminator, self.known(facts, terminator)
        if any(other.pattern.pattern == source for other in others):
            return None  # it is the values that do not fit, not the shape
        self.credit -= (len(frame) - holes[0].key_start) * self.COST_OF_A_BYTE
        anchor = frame[holes[0].key_start : holes[0].start]
        pattern = re.compile(source)
        steering = set(range(1, pattern.groups + 1)).difference(pattern.groupindex.values())
        shape = Shape(anchor, pattern, operator.itemgetter(*steering) if steering else None)
        self._shapes[facts, terminator] = (shape, *others[: self.MAX_SHAPES - 1])
        return shape

    def many_frames(self, shape: Shape, head_size: int) -> re.Pattern[bytes] | None:
        """Catches the head and tail of each frame in a row, and then whatever is left.

        Skipping the head by its size costs nothing, and keeps its ids out of the pattern. There is
        none until there is credit for it.
        """
        key = (shape.pattern.pattern, head_size)
        pattern = self._runs.get(key)
        if pattern is None:
            self.earn()  # the frame will be split off and matched alone, which is slower
            tail = shape.pattern.pattern
            cost = len(tail) * self.COST_OF_A_BYTE / 2
            if self.credit < cost:
                return None
            self.credit -= cost
            if len(self._runs) >= self.MAX_RUN_PATTERNS:
                self._runs = {}
            pattern = self._runs[key] = re.compile(rb"((?s:.){%d})%b|((?s:.)+)" % (head_size, tail))
        return pattern


SHAPES = ShapeCache()


def _tail_holes(frame: bytes, earlier: bytes, text: str, facts: DeltaFacts) -> list[_Hole]:
    """The holes from the first value that changes within a run. None, if it has no shape."""
    start = frame.find(b"{")
    if start < 0 or not frame.endswith(b"}") or frame.find(b"\n", start) >= 0:
        return []
    holes = _holes(frame, start, text, facts)
    if not any(hole.pattern is _TEXT_HOLE for hole in holes):
        return []
    for number, hole in enumerate(holes):
        if hole.pattern in (_TEXT_HOLE, _USAGE_HOLE):
            return holes[number:]
        if frame[: hole.end + 1] != earlier[: hole.end + 1]:
            return [] if hole.steers else holes[number:]
    return []


def _holes(frame: bytes, start: int, text: str, facts: DeltaFacts) -> list[_Hole]:
    holes: list[_Hole] = []
    depth = 0
    usage_key = facts.usage and facts.usage[0]
    text_hole = _TEXT_HOLE
    usage: re.Match[bytes] | None = None
    for token in _tokens(frame, start):
        quoted, colon, value, opening = token.groups()
        if quoted is None:
            depth += 1 if opening else -1
            if usage is not None and depth == 1:
                holes.append(_Hole(usage.start(), usage.end(), token.end(), _USAGE_HOLE))
                usage = None
            continue
        if usage is not None or colon is None:
            continue
        key = quoted[1:-1]
        if b"\\" in key or (key == usage_key and frame.count(quoted) > 1):
            return []  # it may not be the key that it seems, or another may override it
        if key == usage_key and depth == 1 and frame.startswith(b"{", token.end()):
            usage = token
        elif value is None:
            continue
        elif key in facts.text_keys and spells(value, text):
            holes.append(_Hole(token.start(), *token.span(3), text_hole))
            text_hole = MIRROR_HOLE  # some vendors send the text twice
        else:
            hole = _value_hole(token, key, facts, is_top_level=depth == 1)
            if hole is not None:
                holes.append(hole)
    return holes


def _value_hole(
    token: re.Match[bytes], key: bytes, facts: DeltaFacts, *, is_top_level: bool
) -> _Hole | None:
    value = token[3]
    is_idle = key not in facts.steering_keys if is_top_level else key in facts.idle_keys
    if is_idle and key not in facts.text_keys and _is_simple_value(value):
        pattern = _NUMBER_HOLE if value.isdigit() else _STRING_HOLE
        return _Hole(token.start(), *token.span(3), pattern)
    if key in _VOCABULARY_KEYS or value in (b'""', b"0"):
        return None
    pattern = _NUMBER_HOLE if value.isdigit() else rb'"[^"]*+"'  # loose, as it will be compared
    return _Hole(token.start(), *token.span(3), pattern, steers=True)


def _pattern(frame: bytes, holes: list[_Hole]) -> bytes:
    pieces = []
    position = holes[0].key_start
    for hole in holes:
        pieces.append(re.escape(frame[position : hole.start]))
        pieces.append(b"(%b)" % hole.pattern if hole.steers else hole.pattern)
        position = hole.end
    ending = frame[position:-1].rstrip(b" ")  # Anthropic pads before the last brace
    return b"".join(pieces) + re.escape(ending) + rb" *+\}"


def spells(value: bytes, text: str) -> bool:
    """Whether this JSON is that string."""
    try:
        return decode_text(value) == text
    except BAD_TEXT:
        return False
