"""The ordering rules that all dialects answer to.

Theory of operation
-------------------

Vendors disagree about almost everything in a stream: whether blocks have a start and an end, when
a call gets its id, and what shows that it is whole. So a dialect's reader makes no events. It only
tells the assembler what each frame means, such as "more reasoning" or "a call begins".

The assembler keeps a *draft* for each block that is still open. Text is added to the draft, and is
sent on as a delta. When the block ends, the draft becomes a frozen block, which goes into a
`BlockEnd` and into the `Reply`. Events collect in the `Cursor`, where the decoder takes them.

Whatever the dialect, the events then keep these rules:

- `Start` comes once, before anything else about the message.
- Blocks are numbered from 0 within a choice, in the order they open.
- A call's `ToolCallStart` comes before its deltas, and a block's `BlockEnd` after them.
- A call whose arguments do not prove themselves whole ends only when the next block opens or the
  stop reason arrives.
- A call that reuses an id makes no event until its end. If it only repeats a call, it is withdrawn.
- `Done` follows a `BlockEnd` for every block. On failure no more blocks end: they are in `partial`.

For example, a reader that meets reasoning and then an answer, with no block boundaries::

    out.append(out.flow(ReasoningDraft), "Hm")   # Start(), ReasoningDelta(0, "Hm")
    out.append(out.flow(TextDraft), "Hi")        # BlockEnd(0, Reasoning("Hm")), TextDelta(1, "Hi")
    out.stop("end", StopReason.STOP)
    out.finish()                                 # BlockEnd(1, Text("Hi")), Done(...)

Whatever a reader hands over is counted against the `Limits` and cleared of lone surrogates here,
so a reader has nothing to remember.
"""

import operator
import zlib
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, Unpack

from ..json.codec import Schema, dumps, without_surrogates
from ..json.repair import mend_surrogates, split_high_surrogate
from ..model.blocks import INVENTED_ID_PREFIX, Block, JSONObject, Opaque, ToolCall
from ..model.errors import MalformedError
from ..model.events import (
    BlockEnd,
    Delta,
    Done,
    KeepAlive,
    Start,
    ToolCallDelta,
    ToolCallStart,
    Unknown,
)
from ..model.message import GOOD_ENDINGS, StopReason, Usage
from .budget import PIECE_OVERHEAD, Table
from .cursor import Cursor
from .drafts import CallDraft, Draft, DraftFields, OpaqueDraft, RefusalDraft
from .repeats import SeenCalls
from .reply import Choice, Reply
from .usage import merged_usage

T = TypeVar("T")
D = TypeVar("D", bound=Draft)
Q = TypeVar("Q", bound=OpaqueDraft)

_PARSED_GROWTH = 8
"""About how much larger small JSON objects are as dicts."""

_KEEP_ALIVE = KeepAlive()


