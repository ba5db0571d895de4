"""generateContent bodies to requests."""

from typing import Literal

import attrs

from ...json.codec import dumps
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
from ...model.message import Origin
from ...model.request import (
    EFFORTS,
    ForceTool,
    JSONOutput,
    Request,
    Thinking,
    Tool,
    ToolChoice,
    ToolResult,
    UserMessage,
    VendorTool,
)
from ..requests.transcript import Transcript
from .fields import ProtoFields
from .schemas import json_schema, with_lower_case_types

# Older clients give results a role of their own.
_ROLE = Literal["user", "model", "function", "tool", ""]
_CHOICES: dict[str, ToolChoice] = {"AUTO": "auto", "NONE": "none", "ANY": "required"}
_ABOUT_A_PART = {"thought", "partMetadata", "videoMetadata", "mediaResolution"}


def parse(data: JSONObject, origin: Origin) -> Request:
    """The request in a body. Raises `RequestError` for one that is not well formed."""
    body = ProtoFields(data, "body")
    transcript = Transcript(origin)
    for content in body.each("contents", required=True):
        _add_content(transcript, content)
    tools = [tool for entry in body.each("tools") for tool in _tools(entry, origin)]
    config = body.inner("generationConfig")
    # Clients send these values, which ask for nothing, on every request.
    for key, plain in (("candidateCount", 1), ("responseModalities", ["TEXT"])):
        if config.peek(key) == plain:
            config.discard(key)
    request = Request(
        model=body.take("model", str, "").removeprefix("models/") or None,
        system=_system(body),
        messages=transcript.finish(),
        tools=tools,
        tool_choice=_tool_choice(body, tools),
        max_tokens=config.whole_number("maxOutputTokens"),
        temperature=config.take("temperature", float),
        top_p=config.take("topP", float),
        top_k=config.whole_number("topK"),
        seed=config.whole_number("seed"),
        frequency_penalty=config.take("frequencyPenalty", float),
        presence_penalty=config.take("presencePenalty", float),
        stop=config.take("stopSequences", list[str], ()),
        output=_output(config),
        thinking=_thinking(config),
        streamed=False,  # only the path can ask for a stream
        origin=origin,
    )
    body.keep("generationConfig", config.rest())
    return attrs.evolve(request, extra=body.rest())


def _system(body: ProtoFields) -> str | list[Text] | None:
    if isinstance(body.peek("systemInstruction"), str):
        text: str = body.take("systemInstruction", str)
        return text
    parts = body.inner("systemInstruction").each("parts")
    return [Text(part.need("text", str)) for part in parts] or None


def _thinking(config: ProtoFields) -> Thinking | None:
    fields = config.inner("thinkingConfig")
    budget = fields.whole_number("thinkingBudget")
    level = fields.take("thinkingLevel", str, "").lower()
    thinking: Thinking | None = "on" if fields.peek("includeThoughts") else None
    if level in EFFORTS:
        thinking = level
    elif budget is not None and budget < 0:  # the model decides, which only Gemini can be told
        thinking = "on"
        fields.keep("thinkingBudget", budget)
    elif budget is not None:
        thinking = budget or "off"
    config.keep("thinkingConfig", fields.rest())
    return thinking


def _output(config: ProtoFields) -> JSONOutput | None:
    if config.peek("responseMimeType") == "text/plain":
        config.discard("responseMimeType")
    if config.peek("responseMimeType") != "application/json":
        return None
    config.discard("responseMimeType")
    return JSONOutput(_schema(config, "responseJsonSchema", "responseSchema"))


def _schema(holder: ProtoFields, json_key: str, own_key: str) -> JSONObject | None:
    """A schema that is either JSON Schema under one key, or Gemini's own under another."""
    schema: JSONObject | None = holder.take(json_key, dict)
    if holder.peek(own_key) is None:
        return schema and with_lower_case_types(schema)
    return json_schema(holder.inner(own_key))


def _tools(entry: ProtoFields, origin: Origin) -> list[Tool | VendorTool]:
    """The tools in one entry of `tools`, which may hold many functions and built-in tools."""
    tools: list[Tool | VendorTool] = []
    for function in entry.each("functionDeclarations"):
        name, description = function.need("name", str), function.take("description", str, "")
        schema = _schema(function, "parametersJsonSchema", "parameters")
        schema = schema or {"type": "object", "properties": {}}
        tools.append(Tool(name, description, schema, origin=origin, extra=function.rest()))
    built_in = entry.rest() or {}
    return tools + [VendorTool(origin.dialect, {kind: data}) for kind, data in built_in.items()]


