"""The AWS binary event stream (`application/vnd.amazon.eventstream`)."""

import functools
import struct
from collections.abc import Mapping
from types import MappingProxyType
from typing import TypeAlias
from zlib import crc32

import attrs

from ..model.errors import MalformedError, TruncatedError
from .splitter import FrameDecoder, Splitter

HeaderValue: TypeAlias = bool | int | str | bytes

_PRELUDE = struct.Struct(">III")
_CHECKSUM = struct.Struct(">I").unpack_from
PRELUDE_SIZE, _OVERHEAD = 12, 16
_MAX_HEADER_BYTES = 128 * 1024
_CACHED_HEADER_BYTES = 256
_INTEGER_SIZES = {2: 1, 3: 2, 4: 4, 5: 8, 8: 8}
_TRUE, _FALSE, _BYTES, _STRING, _UUID = 0, 1, 6, 7, 9


class EventStreamSplitter(Splitter):
    """A frame is one message with its prelude and checksums, both of which are verified."""

    def __init__(self, limit: int) -> None:
        super().__init__(limit)
        self._size = 0
        self.payload_start = 0
        """Where in the latest frame its payload begins."""

    def take(self, data: bytes, position: int, base: int) -> tuple[bytes | None, int]:
        held = len(self.buffer)
        if not held:
            self.start = base + position
        if held < PRELUDE_SIZE:
            prelude = data[position : position + PRELUDE_SIZE - held]
            if held:
                prelude = bytes(self.buffer) + prelude
            if len(prelude) < PRELUDE_SIZE:
                self.buffer[:] = prelude
                return None, len(data)
            size, header_size, checksum = _PRELUDE.unpack(prelude)
            if crc32(prelude[:8]) != checksum:
                raise self._bad("has a bad prelude checksum", prelude)
            if size > self.limit:
                raise self._too_long(prelude[held:])
            if header_size > size - _OVERHEAD or header_size > _MAX_HEADER_BYTES:
                raise self._bad("declares impossible lengths", prelude)
            self._size = size
            self.payload_start = PRELUDE_SIZE + header_size
        end = position + self._size - held
        if end > len(data):
            self._buffer_more(data[position:])
            return None, len(data)
        frame = self._complete_frame(data[position:end]) if held else data[position:end]
        if crc32(frame[:-4]) != _CHECKSUM(frame, self._size - 4)[0]:
            raise self._bad("has a bad checksum", frame)
        return frame, end

    def unpack(self, frame: bytes) -> tuple[Mapping[str, HeaderValue], bytes]:
        """The headers and payload of the latest frame."""
        end = self.payload_start
        # A stream repeats the same few header blocks.
        read = _read_short_headers if end < _CACHED_HEADER_BYTES else _read_headers
        try:
            return read(frame[PRELUDE_SIZE:end]), frame[end:-4]
        except (IndexError, ValueError):
            raise self._bad("has headers that cannot be read", frame) from None

    def _bad(self, fault: str, raw: bytes) -> MalformedError:
        message = f"the event-stream frame at byte {self.start:,} {fault}"
        return MalformedError(message, offset=self.start, raw=raw)


def _read_headers(block: bytes) -> Mapping[str, HeaderValue]:
    headers: dict[str, HeaderValue] = {}
    position = 0
    while position < len(block):
        name_end = position + 1 + block[position]
        name, kind = block[position + 1 : name_end].decode(), block[name_end]
        position = name_end + 1
        if kind in (_TRUE, _FALSE):
            headers[name] = kind == _TRUE
            continue
        if kind in (_BYTES, _STRING):
            size = int.from_bytes(block[position : position + 2])
            position += 2
        elif kind == _UUID or kind in _INTEGER_SIZES:
            size = _INTEGER_SIZES.get(kind, 16)
        else:
            raise ValueError("unknown header type")
        value = block[position : position + size]
        position += size
        if position > len(block):
            raise ValueError("a header runs past its block")
        if kind in _INTEGER_SIZES:
            headers[name] = int.from_bytes(value, signed=True)
        else:
            headers[name] = value.decode() if kind == _STRING else value
    return MappingProxyType(headers)


_read_short_headers = functools.lru_cache(maxsize=64)(_read_headers)


def encode_headers(headers: Mapping[str, str]) -> bytes:
    """A header block of string values, for `encode_frame`."""
    pairs = ((name.encode(), value.encode()) for name, value in headers.items())
    return b"".join(b"%c%b%c%b%b" % (len(n), n, _STRING, len(v).to_bytes(2), v) for n, v in pairs)


def encode_frame(header_block: bytes, payload: bytes) -> bytes:
    lengths = struct.pack(">II", _OVERHEAD + len(header_block) + len(payload), len(header_block))
    message = b"%b%b%b%b" % (lengths, crc32(lengths).to_bytes(4), header_block, payload)
    return message + crc32(message).to_bytes(4)


@attrs.frozen
class EventStreamMessage:
    """One message from an `EventStreamDecoder`.

    Attributes:
        headers: Its headers by name. A timestamp is in milliseconds, and a UUID is 16 bytes.
        payload: Its content.
    """

    headers: Mapping[str, HeaderValue] = attrs.field(hash=False)
    payload: bytes


class EventStreamDecoder(FrameDecoder[EventStreamMessage]):
    """Turns bytes into the messages of an AWS binary event stream that is in no dialect.

    Both checksums of each are verified. `finish` raises `TruncatedError` if input ends inside one.
    """

    _splitter: EventStreamSplitter
    _splitter_type = EventStreamSplitter
    _is_text = False

    def _read(self, frame: bytes, frames: list[EventStreamMessage]) -> None:
        frames.append(EventStreamMessage(*self._splitter.unpack(frame)))

    def _read_rest(self, rest: bytes) -> list[EventStreamMessage]:
        start = self._splitter.start
        raise TruncatedError(
            f"input ended inside the event-stream frame at byte {start:,}", offset=start, raw=rest
        )
