"""Blocks as steps and their content, and back, which requests and responses share."""

from collections.abc import Iterable

from ...json.codec import present
from ...model.blocks import Block, Image, JSONObject, Opaque, Reasoning, Refusal, Text, ToolCall

MEDIA = ("image", "audio", "video", "document")
"""The types of content other than text. Any other `Opaque` is a whole step."""

IN_THOUGHT: JSONObject = {"thought": True}
"""The `extra` of media that came in the summary of a thought, and is no part of the answer."""


def media_block(content: JSONObject) -> Image | Opaque:
    """A model's content that is not text."""
    data, uri, media_type = content.get("data"), content.get("uri"), content.get("mime_type")
    is_image = content.get("type") == "image" and bool(data or uri)
    if is_image and all(value is None or type(value) is str for value in (data, uri, media_type)):
        return Image(data=data, url=uri, media_type=media_type)
    return Opaque(str(content.get("type")), content)


def media_json(kind: str, data: str | None, uri: str | None, media_type: str | None) -> JSONObject:
    """Content that is not text: its data, or else where to fetch it."""
    return present(type=kind, data=data, uri=None if data else uri, mime_type=media_type)


def step_json(block: Block) -> JSONObject | None:
    """A step that holds only this block. `None` for a block that has no such form."""
    if isinstance(block, Reasoning):
        summary = [{"type": "text", "text": block.text}] if block.text else None
        return present(type="thought", signature=block.signature, summary=summary)
    if isinstance(block, ToolCall):
        call = {"id": block.id, "name": block.name, "arguments": block.arguments}
        return present(type="function_call", **call, signature=block.signature)
    content = _content_json(block)
    if content is not None and block.extra == IN_THOUGHT:
        return {"type": "thought", "summary": [content]}
    if content is not None:
        return {"type": "model_output", "content": [content]}
    if isinstance(block, Opaque) and block.data.get("type") == block.type:
        return block.data | present(signature=block.signature)
    return None


def steps_json(blocks: Iterable[Block]) -> list[JSONObject]:
    """The steps of a model's turn. Output that nothing divides shares one step."""
    steps: list[JSONObject] = []
    for step in filter(None, map(step_json, blocks)):
        if steps and steps[-1]["type"] == step["type"] == "model_output":
            steps[-1]["content"] += step["content"]
        else:
            steps.append(step)
    return steps


def _content_json(block: Block) -> JSONObject | None:
    if isinstance(block, Text):
        return present(type="text", text=block.text, annotations=block.citations or None)
    if isinstance(block, Refusal):
        return {"type": "text", "text": block.text}
    if isinstance(block, Image):
        return media_json("image", block.data, block.url, block.media_type)
    return block.data if isinstance(block, Opaque) and block.type in MEDIA else None