def _tool_choice(body: ProtoFields, tools: list[Tool | VendorTool]) -> ToolChoice | None:
    config = body.inner("toolConfig")
    calling = config.inner("functionCallingConfig")
    mode = calling.take("mode", str, "").upper()
    allowed = calling.take("allowedFunctionNames", list[str], [])
    choice = _CHOICES.get(mode)
    if mode == "VALIDATED":
        calling.keep("mode", mode)
    if choice == "required" and len(allowed) == 1:
        choice = ForceTool(allowed[0])
    elif set(allowed) != {tool.name for tool in tools if isinstance(tool, Tool)}:
        calling.keep("allowedFunctionNames", allowed)
    config.keep("functionCallingConfig", calling.rest())
    body.keep("toolConfig", config.rest())
    return choice


def _add_content(transcript: Transcript, content: ProtoFields) -> None:
    """Add an entry of `contents`: the model's blocks, or a user's results and other parts."""
    is_reply = content.take("role", _ROLE) == "model"
    said: list[Content] = []
    for part in content.each("parts"):
        if part.peek("functionResponse") is not None:
            transcript.add_turn(_result(transcript, part.inner("functionResponse")))
        elif not is_reply:
            said.append(_part(part))
        else:
            block = _reply_block(transcript, part)
            if block is not None:
                transcript.add_block(block)
    if said:
        transcript.add_turn(UserMessage(tuple(said), origin=transcript.origin))


def _reply_block(transcript: Transcript, part: ProtoFields) -> Block | None:
    """A model's part as a block. `None` for an empty one, such as ends a stream."""
    signature = part.take("thoughtSignature", str) or None
    if part.peek("functionCall") is not None:
        call = part.inner("functionCall")
        name = call.need("name", str)
        id = transcript.call_id(call.take("id", str), name)
        return ToolCall(id, name, call.take("args", dict, {}), signature=signature)
    text = part.take("text", str, "")
    rest = dict(part.rest() or {})
    kinds = rest.keys() - _ABOUT_A_PART
    if text or not kinds:
        if not (text or signature):
            return None
        kind = Reasoning if part.take("thought", bool) else Text
        return kind(text, signature=signature)
    media = _part(part)
    if isinstance(media, Image) and media.data is not None:
        return attrs.evolve(media, signature=signature)
    return Opaque(min(kinds), rest, signature=signature)


def _part(part: ProtoFields) -> Content:
    if part.peek("inlineData") is not None:
        blob = part.inner("inlineData")
        media_type, data, uri = blob.need("mimeType", str), blob.base64("data"), None
    elif part.peek("fileData") is not None:
        file = part.inner("fileData")
        media_type, data, uri = file.take("mimeType", str), None, file.need("fileUri", str)
    else:
        kinds = (part.rest() or {}).keys() - _ABOUT_A_PART - {"thoughtSignature"}
        if kinds and "text" not in kinds:
            return Opaque(min(kinds), part.original)
        return Text(part.take("text", str, ""), extra=part.rest())
    if media_type and media_type.startswith("image/"):
        return Image(data=data, media_type=media_type, url=uri, extra=part.rest())
    resource = Resource(uri, data=data, media_type=media_type, extra=part.rest())
    # Only Gemini can tell what such a link holds, as with a YouTube video.
    return resource if media_type else Opaque("fileData", part.original)


def _result(transcript: Transcript, result: ProtoFields) -> ToolResult:
    call_id = transcript.answered_id(result.take("id", str), result.take("name", str))
    response = result.take("response", dict, {})
    # Gemini's docs name these two keys. Any other object is itself the output.
    is_wrapped = response.keys() in ({"output"}, {"error"})
    value = next(iter(response.values())) if is_wrapped else response
    text = value if isinstance(value, str) else dumps(value).decode()
    return ToolResult(
        call_id,
        (Text(text), *[_part(part) for part in result.each("parts")]),
        is_error=bool(response.get("error")),
        origin=transcript.origin,
        extra={"response": response},
    )
