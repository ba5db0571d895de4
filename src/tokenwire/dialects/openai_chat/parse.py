"""Chat Completions bodies to requests."""

from typing import Literal

import attrs

from ...model.blocks import (
    CUSTOM_CALL,
    INLINE,
    Block,
    Content,
    Image,
    JSONObject,
    Opaque,
    Reasoning,
    Refusal,
    Resource,
    Text,
    split_data_url,
)
from ...model.errors import RequestError
from ...model.message import Message, Origin
from ...model.request import (
    ForceTool,
    JSONOutput,
    Request,
    SystemMessage,
    Thinking,
    ToolChoice,
    ToolResult,
    Turn,
    UserMessage,
)
from ..requests.parsing import (
    Fields,
    call_from_text,
    chat_tool,
    schema_output,
    take_effort,
    take_positive,
)
from .calls import google_signature
from .request import TEXT_FIELDS

_ROLE = Literal["system", "developer", "user", "assistant", "tool", "function"]


def parse(data: JSONObject, origin: Origin) -> Request:
    """The request that a body stands for. Raises `RequestError` if it is not well formed."""
    body = Fields(data, "body")
    turns = [_turn(message, origin) for message in body.each("messages", required=True)]
    system: str | tuple[Text, ...] | None = None
    first = turns[0] if turns else None
    if isinstance(first, SystemMessage) and not first.extra:
        texts = tuple([part for part in first.parts if isinstance(part, Text)])
        only_text = len(texts) == 1 and texts[0] == Text(texts[0].text)
        system = texts[0].text if only_text else texts
        del turns[0]
    streamed = body.take("stream", bool, False)
    # The builder asks the upstream for usage by itself, where that is needed.
    asks_for_usage = body.inner("stream_options").take("include_usage", bool, False)
    if body.peek("n") == 1:
        body.take("n", int)
    old_limit = body.take("max_tokens", int)
    if old_limit == -1:  # llama.cpp's "no limit"
        old_limit = None
    return Request(
        model=body.take("model", str),
        system=system,
        messages=turns,
        tools=[chat_tool(tool, origin) for tool in body.each("tools")],
        tool_choice=_tool_choice(body),
        parallel_tool_calls=body.take("parallel_tool_calls", bool),
        max_tokens=body.take("max_completion_tokens", int, old_limit),
        temperature=body.take("temperature", float),
        top_p=body.take("top_p", float),
        top_k=take_positive(body, "top_k"),
        seed=body.take("seed", int),
        frequency_penalty=body.take("frequency_penalty", float),
        presence_penalty=body.take("presence_penalty", float),
        stop=body.take("stop", str | list[str], ()),
        output=_output(body),
        thinking=_thinking(body),
        streamed=streamed,
        streams_usage=asks_for_usage or not streamed,
        origin=origin,
        extra=body.rest(),
    )


def _thinking(body: Fields) -> Thinking | None:
    effort = take_effort(body, "reasoning_effort")
    if effort:
        return effort
    # DeepSeek's switch also stays in `extra`, for a provider that we do not know to have one.
    switch = body.peek("thinking")
    if not isinstance(switch, dict):
        return None
    if switch.get("type") in ("enabled", "adaptive"):
        budget: Thinking = Fields(switch, "body.thinking").take("budget_tokens", int, "on")
        return budget
    return "off" if switch.get("type") == "disabled" else None


def _output(body: Fields) -> JSONOutput | None:
    wanted = body.inner("response_format")
    kind = wanted.take("type", str, "text")
    if kind == "json_schema" and isinstance(wanted.peek("json_schema"), dict):
        return schema_output(wanted.inner("json_schema"))
    if kind == "json_object" and not wanted.rest():
        return JSONOutput()
    if kind != "text":
        body.keep("response_format", wanted.original)
    return None


def _tool_choice(body: Fields) -> ToolChoice | None:
    choice = body.peek("tool_choice")
    if choice in ("auto", "none", "required", "any"):
        plain: ToolChoice = body.take("tool_choice", str).replace("any", "required")
        return plain
    if isinstance(choice, dict) and isinstance(choice.get("function"), dict):
        return ForceTool(body.inner("tool_choice").inner("function").need("name", str))
    return None


