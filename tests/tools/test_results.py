import contextlib
import dataclasses
import datetime
import enum
import json
from pathlib import Path

import attrs
import msgspec
import pytest

from tokenwire import Image, Resource, Text, ToolCall, ToolResult, tool_result
from tokenwire.tools.results import result_for

CALL = ToolCall("mine", "look", {})
PNG = b"\x89PNG\r\n\x1a\n..."
IMAGE = Image.from_bytes(PNG, "image/png")


def test_a_returned_result_keeps_its_parts_and_verdict():
    returned = tool_result("other", ["No such file", IMAGE], is_error=True)
    assert result_for(CALL, returned) == ToolResult("mine", returned.parts, is_error=True)


@pytest.mark.parametrize(
    ("output", "parts"),
    [
        (PNG, [IMAGE]),
        (["A map", bytearray(PNG)], [Text("A map"), IMAGE]),
        (b"%PDF-1.7", [Resource.from_bytes(b"%PDF-1.7", "application/pdf")]),
        ("é\n".encode(), [Text("é\n")]),
        (b"\xfe\xff", [Text("(2 bytes of binary data, which cannot be shown)")]),
        (b"\0", [Text("(1 bytes of binary data, which cannot be shown)")]),
        ({"a": PNG, "b": b"hi"}, [Text('{"a": "(see attachment 1)", "b": "hi"}'), IMAGE]),
        ({"a": IMAGE}, [Text('{"a": "(see attachment 1)"}'), IMAGE]),
        ([], [Text("[]")]),
    ],
)
def test_bytes_are_never_bare_base64(output, parts):
    assert result_for(CALL, output) == ToolResult("mine", tuple(parts))


def test_objects_are_json():
    class Kind(enum.Enum):
        FILE = 1

    class Row(msgspec.Struct, tag=True, rename="camel"):
        by_day: dict
        gone: object = msgspec.UNSET

    @attrs.define
    class Entry:
        path: Path
        row: Row
        _private: str = "kept back"

    @dataclasses.dataclass
    class Listing:
        entries: tuple

    output = Listing((Entry(Path("a"), Row({datetime.date(2027, 1, 2): {Kind.FILE}})),))
    assert json.loads(result_for(CALL, output).parts[0].text) == {
        "entries": [{"path": "a", "row": {"type": "Row", "byDay": {"2027-01-02": [1]}}}]
    }


def generator():
    yield


async def async_generator():
    yield


async def coroutine(): ...


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "make",
    [
        generator,
        async_generator,
        coroutine,
        contextlib.contextmanager(generator),
        lambda: map(print, "a"),
        lambda: {"rows": [coroutine()]},
    ],
)
def test_work_that_was_not_done_is_not_said_to_have_run(make):
    result = result_for(CALL, make())
    assert result.is_error
    assert result.parts[0].text.startswith("The tool returned without finishing its work")


@dataclasses.dataclass
class Touchy:
    value: int = property(lambda self: 1 / 0, lambda self, value: None)


@pytest.mark.parametrize("output", [object(), Touchy(), ToolResult("a", (1,))])
def test_what_cannot_be_sent_says_that_the_tool_ran(output):
    result = result_for(CALL, output)
    assert (result.call_id, result.is_error) == ("mine", True)
    assert result.parts[0].text.startswith("The tool ran to its end")


@pytest.mark.parametrize("array_like", [False, True])
@pytest.mark.parametrize("omit_defaults", [False, True])
@pytest.mark.parametrize("tag", [False, True])
def test_a_struct_is_written_as_msgspec_writes_it(array_like, omit_defaults, tag):
    class Row(msgspec.Struct, array_like=array_like, omit_defaults=omit_defaults, tag=tag):
        key: str
        count: int = msgspec.field(default=1, name="n")
        notes: list[str] = []
        last: bool = False

    rows = [Row("a"), Row("b", 2), Row("c", notes=["x"]), Row("d", True, last=True)]
    assert json.loads(result_for(CALL, rows).parts[0].text) == msgspec.to_builtins(rows)
