"""Converse bodies to requests."""

from collections.abc import Callable
from typing import Literal, TypeVar

import attrs

from ...json.codec import dumps, loads
from ...json.repair import BadJSON, mend_surrogates
from ...model.blocks import (
    Block,
    CacheLife,
    Content,
    Image,
    JSONObject,
    Opaque,
    Part,
    Reasoning,
    Resource,
    Text,
    ToolCall,
)
from ...model.errors import RequestError
from ...model.limits import DEFAULT_LIMITS
from ...model.message import Message, Origin
from ...model.request import (
    ForceTool,
    JSONOutput,
    Request,
    SystemMessage,
    Thinking,
    Tool,
    ToolChoice,
    ToolResult,
    Turn,
    UserMessage,
    VendorTool,
)
from ..requests.claude import take_betas, take_thinking
from ..requests.parsing import Fields, take_effort
from .request import DOCUMENT_FORMATS, IMAGE_FORMATS, VIDEO_FORMATS

T = TypeVar("T")

_TEXT_FORMATS = {"text/plain": "txt", "text/markdown": "md", "text/csv": "csv", "text/html": "html"}
_MEDIA_TYPES = {
    kind: {name: media_type for media_type, name in formats.items()}
    for kind, formats in (
        ("image", IMAGE_FORMATS),
        ("video", VIDEO_FORMATS),
        ("document", DOCUMENT_FORMATS | _TEXT_FORMATS),
    )
}
_MODEL_FIELDS = "additionalModelRequestFields"


def parse(data: JSONObject, origin: Origin) -> Request:
    """The request in a body. Raises `RequestError` for one that is not well formed."""
    body = Fields(data, "body")
    inference, tool_config = body.inner("inferenceConfig"), body.inner("toolConfig")
    output_config, model_fields = body.inner("outputConfig"), body.inner(_MODEL_FIELDS)
    messages = body.each("messages", required=True)
    request = Request(
        system=_with_cache_marks(body.each("system"), _system_text) or None,
        messages=[turn for message in messages for turn in _turns(message, origin)],
        tools=_with_cache_marks(tool_config.each("tools"), lambda tool: _tool(tool, origin)),
        tool_choice=_tool_choice(tool_config.inner("toolChoice"), model_fields),
        max_tokens=inference.take("maxTokens", int),
        temperature=inference.take("temperature", float),
        top_p=inference.take("topP", float),
        top_k=_top_k(model_fields),
        stop=inference.take("stopSequences", list[str], ()),
        output=_output(output_config),
        thinking=_thinking(model_fields) or take_effort(output_config, "effort"),
        vendor_headers=take_betas(model_fields),
        streamed=False,  # only the path can ask for a stream
        origin=origin,
    )
    body.keep("inferenceConfig", inference.rest())
    body.keep("outputConfig", output_config.rest())
    body.keep(_MODEL_FIELDS, model_fields.rest())
    return attrs.evolve(request, extra=body.rest())


def _with_cache_marks(blocks: list[Fields], read: Callable[[Fields], T]) -> list[T]:
    """Read each block. A cache point is a block of its own, and marks the one before it."""
    found: list[T] = []
    for block in blocks:
        if block.peek("cachePoint") is None:
            found.append(read(block))
            continue
        life: CacheLife = "long" if block.inner("cachePoint").peek("ttl") == "1h" else "short"
        last = found[-1] if found else None
        if isinstance(last, Part):
            found[-1] = attrs.evolve(last, cache=life)
    return found


def _top_k(model_fields: Fields) -> int | None:
    nova = model_fields.inner("inferenceConfig")
    top_k: int | None = model_fields.take("top_k", int, nova.take("topK", int))
    model_fields.keep("inferenceConfig", nova.rest())
    return top_k


def _thinking(model_fields: Fields) -> Thinking | None:
    """Each family of models has its own fields for this."""
    claude = model_fields.inner("output_config")
    thinking = take_thinking(model_fields, claude)
    model_fields.keep("output_config", claude.rest())
    nova = model_fields.inner("reasoningConfig")
    if nova.peek("type") == "enabled":
        return take_effort(nova, "maxReasoningEffort") or "on"
    if nova.peek("type") == "disabled":
        return "off"
    for key in ("reasoning_effort", "reasoning_config"):
        thinking = thinking or take_effort(model_fields, key)
    return thinking


