"""Whole responses: bytes to events, events to bytes, and one dialect to another."""
