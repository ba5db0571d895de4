"""Reading the keywords of a JSON Schema that we or pydantic generated."""

from typing import Any, TypeAlias

JSONSchema: TypeAlias = dict[str, Any]
Definitions: TypeAlias = dict[str, JSONSchema]

REFERENCE_PREFIX = "#/$defs/"
JSON_TYPES = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    type(None): "null",
    list: "array",
    dict: "object",
}


def resolved(schema: JSONSchema, definitions: Definitions) -> JSONSchema:
    """The definition that a schema refers to, or the schema itself."""
    while "$ref" in schema:
        schema = definitions[schema["$ref"].removeprefix(REFERENCE_PREFIX)]
    return schema


def references_in(schema: Any) -> list[str]:
    """The names of the definitions that a schema refers to directly."""
    if isinstance(schema, list):
        return [name for item in schema for name in references_in(item)]
    if not isinstance(schema, dict):
        return []
    names = references_in(list(schema.values()))
    if isinstance(schema.get("$ref"), str):
        names.append(schema["$ref"].removeprefix(REFERENCE_PREFIX))
    return names


def choices_of(schema: JSONSchema) -> list[JSONSchema]:
    """The choices of a union. Any other schema has none."""
    return schema.get("anyOf") or schema.get("oneOf") or []


def allowed_values(schema: JSONSchema) -> list[Any] | None:
    """The only values that a schema takes, if it lists them."""
    return [schema["const"]] if "const" in schema else schema.get("enum")


def item_schema(schema: JSONSchema, index: int) -> JSONSchema:
    """The schema for one position in an array."""
    leading: list[JSONSchema] = schema.get("prefixItems", [])
    return leading[index] if index < len(leading) else _or_anything(schema.get("items"))


def property_schema(schema: JSONSchema, key: str) -> JSONSchema:
    """The schema for one key of an object."""
    return _or_anything(schema.get("properties", {}).get(key, schema.get("additionalProperties")))


def _or_anything(schema: JSONSchema | bool | None) -> JSONSchema:
    return schema if isinstance(schema, dict) else {}
