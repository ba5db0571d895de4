"""Inputs unlike a long run of English text, each also at ten times its size.

Generated replies of about 500 deltas, one event a chunk, unless the name says otherwise. The 1-byte
chunks carry 30 deltas. "Best library" is the fastest of the three library peers of the `decode`
suite. "At 10x" is `Decoder` on an input ten times the size, so a 30 MB line or 10,000 blocks, and
"growth" is its cost a byte over that at the usual size: 1x is linear. Peers are stopped after 0.5 s
on the long line.

The long line's growth includes the allocator's: glibc reuses its heap for 3 MB buffers, but maps
fresh pages for 30 MB ones. Run with `MALLOC_MMAP_THRESHOLD_=131072` to have it treat both alike.

Unstreamed bodies are written by `encode`. There the hand loop is `orjson.loads` alone, and an SDK
is timed only if it can parse a response apart from sending the request.
"""

import attrs
import orjson

from tokenwire import encode

from .. import readers, sdks
from ..readers import HAND, SDK, with_decode, with_decoder
from ..report import LINEAR, Table, Target, figure, times
from ..streams import (
    CJK,
    DIALECTS,
    SSE_DIALECTS,
    Block,
    call,
    content_of,
    generated,
    prose,
)
from ..timing import Contender, plain, race, ratio

PACKAGES = readers.PACKAGES
DECODER, DECODE, LARGER, LIBRARY = "Decoder", "decode()", "at 10x", "best library"
UNSTREAMED, HUGE_LINE = "unstreamed body", "3 MB line, 1,400-byte chunks"


@attrs.frozen
class Shape:
    """`blocks(dialect, n)` is the reply with about `n` deltas."""

    blocks: object
    deltas: int = 500
    chunk_size: int | None = None
    dialects: tuple[str, ...] = DIALECTS
    escaped: bool = False
    interleaved: bool = False
    crlf: bool = False

    def stream(self, dialect, scale):
        blocks = self.blocks(dialect, self.deltas * scale)
        made = generated(dialect, blocks, escaped=self.escaped, interleaved=self.interleaved)
        if self.crlf:
            return attrs.evolve(made, frames=[f.replace(b"\n", b"\r\n") for f in made.frames])
        return made


def text(dialect, deltas):
    return [prose(dialect, deltas)]


def cjk(dialect, deltas):
    return [prose(dialect, deltas, vocabulary=CJK)]


def calls(dialect, deltas):
    return [call(25, seed) for seed in range(deltas // 25)]


def reasoning(dialect, deltas):
    return [prose(dialect, deltas * 9 // 10, "reasoning"), prose(dialect, deltas // 10)]


def many_blocks(dialect, deltas):
    return [
        Block("tool", [f'{{"line":{number}}}']) if number % 2 else prose(dialect, 1, seed=number)
        for number in range(deltas)
    ]


def everything(dialect, deltas):
    return [*reasoning(dialect, deltas), call(deltas // 20)]


SHAPES = {
    "ten deltas": Shape(text, deltas=10),
    UNSTREAMED: Shape(everything),
    "20 tool calls": Shape(calls),
    "20 interleaved calls": Shape(
        calls, interleaved=True, dialects=("openai-chat", "openai-responses")
    ),
    "mostly reasoning": Shape(reasoning),
    "CJK and emoji": Shape(cjk),
    "CJK and emoji, escaped": Shape(cjk, escaped=True),
    "CRLF": Shape(text, crlf=True, dialects=("openai-chat", "anthropic", "openai-responses")),
    "1-byte chunks": Shape(text, deltas=30, chunk_size=1),
    "1,400-byte chunks": Shape(text, chunk_size=1400),
    "1,000 blocks": Shape(many_blocks, deltas=1000),
    HUGE_LINE: Shape(
        lambda dialect, size: [Block("text", ["iVBORw0KGg" * (size // 10)])],
        deltas=3_000_000,
        chunk_size=1400,
        dialects=tuple(d for d in DIALECTS if d != "openai-responses"),  # it sends text five times
    ),
}


def _unstreamed(stream):
    return encode(stream.dialect, with_decoder(stream.dialect, stream.frames), stream=False)


def _body_peers(dialect, body, content):
    def read_back(parsed):
        return content_of(with_decoder(dialect, [orjson.dumps(parsed)]))

    def official():
        return sdks.sdk(dialect).parser_of(body)

    found = {HAND: plain(lambda: orjson.loads(body), content, read=read_back)}
    if dialect in sdks.PARSE_APART:
        found[SDK] = Contender(official, content, lambda reply: read_back(reply.to_dict()))
    return found


def measure(name, dialect, effort):
    """Seconds for each contender, and how much the cost of a byte grows at ten times the size."""
    shape = SHAPES[name]
    usual, larger = shape.stream(dialect, 1), shape.stream(dialect, 10)
    if name == UNSTREAMED:
        chunks, more_chunks = [_unstreamed(usual)], [_unstreamed(larger)]
        peers = _body_peers(dialect, chunks[0], usual.content)
    else:
        chunks, more_chunks = usual.chunks(shape.chunk_size), larger.chunks(shape.chunk_size)
        peers = readers.peers(usual, chunks, capped=name == HUGE_LINE)
    if name == HUGE_LINE and dialect == "cohere":
        del peers[SDK]  # it refuses a line of over 1 MiB
    ours = {
        DECODER: readers.ours(usual, chunks),
        DECODE: readers.ours(usual, chunks, with_decode),
        LARGER: readers.ours(larger, more_chunks),
    }
    took = race(ours | peers, effort)
    took[LIBRARY] = readers.best_library(took)
    more_bytes = sum(map(len, more_chunks)) / sum(map(len, chunks))
    return took, took[LARGER] / took[DECODER] / more_bytes


def run(effort):
    columns = [DECODER, DECODE, SDK, LIBRARY, HAND, LARGER]
    header = ["Input", "Dialect", *columns, "growth"]
    table = Table("Microseconds a reply:", header, labels=2)
    effort = attrs.evolve(effort, budget=effort.budget / 4, cap=effort.cap / 4)
    against_sdk, against_library, growths = {}, {}, {}
    for name, shape in SHAPES.items():
        for dialect in shape.dialects:
            if effort.quick and dialect not in SSE_DIALECTS[:2]:
                continue
            took, growth = measure(name, dialect, effort)
            cells = [figure(took.get(column), 1e6) for column in columns]
            table.rows.append([name, dialect, *cells, times(growth)])
            label = f"{name}, {dialect}"
            growths[label] = growth
            for peer, ratios in ((SDK, against_sdk), (LIBRARY, against_library)):
                if took.get(peer):
                    ratios[label] = ratio(took[peer], max(took[DECODER], took[DECODE]))
    yield table
    yield Target("SDK / the slower of Decoder and decode()", against_sdk, floor=1)
    yield Target("Best library / the slower of Decoder and decode()", against_library, floor=1)
    yield Target("Cost of a byte at 10x / at the usual size", growths, LINEAR, at_most=True)
