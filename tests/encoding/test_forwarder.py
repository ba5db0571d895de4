"""Within one dialect."""

import pytest
from hypothesis import given, settings

from tests.support.corpus import cases
from tests.support.decoding import by_event, cut_points, run, split_at
from tests.support.frames import ANTHROPIC, CHAT, RESPONSES, WIRES
from tests.support.translating import translated
from tokenwire import Decoder, Message, ProviderError, Text, Translator, encode

each_wire = pytest.mark.parametrize("wire", WIRES, ids=repr)


def whole_body(wire):
    return wire.body(*wire.reply(("thought", "hm"), ("text", "hé"), ("call", "{}")), *wire.trailer)


def up_to_its_verdict(wire):
    """Nothing is read, or passed on, after the frame that proves a reply whole."""
    decoder, read = Decoder(wire.dialect), b""
    for frame in by_event(whole_body(wire)):
        if not decoder.done:
            decoder.feed(frame)
            read += frame
    return read


@each_wire
@settings(max_examples=30)
@given(points=cut_points)
def test_a_whole_stream_goes_on_byte_for_byte(wire, points):
    body = up_to_its_verdict(wire)
    for spelled in (body, body if wire.dialect == "bedrock" else body.replace(b"\n", b"\r\n")):
        assert translated(wire.dialect, wire.dialect, split_at(spelled, points)).body == spelled


@each_wire
def test_a_cut_gives_the_whole_frames_and_then_an_error(wire):
    body = whole_body(wire)
    frames = by_event(body)
    for count in range(1, len(frames) - len(wire.ending()) - len(wire.trailer)):
        before = b"".join(frames[:count])
        written = translated(wire.dialect, wire.dialect, before + frames[count][:9])
        assert written.body.startswith(before) and type(written.read().error) is ProviderError


def test_each_frame_goes_on_as_soon_as_it_is_whole():
    translator = Translator("openai-responses", "openai-responses")
    for frame in by_event(whole_body(RESPONSES)):
        assert (translator.feed(frame[:9]), translator.feed(frame[9:])) == (b"", frame)


def test_a_last_event_with_no_blank_line_gets_one():
    body = whole_body(ANTHROPIC)
    assert translated("anthropic", "anthropic", body.rstrip()).body == body


def test_a_bad_frame_is_not_passed_on():
    first, second, *_ = by_event(whole_body(CHAT))
    written = translated("openai-chat", "openai-chat", first + b"data: {nonsense}\n\n" + second)
    assert written.body.startswith(first) and b"{nonsense}\n" not in written.body
    assert type(written.read().error) is ProviderError


def test_a_document_goes_on_only_to_a_client_that_wants_one():
    body = encode("anthropic", Message(blocks=(Text("a"),)), stream=False)[:-1] + b',"new":1}'
    assert translated("anthropic", "anthropic", body, stream=False).body == body
    assert translated("anthropic", "anthropic", body).body.startswith(b"event: message_start")
    assert (
        translated("anthropic", "anthropic", whole_body(ANTHROPIC), stream=False).body[:1] == b"{"
    )


def test_every_case_reads_the_same_after_it():
    for case in cases():
        before = run(case.dialect, case.body, **case.head)
        after = translated(case.dialect, case.dialect, case.body, **case.head).read()
        assert (after.error is None, after.message.text) == (
            before.error is None,
            before.message.text,
        ), case
