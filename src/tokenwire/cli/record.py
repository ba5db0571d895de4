"""`tokenwire record`."""

import argparse
import os
import re
import stat
import sys
import time
from collections.abc import Callable

from ..captures import read_capture
from ..captures.write import CaptureWriter
from .exits import Exit, UsageError
from .inputs import Watched, add_dialect_argument, standard_input
from .progress import Progress
from .terminal import safe_line

_names_a_key = re.compile(r"(?:^|_)(?:KEY|TOKEN|SECRET|PASSWORD|BEARER)(?:_|$)").search
_SHORTEST_KEY = 16


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "output", nargs="?", default="-", metavar="CAPTURE", help="where to write (default: stdout)"
    )
    add_dialect_argument(parser, default="detected when it is read")
    parser.epilog = "example: curl -siN URL -d @request.json | tokenwire record reply.jsonl"


def run(args: argparse.Namespace) -> int:
    source = standard_input()
    if source.isatty():
        raise UsageError("pipe a response in: curl -siN URL ... | tokenwire record reply.jsonl")
    found = os.fstat(source.fileno())
    is_file = stat.S_ISREG(found.st_mode)
    to_stdout = args.output == "-"
    if not to_stdout and os.path.exists(args.output):
        if is_file and os.path.samestat(found, os.stat(args.output)):
            raise UsageError("the capture would overwrite its own input")
    with Progress(None, enabled=not (to_stdout and sys.stdout.isatty())) as bar:
        clock = None if is_file else _stopwatch()
        responses = read_capture(Watched(source, bar), dialect=args.dialect, clock=clock)
        # Look at the input first, so that a mistake does not cost an existing file.
        response = next(responses, None)
        count = 0
        target = sys.stdout.buffer if to_stdout else args.output
        with CaptureWriter(target, secrets=keys_in_environment()) as writer:
            while response is not None:
                writer.add(response)
                count += 1
                response = next(responses, None)
    if not to_stdout:
        saved = f"saved {count} response{'s' * (count != 1)} in {args.output}"
        print(safe_line(saved), file=sys.stderr)
    return Exit.COMPLETE


def keys_in_environment() -> list[str]:
    """A pipe does not show the request, but the key that curl sent most likely came from here."""
    values = (value.strip() for name, value in os.environ.items() if _names_a_key(name))
    return [value for value in values if len(value) >= _SHORTEST_KEY]


def _stopwatch() -> Callable[[], float]:
    start = time.monotonic()
    return lambda: time.monotonic() - start
