"""A generated schema, rewritten for the part of JSON Schema that a vendor can enforce.

A keyword that the vendor would refuse moves into the description, where the model still reads
it, and `Message.parse` checks it afterwards. Without `minimum`, for example:

    {"type": "integer", "minimum": 1}   becomes   {"type": "integer", "description": "minimum: 1"}

What would leave the model no way to give a right answer is refused.
"""

import graphlib
import json
import re
from typing import Any, Literal

import attrs

from .errors import Unsupported
from .keywords import JSON_TYPES, Definitions, JSONSchema, allowed_values, choices_of, references_in
from .likeness import takes_null

_SAYS_NOTHING = ("title", "discriminator", "$defs")
# What every engine compiles: llama.cpp needs both anchors and lacks classes such as \d, and no
# grammar has lookarounds or backreferences.
_is_portable_pattern = re.compile(r"\^(?:[^\\(]|\\[^A-Za-z0-9]|\((?!\?))*\$").fullmatch
# A grammar spells out each repeat. llama.cpp refuses thousands of them, which stops Ollama's model.
_COUNTS = ("minLength", "maxLength", "minItems", "maxItems")
_LARGEST_COUNT = 999
_has_large_count = re.compile(r"[{,]\d{4,}[,}]").search


@attrs.frozen(kw_only=True)
class SchemaRules:
    """What a vendor takes in a schema for output. The defaults are what all of them take."""

    keywords: frozenset[str] = frozenset()
    """Those that it enforces, beyond types, properties, items, enums, `anyOf` and `$ref`."""
    formats: frozenset[str] = frozenset()
    nonempty_arrays: bool = False
    """Whether it takes a `minItems` of 0 or 1, even if it takes no other."""
    optional_keys: bool = False
    """Whether a property may be left out of `required`."""
    open_values: bool = False
    """Whether an object may have keys that are not listed, and a value may be of any type."""
    recursion: Literal["never", "if_optional", "always"] = "never"
    boolean_enums: bool = True


def strict_schema(schema: JSONSchema, rules: SchemaRules) -> JSONSchema:
    """A copy of a generated schema that keeps to the rules. Raises `Unsupported`."""
    definitions = schema.get("$defs", {})
    _check_recursion(definitions, rules)
    rewriter = _Rewriter(rules, definitions)
    result = rewriter.rewritten(schema, "the answer")
    if definitions:
        result["$defs"] = {name: rewriter.rewritten(own, name) for name, own in definitions.items()}
    return result


