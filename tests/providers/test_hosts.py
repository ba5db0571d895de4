"""Claude on the clouds, and the paths of dialects that are not a vendor's own."""

import base64
import json

import anthropic
import botocore.config
import botocore.exceptions
import botocore.session
import httpx2
import pytest

from tests.support.decoding import run
from tests.support.frames import ANTHROPIC, BEDROCK, aws_frame, dumps
from tokenwire import (
    Image,
    MalformedError,
    Message,
    Opaque,
    Origin,
    Reasoning,
    Request,
    RequestError,
    Text,
    Tool,
    ToolCall,
    TruncatedError,
    detect_dialect,
    from_json,
    provider,
    to_json,
    tool_result,
    user,
)
from tokenwire.drivers.blocking import Client
from tokenwire.testing import Cut, ErrorEvent, ErrorStatus, FakeProvider, Reply

HI = Request(messages=[user("Hi")], max_tokens=9)
KEY = "dummy-key"
REPLY = ANTHROPIC.reply(("text", ["H", "i"]), ("call", ['{"a":', "1}"]))
TURN = Message(blocks=(Reasoning("Hm", "c2ln"), Text("Look"), ToolCall("t1", "see", {"a": 1})))
SCHEMA = {"type": "object", "properties": {"a": {"type": "integer"}}}
FOUNDRY = "https://example.services.ai.azure.com"


def chunk(event):
    payload = dumps({"bytes": base64.b64encode(dumps(event)).decode(), "p": "ab"})
    return aws_frame(payload, event_type="chunk", message_type="event")


def test_claudes_events_in_the_aws_envelope():
    body = b"".join(map(chunk, REPLY))
    assert ANTHROPIC.read(body).events == ANTHROPIC.read(*REPLY).events
    assert detect_dialect(body[:90], final=False) == "anthropic"
    for end in range(0, len(body), 7):
        assert type(run("anthropic", body[:end]).error) is TruncatedError
    assert "in the anthropic dialect" in str(run("bedrock", body).error)


def test_failures_in_the_aws_envelope():
    assert ANTHROPIC.read(chunk(REPLY[0]), BEDROCK.failure()).error.kind == "overloaded"
    damaged = aws_frame(b'{"bytes":"!"}', event_type="chunk", message_type="event")
    assert type(ANTHROPIC.read(chunk(REPLY[0]), damaged).error) is MalformedError


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(
    ("name", "ours", "sdk", "theirs"),
    [
        (
            "bedrock/us.anthropic.claude-haiku-4-5-v1:0",
            {"dialect": "anthropic", "region": "eu-west-1", "api_key": KEY},
            "AnthropicBedrock",
            {"aws_region": "eu-west-1", "api_key": KEY},
        ),
        (
            "vertex/claude-haiku-4-5@20251001",
            {"region": "us-east5", "project": "p", "token": KEY},
            "AnthropicVertex",
            {"region": "us-east5", "project_id": "p", "access_token": KEY},
        ),
        (
            "azure/claude-haiku-4-5",
            {"base_url": FOUNDRY, "api_key": KEY},
            "AnthropicFoundry",
            {"resource": "example", "api_key": KEY},
        ),
    ],
)
def test_a_request_is_what_the_sdk_sends(name, ours, sdk, theirs, stream):
    sent = []
    transport = httpx2.MockTransport(lambda r: sent.append(r) or httpx2.Response(400))
    image = {
        "type": "image",
        "source": {"type": "base64", "media_type": "image/png", "data": "AA=="},
    }
    turn = [
        {"type": "thinking", "thinking": "Hm", "signature": "c2ln"},
        {"type": "text", "text": "Look"},
        {"type": "tool_use", "id": "t1", "name": "see", "input": {"a": 1}},
    ]
    result = {"type": "tool_result", "tool_use_id": "t1", "content": "A cat"}
    asked = {
        "max_tokens": 2000,
        "system": "Be brief",
        "thinking": {"type": "enabled", "budget_tokens": 1024},
        "tools": [{"name": "see", "input_schema": SCHEMA}],
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": "Hi"}, image]},
            {"role": "assistant", "content": turn},
            {"role": "user", "content": [result]},
        ],
    }
    with (
        getattr(anthropic, sdk)(http_client=httpx2.Client(transport=transport), **theirs) as client,
        pytest.raises(anthropic.BadRequestError),
    ):
        model = name.partition("/")[2]
        client.messages.create(model=model, stream=stream, **asked)
    target = provider(name, env={}, **ours)
    messages = [
        user("Hi", Image(data="AA==", media_type="image/png")),
        Message(blocks=TURN.blocks, origin=Origin("anthropic", target.owner)),
        tool_result("t1", "A cat"),
    ]
    tools = [Tool("see", "", SCHEMA)]
    request = Request(
        messages=messages, system="Be brief", tools=tools, max_tokens=2000, thinking=1024
    )
    built = target.build(request, stream=stream)
    body, expected = json.loads(built.body), json.loads(sent[0].content)
    # The SDK's version is the newest, which refuses all sampling settings.
    assert bool(body.pop("anthropic_version", None)) == bool(
        expected.pop("anthropic_version", None)
    )
    assert (built.url, body) == (str(sent[0].url), expected)
    assert all(
        sent[0].headers[key] == value for key, value in built.headers.items() if KEY in value
    )


