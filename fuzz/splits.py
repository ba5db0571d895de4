"""Choices that follow from the input alone, so that a saved input is all that a replay needs."""

import itertools
import random
import re
import zlib


def chance(data):
    return random.Random(zlib.crc32(data))


def scattered(data, rng):
    """A few pieces, with a run of tiny ones somewhere among them."""
    start, step = rng.randint(0, len(data)), rng.randint(1, 3)
    places = [rng.randint(0, len(data)) for _ in range(rng.randint(0, 6))]
    return _split(data, [*places, *range(start, min(start + 24 * step, len(data)), step)])


def by_frame(data):
    """One frame a piece, which is what the decoder's fastest path waits for."""
    return _split(data, [end.end() for end in re.finditer(rb"\n\n|\r\n\r\n|\}\n(?=\{)", data)])


def _split(data, places):
    return [data[a:b] for a, b in itertools.pairwise([0, *sorted(places), len(data)])]
