import json
import tracemalloc

import pytest
from hypothesis import given, settings, strategies as st

from tests.support.corpus import cases
from tests.support.decoding import by_event, cut_points, in_chunks, run, split_at
from tests.support.frames import ANTHROPIC, CHAT, RESPONSES, WIRES
from tests.support.translating import DIALECTS, translated
from tokenwire import (
    DeadlineError,
    Decoder,
    ErrorKind,
    LimitError,
    Limits,
    MalformedError,
    ProviderError,
    Translator,
    Usage,
)

BLOCKS = (("thought", "hm"), ("text", "hé"), ("call", ['{"a":', "1}"]))
each_source = pytest.mark.parametrize("wire", WIRES, ids=repr)
each_target = pytest.mark.parametrize("target", DIALECTS)


def whole_body(wire):
    return wire.body(*wire.reply(*BLOCKS), *wire.trailer)


def calls_of(message):
    return [(call.name, call.arguments) for call in message.tool_calls]


def has_failed(written):
    """Whether the target has no true way to end a reply that was whole."""
    sent = written.by.decoder.partial
    if "cannot carry" in str(written.by.error):
        has_answer = sent.text.strip() or sent.tool_calls
        return not has_answer or any(getattr(b, "type", "").endswith("_call") for b in sent.blocks)
    if (written.dialect, sent.stop_reason) == ("cohere", "refusal"):
        return True
    pauses = ("pause_turn", "compaction", "CONTINUATION", "requires_continuation")
    is_pause = sent.raw_stop_reason in pauses
    is_foreign = sent.origin.dialect != written.dialect
    return is_foreign and sent.stop_reason in ("incomplete", "other") and not is_pause


def assert_faithful(written):
    sent, got = written.by.decoder.partial, written.read()
    assert all(call in calls_of(sent) for call in got.calls)
    if not sent.complete or has_failed(written):
        assert isinstance(got.error, ProviderError)
        return
    message = got.whole
    assert (message.text + message.refusal) == (sent.text + sent.refusal)
    assert message.reasoning == sent.reasoning
    if sent.broken_tool_calls:
        assert message.broken_tool_calls or not message.ended_well
    elif sent.stop_reason is not None:
        assert message.ended_well == sent.ended_well
        # Arguments that come as an object may have been closed up, if the ending is bad.
        doubted = [(call.name, json.loads(call.text or "{}")) for call in message.broken_tool_calls]
        assert got.calls + doubted == calls_of(sent)
        assert not (doubted and sent.ended_well)
        assert not written.stream or all(arguments == {} for _, arguments in doubted)
    if sent.usage.input_tokens and sent.usage.output_tokens:
        cached = (sent.usage.cache_read_tokens or 0) + (sent.usage.cache_write_tokens or 0)
        least = cached if written.dialect in ("anthropic", "bedrock") else 0
        assert message.usage.input_tokens == max(sent.usage.input_tokens, least)
        assert message.usage.output_tokens == sent.usage.output_tokens


@each_target
@pytest.mark.parametrize("stream", [True, False])
def test_every_case_keeps_its_content_and_verdict(target, stream):
    for case in cases():
        try:
            assert_faithful(translated(case.dialect, target, case.body, stream=stream, **case.head))
        except AssertionError as error:
            error.add_note(repr(case))
            raise


@each_source
def test_no_cut_ends_normally_unless_the_source_was_proved_whole(wire):
    body = whole_body(wire)
    edges = {len(b"".join(by_event(body)[:count])) for count in range(len(by_event(body)))}
    for size in range(len(body)):
        # Within a frame each target takes its turn, since all those cuts give it the same events.
        for target in DIALECTS if size in edges else [DIALECTS[size % len(DIALECTS)]]:
            for stream in (True, False) if size in edges else [size % 5 > 0]:
                written = translated(wire.dialect, target, body[:size], stream=stream)
                assert written.by.decoder.partial == run(wire.dialect, body[:size]).message
                assert_faithful(written)


@each_source
@each_target
def test_a_failure_after_any_frame_is_the_targets_own_error(wire, target):
    payloads = wire.reply(*BLOCKS)[: -len(wire.ending())]
    for count in range(1, len(payloads) + 1):
        written = translated(wire.dialect, target, wire.body(*payloads[:count], wire.failure()))
        error = written.read().error
        assert error.kind is ErrorKind.OVERLOADED
        assert error.partial.text == written.by.error.partial.text


@each_source
@each_target
def test_a_call_cut_by_the_token_limit_is_not_whole(wire, target):
    for pieces in ([], ['{"a":', '"b']) if wire.streams_arguments else ():
        body = wire.body(*wire.reply(("call", pieces), cut=True))
        got = translated(wire.dialect, target, body).read().whole
        assert not got.tool_calls and not got.ended_well


