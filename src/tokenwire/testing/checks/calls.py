"""Where the tool calls of a reply are, and how much of them a cut leaves."""

import json
from collections.abc import Iterator

from ...decoding.decoder import Decoder
from ...model.blocks import BrokenToolCall, JSONObject, ToolCall
from ...model.events import Failed, RawFrame, ToolCallDelta, ToolCallStart
from ...model.message import Message
from ..layout import Layout

_SHORTEST_TELLING_VALUE = 4


def arrived(dialect: str, body: bytes) -> Message:
    """What a body says, as far as it goes. A call that it cuts is a `BrokenToolCall`."""
    decoder = Decoder(dialect)
    *_, last = *decoder.feed(body), *decoder.finish()
    if isinstance(last, Failed):
        return last.error.partial
    return decoder.result()


def frames_of_calls(layout: Layout) -> dict[int, list[int]]:
    """For the index of each block that is a call, the frames that carry a piece of it."""
    frames: dict[int, list[int]] = {}
    frame = -1
    decoder = Decoder(layout.dialect, raw=True, retain=False)
    for event in [*decoder.feed(layout.body), *decoder.finish()]:
        if isinstance(event, RawFrame):
            frame += 1
        elif isinstance(event, ToolCallStart | ToolCallDelta):
            frames.setdefault(event.index, []).append(frame)
    return frames


def cuts_inside_calls(layout: Layout) -> list[int]:
    """The edges between frames at which a call has begun and more of it is to come, in order."""
    edges: set[int] = set()
    for frames in frames_of_calls(layout).values():
        edges.update(layout.edges[frame + 1] for frame in frames if frame != frames[-1])
    return sorted(edges)


def broken_calls(
    partial: Message, whole: Message
) -> Iterator[tuple[int, BrokenToolCall, ToolCall | None]]:
    """Each call that a cut broke: its index, what came of it, and the whole call if it is known."""
    whole_blocks = dict(enumerate(whole.blocks))
    for index, block in enumerate(partial.blocks):
        if isinstance(block, BrokenToolCall):
            meant = whole_blocks.get(index)
            if not isinstance(meant, ToolCall):
                yield index, block, None
            elif meant.arguments:  # or else there was nothing to lose
                yield index, block, meant


def cut_value(broken: BrokenToolCall) -> str:
    """The start of the string that the cut fell in, unless it is too short to recognise."""
    before, _, value = broken.text.rpartition('"')
    is_value = before.rstrip().endswith(":")
    return value if is_value and len(value) >= _SHORTEST_TELLING_VALUE else ""


def spell_call(name: str, arguments: JSONObject) -> str:
    """A call as a programmer writes it, such as `delete(path="/srv/da")`."""
    pairs = (f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in arguments.items())
    return f"{name}({', '.join(pairs)})"
