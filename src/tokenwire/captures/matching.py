"""Finds the recorded response to a request. Everything that replays a capture asks here.

Each distinct request has a line of responses, in the order recorded. Suppose that a capture holds
A -> 429, B -> 200 and A -> 200. Then B gets its 200 whenever it comes, A gets the 429 and then the
200, and C is refused with the difference from the nearer of the two.

A capture has asterisks where a request had a credential. So a request that is not found as it
stands is redacted in the same way, and looked up again.
"""

import collections
import functools
import os
import re
import threading
from collections.abc import Iterable
from typing import TypeAlias, TypedDict

from ..model.http import HTTPRequest
from .meaning import ANY_PATH, QUERY_HEADER, Ignored, Interpreter, Meaning, differences
from .read import read_capture
from .redact import Secrets
from .response import CapturedResponse

Capture: TypeAlias = str | os.PathLike[str] | Iterable[CapturedResponse]
"""A file of any kind that `read_capture` takes, or responses from it."""

_PUNCTUATION_TO_SPACES = bytes.maketrans(b'{}[],:"', b" " * 7)
# A test's dummy key need not be as long as the real one was.
_shorten_asterisks = functools.partial(re.compile(rb"\*+").sub, b"*")


class UnmatchedRequest(AssertionError):
    """A capture has no response for a request. The message shows how the nearest one differs."""


class MatchOptions(TypedDict, total=False):
    """The keywords that say how a replay finds the recorded response to a request.

    `replay_transport`, `replay_script`, the ``llm_recording`` marker and ``tokenwire serve`` all
    match in the same way. Two requests match if they have the same method and path, and their JSON
    means the same: key order, spacing and ``1.0`` for ``1`` do not count. Nor do the host, the
    headers, or credentials that the capture has covered. The query counts only in a request that is
    not to a model.

    A request that was recorded several times, as a retry is, gets its responses in their order. A
    file that holds no requests, such as a bare body, is replayed in order. One that lacks a part of
    them is matched on the rest: a LangChain cassette with blank URLs on the body, and a ``curl -v``
    log on the path.

    A response that was saved without its body raises `FormatError`, or from a server is a 400 that
    says so. If its status is an error, that status is replayed.

    Attributes:
        ignore: What may differ. A string names a field as a mismatch shows it, such as ``"user"``
            or ``"messages.*.id"``, where ``*`` is any key or index. A compiled pattern matches text
            in any string or in the path, such as the time in a prompt.
        in_order: Whether to give each request the next response, whatever it asks.
        repeat: Whether a request that has had all its responses starts on them again.
        secrets: The text that was kept out of the capture by the ``secrets`` of its
            `CaptureWriter`, as this run has it, such as a tool's key in a URL.
    """

    ignore: Ignored | Iterable[Ignored]
    in_order: bool
    repeat: bool
    secrets: Iterable[str]


class _Line:
    """The responses to one request, and those of them that are still to be given."""

    def __init__(self) -> None:
        self.recorded: list[CapturedResponse] = []
        self.waiting: collections.deque[CapturedResponse] = collections.deque()


