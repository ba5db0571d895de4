"""One response, saved in each form that `read_capture` takes."""

import gzip
import io
import json

import yaml

from tokenwire.captures import CapturedResponse, CaptureWriter, Chunk, Ending

from .wire import HEAD, http_chunks

URL = "http://127.0.0.1:9/v1/chat/completions"


def capture(stream):
    def arriving():
        for number, frame in enumerate(stream.frames):
            yield Chunk(frame, number / 50)
        return Ending("end")

    file = io.BytesIO()
    with CaptureWriter(file) as writer:
        writer.add(CapturedResponse(arriving(), "body"))
    return file.getvalue()


def har(stream):
    content = {"mimeType": "text/event-stream", "text": stream.body.decode()}
    entry = {
        "request": {"method": "POST", "url": URL, "headers": []},
        "response": {"status": 200, "headers": [], "content": content},
    }
    return json.dumps({"log": {"version": "1.2", "entries": [entry]}}).encode()


def cassette(stream):
    interaction = {
        "request": {"method": "POST", "uri": URL, "headers": {}, "body": "{}"},
        "response": {
            "status": {"code": 200, "message": "OK"},
            "headers": {"content-type": ["text/event-stream"]},
            "body": {"string": stream.body.decode()},
        },
    }
    return yaml.dump(
        {"interactions": [interaction], "version": 1}, Dumper=yaml.CSafeDumper
    ).encode()


FORMS = {
    "bare body": lambda stream: stream.body,
    "gzipped body": lambda stream: gzip.compress(stream.body, 1),
    "tokenwire capture": capture,
    "`curl -i` output": lambda stream: HEAD + stream.body,
    "raw HTTP/1.1": lambda stream: HEAD + b"".join(http_chunks(stream.frames)),
    "HAR": har,
    "VCR.py cassette": cassette,
}
