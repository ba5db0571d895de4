"""Calls the user's function, whether it is sync or async, a function or a generator."""

import asyncio
import concurrent.futures
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import Any

from ...captures.differences import excerpt
from .trials import Outcome


class Caller(contextlib.ExitStack):
    """Use it in a `with`. All calls share one event loop, as a shared client needs."""

    def __init__(self, function: Callable[[Any], object]) -> None:
        super().__init__()
        self.function = function
        self.returns: type = object
        """The type of what a call gives, which says how to get the result from it."""
        self._runner: asyncio.Runner | None = None
        self._thread: concurrent.futures.Executor | None = None

    @property
    def name(self) -> str:
        """What to call the function in a report."""
        return getattr(self.function, "__qualname__", type(self.function).__name__)

    def call(self, argument: object) -> Outcome:
        """The function's result, with an iterator made into a list, or what it raised."""
        try:
            value = self.function(argument)
            self.returns = type(value)
            if isinstance(value, AsyncIterator | Awaitable):
                value = self._complete(value)
            return Outcome(list(value) if isinstance(value, Iterator) else value)
        except Exception as error:
            return Outcome(failure=f"raised {excerpt(repr(error))}", error=error)

    def _complete(self, pending: AsyncIterator[object] | Awaitable[object]) -> object:
        async def finish() -> object:
            return await pending if isinstance(pending, Awaitable) else [x async for x in pending]

        if self._runner is None:
            self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
            with contextlib.suppress(RuntimeError):
                asyncio.get_running_loop()  # in an async test, this thread's loop is taken
                self._thread = self.enter_context(concurrent.futures.ThreadPoolExecutor(1))
            self.callback(self._on_loops_thread, self._runner.close)
        return self._on_loops_thread(self._runner.run, finish())

    def _on_loops_thread(self, function: Callable[..., object], *arguments: object) -> object:
        if self._thread is None:
            return function(*arguments)
        return self._thread.submit(function, *arguments).result()
