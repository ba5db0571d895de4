"""What an interactive agent needs of a run, through every client."""

import threading

import anyio
import attrs
import pytest

from tests.support.clients import collect, first_text, of
from tests.support.replies import REQUEST, call, turn
from tokenwire import (
    BrokenToolCall,
    Done,
    ProviderError,
    Retrying,
    StopReason,
    ToolFinished,
    ToolResult,
    ToolStarted,
    from_json,
    provider,
    to_json,
    tool_result,
    user,
)
from tokenwire.testing import ErrorStatus, FakeProvider, Raw, Reply, Stall

OVERFLOW = ErrorStatus(400, kind="context_overflow")


@pytest.fixture
def fake():
    with FakeProvider("anthropic") as fake:
        yield fake


def results(turns):
    return [(t.call_id, t.text) for t in turns if isinstance(t, ToolResult)]


def echo(text: str):
    return text


async def test_parallel_calls_overlap_and_answer_in_call_order(driver, fake):
    second_has_ended = threading.Event()

    def slow():
        return second_has_ended.wait(30)

    def quick():
        second_has_ended.set()
        raise ValueError("no")

    calls = [
        call("slow", "a"),
        call("missing", "b"),
        call("echo", "c", text="x"),
        call("quick", "d"),
    ]
    fake.add([turn(*calls), "Ok"])
    async with driver.client(fake.url) as client:
        run = client.run(REQUEST, [slow, quick, echo], parallel=True, approve=lambda c: c.id != "c")
        events = await collect(run)
    assert [event.id for event in of(ToolStarted, events)] == ["a", "d"]
    assert sorted(event.id for event in of(ToolFinished, events)) == [*"abcd"]
    ids, texts = zip(*results(events[-1].messages), strict=True)
    assert (ids, texts[0], texts[3]) == ((*"abcd",), "true", "ValueError: no")


async def test_a_cancelled_sync_tool_has_an_unknown_outcome(async_driver, fake):
    running, released, echoed = threading.Event(), threading.Event(), anyio.Event()

    def wait():
        running.set()
        released.wait(30)

    async def quick():
        echoed.set()
        return "done"

    fake.add(turn(call("wait", "a"), call("quick", "b")))
    async with async_driver.client(fake.url) as client, anyio.create_task_group() as group:
        run = client.run(REQUEST, [wait, quick], parallel=True)
        group.start_soon(run.result)
        await echoed.wait()
        await anyio.to_thread.run_sync(running.wait, 30)
        group.cancel_scope.cancel()
    released.set()
    (_, first), second = results(run.loop.messages)
    assert "outcome is unknown" in first and second == ("b", "done")


@pytest.mark.parametrize("parallel", [True, False])
async def test_an_exit_in_a_tool_ends_the_run_as_itself(driver, fake, parallel):
    class Exit(BaseException):
        pass

    def leave():
        raise Exit

    fake.add(turn(call("leave", "a"), call("echo", "b", text="x")))
    async with driver.client(fake.url) as client:
        run = client.run(REQUEST, [leave, echo], parallel=parallel)
        with pytest.raises(Exit):
            await run.result()
    assert "unknown" in results(run.loop.messages)[0][1]


async def test_leaving_in_mid_stream_keeps_the_partial_turn_and_its_usage(driver, fake):
    fake.add(Reply(turn("Once upon a time"), Stall(event=3)))
    async with driver.client(fake.url) as client, client.run(REQUEST, [echo]) as run:
        await first_text(run)
        run.steer("Shorter")
    *_, partial, steered = run.loop.messages
    assert (partial.text, partial.complete, steered.text) == ("Once upo", False, "Shorter")
    assert run.loop.usage.input_tokens == 10


async def test_steering_is_sent_after_the_current_turn_even_the_last(driver, fake):
    fake.add([turn(call("echo", text="x")), "First", "Second"])
    steers = iter([user("One"), "Two"])
    async with driver.client(fake.url) as client, client.run(REQUEST, [echo], max_turns=2) as run:
        async for event in run:
            if isinstance(event, Done) and (steer := next(steers, None)):
                run.steer(steer)
        with pytest.raises(RuntimeError, match="has ended"):
            run.steer("Three")
    assert [t.text for t in event.messages[2:]] == ["x", "One", "First", "Two", "Second"]


