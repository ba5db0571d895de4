"""Events as lines: JSON for programs, and a table for people."""

import sys
from collections.abc import Iterable
from typing import Any

import msgspec

from ...json.codec import dumps
from ...model.events import Failed, RawFrame, ReasoningDelta, TextDelta, ToolCallDelta, Unknown
from ...model.storage import to_json
from ..exits import outcome_of
from .terminal import columns, paint, safe_json, safe_line

_DELTA_NAMES = {kind: kind.__name__ for kind in (TextDelta, ReasoningDelta, ToolCallDelta)}
_encode_lines = msgspec.json.Encoder().encode_lines


class _DeltaLine(msgspec.Struct, omit_defaults=True, gc=False):
    """Nearly every line is one of these, and `to_json` would take most of the time."""

    type: str
    response: int
    offset: int
    index: int
    text: str
    choice: int = 0
    time: float | None = None


def print_json(value: object) -> None:
    write_json(dumps(value) + b"\n")


def write_json(data: bytes) -> None:
    sys.stdout.buffer.write(safe_json(data))


class EventLines:
    """Takes the events of a decoder with `raw=True`, and gives each its frame's offset."""

    def __init__(self, response: int) -> None:
        self._response = response
        self._offset = self._received = 0

    def write(self, events: Iterable[Any], size: int, time: float | None) -> None:
        """A `size` of 0 is the end of input, whose events may come from no frame."""
        self._received += size
        offset = self._offset if size else self._received
        response = self._response
        lines: list[Any] = []
        for event in events:
            kind = type(event)
            if kind is RawFrame:
                offset = event.offset
            elif kind in _DELTA_NAMES:
                name = _DELTA_NAMES[kind]
                lines.append(
                    _DeltaLine(name, response, offset, event.index, event.text, event.choice, time)
                )
            else:
                lines.append(self._other(event, offset, time))
        self._offset = offset
        if lines:
            self._emit(lines)

    def _other(self, event: Any, offset: int, time: float | None) -> dict[str, Any]:
        fields = to_json(event)
        del fields["version"]
        if isinstance(event, Unknown):
            fields["raw"] = event.raw.decode(errors="backslashreplace")
        elif isinstance(event, Failed):
            offset = event.error.offset
            fields["outcome"] = outcome_of(event.error)
            fields["error"]["raw"] = event.error.raw.decode(errors="backslashreplace")
        line = {"type": fields.pop("@"), "response": self._response, "offset": offset, **fields}
        return line if time is None else {**line, "time": time}

    def _emit(self, lines: list[Any]) -> None:
        try:
            write_json(_encode_lines(lines))
        except UnicodeEncodeError:  # a lone surrogate, which `dumps` mends
            for line in lines:
                print_json(line)


class TraceLines(EventLines):
    """The same as a table: time, offset, event, and what it says."""

    _has_heading = False

    def _emit(self, lines: list[Any]) -> None:
        out = sys.stdout
        width = columns(out) - 1 if out.isatty() else 200
        for line in lines:
            fields = msgspec.to_builtins(line)
            time = f"{fields.pop('time'):8.3f} " if "time" in fields else ""
            if not self._has_heading:
                self._has_heading = True
                print(paint(f"{'    time ' * bool(time)}{'byte':>8}  event", "dim", out))
            kind, place = fields["type"], f"{time}{fields['offset']:8}  "
            row = safe_line(f"{kind:<15}{_gist(fields)}"[:width]).rstrip()
            limit = max(width - len(place), 20)
            print(
                paint(place, "dim", out) + (row if len(row) <= limit else row[: limit - 3] + "...")
            )


def _gist(fields: dict[str, Any]) -> str:
    if "error" in fields:
        return str(fields["outcome"])
    if "block" in fields:
        return f"[{fields['index']}] {fields['block']['@']}"
    words = [f"[{fields['index']}]"] if "index" in fields else []
    for name, value in fields.items():
        if name not in ("type", "response", "offset", "index", "message"):
            words.append(("" if name in ("text", "raw") else f"{name}=") + dumps(value).decode())
    return " ".join(words)
