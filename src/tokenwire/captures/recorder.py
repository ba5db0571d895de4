"""Records what any code sends through httpx or httpx2, and so through the official SDKs."""

import contextlib
import re
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from types import ModuleType
from typing import Any

from ..calls.recording import How
from ..extras import httpx_of
from ..model.http import HTTPRequest
from .adapting import Transport, request_of, stream_class
from .meaning import QUERY_HEADER, query_digest
from .response import dialect_of_request
from .write import CaptureWriter, _Attempt

_has_grant_type = re.compile(rb'(?:\A|&)grant_type=|[{,]\s*"grant_type"\s*:').search


def record_transport(writer: CaptureWriter, transport: Any = None) -> "RecordTransport":
    """Make a transport for httpx or httpx2 that saves each exchange as it passes it on.

    Give it to a client, sync or async, with ``trust_env=False``. Otherwise a proxy in the
    environment may take its place.

    The client gets each chunk as it comes. The request and the response's head are written at once.
    The chunks are written about once a second while they keep coming, and when the response or the
    writer closes, so a killed process may lose the last of them. A compressed body is saved and
    passed on unpacked.

    Credentials are removed as `CaptureWriter` describes. A request for an OAuth token is sent but
    not recorded.

    Args:
        writer: The `CaptureWriter` to save to. It is left open, so close it when you are done.
        transport: The one that does the sending, such as ``httpx.HTTPTransport(proxy=...)``. Give
            one for a proxy, TLS settings or HTTP/2. It is closed with this one. By default it is a
            new ``HTTPTransport`` or ``AsyncHTTPTransport``.

    Returns:
        The ``transport`` for a client.

    Raises:
        TypeError: `writer` is not a `CaptureWriter`.

    Example:
        >>> import io, httpx
        >>> from tokenwire.captures import CaptureWriter, read_capture, record_transport
        >>> server = httpx.MockTransport(lambda request: httpx.Response(200, text="Hello"))
        >>> file = io.BytesIO()
        >>> with CaptureWriter(file) as writer:
        ...     client = httpx.Client(transport=record_transport(writer, server), trust_env=False)
        ...     client.get("http://127.0.0.1/greet?key=4f9a77c1").text
        'Hello'
        >>> saved = next(read_capture(io.BytesIO(file.getvalue())))
        >>> saved.request.url, saved.body
        ('http://127.0.0.1/greet?key=[redacted]', b'Hello')
    """
    if not isinstance(writer, CaptureWriter):
        raise TypeError("record_transport takes a CaptureWriter, such as CaptureWriter(path)")
    return RecordTransport(writer, transport)


class RecordTransport(Transport):
    """The transport that `record_transport` makes. Threads and tasks may share it."""

    def __init__(self, writer: CaptureWriter, transport: Any) -> None:
        self._writer = writer
        self._given = transport
        self._made: dict[type, Any] = {}
        self._lock = threading.Lock()

    def handle_request(self, request: Any) -> Any:
        """Send a request, and return a response that is recorded as it is read.

        An error from the sending transport is recorded as the ending, and raised again.
        """
        sender = self._sender(request, "HTTPTransport")
        return send_recorded(self._writer, sender.handle_request, request)

    async def handle_async_request(self, request: Any) -> Any:
        """`handle_request` for an async client."""
        sender = self._sender(request, "AsyncHTTPTransport")
        return await asend_recorded(self._writer, sender.handle_async_request, request)

    def close(self) -> None:
        """Close the blocking transport that does the sending."""
        for sender in self._senders_with("close"):
            sender.close()

    async def aclose(self) -> None:
        """Close the async transport that does the sending."""
        for sender in self._senders_with("aclose"):
            await sender.aclose()

    def _sender(self, request: Any, default_name: str) -> Any:
        if self._given is not None:
            return self._given
        default = getattr(httpx_of(request), default_name)
        with self._lock:
            if default not in self._made:
                self._made[default] = default()
            return self._made[default]

    def _senders_with(self, method: str) -> list[Any]:
        with self._lock:
            senders = [self._given, *self._made.values()]
        return [sender for sender in senders if hasattr(sender, method)]


