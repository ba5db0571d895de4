"""Events to response bytes."""

import collections
import math
from collections.abc import Iterator
from typing import Any

import attrs

from ..dialects.registry import part
from ..dialects.writer import WriteDelta, Writer
from ..json.codec import dumps
from ..model.blocks import Block, BrokenToolCall, Image, Reasoning, Refusal, Text, ToolCall
from ..model.call_events import CallEvent, Restart
from ..model.errors import (
    DeadlineError,
    ErrorKind,
    MalformedError,
    ProviderError,
    StreamError,
    TruncatedError,
)
from ..model.events import (
    BlockEnd,
    Done,
    Event,
    Failed,
    KeepAlive,
    ReasoningDelta,
    Start,
    TextDelta,
    ToolCallDelta,
    ToolCallStart,
)
from ..model.message import GOOD_ENDINGS, NO_USAGE, Message, StopReason
from .sequencer import BlockEvent, Sequencer, unusable

JSON_TYPE = "application/json"
BAD_GATEWAY = 502
_GATEWAY_TIMEOUT = 504
_KINDS_WITH_MANY_STATUSES = (ErrorKind.SERVER, ErrorKind.INVALID_REQUEST, ErrorKind.AUTH)
_BLOCK_EVENTS = (TextDelta, ReasoningDelta, ToolCallDelta, ToolCallStart, BlockEnd)


class Encoder:
    """Writes one response. Send `status` and `headers` with the first bytes that it returns.

    Args:
        stream: if false, nothing is written until the terminal event.
        source: the dialect that the events were decoded from, if it is another. Signatures,
            citations, logprobs and opaque blocks mean nothing outside theirs, and are left out.
        model: replaces the model's name.
        created: the Unix time to report, since there is no clock here.
    """

    def __init__(
        self,
        dialect: str,
        *,
        stream: bool = True,
        source: str | None = None,
        model: str | None = None,
        created: int = 0,
    ) -> None:
        self._writer: Writer = part(dialect, "writer")(None, model, created)
        self._sequencer = Sequencer(self._writer)
        self._stream = stream
        self._foreign = source not in (None, dialect)
        self.status = 200
        self.headers = {"content-type": self._writer.stream_type if stream else JSON_TYPE}
        self.done = False
        """Whether the response has been ended. Later events write nothing."""
        self._started = False
        self._wrote = False
        self._kinds: dict[int, set[type[Block]]] = collections.defaultdict(set)
        # Unstreamed, the reply is put together from events, as `Done` may not have retained it.
        self._pieces: dict[tuple[int, int], list[str]] = collections.defaultdict(list)
        self._blocks: dict[int, dict[int, Block]] = collections.defaultdict(dict)
        # What the latest delta was, and how to write another like it.
        self._run_type: type | None = None
        self._run_index = self._run_choice = 0
        self._run_write: WriteDelta = str.encode

    def encode(self, event: CallEvent) -> bytes:
        """The bytes that this event adds, which may be none."""
        delta: Any = event
        if type(event) is self._run_type:
            if delta.index == self._run_index and delta.choice == self._run_choice:
                write = self._run_write
                return write(delta.text)
        self._run_type = None
        if self.done:
            return b""
        try:
            written = self._encode(event)
        except MalformedError as contradiction:
            written = self._fail(contradiction)
        self._wrote = self._wrote or bool(written)
        return written

    def _encode(self, event: CallEvent) -> bytes:
        if isinstance(event, _BLOCK_EVENTS):
            if event.choice and not self._writer.has_choices:
                return b""
            return self._start() + self._block_event(event)
        if isinstance(event, Start):
            return self._start(event.id, event.model)
        if isinstance(event, Done):
            return self._start(event.message.id, event.message.model) + self._finish(event.message)
        if isinstance(event, Failed):
            return self._fail(event.error)
        if isinstance(event, Restart):
            if self._stream:
                return self._fail(
                    TruncatedError("the reply was cut, and what was sent cannot be taken back")
                )
            for kept in (self._pieces, self._blocks, self._kinds):
                kept.clear()
        return self._writer.keep_alive() if isinstance(event, KeepAlive) and self._stream else b""

    def _start(self, id: str | None = None, model: str | None = None) -> bytes:
        if self._started:
            return b""
        self._started = True
        writer = self._writer
        writer.id, writer.model = id, writer.model or model
        return writer.start() if self._stream else b""

    def _block_event(self, event: BlockEvent) -> bytes:
        key = (event.choice, event.index)
        if isinstance(event, BlockEnd):
            self._kinds[event.choice].add(type(event.block))
            if (block := self._portable(event.block)) is None:
                return b""
            if self._stream:
                return self._sequencer.put(BlockEnd(event.index, block, event.choice))
            if isinstance(block, Text | Reasoning) and key in self._pieces:
                block = attrs.evolve(block, text="".join(self._pieces.pop(key)))
            self._blocks[event.choice][event.index] = block
            return b""
        if isinstance(event, ToolCallStart | ToolCallDelta):
            if not (self._stream and self._writer.streams_arguments):
                return b""
        elif not self._stream:
            self._pieces[key].append(event.text)
            return b""
        written = self._sequencer.put(event)
        latest = self._sequencer.latest
        if latest is not None and latest.key == key and not isinstance(event, ToolCallStart):
            self._run_type, self._run_write = type(event), latest.write
            self._run_choice, self._run_index = key
        return written

    def _portable(self, block: Block) -> Block | None:
        """A block as the target can carry it."""
        if isinstance(block, BrokenToolCall):
            return unusable(block)
        if isinstance(block, Refusal) and not self._writer.has_refusals:
            return Text(block.text)
        if not self._foreign:
            return block
        if isinstance(block, Text | Refusal):
            return type(block)(block.text)
        if isinstance(block, Reasoning):
            return None if block.redacted else Reasoning(block.text)
        if isinstance(block, ToolCall):
            return ToolCall(block.id, block.name, block.arguments)
        if isinstance(block, Image):
            return Image(data=block.data, media_type=block.media_type, url=block.url)
        return None

    def _finish(self, message: Message) -> bytes:
        written = b""
        while endings := self._sequencer.unfinished():
            written += b"".join(map(self._block_event, endings))
        others = message.alternatives if self._writer.has_choices else ()
        numbers = sorted({*self._kinds, *range(len(others) + 1)})
        first, *rest = (
            self._ending(m, n) for m, n in zip((message, *others), numbers, strict=False)
        )
        ending = attrs.evolve(first, alternatives=tuple(rest))
        self.done = True
        return written + (
            self._writer.finish(ending) if self._stream else dumps(self._writer.reply(ending))
        )

    def _ending(self, message: Message, choice: int) -> Message:
        """A choice with the target's word for why it stopped."""
        writer, kinds = self._writer, self._kinds[choice]
        reason = message.stop_reason or StopReason.STOP
        if reason in GOOD_ENDINGS:
            if BrokenToolCall in kinds and not writer.exposes_broken_calls:
                reason = StopReason.LENGTH  # the one word that makes clients leave a call alone
            elif kinds & {ToolCall, BrokenToolCall}:
                reason = StopReason.TOOL_CALLS
        word = writer.stop_words[reason]
        if reason is StopReason.REFUSAL and Refusal in kinds and writer.has_refusals:
            word = writer.stop_words[StopReason.STOP] if ToolCall not in kinds else word
        own = None if self._foreign else message.raw_stop_reason
        if own and writer.stop_reasons.get(own, StopReason.OTHER) is reason:
            word = own
        blocks = tuple(block for _, block in sorted(self._blocks[choice].items()))
        extra = None if self._foreign else message.extra
        return Message(blocks=blocks, raw_stop_reason=word, usage=message.usage, extra=extra)

    def _fail(self, error: StreamError) -> bytes:
        self.done = True
        writer = self._writer
        reported = error if isinstance(error, ProviderError) else ProviderError("")
        body = writer.error_body(reported.kind, reported.detail or str(error), reported.retry_after)
        by_status = not 200 <= reported.status < 300
        if self._stream and (self._wrote or not by_status):
            return self._start() + writer.error_frame(reported.kind, body)
        if by_status and reported.kind in _KINDS_WITH_MANY_STATUSES:
            self.status = error_status(reported.status)
        elif reported is error:
            self.status = writer.statuses[reported.kind]
        else:
            self.status = _GATEWAY_TIMEOUT if isinstance(error, DeadlineError) else BAD_GATEWAY
        self.headers = {"content-type": JSON_TYPE, **writer.error_headers(reported.kind)}
        if (delay := reported.retry_after) is not None:
            self.headers["retry-after"] = str(math.ceil(delay))
            self.headers["retry-after-ms"] = str(round(delay * 1000))
        if reported.kind is ErrorKind.QUOTA_EXHAUSTED or reported.should_retry is not None:
            self.headers["x-should-retry"] = "true" if reported.retryable else "false"
        return dumps(body)


