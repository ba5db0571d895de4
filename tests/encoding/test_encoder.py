import attrs
import pytest
from hypothesis import given, settings, strategies as st

from tests.support.decoding import run
from tests.support.translating import DIALECTS, encoded
from tokenwire import (
    BlockEnd,
    BrokenToolCall,
    Done,
    Encoder,
    Image,
    KeepAlive,
    LimitError,
    Limits,
    Message,
    Opaque,
    Reasoning,
    ReasoningDelta,
    Refusal,
    Restart,
    Retrying,
    Start,
    StopReason,
    Text,
    TextDelta,
    ToolCall,
    ToolCallDelta,
    ToolCallStart,
    TruncatedError,
    Unknown,
    Usage,
    encode,
    events_of,
)
from tokenwire.dialects.writer import HOLE
from tokenwire.testing.strategies import messages

pytestmark = pytest.mark.parametrize("dialect", DIALECTS)
streamed_or_not = pytest.mark.parametrize("stream", [True, False])

NO_WORD_FOR_REFUSAL = ("cohere", "gemini-interactions")
CALL = ToolCall("c1", "save", {"a": 1})
END = Done(Message())
delta_sizes = st.none() | st.integers(1, 9)


def round_trip(dialect, *blocks, stream=True, source=None, **fields):
    events = events_of(Message(blocks=blocks, **fields), delta_size=2)
    return encoded(dialect, events, stream, source=source).read().whole


def plain(message):
    return tuple(attrs.evolve(block, extra=None) for block in message.blocks)


@settings(max_examples=60)
@given(data=st.data(), size=delta_sizes)
def test_a_message_comes_back_equal(dialect, data, size):
    message = data.draw(messages(dialect))
    for stream in (True, False):
        body = encode(dialect, message, stream=stream, delta_size=size)
        assert run(dialect, body).whole == message


@settings(max_examples=25)
@given(message=messages(), size=delta_sizes)
def test_what_all_dialects_carry_comes_through_from_another(dialect, message, size):
    for stream in (True, False):
        events = events_of(message, delta_size=size)
        got = encoded(dialect, events, stream, source="elsewhere").read().whole
        assert (plain(got), got.stop_reason) == (message.blocks, message.stop_reason)
        assert attrs.astuple(got.usage)[:2] == attrs.astuple(message.usage)[:2]


@settings(max_examples=25)
@given(data=st.data(), size=st.integers(1, 4), stream=st.booleans())
def test_the_run_shortcut_agrees_with_the_general_path(dialect, data, size, stream):
    events = list(events_of(data.draw(messages(dialect)), delta_size=size))
    fast, general = (Encoder(dialect, stream=stream, source=dialect) for _ in range(2))
    for event in events:
        assert general.encode(Unknown(b"")) == b""  # any other event ends a run
        assert fast.encode(event) == general.encode(event)


@streamed_or_not
def test_vendor_data_stays_out_of_other_dialects(dialect, stream):
    secret = {"type": "SECRET", "SECRET": 1, "groundingMetadata": {"SECRET": 1}}
    blocks = (
        Reasoning("hm", "SECRET", extra={"id": "SECRET"}),
        Reasoning("", "SECRET", redacted=True),
        Text("hi", citations=(secret,), logprobs=(secret,), signature="SECRET"),
        Opaque("SECRET", secret),
        attrs.evolve(CALL, signature="SECRET", extra={"namespace": "SECRET"}),
        BrokenToolCall("c2", "save", '{"a', "cut", signature="SECRET", extra=secret),
    )
    extra = dict.fromkeys(["stop_sequence", "finishMessage", "trace"], "SECRET")
    message = Message(
        blocks=blocks, stop_reason=StopReason.LENGTH, raw_stop_reason="SECRET", extra=extra
    )
    # Ollama has a place for none of it.
    assert (b"SECRET" in encoded(dialect, events_of(message), stream).body) == (dialect != "ollama")
    written = encoded(dialect, events_of(message), stream, source="elsewhere")
    assert b"SECRET" not in written.body
    assert (written.read().whole.reasoning, written.read().whole.text) == ("hm", "hi")


@streamed_or_not
def test_a_refusal_is_text_where_it_has_no_place(dialect, stream):
    reason = StopReason.LENGTH if dialect in NO_WORD_FOR_REFUSAL else StopReason.REFUSAL
    got = round_trip(dialect, Refusal("No"), stream=stream, stop_reason=reason)
    assert plain(got) == ((Refusal if dialect.startswith("openai") else Text)("No"),)
    assert got.stop_reason is reason


