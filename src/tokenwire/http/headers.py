"""What a header may hold, and which headers belong to the connection and not to the message.

Which ones are secret is in `model.http`, since a request's repr and its storage need to know.
"""

import re
from collections.abc import Iterable, Mapping

from ..model.errors import RequestError
from ..model.http import RequestHeaders

REDACTED = "[redacted]"
"""Stands in for a credential."""
FRAMING_HEADERS = ("content-length", "transfer-encoding")
"""They say where a body ends (RFC 9112, section 6), so only its sender may set them."""
CONNECTION_HEADERS = (*FRAMING_HEADERS, "connection")
"""They are true of one connection, and would mislead on another (RFC 9110, section 7.6.1)."""

_is_name = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+").fullmatch  # RFC 9110, section 5.6.2
_is_value = re.compile(r"[\t -~\x80-\xff]*").fullmatch  # section 5.5


def is_sendable(name: str, value: str) -> bool:
    """Whether a header stays on its own line."""
    return bool(_is_name(name) and _is_value(value))


def checked_headers(headers: Mapping[str, str]) -> RequestHeaders:
    """A request's headers, with lower-case names. Raises `RequestError` if one cannot be sent."""
    checked = RequestHeaders()
    for name, value in headers.items():
        if not (isinstance(name, str) and _is_name(name)):
            raise RequestError("a header's name holds a character that HTTP does not allow")
        name = name.lower()
        if name in FRAMING_HEADERS:
            raise RequestError(f"the {name} header is the HTTP client's to set")
        if not (isinstance(value, str) and value.isascii() and _is_value(value)):
            # The value may be a key, so it stays out of the message.
            raise RequestError(f"the {name} header must be printable ASCII, with no line break")
        checked[name] = value.strip()
    return checked


def joined_headers(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Headers by lower-case name, with commas between the values of one (RFC 9110, section 5.3)."""
    headers: dict[str, list[str]] = {}
    for name, value in pairs:
        headers.setdefault(name.lower(), []).append(value)
    return {name: ", ".join(values) for name, values in headers.items()}
