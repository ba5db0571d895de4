"""What a decoder says about a response, in order."""

from typing import TypeAlias

import attrs

from .blocks import Block
from .changes import Change
from .errors import StreamError
from .message import NO_USAGE, Message, Usage


@attrs.frozen
class Start:
    """The reply began. It comes before any content."""

    id: str | None = None
    model: str | None = None
    usage: Usage = attrs.field(default=NO_USAGE, kw_only=True, eq=False, repr=False)
    """The counts that came in the same frame. A `Usage` event follows with them too."""


@attrs.frozen(weakref_slot=False)
class TextDelta:
    """More answer text for the block at `index`."""

    index: int
    text: str
    choice: int = 0


@attrs.frozen(weakref_slot=False)
class ReasoningDelta:
    """More reasoning text for the block at `index`."""

    index: int
    text: str
    choice: int = 0


@attrs.frozen
class ToolCallStart:
    """The model began a call. It may still turn out broken, so do not run it yet."""

    index: int
    id: str
    name: str
    choice: int = 0


@attrs.frozen(weakref_slot=False)
class ToolCallDelta:
    """A fragment of a call's argument JSON."""

    index: int
    text: str
    choice: int = 0


@attrs.frozen
class BlockEnd:
    """The block at `index` is finished."""

    index: int
    block: Block
    choice: int = 0


@attrs.frozen(weakref_slot=False)
class PartialUpdate:
    """What the last delta changed in the JSON of block `index`. Sent only when asked for.

    `tool` names the call, or is `None` for a JSON answer.
    """

    index: int
    tool: str | None
    changes: tuple[Change, ...]
    choice: int = 0


@attrs.frozen
class KeepAlive:
    """A ping or comment: the connection lives, but there is no progress."""


@attrs.frozen
class Unknown:
    """A frame that we do not model, with its bytes."""

    raw: bytes


@attrs.frozen
class RawFrame:
    """The bytes of the frame that the next events come from. Sent only with `raw=True`."""

    offset: int
    raw: bytes


@attrs.frozen
class Done:
    """The vendor proved the response whole."""

    message: Message


@attrs.frozen
class Failed:
    """The response failed. `error.partial` holds what had arrived."""

    error: StreamError


Delta: TypeAlias = TextDelta | ReasoningDelta | ToolCallDelta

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


@attrs.frozen
class Note:
    """A breach of protocol that the decoder tolerated, and the frame where it first met it."""

    code: str
    text: str
    offset: int
