"""The tool loop, as a state machine: what to send, what to run, and when to stop.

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
    """Run this, if the caller allows it, and report with `succeeded`, `failed` or `refused`."""

    call: ToolCall
    tool: BoundTool
    place: int = attrs.field(default=0, repr=False)
    """Which of its turn's calls it is, since two may be alike."""


class ToolLoop:
    """Lets a model call functions until it answers, with no I/O. Ask `next_step`, and obey it:

    - a `Request`: send it, and report the reply with `replied`;
    - a `RunTool`: run it, and report how that went;
    - a `ToolFinished`: pass it on, since that call could not be run;
    - a `RunDone`: stop.

    Args:
        resume: if the conversation ends in calls that have no results, begin with those. They may
            have run before it was saved, so ask someone before you run them.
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
        """The conversation so far."""
        self.usage = NO_USAGE
        """The total over all turns, with failed and abandoned attempts."""
        self._turns = self._tool_calls = 0
        self._last: Message | None = None
        """The latest reply, until the loop has decided to go on from it."""
        self._calls = TurnCalls(self.messages, unanswered_calls(self.messages) if resume else [])
        self._steering: collections.deque[Turn] = collections.deque()
        self._has_ended = self._is_aborted = False

    def next_step(self) -> Request | RunTool | ToolFinished | RunDone:
        """What to do now. It stays the same until you report, unless it is a `ToolFinished`.

        Raises `RuntimeError` after `abort`.
        """
        if self._is_aborted:
            raise RuntimeError("the loop was aborted: begin another with its messages")
        waiting = self._calls.waiting
        for place, call in waiting.items():
            if (fault := self._fault_of(call)) is not None:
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
        """All the calls of this turn that are still to be run, for running them together."""
        return [
            RunTool(call, self._tools[call.name], place)
            for place, call in list(self._calls.waiting.items())  # another thread may abort
            if isinstance(call, ToolCall) and self._fault_of(call) is None
        ]

    def replied(self, message: Message) -> None:
        """Report the reply to a `Request`."""
        self._turns += 1
        self._last = message
        self.messages.append(message)
        self.usage += message.usage + message.failed_usage
        calls = [b for b in message.blocks if isinstance(b, ToolCall | BrokenToolCall)]
        self._calls = TurnCalls(self.messages, calls)
        # These get results too, so that the model learns why and the conversation can go on.
        for place, call in enumerate(calls):
            if (reason := why_not_to_run(call, message)) is not None:
                self._calls.answer(place, tool_result(call, reason, is_error=True))

    def started(self, step: RunTool) -> None:
        """Report that a tool is about to be called, so that `abort` knows it may have run."""
        self._calls.started.add(step.place)

    def succeeded(self, output: Any, seconds: float, step: RunTool | None = None) -> ToolFinished:
        """Report what a tool returned. `step` is by default the one that `next_step` gives."""
        place = self._place_of(step)
        return self._answer(place, result_for(self._calls.all[place], output), output, seconds)

    def failed(self, error: Exception, seconds: float, step: RunTool | None = None) -> ToolFinished:
        """Report what a tool raised."""
        return self._answer_error(step, f"{type(error).__name__}: {error}", seconds)

    def refused(self, reason: object = None, step: RunTool | None = None) -> ToolFinished:
        """Report that a call was not allowed. A `reason` that is text goes to the model."""
        why = f": {reason}" if reason and isinstance(reason, str) else "."
        return self._answer_error(step, f"The user did not allow this call{why}", 0)

    def steer(self, turn: Turn | str) -> None:
        """Add a turn, to be sent when the current one and its calls have ended. Any thread may.

        The loop then goes on, even if it would have stopped. Raises `RuntimeError` if it has.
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
        """Replace the conversation, as with a summary, when the next step is a `Request`."""
        if self._calls.waiting:
            raise RuntimeError("the history cannot be rewritten while calls wait for results")
        self.messages[:] = Request(messages=messages).messages

    def abort(self, partial: Message = NOTHING_ARRIVED, usage: Usage = NO_USAGE) -> None:
        """End early, and leave `messages` fit to continue. It is harmless to repeat.

        `partial` and `usage` are those of a reply that was being read. Calls that were not started
        keep no result, so that a later loop can resume them.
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
        if last.raw_stop_reason not in PAUSES:
            if all(why_not_to_run(call, last) for call in self._calls.all):
                if not last.ended_well:
                    return "bad_ending"
                offered = Markup("none").for_request(self._next_request()).tools
                return "unparsed_call" if holds_call(last, offered) else "answered"
        return "turn_limit" if self._turns >= self._max_turns else None
