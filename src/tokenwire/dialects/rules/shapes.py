"""Holds JSON to a shape that is declared as msgspec types.

msgspec's own validation stops at the first mismatch, and a server's author wants them all. So this
walks the declared type instead, and gives back the part of the value that fits:

    class Choice(Shape):
        index: Count
        text: str | None = None

    fitted({"index": "0", "text": "a", "new": 1}, Choice, departures)  # {"text": "a"}, one fault

Rules about order then read that part with `get`, and never meet a value of the wrong type.
Fields that a shape does not declare are passed over, because vendors add them all the time.
"""

import functools
from typing import Annotated, Any, TypeAlias, TypeVar

import msgspec
from msgspec import inspect

from ...model.blocks import JSONObject
from .departures import NOTHING, Departures, shown

T = TypeVar("T")

Count: TypeAlias = Annotated[int, msgspec.Meta(ge=0)]
Name: TypeAlias = Annotated[str, msgspec.Meta(min_length=1)]
Wanted: TypeAlias = Annotated[T, msgspec.Meta(extra={"wanted": True})]
"""A field that the SDK requires but the vendor has not always sent. Its absence is a warning."""


class Shape(msgspec.Struct):
    """A JSON object. A field with no default is required."""


class Tagged(Shape, tag_field="type"):
    """One of several objects that are told apart by their "type"."""


class Other(Tagged, tag="*"):
    """In a union, lets any other "type" pass."""


def shape(base: type[Shape] = Shape, /, **fields: Any) -> Any:
    """A shape in one line: `base`, and these required fields."""
    return msgspec.defstruct(base.__name__, fields.items(), bases=(base,))


_KINDS: dict[type[inspect.Type], tuple[str, tuple[type, ...]]] = {
    inspect.NoneType: ("null", (type(None),)),
    inspect.BoolType: ("true or false", (bool,)),
    inspect.IntType: ("a whole number", (int,)),
    inspect.FloatType: ("a number", (int, float)),
    inspect.StrType: ("a string", (str,)),
    inspect.ListType: ("an array", (list,)),
    inspect.DictType: ("an object", (dict,)),
    inspect.StructType: ("an object", (dict,)),
}
_type_info = functools.cache(inspect.type_info)


def fitted(value: object, declared: Any, departures: Departures, path: str = "") -> JSONObject:
    """The declared fields of an object that fit their types and are not null. Reports the rest."""
    return _fit(value, _type_info(declared), departures, path) or {}


def _fit(value: Any, declared: inspect.Type, departures: Departures, path: str) -> Any:
    """Report how a value departs from its declared type, and return as much of it as fits."""
    options = _options(declared)
    matches = [option for option in options if _accepts(option, value)]
    if not matches:
        departures.fault(path, _describe(options), value)
        # A word outside the vocabulary still shows, say, that a choice has finished.
        has_words = any(isinstance(option, inspect.LiteralType) for option in options)
        return value if has_words and value and isinstance(value, str) else None
    match = matches[0]
    if isinstance(match, inspect.ListType):
        items = [_fit(v, match.item_type, departures, f"{path}[{n}]") for n, v in enumerate(value)]
        # An empty object keeps the place of a bad item, so that later paths stay right.
        return [{} if item is None else item for item in items]
    if isinstance(match, inspect.StructType):
        structs = [option for option in matches if isinstance(option, inspect.StructType)]
        return _fit_object(value, structs, departures, f"{path}." if path else "")
    return value


def _fit_object(
    value: JSONObject, structs: list[inspect.StructType], departures: Departures, prefix: str
) -> JSONObject:
    """The same for an object. If its shapes have tags, its own tag picks the one to check."""
    declared = structs[0]
    kept: JSONObject = {}
    if declared.tag_field is not None:
        by_tag = {option.tag: option for option in structs}
        tag = value.get(declared.tag_field, NOTHING)
        if not tag or not isinstance(tag, str) or not by_tag.keys() & {tag, "*"}:
            departures.fault(prefix + declared.tag_field, _either([*by_tag]), tag)
            return kept
        declared = by_tag.get(tag) or by_tag["*"]
        kept[str(declared.tag_field)] = tag
    for field in declared.fields:
        name = field.encode_name
        if name in value:
            item = _fit(value[name], field.type, departures, prefix + name)
            if item is not None:
                kept[name] = item
        elif field.required:
            is_only_wanted = isinstance(field.type, inspect.Metadata)
            report = departures.warn if is_only_wanted else departures.fault
            report(prefix + name, _describe(_options(field.type)))
    return kept


def _options(declared: inspect.Type) -> tuple[inspect.Type, ...]:
    """The members of a union, or else the one type."""
    if isinstance(declared, inspect.Metadata):
        return _options(declared.type)
    return declared.types if isinstance(declared, inspect.UnionType) else (declared,)


def _accepts(declared: inspect.Type, value: Any) -> bool:
    """Whether a value is of this type, leaving aside anything inside it."""
    if isinstance(declared, inspect.AnyType):
        return True
    if isinstance(declared, inspect.LiteralType):
        return value in declared.values
    if type(value) not in _KINDS[type(declared)][1]:
        return False
    if isinstance(declared, inspect.IntType):
        return declared.ge is None or value >= declared.ge
    return bool(value) or not getattr(declared, "min_length", None)


def _describe(options: tuple[inspect.Type, ...]) -> str:
    """Words for what was expected, such as "a string that is not empty"."""
    words = []
    for declared in options:
        if isinstance(declared, inspect.AnyType):
            words.append("a value")
        elif isinstance(declared, inspect.LiteralType):
            words.append(_either([*declared.values]))
        elif getattr(declared, "min_length", None):
            words.append(f"{_KINDS[type(declared)][0]} that is not empty")
        elif getattr(declared, "ge", None) is not None:
            words.append("a whole number from 0 up")
        else:
            words.append(_KINDS[type(declared)][0])
    return " or ".join(dict.fromkeys(words))


def _either(values: list[Any]) -> str:
    """Words for a choice of values, in which "*" stands for any other."""
    words = ", ".join(shown(value) for value in values if value != "*")
    if "*" in values:
        return f"a type, such as {words}"
    return words if len(values) == 1 else f"one of {words}"
