"""A `ToolLoop`, obeyed."""

import collections
import functools
import uuid
from collections.abc import Awaitable, Callable, Generator, Iterable
from typing import Any, Self, TypeAlias, TypedDict

from ...model.blocks import JSONObject, ToolCall
from ...model.call_events import Retrying, RunDone, RunEvent, ToolStarted
from ...model.errors import ErrorKind, ProviderError
from ...model.events import Done, Failed
from ...model.request import Request, Turn
from ...tools.calls import as_understood
from ...tools.functions import Functions
from ...tools.loop import DEFAULT_MAX_TURNS, RunTool, ToolLoop
from .backend import Backend
from .stream import AsyncStream

Approver: TypeAlias = Callable[[ToolCall], bool | str | Awaitable[bool | str]]
"""Returns `True` to let a call run. Anything else refuses it, and a string tells the model why."""

Compactor: TypeAlias = Callable[
    [list[Turn], ProviderError | None], Iterable[Turn] | Awaitable[Iterable[Turn] | None] | None
]
"""Is given the history, and any overflow that it caused. Returns a new history, or `None`."""

_MOST_OVERFLOWS = 5
"""In a row. A summary that is always new, but never short enough, must not go on for ever."""


class RunOptions(TypedDict, total=False):
    """The keywords of `run` that are not those of a call."""

    approve: Approver | None
    compact: Compactor | None
    parallel: bool
    max_turns: int
    session_id: str | None


class _Job:
    """One call that has been allowed. It keeps its outcome, since it may end in another thread."""

    def __init__(self, step: RunTool, keywords: JSONObject, backend: Backend) -> None:
        self.step = step
        self._function = functools.partial(step.tool.function, **keywords)
        self.seconds: float | None = None
        """How long it took, once it has ended."""
        self.output: Any = None
        self.error: Exception | None = None
        self._backend = backend

    async def run(self) -> None:
        backend = self._backend
        started = backend.now()
        try:
            self.output = await backend.invoke(self._function)
        except Exception as error:
            self.error = error
        self.seconds = backend.now() - started


