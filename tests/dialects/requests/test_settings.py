"""`unsupported="drop"`: what goes, what is clamped, and what is never touched."""

import attrs
import pytest

from tests.support.building import (
    ANTHROPIC,
    BEDROCK,
    CHAT,
    DEEPSEEK,
    EACH_DIALECT,
    GEMINI,
    MOONSHOT,
    OLLAMA,
    PDF,
    RESPONSES,
    SCHEMA,
    WEATHER,
    call,
)
from tokenwire import (
    ForceTool,
    HTTPRequest,
    Request,
    RequestError,
    Router,
    Tool,
    VendorTool,
    assistant,
    parse_request,
    provider,
    user,
)

HI = user("Hi")
HAIKU = ANTHROPIC.using("claude-haiku-4-5")
LLAMA = BEDROCK.using("meta.llama3-70b-instruct-v1:0")
TOOLS = {"tools": [WEATHER]}
NEWEST_VERSION = {"extra_headers": {"anthropic-version": "2026-10-21"}}


def build(place, request, **options):
    return place.provider(unsupported="drop", **options).build(request)


def parsed(**fields):
    return parse_request("openai-chat", {"messages": [{"role": "user", "content": "Hi"}], **fields})


@pytest.mark.parametrize(
    ("place", "settings", "changes"),
    [
        (ANTHROPIC, {"temperature": 0.2, "seed": 1}, {"seed": None, "temperature": None}),
        (HAIKU, {"temperature": 0.2, "top_p": 0.5}, {"top_p": None}),
        (HAIKU, {"temperature": 1.5}, {"temperature": 1}),
        (HAIKU, {"top_k": 5, **NEWEST_VERSION}, {"top_k": None}),
        (HAIKU, {"max_tokens": 100_000}, {"max_tokens": 64_000}),
        (HAIKU, {**TOOLS, "thinking": "on", "tool_choice": "required"}, {"tool_choice": None}),
        (
            ANTHROPIC.using("claude-opus-4-6"),
            {**TOOLS, "thinking": 2000, "tool_choice": "required"},
            {"tool_choice": None},
        ),
        (ANTHROPIC.using("claude-opus-5-6"), {"thinking": "off"}, {"thinking": "low"}),
        (GEMINI.using("gemini-2.5-pro"), {"thinking": "off"}, {"thinking": "minimal"}),
        (GEMINI, {**TOOLS, "parallel_tool_calls": False}, {"parallel_tool_calls": None}),
        (CHAT.using("gpt-4o"), {"thinking": "high"}, {"thinking": None}),
        (CHAT.using("gpt-6-sol"), {**TOOLS, "temperature": 0.2}, {"thinking": "off"}),
        (CHAT.using("gpt-6-luna"), {"stop": "END"}, {"stop": None}),
        (CHAT, {"stop": list("abcdef")}, {"stop": list("abcd")}),
        (RESPONSES, {"stop": "END", "max_tokens": 1}, {"max_tokens": 16, "stop": None}),
        (OLLAMA, {**TOOLS, "tool_choice": ForceTool("weather")}, {"tool_choice": None}),
        (MOONSHOT, {"top_p": 0.5}, {"top_p": None}),
        (
            LLAMA,
            {**TOOLS, "messages": [HI, assistant(call())], "tool_choice": "none"},
            {"tool_choice": None},
        ),
    ],
)
def test_the_request_is_what_the_caller_could_have_asked_for(place, settings, changes):
    request = Request(**{"messages": [HI], **settings})
    http = build(place, request)
    assert http.body == place.provider().build(attrs.evolve(request, **changes)).body
    assert http.dropped == tuple(changes)


@pytest.mark.parametrize("place", EACH_DIALECT, ids=repr)
def test_a_request_that_fits_drops_nothing(place):
    request = Request(messages=[HI], temperature=1, max_tokens=100, **TOOLS)
    assert build(place, request) == place.provider().build(request)
    assert build(place, request).dropped == ()


@pytest.mark.parametrize(
    ("place", "request_", "complaint"),
    [
        (DEEPSEEK, Request(messages=[HI], output=SCHEMA), "a JSON schema"),
        (DEEPSEEK, Request(messages=[user(PDF)]), "document"),
        (ANTHROPIC, Request(messages=[HI, assistant("Well")]), "ends on an assistant turn"),
        (CHAT, Request(messages=[HI], tools=[VendorTool("anthropic", {})]), "anthropic tool"),
        (CHAT, Request(messages=[HI], tools=[Tool("fs.read")]), "a tool named"),
        (CHAT.using("gpt-6-astra"), Request(messages=[HI], **TOOLS), "tools while it thinks"),
        (ANTHROPIC, parsed(functions=[{"name": "f"}], n=2), "the request's functions$"),
        (ANTHROPIC, parsed(guided_json=SCHEMA), "guided_json"),
        (ANTHROPIC, parsed(web_search_options={"a": 1}), "web_search_options"),
    ],
)
def test_tools_messages_and_schemas_are_never_dropped(place, request_, complaint):
    with pytest.raises(RequestError, match=complaint):
        build(place, request_)


def test_a_parsed_requests_other_fields_are_dropped_by_name():
    http = build(ANTHROPIC, parsed(logprobs=True, n=2, user="someone"))
    assert (http.dropped, http.body) == (("logprobs", "n"), build(ANTHROPIC, parsed()).body)


def test_a_parsed_thinking_switch_goes_with_the_setting():
    http = build(MOONSHOT, parsed(thinking={"type": "disabled"}))
    assert (http.dropped, http.body) == (
        ("thinking",),
        build(MOONSHOT, parsed(reasoning_effort="low")).body,
    )


def test_the_list_survives_a_signer_that_makes_a_new_request():
    def sign(http):
        return HTTPRequest(http.method, http.url, {"x-signed": "yes"}, http.body)

    http = build(BEDROCK, Request(messages=[HI], seed=1), signer=sign)
    assert (http.dropped, http.headers) == (("seed",), {"x-signed": "yes"})


def test_a_config_can_ask_for_it():
    router = Router([{"name": "local", "type": "ollama", "unsupported": "drop"}], env={})
    request = Request(messages=[HI], tool_choice="required", **TOOLS)
    assert router.route("local/qwen3").build(request).dropped == ("tool_choice",)


@pytest.mark.parametrize("value", ["ignore", "", True, ["drop"]])
def test_any_other_policy_is_an_error(value):
    with pytest.raises(RequestError, match="use 'error' or 'drop'"):
        provider("ollama", unsupported=value, env={})
