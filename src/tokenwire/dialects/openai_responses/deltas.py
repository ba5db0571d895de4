"""What the fast path may rely on in this dialect's delta frames."""

from typing import Any

from ..deltas import TAKEN, DeltaFacts
from .read import ResponsesReader
from .wire import FRAME

_STEERING = {b"type", b"output_index", b"content_index", b"summary_index", b"stream_id", b"error"}


def _take_text(frame: Any) -> object:
    text, frame.delta = frame.delta, TAKEN
    return text


# Some gateways give every event a new item id, so it steers only where the index will not do.
FACTS = DeltaFacts(
    ResponsesReader,
    text_keys={b"delta"},
    steering_keys=_STEERING,
    struct=(FRAME, _take_text),
    void_after={"missing_output_index", "unclear_output_index"},
    fallback=DeltaFacts(
        ResponsesReader, {b"delta"}, _STEERING | {b"item_id"}, struct=(FRAME, _take_text)
    ),
)