class AsyncRun:
    """A tool loop on an async client, as `run` gives it.

    Await it for the `~tokenwire.RunDone`. Or use ``async with`` and ``async for``, to get each
    turn's events, a `~tokenwire.ToolStarted` and a `~tokenwire.ToolFinished` for each call, and
    last the `~tokenwire.RunDone`. If a turn fails, its error is raised.

    Attributes:
        loop: The `~tokenwire.ToolLoop`. However the run ends, ``loop.messages`` is fit to save or
            to continue, and ``loop.usage`` has all that was reported.
        stream: The stream of the turn that is being read, or `None`.
    """

    def __init__(
        self,
        backend: Backend,
        request: Request,
        tools: Functions,
        open_stream: Callable[[Request, bool], AsyncStream],
        options: RunOptions,
    ) -> None:
        self._approve = options.get("approve")
        self._compact = options.get("compact")
        for name, hook in (("approve", self._approve), ("compact", self._compact)):
            if hook is not None and not callable(hook):
                raise TypeError(f"{name} must be a function, not {type(hook).__name__}")
        self._is_parallel = options.get("parallel", False)
        self.loop = ToolLoop(
            request,
            tools,
            session_id=options.get("session_id") or uuid.uuid4().hex,
            max_turns=options.get("max_turns", DEFAULT_MAX_TURNS),
            resume=self._approve is not None,
        )
        self.stream: AsyncStream | None = None
        self._backend = backend
        self._open_stream = open_stream
        self._events: collections.deque[RunEvent] = collections.deque()
        self._jobs: list[_Job] = []
        self._unseen = self._closed = self._is_busy = self._was_interrupted = False
        self._is_reply_open = False
        """Whether `stream` has a reply that the loop has not been told of."""
        self._overflow: ProviderError | None = None
        self._overflows = 0
        self._done: RunDone | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *details: object) -> None:
        await self.aclose()

    def __await__(self) -> Generator[Any, None, RunDone]:
        return self.result().__await__()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> RunEvent:
        while not self._closed:
            if self._events:
                return self._events.popleft()
            stream = self.stream
            if stream is None or self._overflow is not None:
                await self._take_step()
                continue
            try:
                event = await stream.__anext__()
            except StopAsyncIteration:
                self.stream = None
                continue
            if type(event) is Done:
                self._is_reply_open, self._overflows = False, 0
                self.loop.replied(event.message)
            elif type(event) is Failed:
                if self._may_compact_after(event):
                    continue
                self._abort()
            return event
        if self._events:
            return self._events.popleft()
        if self._was_interrupted:
            raise RuntimeError("the run was interrupted: begin another with its messages")
        raise StopAsyncIteration

    def steer(self, turn: Turn | str) -> None:
        """Add a turn, to be sent when the current one and its calls have ended.

        Any task or thread may call this. The run then goes on, even if it would have stopped.

        Raises:
            RuntimeError: The run has already ended.
        """
        self.loop.steer(turn)

    async def result(self) -> RunDone:
        """Run to the end, and return the `~tokenwire.RunDone`.

        Raises:
            StreamError: A turn failed.
            RuntimeError: The run was closed or interrupted before its end.
        """
        self._unseen = True
        async with self:
            async for _ in self:
                pass
        if self._done is None:
            raise RuntimeError("the run was closed before its end")
        return self._done

    async def aclose(self) -> None:
        """Stop, and keep in `loop` what had arrived. Another task may do this at any time."""
        self._closed = True
        self._events.clear()
        self._abort()
        if self.stream is not None:
            await self.stream.aclose()

    def _abort(self) -> None:
        if self._is_reply_open and self.stream is not None:
            self.loop.abort(self.stream.partial, self.stream.usage)
        else:
            self.loop.abort()

    async def _take_step(self) -> None:
        """Do anything but read a reply. Each of these steps may call the user's own code."""
        if self._is_busy:
            raise RuntimeError("another task or thread is already reading this run")
        self._is_busy = True
        try:
            if self._jobs:
                await self._run_jobs()
            elif self._overflow is not None:
                await self._compact_after(self._overflow)
            else:
                await self._obey(self.loop.next_step())
        except BaseException:
            # The run must end here, since going on could run a tool a second time.
            self._closed = self._was_interrupted = True
            self._events.clear()
            self._abort()
            raise
        finally:
            self._is_busy = False

    async def _obey(self, step: Request | RunTool | RunEvent) -> None:
        if isinstance(step, Request):
            await self._rewrite_history(None)
            self._send(step if self._compact is None else None)
        elif isinstance(step, RunTool):
            for each in self.loop.runnable() if self._is_parallel else [step]:
                await self._ask_to_run(each)
        else:
            if isinstance(step, RunDone):
                self._done, self._closed = step, True
            self._events.append(step)

    def _send(self, request: Request | None) -> None:
        """Open the next turn. With `None`, the history may have changed since the loop's step."""
        if not self._closed:
            step = request or self.loop.next_step()
            assert isinstance(step, Request)
            self.stream, self._is_reply_open = self._open_stream(step, self._unseen), True

    async def _ask_to_run(self, step: RunTool) -> None:
        call, verdict = step.call, True
        if self._closed:
            return
        try:
            keywords = step.tool.keywords(call.arguments)
        except Exception as error:  # a validator of the user's may raise anything
            self._events.append(self.loop.failed(error, 0, step))
            return
        if self._approve is not None:
            # What is approved must be what runs: "true" may have become True, and "[1]" a list.
            ask = functools.partial(self._approve, as_understood(call, keywords))
            verdict = await self._backend.invoke(ask)
        if self._closed:  # by another task, while this one waited
            return
        if verdict is True:
            self._jobs.append(_Job(step, keywords, self._backend))
            self._events.append(ToolStarted(call.id, call.name, call.arguments))
        else:
            self._events.append(self.loop.refused(verdict, step))

    async def _run_jobs(self) -> None:
        loop, jobs, self._jobs = self.loop, self._jobs, []
        for job in jobs:
            loop.started(job.step)
        try:
            if len(jobs) == 1:
                await jobs[0].run()
            else:
                await self._backend.run_together([job.run for job in jobs])
        finally:
            # Those that have ended keep their results, even if the others were interrupted.
            ended = [(job, job.seconds) for job in jobs if job.seconds is not None]
            finished = [
                loop.succeeded(job.output, seconds, job.step)
                if job.error is None
                else loop.failed(job.error, seconds, job.step)
                for job, seconds in ended
            ]
        if len(ended) < len(jobs):
            raise RuntimeError("a tool was cancelled, although its run was not")
        if not self._closed:
            self._events += finished

    def _may_compact_after(self, failed: Failed) -> bool:
        error = failed.error
        if self._compact is None or self._overflows >= _MOST_OVERFLOWS or error.partial.blocks:
            return False
        if isinstance(error, ProviderError) and error.kind is ErrorKind.CONTEXT_OVERFLOW:
            self._overflow = error
        return self._overflow is not None

    async def _compact_after(self, overflow: ProviderError) -> None:
        failed = self.stream
        assert failed is not None
        await failed.aclose()
        is_changed = await self._rewrite_history(overflow)
        self._overflow = None
        if not is_changed:
            self._abort()
            raise overflow
        if not self._closed:
            self._overflows += 1
            self.loop.usage += failed.usage
            retry = Retrying(failed.call.attempts, overflow, 0.0)
            self._events.append(retry)
            failed._announce(retry)
            self._send(None)

    async def _rewrite_history(self, overflow: ProviderError | None) -> bool:
        """Returns whether the history has changed."""
        if self._compact is None:
            return False
        before = list(self.loop.messages)
        turns = await self._backend.invoke(functools.partial(self._compact, [*before], overflow))
        if turns is None or self._closed:
            return False
        self.loop.rewrite(turns)
        return self.loop.messages != before
