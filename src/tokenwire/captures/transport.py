"""Replays a capture to httpx or httpx2, and so to the official SDKs."""

import time
from collections.abc import AsyncIterator, Callable, Iterator
from types import ModuleType
from typing import Any, Unpack

from ..extras import httpx_of, needs_extra
from ..http.headers import CONNECTION_HEADERS
from ..model.errors import FormatError
from .adapting import Transport, request_of, stream_class
from .content_type import content_type_of
from .matching import Capture, Matcher, MatchOptions, UnmatchedRequest
from .meaning import QUERY_HEADER
from .response import FALLBACK_DIALECT, CapturedResponse

_NOT_REPLAYED = (*CONNECTION_HEADERS, "content-encoding", QUERY_HEADER)


def replay_transport(
    capture: Capture, *, speed: float | None = None, **options: Unpack[MatchOptions]
) -> "ReplayTransport":
    """Make a transport for httpx or httpx2 that answers each request as it was recorded.

    A request is found by its method, its path and the meaning of its JSON, so key order and
    spacing do not count. Nor do the host, the headers, or credentials that the capture has
    covered. A request that was recorded several times gets its responses in their order. A file
    that holds no requests, such as a bare body, is replayed in order.

    Chunks keep their boundaries, and a recorded drop, timeout or failure to connect raises httpx's
    own error. A request with no match raises `UnmatchedRequest`. An SDK may wrap that in its own
    error and an app may catch it, so end a test with `ReplayTransport.check`.

    Args:
        capture: The path of any file that `read_capture` can read, or responses from it.
        speed: 1 keeps the recorded pace, and 2 doubles it. By default nothing waits.

    Keyword Args:
        ignore: What may differ from the recording. A string names a field as a mismatch shows it,
            such as ``"messages.*.id"``, where ``*`` is any key or index. A compiled pattern stands
            for text in any string or in the path, such as the time in a prompt.
        in_order: Give each request the next response, whatever it asks.
        repeat: Start a request's responses again when they have all been used.
        secrets: The `secrets` that the `CaptureWriter` kept out, with the values of this run.

    Returns:
        The ``transport`` for a client, sync or async.

    Raises:
        FormatError: The file is damaged, or is no capture.
        ValueError: `speed` is not above 0.
    """
    if speed is not None and not speed > 0:
        raise ValueError("speed must be above 0")
    return ReplayTransport(Matcher(capture, **options), speed)


class ReplayTransport(Transport):
    """The transport that `replay_transport` makes. Threads and tasks may share it.

    Attributes:
        requests: The httpx requests that it has been sent, in order, matched or not.
    """

    def __init__(self, matcher: Matcher, speed: float | None) -> None:
        self.requests: list[Any] = []
        self._matcher = matcher
        self._speed = speed
        self._refusals: list[Exception] = []

    def handle_request(self, request: Any) -> Any:
        """Return the recorded response, or raise the recorded failure as httpx's own error.

        Raises:
            UnmatchedRequest: The capture has no response for this request.
            FormatError: The response was saved without its body, and has no failing status.
        """
        request.read()
        return self._playback(request).response(request)

    async def handle_async_request(self, request: Any) -> Any:
        """`handle_request` for an async client."""
        await request.aread()
        return await self._playback(request).aresponse(request)

    def check(self) -> None:
        """Raise again the first `UnmatchedRequest` or `FormatError`, if there was one.

        Call it at the end of a test, since the app under test may have caught the error.
        """
        if self._refusals:
            raise self._refusals[0]

    def _playback(self, request: Any) -> "Playback":
        self.requests.append(request)
        try:
            return Playback(self._matcher.take(request_of(request)), self._speed)
        except (UnmatchedRequest, FormatError) as error:
            self._refusals.append(error)
            raise


class Playback:
    """One saved response on its way to a client, from the moment that this is made.

    `at_end` is called if the client is still waiting when the response has no more to give.
    """

    def __init__(
        self,
        captured: CapturedResponse,
        speed: float | None,
        at_end: Callable[[], None] = lambda: None,
    ) -> None:
        self.captured = captured
        self.at_end = at_end
        self._speed = speed
        self._start = time.monotonic()

    def wait(self, until: float | None) -> float:
        """The seconds from now to a recorded time."""
        if until is None or self._speed is None:
            return 0
        return max(self._start + until / self._speed - time.monotonic(), 0)

    def wait_for_head(self) -> float:
        """The seconds from now to the status, or to the failure that came in its place."""
        captured = self.captured
        return self.wait(captured.head_time if captured.status else captured.ending.time)

    def response(self, request: Any) -> Any:
        """The response to a blocking httpx client."""
        time.sleep(self.wait_for_head())
        return self._response(httpx_of(request))

    async def aresponse(self, request: Any) -> Any:
        """The response to an async httpx client."""
        await _sleep(self.wait_for_head())
        return self._response(httpx_of(request))

    def _response(self, package: ModuleType) -> Any:
        captured = self.captured
        if captured.status is None:
            self.at_end()
            timed_out = captured.ending.how == "timeout"
            failure = package.ConnectTimeout if timed_out else package.ConnectError
            raise failure(str(captured.ending.cause or "no response came"))
        body = stream_class(_ReplayedBody, package)(self, package)
        headers = [(k.encode(), v.encode()) for k, v in replay_headers(captured).items()]
        return package.Response(captured.status, headers=headers, stream=body)


class _ReplayedBody:
    def __init__(self, playback: Playback, package: ModuleType) -> None:
        self._playback = playback
        self._captured = playback.captured
        self._package = package

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._captured.chunks:
            seconds = self._playback.wait(chunk.time)
            if seconds:
                time.sleep(seconds)
            yield chunk.data
        time.sleep(self._playback.wait(self._captured.ending.time))
        self._end()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for chunk in self._captured.chunks:
            seconds = self._playback.wait(chunk.time)
            if seconds:
                await _sleep(seconds)
            yield chunk.data
        await _sleep(self._playback.wait(self._captured.ending.time))
        self._end()

    def _end(self) -> None:
        self._playback.at_end()
        ending = self._captured.ending
        if ending.how == "timeout":
            raise self._package.ReadTimeout(ending.detail)
        if not self._captured.ended_cleanly:
            raise self._package.RemoteProtocolError(str(ending.cause))


async def _sleep(seconds: float) -> None:
    with needs_extra("httpx"):
        import anyio

    await anyio.sleep(seconds)


def replay_headers(captured: CapturedResponse) -> dict[str, str]:
    """The headers to send with the chunks, which have lost their framing and compression."""
    headers = {k: v for k, v in captured.headers.items() if k not in _NOT_REPLAYED}
    if "content-type" not in headers:
        dialect = captured.dialect or FALLBACK_DIALECT
        headers["content-type"] = content_type_of(dialect, captured.body)
    return headers
