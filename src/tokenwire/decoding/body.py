"""The forms a response body takes, and how each hands its frames to a reader.

Content-Type is often wrong or absent, so the status and the first byte choose the form. The
leniency that real vendors need of SSE lives here, on top of the strict framing.
"""

import re
from typing import Any, ClassVar

import msgspec

from ..assembly.assembler import Assembler
from ..dialects.dialect import Dialect
from ..dialects.reader import Reader, Reported, Unrecognised, is_error
from ..dialects.registry import dialect_named, dialect_of
from ..framing.document import ArraySplitter, ClipSplitter, MessageSplitter, WholeSplitter
from ..framing.envelopes import AWS_CHUNKS, AWS_FRAMES, JSON_ARRAY, NDJSON, SSE, Envelope
from ..framing.eventstream import PRELUDE_SIZE, EventStreamSplitter
from ..framing.ndjson import LineSplitter
from ..framing.splitter import Splitter
from ..framing.sse import STANDARD_FIELDS, SSESplitter, fields, lone_data
from ..json.codec import ANYTHING, Schema, dumps, loads
from ..json.repair import BadJSON
from ..model.blocks import JSONObject
from ..model.errors import MalformedError
from .detect import dialect_in_aws_frames

_DONE = b"[DONE]"
_SSE_FIELDS = (*STANDARD_FIELDS, b"error")
_PING_TYPES = ("ping", "keepalive", "keep-alive", "keep_alive", "heartbeat")
_PING_NAMES = tuple(name.encode() for name in _PING_TYPES)
_WRAPPER_KEYS = ("data", "result")
_GOOD_CODES = ("none", "0", "200", "ok", "success")
_names_failure = re.compile(rb"(?i)error|exception|fail").search
_is_field_name = re.compile(rb"[\w-]{1,64}").fullmatch
_ERROR_BODY_BYTES = 1 << 20
_PAGE_BYTES = 4096


class UnfinishedFrame(Exception):
    """The last frame is not whole."""


class Body:
    """One form of body, being read."""

    splitter: Splitter
    splitter_type: ClassVar[type[Splitter]]
    clip: ClassVar[int | None] = None
    """The most of a frame that is worth reading."""
    names_every_frame: ClassVar[bool] = False
    """Whether a frame is the dialect's own by its name alone, whatever its JSON looks like."""
    envelope: Envelope | None = None
    passed_on = False
    """Whether any JSON was passed on as `Unknown`."""

    def __init__(self, reader: Reader, dialect: Dialect) -> None:
        self.reader = reader
        self.out: Assembler = reader.out
        self.dialect = dialect.name
        self.family = dialect.family
        limit = reader.out.limits.max_frame_bytes
        self.splitter = self.splitter_type(min(limit, self.clip or limit))

    @property
    def is_closed(self) -> bool:
        """Whether the body's own syntax shows that nothing more can follow."""
        return False

    def read(self, frame: bytes) -> None:
        """Read a whole frame."""
        raise NotImplementedError

    def read_rest(self, rest: bytes) -> None:
        """Read what the end of input left unterminated, or raise `UnfinishedFrame`."""
        if rest:
            try:
                self.read(rest.rstrip(b"\r\n"))
            except BadJSON as fault:
                raise UnfinishedFrame if fault.cut else fault from None

    def deliver(self, payload: bytes, name: bytes | None) -> None:
        """Give the reader a frame's JSON. Bare JSON has no `name`."""
        try:
            if name is None:
                self.reader.document(payload)
            else:
                self.reader.event(payload, name)
        except Unrecognised:
            self._stranger(payload, name, None)
        except msgspec.ValidationError as mismatch:
            self._stranger(payload, name, mismatch)

    def _stranger(self, payload: bytes, name: bytes | None, mismatch: Exception | None) -> None:
        """Work out what JSON is that the reader could not use."""
        out = self.out
        value = out.parse(ANYTHING, payload)
        wrapped = self._unwrapped(value)
        if wrapped is not None:
            out.note("wrapped_json")
            self.deliver(dumps(wrapped), name)
            return
        if is_error(value):
            raise Reported(value)
        if value is None and name is not None:
            out.keep_alive()
            return
        if not isinstance(value, dict):
            raise out.malformed(f"is JSON, but not an object of the {self.dialect} dialect")
        if mismatch is not None and (self.reader.recognises(value) or self.names_every_frame):
            raise out.malformed(f"does not fit the {self.dialect} dialect: {str(mismatch)!a}")
        if name in _PING_NAMES or value.get("type") in _PING_TYPES or not value:
            out.keep_alive()
            return
        if not out.started:
            other = self._foreign_dialect(value)
            if other:
                raise out.malformed(f"is in the {other} dialect, not {self.dialect}")
            if name is None:
                raise out.malformed(f"is JSON, but not a response in the {self.dialect} dialect")
        self.passed_on = True
        out.unknown()

    def _unwrapped(self, value: object) -> JSONObject | None:
        """The payload, if a gateway has put it in such as `{"success": true, "data": ...}`."""
        if not isinstance(value, dict) or self.reader.recognises(value):
            return None
        # A wrapper may have a message and a code even when all is well.
        rest = {key: item for key, item in value.items() if key not in ("message", "msg")}
        if is_error(rest) or str(value.get("code")).lower() not in _GOOD_CODES:
            return None
        for inner in map(value.get, _WRAPPER_KEYS):
            if isinstance(inner, dict) and (self.reader.recognises(inner) or inner.get("error")):
                return inner
        return None

    def _foreign_dialect(self, value: JSONObject) -> str | None:
        other = dialect_of(value)
        return other if other and dialect_named(other).family != self.family else None


