"""Who may use a gateway. It holds a real key, so by default only programs on this machine may."""

import hmac
import ipaddress
from collections.abc import Mapping
from urllib.parse import parse_qs

from ..http.hosts import address_of
from .answers import Refused

_KEY_HEADERS = ("authorization", "x-api-key", "x-goog-api-key", "api-key")
_ADVICE = "give the gateway a key of its own to serve it"


def keys_shown(path: str, headers: Mapping[str, str]) -> list[str]:
    """What a client sent in each of the places where some dialect's clients put a key."""
    values = [headers[name] for name in _KEY_HEADERS if name in headers]
    values += parse_qs(path.partition("?")[2]).get("key", [])
    return [value[7:] if value[:7].lower() == "bearer " else value for value in values]


def check_key(key: str, path: str, headers: Mapping[str, str]) -> Refused | None:
    """The refusal of a client that did not show the gateway's own key."""
    for shown in keys_shown(path, headers):
        if hmac.compare_digest(shown.strip().encode(errors="replace"), key.encode()):
            return None
    return Refused(401, "invalid API key: this gateway needs its own")


def check_local(
    headers: Mapping[str, str], client: str | None, server: str | None
) -> Refused | None:
    """The refusal of a client that is on another machine, or is a web page.

    `client` and `server` are the addresses at each end of the connection, if they are known.
    """
    if client is not None and address_of(client) is not None and not is_loopback(client):
        return Refused(403, f"the caller is not on this machine: {_ADVICE}")
    # A page can have its own domain resolve to 127.0.0.1, but its requests still name that domain.
    host = headers.get("host", "localhost").lower()
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    if not (is_loopback(name) or name == server):
        return Refused(403, f"the Host is not this machine: {_ADVICE}")
    if headers.get("origin", f"http://{host}").lower() not in (f"http://{host}", f"https://{host}"):
        return Refused(403, f"the request is from a web page: {_ADVICE}")
    return None


def is_loopback(host: str) -> bool:
    """Whether a name or address can only be this machine."""
    address = address_of(host)
    if isinstance(address, ipaddress.IPv6Address):
        address = address.ipv4_mapped or address
    return host == "localhost" if address is None else address.is_loopback
