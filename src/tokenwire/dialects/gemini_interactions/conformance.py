"""What an Interactions server must send. The shapes are those of `google.genai.interactions`."""

from typing import Literal, TypeAlias

from ...model.blocks import JSONObject
from ..rules.base import Rules
from ..rules.shapes import Count, Name, Other, Shape, Tagged, shape

_Status: TypeAlias = Literal[
    "in_progress", "requires_action", "completed", "failed", "cancelled", "incomplete",
    "budget_exceeded", "queued", "idle", "requires_continuation",
]  # fmt: skip
_WHOLE_ENDINGS = ("completed", "requires_action")
_HOMES = {"text": "model_output", "thought_summary": "thought", "arguments_delta": "function_call"}
"""The step that each kind of delta belongs in."""


class _Text(Tagged, tag="text"):
    """Text, as a step's content or as a delta."""

    text: str


class _ModelOutput(Tagged, tag="model_output"):
    """A step of the answer."""

    content: list[_Text | Other] | None = None


class _Thought(Tagged, tag="thought"):
    """A step of reasoning."""

    summary: list[_Text | Other] | None = None
    signature: str | None = None


class _FunctionCall(Tagged, tag="function_call"):
    """A call for the client to run."""

    id: Name
    name: Name
    arguments: JSONObject


_Step: TypeAlias = _ModelOutput | _Thought | _FunctionCall | Other


class _SummaryDelta(Tagged, tag="thought_summary"):
    """More of a thought's summary."""

    content: _Text | Other | None = None


class _SignatureDelta(Tagged, tag="thought_signature"):
    """The signature of a thought."""

    signature: str | None = None


class _ArgumentsDelta(Tagged, tag="arguments_delta"):
    """More of the JSON text of a call's arguments."""

    arguments: str | None = None


class _Usage(Shape):
    """The token counts."""

    total_input_tokens: Count | None = None
    total_output_tokens: Count | None = None
    total_thought_tokens: Count | None = None
    total_cached_tokens: Count | None = None
    total_tokens: Count | None = None


class _Interaction(Shape):
    """A whole reply, or what the first and last events of a stream say about it."""

    status: _Status
    id: str | None = None
    model: str | None = None
    created: str | None = None
    steps: list[_Step] | None = None
    usage: _Usage | None = None


class _Problem(Shape):
    """What is under "error"."""

    message: str
    code: str | None = None


class _Event(Shape):
    """What every event has."""

    event_type: Name


_Delta: TypeAlias = _Text | _SummaryDelta | _SignatureDelta | _ArgumentsDelta | Other
_EVENTS = {
    "interaction.created": shape(_Event, interaction=_Interaction),
    "interaction.status_update": shape(_Event, interaction_id=str, status=_Status),
    "step.start": shape(_Event, index=Count, step=_Step),
    "step.delta": shape(_Event, index=Count, delta=_Delta),
    "step.stop": shape(_Event, index=Count),
    "interaction.completed": shape(_Event, interaction=_Interaction),
    "error": shape(_Event, error=_Problem),
}


class InteractionsRules(Rules):
    """`interaction.created`, steps, and `interaction.completed`, which may follow an error."""

    error_shape = shape(error=shape(message=str))
    last_event = "interaction.completed"

    def reply(self, body: JSONObject) -> None:
        interaction = self.fit(body, _Interaction)
        for position, step in enumerate(interaction.get("steps", [])):
            self._step(step, f"steps[{position}]")
        self._stop(interaction, "")

    def event(self, payload: JSONObject, name: str | None) -> None:
        event = self.fit(payload, _EVENTS.get(str(payload.get("event_type")), _Event))
        kind = event.get("event_type", "")
        self.named_as(name, kind, "warning")  # the official client goes by the JSON alone
        if kind == "error":
            self.has_failed = True
        elif kind in _EVENTS and not self.has_failed:
            self.require_start(kind, "interaction.created")
        if kind == "interaction.completed":
            self._stop(event.get("interaction", {}), "interaction.")
            self.ended = True
        elif kind == "step.start":
            self.start_block(
                "index", event.get("index", self.blocks_started), event.get("step", {})
            )
            self._step(event.get("step", {}), "step")
        elif kind in ("step.delta", "step.stop"):
            self._in_step(kind, event)

    def _step(self, step: JSONObject, path: str) -> None:
        if step.get("type") == "function_call":
            self.call(f"{path}.id", step.get("id"))

    def _in_step(self, kind: str, event: JSONObject) -> None:
        """Check that a delta or a stop belongs to an open step of the right type."""
        block = self.open_block("index", event.get("index"))
        if block is None:
            return
        delta = event.get("delta", {})
        home = _HOMES.get(delta.get("type", ""))
        if home and block.start.get("type", home) != home:
            self.fault("index", f"the index of a {home} step", event["index"])
        block.pieces.append(delta.get("arguments", ""))
        if kind == "step.stop":
            del self.blocks[event["index"]]
            if block.text:
                self.arguments("delta.arguments", block.text)

    def _stop(self, interaction: JSONObject, path: str) -> None:
        """Check the final status against the steps that came before it, and add up the usage."""
        word = interaction.get("status", "")
        if word in _WHOLE_ENDINGS:
            self.require_blocks_ended("step.stop")
        self.settle_arguments(was_cut=word not in _WHOLE_ENDINGS)
        self.stop_fits_calls(f"{path}status", word, calling="requires_action", plain="completed")
        parts = ("total_input_tokens", "total_output_tokens")
        self.total(interaction.get("usage", {}), f"{path}usage", "total_tokens", *parts)
