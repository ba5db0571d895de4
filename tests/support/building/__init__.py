"""Helpers for tests of request building. Nothing here is ever sent."""

import json

import attrs

from tokenwire import Image, Message, Origin, Request, Resource, Tool, ToolCall, provider, user

URL = "http://127.0.0.1:9"
KEY = "dummy-key-0123"
SCHEMA = {
    "type": "object",
    "properties": {"city": {"$ref": "#/$defs/City"}},
    "required": ["city"],
    "additionalProperties": False,
    "$defs": {"City": {"type": "string", "default": None}},
}
WEATHER = Tool("weather", "Look it up", SCHEMA)
PNG = Image.from_bytes(b"png bytes", "image/png")
PDF = Resource.from_bytes(b"pdf bytes", "application/pdf", name="report.pdf")


@attrs.frozen(repr=False)
class Place:
    """A vendor, one of its dialects and a model."""

    vendor: str
    dialect: str
    model: str

    def __repr__(self):
        return f"{self.vendor}:{self.dialect}"

    def provider(self, **options):
        settings = {"base_url": URL, "api_key": KEY, "env": {}, "model": self.model}
        return provider(self.vendor, dialect=self.dialect, **settings | options)

    def send(self, request, *, stream=True, **options):
        """The body of a request."""
        return json.loads(self.provider(**options).build(request, stream=stream).body.decode())

    def body(self, *messages, **settings):
        return self.send(Request(messages=messages or [user("Hi")], **settings))

    def reply(self, *blocks, **fields):
        """A message that this vendor made."""
        return Message(blocks=blocks, origin=Origin(self.dialect, self.vendor), **fields)

    def using(self, model):
        return attrs.evolve(self, model=model)


CHAT = Place("openai", "openai-chat", "gpt-5.2")
RESPONSES = Place("openai", "openai-responses", "gpt-5.2")
ANTHROPIC = Place("anthropic", "anthropic", "claude-opus-4-8")
OLLAMA = Place("ollama", "ollama", "qwen3")
GEMINI = Place("gemini", "gemini", "gemini-3-flash-preview")
BEDROCK = Place("bedrock", "bedrock", "us.anthropic.claude-sonnet-4-5-20250929-v1:0")
COHERE = Place("cohere", "cohere", "command-a-plus-05-2026")
INTERACTIONS = Place("gemini", "gemini-interactions", "gemini-3-flash-preview")
EACH_DIALECT = [CHAT, RESPONSES, ANTHROPIC, OLLAMA, GEMINI, BEDROCK, COHERE, INTERACTIONS]

DEEPSEEK = Place("deepseek", "openai-chat", "deepseek-v4-pro")
MOONSHOT = Place("moonshot", "openai-chat", "kimi-k3")
MISTRAL = Place("mistral", "openai-chat", "mistral-large-latest")
OPENROUTER = Place("openrouter", "openai-chat", "anthropic/claude-opus-4.8")
VERTEX = Place("vertex", "gemini", "gemini-3-flash-preview")
GENERIC = Place("my-server", "openai-chat", "some-model")
EVERYWHERE = [*EACH_DIALECT, DEEPSEEK, MOONSHOT, MISTRAL, OPENROUTER, VERTEX, GENERIC]


def call(id="a", name="weather", **fields):
    return ToolCall(id, name, {"city": "Oslo"}, **fields)


def objects(value):
    """Every JSON object in a value, in the order of the text."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from objects(item)