def send_recorded(writer: CaptureWriter, send: Callable[[Any], Any], request: Any) -> Any:
    """Send an httpx request with a transport's `handle_request`, and record the exchange."""
    request.read()
    ours = request_of(request)
    if _is_sign_in(ours):
        return send(request)
    tape = _Tape(writer, ours, httpx_of(request))
    with tape.noting_failure():
        return tape.recorded(send(request), "iter_bytes")


async def asend_recorded(
    writer: CaptureWriter, send: Callable[[Any], Awaitable[Any]], request: Any
) -> Any:
    """`send_recorded` for a transport's `handle_async_request`."""
    await request.aread()
    ours = request_of(request)
    if _is_sign_in(ours):
        return await send(request)
    tape = _Tape(writer, ours, httpx_of(request))
    with tape.noting_failure():
        return tape.recorded(await send(request), "aiter_bytes")


def begin_attempt(writer: CaptureWriter, request: HTTPRequest) -> _Attempt:
    """Start to record a request that no `Call` has described. Times are `time.monotonic()`."""
    return writer.attempt(request, dialect_of_request(request) or "", "", 1, time.monotonic())


def _is_sign_in(request: HTTPRequest) -> bool:
    """Whether this asks for an OAuth token (RFC 6749, section 4). Both bodies are credentials."""
    if b"grant_type" not in request.body:
        return False
    return not dialect_of_request(request) and _has_grant_type(request.body) is not None


class _Tape:
    """The recording of one exchange."""

    def __init__(self, writer: CaptureWriter, request: HTTPRequest, package: ModuleType) -> None:
        self.attempt = begin_attempt(writer, request)
        self._query = query_digest(request, writer._secrets)
        self._package = package
        self._has_ended = False

    def recorded(self, response: Any, iterate: str) -> Any:
        """A response like this one, whose body is recorded as the client reads it."""
        package, status = self._package, response.status_code
        saved = dict(response.headers.items())
        if self._query:
            saved[QUERY_HEADER] = self._query
        self.attempt.response(status, saved, time.monotonic())
        headers, chunks = response.headers, response.stream
        if "content-encoding" in headers:
            # A capture holds unpacked bytes, since credentials must be found in them. httpx
            # unpacks them here, and so the client must not do it again.
            unread = package.Response(status, headers=response.headers, stream=response.stream)
            chunks = getattr(unread, iterate)()
            headers = headers.copy()
            del headers["content-encoding"]
            headers.pop("content-length", None)
        body = stream_class(_RecordedBody, package)(self, chunks, response)
        return package.Response(
            status, headers=headers, stream=body, extensions=response.extensions
        )

    @contextlib.contextmanager
    def noting_failure(self) -> Iterator[None]:
        """Record what is raised inside as the way that the exchange ended."""
        try:
            yield
        except Exception as error:
            timed_out = isinstance(error, self._package.TimeoutException)
            self.end("timeout" if timed_out else "error", str(error) or type(error).__name__)
            raise
        except BaseException:  # the client was cancelled or interrupted, or stopped iterating
            self.end("closed")
            raise

    def end(self, how: How, detail: str = "") -> None:
        """Record the ending. Only the first counts, since a client closes after any other."""
        if not self._has_ended:
            self._has_ended = True
            self.attempt.end(how, detail, time.monotonic())


class _RecordedBody:
    def __init__(self, tape: _Tape, chunks: Any, response: Any) -> None:
        self._tape = tape
        self._chunks = chunks
        self._response = response

    def __iter__(self) -> Iterator[bytes]:
        record = self._tape.attempt.batched_data
        with self._tape.noting_failure():
            for chunk in self._chunks:
                record(chunk, time.monotonic())
                yield chunk
        self._tape.end("end")

    async def __aiter__(self) -> AsyncIterator[bytes]:
        record = self._tape.attempt.batched_data
        with self._tape.noting_failure():
            async for chunk in self._chunks:
                record(chunk, time.monotonic())
                yield chunk
        self._tape.end("end")

    def close(self) -> None:
        self._tape.end("closed")
        self._response.close()

    async def aclose(self) -> None:
        self._tape.end("closed")
        await self._response.aclose()
