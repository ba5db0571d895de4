"""Blocks as an Ollama assistant message, which requests and responses share."""

from collections.abc import Sequence

from ...json.codec import present
from ...model.blocks import Block, JSONObject, Reasoning, Refusal, Text, ToolCall


def message_json(blocks: Sequence[Block]) -> JSONObject:
    calls = [
        {"id": block.id, "function": {"name": block.name, "arguments": block.arguments}}
        for block in blocks
        if isinstance(block, ToolCall)
    ]
    return present(
        role="assistant",
        content="".join([block.text for block in blocks if isinstance(block, (Text, Refusal))]),
        thinking="".join([block.text for block in blocks if isinstance(block, Reasoning)]) or None,
        tool_calls=calls or None,
    )
