"""What the fast path may rely on in this dialect's delta frames."""

from ..deltas import DeltaFacts
from .read import ResponsesReader

_STEERING = {b"type", b"output_index", b"content_index", b"summary_index", b"stream_id", b"error"}

# Some gateways give every event a new item id, so it steers only where the index will not do.
FACTS = DeltaFacts(
    ResponsesReader,
    text_keys={b"delta"},
    steering_keys=_STEERING,
    void_after={"missing_output_index", "unclear_output_index"},
    fallback=DeltaFacts(ResponsesReader, {b"delta"}, _STEERING | {b"item_id"}),
)
