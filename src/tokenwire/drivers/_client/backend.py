"""What an I/O framework must supply. Everything else about a client is written once."""

import contextlib
import ssl
from collections.abc import Callable, Coroutine, Iterator, Sequence
from typing import Any, Protocol, TypeAlias

from ...calls.call import Send
from ...decoding.decoder import Headers

Job: TypeAlias = Callable[[], Coroutine[Any, Any, None]]

READ_BYTES = 64 * 1024

DRAIN_SECONDS = 0.05
"""How long to wait for the end of a body after its final event, to keep the connection."""

_PERMANENT = (ssl.SSLCertVerificationError, PermissionError, UnicodeError)


class Expired(Exception):
    """A deadline passed."""

    def __init__(self, *, connecting: bool = False) -> None:
        self.connecting = connecting


class Broken(Exception):
    """The connection could not be made, or failed."""

    def __init__(
        self, error: BaseException, *, permanent: bool = False, stale: bool = False
    ) -> None:
        self.stale = stale
        """Whether a connection kept from an earlier call gave no response."""
        chain = list(_unwrapped(error))
        refusals = [link for link in chain if isinstance(link, ConnectionRefusedError)]
        self.error = next((link for link in refusals or chain if str(link)), error)
        self.permanent = permanent or any(isinstance(link, _PERMANENT) for link in chain)
        """Whether trying again cannot help: a bad certificate or name, or a proxy's refusal."""


def _unwrapped(error: object) -> Iterator[BaseException]:
    """Libraries wrap the error that tells. Not by `__context__`, which may be the caller's own."""
    while isinstance(error, BaseException):
        yield error
        inner = error.exceptions if isinstance(error, BaseExceptionGroup) else error.args
        error = error.__cause__ or next(iter(inner), None)


@contextlib.contextmanager
def without_exception_groups() -> Iterator[None]:
    """Have Ctrl-C or `SystemExit` in one of several tools end the run as it would with one."""
    try:
        yield
    except BaseExceptionGroup as group:
        raise group.exceptions[0] from None


class Exchange(Protocol):
    """One request and its response. It has a status and headers once `start` has returned."""

    @property
    def status(self) -> int: ...

    @property
    def headers(self) -> Headers: ...

    @property
    def multiplexed(self) -> bool:
        """Whether the connection outlives a body that is not read to its end, as in HTTP/2."""

    @property
    def resumable_after(self) -> tuple[type[BaseException], ...]:
        """The exceptions, such as a cancellation, after which a wait can be taken up again."""

    async def start(self, send: Send) -> None:
        """Send the request, and wait for the response's head. Raises `Expired` or `Broken`."""

    async def read(self, deadline: float) -> bytes | None:
        """More of the body, or `None` at its end. Raises `Expired` or `Broken`."""

    async def close(self) -> None:
        """Keep the connection if the body has ended, and otherwise drop it. Never waits."""

    def hang_up(self) -> None:
        """Stop the server from a finalizer, which can neither await nor take a pool's lock."""


class Backend(Protocol):
    """The I/O of one client. Any number of threads, event loops and processes may share it."""

    def now(self) -> float:
        """The clock that deadlines are on."""

    @property
    def closed(self) -> bool: ...

    async def open(self, send: Send) -> Exchange:
        """Get a connection for the request. Raises `Expired` or `Broken`."""

    async def sleep_until(self, deadline: float) -> None: ...

    async def invoke(self, function: Callable[[], Any]) -> Any:
        """Call a user's function, sync or async, without blocking other tasks."""

    async def run_together(self, jobs: Sequence[Job]) -> None:
        """Run them all at once, and wait for all. If this is cancelled, so are they."""

    async def close(self) -> None: ...
