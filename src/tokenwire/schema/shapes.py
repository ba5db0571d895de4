"""A shape for each kind of type: its JSON Schema, and how to load JSON as that type.

A coercion is allowed only where it loses nothing and has one meaning: 5.0 for an integer, and a
string that holds the JSON that was wanted, such as "5", "true" or "[1, 2]".
"""

import contextlib
import datetime
import decimal
import enum
import itertools
from collections.abc import Callable, Iterable, Sequence
from sys import float_info
from typing import Any, TypeAlias

import attrs
import msgspec

from .errors import Mismatch, Problem, Unsupported, excerpt
from .keywords import JSON_TYPES, Definitions, JSONSchema
from .likeness import LARGEST_EXACT_FLOAT, likely_choices, takes_kind_of

Tried: TypeAlias = dict[tuple[int, int], tuple[Any, Any]]
"""Within one check, what each union made of each value, by their ids."""

_MOST_VALUES_SHOWN = 20
_WORDS = {int: "an integer", float: "a number", bool: "true or false", type(None): "null"}
_WORDS |= {str: "a string", list: "an array", dict: "an object"}
# msgspec leaves these out, because it also takes times with no offset.
_FORMATS = {datetime.datetime: "date-time", datetime.time: "time"}


@attrs.frozen
class Shape:
    """What a type looks like as JSON, and the way from that JSON to a value of the type."""

    schema: JSONSchema
    load: Callable[[Any, Tried], Any]
    """Raises `Mismatch`. It neither changes its input nor returns any mutable part of it."""

    def check(self, value: Any) -> Any:
        """JSON data as a value of the type. Raises `Mismatch`."""
        try:
            return self.load(value, {})
        except RecursionError:
            raise Mismatch([Problem("is nested too deeply")]) from None

    def stating(self, keywords: JSONSchema) -> "Shape":
        """The same shape, with more in its schema."""
        return Shape(self.schema | keywords, self.load)


ANYTHING = Shape({}, lambda value, tried: msgspec.to_builtins(value))


def coerced(value: Any, kind: type) -> Any:
    """A value as one of JSON's own types. Raises `Mismatch`."""
    if type(value) is kind:
        return value
    meant = _json_inside(value)
    if type(meant) is kind and meant is not None:
        return meant
    if kind is int and type(meant) is float:
        if meant.is_integer() and abs(meant) <= LARGEST_EXACT_FLOAT:
            return int(meant)
    if kind is float and type(meant) is int:
        return built(float, meant)
    raise Mismatch.expected(_WORDS[kind], value)


