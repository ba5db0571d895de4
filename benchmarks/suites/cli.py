"""Each command's start-up and throughput, and reading each form of capture.

Each command is a new process with cached bytecode, on a generated `openai-chat` stream, and prints
to a pipe. The ten-delta column is its start-up. `chat` reads from a loopback server, `serve`
answers one request, and `fuzz` runs `cat`, whose time is included.
"""

import collections
import io
import json
import re
import tempfile
from pathlib import Path

import httpx

from tokenwire.captures import read_capture

from .. import files, readers
from ..load import plan
from ..processes import KEY_VARIABLE, load_server, python, race_processes, started
from ..report import LINEAR, Table, Target, figure, times
from ..timing import plain, race

PACKAGES = ("h11", "PyYAML")


def text_in(file):
    response = next(read_capture(io.BytesIO(file)))
    return collections.deque(response.replay(), maxlen=1)[0].message.text


def _text_of_events(printed):
    events = map(json.loads, printed.splitlines())
    return "".join(event["text"] for event in events if event["type"] == "TextDelta")


def _text_of_trace(printed):
    return "".join(map(json.loads, re.findall(rb'TextDelta +\[0\] (".*")', printed)))


def _served(path):
    with started("-m", "tokenwire", "serve", path, "--flat-out") as process:
        return httpx.post(process.stdout.readline().decode().strip(), trust_env=False).content


def commands(stream, path, url):
    """Each command, reading `stream` from a file, a pipe or a server."""
    text = stream.deltas

    def command(*arguments, read, expected=text, stdin=b""):
        return python("-m", "tokenwire", *arguments, expected=expected, read=read, stdin=stdin)

    def shown(*arguments):
        return command(*arguments, read=lambda out: text.strip() in out.decode(), expected=True)

    server = ("--base-url", url, "--dialect", "openai-chat", "--api-key-env", KEY_VARIABLE)
    return {
        "decode": shown("decode", path),
        "decode --json": command("decode", path, "--json", read=lambda o: json.loads(o)["text"]),
        "decode --events": command("decode", path, "--events", read=_text_of_events),
        "decode --trace": command("decode", path, "--trace", read=_text_of_trace),
        "translate": command(
            *("translate", path, "--to", "anthropic"),
            read=lambda out: readers.with_decoder("anthropic", [out]).text,
        ),
        "record": command("record", read=text_in, stdin=stream.body),
        "chat": shown("chat", "openai/gpt-4o", "Hi", *server),
        "serve": plain(lambda: _served(path), stream.body),
        "fuzz --replay": command(
            *("fuzz", path, "--replay", "--", "cat"), read=lambda out: out[:6], expected=b"passed"
        ),
    }


def _commands(effort):
    sizes = (10, *((2_000, 20_000) if effort.quick else (10_000, 100_000)))
    took = collections.defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "reply.sse")
        for deltas in sizes:
            stream = plan.reply(deltas)
            path.write_bytes(stream.body)
            with load_server(deltas, 0) as port:
                contenders = commands(stream, path, f"http://{plan.HOST}:{port}/whole/v1")
                for name, seconds in race_processes(contenders, effort).items():
                    took[name].append(seconds)
    header = ["Command", *(f"{size:,} deltas" for size in sizes), "MB/s after start-up"]
    table, growth = Table("CPU milliseconds of the whole process:", header), {}
    for name, (start, usual, larger) in took.items():
        speed = len(stream.body) / 1e6 / (larger - start) if larger > start else None
        cells = [figure(seconds, 1e3) for seconds in (start, usual, larger)]
        table.rows.append([f"`{name}`", *cells, figure(speed)])
        # Work that is under a tenth of the start-up cannot be told from its noise.
        growth[name] = (larger - start) / max(usual - start, start / 10) / 10
    yield table
    yield Target(
        "A command's cost an event after start-up, at 10x", growth, floor=LINEAR, at_most=True
    )


def _captures(effort):
    usual, larger = (plan.reply(deltas * (1 if effort.quick else 2)) for deltas in (1000, 10_000))
    header = ["Form", "µs an event", "at 10x", "growth"]
    table, growth = Table("`read_capture` and `replay`, decoding included:", header), {}
    for form, save in files.FORMS.items():
        contenders = {
            size: plain(lambda file=file: text_in(file), stream.deltas)
            for size, stream in (("usual", usual), ("larger", larger))
            for file in [save(stream)]
        }
        took = race(contenders, effort)
        each = took["usual"] / len(usual.frames), took["larger"] / len(larger.frames)
        growth[form] = each[1] / each[0]
        table.rows.append([form, *(figure(cost, 1e6) for cost in each), times(growth[form])])
    yield table
    yield Target("A capture's cost an event at 10x", growth, floor=LINEAR, at_most=True)


def run(effort):
    yield from _commands(effort)
    yield from _captures(effort)
