"""`tokenwire check`."""

import argparse
import sys
from typing import TYPE_CHECKING, Self

from ..calls.policy import Retry, Timeouts
from ..calls.redaction import is_placeholder
from ..captures.redact import Secrets
from ..conformance.battery import DEFAULT_LONG_PROMPT, DEFAULT_MAX_TOKENS, Battery, Exchange
from ..conformance.probes import Probe
from ..model.errors import LimitError, StreamError
from ..model.http import HTTPRequest
from ..model.message import Message
from .chat import add_provider_arguments, provider_from
from .exits import Exit, exit_for
from .inputs import above_zero, positive
from .output.lines import print_json
from .output.results import ResultTable

if TYPE_CHECKING:
    from ..drivers.blocking import Client

_MAX_BODY_BYTES = 16 << 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_provider_arguments(parser)
    add = parser.add_argument
    add("--json", action="store_true", help="print one JSON object, with every body in full")
    add(
        "--max-tokens",
        type=positive,
        default=DEFAULT_MAX_TOKENS,
        metavar="N",
        help="the limit on each reply; lower it for a slow model that rambles "
        "(default: %(default)s)",
    )
    add(
        "--long-prompt",
        type=positive,
        default=DEFAULT_LONG_PROMPT,
        metavar="WORDS",
        help="the size of the prompt that should not fit in the context; "
        "a paid API bills for it (default: %(default)s)",
    )
    add(
        "--timeout",
        type=above_zero,
        default=300,
        metavar="SECONDS",
        help="the deadline for each request (default: %(default)s)",
    )
    parser.epilog = (
        "With --json, each of the object's checks has name, outcome, form, detail, departures, "
        'status, and the whole request and response bodies. There ok is "pass", and SERVER is '
        '"fault".\n\n'
        "Nothing is retried, except a request whose reused connection closes with no response. If "
        "the first request gets no response, or is refused for its key, its model or a rate "
        "limit, the command stops with that error's status. Once two requests in a row time out "
        "or get no response, the rest are not sent.\n\n"
        "exit status: 0 no fault, 1 the server has a fault, 2 bad arguments; "
        "5, 7 or 8 if a check was blocked by a refusal or a timeout, or no server answered"
    )


def run(args: argparse.Namespace) -> int:
    from ..drivers.blocking import Client  # needs an extra, which --help does not

    battery = Battery(provider_from(args), max_tokens=args.max_tokens, long_prompt=args.long_prompt)
    table = ResultTable(battery.provider, None if args.json else sys.stdout)
    once = Retry(max_retries=0)
    timeouts = Timeouts(first_content=args.timeout, stall=args.timeout, total=args.timeout)
    with Client(battery.provider, retry=once, timeouts=timeouts) as client:
        for probe in battery.probes():
            table.add(battery.skipped(probe) or battery.judge(probe, _send(client, probe)))
    if args.json:
        print_json(table.as_json())
    table.finish()
    return Exit.CHECK_FAILED if table.count("fault") else exit_for(battery.obstacle)


def _send(client: "Client", probe: Probe) -> Exchange:
    seen = _LastAttempt()
    reply: Message | StreamError
    try:
        reply = client.complete(probe.request, stream=probe.stream, record=seen)
    except StreamError as error:
        reply = error
    keys = [key for key in seen.request.secrets() if not is_placeholder(key)]
    spellings = sorted((form.decode() for form in Secrets(keys).forms), key=len, reverse=True)
    return Exchange(seen.request, seen.status, seen.headers, bytes(seen.body), reply, spellings)


class _LastAttempt:
    """A `Recorder` that keeps a call's last attempt in memory."""

    def attempt(self, request: HTTPRequest, *details: object, **more: object) -> Self:
        self.request = request
        self.status: int | None = None
        self.headers: dict[str, str] = {}
        self.body = bytearray()
        return self

    def response(self, status: int, headers: dict[str, str], now: float) -> None:
        self.status, self.headers = status, headers

    def data(self, chunk: bytes, now: float) -> None:
        if len(self.body) > _MAX_BODY_BYTES:
            raise LimitError(f"the body is over {_MAX_BODY_BYTES:,} bytes")
        self.body += chunk

    def end(self, *details: object, **more: object) -> None:
        pass
