"""The shape cache: what it holds, what it may cost, and whom it serves."""

import re
import uuid
from unittest import mock

import attrs
import pytest

from tests.support.decoding import run
from tests.support.frames import CHAT
from tokenwire import dialect_named, register_dialect
from tokenwire.decoding.fastpath.shapes import SHAPES
from tokenwire.decoding.fastpath.stencil import Stencil
from tokenwire.dialects import registry
from tokenwire.dialects.openai_chat.deltas import FACTS
from tokenwire.dialects.openai_chat.read import ChatReader
from tokenwire.extend import ReasoningDraft, TextDraft
from tokenwire.framing.sse import SSESplitter


def known():
    return SHAPES.known(FACTS, SSESplitter.terminator)


def text_frames(count, **fields):
    return [CHAT.frame(CHAT.chunk({"content": f"w{n}"}) | fields) for n in range(count)]


def call_frames(call_id, count):
    def fragment(text):
        call = {"function": {"arguments": text, "name": "f"}, "id": call_id, "index": 0}
        return CHAT.frame(CHAT.chunk({"tool_calls": [call]}))

    return [fragment('{"a":"'), *(fragment(f"w{n}") for n in range(count))]


@pytest.fixture(autouse=True)
def no_stencils():
    """They would spare these simple frames the need for a shape."""
    with mock.patch.object(Stencil, "bind", return_value=None):
        yield


@pytest.fixture
def compiled():
    with mock.patch.object(re, "compile", side_effect=re.compile) as compile:
        yield compile


def test_only_so_many_shapes_are_kept():
    for number in range(40):
        run("openai-chat", text_frames(150, **{f"field_{number}": None}))
    assert len(known()) == 12


def test_only_so_many_patterns_for_large_chunks_are_kept():
    for size in range(300):
        run("openai-chat", b"".join(text_frames(20, id="x" * size)))
    assert 0 < len(SHAPES._runs) <= 256


def test_a_shape_holds_no_id_and_serves_the_next_stream(compiled):
    ids = [uuid.uuid4().hex for _ in range(20)]
    run("openai-chat", call_frames(ids[0], 20))
    assert len(known()) == 1
    assert ids[0].encode() not in known()[0].pattern.pattern
    compiled.reset_mock()
    for call_id in ids[1:]:
        run("openai-chat", call_frames(call_id, 20))
    assert compiled.call_count == 0


def test_a_nested_value_that_changes_costs_no_compiling_after_the_first(compiled):
    for stream in range(20):
        frames = [
            CHAT.frame(CHAT.chunk({"content": "a"}) | {"meta": {"at": 1000 * stream + n + 1}})
            for n in range(50)
        ]
        assert run("openai-chat", frames).message.text == "a" * 50
    assert len({call.args for call in compiled.call_args_list}) <= 1
    assert compiled.call_count <= 1


def test_learning_is_paid_for_by_parsing(compiled):
    SHAPES.reset()
    run("openai-chat", text_frames(50))
    assert compiled.call_count == 0
    for number in range(100):  # each has a shape of its own, so no learning ever repays
        run("openai-chat", [*text_frames(50, **{f"field_{number}": None}), b"data: [DONE]\n\n"])
    assert 0 < compiled.call_count <= 5000 / 250


def test_a_reader_that_looks_at_its_text_is_never_bypassed(monkeypatch):
    class Tagged(ChatReader):
        kind = ReasoningDraft

        def _text(self, delta, number, logprobs, whole):
            if delta.content == "</think>":
                self.kind = TextDraft
            elif delta.content:
                self.out.append(self.out.flow(self.kind), delta.content)

    monkeypatch.setattr(registry, "_dialects", dict(registry._dialects))
    register_dialect(attrs.evolve(dialect_named("openai-chat"), name="tagged", reader=Tagged))
    pieces = [*"a" * 30, "</think>", *"b" * 30]
    frames = [CHAT.frame(CHAT.chunk({"content": piece})) for piece in pieces]
    run("openai-chat", frames)
    for _ in range(3):
        message = run("tagged", frames).message
        assert (message.reasoning, message.text) == ("a" * 30, "b" * 30)


def test_a_copy_of_the_text_in_another_spelling_is_not_taken_for_it():
    def frames(content, *texts):
        chunk = b'data: {"choices":[{"delta":{"content":"%b"},"text":"%b"}]}\n\n'
        return [chunk % (content, text) for text in texts]

    run("openai-chat", frames(b"", *(b"w%d" % n for n in range(9))))
    assert run("openai-chat", frames(b"\\u0061", *[b"a"] * 3, *[b"b"] * 3)).message.text == "a" * 6
