"""Gemini's own `Schema`, a subset of OpenAPI's, to the JSON Schema that other vendors take.

{"type": "ARRAY", "nullable": true, "min_items": "1"} becomes
{"type": ["array", "null"], "minItems": 1}.
"""

import contextlib
from typing import Any

from ...json.codec import present
from ...model.blocks import JSONObject
from .fields import ProtoFields

_COUNTS = ("minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties")


def json_schema(schema: ProtoFields) -> JSONObject:
    """The same schema as JSON Schema. Raises `RequestError` if it is not well formed."""
    schema.discard("propertyOrdering")
    is_nullable = schema.take("nullable", bool)
    converted = present(type=_type(schema))
    for key, name in (("properties", "properties"), ("defs", "$defs")):
        if schema.peek(key) is not None:
            converted[name] = _named_schemas(schema, key)
    for key in ("items", "additionalProperties"):
        if isinstance(schema.peek(key), dict):
            converted[key] = json_schema(schema.inner(key))
    if schema.peek("anyOf") is not None:
        converted["anyOf"] = [json_schema(option) for option in schema.each("anyOf")]
    if schema.peek("ref") is not None:
        converted["$ref"] = schema.take("ref", str).replace("#/defs/", "#/$defs/")
    if schema.peek("example") is not None:
        converted["examples"] = [schema.take("example", Any)]
    if schema.peek("format") == "enum":
        schema.discard("format")
    if schema.peek("enum") is not None:
        converted["enum"] = _choices(schema.take("enum", list), converted.get("type"))
    for key in _COUNTS:
        if schema.peek(key) is not None:
            converted[key] = schema.whole_number(key)
    converted |= schema.rest() or {}
    return _or_null(converted) if is_nullable else converted


def with_lower_case_types(schema: Any) -> Any:
    """A JSON Schema in which "OBJECT" is "object". Gemini CLI sends the first."""
    if isinstance(schema, list):
        return [with_lower_case_types(inner) for inner in schema]
    if not isinstance(schema, dict):
        return schema
    lowered = dict(schema)
    if isinstance(schema.get("type"), str):
        lowered["type"] = schema["type"].lower()
    for key in ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf"):
        if key in schema:
            lowered[key] = with_lower_case_types(schema[key])
    for key in ("properties", "$defs", "definitions"):
        named = schema.get(key)
        if isinstance(named, dict):
            lowered[key] = {name: with_lower_case_types(inner) for name, inner in named.items()}
    return lowered


def _type(schema: ProtoFields) -> str | list[str] | None:
    kind: str | list[str] = schema.take("type", str | list[str], "TYPE_UNSPECIFIED")
    if isinstance(kind, list):
        return [name.lower() for name in kind]
    return None if kind == "TYPE_UNSPECIFIED" else kind.lower()


def _named_schemas(schema: ProtoFields, key: str) -> JSONObject:
    """The names are the user's own, so they keep their spelling."""
    converted = {}
    for name, inner in schema.take(key, dict).items():
        if not isinstance(inner, bool):
            inner = json_schema(ProtoFields(inner, f"{schema.place}.{key}.{name}"))
        converted[name] = inner
    return converted


def _choices(values: list[Any], kind: object) -> list[Any]:
    """Gemini lists even numbers as strings."""
    if kind in ("integer", "number") and all(isinstance(value, str) for value in values):
        with contextlib.suppress(ValueError):
            return [float(value) if "." in value else int(value) for value in values]
    return values


def _or_null(schema: JSONObject) -> JSONObject:
    """The same schema, but one that also allows null."""
    if "enum" in schema:
        schema["enum"] = [*schema["enum"], None]
    if "anyOf" in schema:
        schema["anyOf"].append({"type": "null"})
    if isinstance(schema.get("type"), str) and schema["type"] != "null":
        schema["type"] = [schema["type"], "null"]
    return {"anyOf": [schema, {"type": "null"}]} if "$ref" in schema else schema
