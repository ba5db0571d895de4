import base64
import gzip
import json

import pytest
import yaml

from tests.support.capture_files import THINKING, read, verdict
from tokenwire import FormatError, MalformedError, assistant, encode


def interaction(uri="http://127.0.0.1/v1/messages", **response):
    request = {"method": "POST", "uri": uri, "body": "{}", "headers": {"X-Api-Key": ["k" * 20]}}
    return {"request": request, "response": {"status": {"code": 200}, **response}}


def cassette(*interactions):
    return yaml.safe_dump({"interactions": list(interactions), "version": 1}).encode()


@pytest.mark.parametrize(
    "response",
    [
        {"body": {"string": THINKING.decode()}},
        {"body": {"string": gzip.compress(THINKING)}, "headers": {"Content-Encoding": ["gzip"]}},
        {"body": {"string": THINKING}, "headers": {"Content-Encoding": ["gzip"], "Age": [1]}},
        {"body": {"base64_string": base64.b64encode(THINKING).decode()}},
        {"content": THINKING.decode(), "status": None, "status_code": 200},
    ],
    ids=["text", "gzip", "already unpacked", "base64", "old httpx"],
)
def test_cassette_bodies(response):
    (found,) = read(b"---\n# recorded\n" + cassette(interaction(**response)))
    assert (found.format, found.body, found.request.body) == ("vcr", THINKING, b"{}")
    assert "kkk" not in repr(found.request)


def test_cassette_with_a_binary_stream_and_a_parsed_body():
    frames = encode("bedrock", assistant("Hi"))
    parsed = {"message": {"role": "assistant", "content": "Hi"}, "done": True}
    responses = read(
        cassette(interaction(body={"string": frames}), interaction(parsed_body=parsed))
    )
    assert [(r.dialect, verdict(r).message.text) for r in responses] == [
        ("bedrock", "Hi"),
        ("ollama", "Hi"),
    ]


def test_json_cassette():
    data = {"version": 1, "interactions": [interaction(body={"string": THINKING.decode()})]}
    assert read(json.dumps(data, indent=4).encode())[0].body == THINKING


LAUGHS = b"interactions: []\na0: &a0 [x, x]\n" + b"".join(
    b"a%d: &a%d [*a%d, *a%d]\n" % (n + 1, n + 1, n, n) for n in range(60)
)
BAD_FILES = {
    "got `object`": b"interactions: !!python/object/apply:builtins.list {}\n",
    "nested more than|nesting depth": b"interactions: " + b"[" * 200_000,
    "aliases": LAUGHS,
    "Expected `array`": b"interactions: 3\n",
    "1 requests but 0 responses": b"requests:\n- uri: /api/chat\nresponses: []\n",
}


@pytest.mark.parametrize("words", BAD_FILES)
def test_bad_files_say_why(words):
    with pytest.raises(FormatError, match=words):
        read(BAD_FILES[words])


BAD_RESPONSES = {
    "saved without this response's body": {},
    "compressed data is damaged": {"body": {"string": b"\x1f\x8b" + b"junk" * 9}},
    "not valid base64": {"body": {"base64_string": "a"}},
    "neither text nor binary": {"body": [1]},
    "has no status": {"status": None},
}


@pytest.mark.parametrize("words", BAD_RESPONSES)
def test_a_response_that_cannot_be_read_fails_alone(words):
    bad, good = read(
        cassette(
            interaction("http://127.0.0.1/token", **BAD_RESPONSES[words]),
            interaction(**BAD_RESPONSES[words]),
            interaction(body={"string": THINKING}),
        )
    )
    assert bad.ending.how == "unreadable"
    assert type(verdict(bad).error) is MalformedError
    assert words in str(verdict(bad).error)
    assert (good.number, good.body) == (2, THINKING)


def test_python_objects_and_odd_headers_in_a_cassette():
    upload, response = read(b"""interactions:
- request: {uri: /api/chat, body: !!python/object/new:_io.BytesIO {state: !!python/tuple [a, 0]}}
  response: {status: {code: 500}, headers: null}
- request: {uri: !!python/unicode /api/chat}
  response: {status: {code: 200}, headers: {A: [!!binary aGk=], B: null}, body: {string: ok}}
""")
    assert upload.request.body == b"a"
    assert (response.headers, response.body) == ({"a": "hi", "b": ""}, b"ok")


def test_an_archive_s_body_is_still_capped():
    bomb = interaction(body={"string": gzip.compress(b" " * 100_000)})
    with pytest.raises(FormatError, match="unpacks to over 9,000 bytes"):
        read(cassette(bomb), max_bytes=9000)


URL, SENT = "http://127.0.0.1/v1/messages", '{"messages": ["é"]}'
PACKED = base64.b64encode(gzip.compress(THINKING)).decode()
GO_INTERACTIONS = f"""interactions:
- request: {{body: '{SENT}', form: {{}}, url: "{URL}", method: POST}}
  response: {{body: !!binary "{PACKED}", status: 200 OK, code: 200, duration: 5ms}}
"""
LAYOUTS = {
    "go-vcr 1": f"---\nversion: 1\n{GO_INTERACTIONS}",
    "go-vcr 2": f"---\nversion: 2  # edited\n{GO_INTERACTIONS}",
    "ruby": f"""---
http_interactions:
- request: {{method: post, uri: "{URL}", body: {{encoding: UTF-8, string: '{SENT}'}}}}
  response: {{status: {{code: 200}}, body: {{string: !binary "{PACKED}"}}}}
  recorded_at: Thu, 12 Jun 2025 16:29:18 GMT
""",
    "ruby as JSON": json.dumps(
        {
            "http_interactions": [
                {
                    "request": {"method": "post", "uri": URL, "body": {"string": SENT}},
                    "response": {"status": {"code": 200}, "body": {"base64_string": PACKED}},
                }
            ]
        }
    ),
    "langchain": f"""requests:
- {{body: '{SENT}', method: POST, uri: "{URL}"}}
responses:
- {{body: {{string: !!binary "{PACKED}"}}, status: {{code: 200}}}}
""",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_response_and_its_request(layout):
    (response,) = read(LAYOUTS[layout].encode())
    request = response.request
    assert (response.format, response.status, response.body) == ("vcr", 200, THINKING)
    assert (request.method, request.url, request.body) == ("POST", URL, SENT.encode())


def test_values_that_langchain_blanked_are_unknown():
    text = LAYOUTS["langchain"].replace(URL, "**REDACTED**")
    (response,) = read(text.replace("status:", "headers: {A: ['**REDACTED**']}, status:").encode())
    assert (response.request.url, response.headers, response.dialect) == ("", {}, "anthropic")
