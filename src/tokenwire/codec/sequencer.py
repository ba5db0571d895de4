"""Block events, in whatever order they come, to a writer's open, delta and close.

A sequential dialect has one open block at a time. Text just closes when another block begins,
and goes on in a new one. A call cannot be split, so other blocks wait until its arguments are done.
"""

import collections
from typing import TypeAlias

import attrs

from ..dialects.writer import Streamed, WriteDelta, Writer
from ..json.codec import dumps, loads
from ..json.repair import BadJSON, Respeller
from ..model.blocks import Block, BrokenToolCall, Reasoning, Text, ToolCall
from ..model.errors import MalformedError
from ..model.events import BlockEnd, Delta, TextDelta, ToolCallDelta, ToolCallStart

BlockEvent: TypeAlias = Delta | ToolCallStart | BlockEnd
Key: TypeAlias = tuple[int, int]

_MAX_DEPTH = 900


class OpenBlock:
    """A block that has been opened on the wire."""

    def __init__(self, key: Key, block: Streamed, write: WriteDelta) -> None:
        self.key = key
        self.block = block
        self.write = write


class OpenCall(OpenBlock):
    """Its deltas are held until they prove to be an object, and are respelled as strict JSON."""

    def __init__(self, key: Key, block: Streamed, write: WriteDelta) -> None:
        super().__init__(key, block, self._write_arguments)
        self._write = write
        self._respeller = Respeller()
        self._sent: list[str] = []
        self._is_object: bool | None = None

    def _write_arguments(self, text: str) -> bytes:
        if not self._is_object:
            if self._is_object is None and text.strip():
                self._is_object = text.lstrip().startswith("{")
            if not self._is_object:
                return b""
        if not (text := self._respeller.feed(text)):
            return b""
        self._sent.append(text)
        return self._write(text)

    def sent_arguments(self) -> object:
        """The value of what has been written, or `None` if that is not whole."""
        try:
            return loads("".join(self._sent).encode(errors="replace"), _MAX_DEPTH)[0]
        except BadJSON:
            return None

    def last_delta(self, call: Block) -> bytes:
        """What must follow, so that the arguments on the wire are whole only if the call is."""
        if isinstance(call, BrokenToolCall):
            text = self._respeller.held if self._sent else call.text
            if self._sent and self.sent_arguments() is not None:
                text += "{"
            return self._write(text) if text else b""
        assert isinstance(call, ToolCall)
        if not self._sent:
            return self._write(dumps(call.arguments).decode())
        if self.sent_arguments() != call.arguments:
            raise _contradiction(call.name)
        return b""


def unusable(call: BrokenToolCall) -> BrokenToolCall:
    """The call with text that no reader could take for whole arguments."""
    try:
        readable = not call.text.strip() or isinstance(
            loads(call.text.encode(errors="replace"), _MAX_DEPTH)[0], dict | None
        )
    except BadJSON:
        return call
    return attrs.evolve(call, text=call.text + "{") if readable else call


def _contradiction(name: str) -> MalformedError:
    return MalformedError(f"the source changed the arguments of {name!r} after they were sent on")


class Sequencer:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._open: dict[Key, OpenBlock] = {}
        self.latest: OpenBlock | None = None
        """The block that the latest delta was written to."""
        self._closed_early: dict[Key, object] = {}
        """Blocks whose text is out, and for a call, the arguments that it was closed with."""
        self._waiting: collections.OrderedDict[Key, list[BlockEvent]] = collections.OrderedDict()

    def put(self, event: BlockEvent) -> bytes:
        """Raises `MalformedError` if the source contradicts what has been written."""
        key = (event.choice, event.index)
        closing: bytes | None = b""
        if self._writer.sequential and key not in self._open and not self._is_spent(key, event):
            closing = None if self._waiting else self._make_way()
        if closing is None:
            self._waiting.setdefault(key, []).append(event)
            return b""
        written = [closing, self._write(key, event)]
        while self._waiting and (closing := self._make_way(only_if_ended=True)) is not None:
            key, events = self._waiting.popitem(last=False)
            written += [closing, *(self._write(key, event) for event in events)]
        return b"".join(written)

    def unfinished(self) -> list[BlockEnd]:
        """An ending for each block that never got one."""
        endings = []
        for (choice, index), opened in self._open.items():
            block: Block = opened.block
            if isinstance(block, ToolCall):
                block = BrokenToolCall(block.id, block.name, "", "the call never ended")
            endings.append(BlockEnd(index, block, choice))
        return endings

    def _is_spent(self, key: Key, event: BlockEvent) -> bool:
        """Whether the event belongs to a block that was closed early, and adds nothing."""
        if key not in self._closed_early:
            return False
        if isinstance(event, BlockEnd):
            return not _has_late_news(event.block)
        return isinstance(event, ToolCallDelta)

    def _make_way(self, only_if_ended: bool = False) -> bytes | None:
        """Close the open block, or return `None` if it is a call that has to stay open."""
        if not self._open:
            return b""
        (opened,) = self._open.values()
        arguments = None
        if isinstance(opened, OpenCall):
            if only_if_ended or (arguments := opened.sent_arguments()) is None:
                return None
        self._open.clear()
        self.latest = None
        self._closed_early[opened.key] = arguments
        return self._writer.close(opened.block, opened.key[0])

    def _write(self, key: Key, event: BlockEvent) -> bytes:
        if isinstance(event, BlockEnd):
            return self._end(key, event.block)
        if isinstance(event, ToolCallStart):
            return self._begin(key, ToolCall(event.id, event.name, {}))
        opening = b""
        if key not in self._open:
            if isinstance(event, ToolCallDelta):
                return b""  # its BlockEnd will show whether this mattered
            opening = self._begin(key, Text("") if isinstance(event, TextDelta) else Reasoning(""))
        self.latest = self._open[key]
        return opening + self.latest.write(event.text)

    def _begin(self, key: Key, block: Streamed) -> bytes:
        opening, write = self._writer.open(block, key[0])
        self._open[key] = (OpenCall if isinstance(block, ToolCall) else OpenBlock)(
            key, block, write
        )
        return opening

    def _end(self, key: Key, block: Block) -> bytes:
        writer, choice = self._writer, key[0]
        was_written = key in self._closed_early
        arguments = self._closed_early.pop(key, None)
        if self.latest is not None and self.latest.key == key:
            self.latest = None
        written = b""
        if isinstance(block, ToolCall | BrokenToolCall):
            if not writer.streams_arguments:
                return writer.whole(block, choice) if isinstance(block, ToolCall) else b""
            if was_written:
                if not isinstance(block, ToolCall) or block.arguments != arguments:
                    raise _contradiction(block.name)
                return b""
            if key not in self._open:
                written = self._begin(key, ToolCall(block.id, block.name, {}))
            opened = self._open.pop(key)
            assert isinstance(opened, OpenCall)
            return written + opened.last_delta(block) + writer.close(block, choice)
        if not isinstance(block, Text | Reasoning) or (
            isinstance(block, Reasoning) and block.redacted
        ):
            return writer.whole(block, choice)
        if key not in self._open:
            text = "" if was_written else block.text
            if not text and not _has_late_news(block):
                return b""
            written = self._begin(key, type(block)(""))
            written += self._open[key].write(text) if text else b""
        del self._open[key]
        return written + writer.close(block, choice)


def _has_late_news(block: Block) -> bool:
    """Whether a block's ending says something that its deltas did not."""
    if isinstance(block, Text) and block.citations:
        return True
    return isinstance(block, Text | Reasoning) and bool(block.signature)
