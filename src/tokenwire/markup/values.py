"""Values as the formats spell them, written on as JSON text while they arrive."""

import re
from collections.abc import Iterable

from ..json.codec import TooDeep, dumps
from .schemas import STRING
from .tape import Cut, Markers, Mismatch, Reading, Sink, Tape, markers

RAW_QUOTE = '<|"|>'
"""Gemma's. A string between two of these has no escapes."""

_QUOTES = (RAW_QUOTE, "'''", '"""', "'", '"')
_BRACKETS = {"{": "}", "[": "]", "(": ")"}
_ATOM = re.compile(r"[\w.+-]*")
_BARE_KEY = re.compile(r"[^:{}\[\],<\n]*")
_WORDS = {word: word.lower() for word in ("true", "false", "null", "True", "False")} | {
    "None": "null"
}
_is_number = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?").fullmatch
_is_python_number = re.compile(r"[+-]?([0-9]{1,99}\.[0-9]*|\.[0-9]+)|\+[1-9][0-9]*").fullmatch
_HEX_DIGITS = {"x": 2, "u": 4, "U": 8}
_FIRST_CHARACTERS = {
    "object": "{",
    "array": "[",
    "boolean": "tfTF",
    "null": "nN",
    **dict.fromkeys(("number", "integer"), "-0123456789"),
}
# Outside a string, `<` cannot be JSON. It is most likely the marker after JSON that was left open.
_next_outside = re.compile(r'["{}\[\]<]').search
_next_inside = re.compile(r'["\\]').search


def quoted(text: str) -> str:
    """Text as a JSON string."""
    return dumps(text).decode()


def _escaping(sink: Sink) -> Sink:
    """A sink for the inside of a JSON string."""
    return lambda text: sink(dumps(text)[1:-1].decode())


def read_json(tape: Tape, sink: Sink) -> Reading[None]:
    """Pass on one JSON value as it is written. This finds its end, and does not check it."""
    yield from tape.space()
    first = yield from tape.next_character()
    if not first:
        raise Cut
    if first in '"{[':
        yield from _read_enclosed(tape, sink)
        return
    atom = yield from tape.word(_ATOM)
    if not atom:
        raise Mismatch("a JSON value is missing")
    sink(atom)


def _read_enclosed(tape: Tape, sink: Sink) -> Reading[None]:
    """Pass on a JSON string, object or array, by counting its quotes and brackets."""
    depth = 0
    in_string = False
    escaped = False  # whether the last piece ended in a backslash
    while True:
        text, start = tape.text, tape.at
        position = start + 1 if escaped else start
        is_over = False
        while not is_over:
            found = _next_inside(text, position) if in_string else _next_outside(text, position)
            if found is None:
                break
            mark, position = found[0], found.end()
            if mark == "\\":
                position += 1
            elif mark == '"':
                in_string = not in_string
            elif mark == "<":
                position -= 1
            else:
                depth += 1 if mark in "{[" else -1
            is_over = mark == "<" or not (depth or in_string)
        escaped = position > len(text)
        tape.at = position if is_over else len(text)
        if tape.at > start:
            sink(text[start : tape.at])
        if is_over and depth:
            raise Mismatch("the JSON is not closed")
        if is_over:
            return
        if tape.ended:
            raise Cut
        if in_string and not escaped:
            tape.bypass(_next_inside, sink)
        yield


def read_raw_string(tape: Tape, closer: Markers, sink: Sink) -> Reading[None]:
    """Text in which nothing is escaped, up to and past its closer."""
    sink('"')
    yield from tape.through(closer, _escaping(sink))
    sink('"')


