"""Harmony, in which a turn is a row of messages, each with a header that says what it is."""

import re
from typing import NamedTuple

import attrs

from ..output import Calls
from ..tape import Mismatch, Reading, Tape, markers
from ..values import read_json
from .syntax import CallSyntax

STARTS = ("<|start|>", "<|channel|>")
FIRST_STARTS = (*STARTS, "to=functions.")
"""The prompt has the first `<|start|>assistant`, so a turn can open with its recipient."""
LATER_STARTS = ("<|end|><|start|>", "<|start|>assistant", "<|channel|>")
ENDS = ("<|end|>", "<|call|>", "<|return|>")
REASONING_ENDS = (*ENDS, "<|start|>assistant")

_HEADER_WORDS = re.compile(r"[^<`{\n]*")
_MOST_HEADER_PARTS = 8
_recipient = re.compile(r"(?:^|[\s>])to=([\w.:/-]+)").search


def is_prose(text: str) -> bool:
    """Whether what began like a header, and never ended, has more words than a header has."""
    return "to=" not in text and len(text.split()) > 2


class Header(NamedTuple):
    """What a message's header says."""

    is_reasoning: bool
    recipient: str | None


def read_header(tape: Tape) -> Reading[Header]:
    """Read up to and past `<|message|>`. Raises `Cut` or `Mismatch`."""
    text = ""
    for _ in range(_MOST_HEADER_PARTS):
        text += yield from tape.word(_HEADER_WORDS)
        marker = yield from tape.take(markers(*STARTS, "<|constrain|>"))
        if not marker:
            break
        text += marker
    yield from tape.expect("<|message|>")
    to = _recipient(text)
    return Header("<|channel|>analysis" in text, to[1].removeprefix("functions.") if to else None)


@attrs.frozen(kw_only=True)
class MessageCall(CallSyntax):
    """The body of a message to a tool."""

    name: str
    wrapper_end: tuple[str, ...] = ENDS

    def read(self, tape: Tape, calls: Calls) -> Reading[None]:
        calls.begin(self.name)
        yield from tape.space()
        if (yield from tape.next_character()) not in '{"':
            raise Mismatch("its body is not JSON")
        yield from read_json(tape, calls.write)
