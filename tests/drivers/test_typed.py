"""Typed tools and typed output, through every client."""

import dataclasses
from pathlib import Path
from typing import Annotated

import attrs
from pydantic import BaseModel, Field

from tests.support.clients import collect, of
from tests.support.replies import REQUEST, body_of, call, turn
from tests.support.server import chunked
from tokenwire import Done, Finished, PartialUpdate, RunDone, ToolFinished, tool_result


class Saved(BaseModel):
    path: Path
    forced: bool


def save(path: Path, force: bool = Field(False), wait: Annotated[int, Field(ge=1)] = 1):
    return Saved(path=path, forced=force)


def refuse():
    return tool_result("", "The disk is full", is_error=True)


def lazy():
    return (line for line in "ab")


async def test_arguments_and_results(driver, serve):
    server = serve()
    calls = [call("save", "a", path="x"), call("save", "b", path="x", wait=-9)]
    script = [turn(*calls, call("refuse", "c"), call("lazy", "d")), turn("Ok")]
    server.replies += [chunked(body_of(message, "anthropic")) for message in script]
    async with driver.client(server.url, "anthropic") as client:
        events = await collect(client.run(REQUEST, [save, refuse, lazy]))
    assert [event.success for event in of(ToolFinished, events)] == [True, False, False, False]
    saved, bounded, refused, unfinished = of(RunDone, events)[0].messages[2:6]
    assert saved.parts[0].text == '{"path": "x", "forced": false}'
    assert "$.wait: must be at least 1" in bounded.parts[0].text
    assert refused == tool_result("c", "The disk is full", is_error=True)
    assert "without finishing" in unfinished.parts[0].text


async def test_a_typed_answer_streams_and_then_parses(driver, serve):
    @dataclasses.dataclass
    class City:
        name: str

    server = serve()
    server.replies.append(chunked(body_of(turn('{"name": "Oslo"}'), "anthropic")))
    async with driver.client(server.url, "anthropic") as client:
        request = attrs.evolve(REQUEST, output=City)
        events = await collect(client.stream(request, partial_answer=True))
    changes = [change for update in of(PartialUpdate, events) for change in update.changes]
    assert Finished(("name",), "Oslo") in changes
    assert of(Done, events)[0].message.parse(City) == City("Oslo")
