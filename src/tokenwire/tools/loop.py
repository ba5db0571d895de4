"""The tool loop, as a state machine: what to send, what to run, and when to stop.

The steps follow each other like this::

    Request --replied--> RunTool, for each call --succeeded, failed or refused--> Request ...
    Request --replied--> RunDone, if there are no calls

`messages` is the conversation at every moment, and can be saved or continued from there. Two rules
keep a tool from running twice. A call is offered only while it has no result. And a call that was
started always gets one, even if the run is aborted and all we can say is that we do not know.
"""

import collections
from collections.abc import Iterable
from typing import Any, Literal, TypeAlias

import attrs

from ..dialects.requests.history import PAUSES
from ..markup.parser import Markup, holds_call
from ..model.blocks import BrokenToolCall, ToolCall
from ..model.call_events import RunDone, ToolFinished
from ..model.message import NO_USAGE, NOTHING_ARRIVED, Message, Usage
from ..model.request import Request, Tool, ToolResult, Turn, tool_result, user
from .calls import TurnCalls, unanswered_calls, why_not_to_run
from .functions import BoundTool, Functions, bind_tools
from .results import result_for

DEFAULT_MAX_TURNS = 20

_Reason: TypeAlias = Literal["answered", "turn_limit", "bad_ending", "unparsed_call"]
_UNKNOWN = (
    "The run was interrupted while this tool was working, so its outcome is unknown. "
    "It may have finished. Check before you call it again."
)


@attrs.frozen
class RunTool:
    """A step of a `ToolLoop`: run this call, if it is allowed.

    Call ``tool.function(**tool.keywords(call.arguments))``. Then report with `ToolLoop.succeeded`,
    `ToolLoop.failed` or `ToolLoop.refused`.

    Attributes:
        call: The model's call, which arrived whole.
        tool: Has the `function`, its `definition` as a `Tool`, and `keywords`, which checks and
            converts the arguments, and raises ``msgspec.ValidationError`` if they do not fit.
        place: Which of its turn's calls it is, since two may be alike.
    """

    call: ToolCall
    tool: BoundTool
    place: int = attrs.field(default=0, repr=False)


