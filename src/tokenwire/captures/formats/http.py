"""Reads `curl -i` output, and HTTP/1.1 as it was on the wire."""

import collections
import email.parser
import re
from collections.abc import Iterator

from ...http.headers import joined_headers
from ...model.errors import FormatError
from ...model.http import HTTPRequest
from ..compression import decompressed
from ..response import CapturedResponse, Chunk, ChunkSource, Ending
from ..source import Source

_HEAD_BYTES = 1 << 18
_LINE_BYTES = 2048
_SIZE_LINE_BYTES = 16
_LARGEST_CHUNK = 1 << 24
status_line = re.compile(rb"HTTP/\d(?:\.\d)? ([1-9]\d\d)\b").match
request_line = re.compile(rb"([A-Z]+) (\S+) HTTP/\d").match
_chunk_size = re.compile(rb"([0-9a-fA-F]{1,8})[ \t]*(?:;[^\r\n]*)?(?:\r?\n|\r?\Z)").match
# JSON strings hold no raw line break, so text that a model wrote cannot look like either of these.
_next_head = re.compile(rb"HTTP/\d(?:\.\d)?(?: [1-9]\d\d[\w '.-]{0,64})?\r?\n").search
_REQUEST = rb"(?:POST|GET) /[!#-~]*"
_request_before = re.compile(_REQUEST + rb" \Z").search
_head_so_far = re.compile(
    rb"(?:(?:%b )?(?:H|HT|HTT|HTTP|HTTP/[\w '.-]{0,80}\r?)|%b ?|P|PO|POS|G|GE|(?:POST|GET) ?)\Z"
    % (_REQUEST, _REQUEST)
).search


def read_http(source: Source, max_bytes: int) -> Iterator[CapturedResponse]:
    """Each response, with its request if that was saved too. Raises `FormatError` for damage."""
    request = None
    found_any = False
    while True:
        source.skip_space()
        if not source.peek(1):
            break
        first, headers = _read_head(source)
        if headers is None:
            yield no_response(request, Ending("cut", "the file stops inside an HTTP head"))
            return
        sent = request_line(first)
        if sent:
            request = request_of(sent, headers, _request_body(source, headers, max_bytes))
            continue
        line = status_line(first)
        if line is None:
            raise FormatError(f"expected an HTTP status line, found {first[:60]!r}")
        status = int(line[1])
        if _is_preamble(status, headers, source):
            continue
        saved = _body(source, headers, lost_returns=not first.endswith(b"\r\n"))
        body = decompressed(saved, headers.get("content-encoding", ""), max_bytes)
        yield CapturedResponse(
            body, "http", status=status, headers=headers, request=request, head_time=source.time
        )
        request, found_any = None, True
    if request is not None or not found_any:
        yield no_response(request, Ending("cut", "the file stops before the response"))


def _read_head(source: Source) -> tuple[bytes, dict[str, str] | None]:
    """The first line, and the headers unless the file stops among them."""
    first = source.readline(_HEAD_BYTES)
    if not (first.endswith(b"\n") or b"HTTP/".startswith(first[:5]) or first[:1] in b"PGC"):
        return first, {}
    lines = bytearray()
    while (line := source.readline(_HEAD_BYTES)).strip(b"\r\n") or not line.endswith(b"\n"):
        if not line:
            is_head = not first.endswith(b"\n") or status_line(first) or request_line(first)
            return first, None if is_head else {}
        lines += line
        if len(lines) > _HEAD_BYTES:
            raise FormatError(f"an HTTP head is over {_HEAD_BYTES:,} bytes")
    return first, parse_headers(bytes(lines))


def parse_headers(lines: bytes) -> dict[str, str]:
    """The lines of a head that follow its first, by lower-case name."""
    parsed = email.parser.HeaderParser().parsestr(lines.decode("latin-1"))
    return joined_headers((name, " ".join(value.split())) for name, value in parsed.items())


def request_of(
    line: re.Match[bytes], headers: dict[str, str], body: bytes, scheme: str = "http"
) -> HTTPRequest:
    """The request that begins with a match of `request_line`."""
    target = line[2].decode("latin-1")
    url = f"{scheme}://{headers.get('host', '')}{target}" if target.startswith("/") else target
    return HTTPRequest(line[1].decode(), url, headers, body)


