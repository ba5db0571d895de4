"""`tokenwire decode`."""

from __future__ import annotations

import argparse
import itertools
import sys
from typing import TYPE_CHECKING, Any

import attrs

from ..captures import CapturedResponse, Timing, UnknownFormat
from ..json.codec import present
from ..model.errors import LimitError, MalformedError
from ..model.events import Done, Failed, Note, TextDelta, Unknown
from .exits import Exit, UsageError, exit_for, outcome_of
from .inputs import add_input_arguments, describe, is_live, responses
from .output.progress import Progress
from .output.report import Report, Row, print_rows
from .output.terminal import TextFlow, amount, complain, paint, safe_line
from .trailing import trailing_note

if TYPE_CHECKING:
    from ..conformance import Departure
    from ..markup.parser import Markup

_OWN_NOTES = ("data_after_end", "unparsed_call")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_arguments(parser)
    parser.set_defaults(view="text")
    views = parser.add_mutually_exclusive_group()
    for view, summary in {
        "events": "print each event as a line of JSON, in flat memory",
        "json": "print each response as a line of JSON",
        "trace": "print a table of the events, with their byte offsets and times",
        "list": "print each response's number, outcome, dialect, size, status and URL",
    }.items():
        views.add_argument(f"--{view}", dest="view", action="store_const", const=view, help=summary)
    parser.add_argument(
        "--strict",
        action="store_true",
        help="check the shape, vocabulary and order of every frame, and exit with 1 on a fault",
    )
    parser.add_argument(
        "--markup",
        type=_markup,
        metavar="FORMAT",
        help="take reasoning tags and tool calls out of the text: auto, think, hermes, qwen-xml..."
        " A call of any tool is shown, since nothing is run",
    )
    parser.add_argument(
        "--starts-in-reasoning",
        action="store_true",
        help="with --markup: the prompt opened the reasoning, so only its closer comes",
    )
    parser.epilog = (
        "It prints the answer as it arrives, and then a summary. A capture with times also gets "
        "the time to first token, the rate, the longest gap and a timeline. A long run shows a "
        "progress bar on stderr, unless its output is scrolling by.\n\n"
        "The summary lists oddities, which are breaches of protocol that were tolerated, such as "
        "no [DONE], a call with no index, or JSON that needed repair. Data after the end of a "
        "response is one too, unless it is white space, comments or a [DONE].\n\n"
        "--strict loads each body whole, up to --max-bytes, and on a pipe it waits to see whether "
        "more data follows the end. With --json it adds the key departures. A body that is cut or "
        "malformed keeps its own exit status. An error exits with 5 if it has the right shape, "
        "and with 1 if not. Give a bare error body its --status and --dialect.\n\n"
        "With several responses, the exit status is that of the first one that fails. On stdin, "
        "it stops at a response that is past a limit, since that may never end.\n\n"
        "exit status: 0 complete, 1 failed --strict, 2 bad arguments or unreadable file, "
        "3 truncated, 4 malformed, 5 provider error, 6 over a limit, 7 timed out, 8 no response"
    )


def _markup(name: str) -> Markup:
    from ..markup.parser import Markup  # most runs need none of it

    try:
        return Markup(name, tools=None)  # nothing is run here, so a call of any tool is shown
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def run(args: argparse.Namespace) -> int:
    if args.starts_in_reasoning and args.markup is None:
        raise UsageError("--starts-in-reasoning needs --markup")
    status = Exit.COMPLETE
    # Output that scrolls by shows progress already, and would be garbled by a bar.
    with Progress(None, enabled=args.view in ("json", "list") or not sys.stdout.isatty()) as bar:
        try:
            for response in responses(args, bar):
                report, size = _decode(response, args, bar)
                _show_report(report, size, response, args)
                status = status or _exit_for(report)
                if isinstance(report.error, LimitError) and args.file == "-":
                    break  # the rest of this response may never end
        except UnknownFormat as unknown:
            bar.clear()
            _show_unknown(MalformedError(str(unknown), raw=unknown.raw), args.view)
            return Exit.MALFORMED
    return status


def _exit_for(report: Report) -> Exit:
    status = exit_for(report.error)
    # An error in the wrong shape must be told from one in the right shape.
    if report.has_faults and status in (Exit.COMPLETE, Exit.ERROR):
        return Exit.CHECK_FAILED
    return status


