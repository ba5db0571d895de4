"""Long streams in every dialect, WebSocket messages, the SSE decoder alone, and importing.

tokenwire makes every event, checks the stream and assembles the message. No peer assembles one.
A ratio is for one event a chunk, unless it says otherwise.

- official SDK: its plain iterator on a mock transport, drained, with nothing kept. The request is
  sent before the clock starts, and for Ollama and Gemini the first event is read then too, unless
  it is over a fifth of the stream. For Bedrock it is botocore's `converse_stream`.
- httpx-sse, assel: SSE parsing, `orjson.loads`, and one function call that takes the text.
- botocore + orjson: the same, with botocore's bare `EventStreamBuffer`.
- hand loop: the same, splitting on newlines or frame lengths. It checks nothing, not even
  checksums.

A "real" stream is one of the longest whole recordings with no tool calls: three a dialect, and for
`openai-chat` the longest from each of eight vendors. A "generated" one is written by
`benchmarks/wire.py` in the vendor's own shape, with its obfuscation, padding, sequence numbers and
timestamps.
"""

import collections
import statistics
from functools import partial

import assel
from openai.resources.responses.responses import ResponsesConnection

from tokenwire import Decoder, SSEDecoder

from .. import readers, streams
from ..chart import Chart
from ..processes import python, race_processes
from ..readers import ASSEL, BUFFER, HAND, HTTPX_SSE, OURS, SDK
from ..report import Table, Target, figure, times
from ..timing import Contender, plain, race

PACKAGES = readers.PACKAGES
CHUNKINGS = {"one event a chunk": None, "64 KiB chunks": 65536}
SDK_BOUNDS = {
    "Chat": (["openai-chat"], 7, 12),
    "Anthropic": (["anthropic"], 7, 12),
    "Responses and Gemini": (["openai-responses", "gemini"], 7, None),
    "Ollama": (["ollama"], 3, None),
    "Bedrock": (["bedrock"], 5, None),
    "the rest": (
        ["cohere", "gemini-interactions", "anthropic on bedrock-invoke", "anthropic on vertex"],
        5,
        10,
    ),
}
LIBRARY_BOUNDS = {
    "Chat": (["openai-chat"], 1.5, 2),
    "Anthropic": (["anthropic"], 1.5, 2),
    "Gemini and Bedrock": (["gemini", "bedrock"], None, 2),
    "the rest": (["openai-responses", "cohere", "gemini-interactions"], None, 2),
}
HEADLINE_DIALECTS = ["openai-chat", "anthropic"]


def run(effort):
    inputs = [
        s for dialect in streams.DIALECTS for s in streams.long_streams(dialect, effort.quick)
    ]
    for host in streams.CLAUDES_HOSTS:
        inputs += streams.long_streams("anthropic", effort.quick, host)
    for chunking, size in CHUNKINGS.items():
        yield from _long_streams(inputs, chunking, size, effort)
    yield from _whole_messages(effort)
    yield from _sse_alone(effort)
    yield from _imports(effort)


def _long_streams(inputs, chunking, size, effort):
    columns = [OURS, SDK, HTTPX_SSE, ASSEL, BUFFER, HAND]
    header = ["Dialect", "Stream, events", *columns, "SDK / tokenwire"]
    table = Table(f"Microseconds an event, {chunking}:", header, labels=2)
    results = collections.defaultdict(dict)
    for stream in inputs:
        chunks = stream.chunks(size)
        took = race({OURS: readers.ours(stream, chunks), **readers.peers(stream, chunks)}, effort)
        each = {name: seconds * 1e6 / len(stream.frames) for name, seconds in took.items()}
        name = stream.name if "," in stream.name else f"{stream.name}, {len(stream.frames):,}"
        while name in results[stream.source]:
            name += "'"
        results[stream.source][name] = each
        cells = [figure(each.get(column)) for column in columns]
        table.rows.append([stream.source, name, *cells, times(each[SDK] / each[OURS])])
    yield table

    def against(peer, dialects):
        return {
            name if len(dialects) == 1 else f"{dialect}, {name}": peer(each) / each[OURS]
            for dialect in dialects
            for name, each in results[dialect].items()
        }

    def sdk(each):
        return each[SDK]

    if size:
        ratios = against(sdk, HEADLINE_DIALECTS)
        yield Target(f"SDK / tokenwire: Chat and Anthropic, {chunking}", ratios, 7, 12)
        ratios = against(readers.best_library, HEADLINE_DIALECTS)
        yield Target(f"Best library / tokenwire: Chat and Anthropic, {chunking}", ratios, 1.25, 2)
    else:
        for name, (dialects, *bounds) in SDK_BOUNDS.items():
            yield Target(f"SDK / tokenwire: {name}", against(sdk, dialects), *bounds)
        for name, (dialects, *bounds) in LIBRARY_BOUNDS.items():
            ratios = against(readers.best_library, dialects)
            yield Target(f"Best library / tokenwire: {name}", ratios, *bounds)
        ratios = against(lambda each: each[HAND], HEADLINE_DIALECTS)
        yield Target("Hand loop / tokenwire: Chat and Anthropic", ratios, goal=1)
        medians = {
            dialect: {
                column: statistics.median(each[column] for each in rows.values())
                for column in (OURS, HAND, HTTPX_SSE, ASSEL, BUFFER, SDK)
                if column in next(iter(rows.values()))
            }
            for dialect, rows in results.items()
        }
        yield Chart(
            f"CPU microseconds an event, {chunking} (each dialect to its own scale)", medians
        )


