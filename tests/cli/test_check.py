"""The battery, against a fake server that is right but for one planted fault."""

import json

import pytest

from tests.support.cli import run
from tokenwire import (
    ErrorKind,
    Message,
    Reasoning,
    StopReason,
    Text,
    ToolCall,
    Usage,
    dialect_names,
    encode,
)
from tokenwire.testing import Corrupt, Cut, ErrorStatus, FakeProvider, NoResponse, Raw, Reply, Stall

KEY = "sk-dummy-0123456789"
PARIS = ToolCall("call_1", "get_weather", {"city": "Paris"})
ROME = ToolCall("call_2", "get_weather", {"city": "Rome"})


def says(*blocks, stop=None, usage=(20, 8), **more):
    blocks = tuple(Text(block) if isinstance(block, str) else block for block in blocks)
    usual = StopReason.TOOL_CALLS if isinstance(blocks[-1], ToolCall) else StopReason.STOP
    return Message(blocks=blocks, stop_reason=stop or usual, usage=Usage(*usage), **more)


ANSWER = says("It is Paris.")
RIGHT = {
    "text": ANSWER,
    "unstreamed": ANSWER,
    "usage": ANSWER,
    "token limit": says("Once upon", stop=StopReason.LENGTH, usage=(20, 16)),
    "stop sequence": says("It is "),
    "JSON output": says('{"city": "Paris"}'),
    "thinking": says(Reasoning("2 and 3."), "5"),
    "one call": says(PARIS),
    "unstreamed call": says(PARIS),
    "several calls": says(PARIS, ROME),
    "second turn": says("It is 23 degrees.", usage=(40, 8)),
    "forbidden call": says("I cannot tell."),
    "required call": says(PARIS),
    "unknown model": ErrorStatus(404),
    "bad request": ErrorStatus(400),
    "long prompt": ErrorStatus(400, kind=ErrorKind.CONTEXT_OVERFLOW),
}


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("CHECK_KEY", KEY)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")


def command(url, dialect="openai-chat"):
    return "check", f"{dialect}/fake-model", "--base-url", url, "--api-key-env", "CHECK_KEY"


def check(planted=None, *options, dialect="openai-chat"):
    with FakeProvider(dialect, list((RIGHT | (planted or {})).values())) as fake:
        return run(*command(fake.url, dialect), *options)


def rows(result):
    return {row["name"]: row for row in result.lines[0]["checks"]}


def test_a_right_server_passes():
    result = check(None, "--json")
    assert result.status == 0
    assert {name: (r["outcome"], r["form"]) for name, r in rows(result).items()} == dict.fromkeys(
        RIGHT, ("pass", "pass")
    )
    assert json.loads(rows(result)["stop sequence"]["request"])["stop"] == ["Paris"]
    assert '"tool_call_id":"call_1"' in rows(result)["second turn"]["request"]


@pytest.mark.parametrize("dialect", dialect_names())
def test_it_runs_in_every_dialect(dialect):
    with FakeProvider(dialect, [ANSWER] * len(RIGHT)) as fake:
        found = rows(run(*command(fake.url, dialect), "--json"))
    assert list(found) == list(RIGHT)
    assert [name for name, row in found.items() if row["form"] == "fault"] == []
    assert [found[name]["outcome"] for name in ("text", "one call", "bad request")] == [
        *("pass", "model", "fault")
    ]


CUT = StopReason.LENGTH
WRITTEN_CALL = '<tool_call>{"name": "get_weather", "arguments": {"city": "Paris"}}</tool_call>'


