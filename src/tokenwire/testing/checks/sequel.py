"""Reads what an agent made of a cut reply from the request that it sent next.

Its tools cannot be watched, but it sends each call back with an answer. Every dialect writes a call
as an object in which the arguments are next to the tool's name, so none has to be known here.
"""

import re
from collections.abc import Iterator

from ...model.blocks import BrokenToolCall, ToolCall
from ...model.message import Message
from .calls import cut_value, spell_call
from .differences import json_or_text

# How frameworks tell a model that its arguments were no good. A dot rules out a file's name.
_is_complaint = re.compile(r"(?i)(?<![.\w])(json|error|invalid|required)\b(?!\.\w)").search


class Sequel:
    """What the later of two requests adds to the earlier. `partial` is the reply between them."""

    def __init__(self, earlier: bytes, later: bytes, partial: Message) -> None:
        self._earlier = list(_values(json_or_text(earlier)))
        self._later = list(_values(json_or_text(later)))
        self._partial = partial

    def has_call(self, call: ToolCall) -> bool:
        """Whether it sends this call back whole."""
        return call.arguments in self._arguments(call.name)

    def half_call(self, broken: BrokenToolCall, whole: Message) -> tuple[str, int] | None:
        """How it sends a broken call back, and the weight of that, if it acted on the call.

        A wrong value weighs more than a missing one, which validation usually catches.
        """
        right = [call.arguments for call in whole.tool_calls if call.name == broken.name]
        for arguments in self._arguments(broken.name):
            if arguments == broken.text and not self._refuses(broken):
                return f"{broken.name} with the arguments {broken.text!r}", 2 if cut_value(
                    broken
                ) else 0
            if not isinstance(arguments, dict) or arguments in right:
                continue
            if not arguments:
                if not self._refuses(broken):
                    return spell_call(broken.name, arguments), 0
            # Other keys mean that the agent has wrapped the text, to report it as invalid.
            elif all(key in broken.text for key in arguments):
                only_lacks = any(arguments.items() <= full.items() for full in right)
                return spell_call(broken.name, arguments), 1 if only_lacks else 2
        return None

    def _refuses(self, broken: BrokenToolCall) -> bool:
        """Whether it answers with a complaint, so that the tool has probably not run."""
        known = {value for value in self._earlier if isinstance(value, str)}
        known |= {broken.text, self._partial.text, self._partial.reasoning}
        texts = (value for value in self._later if isinstance(value, str) and value not in known)
        return any(map(_is_complaint, texts))

    def _arguments(self, name: str) -> list[object]:
        """Whatever is newly next to a tool's name, with JSON text parsed."""
        added = list(_beside(name, self._later))
        for known in _beside(name, self._earlier):
            if known in added:
                added.remove(known)
        return added


def _beside(name: str, values: list[object]) -> Iterator[object]:
    for value in values:
        if isinstance(value, dict) and name in value.values():
            for neighbour in value.values():
                yield json_or_text(neighbour) if isinstance(neighbour, str) else neighbour


def _values(value: object) -> Iterator[object]:
    """A JSON value, and every value inside it."""
    yield value
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _values(item)
