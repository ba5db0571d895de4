"""Lookalikes: frames that parse to the same value as an earlier one, but for their text.

A reader sees a frame only through its wire struct. So if two structs are equal once their texts
are taken out, the reader would do the same with both. This is slower than a `Template`, but it
compiles nothing, and so repays itself within the few deltas that most replies have.
"""

from collections.abc import Callable
from typing import Any, Self

from ...dialects.deltas import DeltaFacts
from ...framing.splitter import CR, LF
from ...json.codec import check_depth
from ...json.repair import BadJSON
from ...model.events import Event
from .shapes import BAD_TEXT
from .template import Sample, new_delta

LONG_RUN = 64
"""It stops after this many frames, so that a run that goes on can earn a template."""

_OPENING = b'{"'
_NOT_A_DELTA = (*BAD_TEXT, BadJSON, AttributeError, LookupError, TypeError, ValueError)


class Lookalike:
    """Gives the events of frames that look like its samples, and collects their texts."""

    def __init__(self, facts: DeltaFacts, sample: Sample, max_depth: int) -> None:
        """Raises one of `_NOT_A_DELTA` if the sample is not of a form that can be compared."""
        assert facts.struct is not None
        frame, delta = sample
        self.kind, self.index, self.choice = type(delta), delta.index, delta.choice
        self.texts: list[str] = []
        self.allowance = 0
        """How many more bytes may be matched with no danger of passing a limit."""
        self._start = frame.index(_OPENING)
        self._head = frame[: self._start + len(_OPENING)]
        self._parse = facts.struct[0].strict
        self._take_text: Callable[[Any], object] = facts.struct[1]
        self._max_depth = max_depth
        self._rest = self._parse(frame[self._start :])
        """The struct that every frame must have, once its text is taken out."""
        self._take_text(self._rest)

    @classmethod
    def bind(
        cls, facts: DeltaFacts, earlier: Sample, latest: Sample, max_depth: int
    ) -> Self | None:
        """The lookalike of both samples, if they differ in their text and in nothing else."""
        texts = [earlier[1].text, latest[1].text]
        # With equal texts, nothing shows that the reader took them from where we do.
        if facts.struct is None or texts[0] == texts[1]:
            return None
        try:
            run = cls(facts, latest, max_depth)
        except _NOT_A_DELTA:
            return None
        for frame, _ in (earlier, latest):
            run.allowance = len(frame) + 2
            run.match_frame(frame + b"\n\n")
        matched, run.texts = run.texts, []
        return run if matched == texts else None

    def match_frame(self, frame: bytes) -> list[Any] | None:
        """The events of one frame with its terminator, or `None` if these bytes are not that."""
        texts, size = self.texts, len(frame)
        if not frame.startswith(self._head) or frame[-2:] != b"\n\n":
            return None
        payload = frame[self._start : -2]
        if LF in payload or CR in payload or size > self.allowance or len(texts) == LONG_RUN:
            return None
        try:
            if size > 2 * self._max_depth:  # no shorter JSON can be nested too deep
                check_depth(payload, self._max_depth)
            struct = self._parse(payload)
            text = self._take_text(struct)
        except _NOT_A_DELTA:
            return None  # the general path will repair it, or say what is wrong
        if type(text) is not str or not text or struct != self._rest:
            return None
        self.allowance -= size
        texts.append(text)
        return [new_delta(self.kind, self.index, text, self.choice)]

    def match_frames(self, data: bytes, position: int, events: list[Event]) -> int:
        """It has no way to match many frames at once, so it stops where it began."""
        return position
