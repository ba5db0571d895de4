"""Which result answers which call, and the ids that tie them together on the wire."""

import collections
import hashlib
import re
from collections.abc import Iterable

from ...model.blocks import CUSTOM_CALL, BrokenToolCall, Opaque, ToolCall
from ...model.message import Message
from ...model.request import ToolResult, Turn
from .steps import HistoryRules


def pair(turns: Iterable[Turn]) -> tuple[dict[tuple[int, int], ToolResult], set[int]]:
    """Each result by the turn and block of its call, and the turns of results that have no call."""
    results = {}
    strays = set()
    unanswered: dict[str, collections.deque[tuple[int, int]]] = {}
    for position, turn in enumerate(turns):
        if isinstance(turn, ToolResult):
            places = unanswered.get(turn.call_id)
            if places:
                results[places.popleft()] = turn
            else:
                strays.add(position)
        elif isinstance(turn, Message):
            for index, block in enumerate(turn.blocks):
                call = custom_call(block) if isinstance(block, Opaque) else block
                if isinstance(call, (ToolCall, BrokenToolCall)):
                    places = unanswered.get(call.id)
                    # Some servers use an id again in a later turn, and the latest call is meant.
                    if not places or places[0][0] != position:
                        places = unanswered[call.id] = collections.deque()
                    places.append((position, index))
    return results, strays


def custom_call(block: Opaque) -> ToolCall | Opaque:
    """A custom tool's call as a plain one, so that `tool_result` can answer it."""
    data = block.data
    call = data.get("custom", data)
    if block.type != CUSTOM_CALL or not isinstance(call, dict):
        return block
    id, name = data.get("call_id") or data.get("id"), call.get("name")
    if not (isinstance(id, str) and isinstance(name, str)):
        return block
    extra = {CUSTOM_CALL: True, "id": data.get("id") or ""}
    if data.get("caller"):
        extra["caller"] = data["caller"]
    return ToolCall(id, name, {"input": call.get("input") or ""}, extra=extra)


class CallIds:
    """Maps ids to the target's format: the same way each time, and leaving valid ones alone."""

    def __init__(self, turns: Iterable[Turn], rules: HistoryRules) -> None:
        self._turns = turns
        self._is_valid = re.compile(rules.call_id, re.DOTALL).fullmatch
        self._unique = rules.unique_call_ids
        self._used: set[str] = set()
        self._taken: set[str] | None = None
        self._tries: collections.Counter[str] = collections.Counter()

    def next_turn(self) -> None:
        """Begin a model's turn, in which earlier ids may come again if the target allows it."""
        if not self._unique:
            self._used.clear()

    def fit(self, id: str) -> str:
        """The id to send for a call: its own if that is valid and free, or else a new one."""
        if id not in self._used and id.isascii() and self._is_valid(id):
            self._used.add(id)
            return id
        if self._taken is None:
            messages = (turn for turn in self._turns if isinstance(turn, Message))
            blocks = (block for message in messages for block in message.blocks)
            self._taken = {b.id for b in blocks if isinstance(b, (ToolCall, BrokenToolCall))}
        while True:
            self._tries[id] += 1
            seed = f"{self._tries[id]}:{id}".encode(errors="surrogatepass")
            # Nine alphanumerics are what Mistral demands, and every other vendor takes them.
            new = "c" + hashlib.sha256(seed).hexdigest()[:8]
            if new not in self._taken:
                self._taken.add(new)
                return new
