"""What becomes of a coding agent's request at a vendor that it was not written for."""

import json

import pytest

from tests.support.building import (
    ANTHROPIC,
    BEDROCK,
    CHAT,
    EVERYWHERE,
    GEMINI,
    OLLAMA,
    RESPONSES,
    WEATHER,
    Place,
    call,
)
from tests.support.building.agents import (
    AGENT_BODIES,
    BILLING,
    CLAUDE_CODE,
    CODEX,
    GEMINI_CLI,
    PATCH,
    said,
)
from tests.support.building.rules import check_rules
from tokenwire import Reasoning, RequestError, Text, assistant, parse_request, tool_result, user

BUDGETED = ANTHROPIC.using("claude-sonnet-4-5")
LOCAL_MESSAGES = Place("llamacpp", "anthropic", "qwen3")


def built(place, dialect, body):
    return place.provider(unsupported="drop").build(parse_request(dialect, body))


@pytest.mark.parametrize("dialect", AGENT_BODIES)
@pytest.mark.parametrize("place", EVERYWHERE, ids=repr)
def test_an_agents_request_builds_everywhere(dialect, place):
    text = built(place, dialect, AGENT_BODIES[dialect]).body.decode()
    check_rules(place, json.loads(text))
    assert all(words in text for words in ("Write code", "Fix it", "read", "Broken"))
    assert "No result" not in text


@pytest.mark.parametrize("place", [*EVERYWHERE, LOCAL_MESSAGES], ids=repr)
@pytest.mark.parametrize("system", [CLAUDE_CODE["system"], f"{BILLING}\nWrite code"])
def test_the_billing_line_goes_only_to_anthropic(place, system):
    text = built(place, "anthropic", CLAUDE_CODE | {"system": system}).body.decode()
    assert (BILLING in text) == (place == ANTHROPIC)
    assert "Write code" in text


def test_a_tool_that_is_only_offered_is_dropped_and_reported():
    assert built(ANTHROPIC, "openai-responses", CODEX).dropped == ("tools.web_search",)
    with pytest.raises(RequestError, match="tool 'web_search'"):
        ANTHROPIC.send(parse_request("openai-responses", CODEX))


@pytest.mark.parametrize(
    "fields",
    [
        {"tools": [{"type": "web_search"}]},
        {"tool_choice": {"type": "web_search"}},
        {"tools": [PATCH, {"type": "file_search"}]},
    ],
)
def test_a_tool_that_is_needed_is_never_dropped(fields):
    with pytest.raises(RequestError, match=r"openai-responses tool '\w+_search'"):
        built(ANTHROPIC, "openai-responses", CODEX | fields)


@pytest.mark.parametrize(
    ("place", "fields"),
    [
        (RESPONSES, {"previous_response_id": "stored"}),
        (RESPONSES, {"conversation": {"id": "stored"}}),
        (RESPONSES, {"input": [{"id": "stored"}, said("user", "Hi")]}),
        (
            RESPONSES,
            {"input": [{"type": "compaction", "encrypted_content": "stored"}, said("user", "Hi")]},
        ),
        (GEMINI, {"cached_content": "stored"}),
    ],
)
def test_stored_state_goes_only_to_the_vendor_that_has_it(place, fields):
    body = AGENT_BODIES[place.dialect] | fields
    assert b'"stored"' in built(place, place.dialect, body).body
    for other in (CHAT, Place("my-server", place.dialect, "m")):
        with pytest.raises(RequestError, match="content that another vendor has"):
            built(other, place.dialect, body)


def test_advice_is_left_out_and_an_inner_setting_is_named():
    hello = {"messages": [{"role": "user", "content": "Hi"}], "keep_alive": "5m"}
    assert "keep_alive" not in CHAT.send(
        parse_request("ollama", hello | {"options": {"num_ctx": 9}})
    )
    body = hello | {"options": {"num_ctx": 9, "min_p": 0.1}}
    assert built(CHAT, "ollama", body).dropped == ("options.min_p",)
    assert OLLAMA.send(parse_request("ollama", body))["options"] == body["options"]


def test_the_rest_of_a_dropped_thinking_setting_goes_with_it():
    http = built(GEMINI.using("gemini-2.0-flash"), "gemini", GEMINI_CLI)
    assert http.dropped == ("thinking",)
    assert b"thinkingConfig" not in http.body


@pytest.mark.parametrize("place", [BUDGETED, BEDROCK], ids=repr)
def test_claude_gets_no_budget_in_a_loop_that_lacks_its_thinking(place):
    def thinking(*turns):
        body = place.body(user("Hi"), *turns, tools=[WEATHER], thinking=2000)
        return body.get("additionalModelRequestFields", body)["thinking"]["type"]

    bare = [assistant(call("b")), tool_result("b", "Rain")]
    signed = [place.reply(Reasoning("hm", "sig"), call()), tool_result("a", "Rain")]
    ended = [assistant(Text("Wet")), user("And now?")]
    assert thinking(*bare) == thinking(*signed, *ended, *bare) == "disabled"
    assert thinking(*signed, *bare) == thinking(*bare, *ended) == "enabled"


def test_claude_thinks_adaptively_in_such_a_loop_if_it_can():
    http = built(ANTHROPIC.using("claude-sonnet-4-6"), "anthropic", CLAUDE_CODE)
    body = json.loads(http.body)
    assert (body["thinking"], http.dropped) == ({"type": "adaptive"}, ("thinking",))
    assert body["context_management"] == CLAUDE_CODE["context_management"]


def test_thinking_that_is_off_is_not_asked_to_be_cleared():
    body = json.loads(built(BUDGETED, "anthropic", CLAUDE_CODE).body)
    assert (body["thinking"], body["context_management"]) == ({"type": "disabled"}, {"edits": []})


@pytest.mark.parametrize(
    ("vendor", "model", "text"),
    [("deepseek", "deepseek-v4-pro", ""), ("moonshot", "kimi-k3", "(none)")],
)
def test_lost_reasoning_has_a_stand_in_in_messages_too(vendor, model, text):
    body = json.loads(built(Place(vendor, "anthropic", model), "gemini", GEMINI_CLI).body)
    thought, use = body["messages"][1]["content"]
    assert (thought["type"], thought["thinking"], use["type"]) == ("thinking", text, "tool_use")
