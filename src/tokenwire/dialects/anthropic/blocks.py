"""An assistant's blocks in Anthropic's JSON, which requests and responses share."""

from ...model.blocks import Block, JSONObject, Opaque, Reasoning, Refusal, Text, ToolCall

UNSIGNED = "dW5zaWduZWQ="
"""Written for reasoning with no signature, and read as none. It is "unsigned" in base64.

With an empty signature, some clients drop the block, and another shows it as the answer.
"""


def block_json(block: Block) -> JSONObject | None:
    """A block as an entry of `content`, or `None` if it has no such form."""
    if isinstance(block, Text):
        text: JSONObject = {"type": "text", "text": block.text}
        if block.citations:
            text["citations"] = block.citations
        return text | block.extra if block.extra else text
    if isinstance(block, ToolCall):
        call = {"type": "tool_use", "id": block.id, "name": block.name, "input": block.arguments}
        return call | block.extra if block.extra else call
    if isinstance(block, Reasoning):
        if block.redacted:
            return {"type": "redacted_thinking", "data": block.signature}
        return {"type": "thinking", "thinking": block.text, "signature": block.signature or ""}
    if isinstance(block, Refusal):
        return {"type": "text", "text": block.text}
    return dict(block.data) if isinstance(block, Opaque) and "type" in block.data else None