@streamed_or_not
def test_images_go_where_there_is_a_place_for_them(dialect, stream):
    inline = Image(data="AAAA", media_type="image/webp")
    linked = Image(url="https://example.com/a.png")
    expected = {
        "openai-chat": (inline, linked),
        "anthropic": (),
        "cohere": (),
        "gemini-interactions": (inline, linked),
        "ollama": (),
    }.get(dialect, (inline,))
    got = round_trip(dialect, inline, linked, Text("a"), stream=stream, source="elsewhere")
    assert tuple(block for block in plain(got) if block != Text("a")) == expected


@streamed_or_not
def test_usage_keeps_each_count_that_has_a_place(dialect, stream):
    expected = {"ollama": (10, None, None), "gemini": (10, None, 4), "bedrock": (10, 5, None)}
    expected["cohere"] = expected["gemini-interactions"] = expected["gemini"]
    got = round_trip(dialect, stream=stream, usage=Usage(30, 20, 10, 5, 4))
    assert got.usage == Usage(30, 20, *expected.get(dialect, (10, 5, 4)))


def test_unreported_usage_is_zero_only_where_it_is_required(dialect):
    required = dialect in ("anthropic", "bedrock")
    assert round_trip(dialect, Text("a")).usage == (Usage(0, 0) if required else Usage())


@streamed_or_not
@pytest.mark.parametrize("reason", [*list(StopReason)[:4], None])
def test_stop_reasons_carry_over(dialect, stream, reason):
    blocks = (CALL,) if reason is StopReason.TOOL_CALLS else (Text("a"),)
    if reason is StopReason.REFUSAL and dialect in NO_WORD_FOR_REFUSAL:
        events = events_of(Message(blocks=blocks, stop_reason=reason))
        assert not encoded(dialect, events, stream, source="elsewhere").read().message.ended_well
        return
    got = round_trip(dialect, *blocks, stream=stream, source="elsewhere", stop_reason=reason)
    assert got.stop_reason is (reason or StopReason.STOP)


def test_a_stop_word_is_kept_only_if_it_means_the_same(dialect):
    unknown = StopReason.INCOMPLETE if dialect == "openai-responses" else StopReason.OTHER
    assert round_trip(dialect, stop_reason=unknown, raw_stop_reason="new").raw_stop_reason == "new"
    got = round_trip(dialect, stop_reason=StopReason.LENGTH, raw_stop_reason="new")
    assert got.stop_reason is StopReason.LENGTH


@streamed_or_not
@pytest.mark.parametrize(
    "text", ["", " ", "null", "{}", '{"a":1}', '{"a":1}\\', '{"a":', "[1]", "x"]
)
def test_a_broken_call_never_becomes_whole(dialect, stream, text):
    broken = BrokenToolCall("c2", "erase", text, "disowned")
    got = round_trip(dialect, CALL, Text("a"), broken, stream=stream, stop_reason=StopReason.STOP)
    assert {call.name for call in got.tool_calls} <= {"save"}
    if dialect.startswith(("openai", "cohere")):
        assert [call.name for call in got.tool_calls + got.broken_tool_calls] == ["save", "erase"]
    else:
        assert got.stop_reason is StopReason.LENGTH


@streamed_or_not
def test_a_call_that_never_ends_is_broken(dialect, stream):
    events = [ToolCallStart(0, "c1", "save"), ToolCallDelta(0, '{"a":1}'), END]
    got = encoded(dialect, events, stream).read().whole
    assert not got.tool_calls and (got.broken_tool_calls or not got.ended_well)


@streamed_or_not
def test_text_needs_no_start_and_no_end(dialect, stream):
    events = [ReasoningDelta(0, "h"), ReasoningDelta(0, "m"), TextDelta(1, "hi"), END]
    assert plain(encoded(dialect, events, stream).read().whole) == (Reasoning("hm"), Text("hi"))


@streamed_or_not
def test_blocks_need_no_deltas(dialect, stream):
    blocks = (Reasoning("hm"), Text("hi"), CALL)
    ends = [BlockEnd(index, block) for index, block in enumerate(blocks)]
    for events in ([*ends, END], [Done(Message(blocks=blocks))]):
        assert plain(encoded(dialect, events, stream).read().whole) == blocks


