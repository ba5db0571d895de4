"""Whole clients over loopback, with the server in another process.

A server in another process sends `openai-chat` streams over loopback, without TLS. Each client runs
in a fresh process, and the best of four rounds counts. One that needs over 30 s is stopped.

The server holds every stream after its first delta until all are open, and again before the end. So
"an event" is the steady cost alone, and the rest is "to open and end". The blocking clients read 32
streams, each in a thread, with a delta every 20 ms. 100 streams get one every 40 ms, and 1,000
every 250 ms. That is slow enough that no client falls behind, which would give it several events in
a read and lower its cost. Memory is the growth of the resident set while all streams are open. The
aiohttp client is the unchecked hand loop, with no retries or stall detection. liter-llm is a client
written in Rust.
"""

import json
import subprocess

from ..load.clients import (
    AIOHTTP,
    ASYNCIO,
    BLOCKING,
    BLOCKING_SDK,
    CLIENTS,
    CONCURRENT,
    LITER,
    SDK,
    THREADED,
)
from ..processes import load_server, run_python
from ..report import Table, Target, figure

PACKAGES = ("openai", "liter-llm", "aiohttp", "httpx", "trio", "httptools", "orjson")
THREADS = 32
LOADS = {THREADS: (100, 0.02), 100: (40, 0.04), 1000: (10, 0.25)}
"""For each number of streams: the deltas in a stream, and the seconds between them.

The pace is one that the slowest client keeps up with. Falling behind would batch its reads.
"""
PATIENCE = 30
EVENT_TARGETS = (
    (BLOCKING_SDK, BLOCKING, 3, 5),
    (SDK, ASYNCIO, 5, None),
    (LITER, ASYNCIO, 2, None),
    (AIOHTTP, ASYNCIO, 0.91, None),  # within 10% of a loop that checks nothing
)


def best_costs(names, rounds, *numbers, pace=(1, 0)):
    """Each client's lowest figures, from a fresh process each round. A slow one is left out."""
    runs = {name: [] for name in names}
    for _ in range(rounds):
        for name in list(runs):
            with load_server(*pace) as port:
                try:
                    printed = run_python(
                        "-m", "benchmarks.load.worker", name, port, *numbers, timeout=PATIENCE
                    )
                    runs[name].append(json.loads(printed))
                except subprocess.TimeoutExpired:
                    del runs[name]
    return {name: {k: min(run[k] for run in done) for k in done[0]} for name, done in runs.items()}


def run(effort):
    header = ["Streams", "Client", "µs an event", "µs to open and end", "KiB a stream"]
    table = Table("Concurrent paced streams, client CPU and memory:", header, labels=2)
    scales = {"event": 1e6, "stream": 1e6, "memory": 1 / 1024}
    loads = {}
    for count, (deltas, interval) in LOADS.items():
        if effort.quick and count > 100:
            continue
        names = THREADED if count == THREADS else CONCURRENT
        rounds = 1 if effort.quick else 4
        costs = best_costs(names, rounds, count, deltas, pace=(deltas, interval))
        for name in names:
            cells = [
                figure(costs[name][key], scale) if name in costs else "stopped"
                for key, scale in scales.items()
            ]
            table.rows.append([f"{count:,}", name, *cells])
        loads[f"{count:,} streams"] = costs
    yield table
    for peer, ours, *bounds in EVENT_TARGETS:
        ratios = {
            load: costs[peer]["event"] / costs[ours]["event"]
            for load, costs in loads.items()
            if {peer, ours} <= costs.keys()
        }
        yield Target(f"{peer} / {ours}: an event", ratios, *bounds)

    costs = best_costs(CLIENTS, 1, 20 if effort.quick else 100)
    rows = [[name, figure(cost["call"], 1e6)] for name, cost in costs.items()]
    yield Table("Ten-delta calls, one after another:", ["Client", "CPU µs a call"], rows)
    ratios = {
        peer: costs[peer]["call"] / costs[ours]["call"]
        for peer, ours, *_ in EVENT_TARGETS
        if {peer, ours} <= costs.keys()
    }
    yield Target("Each of those peers / tokenwire: a short call", ratios, floor=1)
