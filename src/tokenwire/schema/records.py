"""A JSON object with known keys, loaded as keywords for a function or a constructor."""

import enum
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from .errors import Mismatch, Problem, Unsupported
from .keywords import Definitions, JSONSchema
from .likeness import takes_null
from .markers import is_field
from .members import REQUIRED, Member
from .shapes import Shape, Tried, coerced


class Slot(NamedTuple):
    """A member, ready for loading."""

    name: str | None
    key: str
    shape: Shape
    is_required: bool
    default_field: Any = None
    """A pydantic `Field` whose default we must supply, since Python would pass the Field itself."""


def slot_for(member: Member, shape: Shape, fields: Sequence[Any]) -> Slot:
    """Apply a member's default, and the aliases and defaults of its `Field` objects."""
    key = member.key
    default = REQUIRED if is_field(member.default) else member.default
    has_own_default = default is not REQUIRED
    default_field = None
    for field in fields:
        key = field.validation_alias or field.alias or key
        if not isinstance(key, str):
            raise Unsupported("AliasPath and AliasChoices need a pydantic model")
        if not field.is_required() and not has_own_default:
            default_field, default = field, field.default
    shown = default.value if isinstance(default, enum.Enum) else default
    if type(shown) in (str, int, bool) or (type(shown) is float and math.isfinite(shown)):
        shape = shape.stating({"default": shown})
    return Slot(member.name, key, shape, default is REQUIRED, default_field)


def field_default(field: Any, others: dict[str, Any]) -> Any:
    """A fresh default from a pydantic `Field`, whose factory may ask for the other values."""
    if getattr(field, "default_factory_takes_validated_data", False):
        return field.default_factory(others)
    return field.get_default(call_default_factory=True)


def record(slots: Sequence[Slot], definitions: Definitions) -> Shape:
    """The shape of an object that loads as a dict of keywords.

    A key that we do not know is refused, since it is often an optional one that was misspelt.
    """
    properties = {slot.key: slot.shape.schema for slot in slots}
    if len(properties) < len(slots):
        raise Unsupported("two members have the same name in JSON")

    def load(value: Any, tried: Tried) -> dict[str, Any]:
        given = coerced(value, dict)
        problems = [Problem("is not a known key", (key,)) for key in given if key not in properties]
        keywords: dict[str, Any] = {}
        for slot in slots:
            if _is_given(slot, given, definitions):
                try:
                    loaded = slot.shape.load(given[slot.key], tried)
                except Mismatch as error:
                    problems += error.under(slot.key)
                    continue
            elif slot.is_required:
                problems.append(Problem("is missing", (slot.key,)))
                continue
            elif slot.default_field is not None and not problems:
                loaded = field_default(slot.default_field, keywords)
            else:
                continue
            if slot.name is not None:
                keywords[slot.name] = loaded
        if problems:
            raise Mismatch(problems)
        return keywords

    schema: JSONSchema = {
        "type": "object",
        "properties": properties,
        "required": [slot.key for slot in slots if slot.is_required],
        "additionalProperties": False,
    }
    return Shape(schema, load)


def _is_given(slot: Slot, given: dict[str, Any], definitions: Definitions) -> bool:
    """Null asks for the default, unless it is a value of the type."""
    if slot.key not in given:
        return False
    if given[slot.key] is not None or slot.is_required:
        return True
    return takes_null(slot.shape.schema, definitions)
