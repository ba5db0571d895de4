"""A client for trio, straight on sockets."""

import contextlib
import functools
import ssl
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Unpack

from ..calls.provider import Provider
from ..extras import needs_extra
from .backend import invoke_with
from .client import BaseClient, ClientOptions
from .decoding import decode_stream

with needs_extra("trio"):
    import trio

    from .sockets import READ_BYTES, Connection, Pool

__all__ = ["Client", "decode_stream"]

_STREAM_ERRORS = (trio.BrokenResourceError, trio.ClosedResourceError)


class Client(BaseClient):
    """It takes the same arguments as `tokenwire.drivers.asyncio.Client`."""

    def __init__(
        self,
        provider: Provider,
        *,
        tls: ssl.SSLContext | None = None,
        env: Mapping[str, str] | None = None,
        **options: Unpack[ClientOptions],
    ) -> None:
        super().__init__(provider, _Backend(trio.current_time, tls, env), options)


@contextlib.contextmanager
def _by(deadline: float) -> Iterator[None]:
    with trio.CancelScope(deadline=deadline) as scope:
        yield
    if scope.cancelled_caught:
        raise TimeoutError


def _os_error(error: Exception) -> OSError:
    """The error that trio wrapped."""
    return error.__cause__ if isinstance(error.__cause__, OSError) else ConnectionError(error)


class _Connection(Connection):
    _socket: trio.SocketStream | None = None
    _stream: trio.abc.Stream
    _sent_whole = True

    async def connect(self, host: str, port: int, deadline: float) -> None:
        with _by(deadline):
            self._stream = self._socket = await trio.open_tcp_stream(host, port)

    async def start_tls(self, context: ssl.SSLContext, host: str, deadline: float) -> None:
        stream = trio.SSLStream(self._stream, context, server_hostname=host, https_compatible=True)
        self._stream = stream
        try:
            with _by(deadline):
                await stream.do_handshake()
        except _STREAM_ERRORS as error:
            raise _os_error(error) from None

    async def send(self, data: bytes, deadline: float) -> None:
        try:
            with _by(deadline):
                await self._stream.send_all(data)
        except _STREAM_ERRORS:
            self._sent_whole = False  # the server may have answered early, so go on to read

    async def receive(self, deadline: float) -> None:
        try:
            with trio.CancelScope(deadline=deadline) as scope:
                data = await self._stream.receive_some(READ_BYTES)
        except _STREAM_ERRORS as error:
            self.parser.fail(_os_error(error))
            return
        if scope.cancelled_caught:
            raise TimeoutError
        if data:
            self.parser.feed(data)
        else:
            self.parser.eof()

    def fileno(self) -> int:
        return self._socket.socket.fileno() if self._socket and self._sent_whole else -1

    def abort(self) -> None:
        if self._socket is not None:
            self._socket.socket.close()


class _Backend(Pool):
    connection_type = _Connection

    async def sleep_until(self, deadline: float) -> None:
        await trio.sleep_until(deadline)

    async def invoke(self, function: Callable[[], Any]) -> Any:
        in_thread = functools.partial(trio.to_thread.run_sync, abandon_on_cancel=True)
        return await invoke_with(in_thread, function)
