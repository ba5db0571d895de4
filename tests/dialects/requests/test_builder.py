"""What the builders of all dialects share."""

import copy
import json

import pytest

from tests.support.building import (
    ANTHROPIC,
    BEDROCK,
    CHAT,
    COHERE,
    DEEPSEEK,
    EACH_DIALECT,
    GEMINI,
    INTERACTIONS,
    MOONSHOT,
    OLLAMA,
    PDF,
    PNG,
    RESPONSES,
    SCHEMA,
    WEATHER,
    Place,
    call,
    objects,
)
from tests.support.building.rules import check_rules
from tests.support.building.sdk_types import check_types
from tokenwire import (
    ForceTool,
    Image,
    JSONOutput,
    Reasoning,
    Request,
    RequestError,
    Resource,
    SystemMessage,
    Text,
    Tool,
    VendorTool,
    assistant,
    tool_result,
    user,
)

every_dialect = pytest.mark.parametrize("place", EACH_DIALECT, ids=repr)
TOOLS = {"tools": [WEATHER]}
FORCED = {**TOOLS, "tool_choice": "required"}
LINKED = user(Image(url="https://example.com/a.png"))
CALLED = user("Hi"), assistant(call())
HAIKU = ANTHROPIC.using("claude-haiku-4-5")

FEATURES = {
    "system": ({"system": [Text("One"), Text("Two")]}, []),
    "tools": ({"tools": [WEATHER, Tool("bare"), Tool("exact", strict=True)]}, []),
    "auto": ({**TOOLS, "tool_choice": "auto"}, []),
    "none": ({**TOOLS, "tool_choice": "none"}, []),
    "required": (FORCED, [OLLAMA]),
    "named": ({**TOOLS, "tool_choice": ForceTool("weather")}, [OLLAMA]),
    "serial": (
        {**TOOLS, "parallel_tool_calls": False},
        [OLLAMA, GEMINI, BEDROCK, COHERE, INTERACTIONS],
    ),
    "max_tokens": ({"max_tokens": 100}, []),
    "temperature": ({"temperature": 0.0}, [ANTHROPIC]),
    "top_p": ({"top_p": 0.5}, [ANTHROPIC]),
    "top_k": ({"top_k": 5}, [CHAT, RESPONSES, ANTHROPIC, INTERACTIONS]),
    "seed": ({"seed": 0}, [RESPONSES, ANTHROPIC, BEDROCK]),
    "penalty": ({"presence_penalty": 0.5}, [RESPONSES, ANTHROPIC, GEMINI, BEDROCK, INTERACTIONS]),
    "stop": ({"stop": "END"}, [RESPONSES]),
    "schema": ({"output": JSONOutput(SCHEMA, description="A place", strict=True)}, []),
    "any json": ({"output": JSONOutput()}, [ANTHROPIC, BEDROCK]),
    "image": ({"messages": [user(PNG)]}, []),
    "linked image": ({"messages": [LINKED]}, [OLLAMA, BEDROCK]),
    "document": ({"messages": [user(PDF)]}, [OLLAMA, COHERE]),
    "linked document": (
        {"messages": [user(Resource("https://example.com/a", media_type="application/pdf"))]},
        [CHAT, OLLAMA, BEDROCK, COHERE],
    ),
    "document result": ({"messages": [*CALLED, tool_result("a", [PDF])]}, []),
    "image result": ({"messages": [*CALLED, tool_result("a", PNG, is_error=True)]}, []),
}


@every_dialect
@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("feature", FEATURES)
def test_a_feature_is_sent_in_the_sdks_types_or_refused(place, feature, stream):
    settings, refusers = FEATURES[feature]
    request = Request(**{"messages": [user("Hi")], **settings})
    if place in refusers:
        with pytest.raises(RequestError, match=f"on {place.vendor} .* cannot take"):
            place.send(request, stream=stream)
        return
    body = place.send(request, stream=stream)
    check_types(place.dialect, body)
    check_rules(place, body)
    if feature != "auto" or place not in (OLLAMA, COHERE):  # which have no word for it
        without = Request(messages=[user("Hi")], **TOOLS if "tool_choice" in settings else {})
        assert body != place.send(without, stream=stream)
    if place not in (GEMINI, BEDROCK):  # where the URL says so
        assert body["stream"] is stream


@every_dialect
def test_a_tools_schema_is_untouched(place):
    assert SCHEMA in objects(place.body(**TOOLS))


@pytest.mark.parametrize(
    ("place", "settings", "complaint"),
    [
        (ANTHROPIC.using("claude-opus-5-6"), FORCED, "a forced tool call"),
        (ANTHROPIC.using("claude-not-yet-made-9"), FORCED, "a forced tool call"),
        (HAIKU, {**FORCED, "thinking": "low"}, "forced tool call while it thinks"),
        (ANTHROPIC.using("claude-opus-4-6"), {**FORCED, "thinking": 2000}, "thinking budget"),
        (HAIKU, {"temperature": 0.2, "thinking": "low"}, "temperature while it thinks"),
        (HAIKU, {"temperature": 0.2, "top_p": 0.5}, "temperature together with top_p"),
        (DEEPSEEK, FORCED, "forced tool call while it thinks"),
        (DEEPSEEK, {"output": SCHEMA}, "a JSON schema for output"),
        (MOONSHOT, {"temperature": 0.2}, "temperature"),
        (CHAT.using("gpt-6-sol"), TOOLS, "use the openai-responses dialect"),
        (CHAT.using("gpt-6-luna"), {"stop": "END"}, "stop sequences"),
        (CHAT, {"stop": list("abcde")}, "more than 4 stop sequences"),
        (Place("azure", "openai-chat", "mine"), {"stop": list("abcde")}, "more than 4"),
        (RESPONSES.using("gpt-5"), {"temperature": 0}, "temperature while it thinks"),
        (CHAT, {"tool_choice": "required"}, "has no tools"),
        (CHAT, {**TOOLS, "tool_choice": ForceTool("other")}, "'other', which is not in tools"),
        (CHAT, {"tools": [VendorTool("anthropic", {"type": "bash"})]}, "anthropic tool 'bash'"),
        (CHAT, {"extra_body": {"odd": object()}}, "not JSON"),
    ],
)
def test_what_a_model_cannot_do_is_refused(place, settings, complaint):
    with pytest.raises(RequestError, match=complaint):
        place.body(**settings)


