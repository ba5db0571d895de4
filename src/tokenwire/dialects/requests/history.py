"""History repair: from a conversation as it happened, to one that the target will accept.

Theory of operation
-------------------

A real conversation is untidy. A user interrupts a tool, a stream is cut, or the program moves to
another vendor half way. Vendors refuse such histories, and since history is sent again on every
turn, one bad entry would fail every later request. So each build repairs a copy of the *turns*
into *steps*, and a dialect's builder only has to spell those. There are two passes:

1. `pair` finds the call that each result answers, wherever that result stands.
2. `_Repair.steps` walks the turns in order. A model's turn becomes an `AssistantStep`, and the
   results of its calls become the `UserStep` right after it.

Two questions settle most blocks. Is the turn the target's *own*, so that its signatures mean
something there (`Target.is_author`)? And what does the target demand (`HistoryRules`)? No answer
depends on chance or time, so a history is repaired alike each time, and prompt caches hold.

For example, a turn of Gemini's goes to Claude, and the user spoke before its tools had finished::

    turns                                   steps
    user "Oslo and Rome?"                   UserStep "Oslo and Rome?"
    model: signed reasoning,                AssistantStep: call a, call b
           call a, call b                   UserStep: result a,
    user "Hurry"                                      result b (an error: it was interrupted)
    result a                                UserStep "Hurry"

The reasoning is left out, as Claude cannot check its signature. The late result moves up to its
call, and the call with no result gets one.

In what comes out:

- every call has one result, in the step right after it, and every result has its call;
- signatures, signed reasoning and vendor blocks remain only if the target's vendor made them,
  though Claude's signed reasoning is Claude's on any of its hosts;
- a call in a vendor's own shape, such as a server-run tool, remains only with its result;
- a part that the target cannot take is a placeholder, but in the newest user turn it is an error;
- there is no blank text and no empty turn;
- call ids fit the target's format.
"""

import functools
import re
from collections.abc import Callable

import attrs

from ...assembly.drafts import CUT_INPUT
from ...model.blocks import (
    INLINE,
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
    is_withdrawn,
    split_data_url,
)
from ...model.errors import RequestError
from ...model.message import Message, Origin
from ...model.request import SystemMessage, ToolResult, Turn, UserMessage
from ..registry import dialect_or_stand_in
from .pairing import CallIds, custom_call, pair
from .placeholders import placeholder
from .steps import Answer, AssistantStep, HistoryRules, SentBlock, Step, SystemStep, UserStep
from .target import Target

NO_RESULT = "No result: this call was interrupted, and its outcome is unknown."
PAUSES = ("pause_turn", "compaction")
"""Raw stop reasons of a turn that the server continues when it is sent back."""

_GO_ON = "(Continue.)"
_BROKEN_EXCERPT = 2000
# Parts whose type tells their dialect, for a turn that does not.
_HOME_OF_PART = dict.fromkeys(("tool_reference", "tool_addition", "tool_removal"), "anthropic")
_valid_name = re.compile(r"[A-Za-z0-9_-]{1,64}").fullmatch


def repair(
    turns: tuple[Turn, ...],
    target: Target,
    rules: HistoryRules,
    tool_names: set[str],
    check_part: Callable[[Content], None],
) -> list[Step]:
    """The steps to send for these turns. `check_part` raises for what the target cannot take."""
    return _Repair(turns, target, rules, tool_names, check_part).steps()


