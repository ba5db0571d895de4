import contextlib
import http.client
import math
import shlex
import signal
import subprocess
import sys
import time

import openai
import pytest

from tests.support.recorded import recorded
from tokenwire import assistant, encode
from tokenwire.captures import CapturedResponse, CaptureWriter, Chunk, Ending
from tokenwire.cli import main
from tokenwire.cli.serve import parse_fault
from tokenwire.testing import (
    Corrupt,
    Cut,
    ErrorEvent,
    ErrorStatus,
    FakeProvider,
    KeepAlives,
    NoResponse,
    Stall,
)
from tokenwire.testing.fake.replies import reply_of

ONE, TWO = (encode("openai-chat", assistant(text)) for text in ("one", "two"))


def captured(chunks, ending=None, **details):
    def body():
        yield from (Chunk(*chunk) for chunk in chunks)
        return ending or Ending()

    return CapturedResponse(body(), "capture", dialect="openai-chat", **details)


def saved(tmp_path, *responses):
    with CaptureWriter(path := tmp_path / "capture") as writer:
        for response in responses:
            writer.add(response)
    return str(path)


@contextlib.contextmanager
def serving(*arguments, name="serve"):
    command = [sys.executable, "-m", "tokenwire", name, *arguments]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        text=True,
        # A shell starts a background job with this signal ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as server:
        try:
            yield server.stdout.readline().strip()
            server.send_signal(signal.SIGINT)
            assert server.wait(60) == 130
        finally:
            server.kill()


def post(url, body=b"{}"):
    connection = http.client.HTTPConnection(url.removeprefix("http://"), timeout=60)
    with contextlib.closing(connection):
        connection.request("POST", "/v1/chat/completions?key=dummy-key", body)
        response = connection.getresponse()
        return response, response.read()


def test_an_sdk_reads_a_bare_body_from_loopback(tmp_path):
    (tmp_path / "body").write_bytes(ONE)
    with serving(str(tmp_path / "body")) as url:
        assert url.startswith("http://127.0.0.1:")
        with openai.OpenAI(base_url=url, api_key="dummy") as client:
            chunks = client.chat.completions.create(model="m", messages=[], stream=True)
            assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "one"


def test_responses_and_faults_take_turns(tmp_path, capfd):
    path = saved(tmp_path, captured([(ONE, 1000)]), captured([(TWO, 1000)]))
    faults = ["--fault=status:429,retry-after=3", "--fault=cut:byte=9", "--fault=none"]
    with serving(path, "--flat-out", *faults) as url:
        answers = [post(url) for _ in range(9)]
    assert [response.status for response, _ in answers] == [429, 200, 200] * 3
    assert answers[0][0].getheader("retry-after") == "3"
    assert [body for _, body in answers[1::3]] == [ONE[:9], TWO[:9], ONE[:9]]
    assert [body for _, body in answers[2::3]] == [ONE, TWO, ONE]
    log = capfd.readouterr().err
    assert "POST /v1/chat/completions: response 2" in log and "dummy-key" not in log


def test_run_gives_a_command_the_url_and_exits_as_it_did(tmp_path):
    path = saved(tmp_path, captured([(ONE,)]), captured([(TWO,)]))
    code = """import os, sys, urllib.request
sys.exit(7 * (b"two" in urllib.request.urlopen(os.environ["TOKENWIRE_URL"], b"{}").read()))"""
    client = shlex.join([sys.executable, "-c", code])
    assert main(["serve", path, "--response", "2", "--run", client]) == 7


def test_the_recorded_pace_is_kept(tmp_path):
    path = saved(tmp_path, captured([(ONE[:50], 0.1), (ONE[50:], 0.3)], head_time=0.05))
    with serving(path) as url:
        start = time.monotonic()
        assert post(url)[1] == ONE
        assert time.monotonic() - start >= 0.29


def test_waits_follow_the_speed():
    def waits(speed, delay=None):
        chunks = [(ONE[:50], 3), (ONE[50:60], 2), (ONE[60:], 7)]
        reply = reply_of(captured(chunks, Ending(time=9), head_time=1), speed, delay)
        assert b"".join(data for _, data in reply.message.chunks) == ONE
        return [reply.wait, *(wait for wait, _ in reply.message.chunks)]

    assert waits(1) == [1, 2, 0, 4, 2]
    assert waits(2) == [0.5, 1, 0, 2, 1]
    assert waits(math.inf) == [0] * 5
    assert waits(1, delay=0.5) == [0] + [0.5] * ONE.count(b"data:")


