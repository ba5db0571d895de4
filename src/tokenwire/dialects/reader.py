"""What a dialect's reader must do."""

from collections.abc import Mapping
from typing import Any, ClassVar

from ..assembly import Assembler, Draft
from ..model.blocks import JSONObject
from ..model.message import StopReason


class Reported(Exception):
    """Raised by a reader when a frame is the provider's report of a failure."""

    def __init__(self, body: Any, name: str | None = None) -> None:
        self.body = body
        self.name = name


class Unrecognised(Exception):
    """Raised by a reader for JSON that it does not model. The decoder works out what it is."""


class Reader:
    """Says what one vendor's JSON means, by calling the assembler `out`. One reads one response."""

    proof: ClassVar[str]
    """What a whole stream ends with, for error messages."""

    binary: ClassVar[bool] = False
    """Whether streams use the AWS event stream."""

    streams_arrays: ClassVar[bool] = False
    """Whether a stream may be one JSON array."""

    has_final_proof: ClassVar[bool] = True
    """False if more content may follow the proof, so that a broken connection voids it."""

    text_keys: ClassVar[frozenset[bytes]] = frozenset()
    """The keys, at any depth, that a delta's text can come under."""

    steering_keys: frozenset[bytes] = frozenset()
    """The top-level keys whose plain values decide what a delta means. The rest may vary."""

    idle_keys: ClassVar[frozenset[bytes]] = frozenset()
    """Deeper keys that the reader never looks at, whose values change from delta to delta."""

    usage_key: ClassVar[bytes | None] = None
    """The top-level key of an object that `recount` reads, if deltas carry usage."""

    def __init__(self, out: Assembler) -> None:
        self.out = out

    @staticmethod
    def recognises(payload: JSONObject) -> bool:
        """Whether this is one of the dialect's own frames, streamed or not."""
        raise NotImplementedError

    def event(self, payload: bytes, name: bytes) -> Draft | None:
        """Read one frame of a stream. `name` is its SSE or event-stream name, if it has one.

        Return a draft only if all that the frame did was to append one string, found under
        `text_keys`, to that draft, and perhaps to count the usage under `usage_key`. The decoder
        may then handle frames like it without parsing.
        """
        raise NotImplementedError

    def document(self, payload: bytes) -> Draft | None:
        """Read bare JSON: an unstreamed reply, or a line of NDJSON."""
        return self.event(payload, b"")

    def recount(self, usage: bytes) -> None:
        """Read the object under `usage_key` alone, raising msgspec's error before any effect."""
        raise NotImplementedError

    def done_marker(self) -> None:
        """Read `data: [DONE]`, which gateways add to dialects that have no such thing."""

    def end(self) -> None:
        """Input ended after the proof of completion, and `Done` is about to be sent."""


def count(counts: Any, key: str) -> int | None:
    """The token count under `key`, or `None` if there is no such number."""
    found = counts.get(key) if type(counts) is dict else None
    if found is None or type(found) is int:
        return found
    return int(found) if type(found) is float else None


def total(main: int | None, other: int | None, third: int | None = None) -> int | None:
    """The sum of counts that a vendor reports apart, or `None` if it reported none."""
    return (main or 0) + (other or 0) + (third or 0) if other or third else main


def stop_table(**words: str) -> Mapping[str, StopReason]:
    """A vendor's stop words, given as `StopReason` names with the words that mean each."""
    return {word: StopReason[name] for name, spaced in words.items() for word in spaced.split()}
