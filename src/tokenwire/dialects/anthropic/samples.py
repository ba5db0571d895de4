"""What the test strategies may put in Anthropic's messages and streams."""

from ...model.blocks import Opaque
from ..samples import Samples, Wire, blank_empty_arguments, done_marker, unknown_event


def empty_arguments(wire: Wire) -> None:
    """A call with no arguments has "" for its text, not "{}"."""
    frames = [frame for frame in wire.frames if "partial_json" in frame.get("delta", ())]
    blank_empty_arguments([(frame["index"], frame["delta"]) for frame in frames], "partial_json")


def input_usage_only_at_start(wire: Wire) -> None:
    """`message_delta` does not repeat the input counts."""
    usage = wire.frames[-2]["usage"]
    inputs = {key: usage.pop(key) for key in list(usage) if key.endswith("input_tokens")}
    wire.frames[0]["message"]["usage"] = inputs | {"output_tokens": min(usage["output_tokens"], 1)}


def pings(wire: Wire) -> None:
    """A ping comes between every two frames."""
    wire.frames[1:] = [each for frame in wire.frames[1:] for each in ({"type": "ping"}, frame)]


_KINDS = ("text", "call", "reasoning", "signed_reasoning", "redacted_reasoning", "cited_text")
_SEARCH = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_0", "content": []}

SAMPLES = Samples(
    blocks=(*_KINDS, Opaque("web_search_tool_result", _SEARCH)),
    keeps="boundaries",
    usage=("cache_read", "cache_write", "reasoning"),
    names_events=True,
    oddities=(empty_arguments, done_marker, input_usage_only_at_start, pings, unknown_event),
)