def _decode(
    response: CapturedResponse, args: argparse.Namespace, bar: Progress
) -> tuple[Report, int]:
    """Show a response as it is read. Returns its report, and how many bytes that took."""
    view = args.view
    if view in ("text", "trace") and response.format != "body":
        gap = "\n" if response.number > 1 and not args.response else ""
        print(gap + paint(f"response {response.number}: {describe(response)}", "bold", sys.stdout))
    lines = None
    if view in ("events", "trace"):
        from .output.lines import EventLines, TraceLines

        lines = (EventLines if view == "events" else TraceLines)(response.number)
    markup = args.markup and attrs.evolve(args.markup, starts_in_reasoning=args.starts_in_reasoning)
    retain = view in ("text", "json")
    decoder = response.decoder(markup=markup, raw=lines is not None, retain=retain)
    flow, timing = TextFlow(sys.stdout), Timing()
    size = unknown_frames = 0
    data = b""
    body = bytearray()
    events: list[Any] = []
    try:
        for (data, time), events in response.timed_events(decoder):
            size += len(data)
            if args.strict:
                _keep(body, data, args.max_bytes)
            if lines is not None:
                lines.write(events, len(data), time)
            if view == "text":
                texts = [e.text for e in events if type(e) is TextDelta and not e.choice]
                flow.write("".join(texts))
                if len(texts) < len(events):
                    unknown_frames += sum(type(event) is Unknown for event in events)
            if view not in ("events", "list"):
                timing.add(time, len(data), events)
    finally:
        bar.clear()
        flow.end_line()
    notes = decoder.notes
    if isinstance(events[-1], Done):
        # A pipe may stay open after its response, so only --strict waits for the rest of one.
        later = response.unread_chunks() if args.strict or not is_live(args) else ()
        pieces = itertools.chain([data[len(data) - decoder.unread :]], (c.data for c in later))
        note = trailing_note(pieces, size - decoder.unread)
        if note:
            notes.append(note)
    if view == "trace" or flow.wrote:
        print()
    report = Report.of(events[-1], notes=notes, timing=timing, unknown_frames=unknown_frames)
    if args.strict and response.status is not None and not isinstance(report.error, LimitError):
        if report.error is None:
            del body[size - decoder.unread :]  # what follows has had its own look
        else:
            for chunk in response.unread_chunks():
                _keep(body, chunk.data, args.max_bytes)
        report.departures = _departures(response, bytes(body), notes)
    return report, size


def _keep(body: bytearray, data: bytes, max_bytes: int) -> None:
    body += data
    if len(body) > max_bytes:
        raise LimitError(f"--strict loads a body whole, and this is over --max-bytes {max_bytes}")


def _departures(response: CapturedResponse, body: bytes, notes: list[Note]) -> list[Departure]:
    from ..conformance import Departure
    from ..conformance.response import check_response, note_departures

    if response.dialect is None:
        return [
            Departure("warning", "the body shows no dialect to hold it to: name one with --dialect")
        ]
    status = response.status or 200
    departures = check_response(response.dialect, body, status=status, headers=response.headers)
    # These come from what the check does not see: the rest of the file, and `--markup`.
    return departures + note_departures([n for n in notes if n.code in _OWN_NOTES], body)


def _show_report(
    report: Report, size: int, response: CapturedResponse, args: argparse.Namespace
) -> None:
    view = args.view
    if view == "json":
        from .output.lines import print_json

        status = None if response.format == "body" else response.status
        about = present(response=response.number, status=status, dialect=response.dialect)
        print_json(report.as_json() | about)
    elif view == "list":
        outcome = outcome_of(report.error)
        row = f"{response.number:<3} {outcome:<11} {response.dialect or '?':<16} {amount(size):>8}"
        print(row if response.format == "body" else f"{row}  {describe(response)}")
    elif view != "events":
        print_rows(_summary(report, response), sys.stdout)
    if view in ("events", "json", "list"):
        for departure in report.departures or ():
            complain(
                f"response {response.number}: {departure.severity}: {safe_line(str(departure))}"
            )


def _summary(report: Report, response: CapturedResponse) -> list[Row]:
    rows = list(report.content_rows())
    model = report.message.model
    if model:
        rows.append(("model", f"{safe_line(model)} ({response.dialect})", "normal"))
    elif response.dialect or isinstance(report.error, MalformedError):
        rows.append(("dialect", response.dialect or "none found (--dialect names one)", "normal"))
    rows += report.measure_rows(sys.stdout, timeline=True)
    return [*rows, *report.verdict_rows()]


def _show_unknown(error: MalformedError, view: str) -> None:
    from .output.lines import EventLines, print_json

    report = Report.of(Failed(error))
    if view == "json":
        print_json(report.as_json())
    elif view == "events":
        EventLines(1).write([Failed(error)], 0, None)
    else:
        print_rows(list(report.verdict_rows()), sys.stdout)
