import pytest

from tokenwire import Failed, KeepAlive, Start, TextDelta, TruncatedError, Usage
from tokenwire.captures import Timing

DELTA = TextDelta(0, "a")


def timed(*steps):
    timing = Timing()
    for time, *events in steps:
        timing.add(time, 10, events)
    return timing


def test_figures():
    timing = timed((1, Start()), (5, DELTA), (6, DELTA), (7, KeepAlive()), (9, DELTA, DELTA))
    assert (timing.first_token, timing.total) == (5, 9)
    assert (timing.longest_gap, timing.gap_offset) == (3, 30)
    assert timing.deltas_per_second == 3 / 4
    assert timing.tokens_per_second(Usage(output_tokens=8)) == 6 / 4
    assert timing.tokens_per_second(Usage()) is None


def test_a_stall_before_the_verdict_is_a_gap():
    timing = timed((1, DELTA), (2, DELTA), (62, Failed(TruncatedError(""))))
    assert (timing.longest_gap, timing.deltas_per_second) == (60, 1)


@pytest.mark.parametrize("time", [None, 3])
def test_content_with_no_spread_has_no_rate(time):
    assert timed((time, DELTA, DELTA)).tokens_per_second(Usage(output_tokens=9)) is None


@pytest.mark.parametrize("scale", [0.01, 1, 1e6])
def test_histogram(scale):
    timing = timed(*((time * scale, DELTA) for time in (0.5, 2.4, 2.6, 4)))
    assert timing.histogram(4) == [1, 0, 2, 1]
