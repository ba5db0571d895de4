"""`tokenwire translate`."""

import argparse
import sys
import time

from ..dialects.registry import dialect_named, dialect_names
from ..encoding.encoder import Encoder
from ..framing.envelopes import AWS_FRAMES
from .exits import UsageError, exit_for
from .inputs import add_input_arguments, one_response
from .output.progress import Progress
from .output.report import failure_line
from .output.terminal import complain, safe_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_arguments(parser)
    names = dialect_names()
    parser.add_argument(
        "--to", required=True, choices=names, metavar="D", help="the dialect to write"
    )
    parser.add_argument(
        "--from", dest="dialect", choices=names, metavar="D", help="the same as --dialect"
    )
    parser.add_argument(
        "--no-stream", dest="stream", action="store_false", help="write one JSON document"
    )
    parser.add_argument("--model", help="replace the model's name")
    parser.epilog = (
        "It writes the body to stdout as the source arrives. A cut or failed source ends in the "
        "target's own error, and the command exits as decode would."
    )


def run(args: argparse.Namespace) -> int:
    on_terminal = sys.stdout.isatty()
    with Progress(None, enabled=not on_terminal) as bar, one_response(args, bar) as response:
        encoder = Encoder(
            args.to,
            stream=args.stream,
            source=response.dialect,
            model=args.model,
            created=int(time.time()),
        )
        is_binary = args.stream and dialect_named(args.to).envelopes[0] is AWS_FRAMES
        if is_binary and on_terminal:
            raise UsageError(f"a {args.to} stream is binary: send it to a file or a pipe")
        for _, events in response.timed_events(response.decoder()):
            data = b"".join(map(encoder.encode, events))
            sys.stdout.buffer.write(data if is_binary else safe_json(data))
        if on_terminal and not data.endswith(b"\n"):
            sys.stdout.buffer.write(b"\n")
    error = encoder.error
    if error is not None:
        complain(failure_line(error))
    return exit_for(error)
