"""python -m benchmarks.load.server DELTAS INTERVAL: prints its port, and serves until stdin ends.

A request under /short/ gets a short reply at once, and one under /whole/ all DELTAS at once. One
under /paced/ or /v1/ gets its first delta and then waits. /flow sends every waiting stream the
other deltas, one each INTERVAL, and /end ends them.
"""

import asyncio
import sys

import httptools

from ..wire import HEAD, http_chunks
from . import plan

GROUPS = 10
"""Streams take turns within an interval, so that they do not all arrive in one burst."""


class Replies:
    def __init__(self, deltas, interval):
        self.short = HEAD + b"".join(http_chunks(plan.reply(plan.SHORT_REPLY).frames))
        paced = http_chunks(plan.reply(deltas).frames)
        self.opening = HEAD + b"".join(paced[:2])
        self.middle, self.ending = paced[2 : deltas + 1], b"".join(paced[deltas + 1 :])
        self.interval = interval
        self.waiting = []

    def answer(self, path, transport):
        if path.startswith(b"/short/"):
            transport.write(self.short)
        elif path.startswith(b"/whole/"):
            transport.write(b"".join([self.opening, *self.middle, self.ending]))
        elif path.startswith((b"/paced/", b"/v1/chat/")):
            transport.write(self.opening)
            self.waiting.append(transport)
        elif path == b"/flow":
            later = asyncio.get_running_loop().call_later
            for step, chunk in enumerate(self.middle):
                for group in range(GROUPS):
                    delay = (step + group / GROUPS) * self.interval
                    later(delay, _write, self.waiting[group::GROUPS], chunk)
        elif path == b"/end":
            _write(self.waiting, self.ending)
            self.waiting = []
        else:  # a gateway's health check
            transport.write(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\n{}")


def _write(transports, chunk):
    for transport in transports:
        if not transport.is_closing():  # or asyncio's warnings would fill the pipe, and block us
            transport.write(chunk)


class Connection(asyncio.Protocol):
    def __init__(self, replies):
        self.replies = replies
        self.parser = httptools.HttpRequestParser(self)

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        self.parser.feed_data(data)

    def on_url(self, path):
        self.path = path

    def on_message_complete(self):
        self.replies.answer(self.path, self.transport)


async def serve(replies):
    loop = asyncio.get_running_loop()
    server = await loop.create_server(lambda: Connection(replies), plan.HOST, 0, backlog=2048)
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    plan.allow_many_sockets()
    asyncio.run(serve(Replies(int(sys.argv[1]), float(sys.argv[2]))))
