import asyncio
import io
import json
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.capture_files import chat_frame, read, verdict
from tokenwire import (
    Call,
    Failed,
    HTTPRequest,
    Request,
    Restart,
    Retry,
    Retrying,
    StreamError,
    Timeouts,
    dialect_names,
    provider,
    user,
)
from tokenwire.captures import CaptureWriter
from tokenwire.drivers import asyncio as on_asyncio, httpx as on_httpx
from tokenwire.testing import Cut, ErrorStatus, FakeProvider, NoResponse, Reply

REQUEST = Request(messages=[user("Hi")])
UNREACHED = provider("openai-chat/m", base_url="http://127.0.0.1:9", api_key="dummy-key", env={})


@pytest.mark.parametrize("dialect", dialect_names())
def test_every_attempt_replays_as_it_was_seen(dialect, tmp_path):
    path = tmp_path / "call.jsonl"
    script = [ErrorStatus(503), NoResponse(), Reply("ünï " * 9, Cut(how="close")), "Whole."]
    retry = Retry(base_delay=0, restart=True)
    with FakeProvider(dialect, script) as fake, CaptureWriter(path) as writer:
        client = on_httpx.Client(fake.provider(), retry=retry, record=writer)
        with client, client.stream(REQUEST) as stream:
            seen = [event for event in stream if not isinstance(event, Restart)]
    responses = read(path)
    assert [(r.attempt, r.status) for r in responses] == [(1, 503), (2, None), (3, 200), (4, 200)]
    replayed = [event for response in responses for event in response.replay()]
    assert replayed[:-1] == [Failed(e.cause) if isinstance(e, Retrying) else e for e in seen[:-1]]
    assert replayed[-1].message.blocks == seen[-1].message.blocks
    assert responses[0].request.body == fake.requests[0].body
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def echo(request):
    return Reply(request.json["messages"][0]["content"] * 20, delay=0.001)


def test_concurrent_calls_share_a_writer():
    prompts = [f"prompt {number} " for number in range(8)]
    file = io.BytesIO()

    def in_a_thread(prompt):
        with on_httpx.Client(fake.provider(), record=writer) as client:
            client.complete(Request(messages=[user(prompt)]))

    async def in_tasks():
        async with on_asyncio.Client(fake.provider(), env={}, record=writer) as client:
            await asyncio.gather(
                *(client.complete(Request(messages=[user(p)])) for p in prompts[3:])
            )

    fake = FakeProvider("ollama", [echo] * 8)
    with fake, CaptureWriter(file) as writer, ThreadPoolExecutor(3) as pool:
        results = pool.map(in_a_thread, prompts[:3])
        asyncio.run(in_tasks())
        list(results)
    found = {
        json.loads(response.request.body)["messages"][0]["content"]: verdict(response).message.text
        for response in read(file.getvalue())
    }
    assert found == {prompt: prompt * 20 for prompt in prompts}


def test_each_chunk_is_on_disk_as_it_arrives(tmp_path):
    with CaptureWriter(tmp_path / "c") as writer:
        call = Call(UNREACHED, REQUEST, record=writer)
        call.next_action(10.0)
        call.response(200, {}, 10.5)
        call.data(b": caf\xc3", 11.0)
        call.data(b"\xa9\n", 12.0)
        (response,) = read(tmp_path / "c")
        assert response.chunks == [(b": caf\xc3", 1.0), (b"\xa9\n", 2.0)]
        assert (response.head_time, response.ending.how) == (0.5, "cut")
    call.data(b"\n", 13.0)  # a call may outlive its writer
    assert read(tmp_path / "c")[0].ending.how == "closed"


@pytest.mark.parametrize("deadline", ["connect", "first_content", "stall", "total"])
def test_each_deadline_replays_as_itself(deadline):
    file = io.BytesIO()
    timeouts = Timeouts(total=5 if deadline == "total" else None)
    call = Call(
        UNREACHED,
        REQUEST,
        retry=Retry(max_retries=0),
        timeouts=timeouts,
        record=CaptureWriter(file),
    )
    call.next_action(0)
    if deadline != "connect":
        call.response(200, {}, 1)
    if deadline == "stall":
        call.data(b'data: {"choices":[{"delta":{"content":"a"}}]}\n\n', 2)
    call.timeout(900, connecting=deadline == "connect")
    with pytest.raises(StreamError) as live:
        call.result()
    assert live.value.deadline == deadline
    assert verdict(read(file.getvalue())[0]).error == live.value


def test_a_replaced_file_loses_its_wider_permissions(tmp_path):
    path = tmp_path / "capture"
    path.write_text("old " * 99)
    path.chmod(0o664)
    CaptureWriter(path).close()
    assert (stat.S_IMODE(path.stat().st_mode), read(path)) == (0o600, [])


def test_threads_that_share_a_writer_each_have_their_own_key_covered(tmp_path):
    def call(number):
        key = f"sk-{number}-Zq9Zq9Zq9"
        request = HTTPRequest("POST", f"http://127.0.0.1/{number}", {"x-api-key": key}, b"")
        attempt = writer.attempt(request, "openai-chat", "", 1, 0)
        attempt.response(200, {}, 0)
        for letter in f"{number}: {key} " * 5:
            attempt.data(chat_frame(letter), 0)
        attempt.end("end", "", 0)

    with CaptureWriter(tmp_path / "c") as writer, ThreadPoolExecutor(16) as pool:
        list(pool.map(call, range(10, 74)))
    found = {r.request.url[-2:]: verdict(r).error.partial.text for r in read(tmp_path / "c")}
    assert found == {str(n): f"{n}: {'*' * 15} " * 5 for n in range(10, 74)}


ENDS_EARLY = """
import os, sys
from tokenwire import HTTPRequest
from tokenwire.captures import CaptureWriter

request = HTTPRequest("POST", "http://127.0.0.1/", {"x-api-key": "sk-Zq9Zq9Zq9"}, b"")
attempt = CaptureWriter(sys.argv[1]).attempt(request, "ollama", "", 1, 0)
attempt.response(200, {}, 0)
for word in ("High", " tides"):
    attempt.data(b'{"message":{"content":"%b"},"done":false}\\n' % word.encode(), 0)
"""


@pytest.mark.parametrize(
    ("ending", "text", "how"),
    [("raise KeyError", "High tides", "closed"), ("os._exit(1)", "High", "cut")],
)
def test_a_process_that_ends_early(tmp_path, ending, text, how):
    """The last chunk waits, since its "s" could begin the key. Only a kill loses it."""
    subprocess.run([sys.executable, "-c", ENDS_EARLY + ending, tmp_path / "c"], capture_output=True)
    (response,) = read(tmp_path / "c")
    assert (response.ending.how, verdict(response).error.partial.text) == (how, text)
