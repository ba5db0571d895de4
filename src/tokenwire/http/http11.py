"""HTTP/1.1 for the socket drivers: requests to bytes, and httptools to read responses."""

from typing import Any
from urllib.parse import urlsplit

import httptools

from ..model.http import HTTPRequest
from .inflating import Inflater
from .proxies import Proxy

_MAX_NON_BODY_BYTES = 256 * 1024
_COMPRESSED = (b"gzip", b"x-gzip", b"deflate")


class HTTPError(ConnectionError):
    """The peer broke the rules of HTTP, or closed in the middle of a message."""


def request_bytes(request: HTTPRequest, proxy: Proxy | None = None) -> bytes:
    """A request as it goes on the wire. With a `proxy`, the form for plain HTTP through it."""
    url = urlsplit(request.url)
    query = f"?{url.query}" if url.query else ""
    target = request.url if proxy else (url.path or "/") + query
    headers = {"host": url.netloc, "accept-encoding": "identity", **request.headers}
    headers |= {"content-length": str(len(request.body)), **(proxy.headers if proxy else {})}
    return _head(f"{request.method} {target}", headers) + request.body


def connect_bytes(host: str, port: int, proxy: Proxy) -> bytes:
    """The request that asks a proxy for a tunnel."""
    authority = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    return _head(f"CONNECT {authority}", {"host": authority, **proxy.headers})


def _head(start: str, headers: dict[str, str]) -> bytes:
    lines = "".join([f"{name}: {value}\r\n" for name, value in headers.items()])
    return f"{start} HTTP/1.1\r\n{lines}\r\n".encode("ascii")


class ResponseParser:
    """Reads one response. Faults go in `error`, so that the body before them is not lost."""

    def __init__(self) -> None:
        self.begun = False
        """Whether any byte has arrived."""
        self.status = 0
        """Set when the head is whole."""
        self.headers: list[tuple[bytes, bytes]] = []
        self.body: list[bytes] = []
        """What has arrived and not been taken."""
        self.complete = False
        self.reusable = False
        self.error: OSError | None = None
        self.on_body = self.body.append  # httptools calls it with no Python frame between
        self._parser: Any = httptools.HttpResponseParser(self)
        self._non_body_bytes = 0
        self._ends_at_close = False
        self._inflater: Inflater | None = None

    def feed(self, data: bytes | bytearray | memoryview) -> None:
        """Parse bytes from the connection. Then look at `status`, `body`, `complete`, `error`."""
        parser = self._parser
        if parser is None:
            self.reusable = False  # bytes that nobody asked for
            return
        pieces = len(self.body)
        try:
            parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            self.fail(HTTPError(f"the response is not valid HTTP/1.1 ({error})"))
        if len(self.body) != pieces:
            self._non_body_bytes = 0
        else:
            self._non_body_bytes += len(data)
            if self._non_body_bytes > _MAX_NON_BODY_BYTES:
                self.fail(HTTPError(f"the response's head is over {_MAX_NON_BODY_BYTES:,} bytes"))

    def eof(self) -> None:
        """The peer closed the connection in good order."""
        if self._ends_at_close and self.error is None:
            self.complete = True
        where = "in the middle of the body" if self.status else "before a response"
        self.fail(HTTPError(f"the connection closed {where}"))

    def fail(self, error: OSError) -> None:
        """Stop parsing. The error is kept, unless the response was whole or had failed already."""
        self.reusable = False
        self._parser = None
        if not self.complete and self.error is None:
            self.error = error

    def take(self) -> bytes:
        """The body that has arrived since the last call."""
        body = self.body
        data = body[0] if len(body) == 1 else b"".join(body)
        body.clear()
        if self._inflater is None:
            return data
        try:
            inflated = self._inflater.feed(data)
        except ValueError as error:
            raise HTTPError(f"the compressed body is damaged ({error})") from None
        if self._inflater.has_more:
            body.append(b"")
        return inflated

    # httptools calls the rest.

    def on_message_begin(self) -> None:
        if self.complete:
            raise HTTPError("a second response")
        self.begun = True

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self.status:
            self.headers.append((name.lower(), value))

    def on_headers_complete(self) -> None:
        status = self._parser.get_status_code()
        if status < 200:  # an interim response, which the real one follows (RFC 9110, section 15.2)
            # The parser skips the body of 100 to 103 only. Another's would pass for the reply's.
            framing = dict(self.headers).keys() & {b"content-length", b"transfer-encoding"}
            if framing and status > 103:
                raise HTTPError("an interim response has a body")
            if status < 100:
                raise HTTPError("there is no such status")
            self.headers.clear()
            return
        self.status = status
        headers = dict(self.headers)
        chunked = b"chunked" in headers.get(b"transfer-encoding", b"").lower()
        self._ends_at_close = not chunked and b"content-length" not in headers
        if headers.get(b"content-encoding", b"").strip().lower() in _COMPRESSED:
            self._inflater = Inflater()

    def on_message_complete(self) -> None:
        if self.status:
            self.complete = True
            self.reusable = self._parser.should_keep_alive()
            self._parser = None  # it holds our methods, which would make a cycle
