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
    """A user's turn. `user` makes one from strings and parts.

    Attributes:
        parts: Its text, images and resources.
        origin: The dialect that `extra` and any `Opaque` parts are in, if it was parsed.
        extra: A parsed turn's fields that tokenwire does not model.
    """

    parts: tuple[Content, ...]
    origin: Origin | None = attrs.field(default=None, kw_only=True, repr=False)
    extra: JSONObject | None = attrs.field(default=None, kw_only=True, hash=False, repr=False)

    @property
    def text(self) -> str:
        """Its text parts, joined."""
        return _text_of(self.parts)


@attrs.frozen
class SystemMessage:
    """Instructions at some point in the conversation. Most requests need only `Request.system`.

    Where the model or server takes no later system turn, as on llama.cpp and vLLM, it goes as the
    user's text. For Claude it moves to just after the next user turn.

    Attributes:
        parts: Its `Text`, and as `Opaque`, any directive of a vendor's own, such as Anthropic's
            `tool_addition`.
        origin: The dialect that `extra` and any `Opaque` parts are in, if it was parsed.
        extra: A parsed turn's fields that tokenwire does not model.
    """

    parts: tuple[Text | Opaque, ...]
    origin: Origin | None = attrs.field(default=None, kw_only=True, repr=False)
    extra: JSONObject | None = attrs.field(default=None, kw_only=True, hash=False, repr=False)

    @property
    def text(self) -> str:
        """Its text parts, joined."""
        return _text_of(self.parts)


@attrs.frozen
class ToolResult(Part):
    """The turn that answers one tool call. `tool_result` makes one from any value.

    Attributes:
        call_id: The id of the call.
        parts: What the tool gave.
        is_error: Whether to tell the model that the call failed.
        extra: Vendor fields that go with it, to that vendor alone.
        cache: ``"short"`` or ``"long"`` asks for a prompt-cache marker after it.
        origin: The dialect that `extra` and any `Opaque` parts are in, if it was parsed.
    """

    call_id: str
    parts: tuple[Content, ...]
    is_error: bool = attrs.field(default=False, kw_only=True)
    origin: Origin | None = attrs.field(default=None, kw_only=True, repr=False)

    @property
    def text(self) -> str:
        """Its text parts, joined."""
        return _text_of(self.parts)


def _text_of(parts: Iterable[Content]) -> str:
    return "".join([part.text for part in parts if isinstance(part, Text)])


Turn: TypeAlias = UserMessage | Message | ToolResult | SystemMessage
"""One entry of a conversation, as in `Request.messages`."""


@attrs.frozen
class Tool(Part):
    """A function that the model may call. A client's `run` makes these from Python functions.

    Attributes:
        name: Its name, which no other tool in the request may have. OpenAI, Azure, Bedrock and
            Mistral take up to 64 letters, digits, ``_`` and ``-``. Anthropic, DeepSeek and
            Moonshot take up to 128, and Moonshot's may not start with a digit or ``-``. Gemini and
            Vertex are as Moonshot, but also allow dots and colons. Cohere takes letters, digits and
            ``_``, with no digit first. `Provider.build` raises for any other name. The clients
            send ``fs.read`` as ``fs_read``, with a checksum if that is taken or too long, and give
            each call back under the real name.
        description: What the model is told that it does.
        parameters: A JSON Schema. It is sent untouched, except that Anthropic and Bedrock get
            ``"type": "object"`` if it has no type.
        strict: Asks the vendor to enforce the schema. Ollama takes this but does not enforce it.
            On Cohere, one strict tool makes all of them strict.
        extra: Vendor fields that go with it, to that vendor alone.
        cache: ``"short"`` or ``"long"`` asks for a prompt-cache marker after it.
        origin: The dialect that `extra` is in, if it was parsed.
    """

    name: str
    description: str = ""
    parameters: JSONObject = attrs.field(
        factory=lambda: {"type": "object", "properties": {}}, hash=False
    )
    strict: bool | None = attrs.field(default=None, kw_only=True)
    origin: Origin | None = attrs.field(default=None, kw_only=True, repr=False)


@attrs.frozen
class VendorTool:
    """A tool that one dialect defines, such as web search.

    Attributes:
        dialect: The dialect's name.
        data: The tool, in that dialect's own JSON. Credentials in it are sent, but are left out
            of its repr and of what `to_json` saves.
    """

    dialect: str
    data: JSONObject = attrs.field(hash=False, repr=lambda data: repr(without_credentials(data)))


@attrs.frozen
class ForceTool:
    """A `tool_choice` that makes the model call one tool.

    Attributes:
        name: The tool's name. Cohere cannot name a forced tool, so it is offered only this one.
    """

    name: str


ToolChoice: TypeAlias = Literal["auto", "none", "required"] | ForceTool


