"""The official SDKs work against the fake provider, given only its URL."""

import json

import anthropic
import botocore.config
import botocore.exceptions
import botocore.session
import ollama
import openai
import pytest
from google import genai

from tests.support import official
from tests.support.samples import RICH
from tokenwire.testing import CheckFailed, ErrorEvent, ErrorStatus, FakeProvider, Reply, check_agent

HI = [{"role": "user", "content": "Hi"}]
EXPECTED = (RICH.text, [(call.name, call.arguments) for call in RICH.tool_calls])


def ask_chat(url, stream, retries=0):
    with openai.OpenAI(base_url=url, api_key="dummy", max_retries=retries) as client:
        if stream:
            with client.chat.completions.stream(model="m", messages=HI) as events:
                reply = events.get_final_completion()
        else:
            reply = client.chat.completions.create(model="m", messages=HI)
    message = reply.choices[0].message
    functions = [call.function for call in message.tool_calls]
    return message.content, [(f.name, json.loads(f.arguments)) for f in functions]


def ask_responses(url, stream):
    with openai.OpenAI(base_url=url, api_key="dummy", max_retries=0) as client:
        if stream:
            with client.responses.stream(model="m", input="Hi") as events:
                reply = events.get_final_response()
        else:
            reply = client.responses.create(model="m", input="Hi")
    calls = [item for item in reply.output if item.type == "function_call"]
    return reply.output_text, [(call.name, json.loads(call.arguments)) for call in calls]


def ask_anthropic(url, stream, retries=0):
    request = {"model": "m", "max_tokens": 10, "messages": HI}
    with anthropic.Anthropic(base_url=url, api_key="dummy", max_retries=retries) as client:
        if stream:
            with client.messages.stream(**request) as events:
                blocks = events.get_final_message().content
        else:
            blocks = client.messages.create(**request).content
    text = "".join(block.text for block in blocks if block.type == "text")
    return text, [(block.name, block.input) for block in blocks if block.type == "tool_use"]


def ask_ollama(url, stream):
    reply = ollama.Client(host=url).chat(model="m", messages=HI, stream=stream)
    messages = [line.message for line in (reply if stream else [reply])]
    functions = [call.function for message in messages for call in message.tool_calls or ()]
    return "".join(m.content for m in messages), [(f.name, f.arguments) for f in functions]


def ask_gemini(url, stream):
    with genai.Client(vertexai=False, api_key="dummy", http_options={"base_url": url}) as client:
        if stream:
            chunks = list(client.models.generate_content_stream(model="m", contents="Hi"))
        else:
            chunks = [client.models.generate_content(model="m", contents="Hi")]
    parts = [part for chunk in chunks for part in chunk.candidates[0].content.parts]
    calls = [part.function_call for part in parts if part.function_call]
    text = "".join(part.text or "" for part in parts if not part.thought)
    return text, [(call.name, call.args) for call in calls]


def ask_bedrock(url, stream):
    client = botocore.session.Session().create_client(
        "bedrock-runtime",
        region_name="us-east-1",
        endpoint_url=url,
        aws_access_key_id="dummy",
        aws_secret_access_key="dummy",
        config=botocore.config.Config(retries={"total_max_attempts": 1}),
    )
    request = {"modelId": "m", "messages": [{"role": "user", "content": [{"text": "Hi"}]}]}
    if not stream:
        blocks = client.converse(**request)["output"]["message"]["content"]
        uses = [block["toolUse"] for block in blocks if "toolUse" in block]
        return "".join(b.get("text", "") for b in blocks), [(u["name"], u["input"]) for u in uses]
    text, calls = "", []
    for event in client.converse_stream(**request)["stream"]:
        if "contentBlockStart" in event:
            calls.append([event["contentBlockStart"]["start"]["toolUse"]["name"], ""])
        delta = event.get("contentBlockDelta", {}).get("delta", {})
        text += delta.get("text", "")
        if "toolUse" in delta:
            calls[-1][1] += delta["toolUse"]["input"]
    return text, [(name, json.loads(arguments)) for name, arguments in calls]


def ask_cohere(url, stream):
    seen = official.ask_cohere(stream, official.cohere_client(url=url))
    return seen.text, seen.calls


def ask_interactions(url, stream):
    seen = official.ask_interactions(stream, official.google_client(url=url))
    return seen.text, seen.calls


SDKS = {
    "openai-chat": (ask_chat, openai.APIError),
    "openai-responses": (ask_responses, openai.APIError),
    "anthropic": (ask_anthropic, anthropic.APIStatusError),
    "ollama": (ask_ollama, ollama.ResponseError),
    "gemini": (ask_gemini, genai.errors.APIError),
    "bedrock": (ask_bedrock, botocore.exceptions.ClientError),
    "cohere": (ask_cohere, official.ERRORS["cohere"]),
    "gemini-interactions": (ask_interactions, official.ERRORS["gemini-interactions"]),
}


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("dialect", SDKS)
def test_an_sdk_reads_a_reply(dialect, stream):
    with FakeProvider(dialect, [RICH]) as fake:
        assert SDKS[dialect][0](fake.url, stream) == EXPECTED


@pytest.mark.parametrize(
    "fault", [ErrorEvent(message="on cue"), ErrorStatus(429, message="on cue")]
)
@pytest.mark.parametrize("dialect", SDKS)
def test_an_sdk_raises_its_own_error(dialect, fault):
    ask, error = SDKS[dialect]
    with FakeProvider(dialect, [Reply(RICH, fault)]) as fake, pytest.raises(error, match="on cue"):
        ask(fake.url, True)


@pytest.mark.parametrize("dialect", ["openai-chat", "anthropic"])
def test_an_sdk_retries_after_the_stated_delay(dialect):
    with FakeProvider(dialect, [ErrorStatus(429, retry_after=0.01), RICH]) as fake:
        assert SDKS[dialect][0](fake.url, True, retries=1) == EXPECTED
    assert len(fake.requests) == 2


def test_code_on_an_sdk_can_be_checked():
    def run(fake, needs_proof):
        client = openai_client.with_options(base_url=fake.url)
        chunks = client.chat.completions.create(model="m", messages=HI, stream=True)
        choices = [choice for chunk in chunks for choice in chunk.choices]
        assert not needs_proof or any(choice.finish_reason for choice in choices)
        return "".join(choice.delta.content or "" for choice in choices)

    with (
        FakeProvider("openai-chat") as unused,
        openai.OpenAI(base_url=unused.url, api_key="dummy", max_retries=0) as openai_client,
    ):
        assert check_agent(lambda fake: run(fake, True), "openai-chat", RICH, max_trials=12) == 12
        with pytest.raises(CheckFailed, match="passed for a whole response"):
            check_agent(lambda fake: run(fake, False), "openai-chat", RICH)
