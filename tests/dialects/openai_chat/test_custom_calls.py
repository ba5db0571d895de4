import json

from tokenwire import Decoder, Opaque


def frame(delta, finish=None):
    chunk = {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}
    return f"data: {json.dumps(chunk)}\n\n".encode()


def test_a_streamed_custom_call_is_one_block_and_not_a_tool_call():
    first = {"index": 0, "id": "c", "type": "custom", "custom": {"name": "sql", "input": ""}}
    later = [{"index": 0, "custom": {"input": text}} for text in ("SELECT", " 1")]
    decoder = Decoder("openai-chat")
    for fragment in (first, *later):
        decoder.feed(frame({"tool_calls": [fragment]}))
    decoder.feed(frame({}, "tool_calls") + b"data: [DONE]\n\n")
    whole = {"id": "c", "type": "custom", "custom": {"name": "sql", "input": "SELECT 1"}}
    assert decoder.result().blocks == (Opaque("custom_tool_call", whole),)
