"""Within one dialect, the source's own bytes are the best translation.

They go on a whole frame at a time, and only after the decoder has accepted that frame. So when the
source is cut or fails, no half frame is left open, and the encoder can add the dialect's error.
"""

from collections.abc import Sequence

from ..decoding.decoder import Decoder
from ..framing.envelopes import NDJSON, SSE
from ..json.codec import loads
from ..json.repair import BadJSON
from ..model.call_events import CallEvent
from ..model.events import Done, Failed
from ..model.limits import DEFAULT_LIMITS
from .encoder import Encoder

_LARGEST_DOCUMENT = DEFAULT_LIMITS.max_frame_bytes


class Forwarder:
    """Writes one response: with the source's bytes if they are in the right form, or else anew."""

    def __init__(self, decoder: Decoder, encoder: Encoder, *, may_pass: bool) -> None:
        """`may_pass` says that the dialect is the same, and that nothing is to be changed."""
        self._decoder = decoder
        self._encoder = encoder
        self._is_passing = False
        self._held = bytearray() if may_pass and encoder.has_usual_form else None
        """The bytes that may yet be passed on. `None` once it is clear that none will be."""
        self._passed = 0

    def write(self, chunk: bytes, events: Sequence[CallEvent]) -> bytes:
        """The bytes to send, now that the decoder has made these events of this chunk."""
        held = self._held
        if held is None:
            if len(events) == 1:  # nearly always so, on a live connection
                return self._encoder.encode(events[0])
            return self._encode(events)
        if self._is_passing and not (held or self._decoder.done or self._decoder.buffered):
            self._passed += len(chunk)
            return self._encoder.passed(chunk)
        if self._encoder.done:
            return b""
        held += chunk
        if not self._encoder.stream:
            return self._write_document(held, events)
        if not self._is_passing:
            if not events:
                return b""
            if self._decoder.envelope is not self._encoder.envelope:
                self._held = None
                return self._encode(events)
            self._is_passing = True
        return self._pass_frames(held, events[-1] if events else None)

    def _encode(self, events: Sequence[CallEvent]) -> bytes:
        return b"".join(map(self._encoder.encode, events))

    def _pass_frames(self, held: bytearray, last: CallEvent | None) -> bytes:
        if isinstance(last, Failed):
            frames = held[: max(self._decoder.accepted - self._passed, 0)]
            return self._encoder.passed(bytes(frames)) + self._encoder.encode(last)
        size = self._decoder.accepted - self._passed
        frames = held[:size]
        del held[:size]
        self._passed += size
        if isinstance(last, Done):
            self._encoder.done = True
            frames += self._missing_end(frames, held)
        return self._encoder.passed(bytes(frames))

    def _missing_end(self, frames: bytearray, rest: bytearray) -> bytes:
        """What clients still need, after the last whole frame of a whole response."""
        if self._encoder.envelope is not SSE:
            return b"" if self._decoder.unread else bytes(rest)
        if any(note.code == "no_final_blank_line" for note in self._decoder.notes):
            return bytes(rest.rstrip(b"\r\n")) + b"\n\n"  # or they would drop the last event
        return b"\n" if frames.endswith(b"\n\r") else b""

    def _write_document(self, held: bytearray, events: Sequence[CallEvent]) -> bytes:
        """The encoder goes along, since only the end shows that the source is one document."""
        encoded = self._encode(events)
        if self._decoder.envelope not in (None, NDJSON) or len(held) > _LARGEST_DOCUMENT:
            self._held = None
        elif encoded and self._encoder.error is None:
            document = bytes(held[: len(held) - self._decoder.unread])
            try:
                if isinstance(loads(document, DEFAULT_LIMITS.max_depth)[0], dict):
                    return document
            except BadJSON:
                pass  # it was a stream
        return encoded
