"""Puts a `Recording` under every HTTP client that an app may make for itself.

A test cannot reach such a client, so the method that sends is replaced on its class. For httpx and
httpx2 that is the public `handle_request` of their network transports. A mock, ASGI or WSGI
transport is left alone, and so a web app's test client works as usual.
"""

import contextlib
import importlib
import importlib.util
from collections.abc import Iterator
from typing import Any
from unittest import mock

from ...calls.call import Send
from ...captures.adapting import request_of
from ...captures.recorder import asend_recorded, send_recorded
from ...providers.provider import USER_AGENT
from .exchanges import ReplayedExchange, open_recorded
from .network import LiveHosts
from .recording import Recording
from .spoiling import OWN_DEADLINES


@contextlib.contextmanager
def clients_diverted(recording: Recording, live: LiveHosts) -> Iterator[None]:
    """While this lasts, `recording` decides on every request that is not to a `live` host."""
    packages = filter(importlib.util.find_spec, ("httpx", "httpx2"))
    with contextlib.ExitStack() as patches:
        for package in {importlib.import_module(name) for name in packages}:
            patches.enter_context(_divert_blocking(package.HTTPTransport, recording, live))
            patches.enter_context(_divert_async(package.AsyncHTTPTransport, recording, live))
        if importlib.util.find_spec("httptools"):  # without it, there are no socket clients
            patches.enter_context(_divert_ours(recording, live))
        yield


def _divert_blocking(transport_class: Any, recording: Recording, live: LiveHosts) -> Any:
    original = transport_class.handle_request

    def handle_request(transport: Any, request: Any) -> Any:
        send = original.__get__(transport)
        if live.allow_url(str(request.url)):
            return send(request)
        request.read()
        playback = recording.answer(request_of(request), _read_timeout(request))
        if playback is None:
            return send_recorded(recording.writer, send, request)
        return playback.response(request)

    return mock.patch.object(transport_class, "handle_request", handle_request)


def _divert_async(transport_class: Any, recording: Recording, live: LiveHosts) -> Any:
    original = transport_class.handle_async_request

    async def handle_async_request(transport: Any, request: Any) -> Any:
        send = original.__get__(transport)
        if live.allow_url(str(request.url)):
            return await send(request)
        await request.aread()
        playback = recording.answer(request_of(request), _read_timeout(request))
        if playback is None:
            return await asend_recorded(recording.writer, send, request)
        return await playback.aresponse(request)

    return mock.patch.object(transport_class, "handle_async_request", handle_async_request)


def _divert_ours(recording: Recording, live: LiveHosts) -> Any:
    from ...drivers._sockets.backend import SocketBackend

    original = SocketBackend.open

    async def open(backend: Any, send: Send) -> Any:
        if live.allow_url(send.request.url):
            return await original(backend, send)
        playback = recording.answer(send.request, OWN_DEADLINES)
        if playback is None:
            return await open_recorded(recording.writer, original(backend, send), send)
        return ReplayedExchange(playback, backend)

    return mock.patch.object(SocketBackend, "open", open)


def _read_timeout(request: Any) -> float | None:
    if request.headers.get("user-agent") == USER_AGENT:  # one of our clients, on httpx
        return OWN_DEADLINES
    timeout: float | None = request.extensions.get("timeout", {}).get("read")
    return timeout
