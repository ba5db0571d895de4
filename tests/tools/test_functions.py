import dataclasses
import datetime
import functools
import gc
import logging
import uuid
import weakref
from typing import Annotated, Any, Literal

import msgspec
import pytest

from tokenwire import RequestError, Tool
from tokenwire.tools.functions import bind_tools


@dataclasses.dataclass
class Arguments:
    day: datetime.date


def bound(function):
    return bind_tools({"f": function}, [])["f"]


def test_a_signature_becomes_a_schema():
    def weather(
        city: Annotated[str, msgspec.Meta(description="Its name")],
        unit: "Literal['C', 'F']" = "C",
        *rest,
        note=None,
        **others,
    ):
        """Get the weather."""

    assert bind_tools([weather], [])["weather"].definition == Tool(
        "weather",
        "Get the weather.",
        {
            "type": "object",
            "properties": {
                "city": {"type": "string", "description": "Its name"},
                "unit": {"enum": ["C", "F"], "default": "C"},
                "note": {},
            },
            "required": ["city"],
            "additionalProperties": False,
        },
    )


def test_arguments_are_checked_and_converted():
    def book(when: Arguments, seats: int = 1): ...

    tool = bound(book)
    schema = tool.definition.parameters
    assert schema["properties"]["when"]["$ref"].removeprefix("#/$defs/") in schema["$defs"]
    given = {"when": {"day": "2027-01-02"}}
    assert tool.keywords(given) == {"when": Arguments(datetime.date(2027, 1, 2))}
    for bad in ({}, given | {"seats": "two"}, given | {"other": 1}):
        with pytest.raises(msgspec.ValidationError):
            tool.keywords(bad)


@pytest.mark.parametrize("default", [["a"], {"a": 1}, object(), None])
def test_any_default_is_left_to_the_function(default):
    tool = bound(lambda value=default: None)
    assert (tool.definition.parameters["required"], tool.keywords({})) == ([], {})


def test_what_a_partial_fixes_is_hidden_from_the_model():
    def query(connection, sql: str, password: str):
        """Run SQL."""

    tool = bound(functools.partial(query, "db", password="dummy"))
    assert list(tool.definition.parameters["properties"]) == ["sql"]
    assert tool.definition.description == "Run SQL."
    with pytest.raises(msgspec.ValidationError):
        tool.keywords({"sql": "", "password": "other"})


@pytest.mark.parametrize("declared", [[], [Tool("f")]])
def test_a_tool_cannot_alter_the_history(declared):
    arguments = {"items": [[1]]}
    bind_tools({"f": lambda items: None}, declared)["f"].keywords(arguments)["items"][0].clear()
    assert arguments == {"items": [[1]]}


def positional(a, /): ...
def unknown_hint(a: "Missing"): ...  # noqa: F821
def odd_hint(a: Exception): ...


@pytest.mark.parametrize("function", [positional, unknown_hint, odd_hint])
def test_a_function_that_cannot_be_described_needs_a_declaration(function):
    with pytest.raises(RequestError, match="put a Tool of that name"):
        bound(function)
    assert bind_tools({"f": function}, [Tool("f")])["f"].function is function


@pytest.mark.parametrize("tools", [[lambda: 1], [bound, bound], [Tool("f")], {"f": 1}])
def test_each_tool_needs_a_function_and_a_name(tools):
    with pytest.raises(RequestError, match="its own name"):
        bind_tools(tools, [])


def read(path, root): ...


SAFE = functools.partial(read, root="/safe")


@pytest.mark.parametrize("declared", [[], [Tool("f")]])
@pytest.mark.parametrize(
    "function",
    [SAFE, functools.wraps(read)(functools.partial(SAFE)), functools.wraps(SAFE)(lambda **k: 0)],
)
def test_the_model_cannot_change_what_a_partial_fixes(function, declared):
    tool = bind_tools({"f": function}, declared)["f"]
    assert tool.keywords({"path": "a"}) == {"path": "a"}
    with pytest.raises(msgspec.ValidationError, match="root"):
        tool.keywords({"path": "a", "root": "/other"})


def test_an_integer_may_be_written_with_a_fraction_of_zero():
    def scale(times: int, by: float): ...

    assert repr(bound(scale).keywords({"times": 2.0, "by": 3.0})) == "{'times': 2, 'by': 3.0}"
    with pytest.raises(msgspec.ValidationError, match="times"):
        bound(scale).keywords({"times": 2.5, "by": 3.0})


def test_one_function_is_not_a_list():
    with pytest.raises(RequestError, match="a list of functions"):
        bind_tools(read, [])


