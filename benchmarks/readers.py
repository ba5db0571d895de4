"""The ways to read a stream: ours and the peers'."""

import base64
import collections
import itertools

import assel
import httpx
import httpx_sse
from botocore.eventstream import EventStreamBuffer
from orjson import loads

from tokenwire import Decoder, decode

from . import sdks
from .streams import SSE_DIALECTS, content_of
from .timing import Contender, plain

PACKAGES = (*sdks.PACKAGES, "httpx-sse", "assel", "orjson")
OURS, SDK, HAND = "tokenwire", "official SDK", "hand loop"
HTTPX_SSE, ASSEL, BUFFER = "httpx-sse + orjson", "assel + orjson", "botocore + orjson"


def _chat_text(payload):
    if choices := payload["choices"]:
        delta = choices[0]["delta"]
        if text := delta.get("content") or delta.get("reasoning_content") or delta.get("reasoning"):
            return text
        if calls := delta.get("tool_calls"):
            return calls[0]["function"]["arguments"]


def _anthropic_text(payload):
    if payload["type"] == "content_block_delta":
        delta = payload["delta"]
        return delta.get("text") or delta.get("thinking") or delta.get("partial_json")


def _ollama_text(payload):
    message = payload["message"]
    return message["content"] or message.get("thinking")


def _gemini_text(payload):
    parts = payload["candidates"][0]["content"]["parts"]
    return parts[0].get("text") if len(parts) == 1 else "".join(p.get("text", "") for p in parts)


def _bedrock_text(payload):
    if delta := payload.get("delta"):
        if "text" in delta:
            return delta["text"]
        if "toolUse" in delta:
            return delta["toolUse"]["input"]
        return delta["reasoningContent"].get("text")


def _cohere_text(payload):
    if payload["type"] == "content-delta":
        content = payload["delta"]["message"]["content"]
        return content.get("text") or content.get("thinking")
    if payload["type"] == "tool-call-delta":
        return payload["delta"]["message"]["tool_calls"]["function"]["arguments"]


def _interactions_text(payload):
    if delta := payload.get("delta"):
        if delta["type"] == "arguments_delta":
            return delta["arguments"]
        return delta.get("content", delta).get("text")


def _chunk_text(payload):
    return _anthropic_text(loads(base64.b64decode(payload["bytes"])))


TAKE_TEXT = {
    "openai-chat": _chat_text,
    "anthropic": _anthropic_text,
    "ollama": _ollama_text,
    "openai-responses": lambda payload: payload.get("delta"),
    "gemini": _gemini_text,
    "bedrock": _bedrock_text,
    "cohere": _cohere_text,
    "gemini-interactions": _interactions_text,
}


def with_decoder(dialect, chunks, **options):
    decoder = Decoder(dialect, **options)
    for chunk in chunks:
        for _ in decoder.feed(chunk):
            pass
    decoder.finish()
    return decoder.result()


def with_decode(dialect, chunks):
    for event in decode(dialect, chunks):  # noqa: B007 - the last one holds the message
        pass
    return event.message


def _sse_by_hand(chunks, take):
    pieces, rest = [], b""
    for chunk in chunks:
        lines = (rest + chunk).split(b"\n")
        rest = lines.pop()
        for line in lines:
            if line.startswith(b"data: {") and (text := take(loads(line[6:]))):
                pieces.append(text)
    return "".join(pieces)


def _ndjson_by_hand(chunks, take):
    pieces, rest = [], b""
    for chunk in chunks:
        lines = (rest + chunk).split(b"\n")
        rest = lines.pop()
        for line in lines:
            if text := take(loads(line)):
                pieces.append(text)
    return "".join(pieces)


def _binary_by_hand(chunks, take):
    """It verifies neither checksum, and skips the headers."""
    pieces, rest = [], b""
    for chunk in chunks:
        data, start = rest + chunk, 0
        while len(data) - start >= 12:
            end = start + int.from_bytes(data[start : start + 4])
            if end > len(data):
                break
            headers = int.from_bytes(data[start + 4 : start + 8])
            if text := take(loads(data[start + 12 + headers : end - 4])):
                pieces.append(text)
            start = end
        rest = data[start:]
    return "".join(pieces)


def _with_event_buffer(chunks, take):
    pieces, buffer = [], EventStreamBuffer()
    for chunk in chunks:
        buffer.add_data(chunk)
        for message in buffer:
            if text := take(loads(message.payload)):
                pieces.append(text)
    return "".join(pieces)


def _from_sse(events, take):
    pieces = []
    for event in events:
        if (data := event.data) != "[DONE]" and (text := take(loads(data))):
            pieces.append(text)
    return "".join(pieces)


def httpx_sse_events(chunks):
    headers = {"content-type": "text/event-stream"}
    response = httpx.Response(200, headers=headers, content=iter(chunks))
    return httpx_sse.EventSource(response).iter_sse()


def _official(stream, chunks, capped):
    client, take = sdks.sdk(stream.dialect, stream.host), TAKE_TEXT[stream.dialect]
    prime = len(stream.frames[0]) < len(stream.body) / 5  # or the work would be left out with it

    def drained():
        _, events = client.open(chunks, prime)
        return lambda: collections.deque(events, maxlen=0)

    def kept():
        first, events = client.open(chunks, prime)
        return lambda: list(itertools.chain(first, events))

    def text_of(events):
        return "".join(take(client.as_payload(event)) or "" for event in events)

    return Contender(drained, stream.deltas, text_of, checked=kept, capped=capped)


def ours(stream, chunks, reader=with_decoder):
    return plain(lambda: reader(stream.dialect, chunks), stream.content, read=content_of)


def peers(stream, chunks, capped=False):
    """Every peer that can read this dialect. None of them assembles a message."""
    dialect, take = stream.dialect, TAKE_TEXT[stream.dialect]
    is_chunked = stream.host == "bedrock-invoke"
    if is_chunked:
        take = _chunk_text

    def loop(read):
        return plain(lambda: read(chunks, take), stream.deltas, capped=capped)

    def library(events_of):
        def prepare():
            events = events_of(chunks)
            return lambda: _from_sse(events, take)

        return Contender(prepare, stream.deltas, capped=capped)

    found = {SDK: _official(stream, chunks, capped)}
    if dialect == "bedrock" or is_chunked:
        return found | {BUFFER: loop(_with_event_buffer), HAND: loop(_binary_by_hand)}
    if dialect in SSE_DIALECTS:
        found |= {HTTPX_SSE: library(httpx_sse_events), ASSEL: library(assel.parse)}
        return found | {HAND: loop(_sse_by_hand)}
    return found | {HAND: loop(_ndjson_by_hand)}


def best_library(took):
    return min((took[name] for name in (HTTPX_SSE, ASSEL, BUFFER) if name in took), default=None)
