"""A client for asyncio, straight on sockets."""

import asyncio
import ssl
from collections.abc import AsyncIterable, Mapping
from typing import Unpack

from ..decoding.decoder import Chunk, Decoder
from ..extras import needs_extra
from ..providers.provider import Provider
from ._client import decoding
from ._client.backend import READ_BYTES
from ._client.client import BaseClient, ClientOptions
from ._client.decoding import DecodedStream
from ._client.run import AsyncRun
from ._client.stream import AsyncStream

with needs_extra("asyncio"):
    from ._sockets.on_asyncio import AsyncioBackend

__all__ = ["AsyncRun", "AsyncStream", "Client", "DecodedStream", "decode_stream"]


class Client(BaseClient):
    """Calls a provider from asyncio or uvloop. Use it with ``async with``, for many calls.

    It has the arguments and the connections of `tokenwire.drivers.blocking.Client`. It belongs to
    no event loop, so any number may use it, in turn or in threads of their own.

    On Windows, asyncio's default loop cannot watch a socket, so each wait takes a thread.
    ``asyncio.SelectorEventLoop`` needs none.
    """

    def __init__(
        self,
        provider: Provider,
        *,
        tls: ssl.SSLContext | None = None,
        env: Mapping[str, str] | None = None,
        **options: Unpack[ClientOptions],
    ) -> None:
        super().__init__(provider, AsyncioBackend(tls, env), options)


def decode_stream(
    decoder: Decoder | str, source: asyncio.StreamReader | AsyncIterable[Chunk]
) -> DecodedStream:
    """Decode a body that you already have, and return its events for ``async for``.

    Args:
        decoder: A `~tokenwire.Decoder`, or a dialect's name.
        source: A ``StreamReader``, or any async iterable of bytes. It is left open.
    """
    # Iterating a reader, asyncio's or aiohttp's, would go by lines and refuse a long one.
    read = getattr(source, "read", None) if hasattr(source, "at_eof") else None
    if read is None:
        return decoding.decode_stream(decoder, source)

    async def read_some() -> bytes | None:
        return await read(READ_BYTES) or None

    return DecodedStream(decoder, read_some)
