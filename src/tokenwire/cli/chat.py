"""`tokenwire chat`."""

import argparse
import asyncio
import contextlib
import os
import sys
import time
from typing import Any

from ..calls.policy import DEFAULT_RETRY, Retry, Timeouts
from ..captures import Timing
from ..captures.write import CaptureWriter
from ..model.call_events import CallEvent, Restart, Retrying
from ..model.errors import ErrorKind, ProviderError, StreamError
from ..model.events import ReasoningDelta, TextDelta
from ..model.request import Request, user
from ..providers.provider import Provider
from ..providers.routing import ProviderOptions, provider
from .exits import UsageError, exit_for
from .inputs import above_zero, add_dialect_argument, number, positive, standard_input
from .output.report import Report, print_rows
from .output.terminal import TextFlow, duration, paint, safe_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_provider_arguments(parser)
    add = parser.add_argument
    add("prompt", metavar="PROMPT", help="what to ask; - reads it from stdin")
    add("--system", metavar="TEXT", help="the system prompt")
    add("--max-tokens", type=positive, metavar="N", help="the limit on the reply")
    add(
        "--temperature",
        type=number(float, "a number from 0 up", 0),
        metavar="T",
        help="how randomly the model samples",
    )
    add("--thinking", type=_thinking, metavar="LEVEL", help="on, off, an effort, or a token budget")
    add("--no-stream", dest="stream", action="store_false", help="ask for an unstreamed response")
    add(
        "--retries",
        type=number(int, "a whole number from 0 up", 0),
        default=DEFAULT_RETRY.max_retries,
        metavar="N",
        help="how many times to try again after a failure (default: %(default)s)",
    )
    add(
        "--restart",
        action="store_true",
        help="retry even after text has been shown; the reply begins again on a new line",
    )
    add(
        "--timeout",
        type=above_zero,
        metavar="SECONDS",
        help="a deadline for the whole call, with its retries (default: none)",
    )
    add("--record", metavar="CAPTURE", help="save every attempt to this file")
    parser.epilog = (
        "The answer goes to stdout. Reasoning, retries, figures and any bad ending go to stderr. "
        "It exits as decode would."
    )


def add_provider_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments that `provider_from` reads."""
    add = parser.add_argument
    add("model", metavar="PROVIDER/MODEL", help="such as anthropic/claude-opus-4-8 or ollama/qwen3")
    add(
        "--base-url",
        metavar="URL",
        help="the server, if it is not the provider's own; "
        "any provider name will do for an OpenAI-compatible one",
    )
    add(
        "--api-key-env",
        metavar="NAME",
        help="the variable that holds the key (default: the provider's usual one, such as "
        "ANTHROPIC_API_KEY, which is never sent to another URL unless you name it here)",
    )
    add(
        "--sigv4",
        metavar="REGION",
        help="sign for Bedrock with the usual AWS credentials; needs the aws extra",
    )
    add_dialect_argument(parser, default="the provider's")
    parser.allow_abbrev = False  # or `--api-key KEY` would be taken for a variable's name


def run(args: argparse.Namespace) -> int:
    target = provider_from(args)
    request = Request(
        messages=[user(_prompt(args.prompt))],
        system=args.system,
        max_tokens=args.max_tokens,
        temperature=args.temperature,
        thinking=args.thinking,
    )
    target.build(request, stream=args.stream)  # so that a mistake does not cost an existing capture
    report = asyncio.run(_call(target, request, args))
    rows = [
        *report.content_rows(reasoning=False),
        *report.measure_rows(sys.stderr, timeline=False),
        *(() if report.message.ended_well else report.verdict_rows()),
    ]
    is_refused = isinstance(report.error, ProviderError) and report.error.kind is ErrorKind.AUTH
    if is_refused and not (target.api_key or target.token or target.signer):
        rows.append(("hint", "no key was sent: name its variable with --api-key-env", "normal"))
    print_rows(rows, sys.stderr)
    return exit_for(report.error)


def provider_from(args: argparse.Namespace, *, needs_model: bool = True) -> Provider:
    """The provider that the arguments name. Raises `UsageError` or `RequestError`."""
    if needs_model and not args.model.partition("/")[2]:
        raise UsageError("name the model as PROVIDER/MODEL, such as ollama/qwen3")
    key = None
    if args.api_key_env:
        key = os.environ.get(args.api_key_env, "").strip()
        if not key:
            # The name stays out of the message, in case the key itself was given by mistake.
            raise UsageError("the variable that --api-key-env names is not set")
    options = ProviderOptions(base_url=args.base_url, api_key=key, dialect=args.dialect)
    if args.sigv4:
        from ..drivers.aws import SigV4

        options |= ProviderOptions(region=args.sigv4, signer=SigV4(args.sigv4))
    return provider(args.model, **options)


def _prompt(given: str) -> str:
    try:
        prompt: str = standard_input().read().decode("utf-8-sig") if given == "-" else given
    except UnicodeDecodeError as error:
        raise UsageError(f"the prompt is not UTF-8 text, at byte {error.start:,}") from None
    if not prompt.strip():
        raise UsageError("the prompt is empty")
    return prompt


async def _call(target: Provider, request: Request, args: argparse.Namespace) -> Report:
    from ..drivers.asyncio import Client  # needs an extra, which --help does not

    retry = Retry(max_retries=args.retries, restart=args.restart)
    with (
        CaptureWriter(args.record) if args.record else contextlib.nullcontext() as writer,
        contextlib.closing(_Screen()) as screen,
    ):
        client = Client(target, retry=retry, timeouts=Timeouts(total=args.timeout), record=writer)
        async with client, client.stream(request, stream=args.stream) as stream:
            with contextlib.suppress(StreamError):  # it came as `Failed` first
                async for event in stream:
                    screen.show(event)
    if screen.wrote:
        print(file=sys.stderr)
    return Report.of(screen.last, timing=screen.timing)


class _Screen:
    def __init__(self) -> None:
        self.timing = Timing()
        self.last: CallEvent | None = None
        self._answer = TextFlow(sys.stdout)
        self._reasoning = TextFlow(sys.stderr, "dim")
        self._current: TextFlow | None = None
        self._start = time.monotonic()

    @property
    def wrote(self) -> bool:
        return self._answer.wrote or self._reasoning.wrote

    def show(self, event: CallEvent) -> None:
        self.last = event
        self.timing.add(time.monotonic() - self._start, 0, [event])
        match event:
            case TextDelta(choice=0):
                self._write(self._answer, event.text)
            case ReasoningDelta(choice=0):
                self._write(self._reasoning, event.text)
            case Retrying():
                wait = duration(event.delay)
                self._tell(f"attempt {event.attempt} failed, retrying in {wait}: {event.cause}")
                self.timing = Timing()
            case Restart():
                self._tell("the reply begins again")

    def close(self) -> None:
        self._answer.end_line()
        self._reasoning.end_line()
        self._current = None

    def _write(self, flow: TextFlow, text: str) -> None:
        # A redirected answer must not get line breaks that the model did not write.
        is_change = flow is not self._current
        if is_change and self._current is self._reasoning:
            self._reasoning.end_line()
            print(file=sys.stderr)
        elif is_change and self._current is self._answer and sys.stdout.isatty():
            self._answer.end_line()
        self._current = flow
        flow.write(text)
        sys.stdout.flush()
        sys.stderr.flush()

    def _tell(self, news: str) -> None:
        self.close()
        print(paint(safe_line(news), "yellow", sys.stderr), file=sys.stderr)


def _thinking(text: str) -> Any:
    return int(text) if text.isdecimal() else text