@attrs.frozen
class JSONOutput:
    """An `output` that asks for an answer in JSON. `Request` makes one from a type or a schema.

    A schema that was made from a type is fitted to each vendor, since each enforces only a part
    of JSON Schema. A constraint is either sent, or described in words for the model to read:

    ======================== ================== ================== ================ ================
    Constraint               OpenAI (strict)    Anthropic, Bedrock Gemini           Ollama
    ======================== ================== ================== ================ ================
    Bounds on numbers        Sent               Described          Inclusive ones   Not multipleOf
    Length of a string       Described          Described          Described        Sent
    Length of a list         Sent               A minimum of 1     Sent             Sent
    Pattern                  Simple ones        Described          Described        Simple ones
    A tuple's order of types Described          Described          Sent             Sent
    A field with a default   Required           Optional           Optional         Optional
    ``dict``, ``Any``        Refused            Refused            Sent             Sent
    A type that holds itself Sent               Refused            With a default   Sent
    ======================== ================== ================== ================ ================

    Where a cell names only some cases, those are sent. OpenAI's required field has its default
    described, or allows ``null``. A simple pattern is anchored at both ends, and has no ``(?...)``
    and no escape such as a digit class. A length or a repeat of 1,000 or more is always described,
    because llama.cpp cannot compile thousands.

    Cohere gets only what every vendor takes, so all its constraints are described. Other servers
    that speak OpenAI's protocols get OpenAI's rules, except that a fine-tuned (``ft:``) model gets
    no constraints, and Claude gets only what both vendors take. Vendors also limit a schema's
    size, such as its number of optional fields, and report that themselves.

    Attributes:
        schema: A JSON Schema, which is sent untouched. `None` asks for any JSON object.
        name: The schema's name, for vendors that want one.
        description: What the schema is for, for vendors that take that.
        strict: Asks the vendor to enforce the schema.
        generated: Set when the schema was made from a type, and so is fitted to each vendor.
    """

    schema: JSONObject | None = attrs.field(default=None, hash=False)
    name: str = attrs.field(default="output", kw_only=True)
    description: str | None = attrs.field(default=None, kw_only=True)
    strict: bool | None = attrs.field(default=None, kw_only=True)
    generated: bool = attrs.field(default=False, kw_only=True, repr=False)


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
    from ..schema.answers import answer_type  # loaded only by programs that use types

    try:
        answer = answer_type(output)
    except TypeError as error:
        raise RequestError(
            f"output must be a JSONOutput, a JSON Schema as a dict, or a type we can check: {error}"
        ) from None
    return JSONOutput(answer.schema(), name=answer.name, strict=True, generated=True)


