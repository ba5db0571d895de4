"""pydantic's types, described and checked by pydantic, so that their validators and settings hold.

This module is imported only once a hint has turned out to be pydantic's. Before pydantic sees the
JSON, we do what it would not: drop a null that asks for a default, refuse a rounded number for a
Decimal, and load any class that it does not know, such as an attrs class in a model with
`arbitrary_types_allowed`.
"""

import dataclasses
import json
import typing
from collections.abc import Callable
from typing import Annotated, Any, get_args

import annotated_types
import msgspec
import pydantic
from pydantic.json_schema import GenerateJsonSchema

from .constraints import CONSTRAINT_NAMES
from .errors import Mismatch, Problem, Unsupported
from .keywords import (
    REFERENCE_PREFIX,
    Definitions,
    JSONSchema,
    choices_of,
    item_schema,
    property_schema,
    resolved,
)
from .likeness import likely_choices, takes_null
from .markers import PYDANTIC_MARKER
from .shapes import Shape, Tried, coerced, refuse_if_rounded

# Marks the place of a class that pydantic does not know. Its value is an index.
_FOREIGN = "x-foreign-class"
# Marks a Decimal. Its value is its limits in words, since a string's schema cannot state them.
_DECIMAL = "x-decimal-limits"
_DECIMAL_LIMITS = {
    "ge": "Must be at least {}.",
    "gt": "Must be more than {}.",
    "le": "Must be at most {}.",
    "lt": "Must be less than {}.",
    "multiple_of": "Must be a multiple of {}.",
    "max_digits": "Must have at most {} digits.",
    "decimal_places": "Must have at most {} decimal places.",
}


def pydantic_shape(
    hint: Any,
    constraints: list[tuple[str, Any]],
    definitions: Definitions,
    describe: Callable[[type], Shape],
) -> Shape:
    """The shape of a hint with its constraints. What it defines is added to `definitions`.

    `describe` gives the shape of a class that pydantic does not know. Raises `Unsupported`.
    """
    schema, checker = _described(hint, constraints, definitions, describe)
    return Shape(schema, checker.load)


def unchecked_shape(
    declared: Any,
    hint: Any,
    constraints: list[tuple[str, Any]],
    definitions: Definitions,
    describe: Callable[[type], Shape],
) -> Shape:
    """As `pydantic_shape`, but a value is only made ready for `validate_call` to check.

    `declared` is the parameter's hint with its markers, as `validate_call` sees it.
    """
    _refuse_msgspec_markers(declared, set())
    schema, checker = _described(hint, constraints, definitions, describe)
    return Shape(schema, checker.prepare)


def _described(
    hint: Any,
    constraints: list[tuple[str, Any]],
    definitions: Definitions,
    describe: Callable[[type], Shape],
) -> tuple[JSONSchema, "_Checker"]:
    markers = [_as_marker(name, limit) for name, limit in constraints]
    try:
        _refuse_msgspec_markers(hint, set())
        checker = _Checker(Annotated[hint, *markers] if markers else hint, describe)
        # Another type may have taken one of pydantic's names.
        suffix = ""
        schema, own = checker.schema(suffix)
        while any(definitions.get(name, found) != found for name, found in own.items()):
            suffix += "_"
            schema, own = checker.schema(suffix)
    except (pydantic.PydanticUserError, pydantic.PydanticUndefinedAnnotation) as error:
        raise Unsupported(error.message) from None
    for choice in choices_of(schema) or [schema]:
        _refuse_misplaced(constraints, resolved(choice, definitions | own))
    definitions.update(own)
    return schema, checker