class _Repair:
    """One repair of one conversation, for one target."""

    def __init__(
        self,
        turns: tuple[Turn, ...],
        target: Target,
        rules: HistoryRules,
        tool_names: set[str],
        check_part: Callable[[Content], None],
    ) -> None:
        self._check_part = check_part
        self._turns = turns
        self._target = target
        self._rules = rules
        self._tool_names = tool_names
        self._results, self._strays = pair(turns)
        self._ids = CallIds(turns, rules)
        self._vendor_blocks = _VendorBlocks(turns, target, rules)

    def steps(self) -> list[Step]:
        steps: list[Step] = []
        # Once a result follows it, the model has answered the user's last turn too.
        spoken = (t for t in reversed(self._turns) if isinstance(t, (UserMessage, ToolResult)))
        newest = next(spoken, None)
        for position, turn in enumerate(self._turns):
            if isinstance(turn, Message):
                steps += self._assistant_steps(turn, position)
            elif isinstance(turn, ToolResult):
                if position in self._strays:  # the others follow their calls
                    steps += self._stray_result_steps(turn)
            else:
                parts = self._content(turn, is_newest=turn is newest)
                if not parts:
                    continue
                if isinstance(turn, UserMessage):
                    steps.append(UserStep((), parts, self._extra(turn)))
                else:
                    kept = [part for part in parts if isinstance(part, (Text, Opaque))]
                    steps.append(SystemStep(kept, self._extra(turn)))
        if steps and isinstance(steps[-1], AssistantStep):
            last = next(t for t in self._turns[::-1] if not isinstance(t, Message) or t.complete)
            # What came after the assistant's turn was left out, which must not make it a prefill.
            if not isinstance(last, Message):
                steps.append(UserStep((), [Text(_GO_ON)]))
        return steps

    def _stray_result_steps(self, result: ToolResult) -> list[Step]:
        """A result with no call goes as the user's text, unless the server has the call."""
        if self._rules.stored_calls:
            return [UserStep([self._answer(ToolCall(result.call_id, "", {}), result)], ())]
        parts = self._content(result)
        return [UserStep((), [Text("Result of an earlier tool call:"), *parts])] if parts else []

    def _assistant_steps(self, message: Message, position: int) -> list[Step]:
        """A model's turn, and then the results of its calls."""
        own = self._target.is_author(message.origin)
        self._ids.next_turn()
        blocks: list[SentBlock] = []
        answers = []
        gap = ""  # blank text that has been left out since the last block
        for index, block in enumerate(message.blocks):
            kept: SentBlock | None
            if isinstance(block, Text):
                kept = self._text(block, message, own)
                if kept is None:
                    gap += block.text
                elif gap and blocks and isinstance(blocks[-1], Text):
                    kept = _close_gap(blocks, gap, kept)
            else:
                result = self._results.get((position, index))
                if result is not None and isinstance(block, Opaque):
                    block = custom_call(block)
                if not isinstance(block, (ToolCall, BrokenToolCall)):
                    kept = self._other_block(block, message, position, own)
                else:
                    kept = self._call(block, result, own)
                    if kept is not None:
                        answers.append(self._answer(kept, result))
            if kept is not None:
                blocks.append(kept)
                gap = ""
        self._drop_loose_reasoning(blocks)
        if answers:
            return [AssistantStep(blocks, own, message), UserStep(answers, ())]
        if blocks and (message.complete or self._was_replied_to(position)):
            return [AssistantStep(blocks, own, message)]
        return []

    def _was_replied_to(self, position: int) -> bool:
        """If nobody replied to a failed turn, the next one is, or was, made without it."""
        following = self._turns[position + 1 : position + 2]
        return bool(following) and not isinstance(following[0], Message)

    def _text(self, text: Text, message: Message, own: bool) -> Text | None:
        """A model's text, with only what the target can read of it, or `None` to leave it out."""
        if not text.text.strip() and not (own and text.signature and self._rules.loose_signatures):
            return None
        if not (text.signature or text.extra or text.citations):
            return text
        # Citations point into search results, which a failed turn goes back without.
        if own and (message.complete or not text.citations):
            return text
        return Text(text.text, cache=text.cache)

    def _other_block(
        self, block: Block, message: Message, position: int, own: bool
    ) -> SentBlock | None:
        """What to send for a block that is neither text nor a call, or `None` for nothing."""
        if isinstance(block, Reasoning) and block.extra and INLINE in block.extra:
            # It was taken out of the answer's text, so it goes back there, between its tags.
            match block.extra[INLINE]:
                case [str(before), str(after)]:
                    pass
                case _:
                    raise RequestError(f"a reasoning block's extra[{INLINE!r}] must be two strings")
            is_theirs = own or _may_have_written(self._target, block, message.origin)
            return Text(before + block.text + after, cache=block.cache) if is_theirs else None
        if isinstance(block, Reasoning):
            return self._reasoning(block, message, own)
        if isinstance(block, Refusal):
            if not block.text.strip():
                return None
            return block if own else Refusal(block.text)
        if is_withdrawn(block):
            return None
        if not isinstance(block, (Image, Opaque)):
            raise RequestError(f"an assistant turn cannot hold a {type(block).__name__}")
        return block if own and self._vendor_blocks.go_back(block, message, position) else None

    def _reasoning(self, block: Reasoning, message: Message, own: bool) -> Reasoning | None:
        """Signed reasoning goes to who can check it, and plain reasoning to who wrote it."""
        if block.signature and self._rules.signed_reasoning:
            if own or (self._rules.claudes_reasoning and self._target.is_claude_elsewhere(message)):
                return block
        if not self._rules.unsigned_reasoning or not block.text or block.redacted:
            return None
        if own:
            return block
        if not _may_have_written(self._target, block, message.origin):
            return None
        field = (block.extra or {}).get("field")
        return Reasoning(block.text, extra={"field": field} if field else None)

    def _drop_loose_reasoning(self, blocks: list[SentBlock]) -> None:
        """Remove reasoning that led to nothing, where the target would refuse it."""
        if not self._rules.loose_signatures:
            while blocks and isinstance(blocks[-1], Reasoning):
                blocks.pop()
        elif all(map(_says_nothing, blocks)):
            blocks.clear()

    def _call(
        self, call: ToolCall | BrokenToolCall, result: ToolResult | None, own: bool
    ) -> ToolCall | None:
        """The call, with an id and a name that the target takes, or `None` to leave it out."""
        if isinstance(call, ToolCall):
            arguments = call.arguments
        elif result is not None and result.is_error and call.name:
            # The model is being told that this call failed, so it must see it, plainly unusable.
            arguments = {"INVALID_JSON": call.text[:_BROKEN_EXCERPT]}
        else:
            return None
        name = call.name
        if name not in self._tool_names and not _valid_name(name):
            name = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64] or "_"
        id = self._ids.fit(call.id)
        if isinstance(call, ToolCall) and id == call.id and name == call.name:
            if own or not (call.signature or call.extra):
                return call
        signature, extra = (call.signature, call.extra) if own else (None, None)
        return ToolCall(id, name, arguments, signature=signature, extra=extra, cache=call.cache)

    def _answer(self, call: ToolCall, result: ToolResult | None) -> Answer:
        if result is None:
            return Answer(call, [Text(NO_RESULT)], is_error=True)
        parts = self._content(result)
        return Answer(call, parts, result.is_error, result, self._extra(result))

    def _content(
        self, turn: UserMessage | SystemMessage | ToolResult, is_newest: bool = False
    ) -> list[Content]:
        """A turn's parts, without blank text or fields that were meant for another dialect."""
        target = self._target
        foreign = turn.origin is not None and not target.takes_fields_from(turn.origin)
        parts: list[Content] = []
        for part in turn.parts:
            if isinstance(part, Text):
                if not part.text or part.text.isspace():
                    continue
                if part.citations and (foreign or turn.origin is None):
                    part = attrs.evolve(part, citations=())
            else:
                part = self._attachment(part, foreign, is_newest)
            # A part with an item id was taken from a reply, and its fields describe that reply.
            if part.extra and (foreign or (turn.origin is None and "id" in part.extra)):
                detail = part.extra.get("detail") if isinstance(part, Image) else None
                is_shared = detail and target.shares_home_vendor(turn.origin)
                part = attrs.evolve(part, extra={"detail": detail} if is_shared else None)
            parts.append(part)
        return parts

    def _attachment(self, part: object, foreign: bool, is_newest: bool) -> Content:
        """The part, or its placeholder. Only the newest turn can still be put right by the user."""
        if not isinstance(part, (Image, Resource, Opaque)):
            raise RequestError(f"a user's turn or tool result cannot hold a {type(part).__name__}")
        if isinstance(part, Image) and part.url:
            unpacked = split_data_url(part.url)
            if unpacked:
                media_type, data = unpacked
                part = attrs.evolve(part, url=None, media_type=media_type, data=data)
        try:
            if isinstance(part, Opaque):
                self._check_dialect_of(part, foreign)
            self._check_part(part)
        except RequestError:
            if is_newest:
                raise
            return placeholder(part)
        return part

    def _check_dialect_of(self, part: Opaque, foreign: bool) -> None:
        target = self._target
        home = _HOME_OF_PART.get(part.type, target.dialect.name)
        if foreign or not target.is_in_family(home):
            raise RequestError(f"a {part.type!r} part cannot be sent in {target.dialect.name}")

    def _extra(self, turn: UserMessage | SystemMessage | ToolResult) -> JSONObject | None:
        return turn.extra if turn.extra and self._target.takes_fields_from(turn.origin) else None


