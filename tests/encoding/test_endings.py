"""No translation improves a verdict."""

import pytest

from tests.support.frames import ANTHROPIC, GEMINI
from tests.support.translating import DIALECTS, encoded, payloads, translated
from tokenwire import (
    ErrorKind,
    Failed,
    Image,
    Message,
    Opaque,
    ProviderError,
    Reasoning,
    StopReason,
    Text,
    TextDelta,
    events_of,
)

streamed_or_not = pytest.mark.parametrize("stream", [True, False])
PICTURE = Image(data="AAAA", media_type="image/png")


def through(source, target, stream, *blocks, word=None, reason=StopReason.STOP):
    message = Message(blocks=blocks, stop_reason=reason, raw_stop_reason=word)
    return encoded(target, events_of(message), stream, source=source)


@streamed_or_not
@pytest.mark.parametrize("target", DIALECTS)
@pytest.mark.parametrize(
    ("word", "reason"),
    [("MALFORMED_FUNCTION_CALL", StopReason.INCOMPLETE), ("OTHER", StopReason.OTHER)],
)
def test_a_failed_generation_is_an_error_but_in_its_own_dialect(target, stream, word, reason):
    got = through("gemini", target, stream, Text("a"), word=word, reason=reason).read()
    if target == "gemini":
        assert got.whole.raw_stop_reason == word
    else:
        assert word in got.error.detail


@streamed_or_not
@pytest.mark.parametrize("target", [name for name in DIALECTS if name != "gemini"])
def test_a_pause_is_a_pause_or_else_a_cut_by_the_limit(target, stream):
    written = through(
        "gemini", target, stream, Text("a"), word="CONTINUATION", reason=StopReason.INCOMPLETE
    )
    got = written.read().whole
    assert (
        got.raw_stop_reason == "pause_turn"
        if target == "anthropic"
        else got.stop_reason == "length"
    )


@streamed_or_not
def test_a_reply_that_would_arrive_empty_is_an_error(stream):
    written = through("gemini", "anthropic", stream, Reasoning("Hm"), Text(""), PICTURE)
    assert "only an image" in written.read().error.detail and not written.by.error.retryable
    assert through("gemini", "anthropic", stream, Text("Look"), PICTURE).read().whole.text == "Look"
    audio = Opaque("audio", {"id": "a"})
    assert "only a 'audio'" in through("openai-chat", "gemini", stream, audio).read().error.detail


@streamed_or_not
@pytest.mark.parametrize("target", [name for name in DIALECTS if name != "openai-responses"])
def test_a_call_that_the_target_lacks_is_an_error_unless_the_server_ran_it(target, stream):
    call = Opaque("shell_call", {"type": "shell_call", "call_id": "c"})
    output = Opaque("shell_call_output", {"type": "shell_call_output", "call_id": "c"})
    lost = through("openai-responses", target, stream, Text("I will"), call)
    assert "run a 'shell_call'" in lost.read().error.detail
    assert (
        through("openai-responses", target, stream, call, output, Text("a")).read().whole.ended_well
    )


def test_geminis_error_is_bare_json():
    failed = Failed(ProviderError("x", kind=ErrorKind.OVERLOADED))
    assert b'\n\n{"error":{"code":503' in encoded("gemini", [TextDelta(0, "a"), failed]).body
    for_vercel = encoded("gemini", [TextDelta(0, "a"), failed], user_agent="ai/6 ai-sdk/google/3")
    assert payloads(for_vercel)[-1]["error"]["code"] == 503


def test_unsigned_thinking_has_a_signature_that_reads_back_as_none():
    written = through("ollama", "anthropic", True, Reasoning("Hm"))
    assert [
        p["delta"]["signature"] for p in payloads(written) if "signature" in p.get("delta", ())
    ] != [""]
    assert b"signature_delta" in written.body and written.read().whole.blocks == (Reasoning("Hm"),)
    assert b'"signature":""' not in through("ollama", "anthropic", False, Reasoning("Hm")).body


def test_message_start_has_the_input_count_if_the_source_has_told_it():
    counted = GEMINI.body(*GEMINI.reply(("text", "a"))).replace(
        b'{"candidates"', b'{"usageMetadata":{"promptTokenCount":3},"candidates"', 1
    )
    for source, body in [("gemini", counted), ("anthropic", ANTHROPIC.body(*ANTHROPIC.reply()))]:
        start = payloads(translated(source, "anthropic", body, model="m"))[0]
        assert start["message"]["usage"]["input_tokens"] == 3


@pytest.mark.parametrize("target", DIALECTS)
def test_a_key_that_the_source_echoes_is_not_passed_on(target):
    body = b'{"error":{"message":"Incorrect API key provided: hunter2"}}'
    written = translated("openai-chat", target, body, status=401)
    assert b"hunter2" not in written.body and written.read().error.kind is ErrorKind.AUTH
