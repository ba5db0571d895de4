"""What the vendors' own clients send on the second turn of a tool loop."""

import json

import anthropic
import attrs
import botocore.session
import ollama
import openai
import pytest
from google import genai

from tests.support import official
from tests.support.building import EACH_DIALECT, call
from tests.support.building.agents import OBJECT
from tests.support.building.rules import check_rules
from tests.support.building.sdk_types import check_types
from tokenwire import Message, Origin, Reasoning, Text, parse_request
from tokenwire.testing import FakeProvider

HI = {"role": "user", "content": "Hi"}
FUNCTION = {"name": "weather", "parameters": OBJECT, "strict": True}


def weather(city: str, days: int | None = None) -> str:
    """Look it up."""
    return "Rain"


def chat(url, stream):
    completions = openai.OpenAI(base_url=url, api_key="dummy").chat.completions
    asked = {"model": "m", "tools": [{"type": "function", "function": FUNCTION}]}
    if stream:
        with completions.stream(messages=[HI], **asked) as events:
            message = events.get_final_completion().choices[0].message
    else:
        message = completions.create(messages=[HI], **asked).choices[0].message
    result = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "Rain"}
    completions.create(messages=[HI, message.model_dump(), result], **asked)


def responses(url, stream):
    api = openai.OpenAI(base_url=url, api_key="dummy").responses
    asked = {"model": "m", "tools": [{"type": "function", **FUNCTION}], "store": False}
    if stream:
        with api.stream(input="Hi", **asked) as events:
            output = events.get_final_response().output
    else:
        output = api.create(input="Hi", **asked).output
    result = {"type": "function_call_output", "call_id": output[-1].call_id, "output": "Rain"}
    api.create(input=[HI, *[item.model_dump(warnings=False) for item in output], result], **asked)


def messages(url, stream):
    api = anthropic.Anthropic(base_url=url, api_key="dummy").messages
    asked = {"model": "m", "max_tokens": 99, "tools": [{"name": "weather", "input_schema": OBJECT}]}
    if stream:
        with api.stream(messages=[HI], **asked) as events:
            content = events.get_final_message().content
    else:
        content = api.create(messages=[HI], **asked).content
    reply = {"role": "assistant", "content": [block.model_dump() for block in content]}
    result = {"type": "tool_result", "tool_use_id": content[-1].id, "content": "Rain"}
    api.create(messages=[HI, reply, {"role": "user", "content": [result]}], **asked)


def native_ollama(url, stream):
    client = ollama.Client(host=url)
    reply = client.chat("m", [HI], tools=[weather], stream=stream)
    said = [line.message for line in (reply if stream else [reply])]
    result = {"role": "tool", "tool_name": "weather", "content": "Rain"}
    client.chat("m", [HI, *said, result], tools=[weather])


def gemini(url, stream):
    with genai.Client(vertexai=False, api_key="dummy", http_options={"base_url": url}) as client:
        session = client.chats.create(model="m", config={"tools": [weather]})
        if stream:
            list(session.send_message_stream("Hi"))
        else:
            session.send_message("Hi")


def converse(url, stream):
    client = botocore.session.get_session().create_client(
        "bedrock-runtime",
        "us-east-1",
        endpoint_url=url,
        aws_access_key_id="dummy",
        aws_secret_access_key="dummy",
    )
    tools = [{"toolSpec": {"name": "weather", "inputSchema": {"json": OBJECT}}}]
    asked = {"modelId": "m", "toolConfig": {"tools": tools}}
    turns = [{"role": "user", "content": [{"text": "Hi"}]}]
    reply = client.converse(messages=turns, **asked)["output"]["message"]
    result = {
        "toolUseId": reply["content"][-1]["toolUse"]["toolUseId"],
        "content": [{"text": "Rain"}],
    }
    turns += [reply, {"role": "user", "content": [{"toolResult": result}]}]
    if stream:  # botocore has no helper that makes a message of a stream
        list(client.converse_stream(messages=turns, **asked)["stream"])
    else:
        client.converse(messages=turns, **asked)


def cohere(url, stream):
    client = official.cohere_client(url=url)
    asked = {"model": "m", "tools": [{"type": "function", "function": FUNCTION}]}
    reply = client.chat(messages=[HI], **asked).message
    result = {"role": "tool", "tool_call_id": reply.tool_calls[0].id, "content": "Rain"}
    if stream:  # nor has this client
        list(client.chat_stream(messages=[HI, reply, result], **asked))
    else:
        client.chat(messages=[HI, reply, result], **asked)


def interactions(url, stream):
    with official.google_client(url=url) as client:
        tools = [{"type": "function", "name": "weather", "parameters": OBJECT}]
        asked = {"model": "m", "tools": tools, "store": False}
        steps = client.interactions.create(input="Hi", **asked).steps
        hi = {"type": "user_input", "content": [{"type": "text", "text": "Hi"}]}
        result = {"type": "function_result", "call_id": steps[-1].id, "result": "Rain"}
        reply = client.interactions.create(input=[hi, *steps, result], stream=stream, **asked)
        if stream:  # nor has this one
            list(reply)


_LOOPS = [chat, responses, messages, native_ollama, gemini, converse, cohere, interactions]
LOOPS = dict(zip(EACH_DIALECT, _LOOPS, strict=True))


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("place", LOOPS, ids=repr)
def test_an_sdks_second_turn_goes_to_any_dialect(place, stream, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    signature = None if place.dialect in ("ollama", "openai-chat", "cohere") else "c2lnbmVk"
    blocks = Reasoning("Let me think", signature), Text("Looking it up"), call()
    with FakeProvider(
        place.dialect, [Message(blocks=blocks, origin=Origin(place.dialect)), "Wet"]
    ) as fake:
        LOOPS[place](fake.url, stream)
    sent = fake.requests[1]
    request = parse_request(place.dialect, sent.body, path=sent.path, provider="my-server")
    _, reply, result = request.messages
    assert (request.model, reply.reasoning, reply.text) == ("m", "Let me think", "Looking it up")
    assert reply.signatures == ([signature] if signature else [])
    assert result.call_id == reply.tool_calls[0].id
    for target in EACH_DIALECT:
        body = target.send(attrs.evolve(request, model=None))
        check_rules(target, body)
        check_types(target.dialect, body)
        assert "Rain" in json.dumps(body)
