r"""A push parser that shows a JSON value while its text arrives.

Parsing all the text again after each piece would take quadratic time. So this parser reads each
piece once, and reports only what the piece changed::

    piece          changes                                   left unsettled
    {"n": 2        Opened((), dict)                          2
    5, "s": "a\    Finished(("n",), 25)
                   Opened(("s",), str)
                   Appended(("s",), "a")                     \
    n"}            Appended(("s",), "\n")
                   Finished(("s",), "a\n")
                   Finished((), {"n": 25, "s": "a\n"})

One regular expression cuts a piece into tokens, and `_state` says which tokens may come next. The
open containers are on an explicit stack, so depth costs no recursion.

Two things carry over from one piece to the next. A token that may go on (a number, a literal, an
escape or half a surrogate pair) is kept in `_unsettled` and put in front of the next piece, so that
nothing which is shown has to be taken back. And a piece that begins inside a string gets a quote
put in front of it, so that the same expression can read it.
"""

import itertools
import re
from typing import Any

from ..model.changes import Appended, Change, DeepPath, Finished, Opened
from ..model.errors import LimitError, MalformedError, StreamError, TruncatedError
from ..model.limits import DEFAULT_LIMITS, Limits
from .repair import finite_float, mend_surrogates, split_high_surrogate, unescape

# What the parser expects next, in the order of `_EXPECTED`. The code compares them by that order:
# first come the states that take a value, then a string's, then a key's, and then punctuation.
_VALUE, _FIRST_VALUE, _STRING, _KEY, _FIRST_KEY, _KEY_STRING, _COLON, _COMMA, _END = range(9)
_EXPECTED = (
    *("a value", "a value or ']'", "the rest of a string"),
    *("a key", "a key or '}'", "the rest of a key"),
    *("':'", "',' or a closing bracket", "nothing more"),
)
_LITERALS = {"true": True, "false": False, "null": None}
_MAX_WORD = 4300  # int() refuses more digits than this
_SHALLOW = 16  # past this depth, a tuple for each path would take many times the text's memory
_SLICE = 1 << 16  # bounds the pattern engine's memory

# A string's body and its closing quote (or the backslash it stops at), or any other token.
_TOKEN = re.compile(r'"([^"\\]*(?:\\.[^"\\]*)*)("|\\?)|([-+.\w]+|[^ \t\r\n])', re.ASCII | re.DOTALL)
_tokens = _TOKEN.findall
_WORD_CHARACTERS = frozenset(filter(re.compile(r"[-+.\w]").match, map(chr, range(128))))
_open_escape = re.compile(r"(?<!\\)(?:\\\\)*(\\u[0-9a-fA-F]{0,3})\Z").search
_number = re.compile(r"-?(?:0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?").fullmatch


class _Unexpected(Exception):
    """The current token cannot come here."""


