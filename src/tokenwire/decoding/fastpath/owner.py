"""Decides when to use a template, and keeps the reply up to date with what one has matched."""

from collections.abc import Callable
from typing import Any

import msgspec

from ...assembly.budget import PIECE_OVERHEAD
from ...assembly.cursor import Cursor
from ...assembly.reply import Reply
from ...dialects.deltas import DeltaFacts
from ...dialects.reader import Reader
from ...framing.splitter import CR, Splitter
from ...model.events import Delta, Event, KeepAlive, ReasoningDelta, TextDelta, ToolCallDelta
from ...model.message import Usage
from .lookalike import LONG_RUN, Lookalike
from .shapes import SHAPES
from .template import Sample, Template

_MIN_FRAME, _MAX_FRAME = 22, 2048
_MOST_SIZE_A_BYTE = 2 + PIECE_OVERHEAD // _MIN_FRAME
_MAX_ALLOWANCE = 1 << 20
_FRAMES_THAT_REPAY = 4
"""Making a template takes about as long as matching this many frames saves."""
_REST_FOR_A_SHAPE = 4
"""Parsed deltas that make up for trying one shape in vain."""
_DELTAS = {TextDelta, ReasoningDelta, ToolCallDelta}


def _no_match(chunk: bytes) -> None:
    return None


class FastPath:
    """One decoder's fast path. With no `facts` that are true of its reader, it matches nothing."""

    def __init__(
        self, facts: DeltaFacts | None, reader: Reader, reply: Reply, cursor: Cursor
    ) -> None:
        self.is_on = facts is not None and facts.reader is type(reader)
        """Whether it can ever match a frame."""
        self.match_chunk: Callable[[bytes], list[Event] | None] = _no_match
        """Gives the events of a whole chunk, or `None` to leave it to `Decoder`."""
        self.template: Template | Lookalike | None = None
        self._facts = facts
        self._reader = reader
        self._reply = reply
        self._cursor = cursor
        self._sample: Sample | None = None
        """The latest frame that was parsed, if it gave a delta."""
        self._matched = 0
        self._wait = self._patience = 0
        """How many chances of a template to pass up now, and after the next fruitless try."""

    def skim(self, data: bytes, position: int, splitter: Splitter) -> int:
        """Read frames from `position` for as long as they fit, and return where that stopped."""
        if self.template is None or splitter.buffer:
            return position
        return self.template.match_frames(data, position, self._cursor.events)

    def read(self, frame: bytes, splitter: Splitter, parse: Callable[[bytes], None]) -> None:
        """Read one whole frame: by the template if it fits, and otherwise with `parse`."""
        cursor, template = self._cursor, self.template
        if template is not None:
            if matched := template.match_frame(frame + b"\n\n"):
                cursor.events += matched
                return
            self.settle()
        events = cursor.events
        before, unreported = len(events), cursor.unreported
        parse(frame)
        last = len(events) - 1
        if last > before and type(events[last]) is Usage:
            last -= 1
        event: Any = events[last] if last >= before else None
        if last == before and type(event) is KeepAlive:
            return
        if template is not None:
            self._drop_template()
        if last > before:  # a frame that did more, such as open the block, can only be the first
            self._sample = None
        if type(event) in _DELTAS and cursor.unreported == unreported and not cursor.is_repaired:
            self._saw_delta(frame, event, splitter.terminator)
        else:
            self._sample = None

    def await_chunk(self, splitter: Splitter) -> None:
        """Choose how to try the next chunk. Most from a live socket are exactly one frame."""
        if splitter.buffer and splitter.terminator:
            self.match_chunk = splitter.continue_line
        elif self.template is not None:
            self.match_chunk = self.template.match_frame
        else:
            self.match_chunk = _no_match

    def settle(self) -> None:
        """Hand the matched texts to the reply, before anything else uses it."""
        template = self.template
        if template is not None and template.texts:
            draft = self._reply.choices[template.choice].drafts[template.index]
            self._reply.add_texts(draft, template.texts)
            self._matched += len(template.texts)
            template.texts.clear()

    def stop(self) -> None:
        """The response has ended."""
        self.settle()
        self.template, self.match_chunk = None, _no_match

    def _drop_template(self) -> None:
        if type(self.template) is Lookalike and self._matched >= LONG_RUN:
            SHAPES.earn(self._matched)  # a short run would never repay a shape, so it earns none
        self.template = self._sample = None
        if self._matched >= _FRAMES_THAT_REPAY:
            self._wait = self._patience = 0

    def _saw_delta(self, frame: bytes, delta: Delta, terminator: bytes | None) -> None:
        """Try for a template at the second delta of a block, but less often while that fails."""
        SHAPES.earn()
        earlier, self._sample = self._sample, (frame, delta)
        if earlier is None or (earlier[1].index, earlier[1].choice) != (delta.index, delta.choice):
            return
        if self._wait:
            self._wait -= 1
        elif terminator is not None:
            self._wait = self._patience = 2 * self._patience + 1
            self._try_template(earlier, (frame, delta), terminator)

    def _try_template(self, earlier: Sample, latest: Sample, terminator: bytes) -> None:
        facts, frame = self._facts, latest[0]
        if facts is not None and not self._cursor.notes.keys().isdisjoint(facts.void_after):
            facts = facts.fallback
        if facts is None or not _MIN_FRAME <= len(frame) <= _MAX_FRAME:
            return
        if "wrapped_json" in self._cursor.notes:  # no facts say which of a wrapper's values steer
            return
        limits = self._reply.limits
        template = self._shaped(facts, earlier, latest, terminator) or Lookalike.bind(
            facts, earlier, latest, limits.max_depth
        )
        if template is not None:
            affordable = int(self._reply.budget.left) // _MOST_SIZE_A_BYTE
            template.allowance = min(affordable, limits.max_frame_bytes, _MAX_ALLOWANCE)
            self.template, self._matched = template, 0

    def _shaped(
        self, facts: DeltaFacts, earlier: Sample, latest: Sample, terminator: bytes
    ) -> Template | None:
        """A template of a shape that is known, or that there is credit to learn."""
        if SHAPES.rest > 0:
            return None
        shapes = SHAPES.known(facts, terminator)
        for shape in shapes:
            if template := Template.bind(shape, earlier, latest):
                break
        else:
            SHAPES.rest = _REST_FOR_A_SHAPE * len(shapes)
            learnt = SHAPES.learn(latest[0], earlier[0], latest[1].text, facts, terminator)
            if learnt is None or (template := Template.bind(learnt, earlier, latest)) is None:
                return None
        if "usage" in template.shape.pattern.groupindex:
            template.read_usage = _usage_reader(facts, self._reader, self._cursor)
        return template


def _usage_reader(
    facts: DeltaFacts, reader: Reader, cursor: Cursor
) -> Callable[[bytes], Event | None]:
    assert facts.usage is not None
    _, schema, count_usage = facts.usage
    longest = 2 * (reader.out.limits.max_depth - 1)  # no shorter object can be nested too deep

    def read_usage(usage: bytes) -> Event | None:
        if len(usage) > longest or CR in usage:
            raise msgspec.DecodeError
        events = cursor.events
        count = len(events)
        count_usage(reader, schema.strict(usage))
        return events.pop() if len(events) > count else None

    return read_usage
