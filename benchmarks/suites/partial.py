"""Following JSON as it arrives in 12-character deltas.

- PartialJSON: following the changes that `feed` returns.
- with `.value`: looking at `value` after every delta. A snapshot of an open string costs its
  length, so this is quadratic for one long string.
- jsonriver: its async iterator, with no event loop. It is stopped after 12 s, and only at 10 MB.
- jiter: its partial mode on all the text so far, at every delta, which is quadratic.
- Decoder: an `anthropic` tool call from wire bytes, with `partial_arguments=True`; up to 1 MB.
- anthropic helper, openai helper: the SDKs' `stream()` on the same call, which parses as jiter
  does.
"""

import collections
import itertools
import json

import attrs
import jiter
import jsonriver

from tokenwire import PartialJSON

from .. import readers, sdks, streams
from ..report import LINEAR, Table, Target, figure
from ..timing import AtLeast, Contender, plain, race, ratio

PACKAGES = ("jsonriver", "jiter", "openai", "anthropic")
SIZES = {"10 kB": 10**4, "100 kB": 10**5, "1 MB": 10**6, "10 MB": 10**7}
LARGEST_STREAM = 10**6
"""Beyond this the wire bytes of a tool call would fill hundreds of megabytes."""
PARSER, RIVER, JITER, VIEWS = "PartialJSON", "jsonriver", "jiter", "with `.value`"
DECODER, ANTHROPIC, OPENAI = "Decoder", "anthropic helper", "openai helper"


def long_string(size):
    return {"path": "notes.md", "content": "".join(streams.words(size // 3))[: size * 19 // 20]}


def small_objects(size):
    names = streams.words(size // 62)
    return {
        "items": [
            {"id": number, "name": name, "score": number % 97 / 4, "done": number % 2 == 0}
            for number, name in enumerate(names)
        ]
    }


def follow_changes(deltas):
    parser = PartialJSON()
    for delta in deltas:
        for _ in parser.feed(delta):
            pass
    parser.finish()
    return parser.value


def look_each_time(deltas):
    parser = PartialJSON()
    for delta in deltas:
        parser.feed(delta)
        value = parser.value
    return value


def with_jsonriver(deltas):
    async def source():
        for delta in deltas:
            yield delta

    async def last_value():
        async for value in jsonriver.parse(source()):  # noqa: B007 - only the last is wanted
            pass
        return value

    try:
        last_value().send(None)  # it never waits, so it is spared an event loop
    except StopIteration as ended:
        return ended.value


def with_jiter(deltas):
    text = b""
    for delta in deltas:
        text += delta.encode()
        value = jiter.from_json(text, partial_mode="trailing-strings")
    return value


def sdk_helper(stream):
    """The SDK's accumulating `stream()`, which parses the arguments so far at each delta."""
    client = sdks.sdk(stream.dialect)
    fields = {"model": sdks.MODELS[stream.dialect], **sdks.GREETINGS[stream.dialect]}
    if stream.dialect == "openai-chat":  # it parses only for a strict tool
        function = {"name": "save", "strict": True, "parameters": {"type": "object"}}
        fields["tools"] = [{"type": "function", "function": function}]

    def prepare():
        client.serve(stream.frames)
        events = client.resource.stream(**fields).__enter__()

        def work():
            collections.deque(events, maxlen=0)
            if stream.dialect == "anthropic":
                return [block.input for block in events.get_final_message().content]
            calls = events.get_final_completion().choices[0].message.tool_calls
            return [call.function.parsed_arguments for call in calls]

        return work

    return Contender(prepare, stream.content[2], capped=True)


def through_decoder(stream):
    def read(dialect, chunks):
        return readers.with_decoder(dialect, chunks, partial_arguments=True)

    return readers.ours(stream, stream.frames, read)


def contenders(value, deltas, size, stopped):
    found = {
        PARSER: plain(lambda: follow_changes(deltas), value),
        VIEWS: plain(lambda: look_each_time(deltas), value, capped=True),
        RIVER: plain(lambda: with_jsonriver(deltas), value, capped=size > LARGEST_STREAM),
        JITER: plain(lambda: with_jiter(deltas), value, capped=True),
    }
    if size <= LARGEST_STREAM:
        blocks = [streams.Block("tool", deltas)]
        stream = streams.generated("anthropic", blocks)
        found |= {DECODER: through_decoder(stream), ANTHROPIC: sdk_helper(stream)}
        if OPENAI not in stopped:
            found[OPENAI] = sdk_helper(streams.generated("openai-chat", blocks))
    return {name: each for name, each in found.items() if name not in stopped}


def run(effort):
    columns = [PARSER, VIEWS, RIVER, JITER, DECODER, ANTHROPIC, OPENAI]
    table = Table("Microseconds a delta:", ["Value", "Size", *columns], labels=2)
    sizes = dict(itertools.islice(SIZES.items(), 3 if effort.quick else None))
    against_river, growth = {}, {}
    for shape, make in {"one long string": long_string, "small objects": small_objects}.items():
        stopped, smallest = set(), None
        for label, size in sizes.items():
            value = make(size)
            deltas = streams.cut(json.dumps(value, ensure_ascii=False), 12)
            # jsonriver needs several seconds for the largest input, even where it is linear.
            allowed = attrs.evolve(effort, cap=effort.cap * (6 if size > LARGEST_STREAM else 1))
            took = race(contenders(value, deltas, size, stopped), allowed)
            stopped |= {name for name, seconds in took.items() if isinstance(seconds, AtLeast)}
            cells = [figure(took.get(name), 1e6 / len(deltas)) for name in columns]
            table.rows.append([shape, label, *cells])
            against_river[f"{shape}, {label}"] = ratio(took[RIVER], took[PARSER])
            each = {name: took[name] / len(deltas) for name in (PARSER, DECODER) if name in took}
            if smallest is None:
                smallest = each
            else:
                growth |= {f"{n}, {shape}, {label}": each[n] / smallest[n] for n in each}
    yield table
    yield Target("jsonriver / PartialJSON", against_river, floor=3)
    yield Target("Cost of a delta / its cost at 10 kB", growth, floor=LINEAR, at_most=True)
