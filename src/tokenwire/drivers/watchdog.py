"""Deadlines for blocking reads whose timeout cannot be changed once they have begun."""

import math
import socket
import threading
import time


class Watchdog:
    """Shuts a socket down if a read on it is still waiting at its deadline."""

    def __init__(self, watched: socket.socket) -> None:
        self.fired = False
        self._socket = watched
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

    def stop(self, *, interrupt: bool) -> None:
        """With `interrupt`, wake a read in another thread, as closing its socket would not."""
        with self._changed:
            if interrupt and not self._stopped:
                self._fire()
            self._stopped = True
            self._changed.notify()
        self._thread.join()

    def _watch(self) -> None:
        with self._changed:
            while not self._stopped and (left := self._deadline - time.monotonic()) > 0:
                self._wakes_at = self._deadline
                self._changed.wait(min(left, threading.TIMEOUT_MAX))
            if not self._stopped:
                self._fire()

    def _fire(self) -> None:
        self.fired = True
        try:
            # The base method, as that of a TLS socket is not safe from another thread.
            socket.socket.shutdown(self._socket, socket.SHUT_RDWR)
        except OSError:
            pass
