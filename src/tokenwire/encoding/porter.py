"""Each finished block in the form that the target can carry, and a record of what it cannot."""

import attrs

from ..dialects.dialect import Dialect
from ..dialects.writer import Writer
from ..model.blocks import (
    Block,
    BrokenToolCall,
    Image,
    Opaque,
    Reasoning,
    Refusal,
    Text,
    ToolCall,
)
from .arguments import unusable_text
from .seals import Sealer

_TEXT = Text("")


class Porter:
    """Ports the blocks of one reply from the dialect that they were read in to a writer's."""

    def __init__(
        self, writer: Writer, foreign: Dialect | None, sealer: Sealer | None, *, streams_calls: bool
    ) -> None:
        """`foreign` is the source's dialect, if its vendor data means nothing in the target."""
        self._writer = writer
        self._foreign = foreign
        self._sealer = sealer
        self._shows_broken_calls = streams_calls or writer.exposes_broken_calls
        self._lost: list[Image | Opaque] = []
        self._has_answer = False

    def port(self, index: int, block: Block, *, has_deltas: bool) -> Block | None:
        """The block to write in this one's place, or `None`."""
        ported = self._ported(block, has_deltas)
        if isinstance(ported, ToolCall):
            ported = self._writer.respelled(ported)
        is_blank = isinstance(block, Text) and not (has_deltas or block.text)
        if ported is not None and not isinstance(block, Reasoning) and not is_blank:
            self._has_answer = True
        # With `retain=False` the text is gone, and a signature is no good without it.
        is_whole = not (has_deltas and isinstance(block, Reasoning) and not block.text)
        if self._sealer is None or not is_whole:
            return ported
        seal = self._sealer.signature_for(index, block)
        if seal is None or isinstance(ported, Refusal):
            return ported
        if ported is None:
            return Reasoning("", seal, redacted=True)
        return attrs.evolve(ported, signature=seal)

    def carrier_for(self, block: Block) -> Reasoning | None:
        """A block to write beside this one, to hold a seal that it has no place for."""
        return None if self._sealer is None else self._sealer.carrier_for(block)

    def fatal_loss(self) -> str | None:
        """What was left out, if the reply would look finished without it and yet is not."""
        if self._foreign is None or not self._lost:
            return None
        waiting: dict[str, Opaque] = {}
        for block in self._lost:
            if isinstance(block, Opaque):
                call_id = str(block.data.get("call_id"))
                if block.type in self._foreign.client_calls:
                    waiting[call_id] = block
                elif "call_id" in block.data:
                    waiting.pop(call_id, None)  # its result follows, so the server has run it
        for call in waiting.values():
            return f"the reply asks the client to run a {call.type[:64]!r}"
        if self._has_answer:
            return None
        last = self._lost[-1]
        what = "an image" if isinstance(last, Image) else f"a {last.type[:64]!r}"
        return f"the reply is only {what}"

    def _ported(self, block: Block, has_deltas: bool) -> Block | None:
        if isinstance(block, BrokenToolCall):
            if not self._shows_broken_calls:
                return None
            return BrokenToolCall(block.id, block.name, unusable_text(block), block.reason)
        if isinstance(block, Refusal) and not self._writer.has_refusals:
            return Text(block.text)
        if isinstance(block, Reasoning) and (self._foreign or (block.redacted and has_deltas)):
            return Reasoning(block.text) if block.text or has_deltas else None
        if self._foreign is None or isinstance(block, Reasoning):
            return block
        if isinstance(block, (Text, Refusal)):
            return _TEXT if has_deltas and isinstance(block, Text) else type(block)(block.text)
        if isinstance(block, ToolCall):
            return ToolCall(block.id, block.name, block.arguments)
        if isinstance(block, Image) and self._writer.takes_image(block):
            return Image(data=block.data, media_type=block.media_type, url=block.url)
        self._lost.append(block if isinstance(block, Opaque) else Image())
        return None
