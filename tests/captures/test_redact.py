import io
import itertools
import json
from urllib.parse import quote

import pytest
from hypothesis import given, strategies as st

from tests.support.capture_files import ROOT, read
from tokenwire import HTTPRequest
from tokenwire.captures import CaptureWriter
from tokenwire.model.http import RequestHeaders

# Every secret has the same mark, so that finding any part of one is a single search.
MARK = "Zq9Zq9"
KEY = f"sk-{MARK}/a+b-{MARK}"
SIGNED_URL = f"https://127.0.0.1/a.png?X-Amz-Credential={MARK}%2Fs3&X-Amz-Signature={MARK}123&w=9"


def record(chunks=(), *, url="http://127.0.0.1/", sent=None, body=b"", received=None, detail=""):
    file = io.BytesIO()
    with CaptureWriter(file) as writer:
        request = HTTPRequest("POST", url, RequestHeaders(sent or {"x-api-key": KEY}), body)
        attempt = writer.attempt(request, "anthropic", "anthropic", 1, 0)
        attempt.response(401, received or {}, 0)
        for time, chunk in enumerate(chunks):
            attempt.data(chunk, time)
        attempt.end("error", detail, len(chunks))
    (response,) = read(file.getvalue())
    assert MARK.encode() not in file.getvalue() + response.body + response.request.body
    assert [(len(c.data), c.time) for c in response.chunks] == [
        (len(chunk), time) for time, chunk in enumerate(chunks)
    ]
    return response


@pytest.mark.parametrize(
    ("name", "value", "echo"),
    [
        ("authorization", f"Bearer {KEY}", KEY),
        ("authorization", f"Basic {MARK}{MARK}==", f"{MARK}{MARK}=="),
        ("authorization", f"AWS4-HMAC-SHA256 Credential={MARK}/x, Signature={MARK}abcdef", MARK),
        ("x-goog-api-key", KEY, KEY.replace("/", "\\/")),
        ("x-amz-security-token", KEY, quote(KEY, safe="")),
        ("cookie", f"a=b; sid={KEY}", KEY),
        ("x-some-gateway", KEY, KEY),
    ],
)
def test_request_headers_and_their_echoes(name, value, echo):
    sent = {name: value, "content-type": "application/json"}
    response = record([f"bad: {echo}.".encode()], sent=sent, received={"x-saw": echo}, detail=echo)
    assert response.request.headers == {name: "[redacted]", "content-type": "application/json"}
    assert response.body == b"bad: " + b"*" * len(echo) + b"."


def test_urls():
    url = f"http://me:{MARK}@127.0.0.1/v1?alt=sse&key={MARK}1&code={MARK * 2}&{MARK * 3}#{MARK}"
    response = record([f"no such code {MARK * 2}".encode()], url=url)
    assert response.request.url == (
        "http://127.0.0.1/v1?alt=sse&key=[redacted]&code=[redacted]&[redacted]"
    )


def test_credentials_inside_the_request_body():
    body = {"url": SIGNED_URL, "mcp": {"authorization_token": MARK + "a"}, "max_tokens": "1000000"}
    saved = json.loads(record(body=json.dumps(body).encode()).request.body)
    assert saved["url"].endswith("&X-Amz-Signature=*********&w=9")
    assert saved["max_tokens"] == "1000000"


def test_response_headers():
    kept = {"retry-after": "3", "x-ratelimit-reset-tokens": "6s", "x-request-id": "r1"}
    secret = {"set-cookie": f"a=1; Path=/, sid={MARK * 2}; Secure", "location": f"/a?t={MARK}"}
    response = record([MARK.encode() * 2], received=kept | secret)
    assert response.headers == kept | {"set-cookie": "[redacted]", "location": "/a?t=[redacted]"}


ECHO = json.dumps({"a": f"sk-sk-{KEY}{KEY}", "b": SIGNED_URL}).replace("&X", "\\u0026X").encode()


def test_an_echo_split_at_any_byte():
    whole = record([ECHO]).body
    assert json.loads(whole)["a"] == "sk-sk-" + "*" * 2 * len(KEY)
    for cut in range(1, len(ECHO)):
        assert record([ECHO[:cut], ECHO[cut:]]).body == whole


@given(st.sets(st.integers(1, len(ECHO) - 1)))
def test_any_split_is_covered_alike(cuts):
    edges = [0, *sorted(cuts), len(ECHO)]
    assert record([ECHO[a:b] for a, b in itertools.pairwise(edges)]).body == record([ECHO]).body


def test_a_body_that_stops_inside_an_echo():
    for size in range(1, len(ECHO)):
        record([ECHO[i : i + 1] for i in range(size)])


def test_other_bytes_are_exact():
    chunks = [b"max_tokens=5&key=value sk", b"-other \xff\x00", b"ends with sk-"]
    assert record(chunks).body == b"".join(chunks)


