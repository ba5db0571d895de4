"""The layout of go-vcr, in its versions 1 and 2.

interactions:
- request: {method: POST, url: ..., headers: {Name: [value]}, body: ...}
  response: {code: 200, status: 200 OK, headers: {Name: [value]}, body: ...}
"""

from typing import Any

import msgspec

from ..archive import Exchange
from .vcr_py import Side, exchange


class _Side(msgspec.Struct):
    method: str = "POST"
    url: str = ""
    code: int | None = None
    headers: dict[Any, Any] | None = None
    body: Any = None


class _Interaction(msgspec.Struct):
    request: _Side
    response: _Side


class _Cassette(msgspec.Struct):
    interactions: list[_Interaction]


def exchanges(cassette: Any) -> list[Exchange]:
    """Raises `ValueError` if the loaded cassette has another layout."""
    interactions = msgspec.convert(cassette, _Cassette, strict=False).interactions
    return [exchange(_renamed(each.request), _renamed(each.response)) for each in interactions]


def _renamed(side: _Side) -> Side:
    return Side(side.method, side.url, status_code=side.code, headers=side.headers, body=side.body)
