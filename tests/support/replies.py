"""Small responses for the tests of calls and drivers."""

import json

from tokenwire import (
    Encoder,
    Message,
    Request,
    StopReason,
    Text,
    ToolCall,
    Usage,
    dialect_names,
    events_of,
    user,
)

DIALECTS = dialect_names()
KEY = "sk-dummy-0123456789abcdef"
REQUEST = Request(model="m", messages=[user("Hi")], max_tokens=50)


def event(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode()


def delta(text):
    return event("content_block_delta", index=0, delta={"type": "text_delta", "text": text})


def error_body(kind, message="no"):
    return json.dumps({"type": "error", "error": {"type": kind, "message": message}}).encode()


# An Anthropic stream is START, some deltas, then FINISH.
START = event("message_start", message={"id": "a", "model": "m", "usage": {"input_tokens": 7}})
START += event("content_block_start", index=0, content_block={"type": "text", "text": ""})
FINISH = event("content_block_stop", index=0)
FINISH += event("message_delta", delta={"stop_reason": "end_turn"}, usage={"output_tokens": 2})
FINISH += event("message_stop")
PING = event("ping")
OVERLOADED = event("error", error={"type": "overloaded_error", "message": "Overloaded"})
HELLO = START + delta("Hel") + delta("lo") + FINISH


def turn(*blocks, stop=None):
    calls = any(not isinstance(block, str) for block in blocks)
    return Message(
        blocks=tuple(Text(block) if isinstance(block, str) else block for block in blocks),
        stop_reason=stop or (StopReason.TOOL_CALLS if calls else StopReason.STOP),
        usage=Usage(10, 3),
    )


def call(name, id="call_1", **arguments):
    return ToolCall(id, name, arguments)


def body_of(message, dialect="anthropic", stream=True):
    return b"".join(map(Encoder(dialect, stream=stream).encode, events_of(message)))
