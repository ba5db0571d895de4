"""Reads HAR files, as browsers, proxies and Polly.js write them."""

import datetime
import math
from collections.abc import Iterator
from typing import Any

import msgspec

from ...http.headers import joined_headers
from ..compression import UnreadableBody
from ..response import CapturedResponse, Chunk, ChunkSource, Ending
from .archive import Exchange, as_bytes, as_text, from_base64, from_json, model_calls


class _Pair(msgspec.Struct):
    name: Any = None
    value: Any = None


class _Content(msgspec.Struct):
    text: str | None = None
    encoding: str | None = None
    size: Any = None
    is_hex: bool = msgspec.field(default=False, name="_isBinary")
    """How Polly.js marked binary before its version 6."""


class _Request(msgspec.Struct):
    method: str = "POST"
    url: str = ""
    headers: list[_Pair] | None = None
    postData: _Content | None = None


class _Response(msgspec.Struct):
    status: int | None = None
    headers: list[_Pair] | None = None
    content: _Content | None = None
    error: Any = msgspec.field(default=None, name="_error")


class _ServerEvent(msgspec.Struct):
    time: float = math.nan
    eventName: str = ""
    data: str | None = None


class _Entry(msgspec.Struct):
    request: _Request
    response: _Response
    startedDateTime: str = ""
    events: list[_ServerEvent] | None = msgspec.field(default=None, name="_eventSourceMessages")


class _Log(msgspec.Struct):
    entries: list[_Entry]


class _HAR(msgspec.Struct):
    log: _Log


def read_har(document: bytes, max_bytes: int) -> Iterator[CapturedResponse]:
    """The calls to models in a HAR file. Raises `FormatError` if it is damaged or has none."""
    entries = from_json(document, _HAR, "HAR file").log.entries
    return model_calls(map(_exchange, entries), "har", max_bytes)


def _exchange(entry: _Entry) -> Exchange:
    return Exchange(
        method=entry.request.method,
        url=entry.request.url,
        request_headers=_headers(entry.request.headers),
        read_request_body=lambda: _bytes(entry.request.postData),
        status=entry.response.status,
        headers=_headers(entry.response.headers),
        body=_body(entry),
    )


def _headers(pairs: list[_Pair] | None) -> dict[str, str]:
    return joined_headers((as_text(pair.name), as_text(pair.value)) for pair in pairs or ())


def _body(entry: _Entry) -> ChunkSource:
    response = entry.response
    content = response.content or _Content()
    data = _bytes(content)
    chunks = [Chunk(data)] if data else _rebuilt_events(entry)
    yield from chunks
    if response.error or (response.status or 0) <= 0:
        return Ending("error", as_text(response.error) or "the request failed")
    # Exporters that leave a body out may still write a size of 0, or an empty text.
    was_empty = content.text == "" and content.size in (0, None)
    if not chunks and not was_empty:
        raise UnreadableBody("the HAR file was saved without this response's content")
    return Ending()


def _rebuilt_events(entry: _Entry) -> list[Chunk]:
    """Chrome may save a stream as parsed events and not as content."""
    try:
        start = datetime.datetime.fromisoformat(entry.startedDateTime).timestamp()
    except (ValueError, OverflowError):
        start = math.nan
    chunks = []
    for event in entry.events or ():
        if event.data is not None:  # a sanitized export leaves it out
            name = [] if event.eventName in ("", "message") else [f"event: {event.eventName}"]
            lines = [*name, *(f"data: {line}" for line in event.data.split("\n")), "\n"]
            time = event.time - start
            chunks.append(Chunk(as_bytes("\n".join(lines)), time if 0 <= time < 1e9 else None))
    return chunks


def _bytes(content: _Content | None) -> bytes:
    if content is None or content.text is None:
        return b""
    if content.encoding != "base64" and not content.is_hex:
        return as_bytes(content.text)
    decode = bytes.fromhex if content.is_hex else from_base64
    try:
        # Polly.js saves a compressed body as a JSON array of its chunks, each encoded alone.
        if content.text.startswith("["):
            return b"".join(map(decode, msgspec.json.decode(content.text, type=list[str])))
        return decode(content.text)
    except ValueError as error:
        raise UnreadableBody(f"the saved content cannot be decoded: {error}") from None
