import contextlib

import pytest
from hypothesis import given, strategies as st

from tests.support.building import ANTHROPIC, COHERE, PNG, SCHEMA, WEATHER, call
from tests.support.building.conversations import conversations
from tests.support.building.rules import check_rules
from tests.support.corpus import cases
from tests.support.mutation import damaged_json
from tokenwire import Reasoning, Request, RequestError, Tool, parse_request, tool_result, user

REQUEST = Request(
    model=COHERE.model,
    system="Be brief.",
    messages=[
        user("Where?", PNG),
        COHERE.reply(Reasoning("Hm."), call()),
        tool_result("a", "Rain"),
    ],
    tools=[Tool("weather", "Look it up", SCHEMA, strict=True)],
    tool_choice="required",
    max_tokens=9,
    temperature=0.1,
    top_p=0.5,
    top_k=3,
    seed=0,
    frequency_penalty=0.2,
    presence_penalty=0.3,
    stop="END",
    output=SCHEMA,
    thinking=500,
    extra_body={"documents": ["An atlas"], "safety_mode": "STRICT"},
)


def test_every_setting_comes_back():
    body = COHERE.send(REQUEST)
    parsed = parse_request("cohere", body)
    assert (parsed.extra, parsed.streamed) == (REQUEST.extra_body, True)
    assert COHERE.send(parsed) == body


@given(conversations())
def test_any_conversation_comes_back(turns):
    body = COHERE.send(Request(messages=turns, system="Be brief.", tools=[WEATHER]))
    assert COHERE.send(parse_request("cohere", body)) == body


def test_a_plan_is_reasoning_and_a_cut_call_is_broken():
    cut = {"id": "a", "type": "function", "function": {"name": "f", "arguments": '{"a":'}}
    turn = {"role": "assistant", "tool_plan": "I will look.", "tool_calls": [cut]}
    (reply,) = parse_request("cohere", {"messages": [turn]}).messages
    assert (reply.reasoning, reply.tool_calls) == ("I will look.", [])
    assert len(reply.broken_tool_calls) == 1


def test_documents_are_never_dropped_on_the_way_to_another_vendor():
    body = {"messages": [{"role": "user", "content": "Hi"}], "documents": ["An atlas"]}
    with pytest.raises(RequestError, match="documents"):
        ANTHROPIC.send(parse_request("cohere", body), unsupported="drop")


def test_recorded_requests_are_built_again():
    for case in cases("cohere"):
        if case.about.get("request") and case.about["status"] == 200:
            check_rules(COHERE, COHERE.send(parse_request("cohere", case.about["request"])))


@given(st.data())
def test_a_damaged_body_raises_only_request_error(data):
    body = data.draw(damaged_json(COHERE.send(REQUEST)))
    with contextlib.suppress(RequestError):
        COHERE.send(parse_request("cohere", body))
