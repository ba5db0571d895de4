"""History repair: a conversation as it happened, to one that the target will accept.

History is sent again on every turn, so one bad entry would fail every later request. Repair makes
new objects, and leaves the caller's alone. In what comes out:

- every call has one result, in the step right after it, and every result has its call;
- signatures, signed reasoning and vendor blocks remain only if the target's vendor made them;
- there is no blank text and no empty turn;
- call ids fit the target's format.
"""

import collections
import hashlib
import re
from collections.abc import Iterable
from typing import TypeAlias

import attrs

from ..assembly.drafts import CUT_INPUT
from ..model.blocks import (
    Block,
    BrokenToolCall,
    Content,
    Image,
    JSONObject,
    Opaque,
    Reasoning,
    Refusal,
    Resource,
    Text,
    ToolCall,
)
from ..model.errors import RequestError
from ..model.message import Message
from ..model.request import SystemMessage, ToolResult, Turn, UserMessage
from .target import Target

NO_RESULT = "No result: this call was interrupted before it finished."
_BROKEN_EXCERPT = 2000
_valid_name = re.compile(r"[A-Za-z0-9_-]{1,64}").fullmatch

SentBlock: TypeAlias = Text | Reasoning | Refusal | ToolCall | Image | Opaque


@attrs.define
class Answer:
    """A call's result."""

    call: ToolCall
    parts: list[Content]
    is_error: bool = False
    source: ToolResult | None = None
    """`None` for a result that we had to make up."""
    extra: JSONObject | None = None


@attrs.define
class AssistantStep:
    blocks: list[SentBlock]
    own: bool
    """Whether the target's vendor made it."""
    message: Message


@attrs.define
class UserStep:
    """Results of the calls just before, or else a user's parts."""

    answers: list[Answer]
    parts: list[Content]
    extra: JSONObject | None = None


@attrs.define
class SystemStep:
    parts: list[Text]
    extra: JSONObject | None = None


Step: TypeAlias = AssistantStep | UserStep | SystemStep


@attrs.frozen(kw_only=True)
class HistoryRules:
    """What a target demands of history, beyond what all do."""

    call_id: str = ".+"
    unique_call_ids: bool = False
    """Over the whole conversation, not only within a turn."""
    unsigned_reasoning: bool = False
    """Whether it takes back reasoning that is only text."""
    loose_signatures: bool = True
    """Whether reasoning may be the last thing in a turn."""


def repair(
    turns: tuple[Turn, ...], target: Target, rules: HistoryRules, tool_names: set[str]
) -> list[Step]:
    results, strays = _pair(turns)
    ids = _CallIds(turns, rules)
    steps: list[Step] = []
    for position, turn in enumerate(turns):
        if isinstance(turn, Message):
            blocks, answers = _assistant(turn, position, results, target, rules, ids, tool_names)
            # A failed turn at the very end is being tried again, not continued.
            if blocks and (turn.complete or answers or position < len(turns) - 1):
                steps.append(AssistantStep(blocks, target.made(turn.origin), turn))
            if answers:
                steps.append(UserStep(answers, []))
        elif isinstance(turn, ToolResult):
            if position in strays and (parts := _content(turn, target)):
                steps.append(UserStep([], [Text("Result of an earlier tool call:"), *parts]))
        elif parts := _content(turn, target):
            extra = turn.extra if target.speaks(turn.origin) else None
            if isinstance(turn, UserMessage):
                steps.append(UserStep([], parts, extra))
            else:
                steps.append(SystemStep([p for p in parts if isinstance(p, Text)], extra))
    return steps


def _pair(turns: tuple[Turn, ...]) -> tuple[dict[tuple[int, int], ToolResult], set[int]]:
    """Each result by the place of its call, and the positions of results that have no call."""
    results = {}
    strays = set()
    unanswered: dict[str, collections.deque[tuple[int, int]]] = {}
    for position, turn in enumerate(turns):
        if isinstance(turn, Message):
            for index, block in enumerate(turn.blocks):
                if isinstance(block, (ToolCall, BrokenToolCall)):
                    places = unanswered.get(block.id)
                    # Some servers use an id again in a later turn, and the latest call is meant.
                    if not places or places[0][0] != position:
                        places = unanswered[block.id] = collections.deque()
                    places.append((position, index))
        elif isinstance(turn, ToolResult):
            if places := unanswered.get(turn.call_id):
                results[places.popleft()] = turn
            else:
                strays.add(position)
    return results, strays


