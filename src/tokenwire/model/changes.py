"""What one piece of text changed in a JSON value that is still arriving."""

from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import attrs

Path: TypeAlias = tuple[str | int, ...]
"""The keys and array positions that lead to a value. `()` is the root."""


class DeepPath(NamedTuple):
    """A path as a link to its parent's, which takes the same memory at any depth."""

    parent: "Path | DeepPath"
    key: str | int

    def spelt_out(self) -> Path:
        """The path itself."""
        keys = []
        path: Path | DeepPath = self
        while isinstance(path, DeepPath):
            keys.append(path.key)
            path = path.parent
        return (*path, *reversed(keys))


class Located:
    """What all changes share: a ``path``.

    A tuple for every change would make deep nesting cost quadratic memory. So a deep value's
    change keeps only a `DeepPath`, and makes the tuple when ``path`` is read.
    """

    __slots__ = ("_deep_path",)

    def defer_path(self, path: DeepPath) -> None:
        """Keep only the link. The parser does this to a change before it hands it over.

        :meta private:
        """
        object.__delattr__(self, "path")
        object.__setattr__(self, "_deep_path", path)

    if not TYPE_CHECKING:  # so that a type checker still reports a misspelt field

        def __getattr__(self, name):
            if name != "path":
                raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
            return self._deep_path.spelt_out()


@attrs.frozen(weakref_slot=False)
class Opened(Located):
    """A JSON object, array or string began.

    Attributes:
        path: The keys and array positions that lead to it. The root is ``()``.
        kind: `dict`, `list` or `str`.
    """

    path: Path
    kind: type[Any]


@attrs.frozen(weakref_slot=False)
class Appended(Located):
    """A JSON string that is still open grew.

    Attributes:
        path: The keys and array positions that lead to it. The root is ``()``.
        text: What was added, with its escapes decoded.
    """

    path: Path
    text: str


@attrs.frozen(weakref_slot=False)
class Finished(Located):
    """A JSON value is whole. For a number, ``true``, ``false`` or ``null``, it is the only change.

    Attributes:
        path: The keys and array positions that lead to it. The root is ``()``.
        value: The value.
    """

    path: Path
    value: Any


Change: TypeAlias = Opened | Appended | Finished
"""One change in a JSON value that is still arriving."""
