"""Each client, made where a test cannot reach it, is recorded, replayed and given faults."""

import asyncio
import contextlib
import itertools
import socket
from concurrent.futures import ThreadPoolExecutor

import anthropic
import httpx
import ollama
import openai
import pytest
import trio
from google import genai

from tokenwire import DeadlineError, Request, Retry, Timeouts, TruncatedError, provider, user
from tokenwire.drivers import (
    asyncio as on_asyncio,
    blocking,
    httpx as on_httpx,
    trio as on_trio,
)
from tokenwire.testing import (
    Cut,
    ErrorEvent,
    ErrorStatus,
    FakeProvider,
    KeepAlives,
    NoResponse,
    Stall,
)
from tokenwire.testing.recording.clients import clients_diverted
from tokenwire.testing.recording.network import LiveHosts, network_closed
from tokenwire.testing.recording.recording import Plan, Recording

QUESTIONS = [f"question number {number}" for number in range(4)]


class Stopped(BaseException):
    pass


def stop(problem):
    raise Stopped(problem)


def said(text):
    return [{"role": "user", "content": text}]


def ask_openai(url, text):
    with openai.OpenAI(base_url=url, api_key="dummy") as client:
        chunks = client.chat.completions.create(model="m", messages=said(text), stream=True)
        return "".join(chunk.choices[0].delta.content or "" for chunk in chunks if chunk.choices)


def ask_anthropic(url, text):
    async def main():
        async with anthropic.AsyncAnthropic(base_url=url, api_key="dummy") as client:
            return await client.messages.create(model="m", max_tokens=9, messages=said(text))

    return asyncio.run(main()).content[0].text


def ask_gemini(url, text):
    with genai.Client(vertexai=False, api_key="dummy", http_options={"base_url": url}) as client:
        chunks = client.models.generate_content_stream(model="m", contents=text)
        return "".join(chunk.text or "" for chunk in chunks)


def ask_ollama(url, text):
    with ollama.Client(url) as client:
        return "".join(part.message.content for part in client.chat("m", said(text), stream=True))


def ours(client_type, run=None):
    def ask(url, text, **options):
        vendor = provider("openai-chat", base_url=url, model="m", api_key="dummy", env={})
        request = Request(messages=[user(text)])
        if run is None:
            with client_type(vendor, **options) as client:
                return client.complete(request).text

        async def main():
            async with client_type(vendor, **options) as client:
                return (await client.complete(request)).text

        return run(main)

    return ask


OURS = {
    "blocking": ours(blocking.Client),
    "asyncio": ours(on_asyncio.Client, lambda main: asyncio.run(main())),
    "trio": ours(on_trio.Client, trio.run),
    "httpx": ours(on_httpx.Client),
    "async httpx": ours(on_httpx.AsyncClient, lambda main: asyncio.run(main())),
}
CLIENTS = {
    "openai": ("openai-chat", ask_openai),
    "anthropic": ("anthropic", ask_anthropic),
    "gemini": ("gemini", ask_gemini),
    "ollama": ("ollama", ask_ollama),
    **{name: ("openai-chat", ask) for name, ask in OURS.items()},
}


def echo(request):
    return next(text for text in QUESTIONS if text.encode() in request.body)


@contextlib.contextmanager
def running(folder, mode="none", fault=None, times=1):
    plan = fault and Plan(fault, None, times, patience=0.05)
    recording = Recording(folder / "a.jsonl", mode, plan, draft=lambda: folder / "draft", fail=stop)
    with recording.writer, clients_diverted(recording, LiveHosts(())):
        yield recording
    recording.save()


def record(folder, name, questions=QUESTIONS[:1]):
    """Returns the client, and the URL of a server that has since stopped."""
    dialect, ask = CLIENTS[name]
    with FakeProvider(dialect, itertools.repeat(echo)) as fake, running(folder, "once"):
        assert [ask(fake.url, text) for text in questions] == questions
    return ask, fake.url


