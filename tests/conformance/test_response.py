import json

import attrs
import pytest
from hypothesis import given, settings, strategies as st

from tests.support.conformance import GONE, MESSAGE, Wire
from tests.support.corpus import cases
from tokenwire import (
    Done,
    Encoder,
    ErrorKind,
    Failed,
    ProviderError,
    StopReason,
    dialect_named,
    dialect_names,
    encode,
    events_of,
)
from tokenwire.conformance import check_response
from tokenwire.dialects import registry
from tokenwire.testing.strategies import messages

each_dialect = pytest.mark.parametrize("dialect", dialect_names())
CHAT = Wire("openai-chat").body
HOSTS = ("vertex", "bedrock-invoke")


def faults(dialect, body, **head):
    return [str(f) for f in check_response(dialect, body, **head) if f.severity == "fault"]


@each_dialect
def test_the_vendors_own_recordings_pass(dialect):
    vendors = (dialect_named(dialect).home_vendor, dialect.partition("-")[0], *HOSTS)
    own = [
        case
        for case in cases(dialect)
        if case.about["vendor"] in vendors
        and case.path.parts[-3] in ("recorded", "protocols", "local")
        and case.expect.get("outcome") != "truncated"
    ]
    if not own:
        pytest.skip("there are no recordings of this vendor here")
    for case in own:
        assert faults(dialect, case.body, **case.head, stream=case.about["stream"]) == [], case


def test_no_cut_or_malformed_case_passes():
    broken = [case for case in cases() if case.expect.get("outcome") in ("truncated", "malformed")]
    assert broken
    assert [case for case in broken if not faults(case.dialect, case.body, **case.head)] == []


@each_dialect
@given(data=st.data(), stream=st.booleans(), size=st.none() | st.integers(1, 9))
@settings(max_examples=30)
def test_our_encoders_pass(dialect, data, stream, size):
    message = data.draw(messages(dialect) | messages())
    body = encode(dialect, message, stream=stream, delta_size=size)
    found = [str(departure) for departure in check_response(dialect, body, stream=stream)]
    if dialect == "ollama" and message.stop_reason is StopReason.REFUSAL:
        # Ollama has no word for a refusal, so ours is one that its clients pass on unread.
        assert "done_reason" in found.pop()
    assert found == []


@each_dialect
@pytest.mark.parametrize("stream", [True, False])
def test_our_encoders_pass_however_a_reply_ends(dialect, stream):
    text = attrs.evolve(MESSAGE, blocks=MESSAGE.blocks[1:2])
    *events, _ = events_of(text)
    failures = [Failed(ProviderError("no", kind=kind)) for kind in ErrorKind]
    reasons = [reason for reason in StopReason if reason is not StopReason.TOOL_CALLS]
    stops = [Done(attrs.evolve(text, stop_reason=reason)) for reason in reasons]
    runs = [[*events, last] for last in failures + stops] + [[last] for last in failures]
    for run in runs:
        encoder = Encoder(dialect, stream=stream)
        body = b"".join(map(encoder.encode, run))
        head = {"status": encoder.status, "headers": encoder.headers, "stream": stream}
        assert faults(dialect, body, **head) == [], run[-1]


def paths(value, prefix=""):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield f"{prefix}.{key}"
            yield from paths(value[key], f"{prefix}.{key}")


@each_dialect
@pytest.mark.parametrize("stream", [True, False])
def test_no_value_in_any_field_makes_it_raise(dialect, stream):
    wire = Wire(dialect, stream)
    events, noticed = list(wire.events), 0
    for name, data in events:
        for path in paths(json.loads(data)) if data != "[DONE]" else ():
            for value in (GONE, None, "x", 9, [[]], {"type": []}):
                wire.events = list(events)
                noticed += bool(wire.put(f"{name} {data}", path, value).found())
    assert noticed > 50


@each_dialect
def test_no_cut_passes(dialect):
    body = Wire(dialect).body.rstrip(b"\n")
    assert all(faults(dialect, body[:size]) for size in range(0, len(body), 23))


@pytest.mark.parametrize(
    ("body", "head", "words"),
    [
        (b"\xef\xbb\xbf" + CHAT, {}, "byte order mark"),
        (CHAT[:-1], {}, "a blank line"),
        (CHAT.replace(b"\n\n", b"\n", 1), {}, "a valid JSON object"),
        (CHAT.replace(b"\n\n", b"\n\nDATA: x\n\n", 1), {}, "a line that begins with data:"),
        (CHAT.replace(b"Looking", b"\xff"), {}, "a valid JSON object"),
        (CHAT.replace(b"data: ", b""), {}, "found lines of JSON"),
        (b": \xff\n\n" + CHAT, {}, "valid UTF-8"),
        (CHAT.replace(b" [DONE]", b"  [DONE]"), {}, "a valid JSON object"),
        (CHAT + CHAT, {}, "the end of the body"),
        (b"data: " + b"[" * 100_000 + b"\n\n", {}, "a valid JSON object"),
        (b"", {}, "found nothing"),
        (b"<html>", {"status": 502}, "a valid JSON object"),
        (CHAT, {"headers": {"Content-Type": "text/plain"}}, "Content-Type text/event-stream"),
        (CHAT, {"stream": False}, "expected one JSON document"),
        (Wire("openai-chat", False).body, {"stream": True}, "expected server-sent events"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_envelope(body, head, words):
    assert words in faults("openai-chat", body, **head)[0]


@pytest.mark.parametrize(
    "keep_alive", [b"data:", b"data: ", b"event: ping", b"retry: 100", b"id: 1"]
)
def test_an_event_with_no_data_fails_where_the_official_client_raises(keep_alive):
    for dialect in ("openai-chat", "openai-responses", "gemini"):
        (fault,) = faults(dialect, keep_alive + b"\n\n" + Wire(dialect).body)
        assert fault.startswith("frame 1: ")
        assert "official client" in fault
    assert faults("anthropic", keep_alive + b"\n\n" + Wire("anthropic").body) == []


def test_a_comment_fails_in_chat_only_after_an_event_id():
    numbered = b"id: 1\n" + CHAT
    assert faults("openai-chat", numbered) == []
    assert "frame 2" in faults("openai-chat", numbered.replace(b"\n\n", b"\n\n: hi\n\n", 1))[0]


@pytest.mark.parametrize("start", [b": hi\n\ndata: ", b"event: message\ndata: ", b"data:"])
def test_gemini_takes_only_plain_data_lines(start):
    (fault,) = faults("gemini", Wire("gemini").body.replace(b"data: ", start, 1))
    assert 'only "data: "' in fault


def test_a_damaged_aws_frame():
    assert "bad checksum" in faults("bedrock", Wire("bedrock").body.replace(b"Oslo", b"Rome"))[0]


def test_comments_and_crlf_pass():
    assert check_response("openai-chat", b": hi\n\n" + CHAT.replace(b"\n", b"\r\n")) == []


def test_a_dialect_with_no_rules_is_held_to_its_decoder(monkeypatch):
    plain = attrs.evolve(dialect_named("openai-chat"), name="plain", conformance=None)
    monkeypatch.setitem(registry._dialects, "plain", plain)
    warning, fault = check_response("plain", CHAT.removesuffix(b"data: [DONE]\n\n"))
    assert (warning.severity, "has no rules" in warning.text) == ("warning", True)
    assert (fault.severity, "[DONE]" in fault.text) == ("fault", True)
