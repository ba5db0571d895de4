"""Blocks, however their deltas interleave, to a writer's open, delta and close.

A sequential dialect has one open block at a time. Text just closes when another block begins,
and goes on in a new one. A call cannot be split, so other blocks wait until its arguments are done.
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
        self._size += self._budget.keep(text)
        self._pieces.append(text)
        return b""

    def end(self, block: Block) -> None:
        self._size += self._budget.keep(block)
        self.ending = block
        if isinstance(block, ToolCall):
            self.blank = blank_of(block)  # the rest of its name may have come since

    def release(self) -> str:
        """The text of its deltas."""
        self._budget.refund(self._size)
        return "".join(self._pieces)


class _Open(NamedTuple):
    blank: Streamed
    write: WriteDelta
    arguments: Arguments | None


def discard(text: str) -> bytes:
    return b""


class Sequencer:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._open: dict[Key, _Open] = {}
        self._waiting: collections.OrderedDict[Key, Deferred] = collections.OrderedDict()
        self._closed_calls: dict[Key, tuple[str, object]] = {}
        """The name and arguments of each call that was closed before the source ended it."""

    def flow(self, key: Key, blank: Streamed) -> tuple[bytes, WriteDelta]:
        """Open a block, or go on with it. The function is good until the next `flow` or `end`."""
        if key in self._open:
            return b"", self._open[key].write
        if key in self._closed_calls:
            return b"", discard  # its end will show whether this mattered
        if self._must_wait():
            return b"", self._wait(key, blank).write
        return self._begin(key, blank)

    def end(self, key: Key, block: Block) -> bytes:
        """End a block, whose text has gone through `flow`.

        Raises `MalformedError` if it contradicts what has been written.
        """
        if isinstance(block, (ToolCall, BrokenToolCall)) and key in self._closed_calls:
            sent = self._closed_calls.pop(key)
            if not isinstance(block, ToolCall) or (block.name, block.arguments) != sent:
                raise contradiction(block)
            return b""
        if key not in self._open:
            if key not in self._waiting and _is_only_text(block):
                return b""
            if self._must_wait():
                self._wait(key, None).end(block)
                return b""
        written = [self._end(key, block)]
        while self._waiting and not any(opened.arguments for opened in self._open.values()):
            key, deferred = self._waiting.popitem(last=False)
            text = deferred.release()
            if deferred.blank is not None:
                opening, write = self._begin(key, deferred.blank)
                written += [opening, write(text) if text else b""]
            if deferred.ending is not None:
                written.append(self._end(key, deferred.ending))
        return b"".join(written)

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
        return bool(self._waiting) or (
            self._writer.sequential
            and any(o.arguments and o.arguments.value() is None for o in self._open.values())
        )

    def _wait(self, key: Key, blank: Streamed | None) -> Deferred:
        if key not in self._waiting:
            self._waiting[key] = Deferred(self._writer.budget, blank)
        return self._waiting[key]

    def _make_way(self) -> bytes:
        if not (self._writer.sequential and self._open):
            return b""
        key, opened = self._open.popitem()
        if opened.arguments and isinstance(opened.blank, ToolCall):
            self._closed_calls[key] = opened.blank.name, opened.arguments.value()
        return self._writer.close(opened.blank, key[0])

    def _begin(self, key: Key, blank: Streamed) -> tuple[bytes, WriteDelta]:
        closing = self._make_way()
        opening, write = self._writer.open(blank, key[0])
        arguments = Arguments(write) if isinstance(blank, ToolCall) else None
        opened = self._open[key] = _Open(blank, arguments.write if arguments else write, arguments)
        return closing + opening, opened.write

    def _end(self, key: Key, block: Block) -> bytes:
        written = b""
        if key not in self._open:
            if not is_prose(block):
                return self._make_way() + self._writer.whole(block, key[0])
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
    return is_prose(block) and not (
        block.signature or (isinstance(block, Text) and block.citations)
    )
