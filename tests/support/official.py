"""The vendors' own clients, each reading one response from a mock transport."""

import functools
import io
import json

import anthropic
import attrs
import botocore.awsrequest
import botocore.config
import botocore.exceptions
import botocore.session
import cohere
import httpx
import httpx2
import ollama
import openai
import urllib3
from cohere.core import ApiError
from google import genai
from google.genai import _interactions

URL = "http://127.0.0.1:9"
HELLO = [{"role": "user", "content": "Hi"}]


class Shown(Exception):
    """A failure in mid-stream, where the client yields the vendor's report and raises nothing."""


ERRORS = {
    "openai-chat": openai.APIError,
    "openai-responses": openai.APIError,
    "anthropic": anthropic.APIStatusError,
    "ollama": ollama.ResponseError,
    "gemini": genai.errors.APIError,
    "bedrock": botocore.exceptions.ClientError,
    "cohere": (ApiError, Shown),
    "gemini-interactions": (_interactions.APIStatusError, Shown),
}
"""What each client raises when its vendor reports a failure."""

_served = {}


@attrs.frozen
class Seen:
    text: str
    calls: list
    """The name and arguments of each. Text that is not JSON stays text."""
    stop: str


def read(written):
    """What the client of the response's dialect makes of it, with its accumulating helper."""
    _served["response"] = written
    return _READERS[written.dialect](written.stream)


def _transport(library):
    def answer(request):
        written = _served["response"]
        return library.Response(written.by.status, headers=written.by.headers, content=written.body)

    return library.MockTransport(answer)


@functools.cache
def _client(kind):
    http = httpx2.Client(transport=_transport(httpx2))
    return kind(api_key="dummy", base_url=URL, http_client=http, max_retries=0)


def _parsed(text):
    try:
        return json.loads(text)
    except ValueError:
        return text


def _chat(stream):
    completions = _client(openai.OpenAI).chat.completions
    if stream:
        with completions.stream(model="m", messages=HELLO) as events:
            list(events)
            # `get_final_completion` would raise on the reasons "length" and "content_filter".
            choice = events.current_completion_snapshot.choices[0]
    else:
        choice = completions.create(model="m", messages=HELLO).choices[0]
    message = choice.message
    calls = [(c.function.name, _parsed(c.function.arguments)) for c in message.tool_calls or ()]
    return Seen((message.content or "") + (message.refusal or ""), calls, choice.finish_reason)


def _responses(stream):
    responses = _client(openai.OpenAI).responses
    if stream:
        with responses.stream(model="m", input="Hi") as events:
            *earlier, last = events
            whole = last.type == "response.completed"
            response = events.get_final_response() if whole else last.response
        deltas = [event.delta for event in earlier if event.type == "response.output_text.delta"]
        assert "".join(deltas) == response.output_text
    else:
        response = responses.create(model="m", input="Hi")
    parts = [part for item in response.output if item.type == "message" for part in item.content]
    text = "".join(part.refusal if part.type == "refusal" else part.text for part in parts)
    calls = [(i.name, _parsed(i.arguments)) for i in response.output if i.type == "function_call"]
    details = response.incomplete_details
    return Seen(text, calls, details.reason if details else response.status)


def _anthropic(stream):
    messages = _client(anthropic.Anthropic).messages
    if stream:
        with messages.stream(model="m", max_tokens=9, messages=HELLO) as events:
            message = events.get_final_message()
    else:
        message = messages.create(model="m", max_tokens=9, messages=HELLO)
    text = "".join(block.text for block in message.content if block.type == "text")
    calls = [(block.name, block.input) for block in message.content if block.type == "tool_use"]
    return Seen(text, calls, message.stop_reason)


@functools.cache
def _ollama_client():
    return ollama.Client(host=URL, transport=_transport(httpx))


def _ollama(stream):
    reply = _ollama_client().chat("m", HELLO, stream=stream)
    lines = list(reply) if stream else [reply]
    calls = [call.function for line in lines for call in line.message.tool_calls or ()]
    text = "".join(line.message.content for line in lines)
    return Seen(text, [(call.name, call.arguments) for call in calls], lines[-1].done_reason)


def google_client(transport=None, url=URL, **settings):
    http = httpx2.Client(transport=transport)
    options = {"base_url": url, "httpx_client": http, "retry_options": {"attempts": 1}}
    return genai.Client(**settings or {"vertexai": False, "api_key": "dummy"}, http_options=options)


@functools.cache
def _gemini_client():
    return google_client(_transport(httpx2))


def _gemini(stream):
    models = _gemini_client().models
    asked = {"model": "m", "contents": "Hi"}
    chunks = (
        models.generate_content_stream(**asked) if stream else [models.generate_content(**asked)]
    )
    candidates = [c for chunk in chunks for c in chunk.candidates or () if not c.index]
    parts = [part for candidate in candidates for part in candidate.content.parts]
    text = "".join(part.text or "" for part in parts if not part.thought)
    calls = [(p.function_call.name, p.function_call.args) for p in parts if p.function_call]
    return Seen(text, calls, candidates[-1].finish_reason if candidates else None)


