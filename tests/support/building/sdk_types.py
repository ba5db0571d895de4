"""Checks a body against its vendor's SDK, more strictly than the SDK does.

The OpenAI and Anthropic types are TypedDicts. Pydantic would skip their unknown keys and put off
their iterables, so they are walked here.
"""

import collections.abc
import functools
import itertools
import json
import re
import types
import typing
import warnings

import pydantic
import typing_extensions as hints

SAMPLING = {"temperature", "top_p", "top_k"}


def check_types(dialect, body):
    _CHECKS[dialect](body)


@functools.cache
def _fields(kind):
    fields = hints.get_type_hints(kind, include_extras=True)
    required = {
        name
        for name, hint in fields.items()
        if hints.get_origin(hint) is hints.Required or hints.get_origin(hint) is typing.Required
    }
    return hints.get_type_hints(kind), required


@functools.cache
def _as_typed_dict(model):
    """A pydantic model's fields, by their names in JSON."""
    fields = {
        field.alias or name: hints.Required[field.annotation]
        if field.is_required()
        else field.annotation
        for name, field in model.model_fields.items()
    }
    return hints.TypedDict(model.__name__, fields, total=False)


def _is_catch_all(kind):
    """Cohere's and Google's unions end in one, so that a client can read what it does not know."""
    return kind is typing.Any or getattr(kind, "__name__", "").startswith(("Unknown", "Unrecog"))


def _plainer(kind):
    """What a type stands for, if it is an alias, has annotations or is a model."""
    if isinstance(kind, hints.TypeAliasType):
        return kind.__value__
    if hints.get_origin(kind) is typing.Annotated:
        return hints.get_args(kind)[0]
    is_model = isinstance(kind, type) and issubclass(kind, pydantic.BaseModel)
    return _as_typed_dict(kind) if is_model else None


def check_type(value, kind):
    """Check any JSON against one of an SDK's types."""
    fault = _fault(value, kind, ("body",))
    assert fault is None, fault


def _fault(value, kind, path):
    """Where a value departs from a type, or None."""
    origin, arguments = hints.get_origin(kind), hints.get_args(kind)
    if kind in (object, typing.Any, typing.Any | None):
        return None
    if (plainer := _plainer(kind)) is not None:
        return _fault(value, plainer, path)
    if origin in (typing.Union, types.UnionType):
        faults = []
        for option in itertools.filterfalse(_is_catch_all, arguments):
            if (fault := _fault(value, option, path)) is None:
                return None
            faults.append(fault)
        return max(faults, key=lambda fault: (len(fault[0]), fault[0][-1] != "type"))
    if origin in (typing.Literal, hints.Literal):
        fits = any(type(value) is type(option) and value == option for option in arguments)
    elif hints.is_typeddict(kind) and isinstance(value, dict):
        fields, required = _fields(kind)
        if "type" in fields and "type" in value:
            if _fault(value["type"], fields["type"], path):
                return path, f"has the unknown type {value['type']!r}"
        if odd := (value.keys() - fields.keys()) | (required - value.keys()):
            return (*path, min(odd)), f"is unknown to, or required by, {kind.__name__}"
        return _first(_fault(item, fields[key], (*path, key)) for key, item in value.items())
    elif origin in (dict, collections.abc.Mapping) and isinstance(value, dict):
        return _first(_fault(item, arguments[1], (*path, key)) for key, item in value.items())
    elif origin in (list, collections.abc.Iterable, collections.abc.Sequence):
        if isinstance(value, list):
            return _first(_fault(item, arguments[0], (*path, n)) for n, item in enumerate(value))
        fits = False
    else:
        fits = type(value) is kind or (kind is float and type(value) is int)
    return None if fits else (path, f"is not a {str(kind)[:80]}")


def _first(faults):
    return next(filter(None, faults), None)


def _chat(body):
    from openai.types.chat.completion_create_params import CompletionCreateParams

    check_type(body, CompletionCreateParams)


