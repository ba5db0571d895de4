"""A client for trio, straight on sockets."""

import contextlib
import functools
import ssl
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import Future
from socket import socket
from typing import Any, Unpack

from ..extras import needs_extra
from ..providers.provider import Provider
from ._client.backend import Job, without_exception_groups
from ._client.client import BaseClient, ClientOptions
from ._client.decoding import DecodedStream, decode_stream
from ._client.run import AsyncRun
from ._client.stream import AsyncStream
from ._client.threads import invoke_with

with needs_extra("trio"):
    import trio

    from ._sockets.backend import SocketBackend
    from ._sockets.exchange import SocketExchange

__all__ = ["AsyncRun", "AsyncStream", "Client", "DecodedStream", "decode_stream"]


class Client(BaseClient):
    """Calls a provider from trio. Use it with ``async with``, for many calls.

    It has the arguments and the connections of `tokenwire.drivers.blocking.Client`.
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


class _Exchange(SocketExchange):
    resumable_after = (trio.Cancelled,)


class _Backend(SocketBackend):
    exchange_type = _Exchange
    now = staticmethod(trio.current_time)

    async def wait_for_sockets(
        self, readable: Sequence[socket], writable: Sequence[socket], deadline: float
    ) -> bool:
        waits = [(trio.lowlevel.wait_readable, sock) for sock in readable]
        waits += [(trio.lowlevel.wait_writable, sock) for sock in writable]
        with trio.CancelScope(deadline=deadline) as scope:
            await _first_of(waits)
        return not scope.cancelled_caught

    async def wait_for_thread(self, future: Future[Any], deadline: float) -> bool:
        done, token = trio.Event(), trio.lowlevel.current_trio_token()

        def report(_: object) -> None:
            with contextlib.suppress(trio.RunFinishedError):
                token.run_sync_soon(done.set)

        future.add_done_callback(report)
        with trio.CancelScope(deadline=deadline):
            await done.wait()
        return future.done()

    async def sleep_until(self, deadline: float) -> None:
        await trio.sleep_until(deadline)

    async def run_together(self, jobs: Sequence[Job]) -> None:
        with without_exception_groups():
            async with trio.open_nursery() as group:
                for job in jobs:
                    group.start_soon(job)

    async def invoke(self, function: Callable[[], Any]) -> Any:
        # With trio's shared limiter, 40 slow tools would hold up every other use of a thread.
        in_thread = functools.partial(
            trio.to_thread.run_sync, abandon_on_cancel=True, limiter=trio.CapacityLimiter(1)
        )
        return await invoke_with(in_thread, function)


async def _first_of(waits: Sequence[tuple[Callable[[socket], Awaitable[None]], socket]]) -> None:
    if len(waits) == 1:  # as for each read, where a nursery would double the cost
        wait, sock = waits[0]
        await wait(sock)
        return

    async def wait_and_end(wait: Callable[[socket], Awaitable[None]], sock: socket) -> None:
        await wait(sock)
        nursery.cancel_scope.cancel()

    async with trio.open_nursery() as nursery:
        for wait, sock in waits:
            nursery.start_soon(wait_and_end, wait, sock)
