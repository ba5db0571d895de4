import json

import httpx
import pytest

from tests.support import official
from tests.support.building import COHERE, PNG, SCHEMA, WEATHER, call
from tokenwire import (
    ForceTool,
    Opaque,
    Reasoning,
    Request,
    RequestError,
    Text,
    Tool,
    encode,
    provider,
    tool_result,
    user,
)

PLANNER = COHERE.using("command-a-03-2025")
PLAN = Reasoning("I will look.", extra={"field": "tool_plan"})


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(
    ("model", "reasoning"),
    [("command-a-plus-05-2026", Reasoning("Hm.")), ("command-a-vision-07-2025", PLAN)],
)
def test_a_conversation_is_sent_as_the_sdk_sends_it(model, reasoning, stream):
    place, sent = COHERE.using(model), []
    reply = encode("cohere", place.reply(reasoning, call("a"), call("b")), stream=False)

    def answer(request):
        sent.append(request)
        if json.loads(request.content)["stream"]:
            return httpx.Response(200, headers={"content-type": "text/event-stream"})
        return httpx.Response(200, content=reply)

    client = official.cohere_client(httpx.MockTransport(answer), url=None)
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG.data}"}}
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "Where?"}, image]},
    ]
    # The reply goes back as the SDK read it.
    messages.append(client.chat(model=model, messages=messages).message)
    messages += [{"role": "tool", "tool_call_id": id, "content": "Rain"} for id in "ab"]
    messages.append({"role": "assistant", "content": [{"type": "text", "text": "Wet."}]})
    messages.append({"role": "user", "content": "As JSON?"})
    function = {"name": "weather", "description": "Look it up", "parameters": SCHEMA}
    same = {"max_tokens": 99, "temperature": 0.2, "seed": 1, "presence_penalty": 0.1}
    thinks = reasoning is not PLAN
    theirs = {
        "tools": [{"type": "function", "function": function}],
        "tool_choice": "NONE",
        "response_format": {"type": "json_object", "json_schema": SCHEMA},
        "stop_sequences": ["END"],
        "p": 0.5,
        "k": 7,
        **({"thinking": {"type": "enabled", "token_budget": 500}} if thinks else {}),
    }
    if stream:
        list(client.chat_stream(model=model, messages=messages, **same, **theirs))
    else:
        client.chat(model=model, messages=messages, **same, **theirs)

    request = Request(
        system="Be brief.",
        messages=[
            user("Where?", PNG),
            place.reply(reasoning, call("a"), call("b")),
            *(tool_result(id, "Rain") for id in "ab"),
            place.reply(Text("Wet.")),
            user("As JSON?"),
        ],
        tools=[WEATHER],
        tool_choice="none",
        output=SCHEMA,
        stop="END",
        top_p=0.5,
        top_k=7,
        thinking=500 if thinks else None,
        **same,
    )
    built = provider(f"cohere/{model}", env={"CO_API_KEY": "dummy"}).build(request, stream=stream)
    assert (built.method, built.url) == (sent[-1].method, str(sent[-1].url))
    assert json.loads(built.body) == json.loads(sent[-1].content)
    for name in ("authorization", "content-type"):
        assert built.headers[name] == sent[-1].headers[name]


def history(place, *blocks, **settings):
    turns = user("Hi"), COHERE.reply(*blocks), tool_result("a", "Rain")
    return place.body(*turns, **settings)["messages"][1:-1]


def test_text_beside_calls_gets_a_turn_before_them():
    saying, calling = history(COHERE, Reasoning("Hm."), Text("One moment."), call())
    assert saying == {"role": "assistant", "content": [{"type": "text", "text": "One moment."}]}
    assert calling["content"] == [{"type": "thinking", "thinking": "Hm."}]
    assert calling["tool_calls"][0]["id"] == "a"


def test_a_model_gets_back_only_its_own_kind_of_reasoning():
    blocks = PLAN, Reasoning("Hm."), call()
    assert history(PLANNER, *blocks)[0].keys() == {"role", "tool_plan", "tool_calls"}
    assert history(COHERE, *blocks)[0].keys() == {"role", "content", "tool_calls"}
    assert history(COHERE, *blocks, thinking="off")[0].keys() == {"role", "tool_calls"}


def test_a_result_holds_documents_and_is_followed_by_its_images():
    document = {"type": "document", "document": {"data": {"sky": "grey"}}}
    result = tool_result("a", ["Rain", Opaque("document", document), PNG])
    *_, tool, after = COHERE.body(user("Hi"), COHERE.reply(call()), result)["messages"]
    assert tool["content"] == [{"type": "text", "text": "Rain"}, document]
    assert (after["role"], after["content"][0]["type"]) == ("user", "image_url")


def test_a_forced_tool_is_the_only_one_offered():
    body = COHERE.body(tools=[Tool("now"), WEATHER], tool_choice=ForceTool("weather"))
    assert [tool["function"]["name"] for tool in body["tools"]] == ["weather"]
    assert body["tool_choice"] == "REQUIRED"


def test_strictness_is_one_switch():
    body = COHERE.body(tools=[Tool("now", strict=True), WEATHER])
    assert body["strict_tools"] is True and "strict" not in body["tools"][0]["function"]


@pytest.mark.parametrize(
    ("thinking", "sent"),
    [
        ("on", {"type": "enabled"}),
        ("low", {"type": "enabled", "token_budget": 2048}),
        ("off", {"type": "disabled"}),
    ],
)
def test_thinking(thinking, sent):
    assert COHERE.body(thinking=thinking)["thinking"] == sent


def test_a_top_p_of_one_is_brought_into_range():
    assert COHERE.body(top_p=1)["p"] == 0.99


@pytest.mark.parametrize(
    ("turn", "settings", "words"),
    [
        (user("Hi"), {"thinking": "on"}, "cannot think"),
        (user("Hi"), {"stop": list("abcdef")}, "more than 5 stop"),
        (user("Hi"), {"tools": [Tool("get-time")]}, "a tool named"),
        (user(PNG), {}, "image/png"),
    ],
)
def test_what_the_server_would_refuse_is_refused(turn, settings, words):
    with pytest.raises(RequestError, match=words):
        PLANNER.body(turn, **settings)
