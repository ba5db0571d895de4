"""Real replies as they come: short, of many vendors, with tool calls, and each read only once.

Each reader gets a new process, one small generated reply to leave its imports out, and then every
recording once, one event a chunk. The best of three processes counts. Replies that a peer refuses
are left out. Only half are reported; set BENCHMARK_TUNING_HALF=1 to get the other half, and tune on
that alone. The bare library only parses each event's JSON: httpx-sse with orjson, or for Bedrock,
botocore's buffer.
"""

import json
import os
import pickle
import tempfile

from tokenwire import encode

from .. import readers, sdks, streams, traffic
from ..processes import run_python
from ..readers import OURS, SDK
from ..report import Table, Target, figure, times
from ..traffic import LIBRARY, Recorded

PACKAGES = readers.PACKAGES
LIGHT_SDKS = ("ollama", "bedrock")
IS_HELD_OUT = not os.environ.get("BENCHMARK_TUNING_HALF")


def warm_up(dialect, is_streamed):
    frames = streams.generated(dialect, [streams.prose(dialect, 1)]).frames
    if not is_streamed:
        frames = [encode(dialect, readers.with_decoder(dialect, frames), stream=False)]
    return Recorded(dialect, "warm-up", frames, is_streamed, {})


def first_passes(replies, names, rounds):
    """Each reader's least CPU for all the replies, over several new processes."""
    first = replies[0]
    with tempfile.NamedTemporaryFile() as file:
        pickle.dump([warm_up(first.dialect, first.is_streamed), *replies], file)
        file.flush()
        runs = [
            [
                json.loads(run_python("-m", "benchmarks.load.first_pass", n, file.name))
                for n in names
            ]
            for _ in range(rounds)
        ]
    return dict(zip(names, map(min, zip(*runs, strict=True)), strict=True))


def run(effort):
    rounds = 1 if effort.quick else 3
    header = ["Dialect", "Streams", "Events", OURS, LIBRARY, SDK, "library / ours", "SDK / ours"]
    table = Table("Microseconds an event, on a first pass:", header)
    against_library, against_sdk = {}, {}
    for dialect in streams.DIALECTS:
        replies = traffic.recorded(dialect, is_streamed=True, is_held_out=IS_HELD_OUT)
        if not replies:
            continue
        took = first_passes(replies, [OURS, LIBRARY, SDK], rounds)
        events = sum(len(reply.frames) for reply in replies)
        against_library[dialect] = took[LIBRARY] / took[OURS]
        against_sdk[dialect] = took[SDK] / took[OURS]
        cells = [figure(seconds / events, 1e6) for seconds in took.values()]
        ratios = [times(against_library[dialect]), times(against_sdk[dialect])]
        table.rows.append([dialect, f"{len(replies):,}", f"{events:,}", *cells, *ratios])
    yield table
    light = {dialect: against_sdk.pop(dialect) for dialect in LIGHT_SDKS if dialect in against_sdk}
    against_library.pop("ollama", None)  # it has no framing library
    peers = (("Bare library", against_library, 1, 2), ("SDK", against_sdk, 6, 12))
    for peer, ratios, *bounds in peers:
        chat = {"": ratios.pop("openai-chat")} if "openai-chat" in ratios else {}
        yield Target(f"{peer} / tokenwire: Chat", chat, *bounds)
        yield Target(f"{peer} / tokenwire: other dialects", ratios, *bounds)
    yield Target("SDK / tokenwire: Ollama and Bedrock", light, 3, 12)

    table = Table("Microseconds an unstreamed reply:", ["Dialect", "Replies", OURS, SDK])
    ratios = {}
    for dialect in sdks.PARSE_APART:
        if replies := traffic.recorded(dialect, is_streamed=False, is_held_out=IS_HELD_OUT):
            took = first_passes(replies, [OURS, SDK], rounds)
            ratios[dialect] = took[SDK] / took[OURS]
            cells = [figure(seconds / len(replies), 1e6) for seconds in took.values()]
            table.rows.append([dialect, f"{len(replies):,}", *cells])
    yield table
    yield Target("SDK / tokenwire: unstreamed", ratios, 3)
