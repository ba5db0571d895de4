import gzip
import zlib

import pytest

from tests.support.capture_files import (
    ANSWER,
    GEMINI,
    HTTP,
    SSE_HEAD,
    THINKING,
    bytewise,
    chat_body,
    chunked,
    read,
    verdict,
)
from tokenwire import Done, FormatError, MalformedError, TransportError, TruncatedError

FRAMES = [frame + b"\n\n" for frame in THINKING.split(b"\n\n")[:-1]]


def test_raw_ollama():
    (response,) = read(HTTP / "ollama-chat-thinking.http")
    message = verdict(response).message
    assert (message.text, message.reasoning) == (ANSWER, "I add 2 and 3, which gives me 5.")
    assert response.headers["content-type"] == "application/x-ndjson"


def test_raw_parallel_calls():
    calls = verdict(read(HTTP / "llamacpp-messages-parallel-tool-calls.http")[0]).message.tool_calls
    assert [call.arguments for call in calls] == [{"city": "Paris"}, {"city": "Rome"}]


def test_raw_from_a_killed_server():
    error = verdict(read(HTTP / "llamacpp-chat-server-killed.http")[0]).error
    assert isinstance(error, TruncatedError)
    assert isinstance(error.__cause__, ConnectionError)
    assert error.partial.text == "I'm sorry for the confusion"


def test_curl_output():
    (response,) = read(HTTP / "ollama-v1-chat-text.curl-i.txt")
    assert verdict(response).message.text == "The capital of France is Paris."


@pytest.mark.parametrize("line_end", [b"\r\n", b"\n"])
def test_http_chunks_are_the_chunks(line_end):
    wire = SSE_HEAD + chunked(FRAMES, b"0;ext=1\r\nTrailer: x\r\n\r\n")
    (response,) = read(bytewise(wire.replace(b"\r\n", line_end)))
    assert [chunk.data for chunk in response.chunks] == FRAMES
    assert response.ending.how == "end"


@pytest.mark.parametrize("line_end", [b"\r\n", b"\n"])
@pytest.mark.parametrize("last", [b"0", b"0\r\n", b"0\r\n\r", b"0\r\n\r\n"])
def test_chunks_may_end_inside_a_line_and_the_last_blank_line_may_be_lost(line_end, last):
    pieces = [b"da", b"ta: 1\n", b"\n", b"x\r"]
    (response,) = read((SSE_HEAD + chunked(pieces, last)).replace(b"\r\n", line_end))
    assert ([chunk.data for chunk in response.chunks], response.ending.how) == (pieces, "end")


def test_raw_http_cut_at_any_byte_is_never_whole():
    wire = SSE_HEAD + chunked([GEMINI], b"")
    for size in range(len(b"HTTP/1"), len(wire) + 1):
        (response,) = read(wire[:size])
        expected = TransportError if size < len(SSE_HEAD) else TruncatedError
        assert type(verdict(response).error) is expected, size
    assert isinstance(verdict(read(wire + b"0\r\n\r\n")[0]), Done)


def test_a_body_short_of_its_length_is_cut():
    head = b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n"
    assert isinstance(verdict(read(head % len(GEMINI) + GEMINI)[0]), Done)
    assert "of its 999 bytes" in str(verdict(read(head % 999 + GEMINI)[0]).error)


def test_a_length_allows_for_line_ends_that_an_editor_changed():
    body = GEMINI.replace(b"\n", b"\r\n")
    head = b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n"
    saved, cut = (head % (len(body) + lost) + body for lost in (0, 50))
    assert isinstance(verdict(read(saved.replace(b"\r\n", b"\n"))[0]), Done)
    assert read(cut.replace(b"\r\n", b"\n"))[0].ending.how == "error"
    assert read(head % len(body) + GEMINI)[0].ending.how == "error"


def test_a_compressed_length_is_not_held_against_the_plain_body():
    packed = gzip.compress(GEMINI, 0)
    head = b"HTTP/2 200\r\ncontent-encoding: gzip\r\ncontent-length: %d\r\n\r\n" % len(packed)
    assert isinstance(verdict(read(head + GEMINI)[0]), Done)
    assert isinstance(verdict(read(head + packed[:-4])[0]).error, TruncatedError)


