"""Bytes to frames: SSE, NDJSON, whole JSON and the AWS event stream. No vendor is known here."""
