"""Thin bindings to I/O: `tokenwire.drivers.asyncio`, `.trio`, `.httpx`, and `.aws` for signing."""
