"""Events to response bytes."""

import collections
import math
from collections.abc import Iterator
from typing import Any

import attrs

from ..assembly.budget import Budget
from ..dialects.registry import dialect_named, dialect_or_stand_in
from ..dialects.writer import Streamed, WriteDelta
from ..json.codec import dumps
from ..model.blocks import Block, BrokenToolCall, Reasoning, Text, ToolCall, is_withdrawn
from ..model.call_events import CallEvent, Restart
from ..model.errors import (
    ErrorKind,
    LimitError,
    MalformedError,
    ProviderError,
    StreamError,
    TruncatedError,
)
from ..model.events import (
    BlockEnd,
    Delta,
    Done,
    Event,
    Failed,
    KeepAlive,
    PartialUpdate,
    RawFrame,
    ReasoningDelta,
    Start,
    TextDelta,
    ToolCallDelta,
    ToolCallStart,
)
from ..model.http import without_query
from ..model.limits import DEFAULT_LIMITS, Limits
from ..model.message import GOOD_ENDINGS, NO_USAGE, Message, Origin, StopReason, Usage
from ..model.request import Request
from .endings import error_status, status_of, stop_word
from .porter import Porter
from .seals import Sealer
from .sequencer import Deferred, Key, Sequencer, blank_of, discard, is_prose

JSON_TYPE = "application/json"
_TEXT, _REASONING = Text(""), Reasoning("")
_SILENT = frozenset({Usage, PartialUpdate, RawFrame})
"""These write nothing and may come with every delta, so they do not end a run."""
_KEY_REFUSED = "the upstream provider refused this gateway's credentials or permissions"


