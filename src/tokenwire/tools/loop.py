"""The tool loop, as a state machine: what to send, what to run, and when to stop."""

import collections
from typing import Any, Literal

import attrs

from ..dialects.requests.history import PAUSES
from ..markup.parser import Markup, holds_call
from ..model.blocks import BrokenToolCall, ToolCall
from ..model.call_events import RunDone, ToolFinished
from ..model.message import NO_USAGE, Message
from ..model.request import Request, Tool, Turn, tool_result
from .functions import BoundTool, Functions, bind_tools
from .results import result_for

DEFAULT_MAX_TURNS = 20


@attrs.frozen
class RunTool:
    """Run this, if the caller allows it, and report with `succeeded`, `failed` or `refused`."""

    call: ToolCall
    tool: BoundTool


class ToolLoop:
    """Ask `next_step`, and do what it says:

    - a `Request`: send it, and report the reply with `replied`;
    - a `RunTool`: run it, and report how that went;
    - a `ToolFinished`: pass it on, since that call could not be run;
    - a `RunDone`: stop.
    """

    def __init__(
        self,
        request: Request,
        tools: Functions,
        *,
        session_id: str,
        max_turns: int = DEFAULT_MAX_TURNS,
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
        self._pending: collections.deque[ToolCall | BrokenToolCall] = collections.deque()

    def next_step(self) -> Request | RunTool | ToolFinished | RunDone:
        if self._pending:
            call = self._pending[0]
            if isinstance(call, BrokenToolCall):
                return self._answer(f"The call was not run: {call.reason}.", False, 0)
            if call.name not in self._tools:
                known = ", ".join(self._tools)
                return self._answer(
                    f"There is no tool {call.name!r}. The tools are: {known}.", False, 0
                )
            return RunTool(call, self._tools[call.name])
        if (last := self._last) is None:
            return self._request
        if reason := self._reason_to_stop(last):
            return RunDone(
                reason=reason,
                message=last,
                messages=tuple(self.messages),
                usage=self.usage,
                tool_calls=self._tool_calls,
                turns=self._turns,
                session_id=self.session_id,
            )
        return self._next_request()

    def replied(self, message: Message) -> None:
        self._turns += 1
        self._last = message
        self.messages.append(message)
        self.usage += message.usage + message.failed_usage
        if message.ended_well:
            self._pending.extend(
                b for b in message.blocks if isinstance(b, ToolCall | BrokenToolCall)
            )

    def succeeded(self, output: Any, seconds: float) -> ToolFinished:
        result = result_for(self._pending[0], output)
        return attrs.evolve(self._answer(result, not result.is_error, seconds), output=output)

    def failed(self, error: Exception, seconds: float) -> ToolFinished:
        return self._answer(f"{type(error).__name__}: {error}", False, seconds)

    def refused(self, reason: object = None) -> ToolFinished:
        why = f": {reason}" if reason and isinstance(reason, str) else "."
        return self._answer(f"The user did not allow this call{why}", False, 0)

    def _next_request(self) -> Request:
        # A forced call applies to the first turn only, or the model could never answer.
        choice = self._request.tool_choice
        choice = choice if choice in ("auto", "none") else None
        return attrs.evolve(self._request, messages=self.messages, tool_choice=choice)

    def _answer(self, output: Any, success: bool, seconds: float) -> ToolFinished:
        self.messages.append(tool_result(self._pending[0], output, is_error=not success))
        call = self._pending.popleft()
        self._tool_calls += 1
        return ToolFinished(call.id, call.name, output, success, seconds * 1000)

    def _reason_to_stop(
        self, last: Message
    ) -> Literal["answered", "turn_limit", "bad_ending", "unparsed_call"] | None:
        # A server that paused its own tools goes on when it is sent its reply back.
        if last.raw_stop_reason not in PAUSES:
            if not last.ended_well:
                return "bad_ending"
            if not (last.tool_calls or last.broken_tool_calls):
                offered = Markup("none").for_request(self._next_request()).tools
                return "unparsed_call" if holds_call(last, offered) else "answered"
        return "turn_limit" if self._turns >= self._max_turns else None
