"""Which choice of a union a JSON value was meant for.

Trying each choice in turn is not enough. With `int | str`, coercion would turn "5" into 5, and
a pydantic model whose fields all have defaults would take an object meant for its neighbour.
So we first compare the value's outline with each schema: its JSON types, its keys, and its tags.
"""

from collections.abc import Sequence
from typing import Any

from .keywords import (
    JSON_TYPES,
    Definitions,
    JSONSchema,
    allowed_values,
    choices_of,
    item_schema,
    property_schema,
    resolved,
)

LARGEST_EXACT_FLOAT = 2**53

# How many levels to compare: first closely, and then only the value's own type, keys and tags.
_DEPTHS = (4, 1)


def takes_null(schema: JSONSchema, definitions: Definitions) -> bool:
    """Whether null is a value of this schema."""
    return _resembles(None, schema, definitions, depth=1)


def takes_kind_of(
    value: dict[str, Any] | list[Any], choices: Sequence[JSONSchema], definitions: Definitions
) -> bool:
    """Whether any choice is an array, or an object, as this value is."""
    return any(_resembles(type(value)(), choice, definitions, depth=1) for choice in choices)


def likely_choices(
    value: Any, choices: Sequence[JSONSchema], definitions: Definitions
) -> list[int]:
    """The positions of the choices that are worth trying for a value, in order."""
    positions = list(range(len(choices)))
    if type(value) is not float:  # `float | int` keeps 3 an integer
        positions.sort(key=lambda i: resolved(choices[i], definitions).get("type") == "number")
    for depth in _DEPTHS:
        alike = [i for i in positions if _resembles(value, choices[i], definitions, depth)]
        if alike:
            return alike
    # A coercion may still succeed. If none does, "expected null" would only mislead.
    return [i for i in positions if choices[i].get("type") != "null"]


def _resembles(value: Any, schema: JSONSchema, definitions: Definitions, depth: int) -> bool:
    schema = resolved(schema, definitions)
    choices = choices_of(schema)
    if choices:
        return any(_resembles(value, choice, definitions, depth) for choice in choices)
    allowed = allowed_values(schema)
    if allowed is not None:
        return value in allowed
    if depth == 0 or "type" not in schema:
        return True
    wanted = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
    found = JSON_TYPES.get(type(value))
    if found not in wanted:
        return found == "integer" and "number" in wanted and abs(value) <= LARGEST_EXACT_FLOAT
    if found == "array":
        return all(
            _resembles(item, item_schema(schema, index), definitions, depth - 1)
            for index, item in enumerate(value)
        )
    if found == "object":
        return _object_resembles(value, schema, definitions, depth)
    return True


def _object_resembles(
    value: dict[str, Any], schema: JSONSchema, definitions: Definitions, depth: int
) -> bool:
    required = schema.get("required", ())
    if "properties" in schema and not schema.get("additionalProperties"):
        if not value.keys() <= schema["properties"].keys():
            return False
    if depth > 1 and not all(key in value for key in required):
        return False
    return all(
        _resembles(item, property_schema(schema, key), definitions, depth - 1)
        for key, item in value.items()
        if item is not None or key in required  # null may stand for a default
    )
