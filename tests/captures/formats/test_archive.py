"""Which of an archive's requests are calls to models."""

import base64
import gzip
import json

import pytest

from tests.support.capture_files import THINKING, har, har_entry, read, verdict
from tokenwire import FormatError, MalformedError

CONVERSATION = {"messages": [{"role": "user", "content": "Hi"}]}


def entry(path, sent, received, **response):
    text = received if isinstance(received, str) else json.dumps(received)
    made = har_entry({"text": text}, url=f"http://127.0.0.1{path}", **response)
    made["request"]["postData"] = {"text": json.dumps(sent)}
    return made


@pytest.mark.parametrize(
    "other",
    [
        entry("/v1/files", "", {"id": "f", "created_at": "2030-01-01T00:00:00Z"}),
        entry("/v1/messages/batches", {"requests": [CONVERSATION]}, {"type": "message_batch"}),
        entry("/v1/messages/count_tokens", CONVERSATION, {"error": "no"}, status=400),
        entry("/v1beta/cachedContents", {"contents": []}, {"usageMetadata": {}}),
        entry("/traces", {"inputs": CONVERSATION}, {"outputs": {"choices": []}}),
        entry("/history", CONVERSATION, {"message": "Saved"}),
    ],
    ids=lambda other: other["request"]["url"][16:],
)
def test_what_only_looks_like_a_call(other):
    with pytest.raises(FormatError, match="1 requests, and none is a call to a model"):
        read(har(other))


@pytest.mark.parametrize("status", [200, 429])
def test_a_failed_call_on_a_gateway_s_own_path(status):
    (response,) = read(har(entry("/ask", CONVERSATION, {"error": "busy"}, status=status)))
    assert verdict(response).error.detail == "busy"


def test_a_stream_in_an_unknown_dialect_is_not_called_truncated():
    (response,) = read(har(entry("/ask", CONVERSATION, 'data: {"word":"Hi"}\n\n')))
    error = verdict(response).error
    assert type(error) is MalformedError
    assert "none of its frames is in a dialect" in str(error)


def test_a_compressed_request_is_unpacked():
    made = har_entry({"text": THINKING.decode()})
    packed = base64.b64encode(gzip.compress(b"{}")).decode()
    made["request"]["postData"] = {"text": packed, "encoding": "base64"}
    assert read(har(made))[0].request.body == b"{}"
