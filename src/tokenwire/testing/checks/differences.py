"""Shows how two results, or two requests, differ."""

import itertools
import json
from collections.abc import Iterator
from typing import TypeAlias

Path: TypeAlias = tuple[str | int, ...]

_ABSENT = object()
_WIDTH = 240
_LEAD = 60
_MOST_CHANGES_SHOWN = 8


def excerpt(text: str, place: int = 0) -> str:
    """A short text whole, and of a long one the part around `place`."""
    start = max(min(place - _LEAD, len(text) - _WIDTH), 0)
    end = start + _WIDTH
    return "..." * (start > 0) + text[start:end] + "..." * (end < len(text))


def contrast(one: str, other: str) -> tuple[str, str]:
    """An excerpt of each text, around where they first differ."""
    place = sum(itertools.takewhile(bool, map(str.__eq__, one, other)))
    return excerpt(one, place), excerpt(other, place)


def printable(text: str) -> str:
    """Text with escapes for whatever could drive a terminal or is not allowed in XML."""
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


def json_or_text(source: bytes | str) -> object:
    """The value of some JSON. Anything else stands for itself."""
    try:
        return json.loads(source)
    except (ValueError, RecursionError):
        return source.decode(errors="replace") if isinstance(source, bytes) else source


def changed_fields(earlier: bytes, later: bytes) -> set[Path]:
    """Where two requests differ. The empty path stands for the whole, as when one is not JSON."""
    return {path for path, _, _ in _changes(json_or_text(earlier), json_or_text(later), ())}


def describe_changes(earlier: bytes, later: bytes) -> str:
    """How two requests differ: a `-` line for each field that went, and a `+` for each new one."""
    lines = []
    changes = list(_changes(json_or_text(earlier), json_or_text(later), ()))
    for path, old, new in changes[:_MOST_CHANGES_SHOWN]:
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
        field = "".join(steps).removeprefix(".") or "body"
        old_text, new_text = contrast(_spell(old), _spell(new))
        if old is not _ABSENT:
            lines.append(f"- {field}: {old_text}")
        if new is not _ABSENT:
            lines.append(f"+ {field}: {new_text}")
    if len(changes) > _MOST_CHANGES_SHOWN:
        lines.append(f"and {len(changes) - _MOST_CHANGES_SHOWN:,} more changes")
    return "\n".join(lines)


def _spell(value: object) -> str:
    return "" if value is _ABSENT else json.dumps(value, ensure_ascii=False)


def _changes(old: object, new: object, path: Path) -> Iterator[tuple[Path, object, object]]:
    if isinstance(old, list) and isinstance(new, list):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _changes(old.get(key, _ABSENT), new.get(key, _ABSENT), (*path, key))
    elif old != new:
        yield path, old, new
