"""Blocking and async clients on httpx or httpx2, for HTTP/2, any proxy, and your own transports."""

import contextlib
import functools
import inspect
import math
import socket
import time
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    Callable,
    Generator,
    Iterable,
    Iterator,
    Sequence,
)
from typing import Any, Unpack

from ..calls.call import Send
from ..calls.provider import Provider
from ..codec.decoder import Decoder, DecoderOptions, drain
from ..extras import httpx_of, needs_extra
from ..model.events import Event
from .backend import DRAIN_SECONDS, Broken, Expired, invoke_with
from .blocking import BlockingClient
from .client import BaseClient, ClientOptions
from .decoding import DecodedStream, decode_stream
from .watchdog import Watchdog

with needs_extra("httpx"):
    import anyio
    import anyio.from_thread
    import anyio.lowlevel
    import anyio.to_thread

__all__ = ["AsyncClient", "Client", "adecode_response", "decode_response"]


class Client(BlockingClient):
    """`client` is your own `httpx.Client` or `httpx2.Client`, which is left open."""

    def __init__(
        self, provider: Provider, *, client: Any = None, **options: Unpack[ClientOptions]
    ) -> None:
        super().__init__(BaseClient(provider, _BlockingBackend(client, "Client"), options))


class AsyncClient(BaseClient):
    """For asyncio or trio. `client` is your own `AsyncClient`, which is left open."""

    def __init__(
        self, provider: Provider, *, client: Any = None, **options: Unpack[ClientOptions]
    ) -> None:
        super().__init__(provider, _AsyncBackend(client, "AsyncClient"), options)


def decode_response(
    dialect: str, response: Any, **options: Unpack[DecoderOptions]
) -> Iterator[Event]:
    """Yield the events of a response that you already have, then raise if it failed."""
    if not isinstance(response.stream, Iterable) and not response.is_stream_consumed:
        raise TypeError("this response is from an async client: use adecode_response")
    return drain(_decoder(dialect, response, options), response.iter_bytes())


def adecode_response(
    dialect: str, response: Any, **options: Unpack[DecoderOptions]
) -> DecodedStream:
    """`decode_response` for `async for`."""
    if not isinstance(response.stream, AsyncIterable) and not response.is_stream_consumed:
        raise TypeError("this response is from a blocking client: use decode_response")
    return decode_stream(_decoder(dialect, response, options), response.aiter_bytes())


def _decoder(dialect: str, response: Any, options: DecoderOptions) -> Decoder:
    return Decoder(dialect, status=response.status_code, headers=response.headers, **options)


class _Backend:
    def __init__(self, client: Any, kind: str) -> None:
        self._owned = client is None
        self.package = httpx_of(client)
        if client is None:
            limits = self.package.Limits(max_connections=None, max_keepalive_connections=100)
            client = getattr(self.package, kind)(limits=limits)
        elif not isinstance(client, getattr(self.package, kind)):
            raise TypeError(f"client must be an httpx or httpx2 {kind}")
        self._client = client
        self.closed = False
        self.exchanges: set[_Exchange] = set()
        self.forgotten: list[_Exchange] = []
        """Those that were hung up on, and are still to be closed."""
        self.errors = (self.package.RequestError, self.package.StreamError, OSError)

    def _request(self, send: Send, now: float, wait: float | None, trace: object) -> Any:
        timeout = self.package.Timeout(wait, connect=_timeout(send.connect_by - now))
        http = send.request
        request = self._client.build_request(
            http.method,
            http.url,
            headers=http.headers,
            content=http.body,
            timeout=timeout,
            extensions={"trace": trace},
        )
        if theirs := self._client.params:  # httpx has put them in place of the URL's own query
            ours = self.package.URL(http.url).params
            request.url = request.url.copy_with(params=theirs.merge(ours))
        return request

    async def _close_forgotten(self) -> None:
        with contextlib.suppress(IndexError):  # other threads may be taking them too
            while self.forgotten:
                await self.forgotten.pop().close()

    def fault(self, error: Exception, steps: Sequence[str] = ()) -> Exception:
        """`steps` are those that httpcore traced on the way to a response's head."""
        if isinstance(error, self.package.TimeoutException):
            return Expired(connecting=isinstance(error, self.package.ConnectTimeout))
        # The text of a proxy's refusal begins with its status.
        refused = isinstance(error, self.package.ProxyError) and str(error).startswith(("3", "4"))
        reused = bool(steps) and steps[0].startswith("http")  # else it began by connecting
        return Broken(error, permanent=refused, stale=reused)

    async def close(self) -> None:
        self.closed = True
        for exchange in list(self.exchanges):
            await exchange.close()


class _Exchange:
    def __init__(self, backend: _Backend, response: Any) -> None:
        self.status: int = response.status_code
        self.headers: list[tuple[bytes, bytes]] = response.headers.raw
        self.multiplexed: bool = response.http_version == "HTTP/2"
        self._backend = backend
        self._response = response
        self._interrupted = False
        backend.exchanges.add(self)

    async def close(self) -> None:
        self._interrupted = True
        self._backend.exchanges.discard(self)

    def hang_up(self) -> None:
        self._backend.forgotten.append(self)
        # A closed response's connection, or a multiplexed one, may be serving another call.
        if not (self._response.is_closed or self.multiplexed):
            self._shut_down()

    def _shut_down(self) -> None:
        if (found := self._socket()) is not None:
            with contextlib.suppress(OSError):
                found.shutdown(socket.SHUT_RDWR)

    def _socket(self) -> Any:
        stream = self._response.extensions.get("network_stream")
        return stream.get_extra_info("socket") if stream else None

    def _begin_read(self) -> None:
        # An interrupted iterator is spent, and would make the body look as if it had ended well.
        if self._interrupted:
            raise Broken(ConnectionError("an earlier read was interrupted"))
        self._interrupted = True


