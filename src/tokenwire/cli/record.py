"""`tokenwire record`."""

import argparse
import os
import re
import stat
import sys
import time
from collections.abc import Callable
from typing import Any, BinaryIO

from ..captures import read_capture
from ..captures.write import CaptureWriter
from .exits import Exit, UsageError
from .inputs import Watched, add_dialect_argument, standard_input
from .output.progress import Progress
from .output.terminal import safe_json, safe_line

_names_a_key = re.compile(r"(?:^|_)(?:KEY|TOKEN|SECRET|PASSWORD|BEARER)(?:_|$)").search
_SHORTEST_KEY = 16


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "output", nargs="?", default="-", metavar="CAPTURE", help="where to write (default: stdout)"
    )
    add_dialect_argument(parser, default="detected when it is read")
    parser.epilog = (
        "It reads stdin. With -i, curl passes on the status and headers too:\n\n"
        "  curl -siN URL -d @request.json | tokenwire record reply.jsonl\n\n"
        "It also converts any other kind of capture, and removes its credentials.\n\n"
        "A pipe does not show the request, so times count from when this command starts. To catch "
        "an echoed key, it covers the value of each environment variable that is named like one, "
        f"such as OPENAI_API_KEY, if that has {_SHORTEST_KEY} characters or more.\n\n"
        "It exits with 0 once the input is saved, whatever the response says."
    )


def run(args: argparse.Namespace) -> int:
    source = standard_input()
    if source.isatty():
        raise UsageError("pipe a response in: curl -siN URL ... | tokenwire record reply.jsonl")
    found = _regular_file(source)
    to_stdout = args.output == "-"
    if found and not to_stdout and os.path.exists(args.output):
        if os.path.samestat(found, os.stat(args.output)):
            raise UsageError("the capture would overwrite its own input")
    with Progress(None, enabled=not (to_stdout and sys.stdout.isatty())) as bar:
        clock = None if found else _stopwatch()
        if not source.peek(1):
            raise UsageError("nothing came on standard input")
        responses = read_capture(Watched(source, bar), dialect=args.dialect, clock=clock)
        # Look at the input first, so that a mistake does not cost an existing file.
        response = next(responses, None)
        count = 0
        target: Any = _StandardOutput() if to_stdout else args.output
        with CaptureWriter(target, secrets=_keys_in_environment()) as writer:
            while response is not None:
                writer.add(response)
                count += 1
                response = next(responses, None)
    if not to_stdout:
        saved = f"saved {count} response{'s' * (count != 1)} in {args.output}"
        print(safe_line(saved), file=sys.stderr)
    return Exit.COMPLETE


def _keys_in_environment() -> list[str]:
    """A pipe does not show the request, but the key that curl sent most likely came from here."""
    values = (value.strip() for name, value in os.environ.items() if _names_a_key(name))
    return [value for value in values if len(value) >= _SHORTEST_KEY]


class _StandardOutput:
    def write(self, record: bytes) -> None:
        sys.stdout.buffer.write(safe_json(record))

    def flush(self) -> None:
        sys.stdout.flush()


def _regular_file(source: BinaryIO) -> os.stat_result | None:
    """How fast a file on disk is read says nothing about the response, so it gets no times."""
    try:
        found = os.fstat(source.fileno())
    except OSError:
        return None
    return found if stat.S_ISREG(found.st_mode) else None


def _stopwatch() -> Callable[[], float]:
    start = time.monotonic()
    return lambda: time.monotonic() - start
