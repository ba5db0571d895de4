"""A client for asyncio, straight on sockets."""

import asyncio
import math
import socket
import ssl
import time
from collections.abc import AsyncIterable, Awaitable, Callable, Mapping
from typing import Any, Unpack, cast

from ..calls.provider import Provider
from ..codec.decoder import Chunk, Decoder
from ..extras import needs_extra
from . import decoding
from .backend import invoke_with
from .client import BaseClient, ClientOptions
from .wakeup import Wakeup

with needs_extra("asyncio"):
    import aiohappyeyeballs

    from .sockets import READ_BYTES, Connection, Pool, Route

__all__ = ["Client", "decode_stream"]

_MAX_UNREAD_BYTES = 2 * READ_BYTES


class Client(BaseClient):
    """Calls one provider over HTTP/1.1, and keeps connections for the next call.

    Args:
        tls: replaces the default context, which verifies against the system's certificates.
        env: where the proxy variables are read; `os.environ` by default.
    """

    def __init__(
        self,
        provider: Provider,
        *,
        tls: ssl.SSLContext | None = None,
        env: Mapping[str, str] | None = None,
        **options: Unpack[ClientOptions],
    ) -> None:
        super().__init__(provider, _Backend(tls, env), options)


def decode_stream(
    decoder: Decoder | str, source: asyncio.StreamReader | AsyncIterable[Chunk]
) -> decoding.DecodedStream:
    """Decode a body that you already have, with a decoder or a dialect's name."""
    # Iterating a reader, asyncio's or aiohttp's, would go by lines and refuse a long one.
    read = getattr(source, "read", None) if hasattr(source, "at_eof") else None
    if read is None:
        return decoding.decode_stream(decoder, source)

    async def read_some() -> bytes | None:
        return await read(READ_BYTES) or None

    return decoding.DecodedStream(decoder, read_some)


class _Connection(Connection, asyncio.BufferedProtocol):
    """One timer serves many reads: it is left to fire, and is then set again if it was early."""

    pool: "_Backend"

    def __init__(self, pool: Pool, route: Route) -> None:
        super().__init__(pool, route)
        self._loop = asyncio.get_running_loop()
        self._buffer = self.pool.buffer
        self._transport: asyncio.Transport | None = None
        self._waiter: Wakeup | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._timer_at = self._deadline = math.inf
        self._unread = 0
        self._paused = False

    async def connect(self, host: str, port: int, deadline: float) -> None:
        async with asyncio.timeout(deadline - time.monotonic()):
            # asyncio can race the addresses itself, but then leaks a socket if it is cancelled.
            addresses = await self._loop.getaddrinfo(host, port, type=socket.SOCK_STREAM)
            winner = await aiohappyeyeballs.start_connection(addresses, happy_eyeballs_delay=0.25)
            await self._loop.create_connection(lambda: self, sock=winner)

    async def start_tls(self, context: ssl.SSLContext, host: str, deadline: float) -> None:
        assert self._transport is not None
        async with asyncio.timeout(deadline - time.monotonic()):
            self._transport = await self._loop.start_tls(
                self._transport, self, context, server_hostname=host
            )

    async def send(self, data: bytes, deadline: float) -> None:
        if self._transport is not None:
            self._transport.write(data)

    def receive(self, deadline: float) -> Awaitable[object]:
        self._unread = 0
        self._deadline = deadline
        if deadline < self._timer_at:
            self._set_timer()
        if self._paused and self._transport is not None:
            self._paused = False
            self._transport.resume_reading()
        waiter = self._waiter = Wakeup(loop=self._loop)
        return waiter

    def fileno(self) -> int:
        found = self._transport.get_extra_info("socket") if self._transport else None
        return -1 if found is None else int(found.fileno())

    def is_quiet(self) -> bool:
        # A client may outlive one `asyncio.run`, but its connections cannot.
        return self._loop is asyncio.get_running_loop() and super().is_quiet()

    def abort(self) -> None:
        self._stop_timer()
        if self._transport is not None and not self._loop.is_closed():
            self._transport.abort()
        self._transport = None
        self._wake()

    async def close(self) -> None:
        self._stop_timer()
        # The server may have answered before it had read the whole request.
        if self._transport is None or self._transport.get_write_buffer_size():
            self.parser.reusable = False
        await super().close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._buffer

    def buffer_updated(self, nbytes: int) -> None:
        self.parser.feed(self._buffer[:nbytes])
        waiter = self._waiter
        if waiter is not None:
            self._waiter = None
            if not waiter.done():
                waiter.resume_now()
                return
        self._unread += nbytes
        if self._unread > _MAX_UNREAD_BYTES and not self._paused and self._transport is not None:
            self._paused = True
            self._transport.pause_reading()

    def connection_lost(self, error: Exception | None) -> None:
        self._transport = None
        if error is None:
            self.parser.eof()
        else:
            self.parser.fail(error if isinstance(error, OSError) else ConnectionError(error))
        self._wake()

    def _wake(self, error: Exception | None = None) -> None:
        waiter, self._waiter = self._waiter, None
        if waiter is not None and not waiter.done():
            waiter.resume_soon(error)

    def _set_timer(self) -> None:
        self._stop_timer()
        self._timer_at = self._deadline
        self._timer = self._loop.call_later(self._deadline - time.monotonic(), self._on_timer)

    def _stop_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._timer, self._timer_at = None, math.inf

    def _on_timer(self) -> None:
        is_due = self._deadline <= self._timer_at
        self._stop_timer()
        if is_due:
            self._wake(TimeoutError())
        elif self._waiter is not None:
            self._set_timer()


class _Backend(Pool):
    connection_type = _Connection

    def __init__(self, tls: ssl.SSLContext | None, env: Mapping[str, str] | None) -> None:
        super().__init__(time.monotonic, tls, env)
        # Each read is parsed before the next begins, so all connections can share one buffer.
        self.buffer = memoryview(bytearray(READ_BYTES))

    async def sleep_until(self, deadline: float) -> None:
        await asyncio.sleep(deadline - self.now())

    async def invoke(self, function: Callable[[], Any]) -> Any:
        return await invoke_with(asyncio.to_thread, function)

    async def close(self) -> None:
        await super().close()
        await asyncio.sleep(0)  # an aborted transport closes its socket on the loop's next turn
