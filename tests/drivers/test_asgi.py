import asyncio
import concurrent.futures
import contextlib
import json
import socket

import fastapi
import httpx
import pytest
from fastapi.testclient import TestClient

from tests.support import gateways
from tests.support.gateways import wait_until
from tokenwire import Message, Retry, Text, TruncatedError, Usage, decode, provider
from tokenwire.drivers.asgi import Gateway
from tokenwire.testing import FakeProvider, NoResponse, Raw, Reply, Stall

HELLO = Message(blocks=(Text("Hello there, my friend"),), usage=Usage(12, 5))
PATH = "/v1/messages"


def asked(text="Hi", stream=True):
    turns = [{"role": "user", "content": text}]
    return {"model": "m", "max_tokens": 9, "stream": stream, "messages": turns}


@pytest.fixture(scope="module")
def served():
    with gateways.serving() as served:
        yield served


@contextlib.contextmanager
def raw_client(served, body):
    data = json.dumps(body).encode()
    head = f"POST {PATH} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {len(data)}\r\n\r\n"
    with socket.create_connection(("127.0.0.1", served.port)) as client:
        client.sendall(head.encode() + data)
        yield client


def status_for(gateway, path="/v1/models", client="127.0.0.1", **headers):
    async def ask():
        transport = httpx.ASGITransport(gateway, client=(client, 1))
        async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1:1") as http:
            named = {name.replace("_", "-"): value for name, value in headers.items()}
            return (await http.get(path, headers=named)).status_code

    return asyncio.run(ask())


NOWHERE = provider("ollama/m", base_url="http://127.0.0.1:9")


@pytest.mark.parametrize(
    ("caller", "status"),
    [
        ({}, 200),
        ({"host": "localhost:1", "origin": "http://localhost:1"}, 200),
        ({"host": "[::1]:1", "client": "::ffff:127.0.0.1"}, 200),
        ({"host": "evil.example:1"}, 403),
        ({"host": "127.0.0.1.evil.example"}, 403),
        ({"host": "evil.example", "origin": "http://evil.example"}, 403),
        ({"origin": "https://evil.example"}, 403),
        ({"origin": "http://127.0.0.1:3000"}, 403),
        ({"origin": "null"}, 403),
        ({"client": "192.0.2.1"}, 403),
    ],
)
def test_with_no_key_only_programs_on_this_machine_are_served(caller, status):
    assert status_for(Gateway(NOWHERE), **caller) == status
    assert status_for(Gateway(NOWHERE, check_callers=False), **caller) == 200


@pytest.mark.parametrize(
    ("shown", "status"),
    [
        ({}, 401),
        ({"x_api_key": "own-ke"}, 401),
        ({"x_api_key": "own-key", "client": "192.0.2.1", "host": "gateway.example"}, 200),
        ({"authorization": "Bearer own-key"}, 200),
        ({"x_goog_api_key": "own-key"}, 200),
        ({"path": "/v1beta/models?key=own-key"}, 200),
    ],
)
def test_with_a_key_only_those_who_show_it_are_served(shown, status):
    assert status_for(Gateway(NOWHERE, api_key="own-key"), **shown) == status


@pytest.mark.parametrize("options", [{"api_key": " "}, {"stor": None}])
def test_a_wrong_option_fails_at_once(options):
    with pytest.raises((TypeError, ValueError)):
        Gateway(NOWHERE, **options)


def test_it_mounts_in_fastapi_and_meters_each_exchange():
    metered = []
    with FakeProvider("gemini", HELLO) as fake:
        app = fastapi.FastAPI()
        app.mount("/llm", Gateway(fake.provider(), meter=lambda relay, _: metered.append(relay)))
        with TestClient(app) as client:
            assert client.get("/llm/").text == "tokenwire is running\n"
            reply = client.post(f"/llm{PATH}", json=asked(stream=False)).json()
    assert reply["content"][0]["text"] == HELLO.text
    assert (metered[-1].usage, metered[-1].error) == (HELLO.usage, None)


