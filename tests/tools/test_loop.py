import attrs
import pytest

from tests.support.replies import REQUEST, call, turn
from tokenwire import (
    BrokenToolCall,
    ForceTool,
    Image,
    Request,
    StopReason,
    Tool,
    ToolFinished,
    ToolLoop,
    Usage,
    tool_result,
)
from tokenwire.tools.loop import RunTool


def look(city: str = "Oslo"): ...


def begun(*turns, max_turns=5, **settings):
    request = attrs.evolve(REQUEST, **settings)
    loop = ToolLoop(request, [look], session_id="s", max_turns=max_turns)
    for message in turns:
        assert isinstance(loop.next_step(), Request)
        loop.replied(message)
    return loop


def test_calls_are_answered_in_order_and_sent_back():
    asking = turn("Looking", call("look", "a"), call("look", "b"))
    loop = begun(attrs.evolve(asking, failed_usage=Usage(5)))
    assert loop.next_step().call.id == "a"
    assert loop.succeeded({"c": 3}, 0.25) == ToolFinished("a", "look", {"c": 3}, True, 250)
    assert loop.next_step().call.id == "b"
    assert loop.failed(KeyError("x"), 1) == ToolFinished("b", "look", "KeyError: 'x'", False, 1000)
    assert loop.next_step().messages[2:] == (
        tool_result("a", {"c": 3}),
        tool_result("b", "KeyError: 'x'", is_error=True),
    )
    loop.replied(turn("Cold"))
    done = loop.next_step()
    assert (done.reason, done.turns, done.tool_calls, done.usage) == (
        "answered",
        2,
        2,
        Usage(25, 6),
    )
    assert done.messages[-1] is done.message


def test_a_declared_tool_is_not_described_again():
    declared = Tool("look", "Mine")
    assert begun(tools=[declared]).next_step().tools == (declared,)
    assert [tool.name for tool in begun(tools=[Tool("other")]).next_step().tools] == [
        "other",
        "look",
    ]


@pytest.mark.parametrize(
    ("choice", "later"), [("required", None), (ForceTool("look"), None), ("none", "none")]
)
def test_only_the_first_turn_is_forced(choice, later):
    assert begun(tool_choice=choice).next_step().tool_choice == choice
    loop = begun(turn(call("look")), tool_choice=choice)
    loop.refused()
    assert loop.next_step().tool_choice == later


@pytest.mark.parametrize(
    "change",
    [
        *(
            {"stop_reason": StopReason[name]}
            for name in ("LENGTH", "REFUSAL", "INCOMPLETE", "OTHER")
        ),
        {"stop_reason": None},
        {"complete": False},
    ],
)
def test_no_call_runs_from_a_turn_that_ended_badly(change):
    done = begun(attrs.evolve(turn(call("look")), **change)).next_step()
    assert (done.reason, done.tool_calls) == ("bad_ending", 0)


def test_a_call_runs_after_a_plain_stop():
    assert isinstance(begun(turn(call("look"), stop=StopReason.STOP)).next_step(), RunTool)


def test_a_broken_call_is_answered_and_not_run():
    loop = begun(turn(BrokenToolCall("a", "look", "{,", "its arguments are not JSON")))
    finished = loop.next_step()
    assert not finished.success
    assert "its arguments are not JSON" in finished.output
    assert loop.next_step().messages[-1].is_error


def test_a_paused_turn_is_sent_back_within_the_limit():
    paused = attrs.evolve(turn("a", stop=StopReason.INCOMPLETE), raw_stop_reason="pause_turn")
    assert begun(paused).next_step().messages[-1] is paused
    assert begun(paused, paused, max_turns=2).next_step().reason == "turn_limit"


def test_an_answer_on_the_last_turn_is_an_answer():
    assert begun(turn("Ok"), max_turns=1).next_step().reason == "answered"
    with pytest.raises(ValueError, match="max_turns"):
        begun(max_turns=0)


def test_a_result_that_is_not_json_is_one_error():
    circular = []
    circular.append(circular)
    for output in (object(), circular, {(1, 2): 3}):
        loop = begun(turn(call("look")))
        assert not loop.succeeded(output, 0).success
        assert [result.is_error for result in loop.messages[2:]] == [True]


def test_a_result_may_hold_an_image():
    loop, image = begun(turn(call("look"))), Image.from_bytes(b"x", "image/png")
    loop.succeeded(["A map", image], 0)
    assert loop.messages[-1].parts[1] is image


@pytest.mark.parametrize(
    ("output", "success", "start"),
    [(object(), False, "The tool ran to its end"), ({"a": float("nan")}, True, '{"a": NaN}')],
)
def test_a_result_that_json_cannot_hold(output, success, start):
    loop = begun(turn(call("look")))
    assert loop.succeeded(output, 0).success == success
    assert loop.messages[-1].parts[0].text.startswith(start)


def test_calls_that_share_an_id_never_take_each_others_results():
    loop = begun(turn(*[call("look", "same", city=city) for city in "abc"]))
    first, second, _ = loop.runnable()
    loop.refused("no", second)
    resumed = ToolLoop(Request(messages=loop.messages), [look], session_id="s", resume=True)
    assert [step.call.arguments for step in resumed.runnable()] == [{"city": "c"}]
    assert ["allow" in result.text for result in loop.messages[2:]] == [False, True]
    loop.succeeded("late", 0, first)
    assert [result.is_error for result in loop.messages[2:]] == [False, True]