def _request_body(source: Source, headers: dict[str, str], max_bytes: int) -> bytes:
    too_large = FormatError(f"a request's body is over {max_bytes:,} bytes (max_bytes)")
    if "chunked" not in headers.get("transfer-encoding", "").lower():
        length = _length(headers) or 0
        if length > max_bytes:
            raise too_large
        return source.read(length)
    body = bytearray()
    for chunk in _dechunked(source):
        body += chunk.data
        if len(body) > max_bytes:
            raise too_large
    return bytes(body)


def no_response(request: HTTPRequest | None, ending: Ending) -> CapturedResponse:
    """What stands for a response that never came, or that the file stops short of."""

    def nothing() -> ChunkSource:
        yield from ()
        return ending

    return CapturedResponse(nothing(), "http", status=None, request=request)


def _is_preamble(status: int, headers: dict[str, str], source: Source) -> bool:
    """100 Continue, a proxy's answer to CONNECT, or a redirect that curl followed."""
    if status < 200:
        return True
    has_body = headers.keys() & {"content-type", "transfer-encoding"}
    may_be = 300 <= status < 400 or status == 407 or (status == 200 and not has_body)
    return may_be and source.peek(5) in (b"HTTP/", b"POST ")


def _length(headers: dict[str, str]) -> int | None:
    length = headers.get("content-length", "")
    return int(length) if length.isdecimal() and len(length) < 19 else None


def _body(source: Source, headers: dict[str, str], *, lost_returns: bool) -> ChunkSource:
    """`lost_returns`: the head's CRLF was turned to LF, as by Git, and so was any in the body."""
    # curl prints the header over a body that it has de-chunked, so the first line decides.
    if "chunked" in headers.get("transfer-encoding", "").lower() and _is_chunked(source):
        return (yield from _dechunked(source))
    size = line_ends = 0
    for chunk in _until_next_head(source):
        size += len(chunk.data)
        line_ends += chunk.data.count(b"\n") if lost_returns else 0
        yield chunk
    # A length only shows a cut, as editors add to a body. That of a compressed body shows nothing:
    # curl --compressed keeps it over the unpacked bytes, and gzip has its own end mark.
    is_uncompressed = headers.get("content-encoding", "identity").lower() == "identity"
    length = _length(headers) if is_uncompressed else None
    if length is not None and size < length and size + line_ends != length:
        return Ending("error", f"the body has {size:,} of its {length:,} bytes", source.time)
    return Ending(time=source.time) if source.peek(1) else source.ending


def _is_chunked(source: Source) -> bool:
    if not _chunk_size(source.peek(1)):
        return False
    start = source.peek(_SIZE_LINE_BYTES)
    return bool(_chunk_size(start)) and not b"data".startswith(start)


def _until_next_head(source: Source) -> Iterator[Chunk]:
    undecided = b""
    while piece := source.take():
        data = undecided + piece
        found = _next_head(data)
        if found:
            end = found.start()
            sent = _request_before(data, max(end - _LINE_BYTES, 0), end)
            if sent:
                end = sent.start()
            source.put_back(data[end:])
            if end:
                yield Chunk(data[:end], source.time)
            return
        unsure = _head_so_far(data, max(len(data) - _LINE_BYTES, data.rfind(b"\n") + 1))
        data, undecided = (data[: unsure.start()], unsure[0]) if unsure else (data, b"")
        if data:
            yield Chunk(data, source.time)
    if undecided:
        yield Chunk(undecided, source.time)


def _dechunked(source: Source) -> ChunkSource:
    """Each HTTP chunk of a body (RFC 9112, section 7.1).

    HTTP libraries insist on CRLF in the framing, which Git may have made LF.
    """
    while size_line := _chunk_size(source.readline(_HEAD_BYTES)):
        size = int(size_line[1], 16)
        if size == 0:
            while source.readline(_HEAD_BYTES).strip():  # trailers
                pass
            return Ending(time=source.time)
        while data := source.read(min(size, _LARGEST_CHUNK)):
            size -= len(data)
            yield Chunk(data, source.time)
        if source.readline(2) not in (b"\r\n", b"\n"):
            break
    source.skip_space()
    if source.peek(1):
        collections.deque(source.rest(), maxlen=0)  # where the next head starts is lost
        damage = "the chunked framing is damaged, as by an editor that changes line endings"
        return Ending("unreadable", damage, source.time)
    return Ending("error", "the connection closed before the last HTTP chunk", source.time)
