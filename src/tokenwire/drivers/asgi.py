"""A gateway as an ASGI application, on asyncio.

A `Relay` decides everything about one exchange, and this module only moves its bytes. It reads the
client's request, drives the relay's call upstream, and sends on what the relay writes. A second
task waits for the client to leave, and then hangs up on the upstream.
"""

import asyncio
import inspect
import ssl
import time
from collections.abc import Awaitable, Callable, Mapping, MutableMapping
from typing import Any, TypeAlias, Unpack
from urllib.parse import quote

from ..calls.call import Call
from ..decoding.decoder import lower_case
from ..extras import needs_extra
from ..gateway.access import check_key, check_local
from ..gateway.answers import Refused
from ..gateway.relay import Relay, RelayOptions
from ..gateway.store import ReasoningStore
from ..gateway.upstreams import Upstreams
from ..providers.provider import Provider
from ..providers.routing import Router
from ._client.stream import AsyncStream

with needs_extra("asyncio"):
    from ._sockets.on_asyncio import AsyncioBackend

__all__ = ["Gateway"]

Scope: TypeAlias = MutableMapping[str, Any]
Receive: TypeAlias = Callable[[], Awaitable[MutableMapping[str, Any]]]
Send: TypeAlias = Callable[[MutableMapping[str, Any]], Awaitable[None]]

MAX_REQUEST_BYTES = 32 << 20


class Gateway:
    """An ASGI application that serves clients of any dialect from an upstream of any other.

    Run it with any ASGI server on asyncio, or mount it in Starlette or FastAPI. A mounted gateway
    is not told of shutdown, so call `aclose` then. It needs the ``asyncio`` extra.

    By default it serves only programs on this machine. It refuses another address, a foreign
    ``Host`` and an ``Origin`` other than its own with status 403, so that a web page cannot spend
    your key. A reverse proxy on this machine counts as such a program, so behind one, give it an
    `api_key`.

    A client that leaves closes its connection upstream, and one that stops reading stops the
    upstream. The `store` tells callers apart by the key that they send. If yours share a key, set
    ``scope["tokenwire.caller"]`` to a name for each.

    Args:
        upstream: A `Provider`, whose model, if it has one, replaces the one that the client names.
            Or a `Router`, whose providers a client chooses among by the model that it names.
        api_key: A key of the gateway's own. Any caller that sends it is served, and any other gets
            status 401. It may come as a bearer token, in the ``x-api-key``, ``x-goog-api-key`` or
            ``api-key`` header, or as ``key`` in the query. It never goes upstream.
        check_callers: Pass `False` to serve everyone, if your application has already checked
            the caller.
        meter: Is called with the `Relay` and the ASGI scope when an exchange ends, even if it was
            refused or its client left during the reply. It may be async.
        max_request_bytes: A larger request gets status 413. The default is 32 MiB.
        tls: The TLS context for the upstream, in place of one that verifies against the system's
            certificates.
        env: Where the proxy variables are read. The default is `os.environ`.

    Keyword Args:
        rewrite: A function that is given each `Request` before it is routed, and returns the one
            to send. It may raise `RequestError` to refuse the request.
        store: A `ReasoningStore`, which remembers reasoning for clients that cannot send it back,
            or `None` to remember nothing. By default the gateway has its own, of 64 MiB.
        retry: The `Retry` policy for calls upstream. Nothing is retried once the response to the
            client has begun.
        timeouts: The `Timeouts` of each call upstream.
        limits: The `Limits` on each reply.
        record: A `CaptureWriter`, to save the upstream's side of each exchange.

    Raises:
        TypeError: `upstream` is neither a provider nor a router, or an option is unknown.
        ValueError: `api_key` is blank, or is given with ``check_callers=False``.

    Example:
        >>> from tokenwire import provider
        >>> from tokenwire.drivers.asgi import Gateway
        >>> upstream = provider("vllm/my-model", base_url="http://127.0.0.1:8000/v1")
        >>> app = Gateway(upstream, api_key="the-gateways-own-key")
    """

    def __init__(
        self,
        upstream: Provider | Router,
        *,
        api_key: str | None = None,
        check_callers: bool = True,
        meter: Callable[[Relay, Scope], object] | None = None,
        max_request_bytes: int = MAX_REQUEST_BYTES,
        tls: ssl.SSLContext | None = None,
        env: Mapping[str, str] | None = None,
        **options: Unpack[RelayOptions],
    ) -> None:
        Upstreams(upstream)  # so that a wrong one fails here, and not on each request
        unknown = options.keys() - RelayOptions.__annotations__
        if unknown:
            raise TypeError(f"a gateway has no option {min(unknown)!r}")
        if api_key is not None and not (api_key.strip() and check_callers):
            raise ValueError("api_key must not be empty, nor be given with check_callers=False")
        options.setdefault("store", ReasoningStore())
        self._upstream = upstream
        self._api_key = api_key and api_key.strip()
        self._check_callers = check_callers
        self._meter = meter
        self._max_request_bytes = max_request_bytes
        self._options = options
        self._backend = AsyncioBackend(tls, env)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Serve one request, or follow the server's lifespan. A WebSocket is refused.

        A bad request or a failed upstream is answered in the client's dialect, and raises nothing.
        An exception from your own code, such as `meter`, goes on to the server.
        """
        if scope["type"] == "http":
            await self._serve(scope, receive, send)
        elif scope["type"] == "lifespan":
            await receive()
            await send({"type": "lifespan.startup.complete"})
            await receive()
            await self.aclose()
            await send({"type": "lifespan.shutdown.complete"})
        else:
            await send({"type": "websocket.close"})

    async def aclose(self) -> None:
        """Close the connections to the upstream, for good.

        Each client whose call is still going gets an error in its own dialect.
        """
        await self._backend.close()

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        path, headers = _path_of(scope), lower_case(scope["headers"])
        body = self._refusal(scope, path, headers) or await self._body(headers, receive)
        if body is None:
            return
        relay = Relay(
            self._upstream,
            scope["method"],
            path,
            headers,
            body,
            now=self._backend.now(),
            created=int(time.time()),
            caller=scope.get("tokenwire.caller"),
            **self._options,
        )
        del body  # a stream can last for minutes
        try:
            if relay.call is None:
                await _Response(relay, send).send(relay.answer)
            else:
                await self._relay(relay, relay.call, receive, send)
        finally:
            relay.abort("the client left, or the server cancelled the call", self._backend.now())
            if self._meter is not None:
                metered = self._meter(relay, scope)
                if inspect.isawaitable(metered):
                    await metered

    def _refusal(self, scope: Scope, path: str, headers: dict[str, str]) -> Refused | None:
        """Why this caller may not use the gateway, or `None` if it may."""
        if self._api_key is not None:
            return check_key(self._api_key, path, headers)
        if not self._check_callers:
            return None
        client, server = scope.get("client"), scope.get("server")
        return check_local(headers, client and client[0], server and server[0])

    async def _body(self, headers: dict[str, str], receive: Receive) -> bytes | Refused | None:
        """The request's body, its refusal, or `None` if the client left."""
        most = self._max_request_bytes
        declared = headers.get("content-length", "")
        size = int(declared) if declared.isdecimal() and len(declared) < 20 else 0
        body = bytearray()
        while max(size, len(body)) <= most:
            message = await receive()
            if message["type"] != "http.request":
                return None
            body += message.get("body", b"")
            if not message.get("more_body") and len(body) <= most:
                return bytes(body)
        return Refused(413, f"the request is over {most:,} bytes")

    async def _relay(self, relay: Relay, call: Call, receive: Receive, send: Send) -> None:
        """Drive the call upstream, and send the client what the relay makes of its events."""
        now = self._backend.now
        response = _Response(relay, send)
        async with AsyncStream(self._backend, call, None) as stream:
            watcher = asyncio.create_task(_close_when_client_leaves(receive, stream, relay))
            try:
                # Nothing more is read while `send` waits, so a slow client slows the upstream.
                async for event in stream:
                    data = relay.write([event, *stream.take_waiting()], now())
                    if data or relay.done:
                        await response.send(data)
                    if relay.done or response.is_lost:
                        break
            except Exception:
                if self._backend.closed:
                    await response.send(relay.abort("the gateway is shutting down", now()))
                    return
                # Such as a function for a credential that raised. Its words are not the client's.
                await response.send(relay.abort("the gateway failed", now()))
                raise
            finally:
                watcher.cancel()


