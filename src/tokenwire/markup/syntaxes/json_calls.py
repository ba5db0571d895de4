"""Calls whose arguments are JSON."""

import re

import attrs

from ...json.codec import loads
from ...json.repair import BadJSON
from ..output import Calls, Finding
from ..tape import Mismatch, Reading, Tape, markers
from ..values import read_json
from .syntax import NAME, CallSyntax

_ARGUMENT_KEYS = ("arguments", "parameters")
_UNMARKED_KEYS = markers(*(f'"{key}"' for key in ("name", *_ARGUMENT_KEYS)))


@attrs.frozen(kw_only=True)
class JSONObjectCall(CallSyntax):
    """A call written as ``{"name": "f", "arguments": {...}}``, or an array of those.

    The arguments may also be under ``"parameters"``.

    Attributes:
        opener: The brackets that may begin it. Leave out ``[`` to take no arrays.
    """

    opener: tuple[str, ...] = ("{", "[")

    def read(self, tape: Tape, calls: Calls) -> Reading[None]:
        is_array = (yield from tape.expect(*self.opener)) == "["
        if is_array:
            yield from tape.expect("{")
        yield from _read_members(tape, calls)
        while is_array and (yield from tape.expect("]", ",")) == ",":
            yield from tape.expect("{")
            yield from _read_members(tape, calls)
        if self.closer:
            yield from tape.expect(*self.closer)


def _read_members(tape: Tape, calls: Calls) -> Reading[None]:
    is_unmarked = calls.finding is Finding.UNMARKED
    labels: dict[str, str] = {}
    early: list[str] = []  # the arguments, if they come before the name
    has_arguments = has_strange_key = False
    while True:
        yield from tape.space()
        # An ordinary JSON answer must not be held back for longer than it takes to tell.
        if is_unmarked and not (yield from tape.peek(_UNMARKED_KEYS)):
            raise Mismatch("the object is no call")
        key = yield from _read_string(tape)
        yield from tape.expect(":")
        if key in labels or (has_arguments and key in _ARGUMENT_KEYS):
            raise Mismatch(f"{key!r} comes twice")
        if key in _ARGUMENT_KEYS:
            has_arguments = True
            yield from read_json(tape, calls.write if "name" in labels else early.append)
        elif key == "name" or (key == "id" and "name" not in labels):
            labels[key] = yield from _read_string(tape)
        else:
            has_strange_key = has_strange_key or key not in ("id", "type", "index")
            yield from read_json(tape, lambda text: None)
        if key == "name":
            calls.begin(labels["name"], labels.get("id"))
            calls.write("".join(early))
        if (yield from tape.expect("}", ",")) == "}":
            break
    if "name" not in labels or (is_unmarked and not has_arguments):
        raise Mismatch("the object is no call")
    if has_strange_key and not has_arguments:
        raise Mismatch("its arguments are not under 'arguments'")


def _read_string(tape: Tape) -> Reading[str]:
    pieces: list[str] = []
    yield from read_json(tape, pieces.append)
    try:
        value = loads("".join(pieces).encode(), max_depth=1)[0]
    except BadJSON:
        value = None
    if not isinstance(value, str):
        raise Mismatch("a key or name is not a JSON string")
    return value


@attrs.frozen(kw_only=True)
class NamedJSONCall(CallSyntax):
    """A call written as ``OPENER name SEPARATOR {...} CLOSER``.

    Attributes:
        separator: What stands between the name and the JSON.
        id_marker: What may come after the name, followed by the call's id.
        id_pattern: For a format that writes an id in place of the name, a regular expression that
            matches the id and has the name as its group.
    """

    separator: tuple[str, ...]
    id_marker: tuple[str, ...] = ()
    id_pattern: str | None = None

    def read(self, tape: Tape, calls: Calls) -> Reading[None]:
        if self.opener:
            yield from tape.expect(*self.opener)
        name = yield from _read_name(tape)
        id = None
        yield from tape.space()
        following = yield from tape.next_character()
        if not (following or self.opener or calls.may_become_offered(name)):
            raise Mismatch("no call follows the marker")
        # One generation of Mistral's has no separator.
        if following != "{":
            if (yield from tape.expect(*self.separator, *self.id_marker)) in self.id_marker:
                id = yield from _read_name(tape)
                yield from tape.expect(*self.separator)
        yield from tape.space()
        is_fenced = name == "function" and (yield from tape.next_character()) != "{"
        if is_fenced:  # DeepSeek V3 has the call's type first, then its name and a code fence
            name = yield from _read_name(tape)
            yield from tape.expect("```json", "```")
        elif self.id_pattern:
            parts = re.fullmatch(self.id_pattern, name)
            if parts:
                name, id = parts[1], name
        calls.begin(name, id)
        yield from read_json(tape, calls.write)
        if is_fenced:
            yield from tape.expect("```")
        if self.closer:
            yield from tape.expect(*self.closer)


def _read_name(tape: Tape) -> Reading[str]:
    yield from tape.space()
    return (yield from tape.word(NAME))
