"""Which proxy the environment asks for."""

import base64
import ipaddress
from collections.abc import Mapping
from urllib.parse import unquote, urlsplit

import attrs

from ..model.errors import RequestError
from .hosts import address_of


@attrs.frozen
class Proxy:
    """An HTTP proxy, and the login for it."""

    host: str
    port: int
    authorization: str | None = attrs.field(default=None, repr=False)

    @property
    def headers(self) -> dict[str, str]:
        """The headers that are meant for the proxy itself."""
        return {"proxy-authorization": self.authorization} if self.authorization else {}


def proxy_for(scheme: str, host: str, port: int, env: Mapping[str, str]) -> Proxy | None:
    """The proxy for an origin. One that we cannot use is an error, never a direct connection."""
    name = next((name for name in (f"{scheme}_proxy", "all_proxy") if _variable(env, name)), None)
    if name is None:
        return None
    if any(_covers(entry, host, port) for entry in _variable(env, "no_proxy").split(",")):
        return None
    value = _variable(env, name)
    try:
        url = urlsplit(value if "://" in value else f"http://{value}")
        if url.scheme != "http" or not url.hostname:
            raise ValueError
        port = url.port or 80
    except ValueError:
        raise RequestError(
            f"{name.upper()} is not an http:// proxy, which is all that the socket drivers take: "
            f"use tokenwire.drivers.httpx, or add {host} to NO_PROXY"
        ) from None
    if url.username is None:
        return Proxy(url.hostname, port)
    login = f"{unquote(url.username)}:{unquote(url.password or '')}"
    return Proxy(url.hostname, port, f"Basic {base64.b64encode(login.encode()).decode()}")


def _variable(env: Mapping[str, str], name: str) -> str:
    return (env.get(name) or env.get(name.upper()) or "").strip()


def _covers(entry: str, host: str, port: int) -> bool:
    """Whether a NO_PROXY entry names this host, a domain above it, or its network."""
    entry = entry.strip().lower()
    if entry.count(":") == 1 or "]:" in entry:
        entry, _, wanted = entry.rpartition(":")
        if wanted != str(port):
            return False
    if entry == "*":
        return True
    address = address_of(host)
    if address is None:
        domain = entry.lstrip("*.")
        return bool(domain) and f".{host}".endswith(f".{domain}")
    try:
        return address in ipaddress.ip_network(entry.strip("[]"), strict=False)
    except ValueError:
        return False
