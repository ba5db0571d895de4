"""What a server of Cohere's v2 Chat must send. The shapes are those of the `cohere` package.

That package marks nearly every field as optional. A field is required here if it is the whole
point of its event, as the text is of a delta.
"""

from typing import Any, Literal, TypeAlias

from ...model.blocks import JSONObject
from ..rules.base import Rules
from ..rules.shapes import Count, Name, Other, Shape, Tagged, shape

_FinishReason: TypeAlias = Literal[
    "COMPLETE", "STOP_SEQUENCE", "MAX_TOKENS", "TOOL_CALL", "ERROR", "TIMEOUT"
]
_WHOLE_ENDINGS = ("COMPLETE", "TOOL_CALL")


class _Text(Tagged, tag="text"):
    """An item of the answer."""

    text: str


class _Thinking(Tagged, tag="thinking"):
    """An item of reasoning."""

    thinking: str


class _Function(Shape):
    """What a call names, and its arguments as JSON text."""

    name: Name
    arguments: str


class _Call(Shape):
    """A tool call."""

    id: Name
    type: Literal["function"]
    function: _Function


class _Message(Shape):
    """The message in an unstreamed reply."""

    role: Literal["assistant"]
    content: list[_Text | _Thinking | Other] | None = None
    tool_plan: str | None = None
    tool_calls: list[_Call] | None = None
    citations: list[JSONObject] | None = None


class _Tokens(Shape):
    """A pair of counts, which need not be written as integers."""

    input_tokens: float | None = None
    output_tokens: float | None = None


class _Usage(Shape):
    """The tokens that were used, and those that were billed."""

    tokens: _Tokens | None = None
    billed_units: _Tokens | None = None


class _Ending(Shape):
    """The fields that say how a message ended."""

    finish_reason: _FinishReason
    usage: _Usage | None = None
    error: str | None = None


class _Piece(Shape):
    """More text or thinking."""

    text: str | None = None
    thinking: str | None = None


class _Reply(_Ending, kw_only=True):
    """An unstreamed reply."""

    id: Name
    message: _Message


class _Event(Shape):
    """What every event has."""

    type: Name


class _Indexed(_Event):
    """An event about one item of content, or one call."""

    index: Count


def _adding(base: type[Shape], **fields: Any) -> Any:
    """The shape of an event that has these fields under `delta.message`."""
    return shape(base, delta=shape(message=shape(**fields)))


_EVENTS = {
    "message-start": shape(_Event, id=Name),
    "content-start": _adding(_Indexed, content=_Text | _Thinking | Other),
    "content-delta": _adding(_Indexed, content=_Piece),
    "content-end": _Indexed,
    "tool-plan-delta": _adding(_Event, tool_plan=str),
    "tool-call-start": _adding(_Indexed, tool_calls=_Call),
    "tool-call-delta": _adding(_Indexed, tool_calls=shape(function=shape(arguments=str))),
    "tool-call-end": _Indexed,
    "citation-start": _adding(_Indexed, citations=JSONObject),
    "citation-end": _Indexed,
    "message-end": shape(_Event, delta=_Ending),
}
_CALL = "delta.message.tool_calls"


class CohereRules(Rules):
    """`message-start`, content and calls, and `message-end`. The blocks here are the calls."""

    error_shape = shape(message=str)
    last_event = "message-end"
    stop_sequence_word = "STOP_SEQUENCE"
    _has_content = False

    def reply(self, body: JSONObject) -> None:
        reply = self.fit(body, _Reply)
        for position, call in enumerate(reply.get("message", {}).get("tool_calls", [])):
            path = f"message.tool_calls[{position}]"
            self.call(f"{path}.id", call.get("id"))
            if "arguments" in call.get("function", {}):
                self.arguments(f"{path}.function.arguments", call["function"]["arguments"])
        self._stop(reply, "finish_reason")

    def event(self, payload: JSONObject, name: str | None) -> None:
        event = self.fit(payload, _EVENTS.get(str(payload.get("type")), _Event))
        kind = event.get("type", "")
        self.named_as(name, kind, "warning")  # the official client goes by the JSON alone
        if kind not in _EVENTS:
            return
        self.require_start(kind, "message-start")
        if kind == "message-end":
            self._stop(event.get("delta", {}), "delta.finish_reason")
            self.ended = True
        elif kind.startswith("tool-call-"):
            self._call_event(kind, event)
        elif kind.startswith("content-"):
            # Cohere gives the thinking and the answer one index, so there is none to hold it to.
            self._has_content |= kind == "content-start"
            if not self._has_content:
                self.fault("", "content-start before this")

    def _call_event(self, kind: str, event: JSONObject) -> None:
        call = event.get("delta", {}).get("message", {}).get("tool_calls", {})
        index = event.get("index")
        if kind == "tool-call-start" and index is not None:
            self.start_block("index", index, call)
            self.call(f"{_CALL}.id", call.get("id"))
        block = self.open_block("index", index)
        if block is None:
            return
        block.pieces.append(call.get("function", {}).get("arguments", ""))
        if kind == "tool-call-end":
            del self.blocks[event["index"]]
            if block.text:  # Cohere sends none for a tool that takes none
                self.arguments(f"{_CALL}.function.arguments", block.text)

    def _stop(self, ending: JSONObject, field: str) -> None:
        """Check the finish reason against the calls that came before it."""
        word = ending.get("finish_reason", "")
        if word in _WHOLE_ENDINGS:
            self.require_blocks_ended("tool-call-end")
        self.settle_arguments(was_cut=word not in _WHOLE_ENDINGS)
        self.stop_fits_calls(field, word, calling="TOOL_CALL", plain="COMPLETE")