class SSEBody(Body):
    splitter_type = SSESplitter
    envelope = SSE

    def read(self, frame: bytes) -> None:
        found = lone_data(frame) or self._fields(frame)
        if found is not None:
            self.read_event(found[0], found[1])

    def read_event(self, name: bytes, data: bytes) -> None:
        """Read a frame that has been taken apart."""
        if data[:2] == b'{"' and name != b"error":
            self.deliver(data, name)
            return
        data = data.strip()
        if name == b"error":
            raise Reported(self._error_body(data))
        if data == _DONE:
            if self.passed_on and not self.out.started:
                raise self.out.malformed(f"ends a stream that is not in the {self.dialect} dialect")
            self.reader.done_marker()
        elif not data or name in _PING_NAMES or data.startswith(b": "):  # a comment, passed on
            self.out.keep_alive()
        elif name and not name.startswith(self.reader.own_names) and b'":' not in data:
            # It is some other program's event. One with a JSON key may be our own, damaged.
            if _names_failure(name):
                raise Reported(data.decode(errors="replace"))
            self.passed_on = True
            self.out.unknown()
        else:
            self.deliver(data, name)

    def _fields(self, frame: bytes) -> tuple[bytes, bytes] | None:
        out = self.out
        lines = fields(frame)
        name = b""
        data = []
        strange = False
        for position, (field, value) in enumerate(lines):
            if field == b"data":
                data.append(value)
            elif field == b"event":
                name = value
            elif field == b"error":  # older llama.cpp
                return field, value
            elif field.lstrip().startswith((b"{", b"[")) and not data:
                # Gemini reports a failure in mid-stream as plain JSON over several lines.
                out.note("bare_json")
                return name, b"\n".join(frame.splitlines()[position:])
            elif field not in _SSE_FIELDS and (field + value).strip():
                # The standard ignores an unknown field, but this one may be a damaged data line.
                if not _is_field_name(field) or b"{" in value or b"}" in value:
                    kind = (
                        "an HTML page" if field.lstrip()[:1] == b"<" else "not a server-sent event"
                    )
                    raise out.malformed(f"is {kind}")
                strange = True
        if len(data) > 1 and data[0].endswith(b"}") and data[1].startswith((b"{", _DONE)):
            raise out.malformed("holds several events: the blank lines between them are missing")
        if strange and not data:
            out.unknown()
            return None
        return name, b"\n".join(data)

    def _error_body(self, data: bytes) -> Any:
        try:
            return self.out.parse(ANYTHING, data)
        except BadJSON as fault:
            if fault.cut and data:
                raise
            return data.decode(errors="replace")

    def read_rest(self, rest: bytes) -> None:
        """A last event that is whole JSON counts, even with no blank line after it."""
        if not rest:
            return
        lines = fields(rest)
        ended = rest.endswith((b"\n", b"\r"))
        data = b"".join(value for field, value in lines if field == b"data").strip()
        is_short_of_done = _DONE.startswith(data) and data != _DONE
        if is_short_of_done and self.out.proven and self.reader.has_final_proof:
            # All that is lost is part of a final marker, or a whole comment.
            *earlier, (last, _) = lines
            is_harmless = b"data".startswith(last) if last else ended
            if is_harmless and all(field in (b"", b"data") for field, _ in earlier):
                return
        if not data and not any(
            field[:1] in (b"{", b"[") or field == b"error" for field, _ in lines
        ):
            field = lines[-1][0]
            if self.out.started or any(known.startswith(field) for known in _SSE_FIELDS):
                raise UnfinishedFrame
            raise self.out.malformed("is not a server-sent event")
        if data and is_short_of_done:
            raise UnfinishedFrame
        super().read_rest(rest)
        self.out.note("no_final_blank_line")


