"""`tokenwire proxy --fault`: the gateway's replies, played by the server that knows faults.

ASGI has no way to reset a connection or to withhold a status. And a fault may be placed half way
through a reply, so the gateway's whole response is collected before any of it is played.
"""

import asyncio
import itertools
import socket
import threading
from collections.abc import MutableMapping, Sequence
from typing import Any
from urllib.parse import unquote

from ..drivers.asgi import Gateway
from ..gateway.answers import dialect_at
from ..testing.fake.faults import ErrorStatus, Fault, NoResponse
from ..testing.fake.replies import Raw, Reply, Response, response_for
from ..testing.fake.server import ReceivedRequest, Server
from .output.log import Log


def serve_with_faults(
    gateway: Gateway, listener: socket.socket, faults: Sequence[Fault | None], log: Log
) -> None:
    """Serve until Ctrl-C. The faults take turns, one for each request for a reply."""
    turns, lock = itertools.cycle(faults), threading.Lock()

    def answer(request: ReceivedRequest) -> Response:
        dialect = dialect_at(request.path) if request.method == "POST" else None
        with lock:
            fault = None if dialect is None else next(turns)
        if dialect is not None and isinstance(fault, ErrorStatus | NoResponse):
            reply = Reply(fault=fault)  # nothing of a real reply would be seen, so none is bought
        else:
            raw = asyncio.run(_response_of(gateway, request))
            if dialect is None or fault is None or raw.status != 200:
                return Response(raw.status, raw.headers, tuple(data for _, data in raw.chunks))
            reply = Reply(raw, fault)
        log.say(f"injecting {fault}")
        return response_for(dialect.name, reply, path=request.path)

    # It is not stopped, which would wait for each upstream. Its threads end with the process.
    Server(listener, answer)
    threading.Event().wait()


async def _response_of(gateway: Gateway, request: ReceivedRequest) -> Raw:
    path, _, query = request.path.partition("?")
    scope = {
        "type": "http",
        "method": request.method,
        "path": unquote(path),
        "raw_path": path.encode(),
        "query_string": query.encode(),
        "headers": list(request.headers.items()),
    }
    incoming: asyncio.Queue[MutableMapping[str, Any]] = asyncio.Queue()
    incoming.put_nowait({"type": "http.request", "body": request.body})
    sent: list[MutableMapping[str, Any]] = []

    async def send(message: MutableMapping[str, Any]) -> None:
        sent.append(message)

    await gateway(scope, incoming.get, send)
    head, *pieces = sent
    headers = {name.decode(): value.decode() for name, value in head["headers"]}
    return Raw([piece["body"] for piece in pieces], status=head["status"], headers=headers)
