"""Puts blocks in an order that the target dialect allows.

A source may interleave the deltas of its blocks, as Chat does with parallel calls. A *sequential*
target, such as Anthropic, has only one block open at a time. So when a delta comes for another
block, the sequencer looks at the one that is open:

- Text or reasoning is closed. If more of it comes, that goes in a new block.
- A call whose arguments are not yet a whole object cannot be closed, since a call cannot be split
  in two. The newcomer *waits* until the source ends that call, and later blocks wait behind it.
- A call whose arguments are whole is closed early. Chat does not end a call until the reply ends,
  so otherwise no call but the first would stream. We remember what was sent, and if the source
  ends the call as anything else, the response fails: the client has a call that was never made.

Here two calls interleave::

    from the source      to the writer                           waiting
    text "On it."        open text, "On it."
    call A '{"x":'       close text, open A, '{"x":'
    call B '{"y":2}'                                             B
    call A '1}'          '1}'                                    B
    end of A             close A, open B, '{"y":2}'
    end of B             close B

So a block is in at most one of three places: `_open`, `_waiting` or `_closed_calls`. What waits
counts against the budget, so a call that never ends cannot make us keep a reply of any size. With
a target that is not sequential, any number of blocks are open, and nothing waits or closes early.
"""

import collections
from collections.abc import Container
from typing import NamedTuple, TypeAlias, TypeGuard

from ..assembly.budget import Budget
from ..dialects.writer import Streamed, WriteDelta, Writer
from ..model.blocks import Block, BrokenToolCall, Reasoning, Text, ToolCall
from .arguments import Arguments, contradiction

Key: TypeAlias = tuple[int, float]
"""A block's choice and index. One that the encoder adds lies between two of the source's."""


class Deferred:
    """A block that cannot be written yet. It counts against the budget until `release`."""

    def __init__(self, budget: Budget, blank: Streamed | None = None) -> None:
        self.blank = blank
        self.ending: Block | None = None
        self._budget = budget
        self._pieces: list[str] = []
        self._size = budget.keep(blank)

    def write(self, text: str) -> bytes:
        """Keep a delta. This stands in for a writer's function, so it returns no bytes."""
        self._size += self._budget.keep(text)
        self._pieces.append(text)
        return b""

    def end(self, block: Block) -> None:
        """Keep the finished block, whose end came while it waited."""
        self._size += self._budget.keep(block)
        self.ending = block
        if isinstance(block, ToolCall):
            self.blank = blank_of(block)  # the rest of its name may have come since

    def release(self) -> str:
        """Give back its share of the budget, and return the text of its deltas."""
        self._budget.refund(self._size)
        return "".join(self._pieces)


class _Open(NamedTuple):
    """A block that the writer has opened. Only a call has `arguments`."""

    blank: Streamed
    write: WriteDelta
    arguments: Arguments | None


def discard(text: str) -> bytes:
    """Stands in for a writer's function where deltas are not to be written."""
    return b""


