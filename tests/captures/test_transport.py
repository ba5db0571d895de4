import asyncio
import time

import anthropic
import httpx
import httpx2
import openai
import pytest

from tests.support.capture_files import (
    ANSWER,
    SAMPLES,
    STORED,
    THINKING,
    capture,
    chat_frame,
    exchange,
    har,
    har_entry,
    read,
)
from tests.support.recorded import recorded
from tokenwire import FormatError, assistant, encode
from tokenwire.captures import UnmatchedRequest, replay_transport

URL = "http://127.0.0.1:9"
ASK = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}]}
packages = pytest.mark.parametrize("package", [httpx, httpx2])


def test_the_anthropic_sdk_reads_a_bare_body():
    transport = replay_transport(SAMPLES / "thinking.sse")
    http = anthropic.DefaultHttpxClient(transport=transport, trust_env=False)
    client = anthropic.Anthropic(base_url=URL, api_key="dummy", http_client=http)
    with client, client.messages.stream(**ASK) as stream:
        assert stream.get_final_text() == ANSWER
    assert transport.requests[0].url.path == "/v1/messages"


def test_the_async_openai_sdk_reads_each_turn():
    async def main():
        transport = replay_transport(STORED / "capture-v1-tools.jsonl", in_order=True)
        http = openai.DefaultAsyncHttpxClient(transport=transport, trust_env=False)
        async with openai.AsyncOpenAI(base_url=URL, api_key="dummy", http_client=http) as client:
            for _ in range(2):
                async with client.chat.completions.stream(**ASK) as stream:
                    messages.append((await stream.get_final_completion()).choices[0].message)

    messages = []
    asyncio.run(main())
    assert messages[0].tool_calls[0].function.name == "get_weather"
    assert messages[1].content == "It's sunny and warm in Paris."


@packages
def test_chunks_and_failures_come_as_recorded(package):
    responses = read(STORED / "capture-v1-killed.jsonl")
    chunks = []
    with package.Client(transport=replay_transport(responses, in_order=True)) as client:
        with client.stream("POST", URL) as response, pytest.raises(package.RemoteProtocolError):
            chunks.extend(response.iter_raw())
        with pytest.raises(package.ConnectError, match="no response from"):
            client.post(URL)
        with pytest.raises(UnmatchedRequest, match="the capture has 2 for it"):
            client.post(URL)
    assert chunks == [chunk.data for chunk in responses[0].chunks]


@packages
@pytest.mark.parametrize(
    ("how", "error"), [("timeout", "ReadTimeout"), ("closed", "RemoteProtocolError")]
)
def test_an_unfinished_body_does_not_end_cleanly(package, how, error):
    transport = replay_transport(read(capture(*exchange((0, chat_frame("a")), how=how))))
    with pytest.raises(getattr(package, error)):
        package.Client(transport=transport).post(URL)


def test_headers_of_the_wire_are_left_out():
    saved = b"HTTP/2 429\r\ncontent-encoding: gzip\r\nretry-after: 3\r\n\r\n" + THINKING
    response = httpx.Client(transport=replay_transport(read(saved))).post(URL)
    assert (response.status_code, response.content) == (429, THINKING)
    assert response.headers["retry-after"] == "3"


@pytest.mark.parametrize(
    ("dialect", "stream", "content_type"),
    [
        ("anthropic", True, "text/event-stream"),
        ("ollama", True, "application/x-ndjson"),
        ("bedrock", True, "application/vnd.amazon.eventstream"),
        ("bedrock", False, "application/json"),
    ],
)
def test_a_bare_body_gets_its_content_type(dialect, stream, content_type):
    transport = replay_transport(read(encode(dialect, assistant("Hi"), stream=stream)))
    assert httpx.Client(transport=transport).post(URL).headers["content-type"] == content_type


def test_pace(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[-1])
    monkeypatch.setattr(time, "sleep", lambda seconds: clock.append(clock[-1] + seconds))
    transport = replay_transport(read(capture(*exchange((2, b":"), (10, b"\n")))), speed=2)
    with httpx.Client(transport=transport).stream("POST", URL) as response:
        assert [clock[-1] for _ in response.iter_raw()] == [1, 5]


@packages
def test_concurrent_calls_get_their_own_answers(package):
    calls = [({"ask": text}, text.encode()) for text in "CBA"]

    async def main():
        async with package.AsyncClient(transport=replay_transport(recorded(*calls))) as client:
            posts = (client.post(f"{URL}/v1/chat/completions", json={"ask": t}) for t in "ABC")
            return [response.text for response in await asyncio.gather(*posts)]

    assert asyncio.run(main()) == ["A", "B", "C"]


def test_a_mismatch_that_an_sdk_wrapped_is_still_shown():
    transport = replay_transport(recorded((ASK, THINKING)))
    transport.check()
    http = anthropic.DefaultHttpxClient(transport=transport, trust_env=False)
    client = anthropic.Anthropic(base_url=URL, api_key="dummy", http_client=http, max_retries=0)
    with pytest.raises((anthropic.APIConnectionError, UnmatchedRequest)):
        client.messages.create(**ASK | {"max_tokens": 10})
    with pytest.raises(UnmatchedRequest, match=r"max_tokens\n +recorded: 9\n +sent: +10"):
        transport.check()


def test_a_body_that_was_not_saved_is_not_replayed_as_a_dropped_connection():
    saved = read(har(har_entry(None, status=429), har_entry(None)))
    transport = replay_transport(saved, in_order=True)
    with httpx.Client(transport=transport) as client:
        assert client.post(URL).status_code == 429
        with pytest.raises(FormatError, match="response 2 cannot be replayed"):
            client.post(URL)
    with pytest.raises(FormatError):
        transport.check()
