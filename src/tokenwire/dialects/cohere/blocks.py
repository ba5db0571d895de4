"""Blocks as a Cohere assistant message, which requests and responses share."""

from collections.abc import Sequence

from ...json.codec import present
from ...model.blocks import Block, BrokenToolCall, JSONObject, Reasoning, Refusal, Text, ToolCall
from ..openai_forms import arguments_text

PLAN: JSONObject = {"field": "tool_plan"}
"""The `extra` of reasoning that came as a tool plan: what older models say before their calls."""

CITATION = "citation"
"""The `Opaque` type of a citation in reasoning, which has no field for one."""


def is_plan(block: Block) -> bool:
    """Whether a block is reasoning that came as a tool plan."""
    return isinstance(block, Reasoning) and block.extra == PLAN


def content_json(block: Text | Refusal | Reasoning) -> JSONObject:
    """One item of a message's `content`."""
    kind = "thinking" if isinstance(block, Reasoning) else "text"
    return {"type": kind, kind: block.text}


def call_json(call: ToolCall | BrokenToolCall, arguments: str) -> JSONObject:
    """One item of a message's `tool_calls`, with this text for its arguments."""
    function = {"name": call.name, "arguments": arguments}
    return {"id": call.id, "type": "function", "function": function}


def message_json(blocks: Sequence[Block]) -> JSONObject:
    """An assistant message that holds these blocks, less any that have no form here."""
    plan, content, calls = [], [], []
    for block in blocks:
        if isinstance(block, (ToolCall, BrokenToolCall)):
            calls.append(call_json(block, arguments_text(block)))
        elif isinstance(block, Reasoning) and is_plan(block):
            plan.append(block.text)
        elif isinstance(block, (Text, Refusal, Reasoning)) and block.text:
            content.append(content_json(block))
    return present(
        role="assistant",
        tool_plan="".join(plan) or None,
        content=content or None,
        tool_calls=calls or None,
    )
