"""A key that a model spells out over several deltas."""

import base64
import io
import itertools
import json

import pytest
from hypothesis import given, settings, strategies as st

from tests.support.capture_files import chat_body, chat_frame, read, verdict
from tests.support.corpus import cases
from tokenwire import Done, Encoder, ErrorKind, HTTPRequest, MalformedError, decode, dialect_names
from tokenwire.captures import CaptureWriter
from tokenwire.framing.envelopes import AWS_FRAMES

KEY = "sk-4f9a/77c1+Zq9=="
STARS = "*" * len(KEY)
WORDS = ["It is s", "k-4f", "9a/77", "c1+Zq9=", "=, and sk-", "other keys"]
COVERED = f"It is {STARS}, and sk-other keys"


def begin(file, key=KEY):
    request = HTTPRequest("POST", "http://127.0.0.1/", {"x-api-key": key}, b"")
    attempt = CaptureWriter(file).attempt(request, "", "", 1, 0)
    attempt.response(200, {}, 0)
    return attempt


def recorded(chunks, key=KEY, batch=None):
    """With `batch`, that many chunks are searched and written at a time."""
    file = io.BytesIO()
    attempt = begin(file, key)
    for number, chunk in enumerate(chunks):
        if batch is None:
            attempt.data(chunk, number)
        else:
            attempt.batched_data(chunk, number // batch)
    attempt.end("end", "", 0)
    (response,) = read(file.getvalue())
    assert [(len(chunk.data), chunk.time) for chunk in response.chunks] == [
        (len(chunk), number // (batch or 1)) for number, chunk in enumerate(chunks)
    ]
    return response


def frame(delta):
    return b"data: %b\n\n" % json.dumps({"choices": [{"index": 0, "delta": delta}]}).encode()


def call_frame(arguments, index=0, **function):
    call = {"index": index, "function": {"arguments": arguments, **function}}
    return frame({"tool_calls": [call | ({"id": f"c{index}"} if function else {})]})


def translated(dialect, chat):
    encoder = Encoder(dialect)
    return b"".join(encoder.encode(event) for event in decode("openai-chat", chat))


def invoke_model(chat):
    lines = translated("anthropic", chat).splitlines()
    events = [base64.b64encode(line[6:]) for line in lines if line.startswith(b"data: ")]
    return b"".join(AWS_FRAMES.frame(b'{"bytes":"%b","p":"abc"}' % e, "chunk") for e in events)


def in_every_form(chat):
    bodies = {dialect: translated(dialect, chat) for dialect in dialect_names()}
    items = [json.loads(line[6:]) for line in bodies["gemini"].splitlines() if line]
    array = json.dumps(items, indent=1).encode()
    return bodies | {"invoke-model": invoke_model(chat), "json array": array}


TEXTS = in_every_form(chat_body(*WORDS))
CALLS = in_every_form(
    call_frame('{"a":"', name="f") + b"".join(map(call_frame, [*WORDS, '"}'])) + chat_body()
)


@pytest.mark.parametrize("form", TEXTS)
@given(st.data())
def test_text_in_any_dialect_and_split(form, data):
    body = TEXTS[form]
    edges = [0, *sorted(data.draw(st.sets(st.integers(1, len(body) - 1)))), len(body)]
    response = recorded([body[a:b] for a, b in itertools.pairwise(edges)])
    assert response.body == recorded([body]).body
    assert verdict(response).message.text == COVERED


@pytest.mark.parametrize("form", CALLS)
def test_a_call_s_arguments_a_byte_at_a_time(form):
    body = CALLS[form]
    response = recorded([body[i : i + 1] for i in range(len(body))])
    assert verdict(response).message.tool_calls[0].arguments == {"a": COVERED}


def test_calls_that_interleave():
    chunks = [call_frame('{"a":"', n, name="f") for n in (0, 1)]
    for word in WORDS:
        chunks += [call_frame(word, 0), b": ping\n\n", call_frame("x", 1)]
    response = recorded([*chunks, call_frame('"}', 0), call_frame('"}', 1), chat_body()])
    calls = verdict(response).message.tool_calls
    assert [call.arguments["a"] for call in calls] == [COVERED, "xxxxxx"]


@settings(max_examples=40)
@given(st.data())
def test_a_batch_is_covered_as_its_chunks_would_be(data):
    def some(frames, most):
        return frames * data.draw(st.integers(0, most))

    prose = [call_frame(word, 1) for word in ("tides", "k", "a=b", "task")]
    prose = data.draw(st.lists(st.sampled_from(prose), min_size=1, max_size=2))
    edges = [0, *sorted(data.draw(st.sets(st.integers(1, len(KEY) - 1), max_size=4))), len(KEY)]
    frames = some(prose, 150)
    for start, end in itertools.pairwise(edges):
        frames += [call_frame(KEY[start:end]), *some(prose[:1], 30), *some([b": ping\n\n"], 30)]
    frames += [*some(prose, 100), call_frame("https://a.example/b?sig=Zq9Zq9Zq9", 2)]
    body = b"".join(frames + some(prose, 100))
    size = data.draw(st.sampled_from([61, 500, 9000]))
    chunks = [body[start : start + size] for start in range(0, len(body), size)]
    batched = recorded(chunks, batch=data.draw(st.integers(2, 1000))).body
    assert batched == recorded(frames).body + body[len(b"".join(frames)) :]
    assert batched.count(b"*") >= len(KEY) + len("Zq9Zq9Zq9")


@pytest.mark.parametrize("batch", [201, 230, 1000])
def test_a_first_letter_is_followed_past_other_calls_and_into_the_next_batch(batch):
    other = call_frame("tide", 1)
    chunks = [*[other] * 200, call_frame("s"), *[other] * 60, call_frame(KEY[1:]), *[other] * 200]
    assert recorded(chunks, batch=batch).body.count(b"*") == len(KEY)


def test_a_signed_url_in_a_reply_that_is_all_one_batch():
    chunk = frame({"content": "https://127.0.0.1/a.png?sig=1a2b3c4d5e"})
    assert recorded([chunk], batch=2).body == chunk.replace(b"1a2b3c4d5e", b"*" * 10)


def test_a_key_with_escapes():
    body = chat_body(*WORDS).replace(b"=", rb"\u003d")
    assert verdict(recorded([body])).message.text.replace("*", "") == "It is , and sk-other keys"


@pytest.mark.parametrize("form", ["openai-chat", "bedrock", "invoke-model"])
def test_a_body_cut_anywhere_keeps_no_long_start_of_the_key(form):
    body = TEXTS[form]
    for size in range(1, len(body), 3):
        last = verdict(recorded([body[:size]]))
        assert "sk-4f" not in (last.message if type(last) is Done else last.error.partial).text[:-1]


def test_an_error_in_an_aws_frame_s_headers():
    error = AWS_FRAMES.error_frame(ErrorKind.AUTH, f"bad {KEY}")
    assert recorded([error]).body == AWS_FRAMES.error_frame(ErrorKind.AUTH, f"bad {STARS}")


def test_covering_does_not_mend_a_bad_checksum():
    sound = AWS_FRAMES.frame(b'{"delta":{"text":"%b"}}' % KEY.encode(), "contentBlockDelta")
    response = recorded([sound[:-4] + b"\0\0\0\0"])
    assert STARS.encode() in response.body
    assert type(verdict(response).error) is MalformedError


def test_a_key_after_a_damaged_aws_prelude():
    assert recorded([b"\0" * 20, KEY.encode()]).body == b"\0" * 20 + STARS.encode()


def test_a_start_that_nothing_goes_on_with_does_not_keep_the_rest_waiting():
    file = io.BytesIO()
    attempt = begin(file)
    for chunk in [frame({"reasoning": "tides"}), *[chat_frame("a")] * 300, b'data: {"half']:
        attempt.data(chunk, 0)
    assert len(read(file.getvalue())[0].chunks) == 302


def test_no_real_response_is_changed():
    for case in cases():
        if len(case.body) < 100_000 and case.body:
            assert recorded([case.body]).body == case.body, case
