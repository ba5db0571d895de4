"""Lines for standard error from a server, which must go on serving if nobody reads them."""

import contextlib
import os
import queue
import sys
import threading
from typing import Self

from .terminal import safe_line

_MOST_LINES = 10_000
_SECONDS_TO_FINISH = 1


class Log:
    """Writes in a thread of its own. If the reader falls far behind, lines are dropped."""

    def __init__(self) -> None:
        self._lines: queue.Queue[str | None] = queue.Queue(_MOST_LINES)
        self._writer = threading.Thread(target=self._write, name="log", daemon=True)

    def __enter__(self) -> Self:
        self._writer.start()
        return self

    def __exit__(self, *details: object) -> None:
        with contextlib.suppress(queue.Full):
            self._lines.put_nowait(None)
        self._writer.join(_SECONDS_TO_FINISH)

    def say(self, line: str) -> None:
        """Add a line, with its control characters spelt out. It never waits."""
        with contextlib.suppress(queue.Full):
            self._lines.put_nowait(line)

    def _write(self) -> None:
        # Not through sys.stderr, whose lock a blocked thread would hold while Python exits.
        with contextlib.suppress(OSError):
            for line in iter(self._lines.get, None):
                os.write(sys.stderr.fileno(), f"{safe_line(line)}\n".encode(errors="replace"))
