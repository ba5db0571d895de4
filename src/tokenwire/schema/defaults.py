"""Defaults that are not values, but markers for some other library to replace.

In `def push(force: bool = typer.Option(False))`, typer turns the marker into False. We would not,
so the function would get an object that counts as true. No list of such libraries could be
complete, so a marker is known by what it is: an object of none of the hint's classes, which holds
settings. A sentinel, such as `None` or `object()`, holds at most its name, and is let through.
"""

import collections.abc
import enum
import inspect
from sys import stdlib_module_names
from typing import Any

# These give a marker away even where there is no hint to compare it with.
_TELLING_ATTRIBUTES = ("default", "dependency")


def is_foreign_marker(default: Any, classes: list[type]) -> bool:
    """Whether a default is such a marker. `classes` are those that its hint allows."""
    cls = type(default)
    if isinstance(default, type | enum.Enum | collections.abc.Collection):
        return False
    if any(kind in cls.__mro__ or cls in kind.__bases__ for kind in classes if kind is not object):
        return False  # a base counts because pydantic's `Page[int]` is a subclass of `Page`
    if any(_has(default, name) for name in _TELLING_ATTRIBUTES):
        return True
    if object in classes or cls.__module__.partition(".")[0] in stdlib_module_names:
        return False
    return _holds_settings(default)


def _has(value: Any, name: str) -> bool:
    missing = object()
    return inspect.getattr_static(value, name, missing) is not missing


def _holds_settings(value: Any) -> bool:
    state: Any = object.__getstate__(value)  # its attributes, paired with its slots if it has any
    parts = state if isinstance(state, tuple) else [state]
    return any(
        not name.startswith("_") and not isinstance(setting, str)
        for part in parts
        for name, setting in (part or {}).items()
    )
