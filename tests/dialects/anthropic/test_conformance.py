import pytest

from tests.support.conformance import GONE, Wire, assert_field_is_blamed, error_faults

D = "anthropic"


@pytest.mark.parametrize(
    ("mark", "path", "value"),
    [
        ("message_start", "message.usage", GONE),
        ("message_start", "message.content", None),
        ("message_start", "message.role", "model"),
        ("content_block_start", "index", 1),
        ("call_a", "content_block.input", GONE),
        ("call_b", "content_block.id", "call_a"),
        ("Looking", "index", 0),
        ("Looking", "delta.type", "text"),
        ("Looking", "delta.text", None),
        ("message_delta", "delta.stop_reason", "stop"),
        ("message_delta", "usage.output_tokens", GONE),
    ],
)
def test_a_field_of_a_stream(mark, path, value):
    assert_field_is_blamed(D, mark, path, value)


@pytest.mark.parametrize(
    ("path", "value"), [("stop_reason", None), ("type", GONE), ("content[2].input", "{}")]
)
def test_a_field_of_a_reply(path, value):
    assert_field_is_blamed(D, "", path, value, stream=False)


def test_order():
    assert Wire(D).drop("message_start").says("one message_start")
    assert Wire(D).copy("message_start", before="Looking").says("one message_start")
    assert Wire(D).drop("content_block_stop").says("content_block_stop for index 0 before")
    assert Wire(D).drop("message_delta").says("a message_delta with a stop_reason")
    assert Wire(D).drop("message_stop").says("without message_stop")
    assert Wire(D).copy("Looking", before="message_stop").says("no content after the stop")
    assert Wire(D).put("Oslo", "delta.partial_json", "{").says("the JSON of an object")


def test_events_need_their_names():
    wire = Wire(D)
    wire.events = [("", data) for _, data in wire.events]
    (departure,) = wire.found()
    assert ("an event: line" in departure.text, departure.count) == (True, len(wire.events))


def test_a_new_event_passes():
    assert Wire(D).add("news", {"type": "news"}, before="Looking").found() == []


def test_warnings():
    assert Wire(D, False).put("", "content[0].signature", "").says("a signature", "warning")
    estimated = Wire(D).put("message_start", "message.usage.input_tokens", 3)
    assert estimated.says("the count that message_start gave", "warning")


def test_errors():
    assert error_faults(D, {"type": "error", "error": {"type": "api_error", "message": ""}}) == []
    assert error_faults(D, {"error": {"type": "oops", "message": ""}}) == ["type", "error.type"]
