"""Remembers reasoning for clients that have no field in which to send it back.

A call's id cannot be the key, since some servers call every first call `call_0`. A reply is filed
under a digest of who asked, all that they had said, and what the reply showed them. Only a request
that repeats all of that finds it. If two different replies fit, neither is given.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator

import attrs

from ..json.codec import dumps
from ..model.blocks import (
    INVENTED_ID_PREFIX,
    Image,
    Opaque,
    Reasoning,
    Resource,
    Text,
    ToolCall,
)
from ..model.message import Message
from ..model.request import Request, Tool, Turn
from ..model.storage import to_json

_ENTRY_BYTES = 1024
"""About what the objects of an entry take, beyond its text."""


@attrs.define
class _Shelf:
    """The replies that look alike, by their calls' ids. `None` is one that must not be given."""

    replies: dict[tuple[str, ...], Message | None] = attrs.Factory(dict)
    size: int = 0


class ReasoningStore:
    """A gateway's memory of reasoning, for clients that have no field in which to send it back.

    Give one to every `Relay` as ``store``. Any threads may share it, but it is in one process's
    memory. It is used only between dialects, where there would be seals.

    Each reply is filed under a digest of the caller, the whole conversation before it, and what the
    reply showed. If two different replies fit a request it gives neither, so one caller never gets
    another's. Gemini's signature on plain text, which Gemini does not require, survives only here.

    Args:
        max_bytes: About the most that it holds. It first forgets what has not been used of late.
    """

    def __init__(self, max_bytes: int = 64 << 20) -> None:
        # When the recent half is full, it becomes the older half. Each step is one operation on a
        # dict, so threads need no lock: a race can only miscount a size.
        self._half = max_bytes // 2
        self._recent: dict[bytes, _Shelf] = {}
        self._older: dict[bytes, _Shelf] = {}
        self._recent_size = 0

    def keep(self, key: bytes, reply: Message) -> None:
        """File a reply under the digest of its conversation. `Relay` calls this.

        Even a reply with no reasoning is noted, since another may look like it.
        """
        reply = Message(blocks=reply.blocks, origin=reply.origin, model=reply.model)
        has_more = reply.signatures or any(isinstance(b, Reasoning) for b in reply.blocks)
        size = _ENTRY_BYTES + (len(dumps(to_json(reply))) if has_more else 0)
        shelf = self._used(key) or self._recent.setdefault(key, _Shelf())
        ids = _call_ids(reply)
        fits = has_more and shelf.size + size <= self._half
        if not fits or shelf.replies.setdefault(ids, reply) != reply:
            shelf.replies[ids] = None
            size = _ENTRY_BYTES
        shelf.size += size
        self._count(size)

    def recall(self, key: bytes, echo: Message) -> Message:
        """Return the reply that a client's turn is an echo of. `Relay` calls this.

        If that is not certain, the turn itself is returned.
        """
        shelf = self._used(key)
        if shelf is None:
            return echo
        ids = _call_ids(echo)
        if all(id.startswith(INVENTED_ID_PREFIX) for id in ids):  # the client keeps no ids
            fitting = list(shelf.replies.values())
        else:
            fitting = [shelf.replies.get(ids)]
        if len(fitting) != 1 or fitting[0] is None:
            return echo
        # The client's results refer to the ids that it has.
        echoed = iter(ids)
        blocks = [
            attrs.evolve(block, id=next(echoed)) if isinstance(block, ToolCall) else block
            for block in fitting[0].blocks
        ]
        return attrs.evolve(fitting[0], blocks=tuple(blocks))

    def _used(self, key: bytes) -> _Shelf | None:
        shelf = self._recent.get(key)
        if shelf is not None:
            return shelf
        shelf = self._older.get(key)
        if shelf is None or shelf.size > self._half:  # one conversation must not keep the store
            return None
        shelf = self._recent.setdefault(key, shelf)
        self._count(shelf.size)
        return shelf

    def _count(self, size: int) -> None:
        self._recent_size += size
        if self._recent_size > self._half:
            self._older, self._recent, self._recent_size = self._recent, {}, 0


def _call_ids(message: Message) -> tuple[str, ...]:
    return tuple(call.id for call in message.tool_calls)


class Trail:
    """A digest of one caller's conversation, as far as it has been walked."""

    def __init__(self, caller: str, request: Request) -> None:
        self._digest = hashlib.sha256()
        system = request.system or ""
        self._add([caller, system if isinstance(system, str) else "".join(t.text for t in system)])
        self._add(tool.name + tool.description for tool in request.tools if isinstance(tool, Tool))

    def walk(self, turn: Turn) -> bytes:
        """Add a turn, and return the key of the conversation that ends in it."""
        self._add([type(turn).__name__, *_shown(turn)])
        return self._digest.digest()

    def _add(self, texts: Iterable[str]) -> None:
        for text in texts:
            data = text.encode(errors="surrogatepass")
            self._digest.update(b"%d:%b" % (len(data), data))
        self._digest.update(b";")


def _shown(turn: Turn) -> Iterator[str]:
    """What any client keeps of a turn."""
    if isinstance(turn, Message):
        yield "".join(turn.text.split())  # clients trim it, and join its blocks in their own ways
        for call in turn.tool_calls:
            yield call.name + json.dumps(call.arguments, sort_keys=True)
        return
    for part in turn.parts:
        if isinstance(part, Text):
            yield part.text
        elif isinstance(part, Image):
            yield part.data or part.url or ""
        elif isinstance(part, Resource):
            yield part.text or part.data or part.uri or ""
        elif isinstance(part, Opaque):
            yield json.dumps(part.data, sort_keys=True)
