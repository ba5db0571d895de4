"""Shows in a report how two requests differ."""

import json

from ...captures.differences import (
    ABSENT,
    MOST_CHANGES_SHOWN,
    Path,
    changes,
    contrast,
)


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
    return {path for path, _, _ in changes(json_or_text(earlier), json_or_text(later))}


def describe_changes(earlier: bytes, later: bytes) -> str:
    """How two requests differ: a `-` line for each field that went, and a `+` for each new one."""
    lines = []
    found = list(changes(json_or_text(earlier), json_or_text(later)))
    for path, old, new in found[:MOST_CHANGES_SHOWN]:
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
        field = "".join(steps).removeprefix(".") or "body"
        old_text, new_text = contrast(_spell(old), _spell(new))
        if old is not ABSENT:
            lines.append(f"- {field}: {old_text}")
        if new is not ABSENT:
            lines.append(f"+ {field}: {new_text}")
    if len(found) > MOST_CHANGES_SHOWN:
        lines.append(f"and {len(found) - MOST_CHANGES_SHOWN:,} more changes")
    return "\n".join(lines)


def _spell(value: object) -> str:
    return "" if value is ABSENT else json.dumps(value, ensure_ascii=False)
