"""Where a grammar sends what it finds: prose and calls, on their way to an assembler."""

import enum
import functools
from collections.abc import Mapping

from ..assembly.assembler import Assembler
from ..assembly.drafts import CallDraft, Draft
from ..model.blocks import JSONObject
from .schemas import Place
from .tape import Mismatch, Sink

CUT_OFF = "the call was cut off"


class Prose:
    """Reasoning or answer text. Its last newlines wait: they may only part it from a marker."""

    def __init__(self, out: Assembler, kind: type[Draft], also: Sink | None = None) -> None:
        self.draft: Draft | None = None
        self.latest = ""
        """The last two characters, or more."""
        self.awaits_markers = True
        """Whether a marker may follow. If not, there is no reason to hold newlines."""
        self._out = out
        self._kind = kind
        self._also = also
        self._newlines = 0

    def write(self, text: str) -> None:
        """Add text, and hold back any newlines at its end."""
        if self._also is not None:
            self._also(text)
        self.latest = self.latest[-1:] + text
        if self._newlines or (text[-1] == "\n" and self.awaits_markers):
            body = text.rstrip("\n")
            if not body:
                self._newlines += len(text)
                return
            text, self._newlines = "\n" * self._newlines + body, len(text) - len(body)
        self._add(text)

    def take_newlines(self) -> str:
        """Remove and return the newlines that waited, as when a marker shows they are no prose."""
        newlines, self._newlines = "\n" * self._newlines, 0
        return newlines

    def flush(self) -> None:
        """Send on the newlines that waited, since no marker has come."""
        if self._newlines:
            self._add(self.take_newlines())

    def _add(self, text: str) -> None:
        if self.draft is None or self.draft.closed:
            self.draft = self._out.flow(self._kind)
        self._out.append(self.draft, text)


class Finding(enum.Enum):
    """What the markup that is being read has turned out to be."""

    UNDECIDED = enum.auto()
    CALLS = enum.auto()
    TEXT = enum.auto()
    """A call of a tool that was not offered. It is read to its end, so nothing in it counts."""
    UNMARKED = enum.auto()
    """Calls with no marker, which are text unless they prove to be the whole turn."""


def _discard(text: str) -> None:
    """The text is in the tape's recording."""


class Calls:
    """The calls of one piece of markup. None is whole until `close` says so."""

    def __init__(self, out: Assembler, tools: Mapping[str, JSONObject] | None) -> None:
        self.max_depth = out.limits.max_depth
        self.finding = Finding.UNDECIDED
        self.is_wrapped = False
        """Whether a wrapper came before the call, so that it is no mention of one marker."""
        self.write: Sink = _discard
        """Takes the JSON text of the latest call's arguments."""
        self.arguments = Place({}, [])
        """The schema of the latest call's arguments."""
        self._out = out
        self._tools = tools
        self._open: list[CallDraft] = []
        self._held: list[tuple[str, list[str]]] = []

    def start(self, *, is_marked: bool) -> None:
        """Some markup begins."""
        self.finding = Finding.UNDECIDED if is_marked else Finding.UNMARKED
        self.write, self._held = _discard, []

    def is_offered(self, name: str) -> bool:
        """Whether the model may call this tool."""
        if self._tools is None:
            return bool(name) and self.finding is not Finding.UNMARKED
        return name in self._tools

    def may_become_offered(self, beginning: str) -> bool:
        """Whether an offered tool's name begins like this."""
        if self._tools is None:
            return self.finding is not Finding.UNMARKED
        return any(name.startswith(beginning) for name in self._tools)

    def begin(self, name: str, id: str | None = None) -> None:
        """A call's name has been read."""
        schema = (self._tools or {}).get(name, {})
        self.arguments = Place(schema, [schema])
        is_offered = self.is_offered(name)
        if self.finding is Finding.UNDECIDED:
            self.finding = Finding.CALLS if is_offered else Finding.TEXT
        if self.finding is Finding.CALLS:
            self._open_call(name, id, CUT_OFF if is_offered else "there is no such tool")
        elif self.finding is Finding.UNMARKED:
            if not is_offered:
                raise Mismatch("there is no such tool")
            pieces: list[str] = []
            self._held.append((name, pieces))
            self.write = pieces.append

    def release(self) -> None:
        """Unmarked calls, if there were any, have proved to be the whole turn."""
        for name, pieces in self._held:
            self.finding = Finding.CALLS
            self._open_call(name, None, CUT_OFF)
            self.write("".join(pieces))

    def lost(self, text: str) -> None:
        """A call began, but was cut before its name."""
        self.finding = Finding.CALLS
        self._open_call("", None, CUT_OFF)
        self.write(text)

    def close(self, fault: str = "") -> None:
        """The markup has ended. With a `fault`, its calls are broken."""
        for call in self._open:
            if call.fault == CUT_OFF:
                self._out.update(call, fault=fault)
            if not (call.fault or call.text):
                self._out.append(call, "{}")
            self._out.close(call)
        self._open.clear()

    def _open_call(self, name: str, id: str | None, fault: str) -> None:
        call = self._out.open_call(id, name)
        self._out.update(call, fault=fault)
        self._out.announce(call)
        self._open.append(call)
        self.write = functools.partial(self._out.append, call)
