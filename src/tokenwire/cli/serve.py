"""`tokenwire serve`."""

import argparse
import functools
import itertools
import math
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from typing import Any

import attrs
import msgspec

from ..captures.matching import Matcher, UnmatchedRequest
from ..captures.response import FALLBACK_DIALECT
from ..model.errors import FormatError
from ..model.http import without_query
from ..testing.fake import faults
from ..testing.fake.faults import ErrorStatus, Fault, KeepAlives, NoResponse, Stall
from ..testing.fake.provider import FakeProvider, ScriptEntry
from ..testing.fake.replies import Entry, reply_of
from ..testing.fake.server import ReceivedRequest
from .exits import Exit, UsageError
from .inputs import above_zero, add_input_arguments, number, responses
from .output.terminal import safe_line

FAULTS: dict[str, type[Fault]] = {
    "cut": faults.Cut,
    "stall": Stall,
    "keep-alives": KeepAlives,
    "corrupt": faults.Corrupt,
    "error": faults.ErrorEvent,
    "status": ErrorStatus,
    "no-response": NoResponse,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_arguments(parser, "CAPTURE")
    parser.add_argument(
        "--host",
        default="127.0.0.1",
        help="the address to listen on; no key is asked for (default: %(default)s)",
    )
    port = number(int, "a port", 0, 65535)
    parser.add_argument(
        "--port", type=port, default=0, help="the port to listen on (default: any free one)"
    )
    pace = parser.add_mutually_exclusive_group()
    pace.add_argument(
        "--speed", type=above_zero, default=1, metavar="X", help="play at X times the recorded pace"
    )
    pace.add_argument(
        "--flat-out", dest="speed", action="store_const", const=math.inf, help="never wait"
    )
    pace.add_argument(
        "--delay",
        type=above_zero,
        metavar="S",
        help="send one frame every S seconds, as for a file with no times",
    )
    parser.add_argument(
        "--ignore",
        action="append",
        default=[],
        metavar="FIELD",
        help="a field of the request that may differ, such as model or messages.*.id; "
        "it may be repeated",
    )
    parser.add_argument(
        "--in-order", action="store_true", help="give the next response, whatever the request"
    )
    add_fault_argument(parser)
    parser.add_argument(
        "--run",
        dest="client",
        metavar="COMMAND",
        help="run a shell command with TOKENWIRE_URL set, then stop and exit as it did, "
        "or with 1 if it passed although a request had no match",
    )
    parser.epilog = (
        "It prints its URL, and serves the recorded status, headers, chunks, pace and ending "
        "until Ctrl-C.\n\n"
        "Each POST gets the response that was recorded for it, as often as it is sent. Its path "
        "may lack the start of the recorded one, such as /v1. A request with no match gets a 400 "
        "that shows how it differs from the nearest, and that is printed too. If the file holds "
        "no requests, its responses are served in turn, round and round.\n\n"
        "A fault's settings are those of its class in tokenwire.testing. A response that a "
        "fault spoilt is served again. Examples:\n\n"
        "  --fault cut:byte=500,how=reset\n"
        "  --fault stall:30,event=2\n"
        "  --fault error:rate_limited\n"
        "  --fault no-response:null                         hangs\n"
        "  --fault status:429,retry_after=1 --fault none    refuses every other request"
    )


def add_fault_argument(parser: argparse.ArgumentParser) -> None:
    """Add `--fault`, which gives `faults`: a list of faults and `None`s, or `None`."""
    parser.add_argument(
        "--fault",
        dest="faults",
        type=parse_fault,
        action="append",
        metavar="F",
        help=f"{', '.join(FAULTS)} or none, with any settings after a colon; "
        "several take turns, one a request",
    )


def parse_fault(text: str) -> Fault | None:
    """A fault from `name:setting=value,...`. Its first positional setting needs no name."""
    name, _, settings = text.partition(":")
    if text == "none":
        return None
    if name not in FAULTS:
        raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(FAULTS)} or none")
    fields = attrs.fields_dict(FAULTS[name])
    unnamed = next((key for key, field in fields.items() if not field.kw_only), "")
    values: dict[str, Any] = {}
    for setting in filter(None, settings.split(",")):
        key, equals, value = setting.partition("=")
        key, value = (key.replace("-", "_"), value) if equals else (unnamed, key)
        if key not in fields:
            raise argparse.ArgumentTypeError(f"{name} takes {'=, '.join(fields)}=, not {setting!r}")
        values[key] = os.fsencode(value) if key == "data" else value
    try:
        return msgspec.convert(values, FAULTS[name], strict=False)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"{name}: {error.args[0]}") from None


def run(args: argparse.Namespace) -> int:
    # The server answers nothing but POST, so in order it must not count on anything else.
    saved = (r for r in responses(args) if r.request is None or r.request.method == "POST")
    matcher = Matcher(saved, ignore=args.ignore, in_order=args.in_order, repeat=True, any_base=True)
    answers = _Answers(matcher, args)
    dialect = next(filter(None, (each.dialect for each in matcher.responses)), FALLBACK_DIALECT)
    fake = FakeProvider(dialect, host=args.host, port=args.port)
    fake.add(_script(fake, answers))
    try:
        fake.start()
    except OSError as error:
        raise UsageError(f"cannot listen on {args.host}:{args.port}: {error.strerror}") from None
    with fake:
        if args.client is not None:
            status = subprocess.call(
                args.client, shell=True, env=os.environ | {"TOKENWIRE_URL": fake.url}
            )
            if status == 0 and answers.has_refused:  # the command has swallowed the error
                return Exit.CHECK_FAILED
            return status if status >= 0 else 128 - status
        print(fake.url, flush=True)
        count = len(matcher.responses)
        what = f"{count} {dialect} response{'s' * (count != 1)}"
        print(f"serving {what}; Ctrl-C stops", file=sys.stderr)
        threading.Event().wait()
    return Exit.COMPLETE


class _Answers:
    """Finds each request's response, gives it the next fault, and logs what it did."""

    def __init__(self, matcher: Matcher, args: argparse.Namespace) -> None:
        self.has_refused = False
        self._matcher = matcher
        self._reply_of = functools.cache(lambda each: reply_of(each, args.speed, args.delay))
        self._faults = itertools.cycle(args.faults or [None])
        self._lock = threading.Lock()

    def __call__(self, request: ReceivedRequest) -> Entry:
        with self._lock:
            try:
                response = self._matcher.take(request.as_sent())
            except (UnmatchedRequest, FormatError) as error:
                self.has_refused = True
                print(*map(safe_line, str(error).splitlines()), sep="\n", file=sys.stderr)
                return ErrorStatus(400, message=str(error))  # which no client retries
            fault = next(self._faults)
            only_delays = isinstance(fault, Stall | KeepAlives) and fault.seconds is not None
            if fault is not None and not only_delays:
                self._matcher.put_back(response)
            note = f"POST {without_query(request.path)}: response {response.number}"
            print(safe_line(f"{note}, {fault}" if fault else note), file=sys.stderr)
        reply = self._reply_of(response)
        return attrs.evolve(reply, fault=reply.fault or fault)


def _script(fake: FakeProvider, answers: _Answers) -> Iterator[ScriptEntry]:
    while True:
        fake.requests.clear()  # nobody reads them, and the server may run for days
        yield answers
