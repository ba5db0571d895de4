"""The arguments of every command that takes a file, and the responses that they pick."""

import argparse
import contextlib
import io
import math
import os
import sys
from collections.abc import Callable, Generator, Iterator
from typing import Any

from ..captures import CapturedResponse, read_capture
from ..captures.read import DEFAULT_MAX_BYTES
from ..dialects.registry import dialect_names
from ..model.http import without_query
from .exits import UsageError
from .output.progress import Progress
from .output.terminal import complain, safe_line

_MOST_LISTED = 20


def add_input_arguments(parser: argparse.ArgumentParser, metavar: str = "FILE") -> None:
    """Add `file`, `--dialect`, `--response`, `--status` and `--max-bytes`."""
    parser.add_argument(
        "file",
        metavar=metavar,
        help="a body, capture, curl -i or -v output, raw HTTP, HAR or VCR cassette; - is stdin",
    )
    add_dialect_argument(parser)
    parser.add_argument(
        "--response", type=positive, metavar="N", help="use only the Nth response of the file"
    )
    parser.add_argument(
        "--status",
        dest="body_status",
        type=number(int, "an HTTP status from 200 to 599", 200, 599),
        metavar="CODE",
        help="the HTTP status that a bare body came with, which helps to classify an error; "
        "with it, plain text is read as a body too (default: 200)",
    )
    parser.add_argument(
        "--max-bytes",
        type=positive,
        default=DEFAULT_MAX_BYTES,
        metavar="N",
        help=f"the most to decompress or load whole (default: {DEFAULT_MAX_BYTES >> 20} MiB)",
    )


def add_dialect_argument(parser: argparse.ArgumentParser, default: str = "detected") -> None:
    names = dialect_names()
    parser.add_argument(
        "--dialect",
        choices=names,
        metavar="D",
        help=f"the protocol: {', '.join(names)} (default: {default})",
    )


def number(
    kind: type[int | float], wanted: str, least: float, most: float = sys.float_info.max
) -> Callable[[str], float]:
    """An argparse type for a number in a range. `wanted` describes it to someone who missed."""

    def parse(text: str) -> float:
        with contextlib.suppress(ValueError):
            # `int` alone would also take signs, spaces and underscores.
            if (kind is float or text.isdecimal()) and least <= kind(text) <= most:
                return kind(text)
        raise argparse.ArgumentTypeError(f"{text!r} is not {wanted}")

    return parse


positive = number(int, "a whole number from 1 up", 1)
above_zero = number(float, "a number above 0", math.nextafter(0, 1))


def standard_input() -> Any:
    if sys.stdin is None:
        raise UsageError("standard input is closed")
    return sys.stdin.buffer


def is_live(args: argparse.Namespace) -> bool:
    """Whether reading more of the input may mean waiting for it."""
    return not (standard_input().seekable() if args.file == "-" else os.path.isfile(args.file))


class Watched:
    """A file that moves a progress bar, and shows what was printed before it waits for more."""

    def __init__(self, file: io.BufferedIOBase, progress: Progress | None) -> None:
        self._file = file
        self._progress = progress
        self._done = 0
        if progress is not None:
            with contextlib.suppress(OSError):
                progress.total = os.fstat(file.fileno()).st_size

    def read(self, size: int) -> bytes:
        sys.stdout.flush()
        data = self._file.read1(size)
        if self._progress is not None:
            self._done += len(data)
            self._progress.update(self._done)
        return data


def responses(
    args: argparse.Namespace, progress: Progress | None = None
) -> Generator[CapturedResponse, None, None]:
    """Each response that the arguments pick, lazily. There is at least one."""
    count = 0
    with contextlib.ExitStack() as stack:
        file = standard_input() if args.file == "-" else stack.enter_context(open(args.file, "rb"))
        watched = Watched(file, progress)
        for response in read_capture(
            watched, dialect=args.dialect, status=args.body_status, max_bytes=args.max_bytes
        ):
            count += 1
            if args.response not in (None, count):
                response.skip()
                continue
            yield response
            if args.response or response.format == "body":
                response.keep()
                return
    if not count:
        raise UsageError("the capture has no response in it")
    if args.response:
        raise UsageError(f"there is no response {args.response}: the file has {count}")


@contextlib.contextmanager
def one_response(
    args: argparse.Namespace, progress: Progress | None = None
) -> Iterator[CapturedResponse]:
    """The only response, or the one picked. Read its body inside the `with`."""
    must_be_alone = args.response is None
    if must_be_alone and args.file != "-" and os.path.isfile(args.file):
        _refuse_several(args)
        must_be_alone = False
    with contextlib.closing(responses(args, progress)) as found:
        yield next(found)
        if must_be_alone and next(found, None) is not None:
            complain("only the first response was used: pick another with --response N")


def _refuse_several(args: argparse.Namespace) -> None:
    lines = []
    for response in responses(args):
        response.skip()
        lines.append(f"  {response.number}  {describe(response)}")
    if len(lines) > 1:
        shown = lines[:_MOST_LISTED] + ["  ..."] * (len(lines) > _MOST_LISTED)
        advice = f"the file has {len(lines)} responses: pick one with --response N"
        raise UsageError("\n".join([advice, *shown]))


def describe(response: CapturedResponse) -> str:
    """A response's status and request, on one safe line."""
    words = [f"HTTP {response.status}" if response.status else "no response"]
    request = response.request
    if request is not None and request.url:
        scheme, slashes, rest = without_query(request.url).partition("//")
        host, slash, path = rest.partition("/")
        words.append(f"{request.method} {scheme}{slashes}{host.rpartition('@')[2]}{slash}{path}")
    if response.attempt > 1:
        words.append(f"attempt {response.attempt}")
    return safe_line(", ".join(words))
