"""A model's reply."""

from __future__ import annotations

import enum
from typing import Any, TypeVar, overload

import attrs

from .blocks import Block, BrokenToolCall, JSONObject, Reasoning, Refusal, Text, ToolCall

T = TypeVar("T")


class StopReason(enum.StrEnum):
    """Why the model stopped. Only `STOP` and `TOOL_CALLS` mean that the turn ended well.

    Attributes:
        STOP: The model finished its answer.
        TOOL_CALLS: It wants tools run. This is used even if the vendor's word was "stop".
        LENGTH: It met the token limit or the end of the context.
        REFUSAL: It declined, or a filter stopped it.
        INCOMPLETE: The turn was paused, aborted, left to be continued, or disowned by the vendor.
        OTHER: The vendor used a word that tokenwire does not know.
    """

    STOP = "stop"
    TOOL_CALLS = "tool_calls"
    LENGTH = "length"
    REFUSAL = "refusal"
    INCOMPLETE = "incomplete"
    OTHER = "other"


GOOD_ENDINGS = frozenset({StopReason.STOP, StopReason.TOOL_CALLS})


@attrs.frozen(weakref_slot=False)
class Usage:
    """Token counts, with the same meaning for every vendor.

    As an event, it says that the running totals have changed. A count that the vendor did not
    report is `None`. Add two with ``+`` to get the total of separate responses.

    The counts are what was billed, so they include Anthropic's compaction. For the size of the
    context after that, read ``Message.raw_usage``.

    Attributes:
        input_tokens: The whole prompt, with what was read from the cache and written to it.
        output_tokens: All that the model produced, with its reasoning.
        cache_read_tokens: The part of the input that was read from the prompt cache.
        cache_write_tokens: The part of the input that was written to the prompt cache.
        reasoning_tokens: The part of the output that was reasoning.
    """

    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None

    def __add__(self, other: Usage) -> Usage:
        """The total of two separate responses."""
        return Usage(
            _sum(self.input_tokens, other.input_tokens),
            _sum(self.output_tokens, other.output_tokens),
            _sum(self.cache_read_tokens, other.cache_read_tokens),
            _sum(self.cache_write_tokens, other.cache_write_tokens),
            _sum(self.reasoning_tokens, other.reasoning_tokens),
        )


def _sum(first: int | None, second: int | None) -> int | None:
    return second if first is None else first + (second or 0)


NO_USAGE = Usage()


@attrs.frozen
class Origin:
    """Who made a message, which decides where its signatures may go.

    Attributes:
        dialect: The dialect that it arrived in.
        provider: The name of the provider, if that is known.
        asked_model: The model that was asked for. The clients set it when a signed reply names
            no model, as on Bedrock Converse.
    """

    dialect: str
    provider: str | None = None
    asked_model: str | None = attrs.field(default=None, kw_only=True, eq=False, repr=False)


@attrs.frozen(kw_only=True)
class Message:
    """One reply from a model. It goes back into ``Request.messages`` as it is.

    You get one from `Done`, from `Decoder.result` or from a client, and a failure carries what
    had arrived as ``error.partial``. Check `ended_well` before you act on it.

    Attributes:
        blocks: Everything that the model produced, in order.
        id: The vendor's id for the reply.
        model: The model that finished the reply.
        origin: The dialect that it arrived in, and the provider if that is known.
        complete: Whether the vendor proved that the response was whole.
        stop_reason: Why the model stopped, or `None` if no reason was sent.
        raw_stop_reason: The vendor's own word for that.
        usage: The token counts.
        raw_usage: The vendor's own usage object, merged over the stream, with any service tier.
            Cost, audio tokens and search counts are here. It does not count in ``==``.
        request_id: The id in the response's headers, which the vendor's support will ask for.
            It does not count in ``==``.
        failed_usage: What earlier, failed attempts at this reply were reported to cost.
        alternatives: A message for each other choice, when the request asked for several.
        extra: Vendor fields about the whole turn, such as ``stop_sequence``.
    """

    blocks: tuple[Block, ...] = ()
    id: str | None = None
    model: str | None = None
    origin: Origin | None = None
    complete: bool = True
    stop_reason: StopReason | None = None
    raw_stop_reason: str | None = None
    usage: Usage = NO_USAGE
    raw_usage: JSONObject | None = attrs.field(default=None, eq=False, repr=False)
    request_id: str | None = attrs.field(default=None, eq=False, repr=False)
    failed_usage: Usage = attrs.field(default=NO_USAGE, repr=False)
    alternatives: tuple[Message, ...] = ()
    extra: JSONObject | None = attrs.field(default=None, hash=False, repr=False)

    @property
    def text(self) -> str:
        """The answer, which is the text of all `Text` blocks, joined."""
        return "".join([block.text for block in self.blocks if isinstance(block, Text)])

    @property
    def reasoning(self) -> str:
        """The text of all `Reasoning` blocks, joined."""
        return "".join([block.text for block in self.blocks if isinstance(block, Reasoning)])

    @property
    def refusal(self) -> str:
        """The text of all `Refusal` blocks, joined."""
        return "".join([block.text for block in self.blocks if isinstance(block, Refusal)])

    @property
    def tool_calls(self) -> list[ToolCall]:
        """The whole tool calls. A cut or unparsable one is never here."""
        return [block for block in self.blocks if isinstance(block, ToolCall)]

    @property
    def broken_tool_calls(self) -> list[BrokenToolCall]:
        """The tool calls that were cut or cannot be parsed, and so must not be run."""
        return [block for block in self.blocks if isinstance(block, BrokenToolCall)]

    @property
    def signatures(self) -> list[str]:
        """Each signature and encrypted reasoning blob, in order."""
        return [b.signature for b in self.blocks if not isinstance(b, Refusal) and b.signature]

    @property
    def ended_well(self) -> bool:
        """Whether the response was whole, and the model finished its answer or called tools."""
        return self.complete and self.stop_reason in GOOD_ENDINGS

    @overload
    def parse(self, output: type[T]) -> T: ...
    @overload
    def parse(self, output: object) -> Any: ...
    def parse(self, output: object) -> Any:
        """Return the answer as a checked value of a type.

        Args:
            output: The type, which is usually the one that you gave as ``Request.output``.

        Raises:
            OutputError: The reply did not end well, it called a tool, or its text is not JSON
                that fits the type.
            TypeError: Values of this type cannot be checked.
        """
        from .typed_answer import parse_answer  # decoding alone never needs it

        return parse_answer(self, output)


NOTHING_ARRIVED = Message(complete=False)
