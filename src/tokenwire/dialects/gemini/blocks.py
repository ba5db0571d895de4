"""A model's blocks as Gemini parts, which requests and responses share."""

from ...json.codec import present
from ...model.blocks import (
    INVENTED_ID_PREFIX,
    Block,
    Image,
    JSONObject,
    Opaque,
    Reasoning,
    Refusal,
    Text,
    ToolCall,
)


def wire_id(call: ToolCall) -> str | None:
    """A call's id, unless we invented it. Without ids, calls and results pair by order."""
    return None if call.id.startswith(INVENTED_ID_PREFIX) else call.id


def part_json(block: Block) -> JSONObject | None:
    """A block as a part, or `None` if it has no such form."""
    part: JSONObject
    if isinstance(block, Refusal):
        return {"text": block.text}
    if isinstance(block, Text):
        part = {"text": block.text}
    elif isinstance(block, Reasoning):
        part = {"text": block.text, "thought": True}
    elif isinstance(block, ToolCall):
        part = {"functionCall": present(id=wire_id(block), name=block.name, args=block.arguments)}
    elif isinstance(block, Image) and block.data is not None:
        inline = {"mimeType": block.media_type or "image/png", "data": block.data}
        part = {"inlineData": inline, **(block.extra or {})}
    elif isinstance(block, Opaque) and block.type in block.data:
        part = dict(block.data)
    else:
        return None
    return part | present(thoughtSignature=block.signature)
