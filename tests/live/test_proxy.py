"""Each official SDK's tool loop on the real servers, through the gateway. See README.md here."""

import os

import attrs
import pytest

from tests.live.servers import Server
from tests.support import gateways
from tokenwire import provider
from tokenwire.drivers.asgi import Gateway

pytestmark = pytest.mark.skipif(not os.environ.get("TOKENWIRE_LIVE"), reason="set TOKENWIRE_LIVE=1")


@pytest.fixture(scope="module", params=["ollama", "llamacpp"])
def url(request):
    server = Server("ollama" if request.param == "ollama" else "llama-agent")
    server.start()
    upstream = provider(request.param, model="smollm2-agent", base_url=server.url, env={})
    with gateways.serving() as served:
        served.app = Gateway(
            upstream, rewrite=lambda asked: attrs.evolve(asked, temperature=0, max_tokens=80)
        )
        yield served.url
    server.stop()


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("client", gateways.CLIENTS, ids=lambda client: client.__name__)
def test_a_tool_loop(url, client, stream):
    calls, answer = client(url, stream)
    assert calls[0] == {"city": "Paris"}
    print(repr(answer))
