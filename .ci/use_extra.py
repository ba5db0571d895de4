"""Uses the one extra that is named, in an environment that has no other."""

import io
import sys

from tokenwire import Request, provider, user
from tokenwire.testing import FakeProvider

REQUEST = Request(messages=[user("Hi")])
CASSETTE = b"""interactions:
- request: {method: POST, uri: 'http://127.0.0.1/api/chat', body: '', headers: {}}
  response:
    body: {string: '{"message": {"content": "Hello"}, "done": true}'}
    headers: {}
    status: {code: 200, message: OK}
version: 1
"""


async def ask(client_type):
    with FakeProvider("anthropic", ["Hello"]) as fake:
        async with client_type(fake.provider()) as client:
            return (await client.complete(REQUEST)).text


def use_blocking():
    from tokenwire.drivers.blocking import Client

    with FakeProvider("ollama", ["Hello"]) as fake, Client(fake.provider()) as client:
        assert client.complete(REQUEST).text == "Hello"


def use_asyncio():
    import asyncio

    from tokenwire.drivers.asyncio import Client

    assert asyncio.run(ask(Client)) == "Hello"


def use_trio():
    import trio

    from tokenwire.drivers.trio import Client

    assert trio.run(ask, Client) == "Hello"


def use_httpx():
    import asyncio

    from tokenwire.drivers.httpx import AsyncClient, Client

    assert asyncio.run(ask(AsyncClient)) == "Hello"
    with FakeProvider("ollama", ["Hello"]) as fake, Client(fake.provider()) as client:
        assert client.complete(REQUEST).text == "Hello"


def use_proxy():
    import subprocess
    import urllib.request

    with FakeProvider("ollama", ["Hello"]) as fake:
        command = [sys.executable, "-m", "tokenwire", "proxy", "ollama/m", "--base-url", fake.url]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as proxy:
            try:
                url = f"{proxy.stdout.readline().strip()}/v1/chat/completions"
                body = b'{"model": "m", "messages": [{"role": "user", "content": "Hi"}]}'
                asked = urllib.request.Request(url, body, {"content-type": "application/json"})
                direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
                assert b"Hello" in direct.open(asked, timeout=30).read()
            finally:
                proxy.kill()


def use_aws():
    from botocore.credentials import Credentials

    from tokenwire.drivers.aws import SigV4

    signer = SigV4("us-east-1", Credentials("dummy", "dummy"))
    bedrock = provider("bedrock/model", base_url="http://127.0.0.1:1", signer=signer)
    assert bedrock.build(REQUEST).headers["authorization"].startswith("AWS4-HMAC-SHA256")


def use_captures():
    from tokenwire.captures import read_capture

    assert [response.dialect for response in read_capture(io.BytesIO(CASSETTE))] == ["ollama"]


def use_testing():
    from hypothesis import find

    from tokenwire.testing.strategies import messages

    assert find(messages("gemini"), lambda message: message.tool_calls).tool_calls


globals()[f"use_{sys.argv[1]}"]()
