import signal
import subprocess
import sys
import tracemalloc

import pytest

from tests.support.capture_files import (
    ANSWER,
    HTTP,
    SAMPLES,
    SSE_HEAD,
    STORED,
    THINKING,
    capture,
    chat_body,
    chat_frame,
    exchange,
    har,
    har_entry,
)
from tests.support.cli import PATIENCE, read_until, run, spawn
from tests.support.conformance import Wire
from tests.support.corpus import cases
from tests.support.frames import CHAT
from tokenwire import Decoder, Limits
from tokenwire.cli import main
from tokenwire.cli.output.report import Report

KILLED = STORED / "capture-v1-killed.jsonl"
CONFORMING = Wire("openai-chat").body
VIEWS = [(), ("--json",), ("--events",), ("--trace",), ("--list",)]
EXITS = {"complete": 0, "truncated": 3, "malformed": 4, "error": 5}


@pytest.mark.parametrize("case", cases(), ids=repr)
def test_json_is_what_the_case_expects(case):
    head = "".join(f"{name}: {value}\r\n" for name, value in case.about["headers"].items())
    saved = f"HTTP/2 {case.about['status']}\r\n{head}\r\n".encode() + case.body
    result = run("decode", "-", "--json", stdin=saved)
    (found,) = result.lines
    expected = dict(case.expect)
    assert expected.pop("usage", {}).items() <= found["usage"].items()
    assert {key: found.get(key) for key in expected} == expected
    assert result.status == EXITS[found["outcome"]]


def test_the_summary():
    assert run("decode", SAMPLES / "thinking.sse").out == (
        f"{ANSWER}\n\n"
        "reasoning    I add 2 and 3, which gives me 5.\n"
        "model        smollm2-agent (anthropic)\n"
        "usage        95 in, 24 out\n"
        "verdict      complete (end_turn)\n"
    )


def test_half_a_call_is_shown_as_broken():
    cut = (SAMPLES / "tool-calls.sse").read_bytes()[:3600]
    shown = run("decode", "-", stdin=cut).out
    assert 'broken call  get_weather {"city\n' in shown
    assert "truncated: stream ended at byte 3,600, inside the arguments of get_weather" in shown
    assert "bytes        at 3,525: data: {" in shown
    (found,) = run("decode", "-", "--json", stdin=cut).lines
    assert found["broken_tool_calls"][-1]["text"] == '{"city'


OUTCOMES = [
    (0, THINKING, "complete"),
    (3, b"", "empty body"),
    (4, b"<html><title>Bad gateway</title>", "an HTML page titled 'Bad gateway'"),
    (4, b"Dear diary,\n", "not a response body, curl -i output"),
    (5, b'HTTP/2 429\r\nretry-after: 9\r\n\r\n{"error":"slow"}', "retry after  9 s"),
    (6, b'data: {"choices":' + b"[" * 200_000 + b"\n\n", "nested"),
    (7, capture(*exchange((1, chat_frame("a")), how="timeout", detail="stalled")), "stalled"),
    (8, capture({"type": "request", "id": 1}), "no response"),
]


@pytest.mark.parametrize(("status", "data", "words"), OUTCOMES, ids=[o[2] for o in OUTCOMES])
def test_each_outcome_has_its_status_in_every_view(status, data, words):
    results = [run("decode", "-", *view, stdin=data) for view in VIEWS]
    assert {(result.status, result.err) for result in results} == {(status, "")}
    assert words in results[0].out
    assert results[2].lines[-1]["type"] == ("Failed" if status else "Done")


def test_the_wrong_dialect_is_named():
    result = run("decode", SAMPLES / "thinking.sse", "--dialect", "openai-chat")
    assert (result.status, "in the anthropic dialect" in result.out) == (4, True)


def test_a_bare_error_body_takes_a_status():
    (found,) = run("decode", "-", "--json", "--status", 401, stdin=b'{"error":"no"}').lines
    assert found["error_kind"] == "auth"


def test_a_status_makes_plain_text_a_body():
    result = run("decode", "-", "--json", "--status", 503, stdin=b"upstream connect error")
    assert result.status == 5
    assert "upstream connect error" in result.lines[0]["error"]["message"]


def test_only_the_limit_that_events_avoids_gets_its_hint():
    def labels(**limit):
        verdict = Decoder("openai-chat", limits=Limits(**limit)).feed(chat_body("a" * 999))[-1]
        return [row[0] for row in Report.of(verdict).verdict_rows()]

    assert "hint" in labels(max_message_size=500)
    assert "hint" not in labels(max_frame_bytes=500)


