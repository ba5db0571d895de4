"""A gateway as an ASGI application, on asyncio."""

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
    """Serves clients of any dialect from one provider, or from those of a router.

    Run it with any ASGI server, or mount it in Starlette or FastAPI. By default it serves only
    programs on this machine, and no web page.

    Args:
        api_key: a key of its own. Any caller that sends it is served, and no other.
        check_callers: false if your application has decided who may reach the gateway.
        meter: called with the `Relay` and the ASGI scope when each exchange ends. It may be async.
        max_request_bytes: a larger request is refused with status 413.
        tls, env: as for `drivers.asyncio.Client`.
        options: those of `Relay`. By default it has a `store` of its own.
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
        if unknown := options.keys() - RelayOptions.__annotations__:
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
        """Serve one request, or follow the server's lifespan."""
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
        """Close the connections to the upstream. A mounted gateway is not told of shutdown."""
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
            if self._meter is not None and inspect.isawaitable(later := self._meter(relay, scope)):
                await later

    def _refusal(self, scope: Scope, path: str, headers: dict[str, str]) -> Refused | None:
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
