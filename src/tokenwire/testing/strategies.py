"""Hypothesis strategies for messages, streams, splits, cuts and faults.

They need the ``testing`` extra. Each shrinks towards its plainest value, such as a message with no
blocks or a stream with no oddities.
"""

import base64
import itertools
import string
from collections.abc import Collection, Iterable

import attrs

from ..decoding.decoder import Decoder
from ..dialects.registry import all_dialects, dialect_named, dialect_names
from ..dialects.samples import Samples
from ..encoding.encoder import encode
from ..extras import needs_extra
from ..model.blocks import Block, Image, JSONObject, Opaque, Reasoning, Refusal, Text, ToolCall
from ..model.errors import ErrorKind
from ..model.message import Message, Origin, StopReason, Usage
from .fake.faults import Corrupt, Cut, ErrorEvent, ErrorStatus, Fault, KeepAlives, NoResponse, Stall
from .layout import Layout, split_at
from .oddities import compatible, oddity_names, samples_of, with_oddities

with needs_extra("testing"):
    from hypothesis import strategies as st

__all__ = [
    "Stream",
    "arguments",
    "chunkings",
    "cuts",
    "faults",
    "messages",
    "oddity_names",
    "streams",
    "texts",
]

# Text that breaks parsers: other line breaks, escapes, wide characters, the framing's words.
_AWKWARD = (
    *("a", " ", "\n", "é", "\U0001f600", "\u2028", "\x85", "\ufeff", "\r\n", "\0"),
    *('"', "\\", "\\u", "{", "}", "\n\n", "data: ", "[DONE]"),
)
_MAX_BLOCKS = 5
_PORTABLE = Samples(endings=(StopReason.STOP, StopReason.LENGTH), has_id=False)
_words = st.text(string.ascii_lowercase + string.digits, min_size=1, max_size=8)
_blobs = st.binary(min_size=1, max_size=12).map(lambda data: base64.b64encode(data).decode())


def texts() -> st.SearchStrategy[str]:
    """Text that is not empty, and is rich in the characters that parsers get wrong."""
    awkward = st.sampled_from(_AWKWARD)
    # The first branch takes so few choices that the shrinker can delete a whole block in one step.
    return st.one_of(
        awkward,
        st.lists(awkward, min_size=2, max_size=8).map("".join),
        st.lists(awkward | st.text(min_size=1, max_size=12), min_size=1, max_size=5).map("".join),
    )


def arguments() -> st.SearchStrategy[JSONObject]:
    """The arguments of a tool call, which are small JSON objects with awkward text in them."""
    return _arguments


_arguments = st.dictionaries(
    texts(),
    st.recursive(
        st.none()
        | st.booleans()
        | st.integers(-(2**53), 2**53)
        | st.floats(allow_nan=False, allow_infinity=False)
        | st.just("")
        | texts(),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_words, inner, max_size=3),
        max_leaves=4,
    ),
    max_size=3,
)
_names = _words.map("f".__add__)
_citations = st.tuples(st.fixed_dictionaries({"type": st.just("url_citation"), "title": texts()}))
# The kinds that `Samples.blocks` may name. A call gets its id later, from its place.
_BLOCKS: dict[str, st.SearchStrategy[Block]] = {
    "text": st.builds(Text, texts()),
    "cited_text": st.builds(Text, texts(), citations=_citations),
    "refusal": st.builds(Refusal, texts()),
    "image": st.builds(Image, data=_blobs, media_type=st.just("image/png")),
    "call": st.builds(ToolCall, st.just(""), _names, _arguments),
    "signed_call": st.builds(
        ToolCall, st.just(""), _names, _arguments, signature=st.none() | _blobs
    ),
    "reasoning": st.builds(Reasoning, texts()),
    "signed_reasoning": st.builds(Reasoning, texts(), _blobs),
    "redacted_reasoning": st.builds(Reasoning, st.just(""), _blobs, st.just(True)),
    "bare_signature": st.builds(Reasoning, st.just(""), _blobs),
}


def _arranged(samples: Samples, blocks: list[Block]) -> list[Block]:
    """The blocks in an order that the dialect keeps, streamed or not."""
    if samples.keeps == "boundaries":
        return blocks
    if samples.keeps == "kinds":
        order = (Reasoning, Text, Refusal, ToolCall, Image, Opaque)
        blocks = sorted(blocks, key=lambda block: order.index(type(block)))
    # Nothing on the wire would divide two texts in a row.
    return [
        block
        for kind, run in itertools.groupby(blocks, type)
        for block in itertools.islice(run, None if kind in (ToolCall, Image) else 1)
    ]


def _identified(samples: Samples, message_id: str | None, place: int, block: Block) -> Block:
    if samples.block_extra:
        block = attrs.evolve(block, extra=samples.block_extra(block, f"{message_id}_{place}"))
    return attrs.evolve(block, id=f"call_{place}") if isinstance(block, ToolCall) else block


@st.composite
def _usages(draw: st.DrawFn, samples: Samples) -> Usage:
    counts = st.integers(0, 200_000)
    details = counts if samples.always_counts else st.none() | counts
    drawn = {name: draw(details) for name in samples.usage}
    read, written, reasoning = map(drawn.get, ("cache_read", "cache_write", "reasoning"))
    input = draw(counts) + (read or 0) + (written or 0)
    return Usage(input, draw(counts) + (reasoning or 0), read, written, reasoning)