class PartialJSON:
    """Follows a JSON value while its text arrives, and says what each piece changed.

    Call `feed` with each piece, and `finish` at the end. Nothing that is shown is taken back: half
    a number, literal, key, escape or surrogate pair waits until it is settled. The one exception
    is a duplicate key, whose last value wins.

    It makes the two repairs that a tool call's final arguments get, and neither loses anything.
    In a string, a raw control character stands for itself, and so does a backslash that starts no
    escape. After an error, `value` keeps what had arrived, and the error's ``offset`` counts
    characters.

    Args:
        limits: ``max_depth`` caps the nesting, and ``max_frame_bytes`` the number of characters.

    Example:
        >>> from tokenwire import PartialJSON
        >>> parser = PartialJSON()
        >>> parser.feed('{"city": "Pa')[-1]
        Appended(path=('city',), text='Pa')
        >>> parser.value, parser.complete
        ({'city': 'Pa'}, False)
        >>> parser.feed('ris"}')[-1]
        Finished(path=(), value={'city': 'Paris'})
    """

    def __init__(self, *, limits: Limits = DEFAULT_LIMITS) -> None:
        self._limits = limits
        self._length = 0
        self._state = _VALUE
        self._unsettled = ""
        """The end of the last piece, if it may be only the start of a token."""
        self._error: Exception | None = None
        """What any further `feed` raises."""
        # The root sits in a dict under the key None, so that it is stored like any other value.
        self._root: dict[None, Any] = {}
        self._container: Any = self._root
        self._key: Any = None
        """Where in the container the next value goes: a key, or in an array, a position."""
        self._path: Any = ()
        """The container's."""
        self._stack: list[tuple[Any, Any, Any]] = []
        """The container, key and path of each value around this container."""
        self._pieces: list[str] = []
        """The text so far of the open string or key."""
        self._string_path: Any = ()
        self._changes: list[Change] = []
        self._has_deep_paths = False

    @property
    def value(self) -> Any:
        """The value as far as it has arrived, or `None` before there is one.

        Its dicts and lists are updated in place, so copy any that you want to keep or change.
        Reading it costs the length of any open string. To follow a long string, use the
        `Appended` changes, or read this once for each redraw rather than for each piece.
        """
        if self._state == _STRING:
            self._pieces[:] = ["".join(self._pieces)]
            self._container[self._key] = self._pieces[0]
        return self._root.get(None)

    @property
    def complete(self) -> bool:
        """Whether the value is whole. A bare number or literal is, only after `finish`."""
        has_failed = isinstance(self._error, StreamError)
        return self._state == _END and not self._unsettled and not has_failed

    def feed(self, text: str) -> list[Change]:
        """Take the next piece of text, and return what it changed.

        Raises:
            MalformedError: The text cannot be JSON. Every later call raises the same.
            LimitError: The text is too long, or nested too deeply.
            TypeError: The piece is not a `str`.
            RuntimeError: `finish` has been called.
        """
        if not isinstance(text, str):
            raise TypeError("PartialJSON takes text, such as that of a ToolCallDelta, not bytes")
        if self._error is not None:
            raise self._error
        limit = self._limits.max_frame_bytes
        if self._length + len(text) > limit:
            fault = f"JSON text is over {limit:,} characters"
            raise self._fail(LimitError.of("max_frame_bytes", fault, offset=limit))
        if len(text) > _SLICE:
            slices = (text[start : start + _SLICE] for start in range(0, len(text), _SLICE))
            return [change for piece in slices for change in self.feed(piece)]
        self._length += len(text)
        if self._state == _STRING and not (self._unsettled or self._has_deep_paths):
            # Most of a long string needs no parsing at all.
            if '"' not in text and "\\" not in text and text.isascii() and text:
                self._pieces.append(text)
                return [Appended(self._string_path, text)]
        return self._parse(text, self._length)

    def finish(self) -> list[Change]:
        """Mark the end of the text, and return the change that settles a bare number or literal.

        Raises:
            TruncatedError: The value is not whole.
            MalformedError: The text cannot be JSON.
        """
        if isinstance(self._error, StreamError):
            raise self._error
        changes = []
        word = self._unsettled
        if word and self._state not in (_STRING, _KEY_STRING):
            may_go_on = _number(word + "0") or any(name.startswith(word) for name in _LITERALS)
            is_whole = _number(word) or word in _LITERALS
            is_wrong = self._state > _FIRST_VALUE or not (may_go_on or is_whole)
            if is_wrong or (is_whole and not self._stack):
                changes = self._parse(" ", self._length + 1)
        if self._state != _END:
            message = f"JSON ended at character {self._length:,}, before {_EXPECTED[self._state]}"
            raise self._fail(TruncatedError(message, offset=self._length))
        self._error = RuntimeError("feed() was called after finish()")
        return changes

    def _fail(self, error: StreamError) -> StreamError:
        self._error = error
        return error

    def _parse(self, text: str, end: int) -> list[Change]:
        """`end` is the offset at which `text` ends."""
        text, self._unsettled = self._unsettled + text, ""
        if self._state == _STRING or self._state == _KEY_STRING:
            text = '"' + text
        tokens = _tokens(text)
        # A word that reaches the end of the piece may go on in the next.
        if tokens and text[-1] in _WORD_CHARACTERS and 0 < len(tokens[-1][2]) <= _MAX_WORD:
            self._unsettled = tokens.pop()[2]
        changes = self._changes = []
        remaining = iter(tokens)
        try:
            for body, quote, token in remaining:
                if token:
                    _PUNCTUATION.get(token, PartialJSON._word)(self, token)
                    continue
                if "\\" in body or quote == "\\" or not body.isascii():
                    body = self._decode(body, quote)
                if self._state > _STRING:
                    self._key_text(body, quote == '"')
                else:
                    self._string_text(body, quote == '"')
        except (_Unexpected, RecursionError) as fault:
            number = len(tokens) - sum(1 for _ in remaining) - 1
            raise self._fail(self._explain(fault, text, number, end)) from None
        if self._has_deep_paths:
            for change in changes:
                if isinstance(change.path, DeepPath):
                    change.defer_path(change.path)
        return changes

    def _key_text(self, text: str, is_closed: bool) -> None:
        if self._state > _KEY_STRING:
            raise _Unexpected
        if self._state != _KEY_STRING:
            self._pieces = []
        self._pieces.append(text)
        if is_closed:
            self._key = "".join(self._pieces)
        self._state = _COLON if is_closed else _KEY_STRING

    def _string_text(self, text: str, is_closed: bool) -> None:
        if self._state != _STRING:
            self._string_path = self._place("")
            self._pieces = []
            self._state = _STRING
            self._changes.append(Opened(self._string_path, str))
        if text:
            self._pieces.append(text)
            self._changes.append(Appended(self._string_path, text))
        if is_closed:
            value = self._container[self._key] = "".join(self._pieces)
            self._end_value(self._string_path, value)

    def _comma(self, token: str) -> None:
        if self._state != _COMMA:
            raise _Unexpected
        if type(self._key) is int:
            self._key += 1
            self._state = _VALUE
        else:
            self._state = _KEY

    def _colon(self, token: str) -> None:
        if self._state != _COLON:
            raise _Unexpected
        self._state = _VALUE

    def _word(self, token: str) -> None:
        value = _scalar(token)
        self._end_value(self._place(value), value)

    def _open(self, token: str) -> None:
        if self._state <= _FIRST_VALUE and len(self._stack) >= self._limits.max_depth:
            raise RecursionError
        is_object = token == "{"
        container: Any = {} if is_object else []
        path = self._place(container)
        self._stack.append((self._container, self._key, self._path))
        self._container, self._path = container, path
        if is_object:
            self._key, self._state = "", _FIRST_KEY
        else:
            self._key, self._state = 0, _FIRST_VALUE
        self._changes.append(Opened(path, type(container)))

    def _close(self, token: str) -> None:
        is_array = type(self._key) is int
        if is_array != (token == "]") or self._state not in (_COMMA, _FIRST_KEY, _FIRST_VALUE):
            raise _Unexpected
        container, path = self._container, self._path
        self._container, self._key, self._path = self._stack.pop()
        self._end_value(path, container)

    def _place(self, value: Any) -> Any:
        """Put a new value in the container, and return its path."""
        if self._state > _FIRST_VALUE:
            raise _Unexpected
        key = self._key
        if type(key) is int:
            self._container.append(value)
        else:
            self._container[key] = value
        if len(self._stack) > _SHALLOW:
            self._has_deep_paths = True
            return DeepPath(self._path, key)
        return () if key is None else (*self._path, key)

    def _end_value(self, path: Any, value: Any) -> None:
        self._changes.append(Finished(path, value))
        self._state = _END if self._key is None else _COMMA

    def _decode(self, body: str, quote: str) -> str:
        """The value of some of a string. The start of an escape or a pair is left unsettled."""
        if quote == '"':
            return mend_surrogates(unescape(body))
        escape_start = quote
        if not escape_start and "\\u" in body[-5:]:
            escape = _open_escape(body)
            if escape:
                body, escape_start = body[: escape.start(1)], escape[1]
        body, high_half = split_high_surrogate(unescape(body))
        self._unsettled = high_half + escape_start
        return body

    def _explain(self, fault: Exception, text: str, number: int, end: int) -> StreamError:
        """The error for the token of this `number` in `text`, which ends at the offset `end`."""
        token = next(itertools.islice(_TOKEN.finditer(text), number, None))
        offset = end - (len(text) - token.start())
        if isinstance(fault, RecursionError):
            nested = f"JSON is nested more than {self._limits.max_depth:,} deep"
            return LimitError.of("max_depth", f"{nested} at character {offset:,}", offset=offset)
        found = token[0][:20] if token[3] else '"'
        expected = _EXPECTED[self._state]
        return MalformedError(
            f"expected {expected} at character {offset:,} of the JSON, found {found!r}",
            offset=offset,
            raw=found.encode(errors="replace"),
        )


_PUNCTUATION = {
    ",": PartialJSON._comma,
    ":": PartialJSON._colon,
    **dict.fromkeys("{[", PartialJSON._open),
    **dict.fromkeys("}]", PartialJSON._close),
}


def _scalar(word: str) -> Any:
    if word in _LITERALS:
        return _LITERALS[word]
    number = _number(word) if len(word) <= _MAX_WORD else None
    if number is None:
        raise _Unexpected
    try:
        return finite_float(word) if number.lastindex else int(word)
    except ValueError:
        raise _Unexpected from None
