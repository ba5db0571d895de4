import pytest

from tests.support.conformance import GONE, Wire, assert_field_is_blamed, error_faults

D = "ollama"


@pytest.mark.parametrize(
    ("mark", "path", "value"),
    [
        ("Looking", "message.role", GONE),
        ("Looking", "created_at", 1700000000),
        ("Looking", "created_at", "2025-01-01 10:00"),
        ("Looking", "done", GONE),
        ("Oslo", "message.tool_calls[0].function.arguments", "{}"),
        ("done_reason", "message", GONE),
        ("done_reason", "eval_count", 1.5),
    ],
)
def test_a_field_of_a_stream(mark, path, value):
    assert_field_is_blamed(D, mark, path, value)


def test_order():
    assert Wire(D).drop("done_reason").says('without "done": true')
    assert Wire(D).copy("done_reason", before="Looking").says("the end of the body")
    assert_field_is_blamed(D, "", "done", False, stream=False)


def test_an_unknown_reason_is_a_warning():
    assert Wire(D).put("done_reason", "done_reason", "other").says("done_reason", "warning")


def test_errors():
    assert error_faults(D, {"error": "no"}) == []
    assert error_faults(D, {"error": {"message": "no"}}) == ["error"]
