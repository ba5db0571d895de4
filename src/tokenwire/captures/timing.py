"""How a response was paced."""

from collections.abc import Iterable

from ..model.events import (
    BlockEnd,
    Done,
    Failed,
    ReasoningDelta,
    TextDelta,
    ToolCallDelta,
    ToolCallStart,
)
from ..model.message import Usage

_DELTAS = frozenset({TextDelta, ReasoningDelta, ToolCallDelta})
_OTHER_CONTENT = frozenset({ToolCallStart, BlockEnd})
_SLOTS = 1024
_SHORTEST_SPAN = 0.01
"""Content that came within this time came all at once, and has no rate."""


class Timing:
    """Measures the pace of one response, in constant memory.

    Call `add` for each chunk, and then read the figures. Times are seconds since the request.

    Attributes:
        first_token: When the first content came, or `None` if none has.
        total: When the latest chunk came, or `None` if no chunk had a time.
        deltas: How many deltas there have been.
        longest_gap: The longest wait for more content or for the verdict. Keep-alives do not end
            a wait.
        gap_offset: How many bytes had arrived when that wait began.
    """

    def __init__(self) -> None:
        self.first_token: float | None = None
        self.total: float | None = None
        self.deltas = 0
        self.longest_gap = 0.0
        self.gap_offset = 0
        self._offset = self._content_offset = 0
        self._last_content = self._last_delta = 0.0
        self._early_deltas = 0
        self._slot_seconds = 1e-5
        self._slots = [0] * _SLOTS

    def add(self, time: float | None, size: int, events: Iterable[object]) -> None:
        """Note that `size` bytes came at `time`, and gave these events."""
        self._offset += size
        if time is None:
            return
        self.total = time = max(time, self.total or 0.0)
        kinds = [type(event) for event in events]
        deltas = sum(kind in _DELTAS for kind in kinds)
        has_content = deltas or not _OTHER_CONTENT.isdisjoint(kinds)
        if not (has_content or Done in kinds or Failed in kinds):
            return
        if self.first_token is None:
            if not has_content:
                return
            self.first_token, self._early_deltas = time, deltas
        elif time - self._last_content > self.longest_gap:
            self.longest_gap, self.gap_offset = time - self._last_content, self._content_offset
        self._last_content, self._content_offset = time, self._offset
        if deltas:
            self._last_delta = time
            self.deltas += deltas
            self._count(time, deltas)

    @property
    def deltas_per_second(self) -> float | None:
        """The rate from the first content to the last delta, or `None` if all came at once."""
        if self.first_token is None or self._last_delta - self.first_token < _SHORTEST_SPAN:
            return None
        return (self.deltas - self._early_deltas) / (self._last_delta - self.first_token)

    def tokens_per_second(self, usage: Usage) -> float | None:
        """Return `deltas_per_second` in output tokens, or `None` if either figure is unknown.

        The tokens are taken to be spread evenly over the deltas. So it reads high if the model also
        spent tokens on reasoning that it did not send.
        """
        rate = self.deltas_per_second
        if not rate or not usage.output_tokens:
            return None
        return rate * min(usage.output_tokens, 1 << 53) / self.deltas

    def histogram(self, width: int) -> list[int]:
        """Return the number of deltas in each of `width` equal parts of the total time."""
        counts = [0] * width
        for slot, count in enumerate(self._slots):
            share = slot * self._slot_seconds / self.total if count and self.total else 0
            counts[min(int(share * width), width - 1)] += count
        return counts

    def _count(self, time: float, deltas: int) -> None:
        while time >= self._slot_seconds * _SLOTS:
            halved = map(int.__add__, self._slots[::2], self._slots[1::2])
            self._slots = [*halved, *[0] * (_SLOTS // 2)]
            self._slot_seconds *= 2
        self._slots[int(time / self._slot_seconds)] += deltas
