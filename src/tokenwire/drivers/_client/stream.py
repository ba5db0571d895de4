"""A `Call`, obeyed.

This one class reads the replies of all five clients. `Call` decides and a `Backend` does the I/O,
so what is left here is to survive interruptions: a cancelled wait, Ctrl-C, a close from another
thread, or a fork. `__anext__` does the reads itself, since there is one for each chunk, and leaves
every other action to `_advance`.
"""

import collections
import os
import threading
import time
from collections.abc import Callable
from typing import Self

from ...calls.call import Call, Close, Send, Wait
from ...json.partial import PartialJSON
from ...model.call_events import CallEvent, Retrying
from ...model.message import Message, Usage
from .backend import DRAIN_SECONDS, Backend, Broken, Exchange, Expired
from .log import log_ending, log_retry, log_send

_NAP_SECONDS = 0.25
"""A backoff is slept in parts, so that closing the stream or the client can end it."""


class CallView:
    """What a stream says about its call, at any time."""

    call: Call

    @property
    def partial(self) -> Message:
        """What has arrived, which may be a little ahead of the events taken so far."""
        return self.call.partial

    @property
    def usage(self) -> Usage:
        """The tokens used so far, over all attempts."""
        return self.call.usage

    @property
    def headers(self) -> dict[str, str]:
        """The latest response's headers, with lower-case names. Empty until the first event."""
        return self.call.headers

    def view(self, index: int | None = None, choice: int = 0) -> PartialJSON | None:
        """Return a block's JSON so far, or `None`, as `tokenwire.Decoder.view` does."""
        return None if self.call.decoder is None else self.call.decoder.view(index, choice)


