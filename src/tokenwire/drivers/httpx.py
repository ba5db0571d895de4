"""Blocking and async clients on httpx or httpx2, for HTTP/2, any proxy, and your own transports."""

from collections.abc import AsyncIterable, Iterable, Iterator
from typing import Any, Unpack

from ..decoding.decoder import Decoder, DecoderOptions, drain
from ..extras import needs_extra
from ..model.events import Event
from ..providers.provider import Provider
from ._client.client import BaseClient, ClientOptions
from ._client.decoding import DecodedStream, decode_stream
from ._client.run import AsyncRun
from ._client.stream import AsyncStream
from ._client.sync import BlockingClient, Run, Stream
from ._httpx.blocking import BlockingHttpxBackend

with needs_extra("httpx"):
    from ._httpx.asynchronous import AsyncHttpxBackend

__all__ = [
    "AsyncClient",
    "AsyncRun",
    "AsyncStream",
    "Client",
    "DecodedStream",
    "Run",
    "Stream",
    "adecode_response",
    "decode_response",
]


class Client(BlockingClient):
    """Calls a provider through httpx, with no event loop.

    Like the socket clients, it turns on TCP keep-alive probes. It uses helper threads to hold its
    deadlines, so your transport and event hooks run in another thread, with the caller's context
    variables. That leaves two limits, which `AsyncClient` does not have:

    - If a call ends while it waits for the head on one of your kept connections, that connection
      closes only when the head comes or a read times out.
    - For the body of an HTTP/2 response it has only httpx's timeout for each read. Other traffic on
      the connection can put the deadline off, and when it passes, httpx fails every stream there.

    Args:
        provider: Where requests go.
        client: Your own ``httpx.Client`` or ``httpx2.Client``, which is left open. Its timeouts and
            ``follow_redirects`` do not apply. Make it in the process that will use it. A call
            raises `RuntimeError` if tokenwire met it in a parent process, but cannot know of one
            that you used directly before a fork.
        **options: Those of `tokenwire.drivers.blocking.Client`, apart from `tls` and `env`.
    """

    def __init__(
        self, provider: Provider, *, client: Any = None, **options: Unpack[ClientOptions]
    ) -> None:
        super().__init__(BaseClient(provider, BlockingHttpxBackend(client), options))


class AsyncClient(BaseClient):
    """Calls a provider through httpx, from asyncio or trio.

    Args:
        provider: Where requests go.
        client: Your own ``httpx.AsyncClient`` or ``httpx2.AsyncClient``, as for `Client`.
            It serves one event loop at a time, so a call raises `RuntimeError` if tokenwire has met
            it in another loop that has not ended.
        **options: Those of `tokenwire.drivers.blocking.Client`, apart from `tls` and `env`.
    """

    def __init__(
        self, provider: Provider, *, client: Any = None, **options: Unpack[ClientOptions]
    ) -> None:
        super().__init__(provider, AsyncHttpxBackend(client), options)


def decode_response(
    dialect: str, response: Any, **options: Unpack[DecoderOptions]
) -> Iterator[Event]:
    """Yield the events of a response that you already have, then raise if it failed.

    It does no retries, sets no deadlines and closes nothing.

    Args:
        dialect: The name of the response's dialect.
        response: An httpx or httpx2 response, whose status and headers are used too.
        **options: Passed to the `~tokenwire.Decoder`.

    Raises:
        StreamError: After the last event, if that was a `~tokenwire.Failed`.
        TypeError: The response is from an async client.
    """
    if not isinstance(response.stream, Iterable) and not response.is_stream_consumed:
        raise TypeError("this response is from an async client: use adecode_response")
    return drain(_decoder(dialect, response, options), response.iter_bytes())


def adecode_response(
    dialect: str, response: Any, **options: Unpack[DecoderOptions]
) -> DecodedStream:
    """Do as `decode_response` does, for an async client's response and ``async for``."""
    if not isinstance(response.stream, AsyncIterable) and not response.is_stream_consumed:
        raise TypeError("this response is from a blocking client: use decode_response")
    return decode_stream(_decoder(dialect, response, options), response.aiter_bytes())


def _decoder(dialect: str, response: Any, options: DecoderOptions) -> Decoder:
    return Decoder(dialect, status=response.status_code, headers=response.headers, **options)
