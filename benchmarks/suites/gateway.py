"""Gateways between paced clients and the load server, each in a process of its own.

The client speaks Anthropic unless the row says otherwise. The figure is the gateway process's CPU
time while all the streams flow, over the number of deltas, and the best of three runs. Each
client's text is checked. The peers are run only if `litellm` (with its `proxy` extra) and
`vllm-router` are on the `PATH`. The bare relay only copies bytes through uvicorn, so it shows
the least that any gateway on that server could cost.
"""

import asyncio
import contextlib
import json
import shutil
import socket
import sys
import tempfile
import time

import aiohttp
import psutil

from tokenwire import decode

from ..load import plan
from ..processes import ROOT, environment, load_server
from ..report import Table, Target, figure
from ..timing import WrongOutput

PACKAGES = ("uvicorn", "uvloop", "httptools")
OURS, OURS_PASSING = "tokenwire proxy", "tokenwire proxy, Chat to Chat"
LITELLM, ROUTER = "litellm's proxy", "vllm-router, Chat to Chat"
BARE = "a bare uvicorn relay, Chat to Chat"
LOADS = {50: (150, 0.06), 1000: (20, 0.25)}
"""For each number of streams: the deltas in a stream, and the seconds between them."""
QUIET_SECONDS = 0.5
SECONDS_TO_START = 120
PEER_SETTINGS = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOG": "ERROR",
    "LITELLM_MASTER_KEY": "sk-dummy",
    "AWS_EC2_METADATA_DISABLED": "true",
}
PATHS = {"anthropic": "/v1/messages", "openai-chat": "/v1/chat/completions"}


def free_port():
    with socket.create_server((plan.HOST, 0)) as listener:
        return listener.getsockname()[1]


def command_for(name, upstream_port, port, folder):
    """The peers are looked for on the PATH, since their dependencies clash with the SDKs'."""
    if name == BARE:
        return [sys.executable, "-m", "benchmarks.load.bare_relay", port, upstream_port]
    upstream = f"http://{plan.HOST}:{upstream_port}"
    address = ["--host", plan.HOST, "--port", port]
    if name == ROUTER:
        metrics = ["--prometheus-host", plan.HOST, "--prometheus-port", free_port()]
        return [
            "vllm-router",
            "--worker-urls",
            upstream,
            "--log-level",
            "error",
            *metrics,
            *address,
        ]
    if name == LITELLM:
        settings = {"model": "hosted_vllm/m", "api_base": f"{upstream}/v1", "api_key": "dummy"}
        with open(f"{folder}/config.yaml", "w") as config:
            json.dump({"model_list": [{"model_name": "m", "litellm_params": settings}]}, config)
        return ["litellm", "--config", config.name, "--telemetry", "False", *address]
    return [sys.executable, "-m", "tokenwire", "proxy", "vllm/m", "--base-url", upstream, *address]


@contextlib.contextmanager
def gateway(name, upstream_port):
    """Gives its process and port, once it listens."""
    port = free_port()
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as log:
        command = command_for(name, upstream_port, port, folder)
        quiet = {"stdout": log, "stderr": log}
        env = environment() | PEER_SETTINGS
        with psutil.Popen(list(map(str, command)), cwd=ROOT, env=env, **quiet) as process:
            try:
                deadline = time.monotonic() + SECONDS_TO_START
                while not is_listening(port):
                    if process.poll() is not None or time.monotonic() > deadline:
                        log.seek(0)
                        raise RuntimeError(f"{name} did not start: {log.read()[-2000:]}")
                    time.sleep(0.1)
                yield process, port
            finally:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((plan.HOST, port)) == 0


async def measure(process, port, upstream_port, dialect, count, deltas, interval):
    """The gateway's CPU for an event while all the streams flow, and its memory for a stream."""
    bodies = [bytearray() for _ in range(count)]
    turns = [{"role": "user", "content": "Hi"}]
    asked = {"model": "m", "max_tokens": 999, "stream": True, "messages": turns}

    async def read(body):
        url = f"http://{plan.HOST}:{port}{PATHS[dialect]}"
        async with session.post(url, json=asked) as response:
            async for chunk in response.content.iter_any():
                body += chunk

    async def until_quiet():
        while True:
            size = sum(map(len, bodies))
            await asyncio.sleep(QUIET_SECONDS)
            if all(bodies) and size == sum(map(len, bodies)):
                return sum(process.cpu_times()[:2]), process.memory_info().rss

    def tell_upstream(path):
        with socket.create_connection((plan.HOST, upstream_port)) as control:
            control.sendall(b"GET %b HTTP/1.1\r\n\r\n" % path)

    connector, key = aiohttp.TCPConnector(limit=0), {"authorization": "Bearer sk-dummy"}
    async with aiohttp.ClientSession(connector=connector, headers=key) as session:
        idle = process.memory_info().rss
        readers = asyncio.gather(*map(read, bodies))
        opened, _ = await asyncio.wait_for(until_quiet(), SECONDS_TO_START)
        tell_upstream(b"/flow")
        await asyncio.sleep(deltas * interval)
        flowed, busy = await until_quiet()
        tell_upstream(b"/end")
        await asyncio.wait_for(readers, SECONDS_TO_START)
    expected = plan.reply(deltas).content[0]
    if any(list(decode(dialect, body))[-1].message.text != expected for body in bodies):
        raise WrongOutput("a gateway changed the text")
    return (flowed - opened) / count / (deltas - 1), (busy - idle) / count


def cost(name, count, deltas, interval):
    dialect = "openai-chat" if name in (ROUTER, OURS_PASSING, BARE) else "anthropic"
    with load_server(deltas, interval) as upstream, gateway(name, upstream) as (process, port):
        return asyncio.run(measure(process, port, upstream, dialect, count, deltas, interval))


def run(effort):
    plan.allow_many_sockets()
    programs = {LITELLM: "litellm", ROUTER: "vllm-router"}
    peers = [name for name, program in programs.items() if shutil.which(program)]
    header = ["Streams", "Gateway", "µs an event", "KiB a stream"]
    table = Table(
        "Paced streams from a Chat upstream, the gateway's CPU and memory:", header, labels=2
    )
    events = {}
    for count, (deltas, interval) in LOADS.items():
        names = [OURS, OURS_PASSING, BARE, *peers] if count == min(LOADS) else [OURS]
        rounds = [
            [cost(name, count, deltas, interval) for name in names]
            for _ in range(1 if effort.quick else 3)
        ]
        for name, runs in zip(names, zip(*rounds, strict=True), strict=True):
            event, memory = min(runs)
            events.setdefault(name, event)
            table.rows.append([f"{count:,}", name, figure(event, 1e6), figure(memory, 1 / 1024)])
    yield table

    def ratio(above, below):
        return {"": events[above] / events[below]} if {above, below} <= events.keys() else {}

    yield Target(f"{LITELLM} / {OURS}", ratio(LITELLM, OURS), 12, 25)
    yield Target(f"{OURS} / {ROUTER}", ratio(OURS, ROUTER), goal=1.5, at_most=True)
