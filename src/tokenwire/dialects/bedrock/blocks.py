"""An assistant's blocks in Converse's JSON, which requests and responses share."""

from ...json.codec import present
from ...model.blocks import Block, JSONObject, Opaque, Reasoning, Refusal, Text, ToolCall


def block_json(block: Block) -> JSONObject | None:
    """A block as an entry of `content`, or `None` if it has no such form."""
    if isinstance(block, (Text, Refusal)):
        return {"text": block.text}
    if isinstance(block, ToolCall):
        return {"toolUse": {"toolUseId": block.id, "name": block.name, "input": block.arguments}}
    if isinstance(block, Reasoning):
        if block.redacted:
            return {"reasoningContent": {"redactedContent": block.signature}}
        thought = present(text=block.text, signature=block.signature)
        return {"reasoningContent": {"reasoningText": thought}}
    if isinstance(block, Opaque) and block.type in ("toolUse", "toolResult"):
        return {block.type: block.data}
    return None
