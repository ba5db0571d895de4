"""Clients: `tokenwire.drivers.asyncio`, `.trio` and `.httpx`, with `.aws` for signing.

Those modules only do I/O. The others hold what they share: the client, its streams, the tool
runner and the connection pool.
"""