class ToolLoop:
    """Lets a model call functions until it answers, with no I/O.

    A client's `run` is built on this. Use it yourself to run tools in a sandbox or on a queue.
    Ask `next_step`, and obey what it gives:

    - a `Request`: send it, and report the reply with `replied`;
    - a `RunTool`: run it, and report with `succeeded`, `failed` or `refused`;
    - a `ToolFinished`: that call could not be run, and needs no report;
    - a `RunDone`: stop.

    A reply that did not end well has none of its calls run. The exception is a server that ends
    its replies properly but never gives a stop word: there, a call is run if its arguments arrived
    whole and are not empty. A turn that the provider paused, to run its own tools, is sent back.

    A function must never get another library's marker in place of a value, so a default such as
    ``typer.Option(False)`` or ``fastapi.Depends(...)`` is refused. A marker is an object that is
    not of the hinted type and holds settings, or with no hint, one that has a ``default`` or a
    ``dependency``. `None` and other sentinels are fine.

    pydantic describes and checks its own models, so inside one, its rules for descriptions,
    coercion and unknown keys hold. A model needs ``arbitrary_types_allowed`` to hold an attrs class
    or a Struct. Under ``@pydantic.validate_call``, a parameter that has a validator or one of
    pydantic's types is passed as plain data for the decorator to check, so each validator runs
    once. In strict mode the decorator converts nothing, so it refuses a string for such a date.
    The arguments are checked without the decorator too, so you can leave it off.

    Args:
        request: The first request. A `tool_choice` that forces a call applies to one turn only.
        tools: A list of functions, or a dict of them by name. Each is described by its signature
            and docstring, unless the request has a `Tool` of its name. The function then gets the
            model's arguments as keywords, unchecked but for three things. What a partial has fixed
            is refused. A parameter whose default is a pydantic ``Field`` gets that field's default.
            One whose default is another library's marker must be given, unless the function has a
            decorator that could replace it.
        session_id: Any name for this run, which `RunDone` repeats.
        max_turns: The most replies to ask for. A paused turn counts as one.
        resume: If the conversation ends in calls that have no results, begin with those. They may
            have run before it was saved, so ask someone before you run them.

    Attributes:
        messages: The conversation so far, which can be saved or continued at any moment.
        usage: The total over all turns, with failed and abandoned attempts.
        session_id: As it was given.

    Raises:
        RequestError: A function has no name of its own, is a generator function, or has a hint
            or a default that cannot be honoured.
        ValueError: `max_turns` is less than 1.

    Example:
        >>> from tokenwire import Message, Request, StopReason, ToolCall, ToolLoop, user
        >>> def add(a: int, b: int):
        ...     return a + b
        >>> loop = ToolLoop(Request(messages=[user("What is 2 + 3?")]), [add], session_id="s-1")
        >>> [tool.name for tool in loop.next_step().tools]
        ['add']
        >>> call = ToolCall("call_1", "add", {"a": 2, "b": "3"})
        >>> loop.replied(Message(blocks=(call,), stop_reason=StopReason.TOOL_CALLS))
        >>> step = loop.next_step()
        >>> output = step.tool.function(**step.tool.keywords(step.call.arguments))
        >>> loop.succeeded(output, seconds=0).success
        True
        >>> loop.next_step().messages[-1].text
        '5'
    """

    def __init__(
        self,
        request: Request,
        tools: Functions,
        *,
        session_id: str,
        max_turns: int = DEFAULT_MAX_TURNS,
        resume: bool = False,
    ) -> None:
        if max_turns < 1:
            raise ValueError("max_turns must be at least 1")
        self._tools = bind_tools(tools, [t for t in request.tools if isinstance(t, Tool)])
        added = [tool.definition for tool in self._tools.values() if tool.shape is not None]
        self._request = attrs.evolve(request, tools=(*request.tools, *added))
        self._max_turns = max_turns
        self.session_id = session_id
        self.messages: list[Turn] = list(request.messages)
        self.usage = NO_USAGE
        self._turns = self._tool_calls = 0
        self._last: Message | None = None
        """The latest reply, until the loop has decided to go on from it."""
        self._calls = TurnCalls(self.messages, unanswered_calls(self.messages) if resume else [])
        self._steering: collections.deque[Turn] = collections.deque()
        self._has_ended = self._is_aborted = False

    def next_step(self) -> Request | RunTool | ToolFinished | RunDone:
        """Return what to do now. It stays the same until you report, unless it is a `ToolFinished`.

        Raises:
            RuntimeError: The loop was aborted.
        """
        if self._is_aborted:
            raise RuntimeError("the loop was aborted: begin another with its messages")
        waiting = self._calls.waiting
        for place, call in waiting.items():
            fault = self._fault_of(call)
            if fault is not None:
                return self._answer(place, tool_result(call, fault, is_error=True), fault, 0)
            assert isinstance(call, ToolCall)
            return RunTool(call, self._tools[call.name], place)
        last = self._last
        reason = None if last is None else self._reason_to_stop(last)
        # This is set before the look, so that `steer` in another thread is either seen or refused.
        self._has_ended = reason is not None
        is_steered = self._take_steering()
        if last is None or reason is None or is_steered:
            self._last, self._has_ended = None, False
            return self._next_request()
        return RunDone(
            reason=reason,
            message=last,
            messages=tuple(self.messages),
            usage=self.usage,
            tool_calls=self._tool_calls,
            turns=self._turns,
            session_id=self.session_id,
        )

    def runnable(self) -> list[RunTool]:
        """Return all the calls of this turn that are still to be run, to run them together.

        Pass each to its report as `step`. The results go back in the order of the calls.
        """
        return [
            RunTool(call, self._tools[call.name], place)
            for place, call in list(self._calls.waiting.items())  # another thread may abort
            if isinstance(call, ToolCall) and self._fault_of(call) is None
        ]

    def replied(self, message: Message) -> None:
        """Report the reply to a `Request`. It is added to `messages`."""
        self._turns += 1
        self._last = message
        self.messages.append(message)
        self.usage += message.usage + message.failed_usage
        calls = [b for b in message.blocks if isinstance(b, ToolCall | BrokenToolCall)]
        self._calls = TurnCalls(self.messages, calls)
        # These get results too, so that the model learns why and the conversation can go on.
        for place, call in enumerate(calls):
            reason = why_not_to_run(call, message)
            if reason is not None:
                self._calls.answer(place, tool_result(call, reason, is_error=True))

    def started(self, step: RunTool) -> None:
        """Report that a tool is about to be called, so that `abort` knows it may have run."""
        self._calls.started.add(step.place)

    def succeeded(self, output: Any, seconds: float, step: RunTool | None = None) -> ToolFinished:
        """Report what a tool returned, and return the event for it.

        Args:
            output: Is sent as `tool_result` writes it. If it cannot be, the model gets an error
                that says whether the tool's work was done.
            seconds: How long the tool ran.
            step: Which call this answers. By default, the one that `next_step` gives.

        Raises:
            RuntimeError: No call is waiting for a result.
        """
        place = self._place_of(step)
        return self._answer(place, result_for(self._calls.all[place], output), output, seconds)

    def failed(self, error: Exception, seconds: float, step: RunTool | None = None) -> ToolFinished:
        """Report what a tool raised, as `succeeded` reports what it returned.

        The model sees the exception's type and message, so keep secrets out of it.
        """
        return self._answer_error(step, f"{type(error).__name__}: {error}", seconds)

    def refused(self, reason: object = None, step: RunTool | None = None) -> ToolFinished:
        """Report that a call was not allowed, and return the event for it.

        A `reason` that is text goes to the model. `step` is as for `succeeded`.
        """
        why = f": {reason}" if reason and isinstance(reason, str) else "."
        return self._answer_error(step, f"The user did not allow this call{why}", 0)

    def steer(self, turn: Turn | str) -> None:
        """Add a turn, to be sent when the current one and its calls have ended.

        Any thread may call this. The loop then goes on, even if it would have stopped.

        Raises:
            RuntimeError: The loop has already ended. So a turn is never silently lost.
        """
        added = user(turn) if isinstance(turn, str) else turn
        Request(messages=[added])  # a wrong one should fail here, and not end the run
        self._steering.append(added)
        if self._has_ended:
            try:
                self._steering.remove(added)
            except ValueError:
                return  # the loop took it just in time
            raise RuntimeError("the run has ended: begin another with its messages and this turn")

    def rewrite(self, messages: Iterable[Turn]) -> None:
        """Replace the conversation, as with a summary. Then ask `next_step` for the request again.

        Raises:
            RuntimeError: Calls are waiting for their results.
        """
        if self._calls.waiting:
            raise RuntimeError("the history cannot be rewritten while calls wait for results")
        self.messages[:] = Request(messages=messages).messages

    def abort(self, partial: Message = NOTHING_ARRIVED, usage: Usage = NO_USAGE) -> None:
        """End early, and leave `messages` fit to continue. It is harmless to repeat.

        A call that was `started` gets a result that says that its outcome is unknown. Calls that
        were not started keep no result, so that a later loop can resume them.

        Args:
            partial: What had arrived of a reply that was being read. Unless that was all of it,
                its calls are never run.
            usage: What that reply had cost.
        """
        if self._has_ended:
            return
        self._has_ended = self._is_aborted = True
        if partial.complete:
            self.replied(partial)
        else:
            self.usage += usage
            if partial.blocks:
                self.messages.append(partial)
        for place in self._calls.started & self._calls.waiting.keys():
            self._calls.answer(place, tool_result(self._calls.all[place], _UNKNOWN, is_error=True))
        self._take_steering()

    def _fault_of(self, call: ToolCall | BrokenToolCall) -> str | None:
        if isinstance(call, BrokenToolCall):
            return f"The call was not run: {call.reason}."
        if call.name not in self._tools:
            return f"There is no tool {call.name!r}. The tools are: {', '.join(self._tools)}."
        return None

    def _take_steering(self) -> bool:
        count = len(self.messages)
        try:
            while True:
                self.messages.append(self._steering.popleft())
        except IndexError:
            return len(self.messages) > count

    def _next_request(self) -> Request:
        choice = self._request.tool_choice
        # A forced call applies to the first turn only, or the model could never answer.
        if (self._turns or self._tool_calls) and choice not in ("auto", "none"):
            choice = None
        return attrs.evolve(self._request, messages=self.messages, tool_choice=choice)

    def _place_of(self, step: RunTool | None) -> int:
        if step is not None:
            return step.place
        if not self._calls.waiting:
            raise RuntimeError("no call is waiting for a result: follow next_step()")
        return next(iter(self._calls.waiting))

    def _answer_error(self, step: RunTool | None, text: str, seconds: float) -> ToolFinished:
        place = self._place_of(step)
        result = tool_result(self._calls.all[place], text, is_error=True)
        return self._answer(place, result, text, seconds)

    def _answer(self, place: int, result: ToolResult, output: Any, seconds: float) -> ToolFinished:
        call = self._calls.all[place]
        self._calls.answer(place, result)
        self._tool_calls += 1
        if result.is_error:
            output = result.text
        return ToolFinished(call.id, call.name, output, not result.is_error, seconds * 1000)

    def _reason_to_stop(self, last: Message) -> _Reason | None:
        # A server that paused its own tools goes on when it is sent its reply back.
        is_paused = last.raw_stop_reason in PAUSES
        if is_paused or any(why_not_to_run(call, last) is None for call in self._calls.all):
            return "turn_limit" if self._turns >= self._max_turns else None
        if not last.ended_well:
            return "bad_ending"
        offered = Markup("none").for_request(self._next_request()).tools
        return "unparsed_call" if holds_call(last, offered) else "answered"
