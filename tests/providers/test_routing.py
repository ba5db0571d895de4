"""Requests for real URLs are built here, to read their URLs and headers, and are never sent."""

import json

import pytest

from tests.support.building import ANTHROPIC, KEY, URL
from tokenwire import (
    Call,
    Message,
    Origin,
    Quirks,
    Reasoning,
    Request,
    RequestError,
    Router,
    Text,
    Vendor,
    provider,
    register_vendor,
    user,
)
from tokenwire.providers import vendors

HI = Request(model="m", messages=[user("Hi")])
CHAT = "/chat/completions"
VENDORS = {
    "openai": ("OPENAI_API_KEY", "https://api.openai.com/v1/responses"),
    "openai-chat": ("OPENAI_API_KEY", f"https://api.openai.com/v1{CHAT}"),
    "anthropic": ("ANTHROPIC_API_KEY", "https://api.anthropic.com/v1/messages"),
    "Claude": ("ANTHROPIC_AUTH_TOKEN", "https://api.anthropic.com/v1/messages"),
    "gemini": (
        "GEMINI_API_KEY",
        "https://generativelanguage.googleapis.com/v1beta/models/m:generateContent",
    ),
    "bedrock": (
        "AWS_BEARER_TOKEN_BEDROCK",
        "https://bedrock-runtime.eu-west-1.amazonaws.com/model/m/converse",
    ),
    "ollama": ("OLLAMA_API_KEY", "http://127.0.0.1:11434/api/chat"),
    "llamacpp": ("LLAMA_API_KEY", f"http://127.0.0.1:8080/v1{CHAT}"),
    "deepseek": ("DEEPSEEK_API_KEY", f"https://api.deepseek.com{CHAT}"),
    "moonshot": ("MOONSHOT_API_KEY", f"https://api.moonshot.ai/v1{CHAT}"),
    "openrouter": ("OPENROUTER_API_KEY", f"https://openrouter.ai/api/v1{CHAT}"),
    "groq": ("GROQ_API_KEY", f"https://api.groq.com/openai/v1{CHAT}"),
    "xai": ("XAI_API_KEY", f"https://api.x.ai/v1{CHAT}"),
    "mistral": ("MISTRAL_API_KEY", f"https://api.mistral.ai/v1{CHAT}"),
    "cerebras": ("CEREBRAS_API_KEY", f"https://api.cerebras.ai/v1{CHAT}"),
    "together": ("TOGETHER_API_KEY", f"https://api.together.xyz/v1{CHAT}"),
    "fireworks": ("FIREWORKS_API_KEY", f"https://api.fireworks.ai/inference/v1{CHAT}"),
    "zai": ("ZAI_API_KEY", f"https://api.z.ai/api/paas/v4{CHAT}"),
    "alibaba": (
        "DASHSCOPE_API_KEY",
        f"https://dashscope-intl.aliyuncs.com/compatible-mode/v1{CHAT}",
    ),
}
EVERY_SECRET = dict.fromkeys(
    [
        *(variable for variable, _ in VENDORS.values()),
        *("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN", "VLLM_API_KEY", "GOOGLE_API_KEY"),
        *("OPENAI_ORG_ID", "OPENAI_PROJECT_ID"),
    ],
    KEY,
)


def build(name, env=None, **options):
    return provider(name, env=env or {}, **options).build(HI, stream=False)


def has_key(http):
    return KEY in "".join([http.url, *http.headers.values()])


@pytest.mark.parametrize("name", VENDORS)
def test_a_vendor_has_its_url_and_key_variable(name):
    variable, url = VENDORS[name]
    http = build(name, {variable: f"{KEY}\n", "AWS_REGION": "eu-west-1"})
    assert http.url == url and has_key(http)


@pytest.mark.parametrize("name", [*vendors.vendor_names(), "my-server"])
def test_nothing_from_the_environment_goes_to_another_url(name):
    assert not has_key(build(name, EVERY_SECRET, base_url=URL))