class Matcher:
    """Hands out a capture's responses. Any number of threads may share it.

    It takes `MatchOptions`. With `any_base`, a path may have more or less at its start than was
    recorded, as when a server's bare URL stands in for "https://api.example/v1".
    """

    def __init__(
        self,
        capture: Capture,
        *,
        ignore: Ignored | Iterable[Ignored] = (),
        in_order: bool = False,
        repeat: bool = False,
        secrets: Iterable[str] = (),
        any_base: bool = False,
    ) -> None:
        self.responses: list[CapturedResponse] = []
        """All of them, in the order recorded."""
        self._repeat = repeat
        self._secrets = [secrets] if isinstance(secrets, str) else list(secrets)
        self._interpreter = Interpreter(ignore, self._secrets)
        self._any_base = any_base
        self._lock = threading.Lock()
        # Under None are the responses that were saved with no request, which answer any.
        self._lines: dict[Meaning | None, _Line] = {}
        self._line_of: dict[CapturedResponse, _Line] = {}
        if isinstance(capture, str | os.PathLike):
            capture = read_capture(capture)
        for response in capture:
            response.keep()
            self._add(response, None if in_order else self._recorded_meaning(response))
        meanings = [meaning for meaning in self._lines if meaning is not None]
        self._paths = {meaning.path for meaning in meanings}
        self._redacted = {
            _loosened(each): each for each in meanings if b"*" in each.body or "*" in each.path
        }
        # Neither `curl -v` nor every browser saves the body of a call to a model.
        self._without_body = {
            each for each in meanings if not each.body and self._lines[each].recorded[0].dialect
        }

    def take(self, request: HTTPRequest) -> CapturedResponse:
        """The next response to this request.

        Raises `UnmatchedRequest` if there is none, and `FormatError` if the file lacked its body.
        """
        line = self._line_for(request)
        response = self._next_in(line)
        if response is None:
            raise UnmatchedRequest(self._explain(request, line))
        return response

    def find(self, request: HTTPRequest) -> CapturedResponse | None:
        """`take`, for a caller that has another way to answer and so needs no explanation."""
        return self._next_in(self._line_for(request))

    def put_back(self, response: CapturedResponse) -> None:
        """Make a response the next to its request again, as a retry after a fault needs."""
        with self._lock:
            self._line_of[response].waiting.appendleft(response)

    def _add(self, response: CapturedResponse, meaning: Meaning | None) -> None:
        if meaning not in self._lines:
            self._lines[meaning] = _Line()
        line = self._line_of[response] = self._lines[meaning]
        line.recorded.append(response)
        line.waiting.append(response)
        self.responses.append(response)

    def _recorded_meaning(self, response: CapturedResponse) -> Meaning | None:
        if response.request is None:
            return None
        return self._interpreter.meaning(response.request, response.headers.get(QUERY_HEADER))

    def _next_in(self, line: _Line | None) -> CapturedResponse | None:
        if line is None:
            return None
        with self._lock:
            if self._repeat and not line.waiting:
                line.waiting.extend(line.recorded)
            if not line.waiting:
                return None
            line.waiting[0].check_replayable()  # it stays, so that a retry is told the same
            return line.waiting.popleft()

    def _line_for(self, request: HTTPRequest) -> _Line | None:
        if not self._paths:
            return self._lines.get(None)
        sent = self._meaning(request)
        if sent in self._lines:
            return self._lines[sent]
        if self._redacted:
            redacted = self._redacted_meaning(request)
            if redacted in self._lines:
                return self._lines[redacted]
            if redacted != sent and _loosened(redacted) in self._redacted:
                return self._lines[self._redacted[_loosened(redacted)]]
        without_body = sent._replace(body=b"")
        if without_body in self._without_body:
            return self._lines[without_body]
        return self._lines.get(None)

    def _meaning(self, request: HTTPRequest) -> Meaning:
        sent = self._interpreter.meaning(request)
        if sent.path in self._paths:
            return sent
        if self._any_base:
            paths = self._paths - {ANY_PATH}
            alike = [p for p in paths if p.endswith(sent.path) or sent.path.endswith(p)]
            if len(alike) == 1:
                return sent._replace(path=alike[0])
        if ANY_PATH in self._paths:
            return sent._replace(path=ANY_PATH, query="")
        return sent

    def _redacted_meaning(self, request: HTTPRequest) -> Meaning:
        cleaned = self._meaning(Secrets(self._secrets).clean_request(request))
        return cleaned._replace(query=self._meaning(request).query)

    def _explain(self, request: HTTPRequest, line: _Line | None) -> str:
        sent = self._redacted_meaning(request)
        opening = f"no recorded response to {sent.method} {repr(sent.path)[1:-1]}".rstrip()
        if line is not None:
            count = len(line.recorded)
            return f"{opening}: the capture has {count} for it, and it was sent once more than that"
        if not self._lines:
            return f"{opening}: the capture is empty"
        query, nearest = self._nearest(sent)
        assert nearest.request is not None
        # Another tool's file may still hold credentials.
        recorded = self._redacted_meaning(nearest.request)._replace(query=query)
        heading = f"{opening}. The nearest is request {nearest.number}, which differs in:"
        return "\n".join([heading, *(differences(recorded, sent) or ["  a credential"])])

    def _nearest(self, sent: Meaning) -> tuple[str, CapturedResponse]:
        """The query and first response of the request that has the fewest other words."""
        words = _words(sent)

        def distance(recorded: Meaning) -> tuple[int, bool]:
            is_answered = not self._lines[recorded].waiting
            return len(words ^ _words(recorded)), is_answered

        nearest = min(filter(None, self._lines), key=distance)
        return nearest.query, self._lines[nearest].recorded[0]


def _loosened(meaning: Meaning) -> Meaning:
    path = re.sub(r"\*+", "*", meaning.path)
    return meaning._replace(path=path, body=_shorten_asterisks(meaning.body))


def _words(meaning: Meaning) -> set[str | bytes]:
    words = meaning.body.translate(_PUNCTUATION_TO_SPACES).split()
    return {meaning.method, meaning.path, meaning.query, *words}
