"""Each finding's lines are run, and must print what the finding says came."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.careless import CHAT, SCRIPT, as_far_as_it_goes, findings, mending_agent, post
from tokenwire import Reasoning, assistant
from tokenwire.testing import Cut, ErrorEvent, ErrorStatus, Reply, check_agent, check_parser


@pytest.fixture
def printed(capsys):
    def run(finding, **functions):
        exec(finding.repro, functions)
        return capsys.readouterr().out

    return run


def test_the_lines_in_a_report_run_as_a_program_of_their_own():
    report = str(findings(check_agent, mending_agent, "anthropic", SCRIPT)["half-call"])
    root = Path(__file__).parents[3]
    lines = report.partition("to repeat it:\n")[2]
    said = subprocess.check_output([sys.executable, "-X", "utf8", "-c", lines], cwd=root)
    assert b'"input":{"path":"/srv/da"}' in said


@pytest.mark.parametrize("dialect", [CHAT, "bedrock", "gemini"])
def test_each_finding_of_an_agent_is_repeated(dialect, printed):
    found = findings(check_agent, mending_agent, dialect, SCRIPT)
    assert "/srv/data/tmp/old" in printed(found["early-call"])
    for kind in ("cut", "empty"):
        assert printed(found[kind]) == found[kind].got + "\n"


def lossy(chunks):
    return as_far_as_it_goes(chunk.decode(errors="replace").encode() for chunk in chunks).text


async def lossy_async(chunks):
    return lossy([chunk async for chunk in chunks])


def lossy_generator(chunks):
    yield lossy(chunks)


async def lossy_async_generator(chunks):
    yield lossy(chunks)


@pytest.mark.parametrize("function", [lossy, lossy_async, lossy_generator, lossy_async_generator])
def test_each_finding_of_a_parser_is_repeated(function, printed):
    parse = lambda chunks: function(chunks)  # noqa: E731
    found = findings(check_parser, parse, CHAT, 'It\'s "Zürich"\\\n', max_trials=20)
    assert list(found) == ["split", "cut", "empty"]
    for finding in found.values():
        assert printed(finding, parse=parse) == finding.got + "\n"


def test_other_replies_keep_their_faults_and_blocks(printed):
    def run(fake):
        earlier = [as_far_as_it_goes(post(fake, turn=turn)) for turn in range(3)]
        with pytest.raises(OSError, match="429"):
            post(fake)
        return [m.reasoning + m.text for m in earlier], as_far_as_it_goes(post(fake)).text

    script = [
        assistant(Reasoning("Hm."), "One"),
        Reply("Two and more text", Cut(event=2)),
        Reply("Three", ErrorEvent(event=2)),
        ErrorStatus(429, kind="rate_limited"),
        "The last reply",
    ]
    known = ["cut:1", "empty"]
    found = findings(check_agent, run, CHAT, script, max_trials=10, accept=known)
    assert printed(found["cut"], run=run) == "(['Hm.One', 'Two and ', 'Three'], 'The last')\n"


def test_a_retry_is_repeated_with_the_whole_reply(printed):
    def run(fake):
        text = ""
        while not (reply := as_far_as_it_goes(post(fake))).complete:
            text += reply.text
        post(fake, said=text + reply.text)

    found = findings(check_agent, run, CHAT, ["One, two, three", "Fine"], max_trials=10)
    assert '+ said: "One, twoOne, two, three"' in found["retry"].got
    assert '"One, twoOne, two, three"' in printed(found["retry"], run=run)


def test_the_request_is_printed_even_if_the_agent_then_raises(capsys):
    def run(fake):
        reply = as_far_as_it_goes(post(fake))
        if not reply.complete:
            post(fake, said=reply.text)

    found = findings(check_agent, run, CHAT, ["One, two, three"], max_trials=1)
    with pytest.raises(type(found["cut"].error), match="400"):
        exec(found["cut"].repro, {"run": run})
    assert '"said": "One, two"' in capsys.readouterr().out
