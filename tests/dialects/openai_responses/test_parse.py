import pytest

from tests.support.building import CHAT, RESPONSES, Place
from tests.support.building.agents import CODEX, FILES, PATCH, said
from tokenwire import (
    BrokenToolCall,
    Image,
    Message,
    Reasoning,
    RequestError,
    Resource,
    Text,
    parse_request,
    user,
)

THOUGHT = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sig"}
CALL = {"type": "function_call", "call_id": "a", "name": "read", "arguments": "{}"}
RESULT = {"type": "function_call_output", "call_id": "a", "output": "Done"}


def parsed(*items, **fields):
    return parse_request("openai-responses", {"input": list(items), **fields})


def test_a_codex_request_comes_back_the_same():
    assert RESPONSES.send(parse_request("openai-responses", CODEX)) == CODEX | {"model": "gpt-5.2"}


def test_custom_and_namespaced_tools_are_functions_elsewhere():
    request = parse_request("openai-responses", CODEX)
    patch, read, _ = request.tools
    assert patch.extra == {"custom_tool_call": PATCH}
    assert read.extra["namespace"] == {"name": "files", "description": "On disk", "tool": "read"}
    body = CHAT.send(request, unsupported="drop")
    functions = [tool["function"] for tool in body["tools"]]
    assert [function["name"] for function in functions] == ["apply_patch", "files__read"]
    assert "start: hunk+" in functions[0]["parameters"]["properties"]["input"]["description"]
    assert [call["function"] for call in body["messages"][-3]["tool_calls"]] == [
        {"name": "files__read", "arguments": '{"path":"x"}'},
        {"name": "apply_patch", "arguments": '{"input":"+fix"}'},
    ]


def test_another_vendors_calls_are_spelt_by_their_tools():
    request = parse_request("openai-responses", CODEX, provider="azure")
    assert RESPONSES.send(request)["input"][2:] == CODEX["input"][3:]


@pytest.mark.parametrize(
    "choice",
    [
        {"type": "custom", "name": "apply_patch"},
        {"type": "allowed_tools", "mode": "auto", "tools": []},
    ],
)
def test_a_tool_choice_comes_back_the_same(choice):
    request = parsed(said("user", "Hi"), tools=[PATCH], tool_choice=choice)
    assert RESPONSES.send(request)["tool_choice"] == choice


def test_tools_among_the_items_stay_there_only_for_openai():
    item = {"type": "additional_tools", "role": "developer", "tools": [FILES]}
    request = parsed(item, said("user", "Hi"))
    body = RESPONSES.send(request)
    assert body["input"][0] == item and "tools" not in body
    assert Place("vllm", "openai-responses", "m").send(request)["tools"] == [FILES]


def test_one_turn_is_one_message_in_any_order():
    answer = {"role": "assistant", "content": "Looking"}
    _, reply, _ = parsed(said("user", "Hi"), answer, CALL, THOUGHT, RESULT).messages
    assert isinstance(reply, Message) and len(reply.blocks) == 3
    assert reply.blocks[-1] == Reasoning("", "sig", extra={"id": "rs_1"})


@pytest.mark.parametrize(
    ("thought_id", "call_id", "sent"),
    [
        ("rs_1", "fc_1", ["rs_1", "fc_1"]),
        ("rs_1", None, [None, None]),
        (None, "fc_1", [None, None]),
    ],
)
def test_encrypted_reasoning_goes_back_with_both_ids_or_neither(thought_id, call_id, sent):
    request = parsed(
        said("user", "Hi"), THOUGHT | {"id": thought_id}, CALL | {"id": call_id}, RESULT
    )
    _, thought, call, _ = RESPONSES.send(request)["input"]
    assert [thought.get("id"), call.get("id")] == sent
    assert thought["encrypted_content"] == "sig"


def test_extra_cannot_turn_reasoning_into_another_item():
    thought = Reasoning("", "sig", extra={"type": "message", "role": "system", "id": ["rs"]})
    items = RESPONSES.body(user("Hi"), RESPONSES.reply(thought, Text("Yes")), user("Go"))["input"]
    assert items[1] == {"type": "reasoning", "summary": [], "encrypted_content": "sig"}


def test_a_result_may_answer_a_stored_call():
    body = RESPONSES.send(parsed(RESULT, previous_response_id="resp_1"))
    assert (body["input"], body["store"]) == ([RESULT], True)


def test_cut_arguments_make_a_broken_call():
    (reply,) = parsed(CALL | {"arguments": '{"path": "x'}).messages
    assert isinstance(reply.blocks[0], BrokenToolCall)


def test_media_is_unpacked():
    image = {"type": "input_image", "image_url": "data:image/png;base64,AAAA"}
    file = {
        "type": "input_file",
        "filename": "a.pdf",
        "file_data": "data:application/pdf;base64,BBBB",
    }
    (turn,) = parsed({"role": "user", "content": [image, file]}).messages
    assert turn.parts == (
        Image(data="AAAA", media_type="image/png"),
        Resource(data="BBBB", media_type="application/pdf", name="a.pdf"),
    )


def test_a_fault_is_named_by_its_place():
    with pytest.raises(RequestError, match=r"body.input\[1\].call_id is wrong"):
        parsed(said("user", "Hi"), CALL | {"call_id": 7})
