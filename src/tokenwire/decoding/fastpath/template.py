"""Templates: a shape, bound to one run of deltas for one block."""

import contextlib
import itertools
from collections.abc import Callable, Sequence
from typing import Any, Self

from ...model.events import Delta, Event
from .matcher import BAD_TEXT, Matcher, Sample, decode_text, writable_delta
from .shapes import MIRROR_HOLE, SHAPES, Shape, spells

_FIRST_WINDOW, _LAST_WINDOW = 4096, 1 << 16
"""How far into a large chunk to look at once. What lies past the run's end is wasted work."""
_FEW_BYTES = 1024  # below this, frames are matched more cheaply one by one


class Template(Matcher):
    """Matches the head by its bytes, and the tail by its shape."""

    def __init__(self, shape: Shape, head: bytes, steering: object, delta: Delta) -> None:
        super().__init__(delta)
        self.shape = shape
        self.skips_a_copy = MIRROR_HOLE in shape.pattern.pattern
        self.read_usage: Callable[[bytes], Event | None] | None = None
        """For a shape with usage: gives any event for that, or raises one of `BAD_TEXT`."""
        self._head = head
        self._tail = shape.pattern
        self._text_group = shape.pattern.groupindex["text"]
        self._steering_of = shape.steering_of
        self._steering = steering
        self._window = _FIRST_WINDOW

    @classmethod
    def bind(cls, shape: Shape, earlier: Sample, latest: Sample) -> Self | None:
        """The template that both samples fit, if there is one of this shape."""
        (first_frame, first_delta), (frame, delta) = earlier, latest
        split = frame.find(shape.anchor)
        tail = shape.pattern.fullmatch(frame + b"\n\n", split) if split > 0 else None
        if tail is None:
            return None
        head = frame[:split]
        first_tail = shape.pattern.fullmatch(first_frame + b"\n\n", split)
        if not (first_tail and first_frame.startswith(head)):
            return None
        if not (spells(tail["text"], delta.text) and spells(first_tail["text"], first_delta.text)):
            return None
        may_have_copy = tail["text"] in head or b"\\" in frame  # an escape is another spelling
        if first_delta.text == delta.text and may_have_copy:
            return None  # nothing shows which of the two copies the reader used
        steering = shape.steering_of and shape.steering_of(tail)
        if shape.steering_of and shape.steering_of(first_tail) != steering:
            return None
        return cls(shape, head, steering, delta)

    def match_frame(self, frame: bytes) -> list[Any] | None:
        rest = frame.removeprefix(self._head)
        if rest == frame:
            return None
        tail = self._tail.fullmatch(rest)
        if tail is None:
            return None
        steering_of = self._steering_of
        if steering_of is not None and steering_of(tail) != self._steering:
            return None
        self.allowance -= len(frame)
        if self.allowance < 0:
            return None
        try:
            text = decode_text(tail[self._text_group])
            usage = self.read_usage and self.read_usage(tail["usage"])
        except BAD_TEXT:
            return None  # the general path will repair it, or say what is wrong
        self.texts.append(text)
        delta = writable_delta()
        delta.index, delta.text, delta.choice = self.index, text, self.choice
        delta.__class__ = self.kind
        return [delta] if usage is None else [delta, usage]

    def match_frames(self, data: bytes, position: int, events: list[Event]) -> int:
        while len(data) - position > _FEW_BYTES and data.startswith(self._head, position):
            frames = SHAPES.many_frames(self.shape, len(self._head))
            end = min(position + min(self._window, self.allowance), len(data))
            if frames is None or end <= position:
                break
            # The columns are each frame's head, the groups of its tail, and what was left over.
            columns = list(zip(*frames.findall(data, position, end), strict=True))
            left_over = columns[-1][-1]
            count = self._take_columns(columns, events)
            if count == len(columns[0]) - bool(left_over):
                stop = end - len(left_over)
                self._window = min(self._window * 4, _LAST_WINDOW)
            else:
                stop = next(
                    itertools.islice(frames.finditer(data, position, end), count, None)
                ).start()
                self._window = _FIRST_WINDOW
            self.allowance -= stop - position
            position = stop
            if not count:
                break
        return position

    def _take_columns(self, columns: list[tuple[bytes, ...]], events: list[Event]) -> int:
        """Add the events of the frames up to the first that does not fit, and count those."""
        count = _run_length(columns[0], self._head)
        if self._steering_of is not None:
            # Among the columns, as in a match, the tail's groups are numbered from 1.
            values = self._steering_of(columns)
            rows = list(zip(*values, strict=True)) if type(self._steering) is tuple else values
            count = min(count, _run_length(rows, self._steering))
        texts: list[str] = []
        with contextlib.suppress(*BAD_TEXT):
            texts += map(decode_text, columns[self._text_group][:count])
        usages = iter(columns[self._tail.groupindex.get("usage", 0)])
        kind, index, choice, read_usage = self.kind, self.index, self.choice, self.read_usage
        for text in texts:
            delta = writable_delta()
            delta.index, delta.text, delta.choice = index, text, choice
            delta.__class__ = kind
            if read_usage is None:
                events.append(delta)
                continue
            try:
                usage = read_usage(next(usages))
            except BAD_TEXT:
                del texts[len(columns[0]) - len(list(usages)) - 1 :]
                break
            events += (delta,) if usage is None else (delta, usage)
        self.texts += texts
        return len(texts)


def _run_length(values: Sequence[object], wanted: object) -> int:
    """How many values there are before the first that is not the wanted one."""
    count = values.count(wanted)
    if values[:count].count(wanted) == count:
        return count
    return next(number for number, value in enumerate(values) if value != wanted)
