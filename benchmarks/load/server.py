"""python -m benchmarks.load.server DELTAS INTERVAL: prints its port, and serves until stdin ends.

A request under /short/ gets a short reply at once. One under /paced/ gets its first delta and then
waits. /flow sends every waiting stream the other deltas, one each INTERVAL, and /end ends them.
"""

import asyncio
import sys

import httptools

from . import plan

HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
GROUPS = 10
"""Streams take turns within an interval, so that they do not all arrive in one burst."""


def chunks(deltas):
    return [b"%x\r\n%b\r\n" % (len(frame), frame) for frame in [*plan.reply(deltas).frames, b""]]


class Replies:
    def __init__(self, deltas, interval):
        self.short = HEAD + b"".join(chunks(plan.SHORT_REPLY))
        paced = chunks(deltas)
        self.opening = HEAD + b"".join(paced[:2])
        self.middle, self.ending = paced[2 : deltas + 1], b"".join(paced[deltas + 1 :])
        self.interval = interval
        self.waiting = []

    def answer(self, path, transport):
        if path.startswith(b"/short/"):
            transport.write(self.short)
        elif path.startswith(b"/paced/"):
            transport.write(self.opening)
            self.waiting.append(transport)
        elif path == b"/flow":
            later = asyncio.get_running_loop().call_later
            for step, chunk in enumerate(self.middle):
                for group in range(GROUPS):
                    delay = (step + group / GROUPS) * self.interval
                    later(delay, _write, self.waiting[group::GROUPS], chunk)
        else:
            _write(self.waiting, self.ending)


def _write(transports, chunk):
    for transport in transports:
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
    async with await loop.create_server(
        lambda: Connection(replies), plan.HOST, 0, backlog=2048
    ) as server:
        print(server.sockets[0].getsockname()[1], flush=True)
        await asyncio.to_thread(sys.stdin.read)
        sys.exit()


if __name__ == "__main__":
    plan.allow_many_sockets()
    asyncio.run(serve(Replies(int(sys.argv[1]), float(sys.argv[2]))))
