"""Lines of /api/chat and /api/generate to blocks.

A stream is one JSON object to a line, and an unstreamed reply is a single such object:

    {"message": {"thinking": "Hm"}, "done": false}
    {"message": {"content": "Hi"}, "done": false}
    {"message": {"content": ""}, "done": true, "done_reason": "stop", "eval_count": 2}

Nothing marks where a block starts, so one ends when content of another kind arrives. Each call
comes whole, with an object for its arguments. The last line may have content too. /api/generate
differs in having no `message`: its text is in `response`, beside `thinking`.
"""

from typing import Any

from msgspec import Struct

from ...assembly.drafts import Draft, ReasoningDraft, TextDraft
from ...json.codec import Schema, present
from ...model.blocks import Image, JSONObject
from ...model.message import StopReason
from ..reader import Reader, Reported, Unrecognised, stop_table

STOP_REASONS = stop_table(
    STOP="stop", LENGTH="length", REFUSAL="content_filter", INCOMPLETE="load unload incomplete"
)


class _Function(Struct, gc=False):
    """What a call names, and its arguments."""

    name: str | None = None
    arguments: Any = None


class _Call(Struct, gc=False):
    """A whole tool call, which may have no id."""

    function: _Function
    id: str | None = None


class _Message(Struct, gc=False):
    """The content of a line of /api/chat."""

    content: str | None = None
    thinking: str | None = None
    tool_calls: list[_Call] | None = None
    images: list[str] | None = None


class _Line(Struct, gc=False):
    """A line from either endpoint. Only the last has the counts and durations."""

    model: Any = None
    message: _Message | None = None
    response: str | None = None
    thinking: str | None = None
    image: str | None = None
    logprobs: list[JSONObject] | None = None
    done: bool | None = None
    done_reason: str | None = None
    prompt_eval_count: int | None = None
    prompt_eval_cached_count: int | None = None
    eval_count: int | None = None
    total_duration: Any = None
    load_duration: Any = None
    prompt_eval_duration: Any = None
    eval_duration: Any = None
    error: Any = None


_LINE = Schema(_Line)
_COUNTS = [name for name in _Line.__struct_fields__ if name.endswith(("_count", "_duration"))]


class OllamaReader(Reader):
    """Reads one response of `/api/chat` or `/api/generate`."""

    proof = '"done": true'

    @staticmethod
    def recognises(payload: JSONObject) -> bool:
        return isinstance(payload.get("done"), bool)

    def event(self, payload: bytes, name: bytes) -> None:
        out = self.out
        line = out.parse(_LINE, payload)
        if line.error:
            raise Reported({"error": line.error})
        if line.done is None and not self._is_own(line):
            raise Unrecognised
        if not out.started:
            out.start(None, line.model)
        message = line.message or _Message(line.response, line.thinking)
        draft: Draft | None = None
        if message.thinking:
            draft = out.flow(ReasoningDraft)
            out.append(draft, message.thinking)
        if message.content:
            draft = out.flow(TextDraft)
            out.append(draft, message.content)
        if line.logprobs:
            scored = draft or out.choice(0).flowing
            if scored is not None:
                out.attach(scored, logprobs=line.logprobs)
        if message.images:
            for data in message.images:
                out.add(Image(data=data))
        elif line.image:
            out.add(Image(data=line.image))
        for call in message.tool_calls or ():
            out.close(out.whole_call(call.id, call.function.name, call.function.arguments, 0))
        if line.done:
            self._ending(line)

    def _is_own(self, line: _Line) -> bool:
        """Whether a line that lacks `done` is Ollama's. Other dialects have a `message` too."""
        if line.message is None:
            return self.out.started and line.response is not None
        return self.out.started or bool(line.message.content)

    def _ending(self, line: _Line) -> None:
        out = self.out
        raw = line.done_reason or None  # older servers give none
        out.stop(raw, STOP_REASONS.get(raw or "stop", StopReason.OTHER))
        counts = {name: getattr(line, name) for name in _COUNTS}
        out.raw_usage(present(**counts))
        out.usage(line.prompt_eval_count, line.eval_count, line.prompt_eval_cached_count)
        out.finish()
