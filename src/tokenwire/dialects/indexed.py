"""A reader for dialects whose events name their block by an index."""

from ..assembly.assembler import Assembler
from ..assembly.drafts import CallDraft, Draft, OpaqueDraft
from ..json.codec import dumps
from .reader import Reader


class IndexedReader(Reader):
    """Keeps track of the block that is open under each of the vendor's indexes.

    An index is only the vendor's label. The assembler numbers the blocks in its own way.

    Attributes:
        open: The draft of each open block, by its index.
    """

    def __init__(self, out: Assembler) -> None:
        super().__init__(out)
        self.open: dict[int, Draft] = {}

    def begin_message(self) -> None:
        """Take the event that opens a message. It may be repeated until a block has begun."""
        if self.out.choice(0).count:
            raise self.out.malformed("starts a second message inside the first")

    def begin_call(self, index: int, id: str | None, name: str | None, input: object) -> CallDraft:
        """Open and announce a call. `input` counts as its arguments only if no deltas follow."""
        call = self.open[index] = self.out.open_call(id, name)
        self.out.announce(call)
        if input not in (None, {}, ""):
            self.out.update(call, starting_input=dumps(input).decode())
        return call

    def begin_text(self, index: int, kind: type[Draft]) -> Draft:
        """Open a block for text that came with no start event."""
        if isinstance(self.open.get(index), (CallDraft, OpaqueDraft)):
            raise self.out.malformed(f"has text for block {index}, which is a tool call")
        self.close(index)
        draft = self.open[index] = self.out.open(kind)
        return draft

    def add_input(self, index: int, text: object) -> None:
        """Add a fragment of JSON to the call, or the server-run tool, at this index."""
        draft = self.open.get(index)
        if not isinstance(draft, (CallDraft, OpaqueDraft)):
            raise self.out.malformed(f"has tool input for block {index}, which is not an open call")
        if not isinstance(text, str):
            raise self.out.malformed("has tool input that lacks its text")
        self.out.append_arguments(draft, text)

    def unknown_delta(self, index: int) -> None:
        """Pass on a delta of a type that we do not model."""
        draft = self.open.get(index)
        if isinstance(draft, CallDraft):
            self.out.update(draft, needs_arguments=True)  # they may have been in this delta
        self.out.unknown()

    def close(self, index: int) -> None:
        """End the block at this index, if there is one."""
        draft = self.open.pop(index, None)
        if draft is not None:
            self.out.close(draft)
