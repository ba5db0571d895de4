import copy
import json

import attrs
import pytest
from hypothesis import given, settings, strategies as st

from tests.support.building import (
    ANTHROPIC,
    BEDROCK,
    CHAT,
    EACH_DIALECT,
    EVERYWHERE,
    GEMINI,
    OLLAMA,
    RESPONSES,
    WEATHER,
    Place,
    call,
    objects,
)
from tests.support.building.agents import AGENT_BODIES
from tests.support.building.meaning import meaning
from tests.support.building.rules import check_rules
from tests.support.corpus import cases
from tokenwire import (
    ForceTool,
    Image,
    Origin,
    Reasoning,
    Request,
    RequestError,
    Text,
    ToolCall,
    from_json,
    parse_request,
    to_json,
    tool_result,
    user,
)
from tokenwire.dialects import registry
from tokenwire.dialects.dialect import Dialect

PARSED = EACH_DIALECT
PNG = Image.from_bytes(b"\x89PNG\r\n\x1a\n", "image/png")  # Ollama sends no media type
ACCEPTED = [
    case
    for case in cases("openai-chat", "anthropic")
    if case.about["status"] == 200 and case.about.get("request")
]


def rich_body(place):
    reply = place.reply(Reasoning("hm", "sig"), Text("Looking"), call())
    return place.body(
        user("Weather?", PNG),
        reply,
        tool_result("a", "Rain"),
        system="Be brief",
        tools=[WEATHER],
        tool_choice=None if place in (OLLAMA, BEDROCK) else ForceTool("weather"),
        output={"type": "object"},
        thinking="high",
        max_tokens=2000,
        stop=None if place == RESPONSES else "END",
        cache="long",
    )


def test_the_cases_have_requests():
    assert {case.dialect for case in ACCEPTED} == {"openai-chat", "anthropic"}


@pytest.mark.parametrize("case", ACCEPTED, ids=repr)
def test_an_accepted_request_survives_parse_then_build(case):
    sent, vendor = case.about["request"], case.about["vendor"]
    request = parse_request(case.dialect, json.dumps(sent), provider=vendor)
    built = Place(vendor, case.dialect, "some-model").send(request, stream=request.streamed)
    assert meaning(case.dialect, built) == meaning(case.dialect, sent)
    in_url = vendor == "vertex" and case.dialect == "anthropic"
    assert built.get("model") == (None if in_url else sent.get("model", "some-model"))
    assert built["stream"] == sent.get("stream", False)


@pytest.mark.parametrize("place", PARSED, ids=repr)
def test_a_built_body_comes_back_the_same(place):
    body = rich_body(place)
    before = copy.deepcopy(body)
    assert place.send(parse_request(place.dialect, body)) == body == before


@pytest.mark.parametrize("place", PARSED, ids=repr)
@pytest.mark.parametrize("target", EVERYWHERE, ids=repr)
def test_a_parsed_history_goes_to_any_target(place, target):
    request = parse_request(place.dialect, rich_body(place))
    body = target.body(*request.messages, system=request.system, tools=request.tools)
    check_rules(target, body)
    text = json.dumps(body)
    assert all(word in text for word in ("Be brief", "Weather?", PNG.data, "Oslo", "Rain"))
    # Ollama and Cohere have no signatures, and Claude takes its own on any host.
    is_signed = place.dialect not in ("ollama", "cohere")
    is_makers = is_signed and (target == place or (place, target) == (ANTHROPIC, BEDROCK))
    assert ('"sig"' in text) == is_makers


@pytest.mark.parametrize("form", [str, str.encode, lambda text: memoryview(text.encode())])
def test_a_body_may_be_text_or_bytes(form):
    request = parse_request("anthropic", form('\ufeff{"messages":[{"role":"user","content":"é"}]}'))
    assert request.messages[0].parts == (Text("é"),)


@pytest.mark.parametrize("half", ["\ud800", "\\ud800"])
def test_a_lone_surrogate_becomes_the_replacement_character(half):
    request = parse_request("openai-chat", f'{{"messages":[{{"role":"user","content":"{half}"}}]}}')
    assert request.messages[0].parts == (Text("\ufffd"),)


def test_the_provider_may_be_an_alias():
    request = parse_request("anthropic", {"messages": []}, provider="claude")
    assert request.origin == Origin("anthropic", "anthropic")