@st.composite
def messages(draw: st.DrawFn, dialect: str | None = None) -> Message:
    """Whole messages that come back equal from `encode` and `decode`, streamed or not.

    With no dialect, they have only what all carry: text, reasoning, calls, a stop reason, and
    the input and output counts. Those come back equal, but a dialect may add ids of its own.
    A dialect that has no `samples` gets text, with whatever else it proves to carry.
    """
    samples = samples_of(dialect) if dialect else _PORTABLE
    choices = [_BLOCKS[each] if isinstance(each, str) else st.just(each) for each in samples.blocks]
    blocks = _arranged(samples, draw(st.lists(st.one_of(choices), max_size=_MAX_BLOCKS)))
    kinds = set(map(type, blocks))
    if Refusal in kinds:
        blocks = [block for block in blocks if not isinstance(block, ToolCall)]
        reason = StopReason.REFUSAL
    else:
        endings = (StopReason.TOOL_CALLS,) if ToolCall in kinds else samples.endings
        reason = draw(st.sampled_from(endings))
    id = draw(_words) if samples.has_id else None
    blocks = [_identified(samples, id, place, block) for place, block in enumerate(blocks)]
    message = Message(blocks=tuple(blocks), id=id, stop_reason=reason, usage=draw(_usages(samples)))
    if dialect is None:
        return message
    message = attrs.evolve(message, model=draw(_words) if samples.has_model else None)
    if dialect_named(dialect).samples is None:
        # Nothing says what it carries, so a trip through it decides.
        decoder = Decoder(dialect)
        decoder.feed(encode(dialect, attrs.evolve(message, stop_reason=StopReason.STOP)))
        decoder.finish()
        return decoder.result()
    word = _stop_word(dialect, StopReason.STOP if Refusal in kinds else reason)
    return attrs.evolve(message, origin=Origin(dialect), raw_stop_reason=word)


def _stop_word(dialect: str, reason: StopReason) -> str:
    return dialect_named(dialect).load_writer().stop_words[reason]


@attrs.frozen
class Stream:
    """A valid streamed response, as `streams` draws it.

    Attributes:
        dialect: The dialect that it is in.
        body: Its bytes.
        message: The message that it stands for.
        oddities: The names of the oddities that it shows.
    """

    dialect: str
    body: bytes
    message: Message
    oddities: tuple[str, ...]


def streams(
    dialect: str | None = None, *, oddities: Collection[str] | None = None
) -> st.SearchStrategy[Stream]:
    """Valid streams, each a `Stream`, with the oddities of real servers.

    Args:
        dialect: The dialect to write. By default it is any that has ``samples``.
        oddities: Those that may appear, if your code meets only some. See `oddity_names`.

    Raises:
        ValueError: An oddity is unknown.
    """
    known = dict.fromkeys(itertools.chain(*map(oddity_names, dialect_names())))
    unknown = set(oddities or ()) - known.keys()
    if unknown:
        raise ValueError(f"unknown oddity {min(unknown)!r}; known: {', '.join(known)}")
    dialects = [dialect] if dialect else [each.name for each in all_dialects() if each.samples]
    return st.one_of([_streams(name, oddities) for name in dialects])


@st.composite
def _streams(draw: st.DrawFn, dialect: str, allowed: Collection[str] | None) -> Stream:
    message = draw(messages(dialect))
    body = encode(dialect, message, delta_size=draw(st.none() | st.integers(1, 12)))
    names = [name for name in oddity_names(dialect) if allowed is None or name in allowed]
    chosen = (
        compatible(dialect, draw(st.lists(st.sampled_from(names), max_size=8))) if names else ()
    )
    if "stop_with_calls" in chosen and message.tool_calls:
        message = attrs.evolve(message, raw_stop_reason=_stop_word(dialect, StopReason.STOP))
    return Stream(dialect, with_oddities(dialect, body, chosen), message, chosen)


def chunkings(body: bytes) -> st.SearchStrategy[list[bytes]]:
    """Lists of chunks that join to the body, split at a few places or into pieces of one size."""
    size = len(body)
    if size < 2:
        return st.just(split_at(body, ()))
    places: st.SearchStrategy[Iterable[int]] = st.one_of(
        st.tuples(st.integers(0, size - 1)),
        st.lists(st.integers(1, size - 1), min_size=2, max_size=12),
        st.tuples(st.integers(1, 16), st.integers(1, 16)).map(lambda n: range(n[0], size, n[1])),
    )
    return places.map(lambda chosen: split_at(body, chosen))


def cuts(dialect: str, body: bytes) -> st.SearchStrategy[bytes]:
    """The starts of a whole body that lack the proof of completion, and so must fail."""
    layout = Layout(dialect, body)
    sizes = st.sampled_from(layout.edges) | st.integers(0, len(body))
    return sizes.filter(layout.must_fail).map(lambda size: body[:size])


def faults() -> st.SearchStrategy[Fault]:
    """Faults of every kind. None waits for more than 10 ms, so some leave the reply whole."""
    events, offsets = st.none() | st.integers(0, 12), st.integers(0, 2000)
    endings = st.sampled_from(["end", "close", "reset"])
    seconds = st.sampled_from([0, 0.01])
    statuses = st.sampled_from([500, 429, 400, 401, 403, 404, 408, 502, 503, 504, 529])
    return st.one_of(
        st.builds(Cut, event=events, how=endings),
        st.builds(Cut, byte=offsets, how=endings),
        st.builds(ErrorEvent, st.sampled_from(ErrorKind), event=events),
        st.builds(ErrorStatus, statuses, retry_after=st.none() | seconds),
        st.builds(Corrupt, event=events),
        st.builds(Corrupt, byte=offsets, data=st.binary(min_size=1, max_size=4)),
        st.builds(Stall, seconds, event=events),
        st.builds(KeepAlives, seconds, event=events, every=st.just(0.005)),
        st.builds(NoResponse, seconds),
    )
