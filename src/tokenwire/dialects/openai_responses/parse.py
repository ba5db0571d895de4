"""Responses bodies to requests."""

from typing import Literal

import attrs

from ...json.codec import present
from ...model.blocks import (
    CUSTOM_CALL,
    Block,
    Content,
    Image,
    JSONObject,
    Opaque,
    Reasoning,
    Refusal,
    Resource,
    Text,
    ToolCall,
    split_data_url,
)
from ...model.message import Origin
from ...model.request import (
    ForceTool,
    JSONOutput,
    Request,
    SystemMessage,
    Tool,
    ToolChoice,
    ToolResult,
    UserMessage,
    VendorTool,
)
from ..requests.parsing import Fields, call_from_text, schema_output, take_effort
from ..requests.transcript import Transcript
from .request import CLIENT_ITEMS
from .tools import ADDED, NAMESPACE, joined_name, parse_tools

_ROLE = Literal["user", "assistant", "system", "developer"]
_TEXT_PARTS = ("input_text", "output_text", "text")


def parse(data: JSONObject, origin: Origin) -> Request:
    """The request in a body. Raises `RequestError` for one that is not well formed."""
    body = Fields(data, "body")
    tools = parse_tools(body.each("tools"), origin)
    transcript = Transcript(origin)
    if isinstance(body.peek("input"), str):
        transcript.add_turn(UserMessage((Text(body.take("input", str)),), origin=origin))
    added: list[Tool | VendorTool] = []
    for item in body.each("input"):
        if item.peek("type") == ADDED:  # no other vendor takes tools among the turns
            added += parse_tools(item.each("tools"), origin)
        else:
            _add_item(transcript, item)
    reasoning, text = body.inner("reasoning"), body.inner("text")
    thinking, output = take_effort(reasoning, "effort"), _output(text)
    body.keep("reasoning", reasoning.rest())
    body.keep("text", text.rest())
    # The builder says false unless told, and the sender may go on from this response by its id.
    if body.peek("store") is None:
        body.keep("store", True)
    return Request(
        model=body.take("model", str),
        system=body.take("instructions", str) or None,
        messages=transcript.finish(),
        tools=_with_added(tools, added),
        tool_choice=_tool_choice(body),
        parallel_tool_calls=body.take("parallel_tool_calls", bool),
        max_tokens=body.take("max_output_tokens", int),
        temperature=body.take("temperature", float),
        top_p=body.take("top_p", float),
        output=output,
        thinking=thinking,
        streamed=body.take("stream", bool, False),
        origin=origin,
        extra=body.rest(),
    )


def _with_added(
    tools: list[Tool | VendorTool], added: list[Tool | VendorTool]
) -> list[Tool | VendorTool]:
    """All the tools. One that is defined again in the conversation takes its later form."""
    latest = {
        tool.name: attrs.evolve(tool, extra={**(tool.extra or {}), ADDED: True})
        for tool in added
        if isinstance(tool, Tool)
    }
    kept = [tool for tool in tools if not (isinstance(tool, Tool) and tool.name in latest)]
    return [*kept, *latest.values(), *[tool for tool in added if isinstance(tool, VendorTool)]]


def _output(text: Fields) -> JSONOutput | None:
    wanted = text.inner("format")
    kind = wanted.take("type", str, "text")
    if kind == "json_schema":
        return schema_output(wanted)
    if kind == "json_object":
        return JSONOutput()
    if kind != "text":
        text.keep("format", wanted.original)
    return None


def _tool_choice(body: Fields) -> ToolChoice | None:
    choice = body.peek("tool_choice")
    if not isinstance(choice, dict):
        plain: ToolChoice | None = body.take("tool_choice", Literal["auto", "none", "required"])
        return plain
    if choice.get("type") not in ("function", "custom"):
        return None
    forced = body.inner("tool_choice")
    return ForceTool(joined_name(forced.take(NAMESPACE, str), forced.need("name", str)))


