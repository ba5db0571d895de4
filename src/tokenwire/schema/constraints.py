"""Bounds, lengths, patterns and predicates: stated in a schema, and checked on each value."""

import datetime
import decimal
import fractions
import operator
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from .errors import Mismatch, Problem, Unsupported
from .keywords import JSONSchema
from .shapes import Shape, Tried, built

_NUMBERS = (int, float, decimal.Decimal)
_TIMES = (datetime.date, datetime.datetime, datetime.time, datetime.timedelta)


def _is_multiple(value: Any, step: Any) -> bool:
    # By their decimal digits, since as binary floats 0.3 is no multiple of 0.1.
    exact = decimal.Decimal(str(value))
    if abs(exact.adjusted()) > 400:  # past any float, and 1e999999999 would take minutes
        return False
    return fractions.Fraction(exact) % fractions.Fraction(str(step)) == 0


_BOUNDS: dict[str, tuple[str, str, Callable[[Any, Any], bool]]] = {
    "ge": ("minimum", "at least", operator.ge),
    "gt": ("exclusiveMinimum", "more than", operator.gt),
    "le": ("maximum", "at most", operator.le),
    "lt": ("exclusiveMaximum", "less than", operator.lt),
    "multiple_of": ("multipleOf", "a multiple of", _is_multiple),
}
_LENGTHS = {
    "min_length": ("min", "at least", operator.ge),
    "max_length": ("max", "at most", operator.le),
}
_COUNTED = {"string": "Length", "array": "Items", "object": "Properties"}

CONSTRAINT_NAMES = (*_BOUNDS, *_LENGTHS, "pattern", "tz")
"""As both msgspec and annotated_types spell them."""


class _Rule(NamedTuple):
    keywords: JSONSchema
    demand: str
    holds: Callable[[Any], Any]


def constrained(shape: Shape, kind: Any, name: str, limit: Any) -> Shape:
    """A shape with one more constraint. `kind` is the class of its values.

    Raises `Unsupported` if the constraint means nothing for that class.
    """
    rule = _rule(shape.schema, kind, name, limit)
    if rule is None:
        raise Unsupported(f"{name}={limit!r} does not apply to {getattr(kind, '__name__', kind)}")

    def load(value: Any, tried: Tried) -> Any:
        loaded = shape.load(value, tried)
        if not built(rule.holds, loaded):
            raise Mismatch([Problem(f"must {rule.demand}")])
        return loaded

    schema = shape.schema | rule.keywords
    if name == "tz" and not limit:
        del schema["format"]  # JSON Schema's formats demand an offset
        schema["description"] = "In ISO 8601 form."
    if not rule.keywords or rule.keywords.keys() & shape.schema.keys():
        # No keyword is free to say this, so the model is told in words.
        words = f"{schema.get('description', '')} Must {rule.demand}.".lstrip()
        schema = schema | {key: shape.schema[key] for key in rule.keywords} | {"description": words}
    return Shape(schema, load)


def _rule(schema: JSONSchema, kind: Any, name: str, limit: Any) -> _Rule | None:
    if name in _BOUNDS:
        return _bound(kind, name, limit)
    if name in _LENGTHS and hasattr(kind, "__len__") and schema.get("type") in _COUNTED:
        prefix, words, compare = _LENGTHS[name]
        # The length of bytes is not that of their base64.
        keywords = {} if "contentEncoding" in schema else {prefix + _COUNTED[schema["type"]]: limit}
        return _Rule(
            keywords, f"have a length of {words} {limit}", lambda value: compare(len(value), limit)
        )
    if name == "pattern" and kind is str:
        try:
            return _Rule({"pattern": limit}, f"match {limit}", re.compile(limit).search)
        except re.error as error:
            raise Unsupported(f"the pattern {limit!r} is not valid: {error}") from None
    if name == "tz" and kind in (datetime.datetime, datetime.time) and isinstance(limit, bool):
        demand = "have a UTC offset" if limit else "have no UTC offset"
        return _Rule({}, demand, lambda value: (value.tzinfo is not None) == limit)
    if name == "predicate":
        return _Rule({}, f"pass the check {getattr(limit, '__name__', 'on it')}", limit)
    return None


def _bound(kind: Any, name: str, limit: Any) -> _Rule | None:
    keyword, words, compare = _BOUNDS[name]
    is_number = kind in _NUMBERS and isinstance(limit, _NUMBERS)
    is_time = kind in _TIMES and type(limit) is kind and name != "multiple_of"
    if not (is_number or is_time) or (name == "multiple_of" and limit <= 0):
        return None
    if kind is decimal.Decimal:
        limit = decimal.Decimal(str(limit))  # the float 0.1 is a little more than a tenth
    keywords = {}
    if kind in (int, float) and type(limit) in (int, float) and abs(limit) < float("inf"):
        keywords[keyword] = limit
    return _Rule(keywords, f"be {words} {limit}", lambda value: compare(value, limit))
