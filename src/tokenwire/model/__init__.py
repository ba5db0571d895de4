"""The vocabulary: blocks, messages, events, requests, errors and limits."""
