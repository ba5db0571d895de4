"""Records and replays under tokenwire's socket clients, which do not go through httpx."""

import collections
import contextlib
import time
from collections.abc import Awaitable, Iterator
from typing import Any

from ...calls.call import Send
from ...calls.recording import How
from ...captures.recorder import begin_attempt
from ...captures.transport import Playback, replay_headers
from ...captures.write import CaptureWriter
from ...drivers._client.backend import Backend, Broken, Exchange, Expired
from ...http.headers import joined_headers


class ReplayedExchange:
    """An `Exchange` that plays a saved response."""

    multiplexed = False
    resumable_after = (BaseException,)  # a wait here has no bytes in hand to lose

    def __init__(self, playback: Playback, backend: Backend) -> None:
        self.status = playback.captured.status or 0
        self.headers = replay_headers(playback.captured)
        self._playback = playback
        self._backend = backend
        self._chunks = collections.deque(playback.captured.chunks)

    async def start(self, send: Send) -> None:
        await self._wait(self._playback.wait_for_head(), send.deadline)
        if not self.status:
            raise self._failure()

    async def read(self, deadline: float) -> bytes | None:
        captured = self._playback.captured
        if self._chunks:
            await self._wait(self._playback.wait(self._chunks[0].time), deadline)
            return self._chunks.popleft().data
        await self._wait(self._playback.wait(captured.ending.time), deadline)
        if not captured.ended_cleanly:
            raise self._failure()
        return None

    async def close(self) -> None:
        """There is no connection."""

    def hang_up(self) -> None:
        """There is no connection."""

    async def _wait(self, seconds: float, deadline: float) -> None:
        if seconds:
            due = self._backend.now() + seconds
            await self._backend.sleep_until(min(due, deadline))
            if due > deadline:
                raise Expired

    def _failure(self) -> Exception:
        ending = self._playback.captured.ending
        if ending.how == "timeout":
            return Expired()
        return Broken(ending.cause or ConnectionError("no response came"))


async def open_recorded(writer: CaptureWriter, opening: Awaitable[Exchange], send: Send) -> Any:
    """Wait for a backend to open an exchange, and return one that records it."""
    recorded = _RecordedExchange(writer, send)
    with recorded.noting_failure():
        recorded.exchange = await opening
    return recorded


class _RecordedExchange:
    """Stands for a real `Exchange`, and records what comes through it."""

    exchange: Exchange

    def __init__(self, writer: CaptureWriter, send: Send) -> None:
        self._attempt = begin_attempt(writer, send.request)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.exchange, name)

    async def start(self, send: Send) -> None:
        with self.noting_failure():
            await self.exchange.start(send)
        pairs: Any = self.exchange.headers
        headers = joined_headers((n.decode("latin-1"), v.decode("latin-1")) for n, v in pairs)
        self._attempt.response(self.exchange.status, headers, time.monotonic())

    async def read(self, deadline: float) -> bytes | None:
        with self.noting_failure():
            chunk = await self.exchange.read(deadline)
        if chunk is None:
            self._end("end")
        else:
            self._attempt.data(chunk, time.monotonic())
        return chunk

    async def close(self) -> None:
        self._end("closed")
        await self.exchange.close()

    @contextlib.contextmanager
    def noting_failure(self) -> Iterator[None]:
        try:
            yield
        except Expired:
            self._end("timeout")
            raise
        except Broken as broken:
            self._end("error", str(broken.error))
            raise

    def _end(self, how: How, detail: str = "") -> None:
        """The writer keeps only an attempt's first ending."""
        self._attempt.end(how, detail, time.monotonic())
