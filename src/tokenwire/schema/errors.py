"""The two ways to fail: a type that we cannot honour, and JSON that does not fit a type."""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import msgspec

_MOST_PROBLEMS = 5
_EXCERPT_CHARACTERS = 60


class Unsupported(TypeError):
    """A hint or a constraint that cannot be stated, or cannot be checked."""


class Problem(NamedTuple):
    """One thing that is wrong, and the keys and indexes that lead to it."""

    text: str
    path: tuple[str | int, ...] = ()

    def __str__(self) -> str:
        return f"${''.join(map(_written_step, self.path))}: {self.text}"


class Mismatch(msgspec.ValidationError):
    """JSON does not fit a type. Its text says where, as in `$.stops[2].city: is missing`."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(dict.fromkeys(problems))[:_MOST_PROBLEMS]
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "; ".join(map(str, self.problems))

    @classmethod
    def expected(cls, wanted: str, value: Any) -> Self:
        """The error for a value of the wrong kind."""
        return cls([Problem(f"expected {wanted}, got {excerpt(value)}")])

    def under(self, step: str | int) -> list[Problem]:
        """The problems, as seen from the object or array that holds the value at `step`."""
        return [Problem(text, (step, *path)) for text, path in self.problems]


def excerpt(value: Any) -> str:
    """A JSON value in a few printable characters."""
    if isinstance(value, dict):
        return "an object"
    if isinstance(value, list):
        return "an array"
    text = json.dumps(value, default=repr)
    return text if len(text) <= _EXCERPT_CHARACTERS else f"{text[:_EXCERPT_CHARACTERS]}..."


def _written_step(step: str | int) -> str:
    if isinstance(step, str) and step.isidentifier() and len(step) <= _EXCERPT_CHARACTERS:
        return f".{step}"
    return f"[{excerpt(step)}]"