@streamed_or_not
def test_an_incomplete_message_fails(dialect, stream):
    message = Message(blocks=(Text("a"),), complete=False)
    for events in (events_of(message), [Done(message)]):
        written = encoded(dialect, events, stream)
        assert isinstance(written.by.error, TruncatedError) and written.read().error


@streamed_or_not
def test_other_choices_are_kept_where_there_are_choices(dialect, stream):
    others = (Message(), Message(blocks=(Text("c"),), stop_reason=StopReason.LENGTH))
    got = round_trip(dialect, Text("a"), stream=stream, alternatives=others)
    found = [(other.text, other.stop_reason) for other in got.alternatives]
    has_choices = dialect in ("openai-chat", "gemini")
    assert got.text == "a"
    assert found == ([("", StopReason.STOP), ("c", StopReason.LENGTH)] if has_choices else [])


@streamed_or_not
@pytest.mark.parametrize("number", [-1, 1000])
def test_choices_may_have_any_number(dialect, stream, number):
    ending = Done(Message(alternatives=(Message(stop_reason=StopReason.LENGTH),)))
    events = [TextDelta(0, "a"), TextDelta(0, "b", number), ending]
    got = encoded(dialect, events, stream).read().whole
    assert (got.text, got.stop_reason) == ("a", StopReason.STOP)
    if dialect in ("openai-chat", "gemini"):
        assert [(o.text, o.stop_reason) for o in got.alternatives] == [("b", StopReason.LENGTH)]


@streamed_or_not
def test_text_stays_text(dialect, stream):
    events = [Start(HOLE, HOLE), TextDelta(0, HOLE), TextDelta(0, "%b\ud800\n\ndata: [DONE]"), END]
    got = encoded(dialect, events, stream).read().whole
    assert got.text == f"{HOLE}%b\ufffd\n\ndata: [DONE]"
    assert got.model in (HOLE, None)


def test_the_model_can_be_renamed(dialect):
    got = encoded(dialect, [Start("r1", "theirs"), END], model="ours").read().whole
    assert got.model == (None if dialect in ("bedrock", "cohere") else "ours")


def test_each_delta_is_written_at_once(dialect):
    encoder = Encoder(dialect)
    assert all(b"abc" in encoder.encode(TextDelta(0, "abc")) for _ in range(3))


def test_unstreamed_nothing_is_written_before_the_end(dialect):
    encoder = Encoder(dialect, stream=False)
    *earlier, last = map(encoder.encode, [KeepAlive(), *events_of(Message(blocks=(CALL,)))])
    assert not any(earlier) and last.startswith(b"{")
    assert encoder.headers == {"content-type": "application/json"}


def test_nothing_is_written_after_the_end(dialect):
    encoder = encoded(dialect, [TextDelta(0, "a"), END]).by
    assert encoder.done and encoder.error is None
    assert [encoder.encode(event) for event in (TextDelta(0, "b"), KeepAlive(), END)] == [b""] * 3


def test_keep_alives_are_passed_on_where_clients_take_them(dialect):
    written = encoded(dialect, [KeepAlive(), TextDelta(0, "a"), KeepAlive(), END])
    assert len(written.read().of(KeepAlive)) == (
        0 if dialect in ("ollama", "gemini", "bedrock") else 2
    )


def test_a_restart_begins_an_unstreamed_reply_again_and_fails_a_stream(dialect):
    retry = Retrying(1, TruncatedError("cut"), 0.0)
    first = [Start("r1", "one"), BlockEnd(0, CALL), TextDelta(1, "old")]
    events = [*first, retry, Restart(), Start("r2", "two"), TextDelta(0, "new"), END]
    got = encoded(dialect, events, stream=False).read().whole
    assert (plain(got), got.stop_reason) == ((Text("new"),), StopReason.STOP)
    assert got.model != "one"
    streamed = encoded(dialect, events).read()
    assert streamed.error.retryable and streamed.message.text == "old"


@streamed_or_not
def test_what_is_kept_is_capped(dialect, stream):
    events = [*[TextDelta(0, "x" * 100)] * 100, END]
    written = encoded(dialect, events, stream, limits=Limits(max_message_size=5000))
    if stream and dialect != "openai-responses":
        assert len(written.read().whole.text) == 10_000
    else:
        assert isinstance(written.by.error, LimitError)
        assert "max_message_size" in written.read().error.detail