def _responses(body):
    from openai.types.responses.response_create_params import ResponseCreateParams

    # The SDK's type demands an id on reasoning. The API takes encrypted reasoning with none.
    items = [{"id": "rs_0"} | i if i.get("type") == "reasoning" else i for i in body["input"]]
    check_type(body | {"input": items}, ResponseCreateParams)


def _anthropic(body):
    from anthropic.types.message_create_params import MessageCreateParams

    # The SDK's API version has no sampling settings. The one that we ask for has.
    assert all(type(body[name]) in (int, float) for name in SAMPLING & body.keys())
    check_type({key: body[key] for key in body.keys() - SAMPLING}, MessageCreateParams)


def _ollama(body):
    from ollama._types import ChatRequest, Message, Options, Tool

    def known(data, model, *server_only):
        assert data.keys() <= {*model.model_fields, *server_only}, data

    known(body, ChatRequest, "truncate", "shift")
    known(body.get("options", {}), Options)
    Options.model_validate(body.get("options", {}), strict=True)
    for tool in body.get("tools", ()):
        known(tool, Tool)
        known(tool["function"], Tool.Function, "strict")
    for message in body["messages"]:
        known(message, Message, "tool_call_id")
        images = [{"value": image} for image in message.get("images", ())]
        Message.model_validate_json(json.dumps({**message, "images": images}), strict=True)
        for call in message.get("tool_calls", ()):
            known(call, Message.ToolCall, "id")
            known(call["function"], Message.ToolCall.Function)
    ChatRequest.model_validate_json(json.dumps(body), strict=True)


@functools.cache
def _gemini_body():
    from google.genai import types

    class Body(pydantic.BaseModel, extra="forbid"):
        contents: list[types.Content]
        systemInstruction: types.Content | None = None
        tools: list[types.Tool] | None = None
        toolConfig: types.ToolConfig | None = None
        generationConfig: types.GenerationConfig | None = None

    return Body


def _gemini(body):
    model = _gemini_body()
    with warnings.catch_warnings(action="error", category=UserWarning):  # an unknown enum value
        model.model_validate_json(json.dumps(body))


@functools.cache
def _converse():
    import botocore.session

    service = botocore.session.Session().get_service_model("bedrock-runtime")
    return service.operation_model("ConverseStream").input_shape


def _bedrock(body):
    from botocore.validate import ParamValidator

    report = ParamValidator().validate({"modelId": "m", **body}, _converse())
    assert not report.has_errors(), report.generate_report()
    _constraints(body, _converse())


def _constraints(value, shape):
    """The parts of the model that botocore leaves to the server."""
    if shape.type_name == "structure" and not shape.is_document_type:
        for key, item in value.items():
            _constraints(item, shape.members[key])
    elif shape.type_name == "list":
        for item in value:
            _constraints(item, shape.member)
    elif shape.type_name == "string":
        limits = shape.metadata
        assert value in limits.get("enum", [value]), (shape.name, value)
        assert len(value) <= limits.get("max", len(value)), (shape.name, value)
        assert re.fullmatch(limits.get("pattern", "(?s).*"), value), (shape.name, value)


@functools.cache
def _cohere_body():
    from cohere.v2.raw_client import RawV2Client

    fields = hints.get_type_hints(RawV2Client.chat)
    del fields["request_options"], fields["return"]
    return hints.TypedDict("Body", fields | {"stream": bool}, total=False)


def _cohere(body):
    check_type(body, _cohere_body())


def _interactions(body):
    from google.genai._gaos.types.interactions import CreateModelInteraction

    # The server sends and takes a signature on a call, which the SDK's type lacks.
    steps = [
        {key: step[key] for key in step if (step["type"], key) != ("function_call", "signature")}
        for step in body["input"]
    ]
    check_type(body | {"input": steps}, CreateModelInteraction)


_CHECKS = {
    "openai-chat": _chat,
    "openai-responses": _responses,
    "anthropic": _anthropic,
    "ollama": _ollama,
    "gemini": _gemini,
    "bedrock": _bedrock,
    "cohere": _cohere,
    "gemini-interactions": _interactions,
}
