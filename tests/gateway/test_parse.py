import copy
import json

import attrs
import pytest
from hypothesis import given, settings, strategies as st

from tests.support.building import ANTHROPIC, CHAT, EVERYWHERE, PNG, WEATHER, Place, call, objects
from tests.support.building.meaning import meaning
from tests.support.building.rules import check_rules
from tests.support.corpus import cases
from tokenwire import (
    ForceTool,
    Origin,
    Reasoning,
    Request,
    RequestError,
    Text,
    parse_request,
    tool_result,
    user,
)
from tokenwire.dialects import registry
from tokenwire.dialects.dialect import Dialect

PARSED = [CHAT, ANTHROPIC]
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
        tool_choice=ForceTool("weather"),
        output={"type": "object"},
        thinking="high",
        max_tokens=2000,
        stop="END",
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
    assert ('"sig"' in text) == (target == place)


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


@pytest.mark.parametrize("place", PARSED, ids=repr)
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
        ({"messages": [], "max_tokens": "many"}, "body.max_tokens is wrong"),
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
            target.send(plain)
        except RequestError:
            continue


@given(st.sampled_from(PARSED), JSON | st.binary())
def test_arbitrary_input_raises_only_request_errors(place, body):
    parse_and_build(place, body)


@settings(max_examples=max(settings().max_examples, 400))
@given(st.sampled_from(PARSED), st.data())
def test_a_damaged_body_raises_only_request_errors(place, data):
    body = rich_body(place)
    for _ in range(data.draw(st.integers(1, 2))):
        holders = list(objects(body))
        holder = holders[data.draw(st.integers(0, len(holders) - 1))]
        holder[data.draw(st.sampled_from([*holder, "type"]) | WORDS)] = data.draw(JSON)
    parse_and_build(place, body)


def test_an_unknown_dialect_is_a_request_error():
    with pytest.raises(RequestError, match="unknown dialect 'openai'"):
        parse_request("openai", {"messages": []})
