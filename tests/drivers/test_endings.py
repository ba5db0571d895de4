"""Calls that are ended from outside: by another thread, a signal, or being forgotten."""

import asyncio
import gc
import signal
import threading
import time

import anyio
import httpx
import pytest
import uvloop

from tests.support.clients import BEGUN, OK, ONCE, collect, first_text
from tests.support.replies import HELLO, REQUEST
from tests.support.server import OPEN, PATIENCE, chunk, hold, reset, until
from tokenwire import DeadlineError, Retry, Timeouts, provider
from tokenwire.drivers import blocking, httpx as on_httpx

blocking_clients = pytest.mark.parametrize("client_type", [blocking.Client, on_httpx.Client])


@pytest.fixture(scope="module", autouse=True)
def started_libuv():
    """It opens a pipe for the life of the process, which would look like a leak."""
    uvloop.new_event_loop().close()


def at(server):
    return provider("anthropic", base_url=server.url, env={})


@blocking_clients
@pytest.mark.parametrize("reply", [hold, reset], ids=["head", "backoff"])
def test_another_thread_may_close_a_stream_that_has_no_response_yet(serve, client_type, reply):
    server = serve(reply)
    with client_type(at(server), retry=Retry(base_delay=999, max_delay=999)) as client:
        stream = client.stream(REQUEST)
        reader = threading.Thread(target=list, args=(stream,), daemon=True)
        reader.start()
        anyio.run(until, lambda: server.requests)
        stream.close()
        reader.join(PATIENCE)
        assert not reader.is_alive()
        anyio.run(until, lambda: not server.open_connections)
    assert len(server.requests) == 1


@blocking_clients
def test_a_signal_handlers_timeout_is_not_taken_for_the_networks(serve, client_type):
    def give_up(*details):
        raise TimeoutError

    def signal_then_hold(link):
        time.sleep(0.05)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
        hold(link)

    if threading.current_thread() is not threading.main_thread():
        pytest.skip("only the main thread runs signal handlers")
    server = serve(OK, signal_then_hold, OK)
    before = signal.signal(signal.SIGUSR1, give_up)
    try:
        with client_type(at(server)) as client:
            client.complete(REQUEST)
            with pytest.raises(TimeoutError):
                client.complete(REQUEST)
            anyio.run(until, lambda: not server.open_connections)
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert len(server.requests) == 2


@pytest.fixture
def no_garbage():
    """Or `serve` would blame a test that collects for the sockets that earlier tests dropped."""
    gc.collect()


def test_a_dropped_stream_leaves_no_watchdog(no_garbage, serve):
    def watchdogs():
        return [thread for thread in threading.enumerate() if "watchdog" in thread.name]

    with on_httpx.Client(at(serve([BEGUN, hold]))) as client:
        stream = client.stream(REQUEST)
        next(stream)
        assert watchdogs()
        del stream
        gc.collect()
        anyio.run(until, lambda: not watchdogs())


def test_leaving_early_on_uvloop_hangs_up(serve):
    server = serve([BEGUN, hold])

    async def main():
        async with on_httpx.AsyncClient(at(server)) as client:
            async with client.stream(REQUEST) as stream:
                await first_text(stream)
            await until(lambda: not server.open_connections)
            return stream.partial.text

    assert uvloop.run(main()) == "Hel"


async def test_the_owner_may_leave_while_another_task_reads_the_end(async_driver, serve):
    server = serve([OPEN + chunk(HELLO), hold])
    async with (
        async_driver.client(server.url) as client,
        anyio.create_task_group() as group,
        client.stream(REQUEST) as stream,
    ):
        group.start_soon(collect, stream)
        await until(lambda: stream.call.done)
    assert stream.partial.text == "Hello"


async def test_a_silent_proxy_meets_the_connect_deadline(driver, serve, tls, monkeypatch):
    server, proxy = serve(tls=tls.server), serve(hold)
    monkeypatch.setenv("HTTPS_PROXY", proxy.url)
    async with driver.client(server.url, tls=tls.client, retry=ONCE) as client:
        with pytest.raises(DeadlineError) as caught:
            await client.complete(REQUEST, timeouts=Timeouts(connect=0.2))
    assert caught.value.deadline == "connect"


def test_one_httpx_client_in_two_wrappers_is_refused_to_a_second_loop():
    theirs = httpx.AsyncClient(
        transport=httpx.MockTransport(lambda request: httpx.Response(200, content=HELLO))
    )
    target = provider("anthropic", base_url="http://127.0.0.1:9", env={})
    first, second = (on_httpx.AsyncClient(target, client=theirs) for _ in "12")
    with asyncio.Runner() as runner:
        runner.run(first.complete(REQUEST))
        with pytest.raises(RuntimeError, match="another event loop"):
            asyncio.run(second.complete(REQUEST))
    assert asyncio.run(second.complete(REQUEST)).text == "Hello"


@blocking_clients
def test_a_close_from_another_thread_that_the_head_overtakes(serve, client_type):
    with client_type(at(serve(BEGUN))) as client:
        stream = client.stream(REQUEST)
        take_head = stream.call.response

        def close_first(*head, **options):
            closer = threading.Thread(target=stream.close)
            closer.start()
            closer.join()
            return take_head(*head, **options)

        stream.call.response = close_first
        reader = threading.Thread(target=list, args=(stream,), daemon=True)
        reader.start()
        reader.join(PATIENCE)
        assert not reader.is_alive()
