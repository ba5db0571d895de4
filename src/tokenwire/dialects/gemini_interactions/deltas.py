"""What the fast path may rely on in this dialect's delta frames."""

from ..deltas import DeltaFacts
from .read import InteractionsReader

FACTS = DeltaFacts(
    InteractionsReader, text_keys={b"text", b"arguments"}, steering_keys={b"event_type", b"index"}
)
