"""A decoder's events, with the markup in their text taken apart.

Each text block of the vendor's gets a parser, and becomes one or more blocks. The first keeps its
place, and the others are numbered after all that have been seen so far. So the vendor's later
blocks move up::

    the vendor's blocks                        become
    0  Text("<think>Hm.</think>Here it is.")   0  Reasoning("Hm.")
                                               1  Text("Here it is.")
    1  Image(...)                              2  Image(...)

A call that is found in text does not end until the turn does. If the server sends a call of its
own first, it evidently reads calls itself, so what it left in the text was only text. The calls
found there are then withdrawn, and their markup is added after the rest of the text.

A vendor's citations and logprobs go on the last block of text, with any offsets still those of the
text as it came.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from ..json.codec import dumps
from ..model.blocks import WITHDRAWN, Block, BrokenToolCall, Opaque, Text, ToolCall
from ..model.events import (
    BlockEnd,
    Delta,
    Done,
    Event,
    Failed,
    Start,
    TextDelta,
    ToolCallStart,
)
from ..model.limits import DEFAULT_LIMITS, Limits
from ..model.message import GOOD_ENDINGS, Message, StopReason
from .formats import format_named
from .parser import Markup, TextParser
from .quotes import Quotes

_CALLS = (ToolCall, BrokenToolCall)
_NOT_CUT = (None, *GOOD_ENDINGS)
_BLOCK_EVENTS = (Delta, ToolCallStart, BlockEnd)


@attrs.frozen
class _Settings:
    markup: Markup
    limits: Limits
    retain: bool
    real_names: Mapping[str, str] | None


@attrs.define
class _Source:
    """One of the vendor's text blocks, being parsed."""

    parser: TextParser
    places: list[int]
    """The new index of each block that it has become."""
    original: Text | None = None
    """The vendor's block, once that has ended."""


class MarkupStage:
    """Follows one response: call `follow` with its events, then `end` and `rewritten`."""

    def __init__(
        self,
        markup: Markup,
        limits: Limits = DEFAULT_LIMITS,
        retain: bool = True,
        real_names: Mapping[str, str] | None = None,
    ) -> None:
        self._settings = _Settings(markup, limits, retain, real_names)
        self._choices: dict[int, _Choice] = {}
        self._id = ""
        self.untouched: int | None = None
        """A block of the first choice whose deltas pass as they are, and need not be shown here."""

    def follow(self, events: list[Event], result: list[Event]) -> None:
        """Add what these events become to `result`, up to any verdict. Raises `LimitError`."""
        for event in events:
            if isinstance(event, Delta) and event.index == self.untouched and not event.choice:
                result.append(event)
            elif isinstance(event, _BLOCK_EVENTS):
                choice = self._choices.get(event.choice)
                if choice is None:
                    choice = _Choice(self._settings, event.choice, self._id)
                    self._choices[event.choice] = choice
                choice.take(event, result)
                if isinstance(event, Delta) and not event.choice and result and result[-1] is event:
                    self.untouched = event.index
            elif not isinstance(event, Done | Failed):
                if type(event) is Start:
                    self._id = event.id or ""
                result.append(event)

    def end(self, message: Message, numbers: Sequence[int], result: list[Event]) -> None:
        """Add the last events before the verdict. `numbers` are those of the message's choices."""
        for number, reply in zip(numbers, (message, *message.alternatives), strict=True):
            if number in self._choices:
                self._choices[number].end(reply, result)

    def rewritten(self, message: Message, numbers: Sequence[int]) -> Message:
        """The vendor's message, with the blocks that its text has become."""
        replies = []
        for number, reply in zip(numbers, (message, *message.alternatives), strict=True):
            choice = self._choices.get(number)
            replies.append(reply if choice is None else choice.rewritten(reply))
        first, *others = replies
        return attrs.evolve(first, alternatives=tuple(others)) if others else first


