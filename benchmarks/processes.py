"""Contenders that are whole Python processes."""

import subprocess
import sys

import attrs

from .timing import children_time, plain, race


def python(*arguments, expected, read=bytes.strip, stdin=b"", cwd=None):
    """`read` gets what the process printed."""

    def work():
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(command, input=stdin, capture_output=True, cwd=cwd, timeout=120)
        if done.returncode:
            raise RuntimeError(f"{command} failed: {done.stderr.decode(errors='replace')[-2000:]}")
        return done.stdout

    return plain(work, expected, read=read)


def race_processes(contenders, effort):
    return race(contenders, attrs.evolve(effort, budget=effort.budget * 4), children_time)
