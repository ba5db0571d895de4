from typing import Literal

from tokenwire.dialects.rules.departures import Departures
from tokenwire.dialects.rules.shapes import Count, Name, Other, Shape, Tagged, Wanted, fitted


class Word(Tagged, tag="word"):
    text: Name


class Page(Shape):
    number: Count
    items: list[Word | Other]
    size: Wanted[float]
    side: Literal["left", "right"] | None = None


def fit(value):
    departures = Departures()
    return fitted(value, Page, departures), [f"{f.severity} {f}" for f in departures.all()]


def test_what_is_not_declared_passes():
    page = {"number": 1, "items": [{"type": "picture", "x": 1}], "size": 2, "side": None, "new": 1}
    assert fit(page) == ({"number": 1, "items": [{"type": "picture"}], "size": 2}, [])


def test_every_mismatch_is_reported_and_repeats_are_counted():
    items = [{"type": "word", "text": ""}, {"type": "word"}, {}, 7]
    kept, found = fit({"number": True, "items": items, "side": "up"})
    assert kept == {"items": [{"type": "word"}, {"type": "word"}, {}, {}], "side": "up"}
    assert found == [
        "fault number: expected a whole number from 0 up, found true",
        'fault items[0].text: expected a string that is not empty, found "" (2 times)',
        'fault items[2].type: expected a type, such as "word", found nothing',
        "fault items[3]: expected an object, found 7",
        "warning size: expected a number, found nothing",
        'fault side: expected one of "left", "right" or null, found "up"',
    ]
