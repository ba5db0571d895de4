"""What a Converse server must send. The shapes are those of botocore's `bedrock-runtime` model."""

from typing import Any, Literal, TypeAlias

from ...model.blocks import JSONObject
from ..rules.base import Rules
from ..rules.shapes import Count, Name, Shape

_StopReason: TypeAlias = Literal[
    "end_turn", "tool_use", "max_tokens", "stop_sequence", "guardrail_intervened",
    "content_filtered", "malformed_model_output", "malformed_tool_use",
    "model_context_window_exceeded",
]  # fmt: skip
_WHOLE_ENDINGS = ("end_turn", "tool_use")


class _Camel(Shape, rename="camel"):
    """A shape whose fields are in camelCase on the wire."""


class _ToolUseStart(_Camel):
    """A call as its start event has it."""

    tool_use_id: Name
    name: Name
    type: str | None = None


class _ToolUse(_ToolUseStart, kw_only=True):
    """A whole call."""

    input: Any


class _ReasoningText(_Camel):
    """Reasoning that can be read."""

    text: str
    signature: str | None = None


class _Reasoning(_Camel):
    """A block of reasoning, which is text or else an opaque blob."""

    reasoning_text: _ReasoningText | None = None
    redacted_content: str | None = None


class _Block(_Camel):
    """A block of an unstreamed reply. Its key says what it is."""

    text: str | None = None
    tool_use: _ToolUse | None = None
    reasoning_content: _Reasoning | None = None


class _MessageStart(_Camel):
    """The payload of `messageStart`."""

    role: Literal["assistant"]


class _Message(_MessageStart):
    """The message in an unstreamed reply."""

    content: list[_Block]


class _Output(_Camel):
    """The object around that message."""

    message: _Message


class _Usage(_Camel):
    """The token counts."""

    input_tokens: Count
    output_tokens: Count
    total_tokens: Count
    cache_read_input_tokens: Count | None = None
    cache_write_input_tokens: Count | None = None


class _Metrics(_Camel):
    """How long the reply took."""

    latency_ms: Count


class _Metadata(_Camel):
    """The payload of `metadata`, which follows `messageStop`."""

    usage: _Usage
    metrics: _Metrics


class _Reply(_Metadata):
    """An unstreamed reply."""

    output: _Output
    stop_reason: _StopReason


class _Start(_Camel):
    """What `contentBlockStart` opens."""

    tool_use: _ToolUseStart | None = None


class _InputDelta(_Camel):
    """More of the JSON text of a call's input."""

    input: str


class _ReasoningDelta(_Camel):
    """More reasoning, or its signature or blob."""

    text: str | None = None
    signature: str | None = None
    redacted_content: str | None = None


class _Delta(_Camel):
    """What `contentBlockDelta` adds. Its key says what it is."""

    text: str | None = None
    tool_use: _InputDelta | None = None
    reasoning_content: _ReasoningDelta | None = None


class _BlockStop(_Camel):
    """The payload of `contentBlockStop`."""

    content_block_index: Count


class _BlockStart(_BlockStop):
    """The payload of `contentBlockStart`."""

    start: _Start


class _BlockDelta(_BlockStop):
    """The payload of `contentBlockDelta`."""

    delta: _Delta


class _MessageStop(_Camel):
    """The payload of `messageStop`."""

    stop_reason: _StopReason


class _Error(Shape):
    """The body of a failed request. The error's name is in a header."""

    message: str


_EVENTS = {
    "messageStart": _MessageStart,
    "contentBlockStart": _BlockStart,
    "contentBlockDelta": _BlockDelta,
    "contentBlockStop": _BlockStop,
    "messageStop": _MessageStop,
    "metadata": _Metadata,
}
_INDEX = "contentBlockIndex"


class BedrockRules(Rules):
    """`messageStart`, blocks, `messageStop` and `metadata`. Text needs no `contentBlockStart`."""

    error_shape = _Error
    last_event = "messageStop and metadata"
    stop_sequence_word = "stop_sequence"
    _stopped = False

    def reply(self, body: JSONObject) -> None:
        reply = self.fit(body, _Reply)
        content = reply.get("output", {}).get("message", {}).get("content", [])
        for position, block in enumerate(content):
            self._call(block, f"output.message.content[{position}]")
        self._stop(reply)
        self._usage(reply)

    def error(self, body: object) -> None:
        if isinstance(body, dict) and "Message" in body:  # AWS spells it both ways
            body = {"message": body["Message"]}
        super().error(body)

    def event(self, payload: JSONObject, name: str | None) -> None:
        if not name:
            self.fault("", "an :event-type header")
        if name not in _EVENTS:
            return
        event = self.fit(payload, _EVENTS[name])
        self.require_start(name, "messageStart")
        if self._stopped != (name == "metadata"):
            self.fault("", "metadata, and nothing else, after messageStop", name)
        if name == "messageStop":
            self._stop(event)
        elif name == "metadata":
            self._usage(event)
            self.ended = self._stopped
        elif _INDEX in event:
            self._block_event(name, event, payload)

    def _block_event(self, name: str, event: JSONObject, payload: JSONObject) -> None:
        """Check a block's start, delta or stop. A delta may be the first event of its block."""
        index, delta = event[_INDEX], event.get("delta", {})
        for field in event.keys() & {"start", "delta"}:
            if len(payload[field]) != 1:  # botocore raises on a union with any other number
                self.fault(field, "an object with exactly one member", payload[field])
        is_new = index >= self.blocks_started and index not in self.blocks
        if is_new or name == "contentBlockStart":
            self.start_block(_INDEX, index, event.get("start", {}))
            self._call(event.get("start", {}), "start")
        block = self.open_block(_INDEX, index)
        if block is None:
            return
        if "toolUse" in delta:
            if "toolUse" not in block.start:
                self.fault("delta.toolUse", "a contentBlockStart with the call's name before this")
            block.pieces.append(delta["toolUse"].get("input", ""))
        if name == "contentBlockStop":
            del self.blocks[index]
            if block.text:
                self.arguments("delta.toolUse.input", block.text)

    def _call(self, block: JSONObject, path: str) -> None:
        call = block.get("toolUse", {})
        if "toolUse" in block and call.get("type") != "server_tool_use":
            self.call(f"{path}.toolUse.toolUseId", call.get("toolUseId"))

    def _stop(self, ending: JSONObject) -> None:
        """Check the stop reason against the blocks that came before it."""
        self._stopped = True
        word = ending.get("stopReason", "")
        if word in _WHOLE_ENDINGS:
            self.require_blocks_ended("contentBlockStop")
        self.settle_arguments(was_cut=word not in _WHOLE_ENDINGS)
        self.stop_fits_calls("stopReason", word, calling="tool_use", plain="end_turn")

    def _usage(self, body: JSONObject) -> None:
        self.total(body.get("usage", {}), "usage", "totalTokens", "inputTokens", "outputTokens")
