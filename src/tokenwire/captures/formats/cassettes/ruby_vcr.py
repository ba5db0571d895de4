"""The layout of Ruby's VCR: that of VCR.py, with the list under `http_interactions`."""

from typing import Any

import msgspec

from ..archive import Exchange
from .vcr_py import Interaction, exchange


class _Cassette(msgspec.Struct):
    http_interactions: list[Interaction]


def exchanges(cassette: Any) -> list[Exchange]:
    """Raises `ValueError` if the loaded cassette has another layout."""
    interactions = msgspec.convert(cassette, _Cassette, strict=False).http_interactions
    return [exchange(each.request, each.response) for each in interactions]
