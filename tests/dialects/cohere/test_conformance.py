import pytest

from tests.support.conformance import GONE, Wire, assert_field_is_blamed, error_faults

D = "cohere"
CALL = "delta.message.tool_calls"


@pytest.mark.parametrize(
    ("mark", "path", "value"),
    [
        ("message-start", "id", GONE),
        ("Looking", "delta.message.content", "Looking."),
        ("call_a", "index", 1),
        ("call_a", f"{CALL}.function.name", GONE),
        ("call_b", f"{CALL}.id", "call_a"),
        ("Oslo", "index", 1),
        ("message-end", "delta.finish_reason", "stop"),
    ],
)
def test_a_field_of_a_stream(mark, path, value):
    assert_field_is_blamed(D, mark, path, value)


def test_a_field_of_a_reply():
    assert_field_is_blamed(D, "", "message.tool_calls[0].function.arguments", "{", stream=False)


def test_order():
    assert Wire(D).drop("message-start").says("one message-start")
    assert Wire(D).drop("content-start").says("content-start before")
    assert Wire(D).drop("tool-call-end").says("tool-call-end for index 0")
    assert Wire(D).drop("message-end").says("without message-end")


def test_errors():
    assert error_faults(D, {"message": "no"}) == []
    assert error_faults(D, {"error": "no"}) == ["message"]
