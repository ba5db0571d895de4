"""Each official SDK, through the gateway, against each upstream dialect."""

import json

import anthropic
import ollama
import openai
import pytest
from google import genai

from tests.support import gateways
from tests.support.gateways import CLIENT_ERRORS, CLIENTS, NEEDS_A_STORE, RESULT
from tokenwire import (
    Message,
    Reasoning,
    Retry,
    StopReason,
    Text,
    ToolCall,
    Usage,
    dialect_names,
    parse_request,
    provider,
)
from tokenwire.drivers.asgi import Gateway
from tokenwire.testing import Cut, ErrorEvent, ErrorStatus, FakeProvider, Reply

SIGNATURE = "+/+/c2lnbmVk"  # with both of the characters that the two base64 alphabets differ in
THOUGHT = " They want the weather.\n"
CALLS = (
    ToolCall("call_0", "get_weather", {"city": "Oslo"}),
    ToolCall("c1", "get_weather", {"city": "Å"}),
)
SIGNED_CALL = ToolCall("call_0", "get_weather", {"city": "Oslo"}, signature=SIGNATURE)
FIRST_TURNS = {
    "gemini": (Reasoning(THOUGHT), SIGNED_CALL, CALLS[1]),
    "openai-responses": (Reasoning(THOUGHT, SIGNATURE, extra={"id": "rs_1"}), *CALLS),
    "ollama": (Reasoning(THOUGHT), *CALLS),
    "cohere": (Reasoning(THOUGHT), *CALLS),
}
ANSWER = Message(blocks=(Text("It rains."),), usage=Usage(30, 4))

each_client = pytest.mark.parametrize("client", CLIENTS, ids=lambda client: client.__name__)
each_upstream = pytest.mark.parametrize("dialect", dialect_names())
streamed_or_not = pytest.mark.parametrize("stream", [True, False])


@pytest.fixture(scope="module")
def served():
    with gateways.serving() as served:
        yield served


@each_client
@each_upstream
@streamed_or_not
def test_a_tool_loop_gives_the_upstream_its_own_reasoning_back(served, client, dialect, stream):
    blocks = FIRST_TURNS.get(dialect, (Reasoning(THOUGHT, SIGNATURE), Text("Looking."), *CALLS))
    first = Message(blocks=blocks, usage=Usage(20, 9))
    with FakeProvider(dialect, [first, ANSWER]) as fake:
        served.app = Gateway(fake.provider())
        loop = client(served.url, stream)
        assert next(loop) == [call.arguments for call in CALLS]
        if client not in NEEDS_A_STORE:
            served.app = Gateway(fake.provider(), store=None)
        assert next(loop) == "It rains."
    sent = fake.requests[1]
    _, turn, *results = parse_request(dialect, sent.body, path=sent.path).messages
    if (client, dialect) != (gateways.bare_chat, "openai-chat"):  # as it would be with no gateway
        assert turn.reasoning == THOUGHT
        expected = first.signatures
        if (client, dialect) == (gateways.gemini, "gemini"):
            expected = [SIGNATURE.replace("+/", "-_")]  # Google takes either alphabet
        assert turn.signatures == expected
    assert [call.arguments for call in turn.tool_calls] == [call.arguments for call in CALLS]
    assert [result.call_id for result in results] == [call.id for call in turn.tool_calls]
    assert all(RESULT in json.dumps(result.parts[0].text) for result in results)
    assert b"dHcvc2Vh" not in sent.body  # no seal goes upstream


FAULTS = [Cut(event=0), Cut(), Cut(how="close"), Cut(byte=-40), ErrorEvent(), ErrorStatus(429)]


@each_client
@each_upstream
def test_every_cut_and_error_raises_in_the_client(served, client, dialect):
    long = Message(blocks=(Reasoning(THOUGHT), Text("Let me look that up for you."), *CALLS))
    for stream in (True, False):
        for fault in FAULTS:
            if fault == Cut(byte=-40) and stream and dialect in ("openai-chat", "bedrock"):
                continue  # that is after the proof
            with FakeProvider(dialect, Reply(long, fault)) as fake:
                served.app = Gateway(fake.provider(), retry=Retry(max_retries=0))
                with pytest.raises(CLIENT_ERRORS):
                    next(client(served.url, stream))


@each_client
@streamed_or_not
def test_a_failed_generation_raises_in_a_client_of_another_dialect(served, client, stream):
    dialect, word = ("gemini", "MALFORMED_FUNCTION_CALL")
    if client is gateways.gemini:
        dialect, word = ("bedrock", "malformed_tool_use")
    failed = Message(blocks=(Text("I"),), stop_reason=StopReason.INCOMPLETE, raw_stop_reason=word)
    with FakeProvider(dialect, failed) as fake:
        served.app = Gateway(fake.provider())
        with pytest.raises(CLIENT_ERRORS, match=word):
            next(client(served.url, stream))


def test_model_lists_and_token_counts(served):
    served.app = Gateway(provider("llamacpp/org/small", base_url="http://127.0.0.1:9"))
    text, model = "word " * 700, {"model": "m"}
    said = [{"role": "user", "content": text}]
    with openai.OpenAI(base_url=f"{served.url}/v1", api_key="dummy") as client:
        assert [found.id for found in client.models.list()] == ["org/small"]
        assert client.models.retrieve("org/small").id == "org/small"
        counts = [client.responses.input_tokens.count(input=text, **model).input_tokens]
    with anthropic.Anthropic(base_url=served.url, api_key="dummy") as client:
        assert [found.display_name for found in client.models.list()] == ["org/small"]
        counts.append(client.messages.count_tokens(messages=said, **model).input_tokens)
        counts.append(client.beta.messages.count_tokens(messages=said, **model).input_tokens)
    options = {"base_url": served.url}
    with genai.Client(vertexai=False, api_key="dummy", http_options=options) as client:
        assert [found.name for found in client.models.list()] == ["models/org/small"]
        counts.append(client.models.count_tokens(contents=text, **model).total_tokens)
    with ollama.Client(host=served.url) as client:
        assert [found.model for found in client.list().models] == ["org/small"]
        assert "tools" in client.show("m").capabilities
    assert all(1000 <= count < 1040 for count in counts)


@pytest.mark.parametrize("dialect", ["ollama", "anthropic"])
def test_ollamas_generate(served, dialect):
    with FakeProvider(dialect, [ANSWER] * 2) as fake, ollama.Client(host=served.url) as client:
        served.app = Gateway(fake.provider())
        assert client.generate("m", "Hi").response == "It rains."
        assert "".join(x.response for x in client.generate("m", "Hi", stream=True)) == "It rains."
