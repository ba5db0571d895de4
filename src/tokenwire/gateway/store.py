"""Remembers reasoning for clients that have no field in which to send it back.

A call's id cannot be the key, since some servers call every first call `call_0`. A reply is filed
under a digest of who asked, all that they had said, and what the reply showed them. Only a request
that repeats all of that finds it. If two different replies fit, neither is given.
"""

import collections
import hashlib
import json
import threading
from collections.abc import Iterable, Iterator

import attrs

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


class ReasoningStore:
    """A bounded, in-memory record of replies with reasoning. Any threads may share it.

    When it holds more than about `max_bytes`, it forgets the replies that were used longest ago.
    """

    def __init__(self, max_bytes: int = 64 << 20) -> None:
        self._max_bytes = max_bytes
        self._size = 0
        self._lock = threading.Lock()
        self._shelves: collections.OrderedDict[bytes, _Shelf] = collections.OrderedDict()

    def keep(self, key: bytes, reply: Message) -> None:
        """File a reply, if it has anything that a client could lose."""
        if not (reply.signatures or any(isinstance(b, Reasoning) for b in reply.blocks)):
            return
        reply = Message(blocks=reply.blocks, origin=reply.origin, model=reply.model)
        size = len(to_json(reply)) + _ENTRY_BYTES
        with self._lock:
            shelf = self._shelves.setdefault(key, _Shelf())
            self._shelves.move_to_end(key)
            ids = _call_ids(reply)
            if ids not in shelf.replies:
                shelf.replies[ids] = reply
                shelf.size += size
                self._size += size
            elif shelf.replies[ids] != reply:
                shelf.replies[ids] = None
            while self._size > self._max_bytes:
                self._size -= self._shelves.popitem(last=False)[1].size

    def recall(self, key: bytes, echo: Message) -> Message:
        """The reply that a client's turn is an echo of, or that turn if this is not certain."""
        ids = _call_ids(echo)
        with self._lock:
            if (shelf := self._shelves.get(key)) is None:
                return echo
            self._shelves.move_to_end(key)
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


@attrs.define
class _Shelf:
    """The replies that look alike, by their calls' ids. `None` marks ids that two of them had."""

    replies: dict[tuple[str, ...], Message | None] = attrs.Factory(dict)
    size: int = 0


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
