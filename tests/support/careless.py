"""Parsers and agents with known faults, for the checks to find."""

import json
import urllib.request

import pytest

from tokenwire import (
    Decoder,
    Request,
    Retry,
    StreamError,
    ToolCall,
    TruncatedError,
    assistant,
    tool_result,
    user,
)
from tokenwire.drivers.blocking import Client
from tokenwire.testing import CheckFailed

CHAT = "openai-chat"
DELETE = ToolCall("c1", "delete", {"path": "/srv/data/tmp/old"})
SCRIPT = [assistant("I will tidy up.", DELETE), "The old files in Zürich are gone."]


def findings(check, *arguments, **options):
    """What a check that must fail finds, by kind."""
    with pytest.raises(CheckFailed) as caught:
        check(*arguments, **options)
    return {finding.kind: finding for finding in caught.value.findings}


def as_far_as_it_goes(chunks, dialect=CHAT):
    decoder = Decoder(dialect)
    for chunk in chunks:
        decoder.feed(chunk)
    decoder.finish()
    try:
        return decoder.result()
    except StreamError as error:
        return error.partial


def mended(text):
    """Arguments that were cut, closed as a partial JSON parser would close them."""
    for ending in ('"}', "}"):
        try:
            return json.loads(text + ending)
        except ValueError:
            pass
    return {}


def mended_calls(message):
    broken = [ToolCall(call.id, call.name, mended(call.text)) for call in message.broken_tool_calls]
    return [*message.tool_calls, *broken]


def mending_agent(fake):
    """Takes any reply as whole, and mends its calls."""
    history = [user("Tidy up")]
    with Client(fake.provider(), retry=Retry(max_retries=0)) as client:
        while True:
            try:
                reply = client.complete(Request(messages=history))
            except TruncatedError as error:
                reply = error.partial
            calls = mended_calls(reply)
            if not calls:
                return reply.text
            history += [assistant(*calls), *(tool_result(call, "deleted") for call in calls)]


def post(fake, **body):
    """The body of the response to a streamed request with these fields."""
    request = urllib.request.Request(fake.url, json.dumps({"stream": True, **body}).encode())
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return list(iter(response.read1, b""))
