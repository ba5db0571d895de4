"""Makes a saved response into the one that a client would have got under a fault.

No server is involved, so a wait that can only end in the client's timeout need not be sat through:
a stall against a read timeout of ten minutes times out at once.
"""

import math
from typing import NamedTuple

from ...captures.response import FALLBACK_DIALECT, CapturedResponse, Chunk, ChunkSource, Ending
from ..fake.faults import Fault
from ..fake.replies import Pause, Reply, Response, response_for

OWN_DEADLINES = math.inf
"""The read timeout of tokenwire's clients, which set a deadline for each wait as it comes."""


class Spoilt(NamedTuple):
    """A response to play at its own pace."""

    response: CapturedResponse
    hangs: bool
    """Whether a client that waits for its end would have waited for ever."""


def spoil(
    captured: CapturedResponse, fault: Fault, read_timeout: float | None, patience: float
) -> Spoilt:
    """Apply a fault. A wait with no end and no timeout is cut short after `patience` seconds."""
    dialect = captured.dialect or FALLBACK_DIALECT
    path = captured.request.url if captured.request else ""
    response = response_for(dialect, Reply(captured, fault), path=path)
    chunks, ending, hangs = _timeline(response, read_timeout, patience)

    def body() -> ChunkSource:
        yield from chunks
        return ending

    spoilt = CapturedResponse(
        body(), "capture", status=response.status, headers=response.headers, dialect=dialect
    )
    return Spoilt(spoilt, hangs)


def _timeline(
    response: Response, read_timeout: float | None, patience: float
) -> tuple[list[Chunk], Ending, bool]:
    """The chunks with their times, the ending, and whether that stands for a wait with no end."""
    chunks: list[Chunk] = []
    now = 0.0
    for step in response.steps:
        if isinstance(step, bytes):
            chunks.append(Chunk(step, now))
            continue
        if _times_out(step, read_timeout):
            return chunks, Ending("timeout", "the reply stalled", now), False
        seconds = patience if step.seconds is None else step.seconds
        if step.ping:
            pings = range(math.ceil(seconds / step.every))
            chunks += [Chunk(step.ping, now + count * step.every) for count in pings]
        now += seconds
        if step.seconds is None:
            return chunks, Ending("timeout", "the reply stalled", now), True
    if response.ending == "end":
        return chunks, Ending("end", time=now), False
    return chunks, Ending("error", "the connection was dropped", now), False


def _times_out(pause: Pause, read_timeout: float | None) -> bool:
    if read_timeout is None:
        return False
    if read_timeout == OWN_DEADLINES:  # pings do not put those off
        return pause.seconds is None
    silence = math.inf if pause.seconds is None else pause.seconds
    if pause.ping:
        silence = min(silence, pause.every)
    return silence > read_timeout
