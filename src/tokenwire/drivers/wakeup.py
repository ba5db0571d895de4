"""A future that can resume its task at once, from the callback that read the bytes."""

import asyncio
from collections.abc import Callable
from contextvars import Context
from typing import Any


class Wakeup(asyncio.Future[None]):
    """Only one task may await it.

    A plain future schedules its task for the event loop's next turn. On a slow stream that turn,
    with its poll of the sockets, costs more than everything that tokenwire does for an event.
    """

    _resume: Callable[[Any], object] | None = None
    _context: Context | None = None

    def add_done_callback(
        self, fn: Callable[[Any], object], /, *, context: Context | None = None
    ) -> None:
        self._resume = fn
        self._context = context

    def resume_now(self) -> None:
        """Run the task up to its next wait, if that can be done here."""
        resume, context = self._resume, self._context
        if resume is None or context is None or asyncio.current_task(self.get_loop()) is not None:
            self.resume_soon(None)
        else:
            self._resume = None
            self.set_result(None)
            context.run(resume, self)

    def resume_soon(self, error: Exception | None) -> None:
        self._hand_over()
        if error is None:
            self.set_result(None)
        else:
            self.set_exception(error)

    def cancel(self, msg: Any = None) -> bool:
        self._hand_over()
        return super().cancel(msg)

    def _hand_over(self) -> None:
        if self._resume is not None:
            super().add_done_callback(self._resume, context=self._context)
            self._resume = None
