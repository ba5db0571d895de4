"""Tells what kind of file this is, and hands it to that kind's reader."""

import codecs
import os
import re
from collections.abc import Callable, Iterator
from typing import Any, TypeGuard

from ..framing.splitter import BOM
from ..model.errors import EXCERPT_BYTES, FormatError
from .compression import codec_by_magic, unpacked
from .formats.body import is_log
from .response import CapturedResponse, Chunk, ChunkSource
from .source import Readable, Source, pieces_of

DEFAULT_MAX_BYTES = 256 << 20

_TELLING_BYTES = 48
_LONGEST_PREAMBLE = 1 << 16
_padding = re.compile(rb"(?:\s|#.*|---)*+")
_KINDS = re.compile(
    rb"""(?P<capture>\{\s*"tokenwire_capture" | \{"tok[a-z_]*\Z)
    | (?P<har>\{\s*"log"\s*:)
    | (?P<vcr>\{\s*(?:"version"\s*:\s*\d\s*,\s*)?"(?:http_)?interactions"
        | (?:version:.*\s+)?interactions: | http_interactions: | requests:\s+[-\[\#])
    | (?P<curl>\*\  | Note:\ Unnecessary | %\ Total | >\ (?:POST|GET)\ | curl:\ \()
    | (?P<http>HTTP/\d | (?:POST|GET)\ (?:/|https?:) | CONNECT\ )""",
    re.VERBOSE,
)
_BODY_STARTS = (b"{", b"[", b"<", b":", b"\0", b"data:", b"event:", b"id:", b"retry:", b"error:")
_NO_KNOWN_KIND = (
    "this is not a response body, curl -i output, curl -v log, raw HTTP, a HAR file, "
    "a VCR cassette or a tokenwire capture"
)
_OTHER_JSON = (
    "this is JSON, such as a log, but not a model's response; "
    "if it is the body of an error, give its HTTP status (--status)"
)


class UnknownFormat(FormatError):
    """A file is none of the kinds that `read_capture` reads.

    Attributes:
        raw: The start of the file.
    """

    raw = b""