@each_target
@pytest.mark.parametrize("ending", [CHAT.ending(cut=True), []])
def test_arguments_that_the_server_may_have_closed_up_are_not_whole(target, ending):
    body = CHAT.body(CHAT.fragment({"path": "/ho"}, "erase", index=0, id="c0"), *ending)
    written = translated("openai-chat", target, body)
    assert written.by.decoder.partial.broken_tool_calls and not written.read().calls


def test_a_fault_in_translating_is_told_apart_from_the_sources():
    changed = RESPONSES.close("call", arguments='{"a":2}')
    payloads = [*RESPONSES.opening(), *RESPONSES.block("call", ['{"a":1}'])[:-1], *changed]
    translator = Translator("openai-responses", "anthropic")
    assert b"event: error" in translator.feed(
        RESPONSES.body(*payloads, *RESPONSES.begin("call", 1))
    )
    assert translator.done and isinstance(translator.error, MalformedError)
    assert translator.feed(RESPONSES.body(*RESPONSES.ending())) + translator.finish() == b""
    assert translator.decoder.result().usage == Usage(3, 5)


@each_source
@settings(max_examples=40)
@given(target=st.sampled_from(DIALECTS), points=cut_points, data=st.data())
def test_any_split_gives_the_same_bytes(wire, target, points, data):
    long = wire.body(*wire.reply(("text", "abcé" * 5), ("call", '{"a":"\\u00e9\\" and so on"}')))
    body = data.draw(st.sampled_from([long, long[: len(long) * 2 // 3]]))
    expected = translated(wire.dialect, target, body).body
    for chunks in (split_at(body, points), by_event(body)):
        assert translated(wire.dialect, target, chunks).body == expected


@each_source
@each_target
@pytest.mark.parametrize("stream", [True, False])
def test_retaining_nothing_gives_the_same_bytes_and_usage(wire, target, stream):
    body = whole_body(wire)
    written = translated(wire.dialect, target, in_chunks(body, 50), stream=stream, retain=False)
    assert written.body == translated(wire.dialect, target, body, stream=stream).body
    message = written.by.decoder.result()
    assert (message.blocks, message.usage) == ((), Usage(3, 5))


@pytest.mark.parametrize("target", [name for name in DIALECTS if name != "openai-responses"])
def test_retaining_nothing_takes_no_memory_for_text(target):
    translator = Translator("openai-chat", target, retain=False)
    frame = CHAT.frame(CHAT.delta("text", "x" * 1000))
    for _ in range(20):
        translator.feed(frame)
    tracemalloc.start()
    try:
        assert all(translator.feed(frame) for _ in range(2000))
        assert tracemalloc.get_traced_memory()[0] < 200_000
    finally:
        tracemalloc.stop()


def test_limits_reach_the_encoder():
    body = CHAT.body(*CHAT.reply(("text", ["x" * 100] * 100)))
    options = {"retain": False, "stream": False, "limits": Limits(max_message_size=5000)}
    written = translated("openai-chat", "anthropic", body, **options)
    assert isinstance(written.by.error, LimitError) and written.by.status == 502


@each_target
def test_an_error_response_keeps_its_status_kind_and_delay(target):
    head = {"status": 429, "headers": {"Retry-After": "7"}}
    assert Translator("anthropic", target, **head).status == 429
    body = b'{"type":"error","error":{"type":"rate_limit_error","message":"Slow down"}}'
    written = translated("anthropic", target, body, **head)
    error = written.read().error
    assert (error.status, error.kind, error.retry_after) == (429, ErrorKind.RATE_LIMITED, 7)


def test_the_cause_of_a_cut_is_passed_on_and_usage_is_kept():
    body, cause = ANTHROPIC.body(*ANTHROPIC.opening()), DeadlineError("it stalled")
    written = translated("anthropic", "openai-chat", body, cause, stream=False)
    assert written.by.status == 504 and "it stalled" in written.read().error.detail
    assert written.by.decoder.partial.usage == Usage(3)
    assert written.by.finish() == b""


def test_an_unknown_dialect_is_named():
    with pytest.raises(ValueError, match="unknown dialect 'nope'"):
        Translator("anthropic", "nope")


@each_target
def test_events_that_write_nothing_change_nothing(target):
    body, extras = whole_body(CHAT), {"raw": True, "partial_arguments": True}
    with_extras = translated("openai-chat", target, body, **extras)
    assert with_extras.body == translated("openai-chat", target, body).body


@each_target
@pytest.mark.parametrize("stream", [True, False])
def test_an_only_choice_that_is_numbered_1_keeps_its_text(target, stream):
    translator = Translator("openai-chat", target, stream=stream)
    body = translator.feed(CHAT.body(CHAT.chunk({"content": "abc"}, "stop", index=1)))
    decoder = Decoder(target)
    decoder.feed(body + translator.finish())
    decoder.finish()
    assert decoder.result().text == "abc"


def test_such_a_choice_fails_the_target_if_it_was_not_retained():
    translator = Translator("openai-chat", "anthropic", retain=False)
    translator.feed(CHAT.body(CHAT.chunk({"content": "abc"}, "stop", index=1)))
    assert b"event: error" in translator.finish()
