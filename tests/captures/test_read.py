import codecs
import gzip
import io
import tracemalloc

import pytest
from hypothesis import given, strategies as st

from tests.support.capture_files import (
    ANSWER,
    HTTP,
    SAMPLES,
    SSE_HEAD,
    THINKING,
    Pipe,
    bytewise,
    capture,
    chat_body,
    chat_frame,
    chunked,
    exchange,
    har,
    har_entry,
    read,
    verdict,
)
from tests.support.corpus import ROOT, cases
from tokenwire import Done, Failed, FormatError, TextDelta, TruncatedError
from tokenwire.captures import UnknownFormat, read_capture

FORMS = {
    "body": THINKING,
    "http": SSE_HEAD + THINKING,
    "capture": capture(*exchange((0.1, THINKING))),
    "har": har(har_entry({"text": THINKING.decode()})),
}
SAVES = {
    "plain": bytes,
    "bom": codecs.BOM_UTF8.__add__,
    "crlf": lambda data: data.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"),
    "blank lines": lambda data: b"\n" * 100 + data + b"\n\n",
    "utf-16": lambda data: data.decode().encode("utf-16"),
    "utf-16 big-endian": lambda data: codecs.BOM_UTF16_BE + data.decode().encode("utf-16-be"),
    "gzip": gzip.compress,
    "two gzip members": lambda data: gzip.compress(data[:99]) + gzip.compress(data[99:]),
}


@pytest.mark.parametrize("opener", [io.BytesIO, bytewise])
@pytest.mark.parametrize("save", SAVES)
@pytest.mark.parametrize("form", FORMS)
def test_each_form_however_it_was_saved(form, save, opener):
    (response,) = read(opener(SAVES[save](FORMS[form])))
    assert (response.format, response.dialect, response.status) == (form, "anthropic", 200)
    assert verdict(response).message.text == ANSWER


def test_the_dialect_of_every_whole_case_is_detected():
    whole = [case for case in cases() if case.expect.get("outcome") == "complete"]
    assert [case for case in whole if read(case.path)[0].dialect != case.dialect] == []


OTHER_RECORDERS = [path for path in ROOT.parent.glob("files/*") if path.suffix != ".md"]


@pytest.mark.parametrize("path", sorted(OTHER_RECORDERS), ids=lambda path: path.name)
def test_the_files_that_lie_beside_the_cases(path):
    (response,) = read(path)
    assert verdict(response).message.text == "High tide is at six, café à sept."
    assert response.request.url.endswith("/chat/completions")


def test_comments_before_the_first_frame_do_not_delay_detection():
    pipe = Pipe([b": PROCESSING\n\n"] * 40 + [chat_frame("a"), chat_frame("b")])
    assert next(read_capture(pipe)).dialect == "openai-chat"
    assert len(pipe.left) == 1


@pytest.mark.parametrize("head", [b"", SSE_HEAD])
def test_a_pipe_is_read_no_further_than_needed(head):
    pipe = Pipe([head + b'data: {"choices":[{"delta":{"content":"a"}}]}\n\n', b"more"])
    assert TextDelta(0, "a") in next(read_capture(pipe)).replay()
    assert pipe.left == [b"more"]


def test_the_clock_times_each_piece_as_it_is_read():
    pieces = [b"data", b": {", chat_body("a")[7:]]
    (response,) = read(Pipe(pieces), clock=iter([1, 2, 3, 4]).__next__)
    assert response.chunks == list(zip(pieces, [1, 2, 3], strict=True))
    assert response.ending.time == 4


def test_a_response_outlives_its_iterator():
    assert verdict(next(read_capture(SAMPLES / "thinking.sse"))).message.text == ANSWER


def test_a_loaded_body_replays_again_and_a_streamed_one_says_that_it_cannot():
    kept, streamed = (next(read_capture(io.BytesIO(chat_body("a")))) for _ in range(2))
    assert kept.body == chat_body("a")
    assert list(kept.replay()) == list(kept.replay()) == list(streamed.replay())
    with pytest.raises(RuntimeError, match="streamed and not kept"):
        list(streamed.replay())


def test_a_given_dialect_wins():
    (response,) = read(THINKING, dialect="ollama")
    assert "anthropic dialect, not ollama" in str(verdict(response).error)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"name,age\nAda,36\n", "not a response body"),
        (b"# only a comment\n", "not a response body"),
        (b"\x89PNG\r\n\x1a\n", "not a response body"),
    ],
    ids=range(3),
)
def test_another_kind_of_file_is_named_as_such(data, words):
    with pytest.raises(UnknownFormat, match=words):
        read(data)


@pytest.mark.parametrize("data", [b"", b"\n", b"dat", b"\xef\xbb"])
def test_the_mere_start_of_a_body_is_a_cut_body(data):
    assert isinstance(verdict(read(data)[0]), Failed)


def test_a_text_file_object_is_refused():
    with pytest.raises(TypeError, match="binary"):
        read(io.StringIO("data: {}"))


def test_decompression_is_capped():
    bomb = gzip.compress(b":" + b" " * 2_000_000)
    for data in (bomb, b"HTTP/2 200\r\ncontent-encoding: gzip\r\n\r\n" + bomb):
        with pytest.raises(FormatError, match="over 1,000,000 bytes"):
            read(data, max_bytes=1_000_000)


def test_a_cut_gzip_file_keeps_what_it_has():
    error = verdict(read(gzip.compress(THINKING)[:-40])[0]).error
    assert isinstance(error, TruncatedError)
    assert "compressed data stops early" in str(error)
    assert error.partial.reasoning.startswith("I add")


@pytest.mark.parametrize("form", ["body", "curl", "chunked", "capture"])
def test_memory_is_flat(form):
    frames = [chat_frame("x" * 4000)] * 1500
    data = {
        "body": lambda: b"".join(frames),
        "curl": lambda: SSE_HEAD + b"".join(frames),
        "chunked": lambda: SSE_HEAD + chunked(frames),
        "capture": lambda: capture(*exchange(*enumerate(frames))),
    }[form]()

    def count(data):
        response = next(read_capture(io.BytesIO(data)))
        return sum(type(e) is TextDelta for e in response.replay(response.decoder(retain=False)))

    count(data[:20_000])  # so that imports are not measured
    tracemalloc.start()
    try:
        assert count(data) == len(frames)
        assert tracemalloc.get_traced_memory()[1] < len(data) / 4
    finally:
        tracemalloc.stop()


SEEDS = [
    *FORMS.values(),
    gzip.compress(THINKING),
    THINKING.decode().encode("utf-16"),
    b"* Connected\n> POST / HTTP/2\r\n> \r\n< HTTP/2 200\r\n< \r\n{}* Closing connection\n",
    b"requests:\n- {uri: /api/chat}\nresponses:\n- {status: {code: 200}, body: !binary YQ==}\n",
    (HTTP / "llamacpp-chat-server-killed.http").read_bytes(),
    b"POST /api/chat HTTP/1.1\r\nContent-Length: 2\r\n\r\n{}HTTP/1.1 200 OK\r\n\r\n{}",
    b"interactions:\n- request: {uri: /api/chat}\n  response: {status: {code: 200}, body: a}\n",
]


@pytest.mark.parametrize("seed", SEEDS, ids=range(len(SEEDS)))
@given(st.integers(0, 300), st.integers(0, 20), st.binary(max_size=6))
def test_damage_gives_a_verdict_or_a_format_error(seed, start, size, junk):
    start %= len(seed)
    try:
        responses = read(seed[:start] + junk + seed[start + size :])
    except FormatError:
        return
    assert all(isinstance(verdict(response), Done | Failed) for response in responses)
