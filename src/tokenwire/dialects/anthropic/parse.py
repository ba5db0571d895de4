"""Anthropic Messages bodies to requests."""

from typing import Literal

from ...model.blocks import (
    Block,
    Content,
    Image,
    JSONObject,
    Opaque,
    Reasoning,
    Resource,
    Text,
    ToolCall,
)
from ...model.message import Message, Origin
from ...model.request import (
    ForceTool,
    JSONOutput,
    Request,
    SystemMessage,
    Tool,
    ToolChoice,
    ToolResult,
    Turn,
    UserMessage,
    VendorTool,
)
from ..requests.claude import take_betas, take_thinking
from ..requests.parsing import Fields
from .blocks import UNSIGNED


def parse(data: JSONObject, origin: Origin) -> Request:
    """The request that a body stands for. Raises `RequestError` if it is not well formed."""
    body = Fields(data, "body")
    config = body.inner("output_config")
    thinking, output = take_thinking(body, config), _output(config)
    body.keep("output_config", config.rest())
    body.discard("anthropic_version")  # each cloud has its own, which the builder knows
    choice = body.inner("tool_choice")
    serial = choice.take("disable_parallel_tool_use", bool)
    system = body.take("system", str) if isinstance(body.peek("system"), str) else None
    messages = body.each("messages", required=True)
    return Request(
        model=body.take("model", str),
        system=system or [_text(block) for block in body.each("system")] or None,
        messages=[turn for message in messages for turn in _turns(message, origin)],
        tools=[_tool(tool, origin) for tool in body.each("tools")],
        tool_choice=_tool_choice(choice),
        parallel_tool_calls=None if serial is None else not serial,
        max_tokens=body.take("max_tokens", int),
        temperature=body.take("temperature", float),
        top_p=body.take("top_p", float),
        top_k=body.take("top_k", int),
        stop=body.take("stop_sequences", list[str], ()),
        output=output,
        thinking=thinking,
        vendor_headers=take_betas(body),
        streamed=body.take("stream", bool, False),
        origin=origin,
        extra=body.rest(),
    )


def _output(config: Fields) -> JSONOutput | None:
    if config.peek("format") is None:
        return None
    return JSONOutput(config.inner("format").need("schema", dict))


def _tool_choice(choice: Fields) -> ToolChoice | None:
    kind = choice.take("type", Literal["auto", "any", "none", "tool"])
    if kind == "tool":
        return ForceTool(choice.need("name", str))
    found: ToolChoice | None = "required" if kind == "any" else kind
    return found


def _tool(tool: Fields, origin: Origin) -> Tool | VendorTool:
    if tool.take("type", str, "custom") != "custom":
        return VendorTool(origin.dialect, tool.original)
    return Tool(
        tool.need("name", str),
        tool.take("description", str, ""),
        tool.need("input_schema", dict),
        strict=tool.take("strict", bool),
        cache=tool.cache(),
        origin=origin,
        extra=tool.rest(),
    )


def _turns(message: Fields, origin: Origin) -> list[Turn]:
    """The turns in one message. Each tool result in a user's message is a turn of its own."""
    role = message.need("role", Literal["user", "assistant", "system"])
    blocks = message.content()
    if role == "assistant":
        return [Message(blocks=tuple([_reply_block(block) for block in blocks]), origin=origin)]
    if role == "system":
        return [SystemMessage(tuple([_system_part(block) for block in blocks]), origin=origin)]
    results = [block for block in blocks if block.original.get("type") == "tool_result"]
    turns: list[Turn] = [_result(block, origin) for block in results]
    parts = [_part(block) for block in blocks if block.original.get("type") != "tool_result"]
    if parts:
        turns.append(UserMessage(tuple(parts), origin=origin))
    return turns


def _result(block: Fields, origin: Origin) -> ToolResult:
    block.take("type", str)
    return ToolResult(
        block.need("tool_use_id", str),
        tuple([_part(part) for part in block.content()]),
        is_error=block.take("is_error", bool, False),
        cache=block.cache(),
        origin=origin,
        extra=block.rest(),
    )


def _text(block: Fields) -> Text:
    block.take("type", Literal["text"])
    block.discard("parsed_output")  # the SDK adds it to a reply, and the API refuses it
    citations = tuple(block.take("citations", list[JSONObject], ()))
    return Text(
        block.need("text", str), citations=citations, cache=block.cache(), extra=block.rest()
    )


def _system_part(block: Fields) -> Text | Opaque:
    kind = block.take("type", str, "text")
    return _text(block) if kind == "text" else Opaque(kind, block.original)


def _reply_block(block: Fields) -> Block:
    """A block of an assistant's message."""
    kind = block.need("type", str)
    if kind == "text":
        return _text(block)
    if kind == "thinking":
        text, signature = block.take("thinking", str, ""), block.take("signature", str, "")
        return Reasoning(text, None if signature in ("", UNSIGNED) else signature)
    if kind == "redacted_thinking":
        return Reasoning("", block.need("data", str), redacted=True)
    if kind == "tool_use":
        id, name = block.need("id", str), block.need("name", str)
        arguments = block.need("input", dict)
        return ToolCall(id, name, arguments, cache=block.cache(), extra=block.rest())
    return Opaque(kind, block.original)


def _part(block: Fields) -> Content:
    """A block of a user's message or of a tool result."""
    kind = block.need("type", str)
    if kind == "text":
        return _text(block)
    if kind not in ("image", "document") or not isinstance(block.peek("source"), dict):
        return Opaque(kind, block.original)
    source = block.inner("source")
    form = source.take("type", str)
    if form not in ("base64", "url", "text"):
        return Opaque(kind, block.original)
    url = source.need("url", str) if form == "url" else None
    data = None if url else source.need("data", str)
    media_type = source.take("media_type", str)
    if kind == "image":
        return Image(
            data=data, media_type=media_type, url=url, cache=block.cache(), extra=block.rest()
        )
    return Resource(
        url,
        text=data if form == "text" else None,
        data=data if form == "base64" else None,
        media_type=media_type or "application/pdf",
        name=block.take("title", str),
        cache=block.cache(),
        extra=block.rest(),
    )
