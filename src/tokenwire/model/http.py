"""An HTTP request, ready for any client to send."""

import re
from urllib.parse import parse_qsl

import attrs

_PUBLIC_HEADERS = frozenset(
    """accept accept-encoding anthropic-beta anthropic-version content-length content-type
    host openai-beta user-agent x-amz-date""".split()
)
_SHORTEST_SECRET = 6
REDACTED = "[redacted]"
_secret_name = re.compile(
    r"auth|key|token|secret|cookie|session|^sig$|signature|credential|passw"
).search


def is_secret_name(name: str) -> bool:
    """Whether the name of a header or URL parameter says that it holds a credential."""
    return _secret_name(name.lower()) is not None


def without_query(url: str) -> str:
    """A URL that is safe to show: gateways take keys in the query."""
    return url.partition("?")[0]


class RequestHeaders(dict[str, str]):
    """A dict with lower-case names, whose repr shows only values known to be harmless."""

    def __repr__(self) -> str:
        return repr({name: self[name] if name in _PUBLIC_HEADERS else "..." for name in self})


@attrs.frozen
class HTTPRequest:
    method: str
    url: str = attrs.field(repr=lambda url: repr(without_query(url)))
    headers: RequestHeaders = attrs.field(hash=False)
    body: bytes = attrs.field(repr=lambda body: f"<{len(body):,} bytes>")

    def secrets(self) -> list[str]:
        """The credentials in the headers and query, longest first, to remove from any echo."""
        pairs = [*self.headers.items(), *parse_qsl(self.url.partition("?")[2])]
        values = [value.removeprefix("Bearer ") for name, value in pairs if is_secret_name(name)]
        return sorted({v for v in values if len(v) >= _SHORTEST_SECRET}, key=len, reverse=True)
