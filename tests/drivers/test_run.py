"""The tool loop, through every client."""

import threading
import time

import anyio
import anyio.lowlevel
import pytest

from tests.support.clients import BEGUN, collect, of
from tests.support.replies import DIALECTS, REQUEST, body_of, call, error_body, turn
from tests.support.server import chunked, close, hold, sized, until
from tokenwire import (
    Done,
    ProviderError,
    RunDone,
    StopReason,
    TextDelta,
    ToolFinished,
    TruncatedError,
    Usage,
)


def replies(*turns, dialect="anthropic"):
    return [chunked(body_of(message, dialect)) for message in turns]


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


async def shout(text: str) -> str:
    await anyio.lowlevel.checkpoint()
    return text.upper()


async def test_a_loop_in_every_dialect(driver, serve):
    server = serve()
    script = [
        turn(call("add", "call_1", a=4000, b=242), call("add", "call_2", a=1, b=1)),
        turn("Ok"),
    ]
    for dialect in DIALECTS:
        server.replies += replies(*script, dialect=dialect)
        async with driver.client(server.url, dialect) as client:
            events = await collect(client.run(REQUEST, [add], session_id="s"))
        finished = [(e.name, e.output, e.success) for e in of(ToolFinished, events)]
        assert finished == [("add", 4242, True), ("add", 2, True)]
        kinds = [type(event) for event in of(Done | ToolFinished | TextDelta | RunDone, events)]
        assert kinds == [Done, ToolFinished, ToolFinished, TextDelta, Done, RunDone]
        done = events[-1]
        assert (done.reason, done.message.text, done.session_id) == ("answered", "Ok", "s")
        assert (done.turns, done.tool_calls, len(done.messages)) == (2, 2, 5)
        assert (done.usage.input_tokens, done.usage.output_tokens) == (20, 6)
        assert b"Add two numbers." in server.requests[-2].body
        assert b"4242" in server.requests[-1].body


async def test_an_async_tool(async_driver, serve):
    server = serve(*replies(turn(call("shout", text="hi")), turn("Ok")))
    async with async_driver.client(server.url) as client:
        done = await client.run(REQUEST, [shout])
    assert done.messages[2].parts[0].text == "HI"
    assert len(done.session_id) == 32


async def test_a_sync_tool_does_not_block_other_tasks(async_driver, serve):
    running, released = threading.Event(), threading.Event()

    def wait():
        running.set()
        time.sleep(0.02)
        return released.wait(30)

    async def release():
        await until(running.is_set)
        released.set()

    server = serve(*replies(turn(call("wait")), turn("Ok")))
    async with async_driver.client(server.url) as client, anyio.create_task_group() as group:
        group.start_soon(release)
        (finished,) = of(ToolFinished, await collect(client.run(REQUEST, [wait])))
    assert finished.output is True
    assert finished.duration_ms >= 19


async def test_what_goes_wrong_goes_back_to_the_model(driver, serve):
    def divide(by: int):
        return 1 / by

    def exhausted():
        return next(iter(()))

    calls = [
        call("divide", "a", by=0),
        call("divide", "b", by="two"),
        call("exhausted", "c"),
        call("missing", "d"),
        call("divide", "e", by=12345),
    ]
    first = body_of(turn(*calls)).replace(b"12345", b"1,,")
    server = serve(chunked(first), *replies(turn("Sorry")))
    async with driver.client(server.url) as client:
        events = await collect(client.run(REQUEST, [divide, exhausted]))
    assert [(e.id, e.success) for e in of(ToolFinished, events)] == [(id, False) for id in "abcde"]
    results = server.requests[1].json["messages"][-1]["content"]
    words = [
        "ZeroDivisionError",
        "expected an integer",
        "StopIteration",
        "no tool 'missing'",
        "not run",
    ]
    for result, word in zip(results, words, strict=True):
        assert result["is_error"]
        assert word in str(result["content"])


