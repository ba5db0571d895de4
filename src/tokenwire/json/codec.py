"""Whole JSON documents: strict and fast first, repaired only when that fails."""

import itertools
import json
from typing import Any, Generic, TypeVar

import msgspec

from .repair import BadJSON, mend_surrogates, repaired_loads

T = TypeVar("T")

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_COPY_BYTES = 1 << 16
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_encode = msgspec.json.Encoder().encode


class TooDeep(BadJSON):
    """JSON that is nested past the limit."""

    def __init__(self, limit: int) -> None:
        super().__init__(f"JSON is nested more than {limit:,} deep")


class Schema(Generic[T]):
    """A msgspec type to read payloads as, for `Assembler.parse`.

    Make it once, beside the type. Fields that the type leaves out are skipped, which is faster.
    """

    __slots__ = ("strict", "type")

    # In quotes, since Python 3.14 would look `type` up in the class, and find the slot.
    def __init__(self, shape: "type[T]") -> None:
        self.type = shape
        self.strict = msgspec.json.Decoder(shape).decode

    def parse(self, data: bytes, max_depth: int) -> tuple[T, bool]:
        """Return a document's value, and whether it needed repair or holds a lone surrogate.

        Raises `BadJSON`, or `msgspec.ValidationError` for JSON of another shape.
        """
        if len(data) > 2 * max_depth:  # no shorter document can be nested too deep
            check_depth(data, max_depth)
        try:
            try:
                return self.strict(data), False
            except (msgspec.DecodeError, UnicodeError):
                check_depth(data, max_depth)
                return self._repaired(data), True
        except RecursionError:
            raise TooDeep(max_depth) from None

    def _repaired(self, data: bytes) -> T:
        try:
            text = data.decode()
        except UnicodeDecodeError as error:
            if error.reason == "unexpected end of data":
                raise BadJSON("the JSON stops inside a character", cut=True) from None
            raise BadJSON(f"it is not UTF-8, {error.start:,} bytes in") from None
        return self.convert(repaired_loads(text))

    def convert(self, value: Any) -> T:
        """Return parsed JSON as this type. Raises `msgspec.ValidationError` if it does not fit."""
        try:
            return msgspec.convert(value, self.type)
        except UnicodeEncodeError:  # msgspec cannot even describe a misplaced lone surrogate
            raise msgspec.ValidationError("a string is where another type belongs") from None


ANYTHING: Schema[Any] = Schema(Any)


def _has_few_brackets(data: bytes, most: int) -> bool:
    # `replace` and `find` run at memory speed, several times faster than `count`.
    if len(data) < _COPY_BYTES:
        without = len(data.replace(b"{", b"")) + len(data.replace(b"[", b""))
        return 2 * len(data) - without <= most
    for bracket in b"{[":
        position = data.find(bracket)
        while position >= 0 and most >= 0:
            most -= 1
            position = data.find(bracket, position + 1)
    return most >= 0


def check_depth(data: bytes, limit: int) -> None:
    """Refuse deep nesting before a recursive parser meets it."""
    if _has_few_brackets(data, limit):
        return
    marks = data.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NOT_STRUCTURE)
    brackets = b"".join(marks.replace(b'""', b"").split(b'"')[::2])
    if limit + 1 in itertools.accumulate(memoryview(brackets.translate(_STEPS)).cast("b")):
        raise TooDeep(limit)


def loads(data: bytes, max_depth: int) -> tuple[Any, bool]:
    """A document's value, with lone surrogates replaced, and whether it needed mending."""
    value, was_repaired = ANYTHING.parse(data, max_depth)
    try:
        return without_surrogates(value) if was_repaired else value, was_repaired
    except RecursionError:
        raise TooDeep(max_depth) from None
    except msgspec.DecodeError as error:
        raise BadJSON(str(error)) from None


def without_surrogates(value: Any) -> Any:
    """A copy of JSON data, with each lone surrogate replaced."""
    return ANYTHING.strict(dumps(value))


def dumps(value: Any) -> bytes:
    """Compact UTF-8 JSON, with lone surrogates replaced."""
    try:
        return _encode(value)
    except UnicodeEncodeError:
        text = json.dumps(
            value, ensure_ascii=False, separators=(",", ":"), default=msgspec.to_builtins
        )
        # The standard encoder writes NaN, which msgspec would have written as null.
        return _encode(json.loads(mend_surrogates(text)))


def present(**fields: Any) -> dict[str, Any]:
    """The fields that are not `None`."""
    return {name: value for name, value in fields.items() if value is not None}
