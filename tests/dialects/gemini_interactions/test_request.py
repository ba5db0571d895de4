import base64
import json

import httpx2
import pytest
from google.oauth2.credentials import Credentials

from tests.support import official
from tests.support.building import GEMINI, INTERACTIONS, PDF, PNG, SCHEMA, URL, WEATHER, Place, call
from tokenwire import (
    ForceTool,
    Reasoning,
    Request,
    RequestError,
    Resource,
    Text,
    Tool,
    VendorTool,
    assistant,
    encode,
    provider,
    tool_result,
    user,
)

DIALECT, MODEL = INTERACTIONS.dialect, INTERACTIONS.model
OLDER = INTERACTIONS.using("gemini-2.5-flash")
PROJECT = {"vertexai": True, "project": "p", "credentials": Credentials("dummy")}
HOSTS = {
    "gemini": ("gemini", {"api_key": "dummy"}, {"vertexai": False, "api_key": "dummy"}),
    "vertex": ("vertex", {"token": "dummy", "project": "p"}, PROJECT | {"location": "global"}),
    "vertex region": (
        "vertex",
        {"token": "dummy", "project": "p", "region": "us-central1"},
        PROJECT | {"location": "us-central1"},
    ),
    "vertex express": ("vertex", {"api_key": "dummy"}, {"vertexai": True, "api_key": "dummy"}),
}


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(("vendor", "options", "settings"), HOSTS.values(), ids=HOSTS)
def test_a_conversation_is_sent_as_the_sdk_sends_it(vendor, options, settings, stream):
    place, sent = Place(vendor, DIALECT, MODEL), []
    reply = place.reply(Reasoning("Hm.", "c2ln"), Text("Wait."), call("a"), call("b"))

    def answer(request):
        sent.append(request)
        streams = json.loads(request.content).get("stream", False)
        headers = {"content-type": "text/event-stream" if streams else "application/json"}
        return httpx2.Response(200, headers=headers, content=encode(DIALECT, reply, stream=streams))

    client = official.google_client(httpx2.MockTransport(answer), url=None, **settings)
    image = {"type": "image", "data": PNG.data, "mime_type": "image/png"}
    document = {"type": "document", "data": PDF.data, "mime_type": "application/pdf"}
    steps = [{"type": "user_input", "content": [{"type": "text", "text": "Where?"}, document]}]
    # The reply goes back as the SDK read it.
    steps += client.interactions.create(model=MODEL, input=steps).steps
    result = {"type": "function_result", "name": "weather"}
    steps.append(result | {"call_id": "a", "result": "No", "is_error": True})
    steps.append(result | {"call_id": "b", "result": [image]})
    steps.append({"type": "user_input", "content": [image]})
    function = {"name": "weather", "description": "Look it up", "parameters": SCHEMA}
    client.interactions.create(
        model=MODEL,
        input=steps,
        stream=stream,
        store=False,
        system_instruction="Be brief.",
        tools=[{"type": "function", **function}, {"type": "google_search"}],
        response_format={"type": "text", "mime_type": "application/json", "schema": SCHEMA},
        generation_config={
            "max_output_tokens": 99,
            "temperature": 0.2,
            "top_p": 0.5,
            "seed": 1,
            "stop_sequences": ["END"],
            "thinking_level": "low",
            "thinking_summaries": "auto",
            "tool_choice": {"allowed_tools": {"mode": "any", "tools": ["weather"]}},
        },
    )

    results = tool_result("a", "No", is_error=True), tool_result("b", PNG)
    request = Request(
        system="Be brief.",
        messages=[user("Where?", PDF), reply, *results, user(PNG)],
        tools=[WEATHER, VendorTool(DIALECT, {"type": "google_search"})],
        tool_choice=ForceTool("weather"),
        output=SCHEMA,
        max_tokens=99,
        temperature=0.2,
        top_p=0.5,
        seed=1,
        stop="END",
        thinking="low",
    )
    target = provider(vendor, model=MODEL, dialect=DIALECT, env={}, **options)
    built, theirs = target.build(request, stream=stream), sent[-1]
    assert (built.method, built.url) == (theirs.method, str(theirs.url))
    assert json.loads(built.body) == json.loads(theirs.content)
    for name in ("authorization", "x-goog-api-key", "content-type", "accept", "api-revision"):
        assert built.headers.get(name) == theirs.headers.get(name)


def steps_for(place, reply, result="Rain"):
    return place.body(user("Hi"), reply, tool_result("a", result))["input"][1:]


def test_another_models_first_call_gets_the_stand_in_signature():
    reply = assistant(Reasoning("Hm."), call("a"), call("b"))
    first, second, *_ = steps_for(INTERACTIONS, reply)
    assert base64.b64decode(first["signature"]) == b"skip_thought_signature_validator"
    assert "signature" not in second and "signature" not in steps_for(OLDER, reply)[0]


@pytest.mark.parametrize(("source", "target"), [(GEMINI, INTERACTIONS), (INTERACTIONS, GEMINI)])
def test_signatures_do_not_cross_between_googles_dialects(source, target):
    turns = user("Hi"), source.reply(Reasoning("Hm.", "c2ln"), call(signature="c2ln")), user("And?")
    assert "c2ln" in json.dumps(source.body(*turns))
    assert '"c2ln"' not in json.dumps(target.body(*turns))


def test_media_follows_a_result_where_the_model_takes_none_inside():
    _, result, after = steps_for(OLDER, assistant(call()), ["Rain", PNG])
    assert (result["result"], after["content"][0]["type"]) == ("Rain", "image")


def test_a_stored_interaction_is_continued_with_results_alone():
    body = INTERACTIONS.body(tool_result("a", "Rain"), extra_body={"previous_interaction_id": "v1"})
    assert body["input"] == [{"type": "function_result", "call_id": "a", "result": "Rain"}]
    assert "store" not in body and INTERACTIONS.body()["store"] is False


@pytest.mark.parametrize(
    ("media_type", "kind"),
    [("video/mp4", "video"), ("audio/wav", "audio"), ("application/pdf", "document")],
)
def test_media_by_url(media_type, kind):
    (step,) = INTERACTIONS.body(user(Resource("gs://b/f", media_type=media_type)))["input"]
    assert step["content"] == [{"type": kind, "uri": "gs://b/f", "mime_type": media_type}]


def test_a_strict_tool_asks_for_validation():
    body = INTERACTIONS.body(tools=[Tool("now", strict=True)])
    assert body["generation_config"] == {"tool_choice": "validated"}


@pytest.mark.parametrize(
    ("place", "thinking", "level"),
    [(INTERACTIONS, "on", None), (INTERACTIONS, "max", "high"), (OLDER, 2000, "low")],
)
def test_thinking_is_a_level(place, thinking, level):
    config = place.body(thinking=thinking)["generation_config"]
    assert (config.get("thinking_level"), config["thinking_summaries"]) == (level, "auto")


def test_thinking_cannot_be_turned_off_without_a_budget():
    with pytest.raises(RequestError, match="cannot turn thinking off"):
        OLDER.body(thinking="off")


def test_a_base_url_may_choose_the_beta_version():
    built = INTERACTIONS.provider(base_url=f"{URL}/v1beta").build(Request(messages=[user("Hi")]))
    assert built.url == f"{URL}/v1beta/interactions"
