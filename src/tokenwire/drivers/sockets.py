"""What the asyncio and trio drivers share: the pool, proxies, TLS, and one exchange."""

import contextlib
import functools
import os
import selectors
import ssl
from collections.abc import Awaitable, Callable, Mapping
from typing import TypeAlias
from urllib.parse import urlsplit

from ..calls.call import Send
from ..calls.http11 import HTTPError, ResponseParser, connect_bytes, request_bytes
from ..calls.proxies import Proxy, proxy_for
from .backend import Broken, Expired

Route: TypeAlias = tuple[str, str, int, Proxy | None]
"""A scheme, host and port, and the proxy on the way there."""

READ_BYTES = 64 * 1024
# An epoll object would cost three more system calls for one look at one socket.
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)
_MAX_IDLE = 100
_IDLE_SECONDS = 30.0  # under the 60 s after which common load balancers drop a connection unsaid


class Connection:
    """One socket, and the exchange that it is on. A framework supplies the I/O."""

    multiplexed = False

    def __init__(self, pool: "Pool", route: Route) -> None:
        self.pool = pool
        self.route = route
        self.parser = ResponseParser()
        self.idle_since = 0.0

    async def connect(self, host: str, port: int, deadline: float) -> None:
        raise NotImplementedError

    async def start_tls(self, context: ssl.SSLContext, host: str, deadline: float) -> None:
        raise NotImplementedError

    async def send(self, data: bytes, deadline: float) -> None:
        raise NotImplementedError

    def receive(self, deadline: float) -> Awaitable[object]:
        """Wait until the parser has been given something more, or raise `TimeoutError`."""
        raise NotImplementedError

    def fileno(self) -> int:
        raise NotImplementedError

    def abort(self) -> None:
        raise NotImplementedError

    @property
    def status(self) -> int:
        return self.parser.status

    @property
    def headers(self) -> list[tuple[bytes, bytes]]:
        return self.parser.headers

    async def request(self, data: bytes, deadline: float) -> None:
        """Send a request, and wait for the head of its response."""
        parser = self.parser
        await self.send(data, deadline)
        while not parser.status:
            if parser.error is not None:
                raise parser.error
            await self.receive(deadline)

    async def read(self, deadline: float) -> bytes | None:
        parser = self.parser
        try:
            while not parser.body:
                if parser.complete:
                    return None
                if parser.error is not None:
                    raise Broken(parser.error)
                await self.receive(deadline)
            return parser.take()
        except TimeoutError:
            raise Expired from None
        except HTTPError as error:
            raise Broken(error) from None

    async def close(self) -> None:
        self.pool.release(self)

    def hang_up(self) -> None:
        with contextlib.suppress(RuntimeError):  # its event loop has ended
            self.pool.drop(self)

    def is_quiet(self) -> bool:
        """An idle connection with anything to read has been closed by the server."""
        if not self.parser.reusable or self.fileno() < 0:
            return False
        with _Selector() as selector:
            selector.register(self.fileno(), selectors.EVENT_READ)
            return not selector.select(0)


class Pool:
    """The part of a backend that opens and keeps connections."""

    connection_type: type[Connection]

    def __init__(
        self, now: Callable[[], float], tls: ssl.SSLContext | None, env: Mapping[str, str] | None
    ) -> None:
        self.now = now
        self._tls = tls
        self._env = os.environ if env is None else env
        self._idle: list[Connection] = []
        self._busy: set[Connection] = set()
        self.closed = False

    async def open(self, send: Send) -> Connection:
        url = urlsplit(send.request.url)
        secure = url.scheme == "https"
        origin = (url.scheme, url.hostname or "", url.port or (443 if secure else 80))
        proxy = proxy_for(*origin, self._env)
        route = (*origin, proxy)
        connection = self._reuse(route)
        reused = connection is not None
        connecting = not reused
        connection = connection or self.connection_type(self, route)
        self._busy.add(connection)
        try:
            if connecting:
                await self._connect(connection, send.connect_by)
                connecting = False
            await connection.request(
                request_bytes(send.request, None if secure else proxy), send.deadline
            )
        except BaseException as error:
            self.drop(connection)
            if isinstance(error, TimeoutError) and error.errno is None:
                raise Expired(connecting=connecting) from None
            if isinstance(error, OSError | UnicodeError):
                raise Broken(error, stale=reused) from None
            raise
        return connection

    def release(self, connection: Connection) -> None:
        if self.closed or not connection.parser.reusable:
            self.drop(connection)
            return
        self._busy.discard(connection)
        connection.idle_since = self.now()
        self._idle.append(connection)
        if len(self._idle) > _MAX_IDLE:
            self._idle.pop(0).abort()

    async def close(self) -> None:
        self.closed = True
        for connection in (*self._idle, *self._busy):
            self.drop(connection)
        self._idle.clear()

    def drop(self, connection: Connection) -> None:
        self._busy.discard(connection)
        connection.parser.fail(HTTPError("the connection was closed here"))
        connection.abort()

    def _reuse(self, route: Route) -> Connection | None:
        while self._idle:
            connection = self._idle.pop()
            fresh = self.now() - connection.idle_since < _IDLE_SECONDS
            if fresh and connection.route == route and connection.is_quiet():
                connection.parser = ResponseParser()
                return connection
            self.drop(connection)
        return None

    async def _connect(self, connection: Connection, deadline: float) -> None:
        scheme, host, port, proxy = connection.route
        await connection.connect(*((proxy.host, proxy.port) if proxy else (host, port)), deadline)
        if scheme != "https":
            return
        if proxy is not None:
            await connection.request(connect_bytes(host, port, proxy), deadline)
            if not 200 <= (status := connection.status) < 300:
                fault = ConnectionError if status >= 500 else PermissionError
                raise fault(f"the proxy at {proxy.host} answered CONNECT with status {status}")
            connection.parser = ResponseParser()
        await connection.start_tls(self._tls or _default_tls(), host, deadline)


@functools.cache
def _default_tls() -> ssl.SSLContext:
    context = ssl.create_default_context()
    context.set_alpn_protocols(["http/1.1"])
    return context
