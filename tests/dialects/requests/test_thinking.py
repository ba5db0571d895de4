import pytest

from tests.support.building import (
    ANTHROPIC,
    BEDROCK,
    CHAT,
    DEEPSEEK,
    EACH_DIALECT,
    GEMINI,
    GENERIC,
    MOONSHOT,
    OLLAMA,
    OPENROUTER,
    RESPONSES,
    Place,
)
from tests.support.building.sdk_types import check_types
from tokenwire import ModelRules, Request, RequestError, user

ADAPTIVE = {"type": "adaptive", "display": "summarized"}
ON, OFF = {"type": "enabled"}, {"type": "disabled"}
LLAMACPP = Place("llamacpp", "openai-chat", "qwen3")


def budget(tokens):
    return {"type": "enabled", "budget_tokens": tokens}


def added_by(place, thinking):
    plain = place.body()
    return {k: v for k, v in place.body(thinking=thinking).items() if plain.get(k) != v}


@pytest.mark.parametrize(
    ("model", "asked", "thinking", "effort"),
    [
        ("claude-haiku-4-5-20251001", "high", budget(16384), None),
        ("claude-haiku-4-5", "on", budget(8192), None),
        ("claude-sonnet-4-20250514", 10, budget(1024), None),
        ("claude-opus-4-1-20250805", "max", budget(31000), None),
        ("claude-3-7-sonnet-latest", "off", OFF, None),
        ("claude-3-5-haiku-latest", "off", None, None),
        ("claude-sonnet-4-6", 5000, budget(5000), None),
        ("claude-sonnet-4-6", "xhigh", ADAPTIVE, "high"),
        ("claude-opus-4-7", 5000, ADAPTIVE, "medium"),
        ("claude-opus-4-8", "minimal", ADAPTIVE, "low"),
        ("claude-opus-4-8", "on", ADAPTIVE, None),
        ("claude-opus-4-8", None, None, None),
        ("claude-opus-5-20260801", "off", OFF, None),
        ("claude-haiku-5-5", "off", OFF, None),
        ("claude-sonnet-5-5", "off", {"type": "between_tools"}, None),
        ("claude-not-yet-made-9", "max", ADAPTIVE, "max"),
        ("a-gateways-alias", 100_000, ADAPTIVE, "max"),
    ],
)
def test_claude(model, asked, thinking, effort):
    body = ANTHROPIC.using(model).body(thinking=asked)
    assert (body.get("thinking"), body.get("output_config", {}).get("effort")) == (thinking, effort)
    body = BEDROCK.using(f"us.anthropic.{model}-v1:0").body(thinking=asked)
    if "claude" in model:
        fields = body.get("additionalModelRequestFields", {})
        assert fields.get("thinking") == thinking
        assert fields.get("output_config", {}).get("effort") == effort
        assert "outputConfig" not in body


@pytest.mark.parametrize(
    ("thinking", "max_tokens", "sent"),
    [
        (None, None, 16384),
        ("high", None, 32768),
        ("high", 1000, 17384),
        ("high", 16385, 32769),
        ("high", 20_000, 20_000),
        (2000, 2000, 4000),
        (2000, 2001, 2001),
        ("max", None, 64_000),
        (10**6, 5000, 64_000),
    ],
)
def test_max_tokens_leaves_room_after_a_budget(thinking, max_tokens, sent):
    body = ANTHROPIC.using("claude-haiku-4-5").body(thinking=thinking, max_tokens=max_tokens)
    assert body.get("thinking", budget(0))["budget_tokens"] < body["max_tokens"] == sent


@pytest.mark.parametrize(
    ("model", "asked", "effort"),
    [
        ("o3", "minimal", "low"),
        ("gpt-5-mini", "minimal", "minimal"),
        ("gpt-5-mini", "max", "high"),
        ("gpt-5-pro", "low", "high"),
        ("gpt-5.2", "off", "none"),
        ("gpt-5.2", "on", "medium"),
        ("gpt-5.2", 20_000, "xhigh"),
        ("gpt-5.2-pro", "low", "medium"),
        ("gpt-5.3-chat-latest", "high", "medium"),
        ("gpt-6-sol", "off", "none"),
        ("gpt-4.1", "off", None),
        ("gpt-9", "minimal", "low"),
    ],
)
def test_openai(model, asked, effort):
    assert CHAT.using(model).body(thinking=asked).get("reasoning_effort") == effort
    assert RESPONSES.using(model).body(thinking=asked).get("reasoning", {}).get("effort") == effort


def test_openai_takes_max_only_through_responses():
    assert CHAT.using("gpt-6-sol").body(thinking="max")["reasoning_effort"] == "xhigh"
    assert RESPONSES.using("gpt-6-sol").body(thinking="max")["reasoning"]["effort"] == "max"


