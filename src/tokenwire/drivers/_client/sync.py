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
    """The events of one reply, as a blocking client's `stream` gives them.

    Use it with ``with``, then ``for``. A failed call yields `~tokenwire.Failed`, and then raises
    the same error. Leaving the block closes the connection at once. With no block, that waits
    until Python frees the stream, or on HTTP/2 until the client's next call after that.

    It has one reader at a time, in the process that began it, and any other gets a `RuntimeError`.
    After an interruption such as Ctrl-C, bytes may be missing, so reading on gives a
    `~tokenwire.TruncatedError` or a retry.

    Attributes:
        call: The `~tokenwire.Call` that it obeys.
    """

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
        """Read to the end, close the stream, and return the reply.

        Raises:
            StreamError: The call failed. The error's `partial` is what had arrived.
            RuntimeError: The stream was closed before its end.
        """
        return _finish(self._inner.result())

    def close(self) -> None:
        """Stop reading and hang up. Another thread may do this while one is reading."""
        _finish(self._inner.aclose())


class Run:
    """A tool loop on a blocking client, as `run` gives it.

    Call `result` for the `~tokenwire.RunDone`. Or use ``with`` and ``for``, to get each turn's
    events, a `~tokenwire.ToolStarted` and a `~tokenwire.ToolFinished` for each call, and last the
    `~tokenwire.RunDone`. If a turn fails, its error is raised.

    Attributes:
        loop: The `~tokenwire.ToolLoop`. However the run ends, ``loop.messages`` is fit to save or
            to continue, and ``loop.usage`` has all that was reported.
    """

    def __init__(self, inner: AsyncRun) -> None:
        self.loop = inner.loop
        self._inner = inner

    @property
    def stream(self) -> CallView | None:
        """The turn that is being read, with its `partial`, `usage` and `view`, or `None`."""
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
        """Add a turn, to be sent when the current one and its calls have ended.

        Any task or thread may call this. The run then goes on, even if it would have stopped.

        Raises:
            RuntimeError: The run has already ended.
        """
        self._inner.steer(turn)

    def result(self) -> RunDone:
        """Run to the end, and return the `~tokenwire.RunDone`.

        Raises:
            StreamError: A turn failed.
            RuntimeError: The run was closed or interrupted before its end.
        """
        return _finish(self._inner.result())

    def close(self) -> None:
        """Stop, and keep in `loop` what had arrived. Another thread may do this at any time."""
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
        """Close the connections that this client opened. ``with`` does this for you."""
        _finish(self._inner.aclose())

    def stream(self, request: Request, **options: Unpack[CallOptions]) -> Stream:
        """Return the events of one reply, for ``with`` and then ``for``.

        Nothing is sent until the first is asked for. They are a decoder's events, with
        `~tokenwire.Retrying` and `~tokenwire.Restart`. Once content has been given, a failure is
        not retried unless the `~tokenwire.Retry` allows a restart.

        Args:
            request: What to ask.
            **options: The client's `retry`, `timeouts`, `fallbacks`, `on_retry` and `record`, for
                this call alone. `markup`, `limits`, `retain`, `raw`, `partial_arguments` and
                `partial_answer` are passed to the `~tokenwire.Decoder`. ``stream=False`` asks the
                server for an unstreamed response.

        Raises:
            TypeError: An option is unknown or of the wrong type.
            RequestError: While iterating, if the request cannot be built. Nothing was sent.
            StreamError: While iterating, if the call fails.
        """
        return Stream(self._inner.stream(request, **options))

    def complete(self, request: Request, **options: Unpack[CallOptions]) -> Message:
        """Return one whole reply. It takes the keywords of `stream`.

        Nothing has been shown, so an interrupted reply is asked for again. The response is streamed
        by default even here, so that a stall can be seen.

        Raises:
            RequestError: The request cannot be built. Nothing was sent.
            StreamError: The call failed, and its `partial` is what had arrived. Its text says how
                many attempts there were, and for a 404 or 405, which path was asked for. If the
                server echoed your key, it has ``[redacted]`` in its place.
        """
        return _finish(self._inner.complete(request, **options))

    def run(self, request: Request, tools: Functions, **options: Unpack[AllRunOptions]) -> Run:
        """Let the model call functions until it answers.

        Nothing is sent until you iterate the run or ask for its result. One that you iterate
        retries as `stream` does, and one that you only wait for retries as `complete` does. Neither
        runs a tool twice. Beside the keywords below, it takes those of `stream`.

        Args:
            request: The first request.
            tools: Sync or async functions, as `~tokenwire.ToolLoop` takes them.

        Keyword Args:
            approve: A sync or async function that gets each `~tokenwire.ToolCall` before it runs.
                Only `True` allows the call, and a string tells the model why not. It sees the
                arguments as the function will get them, such as `True` for "true", and is not asked
                about ones that do not fit. If it raises, the run ends with that exception. With it,
                a run begins by asking about any calls with no result that the request ends in.
            compact: A sync or async function that returns new turns, or `None` to keep them. It is
                called before each request with the turns and `None`, and after a context overflow
                with the turns and that error. The request is then sent again, with a
                `~tokenwire.Retrying`. If it changed nothing, or after five overflows in a row, the
                error is raised.
            parallel: Whether a turn's calls run at once, after `approve` has been asked about each.
                On an async client, async functions run as tasks. Other calls run in threads. Their
                `~tokenwire.ToolFinished` events come when all have ended, and their results go back
                in the order of the calls.
            max_turns: The most replies to ask for. The default is 20.
            session_id: A name for the run. By default it is random.

        Raises:
            RequestError: A function cannot be a tool.
            ValueError: ``retain=False`` was given, although a run needs its messages.
        """
        return Run(self._inner.run(request, tools, **options))
