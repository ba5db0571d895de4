import json
import pickle
from typing import get_args

import attrs
import pytest
from hypothesis import given, settings, strategies as st

import tokenwire as tw
from tests.support.corpus import cases
from tests.support.decoding import run
from tests.support.mutation import damaged_json
from tokenwire import FormatError, from_json, to_json

LOOKALIKE = {"@": "Text", "text": "the user's own data", "version": 9, "items": [{"@": "Done"}]}
ORIGIN = tw.Origin("anthropic", "p")
CALL = tw.ToolCall("c", "save", LOOKALIKE, signature="s", extra={"id": "i"}, cache="long")
MESSAGE = tw.Message(
    blocks=(
        tw.Reasoning("", "blob", redacted=True),
        tw.Text("é😀", citations=(LOOKALIKE,), logprobs=({"logprob": -0.5},)),
        tw.Refusal("no"),
        CALL,
        tw.BrokenToolCall("d", "save", '{"a', "cut"),
        tw.Image.from_bytes(b"\xff", "image/png"),
        tw.Opaque("search", LOOKALIKE),
    ),
    id="r",
    model="m",
    origin=ORIGIN,
    complete=False,
    stop_reason=tw.StopReason.LENGTH,
    raw_stop_reason="max_tokens",
    usage=tw.Usage(1, 0, None, 2),
    failed_usage=tw.Usage(7),
    alternatives=(tw.assistant("other"),),
    extra=LOOKALIKE,
)
TURNS = [
    tw.SystemMessage((tw.Text("rules"),)),
    tw.user("hi", tw.Image(url="https://example.com/a.png"), tw.Resource("file:a", text="t")),
    MESSAGE,
    tw.tool_result(CALL, {"ok": True}, is_error=True),
]
REQUESTS = [
    tw.Request(messages=[], system="plain", tool_choice="auto", thinking=2048, temperature=0),
    tw.Request(
        model="m",
        messages=TURNS,
        system=[tw.Text("a", cache="short")],
        tools=[tw.Tool("f", "d", LOOKALIKE, strict=False), tw.VendorTool("gemini", LOOKALIKE)],
        tool_choice=tw.ForceTool("f"),
        temperature=0.5,
        stop="END",
        output=tw.JSONOutput(LOOKALIKE, name="n"),
        thinking="high",
        cache="long",
        extra_body=LOOKALIKE,
        extra_headers={"x-title": "t"},
    ),
]
PLACE = {"partial": MESSAGE, "offset": 9, "raw": b"\xff\0"}
ERRORS = [
    tw.TruncatedError("cut", **PLACE),
    tw.MalformedError("bad", **PLACE),
    tw.LimitError("large"),
    tw.DeadlineError("slow", deadline="total"),
    tw.TransportError("refused", permanent=True),
    tw.ProviderError(
        "busy", kind=tw.ErrorKind.AUTH, status=429, retry_after=1.5, code="c", **PLACE
    ),
]
CHANGES = (tw.Opened((), dict), tw.Appended(("a", 0), "x"), tw.Finished(("0", 0), LOOKALIKE))
EVENTS = [
    *(tw.Start("r", "m"), tw.TextDelta(0, "a", 1), tw.ReasoningDelta(1, "b"), tw.Usage(0, 1)),
    *(tw.ToolCallStart(2, "c", "save"), tw.ToolCallDelta(2, "{"), tw.BlockEnd(2, CALL)),
    *(tw.PartialUpdate(2, "save", CHANGES), tw.KeepAlive(), tw.Unknown(b"\xff")),
    *(tw.RawFrame(3, b"\0"), tw.Done(MESSAGE), *map(tw.Failed, ERRORS)),
    *(
        tw.Retrying(1, ERRORS[0], 0.5),
        tw.Restart(),
        tw.ToolStarted("c", "f", LOOKALIKE),
        tw.Failover(1, ERRORS[0], 0.0, "gemini", "m"),
        tw.ToolFinished("c", "f", LOOKALIKE, True, 1.5),
    ),
    tw.RunDone(
        reason="answered",
        message=MESSAGE,
        messages=tuple(TURNS),
        usage=tw.Usage(1),
        tool_calls=1,
        turns=2,
        session_id="s",
    ),
]
STORABLE = [*EVENTS, *TURNS, *REQUESTS, *MESSAGE.blocks, TURNS, []]