@pytest.mark.parametrize("name", CLIENTS)
def test_calls_replay_in_another_order_from_threads(name, tmp_path):
    ask, url = record(tmp_path, name, QUESTIONS)
    with running(tmp_path) as recording, ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda text: ask(url, text), QUESTIONS[::-1])) == QUESTIONS[::-1]
        with pytest.raises(Stopped, match="'a new question'"):
            ask(url, "a new question")
    assert len(recording.requests) == 5  # so nothing retried the mismatch


@pytest.mark.parametrize("name", OURS)
def test_our_clients_meet_each_fault(name, tmp_path):
    ask, url = record(tmp_path, name)
    errors = {Cut(): TruncatedError, Stall(): DeadlineError, KeepAlives(): DeadlineError}
    for fault, error in errors.items():
        with running(tmp_path, fault=fault), pytest.raises(error):
            ask(url, QUESTIONS[0], retry=Retry(max_retries=0))
    for fault in (NoResponse(), NoResponse(None), ErrorStatus(503), ErrorEvent(), Cut(how="reset")):
        with running(tmp_path, fault=fault, times=2) as recording:
            assert ask(url, QUESTIONS[0], retry=Retry(base_delay=0, restart=True)) == QUESTIONS[0]
        assert len(recording.requests) == 3


def test_a_stall_with_an_end_is_held_to_our_deadlines(tmp_path):
    ask, url = record(tmp_path, "blocking")
    with running(tmp_path, fault=Stall(0.01)):
        assert ask(url, QUESTIONS[0], retry=Retry(max_retries=0)) == QUESTIONS[0]
    with running(tmp_path, fault=Stall(3600)), pytest.raises(DeadlineError):
        ask(url, QUESTIONS[0], timeouts=Timeouts(total=0.02))


def test_our_clients_failures_are_recorded(tmp_path):
    ask, retry = OURS["blocking"], Retry(base_delay=0, restart=True)
    script = [NoResponse(), Cut(how="close"), "Hello"]
    with FakeProvider("openai-chat", script) as fake, running(tmp_path, "once"):
        ask(fake.url, "Hi", retry=retry)
    with running(tmp_path) as recording:
        assert ask(fake.url, "Hi", retry=retry) == "Hello"
    assert len(recording.requests) == 3


@pytest.mark.parametrize(
    ("fault", "timeout", "error"),
    [
        (Stall(), 3600, httpx.ReadTimeout),
        (Stall(7200), 3600, httpx.ReadTimeout),
        (Stall(), None, Stopped),
        (NoResponse(None), None, Stopped),
        (KeepAlives(), 3600, Stopped),
    ],
)
def test_a_wait_ends_in_the_clients_timeout_or_is_called_a_hang(fault, timeout, error, tmp_path):
    with FakeProvider("ollama", ["Hello there, friend"]) as fake, running(tmp_path, "once"):
        httpx.post(fake.url, json={})
    with running(tmp_path, fault=fault), pytest.raises(error, match=r"stalled|would hang"):
        httpx.post(fake.url, json={}, timeout=timeout)


def test_no_other_library_gets_through_but_to_a_live_host():
    with FakeProvider("ollama") as allowed, FakeProvider("ollama") as other:
        allowed_port, other_port = (httpx.URL(fake.url).port for fake in (allowed, other))
        with network_closed(LiveHosts(f"localhost:{allowed_port}"), stop):
            socket.create_connection(("127.0.0.1", allowed_port)).close()
            with pytest.raises(Stopped, match=f"'127.0.0.1', port {other_port}"):
                socket.create_connection(("127.0.0.1", other_port))
            with pytest.raises(Stopped):
                socket.socket().connect_ex(("127.0.0.1", other_port))
        socket.create_connection(("127.0.0.1", other_port)).close()


def test_a_name_is_not_looked_up(monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, port: [])
    with network_closed(LiveHosts("db.invalid"), stop):
        assert socket.getaddrinfo("db.invalid", 1) == socket.getaddrinfo("localhost", 1) == []
        with pytest.raises(Stopped, match=r"api\.invalid"):
            socket.getaddrinfo(b"api.invalid", 443)