def test_what_thinking_forbids_is_allowed_with_it_off():
    assert DEEPSEEK.body(**FORCED, thinking="off")["tool_choice"] == "required"
    assert CHAT.using("gpt-6-sol").body(**TOOLS, thinking="off", top_p=0.5)["top_p"] == 0.5


def test_a_value_that_asks_for_nothing_is_left_out_where_it_would_be_refused():
    assert ANTHROPIC.body(temperature=1, top_p=1.0, presence_penalty=0) == ANTHROPIC.body()
    assert HAIKU.body(temperature=0.2, top_p=1) == HAIKU.body(temperature=0.2)
    assert HAIKU.body(temperature=1, top_p=0.5) == HAIKU.body(top_p=0.5)


@pytest.mark.parametrize("thought", [[], [Reasoning("hm", "sig")]])
def test_a_prefill_is_refused_by_a_model_that_takes_none(thought):
    with pytest.raises(RequestError, match="ends on an assistant turn"):
        ANTHROPIC.body(user("Hi"), ANTHROPIC.reply(*thought, Text("Well")))


def test_system_text_alone_is_a_chat_request():
    place = Place("anthropic", "openai-chat", ANTHROPIC.model)
    body = place.send(Request(messages=[], system="Say hi"))
    assert body["messages"] == [{"role": "system", "content": "Say hi"}]


@every_dialect
def test_the_preamble_comes_before_all_system_text(place):
    request = Request(messages=[SystemMessage((Text("Third"),)), user("Hi")], system="Second")
    text = json.dumps(place.send(request, system_preamble="First"))
    assert text.index("First") < text.index("Second") < text.index("Third")


@pytest.mark.parametrize(
    ("place", "role"),
    [
        *[(place, "system") for place in (CHAT, RESPONSES, OLLAMA, ANTHROPIC)],
        *[(place, "user") for place in (HAIKU, GEMINI, BEDROCK, Place("vllm", "openai-chat", "m"))],
    ],
)
def test_a_later_system_turn_goes_as_the_users_where_it_must(place, role):
    body = place.body(user("Hi"), assistant("Yes"), user("And?"), SystemMessage((Text("Note"),)))
    last = [found for found in objects(body) if "role" in found][-1]
    assert last["role"] == role and "Note" in json.dumps(last)


def test_extra_body_is_merged_object_by_object():
    extra = {"options": {"min_p": 0.1}, "shift": None, "keep_alive": "1h"}
    before = copy.deepcopy(extra)
    body = OLLAMA.body(max_tokens=5, extra_body=extra)
    assert (body["options"], body["keep_alive"]) == ({"num_predict": 5, "min_p": 0.1}, "1h")
    assert "shift" not in body and extra == before


@every_dialect
@pytest.mark.parametrize(
    ("resource", "words"),
    [
        (Resource("file:///a.txt", text="Some notes"), ["file:///a.txt", "Some notes"]),
        (Resource.from_bytes(b"a,b", "text/csv", name="a.csv"), ["a.csv", "a,b"]),
        (Resource.from_bytes(b"[1, 2]", "application/ld+json"), ["[1, 2]"]),
        (Resource("db://orders/7", media_type="application/pdf"), ["db://orders/7"]),
        (Resource("https://example.com/", media_type="text/html"), ["https://example.com/"]),
        (Resource("file:///a.png", data=PNG.data, media_type="image/png"), [PNG.data]),
    ],
)
def test_every_target_takes_text_links_and_images_as_resources(place, resource, words):
    body = place.body(*CALLED, tool_result("a", resource))
    check_types(place.dialect, body)
    assert all(word in json.dumps(body) for word in words)


@pytest.mark.parametrize(
    ("part", "complaint"),
    [
        (Image(data=PNG.data), "needs a media_type"),
        (Resource.from_bytes(b"\xff", "text/plain"), "not base64 of UTF-8"),
        (Image.from_bytes(b"x", "image/tiff"), "image/tiff data"),
    ],
)
def test_unusable_media_is_refused(part, complaint):
    with pytest.raises(RequestError, match=complaint):
        ANTHROPIC.body(user(part))


@every_dialect
def test_tool_names_must_differ_and_suit_the_vendor(place):
    with pytest.raises(RequestError, match="two tools are named 'g'"):
        place.body(tools=[Tool("g"), WEATHER, Tool("g")])
    if place in (OLLAMA, GEMINI, INTERACTIONS):
        assert "fs.read" in str(place.body(tools=[Tool("fs.read")]))
    else:
        with pytest.raises(RequestError, match=r"a tool named 'fs\.read'"):
            place.body(tools=[Tool("fs.read")])


def test_an_unknown_o_model_gets_the_newest_rules():
    rules = CHAT.provider().rules
    assert rules("o5") == rules("o5-mini") == rules("gpt-9") != rules("my-o5x")
