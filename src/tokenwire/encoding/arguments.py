"""A call's argument text on its way out: strict JSON, and whole only if the call is."""

from ..dialects.writer import WriteDelta
from ..json.codec import dumps, loads
from ..json.repair import BadJSON, Respeller
from ..model.blocks import BrokenToolCall, ToolCall
from ..model.errors import MalformedError

_MAX_DEPTH = 900
_SPOILER = "{"
"""No JSON text is whole with this after it."""
_UNREADABLE = object()


class Arguments:
    """Passes deltas on once they prove to be an object, with both repairs written in."""

    def __init__(self, write: WriteDelta) -> None:
        self._write = write
        self._respeller = Respeller()
        self._sent: list[str] = []
        self._is_object: bool | None = None

    def write(self, text: str) -> bytes:
        """Take a delta, and return the bytes to send for it, which may be none."""
        if not self._is_object:
            if self._is_object is None and text.strip():
                self._is_object = text.lstrip().startswith("{")
            if not self._is_object:
                return b""
        text = self._respeller.feed(text)
        if not text:
            return b""
        self._sent.append(text)
        return self._write(text)

    def value(self) -> object:
        """What has been written, or `None` if that is not a whole object."""
        value = _parse("".join(self._sent))
        return None if value is _UNREADABLE else value

    def settle(self, call: ToolCall | BrokenToolCall) -> bytes:
        """The last delta, which makes what has been written agree with the finished call."""
        if isinstance(call, BrokenToolCall):
            if not self._sent:
                return self._write(unusable_text(call))
            pending = self._respeller.pending
            return (self._write(pending) if pending else b"") + self.spoil()
        if not self._sent:
            return self._write(dumps(call.arguments).decode())
        if call.arguments != self.value():
            raise contradiction(call)
        return b""

    def spoil(self) -> bytes:
        """A delta after which what has been written is not whole."""
        return b"" if self.value() is None else self._write(_SPOILER)


def unusable_text(call: BrokenToolCall) -> str:
    """The call's text, such that no reader could take it for whole arguments."""
    readable = not call.text.strip() or isinstance(_parse(call.text), dict | None)
    return call.text + _SPOILER if readable else call.text


def contradiction(call: ToolCall | BrokenToolCall) -> MalformedError:
    """The error for a call that ended as something other than what was written."""
    return MalformedError(f"the source changed its call to {call.name[:64]!r} after it was sent on")


def _parse(text: str) -> object:
    try:
        return loads(text.encode(errors="replace"), _MAX_DEPTH)[0]
    except BadJSON:
        return _UNREADABLE
