"""Contenders that are whole Python processes."""

import contextlib
import functools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import attrs

from .timing import children_time, plain, race

ROOT = Path(__file__).parent.parent
KEY_VARIABLE = "BENCHMARK_DUMMY_KEY"


@functools.cache
def _bytecode_folder():
    return tempfile.TemporaryDirectory(prefix="tokenwire-bench-")


def environment():
    """Bytecode is cached whatever the caller's settings, so no import pays for compiling twice."""
    return os.environ | {
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONUNBUFFERED": "",
        KEY_VARIABLE: "dummy",
        "PYTHONPYCACHEPREFIX": _bytecode_folder().name,
    }


def run_python(*arguments, stdin=b"", timeout=120):
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(
        command, input=stdin, capture_output=True, cwd=ROOT, env=environment(), timeout=timeout
    )
    if done.returncode:
        raise RuntimeError(f"{command} failed: {done.stderr.decode(errors='replace')[-2000:]}")
    return done.stdout


@contextlib.contextmanager
def started(*arguments):
    """A process that runs until the block ends, with its output and errors in one pipe."""
    command = [sys.executable, *map(str, arguments)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=ROOT, env=environment(), **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def load_server(deltas, interval):
    """Gives its port."""
    with started("-m", "benchmarks.load.server", deltas, interval) as process:
        yield int(process.stdout.readline())


def python(*arguments, expected, read=bytes.strip, stdin=b""):
    """`read` gets what the process printed."""
    return plain(lambda: run_python(*arguments, stdin=stdin), expected, read=read)


def race_processes(contenders, effort):
    return race(contenders, attrs.evolve(effort, budget=effort.budget * 4), children_time)
