"""User-style code that must pass mypy --strict. It is checked, never run."""

from typing import assert_never, assert_type

import tokenwire as tw
from tokenwire.captures import CaptureWriter, ReplayTransport, replay_transport
from tokenwire.drivers import (
    asyncio as asyncio_driver,
    blocking,
    httpx as httpx_driver,
    trio as trio_driver,
)
from tokenwire.testing import Cut, FakeProviderFactory, Recording, Script


def describe_block(block: tw.Block) -> str:
    match block:
        case tw.Text(text) | tw.Reasoning(text) | tw.Refusal(text):
            return text
        case tw.ToolCall(_, name, arguments):
            return f"{name}({sorted(arguments)})"
        case tw.BrokenToolCall(reason=reason):
            return reason
        case tw.Image() | tw.Opaque():
            return ""
        case _:
            assert_never(block)


def describe_change(change: tw.Change) -> str:
    match change:
        case tw.Appended(("content",), text):
            return text
        case tw.Opened() | tw.Appended() | tw.Finished():
            return ""
        case _:
            assert_never(change)


def describe(event: tw.Event) -> str:
    match event:
        case tw.Start(model=model):
            return model or ""
        case tw.TextDelta(text=text) | tw.ReasoningDelta(text=text) | tw.ToolCallDelta(text=text):
            return text
        case tw.ToolCallStart(name=name):
            return name
        case tw.BlockEnd(block=block):
            return describe_block(block)
        case tw.PartialUpdate(changes=changes):
            return "".join(map(describe_change, changes))
        case tw.Usage(output_tokens=tokens):
            return str(tokens or 0)
        case tw.KeepAlive() | tw.Unknown() | tw.RawFrame():
            return ""
        case tw.Done(message):
            return message.text
        case tw.Failed(error):
            return error.partial.text
        case _:
            assert_never(event)


def describe_run(event: tw.RunEvent) -> str:
    match event:
        case tw.Retrying(cause=cause):
            return str(cause)
        case tw.Restart():
            return ""
        case tw.ToolStarted(name=name) | tw.ToolFinished(name=name):
            return name
        case tw.RunDone(session_id=session_id):
            return session_id
        case _:
            return describe(event)


def decode(chunks: list[bytes]) -> tw.Message:
    decoder = tw.Decoder("anthropic", headers={"a": "b"}, limits=tw.Limits(max_depth=9))
    assert_type(decoder.feed(memoryview(chunks[0])), list[tw.Event])
    for event in tw.decode("ollama", chunks, retain=False):
        describe(event)
    assert_type(tw.Translator("ollama", "gemini", status=200).feed(b""), bytes)
    return tw.from_json(tw.to_json(decoder.result()), tw.Message)


def follow_up(reply: tw.Message) -> tw.Request:
    results = [tw.tool_result(call, {"ok": True}) for call in reply.tool_calls]
    return tw.Request(
        model="m",
        messages=[tw.user("Hi", tw.Image.from_url("https://example.com/a.png")), reply, *results],
        system="Be brief.",
        tools=[tw.Tool(name="f", description="...", parameters={"type": "object"})],
        tool_choice=tw.ForceTool("f"),
        stop=["END"],
        output={"type": "object"},
        thinking="high",
    )


def weather(city: str) -> str:
    return city


async def call(request: tw.Request) -> None:
    provider = tw.provider("anthropic", api_key="dummy", base_url="http://127.0.0.1:1")
    assert_type(provider.build(request).body, bytes)
    async with asyncio_driver.Client(provider, retry=tw.Retry(restart=True)) as client:
        async with client.stream(request, partial_arguments=True) as stream:
            async for event in stream:
                assert_type(event, tw.CallEvent)
        assert_type(await client.run(request, [weather]), tw.RunDone)
    async with trio_driver.Client(provider, timeouts=tw.Timeouts(total=60)) as other:
        assert_type(await other.complete(request), tw.Message)


def call_blocking(provider: tw.Provider, request: tw.Request) -> None:
    with httpx_driver.Client(provider) as client, client.run(request, {"w": weather}) as run:
        for event in run:
            describe_run(event)


def open_blocking(client: blocking.Client, request: tw.Request) -> blocking.Stream:
    assert_type(client.run(request, [weather]), blocking.Run)
    return client.stream(request)


def open_async(client: asyncio_driver.Client, request: tw.Request) -> asyncio_driver.AsyncStream:
    assert_type(client.run(request, [weather]), asyncio_driver.AsyncRun)
    return client.stream(request)


async def finish(
    stream: trio_driver.AsyncStream, run: httpx_driver.AsyncRun, body: httpx_driver.DecodedStream
) -> list[tw.Message]:
    return [await stream.result(), (await run).message, await body.result()]


def typed_output(message: tw.Message) -> None:
    tw.Request(messages=[], output=list[int])
    tw.Request(messages=[], output=int | None)
    assert_type(message.parse(list[int]), list[int])


def annotated_test(fake_provider: FakeProviderFactory, llm_recording: Recording) -> None:
    script: Script = ["Hi", Cut()]
    assert_type(fake_provider("ollama", script).url, str)
    assert_type(llm_recording.requests, list[tw.HTTPRequest])
    recorder: tw.Recorder = CaptureWriter("calls.jsonl")
    httpx_driver.Client(fake_provider("ollama").provider(), record=recorder)
    assert_type(replay_transport("calls.jsonl"), ReplayTransport)
