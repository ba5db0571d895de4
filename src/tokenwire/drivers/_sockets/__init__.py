"""HTTP/1.1 straight on sockets, for the blocking, asyncio and trio clients.

Every socket is non-blocking, and TLS is done in memory. So connecting, sending and receiving are
written once, and a framework supplies little more than a way to wait until a socket is ready.

It also means that an idle connection belongs to no thread and no event loop. Any of them may take
it from the pool, and it is then that call's alone until the response has been read to its end.

One call over HTTPS goes like this:

1. `SocketBackend.open` takes an idle `Connection` from the pool. If none fits, a `Dialer` connects
   a new socket, and `SocketExchange.secure` shakes hands on it.
2. `SocketExchange.start` sends the request, and waits for the head of the response.
3. `SocketExchange.read` waits, has `Connection.receive` pass what came through `TLS` to the HTTP
   parser, and returns the body's next bytes.
4. `SocketExchange.close` gives the connection back if the response was whole, and else hangs up.

A framework supplies each wait through `Waiter`.
"""
