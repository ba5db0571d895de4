import json

import pytest

from tests.support.careless import (
    CHAT,
    DELETE,
    SCRIPT,
    as_far_as_it_goes,
    findings,
    mended_calls,
    mending_agent,
    post,
)
from tokenwire import ToolCall, assistant, encode
from tokenwire.testing import check_agent, check_parser


@pytest.mark.parametrize("dialect", [CHAT, "openai-responses", "anthropic", "bedrock"])
def test_a_half_call_comes_first_and_is_not_shrunk_to_a_blander_one(dialect):
    found = findings(check_agent, mending_agent, dialect, SCRIPT)
    assert list(found) == ["half-call", "cut", "early-call", "empty"]
    assert found["half-call"].got.startswith('delete(path="/srv/da")\n')
    assert found["half-call"].expected.endswith('delete(path="/srv/data/tmp/old")')
    assert (found["cut"].got, found["cut"].replies) == ("'I will t'", (1, 2))


@pytest.mark.parametrize("seed", range(3))
def test_a_half_call_is_found_after_a_long_text(seed):
    script = [assistant("Well now. " * 100, DELETE), "Done."]
    found = findings(check_agent, mending_agent, CHAT, script, seed=seed, kinds="half-call")
    assert found["half-call"].got.startswith('delete(path="/srv/da")\n')
    assert b"Well" not in b"".join(found["half-call"].chunks)


@pytest.mark.parametrize(
    ("arguments", "answer", "acted"),
    [
        (lambda text: text, "deleted notes.json and error.log", True),
        (lambda text: text, "Invalid JSON: try again", False),
        (lambda text: "{}", "deleted", True),
        (lambda text: "{}", "path: Field required", False),
        (lambda text: json.dumps({"unparsed": text}), "no", False),
    ],
)
def test_the_answer_to_a_broken_call_shows_whether_it_was_acted_on(arguments, answer, acted):
    def run(fake):
        for call in as_far_as_it_goes(post(fake, messages=[])).broken_tool_calls:
            post(fake, messages=[{"name": call.name, "arguments": arguments(call.text)}, answer])

    assert ("half-call" in findings(check_agent, run, CHAT, SCRIPT[:1])) == acted


def test_a_parser_that_returns_half_a_call():
    found = findings(
        check_parser, lambda c: mended_calls(as_far_as_it_goes(c)), CHAT, max_trials=40
    )
    assert "{'path': 'notes/c'}" in found["half-call"].got


@pytest.mark.parametrize("needs_a_call", [False, True])
def test_a_parser_that_drops_half_a_call_has_not_acted_on_it(needs_a_call):
    def parse(chunks):
        message = as_far_as_it_goes(chunks)
        assert not needs_a_call or message.tool_calls or message.broken_tool_calls
        return message.text, message.tool_calls

    first = ToolCall("c0", "delete", {"path": "/srv/data"})
    reply = assistant("I will delete /srv/data/tmp/old.", first, DELETE)
    assert "half-call" not in findings(check_parser, parse, CHAT, reply, max_trials=100)


def test_half_a_frame_is_empty_only_if_nothing_was_made_of_it():
    body = encode(CHAT, assistant("Hello"), stream=False)
    ignores_it = lambda chunks: as_far_as_it_goes(chunks).text  # noqa: E731
    assert list(findings(check_parser, ignores_it, CHAT, body, max_trials=30)) == ["empty"]
    assert list(findings(check_parser, b"".join, CHAT, body, max_trials=30)) == ["cut", "empty"]


def test_a_split_that_changes_a_request_shows_the_field():
    def run(fake):
        chunks = [chunk.decode(errors="replace").encode() for chunk in post(fake, messages=[])]
        post(fake, messages=[{"content": as_far_as_it_goes(chunks).text}], tail="x" * 500)

    found = findings(check_agent, run, CHAT, ["Zürich", "Fine."], kinds="split")
    assert found["split"].got.splitlines()[1:] == [
        '- messages[0].content: "Zürich"',
        '+ messages[0].content: "Z\ufffd\ufffdrich"',
    ]


def test_a_split_that_costs_a_request_is_found():
    def run(fake):
        if len(post(fake)) == 1:
            post(fake)

    script = [encode(CHAT, assistant("Hi")), "Bye"]
    assert findings(check_agent, run, CHAT, script, kinds="split", max_trials=2)["split"].got == "1"
