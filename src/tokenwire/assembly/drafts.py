"""Blocks under construction, and the rule for when a tool call is whole."""

import contextlib
import re
from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar, TypedDict

from ..framing.document import ObjectScanner
from ..json.codec import TooDeep, loads
from ..json.repair import BadJSON
from ..model.blocks import (
    WITHDRAWN,
    Block,
    BrokenToolCall,
    JSONObject,
    Opaque,
    Reasoning,
    Refusal,
    Text,
    ToolCall,
)
from ..model.events import Delta, ReasoningDelta, TextDelta, ToolCallDelta
from ..model.logprobs import PackedLogprobs

_is_null = re.compile(r"\s*null\s*").fullmatch


class DraftFields(TypedDict, total=False):
    """What `Assembler.update` can set. Each is described on the kind of draft that has it."""

    extra: JSONObject | None
    citations: None
    logprobs: None
    logprob_pages: None
    redacted: bool
    id: str
    name: str
    closed_up: bool
    starting_input: str
    needs_arguments: bool
    fault: str
    type: str
    data: JSONObject
    text_key: str
    is_json: bool


class Draft:
    """An open block. A reader may look at it, and changes it through the `Assembler`.

    Attributes:
        index: The block's place in its choice.
        choice: The number of that choice.
        text: All its text so far.
        signature: What `Assembler.sign` gave it.
        extra: The vendor's fields that go back with the block.
        closed: Whether the block has ended.
    """

    # What most blocks never use is a class default, so that opening a block is cheap.
    delta: ClassVar[type[Delta] | None] = None
    label: ClassVar[str]

    signature: str | None = None
    extra: JSONObject | None = None
    citations: list[JSONObject] | None = None
    logprobs: list[JSONObject] | None = None
    logprob_pages: list[bytes] | None = None
    """Packed logprobs, which come before those in `logprobs`."""
    logprobs_size = 0
    """What those that are not packed have been charged."""
    closed = False
    high_half = ""
    """The first half of a surrogate pair, waiting for the second."""
    sends_deltas = True
    awaits_arguments = False
    """Whether it is a call that has had no text yet."""

    def __init__(self, index: int, choice: int) -> None:
        self.index = index
        self.choice = choice
        self.pieces: list[str] = []
        """The text that has come since `text` was last read."""
        self.keeps_text = True
        self.size = 0
        """What it has been charged against the `Limits`."""
        self.was_seen = False
        """Whether the reply has an up-to-date block for it."""
        self._text = ""

    @property
    def text(self) -> str:
        """All its text so far."""
        if self.pieces:
            # A string that nothing else refers to can be extended where it lies.
            text, self._text = self._text, ""
            text += "".join(self.pieces)
            self._text, self.pieces = text, []
        return self._text

    def close(self) -> None:
        """Its block has been made, so its text is not needed here."""
        self.closed = True
        self._text = ""

    def block(self, cut: bool, max_depth: int, note: Callable[[str], None]) -> Block:
        """The block as it stands. `cut` says that the model may not have finished it."""
        raise NotImplementedError

    def withdrawn(self) -> Opaque:
        """What takes the block's place if it proves to be no part of the reply."""
        return Opaque(WITHDRAWN, {"text": self.text})

    def all_logprobs(self) -> Sequence[JSONObject]:
        """A tuple, unless there are so many that they had to be packed."""
        if self.logprob_pages:
            return PackedLogprobs(self.logprob_pages, self.logprobs or ())
        return tuple(self.logprobs or ())


class TextDraft(Draft):
    """Becomes a `Text`."""

    delta = TextDelta
    label = "the answer"

    def block(self, cut: bool, max_depth: int, note: Callable[[str], None]) -> Block:
        return Text(
            self.text,
            citations=tuple(self.citations or ()),
            logprobs=self.all_logprobs(),
            signature=self.signature,
            extra=self.extra,
        )


class ReasoningDraft(Draft):
    """Becomes a `Reasoning`."""

    delta = ReasoningDelta
    label = "the reasoning"
    redacted = False

    def block(self, cut: bool, max_depth: int, note: Callable[[str], None]) -> Block:
        logprobs = self.all_logprobs()
        return Reasoning(
            self.text, self.signature, self.redacted, logprobs=logprobs, extra=self.extra
        )


