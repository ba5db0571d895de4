"""Where the tool calls are, in a reply and in the request that follows it."""

import json
from collections.abc import Iterator

from ...decoding.decoder import Decoder
from ...model.blocks import JSONObject
from ...model.events import Failed, RawFrame, ToolCallDelta, ToolCallStart
from ...model.message import Message
from ..layout import Layout
from .differences import json_or_text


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


def arguments_added(name: str, earlier: bytes, later: bytes) -> list[JSONObject]:
    """The arguments of each call of this tool that is in the later request and not the earlier."""
    added = list(_beside(name, json_or_text(later)))
    for known in _beside(name, json_or_text(earlier)):
        if known in added:
            added.remove(known)
    return added


def _beside(name: str, value: object) -> Iterator[JSONObject]:
    """Each object that is next to the name. Every dialect writes a call so, some as JSON text."""
    if isinstance(value, dict):
        value = list(value.values())
        if name in value:
            for neighbour in value:
                if isinstance(neighbour, str):
                    neighbour = json_or_text(neighbour)
                if isinstance(neighbour, dict):
                    yield neighbour
    if isinstance(value, list):
        for item in value:
            yield from _beside(name, item)


def spell_call(name: str, arguments: JSONObject) -> str:
    """A call as a programmer writes it, such as `delete(path="/srv/da")`."""
    pairs = (f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in arguments.items())
    return f"{name}({', '.join(pairs)})"
