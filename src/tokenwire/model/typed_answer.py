"""The work of `Message.parse`."""

from typing import Any

import msgspec

from ..schema.answers import answer_type
from ..schema.errors import Mismatch, excerpt
from .errors import OutputError
from .message import Message, StopReason


def parse_answer(message: Message, output: object) -> Any:
    """A reply's text as a value of the type `output`. Raises `OutputError`."""
    wanted = answer_type(output)
    fault = _why_no_answer(message)
    if fault:
        raise OutputError(f"the reply is not a whole answer: {fault}", message=message)
    try:
        data = msgspec.json.decode(message.text)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        reason = f"the answer {excerpt(message.text)} is not JSON: {error}"
        raise OutputError(reason, message=message) from None
    try:
        return wanted.check(data)
    except Mismatch as error:
        raise OutputError(f"the answer does not fit its type: {error}", message=message) from error


def _why_no_answer(message: Message) -> str | None:
    """Text that parses proves nothing: 12 may be the start of 125."""
    if not message.complete:
        return "it was cut off"
    if message.refusal:
        return f"the model refused, saying {excerpt(message.refusal)}"
    if message.stop_reason is StopReason.LENGTH:
        return "it reached the token limit"
    if message.stop_reason is None:
        return "it does not say why it stopped"
    if not message.ended_well:
        return f"it stopped with {excerpt(message.raw_stop_reason or message.stop_reason)}"
    if message.tool_calls or message.broken_tool_calls:
        return "the model called a tool"
    return None