@pytest.mark.parametrize("damage", [b"zz\r\n", b"-5\r\nhello\r\n", b"2\r\nhello\r\n"])
def test_damaged_framing_is_named_and_keeps_what_came(damage):
    (response,) = read(SSE_HEAD + chunked(FRAMES[:4], damage) + chunked(FRAMES[4:]))
    error = verdict(response).error
    assert type(error) is MalformedError
    assert "chunked framing is damaged" in str(error)
    assert error.partial.reasoning == "I add"


@pytest.mark.parametrize(
    "preamble",
    [
        b"HTTP/1.1 100 Continue\r\n\r\n",
        b"HTTP/2 103 \r\nlink: </a>\r\n\r\n",
        b"HTTP/1.1 200 Connection established\r\nProxy-agent: x\r\n\r\nHTTP/2 100\r\n\r\n",
        b"HTTP/1.1 407 Who\r\nContent-Length: 9\r\n\r\nHTTP/1.0 200 OK\r\n\r\n",
        b"HTTP/1.1 307 Moved\r\nContent-Type: text/html\r\nContent-Length: 50\r\n\r\n",
    ],
)
@pytest.mark.parametrize("status_line", [b"HTTP/1.1 200 OK", b"HTTP/2 200 ", b"HTTP/3 200"])
def test_preambles_are_passed_over(preamble, status_line):
    (response,) = read(preamble + status_line + b"\r\nX-Request-Id: r1\r\n\r\n" + THINKING)
    assert response.headers == {"x-request-id": "r1"}
    assert verdict(response).message.text == ANSWER


@pytest.mark.parametrize("opener", [bytes, bytewise])
def test_several_responses(opener):
    refusal = b'HTTP/2 429 \r\nretry-after: 7\r\n\r\n{"error":{"message":"slow down"}}'
    first, second, third = read(opener(refusal + SSE_HEAD + THINKING + SSE_HEAD + chunked(FRAMES)))
    assert (verdict(first).error.kind, verdict(first).error.retry_after) == ("rate_limited", 7)
    assert second.body == third.body == THINKING
    assert third.number == 3


def test_a_model_that_writes_http_starts_no_new_response():
    text = "HTTP/1.1 200 OK\r\nServer: x\r\n\r\nHTTP/1.1 404"
    (response,) = read(bytewise(SSE_HEAD + chat_body(text)))
    assert verdict(response).message.text == text


@pytest.mark.parametrize("opener", [bytes, bytewise])
def test_both_sides_of_a_connection(opener):
    request = b"POST /v1/messages HTTP/1.1\r\nHost: h\r\nContent-Length: 2\r\n\r\n{}"
    error = b"HTTP/1.1 500 Oops\r\nContent-Length: 4\r\n\r\nOops"
    responses = read(opener(request + error + request + SSE_HEAD + chunked(FRAMES) + request))
    assert [response.status for response in responses] == [500, 200, None]
    assert [response.body for response in responses] == [b"Oops", THINKING, b""]
    assert {(r.request.url, r.request.body, r.dialect) for r in responses} == {
        ("http://h/v1/messages", b"{}", "anthropic")
    }


@pytest.mark.parametrize(
    ("encoding", "body"),
    [
        (b"gzip", gzip.compress(THINKING)),
        (b"deflate", zlib.compress(THINKING)),
        (b"gzip", THINKING),
        (b"br", THINKING),
    ],
    ids=["gzip", "deflate", "gzip unpacked by curl", "br unpacked by curl"],
)
def test_content_encodings(encoding, body):
    head = b"HTTP/1.1 200 OK\r\ncontent-encoding: %b\r\ncontent-length: 99\r\n\r\n" % encoding
    assert read(head + body)[0].body == THINKING


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"HTTP/2 200\r\n\r\n\x1f\x8b" + b"junk" * 9, "compressed data is damaged"),
        (b"HTTP/2 200\r\n" + b"a: b\r\n" * 50_000, "head is over"),
        (b"HTTP/1.1 OK\r\n\r\n", "expected an HTTP status line"),
    ],
    ids=range(3),
)
def test_what_cannot_be_read_says_why(data, words):
    with pytest.raises(FormatError, match=words):
        read(data)


@pytest.mark.parametrize(
    "rest",
    [b"content-length: 101\r\n\r\n", b"transfer-encoding: chunked\r\n\r\n" + chunked([b"x"] * 101)],
    ids=["length", "chunked"],
)
def test_a_request_is_capped(rest):
    with pytest.raises(FormatError, match="request's body is over 100 bytes"):
        read(b"POST / HTTP/1.1\r\n" + rest, max_bytes=100)