class Encoder:
    """Writes one response. Send `status` and `headers` with the first bytes that it returns.

    Args:
        stream: if false, nothing is written until the terminal event.
        path: of the request, which may call for an envelope other than the usual one.
        source: the dialect that the events were decoded from. If it is another, signatures,
            citations, logprobs and opaque blocks would mean nothing here, and are left out.
        seal: who made the reply. If given, its signatures are not left out but sealed into the
            target's own signature fields, for `parse_request` to restore on the next turn.
        request: what the client asked, from `parse_request`. It says how to spell the reply.
        user_agent: the client's, since clients of one dialect may need different errors.
        model: replaces the model's name.
        id: for a reply that has none. Clients take two replies with one id for the same reply.
        created: the Unix time to report, since there is no clock here.
        limits: `max_message_size` caps what is held back or kept to be repeated.
    """

    def __init__(
        self,
        dialect: str,
        *,
        stream: bool = True,
        path: str = "",
        source: str | None = None,
        seal: Origin | None = None,
        request: Request | None = None,
        user_agent: str = "",
        model: str | None = None,
        id: str | None = None,
        created: int = 0,
        limits: Limits = DEFAULT_LIMITS,
    ) -> None:
        target = dialect_named(dialect)
        made_in = target if source is None else dialect_or_stand_in(source)
        self.stream = stream
        self.envelope = target.envelope_for(path)
        self.status = 200
        self.headers = {"content-type": self.envelope.content_type if stream else JSON_TYPE}
        self.done = False
        """Whether the response has been ended. Later events write nothing."""
        self.error: StreamError | None = None
        """What it was ended with, unless it ended normally."""
        self._budget = Budget(limits.max_message_size)
        writer = self._writer = target.load_writer()(self.envelope, self._budget, created)
        writer.request, writer.path = request, without_query(path)
        writer.user_agent = user_agent
        self.has_usual_form = writer.has_usual_form
        """Whether a source of the same dialect would spell the reply as this does."""
        self._sequencer = Sequencer(writer)
        self._model, self._spare_id = model, id
        self._seal = seal
        self._is_relayed = source is not None
        self._foreign = None if made_in.family == target.family else made_in
        self._streams_calls = stream and writer.streams_arguments
        # A seal goes before its call, and a source that signs calls sends them whole anyway.
        self._holds_calls = seal is not None and made_in.signs_calls
        keeps_item_ids = self._is_relayed and self._foreign is None and seal is None
        self._streams_reasoning = stream and not (writer.names_reasoning and keeps_item_ids)
        self._porter = self._new_porter()
        self._started = self._wrote = self._left_out_choice = False
        self._unended: dict[Key, Streamed] = {}
        self._deferred: dict[Key, Deferred] = {}
        self._kinds: dict[int, set[type[Block]]] = collections.defaultdict(set)
        # Unstreamed, the reply is put together from events, as `Done` may not have retained it.
        self._blocks: dict[int, dict[float, Block]] = collections.defaultdict(dict)
        # What the latest delta was, and how to write another like it.
        self._run_type: type | None = None
        self._run_choice = 0
        self._run_index: float = 0
        self._run_write: WriteDelta = discard

    def encode(self, event: CallEvent) -> bytes:
        """The bytes that this event adds, which may be none."""
        delta: Any = event
        try:
            if type(event) is self._run_type:
                if delta.index == self._run_index and delta.choice == self._run_choice:
                    write = self._run_write
                    return write(delta.text)
            elif type(event) in _SILENT:
                return b""
            self._run_type = None
            if self.done:
                return b""
            written = self._encode(event)
        except (MalformedError, LimitError) as fault:
            written = self._fail(fault)
        self._wrote = self._wrote or bool(written)
        return written

    def expect_error(self, status: int) -> None:
        """Take on a failed source's status, before its body has said what went wrong."""
        self.status = error_status(status)
        self.headers = {"content-type": JSON_TYPE}

    def passed(self, frames: bytes) -> bytes:
        """Take whole frames that are sent as the source wrote them, in place of their events.

        Returns those that the client is to get. After this, encode nothing but a `Failed`.
        """
        if frames:
            self._started = self._wrote = True
        return self._writer.wanted(frames)

    def _new_porter(self) -> Porter:
        sealer = None if self._seal is None else Sealer(self._seal, self._writer.signed_blocks)
        return Porter(self._writer, self._foreign, sealer, streams_calls=self._streams_calls)

    def _encode(self, event: CallEvent) -> bytes:
        if isinstance(event, (Delta, ToolCallStart, BlockEnd)):
            if event.choice and not self._writer.has_choices:
                self._left_out_choice = True
                return b""
            if not self._started:
                return self._start() + self.encode(event)
            key = (event.choice, event.index)
            if isinstance(event, BlockEnd):
                return self._end(key, event.block)
            if isinstance(event, ToolCallStart):
                return self._flow(key, ToolCall(event.id, event.name, {}))[0]
            return self._delta(key, event)
        if isinstance(event, Start):
            return self._start(event.id, event.model, event.usage)
        if isinstance(event, Done):
            return self._finish(event.message)
        if isinstance(event, Failed):
            return self._fail(event.error)
        if isinstance(event, Restart):
            return self._restart()
        return self._writer.keep_alive() if isinstance(event, KeepAlive) and self.stream else b""

    def _start(
        self, id: str | None = None, model: str | None = None, usage: Usage = NO_USAGE
    ) -> bytes:
        if self._started:
            return b""
        self._started = True
        self._writer.identify(id or self._spare_id, self._model or model)
        self._writer.first_usage = usage
        written = self._writer.start() if self.stream else b""
        self._wrote = self._wrote or bool(written)
        return written

    def _restart(self) -> bytes:
        if self.stream:
            return self._fail(
                TruncatedError("the reply was cut, and what was sent cannot be taken back")
            )
        for kept in (self._unended, self._deferred, self._kinds, self._blocks):
            kept.clear()
        self._budget.refund(self._budget.limit - self._budget.left)
        self._started = False
        self._porter = self._new_porter()
        return b""

    def _delta(self, key: Key, event: Delta) -> bytes:
        if not isinstance(event, ToolCallDelta):
            opening, write = self._flow(key, _TEXT if isinstance(event, TextDelta) else _REASONING)
        elif key in self._unended:
            opening, write = self._flow(key, self._unended[key])
        else:
            return b""  # it has no start, so its end will have to say it all
        self._run_type, self._run_write = type(event), write
        self._run_choice, self._run_index = key
        return opening + write(event.text)

    def _flow(self, key: Key, blank: Streamed) -> tuple[bytes, WriteDelta]:
        """Whatever opens a block, and the function that takes its deltas."""
        self._unended[key] = blank
        if self._flows(blank):
            spelled = self._writer.respelled(blank) if isinstance(blank, ToolCall) else blank
            return self._sequencer.flow(key, spelled if isinstance(spelled, ToolCall) else blank)
        if isinstance(blank, ToolCall):
            return b"", discard
        if key not in self._deferred:
            self._deferred[key] = Deferred(self._budget)
        return b"", self._deferred[key].write

    def _flows(self, blank: Streamed) -> bool:
        """Whether a block's deltas are written as they come."""
        if isinstance(blank, ToolCall):
            is_plain = isinstance(self._writer.respelled(blank), ToolCall)
            return self._streams_calls and is_plain and not self._holds_calls
        return self.stream if isinstance(blank, Text) else self._streams_reasoning

    def _end(self, key: Key, original: Block) -> bytes:
        self._kinds[key[0]].add(type(original))
        blank = self._unended.pop(key, None)
        has_begun = blank is not None
        was_sent = blank is not None and self._flows(blank)
        if is_withdrawn(original):
            return self._withdraw(key, original, was_sent=was_sent)
        if (block := self._porter.port(int(key[1]), original, has_deltas=has_begun)) is None:
            return b""
        if (carrier := self._porter.carrier_for(original)) is None:
            return self._write(key, block, has_begun)
        choice, index = key
        if was_sent:
            return self._write(key, block, has_begun) + self._write((choice, index + 0.5), carrier)
        return self._write((choice, index - 0.5), carrier) + self._write(key, block, has_begun)

    def _write(self, key: Key, block: Block, has_begun: bool = False) -> bytes:
        if key in self._deferred and is_prose(block):
            block, has_begun = attrs.evolve(block, text=self._deferred.pop(key).release()), False
        if not self.stream:
            self._budget.keep(block)
            self._blocks[key[0]][key[1]] = block
            return b""
        written = b""
        if is_prose(block):
            if block.text and not has_begun:
                written, write = self._sequencer.flow(key, blank_of(block))
                written += write(block.text)
            block = _without_text(block)
        elif isinstance(block, (ToolCall, BrokenToolCall)) and self._streams_calls:
            written, _ = self._sequencer.flow(key, blank_of(block))
        return written + self._sequencer.end(key, block)

    def _withdraw(self, key: Key, block: Block, *, was_sent: bool) -> bytes:
        """Leave out a block that is no part of the reply, or fail if it is too late for that."""
        if key in self._deferred:
            self._deferred.pop(key).release()
        if self._writer.can_withdraw and self._foreign is None and self._sequencer.is_open(key):
            return self._sequencer.end(key, block)
        if was_sent:
            return self._fail(TruncatedError("the source took back a block that had been sent"))
        return b""

    def _finish(self, message: Message) -> bytes:
        if not message.complete:
            return self._fail(_incomplete(message))
        if self._left_out_choice and not (self._kinds or message.blocks or message.alternatives):
            raise MalformedError("the source's only choice is not number 0, and was not retained")
        writer = self._writer
        written = [self._start(message.id, message.model)]
        if not self.stream and message.model:  # another model may have taken the reply over
            writer.identify(writer.id, self._model or message.model)
        replies = (message, *message.alternatives) if writer.has_choices else (message,)
        # These go through `encode`, so that a fault in one keeps the bytes of those before it.
        written += map(self.encode, self._missing_ends(replies))
        if not self.done:
            try:
                written.append(self._last_bytes(replies))
            except ProviderError as failure:
                written.append(self._fail(failure))
        return b"".join(written)

    def _last_bytes(self, replies: tuple[Message, ...]) -> bytes:
        self._check_losses(replies[0])
        numbers = _choice_numbers(set(self._kinds), len(replies))
        first, *others = map(self._ending, replies, numbers)
        ending = attrs.evolve(first, alternatives=tuple(others)) if others else first
        last = self._writer.end(ending, numbers, stream=self.stream)
        self.done = True
        return last

    def _missing_ends(self, replies: tuple[Message, ...]) -> list[BlockEnd]:
        """A decoder ends every block, but events that were filtered or made by hand may not."""
        if not self._unended and not self._kinds:
            return [
                BlockEnd(index, block, choice)
                for choice, reply in enumerate(replies)
                for index, block in enumerate(reply.blocks)
            ]
        return [
            BlockEnd(int(index), _never_ended(blank), choice)
            for (choice, index), blank in self._unended.items()
        ]

    def _check_losses(self, message: Message) -> None:
        if (message.stop_reason or StopReason.STOP) in GOOD_ENDINGS:
            if (loss := self._porter.fatal_loss()) is not None:
                why = f"{loss}, which the client's dialect cannot carry"
                raise ProviderError(why, should_retry=False, partial=message)

    def _ending(self, message: Message, choice: int) -> Message:
        """A choice with the target's word for why it stopped."""
        word = stop_word(self._writer, message, self._kinds[choice], self._foreign)
        blocks = tuple(block for _, block in sorted(self._blocks[choice].items()))
        extra = message.extra if self._foreign is None else None
        return Message(blocks=blocks, raw_stop_reason=word, usage=message.usage, extra=extra)

    def _fail(self, error: StreamError) -> bytes:
        self.done, self.error, self._run_type = True, error, None
        writer = self._writer
        self._budget.refund(math.inf)  # the error must get out, even if it is that this ran out
        reported = error if isinstance(error, ProviderError) else ProviderError("")
        kind, text, delay = reported.kind, reported.detail or str(error), reported.retry_after
        if kind is ErrorKind.AUTH and self._is_relayed:
            text = _KEY_REFUSED  # the source's words may quote its key, which we do not know here
        by_status = not 200 <= reported.status < 300
        if self.stream and (self._wrote or not by_status):
            if delay is not None and not writer.carries_delay:
                text = f"Retry after {delay:.3f}s. {text}"  # it is too late for a header
            replies = (error.partial, *error.partial.alternatives)
            whole = {call.id for reply in replies for call in reply.tool_calls}
            frame = self._start() + self._sequencer.spoil(whole)
            return frame + writer.fail(kind, text, delay)
        self.status = status_of(writer, error)
        self.headers = {
            "content-type": JSON_TYPE,
            # The openai and anthropic clients would otherwise go by the status alone.
            "x-should-retry": "true" if error.retryable else "false",
            **writer.error_headers(kind),
        }
        if delay is not None:
            self.headers["retry-after"] = str(math.ceil(delay))
            self.headers["retry-after-ms"] = str(round(delay * 1000))
        return dumps(writer.error_body(kind, text, delay))


