import json

import pytest
from hypothesis import example, given, settings, strategies as st

from tests.support.decoding import cut_points, split_at
from tests.support.frames import CHAT
from tests.support.translating import DIALECTS, translated
from tokenwire import ToolCallDelta
from tokenwire.encoding.arguments import Arguments
from tokenwire.json.codec import loads
from tokenwire.json.repair import BadJSON, Respeller

PIECES = (
    '"',
    "\\",
    "\\\\",
    '\\"',
    "\\n",
    "\\d",
    "\\u",
    "\\u00e9",
    "12",
    "\n",
    "\t",
    "\0",
    "é",
    " ",
)
bodies = st.lists(st.sampled_from([*PIECES, "\\ud83d", "\\ude00", "n", '","b":"']), max_size=8).map(
    "".join
)
objects = st.builds('{{{}"a":"{}"}}'.format, st.sampled_from(["", "\n", "\\"]), bodies)


def repaired(text):
    return loads(text.encode(), 10)[0]


def outcome(parse, text):
    try:
        return parse(text)
    except (BadJSON, json.JSONDecodeError):
        return "refused"


@settings(max_examples=500)
@given(objects, cut_points)
@example('{"a":"\\u12\\u00e9\\"\\d"}', list(range(30)))
def test_respelling_in_pieces_agrees_with_repairing_the_whole(text, points):
    respeller = Respeller()
    respelled = "".join(map(respeller.feed, split_at(text, points))) + respeller.pending
    assert outcome(json.loads, respelled) == outcome(repaired, text)


@settings(max_examples=400)
@given(objects, cut_points)
@example('{"a":"\\\\"n\n":"\\n\n"}', [6, 10, 14, 16])
def test_deltas_that_skip_the_respeller_come_out_the_same(text, points):
    sent = b"".join(map(Arguments(str.encode).write, split_at(text, points)))
    assert sent.decode() == Respeller().feed(text)


@pytest.mark.parametrize("target", DIALECTS)
@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('{"a":"one\n\ttwo"}', {"a": "one\n\ttwo"}),
        ('{"a":"C:\\dir\\user"}', {"a": "C:\\dir\\user"}),
        (' \n{"a":"\\ud83d\\ude00"} ', {"a": "\U0001f600"}),
        ("null", {}),
        (" ", {}),
        ("", {}),
    ],
)
def test_repaired_arguments_go_out_as_strict_json(target, text, value):
    got = translated(
        "openai-chat", target, CHAT.body(*CHAT.reply(("call", text))), model="m"
    ).read()
    assert json.loads("".join(delta.text for delta in got.of(ToolCallDelta))) == value
    assert got.calls == [("save", value)] and got.whole.ended_well and not got.notes
