"""What a tool returned, as the parts of a result."""

import inspect
import json
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncContextDecorator, ContextDecorator
from typing import Any, TypeAlias

from .blocks import Content, Image, Resource, Text

_Bytes: TypeAlias = bytes | bytearray | memoryview
# The decorators are what a function under `contextlib.contextmanager` returns.
_LAZY = (Iterator, AsyncIterator, ContextDecorator, AsyncContextDecorator)
_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
    "application/pdf": rb"%PDF-",
}


class UnfinishedWork(TypeError):
    """An output is or holds work still to be done, such as a generator or a coroutine."""


def output_parts(output: Any) -> tuple[Content, ...]:
    """Text, content parts and bytes as themselves, and any other value as JSON.

    Raises `TypeError` for what JSON cannot hold, and `RecursionError` for a value inside itself.
    """
    if isinstance(output, str):
        return (Text(output),)
    items = output if isinstance(output, list | tuple) else [output]
    if all(isinstance(item, str | _Bytes | Content) for item in items):
        if not all(isinstance(item, str) for item in items):
            return tuple([_part(item) for item in items])
    return _json_parts(output)


def _json_parts(output: Any) -> tuple[Content, ...]:
    """The JSON, followed by any images and documents that were inside it."""
    from ..schema.values import plain  # most programs that build requests never need it

    attachments: list[Content] = []

    def stand_in(value: Any) -> str | None:
        if isinstance(value, _LAZY) or inspect.isawaitable(value):
            if inspect.iscoroutine(value):
                value.close()  # or Python would warn, later and elsewhere
            raise UnfinishedWork(f"a {type(value).__name__} object is not a finished value")
        if not isinstance(value, _Bytes | Content):
            return None
        part = _part(value)
        if isinstance(part, Text):
            return part.text
        attachments.append(part)
        return f"(see attachment {len(attachments)})"

    text = json.dumps(plain(output, stand_in), ensure_ascii=False)
    return (Text(text), *attachments)


def _part(item: Content | str | _Bytes) -> Content:
    if isinstance(item, str):
        return Text(item)
    if isinstance(item, Content):
        return item
    data = bytes(item)
    for media_type, signature in _SIGNATURES.items():
        if re.match(signature, data):
            kind = Image if media_type.startswith("image/") else Resource
            return kind.from_bytes(data, media_type)
    if b"\0" not in data:
        try:
            return Text(data.decode())
        except UnicodeDecodeError:
            pass
    return Text(f"({len(data):,} bytes of binary data, which cannot be shown)")
