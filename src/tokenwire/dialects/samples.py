"""What the test strategies may put in a dialect's messages and streams.

Each dialect describes itself with one `Samples`, in plain data and functions, and
`tokenwire.testing.strategies` turns that into Hypothesis strategies. A dialect that has text,
calls and images, and whose servers sometimes add `[DONE]`, would say:

    SAMPLES = Samples(blocks=("text", "call", "image"), oddities=(done_marker,))

An oddity is a liberty that real servers take with a stream, and that does not alter its value.
Those about line endings and other spelling follow from the envelope, and are not listed here.
"""

import itertools
from collections.abc import Callable, Iterable
from typing import Literal, TypeAlias

import attrs

from ..model.blocks import Block, JSONObject
from ..model.message import StopReason


@attrs.define
class Wire:
    """A stream from our own encoder, taken apart so that an oddity can change it.

    Attributes:
        frames: The JSON of each frame, in order.
        done_marker: Whether ``[DONE]`` follows them.
    """

    frames: list[JSONObject]
    done_marker: bool


Oddity: TypeAlias = Callable[[Wire], None]
"""Changes a stream in place. The function's name is the oddity's."""


@attrs.frozen(kw_only=True)
class Samples:
    """What comes back equal through one dialect, and the oddities of its servers.

    Give it as a dialect's ``samples``, and the Hypothesis strategies draw from it.

    Attributes:
        blocks: Blocks to use as they are, or kinds to draw. Failures shrink towards the first.
            The kinds are ``text``, ``cited_text``, ``refusal``, ``image``, ``call``,
            ``signed_call``, ``reasoning``, ``signed_reasoning``, ``redacted_reasoning`` and
            ``bare_signature``, which is reasoning that has no text, yet is not redacted.
        keeps: How much survives of a list of blocks. With ``"boundaries"`` all of it does. With
            ``"order"``, two texts in a row would merge. With ``"kinds"``, a reply has one field
            for each kind, so only what there was of each survives.
        block_extra: Returns the ``extra`` that a block is read back with, given the block and a
            word that is unique to it.
        endings: The ways for a turn with no calls to end that it has a word of its own for.
        usage: Which of ``"cache_read"``, ``"cache_write"`` and ``"reasoning"`` it counts.
        always_counts: Whether those counts are never missing.
        has_id: Whether a reply has an id.
        has_model: Whether a reply names its model.
        names_events: Whether its server-sent events have names, which only repeat their JSON.
        takes_comments: Whether the vendor's clients pass over the comments of server-sent events.
        padding_key: The field whose varying length hides the size of each delta.
        oddities: Functions that each change a `Wire` as some server would, in the order that they
            are applied. No server shows two from one inner tuple.
    """

    blocks: tuple[str | Block, ...] = ("text", "call", "reasoning")
    keeps: Literal["boundaries", "order", "kinds"] = "kinds"
    block_extra: Callable[[Block, str], JSONObject] | None = None
    endings: tuple[StopReason, ...] = (StopReason.STOP, StopReason.LENGTH, StopReason.REFUSAL)
    usage: tuple[str, ...] = ()
    always_counts: bool = False
    has_id: bool = True
    has_model: bool = True
    names_events: bool = False
    takes_comments: bool = True
    padding_key: str = "obfuscation"
    oddities: tuple[Oddity | tuple[Oddity, ...], ...] = ()


def done_marker(wire: Wire) -> None:
    """A gateway adds `[DONE]` after the dialect's own ending."""
    wire.done_marker = True


def unknown_event(wire: Wire) -> None:
    """The vendor has added a type of event."""
    wire.frames.insert(1, {"type": "future_event"})


def blank_empty_arguments(fragments: Iterable[tuple[int, JSONObject]], key: str) -> None:
    """Turn "{}" into "". A fragment is its call's index, and an object with text under `key`."""
    for _, call in itertools.groupby(fragments, lambda fragment: fragment[0]):
        pieces = [piece for _, piece in call]
        if "".join(piece[key] for piece in pieces) == "{}":
            for piece in pieces:
                piece[key] = ""


def repeat_count(wire: Wire, key: str, count: str) -> None:
    """Copy one count of the usage, which the last frame has under `key`, to all the others."""
    usage = wire.frames[-1].get(key)
    if usage:
        for frame in wire.frames[:-1]:
            frame[key] = {count: usage[count]}
