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
    """An attempt failed, and another will be made. It comes in place of `Failed`.

    Attributes:
        attempt: The number of the attempt that failed, from 1.
        cause: Why it failed. This may be any `StreamError`.
        delay: The seconds until the next attempt is sent.
    """

    attempt: int
    cause: StreamError
    delay: float

    @property
    def usage(self) -> Usage:
        """What the failed attempt was reported to cost."""
        return self.cause.partial.usage


@attrs.frozen
class Failover(Retrying):
    """A kind of `Retrying`: the provider has been given up, and a fallback gets the next attempt.

    Attributes:
        provider: The fallback's name.
        model: The model that it is asked for.
    """

    provider: str
    model: str | None


@attrs.frozen
class Restart:
    """Discard all the content of this call so far: the reply begins again."""


@attrs.frozen
class ToolStarted:
    """A tool call has been allowed, and is about to run. A call that will not run has none.

    Attributes:
        id: The call's id.
        name: The tool's name.
        arguments: The arguments, as the model wrote them.
    """

    id: str
    name: str
    arguments: JSONObject = attrs.field(hash=False)


@attrs.frozen
class ToolFinished:
    """A tool call has been answered, whether or not it ran.

    Attributes:
        id: The call's id.
        name: The tool's name.
        output: What the function returned, or unless `success`, what the model is told.
        success: False if the model gets an error result.
        duration_ms: How long the function ran, in milliseconds.
    """

    id: str
    name: str
    output: Any
    success: bool
    duration_ms: float


@attrs.frozen(kw_only=True)
class RunDone:
    """The end of a tool loop, and all that it made.

    Attributes:
        reason: Why it ended.

            - "answered": a turn ended well with no calls.
            - "unparsed_call": it had none, but its text holds what looks like one. Give the
              provider its `markup`.
            - "turn_limit": `max_turns` was reached. The last turn's calls were answered, so the
              conversation can go on.
            - "bad_ending": a turn hit the token limit, was refused, or did not say why it stopped,
              as `message.stop_reason` shows. None of its calls ran, not even whole ones. Each has
              a result that tells the model why, so the conversation can go on. `ToolLoop` has the
              one exception, for servers that never say why they stop.
        message: The model's last turn.
        messages: The whole conversation, ready to be saved or continued.
        usage: The total over all turns, with failed attempts.
        tool_calls: How many calls got a `ToolFinished`.
        turns: How many replies the model gave.
        session_id: The run's id. A client makes a random one unless you pass your own.
    """

    reason: Literal["answered", "turn_limit", "bad_ending", "unparsed_call"]
    message: Message
    messages: tuple[Turn, ...]
    usage: Usage
    tool_calls: int
    turns: int
    session_id: str


CallEvent: TypeAlias = Event | Retrying | Restart
"""Anything that a client's stream yields."""

RunEvent: TypeAlias = CallEvent | ToolStarted | ToolFinished | RunDone
"""Anything that a run yields."""