class RefusalDraft(Draft):
    """Becomes a `Refusal`."""

    label = "a refusal"

    def block(self, cut: bool, max_depth: int, note: Callable[[str], None]) -> Block:
        return Refusal(self.text, logprobs=self.all_logprobs(), extra=self.extra)


class CallDraft(Draft):
    """Becomes a `ToolCall` if it proves whole, and otherwise a `BrokenToolCall`."""

    delta = ToolCallDelta
    label = "a tool call"
    sends_deltas = False
    awaits_arguments = True
    announced = False
    """Whether its `ToolCallStart` has been sent."""
    has_invented_id = False
    is_quoted = False
    """Its arguments begin as a JSON string, so they may have been encoded twice."""
    id = ""
    name = ""
    real_names: Mapping[str, str] = {}
    """The caller's names for tools that were sent under others."""
    closed_up = False
    """The server sent the arguments as an object, which it may have closed up after a cut."""
    starting_input = ""
    """What came with the start of the call. It is a placeholder, unless no deltas follow."""
    needs_arguments = False
    """Something suggests that arguments went missing, so having none does not mean `{}`."""
    fault = ""
    """Why the vendor says that this call is not whole."""
    _scanner: ObjectScanner | None = None
    _scanned = 0
    _is_closed_object = False

    @property
    def in_doubt(self) -> bool:
        """Whether only the way the turn goes on can tell if the arguments are whole."""
        return self.closed_up or not self.text or self.text.isspace()

    @property
    def real_name(self) -> str:
        """The name by which the caller knows the tool."""
        return self.real_names.get(self.name, self.name)

    def withdrawn(self) -> Opaque:
        return Opaque(WITHDRAWN, {"id": self.id, "name": self.real_name, "text": self.text})

    def unquote(self) -> None:
        """If the arguments are a JSON string that holds an object, take that object's text."""
        text = self.text
        with contextlib.suppress(BadJSON):
            while text.lstrip().startswith('"'):
                text = loads(text.encode(), max_depth=1)[0]
        if text.lstrip().startswith("{"):
            self.replace_arguments(text)

    def has_closing_brace(self) -> bool:
        """Whether the arguments' first brace has been closed. Each character is looked at once."""
        if not self._is_closed_object:
            self._scanner = self._scanner or ObjectScanner()
            unscanned = self.text[self._scanned :]
            self._scanned += len(unscanned)
            self._is_closed_object = self._scanner.end_in(unscanned.encode(), 0) is not None
        return self._is_closed_object

    def replace_arguments(self, final: str) -> None:
        """A lost delta can leave arguments that parse and are wrong, so a final form wins."""
        self._text, self.pieces, self.awaits_arguments = final, [], False
        self._scanner, self._scanned, self._is_closed_object = None, 0, False
        self.closed_up = True  # the server may have closed up cut arguments to make it

    def block(self, cut: bool, max_depth: int, note: Callable[[str], None]) -> Block:
        name = self.real_name
        try:
            arguments = self._arguments(cut, max_depth, note)
        except BadJSON as fault:
            if isinstance(fault, TooDeep) and not cut:
                raise
            reason = "the arguments were cut off" if fault.cut else str(fault)
            return BrokenToolCall(
                self.id, name, self.text, reason, signature=self.signature, extra=self.extra
            )
        return ToolCall(self.id, name, arguments, signature=self.signature, extra=self.extra)

    def _arguments(self, cut: bool, max_depth: int, note: Callable[[str], None]) -> JSONObject:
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
        if cut and not (self.has_closing_brace() or _is_null(text)):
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
        text = self.text
        if text:
            try:
                data[self.text_key] = loads(text.encode(), max_depth)[0] if self.is_json else text
            except BadJSON:
                data[CUT_INPUT] = text
        return Opaque(self.type, data, signature=self.signature, extra=self.extra)


CUT_INPUT = "partial_json"
"""Where an `Opaque` keeps streamed input that does not parse."""