def _output(config: Fields) -> JSONOutput | None:
    if config.peek("textFormat") is None:
        return None
    details = config.inner("textFormat").inner("structure").inner("jsonSchema")
    text = mend_surrogates(details.need("schema", str))
    try:
        schema = loads(text.encode(), DEFAULT_LIMITS.max_depth)[0]
    except BadJSON as fault:
        raise RequestError(f"{details.place}.schema is not valid JSON: {fault}") from None
    return JSONOutput(
        Fields(schema, f"{details.place}.schema").original,
        name=details.take("name", str, "output"),
        description=details.take("description", str),
    )


def _tool(tool: Fields, origin: Origin) -> Tool | VendorTool:
    if tool.peek("toolSpec") is None:
        return VendorTool(origin.dialect, tool.original)
    spec = tool.inner("toolSpec")
    return Tool(
        spec.need("name", str),
        spec.take("description", str, ""),
        spec.inner("inputSchema").need("json", dict),
        strict=spec.take("strict", bool),
        origin=origin,
    )


def _tool_choice(choice: Fields, model_fields: Fields) -> ToolChoice | None:
    if model_fields.peek("tool_choice") == {"type": "none"}:  # Converse has no word for it
        model_fields.discard("tool_choice")
        return "none"
    if choice.peek("tool") is not None:
        return ForceTool(choice.inner("tool").need("name", str))
    if choice.peek("any") is not None:
        return "required"
    return None if choice.peek("auto") is None else "auto"


def _turns(message: Fields, origin: Origin) -> list[Turn]:
    """The turns in one message. Each tool result in a user's message is a turn of its own."""
    role = message.need("role", Literal["user", "assistant", "system"])
    blocks = message.each("content")
    if role == "assistant":
        return [Message(blocks=tuple(_with_cache_marks(blocks, _reply_block)), origin=origin)]
    if role == "system":
        return [SystemMessage(tuple(_with_cache_marks(blocks, _system_text)), origin=origin)]
    found = _with_cache_marks(blocks, lambda block: _user_block(block, origin))
    turns: list[Turn] = [result for result in found if isinstance(result, ToolResult)]
    parts = tuple([part for part in found if not isinstance(part, ToolResult)])
    if parts:
        turns.append(UserMessage(parts, origin=origin))
    return turns


def _kind(block: Fields) -> str:
    """A block is an object with one key, which says what it is."""
    keys = list(block.rest() or ())
    if len(keys) != 1:
        raise RequestError(f"{block.place} must have exactly one key")
    return keys[0]


def _system_text(block: Fields) -> Text:
    if _kind(block) != "guardContent":
        return Text(block.need("text", str))
    return Text(block.inner("guardContent").inner("text").need("text", str), extra=block.original)


def _reply_block(block: Fields) -> Block:
    kind = _kind(block)
    if kind == "text":
        return Text(block.need("text", str))
    inner = block.inner(kind)
    if kind == "citationsContent":
        return Text("".join([piece.take("text", str, "") for piece in inner.each("content")]))
    if kind == "reasoningContent":
        if inner.peek("redactedContent") is not None:
            return Reasoning("", inner.need("redactedContent", str), redacted=True)
        thought = inner.inner("reasoningText")
        return Reasoning(thought.take("text", str, ""), thought.take("signature", str) or None)
    if kind == "toolUse" and inner.peek("type") != "server_tool_use":
        id, name = inner.need("toolUseId", str), inner.need("name", str)
        return ToolCall(id, name, inner.take("input", dict, {}))
    return Opaque(kind, inner.original)


def _user_block(block: Fields, origin: Origin) -> Content | ToolResult:
    if _kind(block) != "toolResult":
        return _part(block)
    result = block.inner("toolResult")
    return ToolResult(
        result.need("toolUseId", str),
        tuple([_part(part) for part in result.each("content")]),
        is_error=result.take("status", str) == "error",
        origin=origin,
    )


def _part(block: Fields) -> Content:
    kind = _kind(block)
    if kind == "text":
        return Text(block.need("text", str))
    if kind == "json":
        return Text(dumps(block.peek("json")).decode())
    if kind not in _MEDIA_TYPES:
        return Opaque(kind, block.original)
    media = block.inner(kind)
    media_type = _MEDIA_TYPES[kind].get(media.take("format", str))
    source = media.inner("source")
    data, text = source.take("bytes", str), source.take("text", str)
    uri = source.inner("s3Location").take("uri", str)
    has_source = data or text or uri
    if not (media_type and has_source):
        return Opaque(kind, block.original)
    if kind == "image":
        return Image(data=data, media_type=media_type, url=uri)
    return Resource(uri, text=text, data=data, media_type=media_type, name=media.take("name", str))
