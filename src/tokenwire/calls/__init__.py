"""Providers, routing, and the state machines of a call and a tool loop. None does I/O."""
