"""What the fast path may rely on in this dialect's delta frames."""

from ..deltas import DeltaFacts
from .read import CohereReader

FACTS = DeltaFacts(
    CohereReader,
    text_keys={b"text", b"thinking", b"tool_plan", b"arguments"},
    steering_keys={b"type", b"index"},
)