def error_status(status: int) -> int:
    """The status to pass on for a failed one. A redirect is not ours to pass on."""
    return status if 400 <= status < 600 else BAD_GATEWAY


def events_of(message: Message, *, delta_size: int | None = None) -> Iterator[Event]:
    """The events of a response that gives this message, in deltas of at most `delta_size`."""

    def pieces(text: str) -> list[str]:
        size = delta_size or len(text) or 1
        return [text[start : start + size] for start in range(0, len(text), size)]

    yield Start(message.id, message.model)
    for choice, reply in enumerate((message, *message.alternatives)):
        for index, block in enumerate(reply.blocks):
            if isinstance(block, Text | Reasoning):
                delta = TextDelta if isinstance(block, Text) else ReasoningDelta
                yield from (delta(index, text, choice) for text in pieces(block.text))
            elif isinstance(block, ToolCall | BrokenToolCall):
                yield ToolCallStart(index, block.id, block.name, choice)
                whole = (
                    dumps(block.arguments).decode() if isinstance(block, ToolCall) else block.text
                )
                yield from (ToolCallDelta(index, text, choice) for text in pieces(whole))
            yield BlockEnd(index, block, choice)
    if message.usage != NO_USAGE:
        yield message.usage
    if message.complete:
        yield Done(message)
    else:
        yield Failed(TruncatedError("the message is not complete", partial=message))


def encode(
    dialect: str, message: Message, *, stream: bool = True, delta_size: int | None = None
) -> bytes:
    """The body of a response that gives this message."""
    encoder = Encoder(
        dialect, stream=stream, source=message.origin.dialect if message.origin else None
    )
    return b"".join(map(encoder.encode, events_of(message, delta_size=delta_size)))
