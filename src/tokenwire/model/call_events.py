"""The events that retries and the tool loop add to those of a decoder."""

from typing import Any, Literal, TypeAlias

import attrs

from .blocks import JSONObject
from .errors import StreamError
from .events import Event
from .message import Message, Usage
from .request import Turn


@attrs.frozen
class Retrying:
    """Attempt number `attempt` (from 1) failed, and the next is sent after `delay` seconds."""

    attempt: int
    cause: StreamError
    delay: float

    @property
    def usage(self) -> Usage:
        """What the failed attempt was reported to cost."""
        return self.cause.partial.usage


@attrs.frozen
class Failover(Retrying):
    """The provider has been given up, and the next attempt goes to this fallback and model."""

    provider: str
    model: str | None


@attrs.frozen
class Restart:
    """Discard all the content of this call so far: the reply begins again."""


@attrs.frozen
class ToolStarted:
    """A call has been allowed, and is about to run."""

    id: str
    name: str
    arguments: JSONObject = attrs.field(hash=False)


@attrs.frozen
class ToolFinished:
    """A call was answered. Unless `success`, `output` says why it failed or was not run."""

    id: str
    name: str
    output: Any
    success: bool
    duration_ms: float


@attrs.frozen(kw_only=True)
class RunDone:
    """The end of a tool loop."""

    reason: Literal["answered", "turn_limit", "bad_ending", "unparsed_call"]
    """With "bad_ending", `message.stop_reason` says how, and none of its calls were run.

    With "unparsed_call", the answer holds what looks like a call, in markup that was not read.
    """
    message: Message
    """The model's last turn."""
    messages: tuple[Turn, ...]
    """The whole conversation, ready to be continued."""
    usage: Usage
    """The total over all turns, with failed attempts."""
    tool_calls: int
    turns: int
    session_id: str


CallEvent: TypeAlias = Event | Retrying | Restart
RunEvent: TypeAlias = CallEvent | ToolStarted | ToolFinished | RunDone
