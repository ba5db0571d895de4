import dataclasses
import pickle

import attrs
import pytest

from tokenwire import (
    Message,
    OutputError,
    Refusal,
    Request,
    RequestError,
    StopReason,
    Text,
    ToolCall,
)


@dataclasses.dataclass
class City:
    name: str


def reply(*texts):
    return Message(blocks=tuple(map(Text, texts)), stop_reason=StopReason.STOP)


WHOLE = reply('{"name": ', '"Oslo"}')


def test_an_answer_may_span_blocks():
    assert WHOLE.parse(City) == City("Oslo")


def test_unions_that_differ_only_in_order_are_not_taken_for_each_other():
    @dataclasses.dataclass
    class Town:
        name: str

    assert type(WHOLE.parse(City | Town)) is City
    assert type(WHOLE.parse(Town | City)) is Town


def test_changing_one_requests_schema_leaves_the_next_alone():
    Request(messages=[], output=City).output.schema["properties"]["name"]["type"] = "integer"
    assert Request(messages=[], output=City).output.schema["properties"]["name"]["type"] == "string"


@pytest.mark.parametrize("text", ['{"value": [{"name": "Oslo"}]}', '[{"name": "Oslo"}]'])
def test_a_root_that_is_not_an_object_is_read_wrapped_or_bare(text):
    assert Request(messages=[], output=list[City]).output.schema["required"] == ["value"]
    assert reply(text).parse(list[City]) == [City("Oslo")]


@pytest.mark.parametrize(
    ("message", "words"),
    [
        (attrs.evolve(WHOLE, complete=False), "cut off"),
        (attrs.evolve(WHOLE, stop_reason=StopReason.LENGTH), "token limit"),
        (attrs.evolve(WHOLE, stop_reason=None), "does not say why"),
        (attrs.evolve(WHOLE, stop_reason=StopReason.REFUSAL, raw_stop_reason="SAFETY"), "SAFETY"),
        (attrs.evolve(WHOLE, blocks=(*WHOLE.blocks, Refusal("No."))), 'refused, saying "No."'),
        (attrs.evolve(WHOLE, blocks=(*WHOLE.blocks, ToolCall("a", "f", {}))), "called a tool"),
        (reply(), "is not JSON"),
        (reply('{"name": "Oslo"} Done!'), "is not JSON"),
        (reply('"\ud800"'), "is not JSON"),
        (reply("[" * 100_000), "is not JSON"),
        (reply('{"name": 1}'), r"\$\.name: expected a string, got 1"),
    ],
)
def test_anything_else_is_an_error_that_keeps_the_message(message, words):
    with pytest.raises(OutputError, match=words) as caught:
        message.parse(City)
    assert caught.value.message is message
    assert pickle.loads(pickle.dumps(caught.value)).message == message


def test_a_place_inside_the_wrapper_is_named_as_it_was_sent():
    with pytest.raises(OutputError, match=r"\$\.value\[1\]: expected an integer"):
        reply('{"value": [1, "x"]}').parse(list[int])


def test_a_type_that_cannot_be_checked_is_refused():
    with pytest.raises(RequestError, match="Exception is not a type that JSON can hold"):
        Request(messages=[], output=Exception)
    with pytest.raises(TypeError):
        WHOLE.parse(Exception)