def named(value):
    return type(value).__name__


@pytest.mark.parametrize("value", STORABLE, ids=named)
def test_round_trip(value):
    data = to_json(value)
    text = json.dumps(data)
    assert json.loads(text) == data
    assert from_json(data) == from_json(text) == from_json(text.encode()) == value
    assert data == to_json(value), "reading leaves the caller's data alone"


def test_the_samples_cover_every_event_and_block():
    assert set(map(type, STORABLE)) >= set(get_args(tw.RunEvent | tw.Block | tw.Turn))


def test_real_events_and_errors_round_trip():
    for case in cases():
        events = run(case.dialect, case.body, **case.head).events[-5:]
        assert from_json(json.dumps(to_json(events))) == events, case


def test_the_stored_form_of_version_1():
    message = attrs.evolve(tw.assistant("Hi"), stop_reason=tw.StopReason.STOP)
    blocks = [{"@": "Text", "text": "Hi"}]
    stored = {"version": 1, "@": "Message", "blocks": blocks, "stop_reason": "stop"}
    assert to_json(message) == stored
    assert from_json(stored, tw.Message).stop_reason is tw.StopReason.STOP


def test_credentials_in_headers_are_not_saved():
    headers = {"Authorization": "Bearer dummy", "X-Api-Key": "dummy", "x-title": "t"}
    stored = to_json(tw.Request(messages=[], extra_headers=headers))
    assert stored["extra_headers"] == {"x-title": "t"}


def test_an_error_of_the_users_own_class_with_notes_comes_back_as_ours():
    class Lost(tw.TruncatedError):
        pass

    error = Lost("cut", **PLACE)
    error.add_note("while reading the reply")
    assert from_json(to_json(tw.Failed(error))) == tw.Failed(ERRORS[0])


@pytest.mark.parametrize("event", EVENTS, ids=named)
def test_events_cross_between_processes(event):
    assert pickle.loads(pickle.dumps(event)) == event


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ('{"version": 1, "@": "Te', "not a stored tokenwire object"),
        (b"\xff\xfe\xff", "not a stored tokenwire object"),
        ("[" * 200_000, "not a stored tokenwire object"),
        ("7", "not a stored tokenwire object"),
        ({"role": "user"}, "has no version"),
        ({"version": 2, "@": "Message"}, "needs a newer tokenwire"),
        ({"version": 1, "@": "Popen"}, "'Popen' is not a kind"),
        ({"version": 1, "@": "Text"}, "text"),
        ({"version": 1, "@": "Text", "text": 5}, "'5' is not a"),
        ({"version": 1, "@": "Text", "text": "", "size": 1}, "no field 'size'"),
        ({"version": 1, "@": "Message", "blocks": [{"@": "Usage"}]}, "out of place"),
        ({"version": 1, "@": "Message", "stop_reason": "bored"}, "'bored' is not a"),
        ({"version": 1, "@": "Request", "messages": [], "thinking": -1}, "thinking is -1"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_damaged_data_is_named(data, words):
    with pytest.raises(FormatError, match=words):
        from_json(data)


def test_the_wrong_kind_of_object_is_named():
    with pytest.raises(FormatError, match="expected a Request, found a Message"):
        from_json(to_json(MESSAGE), tw.Request)


@settings(max_examples=settings.default.max_examples * 5)
@given(st.sampled_from([to_json(value) for value in STORABLE]).flatmap(damaged_json))
def test_any_damage_gives_a_format_error_or_an_object_that_can_be_saved_again(data):
    try:
        value = from_json(data)
    except FormatError:
        return
    assert from_json(to_json(value)) == value


def test_a_list_given_for_a_tuple_is_saved_so_that_it_opens():
    text = tw.Text("hi")
    turns = [tw.UserMessage([text]), tw.Message(blocks=[CALL]), tw.ToolResult("c", [text])]
    assert from_json(json.dumps(to_json(turns))) == [
        tw.UserMessage((text,)),
        tw.Message(blocks=(CALL,)),
        tw.ToolResult("c", (text,)),
    ]