class _Response:
    """Sends a relay's head with its first bytes."""

    def __init__(self, relay: Relay, send: Send) -> None:
        self._relay = relay
        self._send = send
        self._has_begun = False
        self.is_lost = False
        """Whether the server has said that the client has left."""

    async def send(self, data: bytes) -> None:
        relay = self._relay
        try:
            if not self._has_begun:
                self._has_begun = True
                await self._send(_head(relay.status, relay.headers, data if relay.done else None))
            more = not relay.done
            await self._send({"type": "http.response.body", "body": data, "more_body": more})
        except OSError:
            self.is_lost = True


async def _close_when_client_leaves(receive: Receive, stream: AsyncStream, relay: Relay) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    # Servers say the same once the response has ended, and then the connection is worth keeping.
    if not relay.done:
        await stream.aclose()


def _head(status: int, headers: Mapping[str, str], whole_body: bytes | None) -> dict[str, Any]:
    pairs = [(name.encode(), value.encode("latin-1")) for name, value in headers.items()]
    if whole_body is not None:
        pairs.append((b"content-length", b"%d" % len(whole_body)))
    return {"type": "http.response.start", "status": status, "headers": pairs}


def _path_of(scope: Scope) -> str:
    """The path below any mount, percent-encoded, with its query."""
    raw = scope.get("raw_path")
    path: str = raw.decode("latin-1").partition("?")[0] if raw else quote(scope["path"], safe="/:@")
    path = path.removeprefix(scope.get("root_path", ""))
    query = scope.get("query_string", b"").decode("latin-1")
    return f"{path}?{query}" if query else path
