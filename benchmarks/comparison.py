"""Shows what tokenwire and its peers do with a stream that is cut short.

    python -m benchmarks.comparison [--write]

Every client reads the same bytes from a server on loopback, with its retries off. It must first get
a whole reply and a whole call right, so that an error in the table is the cut's doing. Each kind of
cut is then made after every delta in turn, and a cell lists all the outcomes that were seen.
"""

import argparse
import itertools
import json
import os
import platform

import attrs

from tokenwire.testing import FakeProvider, Raw

from . import wire
from .__main__ import PAGE as PERFORMANCE_PAGE, version
from .compared import CHAT, CLAUDE, CLIENTS, PACKAGES, RESPONSES, Reply
from .page import conditions, split_at_figures
from .timing import WrongOutput

PAGE = PERFORMANCE_PAGE.with_name("comparison.md")
HEADER = ["Client", "API", "Text, clean close", "Text, broken connection", "Half a call"]
API_NAMES = {CHAT: "Chat", RESPONSES: "Responses", CLAUDE: "Anthropic"}
GOOD_STOP_REASONS = ("stop", "end_turn", "completed", "tool_calls", "tool_call", "tool_use")

TEXT = wire.Block("text", ["Delete", " the", " files", " that", " are", " empty."])
CALL = wire.Block("tool", ['{"path"', ': "no', 'tes.md"', ', "append"', ": true", "}"])
ARGUMENTS = json.loads(CALL.whole)


@attrs.frozen
class Trial:
    """What came of giving one client one response."""

    reply: Reply | None
    error: Exception | None
    ran_with: list[dict]
    requests: int

    @property
    def outcome(self):
        """Its name in the table. Those in bold make a cut reply look whole."""
        if self.ran_with:
            return "**runs it**"
        if self.error:
            return "raises"
        if self.requests > 1:
            return "asks again"
        if self.reply.marked_incomplete:
            return "marked"
        if self.reply.stop_reason in GOOD_STOP_REASONS:
            return f"**says `{self.reply.stop_reason}`**"
        if isinstance(self.reply.arguments, dict):
            return "**parses it**"
        return "silent"


def response(frames, ending="end"):
    return Raw(frames, ending=ending, headers={"content-type": "text/event-stream"})


def cuts(dialect, block, ending):
    """A response that stops after each delta of the block but the last."""
    frames = wire.frames(dialect, [block])
    for piece in block.pieces[:-1]:
        spelling = json.dumps(piece).encode()
        place = next(place for place, frame in enumerate(frames) if spelling in frame)
        yield response(frames[: place + 1], ending)


def try_client(read, dialect, first_response):
    """Any request after the first is answered with the whole text."""
    ran_with = []

    def save(path: str, append: bool = False) -> str:
        """Save the notes in a file."""
        ran_with.append({"path": path, "append": append})
        return "saved"

    whole_text = response(wire.frames(dialect, [TEXT]))
    script = itertools.chain([first_response], itertools.repeat(whole_text))
    reply = error = None
    with FakeProvider(dialect, script) as server:
        try:
            reply = read(dialect, server.url, save)
        except Exception as raised:
            error = raised
    return Trial(reply, error, ran_with, len(server.requests))


def check_whole_streams(client, dialect):
    """Raise `WrongOutput` unless the client reads a whole reply and a whole call rightly."""
    text = try_client(client.read, dialect, response(wire.frames(dialect, [TEXT])))
    call = try_client(client.read, dialect, response(wire.frames(dialect, [CALL])))
    for trial in (text, call):
        if trial.error:
            raise WrongOutput(f"{client.name} failed on a whole {dialect} stream") from trial.error
    if client.runs_tools:
        call_is_right = call.ran_with == [ARGUMENTS]
    else:
        call_is_right = call.reply.arguments in (ARGUMENTS, CALL.whole)
    if text.reply.text != TEXT.whole or not call_is_right:
        raise WrongOutput(f"{client.name} gave {text} and {call} for whole {dialect} streams")


def measure(client, dialect):
    """The client's three cells of the table."""
    check_whole_streams(client, dialect)
    cells = []
    for block, ending in [(TEXT, "end"), (TEXT, "close"), (CALL, "end")]:
        trials = [try_client(client.read, dialect, cut) for cut in cuts(dialect, block, ending)]
        cells.append(", ".join(sorted({trial.outcome for trial in trials})))
    return tuple(cells)


def rows(client):
    """One row for each set of dialects in which the client does the same."""
    alike = {}
    for dialect in client.dialects:
        alike.setdefault(measure(client, dialect), []).append(API_NAMES[dialect])
    for cells, apis in alike.items():
        named = "all" if len(apis) == len(API_NAMES) else ", ".join(apis)
        yield [client.name, named, *cells]


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.comparison")
    parser.add_argument("--write", action="store_true", help="update docs/comparison.md")
    options = parser.parse_args()
    table = [HEADER, ["---"] * len(HEADER)]
    for client in CLIENTS:
        table.extend(rows(client))
    versions = {package: version(package) for package in PACKAGES}
    footer = conditions(f"Measured on Python {platform.python_version()}", versions)
    figures = "".join(f"| {' | '.join(row)} |\n" for row in table) + f"\n{footer}\n"
    print(figures, end="")
    if options.write:
        before, _, after = split_at_figures(PAGE.read_text(encoding="utf-8"))
        PAGE.write_text(before + figures + after, encoding="utf-8")


if __name__ == "__main__":
    os.environ["NO_PROXY"] = os.environ["no_proxy"] = "127.0.0.1"
    main()