def read_capture(
    file: str | os.PathLike[str] | Readable,
    *,
    dialect: str | None = None,
    status: int | None = None,
    max_bytes: int = DEFAULT_MAX_BYTES,
    clock: Callable[[], float] | None = None,
) -> Iterator[CapturedResponse]:
    """Yield each `CapturedResponse` in a file, reading no further than is asked for.

    The content decides the kind of file, and not its name. These are the kinds, each with the
    ``format`` that its responses have:

    A bare body (``body``)
        SSE, NDJSON, JSON or AWS frames. It is one response, and is read up to its verdict.
    A tokenwire capture (``capture``)
        It has every attempt, with its chunk boundaries, its times and how it ended.
    ``curl -i`` output (``http``)
        HTTP/1.1, 2 or 3. Interim, proxy and redirect heads are passed over.
    ``curl -v`` output (``http``)
        Saved with ``> file 2>&1``. The log and the progress meter are taken out of the body. The
        log does not show the request's body.
    Raw HTTP/1.1 (``http``)
        Chunked or not, with or without the requests. A missing last chunk is a dropped connection.
    A HAR file (``har``)
        From a browser, a proxy or Polly.js. A stream that Chrome saved as parsed events is rebuilt.
    A cassette (``vcr``)
        From VCR.py, go-vcr or Ruby's VCR, or in LangChain's ``requests`` and ``responses`` layout.

    Any of them may be compressed with gzip or zstd. Text is UTF-8, or UTF-16 with a BOM as
    PowerShell writes it, and may have CRLF line ends. Bodies in gzip, deflate, Brotli or zstd are
    unpacked. YAML, Brotli and zstd need the ``captures`` extra.

    A HAR file or cassette gives only its calls to models, and not uploads, batches, token counts or
    embeddings. Where the URL does not show a call, the bodies decide. LangChain's own projects
    blank their URLs, so there ``request.url`` says nothing. The other kinds stream in flat memory
    at any size.

    A fault of the file is not reported as the provider's. If an entry's body was not saved or
    cannot be unpacked, that response alone fails, with a `MalformedError` that says why, and its
    ``ending.how`` is ``"unreadable"``. A failing HTTP status still gives its `ProviderError`. A
    stream with no frame in a known dialect fails with a `MalformedError` too.

    Args:
        file: A path, or a file that is open for reading bytes.
        dialect: Replaces the recorded or detected dialect.
        status: The HTTP status that a bare body came with. Given this or `dialect`, a file of no
            known kind is read as a body.
        max_bytes: The cap on a HAR file, a cassette, one record of a capture, a saved request, and
            what one body or file unpacks to. It is 256 MiB by default.
        clock: Returns seconds, to time the chunks of a live pipe as they are read.

    Raises:
        UnknownFormat: The file is of no known kind. That includes bare JSON with a ``message`` but
            no ``error``, such as a log. If that is an error body, give its `status`.
        FormatError: The file is damaged, or is past `max_bytes`.
    """
    source = Source(pieces_of(file, clock) if _is_open(file) else _pieces_at(file, clock))
    codec = codec_by_magic(source)
    if codec:
        source = Source(unpacked(source, codec, max_bytes))
    if source.peek(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        source = Source(_from_utf16(source))
    found = _responses(source, status or 200, bool(dialect or status), max_bytes)
    for number, response in enumerate(found, 1):
        response.number = number
        if dialect is not None:
            response.dialect = dialect
        yield response
        response.read_to_end()


def _is_open(file: object) -> TypeGuard[Readable]:
    return hasattr(file, "read")


def _pieces_at(path: Any, clock: Callable[[], float] | None) -> ChunkSource:
    """The file stays open for as long as a response needs it, which may outlast the iterator."""
    with open(path, "rb") as file:
        return (yield from pieces_of(file, clock))


def _from_utf16(source: Source) -> ChunkSource:
    """Windows PowerShell's `>` writes UTF-16."""
    decode = codecs.getincrementaldecoder("utf-16")().decode
    try:
        while data := source.take():
            yield Chunk(decode(data).encode(), source.time)
    except UnicodeDecodeError as error:
        raise FormatError(f"the file's UTF-16 is damaged: {error.reason}") from None
    return source.ending


def _responses(
    source: Source, body_status: int, may_be_any_body: bool, max_bytes: int
) -> Iterator[CapturedResponse]:
    skipped, start = _start_of(source)
    found = _KINDS.match(start)
    if found is None:
        if not may_be_any_body:
            _check_is_body(source, start)
        return iter([CapturedResponse(source.rest(), "body", status=body_status)])
    source.read(skipped)
    if found.lastgroup == "capture":
        from .formats.native import read_native

        return read_native(source, max_bytes)
    if found.lastgroup == "http":
        from .formats.http import read_http

        return read_http(source, max_bytes)
    if found.lastgroup == "curl":
        from .formats.curl_log import read_curl_log

        return read_curl_log(source, max_bytes)
    document = source.read(max_bytes + 1)
    if len(document) > max_bytes:
        raise FormatError(
            f"a HAR file or cassette may have at most {max_bytes:,} bytes (max_bytes)"
        )
    if found.lastgroup == "har":
        from .formats.har import read_har

        return read_har(document, max_bytes)
    from .formats.cassettes.read import read_cassette

    return read_cassette(document, max_bytes)


def _start_of(source: Source) -> tuple[int, bytes]:
    """The size of any BOM, white space and YAML comments, and the first bytes after them."""
    size = 1
    while True:
        seen = source.peek(size)
        start = _padding.sub(b"", seen.removeprefix(BOM), count=1)
        # A pipe's first frame may be short, and must not wait for the second.
        is_enough = len(start) >= _TELLING_BYTES or start.endswith((b"}\n", b"}\r"))
        if is_enough or len(seen) < size or size > _LONGEST_PREAMBLE:
            # Blank bytes may begin a body, but comments alone are some other kind of file.
            return len(seen) - len(start), start or seen.removeprefix(BOM).strip()
        size += 1 if start else size // 4 + 1


def _check_is_body(source: Source, start: bytes) -> None:
    is_cut_short = any(known.startswith(start) for known in (*_BODY_STARTS, BOM))
    if not (is_cut_short or start.startswith(_BODY_STARTS)):
        error = UnknownFormat(_NO_KNOWN_KIND)
    elif start.startswith((b"{", b"[")) and is_log(source):
        error = UnknownFormat(_OTHER_JSON)
    else:
        return
    error.raw = source.peek(EXCERPT_BYTES)
    raise error
