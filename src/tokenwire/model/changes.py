"""What one piece of text changed in a JSON value that is still arriving."""

from typing import Any, TypeAlias

import attrs

Path: TypeAlias = tuple[str | int, ...]
"""The keys and array positions that lead to a value. `()` is the root."""


@attrs.frozen(weakref_slot=False)
class Opened:
    """An object, array or string began at `path`. `kind` is `dict`, `list` or `str`."""

    path: Path
    kind: type[Any]


@attrs.frozen(weakref_slot=False)
class Appended:
    """The open string at `path` grew by `text`."""

    path: Path
    text: str


@attrs.frozen(weakref_slot=False)
class Finished:
    """The value at `path` is whole, and later input will not change it."""

    path: Path
    value: Any


Change: TypeAlias = Opened | Appended | Finished
