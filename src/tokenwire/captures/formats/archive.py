"""What HAR files and cassettes share: each is one document that lists all of a program's traffic.

A format's reader turns its entries into `Exchange`s. `model_calls` then picks out the calls to
models, and unpacks their bodies.
"""

import base64
import contextlib
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import attrs
import msgspec

from ...json.codec import ANYTHING, Schema
from ...json.repair import BadJSON
from ...model.errors import FormatError
from ...model.events import Failed, KeepAlive, Unknown
from ...model.http import HTTPRequest, without_query
from ...model.limits import DEFAULT_LIMITS
from ..compression import UnreadableBody, decompressed
from ..response import CapturedResponse, Chunk, ChunkSource, Ending, Format, dialect_of_request
from .body import declares_an_error

T = TypeVar("T")

_TRIAL_BYTES = 4096
_is_stream_type = re.compile("event-?stream|ndjson").search
# These take a conversation or report usage, as a call does, but no model answers.
_is_another_endpoint = re.compile(
    r"(?i)(batches|cachedContents|count[_-]?tokens|input_tokens|tokenize|embedContents?)/?$"
    r"|/threads\b"
).search


@attrs.frozen(kw_only=True)
class Exchange:
    """One request and its response. Reading either body may raise `UnreadableBody`."""

    method: str
    url: str
    request_headers: dict[str, str]
    read_request_body: Callable[[], bytes]
    status: int | None
    headers: dict[str, str]
    body: ChunkSource


class _Conversation(msgspec.Struct):
    """The fields in which the dialects' requests have their messages."""

    messages: list[msgspec.Raw] | None = None
    contents: list[msgspec.Raw] | None = None


def model_calls(
    exchanges: Iterable[Exchange], format: Format, max_bytes: int
) -> Iterator[CapturedResponse]:
    """Leave out the scripts, preflights, uploads and batches that were saved as well.

    Raises `FormatError` if nothing is left.
    """
    total = kept = 0
    for exchange in exchanges:
        total += 1
        request = _request(exchange, max_bytes)
        response = CapturedResponse(
            _unpacked(exchange.body, exchange.headers, max_bytes),
            format,
            status=exchange.status if 100 <= (exchange.status or 0) <= 999 else None,
            headers=exchange.headers,
            request=request,
        )
        if _is_model_call(request, response):
            kept += 1
            yield response
    if not kept:
        raise FormatError(
            f"the file has {total:,} requests, and none is a call to a model "
            "in a dialect that tokenwire reads"
        )


def whole_body(read: Callable[[], bytes]) -> ChunkSource:
    """A body that was saved in one piece. `read` is called only if the body is wanted."""
    data = read()
    if data:
        yield Chunk(data)
    return Ending()


def _request(exchange: Exchange, max_bytes: int) -> HTTPRequest:
    headers = exchange.request_headers
    chunks = _unpacked(whole_body(exchange.read_request_body), headers, max_bytes)
    body = b"".join(chunk.data for chunk in chunks)
    return HTTPRequest(exchange.method.upper(), exchange.url, headers, body)


def _unpacked(saved: ChunkSource, headers: dict[str, str], max_bytes: int) -> ChunkSource:
    """A body that cannot be read ends by saying so, and spoils no other."""
    try:
        return (yield from decompressed(saved, headers.get("content-encoding", ""), max_bytes))
    except UnreadableBody as error:
        return Ending("unreadable", str(error))


def _is_model_call(request: HTTPRequest, response: CapturedResponse) -> bool:
    if request.method != "POST":
        content_type = response.headers.get("content-type", "")
        return bool(_is_stream_type(content_type)) and _begins_a_reply(response)
    if dialect_of_request(request):
        return True
    if _is_another_endpoint(without_query(request.url)):
        return False
    # A gateway may have any path, and some recorders blank the URL. Then the bodies decide.
    if _begins_a_reply(response):
        return True
    return _has_a_conversation(request) and not _succeeded_at_something_else(response)


def _begins_a_reply(response: CapturedResponse) -> bool:
    """Whether a dialect's reader makes sense of the body's start."""
    if response.dialect is None:
        return False
    decoder, body = response.decoder(retain=False), response.body
    for start in range(0, len(body) + _TRIAL_BYTES, _TRIAL_BYTES):
        piece = body[start : start + _TRIAL_BYTES]
        for event in decoder.feed(piece) if piece else decoder.finish():
            if not isinstance(event, Unknown | KeepAlive):
                return not isinstance(event, Failed)
    return False


def _has_a_conversation(request: HTTPRequest) -> bool:
    with contextlib.suppress(FormatError):
        found = from_json(request.body, _Conversation, "request")
        return found.messages is not None or found.contents is not None
    return False


def _succeeded_at_something_else(response: CapturedResponse) -> bool:
    """Whether a response that is no reply is whole JSON which reports no failure."""
    if not 200 <= (response.status or 0) < 300:
        return False
    try:
        return not declares_an_error(ANYTHING.parse(response.body, DEFAULT_LIMITS.max_depth)[0])
    except (BadJSON, msgspec.DecodeError):
        return False


def as_text(value: Any) -> str:
    """Recorders also write numbers, binary and null where text belongs."""
    if isinstance(value, bytes):
        return value.decode("latin-1")
    return str(value) if isinstance(value, str | int | float) else ""


def as_bytes(body: Any) -> bytes:
    """A body that was saved as text, binary or null. Raises `UnreadableBody` for anything else."""
    if isinstance(body, str):
        return body.encode(errors="surrogatepass")
    if not isinstance(body, bytes | None):
        raise UnreadableBody("the saved body is neither text nor binary")
    return body or b""


def from_base64(text: str) -> bytes:
    """Raises `UnreadableBody` if the text is not base64."""
    try:
        return base64.b64decode(text)
    except ValueError as error:
        raise UnreadableBody(f"the saved body is not valid base64: {error}") from None


def from_json(document: bytes, shape: type[T], kind: str) -> T:
    """Raises `FormatError`, which names the `kind` of document, if it has another shape."""
    try:
        return Schema(shape).parse(document, DEFAULT_LIMITS.max_depth)[0]
    except (BadJSON, msgspec.DecodeError) as error:
        raise FormatError(f"the {kind} is damaged: {error}") from None
