"""A push parser that shows a JSON value while its text arrives.

The parser is one loop over an explicit stack, so depth costs no recursion and each character is
read a fixed number of times. A token that may go on in the next piece (a number, a literal, an
escape, half a surrogate pair) is held back until it is settled.
"""

import itertools
import re
from typing import Any

from ..model.changes import Appended, Change, Finished, Opened, Path
from ..model.errors import LimitError, MalformedError, StreamError, TruncatedError
from ..model.events import thawed
from ..model.limits import DEFAULT_LIMITS, Limits
from .repair import finite_float, hold_high_surrogate, mend_surrogates, unescape

# What the parser expects next, in the order of `_EXPECTED`.
_VALUE, _FIRST_VALUE, _STRING, _KEY, _FIRST_KEY, _KEY_STRING, _COLON, _COMMA, _END = range(9)
_EXPECTED = (
    *("a value", "a value or ']'", "the rest of a string"),
    *("a key", "a key or '}'", "the rest of a key"),
    *("':'", "',' or a closing bracket", "nothing more"),
)
_LITERALS = {"true": True, "false": False, "null": None}
_MAX_WORD = 4300  # int() refuses more digits than this
_SLICE = 1 << 16  # bounds the pattern engine's memory

# A string's body and its closing quote (or the backslash it stops at), or any other token.
_TOKEN = re.compile(r'"([^"\\]*(?:\\.[^"\\]*)*)("|\\?)|([-+.\w]+|[^ \t\r\n])', re.ASCII | re.DOTALL)
_tokens = _TOKEN.findall
_WORD_CHARACTERS = frozenset(filter(re.compile(r"[-+.\w]").match, map(chr, range(128))))
_open_escape = re.compile(r"(?<!\\)(?:\\\\)*(\\u[0-9a-fA-F]{0,3})\Z").search
_number = re.compile(r"-?(?:0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?").fullmatch

_Opened, _Appended, _Finished = thawed(Opened), thawed(Appended), thawed(Finished)


class _Unexpected(Exception):
    """The current token cannot come here."""


