"""What a call tells a recorder. Times are those that the driver gave the call."""

from typing import Literal, Protocol, TypeAlias

from ..model.http import HTTPRequest

How: TypeAlias = Literal["end", "error", "timeout", "closed"]
"""The body ended; the connection failed; a deadline passed; or we stopped reading."""


class AttemptRecorder(Protocol):
    """Is told of one attempt's response, as it arrives."""

    def response(self, status: int, headers: dict[str, str], now: float) -> None:
        """Record the head. The headers have lower-case names."""

    def data(self, chunk: bytes, now: float) -> None:
        """Record bytes of the body."""

    def end(self, how: How, detail: str, now: float, *, deadline: str | None = None) -> None:
        """Record how the attempt ended. Nothing more is reported after this.

        Args:
            how: "end" if the body ended, "error" if the connection failed, "timeout" if a deadline
                passed, or "closed" if the call stopped reading.
            detail: The words of any error, without credentials.
            now: The time.
            deadline: For "timeout", the one that passed, as in `~tokenwire.DeadlineError`.
        """


class Recorder(Protocol):
    """What `record=` takes. `~tokenwire.captures.CaptureWriter` is one."""

    def attempt(
        self, request: HTTPRequest, dialect: str, provider: str, number: int, now: float
    ) -> AttemptRecorder:
        """Begin attempt `number`, counted from 1, and return what records the rest of it.

        The request has its credentials, which the recorder must remove.
        """
