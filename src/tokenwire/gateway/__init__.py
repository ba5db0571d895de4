"""The serving side, with no I/O: reading a client's request, and relaying it to any upstream."""