class Assembler:
    """Builds events and a `Message` from what a dialect's reader reports.

    A decoder makes one, and a `Reader` has it as ``self.out``. The methods that keep data raise
    `LimitError` when it would pass the `Limits`. A reader lets that through, and the decoder turns
    it into `Failed`.

    Attributes:
        limits: The decoder's `Limits`.
        started: Whether `Start` has been sent.
        proven: Whether the end of input would now be the end of a whole response. A reader sets
            this when the vendor's proof has come, but more frames may follow it.
    """

    def __init__(
        self,
        reply: Reply,
        cursor: Cursor,
        new_delta: Callable[..., Delta] = operator.call,
        real_names: Mapping[str, str] | None = None,
    ) -> None:
        # `new_delta(kind, index, text, choice)` may be a quicker way to call a delta's class.
        self.limits = reply.limits
        self.started = False
        self.proven = False
        self._reply = reply
        self._cursor = cursor
        self._new_delta = new_delta
        self._real_names = real_names or {}
        self._id_seed = 0
        self._charged_frame = self._start_offset = -1

    # The frame

    def parse(self, schema: Schema[T], payload: bytes) -> T:
        """Return a payload's JSON as the schema's type, with repair if it needs that.

        Let any exception through: the decoder works out what is wrong with the frame.
        """
        value, was_repaired = schema.parse(payload, self.limits.max_depth)
        if was_repaired:
            self._cursor.is_repaired = self._reply.has_surrogates = True
            self._cursor.note("repaired_json")
        return value

    def keep_alive(self) -> None:
        """The frame shows only that the connection lives."""
        self._cursor.events.append(_KEEP_ALIVE)

    def progress(self) -> None:
        """The frame shows the model at work, although it makes no event."""
        self._cursor.unreported += 1

    def unknown(self) -> None:
        """Pass the frame on, since we do not model it."""
        self._cursor.events.append(Unknown(self._cursor.frame))

    def note(self, code: str) -> None:
        """The frame breaches the protocol in a way that we tolerate.

        The code must be one of tokenwire's own, such as ``"missing_block_start"``.
        """
        self._cursor.note(code)

    def malformed(self, fault: str) -> MalformedError:
        """Return the error to raise for a frame that breaks the rules.

        `fault` completes "the frame at byte N", as "has no id" does.
        """
        return self._cursor.malformed(fault)

    def table(self) -> dict[Any, Any]:
        """Return a dict for the reader's own records, whose entries count against the `Limits`."""
        return Table(self._reply.budget)

    # The message

    def start(self, id: object = None, model: object = None) -> None:
        """Begin the message, unless it has begun."""
        if not self.started:
            self.started = True
            self._start_offset = self._cursor.offset
            self.identify(id, model)
            self._cursor.events.append(Start(self._reply.id, self._reply.model))

    def identify(self, id: object, model: object) -> None:
        """Give the message an id and a model, where it has none yet."""
        reply = self._reply
        if id and reply.id is None and isinstance(id, str):
            reply.id = mend_surrogates(id)
        if model and reply.model is None and isinstance(model, str):
            reply.model = mend_surrogates(model)

    def change_model(self, model: object) -> None:
        """Another model has taken over the reply."""
        if model and isinstance(model, str):
            self._reply.model = mend_surrogates(model)

    def describe(self, key: str, value: object) -> None:
        """Keep a vendor's field about the whole turn, in `Message.extra`."""
        self._reply.extra[key] = without_surrogates(value) if self._cursor.is_repaired else value

    def choice(self, number: int) -> Choice:
        """Return the state of a choice, which begins to exist if it did not."""
        return self._reply.choices.get(number) or self._reply.new_choice(number)

    def raw_usage(self, usage: JSONObject) -> JSONObject:
        """Keep the vendor's own usage object, and return it merged with those before it."""
        if self._cursor.is_repaired:
            usage = without_surrogates(usage)
        self._reply.raw_usage = merged_usage(self._reply.raw_usage, usage)
        return self._reply.raw_usage

    def usage(
        self,
        input: int | None,
        output: int | None,
        cache_read: int | None = None,
        cache_write: int | None = None,
        reasoning: int | None = None,
    ) -> None:
        """Record running totals. `None` keeps the last value, and so does a zero after a count."""
        last = self._reply.usage
        # Each line reads: the new count, unless it is 0 or None and there is an earlier one.
        totals = Usage(
            input or (input if last.input_tokens is None else last.input_tokens),
            output or (output if last.output_tokens is None else last.output_tokens),
            cache_read
            or (cache_read if last.cache_read_tokens is None else last.cache_read_tokens),
            cache_write
            or (cache_write if last.cache_write_tokens is None else last.cache_write_tokens),
            reasoning or (reasoning if last.reasoning_tokens is None else last.reasoning_tokens),
        )
        if totals.output_tokens != last.output_tokens or totals != last:
            self._reply.usage = totals
            if not self.started:
                self.start()
            if self._cursor.offset == self._start_offset:
                self._add_to_start(totals)
            self._cursor.events.append(totals)

    def _add_to_start(self, totals: Usage) -> None:
        """Some dialects open with the input's count, so an encoder needs it that early."""
        for event in self._cursor.events:
            if type(event) is Start:
                object.__setattr__(event, "usage", totals)  # no caller has seen it yet
                return

    def stop(self, raw: str | None, reason: StopReason, choice: int = 0) -> None:
        """Record why a choice stopped, in the vendor's word and in ours."""
        state = self.choice(choice)
        if choice and raw:  # there may be very many
            self._reply.budget.spend(len(raw))
        state.raw_stop_reason, state.stop_reason = raw and mend_surrogates(raw), reason
        if state.waiting is not None:
            self._end(state, state.waiting, cut=reason not in GOOD_ENDINGS)

    @property
    def finished(self) -> bool:
        """Whether `Done` has been sent."""
        return self._reply.whole is not None

    def resume(self, choice: int = 0) -> None:
        """A choice goes on, so any stop is void, and the response is not yet whole."""
        state = self.choice(choice)
        state.raw_stop_reason = state.stop_reason = None
        self.proven = False

    def finish(self) -> None:
        """The vendor has proved the response whole: end every block, then send `Done`."""
        self.start()
        for state in self._reply.choices.values():
            if state.drafts:
                cut = state.stop_reason is not None and state.stop_reason not in GOOD_ENDINGS
                for draft in list(state.drafts.values()):
                    self._end(state, draft, cut)
        self._reply.whole = self._reply.message(complete=True)
        self._cursor.events.append(Done(self._reply.whole))

    # Opening blocks

    def open(self, kind: type[D], choice: int = 0, *, flowing: bool = False) -> D:
        """Open the next block, and return its draft.

        It stays open until you `close` it, or if it is `flowing`, until another block opens.
        """
        state = self._make_way(choice)
        draft = kind(state.count, choice)
        self._reply.begin_block(state, draft)
        if flowing:
            state.flowing = draft
        if kind is RefusalDraft:
            state.has_refusal = True
        elif isinstance(draft, CallDraft):
            state.calls += 1
            draft.real_names = self._real_names
        elif draft.delta is not None:
            draft.keeps_text = self._reply.retain
        return draft

    def flow(self, kind: type[D], choice: int = 0) -> D:
        """Return the draft for text that comes with no block of its own.

        That is the flowing block if it is of this kind, and otherwise a new one.
        """
        draft = (self._reply.choices.get(choice) or self.choice(choice)).flowing
        return draft if type(draft) is kind else self.open(kind, choice, flowing=True)

    def open_opaque(self, kind: type[Q], name: str, data: JSONObject, choice: int = 0) -> Q:
        """Open a block that is kept in the vendor's own shape."""
        size = self._uncharged_frame_size()
        self._reply.budget.spend(size)
        draft = self.open(kind, choice)
        draft.type, draft.data, draft.size = name, data, size
        self.progress()
        return draft

    def open_call(self, id: str | None, name: str | None, choice: int = 0) -> CallDraft:
        """Open a tool call, and return its draft.

        Call `announce` once its name is whole, since its events wait for that. Then give it
        `append_arguments`, and `close` it.
        """
        call = self.open(CallDraft, choice)
        call.id, call.name = id or "", name or ""
        self._reply.change(call, len(call.id) + len(call.name))
        # With no randomness here, this frame makes an invented id differ from other turns'.
        if not (id or self._id_seed):
            self._id_seed = zlib.crc32(self._cursor.frame)
        return call

    def whole_call(
        self, id: str | None, name: str | None, arguments: Any, choice: int
    ) -> CallDraft:
        """Open a call whose arguments came in one piece, as JSON text or as a value.

        Returns its draft, which you must still `close`.
        """
        call = self.open_call(id, name, choice)
        self.announce(call)
        text = arguments if isinstance(arguments, str) else dumps(arguments).decode()
        self.append(call, "{}" if arguments is None else text)
        return call

    def add(self, block: Block, choice: int = 0) -> None:
        """Add a block that arrived whole and has no deltas."""
        if self._reply.retain:
            self._reply.budget.spend(self._uncharged_frame_size())
        state = self._make_way(choice)
        index = state.count
        self._reply.begin_block(state, None)
        block = self._reply.end_block(state, index, block)
        self._cursor.events.append(BlockEnd(index, block, choice))

    # Filling and closing them

    def append(self, draft: Draft, text: str) -> None:
        """Add text to an open block."""
        cursor = self._cursor
        if cursor.is_repaired or draft.high_half:
            text, draft.high_half = split_high_surrogate(draft.high_half + text)
        if not text:
            return
        if draft.awaits_arguments and isinstance(draft, CallDraft):
            draft.awaits_arguments = False
            if text.lstrip().startswith('"'):  # its real text is known only at its end
                draft.is_quoted, draft.sends_deltas = True, False
        if draft.keeps_text:
            self._reply.change(draft, len(text) + PIECE_OVERHEAD)
            draft.pieces.append(text)
        if draft.delta is not None and draft.sends_deltas:
            new_delta = self._new_delta
            cursor.events.append(new_delta(draft.delta, draft.index, text, draft.choice))
        else:
            cursor.unreported += 1

    def append_arguments(self, draft: Draft, text: str) -> None:
        """Add a streamed fragment to a call's arguments.

        A first ``{}`` is held back, since some servers send that ahead of the real arguments.
        """
        if draft.awaits_arguments and isinstance(draft, CallDraft):
            if text == "{}" or (draft.starting_input and text.isspace()):
                self.update(draft, starting_input=draft.starting_input or text)
                self.progress()
                return
        self.append(draft, text)

    def restate(self, draft: Draft, final: str, *, streamed: bool) -> None:
        """The vendor gives a block's whole text, of which some or all may have been `streamed`."""
        final = mend_surrogates(final)
        if not draft.keeps_text:
            self.append(draft, "" if streamed else final)
        elif final.startswith(draft.text):
            rest = final[len(draft.text) :]
            if rest:
                draft.high_half = ""
                self.append(draft, rest)
        else:
            self.note("snapshot_differs")
            if isinstance(draft, CallDraft):
                self._reply.change(draft, len(final))
                draft.replace_arguments(final)

    def update(self, draft: Draft, **fields: Unpack[DraftFields]) -> None:
        """Set what an open block has beside its text."""
        size = 0
        for value in fields.values():
            if isinstance(value, str):
                size += len(value)
            elif isinstance(value, dict):
                size += self._uncharged_frame_size()
        self._reply.change(draft, size)
        for name, value in fields.items():
            setattr(draft, name, value)

    def attach(self, draft: Draft, *, citations: Any = (), logprobs: Any = ()) -> None:
        """Add citations or logprobs to an open block."""
        self.progress()
        if not self._reply.retain:
            return
        size = self._uncharged_frame_size()
        if citations:
            self._reply.change(draft, size + (_PARSED_GROWTH - 1) * min(size, 1 << 20))
            draft.citations = draft.citations or []
            draft.citations += citations
        if logprobs:
            logprobs = without_surrogates(logprobs) if self._cursor.is_repaired else logprobs
            self._reply.add_logprobs(draft, logprobs, size)

    def sign(self, draft: Draft, signature: str) -> None:
        """Give an open block the vendor's signature."""
        self.progress()
        self._reply.change(draft, len(signature))
        draft.signature = signature

    def announce(self, call: CallDraft) -> None:
        """Send the call's `ToolCallStart`, and any arguments that came before it."""
        if call.announced:
            return
        if not call.id:
            seed = self._id_seed or zlib.crc32(self._cursor.frame)
            call.id = f"{INVENTED_ID_PREFIX}{seed:08x}_{call.choice}_{call.index}"
            call.has_invented_id = True
            self._reply.change(call, len(call.id))
        if call.has_invented_id or not self._seen_calls(call.choice).may_repeat(call):
            self._reveal(call)

    def close(self, draft: Draft) -> None:
        """The vendor says that this block is over."""
        if draft.closed:
            return
        state = self._reply.choices[draft.choice]
        if isinstance(draft, CallDraft) and draft.index == state.count - 1 and draft.in_doubt:
            state.waiting = draft
        else:
            self._end(state, draft, cut=False)

    def withdraw(self, draft: Draft) -> None:
        """The vendor says that this block is no part of the reply."""
        if not draft.closed:
            self._end_with(self._reply.choices[draft.choice], draft, draft.withdrawn())

    def _uncharged_frame_size(self) -> int:
        """Data from a frame is no larger than the frame, which is quicker to measure, and once."""
        if self._charged_frame == self._cursor.offset:
            return 0
        self._charged_frame = self._cursor.offset
        return len(self._cursor.frame)

    def _make_way(self, choice: int) -> Choice:
        if not self.started:
            self.start()
        state = self.choice(choice)
        if state.waiting is not None:
            self._end(state, state.waiting, cut=False)
        if state.flowing is not None:
            self._end(state, state.flowing, cut=False)
        return state

    def _seen_calls(self, choice: int) -> SeenCalls:
        state = self._reply.choices[choice]
        state.seen_calls = state.seen_calls or SeenCalls()
        return state.seen_calls

    def _reveal(self, call: CallDraft) -> None:
        """Send what has been held back of a call, but for arguments that are still quoted."""
        events = self._cursor.events
        if not call.announced:
            call.announced = True
            call_id, name = mend_surrogates(call.id), mend_surrogates(call.real_name)
            events.append(ToolCallStart(call.index, call_id, name, call.choice))
        if not (call.sends_deltas or call.is_quoted):
            call.sends_deltas = True
            if not call.awaits_arguments and call.text:
                events.append(ToolCallDelta(call.index, call.text, call.choice))

    def _end(self, state: Choice, draft: Draft, cut: bool) -> None:
        if draft.high_half:
            draft.high_half = ""
            self.append(draft, "\ufffd")
        if isinstance(draft, CallDraft):
            block = self._last_form(draft, cut)
        else:
            block = draft.block(cut, self.limits.max_depth, self.note)
        self._end_with(state, draft, block)

    def _last_form(self, call: CallDraft, cut: bool) -> Block:
        if not call.announced:
            self.announce(call)
        if call.starting_input and not call.text:
            # If the model went on to another block, it was not cut in this one.
            call.closed_up = call.index == self._reply.choices[call.choice].count - 1
            self.append(call, call.starting_input)
        if call.is_quoted:
            self.note("quoted_arguments")
            call.unquote()
            call.is_quoted = False
        block = call.block(cut, self.limits.max_depth, self.note)
        if type(block) is ToolCall and not call.has_invented_id:
            if self._seen_calls(call.choice).is_repeat(block):
                self.note("repeated_call")
                return call.withdrawn()
        if not call.sends_deltas:
            self._reveal(call)
        return block

    def _end_with(self, state: Choice, draft: Draft, block: Block) -> None:
        if type(block) is Opaque and isinstance(draft, CallDraft):  # it has been withdrawn
            state.calls -= 1
        draft.close()
        if state.flowing is draft:
            state.flowing = None
        if state.waiting is draft:
            state.waiting = None
        block = self._reply.end_block(state, draft.index, block)
        self._cursor.events.append(BlockEnd(draft.index, block, draft.choice))
