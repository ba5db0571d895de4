"""From a host's name to a connected socket."""

import functools
import itertools
import os
import socket
from concurrent.futures import Future
from typing import Any, TypeAlias

from ...http.hosts import address_of
from .._client.backend import Expired
from .._client.tcp import keep_alive
from .._client.threads import start_thread
from .waiting import Waiter, ready_sockets

Address: TypeAlias = tuple[Any, ...]
"""One row from `socket.getaddrinfo`."""

_HEAD_START_SECONDS = 0.25  # RFC 8305, section 5


class Dialer:
    """Opens TCP connections."""

    def __init__(self) -> None:
        self._lookups: dict[tuple[str, int], Future[list[Any]]] = {}

    async def connect(self, host: str, port: int, waiter: Waiter, deadline: float) -> socket.socket:
        """A connected, non-blocking socket. Raises `Expired`, `OSError` or `UnicodeError`."""
        addresses = await self._resolve(host, port, waiter, deadline)
        sock = await _race(_families_in_turn(addresses), waiter, deadline)
        keep_alive(sock)
        return sock

    async def _resolve(
        self, host: str, port: int, waiter: Waiter, deadline: float
    ) -> list[Address]:
        look_up = functools.partial(socket.getaddrinfo, host, port, type=socket.SOCK_STREAM)
        if address_of(host) is not None:
            return look_up()
        # The system's resolver takes no timeout, so only a thread can hold it to a deadline.
        # Calls that connect together share one lookup.
        lookup = self._lookups.get((host, port))
        if lookup is None or lookup.done():
            lookup = self._lookups[host, port] = start_thread(look_up, daemon=True)
        if not await waiter.wait_for_thread(lookup, deadline):
            raise Expired
        return lookup.result()


def _families_in_turn(addresses: list[Address]) -> list[Address]:
    """Alternate IPv6 and IPv4, since often all of one are unreachable (RFC 8305, section 4)."""
    preferred = [address for address in addresses if address[0] == addresses[0][0]]
    others = [address for address in addresses if address not in preferred]
    pairs = itertools.zip_longest(preferred, others)
    return [address for pair in pairs for address in pair if address is not None]


async def _race(addresses: list[Address], waiter: Waiter, deadline: float) -> socket.socket:
    """Try each address a little after the last, or as soon as that fails. The first wins."""
    connecting: list[socket.socket] = []
    errors: list[OSError] = []
    try:
        while addresses or connecting:
            if addresses:
                try:
                    connecting.append(_begin_connecting(addresses.pop(0)))
                except OSError as error:
                    errors.append(error)
                    continue
            next_start = waiter.now() + _HEAD_START_SECONDS if addresses else deadline
            await waiter.wait_for_sockets((), connecting, min(next_start, deadline))
            for sock in ready_sockets((), connecting, 0):
                code = sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
                connecting.remove(sock)
                if code == 0:
                    winner: socket.socket = sock
                    return winner
                sock.close()
                errors.append(OSError(code, os.strerror(code)))
            if connecting and waiter.now() >= deadline:
                raise Expired
    finally:
        for sock in connecting:
            sock.close()
    # A refusal says more than "no route", which is only the other family being absent.
    raise next((error for error in errors if isinstance(error, ConnectionError)), errors[0])


def _begin_connecting(address: Address) -> socket.socket:
    family, kind, protocol, _, place = address
    sock = socket.socket(family, kind, protocol)
    try:
        sock.setblocking(False)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        sock.connect(place)
    except BlockingIOError:
        pass
    except BaseException:
        sock.close()
        raise
    return sock
