import pytest

from tests.support.conformance import GONE, Wire, assert_field_is_blamed

D = "openai-responses"
END = "response.completed"


@pytest.mark.parametrize(
    ("mark", "path", "value"),
    [
        ("response.created", "response.output", GONE),
        ("output_item.added", "output_index", GONE),
        ("output_item.added", "output_index", 1),
        ("output_item.done", "item.id", "another"),
        ("content_part.added", "part.type", "text"),
        ("output_text.delta", "content_index", GONE),
        ("output_text.delta", "output_index", 0),
        ("output_text.delta", "item_id", "another"),
        ("output_text.delta", "sequence_number", 0),
        ("output_text.done", "text", "Other words."),
        ("arguments.done", "arguments", "{}"),
        ("call_a", "item.call_id", GONE),
        (END, "response.id", "another"),
        (END, "response.status", "cancelled"),
        (END, "response.output", []),
        (END, "response.output[1].id", "another"),
        (END, "response.usage.output_tokens_details", GONE),
    ],
)
def test_a_field_of_a_stream(mark, path, value):
    assert_field_is_blamed(D, mark, path, value)


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("status", "done"),
        ("created_at", "today"),
        ("output[1].content[0].annotations", GONE),
        ("output[2].arguments", "{"),
        ("output[3].call_id", "call_a"),
    ],
)
def test_a_field_of_a_reply(path, value):
    assert_field_is_blamed(D, "", path, value, stream=False)


def test_order():
    assert Wire(D).drop("response.created").says("one response.created")
    assert Wire(D).drop("content_part.added").says("response.content_part.added before")
    assert Wire(D).drop("output_item.done").says("response.output_item.done for index 0")
    assert Wire(D).drop(END).says("without response.completed")


def test_an_incomplete_response_gives_a_known_reason():
    wire = Wire(D, False).put("", "status", "incomplete")
    assert wire.says("incomplete_details: expected an object")
    assert wire.put("", "incomplete_details", {"reason": "other"}).says("max_output_tokens")


def test_a_field_that_openai_added_lately_is_only_wanted():
    wire = Wire(D, False).put("", "usage.input_tokens_details.cache_write_tokens", GONE)
    assert wire.says("cache_write_tokens", "warning")
    assert wire.found() == []


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("response.output[2].id", GONE),
        ("response.output[2].arguments", '{"city": "Rome"}'),
        ("response.output[1].content[0].text", ""),
    ],
)
def test_the_last_event_repeats_what_was_streamed(path, value):
    assert_field_is_blamed(D, END, path, value)
