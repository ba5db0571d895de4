"""The benchmarks' inputs mean what they claim, and their harness can fail."""

import time

import attrs
import pytest

from benchmarks import streams
from benchmarks.__main__ import PAGE, SUITES
from benchmarks.page import with_figures
from benchmarks.report import Target
from benchmarks.timing import QUICK, AtLeast, WrongOutput, plain, race
from tokenwire import Decoder, decode


@pytest.fixture(autouse=True)
def leave_the_collector_alone(monkeypatch):
    monkeypatch.setattr("gc.freeze", lambda: None)


@pytest.mark.parametrize("escaped", [False, True])
@pytest.mark.parametrize("dialect", streams.DIALECTS)
def test_generated_streams_decode_to_their_content_with_no_oddities(dialect, escaped):
    blocks = [
        streams.prose(dialect, 20, "reasoning"),
        streams.prose(dialect, 20, vocabulary=streams.CJK),
        streams.call(10, seed=1),
        streams.call(10, seed=2),
    ]
    stream = streams.generated(dialect, blocks, escaped=escaped)
    decoder = Decoder(dialect)
    decoder.feed(stream.body)
    decoder.finish()
    assert streams.content_of(decoder.result()) == stream.content
    assert decoder.notes == []
    assert streams.split_frames(dialect, stream.body) == stream.frames


@pytest.mark.parametrize("host", streams.CLAUDES_HOSTS)
def test_claudes_stream_has_the_same_content_on_any_host(host):
    stream = streams.generated("anthropic", [streams.prose("anthropic", 20)], host=host)
    *_, done = decode("anthropic", stream.frames)
    assert streams.content_of(done.message) == stream.content
    assert streams.split_frames("anthropic", stream.body) == stream.frames


def test_a_wrong_output_stops_the_race():
    with pytest.raises(WrongOutput, match="cheat gave"):
        race({"honest": plain(lambda: 4, 4), "cheat": plain(lambda: 5, 4)}, QUICK)


def test_a_capped_contender_is_stopped_and_marked():
    endless = plain(lambda: time.sleep(60), None, capped=True)
    took = race({"endless": endless}, attrs.evolve(QUICK, cap=0.01))
    assert isinstance(took["endless"], AtLeast)


def test_a_target_is_met_only_on_every_input():
    ratios = {"long": 13.0, "short": 8.0}
    assert Target("", ratios, 7, 12).row()[2:] == [
        "8.00x (short)",
        "7x: met",
        "12x: **missed** on 1 of 2",
    ]
    assert "missed" in Target("", ratios, at_most=True).verdict(10)
    assert Target("", {}).verdict(2) == "2x: not run"


@pytest.mark.parametrize("suite", SUITES)
def test_a_suite_replaces_its_own_rows_of_the_page_and_no_others(suite):
    def rows_of_others(page):
        return [row for row in page.splitlines() if row[:1] == "|" and f"| {suite} |" not in row]

    original = page = PAGE.read_text(encoding="utf-8")
    for name in ("FIRST", "SECOND"):
        page = with_figures(page, SUITES, suite, [Target(name, {})], "Here", {"peer": "1.0"})
    assert "FIRST" not in page and page.count(f"| {suite} |") == page.count("SECOND") == 1
    assert rows_of_others(page) == rows_of_others(original)
    assert "msgspec" in page and "peer 1.0" in " ".join(page.split())