def test_the_committed_captures_hold_no_credential():
    paths = [*ROOT.glob("tests/stored/capture-*.jsonl"), *ROOT.glob("docs/samples/*.jsonl")]
    requests = [r.request for path in paths for r in read(path) if r.request]
    assert {secret for request in requests for secret in request.secrets()} == {"[redacted]"}


SECRET = f"{MARK}abcdef{MARK}"


@pytest.mark.parametrize(
    "body",
    [
        {"authentication": {"type": "api_key", "key": SECRET}},
        {"authentication": {"connection_string": f"Server=a;Pwd={SECRET}"}},
        {"headers": {"Accept": "}", "X-Auth-Token": SECRET}},
        {"headers": {"X-Some-Gateway": SECRET}},
        {"aws_secret_access_key": SECRET},
        {"awsSessionToken": SECRET},
        {"server_url": f"https://127.0.0.1/mcp?a=1&api_key={SECRET}"},
        {"server_url": f"https://me:{SECRET}@127.0.0.1/mcp"},
        *(
            {"url": f"https://127.0.0.1/a.png?{name}={SECRET}"}
            for name in ("token", "key", "x-oss-signature", "q-signature", "OSSAccessKeyId")
        ),
    ],
    ids=str,
)
@pytest.mark.parametrize("slash", ["/", "\\/"])
def test_each_place_for_a_credential_in_a_request(body, slash):
    text = json.dumps(body).replace("/", slash)
    assert json.loads(record(body=text.encode()).request.body).keys() == body.keys()


def test_a_credential_with_escapes_and_its_echo():
    body = rb'{"authorization_token":"%b\/\u003d"}' % MARK.encode()
    assert record([f"bad {MARK}/=".encode()], body=body).body == b"bad ********"


def test_a_key_in_the_url_of_any_response_header():
    response = record(received={"x-upload-url": f"https://127.0.0.1/?id=1&key={SECRET}"})
    assert response.headers["x-upload-url"].endswith("?id=1&key=" + "*" * len(SECRET))


@pytest.mark.parametrize("slash", ["/", "\\/"])
def test_a_password_in_text_that_is_only_a_url(slash):
    url = f"https://me:{SECRET}@127.0.0.1/".replace("/", slash)
    assert record(detail=url).ending.detail == url.replace(SECRET, "*" * len(SECRET))


def test_what_only_sounds_like_a_credential_is_kept():
    schema = {"headers": {"type": "object", "description": "What to send"}}
    call = {"author": "Ada Lovelace", "key": "the first note", "signature": "abc123" * 9}
    link = "http://127.0.0.1:8080/?keywords=analytical+engine"
    body = json.dumps({"properties": schema, "input": call, "text": link}).encode()
    response = record([body], body=body)
    assert response.request.body == response.body == body


@pytest.mark.parametrize(
    ("prompt", "saved", "answer"),
    [
        (
            "postgresql://postgres:postgres@db",
            "postgresql://postgres:********@db",
            "restart postgresql",
        ),
        ("https://me:${DB_PASSWORD}@db", "https://me:**************@db", "set ${DB_PASSWORD}"),
        ("https://a/?key=YOUR_API_KEY", "https://a/?key=************", "replace YOUR_API_KEY"),
        ("a=1;sig=compute()", "a=1;sig=compute()", "b=2;sig=compute() or x&signature=sha256sum"),
        ("Hi", "Hi", "GET /a?sig=signature&b=1"),
    ],
)
def test_a_word_is_covered_only_where_it_stands_as_a_credential(prompt, saved, answer):
    reply = json.dumps({"text": answer}).encode()
    response = record([reply], body=json.dumps([prompt, answer]).encode())
    assert json.loads(response.request.body)[0] == saved
    assert response.body == reply


@pytest.mark.parametrize(
    "key", ["ollama", "lm-studio", "not-needed", "sk-no-key-required", "EMPTY"]
)
def test_a_placeholder_key_changes_no_text(key):
    text = f"run {key} serve".encode()
    response = record([text], sent={"authorization": f"Bearer {key}"}, body=text)
    assert response.request.headers == {"authorization": "[redacted]"}
    assert response.body == response.request.body == text


def test_names_in_headers_and_queries_are_no_secrets():
    model = "claude-sonnet-4-5-20250929"
    sent = {"x-model": model, "authorization": f"AWS4-HMAC-SHA256 Credential={MARK}/x"}
    text = f"{model} signs with AWS4-HMAC-SHA256.".encode()
    assert record([text], url=f"http://127.0.0.1/?model={model}", sent=sent).body == text


def test_a_real_password_in_a_prompt_is_covered_in_the_answer_too():
    body = json.dumps({"text": f"postgresql://me:{SECRET}@db"}).encode()
    assert record([f"use {SECRET}".encode()], body=body).body == b"use " + b"*" * len(SECRET)


def test_any_number_of_credentials_is_covered_where_they_stand():
    record(body=json.dumps([{"api_key": f"{MARK}-{n}"} for n in range(5000)]).encode())
