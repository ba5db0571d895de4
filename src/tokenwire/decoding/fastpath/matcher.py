"""What the ways of matching a delta frame share."""

from collections.abc import Callable
from typing import Any, TypeAlias

import msgspec

from ...model.events import Delta, Event, TextDelta

Sample: TypeAlias = tuple[bytes, Delta]
"""A frame that the general path has read, and the delta that it gave."""

decode_text = msgspec.json.Decoder(str).decode
BAD_TEXT = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
"""What `decode_text` raises for bytes that are not one JSON string."""


class Matcher:
    """Gives the events of frames that continue one run of deltas, and collects their texts."""

    skips_a_copy = False
    """Whether it expects the text twice in a frame, and takes the reader to use only one."""

    def __init__(self, delta: Delta) -> None:
        self.kind, self.index, self.choice = type(delta), delta.index, delta.choice
        self.texts: list[str] = []
        self.allowance = 0
        """How many more bytes may be matched with no danger of passing a limit."""

    def match_frame(self, frame: bytes) -> list[Any] | None:
        """The events of one frame with its ending, or `None` if these bytes are not that."""
        raise NotImplementedError

    def match_frames(self, data: bytes, position: int, events: list[Event]) -> int:
        """Add the events of frames from `position` for as long as they fit. Returns their end.

        One that has no way to match many frames at once stops where it began.
        """
        return position


class _Writable(TextDelta):
    """A delta that can still be filled in. All three kinds have the same slots.

    Filling one in and then giving it its real class takes half the time of a frozen `__init__`,
    which is a third of all that a matched frame costs. The caller gets an ordinary frozen object.
    """

    __slots__ = ()
    __init__ = object.__init__
    __setattr__ = object.__setattr__
    __delattr__ = object.__delattr__


writable_delta: Callable[[], Any] = _Writable


def new_delta(kind: type[Delta], index: int, text: str, choice: int) -> Any:
    """A delta of this kind. `Template` does the same in line, to spare the call."""
    delta = writable_delta()
    delta.index, delta.text, delta.choice = index, text, choice
    delta.__class__ = kind
    return delta
