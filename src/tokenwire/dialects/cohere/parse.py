"""/v2/chat bodies to requests."""

from typing import Literal

import attrs

from ...model.blocks import Block, Content, Image, JSONObject, Opaque, Reasoning, Text
from ...model.message import Message, Origin
from ...model.request import (
    JSONOutput,
    Request,
    SystemMessage,
    Thinking,
    Tool,
    ToolChoice,
    ToolResult,
    Turn,
    UserMessage,
)
from ..requests.parsing import Fields, call_from_text, chat_tool
from .blocks import PLAN

_TOOL_CHOICES: dict[str, ToolChoice] = {"REQUIRED": "required", "NONE": "none"}


def parse(data: JSONObject, origin: Origin) -> Request:
    """The request that a body stands for. Raises `RequestError` if it is not valid."""
    body = Fields(data, "body")
    turns = [_turn(message, origin) for message in body.each("messages", required=True)]
    system: list[Text] = []
    if turns and isinstance(turns[0], SystemMessage):
        system = [part for part in turns[0].parts if isinstance(part, Text)]
        del turns[0]
    strict = body.take("strict_tools", bool) or None
    tools = [chat_tool(tool, origin) for tool in body.each("tools")]
    return Request(
        model=body.take("model", str),
        system=system[0].text if len(system) == 1 else system or None,
        messages=turns,
        tools=[attrs.evolve(t, strict=strict) if isinstance(t, Tool) else t for t in tools],
        tool_choice=_tool_choice(body),
        max_tokens=body.take("max_tokens", int),
        temperature=body.take("temperature", float),
        top_p=body.take("p", float),
        top_k=body.take("k", int) or None,  # 0 turns it off
        seed=body.take("seed", int),
        frequency_penalty=body.take("frequency_penalty", float),
        presence_penalty=body.take("presence_penalty", float),
        stop=body.take("stop_sequences", list[str], ()),
        output=_output(body.inner("response_format")),
        thinking=_thinking(body.inner("thinking")),
        streamed=body.take("stream", bool, False),
        origin=origin,
        extra=body.rest(),
    )


def _tool_choice(body: Fields) -> ToolChoice | None:
    # The server takes these words in either case.
    word = body.take("tool_choice", Literal["REQUIRED", "NONE", "required", "none"], "")
    return _TOOL_CHOICES.get(word.upper())


def _output(wanted: Fields) -> JSONOutput | None:
    if wanted.take("type", Literal["text", "json_object", "json_schema"], "text") == "text":
        return None
    return JSONOutput(wanted.take("json_schema", dict) or wanted.take("schema", dict))


def _thinking(switch: Fields) -> Thinking | None:
    kind = switch.take("type", Literal["enabled", "disabled"])
    if kind == "disabled":
        return "off"
    thinking: Thinking | None = switch.take("token_budget", int, "on" if kind else None)
    return thinking


def _turn(message: Fields, origin: Origin) -> Turn:
    role = message.need("role", Literal["system", "user", "assistant", "tool"])
    if role == "assistant":
        return Message(blocks=tuple(_reply_blocks(message)), origin=origin)
    if role == "system":
        texts = [Text(part.need("text", str)) for part in message.content()]
        return SystemMessage(tuple(texts), origin=origin)
    parts = tuple([_part(part) for part in message.content()])
    if role == "tool":
        return ToolResult(message.need("tool_call_id", str), parts, origin=origin)
    return UserMessage(parts, origin=origin)


def _reply_blocks(message: Fields) -> list[Block]:
    plan = message.take("tool_plan", str)
    blocks: list[Block] = [Reasoning(plan, extra=dict(PLAN))] if plan else []
    for item in message.content():
        if item.need("type", Literal["text", "thinking"]) == "text":
            blocks.append(Text(item.need("text", str)))
        else:
            blocks.append(Reasoning(item.need("thinking", str)))
    for call in message.each("tool_calls"):
        function = call.inner("function")
        blocks.append(call_from_text(call.need("id", str), function.need("name", str), function))
    return blocks


def _part(part: Fields) -> Content:
    kind = part.need("type", str)
    if kind == "text":
        return Text(part.need("text", str))
    if kind == "image_url":
        image = part.inner("image_url")
        return attrs.evolve(Image.from_url(image.need("url", str)), extra=image.rest())
    return Opaque(kind, part.original)
