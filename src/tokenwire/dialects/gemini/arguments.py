"""A call whose arguments arrive as `partialArgs`, which only Vertex sends.

Other dialects stream the JSON text of the arguments. Here each entry is a value with its path, and
a string may be spread over several. They come in document order, so each can be turned into the
next piece of JSON text at once:

    {"jsonPath": "$.city", "stringValue": "Par", "willContinue": true}       {"city":"Par
    {"jsonPath": "$.city", "stringValue": "is"}                              is"
    {"jsonPath": "$.days[0]", "numberValue": 1}                              ,"days":[1
    the end of the call                                                      ]}

An entry that is out of order breaks the call, since text that has been sent cannot be changed.
"""

import re
from typing import Any

from ...assembly.assembler import Assembler
from ...assembly.drafts import CallDraft
from ...json.codec import dumps
from ...model.blocks import JSONObject
from ...model.errors import LimitError

_STEP = re.compile(
    r"""\.(?P<key>[^.\[]+)
    | \[(?P<position>[0-9]{1,9})\]
    | \['(?P<single>[^'\\]*)'\]
    | \["(?P<double>[^"\\]*)"\]""",
    re.VERBOSE,
)
_UNFINISHED = "the arguments were cut off"


class _Disorder(Exception):
    """An entry cannot follow those before it in one JSON text."""


class StreamedArguments:
    """Writes the entries on as JSON text. The call is broken until `end` finds it whole."""

    def __init__(self, out: Assembler, call: CallDraft) -> None:
        self.call = call
        self._out = out
        self._path: list[str | int] = []
        """That of the latest value."""
        self._members: list[set[str | int]] = []
        """The keys or positions that each open object or array has had."""
        self._in_string = False
        out.update(call, fault=_UNFINISHED)

    def add(self, entries: object) -> None:
        """Take one part's `partialArgs`."""
        if self.call.fault != _UNFINISHED or entries is None:
            return
        try:
            if not isinstance(entries, list) or not all(type(e) is dict for e in entries):
                raise _Disorder
            for entry in entries:
                self._out.append(self.call, self._text_of(entry))
        except _Disorder:
            self._out.update(self.call, fault="its partialArgs do not make one object")

    def end(self) -> None:
        """The vendor says that no more will come."""
        if self.call.fault == _UNFINISHED and not self._in_string:
            self._out.append(self.call, self._closers(0) or "{}")
            self._out.update(self.call, fault="")

    def _text_of(self, entry: JSONObject) -> str:
        """The JSON text that an entry adds."""
        path, piece = self._steps(entry.get("jsonPath")), entry.get("stringValue")
        if self._in_string and (path != self._path or piece is None):
            raise _Disorder
        if not isinstance(piece, str):
            return self._move_to(path) + dumps(_plain_value(entry)).decode()
        opening = "" if self._in_string else self._move_to(path) + '"'
        self._in_string = bool(entry.get("willContinue"))
        return opening + dumps(piece).decode()[1:-1] + ("" if self._in_string else '"')

    def _steps(self, path: object) -> list[str | int]:
        """The keys and positions in a path: `$.days[0]` gives `["days", 0]`."""
        if not isinstance(path, str) or not path.startswith("$"):
            raise _Disorder
        steps: list[str | int] = []
        most = self._out.limits.max_depth
        position = 1
        while position < len(path):
            step = _STEP.match(path, position)
            if step is None:
                raise _Disorder
            if step["position"]:
                steps.append(int(step["position"]))
            else:
                steps.append(step["key"] or step["single"] or step["double"] or "")
            position = step.end()
            if len(steps) > most:
                raise LimitError.of("max_depth", f"arguments are nested more than {most:,} deep")
        return steps

    def _move_to(self, path: list[str | int]) -> str:
        """The text between the latest value and one at this path."""
        shared = 0
        while shared < min(len(path), len(self._path)) and path[shared] == self._path[shared]:
            shared += 1
        holds_latest = shared == len(path)
        is_in_latest = bool(self._path) and shared == len(self._path)
        if holds_latest or is_in_latest:
            raise _Disorder  # one value would be inside the other
        if self._path and type(path[shared]) is not type(self._path[shared]):
            raise _Disorder  # one container would be both an object and an array
        text = self._closers(shared + 1)
        del self._members[shared + 1 :]
        for depth, step in enumerate(path[shared:], shared):
            if depth == len(self._members):
                self._members.append(set())
                text += "[" if isinstance(step, int) else "{"
            else:
                text += ","
            members = self._members[depth]
            if step in members or (isinstance(step, int) and step != len(members)):
                raise _Disorder
            members.add(step)
            text += "" if isinstance(step, int) else f"{dumps(step).decode()}:"
        self._path = path
        return text

    def _closers(self, depth: int) -> str:
        """The brackets that close whatever is open at this depth or deeper."""
        return "".join("]" if isinstance(step, int) else "}" for step in self._path[depth:][::-1])


def _plain_value(entry: JSONObject) -> Any:
    """The value of an entry that is not a string."""
    for key in ("numberValue", "boolValue"):
        if key in entry:
            return entry[key]
    if "nullValue" not in entry:
        raise _Disorder
    return None