def built(make: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    """Call a constructor or a validator, whose complaint becomes a `Mismatch`."""
    try:
        return make(*arguments, **keywords)
    except (ValueError, TypeError, ArithmeticError, AssertionError) as error:
        raise Mismatch([Problem(str(error) or type(error).__name__)]) from error


def scalar(kind: type) -> Shape:
    """A string, an integer, a number, a boolean or null."""
    return Shape({"type": JSON_TYPES[kind]}, lambda value, tried: coerced(value, kind))


def path(kind: type) -> Shape:
    """A file's path. Nothing is looked up or resolved."""
    return Shape({"type": "string"}, lambda value, tried: built(kind, coerced(value, str)))


def formatted(kind: type) -> Shape:
    """A type that msgspec reads from a string, such as a date or a UUID."""
    schema = msgspec.json.schema(kind)
    if kind in _FORMATS:
        schema["format"] = _FORMATS[kind]

    def load(value: Any, tried: Tried) -> Any:
        try:
            return msgspec.convert(value, kind)
        except (msgspec.ValidationError, UnicodeError):
            form = schema.get("format") or schema.get("contentEncoding")
            raise Mismatch.expected(f"a string in {form} format", value) from None

    return Shape(schema, load)


def exact_number() -> Shape:
    """A finite Decimal. It is asked for as a string, which keeps every digit."""
    written = formatted(decimal.Decimal)

    def load(value: Any, tried: Tried) -> Any:
        refuse_if_rounded(value)
        loaded = written.load(value, tried)
        if not loaded.is_finite():
            raise Mismatch.expected("a finite number", value)
        return loaded

    return Shape(written.schema, load)


def refuse_if_rounded(value: Any) -> None:
    """Raises `Mismatch` for a float that is too long to be sure of the digits that were sent."""
    if type(value) is float:
        digits = float_info.dig
        if abs(value) >= 10**digits or float(f"{value:.{digits}g}") != value:
            raise Mismatch([Problem("has too many digits for a number: send it as a string")])


def one_of(options: Iterable[Any]) -> Shape:
    """The values of a `Literal`, or the members of an enum."""
    # The type is in the key because True == 1.
    by_json = {}
    for option in options:
        written = option.value if isinstance(option, enum.Enum) else option
        if type(written) not in (str, int, float, bool, type(None)):
            raise Unsupported(f"{option!r} is not a JSON string, number or boolean")
        by_json[type(written), written] = option
    values = [written for _, written in by_json]
    if not values:
        raise Unsupported("an enum with no members has no value")
    kinds = list(dict.fromkeys(kind for kind, _ in by_json))

    def load(value: Any, tried: Tried) -> Any:
        if type(value) in kinds and (type(value), value) in by_json:  # its own type comes first
            return by_json[type(value), value]
        for kind in kinds:
            try:
                return by_json[kind, coerced(value, kind)]
            except (KeyError, Mismatch):
                continue
        shown = ", ".join(map(excerpt, values[:_MOST_VALUES_SHOWN]))
        more = ", ..." if len(values) > _MOST_VALUES_SHOWN else ""
        raise Mismatch.expected(f"one of {shown}{more}", value)

    return Shape({"enum": values}, load)


def enumeration(cls: type[enum.Enum]) -> Shape:
    """The members of an enum, and what it makes of other values, such as a sum of flags."""
    members = one_of(cls)
    kinds = list(dict.fromkeys(type(member.value) for member in cls))

    def load(value: Any, tried: Tried) -> Any:
        try:
            return members.load(value, tried)
        except Mismatch:
            for kind in kinds:
                # An enum's `_missing_` often looks a name up, and lets the `KeyError` out.
                with contextlib.suppress(Mismatch, LookupError):
                    return built(_unlisted_member, cls, coerced(value, kind))
            raise

    return Shape(members.schema, load)


def array(item: Shape, container: type) -> Shape:
    """Any number of items of one type, in a list, a tuple or a set."""

    def load(value: Any, tried: Tried) -> Any:
        return built(container, _items(itertools.repeat(item), coerced(value, list), tried))

    return Shape({"type": "array", "items": item.schema}, load)


def fixed_tuple(items: Sequence[Shape]) -> Shape:
    """A tuple with a type for each position."""
    count = len(items)

    def load(value: Any, tried: Tried) -> Any:
        given = coerced(value, list)
        if len(given) != count:
            raise Mismatch([Problem(f"expected {count} items, got {len(given)}")])
        return tuple(_items(items, given, tried))

    schema: JSONSchema = {"type": "array", "minItems": count, "maxItems": count}
    if items:
        schema["prefixItems"] = [item.schema for item in items]
    return Shape(schema, load)


def mapping(key: Shape, item: Shape) -> Shape:
    """A dict with any keys of one type."""

    def load(value: Any, tried: Tried) -> Any:
        loaded = {}
        for name, given in coerced(value, dict).items():
            try:
                loaded[key.load(name, tried)] = item.load(given, tried)
            except Mismatch as error:
                raise Mismatch(error.under(name)) from error.__cause__
        return loaded

    schema: JSONSchema = {"type": "object"}
    if item.schema:
        schema["additionalProperties"] = item.schema
    names = _key_schema(key.schema)
    if names not in ({}, {"type": "string"}):
        schema["propertyNames"] = names
    return Shape(schema, load)


def union(choices: Sequence[Shape], definitions: Definitions, *, takes_text: bool) -> Shape:
    """The first choice that takes the value, among those that it resembles.

    Unless a choice `takes_text` as it is, a string that holds an array or an object goes to the
    choices that take one. Otherwise `Path | list[Path]` would make a file's name of a list.
    """
    schemas = [choice.schema for choice in choices]

    def outcome(value: Any, tried: Tried) -> Any:
        problems = []
        for position in likely_choices(value, schemas, definitions):
            try:
                return choices[position].load(value, tried)
            except Mismatch as error:
                problems += error.problems
        return Mismatch(sorted(problems, key=lambda problem: -len(problem.path)))

    def load(value: Any, tried: Tried) -> Any:
        if isinstance(value, str) and not takes_text:
            meant = _json_inside(value)
            if isinstance(meant, dict | list) and takes_kind_of(meant, schemas, definitions):
                value = meant
        if isinstance(value, dict | list):
            # In a recursive union, every choice at every level would load the levels below again.
            key = (id(schemas), id(value))
            if key not in tried:
                tried[key] = (outcome(value, tried), value)  # the value is held to keep its id
            result = tried[key][0]
        else:
            result = outcome(value, tried)
        if isinstance(result, Mismatch):
            raise Mismatch(result.problems)
        return result

    return Shape({"anyOf": schemas}, load)


def _unlisted_member(cls: type[enum.Enum], value: Any) -> enum.Enum:
    if issubclass(cls, enum.Flag):
        # An IntFlag would keep bits that it has no name for, and read -1 as every flag.
        unknown_bits = value
        for flag in cls.__members__.values():
            unknown_bits &= ~flag.value
        if unknown_bits:
            raise ValueError("not a sum of flags")
    return cls(value)


def _items(shapes: Iterable[Shape], values: list[Any], tried: Tried) -> list[Any]:
    loaded = []
    for index, (shape, value) in enumerate(zip(shapes, values, strict=False)):
        try:
            loaded.append(shape.load(value, tried))
        except Mismatch as error:
            raise Mismatch(error.under(index)) from error.__cause__
    return loaded


def _key_schema(schema: JSONSchema) -> JSONSchema:
    """JSON's keys are strings, so a number is written inside one."""
    if "$ref" in schema or schema.get("type") in ("array", "object", "null"):
        raise Unsupported("a dict's keys must be strings, numbers or enums")
    if "anyOf" in schema:
        return {"anyOf": [_key_schema(choice) for choice in schema["anyOf"]]}
    if "enum" in schema:
        return {"enum": [key if isinstance(key, str) else excerpt(key) for key in schema["enum"]]}
    if schema.get("type") in ("integer", "number", "boolean"):
        return {"description": f"Each key is a JSON {schema['type']}, written as a string"}
    return schema


def _json_inside(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    try:
        return msgspec.json.decode(value)
    except (msgspec.DecodeError, UnicodeError):
        return value
