"""The Content-Type of a body that was saved without one."""

from ..dialects.registry import dialect_named
from ..encoding.encoder import JSON_TYPE
from ..framing.envelopes import AWS_FRAMES
from ..framing.splitter import BOM


def content_type_of(dialect: str, body: bytes) -> str:
    """That of one JSON document, or else of the dialect's streams."""
    start = body.removeprefix(BOM).lstrip()[:1]
    if start in (b"{", b"[") and b"}\n{" not in body.replace(b"\r", b""):
        return JSON_TYPE
    if start == b"\0":
        return AWS_FRAMES.content_type
    return dialect_named(dialect).envelopes[0].content_type
