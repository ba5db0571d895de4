"""The shared client with no event loop.

A blocking backend's coroutines never suspend, so one `send` runs each to its end.
"""

import functools
import inspect
import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any, Self, TypeVar, Unpack

from ...model.call_events import CallEvent, RunDone, RunEvent
from ...model.message import Message
from ...model.request import Request, Turn
from ...tools.functions import Functions
from .backend import Job
from .client import AllRunOptions, BaseClient, CallOptions
from .run import AsyncRun
from .stream import AsyncStream, CallView
from .threads import start_thread

T = TypeVar("T")


def _finish(coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        coroutine.send(None)
    except StopIteration as end:
        result: T = end.value
        return result
    except StopAsyncIteration:
        raise StopIteration from None
    raise AssertionError("a blocking backend suspended")


class BlockingBackend:
    """The part of a `Backend` that is the same for every blocking client."""

    now = staticmethod(time.monotonic)

    async def sleep_until(self, deadline: float) -> None:
        time.sleep(max(deadline - self.now(), 0))  # noqa: ASYNC251 - this backend blocks

    async def run_together(self, jobs: Sequence[Job]) -> None:
        def run(job: Job) -> None:
            _finish(job())

        threads = [start_thread(functools.partial(run, job), daemon=False) for job in jobs]
        for thread in threads:
            thread.result()

    async def invoke(self, function: Callable[[], Any]) -> Any:
        result = function()
        return _run_async(result) if inspect.isawaitable(result) else result


def _run_async(awaitable: Awaitable[T]) -> T:
    import asyncio  # slow to import, and only async tools need it

    async def main() -> T:
        return await awaitable

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:  # as in a notebook, whose loop we are blocking
        return start_thread(lambda: asyncio.run(main()), daemon=False).result()
    return asyncio.run(main())


class Stream(CallView):
    """Use it with `with`, then `for`. A failed call yields `Failed`, then raises."""

    def __init__(self, inner: AsyncStream) -> None:
        self.call = inner.call
        self._inner = inner

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        _finish(self._inner.__aexit__(kind))

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> CallEvent:
        return _finish(self._inner.__anext__())

    def result(self) -> Message:
        """Read to the end, and return the reply or raise its error."""
        return _finish(self._inner.result())

    def close(self) -> None:
        """Stop reading and hang up. Another thread may do this while one is reading."""
        _finish(self._inner.aclose())


class Run:
    """Call `result()` for the `RunDone`, or use it like a stream to see every event."""

    def __init__(self, inner: AsyncRun) -> None:
        self.loop = inner.loop
        self._inner = inner

    @property
    def stream(self) -> CallView | None:
        """The turn that is being read."""
        return self._inner.stream

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> RunEvent:
        return _finish(self._inner.__anext__())

    def steer(self, turn: Turn | str) -> None:
        """Add a turn, to be sent when the current one has ended. See `ToolLoop.steer`."""
        self._inner.steer(turn)

    def result(self) -> RunDone:
        """Run to the end."""
        return _finish(self._inner.result())

    def close(self) -> None:
        _finish(self._inner.aclose())


class BlockingClient:
    """The methods of the async clients, with no `await`."""

    def __init__(self, inner: BaseClient) -> None:
        self.provider = inner.provider
        self._inner = inner

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    def close(self) -> None:
        _finish(self._inner.aclose())

    def stream(self, request: Request, **options: Unpack[CallOptions]) -> Stream:
        """The events of one reply. Nothing is sent until the first is asked for."""
        return Stream(self._inner.stream(request, **options))

    def complete(self, request: Request, **options: Unpack[CallOptions]) -> Message:
        """One whole reply. An interrupted one is asked for again."""
        return _finish(self._inner.complete(request, **options))

    def run(self, request: Request, tools: Functions, **options: Unpack[AllRunOptions]) -> Run:
        """Let the model call functions. Nothing is sent until `result()` or the first event."""
        return Run(self._inner.run(request, tools, **options))
