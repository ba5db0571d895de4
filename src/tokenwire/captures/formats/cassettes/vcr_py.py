"""The layout of VCR.py, which the other recorders' layouts are variations of.

interactions:
- request: {method: POST, uri: ..., headers: {Name: [value]}, body: ...}
  response: {status: {code: 200}, headers: {Name: [value]}, body: {string: ...}}
"""

from typing import Any

import msgspec

from ....http.headers import joined_headers
from ....json.codec import dumps
from ...compression import UnreadableBody
from ...response import ChunkSource
from ..archive import Exchange, as_bytes, as_text, from_base64, whole_body


class Status(msgspec.Struct):
    code: int | None = None


class Side(msgspec.Struct):
    """A request or response, in any of the forms that VCR.py's stubs have written."""

    method: str = "POST"
    uri: str = ""
    status: Status | None = None
    status_code: int | None = None
    headers: dict[Any, Any] | None = None
    body: Any = None
    content: Any = None
    parsed_body: Any = None


class Interaction(msgspec.Struct):
    request: Side
    response: Side


class _Cassette(msgspec.Struct):
    interactions: list[Interaction]


def exchanges(cassette: Any) -> list[Exchange]:
    """Raises `ValueError` if the loaded cassette has another layout."""
    interactions = msgspec.convert(cassette, _Cassette, strict=False).interactions
    return [exchange(each.request, each.response) for each in interactions]


def exchange(request: Side, response: Side) -> Exchange:
    """A saved request and its response, whose bodies are decoded when they are wanted."""
    status = response.status.code if response.status else response.status_code
    return Exchange(
        method=request.method,
        url=request.uri,
        request_headers=_headers(request),
        read_request_body=lambda: _bytes(request),
        status=status,
        headers=_headers(response),
        body=_body(response, status),
    )


def _headers(side: Side) -> dict[str, str]:
    return joined_headers(
        (as_text(name), as_text(value))
        for name, values in (side.headers or {}).items()
        for value in (values if isinstance(values, list) else [values])
    )


def _body(response: Side, status: int | None) -> ChunkSource:
    if not status:
        raise UnreadableBody("the saved response has no status")
    if response.body is None and response.content is None and response.parsed_body is None:
        raise UnreadableBody("the cassette was saved without this response's body")
    return (yield from whole_body(lambda: _bytes(response)))


def _bytes(side: Side) -> bytes:
    if side.parsed_body is not None:
        try:
            return dumps(side.parsed_body)
        except (TypeError, ValueError, RecursionError) as error:
            raise UnreadableBody(f"the saved parsed_body is not JSON: {error}") from None
    body = side.content if side.body is None else side.body
    match body:
        case {"base64_string": str(packed)}:
            return from_base64(packed)
        case {"string": saved} | {"state": [saved, *_]}:  # the second is a pickled BytesIO
            return as_bytes(saved)
    return as_bytes(body)
