"""Output that is safe on a terminal, whoever wrote the text."""

import io
import os
import re
import sys
from typing import Literal, TextIO, TypeAlias

Style: TypeAlias = Literal["normal", "bold", "dim", "red", "green", "yellow", "cyan"]

_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}
# C0 and C1 controls, and the overrides that would reorder what follows them.
_UNSAFE = "\x00-\x08\x0b-\x1f\x7f-\x9f\u202d\u202e"
_in_text = re.compile(f"[{_UNSAFE}]").sub
_in_line = re.compile(f"[{_UNSAFE}\t\n]").sub
_in_json = re.compile(rb"\xc2[\x80-\x9f]|\xe2\x80[\xad\xae]").sub


def safe(text: str) -> str:
    """Text with its control characters spelt out, except tabs and line breaks."""
    return _in_text(_spelt, text.replace("\r\n", "\n"))


def safe_line(text: str) -> str:
    """Text that stays on one line."""
    return _in_line(_spelt, text)


def safe_json(data: bytes) -> bytes:
    """The same JSON with C1 controls and overrides escaped. An encoder escapes only C0."""
    if data.isascii():
        return data
    return _in_json(lambda found: b"\\u%04x" % ord(found[0].decode()), data)


def _spelt(found: re.Match[str]) -> str:
    return ascii(found[0])[1:-1]


def paint(text: str, style: Style, stream: TextIO) -> str:
    """Safe text, in a style if the stream is a terminal that takes colour."""
    if style == "normal" or not text or not is_terminal(stream) or os.environ.get("NO_COLOR"):
        return text
    return f"\x1b[{_CODES[style]}m{text}\x1b[0m"


def is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def columns(stream: TextIO) -> int:
    return (os.get_terminal_size(stream.fileno()).columns if stream.isatty() else 0) or 80


def complain(message: str) -> None:
    """Tell the user what went wrong, on standard error."""
    try:
        sys.stdout.flush()
    except OSError:  # such as a full disk, which may be the complaint
        abandon_output()
    print(paint("tokenwire:", "red", sys.stderr), safe(message), file=sys.stderr)


def abandon_output() -> None:
    """Python flushes standard output at exit, which would fail again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def prepare_streams() -> None:
    """Models write any character, and a stream's encoding may not have it."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # the shell closed it
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
        stream = getattr(sys, name)
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def amount(size: float) -> str:
    """A number of bytes, for people."""
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size:.0f} B"


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 0.9995 else f"{seconds:,.2f} s"


class TextFlow:
    """Writes a model's text as it arrives."""

    def __init__(self, stream: TextIO, style: Style = "normal") -> None:
        self.wrote = False
        self._stream = stream
        self._style: Style = style
        self._line_open = False
        self._pending_return = ""

    def write(self, text: str) -> None:
        text = self._pending_return + text
        # The "\n" that belongs to a "\r" may be in the next piece.
        self._pending_return = "\r" if text.endswith("\r") else ""
        self._show(text.removesuffix("\r"))

    def end_line(self) -> None:
        self._show(self._pending_return)
        self._pending_return = ""
        if self._line_open:
            self._show("\n")
        self._stream.flush()

    def _show(self, text: str) -> None:
        if text:
            self._stream.write(paint(safe(text), self._style, self._stream))
            self.wrote, self._line_open = True, not text.endswith("\n")
