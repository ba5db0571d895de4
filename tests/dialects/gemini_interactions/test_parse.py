import contextlib

import pytest
from hypothesis import given, strategies as st

from tests.support.building import ANTHROPIC, INTERACTIONS, PDF, PNG, SCHEMA, call
from tests.support.building.conversations import conversations
from tests.support.building.sdk_types import check_types
from tests.support.corpus import cases
from tests.support.mutation import damaged_json
from tokenwire import (
    ForceTool,
    Reasoning,
    Request,
    RequestError,
    Tool,
    VendorTool,
    parse_request,
    tool_result,
    user,
)

DIALECT = INTERACTIONS.dialect
HI = {"type": "text", "text": "Hi"}
REQUEST = Request(
    model=INTERACTIONS.model,
    system="Be brief.",
    messages=[
        user("Where?", PNG, PDF),
        INTERACTIONS.reply(Reasoning("Hm.", "c2ln"), call()),
        tool_result("a", ["Rain", PNG], is_error=True),
    ],
    tools=[Tool("weather", "Look it up", SCHEMA), VendorTool(DIALECT, {"type": "google_search"})],
    tool_choice=ForceTool("weather"),
    max_tokens=9,
    temperature=0.1,
    top_p=0.5,
    seed=0,
    stop="END",
    output=SCHEMA,
    thinking="low",
)


def again(body):
    return INTERACTIONS.send(parse_request(DIALECT, body))


def test_every_setting_comes_back():
    body = INTERACTIONS.send(REQUEST)
    parsed = parse_request(DIALECT, body)
    summaries = {"thinking_summaries": "auto"}
    assert (parsed.extra, parsed.streamed) == (
        {"store": False, "generation_config": summaries},
        True,
    )
    assert INTERACTIONS.send(parsed) == body


@given(conversations())
def test_any_conversation_is_stable_once_parsed(turns):
    """Two turns of the model's in a row become one, so the first trip may join their steps."""
    body = INTERACTIONS.send(Request(messages=turns, tools=[Tool("weather")]))
    once = again(body)
    assert again(once) == once
    kinds = ("user_input", "function_result")
    assert [s for s in once["input"] if s["type"] in kinds] == [
        s for s in body["input"] if s["type"] in kinds
    ]


@pytest.mark.parametrize("given", ["Hi", HI, [HI], [{"type": "user_input", "content": [HI]}]])
def test_every_form_of_input(given):
    assert again({"input": given})["input"] == [{"type": "user_input", "content": [HI]}]


@pytest.mark.parametrize(
    "fields",
    [
        {"generation_config": {"tool_choice": "validated", "stream_function_call_arguments": True}},
        {"generation_config": {"tool_choice": {"allowed_tools": {"tools": ["f", "g"]}}}},
        {"generation_config": {"thinking_level": "low", "thinking_summaries": "none"}},
        {"generation_config": {"thinking_level": "low"}},
        {"response_format": [{"type": "text"}, {"type": "image"}]},
        {"input": [{"type": "user_input", "content": [{"type": "video", "uri": "https://v/1"}]}]},
        {"input": [{"type": kind, "content": [HI]} for kind in ("user_input", "system_input")]},
        {
            "previous_interaction_id": "v1",
            "input": [{"type": "function_result", "call_id": "a", "name": "f", "result": "4"}],
        },
    ],
)
def test_what_has_no_neutral_form_reaches_its_own_dialect(fields):
    body = {
        "model": INTERACTIONS.model,
        "input": [{"type": "user_input", "content": [HI]}],
        "stream": True,
        "tools": [{"type": "function", "name": "f", "parameters": {}}],
    }
    assert again(body | fields) == body | fields


def test_a_stored_history_is_never_dropped_on_the_way_to_another_vendor():
    parsed = parse_request(DIALECT, {"input": "And?", "previous_interaction_id": "v1"})
    with pytest.raises(RequestError, match="previous_interaction_id"):
        ANTHROPIC.send(parsed, unsupported="drop")


def test_recorded_requests_are_built_again():
    for case in cases(DIALECT):
        if case.about.get("request"):
            check_types(DIALECT, again(case.about["request"]))


@given(st.data())
def test_a_damaged_body_raises_only_request_error(data):
    body = data.draw(damaged_json(INTERACTIONS.send(REQUEST)))
    with contextlib.suppress(RequestError):
        again(body)