def _whole_messages(effort):
    """As over a WebSocket. The SDK's side is what its connection does with each message."""
    table, ratios = Table("Whole messages, microseconds each:", ["Deltas", OURS, SDK]), {}
    parse_event = ResponsesConnection(None).parse_event

    def ours(messages):
        decoder = Decoder("openai-responses")
        for message in messages:
            decoder.feed_message(message)
        return decoder.result()

    def theirs(messages):
        return [parse_event(message) for message in messages]

    def text_of(events):
        return "".join(event.delta for event in events if event.type.endswith(".delta"))

    for deltas in (10, 2000):
        stream = streams.generated("openai-responses", [streams.prose("openai-responses", deltas)])
        messages = [frame.partition(b"data: ")[2].strip().decode() for frame in stream.frames]
        contenders = {
            OURS: plain(partial(ours, messages), stream.content, read=streams.content_of),
            SDK: plain(partial(theirs, messages), stream.deltas, read=text_of),
        }
        took = race(contenders, effort)
        table.rows.append([f"{deltas:,}", *(figure(t, 1e6 / len(messages)) for t in took.values())])
        ratios[f"{deltas:,} deltas"] = took[SDK] / took[OURS]
    yield table
    yield Target("SDK / `feed_message`", ratios, goal=2)


def _our_sse_events(chunks):
    decoder = SSEDecoder()
    for chunk in chunks:
        yield from decoder.feed(chunk)


def _sse_alone(effort):
    libraries = {
        "SSEDecoder": _our_sse_events,
        "httpx-sse": readers.httpx_sse_events,
        "assel": assel.parse,
    }

    def contender(events_of, chunks, expected):
        def prepare():
            events = events_of(chunks)
            return lambda: [event.data for event in events]

        return Contender(prepare, expected)

    title = "SSE framing alone on generated streams, microseconds an event:"
    table, ratios = Table(title, ["Stream", *libraries]), {}
    for dialect in ("openai-chat", "anthropic", "gemini"):
        stream = streams.generated(dialect, [streams.prose(dialect, 2000)])
        expected = [frame.partition(b"data: ")[2].strip().decode() for frame in stream.frames]
        for chunking, size in CHUNKINGS.items():
            chunks, label = stream.chunks(size), f"{dialect}, {chunking}"
            took = race({n: contender(e, chunks, expected) for n, e in libraries.items()}, effort)
            table.rows.append([label, *(figure(t, 1e6 / len(expected)) for t in took.values())])
            ratios[label] = min(took["httpx-sse"], took["assel"]) / took["SSEDecoder"]
    yield table
    yield Target("Faster SSE library / SSEDecoder", ratios, floor=1)


def _imports(effort):
    stream = streams.generated("openai-chat", [streams.Block("text", ["ready"])])
    first_decode = (
        "import sys, tokenwire; "
        "print(list(tokenwire.decode('openai-chat', sys.stdin.buffer.read()))[-1].message.text)"
    )
    programs = {
        "nothing": "print('ready')",
        "`import tokenwire`": "import tokenwire; print('ready')",
        "`import tokenwire`, and a first decode": first_decode,
        "`import openai`": "import openai; print('ready')",
    }
    contenders = {
        name: python("-c", code, expected=b"ready", stdin=stream.body)
        for name, code in programs.items()
    }
    took = race_processes(contenders, effort)
    rows = [[name, figure(seconds, 1e3)] for name, seconds in took.items()]
    yield Table("A new process, with the interpreter's own start:", ["Program", "CPU ms"], rows)
    _, bare, decoding, theirs = took.values()
    yield Target("`import openai` / `import tokenwire`", {"": theirs / bare}, floor=10)
    yield Target("`import openai` / import and a first decode", {"": theirs / decoding}, goal=10)