class _Checker:
    """One type, in pydantic's hands."""

    def __init__(self, hint: Any, describe: Callable[[type], Shape]) -> None:
        try:
            self._adapter = pydantic.TypeAdapter(hint)
        except pydantic.PydanticSchemaGenerationError:
            config = pydantic.ConfigDict(arbitrary_types_allowed=True)
            self._adapter = pydantic.TypeAdapter(hint, config=config)
        self._describe = describe
        self._foreign: list[Shape] = []
        self._root: JSONSchema = {}
        self._definitions: Definitions = {}
        self._takes_json_as_it_is = False
        """Whether `prepare` could change nothing. It takes ten times as long as pydantic does."""

    def schema(self, suffix: str) -> tuple[JSONSchema, Definitions]:
        """The schema and its definitions, whose names end in `suffix`."""
        foreign, describe = self._foreign, self._describe

        class Generator(GenerateJsonSchema):
            def is_instance_schema(self, schema: Any) -> JSONSchema:
                foreign.append(describe(schema["cls"]))
                return {_FOREIGN: len(foreign) - 1}

            def decimal_schema(self, schema: Any) -> JSONSchema:
                # pydantic's would invite a number, which is rounded as the reply is read.
                limits = [
                    words.format(schema[name])
                    for name, words in _DECIMAL_LIMITS.items()
                    if schema.get(name) is not None
                ]
                return {"type": "string", "format": "decimal", _DECIMAL: " ".join(limits)}

            def field_title_should_be_set(self, schema: Any) -> bool:
                return False  # it would only repeat the key, at a cost in tokens

        self._root = self._adapter.json_schema(
            ref_template=REFERENCE_PREFIX + "{model}" + suffix, schema_generator=Generator
        )
        own = self._root.pop("$defs", {})
        self._definitions = {name + suffix: schema for name, schema in own.items()}
        self._takes_json_as_it_is = not self._needs_preparing([self._root, self._definitions])
        return self._filled(self._root), self._filled(self._definitions)

    def prepare(self, value: Any, tried: Tried) -> Any:
        """A copy of a value, as pydantic is to see it. Raises `Mismatch`."""
        if resolved(self._root, self._definitions).get("type") == "object":
            value = coerced(value, dict)
        return self._prepared(value, self._root, tried)

    def load(self, value: Any, tried: Tried) -> Any:
        """See `Shape.load`."""
        is_ready = self._takes_json_as_it_is and type(value) is dict
        prepared = value if is_ready else self.prepare(value, tried)
        try:
            if self._foreign:
                return self._adapter.validate_python(prepared)
            # Only as JSON does a strict model take a date from a string.
            return self._adapter.validate_json(json.dumps(prepared))
        except pydantic.ValidationError as error:
            problems = [_problem(details, prepared) for details in error.errors()]
            raise Mismatch(problems) from error
        except TypeError as error:  # a constraint that pydantic finds out of place only now
            raise Mismatch([Problem(str(error))]) from error

    def _needs_preparing(self, schema: Any) -> bool:
        """Whether there is anywhere a foreign class, a Decimal, or a default that null asks for."""
        if isinstance(schema, list):
            return any(map(self._needs_preparing, schema))
        if not isinstance(schema, dict):
            return False
        if _FOREIGN in schema or _DECIMAL in schema:
            return True
        if "properties" in schema:
            try:
                if any(self._null_asks_for_default(schema, key) for key in schema["properties"]):
                    return True
            except (AttributeError, LookupError, TypeError):
                return True  # it is a default or a field's name, which only looks like a schema
        return any(map(self._needs_preparing, schema.values()))

    def _filled(self, schema: Any) -> Any:
        """A schema with ours in the place of each foreign class, and no marks left."""
        if not isinstance(schema, dict | list):
            return schema
        if isinstance(schema, list):
            return [self._filled(item) for item in schema]
        filled = {key: self._filled(item) for key, item in schema.items() if key != _FOREIGN}
        limits = filled.pop(_DECIMAL, "")
        if limits:
            filled["description"] = f"{filled.get('description', '')} {limits}".lstrip()
        return self._foreign[schema[_FOREIGN]].schema | filled if _FOREIGN in schema else filled

    def _prepared(self, value: Any, schema: JSONSchema, tried: Tried) -> Any:
        schema = resolved(schema, self._definitions)
        if _FOREIGN in schema:
            return self._foreign[schema[_FOREIGN]].load(value, tried)
        if type(value) is float and self._reads_as_decimal(schema):
            refuse_if_rounded(value)
        if not isinstance(value, dict | list):
            return value
        choices = choices_of(schema)
        if choices:
            return self._prepared_choice(value, choices, tried)
        if isinstance(value, list):
            return [
                self._prepared_at(index, item, item_schema(schema, index), tried)
                for index, item in enumerate(value)
            ]
        return {
            key: self._prepared_at(key, item, property_schema(schema, key), tried)
            for key, item in value.items()
            if item is not None or not self._null_asks_for_default(schema, key)
        }

    def _prepared_at(self, step: str | int, value: Any, schema: JSONSchema, tried: Tried) -> Any:
        try:
            return self._prepared(value, schema, tried)
        except Mismatch as error:
            raise Mismatch(error.under(step)) from error.__cause__

    def _prepared_choice(self, value: Any, choices: list[JSONSchema], tried: Tried) -> Any:
        problems = []
        for position in likely_choices(value, choices, self._definitions):
            try:
                return self._prepared(value, choices[position], tried)
            except Mismatch as error:
                problems += error.problems
        raise Mismatch(problems)

    def _reads_as_decimal(self, schema: JSONSchema) -> bool:
        choices = [resolved(choice, self._definitions) for choice in choices_of(schema) or [schema]]
        takes_floats = any(choice.get("type") == "number" for choice in choices)
        return not takes_floats and any(_DECIMAL in choice for choice in choices)

    def _null_asks_for_default(self, schema: JSONSchema, key: str) -> bool:
        own = schema.get("properties", {}).get(key)
        if own is None or key in schema.get("required", ()):
            return False
        return _FOREIGN in own or not takes_null(own, self._definitions)