class LiteralReader:
    """Reads JSON, Python's literals and Gemma's, which differ only in quotes and a few words."""

    def __init__(self, tape: Tape, sink: Sink, max_depth: int, closers: Iterable[str] = ()) -> None:
        """No string may hold one of the `closers`, which end the markup around the value."""
        self._closers = tuple(closers)
        self._tape = tape
        self._sink = sink
        self._max_depth = max_depth

    def value(self, depth: int = 1) -> Reading[None]:
        """Read one value."""
        tape = self._tape
        yield from tape.space()
        opener = yield from tape.take(markers(*_QUOTES, *_BRACKETS))
        if opener:
            if opener in _BRACKETS:
                yield from self._members(_BRACKETS[opener], depth)
            else:
                yield from self._string(opener)
            return
        atom = yield from tape.word(_ATOM)
        if atom in _WORDS or _is_number(atom):
            self._sink(_WORDS.get(atom, atom))
        elif _is_python_number(atom):
            self._sink(repr(float(atom)) if "." in atom else atom[1:])
        elif tape.ends_inside(markers(*_QUOTES)):
            raise Cut
        else:
            raise Mismatch("a value is no literal")

    def _members(self, closer: str, depth: int) -> Reading[None]:
        if depth > self._max_depth:
            raise TooDeep(self._max_depth)
        tape, is_object = self._tape, closer == "}"
        self._sink("{" if is_object else "[")
        comma = ""
        while True:
            yield from tape.space()
            if (yield from tape.take(markers(closer))):
                break
            self._sink(comma)
            comma = ","
            if is_object:
                yield from self._key()
            yield from self.value(depth + 1)
            if (yield from tape.expect(closer, ",")) == closer:
                break
        self._sink("}" if is_object else "]")

    def _key(self) -> Reading[None]:
        tape = self._tape
        quote = yield from tape.take(markers(*_QUOTES))
        if quote:
            yield from self._string(quote)
        else:
            self._sink(quoted((yield from tape.word(_BARE_KEY)).rstrip()))
        yield from tape.expect(":")
        self._sink(":")

    def _string(self, quote: str) -> Reading[None]:
        tape, sink = self._tape, self._sink
        if quote == RAW_QUOTE:
            yield from read_raw_string(tape, markers(quote), sink)
            return
        add = _escaping(sink)
        sink('"')
        while True:
            found = yield from tape.through(markers(quote, "\\", *self._closers), add)
            if found == "\\":
                sink((yield from self._escape()))
            elif found != quote:
                raise Mismatch("a string is not closed")
            elif quote == "'" and (yield from tape.next_character()).isalnum():
                add(quote)  # an apostrophe, which templates do not escape
            else:
                break
        sink('"')

    def _escape(self) -> Reading[str]:
        """The JSON for what follows a backslash. One that starts no escape means itself."""
        tape = self._tape
        letter = yield from tape.next_character()
        tape.at += len(letter)
        if letter and letter in 'bfnrt"\\/':
            return "\\" + letter
        digits = ""
        while len(digits) < _HEX_DIGITS.get(letter, 0):
            digit = yield from tape.next_character()
            if not re.fullmatch("[0-9a-fA-F]", digit):
                break
            tape.at += 1
            digits += digit
        if len(digits) == _HEX_DIGITS.get(letter):
            code = int(digits, 16)
            if code <= 0xFFFF:
                return f"\\u{code:04x}"
            if code <= 0x10FFFF:
                return chr(code)
        return letter if letter == "'" else quoted(f"\\{letter}{digits}")[1:-1]


def read_typed(
    tape: Tape, closer: Markers, types: frozenset[str], sink: Sink, max_depth: int
) -> Reading[None]:
    """Text up to and past its closer, as the type that the schema gives it.

    Where a string is one of several types, the text is a string unless it spells another of them.
    Text that spells no value at all stays a string, for the tool to refuse.
    """
    first = "" if types == STRING else (yield from tape.next_character())
    may_be_other = first and any(first in _FIRST_CHARACTERS[name] for name in types - STRING)
    if "string" in types and not may_be_other:
        yield from read_raw_string(tape, closer, sink)
    elif "string" not in types and may_be_other and first in "{[":
        yield from LiteralReader(tape, sink, max_depth, closer.spellings).value()
        yield from tape.expect(*closer.spellings)
    else:
        pieces: list[str] = []
        yield from tape.through(closer, pieces.append)
        text = "".join(pieces)
        spelled = _as_json(text, max_depth)
        if spelled and "string" in types and _is_number(spelled):
            is_allowed = "number" in types or spelled.lstrip("-").isdigit()
            spelled = spelled if is_allowed and spelled == text.strip() else None
        sink(quoted(text) if spelled is None else spelled)


def _as_json(text: str, max_depth: int) -> str | None:
    """The JSON for a text that is one literal."""
    pieces: list[str] = []
    tape = Tape(text.strip(), ended=True)
    try:
        next(LiteralReader(tape, pieces.append, max_depth).value(), None)  # it never has to wait
    except (Cut, Mismatch):
        return None
    return "".join(pieces) if tape.at == len(tape.text) else None
