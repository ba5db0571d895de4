"""Finds what follows the end of a response, such as a second body appended with `>>`."""

import re
from collections.abc import Iterable

from ..model.errors import EXCERPT_BYTES
from ..model.events import Note

# Gateways send [DONE] after any dialect's ending, some of them as a named event.
_harmless_lines = re.compile(rb"(?:\s++|(?::|event:)[^\r\n]*+[\r\n]|data: ?\[DONE\])*+").match
_HARMLESS_STARTS = (b"data: [DONE]", b"data:[DONE]", b"event:")


def trailing_note(pieces: Iterable[bytes], offset: int) -> Note | None:
    """`pieces` follow the final frame, from `offset` on. Few of them are read."""
    rest = b""
    for piece in pieces:
        rest += piece
        harmless = _harmless_lines(rest)
        assert harmless is not None
        rest, offset = rest[harmless.end() :], offset + harmless.end()
        if len(rest) > EXCERPT_BYTES:
            break
    else:
        is_cut_short = any(start.startswith(rest) for start in _HARMLESS_STARTS)
        if is_cut_short or rest.startswith((b":", b"event:")):
            return None
    return Note("data_after_end", "more data follows the end, and was not read", offset)