def cloud_sdk(name, url):
    if name == "bedrock":
        return anthropic.AnthropicBedrock(base_url=url, aws_region="r", api_key=KEY, max_retries=0)
    return anthropic.AnthropicVertex(
        base_url=url, region="r", project_id="p", access_token=KEY, max_retries=0
    )


@pytest.mark.parametrize("name", ["bedrock", "vertex"])
def test_the_sdks_read_what_we_write(name):
    asked = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}]}
    script = [TURN, TURN, Reply(TURN, ErrorEvent(event=5)), ErrorStatus(429)]
    with FakeProvider("anthropic", script) as fake, cloud_sdk(name, fake.url) as client:
        with client.messages.stream(**asked) as stream:
            streamed = stream.get_final_message()
        for message in (streamed, client.messages.create(**asked)):
            thought, text, call = message.content
            assert (thought.signature, text.text, call.input) == ("c2ln", "Look", {"a": 1})
        with pytest.raises(anthropic.APIStatusError):
            list(client.messages.create(stream=True, **asked))
        with pytest.raises(anthropic.RateLimitError):
            client.messages.create(**asked)


def test_botocore_reads_what_we_write():
    with FakeProvider(
        "anthropic", [TURN, Reply(TURN, ErrorEvent(event=5)), ErrorStatus(429)]
    ) as fake:
        client = botocore.session.get_session().create_client(
            "bedrock-runtime",
            region_name="us-east-1",
            endpoint_url=fake.url,
            aws_access_key_id="dummy",
            aws_secret_access_key="dummy",
            config=botocore.config.Config(retries={"total_max_attempts": 1}),
        )

        def invoke():
            return list(client.invoke_model_with_response_stream(modelId="m", body=b"{}")["body"])

        assert json.loads(invoke()[-1]["chunk"]["bytes"]) == {"type": "message_stop"}
        with pytest.raises(botocore.exceptions.EventStreamError):
            invoke()
        with pytest.raises(client.exceptions.ThrottlingException):
            invoke()


def test_our_client_retries_a_cut_in_the_aws_envelope():
    with FakeProvider("anthropic", [Reply(TURN, Cut()), TURN]) as fake:
        target = provider("bedrock/m", dialect="anthropic", base_url=fake.url, api_key=KEY, env={})
        with Client(target) as client:
            assert client.complete(HI).blocks == TURN.blocks
    assert [request.path for request in fake.requests] == [
        "/model/m/invoke-with-response-stream"
    ] * 2


CLAUDE = "claude-haiku-4-5"
HOSTS = {
    "anthropic": (f"anthropic/{CLAUDE}", {}),
    "vertex": (f"vertex/{CLAUDE}", {"project": "p"}),
    "mantle": (f"bedrock-mantle/{CLAUDE}", {}),
    "invoke": (f"bedrock/{CLAUDE}", {"dialect": "anthropic"}),
    "converse": (f"bedrock/{CLAUDE}", {}),
}
STRANGERS = {
    "foundry": (f"azure/{CLAUDE}", {"base_url": FOUNDRY}),
    "deepseek": ("deepseek/m", {"dialect": "anthropic"}),
    "openrouter": (f"openrouter/{CLAUDE}", {"dialect": "anthropic"}),
    "chat": (f"anthropic/{CLAUDE}", {"dialect": "openai-chat"}),
    "gemini": ("vertex/gemini-2.5-pro", {"project": "p"}),
}


def host(key):
    name, options = (HOSTS | STRANGERS)[key]
    return provider(name, region="r", api_key=KEY, env={}, **options)


def body_after(target, origin, model):
    search = Opaque("server_tool_use", {"type": "server_tool_use", "id": "srvtoolu_1"})
    turn = Message(blocks=(*TURN.blocks, search), origin=origin, model=model)
    return target.build(Request(messages=[user("Hi"), turn, tool_result("t1", "ok")])).body


