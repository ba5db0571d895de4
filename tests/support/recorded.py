"""Captures that hold their requests."""

import io
import json

from tokenwire import HTTPRequest
from tokenwire.captures import CaptureWriter, read_capture

URL = "http://127.0.0.1:9/v1/chat/completions"


def request(body, url=URL, method="POST", headers=()):
    """A request. A body that is not bytes is sent as JSON."""
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    return HTTPRequest(method, url, dict(headers), data)


def recorded(*calls, **options):
    """The responses of a capture. A call is a request or its JSON, an answer, and any status."""
    with CaptureWriter(file := io.BytesIO(), **options) as writer:
        for sent, answer, *status in calls:
            sent = sent if isinstance(sent, HTTPRequest) else request(sent)
            attempt = writer.attempt(sent, "openai-chat", "openai", 1, 0)
            attempt.response(*status or [200], {}, 0)
            attempt.data(answer, 0)
            attempt.end("end", "", 0)
    return list(read_capture(io.BytesIO(file.getvalue())))
