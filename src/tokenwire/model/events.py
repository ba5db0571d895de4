"""The events: what a decoder says about a response, in order.

A response is a `Start`, then the events of its blocks, then one verdict, `Done` or `Failed`.
A reply that thinks and then calls a tool looks like this::

    Start
    ReasoningDelta(0, "I need the weather.")
    BlockEnd(0, Reasoning(...))
    ToolCallStart(1, "call_1", "get_weather")
    ToolCallDelta(1, '{"city": "Paris"}')
    BlockEnd(1, ToolCall(...))
    Done(Message(...))

Blocks are numbered in the order that they open, and several can be open at once. Every block has
its `BlockEnd` before `Done`, while a failure ends no more blocks. `Usage`, `KeepAlive` and
`Unknown` can come between any of these.
"""

from typing import TypeAlias

import attrs

from .blocks import Block
from .changes import Change
from .errors import StreamError
from .message import NO_USAGE, Message, Usage


@attrs.frozen
class Start:
    """The reply began. It comes once, before any content or usage.

    Attributes:
        id: The vendor's id for the reply, if it gave one.
        model: The name of the model, if the vendor gave it.
        usage: The counts that came in the same frame. A `Usage` event follows with them too.
    """

    id: str | None = None
    model: str | None = None
    usage: Usage = attrs.field(default=NO_USAGE, kw_only=True, eq=False, repr=False)


@attrs.frozen(weakref_slot=False)
class TextDelta:
    """More text arrived for a block of the answer.

    Attributes:
        index: The block's place in its choice, counted from 0.
        text: The new text, which is never empty.
        choice: Which answer it belongs to, when the request asked for several.
    """

    index: int
    text: str
    choice: int = 0


@attrs.frozen(weakref_slot=False)
class ReasoningDelta:
    """More text arrived for a block of reasoning.

    Attributes:
        index: The block's place in its choice, counted from 0.
        text: The new text, which is never empty.
        choice: Which answer it belongs to, when the request asked for several.
    """

    index: int
    text: str
    choice: int = 0


@attrs.frozen
class ToolCallStart:
    """The model began a tool call. It may still turn out broken, so do not run it yet.

    Attributes:
        index: The block's place in its choice, counted from 0.
        id: The call's id.
        name: The tool that the model is calling.
        choice: Which answer it belongs to, when the request asked for several.
    """

    index: int
    id: str
    name: str
    choice: int = 0


@attrs.frozen(weakref_slot=False)
class ToolCallDelta:
    """More of a tool call's arguments arrived.

    Attributes:
        index: The block's place in its choice, counted from 0.
        text: A fragment of JSON. It is for showing: the arguments to use come with `BlockEnd`.
        choice: Which answer it belongs to, when the request asked for several.
    """

    index: int
    text: str
    choice: int = 0


@attrs.frozen
class BlockEnd:
    """A block is finished.

    If the block is an `Opaque` of type ``"withdrawn"``, take back any of its deltas that you have
    shown.

    Attributes:
        index: The block's place in its choice, counted from 0.
        block: The block, as it will stand in the `Message`.
        choice: Which answer it belongs to, when the request asked for several.
    """

    index: int
    block: Block
    choice: int = 0


@attrs.frozen(weakref_slot=False)
class PartialUpdate:
    """The last delta changed the JSON of a tool call or of the answer.

    It is sent only if you pass ``partial_arguments=True`` or ``partial_answer=True``.

    Attributes:
        index: The block's place in its choice, counted from 0.
        tool: The name of the tool that is being called, or `None` for a JSON answer.
        changes: What changed, in order.
        choice: Which answer it belongs to, when the request asked for several.
    """

    index: int
    tool: str | None
    changes: tuple[Change, ...]
    choice: int = 0


@attrs.frozen
class KeepAlive:
    """A ping or comment arrived: the connection lives, but the reply has made no progress."""


@attrs.frozen
class Unknown:
    """A frame arrived that tokenwire does not model. It is safe to ignore.

    Attributes:
        raw: The frame's bytes.
    """

    raw: bytes


@attrs.frozen
class RawFrame:
    """The frame that the next events come from. It is sent only if you pass ``raw=True``.

    Attributes:
        offset: Where the frame starts in the body, in bytes.
        raw: The frame's bytes.
    """

    offset: int
    raw: bytes


@attrs.frozen
class Done:
    """The vendor proved the response whole. No event follows.

    A whole response can still hold an unfinished answer, such as one that met the token limit, so
    check `Message.ended_well`.

    Attributes:
        message: The reply.
    """

    message: Message


@attrs.frozen
class Failed:
    """The response failed. No event follows.

    Attributes:
        error: Why it failed. Its ``partial`` is the `Message` of what had arrived.
    """

    error: StreamError


Delta: TypeAlias = TextDelta | ReasoningDelta | ToolCallDelta
"""An event that adds text to a block."""

Event: TypeAlias = (
    Start
    | TextDelta
    | ReasoningDelta
    | ToolCallStart
    | ToolCallDelta
    | BlockEnd
    | PartialUpdate
    | Usage
    | KeepAlive
    | Unknown
    | RawFrame
    | Done
    | Failed
)
"""Anything that a `Decoder` returns."""


@attrs.frozen
class Note:
    """A breach of protocol that a decoder tolerated, as listed in `Decoder.notes`.

    Attributes:
        code: A short name for this kind of breach, for programs to match.
        text: The same in words.
        offset: Where the decoder first met it, in bytes from the start of the body.
    """

    code: str
    text: str
    offset: int
