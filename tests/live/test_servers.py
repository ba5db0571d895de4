"""Real Ollama and llama-server, in each dialect that they speak. See README.md here."""

import asyncio
import os

import pytest

from tests.live.servers import CONTEXT_TOKENS, Server
from tokenwire import (
    ProviderError,
    ReasoningDelta,
    Request,
    TextDelta,
    ToolFinished,
    TruncatedError,
    provider,
    user,
)
from tokenwire.drivers.asyncio import Client

SHARED = ["openai-chat", "openai-responses", "anthropic"]
PAIRS = [("ollama", d) for d in ["ollama", *SHARED]] + [("llamacpp", d) for d in SHARED]
TEXT, AGENT = "smollm2", "smollm2-agent"

pytestmark = [
    pytest.mark.skipif(not os.environ.get("TOKENWIRE_LIVE"), reason="set TOKENWIRE_LIVE=1"),
    pytest.mark.parametrize(("vendor", "dialect"), PAIRS),
]


@pytest.fixture(scope="module")
def servers():
    found = {name: Server(name) for name in ("ollama", "llama-text", "llama-agent")}
    yield found
    for server in found.values():
        server.stop()


@pytest.fixture
def ask(servers, vendor, dialect):
    """Streams a reply, or with `tools` a whole loop, and returns the events."""

    def ask(model, prompt, *, tools=None, kill=False, **settings):
        llama = "llama-agent" if model == AGENT else "llama-text"
        server = servers["ollama" if vendor == "ollama" else llama]
        server.start()
        settings = {"max_tokens": 80, "temperature": 0, **settings}
        request = Request(model=model, messages=[user(prompt)], **settings)
        target = provider(vendor, dialect=dialect, base_url=server.url, env={})

        async def read():
            events = []
            async with (
                Client(target, env={}) as client,
                client.run(request, tools) if tools else client.stream(request) as stream,
            ):
                async for event in stream:
                    events.append(event)
                    if kill and isinstance(event, TextDelta):
                        server.stop()
            return events

        return asyncio.run(read())

    return ask


def joined(kind, events):
    return "".join(event.text for event in events if isinstance(event, kind))


def test_text(ask):
    events = ask(TEXT, "What is the capital of France? Answer in one sentence.")
    message = events[-1].message
    assert "Paris" in message.text
    assert joined(TextDelta, events) == message.text
    assert message.ended_well
    assert message.usage.input_tokens > 0 < message.usage.output_tokens


def test_thinking(ask):
    events = ask(AGENT, "What is 2+3?", thinking="on")
    message = events[-1].message
    assert "3" in message.reasoning
    assert joined(ReasoningDelta, events) == message.reasoning
    assert message.text.strip()
    assert "think>" not in message.text + message.reasoning


def test_a_tool_loop(ask):
    def get_weather(city: str):
        """Get the weather in a city"""
        return "snowy"

    events = ask(AGENT, "What is the weather in Paris?", tools=[get_weather])
    done = events[-1]
    assert done.messages[1].tool_calls[0].arguments == {"city": "Paris"}
    assert [(e.name, e.success) for e in events if isinstance(e, ToolFinished)] == [
        ("get_weather", True)
    ]
    assert (done.reason, done.turns) == ("answered", 2)
    assert "snow" in done.message.text  # which it can know only from the result


def test_an_unknown_model(ask, vendor):
    if vendor == "llamacpp":  # it has one model, and says which
        assert ask("no-such-model", "Hi", max_tokens=4)[-1].message.model == TEXT
        return
    with pytest.raises(ProviderError, match="no-such-model") as caught:
        ask("no-such-model", "Hi")
    assert (caught.value.kind, caught.value.retryable) == ("not_found", False)


def test_an_over_long_prompt(ask, vendor, dialect):
    prompt = "one two " * CONTEXT_TOKENS
    if vendor == "ollama" and dialect != "ollama":
        # These endpoints cut the prompt and cannot be told not to. Only the usage shows it.
        assert ask(TEXT, prompt, max_tokens=1)[-1].message.usage.input_tokens <= CONTEXT_TOKENS
        return
    with pytest.raises(ProviderError) as caught:
        ask(TEXT, prompt)
    assert (caught.value.kind, caught.value.retryable) == ("context_overflow", False)


def test_a_server_killed_in_mid_stream(ask):
    with pytest.raises(TruncatedError) as caught:
        ask(TEXT, "Write a long story about a fox.", max_tokens=800, kill=True)
    assert caught.value.partial.text
    assert not caught.value.partial.complete
