"""Blocks under construction, and the rule for when a tool call is whole."""

from collections.abc import Callable
from typing import ClassVar

from ..json.codec import TooDeep, loads
from ..json.repair import BadJSON, mend_surrogates
from ..model.blocks import (
    Block,
    BrokenToolCall,
    JSONObject,
    Opaque,
    Reasoning,
    Refusal,
    Text,
    ToolCall,
)
from ..model.events import Delta, ReasoningDelta, TextDelta, ToolCallDelta, thawed

_ThawedText, _ThawedCall = thawed(Text), thawed(ToolCall)


class Draft:
    """An open block. A reader sets its attributes; its text goes through `Assembler.append`.

    Attributes that most blocks never use are class defaults, so that opening a block is cheap.
    """

    delta: ClassVar[type[Delta] | None] = None
    label: ClassVar[str]

    signature: str | None = None
    extra: JSONObject | None = None
    citations: list[JSONObject] | None = None
    logprobs: list[JSONObject] | None = None
    closed = False
    announced = True
    """Whether deltas may be sent yet."""
    high_half = ""
    """The first half of a surrogate pair, waiting for the second."""

    def __init__(self, index: int, choice: int) -> None:
        self.index = index
        self.choice = choice
        self.pieces: list[str] = []
        self.keeps_text = True
        self.size = 0

    @property
    def text(self) -> str:
        if len(self.pieces) != 1:
            self.pieces[:] = ["".join(self.pieces)]
        return self.pieces[0]

    def block(self, cut: bool, max_depth: int, note: Callable[[str], None]) -> Block:
        """The block as it stands. `cut` says that the model may not have finished it."""
        raise NotImplementedError


class TextDraft(Draft):
    """Becomes a `Text`."""

    delta = TextDelta
    label = "the answer"

    def block(self, cut: bool, max_depth: int, note: Callable[[str], None]) -> Block:
        block = _ThawedText()
        block.text = self.text
        block.citations = tuple(self.citations) if self.citations else ()
        block.logprobs = tuple(self.logprobs) if self.logprobs else ()
        block.signature = self.signature
        block.extra = self.extra
        block.cache = None
        block.__class__ = Text
        return block  # type: ignore[no-any-return]


class ReasoningDraft(Draft):
    """Becomes a `Reasoning`."""

    delta = ReasoningDelta
    label = "the reasoning"
    redacted = False

    def block(self, cut: bool, max_depth: int, note: Callable[[str], None]) -> Block:
        logprobs = tuple(self.logprobs or ())
        return Reasoning(
            self.text, self.signature, self.redacted, logprobs=logprobs, extra=self.extra
        )


class RefusalDraft(Draft):
    """Becomes a `Refusal`."""

    label = "a refusal"

    def block(self, cut: bool, max_depth: int, note: Callable[[str], None]) -> Block:
        return Refusal(self.text, logprobs=tuple(self.logprobs or ()), extra=self.extra)


class CallDraft(Draft):
    """Becomes a `ToolCall` if it proves whole, and otherwise a `BrokenToolCall`."""

    delta = ToolCallDelta
    label = "a tool call"
    announced = False
    id = ""
    name = ""
    closed_up = False
    """The server sent the arguments as an object, which it may have closed up after a cut."""
    starting_input = ""
    """What came with the start of the call. It is a placeholder, unless no deltas follow."""
    needs_arguments = False
    """Something suggests that arguments went missing, so having none does not mean `{}`."""
    fault = ""
    """Why the vendor says that this call is not whole."""

    @property
    def in_doubt(self) -> bool:
        """Whether only the way the turn goes on can tell if the arguments are whole."""
        return self.closed_up or not self.text.strip()

    def block(self, cut: bool, max_depth: int, note: Callable[[str], None]) -> Block:
        call_id, name = mend_surrogates(self.id), mend_surrogates(self.name)
        try:
            arguments = self.arguments(cut, max_depth, note)
        except BadJSON as fault:
            if isinstance(fault, TooDeep) and not cut:
                raise
            reason = "the arguments were cut off" if fault.cut else str(fault)
            return BrokenToolCall(
                call_id, name, self.text, reason, signature=self.signature, extra=self.extra
            )
        call = _ThawedCall()
        call.id = call_id
        call.name = name
        call.arguments = arguments
        call.signature = self.signature
        call.extra = self.extra
        call.cache = None
        call.__class__ = ToolCall
        return call  # type: ignore[no-any-return]

    def arguments(self, cut: bool, max_depth: int, note: Callable[[str], None]) -> JSONObject:
        if self.fault:
            raise BadJSON(self.fault)
        if cut and self.in_doubt:
            raise BadJSON("", cut=True)
        if not self.name:
            raise BadJSON("the call has no name")
        text = self.text
        if not text or text.isspace():
            if self.needs_arguments:
                raise BadJSON("the arguments never arrived")
            return {}
        if cut and not text.rstrip().endswith(("}", "null")):
            raise BadJSON("", cut=True)
        try:
            arguments, repaired = loads(text.encode(), max_depth)
        except TooDeep:
            raise
        except MemoryError:
            raise BadJSON("the arguments are too large for the memory there is") from None
        except BadJSON as fault:
            raise BadJSON(f"the arguments are not JSON: {fault}", cut=fault.cut) from None
        if repaired:
            note("repaired_arguments")
        if arguments is None:  # Groq, for a tool with no parameters
            note("null_arguments")
            return {}
        if not isinstance(arguments, dict):
            raise BadJSON("the arguments are not a JSON object")
        return arguments


class OpaqueDraft(Draft):
    """A vendor's own block. Streamed text goes under `text_key`, parsed if `is_json`."""

    label = "a server-run block"
    type = ""
    data: JSONObject
    text_key = "input"
    is_json = True

    def block(self, cut: bool, max_depth: int, note: Callable[[str], None]) -> Block:
        data = dict(self.data)
        if text := self.text:
            try:
                data[self.text_key] = loads(text.encode(), max_depth)[0] if self.is_json else text
            except BadJSON:
                data[CUT_INPUT] = text
        return Opaque(self.type, data, signature=self.signature, extra=self.extra)


CUT_INPUT = "partial_json"
"""Where an `Opaque` keeps streamed input that does not parse."""