async def test_only_true_allows_a_call(driver, serve):
    verdicts, ran = [True, False, None, "not on Sundays", 1], []

    def note(n: int):
        ran.append(n)

    calls = [call("note", f"call_{n}", n=n) for n in range(len(verdicts))]
    server = serve(*replies(turn(*calls), turn("Ok")))
    async with driver.client(server.url) as client:
        run = client.run(REQUEST, [note], approve=lambda asked: verdicts[asked.arguments["n"]])
        assert (await run.result()).tool_calls == 5
    assert ran == [0]
    assert b"not on Sundays" in server.requests[1].body


async def test_an_approver_that_raises_ends_the_run(driver, serve):
    server = serve(*replies(turn(call("add", a=1, b=2))))
    async with driver.client(server.url) as client:
        run = client.run(REQUEST, [add], approve=lambda asked: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            await run.result()
        assert len(run.loop.messages) == 2, "the call has no result, since it did not run"


async def test_a_tool_runs_once_and_only_from_a_whole_turn(driver, serve):
    ran = []
    tools = {"pay": lambda: ran.append(1)}
    whole = body_of(turn(call("pay"), "Paying"))
    cut = chunked(whole[: whole.index(b"event: message_stop")])
    too_long = replies(turn(call("pay"), "Paying", stop=StopReason.LENGTH))
    server = serve(cut, *too_long, cut, chunked(whole), *replies(turn("Paid")))
    async with driver.client(server.url) as client:
        with pytest.raises(TruncatedError):
            await collect(client.run(REQUEST, tools))
        assert (await client.run(REQUEST, tools).result()).reason == "bad_ending"
        assert ran == []
        done = await client.run(REQUEST, tools).result()
    assert (ran, done.usage.output_tokens) == ([1], 9)


async def test_the_turn_limit(driver, serve):
    server = serve(*replies(*[turn(call("add", a=1, b=2))] * 3))
    async with driver.client(server.url) as client:
        done = await client.run(REQUEST, [add], max_turns=2).result()
    assert (done.reason, done.turns, len(server.requests)) == ("turn_limit", 2, 2)


async def test_a_failed_turn_keeps_the_conversation_and_its_cost(driver, serve):
    refusal = sized(error_body("authentication_error"), 401)
    server = serve(*replies(turn(call("add", a=1, b=2))), [BEGUN, close], refusal)
    async with driver.client(server.url) as client:
        with pytest.raises(ValueError, match="retain"):
            client.run(REQUEST, [add], retain=False)
        run = client.run(REQUEST, [add])
        with pytest.raises(ProviderError):
            await run.result()
    assert (len(run.loop.messages), run.loop.usage) == (3, Usage(17, 3))


async def test_leaving_a_run_hangs_up(driver, serve):
    server = serve([BEGUN, hold])
    async with driver.client(server.url) as client:
        async with client.run(REQUEST, [add]) as run:
            await anext(run)
        await until(lambda: not server.open_connections)


async def test_a_cancelled_tool_is_not_run_again(async_driver, serve):
    started = []

    async def slow():
        started.append(1)
        await anyio.sleep_forever()

    async def read():
        async for _ in run:
            pass

    async with (
        async_driver.client(serve(*replies(turn(call("slow")))).url) as client,
        client.run(REQUEST, [slow]) as run,
    ):
        async with anyio.create_task_group() as group:
            group.start_soon(read)
            await until(lambda: started)
            group.cancel_scope.cancel()
        with pytest.raises(RuntimeError, match="interrupted"):
            await read()
    assert started == [1]


@pytest.mark.parametrize("during", ["tool", "approval"])
async def test_nothing_more_runs_once_another_task_has_closed_the_run(async_driver, serve, during):
    ran = []

    async def close_if(stage):
        if stage == during:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(run.aclose)

    async def work():
        ran.append(1)
        await close_if("tool")

    async def approve(call):
        await close_if("approval")
        return True

    server = serve(*replies(turn(call("work", "call_1"), call("work", "call_2")), turn("Ok")))
    async with async_driver.client(server.url) as client:
        run = client.run(REQUEST, [work], approve=approve)
        with pytest.raises(RuntimeError, match="closed before its end"):
            await run.result()
    assert (len(ran), len(server.requests)) == (1 if during == "tool" else 0, 1)
