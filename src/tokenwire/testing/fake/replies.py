"""The entries of a script, and the response that each one stands for."""

import itertools
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import attrs

from ...assembly.budget import Budget
from ...captures.content_type import content_type_of
from ...captures.response import FALLBACK_DIALECT, CapturedResponse
from ...captures.transport import replay_headers
from ...dialects.errors import classify
from ...dialects.registry import dialect_named
from ...dialects.writer import Writer
from ...encoding.encoder import JSON_TYPE, Encoder, events_of
from ...http.headers import CONNECTION_HEADERS, is_sendable
from ...model.blocks import Block
from ...model.errors import ProviderError
from ...model.events import Failed
from ...model.limits import DEFAULT_LIMITS
from ...model.message import Message
from ...model.request import assistant
from ..layout import Layout
from .faults import (
    AtByte,
    AtEvent,
    BodyEnd,
    Corrupt,
    Cut,
    ErrorEvent,
    ErrorStatus,
    Fault,
    KeepAlives,
    NoResponse,
    Stall,
    is_duration,
    is_ending,
)

DEFAULT_TEXT = "This is a reply from the fake provider."
_SERVERS_OWN_HEADERS = (*CONNECTION_HEADERS, "keep-alive")
_is_size: Any = attrs.validators.optional(attrs.validators.ge(1))


