"""Invariants of the framings.

Each raises only `StreamError`, gives the same frames and error however the bytes are split, and
agrees with a plain reading of the whole input.
"""

import json
import re
import zlib

from tokenwire import EventStreamDecoder, Limits, NDJSONDecoder, SSEDecoder, StreamError
from tokenwire.framing.document import ArraySplitter
from tokenwire.framing.splitter import BOM, FrameDecoder

from .splits import chance, scattered


class ArrayDecoder(FrameDecoder):
    """The splitter for Gemini's JSON array, which has no public decoder."""

    _splitter_type = ArraySplitter

    def _read(self, frame, frames):
        frames.append(frame)

    def _read_rest(self, rest):
        return []


def _read(decoder, chunks):
    frames = []
    try:
        for chunk in chunks:
            frames += decoder.feed(chunk)
        return frames + decoder.finish(), None
    except StreamError as error:
        return frames, error


def _frames(kind, data):
    """The frames and error of the whole input, once splits are shown not to count."""
    rng = chance(data)
    for limits in (Limits(max_frame_bytes=rng.randint(1, 300)), Limits()):
        whole = _read(kind(limits=limits), [data])
        split = _read(kind(limits=limits), scattered(data, rng))
        assert whole == split, (limits, whole, split)
    return whole


def check_sse(data):
    events, error = _frames(SSEDecoder, data)
    expected, name, lines = [], "", []
    for line in re.split(r"\r\n|\r|\n", data.removeprefix(BOM).decode(errors="replace"))[:-1]:
        field, _, value = line.partition(":")
        if not line:
            expected += [(name or "message", "\n".join(lines))] if lines else []
            name, lines = "", []
        elif field == "data":
            lines.append(value.removeprefix(" "))
        elif field == "event":
            name = value.removeprefix(" ")
    assert error is None and [(event.event, event.data) for event in events] == expected


def check_ndjson(data):
    lines, error = _frames(NDJSONDecoder, data)
    body = b"" if BOM.startswith(data) else data.removeprefix(BOM)
    expected = [line for raw in body.split(b"\n") if (line := raw.strip(b" \t\r"))]
    assert error is None and [line.strip(b" \t\r") for line in lines] == expected


def check_event_stream(data):
    messages, error = _frames(EventStreamDecoder, data)
    for message in messages:
        size = int.from_bytes(data[:4])
        frame, data = data[:size], data[size:]
        assert frame[:-4].endswith(message.payload)
        assert zlib.crc32(frame[:-4]).to_bytes(4) == frame[-4:]
    assert (error is None) == (not data)


def check_array(data):
    items, error = _frames(ArrayDecoder, data)
    try:
        expected = json.loads(data.decode(), parse_constant=str)
    except (ValueError, RecursionError):
        return
    if isinstance(expected, list) and all(isinstance(item, dict) for item in expected):
        assert error is None
        assert [json.loads(item.decode(), parse_constant=str) for item in items] == expected