def _turn(message: Fields, origin: Origin) -> Turn:
    role = message.need("role", _ROLE)
    if role == "assistant":
        return _assistant(message, origin)
    parts = tuple([_part(part) for part in message.content()])
    if role == "user":
        return UserMessage(parts, origin=origin, extra=message.rest())
    if role == "tool":
        call_id = message.take("tool_call_id", str, "")
        return ToolResult(
            call_id, parts, cache=message.cache(), origin=origin, extra=message.rest()
        )
    if role == "function":
        return ToolResult(_legacy_id(message.need("name", str)), parts, origin=origin)
    texts = tuple([part for part in parts if isinstance(part, Text)])
    if len(texts) != len(parts):
        raise RequestError(f"{message.place} is a {role} message, which can hold only text")
    message.keep("role", role if role == "developer" else None)
    return SystemMessage(texts, origin=origin, extra=message.rest())


def _part(part: Fields) -> Content:
    kind = part.take("type", str, "text")
    if kind == "text":
        return Text(part.need("text", str), cache=part.cache(), extra=part.rest())
    if kind == "image_url":
        if isinstance(part.peek("image_url"), str):
            return Image.from_url(part.take("image_url", str))
        image = part.inner("image_url")
        found = Image.from_url(image.need("url", str))
        return attrs.evolve(found, cache=part.cache(), extra=image.rest())
    if kind == "file":
        file = part.inner("file")
        unpacked = split_data_url(file.take("file_data", str, ""))
        if unpacked:
            name = file.take("filename", str)
            return Resource(
                media_type=unpacked[0],
                data=unpacked[1],
                name=name,
                cache=part.cache(),
                extra=file.rest(),
            )
    return Opaque(kind, part.original)


def _assistant(message: Fields, origin: Origin) -> Message:
    blocks: list[Block] = [_detail(detail) for detail in message.each("reasoning_details")]
    mirrored = any(isinstance(block, Reasoning) and block.text for block in blocks)
    for field in TEXT_FIELDS:
        text = message.take(field, str)
        if text and not mirrored:
            blocks.append(Reasoning(text, extra={"field": field}))
            mirrored = True
    google = google_signature(message.take("extra_content", dict, {}))
    signatures = {
        "extra_content": message.take("thought_signature", str, google),
        "reasoning_opaque": message.take("reasoning_opaque", str),
    }
    for field, blob in signatures.items():
        if blob:
            blocks.append(Reasoning("", blob, redacted=True, extra={"field": field}))
    blocks += [_reply_part(part) for part in message.content()]
    refusal = message.take("refusal", str)
    if refusal:
        blocks.append(Refusal(refusal))
    for call in message.each("tool_calls"):
        if call.peek("type") == "custom":
            blocks.append(Opaque(CUSTOM_CALL, call.original))
            continue
        signature = google_signature(call.take("extra_content", dict, {}))
        found = _call(call.take("id", str, ""), call.inner("function"), signature)
        life = call.cache()
        blocks.append(attrs.evolve(found, cache=life) if life else found)
    legacy = message.inner("function_call")
    if legacy.peek("name"):
        blocks.append(_call(_legacy_id(legacy.peek("name")), legacy, None))
    message.discard("annotations", "parsed")  # part of a reply, and refused in a request
    rest = message.rest()
    extra = {"fields": rest} if rest else None
    return Message(blocks=tuple(blocks), origin=origin, extra=extra)


def _reply_part(part: Fields) -> Block:
    """A part of an assistant message's `content`."""
    kind = part.peek("type")
    if kind == "refusal":
        return Refusal(part.need("refusal", str))
    if kind == "thinking":
        thought = "".join([piece.take("text", str, "") for piece in part.each("thinking")])
        return Reasoning(thought, extra={"field": "content"})
    found = _part(part)
    return Opaque("file", part.original) if isinstance(found, Resource) else found


def _detail(detail: Fields) -> Reasoning:
    """An entry of `reasoning_details`. Its labels are kept, so that it can go back as it came."""
    text = detail.take("text", str, "") + detail.take("summary", str, "")
    blob, signature = detail.take("data", str), detail.take("signature", str)
    detail.discard("field", INLINE)  # these keys of `extra` are ours to set
    labels = {"type": "reasoning.text", **(detail.rest() or {})}
    return Reasoning(text, blob or signature or None, redacted=bool(blob), extra=labels)


def _call(id: str, function: Fields, signature: str | None) -> Block:
    return call_from_text(id, function.need("name", str), function, signature=signature)


def _legacy_id(name: object) -> str:
    """An id for the obsolete `function_call`, whose result is tied to it by name alone."""
    return f"call_{name}"