@pytest.mark.parametrize("gap", [0, 200_000])
@pytest.mark.parametrize(
    "more", [chat_frame("a"), b'data: {"error":"late"}\n\n', b"x", THINKING], ids=range(4)
)
def test_data_after_the_end_is_an_oddity(more, gap, tmp_path):
    (path := tmp_path / "log").write_bytes(THINKING + b"\n" * gap + more)
    result = run("decode", path, "--json")
    (note,) = result.lines[0]["notes"]
    assert (result.status, note["code"]) == (0, "data_after_end")
    assert path.read_bytes()[note["offset"] :].endswith(more[more.find(b"data:") :])
    assert note["offset"] >= len(THINKING) + gap
    assert run("decode", path, "--strict").status == 1


def test_what_gateways_add_after_the_end_is_no_oddity():
    tail = b"\r\n: ping\n\nevent: done\ndata: [DONE]\n\ndata:[DONE]\n"
    for size in range(len(tail) + 1):
        pieces = [(0, THINKING + tail[:size]), (1, tail[size:])]
        for data in (THINKING + tail[:size], capture(*exchange(*pieces))):
            assert run("decode", "-", "--strict", stdin=data).status == 0, size


def test_only_strict_waits_for_what_follows_in_a_pipe():
    with spawn("decode", "-") as process:
        process.stdin.write(THINKING)
        assert process.wait(PATIENCE) == 0
    with spawn("decode", "-", "--strict") as process:
        process.stdin.write(THINKING)
        read_until(process.stdout, ANSWER.encode())
        process.communicate(b"more", PATIENCE)
        assert process.returncode == 1


def test_events_have_their_offsets_and_times():
    first, second = chat_frame("a"), chat_frame("b")
    data = capture(*exchange((0.5, first + second[:9]), (2, second[9:] + b"data: {"), time=3))
    lines = run("decode", "-", "--events", stdin=data).lines
    assert [(line["type"], line["offset"], line["time"]) for line in lines] == [
        ("Start", 0, 0.5),
        ("TextDelta", 0, 0.5),
        ("TextDelta", len(first), 2),
        ("Failed", len(first + second), 3),
    ]
    assert (lines[2]["text"], lines[3]["error"]["raw"]) == ("b", "data: {")
    assert f'   2.000 {len(first):8}  TextDelta      [0] "b"\n' in (
        run("decode", "-", "--trace", stdin=data).out
    )


def test_events_run_in_flat_memory(tmp_path, monkeypatch):
    (tmp_path / "big").write_bytes(data := chat_body(*["x" * 2000] * 4000))
    with (tmp_path / "out").open("w") as out:
        monkeypatch.setattr(sys, "stdout", out)
        main(["decode", str(SAMPLES / "cut.sse"), "--events"])  # so that imports are not measured
        tracemalloc.start()
        try:
            assert main(["decode", str(tmp_path / "big"), "--events"]) == 0
            assert tracemalloc.get_traced_memory()[1] < len(data) / 4
        finally:
            tracemalloc.stop()
    assert (tmp_path / "out").stat().st_size > 8_000_000


def test_timing_and_timeline():
    pieces = [(time, chat_frame("a")) for time in (1.1, 1.6, 2.1, 7.1)]
    data = capture(*exchange(*pieces, (8, chat_body())))
    shown = run("decode", "-", stdin=data).out
    assert "timing       first token 1.10 s, 0.5 deltas/s, total 8.00 s\n" in shown
    assert f"longest gap  5.00 s, after byte {3 * len(chat_frame('a'))}\n" in shown
    assert "timeline     0 ··███·········█· 8.00 s\n" in shown
    assert "0 __###_________#_ " in run("decode", "-", stdin=data, encoding="ascii").out
    assert run("decode", "-", "--json", stdin=data).lines[0]["timing"]["longest_gap"] == 5


@pytest.mark.parametrize("view", VIEWS)
def test_strict(view):
    odd = chat_frame("a", finish_reason="stop")
    assert run("decode", "-", *view, stdin=odd).status == 0
    assert run("decode", "-", *view, "--strict", stdin=CONFORMING).status == 0
    result = run("decode", "-", *view, "--strict", stdin=odd)
    assert result.status == 1
    assert "without data: [DONE]" in result.out + result.err


def test_strict_says_where_and_what_was_expected():
    odd = CONFORMING.replace(b'"index":0,"delta"', b'"delta"')
    assert run("decode", "-", stdin=odd).status == 0
    result = run("decode", "-", "--strict", stdin=odd)
    assert result.status == 1
    assert "fault        frame 1, choices[0].index: expected a whole number" in result.out
    (departure,) = run("decode", "-", "--strict", "--json", stdin=odd).lines[0]["departures"]
    assert (departure["frame"], departure["field"]) == (1, "choices[0].index")
    assert odd.decode().startswith(departure["raw"])


