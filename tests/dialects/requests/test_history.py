import json

import pytest

from tests.support.building import (
    ANTHROPIC,
    BEDROCK,
    CHAT,
    COHERE,
    EACH_DIALECT,
    EVERYWHERE,
    GEMINI,
    MISTRAL,
    OLLAMA,
    PNG,
    RESPONSES,
    VERTEX,
    WEATHER,
    Place,
    call,
    objects,
)
from tests.support.building.rules import check_rules
from tokenwire import (
    BrokenToolCall,
    Image,
    Message,
    Opaque,
    Origin,
    Reasoning,
    RequestError,
    Text,
    UserMessage,
    assistant,
    tool_result,
    user,
)

HI = user("Hi")
CUT = BrokenToolCall("b", "weather", '{"city": "Os', "the arguments were cut off")
every_dialect = pytest.mark.parametrize("place", EACH_DIALECT, ids=repr)


def outline(*turns, place=CHAT):
    """Each Chat message as its role, and its calls' ids or its text."""
    return [
        (m["role"], [c["id"] for c in m.get("tool_calls", [])] or m["content"])
        for m in place.body(*turns)["messages"]
    ]


def test_a_call_with_no_result_gets_an_error():
    result = ANTHROPIC.body(HI, assistant(call()), user("Stop"))["messages"][2]["content"][0]
    assert (result["tool_use_id"], result["is_error"]) == ("a", True)
    assert "interrupted" in result["content"]


def test_results_move_up_to_their_calls_in_call_order():
    turns = assistant(call("a"), call("b")), tool_result("b", "B"), HI, tool_result("a", "A")
    assert outline(*turns) == [
        ("assistant", ["a", "b"]),
        ("tool", "A"),
        ("tool", "B"),
        ("user", "Hi"),
    ]


def test_a_result_with_no_call_is_kept_as_the_users_text():
    (message,) = CHAT.body(tool_result("gone", "Rain"))["messages"]
    assert (message["role"], message["content"][-1]["text"]) == ("user", "Rain")


def test_an_id_used_again_belongs_to_its_latest_call():
    found = outline(HI, assistant(call()), assistant(call()), tool_result("a", "Rain"))
    assert found[2][1].startswith("Error: No result")
    assert found[4] == ("tool", "Rain")


def test_calls_with_one_id_take_results_in_order():
    turns = assistant(call(), call()), tool_result("a", "1"), tool_result("a", "2")
    (_, ids), first, second = outline(*turns)
    assert ids[0] == "a" != ids[1]
    assert (first, second) == (("tool", "1"), ("tool", "2"))


@pytest.mark.parametrize("results", [[], [tool_result(CUT, "Rain")]])
def test_a_broken_call_goes_with_its_result(results):
    found = outline(HI, assistant("Looking", CUT), *results, user("Well?"))
    assert found == [("user", "Hi"), ("assistant", "Looking"), ("user", "Well?")]


def test_a_broken_call_stays_plainly_unusable_if_the_model_is_told_that_it_failed():
    body = ANTHROPIC.body(HI, assistant(CUT), tool_result(CUT, "It was cut", is_error=True))
    assert body["messages"][1]["content"][0]["input"] == {"INVALID_JSON": CUT.text}


@pytest.mark.parametrize("count", [1, 2])
def test_failed_turns_at_the_end_are_tried_again(count):
    failed = Message(blocks=(Text("Half an ans"),), complete=False)
    assert outline(HI, *[failed] * count) == [("user", "Hi")]


def test_an_earlier_failed_turn_keeps_what_had_arrived():
    failed = Message(blocks=(Text("Half an ans"), CUT), complete=False)
    assert outline(HI, failed, user("Go on"))[1] == ("assistant", "Half an ans")


@pytest.mark.parametrize("last", [user(" "), tool_result(CUT, "Rain")])
def test_leaving_out_the_last_turn_makes_no_prefill(last):
    assert outline(HI, assistant("Looking", CUT), last)[-1] == ("user", "(Continue.)")


@every_dialect
def test_blank_text_and_empty_turns_go(place):
    padded = place.body(user("", "Hi", "\n"), assistant(" "), assistant(), user())
    assert padded == place.body(HI)


def test_white_space_between_two_texts_is_kept():
    reply = ANTHROPIC.reply(Text("One."), Text("\n"), Text("\n"), Text("Two."), Text(" "))
    assert outline(HI, reply, HI)[1] == ("assistant", "One.\n\nTwo.")
    blocks = ANTHROPIC.body(HI, reply, HI)["messages"][1]["content"]
    assert [block["text"] for block in blocks] == ["One.\n\n", "Two."]


def test_signed_text_is_not_edited_to_keep_white_space():
    reply = GEMINI.reply(Text("One.", signature="sig"), Text(" "), Text("Two."))
    assert GEMINI.body(HI, reply, HI)["contents"][1]["parts"] == [
        {"text": "One.", "thoughtSignature": "sig"},
        {"text": " Two."},
    ]


@every_dialect
def test_a_request_with_nothing_in_it_is_refused(place):
    with pytest.raises(RequestError, match="no message with any content"):
        place.body(user(" "))