def _choice_numbers(seen: set[int], count: int) -> list[int]:
    """The number of each of `count` choices. One that had no blocks was never seen."""
    others = seen - {0}
    if 0 not in seen and len(others) == count:  # the source counts its choices from 1
        return sorted(others)
    absent = [number for number in range(1, count) if number not in others]
    return [0, *sorted([*others, *absent][: count - 1])]


def _without_text(block: Text | Reasoning) -> Text | Reasoning:
    if not (block.signature or block.extra or block.logprobs or getattr(block, "citations", ())):
        return _TEXT if isinstance(block, Text) else _REASONING
    return attrs.evolve(block, text="")


def _never_ended(blank: Streamed) -> Block:
    if isinstance(blank, ToolCall):
        return BrokenToolCall(blank.id, blank.name, "", "the call never ended")
    return blank


def _incomplete(message: Message) -> TruncatedError:
    return TruncatedError("the message is not complete", partial=message)


def events_of(message: Message, *, delta_size: int | None = None) -> Iterator[Event]:
    """The events of a response that gives this message, in deltas of at most `delta_size`."""

    def pieces(text: str) -> list[str]:
        size = delta_size or len(text) or 1
        return [text[start : start + size] for start in range(0, len(text), size)]

    yield Start(message.id, message.model, usage=message.usage)
    for choice, reply in enumerate((message, *message.alternatives)):
        for index, block in enumerate(reply.blocks):
            if isinstance(block, (Text, Reasoning)):
                delta = TextDelta if isinstance(block, Text) else ReasoningDelta
                yield from (delta(index, text, choice) for text in pieces(block.text))
            elif isinstance(block, (ToolCall, BrokenToolCall)):
                yield ToolCallStart(index, block.id, block.name, choice)
                whole = (
                    dumps(block.arguments).decode() if isinstance(block, ToolCall) else block.text
                )
                yield from (ToolCallDelta(index, text, choice) for text in pieces(whole))
            yield BlockEnd(index, block, choice)
    if message.usage != NO_USAGE:
        yield message.usage
    yield Done(message) if message.complete else Failed(_incomplete(message))


def encode(
    dialect: str,
    message: Message,
    *,
    stream: bool = True,
    path: str = "",
    delta_size: int | None = None,
) -> bytes:
    """The body of a response that gives this message. The keywords are those of `Encoder`."""
    source = message.origin.dialect if message.origin else None
    encoder = Encoder(dialect, stream=stream, path=path, source=source)
    return b"".join(map(encoder.encode, events_of(message, delta_size=delta_size)))
