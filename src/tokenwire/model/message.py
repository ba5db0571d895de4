"""A model's reply."""

from __future__ import annotations

import enum
from typing import Any, TypeVar, overload

import attrs

from .blocks import Block, BrokenToolCall, JSONObject, Reasoning, Refusal, Text, ToolCall

T = TypeVar("T")


class StopReason(enum.StrEnum):
    """Why the model stopped. Only `STOP` and `TOOL_CALLS` mean that the turn ended well."""

    STOP = "stop"
    TOOL_CALLS = "tool_calls"
    LENGTH = "length"
    REFUSAL = "refusal"
    INCOMPLETE = "incomplete"
    OTHER = "other"


GOOD_ENDINGS = frozenset({StopReason.STOP, StopReason.TOOL_CALLS})


@attrs.frozen(weakref_slot=False)
class Usage:
    """Totals so far. Input includes cache, output includes reasoning; `None` is unreported."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None

    def __add__(self, other: Usage) -> Usage:
        """The total of two separate responses."""
        pairs = zip(attrs.astuple(self), attrs.astuple(other), strict=True)
        return Usage(*(b if a is None else a + (b or 0) for a, b in pairs))


NO_USAGE = Usage()


@attrs.frozen
class Origin:
    """Who made a message, which decides where its signatures may go."""

    dialect: str
    provider: str | None = None
    asked_model: str | None = attrs.field(default=None, kw_only=True, eq=False, repr=False)
    """Set by the clients when a signed reply names no model, as on Bedrock Converse."""


@attrs.frozen(kw_only=True)
class Message:
    """One assistant turn. It goes back into `Request.messages` as it is."""

    blocks: tuple[Block, ...] = ()
    id: str | None = None
    model: str | None = None
    origin: Origin | None = None
    complete: bool = True
    """Whether the vendor proved that the response was whole."""
    stop_reason: StopReason | None = None
    raw_stop_reason: str | None = None
    usage: Usage = NO_USAGE
    raw_usage: JSONObject | None = attrs.field(default=None, eq=False, repr=False)
    """The vendor's own usage object, merged over the stream, with any service tier."""
    request_id: str | None = attrs.field(default=None, eq=False, repr=False)
    """From the response's headers. The vendor's support will ask for it."""
    failed_usage: Usage = attrs.field(default=NO_USAGE, repr=False)
    """What earlier, failed attempts at this reply were reported to cost."""
    alternatives: tuple[Message, ...] = ()
    """The other choices, when the request asked for several."""
    extra: JSONObject | None = attrs.field(default=None, hash=False, repr=False)
    """Vendor fields about the whole turn, such as `stop_sequence` or `continuationToken`."""

    @property
    def text(self) -> str:
        return "".join([block.text for block in self.blocks if isinstance(block, Text)])

    @property
    def reasoning(self) -> str:
        return "".join([block.text for block in self.blocks if isinstance(block, Reasoning)])

    @property
    def refusal(self) -> str:
        return "".join([block.text for block in self.blocks if isinstance(block, Refusal)])

    @property
    def tool_calls(self) -> list[ToolCall]:
        """The whole calls. A cut or unparsable one is never here."""
        return [block for block in self.blocks if isinstance(block, ToolCall)]

    @property
    def broken_tool_calls(self) -> list[BrokenToolCall]:
        return [block for block in self.blocks if isinstance(block, BrokenToolCall)]

    @property
    def signatures(self) -> list[str]:
        """Each signature and encrypted reasoning blob, in order."""
        return [b.signature for b in self.blocks if not isinstance(b, Refusal) and b.signature]

    @property
    def ended_well(self) -> bool:
        return self.complete and self.stop_reason in GOOD_ENDINGS

    @overload
    def parse(self, output: type[T]) -> T: ...
    @overload
    def parse(self, output: object) -> Any: ...
    def parse(self, output: object) -> Any:
        """The answer as a checked value of a type, usually the one given as `Request.output`.

        Raises `OutputError` if the reply did not end well, or its text is not JSON that fits the
        type. Raises `TypeError` for a type that cannot be checked.
        """
        from .typed_answer import parse_answer  # decoding alone never needs it

        return parse_answer(self, output)


NOTHING_ARRIVED = Message(complete=False)