@pytest.mark.parametrize(
    "url",
    [
        "http://api.openai.com/v1",
        "https://api.openai.com.example/v1",
        "https://api.openai.com:8443/v1",
        "https://api.openai.com/v1/../other",
        "https://api.deepseek.com",
    ],
)
def test_nor_to_a_url_that_only_looks_like_the_vendors(url):
    assert not has_key(build("openai", EVERY_SECRET, base_url=url))


@pytest.mark.parametrize(
    ("name", "variable"),
    [
        ("openai", "OPENAI_BASE_URL"),
        ("anthropic", "ANTHROPIC_BASE_URL"),
        ("azure", "AZURE_OPENAI_ENDPOINT"),
        ("gemini", "GOOGLE_GEMINI_BASE_URL"),
        ("bedrock", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME"),
        ("ollama", "OLLAMA_HOST"),
        ("vllm", "VLLM_BASE_URL"),
    ],
)
def test_a_key_goes_to_its_vendors_own_url_variable(name, variable):
    env = {**EVERY_SECRET, variable: URL}
    for http in (build(name, env), build(name, env, base_url=f"{URL}/")):
        assert http.url.startswith(URL) and has_key(http)
    assert not has_key(build(name, env, base_url="http://127.0.0.1:10"))
    assert not build("groq", env).url.startswith(URL)


def test_no_vendor_takes_anothers_key():
    with pytest.raises(RequestError, match="deepseek needs a credential: set DEEPSEEK_API_KEY"):
        build("deepseek", {"OPENAI_API_KEY": KEY})


def test_which_credential_wins():
    env = {"GOOGLE_API_KEY": "google", "GEMINI_API_KEY": "gemini"}
    assert build("gemini", env).headers["x-goog-api-key"] == "google"
    assert build("gemini", env, api_key="given").headers["x-goog-api-key"] == "given"
    headers = build("claude", {"ANTHROPIC_API_KEY": "key", "ANTHROPIC_AUTH_TOKEN": "t"}).headers
    assert headers["x-api-key"] == "key" and "authorization" not in headers


def test_the_environment_is_the_default(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", URL)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert has_key(provider("openai").build(HI))


@pytest.mark.parametrize(
    ("host", "base"),
    [
        ("localhost", "http://localhost:11434"),
        ("localhost:9", "http://localhost:9"),
        (":9", "http://127.0.0.1:9"),
        ("[::1]/ollama", "http://[::1]:11434/ollama"),
        ("https://localhost", "https://localhost"),
    ],
)
def test_ollama_host(host, base):
    assert build("ollama", {"OLLAMA_HOST": host}).url == f"{base}/api/chat"


@pytest.mark.parametrize(
    ("region", "host"),
    [
        (None, "aiplatform.googleapis.com"),
        ("global", "aiplatform.googleapis.com"),
        ("eu", "aiplatform.eu.rep.googleapis.com"),
        ("us-east5", "us-east5-aiplatform.googleapis.com"),
    ],
)
def test_vertex(region, host):
    path = f"projects/p/locations/{region or 'global'}/publishers/google/models/m:generateContent"
    assert build("vertex", project="p", region=region, token=KEY).url == f"https://{host}/v1/{path}"


@pytest.mark.parametrize("model", ["anthropic/claude-x", "google/gemini-x", "meta/llama-x"])
@pytest.mark.parametrize("dialect", [None, "anthropic"])
def test_vertex_refuses_a_model_that_names_its_publisher(model, dialect):
    made = provider(f"vertex/{model}", dialect=dialect, project="p", token=KEY, env={})
    with pytest.raises(RequestError, match="names a publisher"):
        made.build(Request(messages=HI.messages))


def test_a_string_names_a_provider_and_a_model():
    made = provider("openrouter/meta/llama:free", env={})
    assert (made.name, made.model) == ("openrouter", "meta/llama:free")


def test_a_config_mapping():
    config = {"name": "box", "type": "ollama", "model": "qwen3", "base_url": URL}
    made = provider(config | {"api_key": None, "context_window": 4096}, env={})
    body = json.loads(made.build(Request(messages=HI.messages)).body)
    assert (made.name, body["model"], body["options"]) == ("box", "qwen3", {"num_ctx": 4096})


@pytest.mark.parametrize(("kind", "path"), [("anything", CHAT), ("openai-chat", CHAT)])
def test_an_unknown_type_with_a_url_is_openai_compatible(kind, path):
    assert build({"type": kind, "base_url": URL}).url == URL + path


@pytest.mark.parametrize(
    ("name", "options", "complaint"),
    [
        ("nobody", {}, "unknown provider 'nobody'.* anthropic, azure,"),
        ({}, {"base_url": URL}, "unknown provider ''"),
        ({"name": "openai", "apikey": KEY}, {}, "no setting 'apikey'"),
        ("openai", {"dialect": "morse"}, "unknown dialect 'morse'"),
        ("ollama", {"context_window": "4096"}, "context_window must be of type int"),
        ("openai", {"base_url": 9}, "base_url must be of type str"),
        ("openai", {"models": ["gpt-5"]}, "model= names a model"),
        ("azure", {}, "needs a base_url"),
        ("bedrock", {}, "needs a region or a base_url"),
        ("bedrock", {"region": "example.com/"}, "is not a region"),
        ("vertex", {"token": KEY}, "needs project="),
        ("vertex", {"project": "../other"}, "is not a project id"),
        ("vertex", {"project": "p"}, "pass token="),
        ("openai", {"base_url": f"http://me:{KEY}@127.0.0.1"}, "may not hold credentials"),
        *[
            ("openai", {"base_url": f"{url}?key={KEY}"}, "http:// or https:// URL")
            for url in ("127.0.0.1", "file:///a", f"{URL}/\r\n", f"{URL}/#", f"{URL}x", "http://[")
        ],
    ],
)
def test_a_bad_setting_is_refused_without_showing_a_key(name, options, complaint):
    with pytest.raises(RequestError, match=complaint) as raised:
        build(name, **options)
    assert KEY not in str(raised.value)


def test_a_registered_vendor(monkeypatch):
    monkeypatch.setattr(vendors, "_vendors", dict(vendors._vendors))
    register_vendor(Vendor("Acme", URL, ("ACME_KEY",), quirks=Quirks(asks_for_usage=False)), "ac")
    http = provider("ac", env={"ACME_KEY": KEY}).build(HI)
    assert has_key(http) and b"stream_options" not in http.body


def test_a_router():
    box = {"name": "box", "type": "ollama", "model": "qwen3", "base_url": URL}
    router = Router([box], env={"GROQ_API_KEY": KEY})
    assert [router.route(name).model for name in ("box", "box/a/b")] == ["qwen3", "a/b"]
    assert has_key(router.route("groq/m").build(HI))
    with pytest.raises(RequestError, match="'vendor/model' with one of box, alibaba"):
        router.route("nobody/m")
    with pytest.raises(RequestError, match="two providers are named 'box'"):
        Router([box, box], env={})


def sees_signature(place, origin):
    reply = Message(blocks=(Reasoning("hm", "SIGNED"), Text("Hello")), origin=origin)
    return (
        b"SIGNED" in place.build(Request(model="m", messages=[user("Hi"), reply, user("So?")])).body
    )


def test_a_server_with_its_own_name_and_url_signs_for_itself():
    other = provider({"name": "kimi-a", "type": "anthropic", "base_url": URL}, env={})
    call = Call(other, HI)
    call.next_action(0)
    call.response(200, {}, 0)
    theirs = call.partial.origin
    assert theirs == Origin("anthropic", "kimi-a")
    assert sees_signature(other, theirs)
    assert not sees_signature(ANTHROPIC.provider(), theirs)
    assert not sees_signature(other, Origin("anthropic", "anthropic"))


@pytest.mark.parametrize("made_by", [None, "anthropic", "claude"])
@pytest.mark.parametrize(
    "config",
    [
        {"name": "anthropic", "base_url": URL},
        {"name": "claude", "base_url": URL},
        {"type": "anthropic", "base_url": URL},
        {"name": "work", "type": "anthropic"},
    ],
)
def test_a_vendor_is_itself_by_any_name(config, made_by):
    assert sees_signature(provider(config, api_key=KEY, env={}), Origin("anthropic", made_by))
