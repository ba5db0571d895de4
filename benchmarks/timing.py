"""Races contenders: CPU time, interleaved, best of several, outputs checked."""

import contextlib
import gc
import math
import os.path
import resource
import signal
import time
from collections.abc import Callable

import attrs

SHORTEST_SAMPLE = 0.002
"""Quicker work is repeated, so that a sample takes this many seconds."""


@attrs.frozen
class Effort:
    quick: bool
    rounds: int
    budget: float
    """A slow contender stops taking rounds after this many seconds, once it has had two."""
    cap: float
    """A run that may be quadratic is stopped after this many seconds."""


FULL = Effort(quick=False, rounds=15, budget=0.25, cap=2.0)
QUICK = Effort(quick=True, rounds=5, budget=0.02, cap=0.4)


@attrs.frozen
class Contender:
    """`prepare()` does the untimed set-up and returns the work.

    `read` turns the work's result into what must equal `expected`. A contender whose timed work
    only drains an iterator has `checked`, a twin of `prepare` that keeps what it reads.
    """

    prepare: Callable[[], Callable[[], object]]
    expected: object
    read: Callable[[object], object] = lambda result: result
    checked: Callable[[], Callable[[], object]] | None = None
    capped: bool = False


def plain(work, expected, **options):
    """A contender with no set-up."""
    return Contender(lambda: work, expected, **options)


class AtLeast(float):
    """The time of a run that was stopped, or a ratio made from one."""


class WrongOutput(Exception):
    pass


class _OutOfTime(BaseException):
    pass


def check(name, found, expected):
    if found != expected:
        found, expected = repr(found), repr(expected)
        start = max(0, len(os.path.commonprefix([found, expected])) - 40)  # noqa: RUF071
        near = slice(start, start + 120)
        raise WrongOutput(f"{name} gave ...{found[near]}..., not ...{expected[near]}...")


def children_time():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@contextlib.contextmanager
def _stopped_after(seconds):
    def stop(*_):
        raise _OutOfTime

    previous = signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def _checked_run(name, contender, effort, clock):
    work = (contender.checked or contender.prepare)()
    start = clock()
    try:
        with _stopped_after(effort.cap if contender.capped else 0):
            result = work()
    except _OutOfTime:
        return AtLeast(clock() - start)
    took = clock() - start
    check(name, contender.read(result), contender.expected)
    return took


def race(contenders, effort, clock=time.process_time):
    """The best time of each contender, in seconds."""
    gc.collect()
    gc.freeze()  # the collector stays on, but nobody pays to scan the other contenders' imports
    first = {name: _checked_run(name, each, effort, clock) for name, each in contenders.items()}
    running = [name for name, took in first.items() if not isinstance(took, AtLeast)]
    samples = {name: [] if contenders[name].checked else [first[name]] for name in running}
    spent = dict.fromkeys(running, 0.0)
    for _ in range(effort.rounds):
        for name in running:
            if len(samples[name]) >= 2 and spent[name] > effort.budget:
                continue
            latest = min([first[name], *samples[name]])
            repeats = min(math.ceil(SHORTEST_SAMPLE / max(latest, 1e-6)), 20)
            began = clock()
            batch = [contenders[name].prepare() for _ in range(repeats)]
            start = clock()
            for work in batch:
                work()
            end = clock()
            samples[name].append((end - start) / repeats)
            spent[name] += end - began
    return first | {name: min(samples[name]) for name in running}


def ratio(theirs, ours):
    return AtLeast(theirs / ours) if isinstance(theirs, AtLeast) else theirs / ours
