import attrs
import pytest

import tokenwire as tw


def test_a_message_sorts_its_blocks_by_kind():
    call, broken = tw.ToolCall("a", "f", {}, signature="3"), tw.BrokenToolCall("b", "f", "{", "cut")
    message = tw.assistant(
        tw.Reasoning("hm", "1"), "A", tw.Refusal("no"), tw.Text("B", signature="2"), call, broken
    )
    assert (message.text, message.reasoning, message.refusal) == ("AB", "hm", "no")
    assert (message.tool_calls, message.broken_tool_calls) == ([call], [broken])
    assert message.signatures == ["1", "2", "3"]


@pytest.mark.parametrize("reason", [*tw.StopReason, None])
def test_only_a_whole_reply_that_stopped_or_called_ended_well(reason):
    assert tw.Message(stop_reason=reason).ended_well == (reason in ("stop", "tool_calls"))
    assert not tw.Message(stop_reason=reason, complete=False).ended_well


def test_adding_usage_keeps_unreported_apart_from_zero():
    assert tw.Usage(1, None, 0) + tw.Usage(2, 5) == tw.Usage(3, 5, 0, None, None)


def test_messages_are_frozen_and_hashable():
    message = tw.assistant(tw.ToolCall("a", "f", {"list": []}))
    assert len({message, attrs.evolve(message)}) == 1
    with pytest.raises(attrs.exceptions.FrozenInstanceError):
        message.id = "other"


@pytest.mark.parametrize("name", attrs.fields_dict(tw.Limits))
def test_a_limit_must_be_positive(name):
    with pytest.raises(ValueError, match=name):
        tw.Limits(**{name: 0})


@pytest.mark.parametrize(
    ("error", "retryable"),
    [
        (tw.TruncatedError(""), True),
        (tw.MalformedError(""), False),
        (tw.LimitError(""), False),
        (tw.RequestError(""), False),
        (tw.DeadlineError("", deadline="stall"), True),
        (tw.DeadlineError("", deadline="total"), False),
        (tw.TransportError(""), True),
        (tw.TransportError("", permanent=True), False),
        (tw.ProviderError("", kind=tw.ErrorKind.RATE_LIMITED), True),
        (tw.ProviderError("", kind=tw.ErrorKind.QUOTA_EXHAUSTED), False),
    ],
)
def test_each_error_says_whether_to_try_again(error, retryable):
    assert isinstance(error, tw.TokenwireError) and error.retryable is retryable
