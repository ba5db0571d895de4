import dataclasses
import datetime
import json
from pathlib import Path
from typing import get_args

import attrs
import pytest

from tests.support.building import ANTHROPIC, KEY, PNG, SCHEMA, WEATHER, call
from tests.support.building.rules import check_rules
from tests.support.building.stored import CONVERSATION
from tokenwire import (
    Block,
    Content,
    ForceTool,
    JSONOutput,
    Message,
    Request,
    RequestError,
    Text,
    Turn,
    VendorTool,
    assistant,
    from_json,
    to_json,
    tool_result,
    user,
)

# Users have files like this one. It must never be edited to suit a change in the code.
STORED = Path(__file__).parent.parent / "stored" / "conversation-v1.json"


def test_a_version_1_conversation_still_opens_and_can_be_sent():
    turns = from_json(STORED.read_bytes())
    assert turns == CONVERSATION
    check_rules(ANTHROPIC, ANTHROPIC.body(*turns[:-1]))


def test_the_stored_conversation_has_every_kind_of_turn_and_block():
    parts = [p for t in CONVERSATION for p in (t.blocks if isinstance(t, Message) else t.parts)]
    assert set(map(type, CONVERSATION + parts)) == set(get_args(Turn | Block | Content))


@pytest.mark.parametrize("thinking", ["high", 2000])
@pytest.mark.parametrize("system", ["Be", [Text("Be", cache="long")]])
def test_a_request_saves_with_all_but_its_credentials(thinking, system):
    request = Request(
        model="m",
        messages=CONVERSATION,
        system=system,
        tools=[WEATHER, VendorTool("anthropic", {"type": "bash"})],
        tool_choice=ForceTool("weather"),
        parallel_tool_calls=False,
        temperature=0,
        stop="END",
        output=SCHEMA,
        thinking=thinking,
        cache="long",
        extra_body={"store": None},
        extra_headers={"x-title": "Mine", "Authorization": KEY},
    )
    loaded = from_json(json.dumps(to_json(request)))
    assert loaded == attrs.evolve(request, extra_headers={"x-title": "Mine"})


def test_short_forms():
    request = Request(messages=iter([user("Hi")]), system=["a"], stop=None, output=SCHEMA)
    assert (request.messages, request.system) == ((user("Hi"),), (Text("a"),))
    assert (request.stop, request.output) == ((), JSONOutput(SCHEMA))


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"messages": [{"role": "user"}]}, r"messages\[0\] is a dict: .* parse_request"),
        ({"messages": "Hi"}, "is a str: use user"),
        ({"tools": [{"name": "f"}]}, "Tool or VendorTool"),
        ({"system": [PNG]}, "system must be"),
        ({"stop": [1]}, "stop must be"),
        ({"output": "json"}, "output must be"),
        *[({"thinking": value}, "thinking is") for value in (True, 0, 1.5, "very")],
        ({"tool_choice": "weather"}, "ForceTool"),
        ({"cache": True}, "cache is True"),
        *[({"max_tokens": value}, "whole number") for value in ("9", 9.5, True)],
        *[({"top_p": value}, "JSON number") for value in ("1", float("nan"), float("inf"))],
    ],
)
def test_a_wrong_setting_is_refused_at_once(settings, complaint):
    with pytest.raises(RequestError, match=complaint):
        Request(**{"messages": [user("Hi")], **settings})


def test_user_takes_parts_as_arguments():
    with pytest.raises(RequestError, match="each as an argument"):
        user(["Hi", PNG])


@dataclasses.dataclass
class Forecast:
    day: datetime.date


@pytest.mark.parametrize(
    ("output", "parts"),
    [
        ("Rain", [Text("Rain")]),
        (PNG, [PNG]),
        (["Rain", PNG], [Text("Rain"), PNG]),
        (["a", "é"], [Text('["a", "é"]')]),
        (None, [Text("null")]),
        (Forecast(datetime.date(2027, 1, 2)), [Text('{"day": "2027-01-02"}')]),
    ],
)
def test_a_tools_output_is_parts_or_else_json(output, parts):
    result = tool_result(call(), output)
    assert (result.call_id, list(result.parts)) == ("a", parts)


@pytest.mark.parametrize(
    ("make", "advice"),
    [
        (lambda: Request(messages=user("Hi")), "a list of turns"),
        (lambda: Request(messages=[], tools=WEATHER), "tools must be a list"),
        (lambda: Request(messages=[], tools=[len]), "pass functions to client.run"),
        (lambda: Request(messages=[], max_tokens=-5), "leave it out"),
        (lambda: assistant(["a"]), "each as an argument"),
    ],
)
def test_a_common_slip_gets_advice(make, advice):
    with pytest.raises(RequestError, match=advice):
        make()


def test_an_empty_stop_sequence_is_left_out():
    assert Request(messages=[], stop="").stop == ()
    assert Request(messages=[], stop=["", "END"]).stop == ("END",)
