"""Loads a cassette, and tells by its keys which recorder wrote it."""

from collections.abc import Callable, Iterator
from typing import Any

from ....model.errors import FormatError
from ...response import CapturedResponse
from ..archive import Exchange, from_json, model_calls
from . import go_vcr, langchain, ruby_vcr, vcr_py
from .safe_yaml import load_yaml


def read_cassette(document: bytes, max_bytes: int) -> Iterator[CapturedResponse]:
    """The calls to models in a cassette. Raises `FormatError` if it is damaged or has none."""
    try:
        is_json = document.startswith(b"{")
        cassette = from_json(document, dict, "JSON") if is_json else load_yaml(document)
        exchanges = _layout_of(cassette)(cassette)
    except (ValueError, RecursionError) as error:
        raise FormatError(f"the cassette cannot be read: {' '.join(str(error).split())}") from None
    return model_calls(exchanges, "vcr", max_bytes)


def _layout_of(cassette: Any) -> Callable[[Any], list[Exchange]]:
    match cassette:
        case {"http_interactions": _}:
            return ruby_vcr.exchanges
        case {"requests": _}:
            return langchain.exchanges
        case {"interactions": [{"response": {"code": _}}, *_]}:
            return go_vcr.exchanges
    return vcr_py.exchanges
