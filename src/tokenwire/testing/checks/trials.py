"""The ways to deliver one reply, and what a consumer made of one."""

import itertools
import random
import re
from collections.abc import Iterable, Iterator, Sequence

import attrs

from ..layout import Layout, split_at
from .calls import cuts_inside_calls

_MOST_PLACES = 20_000
_MOST_SPLITS = 1024
_MIXED_SPLITS = 100
# Inside a character, a line ending, a blank line and an escape.
_DELICATE = (rb"(?=[\x80-\xbf])", rb"(?<=\r)", rb"(?<=\n)(?=[\r\n])", rb"(?<=\\)", rb"(?<=data:)")


@attrs.frozen
class Trial:
    """A body, delivered with these splits, and only up to `cut`."""

    body: bytes
    splits: tuple[int, ...] = ()
    cut: int | None = None

    @property
    def chunks(self) -> list[bytes]:
        """What the consumer is given."""
        return split_at(self.body[: self.cut], self.splits)

    def without(self, spans: Sequence[tuple[int, int]]) -> "Trial":
        """The trial with some of its body taken out. The spans are in order."""

        def moved(place: int) -> int:
            return place - sum(min(end, place) - start for start, end in spans if start < place)

        edges = [0, *itertools.chain(*spans), len(self.body)]
        body = b"".join(self.body[a:b] for a, b in zip(edges[::2], edges[1::2], strict=True))
        return Trial(body, tuple(map(moved, self.splits)), self.cut and moved(self.cut))


@attrs.frozen
class Outcome:
    """What a consumer made of a trial. Only an agent makes requests."""

    value: object = None
    failure: str | None = None
    """How it failed, as in "raised ValueError"."""
    error: BaseException | None = None
    hung: bool = False
    requests: tuple[bytes, ...] = ()
    """The body of each request, less the retry of a cut reply."""
    retried: bool = False
    """It asked again after the cut, so it should end as if there had been none."""
    went_on: int | None = None
    """Where in `requests` it asked for something else after the cut."""


def trials(layout: Layout, seed: int) -> Iterator[Trial]:
    """The likeliest trials first, starting with a cut and a split.

    The sorts of trial take turns, so that a short search meets every kind of mistake. A body of up
    to 20 kB gets every split and cut in the end.
    """
    body, edges = layout.body, layout.edges
    rng = random.Random(seed)

    def shuffled(places: Sequence[int]) -> list[int]:
        return rng.sample(places, min(len(places), _MOST_PLACES))

    def cuts(places: Iterable[int]) -> Iterator[Trial]:
        return (Trial(body, cut=place) for place in places if layout.must_fail(place))

    def many_splits(places: Sequence[int]) -> Trial:
        return Trial(body, tuple(sorted(shuffled(places)[:_MOST_SPLITS])))

    inside = range(1, len(body))
    inside_frames = sorted({*inside} - {*edges}) if len(body) < _MOST_PLACES else inside
    inside_calls = cuts_inside_calls(layout)
    after_first_text = [edges[frame + 1] for frame in layout.spare[:1]]
    # The nearer the end that a cut comes, the more the reply looks whole.
    from_the_end = sorted({*edges} - {*inside_calls}, reverse=True)
    delicate = [[found.start() for found in re.finditer(pattern, body)] for pattern in _DELICATE]
    sorts = (
        cuts(dict.fromkeys([layout.middle(), *after_first_text, 0, *from_the_end])),
        itertools.chain(
            map(many_splits, filter(None, [inside, edges[1:-1], *delicate])),
            (Trial(body, (place,)) for place in shuffled(inside)),
        ),
        cuts(shuffled(inside_calls)),
        cuts(shuffled(inside_frames)),
        (many_splits(rng.choices(inside, k=rng.randint(2, 32))) for _ in range(_MIXED_SPLITS)),
    )
    return filter(None, itertools.chain.from_iterable(itertools.zip_longest(*sorts)))
