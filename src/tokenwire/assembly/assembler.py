"""The ordering rules that all dialects answer to.

A reader tells the assembler what a frame means, and the assembler turns that into events:

- `Start` comes once, before anything else about the message.
- Blocks are numbered from 0 within a choice, in the order they open.
- A call's `ToolCallStart` comes before its deltas, and a block's `BlockEnd` after them.
- A call whose arguments do not prove themselves whole ends only when the next block opens or the
  stop reason arrives.
- `Done` follows a `BlockEnd` for every block. On failure no more blocks end: they are in `partial`.
"""

import zlib
from typing import Any, TypeVar

import msgspec

from ..json.codec import ANYTHING, Schema, TooDeep, check_depth, dumps
from ..json.repair import hold_high_surrogate, mend_surrogates
from ..model.blocks import INVENTED_ID_PREFIX, Block, JSONObject
from ..model.errors import LimitError, MalformedError
from ..model.events import (
    BlockEnd,
    Done,
    Event,
    KeepAlive,
    Note,
    Start,
    ThawedDelta,
    ToolCallDelta,
    ToolCallStart,
    Unknown,
    thawed,
)
from ..model.limits import Limits
from ..model.message import GOOD_ENDINGS, NO_USAGE, Message, Origin, StopReason, Usage
from .drafts import CallDraft, Draft, OpaqueDraft, RefusalDraft
from .notes import NOTES

T = TypeVar("T")
D = TypeVar("D", bound=Draft)
Q = TypeVar("Q", bound=OpaqueDraft)

PIECE_OVERHEAD = 64
"""About what Python spends on a short string and its place in a list."""

_PARSED_GROWTH = 8
"""About how much larger small JSON objects are as dicts."""

_KEEP_ALIVE = KeepAlive()
_ThawedUsage, _ThawedEnd = thawed(Usage), thawed(BlockEnd)


class Choice:
    """One of the replies in a response."""

    count = 0
    flowing: Draft | None = None
    """The block that untagged text of the same kind continues."""
    waiting: CallDraft | None = None
    stop_reason: StopReason | None = None
    raw_stop_reason: str | None = None
    has_calls = False
    has_refusal = False

    def __init__(self) -> None:
        self.blocks: dict[int, Draft | Block] = {}


