"""`tokenwire fuzz`."""

import argparse
import itertools
import math
import os
import shlex
import time
from collections.abc import Iterator, Sequence

from ..captures import CapturedResponse, CaptureWriter, Chunk, Ending
from ..captures.response import FALLBACK_DIALECT, ChunkSource
from ..testing.checks.judge import Judge, Mistake
from ..testing.checks.kinds import TITLES, Selection
from ..testing.checks.report import Finding, save
from ..testing.checks.repro import command_repro
from ..testing.checks.search import Search, Subject
from ..testing.checks.shrink import OutOfTime
from ..testing.checks.trials import Outcome, Trial
from ..testing.layout import Layout
from .exits import Exit, UsageError
from .inputs import above_zero, add_input_arguments, one_response, positive, responses
from .output.progress import Progress
from .output.terminal import duration, safe_line

_LEAST_SHRINK_SECONDS = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s CAPTURE [options] -- COMMAND [ARGUMENT ...]"
    add_input_arguments(parser, "CAPTURE")
    # Unlike "+", this keeps a `--` among the command's own arguments.
    parser.add_argument(
        "command",
        nargs=argparse.PARSER,
        metavar="COMMAND",
        help="the program to check, which reads a body on stdin",
    )
    parser.add_argument(
        "--seconds",
        type=above_zero,
        default=30,
        metavar="S",
        help="how long to search, even after a finding; shrinking may take as long again, "
        f"or {_LEAST_SHRINK_SECONDS} seconds (default: 30)",
    )
    parser.add_argument(
        "--trials",
        type=positive,
        metavar="N",
        help="stop after this many; with enough --seconds, a run is the same on any machine",
    )
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="picks other splits and cuts (default: 0)"
    )
    parser.add_argument(
        "--timeout",
        type=above_zero,
        default=10,
        metavar="S",
        help="how long the command may take over a chunk, or to exit (default: 10)",
    )
    parser.add_argument(
        "--save",
        default="tokenwire-failure.jsonl",
        metavar="PATH",
        help="where to save the failing inputs, as a capture with a response for each finding, "
        "which decode and serve read too (default: %(default)s)",
    )
    parser.add_argument(
        "--replay",
        action="store_true",
        help="try only the chunks of each of the capture's responses, as for saved failures",
    )
    parser.add_argument(
        "--kinds",
        type=_names,
        action="extend",
        metavar="K,K",
        help=f"look only for these, and for whole: {', '.join(TITLES)}",
    )
    parser.add_argument(
        "--accept",
        type=_names,
        action="extend",
        default=[],
        metavar="K,K",
        help="known kinds of finding, which do not fail the check",
    )
    parser.add_argument(
        "--json", action="store_true", help="print the report as JSON, in place of the text"
    )
    parser.add_argument("--junit", metavar="PATH", help="also write the report as JUnit XML")
    parser.epilog = (
        "It fails if a cut makes the command exit with 0, a split changes its stdout, or it hangs. "
        "Each chunk is written only when the last has been read, so the command really sees the "
        "splits. That needs Linux, macOS or WSL.\n\n"
        "exit status: 0 passed, 1 failed, 2 could not check, as when the capture is not whole or "
        "two runs on the same input differ"
    )


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def run(args: argparse.Namespace) -> int:
    if os.name != "posix":
        raise UsageError("fuzz needs the pipes of Linux, macOS or WSL")
    command = args.command[1:] if args.command[0] == "--" else args.command
    program = _Program(command, args.timeout)
    try:
        search = Search(shlex.join(command), Selection(args.kinds, args.accept), args.seed)
    except ValueError as unknown:
        raise UsageError(str(unknown)) from None
    saved_at = None
    if args.replay:
        _replay(search, program, args)
        report = search.report()
    else:
        dialect = _fuzz(search, program, args)
        report = search.report()
        if report.failures:
            saved_at = _save_inputs(report.failures, dialect, args)
    print(report.as_json() if args.json else report.as_text())
    if saved_at is not None and not args.json:
        again = shlex.join(["tokenwire", "fuzz", "--replay", saved_at, "--", *command])
        print("\n" + safe_line(f"to try these inputs again: {again}"))
    if args.junit:
        save(_not_the_capture(args.junit, args), report.as_junit())
    return Exit.CHECK_FAILED if report.failures else Exit.COMPLETE


