"""Ways to run an encoder or a translator, and to read what it wrote."""

import json

import attrs

from tests.support.decoding import run
from tokenwire import Encoder, SSEDecoder, Translator, dialect_names

DIALECTS = dialect_names()
SEQUENTIAL = ("anthropic", "openai-responses", "bedrock", "cohere", "gemini-interactions")


@attrs.frozen
class Written:
    """A response, and the `Encoder` or `Translator` that wrote it."""

    dialect: str
    stream: bool
    body: bytes
    by: Encoder | Translator

    @property
    def head(self):
        return {"status": self.by.status, "headers": self.by.headers}

    def read(self, **options):
        return run(self.dialect, self.body, **self.head, **options)


def encoded(dialect, events, stream=True, **options):
    encoder = Encoder(dialect, stream=stream, **options)
    return Written(dialect, stream, b"".join(map(encoder.encode, events)), encoder)


def translated(source, target, chunks, cause=None, stream=True, **options):
    translator = Translator(source, target, stream=stream, **options)
    body = b"".join(map(translator.feed, [chunks] if isinstance(chunks, bytes) else chunks))
    return Written(target, stream, body + translator.finish(cause), translator)


def payloads(written):
    """The JSON of each server-sent event."""
    events = SSEDecoder().feed(written.body)
    return [json.loads(event.data) for event in events if event.data != "[DONE]"]