@pytest.mark.parametrize("maker", HOSTS)
def test_claudes_signatures_go_to_its_other_hosts_alone(maker):
    origin = Origin(host(maker).dialect, host(maker).owner)
    for key in HOSTS | STRANGERS:
        if (host(key).dialect, host(key).owner) != (origin.dialect, origin.provider):
            body = body_after(host(key), origin, CLAUDE)
            assert (b"c2ln" in body, b"srvtoolu_1" in body) == (key in HOSTS, False), key


@pytest.mark.parametrize(
    ("origin", "model"),
    [
        (Origin("bedrock", "bedrock"), "amazon.nova-2-lite-v1:0"),
        (Origin("bedrock", "bedrock"), None),
        (Origin("gemini", "vertex"), "gemini-3-pro"),
        (Origin("anthropic", "deepseek"), CLAUDE),
        (Origin("anthropic", "anthropic"), "kimi-k3"),
    ],
)
def test_other_signatures_do_not_pass_as_claudes(origin, model):
    assert b"c2ln" not in body_after(host("mantle"), origin, model)


def test_a_converse_reply_is_known_to_be_claudes_by_the_model_that_was_asked():
    with FakeProvider("bedrock", TURN) as fake, Client(fake.provider(model=CLAUDE)) as client:
        reply = client.complete(HI)
    saved = from_json(to_json(reply))
    assert b"c2ln" in body_after(host("vertex"), saved.origin, saved.model)


def test_betas_go_in_the_body_on_bedrock():
    headers = {"anthropic-beta": "a, b"}
    target = provider("bedrock/m", dialect="anthropic", region="r", api_key=KEY, headers=headers)
    assert json.loads(target.build(HI).body)["anthropic_beta"] == ["a", "b"]


@pytest.mark.parametrize(
    ("name", "dialect", "url"),
    [
        ("deepseek", "anthropic", "api.deepseek.com/anthropic/v1/messages"),
        ("moonshot", "anthropic", "api.moonshot.ai/anthropic/v1/messages"),
        ("zai", "anthropic", "api.z.ai/api/anthropic/v1/messages"),
        ("minimax", "anthropic", "api.minimax.io/anthropic/v1/messages"),
        ("openrouter", "anthropic", "openrouter.ai/api/v1/messages"),
        ("bedrock-mantle", None, "bedrock-mantle.r.api.aws/anthropic/v1/messages"),
        ("bedrock", "openai-chat", "bedrock-runtime.r.amazonaws.com/openai/v1/chat/completions"),
        ("huggingface", None, "router.huggingface.co/v1/chat/completions"),
    ],
)
def test_real_paths(name, dialect, url):
    target = provider(f"{name}/m", dialect=dialect, region="r", api_key=KEY, env={})
    assert target.build(HI).url == f"https://{url}"


def test_no_url_is_guessed():
    with pytest.raises(RequestError, match="groq has no known path for anthropic"):
        provider("groq/m", dialect="anthropic", api_key=KEY, env={})
    vertex = provider("vertex", project="p", token=KEY, env={})
    with pytest.raises(RequestError, match="serves claude-x in the anthropic dialect"):
        vertex.build(Request(model="claude-x", messages=HI.messages))


def test_claude_on_vertex_stays_in_the_region_that_its_sdk_would_use():
    env = {"CLOUD_ML_REGION": "europe-west1", "GOOGLE_CLOUD_LOCATION": "us-east5"}
    for model, region in ((CLAUDE, "europe-west1"), ("gemini-3-pro", "us-east5")):
        url = provider(f"vertex/{model}", project="p", token=KEY, env=env).build(HI).url
        assert url.startswith(f"https://{region}-") and f"/locations/{region}/" in url


@pytest.mark.parametrize("version", ["v1", "v1beta1"])
@pytest.mark.parametrize("dialect", ["anthropic", "gemini", "gemini-interactions"])
def test_a_vertex_url_has_one_version(dialect, version):
    base = f"http://127.0.0.1:1/{version}"
    target = provider("vertex/m", dialect=dialect, base_url=base, project="p", token=KEY, env={})
    assert target.build(HI).url.startswith(f"{base}/projects/p/")


def test_googles_beta_url_gets_the_key_from_the_environment():
    base, env = "https://generativelanguage.googleapis.com/v1beta", {"GEMINI_API_KEY": KEY}
    built = provider("gemini/m", dialect="gemini-interactions", base_url=base, env=env).build(HI)
    assert (built.url, built.headers["x-goog-api-key"]) == (f"{base}/interactions", KEY)
