"""A provider on loopback that plays a script."""

import collections
import itertools
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from types import TracebackType
from typing import Any, Protocol, Self, TypeAlias, TypeGuard, Unpack, cast

from ...captures.matching import Capture, Matcher, MatchOptions
from ...dialects.dialect import path_ends_in
from ...dialects.registry import dialect_named
from ...model.http import without_query
from ...providers.provider import Provider
from ...providers.routing import ProviderOptions, provider
from .faults import ErrorStatus
from .replies import Entry, Response, as_reply, response_for, with_own_id
from .server import ReceivedRequest, Server, listen

ScriptEntry: TypeAlias = Entry | Callable[[ReceivedRequest], Entry]
Script: TypeAlias = ScriptEntry | Iterable[ScriptEntry]
"""What a `FakeProvider` plays, which is one entry or any iterable of them."""

MODEL = "fake-model"
API_KEY = "fake-api-key"


class ScriptError(AssertionError):
    """A request came for which the script had no answer."""


class FakeProvider:
    """A server on loopback that answers each POST, on any path, with the next entry of a script.

    Use it in a ``with``, which runs it in a thread, and give a client its `url` and any key. A
    message is streamed or not as the request asks. An entry of the script is one of these:

    - Text, or a `Message`. One with no id gets one from its place, such as ``msg_0``.
    - ``bytes`` or a `Raw`, which is sent exactly as it is.
    - A `CapturedResponse`, with its status, headers, chunks and ending, but none of its waits.
    - A `Reply`, which is any of those with a fault or a pace.
    - A `Fault` alone, which spoils a stock text.
    - A function that takes the `ReceivedRequest` and returns one of the others.

    A request past the end of the script gets a 400, and `close` then raises `ScriptError`. A method
    other than POST gets a 404, and uses no entry.

    Args:
        dialect: The dialect to answer in.
        script: One entry or any iterable of them, which need not end.
        host: The address to listen on.
        port: The port to listen on. By default it is any free one.

    Attributes:
        dialect: The dialect that it answers in.
        requests: Every `ReceivedRequest` so far, in order.

    Raises:
        ValueError: The dialect is unknown.
        RequestError: The dialect was registered with no writer.
        TypeError: The script is a list with something in it that is not an entry.
    """

    def __init__(
        self, dialect: str, script: Script = (), *, host: str = "127.0.0.1", port: int = 0
    ) -> None:
        dialect_named(dialect).load_writer()
        self.dialect = dialect
        self.requests: list[ReceivedRequest] = []
        self._address = (host, port)
        self._server: Server | None = None
        self._url: str | None = None
        self._lock = threading.Lock()
        self._scripts: collections.deque[Iterator[ScriptEntry]] = collections.deque()
        self._played = 0
        self._failure: Exception | None = None
        self.add(script)

    def add(self, script: Script) -> None:
        """Put more entries at the end of the script."""
        entries = entries_of(script)
        with self._lock:
            self._scripts.append(entries)

    @property
    def url(self) -> str:
        """The base URL for any client, with no slash at its end.

        Raises:
            RuntimeError: The server has not been started.
        """
        if self._url is None:
            raise RuntimeError("the fake provider has not been started: use it in a `with`")
        return self._url

    @property
    def open_connections(self) -> int:
        """How many connections the clients have not closed yet."""
        return len(self._server.connections) if self._server else 0

    def provider(self, **options: Unpack[ProviderOptions]) -> Provider:
        """Return a `Provider` for this server, with a model and a dummy key.

        Args:
            **options: Keywords of `tokenwire.provider`, which override those.
        """
        defaults = ProviderOptions(base_url=self.url, model=MODEL, api_key=API_KEY, env={})
        return provider(self.dialect, **(defaults | options))

    def start(self) -> Self:
        """Start to listen, as a ``with`` does, and return this object. Call `close` afterwards.

        Raises:
            OSError: The address cannot be listened on.
        """
        if self._server is None:
            host, port = self._address
            self._server = Server(listen(host, port), self._answer)
            name = f"[{host}]" if ":" in host else host
            self._url = f"http://{name}:{self._server.server_address[1]}"
        return self

    def close(self) -> None:
        """Stop at once. It is harmless to repeat.

        Raises:
            ScriptError: A request came after the script had run out.
            Exception: Whatever a function in the script raised first.
        """
        server, self._server = self._server, None
        if server is not None:
            server.stop()
        failure, self._failure = self._failure, None
        if failure is not None:
            raise failure

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if error is not None and self._failure is not None:
            error.add_note(f"The fake provider failed too: {self._failure!r}")
            self._failure = None
        self.close()

    def _answer(self, request: ReceivedRequest) -> Response:
        try:
            with self._lock:
                self.requests.append(request)
                place, scripted = self._played, self._next_entry(request)
            reply = with_own_id(self.dialect, entry_for(request, scripted), place)
            return response_to(self.dialect, request, reply)
        except Exception as failure:  # it belongs to the test, not to this thread
            self._failure = self._failure or failure
            return response_for(self.dialect, ErrorStatus(400, message=f"fake provider: {failure}"))

    def _next_entry(self, request: ReceivedRequest) -> ScriptEntry:
        if request.method != "POST":  # such as a health check
            return ErrorStatus(404, message="the fake provider answers only POST")
        while self._scripts:
            for scripted in self._scripts[0]:
                self._played += 1
                return scripted
            self._scripts.popleft()
        raise ScriptError(
            f"the script ran out: it had {self._played} of the replies needed, "
            f"and none for POST {without_query(request.path)}"
        )


