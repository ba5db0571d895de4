"""What the test strategies may put in Cohere's messages and streams."""

from ...model.blocks import Text
from ...model.message import StopReason
from ..samples import Samples, Wire, blank_empty_arguments, done_marker, unknown_event


def empty_arguments(wire: Wire) -> None:
    """A call with no arguments has "" for its text, not "{}"."""
    fragments = [
        (frame["index"], frame["delta"]["message"]["tool_calls"]["function"])
        for frame in wire.frames
        if frame["type"] == "tool-call-delta"
    ]
    blank_empty_arguments(fragments, "arguments")


def one_content_index(wire: Wire) -> None:
    """The thinking and the answer both have index 0."""
    for frame in wire.frames:
        if frame["type"].startswith("content-"):
            frame["index"] = 0


_SOURCE = {"type": "document", "id": "doc:0", "document": {"title": "Atlas"}}
_CITATION = {"start": 0, "end": 4, "text": "Oslo", "sources": [_SOURCE], "type": "TEXT_CONTENT"}

SAMPLES = Samples(
    blocks=("text", "call", "reasoning", Text("Oslo", citations=(_CITATION,))),
    endings=(StopReason.STOP, StopReason.LENGTH, StopReason.INCOMPLETE),
    usage=("cache_read", "reasoning"),
    has_model=False,
    names_events=True,
    oddities=(empty_arguments, one_content_index, done_marker, unknown_event),
)