class Assembler:
    """Builds events and a `Message` from what a dialect's reader reports."""

    __slots__ = (
        "_charged_frame",
        "_choices",
        "_held_blocks",
        "_id",
        "_id_seed",
        "_model",
        "_origin",
        "_retain",
        "done",
        "events",
        "extra",
        "frame",
        "frame_offset",
        "lenient",
        "limits",
        "notes",
        "proven",
        "room",
        "started",
        "totals",
        "unreported",
    )

    def __init__(self, origin: Origin, limits: Limits, retain: bool) -> None:
        self.limits = limits
        self.events: list[Event] = []
        self.notes: dict[str, Note] = {}
        self.extra: JSONObject = {}
        """Vendor fields about the whole turn."""
        self.frame = b""
        self.frame_offset = 0
        self.started = False
        self.proven = False
        """Whether the end of input would now be the end of a whole response."""
        self.done: Done | None = None
        self.lenient = False
        """Whether the current frame needed `Schema.lenient`, so its text may hold surrogates."""
        self.room = limits.max_message_size
        self.unreported = 0
        """Counts content that made no event, so that it can be told from a stall."""
        self.totals = NO_USAGE
        self._origin = origin
        self._retain = retain
        self._id: str | None = None
        self._model: str | None = None
        self._id_seed = 0
        self._choices = {0: Choice()}
        self._held_blocks = 0
        self._charged_frame = -1

    def parse(self, schema: Schema[T], payload: bytes) -> T:
        """Read a payload, with repair if it needs that."""
        if len(payload) > 2 * self.limits.max_depth:
            check_depth(payload, self.limits.max_depth)
        try:
            try:
                return schema.strict(payload)
            except (msgspec.DecodeError, UnicodeError):
                check_depth(payload, self.limits.max_depth)
                value = schema.lenient(payload)
        except RecursionError:
            raise TooDeep(self.limits.max_depth) from None
        self.lenient = True
        self.note("repaired_json")
        return value

    def start(self, id: object = None, model: object = None) -> None:
        """Begin the message, unless it has begun."""
        if not self.started:
            self.started = True
            self.identify(id, model)
            self.events.append(Start(self._id, self._model))

    def identify(self, id: object, model: object) -> None:
        """Give the message an id and a model, where it has none yet."""
        if id and self._id is None and isinstance(id, str):
            self._id = mend_surrogates(id)
        if model and self._model is None and isinstance(model, str):
            self._model = mend_surrogates(model)

    def choice(self, number: int) -> Choice:
        if (choice := self._choices.get(number)) is None:
            self._hold_block()
            choice = self._choices[number] = Choice()
        return choice

    @property
    def has_content(self) -> bool:
        return any(choice.count for choice in self._choices.values())

    def open(self, kind: type[D], choice: int = 0) -> D:
        """Open the next block. It stays open until `close` or the end."""
        state = self._make_way(choice)
        draft = state.blocks[state.count] = kind(state.count, choice)
        state.count += 1
        if kind is RefusalDraft:
            state.has_refusal = True
        elif kind is CallDraft:
            state.has_calls = True
        elif draft.delta is not None:
            draft.keeps_text = self._retain
        return draft

    def open_opaque(self, kind: type[Q], name: str, data: JSONObject, choice: int = 0) -> Q:
        """Open a block that is kept in the vendor's own shape."""
        self.keep_frame()
        self.unreported += 1
        data = self.plain(data)
        draft = self.open(kind, choice)
        draft.type, draft.data = mend_surrogates(name), data
        self.charge(draft, 0 if self._retain else len(self.frame))
        return draft

    def flow(self, kind: type[D], choice: int = 0) -> D:
        """The block that text with no block of its own continues. The next block closes it."""
        state = self._choices.get(choice) or self.choice(choice)
        if type(draft := state.flowing) is not kind:
            draft = self.open(kind, choice)
            state.flowing = draft
        return draft

    def add(self, block: Block, choice: int = 0) -> None:
        """Add a block that arrived whole and has no deltas."""
        self.keep_frame()
        state = self._make_way(choice)
        self.events.append(BlockEnd(state.count, block, choice))
        if self._retain:
            state.blocks[state.count] = block
        else:
            self._held_blocks -= 1
        state.count += 1

    def append(self, draft: Draft, text: str) -> None:
        """Add text to an open block."""
        if self.lenient or draft.high_half:
            text, draft.high_half = hold_high_surrogate(draft.high_half + text)
        if not text:
            return
        if draft.keeps_text:
            size = len(text) + PIECE_OVERHEAD
            if size > self.room:
                raise self._too_large()
            self.room -= size
            draft.size += size
            draft.pieces.append(text)
        if draft.delta is not None and draft.announced:
            event = ThawedDelta()
            event.index = draft.index
            event.text = text
            event.choice = draft.choice
            event.__class__ = draft.delta
            self.events.append(event)
        else:
            self.unreported += 1

    def attach(self, draft: Draft, *, citations: Any = (), logprobs: Any = ()) -> None:
        """Add citations or logprobs to an open block."""
        self.unreported += 1
        if not self._retain:
            return
        self.keep_frame(_PARSED_GROWTH)
        if citations:
            draft.citations = draft.citations or []
            draft.citations += self.plain(citations)
        if logprobs:
            draft.logprobs = draft.logprobs or []
            draft.logprobs += self.plain(logprobs)

    def sign(self, draft: Draft, signature: str) -> None:
        self.unreported += 1
        self.charge(draft, len(signature))
        draft.signature = mend_surrogates(signature)

    def plain(self, value: T) -> T:
        """Data from the current frame, made safe to keep: it holds no lone surrogate."""
        return ANYTHING.strict(dumps(value)) if self.lenient else value

    def keep_frame(self, growth: int = 1) -> None:
        """Count the current frame against the message's size, because data from it is kept."""
        if self._retain and self._charged_frame != self.frame_offset:
            self._charged_frame = self.frame_offset
            size = len(self.frame)
            self.room -= size + (growth - 1) * min(size, 1 << 20)
            if self.room < 0:
                raise self._too_large()

    def open_call(self, id: str | None, name: str | None, choice: int = 0) -> CallDraft:
        """Open a tool call. Its events wait for `announce`, since its name may not be whole."""
        call = self.open(CallDraft, choice)
        call.id, call.name = id or "", name or ""
        self.charge(call, len(call.id) + len(call.name))
        # With no randomness here, this frame makes an invented id differ from other turns'.
        if not (id or self._id_seed):
            self._id_seed = zlib.crc32(self.frame)
        return call

    def charge(self, draft: Draft, size: int) -> None:
        """Count something that an open block holds against the message's size."""
        self.hold(size)
        draft.size += size

    def hold(self, size: int) -> None:
        """Count something that a reader holds until the end, whether or not blocks are retained."""
        if size > self.room:
            raise self._too_large()
        self.room -= size

    def announce(self, call: CallDraft) -> None:
        """Send the call's `ToolCallStart`, and any arguments that came before it."""
        if call.announced:
            return
        call.announced = True
        if not call.id:
            seed = self._id_seed or zlib.crc32(self.frame)
            call.id = f"{INVENTED_ID_PREFIX}{seed:08x}_{call.choice}_{call.index}"
        call_id, name = mend_surrogates(call.id), mend_surrogates(call.name)
        self.events.append(ToolCallStart(call.index, call_id, name, call.choice))
        if call.pieces and call.text:
            self.events.append(ToolCallDelta(call.index, call.text, call.choice))

    def whole_call(
        self, id: str | None, name: str | None, arguments: Any, choice: int
    ) -> CallDraft:
        """Open a call whose arguments came in one piece, as JSON text or as a value."""
        call = self.open_call(id, name, choice)
        self.announce(call)
        text = arguments if isinstance(arguments, str) else dumps(arguments).decode()
        self.append(call, "{}" if arguments is None else text)
        return call

    def close(self, draft: Draft) -> None:
        """The vendor says that this block is over."""
        if draft.closed:
            return
        state = self._choices[draft.choice]
        if isinstance(draft, CallDraft) and draft.index == state.count - 1 and draft.in_doubt:
            state.waiting = draft
        else:
            self._end(state, draft, cut=False)

    def stop(self, raw: str, reason: StopReason, choice: int = 0) -> None:
        """Record why a choice stopped, in the vendor's word and in ours."""
        state = self.choice(choice)
        self.hold(len(raw) if choice else 0)
        state.raw_stop_reason, state.stop_reason = mend_surrogates(raw), reason
        if state.waiting is not None:
            self._end(state, state.waiting, cut=reason not in GOOD_ENDINGS)

    def usage(
        self,
        input: int | None,
        output: int | None,
        cache_read: int | None = None,
        cache_write: int | None = None,
        reasoning: int | None = None,
    ) -> None:
        """Record running totals. `None` keeps the last value."""
        last = self.totals
        totals = _ThawedUsage()
        totals.input_tokens = last.input_tokens if input is None else input
        totals.output_tokens = last.output_tokens if output is None else output
        totals.cache_read_tokens = last.cache_read_tokens if cache_read is None else cache_read
        totals.cache_write_tokens = last.cache_write_tokens if cache_write is None else cache_write
        totals.reasoning_tokens = last.reasoning_tokens if reasoning is None else reasoning
        totals.__class__ = Usage
        if totals.output_tokens != last.output_tokens or totals != last:
            self.totals = totals
            if not self.started:
                self.start()
            self.events.append(totals)

    def keep_alive(self) -> None:
        self.events.append(_KEEP_ALIVE)

    def unknown(self) -> None:
        """Pass the current frame on, since we do not model it."""
        self.events.append(Unknown(self.frame))

    def note(self, code: str) -> None:
        if code not in self.notes:
            self.notes[code] = Note(code, NOTES[code], self.frame_offset)

    def malformed(self, fault: str) -> MalformedError:
        return MalformedError(
            f"the frame at byte {self.frame_offset:,} {fault}",
            offset=self.frame_offset,
            raw=self.frame,
        )

    def over_limit(self, fault: str) -> LimitError:
        return LimitError(
            f"{fault}, at byte {self.frame_offset:,}", offset=self.frame_offset, raw=self.frame
        )

    def finish(self) -> None:
        """The vendor has proved the response whole: end every block, then send `Done`."""
        self.start()
        for state in self._choices.values():
            cut = state.stop_reason is not None and state.stop_reason not in GOOD_ENDINGS
            for draft in [block for block in state.blocks.values() if isinstance(block, Draft)]:
                self._end(state, draft, cut)
        self.done = Done(self.message(complete=True))
        self.events.append(self.done)

    def message(self, *, complete: bool) -> Message:
        """The message as it stands."""
        if len(self._choices) == 1:
            return self._message(0, complete, True)
        first, others = 0, sorted(self._choices.keys() - {0})
        if complete and not (self._choices[0].count or self._choices[0].stop_reason):
            first, *others = others  # some gateways number their only choice 1
        alternatives = tuple([self._message(number, complete, False) for number in others])
        return self._message(first, complete, True, alternatives)

    def whereabouts(self) -> str:
        """Words for what is being written now, or "" between blocks."""
        for state in self._choices.values():
            last = state.blocks.get(state.count - 1)
            if isinstance(last, CallDraft) and last.name:
                return f"inside the arguments of {ascii(last.name[:64])[1:-1]}"
            if isinstance(last, Draft):
                return f"inside {last.label}"
        return ""

    def _message(
        self, number: int, complete: bool, is_main: bool, others: tuple[Message, ...] = ()
    ) -> Message:
        state = self._choices[number]
        reason = state.stop_reason
        if reason is StopReason.STOP and state.has_refusal:
            reason = StopReason.REFUSAL
        elif reason is StopReason.STOP and state.has_calls:
            reason = StopReason.TOOL_CALLS
        depth = self.limits.max_depth
        blocks = [
            block.block(True, depth, _ignore) if isinstance(block, Draft) else block
            for block in (state.blocks.values() if self._retain else ())
        ]
        return Message(
            blocks=tuple(blocks),
            id=self._id,
            model=self._model,
            origin=self._origin,
            complete=complete,
            stop_reason=reason,
            raw_stop_reason=state.raw_stop_reason,
            usage=self.totals if is_main else NO_USAGE,
            alternatives=others,
            extra=dict(self.extra) if self.extra and is_main else None,
        )

    def _make_way(self, choice: int) -> Choice:
        if not self.started:
            self.start()
        state = self._choices.get(choice) or self.choice(choice)
        if state.waiting is not None:
            self._end(state, state.waiting, cut=False)
        if state.flowing is not None:
            self._end(state, state.flowing, cut=False)
        self._hold_block()
        return state

    def _hold_block(self) -> None:
        if self._held_blocks >= self.limits.max_blocks:
            limit = self.limits.max_blocks
            raise self.over_limit(f"the message has over {limit:,} blocks (Limits.max_blocks)")
        self._held_blocks += 1

    def _end(self, state: Choice, draft: Draft, cut: bool) -> None:
        if isinstance(draft, CallDraft):
            self.announce(draft)
            if draft.starting_input and not draft.text:
                draft.closed_up = True
                self.append(draft, draft.starting_input)
        if draft.high_half:
            draft.high_half = ""
            self.append(draft, "\ufffd")
        block = draft.block(cut, self.limits.max_depth, self.note)
        draft.closed = True
        draft.pieces = []
        if state.flowing is draft:
            state.flowing = None
        if state.waiting is draft:
            state.waiting = None
        if self._retain:
            state.blocks[draft.index] = block
        else:
            del state.blocks[draft.index]
            self._held_blocks -= 1
            self.room += draft.size
        event = _ThawedEnd()
        event.index = draft.index
        event.block = block
        event.choice = draft.choice
        event.__class__ = BlockEnd
        self.events.append(event)

    def _too_large(self) -> LimitError:
        limit = self.limits.max_message_size
        return self.over_limit(f"the message is over {limit:,} in size (Limits.max_message_size)")


def _ignore(code: str) -> None:
    """Looking at an unfinished message leaves no notes."""