class AsyncStream(CallView):
    """The events of one reply, as an async client's `stream` gives them.

    Use it with ``async with``, then ``async for``. A failed call yields `~tokenwire.Failed`, and
    then raises the same error. Leaving the block closes the connection at once. With no block, that
    waits until Python frees the stream, or on HTTP/2 until the client's next call after that.

    It has one reader at a time, in the process that began it, and any other gets a `RuntimeError`.
    On the asyncio and trio clients, a wait that was cancelled can be taken up again, as when you
    poll with a timeout. After any other interruption, such as Ctrl-C, bytes may be missing, so
    reading on gives a `~tokenwire.TruncatedError` or a retry.

    Attributes:
        call: The `~tokenwire.Call` that it obeys.
    """

    _exchange: Exchange | None = None  # for `__del__`, if Ctrl-C strikes in `__init__`

    def __init__(
        self, backend: Backend, call: Call, on_retry: Callable[[Retrying], object] | None
    ) -> None:
        self.call = call
        self._backend = backend
        self._now = backend.now
        self._on_retry = on_retry
        self._retries_announced = 0
        self._events: collections.deque[CallEvent] = collections.deque()
        self._starting: Send | None = None
        """The request, until the head of its response has come."""
        self._reading: Exchange | None = None
        self._interrupted = False
        """Whether an exception broke into the attempt, so that it cannot be taken up again."""
        self._closed = False
        self._one_reader = threading.Lock()
        self._process: int | None = None
        """The process that sent the request."""

    def __del__(self) -> None:
        # After a `break` with no `with`, the model would go on writing, at the caller's cost.
        if self._exchange is not None and not self._is_inherited():
            self._exchange.hang_up()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *details: object) -> None:
        try:
            is_draining = kind is None and self.call.done and self._exchange is not None
            if is_draining and not (self._is_inherited() or self._one_reader.locked()):
                await self._advance()
        finally:
            await self.aclose()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> CallEvent:
        events = self._events
        if events:
            return events.popleft()
        if self._is_inherited():
            raise RuntimeError(
                "this stream was begun before a fork, so only the parent can read it"
            )
        # Two readers could each take a chunk, and decode them in the wrong order.
        if not self._one_reader.acquire(False):
            raise RuntimeError("another task or thread is already reading this stream")
        try:
            while not events:
                exchange = self._reading
                if exchange is None:
                    await self._advance()
                    continue
                call, now = self.call, self._now
                try:
                    chunk = await exchange.read(call.read_deadline(now()))
                    arrived = call.eof(now()) if chunk is None else call.data(chunk, now())
                except (Expired, Broken) as fault:
                    self._report(fault)
                    continue
                except BaseException as error:
                    # Ctrl-C can strike with a chunk in hand. Reading on would leave a hole.
                    if not isinstance(error, exchange.resumable_after):
                        self._reading, self._interrupted = None, True
                    raise
                if call.reading is None:
                    self._attempt_ended(arrived)
                elif len(arrived) == 1:
                    return arrived[0]
                else:
                    events += arrived
            return events.popleft()
        finally:
            self._one_reader.release()

    def take_waiting(self) -> list[CallEvent]:
        """Take and return the events that have already arrived, without waiting for more."""
        waiting = list(self._events)
        self._events.clear()
        return waiting

    async def result(self) -> Message:
        """Read to the end, close the stream, and return the reply.

        Raises:
            StreamError: The call failed. The error's `partial` is what had arrived.
            RuntimeError: The stream was closed before its end.
        """
        async with self:
            async for _ in self:
                self._events.clear()
        return self.call.result()

    async def aclose(self) -> None:
        """Stop reading and hang up. Another task may do this while one is reading."""
        self._closed = True
        self._events.clear()
        if not self._is_inherited():
            self.call.abandon(self._now())
            await self._let_go()

    def _is_inherited(self) -> bool:
        """Whether this is a forked child's copy, which must leave the connection alone."""
        return self._process is not None and self._process != os.getpid()

    async def _advance(self) -> None:
        """Take one step that is not a read."""
        call, now = self.call, self._now
        if self._interrupted:
            # The request may have gone, so sending it again counts as a retry.
            self._interrupted = False
            self._report(Broken(ConnectionError("the wait for it was interrupted")))
            return
        if self._starting is not None and self._exchange is not None:
            await self._start(self._exchange, self._starting)
            return
        action = None if self._closed else call.next_action(now())
        if isinstance(action, Send):
            self._announce_retries()  # a provider whose key could not be had has been left
            await self._open(action)
        elif isinstance(action, Close):
            try:
                exchange = self._exchange
                if action.reusable and exchange is not None and not exchange.multiplexed:
                    deadline = now() + DRAIN_SECONDS
                    while await exchange.read(deadline) is not None and now() < deadline:
                        pass
            except (Expired, Broken):
                pass
            finally:
                await self._let_go()
        elif isinstance(action, Wait):
            self._check_client()
            await self._backend.sleep_until(min(action.until, now() + _NAP_SECONDS))
        else:
            if action is not None:
                call.result()
            raise StopAsyncIteration

    async def _open(self, send: Send) -> None:
        self._check_client()
        self._process = os.getpid()
        log_send(self.call, send)
        try:
            self._exchange = await self._backend.open(send)
        except (Expired, Broken) as fault:
            self._report(fault)
            return
        except BaseException:
            self._interrupted = True
            raise
        self._starting = send
        # A close that came while this was connecting has not seen the exchange.
        if self._closed or self._backend.closed:
            await self._let_go()
            self._check_client()

    async def _start(self, exchange: Exchange, send: Send) -> None:
        try:
            await exchange.start(send)
        except (Expired, Broken) as fault:
            await self._let_go()
            self._report(fault)
            return
        except BaseException as error:
            if not isinstance(error, exchange.resumable_after):
                self._interrupted = True
                await self._let_go()
            raise
        self._starting = None
        if not self._closed:
            status, headers = exchange.status, exchange.headers
            self._events += self.call.response(status, headers, self._now(), unix_time=time.time())
            self._reading = exchange

    def _check_client(self) -> None:
        if self._backend.closed:
            raise RuntimeError("the client is closed")

    async def _let_go(self) -> None:
        exchange = self._exchange
        self._exchange = self._starting = self._reading = None
        if exchange is not None:
            await exchange.close()

    def _report(self, fault: Expired | Broken) -> None:
        if self._closed:  # by another task, while this one was reading
            self._reading = None  # a close from another thread can be overtaken by the head
            return
        self._check_client()
        if isinstance(fault, Expired):
            events = self.call.timeout(self._now(), connecting=fault.connecting)
        else:
            events = self.call.failure(
                fault.error, self._now(), permanent=fault.permanent, stale=fault.stale
            )
        self._attempt_ended(events)

    def _attempt_ended(self, events: list[CallEvent]) -> None:
        self._starting = self._reading = None
        self._events += events
        if self._closed:
            return
        if not self.call.done:
            self._announce_retries()
        elif events:
            log_ending(self.call, events[-1])

    def _announce_retries(self) -> None:
        for retry in self.call.retries[self._retries_announced :]:
            self._retries_announced += 1
            self._announce(retry)

    def _announce(self, retry: Retrying) -> None:
        """Tell the log and `on_retry`. A run does this too, when it retries a compacted turn."""
        log_retry(self.call, retry)
        if self._on_retry is not None:
            self._on_retry(retry)
