"""The official SDKs on mock transports, and the call that each one streams with."""

import functools
import json

import anthropic
import botocore.session
import cohere
import httpx
import httpx2
import ollama
import openai
from botocore.awsrequest import AWSResponse
from google import genai

PACKAGES = ("openai", "anthropic", "ollama", "google-genai", "botocore", "cohere")
PARSE_APART = ("openai-chat", "anthropic", "openai-responses")
"""The SDKs that can parse an unstreamed response apart from sending its request."""
URL = "http://127.0.0.1:9"
KEY = "dummy"
MODELS = {
    "openai-chat": "gpt-4o",
    "anthropic": "claude-opus-4-8",
    "ollama": "qwen3:4b",
    "openai-responses": "gpt-5",
    "gemini": "gemini-2.5-flash",
    "bedrock": "us.anthropic.claude-opus-4-8",
    "cohere": "command-a-03-2025",
    "gemini-interactions": "gemini-2.5-flash",
}
_HELLO = [{"role": "user", "content": "Hi"}]
GREETINGS = {
    "openai-chat": {"messages": _HELLO},
    "anthropic": {"messages": _HELLO, "max_tokens": 1024},
    "ollama": {"messages": _HELLO},
    "openai-responses": {"input": "Hi"},
    "gemini": {"contents": "Hi"},
    "bedrock": {"messages": [{"role": "user", "content": [{"text": "Hi"}]}]},
    "cohere": {"messages": _HELLO},
    "gemini-interactions": {"input": "Hi"},
}
_CLAUDE_CLIENTS = {
    None: functools.partial(anthropic.Anthropic, api_key=KEY),
    "bedrock-invoke": functools.partial(anthropic.AnthropicBedrock, api_key=KEY, aws_region="r"),
    "vertex": functools.partial(
        anthropic.AnthropicVertex, access_token=KEY, region="r", project_id="p"
    ),
}


class _RawBody:
    """What botocore asks of a urllib3 response."""

    def __init__(self, chunks):
        self._chunks = chunks

    def stream(self):
        return iter(self._chunks)


class SDK:
    """One dialect's client. `answer(body)` gets each request's body and returns the chunks."""

    def __init__(self, dialect, host=None):
        self.dialect = dialect
        self.answer = None
        self.content_type = "text/event-stream"
        model = MODELS[dialect]
        if dialect == "bedrock":
            self.client = botocore.session.Session().create_client(
                "bedrock-runtime",
                region_name="us-east-1",
                endpoint_url=URL,
                aws_access_key_id=KEY,
                aws_secret_access_key=KEY,
                config=botocore.config.Config(signature_version=botocore.UNSIGNED),
            )
            self.client.meta.events.register("before-send", self._answer_botocore)
            self.stream = lambda **fields: self.client.converse_stream(modelId=model, **fields)[
                "stream"
            ]
        elif dialect.startswith("gemini"):
            http = httpx.Client(transport=self._transport(httpx))
            options = {"base_url": URL, "httpx_client": http}
            self.client = genai.Client(vertexai=False, api_key=KEY, http_options=options)
            create = self.client.models.generate_content_stream
            if dialect == "gemini-interactions":
                # Left on, the SDK would also watch each event for a turn to continue.
                plain = {"stream": True, "automatic_continuation": False}
                create = functools.partial(self.client.interactions.create, **plain)
            self.stream = functools.partial(create, model=model)
        elif dialect == "cohere":
            http = httpx.Client(transport=self._transport(httpx))
            self.client = cohere.ClientV2(KEY, base_url=URL, httpx_client=http, max_retries=0)
            self.stream = functools.partial(self.client.chat_stream, model=model)
        elif dialect == "ollama":
            headers = {"authorization": f"Bearer {KEY}"}
            self.client = ollama.Client(URL, transport=self._transport(httpx), headers=headers)
            self.stream = functools.partial(self.client.chat, model=model, stream=True)
        else:
            make = functools.partial(openai.OpenAI, api_key=KEY)
            if dialect == "anthropic":
                make = _CLAUDE_CLIENTS[host]
            http = httpx2.Client(transport=self._transport(httpx2))
            self.client = make(base_url=URL, http_client=http, max_retries=0)
            if dialect == "openai-chat":
                self.resource = self.client.chat.completions
            else:
                self.resource = getattr(
                    self.client, "messages" if dialect == "anthropic" else "responses"
                )
            self.stream = functools.partial(self.resource.create, model=model, stream=True)

    def _transport(self, package):
        def respond(request):
            headers = {"content-type": self.content_type}
            return package.Response(
                200, headers=headers, content=iter(self.answer(request.content))
            )

        return package.MockTransport(respond)

    def _answer_botocore(self, request, **_):
        return AWSResponse(request.url, 200, {}, _RawBody(self.answer(request.body)))

    def serve(self, chunks, content_type="text/event-stream"):
        self.answer = lambda body: chunks
        self.content_type = content_type

    def open(self, chunks, prime):
        """The plain iterator over a response, with the request already sent.

        Three SDKs send nothing until their first event is asked for. With `prime`, that one is
        taken now and returned apart.
        """
        self.serve(chunks)
        events = iter(self.stream(**GREETINGS[self.dialect]))
        is_lazy = self.dialect in ("ollama", "gemini", "cohere")
        return [next(events)] if prime and is_lazy else [], events

    def parser_of(self, body):
        """A function that parses an unstreamed response, whose request has been sent."""
        self.serve([body], "application/json")
        create = self.resource.with_raw_response.create
        return create(model=MODELS[self.dialect], **GREETINGS[self.dialect]).parse

    def as_payload(self, event):
        """An event as the JSON that it came from."""
        if self.dialect == "bedrock":
            return next(iter(event.values()))
        return json.loads(event.model_dump_json(exclude_none=True, warnings=False))


sdk = functools.cache(SDK)
