"""The dialects by name."""

from ..model.blocks import JSONObject
from . import (
    anthropic,
    bedrock,
    cohere,
    gemini,
    gemini_interactions,
    ollama,
    openai_chat,
    openai_responses,
)
from .dialect import Dialect

_BUILT_IN = (
    openai_chat,
    anthropic,
    ollama,
    openai_responses,
    gemini,
    bedrock,
    cohere,
    gemini_interactions,
)
_dialects: dict[str, Dialect] = {folder.DIALECT.name: folder.DIALECT for folder in _BUILT_IN}


def register_dialect(dialect: Dialect) -> None:
    """Make a dialect known to `Decoder`, `Encoder`, providers, captures and the testing kit.

    It holds for the whole process, and replaces any dialect of the same name.
    """
    _dialects[dialect.name] = dialect


def dialect_names() -> list[str]:
    """Return the names of the built-in dialects, and of any registered since."""
    return list(_dialects)


def dialect_named(name: str) -> Dialect:
    """Return the registered `Dialect` of this name. Raises `ValueError` if there is none."""
    if name not in _dialects:
        raise ValueError(f"unknown dialect {name!r}; the known ones are {', '.join(_dialects)}")
    return _dialects[name]


def all_dialects() -> list[Dialect]:
    """Every dialect, in the order that they were registered."""
    return list(_dialects.values())


def dialect_or_stand_in(name: str) -> Dialect:
    """A stored message may name a dialect that this program has not registered."""
    return _dialects.get(name) or Dialect(name, reader="")


def dialect_of(payload: JSONObject) -> str | None:
    """The dialect that a frame belongs to.

    One registered later wins, being more particular, unless it only inherits an earlier one's test.
    """
    found = None
    tests_tried = set()
    for dialect in all_dialects():
        recognises = dialect.load_reader().recognises
        if recognises not in tests_tried and recognises(payload):
            found = dialect.name
        tests_tried.add(recognises)
    return found