def test_status_and_headers_are_replayed_less_those_of_the_old_wire():
    headers = {"x-request-id": "r", "content-encoding": "gzip", "x-bad": "a\r\nx-more: b"}
    reply = reply_of(captured([(b"{}",)], status=503, headers=headers), 1)
    with FakeProvider("openai-chat", [reply]) as fake:
        response, body = post(fake.url)
    assert (response.status, body) == (503, b"{}")
    assert dict(response.getheaders()).keys() == {"x-request-id", "content-type", "content-length"}


@pytest.mark.parametrize(
    ("chunks", "status", "error"),
    [([(ONE[:50],)], 200, http.client.IncompleteRead), ([], None, http.client.RemoteDisconnected)],
)
def test_a_broken_connection_breaks_again(chunks, status, error):
    reply = reply_of(captured(chunks, Ending("error"), status=status), 1)
    with FakeProvider("openai-chat", [reply]) as fake, pytest.raises(error):
        post(fake.url)


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("none", None),
        ("cut", Cut()),
        ("cut:event=-1,how=reset", Cut(event=-1, how="reset")),
        ("stall:2.5,byte=10", Stall(2.5, byte=10)),
        ("keep-alives:every=1", KeepAlives(every=1)),
        ("corrupt:byte=5,data=xy", Corrupt(byte=5, data=b"xy")),
        ("error:rate_limited,message=a=b", ErrorEvent("rate_limited", message="a=b")),
        ("status:429,retry_after=2", ErrorStatus(429, retry_after=2)),
        ("no-response:null", NoResponse(None)),
    ],
)
def test_every_fault_can_be_spelt(text, fault):
    assert parse_fault(text) == fault


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("--fault=melt", "is not one of cut, stall"),
        ("--fault=cut:3", "cut takes event=, byte=, how="),
        ("--fault=status", "missing required field"),
        ("--fault=stall:-1", "must be >= 0"),
        ("--port=70000", "is not a port"),
        ("--speed=0", "not a number above 0"),
    ],
)
def test_mistakes_exit_with_2(option, words, capsys):
    assert main(["serve", "unread", option]) == 2
    assert words in capsys.readouterr().err


def test_a_port_in_use_is_named(tmp_path, capsys):
    with FakeProvider("ollama") as fake:
        port = fake.url.rpartition(":")[2]
        assert main(["serve", saved(tmp_path, captured([(ONE,)])), "--port", port]) == 2
    assert f"cannot listen on 127.0.0.1:{port}" in capsys.readouterr().err


def test_requests_are_matched_and_a_spoilt_response_comes_again(tmp_path, capfd):
    path = saved(tmp_path, *recorded(({"ask": 1, "id": "a"}, ONE), ({"ask": 2, "id": "b"}, TWO)))
    with serving(path, "--ignore=id", "--fault=cut:byte=9", "--fault=none") as url:
        assert [post(url, b'{"ask": 2}')[1] for _ in range(4)] == [TWO[:9], TWO] * 2
        response, body = post(url, b'{"ask": 3}')
    assert response.status == 400 and b"recorded: 1" in body
    assert "sent:     3" in capfd.readouterr().err


def test_run_fails_on_a_mismatch_that_the_command_swallowed(tmp_path):
    path = saved(tmp_path, *recorded(({"ask": 1}, ONE)))
    code = """import contextlib, os, urllib.request
with contextlib.suppress(OSError): urllib.request.urlopen(os.environ["TOKENWIRE_URL"], b"{}")"""
    client = shlex.join([sys.executable, "-c", code])
    assert main(["serve", path, "--run", client]) == 1
    assert main(["serve", path, "--in-order", "--run", client]) == 0


def test_a_body_that_was_not_saved_is_refused_and_spoils_no_other(tmp_path):
    path = saved(tmp_path, captured([(ONE,)]), captured([], Ending("unreadable", "it was lost")))
    with serving(path) as url:
        (_, first), (response, second) = post(url), post(url)
    assert (first, response.status) == (ONE, 400) and b"it was lost" in second


def test_what_a_proxy_recorded_replays_behind_a_proxy(tmp_path, monkeypatch):
    def answers(upstream, texts, *options):
        with (
            serving("anthropic/up", "--base-url", upstream, *options, name="proxy") as url,
            openai.OpenAI(base_url=f"{url}/v1", api_key="dummy", max_retries=0) as client,
        ):
            return [client.responses.create(model="m", input=text).output_text for text in texts]

    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
    path = str(tmp_path / "upstream.jsonl")
    with FakeProvider("anthropic", ["one", "two"]) as fake:
        assert answers(fake.url, "AB", "--record", path) == ["one", "two"]
    with serving(path) as url:
        assert answers(url, "BA") == ["two", "one"]
