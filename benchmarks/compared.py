"""The clients that `comparison` tries, each used in its ordinary way with retries off.

Each function takes a dialect, the server's URL and a tool. It streams one reply, or runs a tool
loop, and returns what its caller would see.
"""

import asyncio
import functools
from collections.abc import Callable

import anthropic
import attrs
import litellm
import openai
import pydantic_ai
from openai.lib.responses_tool_runner import RegisteredFunction, ResponsesToolRunner
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider

import tokenwire
from tokenwire.drivers import blocking

litellm.telemetry = False
litellm.suppress_debug_info = True
pydantic_ai.BANNER_ENABLED = False

PACKAGES = ("openai", "anthropic", "litellm", "pydantic-ai-slim")
CHAT, RESPONSES, CLAUDE = DIALECTS = ("openai-chat", "openai-responses", "anthropic")
MODELS = {CHAT: "gpt-4o", RESPONSES: "gpt-4o", CLAUDE: "claude-sonnet-4-6"}
VENDORS = {CHAT: "openai", RESPONSES: "openai", CLAUDE: "anthropic"}
KEY = "dummy"
MESSAGES = [{"role": "user", "content": "Go"}]
CHAT_REQUEST = {"model": MODELS[CHAT], "messages": MESSAGES}
RESPONSES_REQUEST = {"model": MODELS[RESPONSES], "input": MESSAGES}
CLAUDE_REQUEST = {"model": MODELS[CLAUDE], "messages": MESSAGES, "max_tokens": 1024}
REQUEST = tokenwire.Request(messages=[tokenwire.user("Go")], max_tokens=1024)


@attrs.define
class Reply:
    """What a client handed over. `arguments` is a dict if the client parsed them."""

    text: str = ""
    arguments: str | dict = ""
    stop_reason: str | None = None
    marked_incomplete: bool = False


def _tokenwire(dialect, url):
    provider = tokenwire.provider(
        VENDORS[dialect], model=MODELS[dialect], dialect=dialect, base_url=url, api_key=KEY, env={}
    )
    return blocking.Client(provider, retry=tokenwire.Retry(max_retries=0))


def _openai(url, client_type=openai.OpenAI):
    return client_type(base_url=url, api_key=KEY, max_retries=0)


def _anthropic(url, client_type=anthropic.Anthropic):
    return client_type(base_url=url, api_key=KEY, max_retries=0, open_telemetry=False)


def _from_tokenwire(message):
    arguments = message.tool_calls[0].arguments if message.tool_calls else ""
    return Reply(message.text, arguments, message.raw_stop_reason, not message.complete)


def _from_chat(completion):
    choice = completion.choices[0]
    calls = choice.message.tool_calls
    arguments = calls[0].function.arguments if calls else ""
    return Reply(choice.message.content, arguments, choice.finish_reason)


def _from_responses(response):
    arguments = getattr(response.output[0], "arguments", "")
    return Reply(response.output_text, arguments, response.status)


def _from_claude(message):
    block = message.content[0]
    return Reply(getattr(block, "text", ""), getattr(block, "input", ""), message.stop_reason)


def _join_chat_chunks(chunks):
    reply = Reply()
    for chunk in chunks:
        for choice in chunk.choices:
            reply.text += choice.delta.content or ""
            reply.stop_reason = choice.finish_reason or reply.stop_reason
            for call in choice.delta.tool_calls or []:
                reply.arguments += call.function.arguments
    return reply


def tokenwire_stream(dialect, url, tool):
    with _tokenwire(dialect, url) as client, client.stream(REQUEST) as stream:
        *_, done = stream
    return _from_tokenwire(done.message)


def tokenwire_run(dialect, url, tool):
    with _tokenwire(dialect, url) as client:
        return _from_tokenwire(client.run(REQUEST, [tool]).result().message)


def openai_iterator(dialect, url, tool):
    with _openai(url) as client:
        if dialect == CHAT:
            return _join_chat_chunks(client.chat.completions.create(**CHAT_REQUEST, stream=True))
        reply = Reply()
        for event in client.responses.create(**RESPONSES_REQUEST, stream=True):
            if event.type == "response.output_text.delta":
                reply.text += event.delta
            elif event.type == "response.function_call_arguments.delta":
                reply.arguments += event.delta
            elif event.type == "response.completed":
                reply.stop_reason = event.response.status
        return reply


