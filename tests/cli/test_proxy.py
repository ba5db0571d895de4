import contextlib
import json
import os
import signal
import subprocess
import sys

import httpx
import pytest

from tests.support import gateways
from tokenwire import Message, Reasoning, Text, ToolCall, TruncatedError, Usage, decode
from tokenwire.captures import read_capture
from tokenwire.testing import FakeProvider

KEY = "sk-upstream-0123456789abcdef"
CALLING = Message(blocks=(Reasoning("Hm", "c2ln"), ToolCall("c1", "get_weather", {"city": "Oslo"})))
ANSWER = Message(blocks=(Text("It rains all day long."),), usage=Usage(30, 4))
ASKED = {"model": "m", "stream": True, "messages": [{"role": "user", "content": "Private"}]}


def start(*arguments, **env):
    command = [sys.executable, "-m", "tokenwire", "proxy", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, env=os.environ | {"UPSTREAM_KEY": KEY} | env, **pipes)


@contextlib.contextmanager
def proxy(*arguments, **env):
    with start(*arguments, **env) as process:
        try:
            process.url = process.stdout.readline().strip()
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            process.log = process.communicate(timeout=30)[1]


def to(fake):
    return f"{fake.dialect}/up", "--base-url", fake.url, "--api-key-env", "UPSTREAM_KEY"


def test_two_workers_need_no_shared_state_and_each_logs_and_records(tmp_path):
    capture = tmp_path / "upstream.jsonl"
    with (
        FakeProvider("anthropic", [CALLING, ANSWER]) as fake,
        proxy(*to(fake)) as first,
        proxy(*to(fake), "--record", capture) as second,
    ):
        asked = {"model": "m", "input": [{"role": "user", "content": "Private"}]}
        asked["input"] += httpx.post(f"{first.url}/v1/responses", json=asked).json()["output"]
        asked["input"].append({"type": "function_call_output", "call_id": "c1", "output": "Rain"})
        assert httpx.post(f"{second.url}/v1/responses", json=asked | {"top_logprobs": 2}).is_success
    assert fake.requests[1].json["messages"][1]["content"][0]["signature"] == "c2ln"
    line = second.log.splitlines()[1]
    assert line.startswith("200  openai-responses > anthropic/up  complete (stop)  30 in, 4 out")
    assert line.endswith("dropped top_logprobs") and "Private" not in second.log
    (saved,) = read_capture(capture)
    assert saved.dialect == "anthropic" and KEY not in capture.read_text()


def test_a_log_that_nobody_reads_does_not_stop_it():
    with proxy("ollama/m", "--base-url", "http://127.0.0.1:9") as running, httpx.Client() as http:
        assert {http.get(f"{running.url}/{'x' * 200}").status_code for _ in range(300)} == {404}


def test_faults_take_turns():
    faults = [f"--fault={fault}" for fault in ("status:429", "cut", "cut:how=reset", "none")]
    with FakeProvider("ollama", [ANSWER] * 3) as fake, proxy(*to(fake), *faults) as running:
        url = f"{running.url}/v1/chat/completions"
        assert (
            httpx.get(f"{running.url}/v1/models", headers={"host": "x.example"}).status_code == 403
        )
        assert httpx.post(url, json=ASKED).status_code == 429
        with pytest.raises(TruncatedError):
            list(decode("openai-chat", httpx.post(url, json=ASKED).content))
        with pytest.raises(httpx.TransportError):
            httpx.post(url, json=ASKED)
        *_, done = decode("openai-chat", httpx.post(url, json=ASKED).content)
    assert done.message.text == ANSWER.text


@pytest.mark.parametrize("name", ["providers.toml", "providers.json"])
def test_a_file_of_providers_and_a_key_of_its_own(tmp_path, name):
    with FakeProvider("gemini", [CALLING, ANSWER]) as fake:
        config = {"name": "m", "type": "gemini", "model": "up", "base_url": fake.url}
        config["api_key_env"] = "UPSTREAM_KEY"
        toml = "\r\n".join(["[[providers]]", *(f'{k} = "{v}"' for k, v in config.items())])
        path = tmp_path / name
        path.write_text(toml if name.endswith("toml") else json.dumps([config]), "utf-8-sig")
        with proxy(path, TOKENWIRE_PROXY_KEY="own") as running:
            assert httpx.post(f"{running.url}/api/chat", json=ASKED).status_code == 401
            assert list(gateways.messages(running.url, True, "own"))[1] == ANSWER.text
    assert fake.requests[0].headers["x-goog-api-key"] == KEY


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["ollama/m", "--host", "0.0.0.0"], "set TOKENWIRE_PROXY_KEY"),
        (["groq/m"], "needs a credential"),
        (["missing.toml"], "missing.toml"),
    ],
)
def test_it_does_not_start_when_it_could_not_work(arguments, words):
    with start(*arguments, GROQ_API_KEY="", TOKENWIRE_PROXY_KEY="") as process:
        out, errors = process.communicate(timeout=60)
    assert (process.returncode, out) == (2, "") and words in errors
