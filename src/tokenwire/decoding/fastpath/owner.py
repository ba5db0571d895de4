"""Decides when to use a matcher, and keeps the reply up to date with what one has matched."""

from collections.abc import Callable
from typing import Any

import msgspec

from ...assembly.budget import PIECE_OVERHEAD
from ...assembly.cursor import Cursor
from ...assembly.reply import Reply
from ...dialects.deltas import DeltaFacts
from ...dialects.reader import Reader
from ...framing.splitter import CR, Splitter
from ...framing.sse import lone_data
from ...model.events import Event, KeepAlive, ReasoningDelta, TextDelta, ToolCallDelta
from ...model.message import Usage
from ..body import Body, SSEBody
from .lookalike import Lookalike
from .matcher import Matcher, Sample
from .shapes import SHAPES
from .stencil import Stencil
from .template import Template

_MIN_FRAME, _MAX_FRAME = 22, 2048
_MOST_SIZE_A_BYTE = 2 + PIECE_OVERHEAD // _MIN_FRAME
_MAX_ALLOWANCE = 1 << 20
_FRAMES_THAT_REPAY = 4
"""Making a matcher takes about as long as matching this many frames saves."""
_REST_FOR_A_SHAPE = 4
"""Parsed deltas that make up for trying one shape in vain."""
_MOST_PATIENCE = 63
"""The most deltas to read between two tries for a matcher."""
_LONG_RUN = 64
"""A matcher that stands in for a template stops after about this many frames, so that a run that
goes on can get one."""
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
        self.matcher: Matcher | None = None
        self._facts = facts
        self._reader = reader
        self._reply = reply
        self._cursor = cursor
        self._sample: Sample | None = None
        """The latest frame that was parsed, if it gave a delta."""
        self._matched = 0
        self._wait = self._patience = 0
        """How many chances of a matcher to pass up now, and after the next fruitless try."""

    def read_lone_event(self, chunk: bytes, offset: int, body: Body) -> bool:
        """Read a chunk that is exactly one usual server-sent event, or else return false.

        Most chunks from a live socket are that, and need no splitter. `match_chunk` has refused it.
        """
        if not self.is_on or type(body) is not SSEBody:
            return False
        splitter = body.splitter
        frame = chunk.removesuffix(b"\n\n")
        if frame == chunk:
            frame = chunk.removesuffix(b"\r\n\r\n")
        if frame == chunk or splitter.buffer or len(frame) > splitter.limit:
            return False
        found = lone_data(frame)
        if found is None:
            return False
        cursor = self._cursor
        cursor.move_to(frame, offset)
        if self.matcher is not None:
            self.settle()
        unreported = cursor.unreported
        body.read_event(found[0], found[1])
        self._watch(0, unreported, splitter, is_lone=True)
        return True

    def skim(self, data: bytes, position: int, splitter: Splitter) -> int:
        """Read frames from `position` for as long as they fit, and return where that stopped."""
        if self.matcher is None or splitter.buffer:
            return position
        return self.matcher.match_frames(data, position, self._cursor.events)

    def read(self, frame: bytes, body: Body) -> None:
        """Read one whole frame: by the matcher if it fits, and otherwise by the general path."""
        cursor, matcher = self._cursor, self.matcher
        if matcher is not None:
            matched = matcher.match_frame(frame + b"\n\n")
            if matched:
                cursor.events += matched
                if type(matcher) is Stencil:
                    SHAPES.earn()  # a template would have spared the splitting
                return
            self.settle()
        before, unreported, splitter = len(cursor.events), cursor.unreported, body.splitter
        body.read(frame)
        self._watch(before, unreported, splitter, is_lone=False)

    def await_chunk(self, splitter: Splitter) -> None:
        """Choose how to try the next chunk."""
        if splitter.buffer and splitter.endings:
            self.match_chunk = splitter.continue_line
        elif self.matcher is not None:
            self.match_chunk = self.matcher.match_frame
        else:
            self.match_chunk = _no_match

    def settle(self) -> None:
        """Hand the matched texts to the reply, before anything else uses it."""
        matcher = self.matcher
        if matcher is not None and matcher.texts:
            draft = self._reply.choices[matcher.choice].drafts[matcher.index]
            self._reply.add_texts(draft, matcher.texts)
            self._matched += len(matcher.texts)
            matcher.texts.clear()

    def stop(self) -> None:
        """The response has ended."""
        self.settle()
        self.matcher, self.match_chunk = None, _no_match

    def _watch(self, before: int, unreported: int, splitter: Splitter, is_lone: bool) -> None:
        """See what the general path made of a frame. Its events are those from `before` on."""
        cursor = self._cursor
        events = cursor.events
        last = len(events) - 1
        if last > before and type(events[last]) is Usage:  # some vendors count with each delta
            last -= 1
        event: Any = events[last] if last >= before else None
        if last == before and type(event) is KeepAlive:
            return
        if self.matcher is not None:
            self._drop_matcher()
        earlier, self._sample = self._sample, None
        if type(event) in _DELTAS and cursor.unreported == unreported and not cursor.is_repaired:
            self._sample = (cursor.frame, event)
            # A frame that did more, such as open the block, can only be the first sample.
            if earlier is not None and last == before:
                self._saw_two_deltas(earlier, self._sample, splitter, is_lone)

    def _drop_matcher(self) -> None:
        if type(self.matcher) is Lookalike:
            SHAPES.earn(self._matched // 3)  # a template would have saved about that much reading
        self.matcher, self.match_chunk, self._sample = None, _no_match, None
        if self._matched >= _FRAMES_THAT_REPAY:
            self._wait = self._patience = 0

    def _saw_two_deltas(
        self, earlier: Sample, latest: Sample, splitter: Splitter, is_lone: bool
    ) -> None:
        """Try for a matcher if they are of one block, but less often while that fails."""
        if earlier[1].index != latest[1].index or earlier[1].choice != latest[1].choice:
            return
        if self._wait:
            self._wait -= 1
        elif splitter.endings:
            # A stencil is the cheapest to make, but a template is better for large chunks, and
            # for a run where a stencil has failed.
            self._try_matcher(earlier, latest, splitter, is_lone and not self._patience)
            self._wait = self._patience = min(2 * self._patience + 1, _MOST_PATIENCE)
        if self.matcher is None:
            SHAPES.earn()

    def _try_matcher(
        self, earlier: Sample, latest: Sample, splitter: Splitter, stencil_first: bool
    ) -> None:
        facts, notes, size = self._facts, self._cursor.notes, len(latest[0])
        if facts is not None and notes and not notes.keys().isdisjoint(facts.void_after):
            facts = facts.fallback
        if facts is None or not _MIN_FRAME <= size <= _MAX_FRAME:
            return
        if "wrapped_json" in notes:  # no facts say which of a wrapper's values steer
            return
        limits = self._reply.limits
        affordable = int(self._reply.budget.left) // _MOST_SIZE_A_BYTE
        allowance = min(affordable, limits.max_frame_bytes, _MAX_ALLOWANCE)
        samples = (facts, earlier, latest, splitter.endings)
        matcher: Matcher | None = Stencil.bind(*samples) if stencil_first else None
        if matcher is None:
            matcher = self._template(facts, earlier, latest, splitter.terminator)
        if matcher is None:
            allowance = min(allowance, _LONG_RUN * size)
            matcher = None if stencil_first else Stencil.bind(*samples)
        if matcher is None:
            matcher = Lookalike.bind(*samples, limits.max_depth)
        elif matcher.skips_a_copy and Lookalike.bind(*samples, limits.max_depth) is None:
            return  # only parsing can show that the copy is not in something that the reader keeps
        if matcher is not None:
            matcher.allowance = allowance
            self.matcher, self.match_chunk, self._matched = matcher, matcher.match_frame, 0

    def _template(
        self, facts: DeltaFacts, earlier: Sample, latest: Sample, terminator: bytes
    ) -> Template | None:
        """A template of a shape that is known, or that there is credit to learn."""
        if SHAPES.rest > 0:
            return None
        shapes = SHAPES.known(facts, terminator)
        for shape in shapes:
            template = Template.bind(shape, earlier, latest)
            if template is not None:
                break
        else:
            SHAPES.rest = _REST_FOR_A_SHAPE * len(shapes)
            learnt = SHAPES.learn(latest[0], earlier[0], latest[1].text, facts, terminator)
            template = Template.bind(learnt, earlier, latest) if learnt else None
            if template is None:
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
