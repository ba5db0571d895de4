"""The fields of a Chat chunk or reply that we read. Many are other vendors' additions."""

from typing import Any

from msgspec import Struct

from ...json.codec import Schema
from ...model.blocks import JSONObject


class Function(Struct, gc=False):
    """What a call names, and its arguments: JSON text or, from some servers, an object."""

    name: str | None = None
    arguments: Any = None


class Fragment(Struct, gc=False):
    """An entry of `tool_calls`, which is a piece of a call or all of one."""

    index: int | None = None
    id: str | None = None
    function: Function | None = None
    name: str | None = None  # with `arguments`, where a server leaves out `function`
    arguments: Any = None
    custom: JSONObject | None = None
    extra_content: JSONObject | None = None


class Detail(Struct, gc=False):
    """An entry of OpenRouter's `reasoning_details`, or of LiteLLM's `thinking_blocks`."""

    type: str | None = None
    index: int | None = None
    id: str | None = None
    format: str | None = None
    text: str | None = None
    summary: str | None = None
    signature: str | None = None
    data: str | None = None


class Delta(Struct, gc=False):
    """A choice's `delta`, or its whole `message`, which has the same fields."""

    content: str | list[JSONObject] | int | float | JSONObject | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    reasoning_text: str | None = None
    reasoning_details: list[Detail] | None = None
    thinking_blocks: list[Detail] | None = None
    reasoning_opaque: str | None = None
    thought_signature: str | None = None
    extra_content: JSONObject | None = None
    tool_calls: list[Fragment] | None = None
    function_call: Function | None = None
    refusal: str | None = None
    annotations: list[JSONObject] | None = None
    images: list[JSONObject] | None = None
    audio: JSONObject | None = None
    executed_tools: list[JSONObject] | None = None


class Logprobs(Struct, gc=False):
    """The scored tokens of a choice, under the field that their text came in."""

    content: list[JSONObject] | None = None
    refusal: list[JSONObject] | None = None
    reasoning_content: list[JSONObject] | None = None


class Choice(Struct, gc=False):
    """One answer's share of a chunk or reply."""

    index: int | None = None
    delta: Delta | None = None
    message: Delta | None = None
    text: str | None = None
    logprobs: Logprobs | None = None
    finish_reason: str | None = None
    native_finish_reason: Any = None
    usage: JSONObject | None = None
    error: Any = None


class Groq(Struct, gc=False):
    """`x_groq`, which can be the only place where Groq gives a stream's usage."""

    usage: JSONObject | None = None
    error: Any = None


class Chunk(Struct, gc=False):
    """A frame of a stream, or a whole reply."""

    id: Any = None
    object: Any = None
    model: Any = None
    choices: list[Choice] | None = None
    usage: JSONObject | None = None
    service_tier: Any = None
    base_resp: Any = None
    x_groq: Groq | None = None
    citations: list[Any] | None = None
    search_results: list[Any] | None = None
    error: Any = None


CHUNK, USAGE = Schema(Chunk), Schema(JSONObject)
