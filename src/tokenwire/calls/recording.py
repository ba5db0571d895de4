"""What a call tells a recorder. Times are those that the driver gave the call."""

from typing import Literal, Protocol, TypeAlias

from ..model.http import HTTPRequest

How: TypeAlias = Literal["end", "error", "timeout", "closed"]
"""The body ended; the connection failed; a deadline passed; or we stopped reading."""


class AttemptRecorder(Protocol):
    def response(self, status: int, headers: dict[str, str], now: float) -> None: ...

    def data(self, chunk: bytes, now: float) -> None: ...

    def end(self, how: How, detail: str, now: float, *, deadline: str | None = None) -> None:
        """`deadline` is the one that passed, as in `DeadlineError`, if `how` is "timeout"."""


class Recorder(Protocol):
    def attempt(
        self, request: HTTPRequest, dialect: str, provider: str, number: int, now: float
    ) -> AttemptRecorder:
        """Begin an attempt. The request has its credentials, which the recorder must remove."""