def _assistant(
    message: Message,
    position: int,
    results: dict[tuple[int, int], ToolResult],
    target: Target,
    rules: HistoryRules,
    ids: "_CallIds",
    tool_names: set[str],
) -> tuple[list[SentBlock], list[Answer]]:
    origin = message.origin
    own = target.made(origin)
    # Plain reasoning is not tied to a key, so an unnamed provider of this dialect may have made it.
    plain_reasoning = rules.unsigned_reasoning and (
        own or origin is None or (origin.dialect == target.dialect and origin.provider is None)
    )
    ids.next_turn()
    blocks: list[SentBlock] = []
    answers = []
    for index, block in enumerate(message.blocks):
        kept: SentBlock | None
        if isinstance(block, (ToolCall, BrokenToolCall)):
            result = results.get((position, index))
            if kept := _call(block, result, own, ids, tool_names):
                answers.append(_answer(kept, result, target))
        elif isinstance(block, Reasoning):
            if own and block.signature:
                kept = block
            elif plain_reasoning and block.text:
                kept = block if own else Reasoning(block.text)
            else:
                kept = None
        else:
            kept = _other_block(block, own, message.complete)
        if kept is not None:
            blocks.append(kept)
    if not rules.loose_signatures or all(isinstance(block, Reasoning) for block in blocks):
        while blocks and isinstance(blocks[-1], Reasoning):
            blocks.pop()
    return blocks, answers


def _other_block(block: Block, own: bool, complete: bool) -> SentBlock | None:
    if isinstance(block, Text):
        if not block.text or block.text.isspace():
            return block if own and block.signature else None
        if own or not (block.signature or block.extra or block.citations):
            return block
        return Text(block.text, cache=block.cache)
    if isinstance(block, Refusal):
        if not block.text.strip():
            return None
        return block if own else Refusal(block.text)
    if isinstance(block, Opaque):
        # In a failed turn, a server-run tool may lack its result.
        return block if own and complete and CUT_INPUT not in block.data else None
    if isinstance(block, Image):
        return block if own else None
    raise RequestError(f"an assistant turn cannot hold a {type(block).__name__}")


def _call(
    call: ToolCall | BrokenToolCall,
    result: ToolResult | None,
    own: bool,
    ids: "_CallIds",
    tool_names: set[str],
) -> ToolCall | None:
    if isinstance(call, ToolCall):
        arguments = call.arguments
    elif result is not None and result.is_error and call.name:
        # The model is being told that this call failed, so it must see the call, plainly unusable.
        arguments = {"INVALID_JSON": call.text[:_BROKEN_EXCERPT]}
    else:
        return None
    name = call.name
    if name not in tool_names and not _valid_name(name):
        name = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64] or "_"
    id = ids.fit(call.id)
    if isinstance(call, ToolCall) and (id, name) == (call.id, call.name):
        if own or not (call.signature or call.extra):
            return call
    signature, extra = (call.signature, call.extra) if own else (None, None)
    return ToolCall(id, name, arguments, signature=signature, extra=extra, cache=call.cache)


def _answer(call: ToolCall, result: ToolResult | None, target: Target) -> Answer:
    if result is None:
        return Answer(call, [Text(NO_RESULT)], is_error=True)
    extra = result.extra if target.speaks(result.origin) else None
    return Answer(call, _content(result, target), result.is_error, result, extra)


def _content(turn: UserMessage | SystemMessage | ToolResult, target: Target) -> list[Content]:
    foreign = not target.speaks(turn.origin)
    parts: list[Content] = []
    for part in turn.parts:
        if isinstance(part, Text):
            if not part.text or part.text.isspace():
                continue
        elif isinstance(part, Opaque):
            if foreign:
                raise RequestError(f"a {part.type!r} part cannot be sent in {target.dialect}")
        elif not isinstance(part, (Image, Resource)):
            raise RequestError(f"a user's turn or tool result cannot hold a {type(part).__name__}")
        parts.append(attrs.evolve(part, extra=None) if foreign and part.extra else part)
    return parts


class _CallIds:
    """Maps ids to the target's format: the same way each time, and leaving valid ones alone."""

    def __init__(self, turns: Iterable[Turn], rules: HistoryRules) -> None:
        self._turns = turns
        self._is_valid = re.compile(rules.call_id, re.DOTALL).fullmatch
        self._unique = rules.unique_call_ids
        self._used: set[str] = set()
        self._taken: set[str] | None = None
        self._tries: collections.Counter[str] = collections.Counter()

    def next_turn(self) -> None:
        if not self._unique:
            self._used.clear()

    def fit(self, id: str) -> str:
        if id not in self._used and id.isascii() and self._is_valid(id):
            self._used.add(id)
            return id
        if self._taken is None:
            messages = (turn for turn in self._turns if isinstance(turn, Message))
            blocks = (block for message in messages for block in message.blocks)
            self._taken = {b.id for b in blocks if isinstance(b, (ToolCall, BrokenToolCall))}
        while True:
            self._tries[id] += 1
            seed = f"{self._tries[id]}:{id}".encode(errors="replace")
            # Nine alphanumerics are what Mistral demands, and every other vendor takes them.
            if (new := "c" + hashlib.sha256(seed).hexdigest()[:8]) not in self._taken:
                self._taken.add(new)
                return new