def _add_item(transcript: Transcript, item: Fields) -> None:
    """Add an entry of `input` to the model's turn, or as a turn of its own, by who made it."""
    origin = transcript.origin
    # Two kinds of item may leave out their type.
    is_reference = item.peek("id") is not None and item.peek("role") is None
    kind = item.take("type", str, "item_reference" if is_reference else "message")
    if kind == "message":
        _add_message(transcript, item)
    elif kind == "reasoning":
        transcript.add_block(_reasoning(item))
    elif kind in ("function_call", CUSTOM_CALL):
        transcript.add_block(_call(item, kind))
    elif kind in ("function_call_output", f"{CUSTOM_CALL}_output"):
        parts = tuple([_part(part) for part in item.content("output")])
        transcript.add_turn(ToolResult(item.take("call_id", str, ""), parts, origin=origin))
    elif kind in CLIENT_ITEMS or (kind.endswith("_output") and kind != "program_output"):
        transcript.add_turn(UserMessage((_whole(kind, item),), origin=origin))
    else:
        transcript.add_block(_whole(kind, item))


def _whole(kind: str, item: Fields) -> Opaque:
    """An item that we do not model, less the nulls that an SDK's own classes add to it."""
    return Opaque(kind, {"type": kind, **(item.rest() or {})})


def _add_message(transcript: Transcript, item: Fields) -> None:
    origin = transcript.origin
    role = item.need("role", _ROLE)
    parts = item.content()
    if role == "assistant":
        extra = present(id=item.take("id", str), phase=item.take("phase", str)) or None
        for part in parts:
            transcript.add_block(_reply_part(part, extra))
    elif role == "user":
        transcript.add_turn(UserMessage(tuple([_part(part) for part in parts]), origin=origin))
    else:
        kept = tuple([_system_part(part) for part in parts])
        transcript.add_turn(SystemMessage(kept, origin=origin, extra={"role": role}))


def _reply_part(part: Fields, extra: JSONObject | None) -> Block:
    kind = part.take("type", str, "output_text")
    if kind == "refusal":
        return Refusal(part.need("refusal", str), extra=extra)
    if kind not in _TEXT_PARTS:
        return Opaque(kind, part.original)
    citations = tuple(part.take("annotations", list[JSONObject], ()))
    return Text(part.need("text", str), citations=citations, extra=extra)


def _system_part(part: Fields) -> Text | Opaque:
    found = _part(part)
    return found if isinstance(found, (Text, Opaque)) else Opaque("attachment", part.original)


def _part(part: Fields) -> Content:
    kind = part.take("type", str, "input_text")
    if kind in _TEXT_PARTS:
        part.discard("annotations", "logprobs")
        return Text(part.need("text", str), extra=part.rest())
    if kind == "input_image" and part.peek("image_url") is not None:
        image = Image.from_url(part.take("image_url", str))
        return attrs.evolve(image, extra=part.rest())
    if kind == "input_file":
        name, url = part.take("filename", str), part.take("file_url", str)
        unpacked = split_data_url(part.take("file_data", str, ""))
        if unpacked:
            return Resource(media_type=unpacked[0], data=unpacked[1], name=name, extra=part.rest())
        if url:  # with no media type, it would be a link to mention and not a file to read
            return Resource(url, media_type="application/pdf", name=name, extra=part.rest())
    return Opaque(kind, part.original)


def _reasoning(item: Fields) -> Reasoning:
    """The block that the reader makes of the same item."""
    summary, content = _text_of(item, "summary"), _text_of(item, "content")
    extra = present(id=item.take("id", str) or None)
    for key in ("summary", "content", "format"):
        if item.original.get(key):
            extra[key] = item.original[key]
    text = summary if summary == content else summary + content
    return Reasoning(text, item.take("encrypted_content", str) or None, extra=extra or None)


def _text_of(item: Fields, key: str) -> str:
    return "".join([part.take("text", str, "") for part in item.each(key)])


def _call(item: Fields, kind: str) -> Block:
    id, name = item.need("call_id", str), item.need("name", str)
    extra = present(id=item.take("id", str), caller=item.take("caller", dict))
    namespace = item.take(NAMESPACE, str)
    if namespace:
        extra[NAMESPACE] = {"name": namespace, "tool": name}
        name = joined_name(namespace, name)
    if kind == CUSTOM_CALL:
        arguments = {"input": item.take("input", str, "")}
        return ToolCall(id, name, arguments, extra={CUSTOM_CALL: True, "id": "", **extra})
    return call_from_text(id, name, item, extra=extra or None)
