"""Inputs chosen to defeat the fast path, and looking at the message after every event.

These Chat streams are made to defeat the fast path, and each is new to the process. They are timed
beside the same decoder with no fast path.
"""

import itertools

import attrs
import orjson

from tokenwire import Decoder, dialect_named, register_dialect

from ..report import LINEAR, Table, Target, figure, times
from ..timing import plain, race

PACKAGES = ()
GENERAL = "openai-chat, general path"
STREAMS = 40
_fresh = itertools.count(10**9)


def frame(delta, **fields):
    choices = [{"index": 0, "delta": delta, "finish_reason": None}]
    chunk = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "choices": choices, **fields}
    return b"data: %b\n\n" % orjson.dumps(chunk)


def repeated_call_id(deltas):
    call = {"id": f"call_{next(_fresh)}", "index": 0}
    pieces = ['{"a":"', *["word"] * (deltas - 2), '"}']
    return [
        frame({"tool_calls": [{"function": {"arguments": p, "name": "f"}, **call}]}) for p in pieces
    ]


def changing_nested_value(deltas):
    return [frame({"content": "word"}, timings={"n": next(_fresh)}) for _ in range(deltas)]


def a_shape_for_each_stream(deltas):
    return [frame({"content": "word"}, **{f"field_{next(_fresh)}": None})] * deltas


def a_shape_for_each_pair(deltas):
    return [each for _ in range(deltas // 2) for each in a_shape_for_each_stream(2)]


def blocks_of_two_deltas(deltas):
    keys = ("content", "content", "reasoning", "reasoning")
    return [frame({keys[number % 4]: "word"}) for number in range(deltas)]


INPUTS = (
    repeated_call_id,
    changing_nested_value,
    a_shape_for_each_stream,
    a_shape_for_each_pair,
    blocks_of_two_deltas,
)


def read(dialect, frames, *, poll=False):
    decoder = Decoder(dialect)
    for each in (*frames, b"data: [DONE]\n\n"):
        decoder.feed(each)
        if poll:
            assert decoder.partial is not None
    return decoder.result().complete


def contender(dialect, make, deltas):
    """Each round gets streams that the process has never seen."""
    ready = plain(None, True)

    def prepare():
        streams = [make(deltas) for _ in range(STREAMS)]
        return lambda: all(read(dialect, frames) for frames in streams)

    return attrs.evolve(ready, prepare=prepare)


def many_calls(count):
    def fragment(index, **function):
        return frame({"tool_calls": [{"index": index, "function": function}]})

    pieces = ['{"path":', '"a.txt"', "}"]
    return [
        each
        for index in range(count)
        for each in (fragment(index, name="f"), *(fragment(index, arguments=p) for p in pieces))
    ]


def run(effort):
    register_dialect(attrs.evolve(dialect_named("openai-chat"), name=GENERAL, delta_facts=None))
    table = Table("Microseconds a delta:", ["Input", "Decoder", "general path alone", "ratio"])
    ratios = {}
    for make, deltas in itertools.product(INPUTS, (4, 30, 300)):
        dialects = ("openai-chat", GENERAL)
        took = race({dialect: contender(dialect, make, deltas) for dialect in dialects}, effort)
        name = f"{make.__name__.replace('_', ' ')}, {deltas} deltas"
        ratios[name] = took["openai-chat"] / took[GENERAL]
        costs = [figure(seconds, 1e6 / STREAMS / deltas) for seconds in took.values()]
        table.rows.append([name, *costs, times(ratios[name])])
    yield table
    yield Target("Decoder / its general path alone", ratios, floor=1.5, at_most=True)

    few, many = many_calls(50), many_calls(500)
    polled = {
        "few": plain(lambda: read("openai-chat", few, poll=True), True),
        "many": plain(lambda: read("openai-chat", many, poll=True), True),
    }
    took = race(polled, effort)
    growth = {"": took["many"] / took["few"] / 10}
    yield Target("Cost of a look at `partial`, at 500 calls / at 50", growth, LINEAR, at_most=True)
