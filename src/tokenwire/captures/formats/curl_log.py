"""Reads what `curl -v URL > file 2>&1` saves: curl's log, with the body mixed into it.

    * Connected to example.com
    > POST /v1/messages HTTP/2
    >
    < HTTP/2 200
    <
    { [199 bytes data]
    {"type":"message","content":[{"ty* Connection #0 to host example.com left intact
    pe":"text", ...

curl buffers the body and not the log, so a line of the log can land anywhere in the body, as the
last one does here. It can still be told from what a model wrote: it ends in a raw line break with
no quote before it, which cannot happen inside a JSON string.

The log does not show the request's body.
"""

import collections
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from ...model.errors import FormatError
from ...model.http import HTTPRequest
from ..compression import decompressed
from ..response import CapturedResponse, Chunk, ChunkSource, Ending
from ..source import Source
from .http import no_response, parse_headers, request_line, request_of, status_line

_LONGEST_REMARK = 1024
# The progress meter redraws its one line of figures, and ends it only when it is done.
_METER = rb"(?:\r|\A)(?= *\d+ )([ \d.:kMGTPdh-]{%b})(?:\r?\n)?"
_first_meter = re.compile(_METER % b"70,90").match
_is_remark = re.compile(rb"\* |Note: |Warning: | *% Total | +Dload ").match
_remark_at_end = re.compile(
    rb"(?:\* (?:(?!\* )[ !#-z|~])++|[{}] \[\d+ bytes data\] *|curl: \(\d+\) [ !#-z|~]++)\r?\n"
).search
_is_failure = re.compile(
    rb"curl: \(|\* (?:transfer closed|Recv failure|Operation timed out|Empty reply"
    rb"|Failed to connect|Could not resolve|OpenSSL SSL_read|HTTP/\d stream \d+ was not closed)"
).match
_is_about_tls = re.compile(rb"\* +(?:TLS|SSL|ALPN|schannel)").match
_head_line = re.compile(rb"([<>])(?: |(?=\r?\n))").match


class _Line(NamedTuple):
    kind: Literal["sent", "received", "body", "failure", "end"]
    data: bytes = b""


class _Log:
    """The lines that matter, with a look at the next one."""

    def __init__(self, source: Source, max_bytes: int) -> None:
        self.source = source
        self.scheme = "http"
        self._lines = self._read(max_bytes)
        self._next: _Line | None = None

    def next_kind(self) -> str:
        """The kind of the next line, which on a pipe is waited for."""
        if self._next is None:
            self._next = next(self._lines, _Line("end"))
        return self._next.kind

    def take(self) -> bytes:
        """The line that `next_kind` has looked at."""
        line, self._next = self._next, None
        return line.data if line else b""

    def head(self, kind: str) -> tuple[bytes, dict[str, str]]:
        """The first line and the headers of a request or response."""
        lines = []
        while self.next_kind() == kind:
            line = self.take()
            if line.isspace():
                break
            lines.append(line)
        return b"".join(lines[:1]), parse_headers(b"".join(lines[1:]))

    def _read(self, max_bytes: int) -> Iterator[_Line]:
        # With -i as well, each line of a response's head comes again with no mark before it.
        repeats: collections.deque[bytes] = collections.deque()
        # When the log has cut into a JSON string, the rest of that can begin with any mark.
        in_string = False
        for line in _lines_without_meter(self.source, max_bytes):
            mark = _head_line(line)
            if mark and (not in_string or request_line(line, mark.end())):
                in_string = False
                line = line[mark.end() :]
                if mark[1] == b"<":
                    repeats.append(line)
                yield _Line("received" if mark[1] == b"<" else "sent", line)
                continue
            body, remark = _split(line, in_string)
            if repeats and body == repeats[0]:
                repeats.popleft()
            elif body:
                repeats.clear()
                in_string = _ends_in_string(body, in_string)
                yield _Line("body", body)
            if _is_about_tls(remark):
                self.scheme = "https"
            if _is_failure(remark):
                yield _Line("failure", remark)


def _lines_without_meter(source: Source, max_bytes: int) -> Iterator[bytes]:
    """The meter's width depends on curl's version. It is first drawn before any of the body."""
    meter = None
    while line := source.readline(max_bytes):
        first = _first_meter(line) if meter is None else None
        if first:
            meter = re.compile(_METER % str(len(first[1])).encode())
        yield meter.sub(b"", line) if meter else line


def _ends_in_string(body: bytes, began_in_string: bool) -> bool:
    quotes = body.replace(b"\\\\", b"").replace(b'\\"', b"").count(b'"')
    return not body.endswith(b"\n") and (quotes + began_in_string) % 2 == 1


def _split(line: bytes, in_string: bool) -> tuple[bytes, bytes]:
    """A line's share of the body, and the remark of curl's that follows it."""
    if _is_remark(line) and not in_string:
        return b"", line
    remark = _remark_at_end(line, max(len(line) - _LONGEST_REMARK, 0))
    return (line[: remark.start()], remark[0]) if remark else (line, b"")


def read_curl_log(source: Source, max_bytes: int) -> Iterator[CapturedResponse]:
    """Each response in the log, but for a proxy's answer to CONNECT and redirects that it followed.

    Raises `FormatError` if the file shows no request, as when curl could not connect.
    """
    log = _Log(source, max_bytes)
    found_any = False
    failure = ""
    while log.next_kind() != "end":
        if log.next_kind() == "sent":
            response = _response(log, max_bytes)
            if response is not None:
                found_any = True
                yield response
        elif log.next_kind() == "failure":
            failure = _words(log.take())
        else:
            log.take()
    if not found_any:
        advice = failure or "save it with curl -v or curl -si"
        raise FormatError(f"this starts as curl's log does, but shows no request: {advice}")


def _response(log: _Log, max_bytes: int) -> CapturedResponse | None:
    first, sent_headers = log.head("sent")
    sent = request_line(first)
    if sent is None or sent[1] == b"CONNECT":
        return None
    request = request_of(sent, sent_headers, b"", log.scheme)
    status = 0
    while status < 200:  # such as 100 Continue
        while log.next_kind() == "body":  # such as a line that an editor added
            log.take()
        if log.next_kind() != "received":
            return _unanswered(log, request)
        first, headers = log.head("received")
        received = status_line(first)
        status = int(received[1]) if received else 0
    if 300 <= status < 400 and log.next_kind() == "sent":
        return None
    body = decompressed(_body(log, headers), headers.get("content-encoding", ""), max_bytes)
    return CapturedResponse(
        body, "http", status=status, headers=headers, request=request, head_time=log.source.time
    )


def _unanswered(log: _Log, request: HTTPRequest) -> CapturedResponse:
    if log.next_kind() == "failure":
        return no_response(request, Ending("error", _words(log.take())))
    return no_response(request, Ending("cut", "the file stops before the response"))


def _body(log: _Log, headers: dict[str, str]) -> ChunkSource:
    failure = ""
    is_missing = headers.get("content-length") != "0"
    while log.next_kind() in ("body", "failure"):
        if log.next_kind() == "failure":
            failure = _words(log.take())  # buffered bytes of the body may yet follow
        else:
            is_missing = False
            yield Chunk(log.take(), log.source.time)
    if failure:
        return Ending("error", failure, log.source.time)
    if is_missing:
        return Ending("unreadable", "curl's log was saved without the body: use > file 2>&1")
    return log.source.ending if log.next_kind() == "end" else Ending(time=log.source.time)


def _words(remark: bytes) -> str:
    return remark.removeprefix(b"* ").strip().decode(errors="replace")
