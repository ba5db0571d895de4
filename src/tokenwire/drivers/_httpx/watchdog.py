"""Deadlines for blocking reads whose timeout cannot be changed once they have begun."""

import math
import sys
import threading
import time
from collections.abc import Callable


class Watchdog:
    """A thread that calls `cut` if a read is still waiting at its deadline."""

    def __init__(self, cut: Callable[[], None]) -> None:
        self.fired = False
        self._cut = cut
        self._deadline = self._wakes_at = math.inf
        self._stopped = False
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._watch, name="tokenwire watchdog", daemon=True)
        self._thread.start()

    def expect(self, deadline: float) -> None:
        """A read begins, or with an infinite deadline, has ended."""
        with self._changed:
            self._deadline = deadline
            if deadline < self._wakes_at:
                self._changed.notify()

    def stop(self) -> None:
        """End the thread."""
        with self._changed:
            self._stopped = True
            self._changed.notify()
        if not sys.is_finalizing():  # by then the thread is frozen, and would never end
            self._thread.join()

    def _watch(self) -> None:
        with self._changed:
            while not self._stopped:
                left = self._deadline - time.monotonic()
                if left <= 0:
                    break
                self._wakes_at = self._deadline
                self._changed.wait(min(left, threading.TIMEOUT_MAX))
            if not self._stopped:
                self.fired = True
                self._cut()
