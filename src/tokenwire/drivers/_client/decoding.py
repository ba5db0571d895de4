"""A bare `Decoder` on an async source that the caller already has."""

import collections
from collections.abc import AsyncIterable, Awaitable, Callable
from typing import Self

from ...decoding.decoder import Chunk, Decoder
from ...model.events import Event
from ...model.message import Message


class DecodedStream:
    """The events of a body that you already have, for ``async for``.

    It yields every event, then raises if the stream failed. It does no retries, sets no deadlines
    and closes nothing. An exception from the source ends the input, and becomes the cause of a
    `~tokenwire.TruncatedError`.

    Attributes:
        decoder: The `~tokenwire.Decoder` that it feeds.
    """

    def __init__(self, decoder: Decoder | str, read: Callable[[], Awaitable[Chunk | None]]) -> None:
        self.decoder = Decoder(decoder) if isinstance(decoder, str) else decoder
        self._read = read
        self._events: collections.deque[Event] = collections.deque()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        events, decoder = self._events, self.decoder
        while not events:
            if decoder.done:
                decoder.result()
                raise StopAsyncIteration
            try:
                chunk = await self._read()
            except StopAsyncIteration:
                events += decoder.finish()
            except Exception as error:
                events += decoder.finish(error)
            else:
                events += decoder.finish() if chunk is None else decoder.feed(chunk)
        return events.popleft()

    async def result(self) -> Message:
        """Read to the end, and return the message or raise its error."""
        async for _ in self:
            pass
        return self.decoder.result()


def decode_stream(decoder: Decoder | str, source: AsyncIterable[Chunk]) -> DecodedStream:
    """Decode a body that you already have, and return its events for ``async for``.

    Args:
        decoder: A `~tokenwire.Decoder`, or a dialect's name.
        source: Any async iterable of bytes, such as trio's ``ReceiveStream``. It is left open.
    """
    return DecodedStream(decoder, aiter(source).__anext__)