def _headers(headers: Mapping[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not is_sendable(name, value):
            raise ValueError(f"the header {name!r} holds a character that HTTP does not allow")
    return {n.lower(): v for n, v in headers.items() if n.lower() not in _SERVERS_OWN_HEADERS}


def _timed(
    chunks: bytes | Iterable[bytes | tuple[float, bytes]],
) -> tuple[tuple[float, bytes], ...]:
    given = [chunks] if isinstance(chunks, bytes) else chunks
    return tuple((0.0, chunk) if isinstance(chunk, bytes) else chunk for chunk in given)


@attrs.frozen
class Raw:
    """An entry of a script that is sent exactly as it is, whatever the request asked for.

    Attributes:
        chunks: The body, or a list of its chunks. A chunk is bytes, or a pair of the seconds to
            wait before it and its bytes. They are stored as pairs.
        status: The HTTP status.
        headers: The HTTP headers. If there is no Content-Type, the body decides it.
        ending: ``"end"``, ``"close"`` or ``"reset"``, as in ``Cut.how``.
    """

    chunks: tuple[tuple[float, bytes], ...] = attrs.field(converter=_timed, repr=False)
    status: int = attrs.field(default=200, kw_only=True)
    headers: dict[str, str] = attrs.field(
        factory=dict, kw_only=True, converter=_headers, hash=False
    )
    ending: BodyEnd = attrs.field(default="end", kw_only=True, validator=is_ending)


def _message(message: str | bytes | Message | Raw | CapturedResponse) -> Message | Raw:
    if isinstance(message, CapturedResponse):
        if message.status is None:
            raise ValueError("no response came in this attempt, so there is none to change")
        return reply_of(message).message
    if isinstance(message, str):
        return assistant(message)
    if isinstance(message, bytes):
        return Raw(message)
    if isinstance(message, Block):
        raise TypeError(f"a {type(message).__name__} is a block: put it in assistant(...)")
    if isinstance(message, type):
        raise TypeError(f"{message.__name__} is a class: write {message.__name__}(...)")
    if not isinstance(message, Message | Raw):
        raise TypeError(
            f"a reply is a str, bytes, a Message, a Raw, a captured response or a fault, "
            f"not a {type(message).__name__}"
        )
    return message


@attrs.frozen
class Reply:
    """An entry of a script with a fault, a pace or headers of its own.

    Attributes:
        message: Text, a `Message`, bytes, a `Raw` or a `CapturedResponse`. It is stored as a
            `Message` or a `Raw`.
        fault: What goes wrong with it, if anything.
        delta_size: The most characters in each delta of a message. `None` sends each block whole.
        wait: The seconds before the status is sent.
        delay: The seconds before each frame of a message.
        headers: Added to the response's own.
    """

    message: Message | Raw = attrs.field(default=assistant(DEFAULT_TEXT), converter=_message)
    fault: Fault | None = attrs.field(default=None)
    delta_size: int | None = attrs.field(default=8, kw_only=True, validator=_is_size)
    wait: float = attrs.field(default=0.0, kw_only=True, validator=is_duration)
    delay: float = attrs.field(default=0.0, kw_only=True, validator=is_duration)
    headers: dict[str, str] = attrs.field(
        factory=dict, kw_only=True, converter=_headers, hash=False
    )

    @fault.validator
    def _is_fault(self, _: object, fault: object) -> None:
        if not isinstance(fault, Fault | None):
            raise TypeError(f"{fault!r} is not a fault, such as Cut() or ErrorStatus(429)")


Entry: TypeAlias = str | bytes | Message | Raw | CapturedResponse | Reply | Fault


def as_reply(entry: Entry) -> Reply:
    """Any entry as the `Reply` that it is short for."""
    if isinstance(entry, Reply):
        return entry
    if isinstance(entry, CapturedResponse):
        return reply_of(entry)
    return Reply(fault=entry) if isinstance(entry, Fault) else Reply(entry)


def with_own_id(dialect: str, entry: Entry, place: int) -> Reply:
    """The entry, with an id from its place in the script if it is a message that has none.

    Frameworks such as LangChain take two replies with one id for the same message.
    """
    reply = as_reply(entry)
    if isinstance(reply.message, Raw) or reply.message.id:
        return reply
    prefix = dialect_named(dialect).load_writer().id_prefix
    return attrs.evolve(reply, message=attrs.evolve(reply.message, id=f"{prefix}{place}"))


def reply_of(
    response: CapturedResponse, speed: float = math.inf, delay: float | None = None
) -> Reply:
    """A saved response, with its chunks, its pace and its ending.

    The pace is multiplied by `speed`, so by default nothing waits. `delay` replaces it with that
    many seconds before each frame. Raises `FormatError` if its file lacked its body.
    """
    response.check_replayable()
    chunks, ending = response.chunks, response.ending
    if response.status is None:
        return Reply(fault=NoResponse((ending.time or 0) / speed))
    # A saved time that is missing, or runs backwards, means no wait.
    saved = (response.head_time, *(chunk.time for chunk in chunks), ending.time)
    times = itertools.accumulate((time or 0 for time in saved), max, initial=0.0)
    wait, *gaps = ((later - earlier) / speed for earlier, later in itertools.pairwise(times))
    timed = list(zip(gaps, [*(chunk.data for chunk in chunks), b""], strict=True))
    if delay is not None:
        frames = Layout(response.dialect or FALLBACK_DIALECT, response.body).frames()
        wait, timed = 0, [(delay, frame) for frame in frames]
    headers = {n: v for n, v in replay_headers(response).items() if is_sendable(n, v)}
    raw = Raw(
        timed,
        status=response.status,
        headers=headers,
        ending="end" if response.ended_cleanly else "close",
    )
    return Reply(raw, wait=wait)


@attrs.frozen
class Pause:
    """A wait, which has no end if `seconds` is `None`. `ping` is sent at intervals of `every`."""

    seconds: float | None
    ping: bytes = b""
    every: float = math.inf


Step: TypeAlias = bytes | Pause


@attrs.frozen
class Response:
    """What a server does for one entry of a script. `response_for` returns it.

    Attributes:
        status: The HTTP status, or `None` if the server never answers.
        headers: The HTTP headers, with lower-case names.
        steps: The chunks of the body as bytes, with any pauses between them.
        ending: ``"end"``, ``"close"`` or ``"reset"``, as in ``Cut.how``.
        wait: The seconds before the status is sent.
    """

    status: int | None
    headers: dict[str, str] = attrs.field(hash=False)
    steps: tuple[Step, ...]
    ending: BodyEnd = "end"
    wait: float = 0.0

    @property
    def body(self) -> bytes:
        """The bytes that a patient client gets, less any keep-alives."""
        return b"".join(step for step in self.steps if isinstance(step, bytes))


def response_for(
    dialect: str, entry: Entry, *, stream: bool = True, model: str | None = None, path: str = ""
) -> Response:
    """Return the `Response` that an entry of a script stands for, with no server.

    Args:
        dialect: The dialect to answer in.
        entry: Any entry that a `FakeProvider` takes, except a function.
        stream: Whether a message is streamed.
        model: The model's name, for a message that has none.
        path: The request's path, which may choose the envelope, as for `Encoder`.
    """
    reply = as_reply(entry)
    message, fault = reply.message, reply.fault
    if isinstance(fault, NoResponse):
        return Response(None, {}, (Pause(fault.seconds),), "close", reply.wait)
    if isinstance(fault, ErrorStatus):
        response = _error_response(dialect, path, fault)
    else:
        if isinstance(message, Raw):
            response = _raw_response(dialect, message)
        else:
            message = attrs.evolve(message, model=message.model or model)
            response = _encoded_response(dialect, path, message, reply, stream)
        if fault is not None:
            response = _with_fault(dialect, path, response, fault)
    return attrs.evolve(response, headers=response.headers | reply.headers, wait=reply.wait)


def _writer(dialect: str, path: str) -> Writer:
    found = dialect_named(dialect)
    return found.load_writer()(found.envelope_for(path), Budget(DEFAULT_LIMITS.max_message_size), 0)


def _paced(chunks: Iterable[tuple[float, bytes]]) -> tuple[Step, ...]:
    steps: list[Step] = []
    for wait, data in chunks:
        if wait > 0:
            steps.append(Pause(wait))
        if data:
            steps.append(data)
    return tuple(steps)


def _raw_response(dialect: str, raw: Raw) -> Response:
    response = Response(raw.status, raw.headers, _paced(raw.chunks), raw.ending)
    if "content-type" in raw.headers:
        return response
    content_type = content_type_of(dialect, response.body)
    return attrs.evolve(response, headers={"content-type": content_type, **raw.headers})


def _encoded_response(
    dialect: str, path: str, message: Message, reply: Reply, stream: bool
) -> Response:
    source = message.origin.dialect if message.origin else None
    encoder = Encoder(dialect, stream=stream, path=path, source=source)
    body = b"".join(map(encoder.encode, events_of(message, delta_size=reply.delta_size)))
    frames = Layout(dialect, body).frames()
    return Response(encoder.status, encoder.headers, _paced((reply.delay, f) for f in frames))


def _error_response(dialect: str, path: str, fault: ErrorStatus) -> Response:
    kind = fault.kind or classify("", fault.status, {}).kind
    text = fault.message or kind.replace("_", " ")
    encoder = Encoder(dialect, stream=False, path=path)
    body = encoder.encode(Failed(ProviderError(text, kind=kind, retry_after=fault.retry_after)))
    return Response(fault.status, encoder.headers, (body,))


def _with_fault(
    dialect: str,
    path: str,
    response: Response,
    fault: Cut | Stall | KeepAlives | Corrupt | ErrorEvent,
) -> Response:
    layout = Layout(dialect, response.body)
    streamed = not response.headers["content-type"].startswith(JSON_TYPE)
    offset = _place(fault, layout)
    if isinstance(fault, Corrupt):
        return attrs.evolve(response, steps=tuple(_corrupted(response, layout, fault, offset)))
    before, after = _split(response.steps, offset)
    if isinstance(fault, Cut):
        return attrs.evolve(response, steps=before, ending=fault.how)
    if isinstance(fault, ErrorEvent):
        return attrs.evolve(
            response, steps=(*before, _error(dialect, path, fault, streamed)), ending="end"
        )
    pause = Pause(fault.seconds)
    if isinstance(fault, KeepAlives):
        pause = Pause(fault.seconds, _ping(dialect, path) if streamed else b"\n", fault.every)
    if pause.seconds is None:
        after = ()  # the wait has no end
    return attrs.evolve(response, steps=(*before, pause, *after))


def _place(fault: AtEvent, layout: Layout) -> int:
    """The offset of a fault. One that is past either end of the body is at that end."""
    # A slice does the clamping, and counts a negative number from the end.
    if isinstance(fault, AtByte) and fault.byte is not None:
        return len(range(len(layout.body))[: fault.byte])
    if fault.event is not None:
        return layout.edges[len(layout.edges[1:][: fault.event])]
    if isinstance(fault, Cut | Stall) and len(layout.edges) == 2:
        return len(layout.body) // 2
    return layout.middle()


def _split(steps: tuple[Step, ...], offset: int) -> tuple[tuple[Step, ...], tuple[Step, ...]]:
    for position, step in enumerate(steps):
        if offset == 0:
            return steps[:position], steps[position:]
        if isinstance(step, bytes):
            if offset < len(step):
                return (*steps[:position], step[:offset]), (step[offset:], *steps[position + 1 :])
            offset -= len(step)
    return steps, ()


def _corrupted(response: Response, layout: Layout, fault: Corrupt, offset: int) -> Iterator[Step]:
    body = layout.body
    if fault.byte is None:  # aim just inside the next frame's JSON, or its [DONE]
        found = re.compile(rb'\{"|\[D|\{').search(body, offset)
        if found:
            offset = found.start() + 1
    damaged = body[:offset] + fault.data + body[offset + len(fault.data) :]
    position = 0
    for step in response.steps:
        if isinstance(step, bytes):
            yield damaged[position : position + len(step)]
            position += len(step)
        else:
            yield step


def _error(dialect: str, path: str, fault: ErrorEvent, streamed: bool) -> bytes:
    text = fault.message or fault.kind.replace("_", " ")
    if not streamed:
        return Encoder(dialect, stream=False).encode(Failed(ProviderError(text, kind=fault.kind)))
    return _writer(dialect, path).fail(fault.kind, text, None)


def _ping(dialect: str, path: str) -> bytes:
    """The dialect's own ping, or where it has none, what a proxy could add."""
    writer = _writer(dialect, path)
    return writer.keep_alive() or writer.envelope.filler
