"""pydantic's models and Fields, and annotated_types, as the parameters of tools."""

import dataclasses
import datetime
import decimal
import functools
import json
from pathlib import Path
from typing import Annotated, Literal
from unittest import mock

import annotated_types as at
import attrs
import jsonschema
import msgspec
import pydantic
import pydantic.v1
import pytest
from hypothesis import given, strategies as st
from pydantic import BaseModel, Field
from typing_extensions import Doc, TypeAliasType, TypedDict

from tokenwire import Image, RequestError, Tool, tool_result
from tokenwire.schema.answers import AnswerType, answer_type
from tokenwire.schema.errors import Mismatch
from tokenwire.schema.pydantic_types import _Checker
from tokenwire.tools.functions import bind_tools


def bound(function):
    tool = bind_tools({"f": function}, [])["f"]
    jsonschema.Draft202012Validator.check_schema(tool.definition.parameters)
    return tool


def taking(hint):
    def function(x: hint): ...

    return bound(function)


def write(
    path: Path = Field(description="Where"),  # noqa: B008
    force: bool = Field(False),
    wait: Annotated[int, Field(ge=1, le=60, alias="waitSeconds")] = 5,
    tags: list[str] = Field(default_factory=list),  # noqa: B008
    *,
    modes: Annotated[list[str], Field(default=["w"])],
): ...


def test_fields_are_in_the_schema():
    schema = bound(write).definition.parameters
    assert schema["required"] == ["path"]
    assert schema["properties"] == {
        "path": {"type": "string", "description": "Where"},
        "force": {"type": "boolean", "default": False},
        "waitSeconds": {"type": "integer", "minimum": 1, "maximum": 60, "default": 5},
        "tags": {"type": "array", "items": {"type": "string"}},
        "modes": {"type": "array", "items": {"type": "string"}},
    }


def test_a_function_gets_fresh_defaults_and_never_a_field():
    for _ in range(2):
        keywords = bound(write).keywords({"path": "a", "force": None, "waitSeconds": "7"})
        assert keywords == {
            "path": Path("a"),
            "force": False,
            "wait": 7,
            "tags": [],
            "modes": ["w"],
        }
        keywords["tags"].append("x")
        keywords["modes"].append("x")


def test_so_does_a_function_with_a_schema_written_by_hand():
    tool = bind_tools([write], [Tool("write")])["write"]
    assert tool.keywords({"path": "a"}) == {"path": "a", "force": False, "tags": []}
    with pytest.raises(msgspec.ValidationError, match="path: is missing"):
        tool.keywords({})


@attrs.define
class Seat:
    row: Annotated[int, at.Gt(0)]


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"
    lives: int = Field(9, le=9, alias="livesLeft")


class Dog(BaseModel):
    name: str = "Rex"

    @pydantic.field_validator("name")
    @classmethod
    def shout(cls, name):
        return name + "!"


@dataclasses.dataclass
class Ticket:
    pets: list[Dog | Cat]
    price: int = Field(3, ge=0)


class Booking(BaseModel, arbitrary_types_allowed=True):
    seats: list[Seat] | None = None
    ticket: Ticket | None = None


class Strict(BaseModel, strict=True):
    day: datetime.date


@pydantic.dataclasses.dataclass
class Checked:
    n: int = Field(gt=0)


Tree = TypeAliasType("Tree", list[int])
Nest = TypeAliasType("Nest", "list[Nest] | int")
DAY = datetime.date(2027, 1, 2)


@pytest.mark.parametrize(
    ("hint", "value", "expected"),
    [
        (Dog | Cat, {"livesLeft": 3}, Cat(livesLeft=3)),
        (Dog, {"name": "Bo"}, Dog(name="Bo")),
        (Ticket, {"pets": [{"kind": "cat"}, {}]}, Ticket([Cat(), Dog()], 3)),
        (Booking, {"seats": [{"row": 2}]}, Booking(seats=[Seat(2)])),
        (Strict, {"day": "2027-01-02"}, Strict(day=DAY)),
        (Checked, {"n": 1}, Checked(1)),
        (pydantic.conint(ge=1), 1, 1),
        (pydantic.conbytes(max_length=1), "YQ==", b"a"),
        (pydantic.condecimal(ge=0, decimal_places=1), "0.1", decimal.Decimal("0.1")),
        (pydantic.JsonValue, {"a": [1, None]}, {"a": [1, None]}),
        (dict[str, pydantic.JsonValue | None], {"a": "5"}, {"a": "5"}),
        (Nest, [1, [2]], [1, [2]]),
        (Annotated[str, pydantic.AfterValidator(str.upper)], "a", "A"),
        (Annotated[str | None, Field(pattern="^a", max_length=2)], None, None),
        (Annotated[Tree, at.MinLen(1)], [1], [1]),
        (pydantic.HttpUrl, "http://127.0.0.1/", pydantic.HttpUrl("http://127.0.0.1/")),
    ],
)
def test_what_the_schema_allows_is_loaded(hint, value, expected):
    tool = taking(hint)
    jsonschema.validate({"x": value}, tool.definition.parameters)
    assert tool.keywords({"x": value}) == {"x": expected}


