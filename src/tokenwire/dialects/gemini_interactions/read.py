"""Interactions events and replies to blocks.

A reply is a list of steps, and a stream sends each under its index:

    interaction.created
    step.start, step.delta..., step.stop       for each step
    interaction.completed                      whose status says how it ended

A `thought` step becomes `Reasoning`, a `function_call` a call, and a `model_output` a block for
each piece of its content. Any other step is a tool that the server ran, and is kept as it came. A
start may hold any part of its step, so an unstreamed step is read as a start with no deltas.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import attrs
from msgspec import Struct

from ...assembly.drafts import CallDraft, Draft, OpaqueDraft, ReasoningDraft, TextDraft
from ...json.codec import Schema
from ...model.blocks import Block, JSONObject, Opaque
from ...model.message import StopReason
from ..indexed import IndexedReader
from ..reader import Reported, Unrecognised, count, stop_table, total
from .blocks import IN_THOUGHT, MEDIA, media_block

T = TypeVar("T")

STOP_REASONS = stop_table(
    STOP="completed",
    TOOL_CALLS="requires_action",
    LENGTH="incomplete budget_exceeded",
    # The last two are from a background interaction, whose first reply has no answer yet.
    INCOMPLETE="requires_continuation cancelled in_progress queued",
)
FAILED = "failed"
"""The status that reports a failure."""

_EVENTS = (
    *("interaction.created", "interaction.status_update", "interaction.completed"),
    *("step.start", "step.delta", "step.stop"),
)


class _Interaction(Struct, gc=False):
    """A whole reply, or what the first and last events of a stream say about it."""

    id: Any = None
    model: Any = None
    status: str | None = None
    steps: list[JSONObject] | None = None
    outputs: list[JSONObject] | None = None
    usage: JSONObject | None = None
    continuation_token: str | None = None
    errors: Any = None
    error: Any = None


class _Metadata(Struct, gc=False):
    """The running counts that may come beside a delta."""

    total_usage: JSONObject | None = None


class _Frame(_Interaction, gc=False):
    """Any event or reply. One shape holds them all, so that a frame is parsed only once."""

    event_type: str | None = None
    index: int = 0
    interaction: _Interaction | None = None
    step: JSONObject | None = None
    delta: JSONObject | None = None
    metadata: _Metadata | None = None
    object: Any = None


_FRAME = Schema(_Frame)


class _ServerStep(OpaqueDraft):
    """A tool that the server ran. Its `result`, a text or a list, may come in pieces."""

    text_key = "result"
    is_json = False

    def block(self, cut: bool, max_depth: int, note: Callable[[str], None]) -> Block:
        block = super().block(cut, max_depth, note)
        if isinstance(block, Opaque) and isinstance(block.data.get("result"), list):
            block.data["result"] = list(block.data["result"])  # the draft's own may yet grow
        return block


class InteractionsReader(IndexedReader):
    """Reads one response of `/interactions`."""

    proof = "interaction.completed"
    own_names = (b"interaction", b"step")

    @staticmethod
    def recognises(payload: JSONObject) -> bool:
        is_reply = payload.get("object") == "interaction" or {"status", "steps"} <= payload.keys()
        return is_reply or payload.get("event_type") in _EVENTS

    def event(self, payload: bytes, name: bytes) -> None:
        out = self.out
        frame = out.parse(_FRAME, payload)
        kind = frame.event_type or name.decode("latin-1")
        if kind == "step.delta" and frame.delta is not None:
            self._delta(frame.index, frame.delta)
            if frame.metadata is not None:
                self._count_usage(frame.metadata.total_usage)
        elif kind == "step.start" and frame.step is not None:
            self._start_step(frame.index, frame.step)
        elif kind == "step.stop":
            self.close(frame.index)
            if frame.usage:
                self._count_usage(frame.usage)
        elif kind == "interaction.created" and frame.interaction is not None:
            self.begin_message()
            out.start(frame.interaction.id, frame.interaction.model)
        elif kind == "interaction.status_update":
            self._count_usage(frame.usage)
        elif kind == "interaction.completed" and frame.interaction is not None:
            self._ending(frame.interaction)
            out.finish()
        elif kind == "error":
            raise Reported({"error": frame.error or "the interaction failed"})
        elif kind in _EVENTS:
            raise out.malformed(f"is a {kind} that lacks its content")
        elif not kind and not out.started and _is_reply(frame):
            self._ending(frame)
            out.proven = True
        else:
            raise Unrecognised

    def _ending(self, interaction: _Interaction) -> None:
        """Read an unstreamed reply, or the one in `interaction.completed`."""
        out = self.out
        if out.started:
            out.identify(interaction.id, interaction.model)
        else:
            out.start(interaction.id, interaction.model)
        if not out.choice(0).count:  # otherwise they only repeat what was streamed
            self._whole_steps(_own_steps(interaction))
        self._count_usage(interaction.usage)
        status = interaction.status
        if status == FAILED or interaction.error:
            error = interaction.error or interaction.errors or "the interaction failed"
            raise Reported({"error": error})
        if interaction.continuation_token:
            out.describe("continuation_token", interaction.continuation_token)
        out.stop(status, STOP_REASONS.get(status or "", StopReason.OTHER))

    def _whole_steps(self, steps: list[JSONObject]) -> None:
        """Read steps that were not streamed."""
        answered = set()
        for step in steps:
            if step.get("type") == "function_result":
                answered.add(self._field(step, "call_id", str))
        for index, step in enumerate(steps):
            is_call = step.get("type") == "function_call"
            if is_call and self._field(step, "id", str) in answered:
                self._keep_step(index, "function_call", step)  # it must not be run again
            else:
                self._start_step(index, step)
            self.close(index)

    def _start_step(self, index: int, step: JSONObject) -> None:
        self.close(index)
        kind = self._field(step, "type", str)
        if kind == "model_output":
            for content in self._objects(step, "content"):
                self.close(index)
                self._output(index, content)
            if step.get("error"):
                raise Reported({"error": step["error"]})
        elif kind == "thought":
            for content in self._objects(step, "summary"):
                self._summary(index, content)
            self._sign(index, step)
        elif kind == "function_call":
            id, name = self._field(step, "id", str), self._field(step, "name", str)
            self.begin_call(index, id, name, step.get("arguments"))
            self._sign(index, step)
        else:
            self._keep_step(index, kind, step)

    def _keep_step(self, index: int, kind: str, step: JSONObject) -> None:
        """Open a block that keeps a step in the vendor's own shape."""
        self.open[index] = draft = self.out.open_opaque(_ServerStep, kind, {})
        self._merge(draft, step)
        self._sign(index, step)

    def _delta(self, index: int, delta: JSONObject) -> None:
        kind = delta.get("type")
        draft = self.open.get(index)
        if kind == "text" or kind in MEDIA:
            self._output(index, delta)
        elif kind == "arguments_delta" and not isinstance(draft, _ServerStep):
            self.add_input(index, delta.get("arguments"))
        elif kind == "thought_summary":
            content = self._field(delta, "content", dict)
            if content:
                self._summary(index, content)
        elif kind == "thought_signature":
            self._sign(index, delta)
        elif kind == "text_annotation_delta":
            self._annotate(index, delta)
        elif isinstance(draft, _ServerStep) and kind == draft.type:
            self._merge(draft, delta)
            self._sign(index, delta)
        else:
            self.unknown_delta(index)

    def _output(self, index: int, content: JSONObject) -> None:
        """Read one piece of a `model_output`, which is text or media."""
        if content.get("type") == "text":
            self._add_text(index, TextDraft, content)
            if "annotations" in content:
                self._annotate(index, content)
            return
        if isinstance(self.open.get(index), CallDraft):
            raise self.out.malformed(f"has media for step {index}, which is a tool call")
        self.close(index)
        self.out.add(media_block(content))

    def _summary(self, index: int, content: JSONObject) -> None:
        """Read one piece of a thought's summary."""
        if content.get("type", "text") == "text":
            self._add_text(index, ReasoningDraft, content)
        else:
            self.out.add(attrs.evolve(media_block(content), extra=dict(IN_THOUGHT)))

    def _add_text(self, index: int, kind: type[Draft], content: JSONObject) -> None:
        text = content.get("text")
        if not isinstance(text, str):
            raise self.out.malformed("has content that lacks its text")
        if text:
            self.out.append(self._draft(index, kind), text)

    def _annotate(self, index: int, content: JSONObject) -> None:
        if content.get("annotations"):
            citations = self._objects(content, "annotations")
            self.out.attach(self._draft(index, TextDraft), citations=citations)

    def _sign(self, index: int, holder: JSONObject) -> None:
        """A start often has "" for a signature that a delta then brings."""
        signature = self._field(holder, "signature", str)
        if signature:
            draft = self.open.get(index)
            self.out.sign(draft or self.begin_text(index, ReasoningDraft), signature)

    def _draft(self, index: int, kind: type[Draft]) -> Draft:
        """A step's open block of this kind. It opens late, as a step may turn out to have none."""
        draft = self.open.get(index)
        return draft if type(draft) is kind else self.begin_text(index, kind)

    def _merge(self, draft: _ServerStep, fields: JSONObject) -> None:
        """Add to a server-run step. Its `result` grows, and any other field is replaced."""
        data = draft.data
        self.out.update(draft, data=data)  # which counts this frame against the limits
        self.out.progress()
        for key, value in fields.items():
            if key == "result" and isinstance(value, str):
                data[key] = ""
                self.out.append(draft, value)
            elif key == "result" and isinstance(value, list) and isinstance(data.get(key), list):
                data[key] += value
            elif key != "signature" and value is not None:
                data[key] = value

    def _count_usage(self, latest: JSONObject | None) -> None:
        if not latest:
            return
        usage = self.out.raw_usage(latest)
        # Thoughts are counted apart from the output, and server-run tools apart from the input.
        thoughts = count(usage, "total_thought_tokens")
        self.out.usage(
            total(count(usage, "total_input_tokens"), count(usage, "total_tool_use_tokens")),
            total(count(usage, "total_output_tokens"), thoughts),
            cache_read=count(usage, "total_cached_tokens"),
            reasoning=thoughts,
        )

    def _field(self, holder: JSONObject, key: str, kind: type[T]) -> T:
        """A field's value, which is empty if it is missing."""
        value = holder.get(key)
        if value is None:
            return kind()
        if not isinstance(value, kind):
            raise self.out.malformed(f"has a step whose {key} is of the wrong type")
        return value

    def _objects(self, holder: JSONObject, key: str) -> list[JSONObject]:
        """A field's list of objects, which is empty if it is missing."""
        items = self._field(holder, key, list)
        for item in items:
            if not isinstance(item, dict):
                raise self.out.malformed(f"has a step whose {key} is not a list of objects")
        return items


def _is_reply(frame: _Frame) -> bool:
    """Other APIs' replies have a `status` too."""
    return frame.status is not None and (frame.object == "interaction" or frame.steps is not None)


def _own_steps(interaction: _Interaction) -> list[JSONObject]:
    """The model's own steps. An interaction that is fetched again begins with what was sent."""
    steps = interaction.steps or [_as_step(output) for output in interaction.outputs or ()]
    inputs = [place for place, step in enumerate(steps) if step.get("type") == "user_input"]
    return steps[inputs[-1] + 1 :] if inputs else steps


def _as_step(output: JSONObject) -> JSONObject:
    """Lyria's replies have `outputs` in place of `steps`, where content has no step around it."""
    if output.get("type") in ("text", *MEDIA):
        return {"type": "model_output", "content": [output]}
    return output
