"""Waiting for sockets on an asyncio event loop.

A stream spends its life in one cycle, so only that is made quick. `_Exchange.receive` returns a
future; the loop calls `_on_readable`, which reads the socket into the parser and completes the
future; the caller's task wakes, takes the bytes, and calls `receive` again. Nothing is registered
or unregistered on the way round.

Every other wait, as for a connection or a handshake, is `AsyncioBackend.wait_for_sockets`, which
registers its sockets each time.
"""

import asyncio
import concurrent.futures
import contextlib
import functools
import math
import time
from collections.abc import Awaitable, Callable, Sequence
from socket import socket
from typing import Any

from .._client.backend import Expired, Job, without_exception_groups
from .._client.threads import invoke_with, start_thread
from .backend import SocketBackend
from .exchange import SocketExchange
from .waiting import LONGEST_WAIT, ready_sockets

_THREAD_WAIT_SECONDS = 1.0


class _Exchange(SocketExchange):
    """Keeps its socket and one timer registered with the loop from one read to the next.

    Registering them for each read would cost more than all else that is done for an event. The
    socket is given up when bytes come that nobody is waiting for, so a slow consumer slows the
    server. The timer is left to fire, and is set again if the deadline has moved by then.

    The callbacks only complete a future. The caller's code runs in its own task, never in them.
    """

    resumable_after = (asyncio.CancelledError,)

    _loop: asyncio.AbstractEventLoop | None = None
    """The loop that is watching the socket, and so is using the lease."""
    _may_miss_a_reset = False
    """uvloop reports a reset once and then stops watching, even if bytes were still unread."""
    _arrival: asyncio.Future[None] | None = None
    _timer: asyncio.TimerHandle | None = None
    _timer_at = math.inf
    _deadline = math.inf

    def receive(self, deadline: float) -> Awaitable[None]:
        loop = asyncio.get_running_loop()
        if loop is not self._loop and not self._watch(loop):
            return super().receive(deadline)
        if self._may_miss_a_reset and self.connection.receive(self.parser):
            return asyncio.sleep(0)
        self._deadline = deadline
        if deadline < self._timer_at:
            self._set_timer(loop)
        arrival = self._arrival = loop.create_future()
        return arrival

    def stop_watching(self) -> None:
        loop = self._loop
        # No other thread may touch an open loop. Ending the lease wakes it, and it stops itself.
        if loop is None or not (loop.is_closed() or loop is _running_loop()):
            return
        self._loop = None
        if not loop.is_closed():
            loop.remove_reader(self.connection.socket.fileno())
            self._clear_timer()
            self._wake()
        self._timer, self._timer_at = None, math.inf
        self.end_use()

    def hang_up(self) -> None:
        # A finalizer can run in the midst of the loop's own work, so an open loop is left alone.
        if self._loop is not None and self._loop.is_closed():
            self.stop_watching()
        super().hang_up()

    def _watch(self, loop: asyncio.AbstractEventLoop) -> bool:
        """Register the socket with the loop. Returns false if this kind of loop cannot do that."""
        self.stop_watching()
        if self._loop is not None:
            raise RuntimeError("this stream is being read in another event loop")
        self.begin_use()
        try:
            loop.add_reader(self.connection.socket.fileno(), self._on_readable)
        except NotImplementedError:
            self.end_use()
            return False
        self._loop = loop
        self._may_miss_a_reset = not isinstance(loop, asyncio.BaseEventLoop)
        return True

    def _on_readable(self) -> None:
        arrival = self._arrival
        if arrival is None or arrival.done():
            self.stop_watching()
        elif self.connection.receive(self.parser):
            arrival.set_result(None)

    def _wake(self) -> None:
        if self._arrival is not None and not self._arrival.done():
            self._arrival.set_result(None)

    def _set_timer(self, loop: asyncio.AbstractEventLoop) -> None:
        self._clear_timer()
        now = time.monotonic()
        self._timer_at = min(self._deadline, now + LONGEST_WAIT)
        self._timer = loop.call_later(self._timer_at - now, self._on_timer, loop)

    def _clear_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._timer, self._timer_at = None, math.inf

    def _on_timer(self, loop: asyncio.AbstractEventLoop) -> None:
        is_due = self._deadline <= self._timer_at
        self._clear_timer()
        arrival = self._arrival
        if arrival is None or arrival.done():
            return
        if not is_due:
            self._set_timer(loop)
        elif self.connection.receive(self.parser):  # it was the loop that was late, not the server
            arrival.set_result(None)
        else:
            arrival.set_exception(Expired())


class AsyncioBackend(SocketBackend):
    """The I/O of a client on asyncio. It keeps nothing from a loop, so that any may use it."""

    exchange_type = _Exchange
    now = staticmethod(time.monotonic)

    async def wait_for_sockets(
        self, readable: Sequence[socket], writable: Sequence[socket], deadline: float
    ) -> bool:
        loop, ready = asyncio.get_running_loop(), asyncio.Event()
        with contextlib.ExitStack() as watching:
            try:
                for sock in readable:
                    loop.add_reader(sock.fileno(), ready.set)
                    watching.callback(loop.remove_reader, sock.fileno())
                for sock in writable:
                    loop.add_writer(sock.fileno(), ready.set)
                    watching.callback(loop.remove_writer, sock.fileno())
            except NotImplementedError:
                return await _wait_in_threads(readable, writable, deadline)
            return await _is_set_by(ready, deadline)

    async def wait_for_thread(
        self, future: concurrent.futures.Future[Any], deadline: float
    ) -> bool:
        loop, done = asyncio.get_running_loop(), asyncio.Event()

        def report(_: object) -> None:
            with contextlib.suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(done.set)

        future.add_done_callback(report)
        return await _is_set_by(done, deadline)

    async def sleep_until(self, deadline: float) -> None:
        await asyncio.sleep(deadline - self.now())

    async def run_together(self, jobs: Sequence[Job]) -> None:
        with without_exception_groups():
            async with asyncio.TaskGroup() as group:
                for job in jobs:
                    group.create_task(job())

    async def invoke(self, function: Callable[[], Any]) -> Any:
        # Not in the default executor, where a few slow tools would hold up all its other work.
        return await invoke_with(_in_thread, function)


def _in_thread(function: Callable[[], Any]) -> Awaitable[Any]:
    return asyncio.wrap_future(start_thread(function, daemon=False))


async def _wait_in_threads(
    readable: Sequence[socket], writable: Sequence[socket], deadline: float
) -> bool:
    """For a loop that cannot watch sockets, such as the default one on Windows."""
    while True:
        # In short turns, since a thread goes on waiting after its task is cancelled.
        until = min(deadline, time.monotonic() + _THREAD_WAIT_SECONDS)
        if await _in_thread(functools.partial(ready_sockets, readable, writable, until)):
            return True
        if until == deadline:
            return False


async def _is_set_by(event: asyncio.Event, deadline: float) -> bool:
    seconds = None if deadline == math.inf else deadline - time.monotonic()
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


def _running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None
