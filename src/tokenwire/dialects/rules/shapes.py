"""Holds JSON to a shape that is declared as msgspec types.

msgspec's own validation stops at the first mismatch, and a server's author wants them all. So this
walks the declared type instead, and gives back the part of the value that fits:

    class Choice(Shape):
        index: Count
        text: str | None = None

    fitted({"index": "0", "text": "a", "new": 1}, Choice, findings)  # {"text": "a"}, and one fault

Rules about order then read that part with `get`, and never meet a value of the wrong type.
Fields that a shape does not declare are passed over, because vendors add them all the time.
"""

import functools
from typing import Annotated, Any, TypeAlias, TypeVar

import msgspec
from msgspec import inspect

from ...model.blocks import JSONObject
from .findings import NOTHING, Findings, shown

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


def fitted(value: object, shape: Any, findings: Findings, path: str = "") -> JSONObject:
    """The declared fields of an object that fit their types and are not null. Reports the rest."""
    return _fit(value, _type_info(shape), findings, path) or {}


def _fit(value: Any, shape: inspect.Type, findings: Findings, path: str) -> Any:
    options = _options(shape)
    matches = [option for option in options if _accepts(option, value)]
    if not matches:
        findings.fault(path, _describe(options), value)
        # A word outside the vocabulary still shows, say, that a choice has finished.
        has_words = any(isinstance(option, inspect.LiteralType) for option in options)
        return value if has_words and value and isinstance(value, str) else None
    match = matches[0]
    if isinstance(match, inspect.ListType):
        items = [_fit(v, match.item_type, findings, f"{path}[{n}]") for n, v in enumerate(value)]
        # An empty object keeps the place of a bad item, so that later paths stay right.
        return [{} if item is None else item for item in items]
    if isinstance(match, inspect.StructType):
        structs = [option for option in matches if isinstance(option, inspect.StructType)]
        return _fit_object(value, structs, findings, f"{path}." if path else "")
    return value


def _fit_object(
    value: JSONObject, shapes: list[inspect.StructType], findings: Findings, prefix: str
) -> JSONObject:
    shape = shapes[0]
    kept: JSONObject = {}
    if shape.tag_field is not None:
        by_tag = {option.tag: option for option in shapes}
        tag = value.get(shape.tag_field, NOTHING)
        if not tag or not isinstance(tag, str) or not by_tag.keys() & {tag, "*"}:
            findings.fault(prefix + shape.tag_field, _either([*by_tag]), tag)
            return kept
        shape = by_tag.get(tag) or by_tag["*"]
        kept[str(shape.tag_field)] = tag
    for field in shape.fields:
        name = field.encode_name
        if name in value:
            item = _fit(value[name], field.type, findings, prefix + name)
            if item is not None:
                kept[name] = item
        elif field.required:
            is_only_wanted = isinstance(field.type, inspect.Metadata)
            report = findings.warn if is_only_wanted else findings.fault
            report(prefix + name, _describe(_options(field.type)))
    return kept


def _options(shape: inspect.Type) -> tuple[inspect.Type, ...]:
    if isinstance(shape, inspect.Metadata):
        return _options(shape.type)
    return shape.types if isinstance(shape, inspect.UnionType) else (shape,)


def _accepts(shape: inspect.Type, value: Any) -> bool:
    if isinstance(shape, inspect.AnyType):
        return True
    if isinstance(shape, inspect.LiteralType):
        return value in shape.values
    if type(value) not in _KINDS[type(shape)][1]:
        return False
    if isinstance(shape, inspect.IntType):
        return shape.ge is None or value >= shape.ge
    return bool(value) or not getattr(shape, "min_length", None)


def _describe(options: tuple[inspect.Type, ...]) -> str:
    words = []
    for shape in options:
        if isinstance(shape, inspect.AnyType):
            words.append("a value")
        elif isinstance(shape, inspect.LiteralType):
            words.append(_either([*shape.values]))
        elif getattr(shape, "min_length", None):
            words.append(f"{_KINDS[type(shape)][0]} that is not empty")
        elif getattr(shape, "ge", None) is not None:
            words.append("a whole number from 0 up")
        else:
            words.append(_KINDS[type(shape)][0])
    return " or ".join(dict.fromkeys(words))


def _either(values: list[Any]) -> str:
    words = ", ".join(shown(value) for value in values if value != "*")
    if "*" in values:
        return f"a type, such as {words}"
    return words if len(values) == 1 else f"one of {words}"