@pytest.mark.parametrize("place", [CHAT, ANTHROPIC, OLLAMA, BEDROCK], ids=repr)
@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        (b"{", "not valid JSON"),
        (b"\xff", "not valid JSON"),
        pytest.param(b"[" * 100_000, "nested", id="deep"),
        (None, "body must be an object"),
        (7, "body must be an object"),
        ([{"role": "user", "content": "Hi"}], '"messages"'),
        ({}, "lacks 'messages'"),
        ({"messages": [{"content": "Hi"}]}, r"body.messages\[0\] lacks 'role'"),
        ({"messages": [{"role": "\ud800"}]}, r"body.messages\[0\].role is wrong"),
        ({"messages": [{"role": "user", "content": 7}]}, r"body.messages\[0\].content is wrong"),
    ],
)
def test_a_bad_body_is_refused_with_the_place(place, body, complaint):
    with pytest.raises(RequestError, match=complaint):
        parse_request(place.dialect, body)


def test_a_dialect_with_no_parser_says_so(monkeypatch):
    monkeypatch.setitem(registry._dialects, "mute", Dialect("mute", reader=""))
    with pytest.raises(RequestError, match="mute dialect has no parser"):
        parse_request("mute", {})


WORDS = st.sampled_from(
    """role content type text user assistant tool system function tool_calls tool_call_id id name
    arguments input image image_url url source data base64 file file_data document thinking enabled
    signature tool_use tool_result tool_use_id cache_control reasoning_details custom messages tools
    functionCall functionResponse function_call_output item_reference namespace additional_tools
    parts model reasoning summary inline toolUse toolResult cachePoint json nullable enum ref items
    images anthropic_beta context_management edits format thinkingBudget phase caller call_id
    refusal extra_content field fields citations budget_tokens effort top_k \ud800""".split()
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.just(10**400) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=8,
)


def parse_and_build(place, body):
    try:
        request = parse_request(place.dialect, body)
    except RequestError:
        return
    assert isinstance(request, Request)
    plain = attrs.evolve(request, model=None, tool_choice=None, output=None, stop=())
    for target in EVERYWHERE:
        try:
            target.send(plain, unsupported="drop")
        except RequestError:
            continue


@given(st.sampled_from(PARSED), JSON | st.binary())
def test_arbitrary_input_raises_only_request_errors(place, body):
    parse_and_build(place, body)


@settings(max_examples=max(settings().max_examples, 400))
@given(st.sampled_from(PARSED), st.data())
def test_a_damaged_body_raises_only_request_errors(place, data):
    body = rich_body(place)
    if data.draw(st.booleans()):
        body = copy.deepcopy(AGENT_BODIES.get(place.dialect, body))
    for _ in range(data.draw(st.integers(1, 2))):
        holders = list(objects(body))
        holder = holders[data.draw(st.integers(0, len(holders) - 1))]
        holder[data.draw(st.sampled_from([*holder, "type"]) | WORDS)] = data.draw(JSON)
    parse_and_build(place, body)


def test_an_unknown_dialect_is_a_request_error():
    with pytest.raises(RequestError, match="unknown dialect 'openai'"):
        parse_request("openai", {"messages": []})


KEYS = st.sampled_from(
    """id field fields inline namespace custom_tool_call additional_tools type summary content phase
    caller format guardContent response""".split()
)


@given(st.dictionaries(KEYS, JSON, min_size=1, max_size=3), st.booleans())
def test_any_json_in_extra_raises_only_request_errors(extra, redacted):
    blocks = Reasoning("hm", "sig", redacted), Text("Looking"), ToolCall("a", "weather", {})
    for target in EVERYWHERE:
        reply = target.reply(*[attrs.evolve(block, extra=extra) for block in blocks], extra=extra)
        result = attrs.evolve(tool_result("a", "Rain"), extra=extra)
        try:
            target.body(user("Hi"), reply, result, tools=[attrs.evolve(WEATHER, extra=extra)])
        except RequestError as error:
            assert "extra" in str(error)


