"""Which dialect a body is in."""

import re

from ..dialects.registry import all_dialects, dialect_of
from ..framing.document import ArraySplitter
from ..framing.envelopes import AWS_CHUNKS, AWS_FRAMES
from ..framing.eventstream import PRELUDE_SIZE
from ..framing.splitter import BOM
from ..framing.sse import fields
from ..json.codec import loads
from ..json.repair import BadJSON
from ..model.errors import StreamError
from ..model.limits import DEFAULT_LIMITS

_MOST_FRAMES = 16


def detect_dialect(start: bytes, *, final: bool = True) -> str | None:
    """The dialect of a body that begins with these bytes, or `None` if they do not tell.

    Unless `final`, more bytes may come, so only whole frames count. An error body often does not
    tell, but then every dialect reads it alike.
    """
    start = start.removeprefix(BOM).lstrip()
    if start[:1] == b"\0":
        has_headers = len(start) >= PRELUDE_SIZE + int.from_bytes(start[4:8])
        return dialect_in_aws_frames(start) if final or has_headers else None
    for payload in _payloads(start):
        try:
            value = loads(payload, DEFAULT_LIMITS.max_depth)[0]
        except BadJSON:
            continue
        found = dialect_of(value) if isinstance(value, dict) else None
        if found:
            return found
    return _marked_dialect(start) if final else None


def dialect_in_aws_frames(start: bytes) -> str:
    """The dialect of a body that begins with this AWS frame, by the name in its headers."""
    headers = start[: PRELUDE_SIZE + int.from_bytes(start[4:8])]
    envelope = AWS_CHUNKS if b"chunk" in headers else AWS_FRAMES
    return next(found.name for found in all_dialects() if envelope in found.envelopes)


def _marked_dialect(start: bytes) -> str | None:
    """The earliest mark wins, since a reply can hold others inside it."""
    places = {}
    for dialect in all_dialects():
        found = dialect.marks and re.search(dialect.marks, start)
        if found:
            places[dialect.name] = found.start()
    return min(places, key=places.__getitem__, default=None)


def _payloads(start: bytes) -> list[bytes]:
    if start[:1] == b"{":
        return [start.partition(b"\n")[0], start]
    if start[:1] == b"[":
        try:
            return [ArraySplitter(len(start)).take(start, 0, 0)[0] or b""]
        except StreamError:
            return []
    frames = re.split(rb"\n\r?\n|\r\r", start, maxsplit=_MOST_FRAMES)[:_MOST_FRAMES]
    return [b"\n".join(value for name, value in fields(f) if name == b"data") for f in frames]
