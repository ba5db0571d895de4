import json
import sys

import pytest
from hypothesis import given, settings, strategies as st

from tests.support.translating import DIALECTS, SEQUENTIAL, encoded
from tokenwire import (
    BlockEnd,
    BrokenToolCall,
    Done,
    Encoder,
    LimitError,
    Limits,
    MalformedError,
    Message,
    Reasoning,
    ReasoningDelta,
    Text,
    TextDelta,
    ToolCall,
    ToolCallDelta,
    ToolCallStart,
    events_of,
)
from tokenwire.testing.strategies import arguments, texts

END = Done(Message())
sequential = pytest.mark.parametrize("dialect", SEQUENTIAL)


def call(index, *pieces):
    """The start and deltas of a call, and its end."""
    start = ToolCallStart(index, f"c{index}", "save")
    end = BlockEnd(index, ToolCall(start.id, start.name, json.loads("".join(pieces) or "{}")))
    return [start, *(ToolCallDelta(index, piece) for piece in pieces)], end


@st.composite
def interleavings(draw):
    """Blocks, and their events shuffled together in any way that keeps each one's order."""
    kinds = st.builds(Text, texts()) | st.builds(Reasoning, texts()) | arguments()
    blocks = [
        ToolCall(f"c{index}", "save", block) if isinstance(block, dict) else block
        for index, block in enumerate(draw(st.lists(kinds, max_size=5)))
    ]
    _, *events, _ = events_of(Message(blocks=tuple(blocks)), delta_size=draw(st.integers(3, 12)))
    queues = [[e for e in reversed(events) if e.index == index] for index in range(len(blocks))]
    turns = draw(st.permutations([event.index for event in events]))
    return Message(blocks=tuple(blocks)), [queues[turn].pop() for turn in turns]


@settings(max_examples=150)
@given(interleavings())
def test_any_interleaving_keeps_the_text_and_the_calls(interleaving):
    message, events = interleaving

    def said(kind, events):
        return sorted("".join(event.text for event in events if isinstance(event, kind)))

    for dialect in DIALECTS:
        outcome = encoded(dialect, [*events, END]).read()
        got = {call.id: call.arguments for call in outcome.whole.tool_calls}
        assert got == {call.id: call.arguments for call in message.tool_calls}
        for kind in (TextDelta, ReasoningDelta):
            assert said(kind, outcome.events) == said(kind, events)
        if dialect in SEQUENTIAL:
            places = [event.index for event in outcome.events if hasattr(event, "index")]
            assert places == sorted(places)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_interleaved_calls_keep_their_order(dialect):
    (one, end_one), (two, end_two) = call(0, '{"a"', ":1}"), call(1, '{"b"', ":2}")
    events = [event for pair in zip(one, two, strict=True) for event in pair]
    outcome = encoded(dialect, [*events, end_one, end_two, END]).read()
    assert outcome.calls == [("save", {"a": 1}), ("save", {"b": 2})]


@sequential
def test_a_call_with_whole_arguments_holds_nothing_back(dialect):
    encoder = encoded(dialect, call(0, '{"a":1}')[0]).by
    assert all(map(encoder.encode, call(1, '{"b"', ":2}")[0]))


@sequential
def test_text_waits_for_a_call_and_then_flows_again(dialect):
    begun, end = call(0, '{"a"', ":1}")
    encoder = encoded(dialect, begun[:2]).by
    assert encoder.encode(TextDelta(1, "early")) == b""
    assert b"early" not in encoder.encode(begun[2])
    assert b"early" in encoder.encode(end)
    assert b"late" in encoder.encode(TextDelta(1, "late"))


@sequential
def test_text_that_is_interrupted_goes_on_in_a_new_block(dialect):
    events = [TextDelta(0, "a"), ReasoningDelta(1, "b"), TextDelta(0, "c"), END]
    blocks = encoded(dialect, events).read().whole.blocks
    assert [(type(b), b.text) for b in blocks] == [(Text, "a"), (Reasoning, "b"), (Text, "c")]


@pytest.mark.parametrize("dialect", [name for name in SEQUENTIAL if name != "cohere"])
def test_a_signature_that_comes_late_is_kept(dialect):
    events = [ReasoningDelta(0, "a"), TextDelta(1, "b"), BlockEnd(0, Reasoning("a", "c2ln")), END]
    got = encoded(dialect, events).read().whole
    assert (got.reasoning, got.text, got.signatures) == ("a", "b", ["c2ln"])


@sequential
@pytest.mark.parametrize("closed_early", [False, True])
@pytest.mark.parametrize("final", [ToolCall("c0", "save", {}), ToolCall("c0", "save_as", {"a": 1})])
def test_a_call_that_changes_after_it_was_sent_fails(dialect, closed_early, final):
    events = [*call(0, '{"a":1}')[0], *[TextDelta(1, "b")] * closed_early]
    written = encoded(dialect, [*events, BlockEnd(0, final), END])
    assert isinstance(written.by.error, MalformedError)
    assert f"changed its call to '{final.name}'" in written.read().error.detail
    assert closed_early or not written.read().calls


@sequential
def test_a_call_that_waited_goes_out_under_its_final_name(dialect):
    begun, end = call(0)
    renamed = BlockEnd(1, ToolCall("c1", "save_as", {}))
    outcome = encoded(dialect, [*begun, *call(1)[0], renamed, end, END]).read()
    assert outcome.calls == [("save", {}), ("save_as", {})]


@sequential
def test_a_call_that_breaks_after_it_was_closed_fails(dialect):
    events = [*call(0, '{"a":1}')[0], TextDelta(1, "b"), ToolCallDelta(0, "x")]
    broken = BlockEnd(0, BrokenToolCall("c0", "save", '{"a":1}x', "not JSON"))
    assert encoded(dialect, [*events, broken, END]).read().error


@sequential
def test_what_waits_is_capped(dialect):
    events = [*call(0)[0], *[TextDelta(1, "x" * 100)] * 100]
    written = encoded(dialect, events, limits=Limits(max_message_size=5000))
    assert isinstance(written.by.error, LimitError) and written.read().error


def test_what_has_stopped_waiting_no_longer_counts():
    events = []
    for index in range(0, 200, 2):
        begun, end = call(index)
        events += [*begun, TextDelta(index + 1, "x" * 100), end]
    written = encoded("anthropic", [*events, END], limits=Limits(max_message_size=5000))
    assert len(written.read().whole.text) == 10_000


def steps(encoder, events):
    """The lines of Python that encoding takes, which unlike its time is the same on each run."""
    count = 0

    def trace(frame, event, argument):
        nonlocal count
        count += 1
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        body = b"".join(map(encoder.encode, events))
    finally:
        sys.settrace(before)
    return count, len(body)


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("stream", [True, False])
def test_thousands_of_open_blocks_stay_linear(dialect, stream):
    def cost(size):
        calls = [call(2 * index, '{"a"', ":1}") for index in range(size // 2)]
        events = [begun[turn] for turn in range(3) for begun, _ in calls]
        events += [TextDelta(2 * index + 1, "a") for index in range(size // 2)]
        encoder = Encoder(dialect, stream=stream)
        spent = steps(encoder, [*events, *(end for _, end in reversed(calls)), END])
        assert encoder.done and encoder.error is None
        return spent

    assert all(large < 11 * small for small, large in zip(cost(200), cost(2000), strict=True))
