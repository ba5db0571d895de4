"""A client for programs with no event loop, straight on sockets."""

import contextlib
import ssl
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from socket import socket
from typing import Any, Unpack

from ..extras import needs_extra
from ..providers.provider import Provider
from ._client.backend import Expired
from ._client.client import BaseClient, ClientOptions
from ._client.sync import BlockingBackend, BlockingClient, Run, Stream
from ._client.threads import is_done_by
from ._sockets.waiting import LONGEST_WAIT, ready_sockets

with needs_extra("blocking"):
    from ._sockets.backend import SocketBackend
    from ._sockets.exchange import SocketExchange

__all__ = ["Client", "Run", "Stream"]


class Client(BlockingClient):
    """Calls a provider with no event loop. Use it with ``with``, for many calls.

    Any number of threads may share it, and it sets no limit on calls at once. A forked child opens
    connections of its own, and closing the client there leaves the parent's alone.

    It speaks HTTP/1.1, and keeps up to 100 idle connections for 30 s each. One that the server has
    closed is dropped before use. TCP keep-alive probes start after 60 s of silence, so that a
    gateway does not forget a connection while the model thinks. IPv6 and IPv4 are raced. A host
    name is looked up in a short-lived thread, since the system's resolver takes no deadline. A call
    starts no other thread.

    It obeys ``HTTPS_PROXY``, ``HTTP_PROXY`` and ``ALL_PROXY``, in either case, with an optional
    ``user:password@``. ``NO_PROXY`` takes host names, domains, addresses and networks, each with an
    optional port, or ``*``. Loopback is not exempt unless it is listed. A SOCKS or https proxy is a
    `~tokenwire.RequestError`, and never a direct connection, so use an httpx client for those.

    Args:
        provider: Where requests go. It is kept as the attribute `provider`.
        tls: Replaces the default context, which verifies against the system's certificates. Pass
            one for your own authority, or for a client certificate.
        env: Where the proxy variables are read, in place of `os.environ`.

    Keyword Args:
        retry: A `~tokenwire.Retry`.
        timeouts: A `~tokenwire.Timeouts`.
        fallbacks: A list of providers to try in turn, when one has failed by its own fault.
        on_retry: A plain function, which is called with each `~tokenwire.Retrying`.
        record: A `~tokenwire.captures.CaptureWriter`, to which each attempt is written.

    Raises:
        TypeError: An option is unknown or of the wrong type.
    """

    def __init__(
        self,
        provider: Provider,
        *,
        tls: ssl.SSLContext | None = None,
        env: Mapping[str, str] | None = None,
        **options: Unpack[ClientOptions],
    ) -> None:
        super().__init__(BaseClient(provider, _Backend(tls, env), options))


class _Exchange(SocketExchange):
    """Lets the socket's own timeout do the waiting, at half the CPU of asking a selector first."""

    _timeout = 0.0

    async def receive(self, deadline: float) -> None:
        try:
            with self:
                while not self._receive_by(deadline):
                    if time.monotonic() >= deadline:
                        raise Expired
        except KeyboardInterrupt:
            self.end_use()
            raise

    def _receive_by(self, deadline: float) -> bool:
        seconds = min(deadline - time.monotonic(), LONGEST_WAIT)
        # Setting a timeout is a system call, so one that is merely early is left alone.
        if not seconds / 4 <= self._timeout <= seconds:
            self._set_timeout(max(seconds * 0.9, 0.0))
        return self.connection.receive(self.parser)

    def stop_watching(self) -> None:
        with contextlib.suppress(OSError):
            self._set_timeout(0.0)

    def _set_timeout(self, seconds: float) -> None:
        if seconds != self._timeout:
            self._timeout = seconds
            self.connection.socket.settimeout(seconds)


class _Backend(BlockingBackend, SocketBackend):
    exchange_type = _Exchange

    async def wait_for_sockets(
        self, readable: Sequence[socket], writable: Sequence[socket], deadline: float
    ) -> bool:
        return bool(ready_sockets(readable, writable, deadline))

    async def wait_for_thread(self, future: Future[Any], deadline: float) -> bool:
        return is_done_by(future, deadline)