class JSONBody(Body):
    """NDJSON, or one document, which may run over many lines."""

    _is_first = True

    splitter_type = LineSplitter
    envelope: Envelope | None = NDJSON

    def read(self, frame: bytes) -> None:
        reply = _before_done(frame) if frame.endswith(_DONE) else frame
        if reply != frame:
            # Some gateways end even an unstreamed reply as they would a stream.
            if reply:
                self.deliver(reply, None)
            if not self.out.finished:
                self.reader.done_marker()
            return
        is_first, self._is_first = self._is_first, False
        try:
            self.deliver(frame, None)
        except BadJSON as fault:
            if not (is_first and fault.cut):
                raise
            # It was only the first line of one document.
            start = self.splitter.start
            self.envelope = None
            self.splitter = WholeSplitter(self.splitter.limit)
            self.splitter.take(frame + b"\n", 0, start)

    def read_rest(self, rest: bytes) -> None:
        self._is_first = False
        super().read_rest(rest)


class WholeBody(Body):
    splitter_type: ClassVar[type[Splitter]] = WholeSplitter

    def read(self, frame: bytes) -> None:
        self.deliver(frame, None)


class MessagesBody(Body):
    """Whole messages, such as a WebSocket's, each of which is the JSON of one event."""

    splitter_type = MessageSplitter

    def read(self, frame: bytes) -> None:
        if frame == _DONE:
            self.reader.done_marker()
        else:
            self.deliver(frame, b"")


class ArrayBody(WholeBody):
    splitter: ArraySplitter

    splitter_type = ArraySplitter

    @property
    def is_closed(self) -> bool:
        return self.splitter.closed

    def read_rest(self, rest: bytes) -> None:
        if not self.splitter.closed:
            raise UnfinishedFrame


