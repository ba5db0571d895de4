"""What we ask of a model, in no vendor's terms."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeAlias, TypeVar, get_args

import attrs

from .blocks import (
    Block,
    BrokenToolCall,
    CacheLife,
    Content,
    JSONObject,
    Opaque,
    Part,
    Text,
    ToolCall,
)
from .errors import RequestError
from .http import without_credentials
from .message import Message, Origin
from .tool_output import output_parts

T = TypeVar("T")

Effort: TypeAlias = Literal["minimal", "low", "medium", "high", "xhigh", "max"]
EFFORTS: tuple[Effort, ...] = get_args(Effort)

Thinking: TypeAlias = Literal["off", "on"] | Effort | int
"""Off, on at the model's own level, an effort, or a token budget."""


@attrs.frozen
class UserMessage:
    """A user's turn. `origin` is the dialect that `extra` fields and `Opaque` parts are in."""

    parts: tuple[Content, ...]
    origin: Origin | None = attrs.field(default=None, kw_only=True, repr=False)
    extra: JSONObject | None = attrs.field(default=None, kw_only=True, hash=False, repr=False)


@attrs.frozen
class SystemMessage:
    """Instructions at some point in the conversation. Most requests need only `Request.system`.

    An `Opaque` part is a vendor's own directive, such as Anthropic's `tool_addition`.
    """

    parts: tuple[Text | Opaque, ...]
    origin: Origin | None = attrs.field(default=None, kw_only=True, repr=False)
    extra: JSONObject | None = attrs.field(default=None, kw_only=True, hash=False, repr=False)


@attrs.frozen
class ToolResult(Part):
    """The answer to one tool call."""

    call_id: str
    parts: tuple[Content, ...]
    is_error: bool = attrs.field(default=False, kw_only=True)
    origin: Origin | None = attrs.field(default=None, kw_only=True, repr=False)


Turn: TypeAlias = UserMessage | Message | ToolResult | SystemMessage


@attrs.frozen
class Tool(Part):
    """A function that the model may call. Its JSON Schema is sent untouched."""

    name: str
    description: str = ""
    parameters: JSONObject = attrs.field(
        factory=lambda: {"type": "object", "properties": {}}, hash=False
    )
    strict: bool | None = attrs.field(default=None, kw_only=True)
    origin: Origin | None = attrs.field(default=None, kw_only=True, repr=False)


@attrs.frozen
class VendorTool:
    """A tool that one dialect defines, such as web search, in that dialect's own JSON.

    Credentials in `data` are sent, but are left out of its repr and of what `to_json` saves.
    """

    dialect: str
    data: JSONObject = attrs.field(hash=False, repr=lambda data: repr(without_credentials(data)))


@attrs.frozen
class ForceTool:
    """A `tool_choice` that makes the model call this tool."""

    name: str


ToolChoice: TypeAlias = Literal["auto", "none", "required"] | ForceTool


@attrs.frozen
class JSONOutput:
    """Asks for an answer that is JSON: by `schema`, or with none, any object."""

    schema: JSONObject | None = attrs.field(default=None, hash=False)
    name: str = attrs.field(default="output", kw_only=True)
    description: str | None = attrs.field(default=None, kw_only=True)
    strict: bool | None = attrs.field(default=None, kw_only=True)
    generated: bool = attrs.field(default=False, kw_only=True, repr=False)
    """Set when the schema was made from a type, and so is ours to fit to each vendor's rules."""


def _turns(messages: Iterable[Turn]) -> tuple[Turn, ...]:
    if not isinstance(messages, Iterable):
        raise RequestError("messages must be a list of turns, such as [user('Hi')]")
    turns = tuple(messages)
    for position, turn in enumerate(turns):
        if not isinstance(turn, (UserMessage, Message, ToolResult, SystemMessage)):
            raise RequestError(
                f"messages[{position}] is a {type(turn).__name__}: use user(), tool_result() or a "
                "decoded Message, or parse_request() for a vendor's message dicts"
            )
    return turns


def _tools(tools: Iterable[Tool | VendorTool] | None) -> tuple[Tool | VendorTool, ...]:
    if not isinstance(tools, Iterable | None):
        raise RequestError("tools must be a list")
    found = tuple(tools or ())
    if not all(isinstance(tool, (Tool, VendorTool)) for tool in found):
        raise RequestError(
            "tools must be Tool or VendorTool objects: pass functions to client.run()"
        )
    return found


def _system(system: str | Text | Iterable[str | Text] | None) -> str | tuple[Text, ...] | None:
    if system is None or isinstance(system, str):
        return system
    parts = _parts([system] if isinstance(system, Text) else system)
    if not all(isinstance(part, Text) for part in parts):
        raise RequestError("system must be a string, or a list of strings and Text")
    return parts


def _stops(stop: str | Iterable[str] | None) -> tuple[str, ...]:
    found = (stop,) if isinstance(stop, str) else tuple(stop or ())
    if not all(isinstance(text, str) for text in found):
        raise RequestError("stop must be a string, or a list of strings")
    return tuple(filter(None, found))  # an empty one asks for nothing, and vendors refuse it


