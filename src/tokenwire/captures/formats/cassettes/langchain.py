"""The layout of LangChain's tests: VCR.py's requests in one list, and its responses in another."""

from typing import Any

import msgspec

from ..archive import Exchange
from .vcr_py import Side, exchange

_BLANKED = "**REDACTED**"
"""What LangChain's own projects save in place of each URL and header value."""


class _Cassette(msgspec.Struct):
    requests: list[Side]
    responses: list[Side]


def exchanges(cassette: Any) -> list[Exchange]:
    """Raises `ValueError` if the loaded cassette has another layout."""
    lists = msgspec.convert(cassette, _Cassette, strict=False)
    if len(lists.requests) != len(lists.responses):
        raise ValueError(
            f"it has {len(lists.requests):,} requests but {len(lists.responses):,} responses"
        )
    for side in (*lists.requests, *lists.responses):
        _forget_blanked_values(side)
    return list(map(exchange, lists.requests, lists.responses))


def _forget_blanked_values(side: Side) -> None:
    """They would be taken for the real URL, content type or encoding."""
    if side.uri == _BLANKED:
        side.uri = ""
    side.headers = {
        name: value
        for name, value in (side.headers or {}).items()
        if value not in (_BLANKED, [_BLANKED])
    }