@pytest.mark.parametrize(
    ("dialect", "path", "model", "streamed"),
    [
        ("gemini", "/v1beta/models/gemini-3:generateContent?key=a/b:c", "gemini-3", False),
        ("gemini", "/v1beta/models/ollama/qwen3:8b:streamGenerateContent", "ollama/qwen3:8b", True),
        ("gemini", "/v1/projects/p/publishers/google/models/a%20b:generateContent", "a b", False),
        ("gemini", "/v1beta/tunedModels/mine:generateContent", "tunedModels/mine", False),
        ("bedrock", "/model/arn%3Aaws%3A1%2Fus.m%3A0/converse-stream", "arn:aws:1/us.m:0", True),
        ("bedrock", "/model/m/converse", "m", False),
        ("anthropic", "/model/us.claude%3A0/invoke-with-response-stream", "us.claude:0", True),
        ("anthropic", "/model/claude/invoke", "claude", False),
        ("anthropic", "/v1/publishers/anthropic/models/claude@1:rawPredict", "claude@1", False),
        ("anthropic", "/v1/messages?beta=true", None, False),
        ("ollama", "/api/chat", None, True),
    ],
)
def test_the_path_may_name_the_model_and_ask_for_a_stream(dialect, path, model, streamed):
    body = {"contents": []} if dialect == "gemini" else {"messages": []}
    request = parse_request(dialect, body, path=path)
    assert (request.model, request.streamed) == (model, streamed)


def test_a_path_past_the_limit_is_refused():
    with pytest.raises(RequestError, match="path is longer than 4,096"):
        parse_request("gemini", {"contents": []}, path="/models/" * 1000)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"stream": True}, False),
        ({"stream": True, "stream_options": {"include_usage": True}}, True),
        ({}, True),
    ],
)
def test_only_a_chat_stream_may_go_without_usage(fields, expected):
    assert parse_request("openai-chat", {"messages": [], **fields}).streams_usage is expected
    assert parse_request("ollama", {"messages": [], **fields}).streams_usage is True


HELLO = {"max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}]}
HEADERS = [("Anthropic-Beta", "one, two"), ("anthropic-beta", "three"), ("x-api-key", "secret")]


@pytest.mark.parametrize(
    ("place", "where"),
    [
        (ANTHROPIC, "header"),
        (Place("vertex", "anthropic", "claude-opus-4-8"), "header"),
        (Place("azure", "anthropic", "claude-opus-4-8"), "header"),
        (Place("bedrock", "anthropic", BEDROCK.model), "body"),
        (BEDROCK, "body"),
        (BEDROCK.using("us.amazon.nova-pro-v1:0"), None),
        (Place("deepseek", "anthropic", "deepseek-v4-pro"), None),
        (Place("llamacpp", "anthropic", "claude-opus-4-8"), None),
        (GEMINI, None),
    ],
    ids=repr,
)
def test_betas_reach_only_the_hosts_of_claude(place, where):
    body = HELLO | {"anthropic_version": "bedrock-2023-05-31", "anthropic_beta": ["four", "one"]}
    http = place.provider().build(parse_request("anthropic", body, headers=HEADERS))
    in_body = [
        found["anthropic_beta"]
        for found in objects(json.loads(http.body))
        if "anthropic_beta" in found
    ]
    names = ["one", "two", "three", "four"]
    assert http.headers.get("anthropic-beta") == (",".join(names) if where == "header" else None)
    assert in_body == ([names] if where == "body" else [])


def test_a_clients_betas_join_the_providers_own():
    request = parse_request("anthropic", HELLO, headers={"anthropic-beta": "one,mine"})
    http = ANTHROPIC.provider(headers={"anthropic-beta": "mine"}).build(request)
    assert http.headers["anthropic-beta"] == "mine,one"


def test_no_other_header_is_kept():
    request = parse_request("anthropic", HELLO, path="/v1/messages?key=secret", headers=HEADERS)
    assert request.vendor_headers == {"anthropic-beta": "one, two, three"}
    assert "secret" not in json.dumps(to_json(request))
    assert from_json(to_json(request)) == request
    assert parse_request("openai-chat", HELLO, headers=HEADERS).vendor_headers is None


def test_a_beta_cannot_start_another_header():
    with pytest.raises(RequestError, match="anthropic-beta header must be printable"):
        parse_request("anthropic", HELLO | {"anthropic_beta": ["one\r\nx-api-key: other"]})