def test_descriptions_come_from_the_hint_or_else_the_docstring():
    def find(name: Annotated[str, "From the hint"], limit: int, key: str):
        """Find it.

        Args:
            name: Not this.
            limit: From the docstring.
            key: Hidden.
        """

    definition = bound(functools.partial(find, key="dummy")).definition
    described = [own["description"] for own in definition.parameters["properties"].values()]
    assert (definition.description, described) == (
        "Find it.",
        ["From the hint", "From the docstring."],
    )


def test_null_asks_for_the_default_unless_it_is_a_value():
    def page(size: int = 10, limit: int | None = 10): ...

    assert bound(page).keywords({"size": None, "limit": None}) == {"limit": None}


def test_only_hints_that_the_model_sees_are_looked_up():
    def query(days: list["Arguments"], db: "Missing") -> "Missing": ...  # noqa: F821

    assert "Arguments" in bound(functools.partial(query, db=1)).definition.parameters["$defs"]


def generator():
    yield


async def async_generator():
    yield


class Lister:
    def __call__(self):
        yield


@pytest.mark.parametrize("declared", [[], [Tool("f")]])
@pytest.mark.parametrize(
    "function",
    [generator, async_generator, functools.partial(generator), Lister(), Lister().__call__],
)
def test_a_generator_function_is_refused(function, declared):
    with pytest.raises(RequestError, match="generator function"):
        bind_tools({"f": function}, declared)


def test_a_decorator_may_run_a_generator():
    assert bound(functools.wraps(generator)(lambda: list(generator()))).function() == [None]


def test_a_function_is_read_once_and_its_schema_is_not_shared():
    class Files:
        def read(self, path: str): ...

    first = bound(Files().read)
    first.definition.parameters["properties"].clear()
    second = bound(Files().read)
    assert second.shape is first.shape
    assert list(second.definition.parameters["properties"]) == ["path"]
    assert list(bound(Files.read).definition.parameters["properties"]) == ["self", "path"]


def test_a_changed_or_wrapped_function_is_read_afresh():
    def search(limit: int = 1):
        """Old."""

    bound(search)
    wrapper = functools.wraps(search)(lambda **keywords: None)
    wrapper.__doc__ = "Wrapped."
    search.__defaults__ = (2,)
    assert bound(wrapper).definition.description == "Wrapped."
    assert bound(search).definition.parameters["properties"]["limit"]["default"] == 2


def test_binding_keeps_no_function_alive():
    @dataclasses.dataclass
    class Note:
        text: str

    def merge(other: Note): ...

    Note.merge = merge  # so that the hint leads back to the function
    bound(merge)
    reference = weakref.ref(merge)
    del merge, Note
    gc.collect()
    assert reference() is None


class Option:
    def __init__(self, default):
        self.default = default


@dataclasses.dataclass
class Depends:
    dependency: object


@dataclasses.dataclass(slots=True)
class Inject:
    provider: object


@dataclasses.dataclass
class Sentinel:
    name: str


@dataclasses.dataclass
class Settings:
    default: int


def defaulting(hint, default):
    def function(x: hint = default): ...

    return function


@pytest.mark.parametrize(
    ("hint", "default"),
    [
        (bool, Option(False)),
        (Any, Option(...)),
        (Any, Depends(print)),
        (Arguments | None, Depends(None)),
        (Annotated[str, "Who"], Inject(print)),
        (bool, dataclasses.field(default=False)),
        (bool, msgspec.field(default=False)),
    ],
)
def test_another_librarys_marker_is_refused_as_a_default(hint, default):
    function = defaulting(hint, default)
    with pytest.raises(RequestError, match=f"x: its default, of class {type(default).__name__}"):
        bound(function)
    assert bound(functools.partial(function, x=1)).keywords({}) == {}


@pytest.mark.parametrize(
    ("hint", "default"),
    [
        (int, None),
        (int, ...),
        (int, object()),
        (int, Sentinel("unset")),
        (int, msgspec.UNSET),
        (int, dataclasses.MISSING),
        (float, 1),
        (list[int], ()),
        (str, uuid.UUID(int=1)),
        (Annotated[Settings | None, "How"], Settings(1)),
        (Any, logging.getLogger()),
        (Any, Inject(print)),
    ],
)
def test_sentinels_and_loosely_typed_defaults_are_not_markers(hint, default):
    assert bound(defaulting(hint, default)).keywords({}) == {}


def test_under_a_schema_written_by_hand_a_marker_makes_its_parameter_required():
    def by_hand(function):
        return bind_tools({"f": function}, [Tool("f")])["f"]

    marked = defaulting(bool, Option(False))
    assert by_hand(marked).keywords({"x": False}) == {"x": False}
    with pytest.raises(msgspec.ValidationError, match="x: is missing"):
        by_hand(marked).keywords({})
    injected = functools.wraps(marked)(lambda: marked(False))
    for function in injected, defaulting("Settings | None", Settings(1)):
        assert by_hand(function).keywords({}) == {}
