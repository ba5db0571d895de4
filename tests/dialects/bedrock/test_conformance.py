import pytest

from tests.support.conformance import GONE, Wire, assert_field_is_blamed, error_faults

D = "bedrock"


@pytest.mark.parametrize(
    ("mark", "path", "value"),
    [
        ("messageStart", "role", GONE),
        ("Looking", "contentBlockIndex", GONE),
        ("Looking", "contentBlockIndex", 0),
        ("Looking", "contentBlockIndex", 5),
        ("Looking", "delta", {}),
        ("call_b", "start.toolUse.toolUseId", "call_a"),
        ("Oslo", "delta.toolUse.input", {}),
        ("messageStop", "stopReason", "other"),
        ("metadata", "usage.totalTokens", GONE),
    ],
)
def test_a_field_of_a_stream(mark, path, value):
    assert_field_is_blamed(D, mark, path, value)


@pytest.mark.parametrize("path", ["metrics", "output.message.content[2].toolUse.input"])
def test_a_field_of_a_reply(path):
    assert_field_is_blamed(D, "", path, GONE, stream=False)


def test_order():
    assert Wire(D).drop("messageStart").says("one messageStart")
    assert Wire(D).drop("call_a").says("a contentBlockStart")
    assert Wire(D).drop("contentBlockStop").says("contentBlockStop for index 0")
    assert Wire(D).drop("messageStop").says("after messageStop")
    assert Wire(D).drop("metadata").says("without messageStop and metadata")


def test_errors():
    assert error_faults(D, {"Message": "no"}) == []
    assert error_faults(D, {"error": "no"}) == ["message"]