@pytest.mark.parametrize(
    ("model", "asked", "config"),
    [
        ("gemini-2.5-flash", "off", {"thinkingBudget": 0}),
        ("gemini-2.5-flash", "max", {"thinkingBudget": 24576}),
        ("gemini-2.5-pro", 1, {"thinkingBudget": 128}),
        ("gemini-3-flash-preview", "minimal", {"thinkingLevel": "MINIMAL"}),
        ("gemini-3-pro-preview", "medium", {"thinkingLevel": "HIGH"}),
        ("gemini-3.8-flash", "minimal", {"thinkingLevel": "LOW"}),
        ("gemini-4-neon", "max", {"thinkingLevel": "XHIGH"}),
        ("gemini-9", 4000, {"thinkingLevel": "MEDIUM"}),
        ("gemini-9", "on", {}),
    ],
)
def test_gemini(model, asked, config):
    shown = {} if asked == "off" else {"includeThoughts": True}
    body = GEMINI.using(model).body(thinking=asked)
    assert body["generationConfig"]["thinkingConfig"] == config | shown


@pytest.mark.parametrize(
    ("place", "asked", "fields"),
    [
        (DEEPSEEK, "off", {"thinking": OFF}),
        (DEEPSEEK, "medium", {"thinking": ON, "reasoning_effort": "high"}),
        (DEEPSEEK, "xhigh", {"thinking": ON, "reasoning_effort": "high"}),
        (DEEPSEEK, "max", {"thinking": ON, "reasoning_effort": "max"}),
        (MOONSHOT, "low", {"reasoning_effort": "low"}),
        (MOONSHOT.using("kimi-k2.7-code"), "high", {}),
        (MOONSHOT.using("kimi-k2.6"), "high", {"thinking": ON}),
        (MOONSHOT.using("kimi-k2.6"), "off", {"thinking": OFF}),
        (OLLAMA, "high", {"think": True}),
        (OLLAMA, "off", {"think": False}),
        (OLLAMA.using("gpt-oss:20b"), "max", {"think": "high"}),
        (OPENROUTER, "low", {"reasoning": {"effort": "low"}}),
        (OPENROUTER, 3000, {"reasoning": {"max_tokens": 3000}}),
        (OPENROUTER, "off", {"reasoning": {"enabled": False}}),
        (LLAMACPP, "off", {"chat_template_kwargs": {"enable_thinking": False}}),
        (
            LLAMACPP.using("gpt-oss-20b"),
            "low",
            {"chat_template_kwargs": {"enable_thinking": True}, "reasoning_effort": "low"},
        ),
        (
            Place("alibaba", "openai-chat", "qwen3-max"),
            500,
            {"enable_thinking": True, "thinking_budget": 500},
        ),
        (
            Place("ollama", "anthropic", "qwen3"),
            "low",
            {"thinking": budget(2048), "max_tokens": 18432},
        ),
        (GENERIC, "high", {"reasoning_effort": "high"}),
    ],
)
def test_other_vendors(place, asked, fields):
    assert added_by(place, asked) == fields


@pytest.mark.parametrize(
    "place",
    [
        *map(ANTHROPIC.using, ["claude-fable-5", "claude-opus-5-5", "claude-not-yet-made-9"]),
        *map(RESPONSES.using, ["o3", "gpt-5", "gpt-6-astra", "gpt-6.2-sol", "gpt-9"]),
        *map(GEMINI.using, ["gemini-2.5-pro", "gemini-9"]),
        BEDROCK.using("us.deepseek.r1-v1:0"),
        MOONSHOT,
    ],
    ids=lambda place: place.model,
)
def test_off_is_refused_where_it_cannot_be_had(place):
    with pytest.raises(RequestError, match="cannot turn thinking off"):
        place.body(thinking="off")


@pytest.mark.parametrize("place", [CHAT.using("gpt-4o"), GEMINI.using("gemini-2.0-flash")])
def test_thinking_is_refused_by_a_model_that_has_none(place):
    with pytest.raises(RequestError, match="cannot think"):
        place.body(thinking="low")


@pytest.mark.parametrize("place", EACH_DIALECT, ids=repr)
@pytest.mark.parametrize("asked", ["on", "minimal", "low", "medium", "high", "xhigh", "max", 1])
def test_every_level_fits_the_sdk(place, asked):
    check_types(place.dialect, place.body(thinking=asked))


def test_a_callers_row_comes_before_the_table():
    row = ModelRules(pattern="Opus-4-8", efforts=(), budget=(2000, 3000))
    request = Request(messages=[user("Hi")], thinking="high")
    assert ANTHROPIC.send(request, models=[row])["thinking"] == budget(3000)
    assert ANTHROPIC.using("claude-opus-5").send(request, models=[row])["thinking"] == ADAPTIVE