@functools.cache
def _bedrock_client():
    def answer(request, **_):
        written = _served["response"]
        raw = urllib3.HTTPResponse(io.BytesIO(written.body), preload_content=False)
        return botocore.awsrequest.AWSResponse(URL, written.by.status, written.by.headers, raw)

    client = botocore.session.get_session().create_client(
        "bedrock-runtime",
        region_name="us-east-1",
        endpoint_url=URL,
        aws_access_key_id="dummy",
        aws_secret_access_key="dummy",
        config=botocore.config.Config(retries={"total_max_attempts": 1}),
    )
    client.meta.events.register("before-send", answer)
    return client


def _bedrock(stream):
    asked = {"modelId": "m", "messages": [{"role": "user", "content": [{"text": "Hi"}]}]}
    if stream:
        return _bedrock_events(_bedrock_client().converse_stream(**asked)["stream"])
    reply = _bedrock_client().converse(**asked)
    blocks = reply["output"]["message"]["content"]
    texts = [part for b in blocks for part in b.get("citationsContent", {}).get("content", [b])]
    uses = [b["toolUse"] for b in blocks if "toolUse" in b and "type" not in b["toolUse"]]
    calls = [(use["name"], use["input"]) for use in uses]
    return Seen("".join(part.get("text", "") for part in texts), calls, reply["stopReason"])


def _bedrock_events(events):
    """botocore has no accumulating helper."""
    text, calls, stop = "", {}, None
    for event in events:
        ((name, body),) = event.items()
        index, delta = body.get("contentBlockIndex"), body.get("delta", {})
        if (use := body.get("start", {}).get("toolUse")) and "type" not in use:
            calls[index] = [use["name"], ""]
        elif "toolUse" in delta and index in calls:
            calls[index][1] += delta["toolUse"]["input"]
        elif name == "messageStop":
            stop = body["stopReason"]
        text += delta.get("text", "")
    return Seen(text, [(name, _parsed(arguments)) for name, arguments in calls.values()], stop)


def cohere_client(transport=None, url=URL):
    http = httpx.Client(transport=transport)
    return cohere.ClientV2("dummy", base_url=url, httpx_client=http, max_retries=0)


@functools.cache
def _cohere_client():
    return cohere_client(_transport(httpx))


def ask_cohere(stream, client=None):
    """The client has no accumulating helper."""
    client = client or _cohere_client()
    if not stream:
        reply = client.chat(model="m", messages=HELLO)
        text = "".join(item.text for item in reply.message.content or () if item.type == "text")
        functions = [call.function for call in reply.message.tool_calls or ()]
        return Seen(text, [(f.name, _parsed(f.arguments)) for f in functions], reply.finish_reason)
    text, calls, stop = "", {}, None
    for event in client.chat_stream(model="m", messages=HELLO):
        if event.type == "content-delta":
            text += event.delta.message.content.text or ""
        elif event.type == "tool-call-start":
            calls[event.index] = [event.delta.message.tool_calls.function.name, ""]
        elif event.type == "tool-call-delta":
            calls[event.index][1] += event.delta.message.tool_calls.function.arguments
        elif event.type == "message-end":
            stop = event.delta.finish_reason
            if stop == "ERROR":
                raise Shown(event.delta.error)
    return Seen(text, [(name, _parsed(arguments)) for name, arguments in calls.values()], stop)


def ask_interactions(stream, client=None):
    """The client has no accumulating helper."""
    create = (client or _gemini_client()).interactions.create
    reply = create(model="m", input="Hi", stream=stream, automatic_continuation=False)
    if not stream:
        outputs = [step for step in reply.steps if step.type == "model_output"]
        text = "".join(c.text for step in outputs for c in step.content if c.type == "text")
        calls = [
            (step.name, step.arguments) for step in reply.steps if step.type == "function_call"
        ]
        return Seen(text, calls, reply.status)
    text, calls, stop = "", {}, None
    for event in reply:
        if event.event_type == "step.start" and event.step.type == "function_call":
            calls[event.index] = [event.step.name, ""]
        elif event.event_type == "step.delta" and event.delta.type == "arguments_delta":
            calls[event.index][1] += event.delta.arguments
        elif event.event_type == "step.delta" and event.delta.type == "text":
            text += event.delta.text
        elif event.event_type == "interaction.completed":
            stop = event.interaction.status
        elif event.event_type == "error":
            raise Shown(event.error.message)
    return Seen(text, [(name, _parsed(arguments)) for name, arguments in calls.values()], stop)


_READERS = {
    "openai-chat": _chat,
    "openai-responses": _responses,
    "anthropic": _anthropic,
    "ollama": _ollama,
    "gemini": _gemini,
    "bedrock": _bedrock,
    "cohere": ask_cohere,
    "gemini-interactions": ask_interactions,
}
