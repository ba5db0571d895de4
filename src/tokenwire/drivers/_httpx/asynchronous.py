"""The backend on an async httpx client, for asyncio or trio."""

import asyncio
import contextlib
import functools
import threading
import weakref
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from typing import Any, TypeVar

import anyio
import anyio.lowlevel
import anyio.to_thread
import attrs

from ...calls.call import Send
from ...processes import PerProcess
from .._client.backend import DRAIN_SECONDS, Expired, Job, without_exception_groups
from .._client.lease import closed_here
from .._client.pool import Pool
from .._client.threads import invoke_with
from .backend import Connection, HttpxBackend, HttpxExchange, HttpxPool

T = TypeVar("T")

_USERS: weakref.WeakKeyDictionary[Any, list[tuple[object, HttpxPool]]] = weakref.WeakKeyDictionary()
"""For each httpx client that a caller has brought, the loops and pools that it is serving."""


class _Exchange(HttpxExchange):
    """As with a `Lease`, closing it under a task interrupts that task, which then closes it."""

    _chunks: AsyncGenerator[bytes, None]
    _wait: anyio.CancelScope | None = None
    """Around the task that is inside httpx, if one is."""
    _closed = False

    async def start(self, send: Send) -> None:
        plain_stream: Any = None

        async def on_step(name: str, details: dict[str, Any]) -> None:
            nonlocal plain_stream
            self._trace.step(name, details)
            if self._wait is not None and not self.status:
                self._wait.deadline = send.connect_by if self._trace.connecting else send.deadline
            if name.endswith("connect_tcp.complete"):
                plain_stream = details["return_value"]
            elif name.endswith("start_tls.failed") and plain_stream is not None:
                with anyio.CancelScope(shield=True):  # httpcore leaves it open when cancelled
                    await plain_stream.aclose()

        async def get_head() -> None:
            request = self._build(send, anyio.current_time(), None, on_step)
            client = self._connection.client
            self._responded(await client.send(request, stream=True, follow_redirects=False))
            self._chunks = self._response.aiter_bytes()

        await self._in_httpx(get_head, send.deadline)

    async def read(self, deadline: float) -> bytes | None:
        return self._checked(await self._in_httpx(lambda: anext(self._chunks, None), deadline))

    async def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        self._trace.cut()  # closing is not enough while a forked child has a copy of the socket
        if self._wait is None:
            await self._release()
        else:
            self._wait.cancel()

    async def _in_httpx(self, action: Callable[[], Awaitable[T]], deadline: float) -> T:
        if self._closed:
            raise closed_here()
        self._wait = anyio.CancelScope(deadline=deadline)
        try:
            with self._wait:
                return await action()
        except self._errors as error:
            raise self._fault(error) from None
        finally:
            self._wait = None
            if self._closed:
                await self._release()
        raise Expired(connecting=self._trace.connecting and anyio.current_time() < deadline)

    async def _release(self) -> None:
        async with contextlib.AsyncExitStack() as cleanup:  # each step runs, even if cancelled
            for connection in self._leave_pool(reuse=self._body_ended):
                cleanup.push_async_callback(_close_connection, connection)
            if self._response is None:
                return
            cleanup.enter_context(anyio.CancelScope(shield=True))
            await self._response.aclose()
            # httpx nests generators, which finish cleanly only by running into the closed response.
            with anyio.move_on_after(DRAIN_SECONDS), contextlib.suppress(Exception):
                async for _ in self._chunks:
                    await anyio.lowlevel.checkpoint()


async def _close_connection(connection: Connection) -> None:
    with anyio.CancelScope(shield=True):
        await connection.client.aclose()


@attrs.define
class _Loops:
    """httpx ties a connection to the event loop that opened it, so each loop has its own pool."""

    lock: threading.Lock = attrs.field(factory=threading.Lock)
    pools: dict[object, HttpxPool] = attrs.field(factory=dict)
    closers: dict[object, AsyncGenerator[None, None]] = attrs.field(factory=dict)

    def forget_ended(self) -> None:
        for loop, pool in list(self.pools.items()):
            if _has_ended(loop, pool):
                del self.pools[loop], self.closers[loop]


class AsyncHttpxBackend(HttpxBackend):
    """Each event loop has a pool, which is closed when that loop ends."""

    client_kind = "AsyncClient"
    exchange_type = _Exchange
    now = staticmethod(anyio.current_time)
    _close_connection = staticmethod(_close_connection)

    def __init__(self, client: Any) -> None:
        super().__init__(client)
        self._loops = PerProcess(_Loops)

    async def sleep_until(self, deadline: float) -> None:
        await anyio.sleep_until(deadline)

    async def run_together(self, jobs: Sequence[Job]) -> None:
        with without_exception_groups():
            async with anyio.create_task_group() as group:
                for job in jobs:
                    group.start_soon(job)

    async def invoke(self, function: Callable[[], Any]) -> Any:
        # With the shared limiter, 40 slow tools would hold up every other use of a thread.
        in_thread = functools.partial(
            anyio.to_thread.run_sync, abandon_on_cancel=True, limiter=anyio.CapacityLimiter(1)
        )
        return await invoke_with(in_thread, function)

    async def close(self) -> None:
        self.closed = True
        loops = self._loops.get()
        with loops.lock:
            pools, closers = loops.pools, loops.closers
            loops.pools, loops.closers = {}, {}
        for pool in pools.values():
            pool.closed = True
            for exchange in pool.busy.copy():
                exchange.hang_up()
        # The other closers are dropped here, upon which each is run by its own loop.
        closer = closers.get(_running_loop())
        if closer is not None:
            await closer.aclose()

    async def _pool(self) -> HttpxPool:
        loops, loop = self._loops.get(), _running_loop()
        with loops.lock:
            if loop in loops.pools:
                return loops.pools[loop]
            loops.forget_ended()
            pool: HttpxPool = Pool()
            if self._theirs is not None:
                _claim(self._theirs, loop, pool)
            closer = self._close_at_the_end(pool)
            loops.pools[loop], loops.closers[loop] = pool, closer
        await anext(closer)
        return pool

    @classmethod
    async def _close_at_the_end(cls, pool: HttpxPool) -> AsyncGenerator[None, None]:
        """The one hook at a loop's end is that it closes its async generators (PEP 525)."""
        try:
            yield
        finally:
            await cls._close_pool(pool)


def _claim(client: Any, loop: object, pool: HttpxPool) -> None:
    """Refuse a caller's client to a second loop. Claiming comes first, so two cannot both pass."""
    users = _USERS.setdefault(client, [])
    users.append((loop, pool))
    for user in users.copy():
        if _has_ended(*user):
            with contextlib.suppress(ValueError):
                users.remove(user)
        elif user[0] is not loop:
            pool.closed = True
            raise RuntimeError(
                "this httpx client is in use by another event loop, which owns its "
                "connections: give each loop its own, or leave out client="
            )


def _has_ended(loop: object, pool: HttpxPool) -> bool:
    return pool.closed or (isinstance(loop, asyncio.AbstractEventLoop) and loop.is_closed())


def _running_loop() -> object:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return anyio.lowlevel.current_token()
