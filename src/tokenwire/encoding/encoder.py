"""Events to response bytes.

A dialect's writer only knows how to spell things. Whatever has to be decided is decided here, once
for all dialects. Each block goes one of two ways:

- It *flows*: each delta is written as it comes. That is the usual way in a stream.
- It is *deferred*: nothing is written until its `BlockEnd`. That is the way of every block of an
  unstreamed reply, and of a call to a target that takes arguments only whole.

For example, here is one call on its way to two targets::

    event                    anthropic               gemini
    ToolCallStart            content_block_start
    ToolCallDelta '{"a":'    content_block_delta
    ToolCallDelta '1}'       content_block_delta
    BlockEnd                 content_block_stop      a functionCall with {"a":1}

If `Failed` came in place of the second delta, Anthropic's client would get arguments that do not
parse and then an error, and Gemini's would get only the error. Neither has a call to run.

Nearly every event is a delta of the same block as the one before. The encoder calls that a *run*,
and keeps the function that wrote the last delta, so the next one costs a single call.
"""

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
    """Writes events as one HTTP response in a dialect, streamed or not. It does no I/O.

    Give each event to `encode`, down to `Done` or `Failed`, and send on the bytes that it returns.
    Send `status` and `headers` with the first of those bytes, since they can change until then.

    Args:
        dialect: The dialect to write.
        stream: If false, one JSON body is written at the terminal event, and nothing before it.
        path: The request's path. Bedrock's ``/invoke`` paths get Claude's events in the AWS
            envelope, and Ollama's ``/api/generate`` gets its own form.
        source: The dialect that the events were decoded from. Always give it for decoded events,
            or one vendor's signatures and opaque blocks will go to another's client.
        seal: Who made the reply. If given, its signatures are not left out, but sealed into the
            target's own signature fields for `parse_request` to restore on the next turn.
        request: What the client asked, from `parse_request`. Calls then come back in the form of
            the tool that it declared, and a Chat client gets usage only if it asked for it.
        user_agent: The client's. Gemini's error in mid-stream is bare JSON, as Google's clients
            need, but an event for Vercel's.
        model: Replaces the model's name.
        id: The id for a reply that has none. Clients take two replies with one id for the same.
        created: The Unix time to report, since there is no clock here.
        limits: Its ``max_message_size`` caps the blocks that wait, or are kept to be repeated.

    Attributes:
        status: The HTTP status to send.
        headers: The HTTP headers to send.
        done: Whether the response has ended. Later events write nothing.
        error: The `StreamError` that the response ended with, or `None`.
        stream: Whether the response is a stream.
        envelope: How a stream's frames are put on the wire, such as SSE.
        has_usual_form: Whether a source of the same dialect would spell the reply as this does.

    Raises:
        ValueError: The dialect is unknown.
        RequestError: The dialect was registered with no writer.

    Example:
        >>> from tokenwire import Encoder, assistant, events_of
        >>> encoder = Encoder("gemini")
        >>> body = b"".join(encoder.encode(event) for event in events_of(assistant("Hi")))
        >>> encoder.status, encoder.headers, encoder.done
        (200, {'content-type': 'text/event-stream'}, True)
        >>> print(body.decode().splitlines()[0])
        data: {"candidates":[{"content":{"role":"model","parts":[{"text":"Hi"}]},"index":0}]}

    **Order.** Anthropic, Responses, Bedrock, Cohere and Interactions have one open block at a time.
    Text that is interrupted goes on in a new block. Blocks that arrive inside a call's arguments
    wait for that call to end, and are not sent if the source fails first.

    **Arguments** go out as strict JSON, with the decoder's repairs written in, and empty ones
    become ``{}``. A broken call's text stays unparsable: if it would parse, a ``{`` is added. That
    goes for a call that is open when the stream fails, unless ``error.partial`` shows it whole.
    If the source changes a call's name or arguments after they were sent on, the response ends
    in a `MalformedError`.

    **Stop reasons.** A whole reply with none gets the normal one. A pause becomes Anthropic's
    ``pause_turn``, and elsewhere the word for the token limit. An unstreamed Anthropic or Bedrock
    reply cannot prove its last call whole under a bad stop reason, so a decoder reads that call as
    broken. In Responses, a reply with both calls and a refusal reads as ``REFUSAL``.

    ================  =====================  ====================
    Target            ``LENGTH``             ``REFUSAL``
    ================  =====================  ====================
    openai-chat       ``length``             ``content_filter``
    openai-responses  ``max_output_tokens``  ``content_filter``
    anthropic         ``max_tokens``         ``refusal``
    bedrock           ``max_tokens``         ``content_filtered``
    gemini            ``MAX_TOKENS``         ``SAFETY``
    ollama            ``length``             ``content_filter``
    ================  =====================  ====================

    **Usage.** A count that was not reported is left out by Gemini and Ollama. Chat and Responses
    write 0 for it if there are others, and Anthropic and Bedrock write 0 for the input and output.
    Those two count the input apart from the cache, so a source that reports more cached tokens than
    input tokens comes out with the larger figure as its input. The usage of a failed response is
    never written, and nor are `Unknown` frames.

    **Errors** get the target's own status for their kind, such as 529 for an overloaded Anthropic.
    A more exact status from the source stays, such as 403, 413 or 504, and a redirect becomes 502.
    An error status comes with ``x-should-retry``, and with ``retry-after`` and ``retry-after-ms``
    if there is a delay. In mid-stream the delay goes at the start of the message, or in Gemini's
    ``retryDelay``. The source's words are passed on unless they are about its credentials, which
    they may quote. Its code and request id are not. A ``content_filter`` error reads as
    ``invalid_request`` in Anthropic, Bedrock, Cohere, Gemini and Ollama. In mid-stream, Cohere's
    and Ollama's ``invalid_request``, ``not_found`` and ``content_filter`` read as ``server``.

    **Between two dialects**, whatever only its own vendor can read is left out: signatures,
    redacted reasoning, citations, logprobs, opaque blocks (server-run and custom tools, audio),
    ``extra``, and the vendor's own stop word. Anthropic's thinking gets a stand-in signature, which
    our own reader takes as none. Gemini is not given the call ids that a decoder invented.

    **Within one dialect** that data is kept, apart from these changes:

    - ``openai-chat``: Reasoning is always ``reasoning_content``, and its signature follows in an
      entry of its own. Only the answer keeps its logprobs.
    - ``openai-responses``: Messages and calls get new item ids, and so does streamed reasoning
      whose id is a repeat. Reasoning becomes one summary part. It is sent when it ends, since only
      then is the id known that its encrypted content is tied to.
    - ``anthropic``: A streamed call loses its extra fields, such as ``caller``.
    - ``bedrock``: Latency is 0. ``additionalModelResponseFields`` and unknown blocks are lost.
    - ``gemini``: The signature of streamed text follows in an empty part. Logprobs are lost. Of
      several citations of one kind, the last is kept.
    - ``ollama``: Logprobs and durations are lost.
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
        self.error: StreamError | None = None
        self._budget = Budget(limits.max_message_size)
        writer = self._writer = target.load_writer()(self.envelope, self._budget, created)
        writer.request, writer.path = request, without_query(path)
        writer.user_agent = user_agent
        self.has_usual_form = writer.has_usual_form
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
        """Write one event, and return the bytes to send, which may be none.

        An event that cannot be written does not raise. It ends the response in the dialect's own
        error, so check `done` and `error` afterwards.

        The events of a client's stream are taken too. A `Restart` begins an unstreamed reply again.
        It fails a streamed one, since bytes that were sent cannot be taken back.
        """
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
        """Take on a failed source's status, before its body has said what went wrong.

        :meta private:
        """
        self.status = error_status(status)
        self.headers = {"content-type": JSON_TYPE}

    def passed(self, frames: bytes) -> bytes:
        """Take whole frames that are sent as the source wrote them, in place of their events.

        Returns those that the client is to get. After this, encode nothing but a `Failed`.

        :meta private:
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
        if isinstance(event, KeepAlive) and self.stream:
            return self._writer.keep_alive()
        return b""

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
        """End a block. If it was deferred, all of it is written now."""
        self._kinds[key[0]].add(type(original))
        blank = self._unended.pop(key, None)
        has_begun = blank is not None
        was_sent = blank is not None and self._flows(blank)
        if is_withdrawn(original):
            return self._withdraw(key, original, was_sent=was_sent)
        block = self._porter.port(int(key[1]), original, has_deltas=has_begun)
        if block is None:
            return b""
        carrier = self._porter.carrier_for(original)
        if carrier is None:
            return self._write(key, block, has_begun)
        # The carrier of a seal goes just before its block, or just after if that is already out.
        choice, index = key
        if was_sent:
            return self._write(key, block, has_begun) + self._write((choice, index + 0.5), carrier)
        return self._write((choice, index - 0.5), carrier) + self._write(key, block, has_begun)

    def _write(self, key: Key, block: Block, has_begun: bool = False) -> bytes:
        """Write whatever of a finished block has not gone out in deltas."""
        if key in self._deferred and is_prose(block):
            block = attrs.evolve(block, text=self._deferred.pop(key).release())
            has_begun = False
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
            loss = self._porter.fatal_loss()
            if loss is not None:
                why = f"{loss}, which the client's dialect cannot carry"
                raise ProviderError(why, should_retry=False, partial=message)

    def _ending(self, message: Message, choice: int) -> Message:
        """A choice with the target's word for why it stopped."""
        word = stop_word(self._writer, message, self._kinds[choice], self._foreign)
        blocks = tuple(block for _, block in sorted(self._blocks[choice].items()))
        extra = message.extra if self._foreign is None else None
        return Message(blocks=blocks, raw_stop_reason=word, usage=message.usage, extra=extra)

    def _fail(self, error: StreamError) -> bytes:
        """End the response in an error: a frame if the stream has begun, or else a status."""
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
    """Yield the events of a response that gives this message, as a decoder would.

    The last is `Done`, or `Failed` if the message is not complete.

    Args:
        message: The reply, with any alternatives.
        delta_size: The most characters in one delta. By default each block has one delta.
    """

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
    """Return the body of a response that gives this message.

    A message that is not complete ends in the dialect's error. For the status and headers too, use
    an `Encoder`.

    Args:
        dialect: The dialect to write.
        message: The reply. Its ``origin`` says whose signatures it holds.
        stream: If false, the body is one JSON document.
        path: The request's path, as for `Encoder`.
        delta_size: The most characters in one delta. By default each block has one delta.

    Raises:
        ValueError: The dialect is unknown.
        RequestError: The dialect was registered with no writer.
    """
    source = message.origin.dialect if message.origin else None
    encoder = Encoder(dialect, stream=stream, path=path, source=source)
    return b"".join(map(encoder.encode, events_of(message, delta_size=delta_size)))
