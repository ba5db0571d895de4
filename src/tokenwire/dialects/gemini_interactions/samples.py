"""What the test strategies may put in the messages and streams of Interactions."""

from ...model.blocks import Opaque
from ...model.message import StopReason
from ..samples import Samples, Wire, blank_empty_arguments


def empty_arguments(wire: Wire) -> None:
    """A call with no arguments has "" for its text, not "{}"."""
    frames = [frame for frame in wire.frames if "arguments" in frame.get("delta", ())]
    blank_empty_arguments([(frame["index"], frame["delta"]) for frame in frames], "arguments")


def no_done_marker(wire: Wire) -> None:
    """The stream ends at `interaction.completed`."""
    wire.done_marker = False


def unknown_event(wire: Wire) -> None:
    """The vendor has added a type of event."""
    wire.frames.insert(1, {"event_type": "future.event"})


_KINDS = ("text", "call", "reasoning", "signed_reasoning", "bare_signature", "cited_text", "image")
_SEARCH = {"type": "google_search_call", "id": "s", "arguments": {"queries": ["Oslo"]}}

SAMPLES = Samples(
    blocks=(*_KINDS, Opaque("google_search_call", _SEARCH, signature="c2ln")),
    keeps="boundaries",
    endings=(StopReason.STOP, StopReason.LENGTH),
    usage=("cache_read", "reasoning"),
    names_events=True,
    oddities=(empty_arguments, no_done_marker, unknown_event),
)
