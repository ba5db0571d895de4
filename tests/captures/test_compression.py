import gzip
import random
import sys
import tracemalloc

import brotli
import pytest

from tests.support.capture_files import THINKING, bytewise, read, verdict
from tokenwire import FormatError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

PACKERS = {
    "gzip": gzip.compress,
    "br": lambda b: brotli.compress(b, quality=3),
    "zstd": zstd.compress,
}


def saved(encoding, packed):
    return b"HTTP/2 200\r\ncontent-encoding: %b\r\n\r\n%b" % (encoding.encode(), packed)


@pytest.mark.parametrize("encoding", PACKERS)
def test_a_body_in_pieces_of_any_size(encoding):
    assert read(bytewise(saved(encoding, PACKERS[encoding](THINKING))))[0].body == THINKING
    large = random.Random(0).randbytes(200_000).hex().encode() + b" " * 900_000
    assert read(saved(encoding, PACKERS[encoding](large)))[0].body == large


def test_a_file_of_several_zstd_frames():
    assert read(zstd.compress(THINKING[:99]) + zstd.compress(THINKING[99:]))[0].body == THINKING


@pytest.mark.parametrize("encoding", PACKERS)
def test_a_bomb_is_refused_before_it_is_unpacked(encoding):
    bomb = saved(encoding, PACKERS[encoding](b":" + b" " * 30_000_000))
    tracemalloc.start()
    try:
        with pytest.raises(FormatError, match="over 1,000,000 bytes"):
            read(bomb, max_bytes=1_000_000)
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("encoding", PACKERS)
def test_a_cut_and_damage_are_told_apart(encoding):
    (response,) = read(saved(encoding, PACKERS[encoding](THINKING)[:-40]))
    assert "compressed data stops early" in str(verdict(response).error)
    with pytest.raises(FormatError, match="compressed data is damaged"):
        read(saved(encoding, b"\xff" * 40))


@pytest.mark.parametrize(
    ("encoding", "modules"), [("br", ["brotli"]), ("zstd", ["backports", "compression"])]
)
def test_a_missing_library_is_named(encoding, modules, monkeypatch):
    data = saved(encoding, PACKERS[encoding](THINKING))
    for module in modules:
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ModuleNotFoundError, match=r"tokenwire\[captures\]"):
        read(data)
