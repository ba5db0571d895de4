import pytest

from tests.support.building import GEMINI
from tokenwire import ForceTool, Image, Reasoning, RequestError, Text, ToolCall, parse_request

HI = {"parts": [{"text": "Hi"}]}


def parsed(*contents, **fields):
    return parse_request("gemini", {"contents": [HI, *contents], **fields})


def model(*parts):
    return {"role": "model", "parts": list(parts)}


def calls(*names):
    return model(*[{"functionCall": {"name": name}} for name in names])


def results(*names, response=None):
    parts = [{"functionResponse": {"name": name, "response": response}} for name in names]
    return {"role": "user", "parts": parts}


def test_chunks_become_one_message_with_each_signature_on_its_part():
    parts = [
        {"text": "h", "thought": True},
        {"text": "m", "thought": True},
        {"thought": True, "thought_signature": "one-_"},
        {"text": "Look"},
        {"text": "ing"},
        {"text": "", "thoughtSignature": "two"},
        {"function_call": {"id": "a", "name": "f"}, "thoughtSignature": "three"},
        {"text": ""},
    ]
    _, reply = parsed(*map(model, parts)).messages
    assert reply.blocks == (
        Reasoning("hm"),
        Reasoning("", "one-_"),
        Text("Looking"),
        Text("", signature="two"),
        ToolCall("a", "f", {}, signature="three"),
    )


def test_results_with_no_ids_pair_by_name_and_order():
    first = [calls("f", "g"), calls("f"), results("g", "f", "f")]
    earlier = parsed(*first).messages
    later = parsed(*first, calls("f"), results("f", "f")).messages
    assert later[: len(earlier)] == earlier
    ids = [call.id for turn in (later[1], later[5]) for call in turn.tool_calls]
    assert len(set(ids)) == 4 and all(id.startswith("call_tw") for id in ids)
    assert [turn.call_id for turn in (*later[2:5], later[6])] == [ids[1], ids[0], ids[2], ids[3]]
    assert later[7].call_id not in ids


def test_a_call_that_was_never_answered_takes_no_later_result():
    turns = parsed(calls("f"), HI, calls("f"), results("f")).messages
    assert turns[4].call_id == turns[3].tool_calls[0].id


@pytest.mark.parametrize(
    ("response", "text", "is_error"),
    [
        ({"output": "Rain"}, "Rain", False),
        ({"error": "No"}, "No", True),
        ({"c": 9}, '{"c":9}', False),
    ],
)
def test_a_response_is_text_elsewhere_and_itself_for_gemini(response, text, is_error):
    request = parsed(calls("f"), results("f", response=response))
    assert (request.messages[2].parts, request.messages[2].is_error) == ((Text(text),), is_error)
    assert GEMINI.send(request)["contents"][2] == results("f", response=response)


def test_its_own_schema_becomes_json_schema():
    schema = {
        "type": "OBJECT",
        "property_ordering": ["max_size", "type"],
        "properties": {
            "max_size": {"type": "INTEGER", "format": "enum", "enum": ["1", "2"], "nullable": True},
            "type": {"type": "ARRAY", "min_items": "1", "items": {"any_of": [{"ref": "#/defs/A"}]}},
        },
        "defs": {"A": {"type": "STRING", "default": "OBJECT"}},
    }
    (tool,) = parsed(tools={"function_declarations": [{"name": "f", "parameters": schema}]}).tools
    assert tool.parameters == {
        "type": "object",
        "properties": {
            "max_size": {"type": ["integer", "null"], "enum": [1, 2, None]},
            "type": {"type": "array", "minItems": 1, "items": {"anyOf": [{"$ref": "#/$defs/A"}]}},
        },
        "$defs": {"A": {"type": "string", "default": "OBJECT"}},
    }


def test_the_python_sdks_spellings_are_read():
    request = parsed(
        {"parts": {"inline_data": {"mime_type": "image/png", "data": "-_8"}}},
        generation_config={"top_k": 40.0, "thinking_config": {"thinking_budget": 0}},
        tool_config={"function_calling_config": {"mode": "ANY", "allowed_function_names": ["f"]}},
    )
    assert request.messages[1].parts == (Image(data="+/8=", media_type="image/png"),)
    assert (request.top_k, request.thinking, request.tool_choice) == (40, "off", ForceTool("f"))
    assert request.extra is None


@pytest.mark.parametrize(
    "config", [{"includeThoughts": True}, {"thinkingBudget": -1}, {"thinkingBudget": 900}]
)
def test_thinking_comes_back_the_same(config):
    body = GEMINI.using("gemini-2.5-pro").send(parsed(generationConfig={"thinkingConfig": config}))
    assert body["generationConfig"] == {"thinkingConfig": config}


def test_a_fault_is_named_by_its_place():
    with pytest.raises(RequestError, match=r"body.contents\[1\].parts\[0\].functionCall.name"):
        parsed(calls(7))
