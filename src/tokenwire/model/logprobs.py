"""Logprobs in little memory. As dicts, those of a long reply would take a gigabyte."""

import itertools
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, overload

import msgspec

_PAGE_SIZE = 32


class PackedLogprobs(Sequence[dict[str, Any]]):
    """Reads like the tuple of dicts that it stands for, and equals it. A read makes new dicts."""

    def __init__(self, pages: Sequence[bytes], rest: Sequence[dict[str, Any]]) -> None:
        self._pages = (*pages, _packed(rest))
        self._length = len(pages) * _PAGE_SIZE + len(rest)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return itertools.chain.from_iterable(map(_unpacked, self._pages))

    @overload
    def __getitem__(self, place: int) -> dict[str, Any]: ...
    @overload
    def __getitem__(self, place: slice) -> tuple[dict[str, Any], ...]: ...
    def __getitem__(self, place: int | slice) -> Any:
        places = range(self._length)[place]
        if isinstance(places, int):
            return next(self._entries([places]))
        return tuple(self._entries(places))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, tuple | PackedLogprobs):
            return NotImplemented
        return len(self) == len(other) and all(a == b for a, b in zip(self, other, strict=True))

    def __repr__(self) -> str:
        return f"<{self._length:,} logprobs>"

    def _entries(self, places: Iterable[int]) -> Iterator[dict[str, Any]]:
        for number, on_page in itertools.groupby(places, lambda place: place // _PAGE_SIZE):
            page = _unpacked(self._pages[number])
            yield from (page[place % _PAGE_SIZE] for place in on_page)


def take_pages(entries: list[dict[str, Any]]) -> list[bytes]:
    """Pack as many full pages as there are at the start of a list, and remove them from it."""
    end = len(entries) - len(entries) % _PAGE_SIZE
    pages = [_packed(entries[start : start + _PAGE_SIZE]) for start in range(0, end, _PAGE_SIZE)]
    del entries[:end]
    return pages


def _packed(entries: Sequence[dict[str, Any]]) -> bytes:
    return zlib.compress(msgspec.json.encode(entries), level=3)


def _unpacked(page: bytes) -> Any:
    return msgspec.json.decode(zlib.decompress(page))