def _problem(details: Any, value: Any) -> Problem:
    """pydantic's locations also name the choices of unions, which are not places in the JSON."""
    path = []
    for step in details["loc"]:
        is_key = isinstance(value, dict) and step in value
        is_index = isinstance(value, list) and isinstance(step, int) and step < len(value)
        if is_key or is_index:
            value = value[step]
            path.append(step)
    if details["type"] == "missing":
        return Problem("is missing", (*path, *details["loc"][-1:]))
    return Problem(details["msg"], tuple(path))


def _as_marker(name: str, limit: Any) -> Any:
    if name == PYDANTIC_MARKER:
        return limit
    if name == "predicate":
        return annotated_types.Predicate(limit)
    if name == "tz":
        raise Unsupported("pydantic does not check a time zone marker: use its AwareDatetime")
    return pydantic.Field(**{name: limit})


def _refuse_misplaced(constraints: list[tuple[str, Any]], schema: JSONSchema) -> None:
    """pydantic takes these, and then fails on every value."""
    for name, limit in constraints:
        if name in CONSTRAINT_NAMES and "properties" in schema:
            raise Unsupported(f"{name}={limit!r} does not apply to a model")
        if getattr(limit, "pattern", None) and schema.get("type") not in ("string", "null", None):
            raise Unsupported(f"a pattern does not apply to a JSON {schema['type']}")


def _refuse_msgspec_markers(hint: Any, seen: set[type]) -> None:
    """pydantic would pass over them without a word."""
    if isinstance(hint, msgspec.Meta):
        raise Unsupported("pydantic does not check msgspec.Meta: use Field inside its types")
    inner = list(get_args(hint))
    if isinstance(hint, type) and hint not in seen:
        seen.add(hint)
        if issubclass(hint, pydantic.BaseModel):
            for field in hint.model_fields.values():
                inner += [field.annotation, *field.metadata]
        elif dataclasses.is_dataclass(hint) or issubclass(hint, dict):
            try:
                inner += typing.get_type_hints(hint, include_extras=True).values()
            except NameError:  # pydantic can also see names that are local to a function
                pass
    for item in inner:
        _refuse_msgspec_markers(item, seen)
