"""A threaded HTTP/1.1 server that plays responses, faults and all. It knows no dialect."""

import contextlib
import http.client
import json
import math
import re
import selectors
import socket
import socketserver
import struct
import threading
import time
from collections.abc import Callable
from typing import Any

import attrs
import h11

from ...model.http import HTTPRequest, RequestHeaders, without_query
from .replies import Pause, Response

MAX_REQUEST_BYTES = 256 << 20
# A reset can make the client's side throw away what it has not read yet.
_SECONDS_BEFORE_RESET = 0.05
_LONGEST_WAIT = 3600.0
_TIMER_GRAIN = 0.002
_NO_BODY_STATUSES = (204, 304)
_READ_BYTES = 1 << 16
_MAX_HEAD_BYTES = 1 << 20
_end_of_head = re.compile(rb"\n\r?\n").search
_head_without_host = re.compile(rb"(?i)\A.*\n(?:(?!host:)[^\r\n]+\r?\n)*+(?=\r?\n)")


@attrs.frozen
class ReceivedRequest:
    """A request as it arrived at a `FakeProvider`.

    Attributes:
        method: The HTTP method.
        path: The path, with its query.
        headers: The headers, with lower-case names.
        body: The body's bytes.
        connection: Which connection it came on, counted from 0.
    """

    method: str
    path: str = attrs.field(repr=lambda path: repr(without_query(path)))
    headers: RequestHeaders = attrs.field(hash=False)
    body: bytes = attrs.field(repr=lambda body: f"<{len(body):,} bytes>")
    connection: int

    @property
    def json(self) -> Any:
        """The body, parsed. Raises `ValueError` if it is not JSON."""
        return json.loads(self.body)

    def as_sent(self) -> HTTPRequest:
        """Return it as an `HTTPRequest`, the form that a client builds and a capture holds."""
        url = f"http://localhost{self.path}" if self.path.startswith("/") else self.path
        return HTTPRequest(self.method, url, self.headers, self.body)


