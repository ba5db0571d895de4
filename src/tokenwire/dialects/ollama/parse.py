"""/api/chat and /api/generate bodies to requests."""

import re
from typing import Literal

import attrs

from ...model.blocks import Content, Image, JSONObject, Reasoning, Resource, Text, ToolCall
from ...model.errors import RequestError
from ...model.message import Origin
from ...model.request import (
    JSONOutput,
    Request,
    SystemMessage,
    Thinking,
    ToolResult,
    UserMessage,
)
from ..requests.parsing import Fields, chat_tool, take_effort, take_positive
from ..requests.transcript import Transcript

# Ollama sends media with no type, which others demand. These are each format's first bytes.
_BASE64_STARTS = {
    "image/png": "iVBORw0KGg",
    "image/jpeg": "/9j/",
    "image/gif": "R0lGOD",
    "image/webp": "UklGR.{7}RUJQ",
    "audio/wav": "UklGR.{7}QVZF",
}
_NOT_A_CHAT = ("suffix", "template", "raw", "context")


def parse(data: JSONObject, origin: Origin) -> Request:
    """The request in a body. Raises `RequestError` for one that is not well formed."""
    body = Fields(data, "body")
    transcript = Transcript(origin)
    system = None
    if body.peek("prompt") is not None and body.peek("messages") is None:
        _check_is_chat(body)
        system = body.take("system", str) or None
        transcript.add_turn(UserMessage(_parts(body, "prompt"), origin=origin))
    else:
        for message in body.each("messages", required=True):
            _add_message(transcript, message)
    options = body.inner("options")
    limit = options.take("num_predict", int, 0)
    request = Request(
        model=body.take("model", str),
        system=system,
        messages=transcript.finish(),
        tools=[chat_tool(tool, origin) for tool in body.each("tools")],
        max_tokens=limit if limit > 0 else None,  # the others mean "no limit"
        temperature=options.take("temperature", float),
        top_p=options.take("top_p", float),
        top_k=take_positive(options, "top_k"),
        seed=options.take("seed", int),
        frequency_penalty=options.take("frequency_penalty", float),
        presence_penalty=options.take("presence_penalty", float),
        stop=options.take("stop", str | list[str], ()),
        output=_output(body),
        thinking=_thinking(body),
        streamed=body.take("stream", bool, True),
        origin=origin,
    )
    body.keep("options", options.rest())
    return attrs.evolve(request, extra=body.rest())


def _check_is_chat(body: Fields) -> None:
    """A body for /api/generate is a chat of one turn, unless it steps around the chat template."""
    for key in _NOT_A_CHAT:
        if body.peek(key):
            raise RequestError(f"body.{key} has no meaning in a chat: use /api/chat")
    body.discard(*_NOT_A_CHAT)


def _thinking(body: Fields) -> Thinking | None:
    if isinstance(body.peek("think"), bool):
        return "on" if body.take("think", bool) else "off"
    return take_effort(body, "think")


def _output(body: Fields) -> JSONOutput | None:
    if isinstance(body.peek("format"), dict):
        return JSONOutput(body.take("format", dict))
    return JSONOutput() if body.take("format", Literal["json", ""]) else None


def _add_message(transcript: Transcript, message: Fields) -> None:
    origin = transcript.origin
    role = message.need("role", Literal["system", "user", "assistant", "tool"])
    if role == "assistant":
        _add_reply(transcript, message)
    elif role == "user":
        transcript.add_turn(UserMessage(_parts(message, "content"), origin=origin))
    elif role == "system":
        transcript.add_turn(SystemMessage((Text(message.take("content", str, "")),), origin=origin))
    else:
        name = message.take("tool_name", str) or message.take("name", str)
        call_id = transcript.answered_id(message.take("tool_call_id", str), name)
        transcript.add_turn(ToolResult(call_id, _parts(message, "content"), origin=origin))


def _add_reply(transcript: Transcript, message: Fields) -> None:
    for key, kind in (("thinking", Reasoning), ("content", Text)):
        text = message.take(key, str)
        if text:
            transcript.add_block(kind(text))
    for call in message.each("tool_calls"):
        function = call.inner("function")
        name = function.need("name", str)
        id = transcript.call_id(call.take("id", str), name)
        transcript.add_block(ToolCall(id, name, function.take("arguments", dict, {})))


def _parts(message: Fields, text_key: str) -> tuple[Content, ...]:
    text = Text(message.take(text_key, str, ""))
    return (text, *[_media(data) for data in message.take("images", list[str], ())])


def _media(data: str) -> Image | Resource:
    kinds = (kind for kind, start in _BASE64_STARTS.items() if re.match(start, data))
    media_type = next(kinds, None)
    if media_type == "audio/wav":
        return Resource(data=data, media_type=media_type)
    return Image(data=data, media_type=media_type)
