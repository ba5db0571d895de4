"""What a Messages server must send. The shapes are those of `anthropic.types`, with its betas."""

from typing import Literal, TypeAlias

from ...model.blocks import JSONObject
from ..rules.base import Rules
from ..rules.departures import NOTHING
from ..rules.shapes import Count, Name, Other, Shape, Tagged, Wanted

_StopReason: TypeAlias = Literal[
    "end_turn", "max_tokens", "stop_sequence", "tool_use", "pause_turn", "refusal", "compaction",
    "model_context_window_exceeded", "schema_enforcement_failed", "server_timeout",
]  # fmt: skip
_ErrorType: TypeAlias = Literal[
    "invalid_request_error", "authentication_error", "billing_error", "permission_error",
    "not_found_error", "request_too_large", "rate_limit_error", "timeout_error", "api_error",
    "overloaded_error",
]  # fmt: skip
_WHOLE_ENDINGS = ("end_turn", "tool_use")
_DELTAS_OF = {
    "text": ("text_delta", "citations_delta"),
    "thinking": ("thinking_delta", "signature_delta"),
    "tool_use": ("input_json_delta",),
}


class _Text(Tagged, tag="text"):
    """A block of the answer."""

    text: str
    citations: list[JSONObject] | None = None


class _Thinking(Tagged, tag="thinking"):
    """A block of reasoning, which needs its signature to be sent back."""

    thinking: str
    signature: Wanted[str]


class _RedactedThinking(Tagged, tag="redacted_thinking"):
    """A block of reasoning that is only an opaque blob."""

    data: str


class _ToolUse(Tagged, tag="tool_use"):
    """A call for the client to run."""

    id: Name
    name: Name
    input: JSONObject


_Block: TypeAlias = _Text | _Thinking | _RedactedThinking | _ToolUse | Other


class _UsageSoFar(Shape):
    """The counts in `message_delta`, which need not repeat the input's."""

    output_tokens: Count
    input_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None


class _Usage(_UsageSoFar):
    """The counts in a message."""

    input_tokens: Count


class _Ending(Shape, kw_only=True):
    """How a message ended, which `message_start` does not yet know."""

    stop_reason: _StopReason | None = None
    stop_sequence: str | None = None


class _Message(_Ending):
    """An unstreamed reply, or the beginning of one in `message_start`."""

    id: Name
    type: Literal["message"]
    role: Literal["assistant"]
    model: str
    content: list[_Block]
    usage: _Usage


class _TextDelta(Tagged, tag="text_delta"):
    """More of a `text` block."""

    text: str


class _ThinkingDelta(Tagged, tag="thinking_delta"):
    """More of a `thinking` block."""

    thinking: str


class _SignatureDelta(Tagged, tag="signature_delta"):
    """The signature of a `thinking` block."""

    signature: str


class _InputDelta(Tagged, tag="input_json_delta"):
    """More of the JSON text of a call's input."""

    partial_json: str


class _MessageStart(Tagged, tag="message_start"):
    """The first event of a stream."""

    message: _Message


class _BlockStart(Tagged, tag="content_block_start"):
    """The event that opens a block."""

    index: Count
    content_block: _Block


class _BlockDelta(Tagged, tag="content_block_delta"):
    """An event that adds to an open block."""

    index: Count
    delta: _TextDelta | _ThinkingDelta | _SignatureDelta | _InputDelta | Other


class _BlockStop(Tagged, tag="content_block_stop"):
    """The event that closes a block."""

    index: Count


class _MessageDelta(Tagged, tag="message_delta"):
    """The event with the stop reason and the final counts."""

    delta: _Ending
    usage: _UsageSoFar


class _Problem(Shape):
    """What is under "error"."""

    type: _ErrorType
    message: str


class _Error(Shape):
    """The body of a failed request, or an `error` event."""

    type: Literal["error"]
    error: _Problem


_Event: TypeAlias = _MessageStart | _BlockStart | _BlockDelta | _BlockStop | _MessageDelta | Other


