"""Runs an `async def` test once for each client, and fails it if it leaks anything."""

import asyncio
import contextlib
import gc
import importlib
import inspect
import os
import ssl
import threading
import warnings

import anyio
import attrs
import pytest
import trustme

import tokenwire.drivers.asyncio
import tokenwire.drivers.blocking
import tokenwire.drivers.httpx
import tokenwire.drivers.trio
from tests.support.clients import Awaitable
from tests.support.replies import KEY
from tests.support.server import PATIENCE, Server
from tokenwire import Retry, provider


@attrs.frozen
class Driver:
    name: str
    loop: str = "asyncio"
    package: str | None = None
    blocking: bool = False
    brings_client: bool = True
    """Whether the test gives an httpx client of its own even when it needs no options."""

    @contextlib.asynccontextmanager
    async def client(
        self, url, dialect="anthropic", *, tls=None, http=None, api_key=KEY, **options
    ):
        """With `tls` False, the client's own defaults. `http` has keywords for httpx."""
        target = provider("test", dialect=dialect, base_url=url, api_key=api_key, env={})
        options = {"retry": Retry(base_delay=0), **options}
        async with contextlib.AsyncExitStack() as stack:
            if self.package is None:
                module = getattr(tokenwire.drivers, self.name.partition("-")[0])
                client = module.Client(target, tls=tls or None, **options)
            else:
                kind = "Client" if self.blocking else "AsyncClient"
                if tls or http or (self.brings_client and tls is None):
                    verify = tls or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # quick to make
                    package = importlib.import_module(self.package)
                    options["client"] = own = getattr(package, kind)(verify=verify, **(http or {}))
                    await stack.enter_async_context(Awaitable(own) if self.blocking else own)
                client = getattr(tokenwire.drivers.httpx, kind)(target, **options)
            yield await stack.enter_async_context(Awaitable(client) if self.blocking else client)


DRIVERS = [
    Driver("blocking", blocking=True),
    Driver("asyncio"),
    Driver("trio", "trio"),
    Driver("httpx-blocking", package="httpx", blocking=True),
    Driver("httpx-asyncio", package="httpx"),
    Driver("httpx-pooled-blocking", package="httpx", blocking=True, brings_client=False),
    Driver("httpx-pooled-asyncio", package="httpx", brings_client=False),
    Driver("httpx2-blocking", package="httpx2", blocking=True),
    Driver("httpx2-trio", "trio", package="httpx2"),
]
GROUPS = {
    "driver": DRIVERS,
    "async_driver": [driver for driver in DRIVERS if not driver.blocking],
    "socket_driver": [driver for driver in DRIVERS if not driver.package],
    "async_socket_driver": [d for d in DRIVERS if not d.package and not d.blocking],
    "httpx_driver": [driver for driver in DRIVERS if driver.package],
    "blocking_driver": [driver for driver in DRIVERS if driver.blocking],
    "pooling_driver": [d for d in DRIVERS if not (d.package and d.brings_client)],
    "borrowing_driver": [d for d in DRIVERS if d.package and d.brings_client],
    "borrowing_async_driver": [
        d for d in DRIVERS if d.package and d.brings_client and not d.blocking
    ],
}


def pytest_generate_tests(metafunc):
    for name in GROUPS.keys() & metafunc.fixturenames:
        metafunc.parametrize(name, GROUPS[name], ids=lambda driver: driver.name)


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    test, fixtures = pyfuncitem.obj, pyfuncitem.funcargs
    if not (groups := GROUPS.keys() & fixtures.keys()):
        return None
    loop = fixtures[groups.pop()].loop

    async def main():
        with anyio.fail_after(2 * PATIENCE):
            await test(**{name: fixtures[name] for name in inspect.signature(test).parameters})
        if loop == "asyncio":  # trio cannot leak a task
            assert asyncio.all_tasks() == {asyncio.current_task()}

    anyio.run(main, backend=loop)
    return True


@pytest.fixture
def serve(caplog):
    """Starts servers. With the collector off, a leaked socket either warns or stays open."""
    threads, files = set(threading.enumerate()), set(os.listdir("/dev/fd"))
    with contextlib.ExitStack() as stack:
        gc.disable()
        stack.callback(gc.enable)
        caught = stack.enter_context(warnings.catch_warnings(record=True))
        warnings.simplefilter("always")
        servers = []

        def start(*replies, **options):
            servers.append(Server(replies, **options))
            return servers[-1]

        yield start
        for server in servers:
            server.stop()
        assert set(os.listdir("/dev/fd")) <= files
        bad = (ResourceWarning, RuntimeWarning)
        assert [str(w.message) for w in caught if issubclass(w.category, bad)] == []
        assert [r.getMessage() for r in caplog.get_records("call") if r.levelname == "ERROR"] == []
        # A framework keeps its idle worker threads for a while.
        left = [thread.name for thread in set(threading.enumerate()) - threads]
        assert [name for name in left if not name.startswith(("Trio", "AnyIO", "Thread-"))] == []


@attrs.frozen
class TLS:
    authority: trustme.CA | None = None
    server: ssl.SSLContext | None = None
    client: ssl.SSLContext | None = None


@pytest.fixture(scope="session")
def tls():
    made = TLS(
        trustme.CA(),
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER),
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
    )
    made.authority.issue_cert("127.0.0.1").configure_cert(made.server)
    made.authority.configure_trust(made.client)
    return made


@pytest.fixture(params=["plain", "tls"])
def wire(request, tls):
    return tls if request.param == "tls" else TLS()


@pytest.fixture
def whole_bodies(monkeypatch):
    """Waits for the end of each body, so that a loaded machine does not cost a connection."""
    monkeypatch.setattr("tokenwire.drivers._client.stream.DRAIN_SECONDS", PATIENCE)
