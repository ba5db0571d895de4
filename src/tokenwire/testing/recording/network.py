"""Keeps a test that is being replayed off the network, whichever library it tries to use."""

import contextlib
import functools
import socket
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NoReturn
from unittest import mock
from urllib.parse import urlsplit

from ...http.hosts import address_of


class LiveHosts:
    """The servers that a test really calls, each as "host" or "host:port"."""

    def __init__(self, names: str | Iterable[str]) -> None:
        parts = [urlsplit(f"//{name}") for name in ([names] if isinstance(names, str) else names)]
        if any(part.path or not part.hostname for part in parts):
            raise ValueError('live takes "host" or "host:port", with no scheme or path')
        self._allowed = {(part.hostname, part.port) for part in parts}

    def allow(self, host: str | None, port: int | str | None) -> bool:
        """Whether this is one of them."""
        if isinstance(port, str) and port.isdigit():
            port = int(port)
        return (host, port) in self._allowed or (host, None) in self._allowed

    def allow_url(self, url: str) -> bool:
        """Whether a request is to one of them."""
        parts = urlsplit(url)
        return self.allow(parts.hostname, parts.port or (443 if parts.scheme == "https" else 80))

    def add_addresses(self) -> None:
        """Allow what the names resolve to as well, since that is what a socket connects to."""
        for host, port in list(self._allowed):
            with contextlib.suppress(OSError):  # the app will meet the same error
                found = socket.getaddrinfo(host, port)
                self._allowed.update((str(address[0]), port) for *_, address in found)


@contextlib.contextmanager
def network_closed(live: LiveHosts, fail: Callable[[str], NoReturn]) -> Iterator[None]:
    """Refuse TCP connections and name look-ups, but for those of `live`.

    Loopback is refused too: a local model server or proxy is there.
    """
    live.add_addresses()
    look_up = socket.getaddrinfo

    def refuse(host: str, port: object) -> NoReturn:
        fail(
            f"a replayed test tried to connect to {host!r}, port {port}. Only calls through httpx, "
            "httpx2 and tokenwire's clients are recorded. To allow this one, add it to live="
        )

    def checked_look_up(host: Any, port: Any, *arguments: Any, **options: Any) -> Any:
        name = host.decode() if isinstance(host, bytes) else host
        if _needs_dns(name) and not live.allow(name, port):
            refuse(name, port)
        return look_up(host, port, *arguments, **options)

    def checked(connect: Callable[[socket.socket, Any], Any]) -> Any:
        @functools.wraps(connect)
        def checked_connect(sock: socket.socket, address: Any) -> Any:
            is_ip = sock.family in (socket.AF_INET, socket.AF_INET6)
            # Windows makes an event loop's own socket pair by connecting to loopback.
            if is_ip and not (sys.platform == "win32" and address[0] == "127.0.0.1"):
                if sock.type == socket.SOCK_STREAM and not live.allow(*address[:2]):
                    sock.close()  # its owner expects only an OSError, and may not clean up
                    refuse(*address[:2])
            return connect(sock, address)

        return checked_connect

    with (
        mock.patch.object(socket, "getaddrinfo", checked_look_up),
        mock.patch.object(socket.socket, "connect", checked(socket.socket.connect)),
        mock.patch.object(socket.socket, "connect_ex", checked(socket.socket.connect_ex)),
    ):
        yield


def _needs_dns(host: str | None) -> bool:
    """Other look-ups stay on this machine, and a server makes one to find where to listen."""
    if not host or host in ("localhost", socket.gethostname()):
        return False
    return address_of(host) is None
