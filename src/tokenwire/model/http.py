"""An HTTP request, ready for any client to send."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote_plus

import attrs

PUBLIC_HEADERS = frozenset(
    """accept accept-encoding anthropic-beta anthropic-version content-length content-type
    host openai-beta user-agent x-amz-date""".split()
)
SHORTEST_SECRET = 6
_without_scheme = re.compile(r"^(bearer|basic|token) +", re.I).sub
_secret_name = re.compile(
    r"auth|key|token|secret|cookie|session|^sig$|signature|credential|passw|jwt"
).search
# Narrower than a header's name, because a body has such fields as "max_tokens" and "cache_key".
_is_credential_field = re.compile(
    r"(authorization|password|secrets?|(api|access|secret)[_-]?key(string)?"
    r"|(^|access|api|auth|authorization|bearer|refresh|session)[_-]?token)$|^(authentication|headers)$"
).search
# In a JSON Schema these hold names that the caller chose, and a "password" there is no secret.
_SCHEMA_KEYWORDS = ("patternproperties", "const", "enum", "examples")
_SCHEMA_NAMES = ("properties", "$defs", "definitions")
_without_user = re.compile(r"(?<=://)[^/]*@").sub


def is_secret_name(name: str) -> bool:
    """Whether the name of a header or URL parameter says that it holds a credential."""
    return _secret_name(name.lower()) is not None


def without_secret_headers(headers: Mapping[str, str]) -> dict[str, str]:
    """The headers whose names do not say that they hold a credential."""
    return {name: value for name, value in headers.items() if not is_secret_name(name)}


def without_query(url: str) -> str:
    """A URL that is safe to show: gateways take keys in the query."""
    return url.partition("?")[0]


def without_credentials(value: Any, *, in_mcp: bool = False) -> Any:
    """A copy of a vendor's JSON that is safe to show or save.

    A server that the vendor is to call may take its key in any header or URL parameter. So only
    headers known to be harmless stay, and an MCP server's URL loses its whole query.
    """
    if isinstance(value, list | tuple):
        return [without_credentials(item, in_mcp=in_mcp) for item in value]
    if not isinstance(value, Mapping):
        return value
    in_mcp = in_mcp or "mcp" in str(value.get("type"))
    safe = {}
    for key, item in value.items():
        name = str(key).lower()
        if name in _SCHEMA_NAMES or name in _SCHEMA_KEYWORDS:
            safe[key] = item
        elif name.endswith("headers") and isinstance(item, Mapping):
            safe[key] = {k: v for k, v in item.items() if str(k).lower() in PUBLIC_HEADERS}
        elif in_mcp and name.endswith("url") and isinstance(item, str):
            safe[key] = _without_user("", without_query(item))
        elif not (_is_credential_field(name) and item and not isinstance(item, int | float)):
            safe[key] = without_credentials(item, in_mcp=in_mcp or "mcp" in name)
    return safe


class RequestHeaders(dict[str, str]):
    """A dict with lower-case names, whose repr shows only values known to be harmless."""

    def __repr__(self) -> str:
        return repr({name: self[name] if name in PUBLIC_HEADERS else "..." for name in self})


@attrs.frozen
class HTTPRequest:
    """A request that any HTTP client can send, as `Provider.build` gives it.

    Its repr shows no URL query, and no header value but a few that are known to be harmless.

    Attributes:
        method: The HTTP method.
        url: The whole URL.
        headers: A dict with lower-case names, which holds the credential.
        body: The JSON, as bytes.
        key_header: The header that the vendor's key goes in, which its name may not give away.
        dropped: The settings that `unsupported="drop"` left out or changed, in alphabetical order.
    """

    method: str
    url: str = attrs.field(repr=lambda url: repr(without_query(url)))
    headers: RequestHeaders = attrs.field(converter=RequestHeaders, hash=False)
    body: bytes = attrs.field(repr=lambda body: f"<{len(body):,} bytes>")
    key_header: str | None = attrs.field(default=None, kw_only=True, repr=False, eq=False)
    dropped: tuple[str, ...] = attrs.field(default=(), kw_only=True, repr=False, eq=False)

    def secrets(self) -> list[str]:
        """Return the credentials in the headers and query, longest first, to remove from echoes."""
        values = [
            _without_scheme("", value)
            for name, value in self.headers.items()
            if is_secret_name(name) or name == self.key_header
        ]
        for parameter in self.url.partition("?")[2].split("&"):
            name, _, value = parameter.partition("=")
            if is_secret_name(name):
                values += [value, unquote_plus(value)]
        return sorted({v for v in values if len(v) >= SHORTEST_SECRET}, key=len, reverse=True)