def _output(output: JSONOutput | JSONObject | type | object) -> JSONOutput | None:
    if output is None or isinstance(output, JSONOutput):
        return output
    if isinstance(output, dict):
        return JSONOutput(output)
    from ..schema.answers import AnswerType  # loaded only by programs that use types

    try:
        answer = AnswerType(output)
    except TypeError as error:
        raise RequestError(
            f"output must be a JSONOutput, a JSON Schema as a dict, or a type we can check: {error}"
        ) from None
    return JSONOutput(answer.schema(), name=answer.name, strict=True, generated=True)


@attrs.frozen(kw_only=True)
class Request:
    """One request. A setting left at `None` is not sent, so the vendor's default holds."""

    model: str | None = None
    """`None` takes the provider's model."""
    messages: tuple[Turn, ...] = attrs.field(converter=_turns)
    system: str | tuple[Text, ...] | None = attrs.field(default=None, converter=_system)
    tools: tuple[Tool | VendorTool, ...] = attrs.field(default=(), converter=_tools)
    tool_choice: ToolChoice | None = None
    parallel_tool_calls: bool | None = None
    max_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    seed: int | None = None
    frequency_penalty: float | None = None
    presence_penalty: float | None = None
    stop: tuple[str, ...] = attrs.field(default=(), converter=_stops)
    output: JSONOutput | None = attrs.field(default=None, converter=_output)
    """A `JSONOutput`, just its schema, or a type for `Message.parse` to return."""
    thinking: Thinking | None = None
    cache: Literal["none"] | CacheLife = "none"
    extra_body: JSONObject | None = attrs.field(default=None, hash=False, repr=False)
    """Merged into the body last, object by object. A `None` removes its key."""
    extra_headers: Mapping[str, str] | None = attrs.field(default=None, hash=False, repr=False)
    origin: Origin | None = attrs.field(default=None, repr=False)
    """Set by `parse_request`: the dialect that `extra` is in."""
    extra: JSONObject | None = attrs.field(default=None, hash=False, repr=False)
    """Set by `parse_request`: the fields that we do not model."""
    streamed: bool | None = attrs.field(default=None, repr=False)
    """Set by `parse_request`: whether the sender asked for a stream. `build` ignores it."""
    streams_usage: bool | None = attrs.field(default=None, repr=False)
    """Set by `parse_request`: false if the sender asked for a stream that has no usage in it."""
    vendor_headers: Mapping[str, str] | None = attrs.field(default=None, hash=False, repr=False)
    """Set by `parse_request`: headers that mean something to one vendor, and go to no other."""

    def __attrs_post_init__(self) -> None:
        for name in ("max_tokens", "top_k", "seed"):
            if (value := getattr(self, name)) is not None and type(value) is not int:
                raise RequestError(f"{name} is {value!r}, which is not a whole number")
        if (self.max_tokens or 0) < 0:
            raise RequestError(f"max_tokens is {self.max_tokens}: for no limit, leave it out")
        for name in ("temperature", "top_p", "frequency_penalty", "presence_penalty"):
            if (value := getattr(self, name)) is not None and type(value) is not int:
                if not isinstance(value, float) or not math.isfinite(value):
                    raise RequestError(f"{name} is {value!r}, which is not a JSON number")
        thinking = self.thinking
        if thinking not in (None, "off", "on", *EFFORTS) and (
            type(thinking) is not int or thinking < 1
        ):
            raise RequestError(
                f"thinking is {thinking!r}: use 'off', 'on', a token budget, or one of {EFFORTS}"
            )
        choice = self.tool_choice
        if choice not in (None, "auto", "none", "required") and not isinstance(choice, ForceTool):
            raise RequestError(
                f"tool_choice is {choice!r}: use 'auto', 'none', 'required' or ForceTool(name)"
            )
        if self.cache not in ("none", "short", "long"):
            raise RequestError(f"cache is {self.cache!r}: use 'none', 'short' or 'long'")


def _parts(content: Iterable[str | T]) -> tuple[Text | T, ...]:
    return tuple([Text(part) if isinstance(part, str) else part for part in content])


def user(*content: str | Content) -> UserMessage:
    """A user's turn, from text, images and resources."""
    parts = _parts(content)
    if not all(isinstance(part, Content) for part in parts):
        raise RequestError("user() takes strings, Text, Image and Resource, each as an argument")
    return UserMessage(parts)


def assistant(*content: str | Block) -> Message:
    """An assistant's turn that you write yourself, such as an example."""
    blocks = _parts(content)
    if not all(isinstance(block, Block) for block in blocks):
        raise RequestError("assistant() takes strings and blocks, each as an argument")
    return Message(blocks=blocks)


def tool_result(
    call: ToolCall | BrokenToolCall | str, output: Any, *, is_error: bool = False
) -> ToolResult:
    """Answer a call, or a call's id.

    `output` is text, a content part, bytes, a list of those, or any other value, which is sent as
    JSON. A `ToolResult` keeps its parts and its `is_error`. Raises `TypeError` for a value that
    JSON cannot hold.
    """
    call_id = call if isinstance(call, str) else call.id
    if not isinstance(output, ToolResult):
        return ToolResult(call_id, output_parts(output), is_error=is_error)
    parts = _parts(output.parts)
    if not all(isinstance(part, Content) for part in parts):
        raise TypeError("a ToolResult's parts must be Text, Image and Resource")
    return attrs.evolve(output, call_id=call_id, parts=parts, is_error=is_error or output.is_error)
