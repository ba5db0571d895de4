"""Finds where two JSON values differ, and shows that part of a long one."""

import itertools
from collections.abc import Iterator
from typing import TypeAlias

Path: TypeAlias = tuple[str | int, ...]

ABSENT = object()
"""Stands for the value of a field that only the other side has."""
MOST_CHANGES_SHOWN = 8

_WIDTH = 240
_LEAD = 60


def changes(old: object, new: object, path: Path = ()) -> Iterator[tuple[Path, object, object]]:
    """Each field that differs, with its two values."""
    if isinstance(old, list) and isinstance(new, list):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from changes(old.get(key, ABSENT), new.get(key, ABSENT), (*path, key))
    elif old != new or isinstance(old, bool) != isinstance(new, bool):  # in Python, True equals 1
        yield path, old, new


def excerpt(text: str, place: int = 0) -> str:
    """A short text whole, and of a long one the part around `place`."""
    start = max(min(place - _LEAD, len(text) - _WIDTH), 0)
    end = start + _WIDTH
    return "..." * (start > 0) + text[start:end] + "..." * (end < len(text))


def contrast(one: str, other: str) -> tuple[str, str]:
    """An excerpt of each text, around where they first differ."""
    place = sum(itertools.takewhile(bool, map(str.__eq__, one, other)))
    return excerpt(one, place), excerpt(other, place)
