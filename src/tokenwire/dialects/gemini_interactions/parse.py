"""Interactions bodies to requests."""

from typing import Literal

import attrs

from ...json.codec import dumps
from ...model.blocks import Block, Content, Image, JSONObject, Opaque, Reasoning, Resource, Text
from ...model.errors import RequestError
from ...model.message import Origin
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
from ..requests.parsing import Fields, call_from_text, take_effort
from ..requests.transcript import Transcript
from .blocks import MEDIA, media_block

_CONTENT = ("text", *MEDIA)
_MODES: dict[str, ToolChoice] = {
    "auto": "auto",
    "none": "none",
    "any": "required",
    "validated": "auto",
}


def parse(data: JSONObject, origin: Origin) -> Request:
    """The request that a body stands for. Raises `RequestError` if it is not valid."""
    body = Fields(data, "body")
    config = body.inner("generation_config")
    strict = config.peek("tool_choice") == "validated" or None
    request = Request(
        model=body.take("model", str),
        system=body.take("system_instruction", str),
        messages=_turns(_input(body), origin),
        tools=[_tool(tool, strict, origin) for tool in body.each("tools")],
        tool_choice=_tool_choice(config),
        max_tokens=config.take("max_output_tokens", int),
        temperature=config.take("temperature", float),
        top_p=config.take("top_p", float),
        seed=config.take("seed", int),
        stop=config.take("stop_sequences", list[str], ()),
        output=_output(body),
        thinking=_thinking(config),
        streamed=body.take("stream", bool, False),
        origin=origin,
    )
    body.keep("generation_config", config.rest())
    return attrs.evolve(request, extra=body.rest())


def _tool(tool: Fields, strict: bool | None, origin: Origin) -> Tool | VendorTool:
    if tool.need("type", str) != "function":
        return VendorTool(origin.dialect, tool.original)
    return Tool(
        tool.need("name", str),
        tool.take("description", str, ""),
        tool.take("parameters", dict, {"type": "object", "properties": {}}),
        strict=strict,
        origin=origin,
        extra=tool.rest(),
    )


def _tool_choice(config: Fields) -> ToolChoice | None:
    if not isinstance(config.peek("tool_choice"), dict):
        return _MODES.get(config.take("tool_choice", Literal["auto", "none", "any", "validated"]))
    choice = config.inner("tool_choice")
    allowed = choice.inner("allowed_tools")
    mode, names = allowed.take("mode", str), allowed.take("tools", list[str], [])
    if mode == "any" and len(names) == 1:
        return ForceTool(names[0])
    config.keep("tool_choice", choice.original)  # a choice among several has no neutral form
    return None


def _thinking(config: Fields) -> Thinking | None:
    wants_summaries = config.peek("thinking_summaries") == "auto"
    return take_effort(config, "thinking_level") or ("on" if wants_summaries else None)


def _output(body: Fields) -> JSONOutput | None:
    """Any other format, such as an image, stays among the extra fields."""
    wanted = body.peek("response_format")
    if isinstance(wanted, list) and len(wanted) == 1:
        wanted = wanted[0]
    if not isinstance(wanted, dict) or wanted.get("mime_type") != "application/json":
        return None
    body.take("response_format", dict | list)
    return JSONOutput(Fields(wanted, "body.response_format").take("schema", dict))


def _input(body: Fields) -> list[Fields]:
    """The steps. Bare text or content is one step of the user's."""
    given = body.need("input", str | dict | list)
    if isinstance(given, str):
        given = {"type": "text", "text": given}
    items = given if isinstance(given, list) else [given]
    steps = [Fields(item, f"body.input[{place}]") for place, item in enumerate(items)]
    if steps and all(step.peek("type") in _CONTENT for step in steps):
        return [Fields({"type": "user_input", "content": items}, "body.input")]
    return steps


def _turns(steps: list[Fields], origin: Origin) -> list[Turn]:
    transcript = Transcript(origin)
    for step in steps:
        kind = step.need("type", str)
        if kind == "user_input":
            for turn in _user_turns(step, origin):
                transcript.add_turn(turn)
        elif kind == "system_input":
            transcript.add_turn(_system_turn(step, origin))
        elif kind == "function_result":
            transcript.add_turn(_result(step, origin))
        else:
            for block in _reply_blocks(kind, step):
                transcript.add_block(block)
    return transcript.finish()


def _user_turns(step: Fields, origin: Origin) -> list[Turn]:
    """The server also takes results among the user's content."""
    turns: list[Turn] = []
    parts = []
    for content in step.content():
        if content.peek("type") == "function_result":
            turns.append(_result(content, origin))
        else:
            parts.append(_part(content))
    return [*turns, UserMessage(tuple(parts), origin=origin)] if parts else turns


def _system_turn(step: Fields, origin: Origin) -> SystemMessage:
    if step.peek("added_tools") or step.peek("removed_tools"):
        raise RequestError(f"{step.place} changes the tools, which is not supported: use `tools`")
    texts = [Text(content.need("text", str)) for content in step.content()]
    return SystemMessage(tuple(texts), origin=origin)


def _result(step: Fields, origin: Origin) -> ToolResult:
    given = step.peek("result")
    parts: list[Content]
    if isinstance(given, list) and all(isinstance(item, dict) and "type" in item for item in given):
        parts = [_part(content) for content in step.each("result")]
    else:
        parts = [Text(given if isinstance(given, str) else dumps(given).decode())]
    # If the server holds the call, nothing else here has its name.
    name = step.take("name", str)
    return ToolResult(
        step.need("call_id", str),
        tuple(parts),
        is_error=step.take("is_error", bool, False),
        origin=origin,
        extra={"name": name} if name else None,
    )


def _reply_blocks(kind: str, step: Fields) -> list[Block]:
    signature = step.take("signature", str) or None
    if kind == "model_output":
        return [_reply_content(content) for content in step.content()]
    if kind == "thought":
        text = "".join([content.take("text", str, "") for content in step.each("summary")])
        return [Reasoning(text, signature)]
    if kind == "function_call":
        return [
            call_from_text(step.need("id", str), step.need("name", str), step, signature=signature)
        ]
    if kind in _CONTENT:
        raise RequestError(f"{step.place} is content among steps: put it in a user_input step")
    data = {key: value for key, value in step.original.items() if key != "signature"}
    return [Opaque(kind, data, signature=signature)]


def _reply_content(content: Fields) -> Block:
    if content.need("type", str) != "text":
        return media_block(content.original)
    citations = content.take("annotations", list[JSONObject], ())
    return Text(content.need("text", str), citations=tuple(citations))


def _part(content: Fields) -> Content:
    kind = content.need("type", str)
    if kind == "text":
        return Text(content.need("text", str))
    if kind not in MEDIA:
        return Opaque(kind, content.original)
    data, uri = content.take("data", str), content.take("uri", str)
    media_type = content.take("mime_type", str)
    if kind == "image":
        return Image(data=data, url=uri, media_type=media_type, extra=content.rest())
    if media_type is None:  # such as a video by its URL, which a `Resource` would only mention
        return Opaque(kind, content.original)
    return Resource(uri, data=data, media_type=media_type, extra=content.rest())
