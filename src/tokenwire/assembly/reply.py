"""What is kept of a response: its blocks, within the limits, and the `Message` that they make."""

from typing import Any

import attrs

from ..json.codec import dumps, without_surrogates
from ..model.blocks import Block, JSONObject
from ..model.errors import LimitError
from ..model.limits import Limits
from ..model.logprobs import PackedLogprobs, take_pages
from ..model.message import NO_USAGE, Message, Origin, StopReason
from .budget import PIECE_OVERHEAD, Budget
from .drafts import CallDraft, Draft
from .repeats import SeenCalls

_LOGPROB_GROWTH = 4
"""About how much larger logprobs are as dicts than as JSON."""


class Choice:
    """One of the answers in a response. A reader may look, but only the assembler changes it."""

    count = 0
    """How many blocks it has had."""
    flowing: Draft | None = None
    """The block that untagged text of the same kind continues."""
    waiting: CallDraft | None = None
    """A call that has closed, but whose arguments are whole only if the turn goes on well."""
    stop_reason: StopReason | None = None
    raw_stop_reason: str | None = None
    calls = 0
    """How many tool calls it has, less any that were withdrawn."""
    has_refusal = False

    def __init__(self) -> None:
        self.drafts: dict[int, Draft] = {}
        """The open blocks, by index."""
        self.blocks: list[Any] = []
        """Every block, if retained. An open one is as the last look found it, or `None`."""
        self.seen_calls: SeenCalls | None = None


class Reply:
    """The assembler writes to it, and the decoder reads from it.

    A caller may look at the message after every event, so a look rebuilds only the open blocks
    that have changed since the last.
    """

    id: str | None = None
    model: str | None = None
    request_id: str | None = None
    usage = NO_USAGE
    has_surrogates = False
    """Whether a frame needed repair, so that any data kept since may hold half a character."""
    whole: Message | None = None
    """The message, once the vendor has proved it whole."""

    def __init__(self, origin: Origin | None, limits: Limits, retain: bool) -> None:
        self.limits = limits
        self.retain = retain
        self.budget = Budget(limits.max_message_size)
        self.choices = {0: Choice()}
        self.extra: JSONObject = {}
        self.raw_usage: JSONObject = {}
        self._origin = origin
        self._blocks_kept = 0
        self._changed: dict[Draft, None] = {}

    def new_choice(self, number: int) -> Choice:
        """Add a choice, which counts as a block."""
        self._count_block()
        choice = self.choices[number] = Choice()
        return choice

    def begin_block(self, choice: Choice, draft: Draft | None) -> None:
        """Give the choice's next index to a draft, or to a block that is about to end."""
        self._count_block()
        if draft is not None:
            choice.drafts[choice.count] = draft
        if self.retain:
            choice.blocks.append(None)
            if draft is not None:
                self._changed[draft] = None
        choice.count += 1

    def end_block(self, choice: Choice, index: int, block: Block) -> Block:
        """Keep a finished block, or with `retain` off, forget it. Returns it, fit to be shown."""
        block = _mended(block) if self.has_surrogates else block
        draft = choice.drafts.pop(index, None)
        if self.retain:
            choice.blocks[index] = block
        else:
            self._blocks_kept -= 1
            self.budget.refund(draft.size if draft else 0)
        return block

    def change(self, draft: Draft, size: int) -> None:
        """An open block is about to change, and to grow by `size`."""
        self.budget.spend(size)
        draft.size += size
        if draft.was_seen:
            draft.was_seen = False
            self._changed[draft] = None

    def add_texts(self, draft: Draft, texts: list[str]) -> None:
        """Add text whose delta events have been sent already."""
        if draft.keeps_text:
            joined = "".join(texts)
            self.change(draft, len(joined) + PIECE_OVERHEAD * len(texts))
            draft.pieces.append(joined)

    def add_logprobs(self, draft: Draft, logprobs: list[JSONObject], json_size: int) -> None:
        """Keep logprobs: as they are while half the budget is left, and after that packed."""
        size = _LOGPROB_GROWTH * json_size
        draft.logprobs = draft.logprobs or []
        draft.logprobs += logprobs
        is_tight = self.budget.left - size < self.budget.limit / 2
        pages = take_pages(draft.logprobs) if is_tight or draft.logprob_pages else []
        if pages:
            draft.logprob_pages = draft.logprob_pages or []
            draft.logprob_pages += pages
            self.change(draft, sum(map(len, pages)) - draft.logprobs_size)
            draft.logprobs_size = 0
            size = _LOGPROB_GROWTH * len(dumps(draft.logprobs))
        self.change(draft, size)
        draft.logprobs_size += size

    def message(self, *, complete: bool) -> Message:
        """The message as it stands."""
        self._look_at_changes()
        if len(self.choices) == 1:
            return self._message(0, complete, is_main=True)
        first, *others = self.choice_numbers(complete=complete)
        alternatives = [self._message(number, complete, is_main=False) for number in others]
        main = self._message(first, complete, is_main=True)
        return attrs.evolve(main, alternatives=tuple(alternatives))

    def choice_numbers(self, *, complete: bool) -> list[int]:
        """The number of the message's choice, and then those of its alternatives."""
        others = sorted(self.choices.keys() - {0})
        if others and complete and not (self.choices[0].count or self.choices[0].stop_reason):
            return others  # some gateways number their only choice 1
        return [0, *others]

    def whereabouts(self) -> str:
        """Words for what is being written now, or "" between blocks."""
        for choice in self.choices.values():
            last = choice.drafts.get(choice.count - 1)
            if isinstance(last, CallDraft) and last.name:
                return f"inside the arguments of {ascii(last.name[:64])[1:-1]}"
            if last is not None:
                return f"inside {last.label}"
        return ""

    def _count_block(self) -> None:
        limit = self.limits.max_blocks
        if self._blocks_kept >= limit:
            raise LimitError.of("max_blocks", f"the message has over {limit:,} blocks")
        self._blocks_kept += 1

    def _look_at_changes(self) -> None:
        for draft in self._changed:
            if not draft.closed:
                blocks = self.choices[draft.choice].blocks
                blocks[draft.index] = None  # so that its text can grow without being copied
                block = draft.block(True, self.limits.max_depth, _leave_no_note)
                blocks[draft.index] = _mended(block) if self.has_surrogates else block
                draft.was_seen = True
        self._changed.clear()

    def _message(self, number: int, complete: bool, *, is_main: bool) -> Message:
        choice = self.choices[number]
        reason = choice.stop_reason
        if choice.has_refusal and reason is StopReason.STOP:
            reason = StopReason.REFUSAL
        elif choice.calls and reason is StopReason.STOP:
            reason = StopReason.TOOL_CALLS
        return Message(
            blocks=tuple(choice.blocks),
            id=self.id,
            model=self.model,
            origin=self._origin,
            complete=complete,
            stop_reason=reason,
            raw_stop_reason=choice.raw_stop_reason,
            usage=self.usage if is_main else NO_USAGE,
            raw_usage=dict(self.raw_usage) if self.raw_usage and is_main else None,
            request_id=self.request_id,
            extra=dict(self.extra) if self.extra and is_main else None,
        )


def _mended(block: Block) -> Block:
    """A block with no lone surrogate. Its text and arguments were mended as they arrived."""
    changes = {}
    for name, value in attrs.asdict(block, recurse=False).items():
        if value and name not in ("text", "arguments") and not isinstance(value, PackedLogprobs):
            changes[name] = type(value)(without_surrogates(value))
    return attrs.evolve(block, **changes)


def _leave_no_note(code: str) -> None:
    """Looking at an unfinished message changes nothing."""