class AnthropicRules(Rules):
    """`message_start`, blocks one at a time, `message_delta`, and `message_stop`."""

    error_shape = _Error
    last_event = "message_stop"
    stop_sequence_word = "stop_sequence"
    _stopped = False
    _input_tokens: int | None = None
    """As `message_start` gave them, until a server's own tool gives a reason for them to grow."""

    def reply(self, body: JSONObject) -> None:
        message = self.fit(body, _Message)
        for position, block in enumerate(message.get("content", [])):
            self._whole_block(block, f"content[{position}]")
        if body.get("stop_reason") is None:
            self.fault("stop_reason", "a stop reason", body.get("stop_reason", NOTHING))
        self._stop(message, "")

    def event(self, payload: JSONObject, name: str | None) -> None:
        event = self.fit(payload, _Event)
        kind = event.get("type", "")
        self.named_as(name, kind, "fault")  # the official client drops an event with no name
        if kind == "error":
            self.error(payload)
        elif kind.startswith(("content_block_", "message_")):
            self.require_start(kind, "message_start")
            if kind.startswith("content_block_"):
                self._block_event(kind, event)
            else:
                self._message_event(kind, event)

    def _start(self, message: JSONObject) -> None:
        self._input_tokens = message.get("usage", {}).get("input_tokens")
        for position, block in enumerate(message.get("content", [])):
            self._whole_block(block, f"message.content[{position}]")
            self.blocks_started += 1
        self._stop(message, "message.")

    def _block_event(self, kind: str, event: JSONObject) -> None:
        """Check that a block is opened once, has deltas of its own type, and closes whole."""
        if self._stopped:
            self.fault("type", "no content after the stop reason", kind)
        if kind == "content_block_start":
            start = event.get("content_block", {})
            self.require_blocks_ended("content_block_stop")
            self.start_block("index", event.get("index", self.blocks_started), start)
            if start.get("type") == "tool_use":
                self.call("content_block.id", start.get("id"))
            elif start.get("type") not in _DELTAS_OF:
                self._input_tokens = None
            return
        block = self.open_block("index", event.get("index"))
        if block is None:
            return
        delta, allowed = event.get("delta", {}), _DELTAS_OF.get(block.start.get("type", ""))
        if allowed and delta and delta["type"] not in allowed:
            self.fault("delta.type", f"{' or '.join(allowed)} in this block", delta["type"])
        block.pieces.append(delta.get("partial_json") or delta.get("signature", ""))
        if kind == "content_block_stop":
            del self.blocks[event["index"]]
            if block.start.get("type") == "tool_use" and block.text:
                self.arguments("delta.partial_json", block.text)
            elif block.start.get("type") == "thinking":
                self._signed("", block.text or block.start.get("signature", ""))

    def _message_event(self, kind: str, event: JSONObject) -> None:
        if kind == "message_start":
            self._start(event.get("message", {}))
        elif kind == "message_stop":
            if not self._stopped:
                self.fault("", "a message_delta with a stop_reason before this")
            self.ended = True
        elif kind == "message_delta":
            delta = event.get("delta", {})
            if delta.get("stop_reason") in _WHOLE_ENDINGS:
                self.require_blocks_ended("content_block_stop")
            self._stop(delta, "delta.")
            counted = event.get("usage", {}).get("input_tokens")
            if counted is not None and self._input_tokens not in (None, 0, counted):
                self.warn("usage.input_tokens", "the count that message_start gave", counted)

    def _whole_block(self, block: JSONObject, path: str) -> None:
        if block.get("type") == "tool_use":
            self.call(f"{path}.id", block.get("id"))
        elif "signature" in block:
            self._signed(f"{path}.signature", block["signature"])

    def _signed(self, field: str, signature: str) -> None:
        """Warn if a thinking block's signature is empty."""
        if not signature:
            self.warn(field, "a signature, without which clients do not send thinking back", "")

    def _stop(self, ending: JSONObject, path: str) -> None:
        """Check the stop reason, if there is one, against the calls that came before it."""
        word = ending.get("stop_reason")
        if word is None:
            return
        self._stopped = True
        self.settle_arguments(was_cut=word not in _WHOLE_ENDINGS)
        self.stop_fits_calls(f"{path}stop_reason", word, calling="tool_use", plain="end_turn")
        if word == "stop_sequence" and "stop_sequence" not in ending:
            self.warn(f"{path}stop_sequence", "the sequence that was met")
