import pytest

from tests.support.conformance import GONE, Wire, assert_field_is_blamed, error_faults

D = "gemini-interactions"


@pytest.mark.parametrize(
    ("mark", "path", "value"),
    [
        ("Looking", "event_type", GONE),
        ("Looking", "index", 0),
        ("Looking", "delta.text", None),
        ("step.start", "index", 1),
        ("call_a", "step.arguments", GONE),
        ("call_b", "step.id", "call_a"),
        ("interaction.completed", "interaction.status", "STOP"),
    ],
)
def test_a_field_of_a_stream(mark, path, value):
    assert_field_is_blamed(D, mark, path, value)


def test_a_field_of_a_reply():
    assert_field_is_blamed(D, "", "steps[2].arguments", "{}", stream=False)


def test_order():
    assert Wire(D).drop("interaction.created").says("one interaction.created")
    assert Wire(D).drop("step.stop").says("step.stop for index 0")
    assert Wire(D).drop("interaction.completed").says("interaction.completed first")
    assert Wire(D).put("Oslo", "delta.arguments", "{").says("the JSON of an object")


def test_errors():
    assert error_faults(D, {"error": {"code": "not_found", "message": "no"}}) == []
    assert error_faults(D, {"error": "no"}) == ["error"]