class _Program:
    """The command under test."""

    def __init__(self, command: Sequence[str], timeout: float) -> None:
        self.deadline = math.inf
        self._command = command
        self._timeout = timeout

    def subject(self, response: CapturedResponse) -> tuple[Subject, list[bytes]]:
        """The command with a response to try it on, and that response's own chunks."""
        chunks = [chunk.data for chunk in response.chunks]
        if not 200 <= (response.status or 0) < 300:
            raise UsageError("fuzz needs a whole response, and this one is an HTTP failure")
        layout = Layout(response.dialect or FALLBACK_DIALECT, b"".join(chunks))
        judge = Judge(layout.dialect, self._attempt)
        return Subject(response.number, layout, judge, self._repro), chunks

    def _attempt(self, trial: Trial) -> Outcome:
        from ..testing.checks.command import run_command  # Windows cannot import it

        if time.monotonic() > self.deadline:
            raise OutOfTime
        return run_command(self._command, trial.chunks, self._timeout)

    def _repro(self, mistake: Mistake) -> str:
        return command_repro(self._command, mistake.trial.chunks)


def _fuzz(search: Search, program: _Program, args: argparse.Namespace) -> str:
    """Search, and shrink what is found. Returns the capture's dialect."""
    with one_response(args) as response:
        subject, _ = program.subject(response)
    if subject.layout.error is not None:
        raise UsageError(f"fuzz needs a whole response to split and cut: {subject.layout.error}")
    if _try_whole(search, subject):
        search.try_each(subject, _while_time_lasts(search, subject, args))
        program.deadline = time.monotonic() + max(args.seconds, _LEAST_SHRINK_SECONDS)
        search.shrink()
    return subject.layout.dialect


def _while_time_lasts(
    search: Search, subject: Subject, args: argparse.Namespace
) -> Iterator[Trial]:
    start = time.monotonic()
    with Progress(args.seconds, unit=duration) as bar:
        for count, trial in enumerate(search.trials_for(subject, args.trials), 1):
            yield trial
            spent = time.monotonic() - start
            bar.update(spent, f"splits: {search.splits:,}, cuts: {search.cuts:,}")
            if spent > args.seconds and count >= 2:  # a pass always stands for a cut and a split
                return


def _replay(search: Search, program: _Program, args: argparse.Namespace) -> None:
    for response in responses(args):
        subject, chunks = program.subject(response)
        body = subject.layout.body
        splits = tuple(itertools.accumulate(map(len, chunks)))
        if subject.layout.error is not None:
            search.try_each(subject, [Trial(body, splits, cut=len(body))])
        elif _try_whole(search, subject):
            search.try_each(subject, [Trial(body, splits)])


def _try_whole(search: Search, subject: Subject) -> bool:
    try:
        return search.try_whole(subject)
    except ValueError as unsteady:
        raise UsageError(str(unsteady)) from None


def _save_inputs(findings: Sequence[Finding], dialect: str, args: argparse.Namespace) -> str:
    """Write a capture with a response for each finding, and return its path."""

    def body(finding: Finding) -> ChunkSource:
        yield from map(Chunk, finding.chunks)
        return Ending()

    path = _not_the_capture(args.save, args)
    with CaptureWriter(path) as writer:
        for finding in findings:
            writer.add(CapturedResponse(body(finding), "capture", dialect=dialect))
    return os.path.join(".", path) if path.startswith("-") else path


def _not_the_capture(path: str, args: argparse.Namespace) -> str:
    """The path, changed if writing to it would overwrite the input."""
    while os.path.exists(path) and os.path.exists(args.file) and os.path.samefile(path, args.file):
        path += ".new"
    return path
