"""The calls of one turn: which of them may be run, and where their results go."""

from collections.abc import Sequence

from ..dialects.requests.pairing import pair
from ..model.blocks import BrokenToolCall, ToolCall
from ..model.message import Message, StopReason
from ..model.request import ToolResult, Turn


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
    if start < 0 or not isinstance(reply := messages[start], Message):
        return []
    results, _ = pair(messages[start:])
    return [
        block
        for index, block in enumerate(reply.blocks)
        if isinstance(block, ToolCall | BrokenToolCall)
        and (0, index) not in results
        and why_not_to_run(block, reply) is None
    ]


class TurnCalls:
    """Puts the results of a turn's calls into the conversation, in the order of the calls."""

    def __init__(self, messages: list[Turn], calls: list[ToolCall | BrokenToolCall]) -> None:
        self.all = calls
        self.waiting = dict(enumerate(calls))
        """Those with no result, by their place among `all`."""
        self.started: set[int] = set()
        self._messages = messages
        self._first_result = len(messages)

    def answer(self, place: int, result: ToolResult) -> None:
        """Give a call its result, or a better one than it had."""
        skipped = 0
        for other in self.waiting:
            if other >= place:
                break
            skipped += 1
        position = self._first_result + place - skipped
        if self.waiting.pop(place, None) is None:
            self._messages[position] = result
        else:
            self._messages.insert(position, result)