def test_coercions_reach_inside_a_model():
    given = {
        "ticket": {"pets": [{"kind": "cat", "livesLeft": None}, {"livesLeft": "2"}], "price": None}
    }
    booking = taking(Booking).keywords({"x": json.dumps(given)})["x"]
    assert booking.ticket == Ticket([Cat(), Cat(livesLeft=2)], 3)


@pytest.mark.parametrize(
    ("hint", "value", "error"),
    [
        (Annotated[int, Field(ge=1, le=60)], -99999, "$.x: must be at least 1"),
        (Annotated[int | None, at.Interval(gt=0, lt=5)], 5, "$.x: must be less than 5"),
        (Annotated[list[int], at.Len(1, 2)], [1, 2, 3], "$.x: must have a length of at most 2"),
        (at.LowerCase[str], "A", "$.x: must pass the check islower"),
        (Annotated[datetime.date, at.Ge(DAY)], "2026-01-01", "$.x: must be at least 2027-01-02"),
        (Annotated[datetime.time, at.Timezone(None)], "10:00:00Z", "$.x: must have no UTC offset"),
        (pydantic.conint(ge=1), 0, "$.x: must be at least 1"),
        (pydantic.confloat(lt=1), 1, "$.x: must be less than 1"),
        (pydantic.condate(ge=DAY), "2026-01-01", "$.x: must be at least 2027-01-02"),
        (pydantic.condecimal(decimal_places=1), "0.12", "$.x: Decimal input should have no more"),
        (pydantic.PositiveInt, 0, "$.x: must be more than 0"),
        (pydantic.StrictInt, "5", "$.x: Input should be a valid integer"),
        (Annotated[str, Field(pattern="^a")], "b", "$.x: String should match"),
        (Annotated[str, pydantic.StringConstraints(max_length=1)], "ab", "$.x: String should"),
        (Dog | Cat, {"livesLeft": 10}, "$.x.livesLeft: Input should be less than or equal to 9"),
        (Ticket, {"pets": [], "price": -1}, "$.x.price: must be at least 0"),
        (Booking, {"seats": [{"row": 0}]}, "$.x.seats[0].row: must be more than 0"),
        (Annotated[str, pydantic.AfterValidator(str.strip), at.MinLen(1)], " ", "$.x: "),
        (Strict, {}, "$.x.day: is missing"),
        (Checked, {"n": 0}, "$.x.n: Input should be greater than 0"),
    ],
)
def test_each_constraint_holds(hint, value, error):
    with pytest.raises(msgspec.ValidationError) as caught:
        taking(hint).keywords({"x": value})
    assert str(caught.value).startswith(error)


class Old(pydantic.v1.BaseModel):
    n: int


class Mixed(BaseModel):
    n: Annotated[int, msgspec.Meta(ge=1)]


class Live(BaseModel, arbitrary_types_allowed=True):
    error: Exception


@pytest.mark.filterwarnings("ignore:Mixing V1")
@pytest.mark.parametrize(
    "hint",
    [
        Old,
        Mixed,
        Live,
        Annotated[int, pydantic.v1.Field(ge=1)],
        Annotated[int, Field(validation_alias=pydantic.AliasChoices("a", "b"))],
        list[Annotated[int, Field(alias="n")]],
        Annotated[str, Field(ge=1)],
        Annotated[int, Field(pattern="^1")],
        Annotated[Dog, Field(ge=1)],
        Annotated[datetime.datetime, at.Timezone("Europe/Oslo")],
    ],
)
def test_what_would_not_be_honoured_is_refused(hint):
    with pytest.raises(RequestError, match=r"cannot describe f by its signature \(x: "):
        taking(hint)


def test_a_doc_describes():
    assert taking(Annotated[int, Doc("Why")]).definition.parameters["properties"] == {
        "x": {"type": "integer", "description": "Why"}
    }


def test_two_models_of_one_name_stay_apart():
    def holding(kind):
        return pydantic.create_model(
            "Outer", inner=(pydantic.create_model("In", n=(kind, ...)), ...)
        )

    schema = taking(tuple[holding(int), holding(str)]).definition.parameters
    valid = jsonschema.Draft202012Validator(schema).is_valid
    assert valid({"x": [{"inner": {"n": 1}}, {"inner": {"n": "a"}}]})
    assert not valid({"x": [{"inner": {"n": 1}}, {"inner": {"n": 1}}]})


def test_a_model_in_a_result_is_json_as_pydantic_writes_it():
    class Page(BaseModel):
        url: pydantic.HttpUrl
        token: pydantic.SecretStr
        body: bytes

    for body, written, more in [
        (b"hi", "hi", []),
        (b"\xff\xd8\xff", "(see attachment 1)", [Image]),
    ]:
        page = Page(url="http://127.0.0.1/", token="dummy", body=body)
        text, *others = tool_result("a", [page, Booking(seats=[Seat(1)])]).parts
        assert json.loads(text.text) == [
            {"url": "http://127.0.0.1/", "token": "**********", "body": written},
            {"seats": [{"row": 1}], "ticket": None},
        ]
        assert [type(part) for part in others] == more


