"""Hints that need no other library: the standard ones, attrs and msgspec."""

import dataclasses
import datetime
import decimal
import enum
import os
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import (
    Annotated,
    Any,
    Final,
    Generic,
    Literal,
    NamedTuple,
    NewType,
    NotRequired,
    TypedDict,
    TypeVar,
)

import attrs
import msgspec
import pytest
from hypothesis import given, strategies as st
from msgspec import Meta

from tokenwire.schema.errors import Mismatch, Unsupported
from tokenwire.schema.hints import Describer

T = TypeVar("T")


class Colour(enum.Enum):
    RED = "red"

    @classmethod
    def _missing_(cls, value):
        return cls[value]


class Access(enum.IntFlag):
    READ = 1
    WRITE = 2


class Extras(TypedDict):
    seat: "NotRequired[Annotated[int, Meta(ge=1)]]"


@attrs.define
class Leg:
    _city: str
    nights: int = attrs.field(default=1, validator=attrs.validators.le(9))
    tags: list[str] = attrs.Factory(list)


class Train(msgspec.Struct, tag=True, rename="camel"):
    first_class: bool = False
    stops: list[str] = []


class Plane(msgspec.Struct, tag=True):
    extras: Extras | msgspec.UnsetType = msgspec.UNSET


@dataclasses.dataclass
class Trip:
    """A journey.

    Attributes:
        legs: In order.
    """

    legs: list[Leg]
    by: Train | Plane | None = None
    scale: dataclasses.InitVar[int] = 1
    total: int = dataclasses.field(init=False, default=0)

    def __post_init__(self, scale):
        self.total = scale * len(self.legs)


@dataclasses.dataclass
class Box(Generic[T]):
    items: list[T]


@dataclasses.dataclass
class DateBox(Box[datetime.date]):
    pass


class Point(NamedTuple):
    x: int
    y: int = 0


@dataclasses.dataclass
class Left:
    child: "Left | Right | None"
    left: int = 0


@dataclasses.dataclass
class Right:
    child: "Left | Right | None"
    right: int = 0


def check(hint, value):
    return Describer().shape(hint).check(value)


def schema(hint):
    describer = Describer()
    return describer.document(describer.shape(hint).schema)


DAY = datetime.date(2027, 1, 2)
TOO_LONG = "$: has too many digits for a number: send it as a string"
FITS = [
    (int, "5", 5),
    (int, 5.0, 5),
    (float, 5, 5.0),
    (float, "1.5", 1.5),
    (bool, "false", False),
    (list[int], '[1, "2"]', [1, 2]),
    (int | str, "5", "5"),
    (float | int, 1.5, 1.5),
    (float | int, 3, 3),
    (float | int, 3.0, 3.0),
    (float | int, str(2**60 + 1), 2**60 + 1),
    (list[float] | list[int], [2**60 + 1], [2**60 + 1]),
    (float | None, 10**23, 1e23),
    (Access | None, 3, Access.READ | Access.WRITE),
    (Colour, "RED", Colour.RED),
    (Final[int], "1", 1),
    (list[int] | list[str], ["5"], ["5"]),
    (Literal["auto"] | int, "5", 5),
    (Literal[1, True], True, True),
    (Literal[2], "2", 2),
    (str | None, "null", "null"),
    (Colour, "red", Colour.RED),
    (Path, "a/b", Path("a/b")),
    (Path | list[Path], '["a"]', [Path("a")]),
    (Path | Point, '{"x": 1}', Point(1)),
    (Path | list[Path], "[draft] a", Path("[draft] a")),
    (Path | None, "[1]", Path("[1]")),
    (str | list[str], '["a"]', '["a"]'),
    (decimal.Decimal, 19.99, decimal.Decimal("19.99")),
    (decimal.Decimal, 10**30 + 1, decimal.Decimal(10**30 + 1)),
    (NewType("Id", int), 1, 1),
    (uuid.UUID, str(uuid.UUID(int=1)), uuid.UUID(int=1)),
    (decimal.Decimal, "1.10", decimal.Decimal("1.10")),
    (datetime.timedelta, "PT1S", datetime.timedelta(seconds=1)),
    (tuple[int, str], [1, "a"], (1, "a")),
    (tuple[int, ...], [1, 2], (1, 2)),
    (frozenset[int], [1, 1], frozenset({1})),
    (Sequence[Path], ["a"], [Path("a")]),
    (dict[int, Colour], {"1": "red"}, {1: Colour.RED}),
    (Annotated[float, Meta(multiple_of=0.1)], 0.3, 0.3),
    (Annotated[decimal.Decimal, Meta(ge=0.1)], "0.1", decimal.Decimal("0.1")),
    (Box[datetime.date], {"items": ["2027-01-02"]}, Box([DAY])),
    (DateBox, {"items": ["2027-01-02"]}, DateBox([DAY])),
    (Point, {"x": 1, "y": None}, Point(1, 0)),
    (Extras, {"seat": None}, {}),
    (Leg | Point, {"x": "1"}, Point(1)),
    (Left | Right, {"child": None, "right": 1}, Right(None, 1)),
    (Train | Plane, {"type": "Plane"}, Plane()),
    (
        Trip,
        {"legs": [{"city": "Oslo"}], "by": {"type": "Train", "firstClass": True}, "scale": 3},
        Trip([Leg("Oslo")], Train(first_class=True), 3),
    ),
]


