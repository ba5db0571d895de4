"""A type as a model's whole answer."""

import functools
from typing import Any

import msgspec

from .errors import Mismatch, Unsupported
from .hints import Describer, plain_name
from .keywords import JSONSchema, resolved

WRAPPER_KEY = "value"
"""OpenAI takes only an object as the root. So that an answer is the same from every vendor, any
other type is asked for as `{"value": ...}` everywhere."""

_LONGEST_NAME = 64


class AnswerType:
    """The schema to ask for, and the way to read what comes back. Raises `Unsupported`."""

    def __init__(self, hint: Any) -> None:
        self._describer = Describer()
        try:
            self._shape = self._describer.shape(hint)
        except NameError as error:
            raise Unsupported(f"a hint cannot be looked up: {error}") from None
        root = resolved(self._shape.schema, self._describer.definitions)
        self._is_wrapped = root.get("type") != "object"
        self.name = "output" if self._is_wrapped else plain_name(hint)[:_LONGEST_NAME]

    def schema(self) -> JSONSchema:
        """The whole JSON Schema, before any vendor's rules are applied."""
        schema = self._shape.schema
        if self._is_wrapped:
            schema = {
                "type": "object",
                "properties": {WRAPPER_KEY: schema},
                "required": [WRAPPER_KEY],
                "additionalProperties": False,
            }
        copied: JSONSchema = msgspec.to_builtins(self._describer.document(schema))
        return copied

    def check(self, data: Any) -> Any:
        """An answer's JSON as a value of the type, wrapped or not. Raises `Mismatch`."""
        if not (self._is_wrapped and isinstance(data, dict) and data.keys() == {WRAPPER_KEY}):
            return self._shape.check(data)
        try:
            return self._shape.check(data[WRAPPER_KEY])
        except Mismatch as error:
            raise Mismatch(error.under(WRAPPER_KEY)) from error.__cause__


def answer_type(hint: Any) -> AnswerType:
    """The `AnswerType` of a hint. Raises `Unsupported`.

    Reading a hint takes far longer than checking a short answer, so those of recent hints are
    kept. They do not change, and hold nothing of any reply.
    """
    try:
        hash(hint)
    except TypeError:  # a marker in `Annotated` may hold anything
        return AnswerType(hint)
    return _recent(hint, repr(hint))


@functools.lru_cache(maxsize=128)
def _recent(hint: Any, spelling: str) -> AnswerType:
    """The spelling is in the key because `int | str == str | int`, though order matters to us."""
    return AnswerType(hint)