async def test_a_call_cut_by_the_limit_can_be_continued_on_claude(driver, fake):
    cut = BrokenToolCall("b", "echo", '{"text":"abc', "cut")
    fake.add(turn(call("echo", "a", text="x"), cut, stop=StopReason.LENGTH))
    async with driver.client(fake.url) as client:
        done = await client.run(REQUEST, [echo]).result()
    assert (done.reason, done.tool_calls) == ("bad_ending", 0)
    request = attrs.evolve(REQUEST, model="claude-opus-4-8", messages=done.messages)
    body = provider("anthropic", api_key="dummy", env={}).build(request).body
    assert body.count(b"cut off by the token limit") == 2


async def test_with_no_stop_word_only_calls_with_whole_arguments_run(driver):
    def reply(*arguments):
        frames = [
            b'data: {"choices":[{"delta":{"tool_calls":[{"index":%d,"id":"c%d","function":'
            b'{"name":"note","arguments":"%b"}}]}}]}\n\n' % (index, index, text)
            for index, text in enumerate(arguments)
        ]
        return Raw([*frames, b"data: [DONE]\n\n"])

    notes = []

    def note(text: str = "default"):
        notes.append(text)

    script = [reply(rb"{\"text\":\"a\"}", b"", rb"{\"text\":\"b"), reply(b"{}")]
    with FakeProvider("openai-chat", script) as fake:
        async with driver.client(fake.url, "openai-chat") as client:
            done = await client.run(REQUEST, [note]).result()
    assert (notes, done.reason, done.turns, len(results(done.messages))) == (
        ["a"],
        "bad_ending",
        2,
        4,
    )


@pytest.mark.parametrize("is_asked", [True, False])
async def test_a_saved_conversation_resumes_only_through_approve(driver, fake, is_asked):
    calls = turn(call("echo", "a", text="x"), call("echo", "b", text="y"))
    saved = from_json(to_json([user("Hi"), calls, tool_result("a", "earlier")]))
    asked = []
    fake.add("Ok")
    async with driver.client(fake.url) as client:
        approve = (lambda call: not asked.append(call.id)) if is_asked else None
        done = await client.run(
            attrs.evolve(REQUEST, messages=saved), [echo], approve=approve
        ).result()
    assert asked == ["b"] * is_asked
    assert results(done.messages) == [("a", "earlier"), *[("b", "y")] * is_asked]
    assert (b"outcome is unknown" in fake.requests[0].body) != is_asked


async def test_the_history_is_rewritten_before_each_request_and_after_an_overflow(driver, fake):
    seen, told = [], []

    async def compact(turns, overflow):
        seen.append((len(turns), overflow and overflow.kind))
        return [user("Summary")] if overflow else None

    fake.add([turn(call("echo", text="x")), OVERFLOW, "Ok"])
    async with driver.client(fake.url) as client:
        events = await collect(client.run(REQUEST, [echo], compact=compact, on_retry=told.append))
    assert told == of(Retrying, events)
    assert seen == [(1, None), (3, None), (3, "context_overflow")]
    assert [t.text for t in events[-1].messages] == ["Summary", "Ok"] and of(Retrying, events)
    assert b"Summary" in fake.requests[2].body


@pytest.mark.parametrize(("compact", "requests"), [(lambda t, _: t, 1), (lambda t, _: t * 2, 6)])
async def test_an_overflow_that_compacting_does_not_cure_is_raised(driver, fake, compact, requests):
    fake.add([OVERFLOW] * 9)
    async with driver.client(fake.url) as client:
        with pytest.raises(ProviderError, match="context_overflow"):
            await client.run(REQUEST, [], compact=compact).result()
    assert len(fake.requests) == requests


async def test_approve_sees_what_the_function_will_get_and_nothing_that_cannot_run(driver, fake):
    def remove(paths: list[str], force: bool = False):
        raise AssertionError("it was refused")

    asked = []
    calls = call("remove", "a", paths='["kept"]', force="true"), call("remove", "b", paths=7)
    fake.add([turn(*calls), "Ok"])
    async with driver.client(fake.url) as client:
        events = await collect(client.run(REQUEST, [remove], approve=asked.append))
    assert [each.arguments for each in asked] == [{"paths": ["kept"], "force": True}]
    assert not of(ToolStarted, events)
    assert [event.success for event in of(ToolFinished, events)] == [False, False]


async def test_a_run_that_was_interrupted_does_not_seem_to_end_well(driver, fake):
    def approve(call):
        raise KeyError("no")

    fake.add(turn(call("echo", "a", text="x")))
    async with driver.client(fake.url) as client:
        with pytest.raises(TypeError, match="approve must be a function"):
            client.run(REQUEST, [echo], approve=True)
        run = client.run(REQUEST, [echo], approve=approve)
        with pytest.raises(KeyError):
            await collect(run)
        with pytest.raises(RuntimeError, match="interrupted"):
            await collect(run)
