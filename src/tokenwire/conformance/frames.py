"""Takes a body's envelope off with none of the decoder's leniency, and says what is wrong in it."""

import base64
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..dialects.dialect import Dialect
from ..dialects.rules.base import Rules, exact_json
from ..dialects.rules.departures import NOTHING, Departures
from ..framing.document import ArraySplitter
from ..framing.envelopes import AWS_CHUNKS, AWS_FRAMES, JSON_ARRAY, NDJSON, SSE, Envelope
from ..framing.eventstream import EventStreamSplitter
from ..framing.ndjson import LineSplitter
from ..framing.splitter import BOM, Splitter
from ..framing.sse import STANDARD_FIELDS, SSESplitter, fields
from ..model.limits import DEFAULT_LIMITS

_LIMIT = DEFAULT_LIMITS.max_frame_bytes


class Payload(NamedTuple):
    """What one frame holds. `name` is `None` where the envelope has no place for one."""

    data: bytes
    name: str | None = None
    is_exception: bool = False
    """Whether AWS's envelope says that it is an error."""


def envelope_of(body: bytes, dialect: Dialect) -> Envelope | None:
    """The envelope that a body seems to be in, or `None` if it is one document."""
    start = body.removeprefix(BOM).lstrip()
    if start.startswith(b"\0"):
        return AWS_CHUNKS if AWS_CHUNKS in dialect.envelopes else AWS_FRAMES
    if start.startswith(b"["):
        return JSON_ARRAY
    if start.startswith(b"{"):
        first_line, _, rest = start.partition(b"\n")
        return NDJSON if rest.strip() and exact_json(first_line) is not NOTHING else None
    return SSE if start.startswith((b"data", b"event", b"id", b"retry", b":")) else None


def payloads(body: bytes, envelope: Envelope, rules: Rules) -> Iterator[Payload]:
    """Each payload in turn, with the rules' departures moved to its frame.

    Raises `MalformedError` or `LimitError` where the frames cannot be told apart.
    """
    departures = rules.departures
    if envelope is SSE:
        for frame, is_ended in _frames(body, SSESplitter(_LIMIT), departures):
            yield from _server_sent(frame, is_ended, rules)
    elif envelope is NDJSON:
        for frame, _ in _frames(body, LineSplitter(_LIMIT), departures):
            yield Payload(frame)
    elif envelope is JSON_ARRAY:
        array = ArraySplitter(_LIMIT)
        for frame, _ in _frames(body, array, departures):
            yield Payload(frame)
        if not array.closed:
            departures.fault("", "the array's closing bracket after this")
    else:
        splitter = EventStreamSplitter(_LIMIT)
        for frame, is_ended in _frames(body, splitter, departures):
            if is_ended:
                yield _aws(splitter, frame, envelope is AWS_CHUNKS, departures)
            else:
                departures.fault("", "the rest of this frame")


def _frames(
    body: bytes, splitter: Splitter, departures: Departures
) -> Iterator[tuple[bytes, bool]]:
    """Each frame, and whether its terminator came."""
    position = len(BOM) if body.startswith(BOM) else 0
    if position:
        departures.fault("", "no byte order mark, which the official clients do not skip", "\ufeff")
    number = 0
    while position < len(body):
        whole, position = splitter.take(body, position, 0)
        frame = splitter.rest() if whole is None else whole
        if frame:
            number += 1
            departures.move_to(number, splitter.start, frame)
            yield frame, whole is not None


def _server_sent(frame: bytes, is_ended: bool, rules: Rules) -> Iterator[Payload]:
    if frame.startswith(b"{") and rules.takes_bare_errors and b'"error"' in frame:
        yield Payload(frame)
        return
    lines = fields(frame)
    for field, _ in lines:
        if field not in STANDARD_FIELDS:
            rules.fault("", "a line that begins with data: or event:", _text(field))
    if not rules.ended:
        rules.lines(frame)
    for field, value in lines:
        if field != b"data" and _text(value).encode() != value:  # data is parsed later
            rules.fault("", "valid UTF-8", _text(value))
    data = b"\n".join(value for field, value in lines if field == b"data")
    if data:
        if not is_ended and not rules.ended:
            rules.fault("", "a blank line after the event, without which clients drop it")
        yield Payload(data, _text(dict(lines).get(b"event", b"")))


def _aws(
    splitter: EventStreamSplitter, frame: bytes, is_chunked: bool, departures: Departures
) -> Payload:
    headers, data = splitter.unpack(frame)
    kind = headers.get(":message-type")
    if kind in ("exception", "error"):
        if not headers.keys() & {":exception-type", ":error-code"}:
            departures.fault("", "an :exception-type header")
        return Payload(data, is_exception=True)
    if kind != "event":
        departures.fault("", 'a :message-type header of "event" or "exception"', str(kind))
    if not is_chunked:
        return Payload(data, str(headers.get(":event-type", "")))
    chunk: Any = exact_json(data)
    try:
        return Payload(base64.b64decode(chunk["bytes"], validate=True))
    except (TypeError, KeyError, ValueError):
        departures.fault("bytes", "an event in base64", _text(data))
        return Payload(data)


def _text(data: bytes) -> str:
    return data.decode(errors="replace")
