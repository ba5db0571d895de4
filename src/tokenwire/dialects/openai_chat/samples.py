"""What the test strategies may put in Chat Completions messages and streams."""

import copy
import itertools

from ...model.blocks import JSONObject
from ..samples import Samples, Wire, blank_empty_arguments, repeat_count


def _choices(*frames: JSONObject) -> list[JSONObject]:
    return [choice for frame in frames for choice in frame["choices"]]


def _fragments(*frames: JSONObject) -> list[JSONObject]:
    return [call for choice in _choices(*frames) for call in choice["delta"].get("tool_calls", ())]


def split_surrogates(wire: Wire) -> None:
    """A server that counts in UTF-16 ends a delta between the halves of a character."""
    frames = []
    for frame in wire.frames:
        delta = frame["choices"][0]["delta"] if frame["choices"] else {}
        text = delta.get("content") or ""
        wide = next((char for char in text if ord(char) > 0xFFFF), None)
        if wide:
            high, low = divmod(ord(wide) - 0x10000, 0x400)
            before, _, after = delta["content"].partition(wide)
            delta["content"] = before + chr(0xD800 + high)
            frames.append(copy.deepcopy(frame))
            delta["content"] = chr(0xDC00 + low) + after
        frames.append(frame)
    wire.frames = frames


def empty_arguments(wire: Wire) -> None:
    """A call with no arguments has "" for its text, not "{}"."""
    calls = [call for call in _fragments(*wire.frames) if "function" in call]
    blank_empty_arguments([(call["index"], call["function"]) for call in calls], "arguments")


def repeated_call_ids(wire: Wire) -> None:
    """Every fragment of a call repeats its id and name."""
    firsts: dict[int, JSONObject] = {}
    for call in _fragments(*wire.frames):
        first = firsts.setdefault(call["index"], call)
        call["id"] = first["id"]
        call.setdefault("function", {})["name"] = first["function"]["name"]


def interleaved_calls(wire: Wire) -> None:
    """The fragments of several calls take turns."""
    places = [place for place, frame in enumerate(wire.frames) if _fragments(frame)]
    calls = itertools.groupby((wire.frames[p] for p in places), lambda f: _fragments(f)[0]["index"])
    rounds = itertools.zip_longest(*[list(frames) for _, frames in calls])
    for place, frame in zip(places, filter(None, itertools.chain(*rounds)), strict=True):
        wire.frames[place] = frame


def no_call_index(wire: Wire) -> None:
    """Calls are not numbered."""
    for call in _fragments(*wire.frames):
        del call["index"]


def call_index_always_zero(wire: Wire) -> None:
    """Only a new id shows that another call has begun."""
    for call in _fragments(*wire.frames):
        call["index"] = 0


def call_index_from_one(wire: Wire) -> None:
    """There is no call 0."""
    for call in _fragments(*wire.frames):
        call["index"] += 1


def stop_with_calls(wire: Wire) -> None:
    """The finish reason of a turn with calls is "stop"."""
    for choice in _choices(*wire.frames):
        if choice["finish_reason"] == "tool_calls":
            choice["finish_reason"] = "stop"


def reasoning_field(wire: Wire) -> None:
    """Reasoning comes in `reasoning`, not `reasoning_content`."""
    for choice in _choices(*wire.frames):
        if "reasoning_content" in choice["delta"]:
            choice["delta"]["reasoning"] = choice["delta"].pop("reasoning_content")


def mirrored_reasoning(wire: Wire) -> None:
    """Reasoning comes in both fields."""
    for choice in _choices(*wire.frames):
        if "reasoning_content" in choice["delta"]:
            choice["delta"]["reasoning"] = choice["delta"]["reasoning_content"]


def content_with_ending(wire: Wire) -> None:
    """The last content shares its chunk with the finish reason."""
    last = max(place for place, frame in enumerate(wire.frames) if frame["choices"])
    if last > 0:
        earlier = wire.frames.pop(last - 1)
        wire.frames[last - 1]["choices"][0]["delta"] = earlier["choices"][0]["delta"]


def usage_with_ending(wire: Wire) -> None:
    """The usage has no chunk of its own."""
    if not wire.frames[-1]["choices"]:
        usage = wire.frames.pop()["usage"]
        wire.frames[-1]["usage"] = usage


def usage_on_every_chunk(wire: Wire) -> None:
    """Every chunk has the input count."""
    repeat_count(wire, "usage", "prompt_tokens")


def empty_finish_reason(wire: Wire) -> None:
    """Until the end, the finish reason is "" and not null."""
    for choice in _choices(*wire.frames):
        choice["finish_reason"] = choice["finish_reason"] or ""


def null_fields(wire: Wire) -> None:
    """Fields with nothing to say are null, not absent."""
    for call in _fragments(*wire.frames):
        call.setdefault("id", None)
        call.setdefault("function", {}).setdefault("name", None)
    for choice in _choices(*wire.frames):
        choice["delta"] = dict.fromkeys(("role", "content", "tool_calls")) | choice["delta"]


def filter_chunk(wire: Wire) -> None:
    """Azure begins with a chunk that has no choices and no id."""
    results = [{"prompt_index": 0, "content_filter_results": {}}]
    wire.frames.insert(0, {"id": "", "model": "", "choices": [], "prompt_filter_results": results})


def no_done_marker(wire: Wire) -> None:
    """The stream ends without `[DONE]`."""
    wire.done_marker = False


SAMPLES = Samples(
    blocks=("text", "signed_call", "reasoning", "refusal"),
    usage=("cache_read", "cache_write", "reasoning"),
    oddities=(
        split_surrogates,
        empty_arguments,
        repeated_call_ids,
        (interleaved_calls, no_call_index, call_index_always_zero, call_index_from_one),
        stop_with_calls,
        (reasoning_field, mirrored_reasoning),
        content_with_ending,
        usage_with_ending,
        usage_on_every_chunk,
        empty_finish_reason,
        null_fields,
        filter_chunk,
        no_done_marker,
    ),
)
