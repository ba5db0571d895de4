"""The only two repairs that we make, both of which lose nothing, and the rule for surrogates.

Inside a string, a raw control character stands for itself, and so does a backslash that starts
no JSON escape. Nothing is ever added to close up cut JSON.
"""

import json
import math
import re
from json.decoder import scanstring  # type: ignore[attr-defined]
from typing import Any

_stray_backslash = re.compile(r'\\(?!["/bfnrt]|u[0-9a-fA-F]{4})')
_surrogate = re.compile("[\ud800-\udfff]").search
# With stray backslashes escaped, an escape is "invalid" only when the text ends right after it.
_ENDS_IN_STRING = ("Unterminated string", "Invalid \\uXXXX escape")
_cut_token = re.compile(r"|t|tr|tru|f|fa|fal|fals|n|nu|nul|-|\.|[eE][+-]?").fullmatch


class BadJSON(ValueError):
    """Text that repair cannot make JSON. It is `cut` if more text could have."""

    def __init__(self, reason: str, *, cut: bool = False) -> None:
        super().__init__(reason)
        self.cut = cut


def repaired_loads(text: str) -> Any:
    """Parse with both repairs. Lone surrogates stay in values: a partner may come next."""
    text = _escape_stray_backslashes(text)
    try:
        return json.loads(
            text,
            strict=False,
            parse_constant=_no_constant,
            parse_float=finite_float,
            object_pairs_hook=_object,
        )
    except json.JSONDecodeError as error:
        ends_in_string = error.msg.startswith(_ENDS_IN_STRING)
        ends_in_token = error.msg != "Extra data" and _cut_token(text, error.pos)
        if ends_in_string or ends_in_token:
            raise BadJSON("the JSON stops before its end", cut=True) from None
        found = text[error.pos : error.pos + 20]
        raise BadJSON(f"{error.msg.removesuffix(' at').lower()} at {found!r}") from None
    except ValueError as error:
        raise BadJSON(str(error)) from None


def unescape(body: str) -> str:
    """The value of the text between a string's quotes, with both repairs."""
    try:
        value: str = scanstring(body + '"', 0, False)[0]
    except ValueError:
        value = scanstring(_escape_stray_backslashes(body) + '"', 0, False)[0]
    return value


def _escape_stray_backslashes(text: str) -> str:
    # With the escaped backslashes respelled, every one that is left begins an escape or is stray.
    return _stray_backslash.sub(r"\\u005c", text.replace("\\\\", "\\u005c"))


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    return {mend_surrogates(key): value for key, value in pairs}


def _no_constant(name: str) -> Any:
    raise ValueError(f"{name} is not JSON")


def finite_float(text: str) -> float:
    """The value of a JSON number. Raises `ValueError` if it would overflow to infinity."""
    number = float(text)
    if math.isinf(number):
        raise ValueError("a number is out of range")
    return number


def mend_surrogates(text: str) -> str:
    """Join surrogate pairs, and make each unpaired half U+FFFD."""
    if text.isascii() or not _surrogate(text):
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def split_high_surrogate(text: str) -> tuple[str, str]:
    """Mended text that is safe to show, and a last high half that must wait for its partner."""
    if text and "\ud800" <= text[-1] <= "\udbff":
        return mend_surrogates(text[:-1]), text[-1]
    return mend_surrogates(text), ""


_HIGH, _LOW = r"\\u[dD][89abAB][0-9a-fA-F]{2}", r"\\u[dD][c-fC-F][0-9a-fA-F]{2}"
_OPEN_ESCAPE = r"\\(?:u[0-9a-fA-F]{0,3})?"
# An escape that the piece ends inside, a surrogate pair, half of one, any other good escape, and
# last, in no group: a quote, a stray backslash or a control character.
_string_event = re.compile(
    rf"(?P<open>(?:{_HIGH}(?:{_OPEN_ESCAPE})?|{_OPEN_ESCAPE})\Z)"
    rf"|(?P<pair>{_HIGH}{_LOW})|(?P<half>{_HIGH}|{_LOW})"
    r'|(?P<good>\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4}))|["\\\x00-\x1f]'
).sub


class Respeller:
    """Writes the repairs into JSON text as it passes in pieces, for a reader that is strict."""

    def __init__(self) -> None:
        self.pending = ""
        """The start of an escape that the next piece will settle."""
        self._in_string = False

    def feed(self, text: str) -> str:
        """Take the next piece of JSON text, and return as much of it as is settled, repaired."""
        if self.pending:
            text, self.pending = self.pending + text, ""
        elif "\\" not in text and text.isprintable():
            # With no escapes, each quote opens or closes a string.
            if text.count('"') % 2:
                self._in_string = not self._in_string
            return text
        return _string_event(self._respell, text)

    def _respell(self, match: re.Match[str]) -> str:
        found = match[0]
        if found == '"':
            self._in_string = not self._in_string
        elif match.lastgroup == "open":
            self.pending = found
            return ""
        elif match.lastgroup == "half":
            return "\\ufffd"
        elif self._in_string and match.lastgroup is None:
            return json.dumps(found)[1:-1]
        return found
