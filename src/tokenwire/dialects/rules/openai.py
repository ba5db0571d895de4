"""What OpenAI's dialects share: the body of an error, and a client that reads their events."""

from ...framing.sse import fields
from .base import Rules
from .shapes import Shape


class _Error(Shape):
    """The fields of an error that clients rely on."""

    message: str
    type: str
    code: str | None = None
    param: str | None = None


class OpenAIError(Shape):
    """`ErrorObject` in the SDK, under "error"."""

    error: _Error


class OpenAIRules(Rules):
    """The base of the rules for dialects that the `openai` package reads."""

    error_shape = OpenAIError
    _has_event_id = False

    def lines(self, frame: bytes) -> None:
        # The standard drops an event with no data, but this client parses it as JSON and raises.
        # It passes over a comment, unless it holds an `id:` from this event or an earlier one.
        values = dict(fields(frame))
        self._has_event_id = bool(values.get(b"id", self._has_event_id))
        is_dispatched = self._has_event_id or values.keys() & {b"data", b"event", b"retry"}
        if is_dispatched and not any(value for name, value in fields(frame) if name == b"data"):
            self.fault("", "data, since the official client parses every event")