class Sequencer:
    """Calls one writer's `open` and `close` in an order that its dialect allows."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._open: dict[Key, _Open] = {}
        self._waiting: collections.OrderedDict[Key, Deferred] = collections.OrderedDict()
        self._closed_calls: dict[Key, tuple[str, object]] = {}
        """The name and arguments of each call that was closed before the source ended it."""

    def flow(self, key: Key, blank: Streamed) -> tuple[bytes, WriteDelta]:
        """Open a block, or go on with it.

        Returns the bytes that open it, if any, and the function that takes its deltas. That
        function is good until the next `flow` or `end`.
        """
        if key in self._open:
            return b"", self._open[key].write
        if key in self._closed_calls:
            return b"", discard  # its end will show whether this mattered
        if self._must_wait():
            return b"", self._wait(key, blank).write
        return self._begin(key, blank)

    def end(self, key: Key, block: Block) -> bytes:
        """End a block whose text has gone through `flow`, and write any that waited for it.

        Raises `MalformedError` if it contradicts what has been written.
        """
        if isinstance(block, (ToolCall, BrokenToolCall)) and key in self._closed_calls:
            sent = self._closed_calls.pop(key)
            if not isinstance(block, ToolCall) or (block.name, block.arguments) != sent:
                raise contradiction(block)
            return b""
        if key not in self._open:
            if key not in self._waiting and _is_only_text(block):
                return b""  # it was closed to make way, and has nothing to add
            if self._must_wait():
                self._wait(key, None).end(block)
                return b""
        written = self._end(key, block)
        return written + self._write_waiting() if self._waiting else written

    def is_open(self, key: Key) -> bool:
        """Whether the writer has opened this block, and not yet closed it."""
        return key in self._open

    def spoil(self, whole: Container[str]) -> bytes:
        """Before an error: leave no open call looking whole, unless its id is in `whole`."""
        return b"".join(
            arguments.spoil()
            for blank, _, arguments in self._open.values()
            if arguments and isinstance(blank, ToolCall) and blank.id not in whole
        )

    def _must_wait(self) -> bool:
        """Whether a new block has to wait, behind others or for the rest of a call."""
        if self._waiting:
            return True
        if self._writer.sequential:
            for opened in self._open.values():
                if opened.arguments and opened.arguments.value() is None:
                    return True
        return False

    def _wait(self, key: Key, blank: Streamed | None) -> Deferred:
        if key not in self._waiting:
            self._waiting[key] = Deferred(self._writer.budget, blank)
        return self._waiting[key]

    def _write_waiting(self) -> bytes:
        """Write the blocks that waited, in order, until one of them is a call that stays open."""
        written = []
        while self._waiting and not any(opened.arguments for opened in self._open.values()):
            key, deferred = self._waiting.popitem(last=False)
            text = deferred.release()
            if deferred.blank is not None:
                opening, write = self._begin(key, deferred.blank)
                written += [opening, write(text) if text else b""]
            if deferred.ending is not None:
                written.append(self._end(key, deferred.ending))
        return b"".join(written)

    def _make_way(self) -> bytes:
        """Close the open block, if the target cannot have a second beside it."""
        if not (self._writer.sequential and self._open):
            return b""
        key, opened = self._open.popitem()
        if opened.arguments and isinstance(opened.blank, ToolCall):
            self._closed_calls[key] = opened.blank.name, opened.arguments.value()
        return self._writer.close(opened.blank, key[0])

    def _begin(self, key: Key, blank: Streamed) -> tuple[bytes, WriteDelta]:
        closing = self._make_way()
        opening, write = self._writer.open(blank, key[0])
        arguments = None
        if isinstance(blank, ToolCall):
            arguments = Arguments(write)
            write = arguments.write
        self._open[key] = _Open(blank, write, arguments)
        return closing + opening, write

    def _end(self, key: Key, block: Block) -> bytes:
        written = b""
        if key not in self._open:
            if not is_prose(block):
                return self._make_way() + self._writer.whole(block, key[0])
            # It has a signature or citations, which need an open block to go in.
            written, _ = self._begin(key, blank_of(block))
        blank, _, arguments = self._open[key]
        if isinstance(block, ToolCall) and isinstance(blank, ToolCall) and block.name != blank.name:
            raise contradiction(block)
        if arguments and isinstance(block, (ToolCall, BrokenToolCall)):
            written += arguments.settle(block)
        del self._open[key]
        return written + self._writer.close(block, key[0])


def is_prose(block: Block) -> TypeGuard[Text | Reasoning]:
    """Whether a block's content is text that goes in deltas."""
    return isinstance(block, Text) or (isinstance(block, Reasoning) and not block.redacted)


def blank_of(block: Text | Reasoning | ToolCall | BrokenToolCall) -> Streamed:
    """The block as it is before its first delta."""
    if isinstance(block, (Text, Reasoning)):
        return type(block)("", extra=block.extra)
    return ToolCall(block.id, block.name, {}, extra=block.extra)


def _is_only_text(block: Block) -> bool:
    """Whether a block's ending says nothing that its deltas did not."""
    if not is_prose(block) or block.signature:
        return False
    return not (isinstance(block, Text) and block.citations)
