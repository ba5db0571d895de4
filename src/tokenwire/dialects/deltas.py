"""What a built-in dialect tells the decoder's fast path about its delta frames."""

from collections.abc import Callable, Set
from typing import Any

import attrs

from ..json.codec import Schema
from .reader import Reader

TAKEN = object()
"""Stands where a text was. No JSON gives it, so it still shows which field held the text."""


@attrs.frozen(eq=False)
class DeltaFacts:
    """Which values in a frame decide what it means. `decoding.fastpath` explains their use."""

    reader: type[Reader]
    """The class that these facts are true of. A subclass may do anything, so it gets none."""
    text_keys: Set[bytes]
    """The keys, at any depth, that a delta's text can come under."""
    steering_keys: Set[bytes]
    """The top-level keys whose plain values the reader looks at. All deeper ones steer too."""
    idle_keys: Set[bytes] = frozenset()
    """The exceptions: deeper keys that the reader never looks at, and whose values change."""
    usage: tuple[bytes, Schema[Any], Callable[[Any, Any], None]] | None = None
    """If deltas carry running usage: its top-level key, its schema, and the method for it."""
    struct: tuple[Schema[Any], Callable[[Any], object]] | None = None
    """The one schema that the reader sees frames through, and a function that returns a delta's
    text and leaves `TAKEN` in its place. For any other frame it may give or raise anything."""
    void_after: Set[str] = frozenset()
    """The notes after which these values no longer show where a frame's text goes."""
    fallback: "DeltaFacts | None" = None
    """What is true from then on, if anything is."""
