"""Blocks as fields of a Chat assistant message, which requests and responses share."""

from ...json.codec import present
from ...model.blocks import BrokenToolCall, JSONObject, Reasoning, ToolCall
from ..openai_forms import arguments_text


def call_json(call: ToolCall | BrokenToolCall) -> JSONObject:
    """A call as an entry of `tool_calls`. A signature goes where Gemini's endpoint puts it."""
    function = {"name": call.name, "arguments": arguments_text(call)}
    signed = _google(call.signature) if call.signature else None
    return present(id=call.id, type="function", function=function, extra_content=signed)


def reasoning_fields(block: Reasoning) -> JSONObject:
    """The field that a signature or a `reasoning_details` entry came in, with its value."""
    labels = dict(block.extra or {})
    home = labels.pop("field", None)
    if block.redacted and home:
        return {home: _google(block.signature) if home == "extra_content" else block.signature}
    if block.redacted:
        detail = {"type": "reasoning.encrypted", **labels, "data": block.signature}
    elif block.signature or "type" in labels:
        key = "summary" if labels.get("type") == "reasoning.summary" else "text"
        detail = {
            "type": "reasoning.text",
            **labels,
            key: block.text,
            **present(signature=block.signature),
        }
    else:
        return {}
    return {"reasoning_details": [detail]}


def _google(signature: str | None) -> JSONObject:
    return {"google": {"thought_signature": signature}}
