"""Stencils: frames that have the same bytes as an earlier one, but for their text.

The *head* is all that comes before the text, and the *tail* is what follows it up to any padding::

    data: {"index":0,"delta":{"type":"text_delta","text":"Hel"}   }

Some servers, such as OpenRouter, send the text twice. The *middle* is what lies between the copies.

A stencil compiles nothing, so it repays itself at once. It cannot be made for a server that also
puts a counter, a time or random padding in each frame.
"""

from collections.abc import Set
from typing import Any, Self

from ...dialects.deltas import DeltaFacts
from ...framing.splitter import CR, LF
from ...json.codec import dumps
from ...model.events import Delta
from .matcher import BAD_TEXT, Matcher, Sample, decode_text, new_delta


class Stencil(Matcher):
    """Matches the bytes on each side of the text."""

    def __init__(self, around: list[bytes], endings: Set[bytes], delta: Delta) -> None:
        super().__init__(delta)
        self._head, self._tail = around[0], around[-1]
        self._middle = around[1] if len(around) > 2 else None
        self.skips_a_copy = len(around) > 2
        self._endings = endings

    @classmethod
    def bind(
        cls, facts: DeltaFacts, earlier: Sample, latest: Sample, endings: Set[bytes]
    ) -> Self | None:
        """The stencil of both samples, if they differ in their text and in nothing else."""
        (first_frame, first_delta), (frame, delta) = earlier, latest
        around = frame[:-1].rstrip(b" ").rsplit(dumps(delta.text), 2)
        if first_frame[:-1].rstrip(b" ") != dumps(first_delta.text).join(around):
            return None
        # With equal texts, nothing shows that the reader took them from where we do.
        if first_delta.text == delta.text or len(around) == 1:
            return None
        for before in around[:-1]:
            key = before.rstrip(b'": ').rpartition(b'"')[2]
            if key not in facts.text_keys:
                return None
        return cls(around, endings, delta) if around[-1] and frame.endswith(b"}") else None

    def match_frame(self, frame: bytes) -> list[Any] | None:
        rest = frame.removeprefix(self._head)
        inside, _, ending = rest.rpartition(b"}")
        if rest == frame or ending not in self._endings:
            return None
        inside = inside.rstrip(b" ")  # Anthropic pads before the last brace
        spelling = inside.removesuffix(self._tail)
        self.allowance -= len(frame)
        if spelling == inside or LF in spelling or CR in spelling or self.allowance < 0:
            return None
        if self._middle is not None:
            spelling, _, copy = spelling.partition(self._middle)
            if copy != spelling:
                return None
        try:
            text = decode_text(spelling)
        except BAD_TEXT:
            return None  # the general path will repair it, or say what is wrong
        if not text:
            return None
        self.texts.append(text)
        return [new_delta(self.kind, self.index, text, self.choice)]
