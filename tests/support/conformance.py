"""Plants one fault in a conforming response, and says what the check makes of it."""

import json
import re

from tokenwire import (
    EventStreamDecoder,
    Message,
    Reasoning,
    SSEDecoder,
    StopReason,
    Text,
    ToolCall,
    Usage,
    dialect_named,
    encode,
)
from tokenwire.conformance import check_response
from tokenwire.extend import AWS_FRAMES, NDJSON

GONE = object()
MESSAGE = Message(
    blocks=(
        Reasoning("Hmm."),
        Text("Looking."),
        ToolCall("call_a", "weather", {"city": "Oslo"}),
        ToolCall("call_b", "clock", {"zone": "CET"}),
    ),
    id="id_1",
    model="m",
    stop_reason=StopReason.TOOL_CALLS,
    usage=Usage(10, 5, 0, 0),
)


class Wire:
    """`MESSAGE` as events that can be edited. A frame is picked by text in its name or JSON."""

    def __init__(self, dialect, stream=True):
        self.dialect, self.stream = dialect, stream
        self.envelope = dialect_named(dialect).envelopes[0]
        body = encode(dialect, MESSAGE, stream=stream)
        if not stream or self.envelope is NDJSON:
            self.events = [("", line) for line in body.decode().splitlines()]
        elif self.envelope is AWS_FRAMES:
            frames = EventStreamDecoder().feed(body)
            self.events = [(f.headers[":event-type"], f.payload.decode()) for f in frames]
        else:
            frames = SSEDecoder().feed(body)
            self.events = [("" if f.event == "message" else f.event, f.data) for f in frames]

    def find(self, mark):
        return next(n for n, event in enumerate(self.events) if mark in " ".join(event))

    def put(self, mark, path, value):
        """Set a field of one frame, or with `GONE`, remove it."""
        position = self.find(mark)
        name, data = self.events[position]
        payload = target = json.loads(data)
        *parents, last = (int(k) if k.isdigit() else k for k in re.findall(r"\w+", path))
        for key in parents:
            target = target[key]
        if value is GONE:
            del target[last]
        else:
            target[last] = value
        self.events[position] = (name, json.dumps(payload))
        return self

    def drop(self, mark):
        del self.events[self.find(mark)]
        return self

    def copy(self, mark, *, before):
        self.events.insert(self.find(before), self.events[self.find(mark)])
        return self

    def add(self, name, payload, *, before):
        self.events.insert(self.find(before), (name, json.dumps(payload)))
        return self

    @property
    def body(self):
        if not self.stream:
            return self.events[0][1].encode()
        return b"".join(self.envelope.frame(data.encode(), name) for name, data in self.events)

    def found(self, severity="fault"):
        departures = check_response(self.dialect, self.body, stream=self.stream)
        return [departure for departure in departures if departure.severity == severity]

    def says(self, words, severity="fault"):
        return any(words in str(departure) for departure in self.found(severity))


def assert_field_is_blamed(dialect, mark, path, value, stream=True):
    """The first fault names the very frame and field that were spoiled."""
    wire = Wire(dialect, stream)
    assert wire.found() == []
    frame = wire.find(mark) + 1 if stream else None
    first, *_ = wire.put(mark, path, value).found()
    assert (first.frame, first.field) == (frame, path)
    assert wire.body[first.offset :].startswith(first.raw)


def error_faults(dialect, body):
    departures = check_response(dialect, json.dumps(body).encode(), status=400)
    return [departure.field for departure in departures]
