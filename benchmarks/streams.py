"""The inputs: recorded and generated streams, each with the values that it must give."""

import json
import os
import random
import re

import attrs

from . import wire
from .wire import Block

DIALECTS = tuple(wire.WRITERS)
SSE_DIALECTS = (
    "openai-chat",
    "anthropic",
    "openai-responses",
    "gemini",
    "cohere",
    "gemini-interactions",
)
CLAUDES_HOSTS = ("bedrock-invoke", "vertex")
"""The clouds that serve the anthropic dialect, each with its own client."""
WHOLE_CALL_DIALECTS = ("ollama", "gemini")
"""These send a tool call in one piece."""

ENGLISH = [
    *re.findall(
        r" ?\w+|\W",
        " When the two trains leave their stations, the distance between them shrinks by the sum"
        " of their speeds, so we can find the time that it takes with one division and then check"
        " the result against each of the conditions in the question.",
    ),
    *("\n\n", ":\n", ' "', '"', " **", "**", "’s", " 150", "5"),
]
CJK = "两 列车 从 车站 出发 ， 距离 缩短 。 速度 の 合計 です 기차 가 🚆 😀 👍🏽 ✨".split()

_TOKENS_A_DELTA = {"anthropic": 3, "bedrock": 3, "gemini": 20, "gemini-interactions": 20}
"""About what recordings show. The others send one token at a time."""


@attrs.frozen
class Stream:
    dialect: str
    name: str
    frames: list[bytes]
    content: tuple[str, str, list]
    """The message's text, its reasoning, and the arguments of its calls."""
    deltas: str
    """The text of every delta, in the order sent."""
    host: str | None = None
    """One of `CLAUDES_HOSTS`, if it is not from the dialect's own vendor."""

    @property
    def source(self):
        return f"{self.dialect} on {self.host}" if self.host else self.dialect

    @property
    def body(self):
        return b"".join(self.frames)

    def chunks(self, size=None):
        """One event a chunk, or chunks of `size` bytes."""
        return self.frames if size is None else cut(self.body, size)


def cut(whole, size):
    return [whole[start : start + size] for start in range(0, len(whole), size)]


def content_of(message):
    return message.text, message.reasoning, [call.arguments for call in message.tool_calls]


def words(count, vocabulary=ENGLISH, seed=0):
    return random.Random(seed).choices(vocabulary, k=count)


def prose(dialect, deltas, kind="text", vocabulary=ENGLISH, seed=0):
    size = _TOKENS_A_DELTA.get(dialect, 1)
    return Block(kind, list(map("".join, cut(words(deltas * size, vocabulary, seed), size))))


def call(deltas, seed=0):
    """A call that writes a file, in about this many 12-character fragments."""
    arguments = {"path": f"notes/{seed}.md", "content": "".join(words(deltas * 5 // 2, seed=seed))}
    return Block("tool", cut(json.dumps(arguments, ensure_ascii=False), 12))


def generated(dialect, blocks, name="generated", *, escaped=False, interleaved=False, host=None):
    def joined(kind):
        return "".join(block.whole for block in blocks if block.kind == kind)

    calls = [json.loads(block.whole) for block in blocks if block.kind == "tool"]
    deltas = "".join(
        piece
        for _, _, block, piece in wire.steps(blocks, interleaved)
        if piece and not (block.kind == "tool" and dialect in WHOLE_CALL_DIALECTS)
    )
    frames = wire.frames(dialect, blocks, escaped=escaped, interleaved=interleaved, host=host)
    return Stream(dialect, name, frames, (joined("text"), joined("reasoning"), calls), deltas, host)


def split_frames(dialect, body):
    if not body.startswith(b"\0"):
        ending = rb"\n" if dialect == "ollama" else rb"\n\r?\n"
        return re.findall(rb"(?s).+?(?:%b|\Z)" % ending, body)
    frames, start = [], 0
    while start < len(body):
        frames.append(body[start : start + int.from_bytes(body[start : start + 4])])
        start += len(frames[-1])
    return frames


def _is_recorded_at(case, host):
    folder, vendor = case.path.parts[-3], case.about["vendor"]
    if case.dialect == "anthropic" and folder == "protocols":
        return vendor == host
    return host is None and folder in ("recorded", "protocols")


def _is_plain(case):
    expect = case.expect
    return (
        case.about["stream"]
        and expect["outcome"] == "complete"
        and expect.get("text")
        and not expect.get("tool_calls")
        and b"input_json_delta" not in case.body  # a tool that the vendor ran
    )


def recorded(dialect, host=None):
    """The longest whole replies without tool calls in TOKENWIRE_CASES, by number of events.

    That is three a dialect, or for openai-chat, the longest from each of eight vendors.
    """
    if not os.environ.get("TOKENWIRE_CASES"):
        return []
    from tests.support.corpus import cases

    found = []
    for case in [
        case for case in cases(dialect) if _is_recorded_at(case, host) and _is_plain(case)
    ]:
        text, reasoning = case.expect["text"], case.expect.get("reasoning", "")
        frames, vendor = split_frames(dialect, case.body), case.about["vendor"]
        found.append(Stream(dialect, vendor, frames, (text, reasoning, []), reasoning + text, host))
    found.sort(key=lambda stream: -len(stream.frames))
    if dialect == "openai-chat":
        longest = {}
        for stream in found:
            longest.setdefault(stream.name, stream)
        chosen = list(longest.values())[:8]
    else:
        chosen = found[:3]
    return [attrs.evolve(s, name=f"real: {s.name}, {len(s.frames):,}") for s in chosen]


def long_streams(dialect, quick, host=None):
    real = recorded(dialect, host)
    made = generated(dialect, [prose(dialect, 500 if quick else 2000)], host=host)
    return [*real[: 3 if quick else None], made]
