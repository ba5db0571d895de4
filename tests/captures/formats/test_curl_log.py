import pytest

from tests.support.capture_files import GEMINI, Pipe, bytewise, chat_body, chat_frame, read, verdict
from tokenwire import FormatError, MalformedError, TextDelta, TransportError, TruncatedError
from tokenwire.captures import read_capture

OPENING = b"*   Trying 127.0.0.1:443...\n* TLSv1.3 (OUT), TLS handshake, Client hello (1):\n"
SENT = b"> POST /v1/chat/completions HTTP/2\r\n> Host: h\r\n> \r\n} [70 bytes data]\n"
RECEIVED = b"< HTTP/2 200 \r\n< x-request-id: r1\r\n< \r\n"
HEAD = OPENING + SENT + RECEIVED
CLOSING = b"* Connection #0 to host h left intact\n"
TITLES = b"  % Total    % Received % Xferd\n        Dload  Upload   Total\n"
METER = b"\r100   717    0   647  100    70  12616   1364 --:--:-- --:--:-- --:--:-- 14058"
BODY = chat_body("2 * 3 is six\n* so\n< 7", "\n" + CLOSING.decode())


@pytest.mark.parametrize("opener", [bytes, bytewise])
def test_a_response_and_its_request(opener):
    (response,) = read(opener(HEAD + b"{ [5 bytes data]\n" + BODY + CLOSING))
    assert (response.status, response.headers, response.body) == (200, {"x-request-id": "r1"}, BODY)
    assert (response.request.method, response.request.url) == (
        "POST",
        "https://h/v1/chat/completions",
    )


@pytest.mark.parametrize("remark", [CLOSING, b"{ [5 bytes data]\n", METER + b"\n" + CLOSING])
def test_the_log_may_land_at_any_byte_of_the_body(remark):
    for place in range(len(BODY) + 1):
        assert read(TITLES + METER + HEAD + BODY[:place] + remark + BODY[place:])[0].body == BODY, (
            place
        )


@pytest.mark.parametrize("meter", [METER, METER[:-1]], ids=["curl 7", "curl 8"])
def test_a_meter_takes_no_digit_of_the_body(meter):
    assert read(TITLES + meter + HEAD + b'{"a":' + meter + b"12}")[0].body == b'{"a":12}'


@pytest.mark.parametrize(
    "received",
    [
        RECEIVED + CLOSING + b"HTTP/2 200 \r\n\r\n".replace(b"\n", b"\nx-request-id: r1\r\n", 1),
        b"< HTTP/2 200 \r\nHTTP/2 200 \r\n< \r\n\r\n",
    ],
    ids=["after", "line by line"],
)
def test_a_head_that_dash_i_repeats(received):
    assert read(OPENING + SENT + received + BODY)[0].body == BODY


def test_proxies_redirects_and_several_runs():
    tunnel = b"> CONNECT h:443 HTTP/1.1\r\n> \r\n< HTTP/1.1 200 OK\r\n< \r\n"
    redirect = SENT + b"< HTTP/2 307\r\n< \r\n* Issue another request\n"
    refusal = SENT + b'< HTTP/2 100\r\n< \r\n< HTTP/2 429\r\n< \r\n{"error":"no"}' + CLOSING
    responses = read(OPENING + tunnel + redirect + refusal + HEAD + BODY)
    assert [(r.status, r.body) for r in responses] == [(429, b'{"error":"no"}'), (200, BODY)]


@pytest.mark.parametrize(
    ("log", "kind", "words"),
    [
        (HEAD + b"* transfer closed with data remaining\n" + GEMINI, TruncatedError, "closed"),
        (HEAD + GEMINI + b"curl: (28) Operation timed out\n", TruncatedError, "timed out"),
        (OPENING + SENT + b"* Empty reply from server\n", TransportError, "Empty reply"),
        (HEAD + CLOSING, MalformedError, "saved without the body"),
    ],
    ids=range(4),
)
def test_failures(log, kind, words):
    error = verdict(read(log)[0]).error
    assert type(error) is kind
    assert words in str(error)


def test_a_log_whose_carriage_returns_became_line_ends():
    log = (TITLES + METER + HEAD + BODY + METER + b"\n" + CLOSING).replace(b"\r\n", b"\n")
    assert read(log.replace(b"\r", b"\n"))[0].body == BODY + b"\n"


def test_a_failure_to_connect_is_quoted():
    with pytest.raises(FormatError, match="no request: Failed to connect to h"):
        read(OPENING + b"* Failed to connect to h port 443\n")


def test_a_list_in_markdown_is_no_log():
    with pytest.raises(FormatError, match="shows no request"):
        read(b"* milk\n* eggs\n")


def test_a_pipe_is_read_no_further_than_needed():
    pipe = Pipe([HEAD + chat_frame("a"), b"more"])
    assert TextDelta(0, "a") in next(read_capture(pipe)).replay()
    assert pipe.left == [b"more"]
