"""The fast path: a delta that differs from the last only in its text is matched, not parsed.

Nearly all of a stream is runs of such frames. A template is a `Shape` bound to one run: the bytes
of its head, which hold the ids and indexes, and the open block that the text goes to.
"""

import collections
from collections.abc import Callable
from itertools import islice
from typing import Any, ClassVar

from ..assembly import Assembler, Draft
from ..assembly.assembler import PIECE_OVERHEAD
from ..dialects.reader import Reader
from ..framing.sse import CR
from ..model.events import Event, ThawedDelta
from .shapes import BAD_TEXT, MIN_FRAME, Shape, decode_text, many_frames

_MOST_SIZE_A_BYTE = 2 + PIECE_OVERHEAD // MIN_FRAME
_FIRST_WINDOW, _LAST_WINDOW = 4096, 1 << 16
_discard = collections.deque[str](maxlen=0).append


class Template:
    """Handles frames like one sample, for one open block."""

    text_only: ClassVar[bool] = True

    __slots__ = (
        "_counted",
        "_window",
        "choice",
        "delta",
        "draft",
        "head",
        "index",
        "keep",
        "sample",
        "tail",
        "until",
    )

    def __init__(self, sample: bytes, head: bytes, shape: Shape, draft: Draft) -> None:
        self.sample = sample
        self.head = head
        self.tail = shape.tail
        self.draft = draft
        self.index = draft.index
        self.choice = draft.choice
        self.delta: Any = draft.delta
        self.keep: Callable[[str], None] = draft.pieces.append if draft.keeps_text else _discard
        self.until = 0
        """The offset up to which matching cannot pass a limit, so that it need not check any."""
        self._counted = len(draft.pieces)
        self._window = _FIRST_WINDOW

    def arm(self, out: Assembler, offset: int) -> None:
        """Get ready to match frames from `offset` on."""
        self._counted = len(self.draft.pieces)
        safe = min(out.room // _MOST_SIZE_A_BYTE, out.limits.max_frame_bytes)
        self.until = offset + safe

    def settle(self, out: Assembler) -> None:
        """Count the text matched since `arm` against the message's size."""
        if added := self.draft.pieces[self._counted :]:
            out.charge(self.draft, len("".join(added)) + PIECE_OVERHEAD * len(added))
        self.until = 0

    def run(self, data: bytes, position: int, base: int, events: list[Event]) -> int:
        """Read frames from `position` for as long as they fit, and return where that stopped."""
        head, index, choice, delta = self.head, self.index, self.choice, self.delta
        limit = min(self.until - base, len(data))
        while data.startswith(head, position, limit):
            frames = many_frames(self.tail.pattern, len(head))
            end = min(position + self._window, limit)
            heads, spellings, rests = zip(*frames.findall(data, position, end), strict=True)
            matched = len(heads) - bool(rests[-1])
            fitting = matched
            if heads.count(head) != matched:
                fitting = next(number for number, other in enumerate(heads) if other != head)
            texts: list[str] = []
            try:
                texts += map(decode_text, spellings[:fitting])
            except BAD_TEXT:
                pass  # the general path will repair it, or say what is wrong
            for text in texts:
                event = ThawedDelta()
                event.index = index
                event.text = text
                event.choice = choice
                event.__class__ = delta
                events.append(event)
            if self.draft.keeps_text:
                self.draft.pieces += texts
            if len(texts) < matched:
                # Matching ran on past the end of the run, so look less far ahead from now on.
                self._window = _FIRST_WINDOW
                return next(islice(frames.finditer(data, position, end), len(texts), None)).start()
            if not texts:
                break
            position = end - len(rests[-1])
            self._window = min(self._window * 4, _LAST_WINDOW)
        return position


class CountingTemplate(Template):
    """For frames that also carry running usage, as all of Gemini's do."""

    __slots__ = ("_reader",)
    text_only = False

    def __init__(
        self, sample: bytes, head: bytes, shape: Shape, draft: Draft, reader: Reader
    ) -> None:
        super().__init__(sample, head, shape, draft)
        self._reader = reader

    def run(self, data: bytes, position: int, base: int, events: list[Event]) -> int:
        head, reader, keep, limit = self.head, self._reader, self.keep, self.until - base
        shallow = 2 * (reader.out.limits.max_depth - 1)  # no shorter object can be nested too deep
        while data.startswith(head, position):
            found = self.tail.match(data, position + len(head), limit)
            if found is None or len(usage := found["usage"]) > shallow or CR in usage:
                break
            place = len(events)
            try:
                text = decode_text(found["text"])
                reader.recount(usage)
            except (*BAD_TEXT, RecursionError):
                break
            keep(text)
            event = ThawedDelta()
            event.index = self.index
            event.text = text
            event.choice = self.choice
            event.__class__ = self.delta
            events.insert(place, event)
            position = found.end()
        return position


def make_template(
    sample: bytes, head: bytes, shape: Shape, draft: Draft, reader: Reader
) -> Template:
    if "usage" in shape.tail.groupindex:
        return CountingTemplate(sample, head, shape, draft, reader)
    return Template(sample, head, shape, draft)
