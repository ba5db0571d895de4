"""Starting inputs, all written by our own encoder."""

import functools
import gzip
import json

from tokenwire import (
    BrokenToolCall,
    Encoder,
    ErrorKind,
    Failed,
    Image,
    Message,
    Opaque,
    ProviderError,
    Reasoning,
    Refusal,
    SSEDecoder,
    StopReason,
    Text,
    ToolCall,
    Usage,
    encode,
    events_of,
)
from tokenwire.testing.oddities import oddity_names, with_oddities

from .responses import DIALECTS

ARGUMENTS = {"path": "C:\\é\U0001f600\n", "list": [1, -2.5e-3, True, None, {"a": []}], "": {}}
_USAGE = Usage(30, 20, 10, 5, 4)
_USUAL = Message(
    blocks=(
        Reasoning("Hm\u2028", "c2ln"),
        Text('Hi "é\U0001f600"'),
        ToolCall("c1", "save", {"a": "b\n"}),
        ToolCall("c2", "list", {}, signature="c2ln"),
    ),
    id="r1",
    model="m",
    usage=_USAGE,
)
_CITED = {"type": "url_citation", "groundingMetadata": {"url": "u"}}
_RARE = (
    (Text("t", citations=(_CITED,), logprobs=({"token": "t"},), signature="c2ln"), Refusal("No")),
    (Reasoning("", "YmxvYg==", redacted=True), Image(data="AAAA", media_type="image/png")),
    (
        Opaque("server_tool_use", {"type": "server_tool_use", "id": "s", "input": {}}),
        Opaque("executableCode", {"executableCode": {"code": "1"}}),
        Opaque("toolUse", {"toolUseId": "s", "name": "n", "type": "server_tool_use", "input": {}}),
        Opaque("citation", {"type": "PLAN", "text": "t"}),
        Opaque("google_search_result", {"type": "google_search_result", "result": [{}]}),
        Opaque("audio", {"type": "audio", "data": "AAAA"}),
        Opaque("toolResult", {"toolUseId": "s", "content": [{"text": "t"}]}),
    ),
    (ToolCall("c1", "save", ARGUMENTS), BrokenToolCall("c2", "save", '{"a": "b', "cut")),
)
# Long enough for the decoder to learn their shape and take its fast path.
_RUNS = (Text("abc é\n" * 4), Reasoning("abc é\n" * 4), ToolCall("c1", "f", {"a": "bcd" * 6}))


@functools.cache
def bodies(dialect):
    messages = [
        _USUAL,
        Message(blocks=(Text("a"),), alternatives=(Message(blocks=(Text("b"),)),)),
        *(Message(blocks=blocks, stop_reason=StopReason.LENGTH) for blocks in _RARE),
    ]
    found = [encode(dialect, m, stream=stream) for m in messages for stream in (True, False)]
    found += [encode(dialect, Message(blocks=(block,)), delta_size=1) for block in _RUNS]
    usual = encode(dialect, _USUAL, delta_size=6)
    found += [with_oddities(dialect, usual, (name,)) for name in oddity_names(dialect)]
    error = ProviderError("Try again in 2s", kind=ErrorKind.RATE_LIMITED, retry_after=2)
    for stream in (True, False):
        events = [*list(events_of(_USUAL))[:4], Failed(error)]
        found.append(b"".join(map(Encoder(dialect, stream=stream).encode, events)))
    return [*found, *arrays()] if dialect == "gemini" else found


def arrays():
    """Gemini's stream as it is without `alt=sse`."""
    items = [event.data for event in SSEDecoder().feed(encode("gemini", _USUAL))]
    return [f"[{items[-1]}]".encode(), ("[" + ",\r\n".join(items) + "\n]").encode()]


def documents():
    texts = [json.dumps(ARGUMENTS), json.dumps(ARGUMENTS, ensure_ascii=False, indent=1)]
    texts += ['{"a": "raw\n\ttab", "b": "C:\\dir\\u12"}', '["\\ud83d", "\\ud83d\\ude00"]', "-1.5e3"]
    return [*(text.encode() for text in texts), encode("anthropic", _USUAL, stream=False)]


def translations():
    """Each body after the two bytes that `check_translator` reads, with the targets in turn."""
    return [
        bytes([source, (turn + offset) % len(DIALECTS) + (192 if turn % 4 == 3 else 0)]) + body
        for source, dialect in enumerate(DIALECTS)
        for turn, body in enumerate(bodies(dialect))
        for offset in (0, 3)
    ]


def http_responses():
    body = encode("ollama", Message(blocks=(Text("Hi"),)))
    packed, ok = gzip.compress(body, mtime=0), b"HTTP/1.1 200 OK\r\n"
    chunks = b"%x;a=b\r\n%b\r\n1\r\n\n\r\n0\r\nTrailer: 1\r\n\r\n" % (len(body), body)
    sized = b"Content-Length: %d\r\n\r\n%b"
    return [
        ok + b"Transfer-Encoding: chunked\r\n\r\n" + chunks,
        ok + b"Connection: close\r\n\r\n" + body,
        ok + b"Content-Encoding: gzip\r\n" + sized % (len(packed), packed),
        b"HTTP/1.1 100 Continue\r\n\r\n" + ok + sized % (len(body), body),
        b"HTTP/1.0 429 Too Many Requests\r\nRetry-After: 2\r\n" + sized % (2, b"{}"),
        b"HTTP/1.1 204 No Content\r\n\r\n",
    ]
