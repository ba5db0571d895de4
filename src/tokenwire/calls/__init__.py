"""Providers, and the state machines of one call and of a tool loop. Still no I/O."""
