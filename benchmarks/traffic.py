"""Every whole recorded reply as it came, and the ways to read one."""

import os
import time
import warnings
import zlib

import attrs
import orjson
from botocore.eventstream import EventStreamBuffer

from . import readers, sdks, streams
from .readers import OURS, SDK
from .timing import Contender, plain

LIBRARY = "bare library"
"""httpx-sse with orjson; for Bedrock, botocore's buffer; for Ollama, orjson on each line."""


class _Clock:
    def restart(self):
        self.start = time.process_time()

    def seconds(self):
        return time.process_time() - self.start


clock = _Clock()


@attrs.frozen
class Recorded:
    dialect: str
    name: str
    frames: list[bytes]
    is_streamed: bool
    expect: dict
    events: int = 0
    """How many the SDK gives."""


def recorded(dialect, *, is_streamed, is_held_out):
    """One half of the replies, less any that the SDK refuses. Tune only on the other half."""
    if not os.environ.get("TOKENWIRE_CASES"):
        return []
    from tests.support.corpus import cases

    found = []
    for case in cases(dialect):
        is_real = case.path.parts[-3] in ("recorded", "protocols")
        is_own_envelope = (dialect == "bedrock") == case.body.startswith(b"\0") or not is_streamed
        is_wanted = case.about["stream"] == is_streamed and case.expect.get("outcome") == "complete"
        is_in_half = zlib.crc32(repr(case).encode()) % 2 == is_held_out
        if is_real and is_own_envelope and is_wanted and is_in_half:
            frames = streams.split_frames(dialect, case.body) if is_streamed else [case.body]
            found.append(Recorded(dialect, repr(case), frames, is_streamed, case.expect))
    return list(filter(None, map(_if_peers_read_it, found)))


def _if_peers_read_it(reply):
    try:
        events = len(contender(SDK, reply).prepare()())
        payloads = contender(LIBRARY, reply).prepare()()
    except Exception:  # a peer's refusal, which leaves nothing to compare with
        return None
    return attrs.evolve(reply, events=events) if events and payloads else None


def _content(message):
    calls = [call.arguments for call in message.tool_calls]
    return {"text": message.text, "reasoning": message.reasoning, "tool_calls": calls}


def _ours(reply):
    expected = {key: reply.expect[key] for key in ("text", "reasoning") if key in reply.expect}
    if "tool_calls" in reply.expect:
        expected["tool_calls"] = [call["arguments"] for call in reply.expect["tool_calls"]]
    return plain(
        lambda: readers.with_decoder(reply.dialect, reply.frames),
        expected,
        read=lambda message: {k: v for k, v in _content(message).items() if k in expected},
    )


def _library(reply):
    """It only parses each event's JSON, and takes nothing out."""
    frames = reply.frames

    def from_aws():
        buffer, payloads = EventStreamBuffer(), []
        for frame in frames:
            buffer.add_data(frame)
            payloads += [orjson.loads(message.payload) for message in buffer]
        return payloads

    def prepare():
        if reply.dialect == "ollama" or not reply.is_streamed:
            return lambda: [orjson.loads(frame) for frame in frames]
        if reply.dialect == "bedrock":
            return from_aws
        events = readers.httpx_sse_events(frames)
        return lambda: [orjson.loads(e.data) for e in events if e.data not in ("", "[DONE]")]

    return Contender(prepare, True, read=lambda payloads: len(payloads) >= reply.events)


def _starting_the_clock(frames):
    """Some SDKs send their request only when the first event is asked for. That is not timed."""
    clock.restart()
    yield from frames


def _sdk(reply):
    client = sdks.sdk(reply.dialect)
    warnings.simplefilter("ignore")  # google-genai warns of each word that it does not know

    def prepare():
        if not reply.is_streamed:
            parse = client.parser_of(reply.frames[0])
            return lambda: [parse()]
        _, events = client.open(_starting_the_clock(reply.frames), prime=False)
        return lambda: list(events)

    return Contender(prepare, reply.events, read=len)


def contender(reader, reply):
    return {OURS: _ours, LIBRARY: _library, SDK: _sdk}[reader](reply)
