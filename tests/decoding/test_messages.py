"""Whole messages with no framing."""

import contextlib
import json
import threading

import pytest
from websockets.sync.client import connect
from websockets.sync.server import serve

from tests.test_docs import ROOT, examples
from tokenwire import (
    Decoder,
    LimitError,
    Limits,
    MalformedError,
    Message,
    ProviderError,
    Reasoning,
    Request,
    SSEDecoder,
    Text,
    ToolCall,
    TruncatedError,
    Unknown,
    decode,
    encode,
    provider,
    user,
)

RESPONSES = "openai-responses"
REPLY = Message(blocks=(Reasoning("Hm"), Text("Hi, é\nthere"), ToolCall("c", "f", {"a": [1, 2]})))
REFUSED = {
    "type": "error",
    "status": 429,
    "error": {"type": "x", "message": "Slow down", "headers": {"Retry-After": "7"}},
}


def messages(dialect=RESPONSES, **more):
    texts = [event.data for event in SSEDecoder().feed(encode(dialect, REPLY, delta_size=2))]
    return [json.dumps(json.loads(text) | more, indent=1) for text in texts] if more else texts


def fed(given, dialect=RESPONSES, **options):
    decoder = Decoder(dialect, **options)
    events = [event for message in given for event in decoder.feed_message(message)]
    return events + decoder.finish()


@pytest.mark.parametrize("dialect", [RESPONSES, "openai-chat", "anthropic", "gemini"])
def test_they_give_the_events_of_the_same_stream_over_http(dialect):
    expected = list(decode(dialect, encode(dialect, REPLY, delta_size=2)))
    assert fed(messages(dialect), dialect) == expected
    assert fed(map(str.encode, messages(dialect)), dialect) == expected


def test_any_early_end_is_a_truncation():
    whole = messages()
    for count in range(len(whole)):
        error = fed(whole[:count])[-1].error
        assert type(error) is TruncatedError
        assert all(call.arguments == {"a": [1, 2]} for call in error.partial.tool_calls)


def test_half_a_message_is_not_joined_to_the_next():
    first, second, *rest = messages()
    assert type(fed([first, second[:20], second[20:], *rest])[-1].error) is MalformedError


def test_a_message_past_the_limit():
    error = fed(messages(), limits=Limits(max_frame_bytes=100))[-1].error
    assert type(error) is LimitError


def test_an_error_has_the_status_and_delay_in_its_json():
    error = fed([json.dumps(REFUSED)])[-1].error
    assert (error.kind, error.status, error.retry_after) == ("rate_limited", 429, 7)


def test_steering_events_are_passed_on():
    steered = '{"type":"response.steer.accepted"}'
    events = fed([steered, *messages()])
    assert events[0] == Unknown(steered.encode()) and events[-1].message.text == REPLY.text


def test_another_lanes_text_is_never_taken_in():
    ours, theirs = messages(stream_id="a"), messages(stream_id="b")
    assert fed(ours)[-1].message.text == REPLY.text
    for place in range(1, len(ours)):
        error = fed([*ours[:place], theirs[place], *ours[place:]])[-1].error
        assert "another stream_id" in str(error)


def test_bytes_and_messages_do_not_mix():
    decoder = Decoder(RESPONSES)
    decoder.feed(b"data: ")
    with pytest.raises(RuntimeError, match="cannot follow"):
        decoder.feed_message("{}")


@contextlib.contextmanager
def recipe(*answers):
    """The recipe in the docs, on one socket whose server gives these answers and then closes."""

    def answer(socket):
        for given in answers:
            assert json.loads(socket.recv())["type"] == "response.create"
            for message in given:
                socket.send(message)

    code = next(code for _, code, _ in examples(ROOT / "docs/embedding.md") if "respond(" in code)
    names = {}
    exec(code.partition("\nhttp = ")[0], names)
    http = provider("openai/m", api_key="dummy", env={}).build(Request(messages=[user("Hi")]))
    with serve(answer, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with connect(f"ws://127.0.0.1:{server.socket.getsockname()[1]}", proxy=None) as socket:
            yield lambda: list(names["respond"](socket, http))[-1].message


def test_the_recipe_through_a_reply_an_error_and_a_cut():
    with recipe(messages(), [json.dumps(REFUSED)], messages(), messages()[:-1]) as respond:
        assert respond().text == REPLY.text
        with pytest.raises(ProviderError, match="Slow down"):
            respond()
        assert respond().text == REPLY.text
        with pytest.raises(TruncatedError) as cut:
            respond()
    assert cut.value.partial.text == REPLY.text
