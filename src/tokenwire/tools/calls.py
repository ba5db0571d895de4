"""The calls of one turn: which of them may be run, and where their results go."""

import bisect
import collections
from collections.abc import Sequence

import attrs

from ..dialects.requests.history import NO_RESULT
from ..dialects.requests.pairing import pair
from ..model.blocks import BrokenToolCall, JSONObject, ToolCall
from ..model.message import Message, StopReason
from ..model.request import ToolResult, Turn, tool_result
from ..schema.values import plain


def why_not_to_run(call: ToolCall | BrokenToolCall, reply: Message) -> str | None:
    """What to tell the model, if the way that its reply ended rules this call out."""
    if reply.ended_well:
        return None
    if reply.complete and reply.stop_reason is None:
        # Some servers never give a stop word. Empty arguments may be ones that had not begun.
        if isinstance(call, ToolCall) and call.arguments:
            return None
        why = "its arguments may not have arrived whole"
    elif reply.stop_reason is StopReason.LENGTH:
        why = "the reply was cut off by the token limit. Try again with less in one reply"
    else:
        why = "the reply did not end normally"
    return f"The call was not run: {why}."


def unanswered_calls(messages: Sequence[Turn]) -> list[ToolCall | BrokenToolCall]:
    """The calls with no result that a conversation ends in, if they could have been run."""
    start = len(messages) - 1
    while start >= 0 and isinstance(messages[start], ToolResult):
        start -= 1
    reply = messages[start] if start >= 0 else None
    if not isinstance(reply, Message):
        return []
    results, _ = pair(messages[start:])
    return [
        block
        for index, block in enumerate(reply.blocks)
        if isinstance(block, ToolCall | BrokenToolCall)
        and (0, index) not in results
        and why_not_to_run(block, reply) is None
    ]


def as_understood(call: ToolCall, keywords: JSONObject) -> ToolCall:
    """The call with the arguments that its function will get, such as 5 for "5", as JSON values."""
    arguments = {}
    for name, value in keywords.items():
        try:
            arguments[name] = plain(value, lambda _: None)
        except TypeError:  # bytes, or an object that the function's own validator made
            arguments[name] = call.arguments.get(name)
    return attrs.evolve(call, arguments=arguments)


class TurnCalls:
    """Puts the results of a turn's calls into the conversation, in the order of the calls."""

    def __init__(self, messages: list[Turn], calls: list[ToolCall | BrokenToolCall]) -> None:
        self.all = calls
        self.waiting = dict(enumerate(calls))
        """Those that have not been answered, by their place among `all`."""
        self.started: set[int] = set()
        self._messages = messages
        self._first_result = len(messages)
        self._written: list[int] = []
        """The places, in order, of the calls that have a result in the conversation."""
        self._unwritten: dict[str, collections.deque[int]] = {}
        """The places of the others, by call id."""
        for place, call in enumerate(calls):
            self._unwritten.setdefault(call.id, collections.deque()).append(place)

    def answer(self, place: int, result: ToolResult) -> None:
        """Give a call its result, or a better one than it had."""
        self.waiting.pop(place, None)
        # Calls that share an id take their results in order, so a gap would give this one to an
        # earlier call. Those get a stand-in until they have their own.
        alike = self._unwritten[self.all[place].id]
        while alike and alike[0] <= place:
            earlier = alike.popleft()
            count = bisect.bisect(self._written, earlier)
            self._written.insert(count, earlier)
            stand_in = result if earlier == place else _interrupted(self.all[earlier])
            self._messages.insert(self._first_result + count, stand_in)
        self._messages[self._first_result + bisect.bisect_left(self._written, place)] = result


def _interrupted(call: ToolCall | BrokenToolCall) -> ToolResult:
    return tool_result(call, NO_RESULT, is_error=True)
