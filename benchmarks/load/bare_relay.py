"""python -m benchmarks.load.bare_relay PORT UPSTREAM_PORT: the least that an ASGI gateway can cost.

It copies the body of one fixed request to each client. It decodes nothing, and has no deadlines,
no backpressure and no watch for a client that leaves.
"""

import asyncio
import sys

import httptools
import uvicorn

from . import plan

REQUEST = b"POST /v1/chat/completions HTTP/1.1\r\ncontent-length: 0\r\n\r\n"


class Upstream(asyncio.Protocol):
    def __init__(self):
        self.body = []
        self.on_body = self.body.append
        self.has_ended = False
        self.arrival = asyncio.Future()
        self.parser = httptools.HttpResponseParser(self)

    def data_received(self, data):
        self.parser.feed_data(data)
        if not self.arrival.done():
            self.arrival.set_result(None)

    def on_message_complete(self):
        self.has_ended = True


async def relay(scope, receive, send):
    loop = asyncio.get_running_loop()
    transport, upstream = await loop.create_connection(Upstream, plan.HOST, int(sys.argv[2]))
    transport.write(REQUEST)
    await send({"type": "http.response.start", "status": 200})
    more = True
    while more:
        await upstream.arrival
        upstream.arrival = loop.create_future()
        data, more = b"".join(upstream.body), not upstream.has_ended
        upstream.body.clear()
        await send({"type": "http.response.body", "body": data, "more_body": more})
    transport.close()


if __name__ == "__main__":
    uvicorn.run(relay, host=plan.HOST, port=int(sys.argv[1]), lifespan="off", log_level="warning")
