"""What a conformance check finds, and where."""

import re
from typing import Final, Literal, TypeAlias

import attrs

from ...json.codec import dumps
from ...model.errors import EXCERPT_BYTES

Severity: TypeAlias = Literal["fault", "warning"]

NOTHING: Final = object()
"""Stands for a field that is not there, as `None` stands for one that is null."""

_LONGEST_VALUE = 60
_without_numbers = re.compile(r"\d+").sub


@attrs.frozen
class Departure:
    """One way in which a response departs from its dialect. ``str()`` gives it on one line.

    Attributes:
        severity: ``"fault"`` if it breaks the vendor's contract in a way that clients depend on.
            ``"warning"`` if the vendor's own servers have done it too, or most clients get over it.
        text: What was expected, and what came instead.
        field: A path in the frame's JSON, such as ``choices[0].index``, or empty for all of it.
        frame: The frame's place in the body, from 1. It is `None` for the response as a whole.
        offset: Where in the body `raw` begins.
        raw: The frame's first 512 bytes.
        count: How often it happened. The place is that of the first time.
    """

    severity: Severity
    text: str
    field: str = ""
    frame: int | None = None
    offset: int = 0
    raw: bytes = b""
    count: int = 1

    @property
    def kind(self) -> str:
        """What its repeats share, which is all but the place, the numbers and the value found."""
        expected = self.text.partition(", found ")[0]
        return _without_numbers("", f"{self.severity} {self.field} {expected}")

    def __str__(self) -> str:
        place = [self.field] if self.field else []
        if self.frame is not None:
            place.insert(0, f"frame {self.frame:,}")
        repeats = f" ({self.count:,} times)" if self.count > 1 else ""
        return ": ".join(filter(None, [", ".join(place), self.text])) + repeats


class Departures:
    """Collects departures. A server repeats its mistake in every frame, so repeats are counted."""

    def __init__(self) -> None:
        self._found: dict[str, Departure] = {}
        self.move_to(None, 0, b"")

    def move_to(self, frame: int | None, offset: int, raw: bytes) -> None:
        """Say where the departures that follow are."""
        self._place = (frame, offset, raw[:EXCERPT_BYTES])

    def fault(self, field: str, expected: str, found: object = NOTHING) -> None:
        """Report that a field, or with "" the frame, holds `found` in place of `expected`."""
        self.mismatch("fault", field, expected, found)

    def warn(self, field: str, expected: str, found: object = NOTHING) -> None:
        """As `fault`, for what does not fail the check."""
        self.mismatch("warning", field, expected, found)

    def mismatch(self, severity: Severity, field: str, expected: str, found: object) -> None:
        """A fault or a warning."""
        self.add(severity, f"expected {expected}, found {shown(found)}", field)

    def add(self, severity: Severity, text: str, field: str = "") -> None:
        """Report something in words of the caller's own."""
        departure = Departure(severity, text, field, *self._place)
        first = self._found.get(departure.kind)
        self._found[departure.kind] = (
            attrs.evolve(first, count=first.count + 1) if first else departure
        )

    def all(self) -> list[Departure]:
        """In the order that they were first met."""
        return list(self._found.values())


def shown(value: object) -> str:
    """A JSON value, short enough to quote."""
    if value is NOTHING:
        return "nothing"
    text = dumps(value).decode()
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."