def listen(host: str, port: int) -> socket.socket:
    """A socket that is listening. Port 0 is any free one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    return socket.create_server((host, port), family=family, backlog=socket.SOMAXCONN)


class Server(socketserver.ThreadingTCPServer):
    """Serves from the moment it is made, with a thread for each connection, until `stop`."""

    timeout = 0

    def __init__(
        self, listener: socket.socket, answer: Callable[[ReceivedRequest], Response]
    ) -> None:
        self.answer = answer
        self.stopping = threading.Event()
        self.connections: dict[socket.socket, int] = {}
        """The open ones, each with its number."""
        self._accepted = 0
        self._workers: list[threading.Thread] = []
        super().__init__(listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self._alarm, self._bell = socket.socketpair()
        self._acceptor = threading.Thread(target=self._accept, name="fake provider", daemon=True)
        self._acceptor.start()

    def _accept(self) -> None:
        # `serve_forever` polls for its end, which would add that interval to every test.
        with selectors.DefaultSelector() as selector:
            selector.register(self, selectors.EVENT_READ)
            selector.register(self._alarm, selectors.EVENT_READ)
            while selector.select() and not self.stopping.is_set():
                self.handle_request()

    def process_request(self, request: Any, client_address: Any) -> None:
        self.connections[request] = self._accepted
        self._accepted += 1
        thread = threading.Thread(
            target=self.process_request_thread,
            args=(request, client_address),
            name="fake provider connection",
            daemon=True,
        )
        self._workers = [*filter(threading.Thread.is_alive, self._workers), thread]
        thread.start()

    def shutdown_request(self, request: Any) -> None:
        # The base class sends a FIN first, which would hide a reset.
        self.connections.pop(request, None)
        request.close()

    def stop(self) -> None:
        """Drop every connection, and wait for the threads to end."""
        self.stopping.set()
        self._bell.close()
        self._acceptor.join()
        self._alarm.close()
        self.server_close()
        for connection in list(self.connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        for thread in self._workers:
            thread.join()


class _Handler(socketserver.StreamRequestHandler):
    """Serves one connection. h11 does the framing, and says whether another request may come."""

    disable_nagle_algorithm = True
    server: Server

    def handle(self) -> None:
        self._http = h11.Connection(h11.SERVER)
        # A client may leave at any time, and a script may hold a status that cannot end a request.
        with contextlib.suppress(OSError, h11.LocalProtocolError):
            try:
                while self._http.our_state in (h11.IDLE, h11.DONE):
                    request = self._read_request()
                    self._play(self.server.answer(request), request.method)
            except h11.RemoteProtocolError as error:
                text = f"the request cannot be read: {error}".encode()
                self._play(Response(400, {"connection": "close"}, (text,)), "POST")

    def _read_request(self) -> ReceivedRequest:
        # h11 insists on a Host header, which a request written by hand in a test often lacks. So
        # each request gets a new parser, and its head is seen here first, to be lent one.
        data, _ = self._http.trailing_data
        while not _end_of_head(data) and len(data) <= _MAX_HEAD_BYTES:
            data += self._read()
        data, lacks_host = _head_without_host.subn(rb"\g<0>host:\r\n", data)
        self._http = h11.Connection(h11.SERVER)
        self._http.receive_data(data)
        head = self._next_event()
        headers = RequestHeaders((n.decode(), v.decode("latin-1")) for n, v in head.headers)
        if lacks_host:
            del headers["host"]
        body = self._read_body(int(headers.get("content-length", 0)))
        number = self.server.connections[self.request]
        return ReceivedRequest(head.method.decode(), head.target.decode(), headers, body, number)

    def _read_body(self, declared_size: int) -> bytes:
        body = bytearray()
        while max(declared_size, len(body)) <= MAX_REQUEST_BYTES:
            event = self._next_event()
            if isinstance(event, h11.EndOfMessage):
                return bytes(body)
            body += event.data
        raise h11.RemoteProtocolError(f"its body is over {MAX_REQUEST_BYTES:,} bytes")

    def _next_event(self) -> Any:
        while (event := self._http.next_event()) is h11.NEED_DATA:
            if self._http.they_are_waiting_for_100_continue:
                self._write(h11.InformationalResponse(status_code=100, headers=[]))
            self._http.receive_data(self._read())
        return event

    def _read(self) -> bytes:
        data: bytes = self.request.recv(_READ_BYTES)
        if not data:
            raise ConnectionAbortedError
        return data

    def _play(self, response: Response, method: str) -> None:
        self._pause(Pause(response.wait), time.monotonic() + response.wait)
        if response.status is not None:
            self._write(_head(response.status, response))
            if method == "HEAD" or response.status in _NO_BODY_STATUSES:
                return self._write(h11.EndOfMessage())
        late = 0.0
        for step in response.steps:
            if isinstance(step, bytes):
                self._send(step)
            else:
                # Making up for the timer's rounding keeps a long replay from drifting.
                due = time.monotonic() + (math.inf if step.seconds is None else step.seconds) - late
                self._pause(step, due)
                late = min(time.monotonic() - due, _TIMER_GRAIN)
        # Any other ending leaves h11 inside the response, and so `handle` drops the connection.
        if response.ending == "end":
            self._write(h11.EndOfMessage())
        elif response.ending == "reset":
            self._wait(_SECONDS_BEFORE_RESET)
            self.request.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    def _write(self, event: h11.Event) -> None:
        self.request.sendall(self._http.send(event))

    def _send(self, data: bytes) -> None:
        if data:  # an empty chunk would end the body
            self._write(h11.Data(data))

    def _pause(self, pause: Pause, due: float) -> None:
        self._send(pause.ping)
        while (left := due - time.monotonic()) > 0:
            self._wait(min(left, pause.every, _LONGEST_WAIT))
            self._send(pause.ping)

    def _wait(self, seconds: float) -> None:
        """Sleep, but raise as soon as the client leaves or the server stops."""
        self.request.settimeout(seconds)
        try:
            # A client that has sent more is still there, but its socket can no longer be waited on.
            if not self.request.recv(1, socket.MSG_PEEK) or self.server.stopping.wait(seconds):
                raise ConnectionAbortedError
        except TimeoutError:
            pass
        finally:
            self.request.settimeout(None)


def _head(status: int, response: Response) -> h11.Response:
    """Only a whole JSON document gets a length. h11 chunks the rest, except for HTTP/1.0."""
    headers = [(n.encode(), v.encode("latin-1").strip()) for n, v in response.headers.items()]
    is_json = response.headers.get("content-type", "").startswith("application/json")
    is_whole = response.ending == "end" and [type(step) for step in response.steps] == [bytes]
    if is_json and is_whole and status not in _NO_BODY_STATUSES:
        headers.append((b"content-length", b"%d" % len(response.body)))
    reason = http.client.responses.get(status, "")
    return h11.Response(status_code=status, headers=headers, reason=reason)
