"""A progress bar on standard error."""

import sys
import time
from collections.abc import Callable
from typing import Self

from .terminal import amount, columns, is_terminal

_FIRST_DRAW_SECONDS = 0.3
_REDRAW_SECONDS = 0.1
_BAR_WIDTH = 24


class Progress:
    """Shows only on a terminal, and only once the work has taken a moment. Use it with `with`."""

    def __init__(
        self, total: float | None, *, unit: Callable[[float], str] = amount, enabled: bool = True
    ) -> None:
        self.total = total
        self._unit = unit
        self._enabled = enabled and is_terminal(sys.stderr)
        self._next_draw = time.monotonic() + _FIRST_DRAW_SECONDS
        self._drawn = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self.clear()

    def update(self, done: float, note: str = "") -> None:
        if not self._enabled:
            return
        now = time.monotonic()
        if now < self._next_draw:
            return
        self._next_draw = now + _REDRAW_SECONDS
        line = self._unit(done)
        if self.total:
            share = min(done / self.total, 1)
            bar = ("█" * round(share * _BAR_WIDTH)).ljust(_BAR_WIDTH, "░")
            line = f"{bar} {share:4.0%}  {line} of {self._unit(self.total)}"
        self._write(f"{line}  {note}"[: columns(sys.stderr) - 1])
        self._drawn = True

    def clear(self) -> None:
        """Take the bar away, so that something else can be printed."""
        if self._drawn:
            self._drawn = False
            self._write("")

    def _write(self, line: str) -> None:
        sys.stderr.write(f"\r\x1b[K{line}")
        sys.stderr.flush()