class _Choice:
    """The stage's state for one of the answers in a response."""

    def __init__(self, settings: _Settings, number: int, response_id: str) -> None:
        self._settings = settings
        self._markup = settings.markup
        self._number = number
        self._response_id = response_id
        self._quotes = Quotes()
        self._count = self._vendor_count = 0
        self._places: dict[int, int] = {}
        """The new index of each of the vendor's blocks."""
        self._sources: dict[int, _Source] = {}
        self._plain_texts: set[int] = set()
        self._ended: dict[int, Block] = {}
        self._unsure_calls: list[BlockEnd] = []
        """They end only with the turn, since a call of the vendor's own would overrule them."""
        self._call_sources: list[str] = []
        self._has_text = self._is_changed = self._is_in_reasoning = False

    def take(self, event: Delta | ToolCallStart | BlockEnd, result: list[Event]) -> None:
        """Add to `result` what one of the vendor's events becomes."""
        index = event.index
        source = self._sources.get(index)
        if source is None:
            is_new_text = type(event) is TextDelta and index not in self._plain_texts
            if is_new_text or type(event) is ToolCallStart:
                self._finish_sources(result)
            if type(event) is ToolCallStart:
                self._withdraw_calls(result)
            while self._vendor_count <= index:
                self._places[self._vendor_count] = self._new_place()
                self._vendor_count += 1
            if is_new_text and isinstance(event, TextDelta):
                source = self._begin_text(index, event.text)
        if source is None:
            place = self._places[index]
            result.append(event if place == index else attrs.evolve(event, index=place))
            if type(event) is BlockEnd and not self._settings.retain:
                del self._places[index]
                self._plain_texts.discard(index)
        elif isinstance(event, TextDelta):
            self._pass_on(source, source.parser.feed(event.text), result)
        elif isinstance(event, BlockEnd) and isinstance(event.block, Text):
            source.original = event.block  # only what comes next shows if it was the whole turn
        elif isinstance(event, BlockEnd):  # the vendor has taken its text back
            self._withdraw_source(self._sources.pop(index), result)

    def end(self, reply: Message, result: list[Event]) -> None:
        """Add the last events. As in a decoder, a failure ends no more blocks."""
        last: list[Event] = []
        self._finish_sources(last, reply)
        last += self._unsure_calls
        result += [event for event in last if reply.complete or type(event) is not BlockEnd]

    def rewritten(self, reply: Message) -> Message:
        """The vendor's message for this choice, with its blocks in their new places."""
        if not self._is_changed:
            return reply
        reason = reply.stop_reason
        if reason is StopReason.STOP and self._unsure_calls:
            reason = StopReason.TOOL_CALLS
        if not self._settings.retain:
            return attrs.evolve(reply, stop_reason=reason)
        blocks = {place: reply.blocks[index] for index, place in self._places.items()}
        for source in self._sources.values():
            parsed = source.parser.reply.message(complete=False).blocks or (Text(""),)
            blocks.update(zip(source.places, parsed, strict=False))
        blocks.update(self._ended)
        unseen = reply.blocks[self._vendor_count :]
        ordered = [blocks[place] for place in sorted(blocks)]
        return attrs.evolve(reply, blocks=(*ordered, *unseen), stop_reason=reason)

    def _new_place(self) -> int:
        self._count += 1
        return self._count - 1

    def _begin_text(self, index: int, text: str) -> _Source | None:
        """A parser for a new text block, unless nothing in it could be markup."""
        markup, settings = self._markup, self._settings
        is_first, self._has_text = not self._has_text, True
        if self._is_in_reasoning:  # some other block came in the middle of it
            markup, is_first = attrs.evolve(markup, starts_in_reasoning=True), True
        elif index and markup.starts_in_reasoning:  # the server has taken the reasoning out
            markup = attrs.evolve(markup, starts_in_reasoning=False)
        format = format_named(markup.format)
        has_markers = format.has_channels or format.silent or (format.calls and markup.tools != ())
        first = text.lstrip()[:1]
        may_reason = markup.starts_in_reasoning or any(
            tag.startswith(first) for pair in format.reasoning for tag in pair
        )
        if not (has_markers or (is_first and may_reason)):
            self._plain_texts.add(index)
            return None
        parser = TextParser(
            markup,
            settings.limits,
            retain=settings.retain,
            is_first=is_first,
            quotes=self._quotes,
            id_seed=f"{self._response_id} {self._number} {index}",
            real_names=settings.real_names,
        )
        parser.turn.call_sources = self._call_sources
        self._is_changed = True
        source = self._sources[index] = _Source(parser, [self._places[index]])
        return source

    def _pass_on(self, source: _Source, events: list[Any], result: list[Event]) -> None:
        """Add a parser's events to `result`, with its own block numbers turned into places."""
        places = source.places
        for event in events:
            if type(event) is Start:
                continue
            while event.index >= len(places):
                places.append(self._new_place())
            place = places[event.index]
            if place != event.index or self._number:
                event = _moved(event, place, self._number)
            if type(event) is BlockEnd:
                self._end_block(event, result)
            else:
                result.append(event)

    def _end_block(self, event: BlockEnd, result: list[Event]) -> None:
        if self._settings.retain:
            self._ended[event.index] = event.block
        if isinstance(event.block, _CALLS):
            self._unsure_calls.append(event)
        else:
            result.append(event)

    def _finish_sources(self, result: list[Event], reply: Message | None = None) -> None:
        """End the parsers whose text has ended. With the last form of the `reply`, all have."""
        goes_on = reply is None
        cut = reply is not None and (not reply.complete or reply.stop_reason not in _NOT_CUT)
        for index, source in list(self._sources.items()):
            if goes_on and source.original is None:
                continue
            events = source.parser.finish(cut=cut, goes_on=goes_on)[:-1]
            self._is_in_reasoning = source.parser.turn.ends_in_reasoning
            original = source.original or _unended_text(reply, index)
            count = source.parser.reply.choices[0].count
            # What the vendor said about its text goes on the last of it.
            last = events[-1] if events else None
            if isinstance(last, BlockEnd) and isinstance(last.block, Text):
                events[-1] = BlockEnd(last.index, attrs.evolve(original, text=last.block.text))
            elif not count or original.citations or original.logprobs or original.signature:
                events.append(BlockEnd(count, attrs.evolve(original, text="")))
            self._pass_on(source, events, result)
            del self._sources[index]

    def _withdraw_calls(self, result: list[Event]) -> None:
        """The server reads calls itself, so what it has left in the text is text."""
        self._markup = attrs.evolve(self._markup, tools=())
        calls, self._unsure_calls = self._unsure_calls, []
        for event in calls:
            self._end_block(attrs.evolve(event, block=_withdrawn(event.block)), result)
        text = "".join(self._call_sources)
        if text:
            place = self._new_place()
            result.append(TextDelta(place, text, self._number))
            self._end_block(BlockEnd(place, Text(text), self._number), result)
        self._call_sources.clear()

    def _withdraw_source(self, source: _Source, result: list[Event]) -> None:
        """Take back every block that a withdrawn text of the vendor's had become."""
        parsed = source.parser.reply.message(complete=False).blocks or (Text(""),)
        self._unsure_calls = [e for e in self._unsure_calls if e.index not in source.places]
        open_parts = source.parser.reply.choices[0].drafts
        for part, (place, block) in enumerate(zip(source.places, parsed, strict=False)):
            if part in open_parts or isinstance(block, _CALLS) or (not open_parts and not part):
                result.append(BlockEnd(place, _withdrawn(block), self._number))
            self._ended[place] = _withdrawn(block)


def _unended_text(reply: Message | None, index: int) -> Text:
    block = reply.blocks[index] if reply is not None and reply.blocks else None
    return block if isinstance(block, Text) else Text("")


def _moved(event: Any, index: int, choice: int) -> Any:
    if isinstance(event, Delta):  # several times quicker than `evolve`
        return type(event)(index, event.text, choice)
    return attrs.evolve(event, index=index, choice=choice)


def _withdrawn(block: Any) -> Opaque:
    if not isinstance(block, _CALLS):
        return Opaque(WITHDRAWN, {"text": block.text})
    text = dumps(block.arguments).decode() if isinstance(block, ToolCall) else block.text
    return Opaque(WITHDRAWN, {"id": block.id, "name": block.name, "text": text})
