"""Compressed bodies and files.

A few bytes can unpack to gigabytes, so each library is asked for its output a piece at a time.
"""

import codecs
import re
import sys
import zlib
from collections.abc import Callable, Generator
from typing import TypeAlias

from ..extras import needs_extra
from ..model.errors import FormatError
from .response import Chunk, ChunkSource, Ending
from .source import READ_BYTES, Source

Codec: TypeAlias = Callable[[Source], Generator[bytes, None, bool]]
"""Yields what one compressed stream holds, and returns whether that stream came to its end."""

_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
_has_control = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f\x7f]").search


class UnreadableBody(FormatError):
    """One body cannot be unpacked, which says nothing of the others in its file."""


def decompressed(body: ChunkSource, encoding: str, max_bytes: int) -> ChunkSource:
    """The unpacked body. Its bytes decide, as tools keep the header over what they unpacked."""
    source = Source(body)
    codec = codec_by_magic(source)
    if codec is None and encoding.lower() in _BY_NAME and not _looks_unpacked(source.peek(16)):
        codec = _BY_NAME[encoding.lower()]
    if codec is None:
        return (yield from source.rest())
    return (yield from unpacked(Source(_in_slices(source)), codec, max_bytes))


def codec_by_magic(source: Source) -> Codec | None:
    """The codec whose mark the next bytes are, if any. Brotli has no such mark."""
    for magic, codec in _BY_MAGIC.items():
        if source.peek(1) == magic[:1] and source.peek(len(magic)) == magic:
            return codec
    return None


def unpacked(source: Source, codec: Codec, max_bytes: int) -> ChunkSource:
    """Raises `UnreadableBody` for damage, and `FormatError` once the output passes `max_bytes`."""
    size = 0
    is_whole = False

    def pieces() -> Generator[bytes, None, None]:
        nonlocal is_whole
        is_whole = yield from codec(source)
        while source.peek(1):  # a file may hold several streams, or end in padding
            if codec_by_magic(source) is codec:
                is_whole = yield from codec(source)
            else:
                source.take()

    for piece in pieces():
        size += len(piece)
        if size > max_bytes:
            raise FormatError(f"it unpacks to over {max_bytes:,} bytes (max_bytes)")
        yield Chunk(piece, source.time)
    if is_whole or source.ending.how != "end":
        return source.ending
    return Ending("cut", "the compressed data stops early", source.time)


def _gzip(source: Source) -> Generator[bytes, None, bool]:
    inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
    try:
        while not inflater.eof and (data := source.take()):
            while not inflater.eof and (piece := inflater.decompress(data, READ_BYTES)):
                yield piece
                data = inflater.unconsumed_tail
    except zlib.error as error:
        raise _damaged(error) from None
    source.put_back(inflater.unused_data)
    return inflater.eof


def _zstd(source: Source) -> Generator[bytes, None, bool]:
    with needs_extra("captures"):
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd

    decompressor = zstd.ZstdDecompressor()
    try:
        while not decompressor.eof and (data := source.take()):
            while not decompressor.eof and (piece := decompressor.decompress(data, READ_BYTES)):
                yield piece
                data = b""
    except zstd.ZstdError as error:
        raise _damaged(error) from None
    source.put_back(decompressor.unused_data)
    return bool(decompressor.eof)


def _brotli(source: Source) -> Generator[bytes, None, bool]:
    with needs_extra("captures"):
        import brotli

    decompressor = brotli.Decompressor()
    try:
        while not decompressor.is_finished() and (data := source.take()):
            while piece := decompressor.process(data, output_buffer_limit=READ_BYTES):
                yield piece
                data = b""
    except brotli.error as error:
        raise _damaged(error) from None
    return bool(decompressor.is_finished())


_BY_MAGIC: dict[bytes, Codec] = {b"\x1f\x8b": _gzip, b"\x28\xb5\x2f\xfd": _zstd}
_BY_NAME: dict[str, Codec] = {"gzip": _gzip, "deflate": _gzip, "zstd": _zstd, "br": _brotli}


def _damaged(error: Exception) -> UnreadableBody:
    return UnreadableBody(f"the compressed data is damaged: {error}")


def _in_slices(source: Source) -> ChunkSource:
    """zlib copies the input that it has left at every step, which is quadratic on a large piece."""
    while data := source.take():
        for start in range(0, len(data), READ_BYTES):
            yield Chunk(data[start : start + READ_BYTES], source.time)
    return source.ending


def _looks_unpacked(start: bytes) -> bool:
    """Whether this is text, or the length that begins an AWS event frame."""
    try:
        return start[:2] == b"\0\0" or not _has_control(codecs.utf_8_decode(start)[0])
    except UnicodeDecodeError:
        return False