Cents = Annotated[int, pydantic.AfterValidator(lambda euros: euros * 100)]


class Price(BaseModel):
    n: int

    @pydantic.model_validator(mode="after")
    def in_cents(self):
        self.n *= 100
        return self


@dataclasses.dataclass
class Bill:
    total: Cents


class Renamed(TypedDict):
    n: Annotated[int, Field(alias="count")]


def called(tool, **arguments):
    return tool.function(**tool.keywords(arguments))


@pytest.mark.parametrize(
    ("hint", "value", "expected"),
    [
        (Cents, 7, 700),
        (list[Cents] | None, [7], [700]),
        (Bill, {"total": 7}, Bill(700)),
        (Price, {"n": 7}, Price(n=7)),
        (Renamed, {"count": 7}, {"n": 7}),
        (pydantic.Json[list[int]], "[7]", [7]),
        (tuple[Seat, Cents], [{"row": 1}, 7], (Seat(1), 700)),
        (datetime.date, "2027-01-02", DAY),
    ],
)
def test_under_validate_call_a_validator_runs_once(hint, value, expected):
    @pydantic.validate_call(config={"arbitrary_types_allowed": True})
    def function(x: hint):
        return x

    assert called(bound(function), x=value) == expected


def test_validate_call_keeps_its_aliases_and_settings_however_it_is_wrapped():
    def pay(self, n: Cents = Field(3, alias="count"), note: str = ""):  # noqa: B008
        return n, note

    checked = pydantic.validate_call(pay, config={"str_to_upper": True})

    class Till:
        __call__ = checked

    @functools.wraps(checked)
    def decorated(*arguments, **keywords):
        return checked(*arguments, **keywords)

    for function in Till(), Till().__call__, functools.partial(decorated, None):
        by_hand = bind_tools({"f": function}, [Tool("f")])["f"]
        for tool in bound(function), by_hand:
            assert called(tool, count=7, note="a") == (700, "A")
            assert called(tool) == (3, "")


def test_under_validate_call_no_constraint_is_dropped():
    @pydantic.validate_call
    def checked_by_us(x: Annotated[int, msgspec.Meta(ge=1)]): ...

    @pydantic.validate_call
    def checked_by_neither(x: Annotated[Cents, msgspec.Meta(ge=1)]): ...

    with pytest.raises(msgspec.ValidationError, match="at least 1"):
        bound(checked_by_us).keywords({"x": 0})
    with pytest.raises(RequestError, match="does not check msgspec"):
        bound(checked_by_neither)


def test_a_decimal_in_a_model_is_asked_for_as_a_string_and_is_not_rounded():
    class Payment(BaseModel):
        amount: decimal.Decimal = Field(ge=0, description="In euros.")
        tip: decimal.Decimal | None = None

    tool = taking(Payment)
    assert tool.definition.parameters["properties"]["x"]["properties"]["amount"] == {
        "type": "string",
        "format": "decimal",
        "description": "In euros. Must be at least 0.",
    }
    assert tool.keywords({"x": {"amount": 19.99}})["x"].amount == decimal.Decimal("19.99")
    with pytest.raises(msgspec.ValidationError, match="tip: has too many digits"):
        tool.keywords({"x": {"amount": "1", "tip": 12345678901234567.89}})
    with pytest.raises(msgspec.ValidationError, match="finite"):
        tool.keywords({"x": {"amount": "Infinity"}})


class Leaf(BaseModel):
    a: int | None = None
    b: str | list[float] | None = None


class Branch(BaseModel):
    a: "Leaf | Branch | None" = None
    b: dict[str, Leaf] | None = None


class Defaulted(BaseModel):
    a: int = 5


class Priced(BaseModel):
    a: decimal.Decimal | None = None


class Holder(BaseModel):
    a: list[Defaulted] | Priced | None = None


class Misleading(BaseModel):
    properties: dict | None = {"properties": 1}
    a: Defaulted | None = None


def outcome(answer, value):
    try:
        return answer.check(value)
    except Mismatch as error:
        return str(error)


def with_and_without_the_shortcut(model):
    with mock.patch.object(_Checker, "_needs_preparing", return_value=True):
        general = AnswerType(model)
    return AnswerType(model), general


PAIRS = [with_and_without_the_shortcut(m) for m in (Leaf, Branch, Defaulted, Holder, Misleading)]
SMALL_JSON = st.recursive(
    st.sampled_from([None, 1, 1.5, 0.12345678901234567, "1", "x", True]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=5,
)


@given(st.dictionaries(st.sampled_from("ab"), SMALL_JSON))
def test_a_value_is_left_unprepared_only_where_that_changes_nothing(value):
    for usual, general in PAIRS:
        assert outcome(usual, value) == outcome(general, value)


def test_an_answers_hint_need_not_be_hashable():
    @dataclasses.dataclass
    class StartsWith:
        letter: str

        def __call__(self, name):
            return name.startswith(self.letter)

    assert answer_type(Annotated[str, at.Predicate(StartsWith("O"))]).check("Oslo") == "Oslo"
