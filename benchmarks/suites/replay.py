"""What recording adds to an SDK's call, and what replay costs as a capture grows.

The openai SDK reads generated streams with and without recording to a file: from a loopback server
that paces its events, and from a mock transport, where the SDK is at its cheapest. Replay answers a
plain httpx client from a file of distinct calls of 1 KB, which are asked for from its end. The peer
is vcrpy, on which pytest-recording runs, set to match on the body too. When it records, it reads a
whole reply before the SDK sees any of it, and keeps neither chunks nor times.
"""

import contextlib
import functools
import json
import tempfile
import time
from pathlib import Path

import httpx
import httpx2
import openai
import vcr
import vcr.serializers.yamlserializer

from tokenwire import HTTPRequest
from tokenwire.captures import (
    CaptureWriter,
    UnmatchedRequest,
    read_capture,
    record_transport,
    replay_transport,
)

from .. import sdks, streams
from ..processes import started
from ..report import LINEAR, Table, Target, figure, times
from ..timing import Contender, check, plain, race

PACKAGES = ("openai", "httpx", "vcrpy")
URL = f"{sdks.URL}/v1/chat/completions"
KEY = "sk-dummy-" + "k3Y" * 14
"""Shaped like a real one, so that the recorder has to look for it in the reply."""
ASKED = 20
"""How many of a capture's calls are replayed in one sample."""


def sdk_reader(url, transport):
    """A function that streams one reply through the openai SDK, and returns its text."""
    http = httpx2.Client(transport=transport)
    client = openai.OpenAI(api_key=KEY, base_url=url, http_client=http)

    def read():
        chunks = client.chat.completions.create(model="m", messages=messages(0), stream=True)
        return "".join(chunk.choices[0].delta.content or "" for chunk in chunks if chunk.choices)

    return read


@contextlib.contextmanager
def mocked(stream, folder):
    """A URL and a transport that cost nothing, which leaves the SDK at its cheapest."""
    headers = {"content-type": "text/event-stream"}
    yield (
        sdks.URL,
        httpx2.MockTransport(
            lambda request: httpx2.Response(200, headers=headers, content=iter(stream.frames))
        ),
    )


@contextlib.contextmanager
def served(stream, folder, delay):
    """A URL and a transport for another process, which waits `delay` seconds before each event."""
    (folder / "reply.sse").write_bytes(stream.body)
    command = ["-m", "tokenwire", "serve", folder / "reply.sse", f"--delay={delay}"]
    with started(*command) as server, httpx2.HTTPTransport() as transport:
        yield server.stdout.readline().decode().strip(), transport


def recording(source, deltas, folder, effort):
    """The seconds of one call: alone, recorded by us, and recorded by vcrpy."""
    stream = streams.generated("openai-chat", [streams.prose("openai-chat", deltas)])
    with source(stream, folder) as (url, transport), CaptureWriter(folder / "call.jsonl") as writer:
        alone = sdk_reader(url, transport)

        def with_vcrpy():
            # It writes its file on leaving, so that is part of recording.
            (folder / "call.yaml").unlink(missing_ok=True)
            with vcr.use_cassette(folder / "call.yaml"):
                return alone()

        works = [alone, sdk_reader(url, record_transport(writer, transport)), with_vcrpy]
        contenders = {n: plain(work, stream.content[0]) for n, work in enumerate(works)}
        took = race(contenders, effort).values()
    check("the capture", next(read_capture(folder / "call.jsonl")).body, stream.body)
    return took


def messages(number):
    """About 1 KB, with what differs from call to call at the end."""
    return [
        {"role": "system", "content": "".join(streams.words(200))},
        {"role": "user", "content": f"This is question {number}."},
    ]


def body(number):
    return json.dumps({"model": "m", "messages": messages(number)})