def test_strict_tells_an_error_in_the_wrong_shape():
    command = ("decode", "-", "--strict", "--status", 400, "--dialect", "openai-chat")
    assert run(*command, stdin=b'{"error":{"message":"no","type":"x"}}').status == 5
    assert run(*command, stdin=b'{"error":"no"}').status == 1
    unnamed = run(*command[:-2], stdin=b'{"error":"no"}')
    assert (unnamed.status, "--dialect" in unnamed.out) == (5, True)


def test_strict_reads_on_past_a_malformed_frame():
    data = capture(*exchange((0, b"data: {oops}\n\n"), (1, CONFORMING)))
    result = run("decode", "-", "--strict", "--json", stdin=data)
    assert (result.status, [f["frame"] for f in result.lines[0]["departures"]]) == (4, [1])


def test_strict_loads_no_more_than_max_bytes():
    result = run("decode", "-", "--strict", "--max-bytes", 100, stdin=chat_body("a"))
    assert (result.status, "--max-bytes" in result.err) == (6, True)


def test_several_responses():
    result = run("decode", KILLED, "--json")
    assert [line["outcome"] for line in result.lines] == ["truncated", "no_response"]
    assert result.status == 3
    assert [line.split()[:2] for line in run("decode", KILLED, "--list").out.splitlines()] == [
        ["1", "truncated"],
        ["2", "no_response"],
    ]
    picked = run("decode", KILLED, "--json", "--response", 2)
    assert (picked.status, picked.lines) == (8, result.lines[1:])
    assert "no response 3: the file has 2" in run("decode", KILLED, "--response", 3).err


@pytest.mark.parametrize("view", VIEWS)
def test_a_url_is_shown_without_its_secrets(view):
    entry = har_entry({"text": THINKING.decode()}, url="http://me:hush@127.0.0.1/a?key=hush")
    assert "hush" not in run("decode", "-", *view, stdin=har(entry)).out


def test_text_shows_as_it_arrives_and_ctrl_c_is_clean():
    with spawn("decode", "-") as process:
        process.stdin.write(chat_frame("Hello"))
        read_until(process.stdout, b"Hello")
        process.send_signal(signal.SIGINT)
        assert (process.wait(PATIENCE), process.stderr.read()) == (130, b"")


def test_a_pipe_that_is_past_a_limit_is_not_waited_for():
    with spawn("decode", "-") as process:
        process.stdin.write(SSE_HEAD + chat_frame("a") + b'data: {"choices":%b\n\n' % (b"[" * 2000))
        assert process.wait(PATIENCE) == 6


def test_a_closed_pipe_is_quiet(tmp_path):
    (tmp_path / "big").write_bytes(chat_body(*"x" * 20_000))
    with spawn("decode", tmp_path / "big", "--events") as process:
        read_until(process.stdout, b"Start")
        process.stdout.close()
        assert (process.wait(PATIENCE), process.stderr.read()) == (141, b"")


def test_decoding_needs_no_extra_and_loads_no_client(tmp_path):
    (tmp_path / "a.har").write_bytes(har(har_entry({"text": THINKING.decode()})))
    (tmp_path / "a.yaml").write_bytes(b"interactions: []\n")
    code = """
import sys
sys.modules.update(dict.fromkeys("yaml httpx httptools anyio trio hypothesis".split()))
from tokenwire.cli import main
statuses = [main(["decode", path]) for path in sys.argv[1:]]
print(statuses, sorted({"asyncio", "tokenwire.calls", "tokenwire.drivers"} & set(sys.modules)))
"""
    files = [SAMPLES / "cut.sse", KILLED, *sorted(HTTP.iterdir()), *sorted(tmp_path.iterdir())]
    done = subprocess.run([sys.executable, "-c", code, *files], capture_output=True, text=True)
    assert done.stdout.endswith("[3, 3, 3, 0, 0, 0, 0, 2] []\n")
    assert "pip install 'tokenwire[captures]'" in done.stderr


def test_markup():
    text = 'Hm.</think><tool_call>{"name": "f", "arguments": {"a": 1}}</tool_call>'
    body = CHAT.body(*CHAT.reply(("text", [text])))
    options = ("--json", "--markup", "auto", "--starts-in-reasoning")
    (found,) = run("decode", "-", *options, stdin=body).lines
    assert (found["reasoning"], found["tool_calls"][0]["arguments"]) == ("Hm.", {"a": 1})
    assert run("decode", "-", "--json", stdin=body).lines[0]["text"] == text
