"""A part that the target cannot take fails only the turn that brings it."""

import json

import pytest

from tests.support.building import (
    ANTHROPIC,
    CHAT,
    DEEPSEEK,
    EACH_DIALECT,
    EVERYWHERE,
    OLLAMA,
    PDF,
    RESPONSES,
    WEATHER,
    call,
)
from tests.support.building.rules import check_rules
from tests.support.building.sdk_types import check_types
from tokenwire import (
    Image,
    Opaque,
    Origin,
    RequestError,
    Resource,
    ToolResult,
    UserMessage,
    assistant,
    tool_result,
    user,
)

HI = user("Hi")
SVG = Image.from_bytes(b"<svg>a drawing</svg>", "image/svg+xml")
REFERENCE = Opaque("tool_reference", {"type": "tool_reference", "tool_name": "weather"})
LEFT_OUT = "[Left out, as this model cannot take it: {}]".format


@pytest.mark.parametrize("place", EVERYWHERE, ids=repr)
@pytest.mark.parametrize(
    "turns",
    [
        [HI, assistant(call()), tool_result("a", SVG)],
        [HI, assistant(call()), tool_result("a", ["No", SVG], is_error=True)],
        [HI, tool_result("no such call", SVG)],
        [user(SVG), assistant("Nice"), HI],
        [user(SVG), HI],
    ],
)
def test_an_svg_in_the_history_is_put_in_words(place, turns):
    body = place.body(*turns, tools=[WEATHER])
    check_rules(place, body)
    if place in EACH_DIALECT:
        check_types(place.dialect, body)
    assert LEFT_OUT("image (image/svg+xml)") in json.dumps(body)
    assert SVG.data not in json.dumps(body)


@pytest.mark.parametrize("place", EVERYWHERE, ids=repr)
def test_the_newest_user_turn_still_raises_until_it_is_answered(place):
    turns = [HI, assistant("Yes"), user("See", SVG)]
    with pytest.raises(RequestError, match=r"image/svg\+xml data"):
        place.body(*turns)
    assert "Left out" in str(place.body(*turns, assistant(call()), tool_result("a", "Cold")))


@pytest.mark.parametrize(
    ("place", "part", "what"),
    [
        (DEEPSEEK, PDF, "file (application/pdf, report.pdf)"),
        (OLLAMA, Image(url="https://example.com/a/cat.png?sig=abc"), "image (cat.png)"),
        (ANTHROPIC, Image(data="AAAA"), "image"),
        (CHAT, Resource.from_bytes(b"\xff", "text/plain"), "file (text/plain)"),
        (CHAT, Resource.from_bytes(b"x", "video/mp4"), "file (video/mp4)"),
        (RESPONSES, Resource.from_bytes(b"x", "audio/wav"), "file (audio/wav)"),
    ],
)
def test_a_placeholder_says_what_the_part_was(place, part, what):
    later = assistant("Yes"), HI
    assert place.body(user(part), *later) == place.body(user(LEFT_OUT(what)), *later)


@pytest.mark.parametrize("place", EACH_DIALECT, ids=repr)
@pytest.mark.parametrize("origin", [Origin("anthropic"), None])
def test_a_part_of_another_dialect_is_put_in_words(place, origin):
    result = ToolResult("a", (REFERENCE,), origin=origin)
    text = json.dumps(place.body(HI, assistant(call()), result))
    assert (json.dumps(REFERENCE.data) in text) == (place is ANTHROPIC)
    assert (LEFT_OUT("tool_reference part (weather)") in text) == (place is not ANTHROPIC)


def test_a_part_of_another_dialect_raises_in_the_newest_turn():
    with pytest.raises(RequestError, match="'tool_reference' part cannot be sent in openai-chat"):
        CHAT.body(UserMessage((REFERENCE,), origin=Origin("anthropic")))


def test_a_placeholder_keeps_the_parts_cache_marker():
    marked = Image(data=SVG.data, media_type=SVG.media_type, cache="short")
    first = ANTHROPIC.body(user(marked), assistant("Yes"), HI)["messages"][0]["content"][0]
    assert (first["type"], first["cache_control"]) == ("text", {"type": "ephemeral"})
