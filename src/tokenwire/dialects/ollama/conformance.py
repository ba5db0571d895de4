"""What a server of Ollama's own API must send. The shapes are those of the `ollama` package."""

import datetime
from typing import Literal

from ...model.blocks import JSONObject
from ..rules.base import Rules
from ..rules.departures import NOTHING
from ..rules.shapes import Count, Name, Shape, Wanted

_DONE_REASONS = ("stop", "length", "load", "unload")


class _Function(Shape):
    """What a call names, and its arguments, which are an object and not JSON text."""

    name: Name
    arguments: JSONObject


class _Call(Shape):
    """A whole tool call."""

    function: _Function
    id: str | None = None


class _Message(Shape):
    """The content of a line of /api/chat."""

    role: Literal["assistant"]
    content: str
    thinking: str | None = None
    tool_calls: list[_Call] | None = None


class _Line(Shape, kw_only=True):
    """What the lines of both endpoints have."""

    model: str
    created_at: Wanted[str]
    done: bool
    done_reason: str | None = None
    prompt_eval_count: Count | None = None
    eval_count: Count | None = None
    total_duration: Count | None = None
    load_duration: Count | None = None
    prompt_eval_duration: Count | None = None
    eval_duration: Count | None = None


class _ChatLine(_Line):
    """A line of /api/chat."""

    message: _Message


class _GenerateLine(_Line):
    """A line of /api/generate."""

    response: str


class _Error(Shape):
    """The body of a failed request, or a line that reports a failure."""

    error: Name


class OllamaRules(Rules):
    """Lines have the shape of a whole reply, and the last is marked as done."""

    error_shape = _Error
    last_event = '"done": true'

    def reply(self, body: JSONObject) -> None:
        self.event(body, "")
        if body.get("done") is False:
            self.fault("done", "true in the last object", False)

    def event(self, payload: JSONObject, name: str | None) -> None:
        if "error" in payload:
            self.error(payload)
            return
        line = self.fit(payload, _GenerateLine if "response" in payload else _ChatLine)
        # The Go client reads this into a `time.Time`, and fails if it cannot.
        if "created_at" in line and not _is_timestamp(line["created_at"]):
            self.fault("created_at", "an RFC 3339 time", line["created_at"])
        for position, call in enumerate(line.get("message", {}).get("tool_calls", [])):
            self.call(f"message.tool_calls[{position}].id", call.get("id"))
        self.ended = line.get("done", False)
        # The official clients take any string here, or none.
        reason = line.get("done_reason", NOTHING)
        if self.ended and reason not in _DONE_REASONS:
            self.warn("done_reason", f"one of {', '.join(_DONE_REASONS)}", reason)


def _is_timestamp(text: str) -> bool:
    try:
        return datetime.datetime.fromisoformat(text).tzinfo is not None
    except ValueError:
        return False