@pytest.mark.parametrize(
    ("name", "reply", "outcome", "words"),
    [
        ("text", says("It is Paris.<|im_end|>"), "warning", "<|im_end|>"),
        ("text", says("Lyon."), "model", "does not say Paris"),
        ("text", Reply(ANSWER, Cut()), "fault", "ended"),
        ("text", ErrorStatus(500), "fault", "500"),
        ("unstreamed", ErrorStatus(400), "fault", "400"),
        ("several calls", says(ToolCall("c", "n" * 999, {})), "model", "nnn...({})"),
        ("usage", says("It is Paris.", usage=()), "fault", "does not count"),
        ("usage", says("It is Paris.", usage=(5, 8)), "warning", "20 unstreamed"),
        ("token limit", says("Once upon", usage=(20, 16)), "fault", 'it says "stop"'),
        ("token limit", says("word " * 99, usage=()), "fault", "99 tokens came"),
        ("token limit", says("No."), "model", "before the limit"),
        ("stop sequence", ANSWER, "fault", "holds the stop sequence"),
        ("stop sequence", says("It is ", stop=CUT), "fault", 'it says "length"'),
        ("stop sequence", says("Hm."), "model", "other words"),
        ("JSON output", says("Paris"), "fault", "does not fit"),
        ("JSON output", says('{"town": "Paris"}'), "fault", "does not fit"),
        ("JSON output", says('{"city": "Pa', stop=CUT), "model", "token limit"),
        ("JSON output", ErrorStatus(400), "skipped", "400"),
        ("thinking", says("<think>2 and 3.</think>5"), "fault", "left in the text"),
        ("thinking", says("5"), "model", "did not think"),
        ("one call", says(WRITTEN_CALL), "fault", "left it in the text"),
        ("one call", says("Sunny."), "model", "no call"),
        ("several calls", says(PARIS), "model", "called only"),
        ("second turn", ErrorStatus(400), "fault", "400"),
        ("second turn", says("Which city?"), "fault", "no input tokens"),
        ("second turn", says("Which city?", usage=(40, 8)), "model", "does not use"),
        ("forbidden call", says(PARIS), "fault", "forbade"),
        ("required call", says("Bye."), "fault", "required"),
        ("required call", says("Bye.", stop=CUT), "warning", "in place of"),
        ("unknown model", ANSWER, "warning", "does not exist"),
        ("unknown model", ErrorStatus(401), "pass", "401"),
        ("bad request", ANSWER, "fault", "gave an answer"),
        ("bad request", ErrorStatus(500), "fault", "500"),
        ("long prompt", says("OK", usage=(1024, 1)), "fault", "cut to 1,024 tokens"),
        ("long prompt", says("OK", usage=(10_050, 1)), "skipped", "fit in the context"),
        ("long prompt", ErrorStatus(400), "warning", "too long"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_planted_fault_is_found_and_laid_at_the_right_door(name, reply, outcome, words):
    result = check({name: reply}, "--json")
    found = rows(result)
    assert {n: row["outcome"] for n, row in found.items()} == dict.fromkeys(RIGHT, "pass") | {
        name: outcome
    }
    assert words in found[name]["detail"]
    assert result.status == (outcome == "fault")


def test_a_call_under_the_wrong_finish_reason():
    body = encode("openai-chat", says(PARIS)).replace(b'n":"tool_calls"', b'n":"stop"')
    row = rows(check({"one call": body}, "--json"))["one call"]
    assert row["outcome"] == "fault"
    assert '"finish_reason":"stop"' in row["departures"][0]["raw"]


def test_the_table_shows_each_fault_once_with_its_bytes():
    odd = encode("openai-chat", ANSWER).replace(b'"index":0,', b"")
    result = check({"text": odd, "usage": odd, "one call": says("\x1b[2J")})
    assert result.status == 1
    assert 'text             ok       SERVER   "It is Paris."\n' in result.out
    assert "one call         model    ok       the model made no call\n" in result.out
    assert result.out.count("choices[0].index: expected") == 1
    assert "at byte 0: " + odd.decode().partition("\n")[0] in result.out
    assert result.out.endswith("openai-chat: faults 1, warnings 0\n")


def test_a_stream_where_none_was_asked_for():
    row = rows(check({"unstreamed": encode("openai-chat", ANSWER)}, "--json"))["unstreamed"]
    assert (row["outcome"], row["form"]) == ("pass", "fault")


def test_the_server_is_not_blamed_for_what_was_left_unread():
    slow = Reply(ANSWER, Corrupt(event=1), delay=0.01)
    _, *departures = rows(check({"text": slow}, "--json"))["text"]["departures"]
    assert [departure["frame"] for departure in departures] == [2]
    assert "valid JSON" in departures[0]["text"]


def test_a_stall_or_a_flood_ends_only_its_own_check():
    flood = Raw([b": " + b"x" * 100_000 + b"\n\n"] * 200)
    found = rows(check({"thinking": Stall(), "one call": flood}, "--json", "--timeout", 1.5))
    assert "took over" in found["thinking"]["detail"]
    assert (found["thinking"]["outcome"], found["thinking"]["departures"]) == ("blocked", [])
    assert (found["one call"]["outcome"], found["one call"]["form"]) == ("fault", "skipped")
    assert found["several calls"]["outcome"] == "pass"


@pytest.mark.parametrize("options", [(), ("--json",)])
def test_an_echoed_key_is_not_shown(options):
    echo = Raw(json.dumps({"error": f"{'x' * 40} no such key as {KEY}"}).encode(), status=500)
    result = check({"usage": echo, "text": says(f"Paris {'x' * 40} {KEY}")}, *options)
    assert "no such key" in result.out
    assert KEY[:6] not in result.out + result.err


def test_a_key_is_not_shown_from_a_header_an_escape_or_the_next_request(monkeypatch):
    key = "dummy/0123456789="
    monkeypatch.setenv("CHECK_KEY", key)
    body = encode("openai-chat", ANSWER)
    planted = {
        "text": body.replace(b"chat.completion.chunk", rb"dummy\/0123456789="),
        "usage": Raw(body, headers={"content-type": f"text/{key}"}),
        "one call": says(key, PARIS),
    }
    result = check(planted, "--json")
    assert [rows(result)[name]["form"] for name in planted] == ["fault", "fault", "pass"]
    assert "0123456789" not in result.out + result.err


@pytest.mark.parametrize("status", [401, 429, 503])
def test_a_server_that_turns_checks_away_does_not_pass(status):
    result = check({"one call": ErrorStatus(status), "long prompt": ErrorStatus(status)})
    assert result.status == 5
    assert "one call         blocked  ok" in result.out
    assert result.out.endswith("faults 0, warnings 0, but 2 of 16 checks were blocked\n")


@pytest.mark.parametrize(
    ("silence", "status", "blocked"), [(NoResponse(), 1, 12), (Stall(), 7, 14)]
)
def test_nothing_more_is_sent_to_a_server_that_has_gone(silence, status, blocked):
    with FakeProvider("openai-chat", [ANSWER, ANSWER, *[silence] * 14]) as fake:
        result = run(*command(fake.url), "--json", "--timeout", 1.5)
    assert (result.status, result.lines[0]["blocked"]) == (status, blocked)
    assert [name for name, row in rows(result).items() if row["request"]] == list(RIGHT)[:4]


def test_a_missing_content_type_is_a_warning():
    bare = Raw(encode("openai-chat", ANSWER), headers={"content-type": ""})
    (departure,) = rows(check({"usage": bare}, "--json"))["usage"]["departures"]
    assert (departure["severity"], "Content-Type" in departure["text"]) == ("warning", True)


@pytest.mark.parametrize(("first", "status"), [(ErrorStatus(401), 5), (NoResponse(), 8)])
def test_it_stops_if_there_is_nothing_to_check(first, status):
    with FakeProvider("openai-chat", [first]) as fake:
        result = run(*command(fake.url))
    assert (result.status, result.out, len(fake.requests)) == (status, "", 1)
