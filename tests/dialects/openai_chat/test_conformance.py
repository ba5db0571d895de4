import pytest

from tests.support.conformance import GONE, Wire, assert_field_is_blamed, error_faults

D = "openai-chat"
CALL = "choices[0].delta.tool_calls[0]"
FINISH = '"finish_reason":"tool_calls"'


@pytest.mark.parametrize(
    ("mark", "path", "value"),
    [
        ("Looking", "choices[0].index", GONE),
        ("Looking", "id", GONE),
        ("Looking", "id", "another"),
        ("Looking", "model", GONE),
        ("Looking", "created", GONE),
        ("Looking", "created", "1700000000"),
        ("Looking", "created", 1.5),
        ("Looking", "object", "chat.completion"),
        ("Looking", "choices", None),
        ("Looking", "choices[0].delta", GONE),
        ("Looking", "choices[0].delta.content", ["a"]),
        ("Looking", "choices[0].finish_reason", ""),
        ("assistant", "choices[0].delta.role", GONE),
        ("assistant", "choices[0].index", 1),
        ("call_a", f"{CALL}.type", ""),
        ("call_a", f"{CALL}.type", GONE),
        ("call_a", f"{CALL}.index", 1),
        ("call_a", f"{CALL}.index", GONE),
        ("call_a", f"{CALL}.id", ""),
        ("call_a", f"{CALL}.function.name", GONE),
        ("call_b", f"{CALL}.id", "call_a"),
        ("Oslo", f"{CALL}.id", "call_a"),
        ("Oslo", f"{CALL}.function.name", "weather"),
        ("Oslo", f"{CALL}.function.arguments", {"city": "Oslo"}),
        (FINISH, "choices[0].finish_reason", "eos"),
        ("usage", "usage.prompt_tokens", GONE),
        ("usage", "usage.total_tokens", 3),
    ],
)
def test_a_field_of_a_stream(mark, path, value):
    assert_field_is_blamed(D, mark, path, value)


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("object", "chat.completion.chunk"),
        ("choices", []),
        ("choices[0].finish_reason", None),
        ("choices[0].message.role", GONE),
        ("choices[0].message.tool_calls[0].type", GONE),
        ("choices[0].message.tool_calls[1].id", "call_a"),
        ("choices[0].message.tool_calls[1].function.arguments", "[]"),
    ],
)
def test_a_field_of_a_reply(path, value):
    assert_field_is_blamed(D, "", path, value, stream=False)


@pytest.mark.parametrize("text", ['{"city":', "", "null", "{'city': 1}", '{"a":"\n"}'])
def test_bad_arguments_are_a_fault(text):
    wire = Wire(D).put("Oslo", f"{CALL}.function.arguments", text)
    assert wire.says("function.arguments: expected the JSON of an object")


def test_half_a_call_passes_if_the_reply_admits_the_cut():
    wire = Wire(D).put("Oslo", f"{CALL}.function.arguments", '{"city":')
    assert wire.put(FINISH, "choices[0].finish_reason", "length").found() == []


def test_order():
    assert Wire(D).drop("[DONE]").says("without data: [DONE]")
    assert Wire(D).drop(FINISH).says("a finish_reason for each choice")
    assert Wire(D).copy("Looking", before="usage").says("no content after the finish_reason")
    assert Wire(D).copy(FINISH, before="usage").says("as it came before", "warning")


def test_the_finish_reason_must_fit_the_calls():
    assert Wire(D, False).put("", "choices[0].message.tool_calls", None).says("no call came")
    # OpenAI itself says "stop" after a call that the request forced.
    stopped = Wire(D).put(FINISH, "choices[0].finish_reason", "stop")
    assert stopped.says("a call came", "warning")
    assert stopped.found() == []


def test_errors():
    assert error_faults(D, {"error": {"message": "no", "type": "x", "code": None}}) == []
    assert error_faults(D, {"error": {"message": "no", "code": 400}}) == [
        "error.type",
        "error.code",
    ]
    assert error_faults(D, {"detail": "no"}) == ["error"]
    assert Wire(D).add("", {"error": "no"}, before="[DONE]").says("error: expected an object")