@every_dialect
def test_an_empty_result_stays(place):
    check_rules(place, place.body(HI, assistant(call()), tool_result("a", "")))


@every_dialect
def test_lone_surrogates_are_replaced_and_pairs_joined(place):
    text = json.dumps(place.body(user("a\ud800b\ud83d\ude00")), ensure_ascii=False)
    assert "a\ufffdb😀" in text


@pytest.mark.parametrize(
    ("place", "kept", "changed"),
    [
        (MISTRAL, "abcDEF123", "call_1234"),
        (ANTHROPIC, "toolu_0-1", "functions.f:0"),
        (BEDROCK, "x" * 64, "x" * 65),
        (CHAT, "x" * 40, "x" * 41),
        (RESPONSES, "x" * 64, "x" * 65),
    ],
)
def test_only_ids_that_the_target_refuses_are_changed(place, kept, changed):
    turns = HI, assistant(call(kept), call(changed))
    body = place.body(*turns)
    check_rules(place, body)
    assert json.dumps(body).count(f'"{kept}"') == 2
    assert changed not in json.dumps(body)


def test_a_new_id_does_not_change_as_the_conversation_grows():
    turns = HI, assistant(call("long id"))
    assert outline(*turns, place=MISTRAL) == outline(*turns, *turns, place=MISTRAL)[:3]


def test_a_new_id_avoids_every_id_in_the_conversation():
    (mapped,) = outline(assistant(call("long id")), place=MISTRAL)[0][1]
    ids = outline(assistant(call("long id"), call(mapped)), place=MISTRAL)[0][1]
    assert ids[0] != ids[1] == mapped


@pytest.mark.parametrize(
    ("dialect", "owner"),
    [(place.dialect, place) for place in EACH_DIALECT if place not in (OLLAMA, COHERE)],
)
def test_a_message_with_no_provider_belongs_to_its_dialects_vendor(dialect, owner):
    blocks = Reasoning("", "the-signature", extra={"id": "rs_1"}), Text("Yes")
    reply = Message(blocks=blocks, origin=Origin(dialect), model="another-vendors-model")
    sees = [p for p in EVERYWHERE if "the-signature" in json.dumps(p.body(HI, reply, HI))]
    assert sees == [owner]


@pytest.mark.parametrize(
    ("maker", "other"),
    [
        (GEMINI, VERTEX),
        (ANTHROPIC, Place("azure", "anthropic", "claude-opus-4-8")),
        (Place("ollama", "anthropic", "qwen3"), ANTHROPIC),
        (RESPONSES, Place("azure", "openai-responses", "gpt-5.2")),
    ],
)
def test_reasoning_does_not_go_to_a_related_vendor(maker, other):
    reply = maker.reply(Reasoning("private", "the-signature", extra={"id": "rs_1"}), Text("Yes"))
    assert other.body(HI, reply, HI) == other.body(HI, assistant("Yes"), HI)


@pytest.mark.parametrize("place", [CHAT, ANTHROPIC, OLLAMA, BEDROCK, RESPONSES], ids=repr)
def test_a_turn_of_only_media_that_cannot_go_back_is_left_out(place):
    assert place.body(HI, place.reply(PNG), HI) == place.body(HI, HI)


@every_dialect
def test_parts_taken_from_a_reply_can_be_the_users(place):
    item = {"id": "ig_1", "type": "image_generation_call"}
    image = Image(data=PNG.data, media_type="image/png", signature="sig", extra=item)
    text = Text("Look", citations=({"type": "url_citation"},), signature="sig")
    assert place.body(user(text, image)) == place.body(user("Look", PNG))


@every_dialect
def test_an_image_with_a_data_url_is_unpacked(place):
    image = Image(url=f"data:image/png;base64,{PNG.data}")
    assert place.body(user(image)) == place.body(user(PNG))


def test_a_users_part_in_another_dialects_shape_is_refused():
    turn = UserMessage((Opaque("search_result", {}),), origin=Origin("anthropic"))
    with pytest.raises(RequestError, match="'search_result' part cannot be sent in openai-chat"):
        CHAT.body(turn)


@pytest.mark.parametrize(
    "turn", [UserMessage((call(),)), Message(blocks=(WEATHER,)), UserMessage(("text",))]
)
def test_a_part_in_the_wrong_kind_of_turn_is_refused(turn):
    with pytest.raises(RequestError, match="cannot hold a"):
        CHAT.body(turn)


def test_a_name_that_the_model_made_up_is_made_valid():
    body = CHAT.body(HI, assistant(call(name="multi_tool_use.parallel")))
    assert [f["name"] for f in objects(body) if "arguments" in f] == ["multi_tool_use_parallel"]


@every_dialect
@pytest.mark.parametrize("count", [1, 2])
def test_a_failed_turn_stays_out_once_it_has_been_tried_again(place, count):
    failed = place.reply(Text("Let me che"), CUT, complete=False)
    rest = place.reply(Reasoning("hm", "sig"), Text("Let me check"), call()), tool_result("a", "Ok")
    assert place.body(HI, *[failed] * count, *rest) == place.body(HI, *rest)