def openai_helper(dialect, url, tool):
    with _openai(url) as client:
        if dialect == CHAT:
            with client.chat.completions.stream(**CHAT_REQUEST) as stream:
                return _from_chat(stream.get_final_completion())
        with client.responses.stream(**RESPONSES_REQUEST) as stream:
            return _from_responses(stream.get_final_response())


def openai_runner(dialect, url, tool):
    schema = pydantic_ai.Tool(tool).tool_def.parameters_json_schema
    declared = {"type": "function", "name": tool.__name__, "parameters": schema, "strict": False}
    function = RegisteredFunction(declared, lambda arguments: tool(**arguments))
    with _openai(url) as client:
        runner = ResponsesToolRunner(functions=[function])
        return _from_responses(runner.run(client, RESPONSES_REQUEST, stream=True, max_steps=2))


def anthropic_iterator(dialect, url, tool):
    reply = Reply()
    with _anthropic(url) as client:
        for event in client.messages.create(**CLAUDE_REQUEST, stream=True):
            if event.type == "content_block_delta":
                reply.text += getattr(event.delta, "text", "")
                reply.arguments += getattr(event.delta, "partial_json", "")
            elif event.type == "message_delta":
                reply.stop_reason = event.delta.stop_reason
    return reply


def anthropic_helper(dialect, url, tool):
    with _anthropic(url) as client, client.messages.stream(**CLAUDE_REQUEST) as stream:
        return _from_claude(stream.get_final_message())


def anthropic_runner(dialect, url, tool):
    with _anthropic(url) as client:
        tools = [anthropic.beta_tool(tool)]
        runner = client.beta.messages.tool_runner(**CLAUDE_REQUEST, tools=tools, stream=True)
        return _from_claude(runner.until_done())


def litellm_completion(dialect, url, tool):
    model = f"{VENDORS[dialect]}/{MODELS[dialect]}"
    options = {"api_base": url, "api_key": KEY, "max_retries": 0}
    return _join_chat_chunks(litellm.completion(model, MESSAGES, stream=True, **options))


def pydantic_ai_agent(dialect, url, tool, profile=None):
    async def run():
        if dialect == CLAUDE:
            client = _anthropic(url, anthropic.AsyncAnthropic)
            model_type, provider = AnthropicModel, AnthropicProvider(anthropic_client=client)
        else:
            client = _openai(url, openai.AsyncOpenAI)
            model_type = OpenAIChatModel if dialect == CHAT else OpenAIResponsesModel
            provider = OpenAIProvider(openai_client=client)
        model = model_type(MODELS[dialect], provider=provider, profile=profile)
        agent = pydantic_ai.Agent(model, tools=[tool])
        async with client, agent.run_stream("Go") as result:
            text = await result.get_output()
        last = result.all_messages()[-1]
        return Reply(text, "", last.finish_reason, last.state != "complete")

    return asyncio.run(run())


pydantic_ai_strict = functools.partial(
    pydantic_ai_agent, profile={"openai_chat_streaming_requires_finish_reason": True}
)


@attrs.frozen
class Client:
    name: str
    read: Callable[..., Reply]
    dialects: tuple[str, ...]
    runs_tools: bool = False


CLIENTS = [
    Client("tokenwire stream", tokenwire_stream, DIALECTS),
    Client("tokenwire run", tokenwire_run, DIALECTS, runs_tools=True),
    Client("openai iterator", openai_iterator, (CHAT, RESPONSES)),
    Client("openai helper", openai_helper, (CHAT, RESPONSES)),
    Client("openai runner", openai_runner, (RESPONSES,), runs_tools=True),
    Client("anthropic iterator", anthropic_iterator, (CLAUDE,)),
    Client("anthropic helper", anthropic_helper, (CLAUDE,)),
    Client("anthropic runner", anthropic_runner, (CLAUDE,), runs_tools=True),
    Client("litellm", litellm_completion, (CHAT, CLAUDE)),
    Client("pydantic-ai", pydantic_ai_agent, DIALECTS, runs_tools=True),
    Client("pydantic-ai, strict", pydantic_ai_strict, (CHAT,), runs_tools=True),
]