@pytest.mark.parametrize("is_chunked", [True, False])
def test_a_request_that_is_too_large(served, is_chunked):
    served.app = Gateway(NOWHERE, max_request_bytes=100)
    body = json.dumps(asked("x" * 100)).encode()
    response = httpx.post(served.url + PATH, content=iter([body]) if is_chunked else body)
    assert response.status_code == 413 and "100 bytes" in response.json()["error"]["message"]


@pytest.mark.parametrize("script", [Reply(HELLO, Stall(event=2)), NoResponse(None)])
def test_a_client_that_leaves_closes_the_upstream(served, script):
    metered = []
    with FakeProvider("openai-chat", script) as fake:
        served.app = Gateway(fake.provider(), meter=lambda relay, _: metered.append(relay))
        with raw_client(served, asked()):
            wait_until(lambda: fake.requests)
        wait_until(lambda: metered and not fake.open_connections)
    assert type(metered[0].error) is TruncatedError and "client left" in str(metered[0].error)


def test_closing_it_ends_each_call_in_the_clients_own_error(served):
    metered = []

    async def meter(relay, scope):
        metered.append(relay)

    with FakeProvider("openai-chat", Reply(HELLO, Stall(event=2))) as fake:
        served.app = Gateway(fake.provider(), meter=meter)
        with httpx.stream("POST", served.url + PATH, json=asked()) as response:
            asyncio.run(served.app.aclose())
            assert b"the gateway is shutting down" in response.read()
        wait_until(lambda: metered)


def test_a_client_that_stops_reading_stops_the_upstream():
    frame = b'data: {"choices":[{"delta":{"content":"%b"}}]}\n\n' % (b"x" * 10_000)
    relays = []

    async def stall(gateway):
        incoming = asyncio.Queue()
        incoming.put_nowait({"type": "http.request", "body": json.dumps(asked()).encode()})
        stalled = asyncio.Event()

        async def send(message):
            if message["type"] == "http.response.body":
                stalled.set()
                await asyncio.Event().wait()

        scope = {"type": "http", "method": "POST", "path": PATH, "headers": []}
        task = asyncio.create_task(gateway(scope, incoming.get, send))
        await stalled.wait()
        await asyncio.sleep(0.3)
        task.cancel()
        await asyncio.wait([task])

    with FakeProvider("openai-chat", Raw([frame] * 2000)) as fake:
        asyncio.run(stall(Gateway(fake.provider(), meter=lambda relay, _: relays.append(relay))))
        wait_until(lambda: not fake.open_connections)
    assert 0 < len(relays[0].message.text) < 1_000_000


def test_callers_at_once_each_get_their_own_reply_on_kept_connections(served):
    def echo(request):
        return Reply(request.json["messages"][0]["content"] * 9, delay=0.001)

    def ask(number):
        response = http.post(served.url + PATH, json=asked(f"<{number}>"))
        return list(decode("anthropic", response.content))[-1].message.text

    with FakeProvider("openai-chat", [echo] * 200) as fake, httpx.Client(timeout=60) as http:
        served.app = Gateway(fake.provider())
        with concurrent.futures.ThreadPoolExecutor(10) as pool:
            assert list(pool.map(ask, range(200))) == [f"<{n}>" * 9 for n in range(200)]
    assert len({request.connection for request in fake.requests}) < 150


def test_an_upstream_that_is_down_and_a_credential_that_raises(served):
    served.app = Gateway(NOWHERE, retry=Retry(max_retries=0))
    assert httpx.post(served.url + PATH, json=asked()).status_code == 502

    def expired():
        raise OSError("the secret path")

    served.app = Gateway(provider("ollama/m", base_url=NOWHERE.base_url, api_key=expired))
    response = httpx.post(served.url + PATH, json=asked())
    assert response.status_code == 500 and "secret" not in response.text