@attrs.frozen
class _Rewriter:
    rules: SchemaRules
    definitions: Definitions

    def rewritten(self, schema: JSONSchema, place: str) -> JSONSchema:
        """`place` is a name for the schema, to use in errors."""
        left = {key: value for key, value in schema.items() if key not in _SAYS_NOTHING}
        if len(left.get("allOf", ())) == 1:  # how pydantic before 2.9 describes a reference
            left = left.pop("allOf")[0] | left
        description = left.pop("description", None)
        result = self._structure(left, place)
        notes = []
        for keyword, value in left.items():
            if "type" in result and self._takes(keyword, value):
                result[keyword] = value
            elif (keyword, value) != ("default", None):
                notes.append(f"{keyword}: {json.dumps(value, ensure_ascii=False)}")
        words = "\n".join(filter(None, [description, ", ".join(notes)]))
        if words and "$ref" in result:  # OpenAI and Gemini take nothing beside a reference
            result = {"anyOf": [result]}
        return result | {"description": words} if words else result

    def _structure(self, left: JSONSchema, place: str) -> JSONSchema:
        """Take from `left` the keywords that say what kind of value this is, and rewrite them."""
        if "$ref" in left:
            return {"$ref": left.pop("$ref")}
        choices = choices_of(left)
        if choices:
            _discard(left, "anyOf", "oneOf")
            return {"anyOf": [self.rewritten(choice, place) for choice in choices]}
        if allowed_values(left) is not None:
            return self._enum(left, place)
        kind = left.pop("type", None)
        if kind == "object":
            return self._object(left, place)
        if kind == "array":
            return self._array(left, place)
        if kind is None and not self.rules.open_values:
            raise Unsupported(f"a value of any type, as in {place}")
        return {} if kind is None else {"type": kind}

    def _enum(self, left: JSONSchema, place: str) -> JSONSchema:
        by_type: dict[str, list[Any]] = {}
        for value in allowed_values(left) or ():
            if isinstance(value, dict | list):
                raise Unsupported(f"an enum of objects or arrays, as in {place}")
            by_type.setdefault(JSON_TYPES[type(value)], []).append(value)
        choices: list[JSONSchema] = []
        for kind, values in by_type.items():
            if kind == "null":
                choices.append({"type": kind})
            elif kind == "boolean" and not self.rules.boolean_enums:
                choices.append({"type": kind})
                left["allowed"] = allowed_values(left)
            else:
                choices.append({"type": kind, "enum": values})
        _discard(left, "type", "enum", "const")
        return choices[0] if len(choices) == 1 else {"anyOf": choices}

    def _object(self, left: JSONSchema, place: str) -> JSONSchema:
        others = left.pop("additionalProperties", True)
        if "properties" not in left:
            if not self.rules.open_values:
                raise Unsupported(f"a dict with keys of the model's choosing, as in {place}")
            if isinstance(others, dict):
                others = self.rewritten(others, place)
            return {"type": "object", "additionalProperties": others}
        needed = left.pop("required", ())
        properties, required = {}, []
        for key, own in left.pop("properties").items():
            # A tag that was left out would not tell the choices of a union apart.
            is_needed = key in needed or len(allowed_values(own) or ()) == 1
            properties[key] = self.rewritten(own, f"{place}.{key}".removeprefix("the answer."))
            if is_needed or not self.rules.optional_keys:
                required.append(key)
            if not is_needed and not self.rules.optional_keys:
                # The model must write something. If it cannot write the default, null asks for it.
                if own.get("default") is None and not takes_null(own, self.definitions):
                    properties[key] = {"anyOf": [properties[key], {"type": "null"}]}
        return {
            "type": "object",
            "properties": properties,
            "required": required,
            "additionalProperties": False,
        }

    def _array(self, left: JSONSchema, place: str) -> JSONSchema:
        item = left.pop("items", None)
        if "prefixItems" not in left:
            return {"type": "array", "items": self.rewritten(item or {}, f"{place}[]")}
        positions = [self.rewritten(own, f"{place}[]") for own in left.pop("prefixItems")]
        if "prefixItems" in self.rules.keywords:
            return {"type": "array", "prefixItems": positions}
        distinct = [own for index, own in enumerate(positions) if own not in positions[:index]]
        if len(distinct) == 1:
            return {"type": "array", "items": distinct[0]}
        left["items in order"] = positions
        return {"type": "array", "items": {"anyOf": distinct}}

    def _takes(self, keyword: str, value: Any) -> bool:
        if keyword == "format":
            return value in self.rules.formats
        if keyword == "pattern" and (not _is_portable_pattern(value) or _has_large_count(value)):
            return False
        if keyword in _COUNTS and value > _LARGEST_COUNT:
            return False
        if keyword == "minItems" and value <= 1 and self.rules.nonempty_arrays:
            return True
        return keyword in self.rules.keywords


def _check_recursion(definitions: Definitions, rules: SchemaRules) -> None:
    if rules.recursion == "always":
        return
    graph = {}
    for name, schema in definitions.items():
        if rules.recursion == "if_optional" and "properties" in schema:
            graph[name] = references_in(
                [schema["properties"][key] for key in schema.get("required", ())]
            )
        else:
            graph[name] = references_in(schema)
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        how = " through fields with no default" if rules.recursion == "if_optional" else ""
        raise Unsupported(f"recursion{how}, as in {error.args[1][0]}") from None


def _discard(schema: JSONSchema, *keywords: str) -> None:
    for keyword in keywords:
        schema.pop(keyword, None)