@attrs.frozen(kw_only=True)
class Request:
    """What to ask a model, in no vendor's terms. Give it to a client, or to `Provider.build`.

    A setting left at `None` is not sent, so the vendor's default holds. A request is frozen:
    copy it with changes by ``attrs.evolve``.

    Its repr and `to_json` leave out its credentials, so put them back after loading one. Those
    are the `extra_headers` whose names suggest a credential, and in `extra_body`, `extra` and a
    `VendorTool`: fields such as ``authorization``, ``authorization_token`` and ``api_key``, all
    ``headers`` but a few harmless ones, and the query, user and password of an MCP server's URL.

    Attributes:
        model: The model's name. `None` takes the provider's model.
        messages: The conversation: `user` turns, replies as they were decoded, and `tool_result`
            turns. A copy of it is repaired for each target.
        system: The system text, as a string or a list of strings and `Text`.
        tools: `Tool` and `VendorTool` objects.
        tool_choice: "auto", "none", "required" or a `ForceTool`.
        parallel_tool_calls: Whether the model may make several calls in one turn.
        max_tokens: The limit on output, thinking included. Claude needs one, and by default gets
            16,384 plus room for any thinking, within the model's limit. If it leaves no room for an
            answer after Claude's thinking budget, the budget is added to it; but if you gave both
            numbers, any limit over the budget stays. No other model's budget changes it.
            Responses raises it to 16, except on local servers.
        temperature: How random the sampling is.
        top_p: The share of probability to sample from. Cohere gets 0.99, its most, for 1.
        top_k: How many of the likeliest tokens to sample from.
        seed: Asks for repeatable sampling.
        frequency_penalty: Discourages a token by how often it has appeared.
        presence_penalty: Discourages any token that has appeared.
        stop: One or more sequences that end the reply.
        output: Asks for JSON: a type for `Message.parse` to return, a JSON Schema as a dict, or a
            `JSONOutput`. A type becomes a schema at once, so the request can still be saved.
        thinking: "off", "on", a budget of tokens, or an effort. The efforts are "minimal", "low",
            "medium", "high", "xhigh" and "max", which stand for budgets of 1,024, 2,048, 8,192,
            16,384, 32,768 and 60,000. An effort that the model lacks becomes the nearest that it
            has, and a budget is kept within its range.
        cache: "none", "short" (5 minutes) or "long" (an hour). Anthropic, Bedrock and OpenRouter
            get markers on the last user turn, the system text and the tools, in that order, while
            any of a request's four are left after those on your own parts. On Bedrock only Claude
            and Nova get them. Nova's last five minutes, and it gets none on tools or in a turn with
            results. A marker there moves to before a video or a document, unless that is a PDF
            for Claude.
        extra_body: Fields that tokenwire does not model. They are never checked, and are merged
            into the body last, object by object. A `None` removes its key.
        extra_headers: Headers for this request, which win over the provider's.
        origin: Set by `parse_request` to the dialect that `extra` is in.
        extra: Set by `parse_request` to the fields that tokenwire does not model.
        streamed: Set by `parse_request` to whether the sender asked for a stream.
            `Provider.build` ignores it.
        streams_usage: Set by `parse_request`. It is false if a Chat client asked for a stream
            without ``stream_options.include_usage``.
        vendor_headers: Set by `parse_request` to the headers that mean something to one vendor.
            The only one is ``anthropic-beta``. It goes to Anthropic, and to Claude on Vertex,
            Foundry and Bedrock, in the place where each takes it.

    Raises:
        RequestError: A setting has a type or a value that no vendor could take.

    Example:
        >>> from tokenwire import Request, provider, user
        >>> request = Request(system="Be brief.", messages=[user("Hi")], max_tokens=50)
        >>> http = provider("anthropic/claude-opus-4-8", api_key="your-key").build(request)
        >>> import json
        >>> json.loads(http.body)["messages"]
        [{'role': 'user', 'content': [{'type': 'text', 'text': 'Hi'}]}]
    """

    model: str | None = None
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
    thinking: Thinking | None = None
    cache: Literal["none"] | CacheLife = "none"
    extra_body: JSONObject | None = attrs.field(default=None, hash=False, repr=False)
    extra_headers: Mapping[str, str] | None = attrs.field(default=None, hash=False, repr=False)
    origin: Origin | None = attrs.field(default=None, repr=False)
    extra: JSONObject | None = attrs.field(default=None, hash=False, repr=False)
    streamed: bool | None = attrs.field(default=None, repr=False)
    streams_usage: bool | None = attrs.field(default=None, repr=False)
    vendor_headers: Mapping[str, str] | None = attrs.field(default=None, hash=False, repr=False)

    def __attrs_post_init__(self) -> None:
        for name in ("max_tokens", "top_k", "seed"):
            value = getattr(self, name)
            if value is not None and type(value) is not int:
                raise RequestError(f"{name} is {value!r}, which is not a whole number")
        if (self.max_tokens or 0) < 0:
            raise RequestError(f"max_tokens is {self.max_tokens}: for no limit, leave it out")
        for name in ("temperature", "top_p", "frequency_penalty", "presence_penalty"):
            value = getattr(self, name)
            if value is not None and type(value) is not int:
                if not isinstance(value, float) or not math.isfinite(value):
                    raise RequestError(f"{name} is {value!r}, which is not a JSON number")
        thinking = self.thinking
        is_budget = type(thinking) is int and thinking >= 1
        if not is_budget and thinking not in (None, "off", "on", *EFFORTS):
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
    """Make a user's turn, from strings, `Text`, `Image`, `Resource` and `Opaque` parts.

    Raises:
        RequestError: An argument is none of those.
    """
    parts = _parts(content)
    if not all(isinstance(part, Content) for part in parts):
        raise RequestError("user() takes strings, Text, Image and Resource, each as an argument")
    return UserMessage(parts)


def assistant(*content: str | Block) -> Message:
    """Make a model's turn that you write yourself, such as an example, from strings and blocks.

    Raises:
        RequestError: An argument is neither a string nor a block.
    """
    blocks = _parts(content)
    if not all(isinstance(block, Block) for block in blocks):
        raise RequestError("assistant() takes strings and blocks, each as an argument")
    return Message(blocks=blocks)


def tool_result(
    call: ToolCall | BrokenToolCall | str, output: Any, *, is_error: bool = False
) -> ToolResult:
    """Make the turn that answers a tool call.

    Args:
        call: The call, or its id.
        output: What the tool gave.

            - Text, an `Image` or a `Resource`, or a list that mixes them, is sent as those parts.
            - Bytes are an image or a document if they are PNG, JPEG, GIF, WebP or PDF, and text if
              they are UTF-8. Otherwise the model is told only their size.
            - A `ToolResult` keeps its parts and its `is_error`, under this call's id.
            - Any other value, including models, dataclasses, dates and paths, is sent as JSON.
              Images and documents inside it follow as attachments. A float that JSON lacks is
              written as ``NaN`` or ``Infinity``.
        is_error: Whether to tell the model that the call failed.

    Raises:
        TypeError: JSON cannot hold the output, or it is or holds unfinished work, such as a
            generator, another iterator or an awaitable.
    """
    call_id = call if isinstance(call, str) else call.id
    if not isinstance(output, ToolResult):
        return ToolResult(call_id, output_parts(output), is_error=is_error)
    parts = _parts(output.parts)
    if not all(isinstance(part, Content) for part in parts):
        raise TypeError("a ToolResult's parts must be Text, Image and Resource")
    return attrs.evolve(output, call_id=call_id, parts=parts, is_error=is_error or output.is_error)