@pytest.mark.parametrize(("hint", "value", "expected"), FITS)
def test_json_becomes_the_type(hint, value, expected):
    assert repr(check(hint, value)) == repr(expected)


@pytest.mark.parametrize(
    ("hint", "value", "error"),
    [
        (int, True, "$: expected an integer, got true"),
        (int, 2.5, "$: expected an integer, got 2.5"),
        (int, 1e300, "$: expected an integer, got 1e+300"),
        (int | None, "x", '$: expected an integer, got "x"'),
        (float, "NaN", '$: expected a number, got "NaN"'),
        (bool, 1, "$: expected true or false, got 1"),
        (str, 1.10, "$: expected a string, got 1.1"),
        (Literal[1], True, "$: expected one of 1, got true"),
        (Access, 4, "$: expected one of 1, 2, got 4"),
        (Access, -1, "$: expected one of 1, 2, got -1"),
        (Colour, "blue", '$: expected one of "red", got "blue"'),
        (Annotated[Final[int], Meta(ge=1)], 0, "$: must be at least 1"),
        (decimal.Decimal, 12345678901234567.89, TOO_LONG),
        (decimal.Decimal, 10000000000000000.01, TOO_LONG),
        (decimal.Decimal | None, 0.12345678901234567891, TOO_LONG),
        (decimal.Decimal, "NaN", '$: expected a finite number, got "NaN"'),
        (
            Annotated[decimal.Decimal, Meta(ge=0)],
            "Infinity",
            '$: expected a finite number, got "Infinity"',
        ),
        (datetime.date, 5, "$: expected a string in date format, got 5"),
        (tuple[int, int], [1], "$: expected 2 items, got 1"),
        (dict[str, int], {"a\x1b": []}, '$["a\\u001b"]: expected an integer, got an array'),
        (Annotated[str, Meta(pattern="^a")], "b", "$: must match ^a"),
        (
            Annotated[list[int] | None, Meta(min_length=1)],
            [],
            "$: must have a length of at least 1",
        ),
        (Annotated[datetime.time, Meta(tz=True)], "10:00:00", "$: must have a UTC offset"),
        (Point, {"X": 1}, "$.X: is not a known key; $.x: is missing"),
        (Point, {"x": None}, "$.x: expected an integer, got null"),
        (Trip, {"legs": [{"city": "a", "nights": 10}]}, "$.legs[0]: 'nights' must be <= 9: 10"),
        (
            Trip,
            {"legs": [], "by": {"type": "Plane", "extras": {"seat": 0}}},
            "$.by.extras.seat: must be at least 1",
        ),
    ],
)
def test_a_mismatch_says_where(hint, value, error):
    with pytest.raises(Mismatch) as caught:
        check(hint, value)
    assert str(caught.value) == error


@pytest.mark.parametrize(
    "hint",
    [
        Exception,
        Callable[[], int],
        os.PathLike,
        type[int],
        "int",
        Literal[b"a"],
        set[list[int]],
        dict[Point, int],
        Annotated[int, object()],
        Annotated[str, Meta(ge=1)],
        Annotated[Any, Meta(ge=1)],
        Annotated[int | str, Meta(min_length=1)],
        Annotated[Path, Meta(max_length=9)],
    ],
)
def test_what_would_not_be_honoured_is_refused(hint):
    with pytest.raises(Unsupported):
        schema(hint)


def test_a_class_is_described_by_its_docstring_and_constructor():
    trip = schema(Trip)
    assert trip["description"] == "A journey."
    assert trip["properties"]["legs"]["description"] == "In order."
    assert (list(trip["properties"]), trip["required"]) == (["legs", "by", "scale"], ["legs"])
    assert trip["$defs"]["Train"]["required"] == ["type"]
    assert trip["$defs"]["Extras"]["required"] == []
    assert "description" not in schema(Left)


def test_two_classes_of_one_name_stay_apart():
    both = schema(tuple[Box[int], Box[str]])["$defs"].values()
    assert {box["properties"]["items"]["items"]["type"] for box in both} == {"integer", "string"}


def test_a_recursive_union_is_not_tried_twice_at_every_level():
    value = "bad"
    for _ in range(60):  # 2 ** 60 attempts would never end
        value = {"child": value}
    with pytest.raises(Mismatch, match=r"\$(\.child){60}: expected an object"):
        check(Left, value)


def test_nesting_past_the_stack_is_a_mismatch():
    value = None
    for _ in range(5000):
        value = {"child": value}
    with pytest.raises(Mismatch, match="nested too deeply"):
        check(Left, value)


WORDS = st.sampled_from(
    ["x", "child", "legs", "city", "type", "Plane", "5", "[", "\ud800", "1e999"]
)
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.just(10**400) | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=8,
)
SHAPES = [Describer().shape(hint) for hint, _, _ in FITS]


@given(ANY_JSON)
def test_any_json_loads_or_is_a_printable_mismatch(value):
    for shape in SHAPES:
        try:
            shape.check(value)
        except Mismatch as error:
            assert str(error).startswith("$")
            assert str(error).isprintable()
