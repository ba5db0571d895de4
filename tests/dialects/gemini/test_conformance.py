import pytest

from tests.support.conformance import GONE, Wire, assert_field_is_blamed, error_faults
from tokenwire.conformance import check_response

D = "gemini"
PART = "candidates[0].content.parts[0]"


@pytest.mark.parametrize(
    ("mark", "path", "value"),
    [
        ("Looking", "candidates[0].content.role", "assistant"),
        ("Looking", f"{PART}.text", 1),
        ("Oslo", f"{PART}.functionCall.args", "{}"),
        ("Oslo", f"{PART}.functionCall.name", GONE),
        ("STOP", "candidates[0].finishReason", "stop"),
        ("STOP", "usageMetadata.totalTokenCount", 1),
    ],
)
def test_a_field_of_a_stream(mark, path, value):
    assert_field_is_blamed(D, mark, path, value)


def test_order():
    assert Wire(D).drop("STOP").says("without a finishReason")
    assert Wire(D, False).put("", "candidates[0].finishReason", GONE).says("a finishReason")
    (departure,) = check_response(D, Wire(D).body + b"data: [DONE]\n\n")
    assert "[DONE]" in departure.text


def test_errors():
    assert error_faults(D, {"error": {"message": "", "code": "x"}}) == [
        "error.code",
        "error.status",
    ]
    bare = b'{\n "error": {"code": 503, "message": "busy", "status": "UNAVAILABLE"}\n}\n'
    assert check_response(D, Wire(D).drop("STOP").body + bare) == []