class _BlockingExchange(_Exchange):
    def __init__(self, backend: _Backend, response: Any) -> None:
        super().__init__(backend, response)
        self._chunks: Generator[bytes, None, None] = response.iter_bytes()
        # HTTP/2 looks up the timeout for each read. HTTP/1.1 does so once, and needs a watchdog.
        self._timeouts = response.request.extensions["timeout"]
        watched = self._socket()
        self._watchdog = None
        if isinstance(watched, socket.socket) and not self.multiplexed:
            self._timeouts["read"] = None
            self._watchdog = Watchdog(watched)

    async def read(self, deadline: float) -> bytes | None:
        self._begin_read()
        if (watchdog := self._watchdog) is None:
            self._timeouts["read"] = _timeout(deadline - time.monotonic())
        else:
            watchdog.expect(deadline)
        try:
            chunk = next(self._chunks, None)
        except self._backend.errors as error:
            raise Expired() if watchdog and watchdog.fired else self._backend.fault(error) from None
        finally:
            if watchdog is not None:
                watchdog.expect(math.inf)
        if chunk is None and watchdog and watchdog.fired:
            raise Expired
        self._interrupted = False
        return chunk

    async def close(self) -> None:
        if self._watchdog is not None:
            self._watchdog.stop(interrupt=self._interrupted)
        await super().close()
        self._response.close()

    def _shut_down(self) -> None:
        if self._watchdog is not None:
            self._watchdog.expect(0)


class _BlockingBackend(_Backend):
    now = staticmethod(time.monotonic)

    async def open(self, send: Send) -> _BlockingExchange:
        await self._close_forgotten()
        steps: list[str] = []
        wait = _timeout(send.deadline - self.now())
        request = self._request(send, self.now(), wait, lambda step, _: steps.append(step))
        try:
            response = self._client.send(request, stream=True, follow_redirects=False)
        except self.errors as error:
            raise self.fault(error, steps) from None
        return _BlockingExchange(self, response)

    async def sleep_until(self, deadline: float) -> None:
        time.sleep(max(deadline - self.now(), 0))  # noqa: ASYNC251 - this backend blocks

    async def invoke(self, function: Callable[[], Any]) -> Any:
        result = function()
        if not inspect.isawaitable(result):
            return result
        if not _in_event_loop():
            return anyio.run(_awaited, result)
        with anyio.from_thread.start_blocking_portal() as portal:  # as in a notebook
            return portal.call(_awaited, result)

    async def close(self) -> None:
        await super().close()
        if self._owned:
            self._client.close()


class _AsyncExchange(_Exchange):
    def __init__(self, backend: _Backend, response: Any) -> None:
        super().__init__(backend, response)
        self._chunks: AsyncGenerator[bytes, None] = response.aiter_bytes()

    async def read(self, deadline: float) -> bytes | None:
        self._begin_read()
        with anyio.CancelScope(deadline=deadline):
            try:
                chunk = await anext(self._chunks, None)
            except self._backend.errors as error:
                raise self._backend.fault(error) from None
            self._interrupted = False
            return chunk
        raise Expired

    async def close(self) -> None:
        suspended = not self._interrupted
        await super().close()
        with anyio.CancelScope(shield=True):
            await self._response.aclose()
            # httpx nests generators, which finish cleanly only by running into the closed response.
            if suspended:
                with anyio.move_on_after(DRAIN_SECONDS), contextlib.suppress(Exception):
                    async for _ in self._chunks:
                        await anyio.lowlevel.checkpoint()


class _AsyncBackend(_Backend):
    now = staticmethod(anyio.current_time)

    async def open(self, send: Send) -> _AsyncExchange:
        await self._close_forgotten()
        steps: list[str] = []

        async def trace(step: str, details: object) -> None:
            steps.append(step)

        request = self._request(send, self.now(), None, trace)
        with anyio.CancelScope(deadline=send.deadline):
            try:
                response = await self._client.send(request, stream=True, follow_redirects=False)
            except self.errors as error:
                raise self.fault(error, steps) from None
            return _AsyncExchange(self, response)
        raise Expired

    async def sleep_until(self, deadline: float) -> None:
        await anyio.sleep_until(deadline)

    async def invoke(self, function: Callable[[], Any]) -> Any:
        in_thread = functools.partial(anyio.to_thread.run_sync, abandon_on_cancel=True)
        return await invoke_with(in_thread, function)

    async def close(self) -> None:
        await super().close()
        if self._owned:
            with anyio.CancelScope(shield=True):
                await self._client.aclose()


def _timeout(seconds: float) -> float | None:
    return None if seconds == math.inf else max(seconds, 0.001)


def _in_event_loop() -> bool:
    try:
        anyio.current_time()
    except RuntimeError:
        return False
    return True


async def _awaited(awaitable: Any) -> Any:
    return await awaitable
