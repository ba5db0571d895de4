"""Envelopes: the ways that a stream of JSON payloads is put on the wire.

A dialect says what its JSON means and which envelopes it travels in. Its reader and writer deal
only in payloads and their names, so the same pair serves any envelope.
"""

import base64
import functools
from collections.abc import Callable
from zlib import crc32

from ..json.codec import dumps
from ..json.repair import mend_surrogates
from ..model.errors import ErrorKind
from .aws_errors import UNDECLARED, exception_body, exception_name
from .eventstream import encode_frame, encode_headers

_SHORT_PAYLOAD_END = 256
_MAX_HEADER_TEXT = 1000


class Envelope:
    """Puts payloads in frames."""

    content_type = "application/json"
    keep_alive = b""
    """A frame that the vendors' own clients pass over, if there is one."""
    filler = b"\n"
    """Bytes with no meaning, such as a proxy could add between frames."""

    def frame(self, payload: bytes, name: str = "") -> bytes:
        """One frame. `name` is the event's, where the envelope has a place for that."""
        raise NotImplementedError

    def error_frame(self, kind: ErrorKind, text: str) -> bytes | None:
        """The envelope's own report of a failure, or `None` if it leaves that to the dialect."""
        return None

    def error_headers(self, kind: ErrorKind) -> dict[str, str]:
        """What its clients look for in the head of an error response."""
        return {}

    def framer(self, start: bytes, name: str = "") -> Callable[[bytes], bytes]:
        """A function from the rest of a payload that begins with `start` to its frame."""
        return lambda rest: self.frame(start + rest, name)


class _ServerSentEvents(Envelope):
    content_type = "text/event-stream"
    keep_alive = b": keep-alive\n\n"

    def frame(self, payload: bytes, name: str = "") -> bytes:
        data = b"data: %b\n\n" % payload
        return b"event: %b\n%b" % (name.encode(), data) if name else data

    def framer(self, start: bytes, name: str = "") -> Callable[[bytes], bytes]:
        return self.frame(start.replace(b"%", b"%%") + b"%b", name.replace("%", "%%")).__mod__


class _Lines(Envelope):
    content_type = "application/x-ndjson"

    def frame(self, payload: bytes, name: str = "") -> bytes:
        # Clients that split text into lines take these characters for line endings too.
        for character in () if payload.isascii() else "\x85\u2028\u2029":
            payload = payload.replace(character.encode(), b"\\u%04x" % ord(character))
        return payload + b"\n"


@functools.lru_cache(maxsize=64)
def _aws_headers(kind: str, name: str) -> bytes:
    return encode_headers(
        {f":{kind}-type": name, ":content-type": "application/json", ":message-type": kind}
    )


class _AWSFrames(Envelope):
    content_type = "application/vnd.amazon.eventstream"
    filler = encode_frame(_aws_headers("event", "ping"), b"{}")

    def frame(self, payload: bytes, name: str = "") -> bytes:
        return encode_frame(_aws_headers("event", name), payload)

    def error_frame(self, kind: ErrorKind, text: str) -> bytes:
        name = exception_name(kind)
        headers = _aws_headers("exception", name[:1].lower() + name[1:])
        if kind in UNDECLARED:  # botocore then looks for the name and text in headers
            excerpt = mend_surrogates(text[:_MAX_HEADER_TEXT])
            headers += encode_headers({":error-code": name, ":error-message": excerpt})
        return encode_frame(headers, dumps(exception_body(kind, text)))

    def error_headers(self, kind: ErrorKind) -> dict[str, str]:
        return {"x-amzn-errortype": exception_name(kind)}

    def framer(self, start: bytes, name: str = "") -> Callable[[bytes], bytes]:
        # Frames of one size begin alike, so that beginning is checksummed once for each size.
        beginnings: dict[int, tuple[bytes, int]] = {}

        def frame(rest: bytes) -> bytes:
            if len(rest) in beginnings:
                beginning, checksum = beginnings[len(rest)]
                return beginning + rest + crc32(rest, checksum).to_bytes(4)
            whole = self.frame(start + rest, name)
            if len(rest) < _SHORT_PAYLOAD_END:
                beginning = whole[: -len(rest) - 4]
                beginnings[len(rest)] = beginning, crc32(beginning)
            return whole

        return frame


class _AWSChunks(_AWSFrames):
    def frame(self, payload: bytes, name: str = "") -> bytes:
        return super().frame(b'{"bytes":"%b"}' % base64.b64encode(payload), "chunk")

    def framer(self, start: bytes, name: str = "") -> Callable[[bytes], bytes]:
        return Envelope.framer(self, start, name)  # in base64, the rest is not the frame's end


SSE: Envelope = _ServerSentEvents()
NDJSON: Envelope = _Lines()
AWS_FRAMES: Envelope = _AWSFrames()
JSON_ARRAY = Envelope()
"""One array whose items arrive in turn. It is read, but never written."""
AWS_CHUNKS: Envelope = _AWSChunks()
"""AWS frames named "chunk", each with one event in base64, as Bedrock's InvokeModel sends."""