def write_files(calls, folder):
    """A capture and a cassette with the same calls. Each answer is its question's number."""
    headers = {"content-type": "application/json"}
    interactions = []
    with CaptureWriter(folder / "calls.jsonl") as writer:
        for number in range(calls):
            question, answer = body(number), json.dumps({"answer": number})
            request = HTTPRequest("POST", URL, headers, question.encode())
            attempt = writer.attempt(request, "openai-chat", "openai", 1, 0)
            attempt.response(200, headers, 0)
            attempt.data(answer.encode(), 0)
            attempt.end("end", "", 0)
            listed = {"content-type": ["application/json"]}
            sent = {"method": "POST", "uri": URL, "headers": listed, "body": question}
            status = {"code": 200, "message": "OK"}
            got = {"status": status, "headers": listed, "body": {"string": answer}}
            interactions.append({"request": sent, "response": got})
    cassette = vcr.serializers.yamlserializer.serialize(
        {"version": 1, "interactions": interactions}
    )
    (folder / "calls.yaml").write_text(cassette)


def asker(client, numbers):
    bodies = [body(number) for number in numbers]
    headers = {"content-type": "application/json"}
    return lambda: [client.post(URL, content=b, headers=headers).json()["answer"] for b in bodies]


def ours(calls, folder, effort):
    """The seconds to load the capture, to replay one call, and to explain one with no match."""
    start = time.process_time()
    client = httpx.Client(transport=replay_transport(folder / "calls.jsonl", repeat=True))
    load = time.process_time() - start
    numbers = list(range(calls - 1, calls - 1 - ASKED, -1))

    def miss():
        with contextlib.suppress(UnmatchedRequest):
            return asker(client, [-1])()
        return "refused"

    contenders = {"hit": plain(asker(client, numbers), numbers), "miss": plain(miss, "refused")}
    took = race(contenders, effort)
    return load, took["hit"] / ASKED, took["miss"]


def theirs(calls, folder, effort):
    """The seconds for vcrpy to load the cassette, and to replay one call."""
    options = {"match_on": ["method", "path", "body"], "allow_playback_repeats": True}
    start = time.process_time()
    with vcr.use_cassette(folder / "calls.yaml", record_mode="none", **options):
        load = time.process_time() - start
        client = httpx.Client(transport=httpx.MockTransport(None))
        contender = Contender(lambda: asker(client, [calls - 1]), [calls - 1])
        return load, race({"vcrpy": contender}, effort)["vcrpy"]


def run(effort):
    header = ["Source", "Deltas", "SDK alone", "with tokenwire", "ratio", "with vcrpy", "ratio"]
    table = Table("CPU milliseconds of one call:", header)
    sources = {
        "200 events a second": (functools.partial(served, delay=0.005), (20, 200)),
        "a mock transport": (mocked, (20, 2000)),
    }
    for name, (source, sizes) in sources.items():
        added = {}
        for deltas in sizes:
            with tempfile.TemporaryDirectory() as folder:
                alone, recorded, peer = recording(source, deltas, Path(folder), effort)
            added[f"{deltas:,} deltas"] = recorded / alone
            cells = [figure(alone, 1e3), figure(recorded, 1e3), times(recorded / alone)]
            table.rows.append([name, f"{deltas:,}", *cells, figure(peer, 1e3), times(peer / alone)])
        yield Target(f"The SDK's CPU, recorded / alone: {name}", added, floor=1.1, at_most=True)
    yield table

    header = ["Calls", "load", "a call", "no match", "vcrpy: load", "vcrpy: a call"]
    table, hits = Table("CPU milliseconds to replay, with the client's own work:", header), {}
    for calls in (100, 10_000):
        with tempfile.TemporaryDirectory() as folder:
            write_files(calls, Path(folder))
            took = [*ours(calls, Path(folder), effort), *theirs(calls, Path(folder), effort)]
        hits[calls] = took[1]
        table.rows.append([f"{calls:,}", *(figure(seconds, 1e3) for seconds in took)])
    yield table
    growth = {"": hits[10_000] / hits[100]}
    yield Target("A replayed call among 10,000 / among 100", growth, floor=LINEAR, at_most=True)