class AWSBody(Body):
    """The AWS binary event stream."""

    names_every_frame: ClassVar[bool] = True
    splitter: EventStreamSplitter
    _last_event: tuple[bytes | None, bytes] = (None, b"")
    """The header block of the latest event, which the next most likely shares, and its name."""

    splitter_type = EventStreamSplitter
    envelope = AWS_FRAMES

    def read(self, frame: bytes) -> None:
        start = self.splitter.payload_start
        header_block, name = self._last_event
        if frame[PRELUDE_SIZE:start] == header_block:
            self.deliver(frame[start:-4], name)
            return
        headers, payload = self.splitter.unpack(frame)
        kind = headers.get(":message-type", "event")
        if kind == "event":
            name = str(headers.get(":event-type", "")).encode()
            if (name == b"chunk") != (self.envelope is AWS_CHUNKS) and not self.out.started:
                other = dialect_in_aws_frames(frame)
                if other != self.dialect:
                    raise self.out.malformed(f"is in the {other} dialect, not {self.dialect}")
            self._last_event = (frame[PRELUDE_SIZE:start], name)
            self.deliver(payload, name)
        elif kind == "exception":
            raise Reported(_error_body(payload), str(headers.get(":exception-type", "")))
        elif kind == "error":
            raise Reported(str(headers.get(":error-message")), str(headers.get(":error-code", "")))
        else:
            self.out.unknown()

    def read_rest(self, rest: bytes) -> None:
        if rest:
            raise UnfinishedFrame


class _Chunk(msgspec.Struct, gc=False):
    event: bytes = msgspec.field(name="bytes")


_CHUNK = Schema(_Chunk)


class AWSChunksBody(AWSBody):
    """Bedrock's InvokeModel, which passes on a model's own events, each in base64."""

    names_every_frame = False
    envelope = AWS_CHUNKS

    def deliver(self, payload: bytes, name: bytes | None) -> None:
        if name == b"chunk":
            try:
                payload, name = self.out.parse(_CHUNK, payload).event, b""
            except msgspec.ValidationError:
                raise self.out.malformed("is a chunk with no event in base64") from None
        super().deliver(payload, name)


class ForeignBody(Body):
    """A body that no dialect of this framing could be, such as a gateway's web page."""

    splitter_type = ClipSplitter
    clip = _PAGE_BYTES

    def read(self, frame: bytes) -> None:
        if frame.startswith(b"<"):
            from ..dialects.errors import titled_page

            what = titled_page(frame.decode(errors="replace")) or "an HTML page"
        elif frame.startswith(b"\x1f\x8b"):
            what = "compressed with gzip"
        elif frame.startswith(b"\0") and b":event-type" in frame:
            what = f"in the {dialect_in_aws_frames(frame)} dialect"
        elif frame[:16].isascii() and 32 < frame[0] < 127:
            what = "text"
        else:
            what = "binary data"
        message = f"the body is {what}, not a response in the {self.dialect} dialect"
        raise MalformedError(message, offset=self.splitter.start, raw=frame)


class ErrorBody(Body):
    """The body of a response whose status says that it failed."""

    splitter_type = ClipSplitter
    clip = _ERROR_BODY_BYTES

    def read(self, frame: bytes) -> None:
        if frame.startswith((b"data:", b"event:")):
            frame = next((value for field, value in fields(frame) if field == b"data"), frame)
        raise Reported(_error_body(frame))

    def read_rest(self, rest: bytes) -> None:
        self.read(rest)


def _before_done(frame: bytes) -> bytes:
    before = frame.removesuffix(_DONE).rstrip(b" ")
    return before.removesuffix(b"data:").rstrip() if before.endswith(b"data:") else frame


def _error_body(data: bytes) -> Any:
    try:
        return loads(data, 64)[0]
    except BadJSON:
        return data.decode(errors="replace")


def form_of(first_byte: int, dialect: Dialect) -> type[Body]:
    """The form of a successful response that begins with this byte."""
    if first_byte == ord("{"):
        return JSONBody
    if first_byte == ord("["):
        return ArrayBody if JSON_ARRAY in dialect.envelopes else WholeBody
    if first_byte < ord("\t"):  # the high byte of a frame's length
        if AWS_CHUNKS in dialect.envelopes:
            return AWSChunksBody
        return AWSBody if AWS_FRAMES in dialect.envelopes else ForeignBody
    is_text = 32 < first_byte < 127 and first_byte != ord("<")
    return SSEBody if is_text and SSE in dialect.envelopes else ForeignBody
