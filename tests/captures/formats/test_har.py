import base64
import gzip
import json

import pytest

from tests.support.capture_files import ANSWER, GEMINI, THINKING, har, har_entry, read, verdict
from tokenwire import FormatError, MalformedError, TransportError


def test_har_gives_only_the_calls_to_models():
    packed = {"text": base64.b64encode(THINKING).decode(), "encoding": "base64"}
    responses = read(
        har(
            har_entry({"text": "var a"}, url="http://127.0.0.1/app.js", method="GET"),
            har_entry({"size": 0}, method="OPTIONS", status=204),
            har_entry({"text": '{"ok":true}'}, url="http://127.0.0.1/telemetry"),
            har_entry({"text": "<html>Bad gateway</html>"}, status=502),
            har_entry(packed, url="http://127.0.0.1/our/own/proxy"),
        )
    )
    assert [(r.number, r.status, r.dialect) for r in responses] == [
        (1, 502, "anthropic"),
        (2, 200, "anthropic"),
    ]
    assert verdict(responses[1]).message.text == ANSWER


def test_har_failures():
    refused, broken, unsaved = read(
        har(
            har_entry({}, status=0, _error="net::ERR_CONNECTION_REFUSED"),
            har_entry({"text": GEMINI.decode()}, _error="net::ERR_CONNECTION_RESET"),
            har_entry({"size": 100}),
        )
    )
    assert verdict(refused).error == TransportError("net::ERR_CONNECTION_REFUSED")
    assert "ERR_CONNECTION_RESET" in str(verdict(broken).error)
    assert "saved without this response's content" in str(verdict(unsaved).error)


def test_har_with_events_in_place_of_content():
    frames = [frame.split("\n") for frame in THINKING.decode().split("\n\n")[:-1]]
    events = [
        {"time": 60 + number, "eventName": name[7:], "eventId": "", "data": data[6:]}
        for number, (name, data) in enumerate(frames)
    ]
    entry = {"startedDateTime": "1970-01-01T00:01:00.000Z", "_eventSourceMessages": events}
    (response,) = read(har(har_entry({"size": 9}) | entry))
    assert response.body == THINKING
    assert [chunk.time for chunk in response.chunks] == list(range(len(frames)))


def test_har_with_half_a_surrogate_pair_elsewhere():
    stray = har_entry({"text": "\ud83d"}, url="http://127.0.0.1/a.js", method="GET")
    assert read(har(stray, har_entry({"text": THINKING.decode()})))[0].body == THINKING


def test_size_is_capped():
    with pytest.raises(FormatError, match="at most 100 bytes"):
        read(har(har_entry({"text": THINKING.decode()})), max_bytes=100)


def test_odd_entries_of_a_har_file_spoil_no_others():
    damaged = {"text": "a", "encoding": "base64"}
    headers = [{"name": "content-encoding", "value": "br"}, {"name": "retry-after", "value": 7}]
    refusal = har_entry({"text": "Réessayez plus tard"}, status=429, headers=headers)
    refusal["request"]["postData"] = damaged
    (response,) = read(
        har(
            har_entry(damaged, url="http://127.0.0.1/a.png", method="GET"),
            har_entry(None, url="http://127.0.0.1/ping", status=None, headers=None),
            refusal,
        )
    )
    error = verdict(response).error
    assert (error.detail, error.retry_after) == ("Réessayez plus tard", 7)


@pytest.mark.parametrize(
    "content", [None, {}, {"size": 0}, {"size": -1}, {"size": 100}, {"size": 100, "text": ""}]
)
def test_a_body_that_was_not_saved_is_not_the_provider_s_fault(content):
    unsaved, refused = read(har(har_entry(content), har_entry(content, status=429)))
    assert unsaved.ending.how == "unreadable"
    assert type(verdict(unsaved).error) is MalformedError
    assert verdict(refused).error.kind == "rate_limited"  # its status shows that much


@pytest.mark.parametrize(
    ("encode", "mark"),
    [
        (lambda b: base64.b64encode(b).decode(), {"encoding": "base64"}),
        (bytes.hex, {"_isBinary": True}),
    ],
    ids=["base64", "hex"],
)
def test_polly_s_array_of_chunks(encode, mark):
    packed = gzip.compress(THINKING)
    text = json.dumps([encode(packed[:10]), encode(packed[10:])])
    whole, damaged = read(
        har(har_entry({"text": text, **mark}), har_entry({"text": "[1]", **mark}))
    )
    assert (whole.body, damaged.ending.how) == (THINKING, "unreadable")


@pytest.mark.parametrize(
    "data",
    [har(har_entry({"text": "a"}))[:-9], b'{"log":{"x":' + b"[" * 200_000],
    ids=["cut", "deep"],
)
def test_a_damaged_file_says_so(data):
    with pytest.raises(FormatError, match="HAR file is damaged"):
        read(data)