class FakeProviderFactory(Protocol):
    """The type of the ``fake_provider`` fixture, for annotating a test."""

    def __call__(self, dialect: str, script: Script = ()) -> FakeProvider:
        """Start and return a `FakeProvider`, which is closed when the test ends."""


def replay_script(capture: Capture, **options: Unpack[MatchOptions]) -> Script:
    """Return a script with no end, which answers each request as a capture has it, in any order.

    Use it for a client that needs a URL. A request with no match gets a 400 that shows the
    difference, and closing the `FakeProvider` then raises `UnmatchedRequest`.

    Args:
        capture: A file of any kind that `read_capture` takes, or responses from it.
        **options: How requests are matched. See `MatchOptions`.

    Raises:
        FormatError: The file cannot be read.
    """
    matcher = Matcher(capture, any_base=True, **options)
    return itertools.repeat(lambda request: matcher.take(request.as_sent()))


def entries_of(script: Script) -> Iterator[ScriptEntry]:
    """A script's entries one at a time, whether it is one entry or many."""
    is_one = isinstance(script, str | bytes | Mapping) or not isinstance(script, Iterable)
    entries: Any = [script] if is_one else script
    if isinstance(entries, Sequence):  # so that a wrong entry fails here, not in a thread
        entries = [
            scripted if _is_function(scripted) else as_reply(scripted) for scripted in entries
        ]
    return iter(cast("Iterable[ScriptEntry]", entries))


def response_to(dialect: str, request: ReceivedRequest, entry: Entry) -> Response:
    """An entry's response, streamed or not as the request asks."""
    body = _json_object(request)
    facts = dialect_named(dialect)
    asked_by_path = path_ends_in(without_query(request.path), facts.streaming_paths)
    stream = asked_by_path or bool(body.get("stream", facts.streams_by_default))
    model = body["model"] if isinstance(body.get("model"), str) else MODEL
    return response_for(dialect, entry, stream=stream, model=model, path=request.path)


def entry_for(request: ReceivedRequest, scripted: ScriptEntry) -> Entry:
    """The entry itself, or if it is a function, what that returns for the request."""
    return scripted(request) if _is_function(scripted) else cast("Entry", scripted)


def _is_function(scripted: ScriptEntry) -> TypeGuard[Callable[[ReceivedRequest], Entry]]:
    """A class is callable too, but here it is a fault that lacks its parentheses."""
    return callable(scripted) and not isinstance(scripted, type)


def _json_object(request: ReceivedRequest) -> dict[str, Any]:
    try:
        body = request.json
    except (ValueError, RecursionError):
        return {}
    return body if isinstance(body, dict) else {}
