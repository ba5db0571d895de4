"""One request and its response, on a connection that is lent for that long."""

import ssl
import time
from collections.abc import Awaitable
from typing import ClassVar, TypeAlias

from ...calls.call import Send
from ...http.http11 import HTTPError, ResponseParser, connect_bytes, request_bytes
from .._client.backend import READ_BYTES, Broken, Expired
from .._client.lease import Lease, closed_here
from .._client.pool import Pool
from .._client.tcp import shut_down
from .connection import Connection
from .tls import TLS
from .waiting import Waiter

SocketPool: TypeAlias = "Pool[Connection, SocketExchange]"


class SocketExchange(Lease):
    """An `Exchange` for any framework. One may override `receive` with a quicker way."""

    multiplexed = False
    resumable_after: ClassVar[tuple[type[BaseException], ...]] = ()

    def __init__(self, connection: Connection, pool: SocketPool, waiter: Waiter) -> None:
        super().__init__()
        self.connection = connection
        self.parser = ResponseParser()
        self._pool = pool
        self._waiter = waiter
        self._reused = connection.idle_since is not None
        self._has_sent = False
        pool.busy.add(self)

    @property
    def status(self) -> int:
        return self.parser.status

    @property
    def headers(self) -> list[tuple[bytes, bytes]]:
        return self.parser.headers

    async def secure(self, context: ssl.SSLContext, deadline: float) -> None:
        """Start TLS on a new connection, through its proxy's tunnel if it has one."""
        _, host, port, proxy = self.connection.route
        if proxy is not None:
            with self:
                self.connection.send(connect_bytes(host, port, proxy))
            await self._wait_for_head(deadline)
            if not 200 <= self.status < 300:
                refusal = f"the proxy at {proxy.host} answered CONNECT with status {self.status}"
                raise Broken(ConnectionError(refusal), permanent=self.status < 500)
            self.parser = ResponseParser()
        self.stop_watching()
        tls = self.connection.tls = TLS(context, host)
        with self:
            received = b""
            while not tls.shake_hands(received):
                received = await self._swap_handshake_bytes(deadline)

    async def start(self, send: Send) -> None:
        """Send the request, and wait for the response's head. Raises `Expired` or `Broken`."""
        if not self._has_sent:  # else the wait was cancelled, and is being taken up again
            self._has_sent = True
            route = self.connection.route
            proxy = None if route.scheme == "https" else route.proxy
            with self:
                self.connection.send(request_bytes(send.request, proxy))
        await self._wait_for_head(send.deadline)

    async def read(self, deadline: float) -> bytes | None:
        """More of the body, or `None` at its end. What came before a fault is given first."""
        parser = self.parser
        while not parser.body:
            if self.ended:  # our own hanging up must not pass for the end of the body
                raise closed_here()
            if parser.complete:
                return None
            if parser.error is not None:
                raise Broken(parser.error)
            await self._move_bytes(deadline)
        try:
            return parser.take()
        except HTTPError as error:
            raise Broken(error) from None

    def receive(self, deadline: float) -> Awaitable[None]:
        """Wait for bytes and give them to the parser, or raise `Expired`."""
        return self._send_and_receive(deadline)

    def stop_watching(self) -> None:
        """Undo whatever `receive` has left in place for its next call."""

    async def close(self) -> None:
        """End the lease. The connection is kept only if both messages went over it whole."""
        self.stop_watching()
        sent_whole = not (self.connection.unsent or self.connection.send_failed)
        self.end(reuse=self.parser.reusable and sent_whole)

    def hang_up(self) -> None:
        self.end(reuse=False)

    def interrupt(self) -> None:
        self._pool.busy.discard(self)
        shut_down(self.connection.socket)

    def release(self, *, reuse: bool) -> None:
        self._pool.busy.discard(self)
        if not reuse:
            self.connection.close()
            return
        self.connection.idle_since = time.monotonic()
        for surplus in self._pool.give_back(self.connection):
            surplus.close()

    async def _wait_for_head(self, deadline: float) -> None:
        parser = self.parser
        while not parser.status:
            if parser.error is not None:
                raise Broken(parser.error, stale=self._reused and not parser.begun)
            await self._move_bytes(deadline)
            # A server that keeps sending interim heads never makes a wait time out.
            if not parser.status and self._waiter.now() >= deadline:
                raise Expired

    def _move_bytes(self, deadline: float) -> Awaitable[None]:
        if self.connection.unsent:
            self.stop_watching()
            return self._send_and_receive(deadline)
        return self.receive(deadline)

    async def _send_and_receive(self, deadline: float) -> None:
        """Do both, since a server may answer before it has read the whole request."""
        with self:
            await self._wait(deadline)
            if self.connection.unsent:
                self.connection.flush()
            self.connection.receive(self.parser)

    async def _swap_handshake_bytes(self, deadline: float) -> bytes:
        self.connection.flush()
        await self._wait(deadline)
        try:
            received = self.connection.socket.recv(READ_BYTES)
        except BlockingIOError:
            return b""
        if not received:
            raise Broken(ConnectionError("the connection closed during the TLS handshake"))
        return received

    async def _wait(self, deadline: float) -> None:
        sockets = [self.connection.socket]
        writable = sockets if self.connection.unsent else []
        if not await self._waiter.wait_for_sockets(sockets, writable, deadline):
            raise Expired
