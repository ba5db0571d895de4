"""Lookalikes: frames that parse to the same value as an earlier one, but for their text.

A reader sees a frame only through its wire struct. So if two structs are equal once their texts
are taken out, the reader would do the same with both. This is slower than a `Template`, but it
compiles nothing, and so repays itself within the few deltas that most replies have.
"""

from collections.abc import Callable, Set
from typing import Any, Self

from ...dialects.deltas import DeltaFacts
from ...framing.splitter import CR, LF
from ...json.codec import check_depth
from ...json.repair import BadJSON
from ...model.events import Delta
from .matcher import BAD_TEXT, Matcher, Sample, new_delta

_NOT_A_DELTA = (*BAD_TEXT, BadJSON, AttributeError, LookupError, TypeError, ValueError)
"""What comes of looking for the text in a frame of another form."""

_OPENING = b'{"'


class Lookalike(Matcher):
    """Parses each frame, and compares the result with its sample's."""

    def __init__(
        self, facts: DeltaFacts, frame: bytes, delta: Delta, endings: Set[bytes], max_depth: int
    ) -> None:
        assert facts.struct is not None
        super().__init__(delta)
        self._start = frame.index(_OPENING)
        self._head = frame[: self._start + len(_OPENING)]
        self._endings = endings
        self._parse = facts.struct[0].strict
        self._take_text: Callable[[Any], object] = facts.struct[1]
        self._max_depth = max_depth
        self._rest = self._parse(frame[self._start :])
        """The struct that every frame must have, once its text is taken out."""

    @classmethod
    def bind(
        cls, facts: DeltaFacts, earlier: Sample, latest: Sample, endings: Set[bytes], max_depth: int
    ) -> Self | None:
        """The lookalike of both samples, if they differ in their text and in nothing else."""
        (first_frame, first_delta), (frame, delta) = earlier, latest
        # With equal texts, nothing shows that the reader took them from where we do.
        if facts.struct is None or first_delta.text == delta.text:
            return None
        try:
            run = cls(facts, frame, delta, endings, max_depth)
            first = run._parse(first_frame[run._start :])
            texts = run._take_text(first), run._take_text(run._rest)
        except _NOT_A_DELTA:
            return None
        if texts != (first_delta.text, delta.text) or not first_frame.startswith(run._head):
            return None
        return run if first == run._rest else None

    def match_frame(self, frame: bytes) -> list[Any] | None:
        size = len(frame)
        end = frame.rfind(b"}") + 1
        payload = frame[self._start : end]
        if not frame.startswith(self._head) or frame[end:] not in self._endings:
            return None
        if LF in payload or CR in payload or size > self.allowance:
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
        self.texts.append(text)
        return [new_delta(self.kind, self.index, text, self.choice)]