def _says_nothing(block: SentBlock) -> bool:
    return not block.text.strip() if isinstance(block, Text) else isinstance(block, Reasoning)


def _may_have_written(target: Target, block: Reasoning, origin: Origin | None) -> bool:
    """Reasoning's text is tied to no key or dialect, so it goes to whoever may have written it."""
    if origin is None:
        return True
    if origin.provider:
        return origin.provider in target.owners
    relayed = dialect_or_stand_in(origin.dialect).signs_all_reasoning and not block.signature
    return relayed or target.is_in_family(origin.dialect)


def _close_gap(blocks: list[SentBlock], gap: str, after: Text) -> Text:
    """Keep the white space between two texts, as between cited sentences, on an unsigned one."""
    before = blocks[-1]
    if isinstance(before, Text) and not before.signature:
        blocks[-1] = attrs.evolve(before, text=before.text + gap)
    elif not after.signature:
        return attrs.evolve(after, text=gap + after.text)
    return after


class _VendorBlocks:
    """Which of the images and blocks that the target's vendor made can go back to it."""

    def __init__(self, turns: tuple[Turn, ...], target: Target, rules: HistoryRules) -> None:
        self._turns = turns
        self._target = target
        self._rules = rules

    def go_back(self, block: Image | Opaque, message: Message, position: int) -> bool:
        """Whether to send the block. A server-run call and its result need each other."""
        if isinstance(block, Image):
            return self._rules.takes(block)
        if not self._is_sound(block, message):
            return False
        call, answered = self._rules.call_and_result_ids(block)
        if call is None and answered is None:
            return True
        calls, results = self._ids
        if answered is not None:
            return str(answered) in calls
        return str(call) in results or position == self._open_turn

    def _is_sound(self, block: Opaque, message: Message) -> bool:
        # In a failed turn, any of them may have been cut.
        return message.complete and CUT_INPUT not in block.data and self._rules.takes(block)

    @functools.cached_property
    def _ids(self) -> tuple[set[str], set[str]]:
        """The ids of the vendor's calls that can be sent, and the ids that its results answer."""
        blocks: list[Opaque] = []
        for turn in self._turns:
            if isinstance(turn, UserMessage):
                blocks += [part for part in turn.parts if isinstance(part, Opaque)]
            elif isinstance(turn, Message) and self._target.is_author(turn.origin):
                found = (block for block in turn.blocks if isinstance(block, Opaque))
                blocks += [block for block in found if self._is_sound(block, turn)]
        pairs = [self._rules.call_and_result_ids(block) for block in blocks]
        return {str(call) for call, _ in pairs}, {str(answered) for _, answered in pairs}

    @functools.cached_property
    def _open_turn(self) -> int | None:
        """The latest assistant turn, if the user has not spoken since."""
        if not self._rules.resumes_vendor_calls:
            return None
        for position in reversed(range(len(self._turns))):
            turn = self._turns[position]
            if isinstance(turn, UserMessage):
                break
            if isinstance(turn, Message) and turn.complete:
                return position
        return None
