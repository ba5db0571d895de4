"""Finds or opens a connection for each request."""

import os
import ssl
from collections.abc import Mapping
from urllib.parse import urlsplit

from ...calls.call import Send
from ...http.proxies import proxy_for
from ...processes import PerProcess
from .._client.backend import Broken, Expired
from .._client.pool import Pool
from .._client.tcp import is_network_fault
from .connection import Connection, Route
from .dialer import Dialer
from .exchange import SocketExchange, SocketPool
from .tls import default_context
from .waiting import Waiter


class SocketBackend(Waiter):
    """The part of a `Backend` that is the same on every framework."""

    exchange_type = SocketExchange

    def __init__(self, tls: ssl.SSLContext | None, env: Mapping[str, str] | None) -> None:
        self.closed = False
        self._tls = tls
        self._env = os.environ if env is None else env
        self._pools: PerProcess[SocketPool] = PerProcess(Pool, _close_copies)
        self._dialers = PerProcess(Dialer)

    async def open(self, send: Send) -> SocketExchange:
        """Lend the request a connection, kept or new. Raises `Expired` or `Broken`."""
        route = self._route(send.request.url)
        try:
            kept = self._reuse(route, fresh=send.fresh)
            return kept or await self._connect(route, send.connect_by)
        except Expired:
            raise Expired(connecting=True) from None
        except (OSError, UnicodeError) as error:  # the second is for a name that DNS cannot spell
            if isinstance(error, UnicodeError) or is_network_fault(error):
                raise Broken(error) from None
            raise

    async def close(self) -> None:
        """Hang up on every connection of this process, whether it is idle or in use."""
        pool = self._pools.get()
        self.closed = pool.closed = True
        for exchange in pool.busy.copy():
            _abort(exchange)
        for connection in pool.take_each():
            connection.close()

    def _route(self, url: str) -> Route:
        parts = urlsplit(url)
        host = parts.hostname or ""
        port = parts.port or (443 if parts.scheme == "https" else 80)
        return Route(parts.scheme, host, port, proxy_for(parts.scheme, host, port, self._env))

    def _reuse(self, route: Route, *, fresh: bool) -> SocketExchange | None:
        """Take an idle connection that fits, and close the unfit ones that come before it.

        With `fresh`, all are closed: whatever forgot one has probably forgotten the rest.
        """
        pool = self._pools.get()
        for connection in pool.take_each():
            if not fresh and connection.can_serve(route):
                return self.exchange_type(connection, pool, self)
            connection.close()
        return None

    async def _connect(self, route: Route, deadline: float) -> SocketExchange:
        peer = route.proxy or route
        sock = await self._dialers.get().connect(peer.host, peer.port, self, deadline)
        exchange = self.exchange_type(Connection(sock, route), self._pools.get(), self)
        if route.scheme == "https":
            try:
                await exchange.secure(self._tls or default_context(), deadline)
            except BaseException:
                _abort(exchange)
                raise
        return exchange


def _abort(exchange: SocketExchange) -> None:
    exchange.stop_watching()
    exchange.end(reuse=False)


def _close_copies(inherited: SocketPool) -> None:
    """Close a child's copies of its parent's sockets. Shutting them down would cut the parent."""
    busy = [exchange.connection for exchange in inherited.busy]
    for connection in (*busy, *inherited.take_each()):
        connection.socket.close()
