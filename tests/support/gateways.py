"""A gateway on a real server, and the official SDKs running a tool loop through it."""

import contextlib
import json
import threading
import time

import anthropic
import ollama
import openai
import uvicorn
from google import genai

from tokenwire.testing.fake.server import listen

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
FUNCTION = {"name": "get_weather", "description": "Get the weather in a city", "parameters": SCHEMA}
QUESTION = "What is the weather in Paris?"
RESULT = "Rain"


class Served:
    """A server whose application can be replaced, as by a restart."""

    app = None

    async def __call__(self, scope, receive, send):
        await self.app(scope, receive, send)


@contextlib.contextmanager
def serving():
    served, listener = Served(), listen("127.0.0.1", 0)
    served.port = listener.getsockname()[1]
    served.url = f"http://127.0.0.1:{served.port}"
    server = uvicorn.Server(uvicorn.Config(served, lifespan="off", log_level="critical", ws="none"))
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield served
    finally:
        server.should_exit = server.force_exit = True
        thread.join()
        listener.close()


def wait_until(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


# Each of these yields the calls of turn one, and then the text of turn two.


def chat(url, stream, key="dummy"):
    with openai.OpenAI(base_url=f"{url}/v1", api_key=key, max_retries=0) as client:
        messages = [{"role": "user", "content": QUESTION}]
        asked = {"model": "m", "messages": messages}
        asked["tools"] = [{"type": "function", "function": FUNCTION}]

        def turn():
            if not stream:
                return client.chat.completions.create(**asked).choices[0].message
            with client.chat.completions.stream(**asked) as events:
                return events.get_final_completion().choices[0].message

        reply = turn()
        yield [json.loads(call.function.arguments) for call in reply.tool_calls]
        messages.append(reply)
        messages += [
            {"role": "tool", "tool_call_id": c.id, "content": RESULT} for c in reply.tool_calls
        ]
        yield turn().content


def bare_chat(url, stream, key="dummy"):
    """A program that sends back only the standard fields."""
    with openai.OpenAI(base_url=f"{url}/v1", api_key=key, max_retries=0) as client:
        messages = [{"role": "user", "content": QUESTION}]
        asked = {"model": "m", "messages": messages}
        asked["tools"] = [{"type": "function", "function": FUNCTION}]
        reply = client.chat.completions.create(**asked).choices[0].message
        yield [json.loads(call.function.arguments) for call in reply.tool_calls]
        calls = [call.model_dump(include={"id", "type", "function"}) for call in reply.tool_calls]
        messages.append({"role": "assistant", "content": reply.content, "tool_calls": calls})
        messages += [{"role": "tool", "tool_call_id": c["id"], "content": RESULT} for c in calls]
        last = client.chat.completions.create(**asked, stream=stream)
        if stream:
            yield "".join(chunk.choices[0].delta.content or "" for chunk in last)
        else:
            yield last.choices[0].message.content


def responses(url, stream, key="dummy"):
    with openai.OpenAI(base_url=f"{url}/v1", api_key=key, max_retries=0) as client:
        items = [{"role": "user", "content": QUESTION}]
        asked = {"model": "m", "input": items, "tools": [{"type": "function", **FUNCTION}]}

        def turn():
            if not stream:
                return client.responses.create(**asked, store=False)
            with client.responses.stream(**asked, store=False) as events:
                return events.get_final_response()

        output = turn().output
        calls = [item for item in output if item.type == "function_call"]
        yield [json.loads(call.arguments) for call in calls]
        items += output
        items += [
            {"type": "function_call_output", "call_id": c.call_id, "output": RESULT} for c in calls
        ]
        yield turn().output_text


def messages(url, stream, key="dummy"):
    with anthropic.Anthropic(base_url=url, api_key=key, max_retries=0) as client:
        turns = [{"role": "user", "content": QUESTION}]
        tool = {
            "name": "get_weather",
            "description": FUNCTION["description"],
            "input_schema": SCHEMA,
        }
        asked = {"model": "m", "max_tokens": 2000, "messages": turns, "tools": [tool]}

        def turn():
            if not stream:
                return client.messages.create(**asked).content
            with client.messages.stream(**asked) as events:
                return events.get_final_message().content

        content = turn()
        calls = [block for block in content if block.type == "tool_use"]
        yield [call.input for call in calls]
        results = [{"type": "tool_result", "tool_use_id": c.id, "content": RESULT} for c in calls]
        turns += [{"role": "assistant", "content": content}, {"role": "user", "content": results}]
        yield "".join(block.text for block in turn() if block.type == "text")


def gemini(url, stream, key="dummy"):
    options = {"base_url": url, "retry_options": {"attempts": 1}}
    with genai.Client(vertexai=False, api_key=key, http_options=options) as client:
        session = client.chats.create(
            model="m", config={"tools": [{"function_declarations": [FUNCTION]}]}
        )

        def turn(said):
            chunks = session.send_message_stream(said) if stream else [session.send_message(said)]
            candidates = [candidate for chunk in chunks for candidate in chunk.candidates or ()]
            return [part for candidate in candidates for part in candidate.content.parts]

        calls = [part.function_call for part in turn(QUESTION) if part.function_call]
        yield [call.args for call in calls]
        answer = genai.types.Part.from_function_response
        parts = turn([answer(name=call.name, response={"output": RESULT}) for call in calls])
        yield "".join(part.text or "" for part in parts if not part.thought)


def ollama_chat(url, stream, key="dummy"):
    with ollama.Client(host=url, headers={"authorization": f"Bearer {key}"}) as client:
        turns = [{"role": "user", "content": QUESTION}]
        tools = [{"type": "function", "function": FUNCTION}]

        def turn():
            reply = client.chat("m", turns, tools=tools, stream=stream)
            return [line.message for line in (reply if stream else [reply])]

        pieces = turn()
        calls = [call for piece in pieces for call in piece.tool_calls or ()]
        yield [call.function.arguments for call in calls]
        turns.append(
            {
                "role": "assistant",
                "thinking": "".join(piece.thinking or "" for piece in pieces),
                "content": "".join(piece.content for piece in pieces),
                "tool_calls": calls,
            }
        )
        turns += [{"role": "tool", "tool_name": c.function.name, "content": RESULT} for c in calls]
        yield "".join(piece.content for piece in turn())


CLIENTS = {
    chat: "openai-chat",
    bare_chat: "openai-chat",
    responses: "openai-responses",
    messages: "anthropic",
    gemini: "gemini",
    ollama_chat: "ollama",
}
"""Each client's dialect."""
NEEDS_A_STORE = (bare_chat, ollama_chat)
CLIENT_ERRORS = (
    openai.APIError,
    anthropic.APIError,
    genai.errors.APIError,
    ollama.ResponseError,
)
