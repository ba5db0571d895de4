"""What a request means, as a value that can be looked up, and how two such values differ.

These two bodies have one meaning, since key order, spacing, escapes and the spelling of a number
say nothing:

    {"model": "m", "temperature": 1.0, "user": "caf\\u00e9"}
    {"user":"café","temperature":1,"model":"m"}

The host and the headers are no part of it. They hold ports, keys and versions, which change from
one machine to the next.
"""

import hashlib
import math
import re
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple, TypeAlias
from urllib.parse import parse_qsl, unquote, urlsplit

import msgspec

from ..http.headers import REDACTED
from ..model.http import HTTPRequest
from .differences import ABSENT, MOST_CHANGES_SHOWN, changes, contrast
from .response import dialect_of_request

Ignored: TypeAlias = str | re.Pattern[str]
"""A field, such as "metadata.user_id" or "messages.*.id", or a pattern of text in any string."""

QUERY_HEADER = "x-recorded-query"
"""A capture keeps no query values, so the recorder adds `query_digest` to the response as this."""

ANY_PATH = ""
"""The path of a request whose URL was blanked, or replaced by a word such as "**REDACTED**"."""

_is_credential = re.compile(
    r"(?i)(auth|credential|key|password|secret|sig|signature|token)$"
).search


def _number(text: str) -> float:
    number = float(text)
    if math.isinf(number):  # it would be written out as null
        raise ValueError("the number is too large")
    return int(number) if number.is_integer() else number


_parse = msgspec.json.Decoder(float_hook=_number).decode
_in_sorted_order = msgspec.json.Encoder(order="sorted").encode


class Meaning(NamedTuple):
    """Equal for two requests that ask the same thing."""

    method: str
    path: str
    query: str
    body: bytes


class Interpreter:
    """Finds the meaning of requests, less the parts that the caller wants ignored."""

    def __init__(self, ignore: Ignored | Iterable[Ignored], secrets: Collection[str]) -> None:
        self._secrets = secrets
        self._fields: list[list[str]] = []
        self._patterns: list[re.Pattern[str]] = []
        for ignored in [ignore] if isinstance(ignore, str | re.Pattern) else ignore:
            if isinstance(ignored, str):
                self._fields.append(ignored.split("."))
            elif isinstance(ignored, re.Pattern):
                self._patterns.append(ignored)
            else:
                raise TypeError(f"ignore takes names of fields and re patterns, not {ignored!r}")

    def meaning(self, request: HTTPRequest, query: str | None = None) -> Meaning:
        """`query` is the digest that was recorded, if the URL has since been redacted."""
        path = ANY_PATH
        if "/" in request.url:
            path = self._without_patterns(unquote(urlsplit(request.url).path) or "/")
        query = query or query_digest(request, self._secrets)
        return Meaning(request.method.upper(), path, query, self._body(request.body))

    def _body(self, body: bytes) -> bytes:
        try:
            value = _parse(body)
            for field in self._fields:
                _remove(value, field)
            return _in_sorted_order(self._without_patterns(value) if self._patterns else value)
        except (ValueError, RecursionError):  # it is not JSON, so only its bytes can be compared
            return _without_boundary(body)

    def _without_patterns(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self._without_patterns(item) for name, item in value.items()}
        if isinstance(value, list):
            return [self._without_patterns(item) for item in value]
        if isinstance(value, str):
            for pattern in self._patterns:
                value = pattern.sub("", value)
        return value


def _remove(value: Any, field: list[str]) -> None:
    """Take a field out of parsed JSON. An item of a list leaves a null, so no other one moves."""
    step, *rest = field
    if not isinstance(value, dict | list):
        return
    places: list[Any] = list(value if isinstance(value, dict) else range(len(value)))
    for place in places:
        if step not in ("*", str(place)):
            continue
        if rest:
            _remove(value[place], rest)
        elif isinstance(value, dict):
            del value[place]
        else:
            value[place] = None


def _without_boundary(body: bytes) -> bytes:
    """A multipart upload begins with its boundary, which is new each time (RFC 2046, 5.1.1)."""
    boundary = re.match(rb"(--[ -~]{1,70})\r\n", body)
    return body.replace(boundary[1], b"--") if boundary else body


def query_digest(request: HTTPRequest, secrets: Collection[str]) -> str:
    """What tells `/weather?city=Oslo` from `/weather?city=Rome` in a capture that saves neither.

    It leaves out credentials and `secrets`, and is empty for a call to a model, whose query asks
    nothing.
    """
    if "?" not in request.url or dialect_of_request(request):
        return ""
    pairs = parse_qsl(urlsplit(request.url).query, keep_blank_values=True)
    hidden = (*secrets, REDACTED)
    asked = sorted(
        (name, value) for name, value in pairs if not (_is_credential(name) or value in hidden)
    )
    return hashlib.sha256(ascii(asked).encode()).hexdigest()[:12] if asked else ""


def differences(recorded: Meaning, sent: Meaning) -> list[str]:
    """Lines that show the first few places where two requests differ, safe for a terminal."""
    found = [
        *changes(recorded.method, sent.method, ("the method",)),
        *changes(recorded.path, sent.path, ("the path",)),
        *changes(recorded.query, sent.query, ("the query's digest",)),
        *changes(_value_of(recorded.body), _value_of(sent.body)),
    ]
    lines = []
    for path, old, new in found[:MOST_CHANGES_SHOWN]:
        field = ".".join(map(str, path))  # as `ignore` takes it
        old_text, new_text = contrast(_spell(old), _spell(new))
        lines.append(f"  {repr(field)[1:-1] or 'the body'}")
        lines.append(f"    recorded: {old_text}")
        lines.append(f"    sent:     {new_text}")
    if len(found) > MOST_CHANGES_SHOWN:
        lines.append("  and more")
    return lines


def _value_of(body: bytes) -> Any:
    try:
        return _parse(body)
    except (ValueError, RecursionError):
        return body.decode(errors="backslashreplace")


def _spell(value: object) -> str:
    return "nothing" if value is ABSENT else repr(value)
