import attrs
import pytest
from hypothesis import find, given, settings, strategies as st

from tests.support.samples import DIALECTS, RICH, calls_of, decoded
from tokenwire import (
    Decoder,
    Message,
    StopReason,
    StreamError,
    Text,
    ToolCall,
    TruncatedError,
    Usage,
    decode,
    encode,
)
from tokenwire.dialects import registry
from tokenwire.testing import Cut, response_for
from tokenwire.testing.oddities import compatible, oddity_names, with_oddities
from tokenwire.testing.strategies import chunkings, cuts, faults, messages, streams

few = settings(max_examples=settings().max_examples // 3)
ODDITIES = [(name, dialect) for dialect in DIALECTS for name in oddity_names(dialect)]


@pytest.mark.parametrize("dialect", DIALECTS)
@few
@given(data=st.data())
def test_a_dialects_messages_come_back_equal(dialect, data):
    message = data.draw(messages(dialect))
    for stream in (True, False):
        assert decoded(dialect, encode(dialect, message, stream=stream)) == message


@few
@given(messages())
def test_portable_messages_pass_through_every_dialect(message):
    for dialect in DIALECTS:
        for stream in (True, False):
            back = decoded(dialect, encode(dialect, message, stream=stream))
            assert (back.text, back.reasoning) == (message.text, message.reasoning)
            assert (calls_of(back), back.stop_reason) == (calls_of(message), message.stop_reason)
            assert back.usage.input_tokens == message.usage.input_tokens
            assert back.usage.output_tokens == message.usage.output_tokens


@pytest.mark.parametrize("dialect", DIALECTS)
@few
@given(data=st.data())
def test_streams_decode_to_their_stated_message_however_split(dialect, data):
    stream = data.draw(streams(dialect))
    chunks = data.draw(chunkings(stream.body))
    assert b"".join(chunks) == stream.body and all(chunks)
    assert decoded(dialect, chunks) == stream.message


@pytest.mark.parametrize(("name", "dialect"), ODDITIES)
def test_each_oddity_changes_the_bytes_and_not_the_value(name, dialect):
    plain = encode(dialect, RICH, delta_size=3)
    odd = with_oddities(dialect, plain, [name])
    assert odd != plain
    before, after = decoded(dialect, plain), decoded(dialect, odd)
    assert (after.blocks, after.stop_reason) == (before.blocks, before.stop_reason)
    assert after.usage == before.usage


@few
@given(streams(oddities=["crlf"]))
def test_oddities_can_be_limited(stream):
    assert stream.oddities in ((), ("crlf",))


def test_only_the_first_oddity_of_a_group_is_kept():
    names = ["call_index_from_one", "bom", "bare_cr", "no_call_index", "crlf"]
    assert compatible("openai-chat", names) == ("crlf", "bom", "no_call_index")


@pytest.mark.parametrize("model", DIALECTS)
def test_a_dialect_with_no_samples_gets_text_and_its_envelopes_oddities(model, monkeypatch):
    outsider = attrs.evolve(registry.dialect_named(model), name="outsider", samples=None)
    monkeypatch.setitem(registry._dialects, "outsider", outsider)

    @few
    @given(streams("outsider"), streams())
    def check(stream, unnamed):
        assert decoded("outsider", stream.body) == stream.message
        assert decoded("outsider", encode("outsider", stream.message)) == stream.message
        assert unnamed.dialect in DIALECTS

    check()
    assert find(messages("outsider"), lambda message: message.text).text == "a"
    assert ("crlf" in oddity_names("outsider")) == (model != "bedrock")


def test_an_unknown_oddity_is_refused():
    with pytest.raises(ValueError, match="unknown oddity 'ctrl'"):
        streams(oddities=["ctrl"])


@few
@given(streams(), st.data())
def test_cuts_are_truncated(stream, data):
    with pytest.raises(TruncatedError):
        decoded(stream.dialect, data.draw(cuts(stream.dialect, stream.body)))


@given(st.sampled_from(DIALECTS), faults(), st.booleans())
def test_any_fault_can_be_applied_to_any_dialect(dialect, fault, stream):
    response = response_for(dialect, fault, stream=stream)
    try:
        list(decode(dialect, response.body, status=response.status or 200))
    except StreamError:
        assert response != response_for(dialect, "", stream=stream)


def test_messages_shrink():
    assert find(messages(), lambda message: message.text) == Message(
        blocks=(Text("a"),), stop_reason=StopReason.STOP, usage=Usage(0, 0)
    )
    calls = find(messages("anthropic"), lambda message: message.tool_calls).blocks
    assert calls == (ToolCall("call_0", "f0", {}),)


def test_a_stream_shrinks_to_the_one_oddity_that_matters():
    def has_no_marker(stream):
        decoder = Decoder("openai-chat")
        decoder.feed(stream.body)
        decoder.finish()
        return "no_done_marker" in [note.code for note in decoder.notes]

    stream = find(streams("openai-chat"), has_no_marker)
    assert (stream.oddities, stream.message.blocks) == (("no_done_marker",), ())


def test_chunkings_and_faults_shrink():
    assert find(chunkings(b"abcdef"), lambda chunks: len(chunks) > 1) == [b"a", b"bcdef"]
    assert find(faults(), lambda fault: isinstance(fault, Cut)) == Cut()


def test_the_docs_name_every_oddity():
    assert [name for name, _ in ODDITIES if f"`{name}`" not in oddity_names.__doc__] == []