class PartialJSON:
    """Feed it JSON text in pieces, and it says what each piece changed.

    Duplicate keys aside, nothing that it shows is taken back. Broken JSON raises `MalformedError`,
    and `finish` raises `TruncatedError` on cut JSON; their `offset` counts characters.
    """

    __slots__ = (
        "_container",
        "_error",
        "_held",
        "_key",
        "_limits",
        "_path",
        "_pieces",
        "_room",
        "_root",
        "_stack",
        "_state",
        "_string_path",
    )

    def __init__(self, *, limits: Limits = DEFAULT_LIMITS) -> None:
        self._limits = limits
        self._room = limits.max_frame_bytes
        self._state = _VALUE
        self._held = ""
        self._error: Exception | None = None
        # The root sits in a dict under the key None, so that it is stored like any other value.
        self._root: dict[None, Any] = {}
        self._container: Any = self._root
        self._key: Any = None
        self._path: Path = ()
        self._stack: list[tuple[Any, Any, Path]] = []
        self._pieces: list[str] = []
        self._string_path: Path = ()

    @property
    def value(self) -> Any:
        """The best view so far, or `None` before there is one. An open string costs its length."""
        if self._state == _STRING:
            self._pieces[:] = ["".join(self._pieces)]
            self._container[self._key] = self._pieces[0]
        return self._root.get(None)

    @property
    def complete(self) -> bool:
        """Whether the value is whole. A bare number or literal is, only after `finish`."""
        return self._state == _END and not self._held and self._room >= -1

    def feed(self, text: str) -> list[Change]:
        """Take the next piece of text, and return what it changed."""
        if not isinstance(text, str):
            raise TypeError("PartialJSON takes text, such as that of a ToolCallDelta, not bytes")
        self._room = room = self._room - len(text)
        if room < 0 or len(text) > _SLICE:
            return self._feed_large(text)
        if self._state == _STRING and not self._held:
            # Most of a long string needs no parsing at all.
            if '"' not in text and "\\" not in text and text.isascii() and text:
                self._pieces.append(text)
                change = _Appended()
                change.path = self._string_path
                change.text = text
                change.__class__ = Appended
                return [change]
        return self._parse(text)

    def finish(self) -> list[Change]:
        """Mark the end of the text, which settles a bare number or literal."""
        if isinstance(self._error, StreamError):
            raise self._error
        changes = []
        word = self._held
        if word and self._state not in (_STRING, _KEY_STRING):
            may_go_on = _number(word + "0") or any(name.startswith(word) for name in _LITERALS)
            is_whole = _number(word) or word in _LITERALS
            if (
                self._state > _FIRST_VALUE
                or (is_whole and not self._stack)
                or not (may_go_on or is_whole)
            ):
                self._room -= 1
                changes = self._parse(" ")
                self._room += 1
        if self._state != _END:
            end = self._limits.max_frame_bytes - self._room
            message = f"JSON ended at character {end:,}, before {_EXPECTED[self._state]}"
            raise self._fail(TruncatedError(message, offset=end))
        self._error = RuntimeError("feed() was called after finish()")
        self._room = -1
        return changes

    def _feed_large(self, text: str) -> list[Change]:
        self._room += len(text)
        if self._error is not None:
            raise self._error
        if len(text) > self._room:
            limit = self._limits.max_frame_bytes
            message = f"JSON text is over {limit:,} characters (Limits.max_frame_bytes)"
            raise self._fail(LimitError(message, offset=limit))
        starts = range(0, len(text), _SLICE)
        return [change for start in starts for change in self.feed(text[start : start + _SLICE])]

    def _fail(self, error: StreamError) -> StreamError:
        self._error = error
        self._room = -2  # sends every later feed down the path that raises
        return error

    def _parse(self, text: str) -> list[Change]:
        state, container, key = self._state, self._container, self._key
        if self._held:
            text = self._held + text
            self._held = ""
        if state == _STRING or state == _KEY_STRING:
            text = '"' + text
        tokens = _tokens(text)
        if tokens and text[-1] in _WORD_CHARACTERS and 0 < len(tokens[-1][2]) <= _MAX_WORD:
            self._held = tokens.pop()[2]
        changes: list[Change] = []
        remaining = iter(tokens)
        value: Any
        try:
            for body, quote, token in remaining:
                if not token:
                    if "\\" in body or quote == "\\" or not body.isascii():
                        body = self._decode(body, quote)
                    if state > _STRING:
                        if state == _KEY_STRING:
                            self._pieces.append(body)
                            if quote == '"':
                                key = "".join(self._pieces)
                                state = _COLON
                        elif state > _KEY_STRING:
                            raise _Unexpected
                        elif quote == '"':
                            key = body
                            state = _COLON
                        else:
                            self._pieces = [body]
                            state = _KEY_STRING
                        continue
                    if state == _STRING:
                        path = self._string_path
                    else:
                        path = self._string_path = () if key is None else self._path + (key,)  # noqa: RUF005
                        self._pieces = []
                        if type(key) is int:
                            container.append("")
                        change = _Opened()
                        change.path = path
                        change.kind = str
                        change.__class__ = Opened
                        changes.append(change)
                    if body:
                        self._pieces.append(body)
                        change = _Appended()
                        change.path = path
                        change.text = body
                        change.__class__ = Appended
                        changes.append(change)
                    if quote != '"':
                        state = _STRING
                        continue
                    value = container[key] = "".join(self._pieces)
                elif token == ",":
                    if state != _COMMA:
                        raise _Unexpected
                    if type(key) is int:
                        key += 1
                        state = _VALUE
                    else:
                        state = _KEY
                    continue
                elif token == ":":
                    if state != _COLON:
                        raise _Unexpected
                    state = _VALUE
                    continue
                elif token == "}" or token == "]":
                    is_array = type(key) is int
                    if is_array != (token == "]") or not (
                        state == _COMMA or state == _FIRST_KEY or state == _FIRST_VALUE
                    ):
                        raise _Unexpected
                    value, path = container, self._path
                    container, key, self._path = self._stack.pop()
                else:
                    if state > _FIRST_VALUE:
                        raise _Unexpected
                    opens = token == "{" or token == "["
                    value = ({} if token == "{" else []) if opens else _scalar(token)
                    path = () if key is None else self._path + (key,)  # noqa: RUF005
                    if opens and len(self._stack) >= self._limits.max_depth:
                        raise RecursionError
                    if type(key) is int:
                        container.append(value)
                    else:
                        container[key] = value
                    if opens:
                        self._stack.append((container, key, self._path))
                        container, self._path = value, path
                        key, state = ("", _FIRST_KEY) if token == "{" else (0, _FIRST_VALUE)
                        change = _Opened()
                        change.path = path
                        change.kind = type(value)
                        change.__class__ = Opened
                        changes.append(change)
                        continue
                change = _Finished()
                change.path = path
                change.value = value
                change.__class__ = Finished
                changes.append(change)
                state = _END if key is None else _COMMA
        except (_Unexpected, RecursionError) as fault:
            number = len(tokens) - sum(1 for _ in remaining) - 1
            raise self._fail(self._explain(fault, text, number, state)) from None
        finally:
            self._state = state
            self._container = container
            self._key = key
        return changes

    def _decode(self, body: str, quote: str) -> str:
        if quote == '"':
            return mend_surrogates(unescape(body))
        held = quote
        if not held and "\\u" in body[-5:] and (escape := _open_escape(body)):
            body, held = body[: escape.start(1)], escape[1]
        body, high_half = hold_high_surrogate(unescape(body))
        self._held = high_half + held
        return body

    def _explain(self, fault: Exception, text: str, number: int, state: int) -> StreamError:
        token = next(itertools.islice(_TOKEN.finditer(text), number, None))
        offset = self._limits.max_frame_bytes - self._room - (len(text) - token.start())
        if isinstance(fault, RecursionError):
            message = f"JSON is nested more than {self._limits.max_depth:,} deep (Limits.max_depth)"
            return LimitError(f"{message} at character {offset:,}", offset=offset)
        found = token[0][:20] if token[3] else '"'
        return MalformedError(
            f"expected {_EXPECTED[state]} at character {offset:,} of the JSON, found {found!r}",
            offset=offset,
            raw=found.encode(errors="replace"),
        )


def _scalar(word: str) -> Any:
    if word in _LITERALS:
        return _LITERALS[word]
    if len(word) > _MAX_WORD or (number := _number(word)) is None:
        raise _Unexpected
    try:
        return finite_float(word) if number.lastindex else int(word)
    except ValueError:
        raise _Unexpected from None
