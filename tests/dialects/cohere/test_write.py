import json

import pytest
from cohere import V2ChatResponse, V2ChatStreamResponse

from tests.support.building.sdk_types import check_type
from tests.support.frames import COHERE
from tests.support.samples import RICH
from tests.support.translating import encoded, payloads, translated
from tokenwire import (
    ErrorKind,
    Failed,
    Message,
    ProviderError,
    StopReason,
    TextDelta,
    events_of,
)


@pytest.mark.parametrize("reason", StopReason)
def test_every_ending_is_in_the_sdks_types(reason):
    events = list(events_of(Message(blocks=RICH.blocks, usage=RICH.usage, stop_reason=reason)))
    start, *rest = payloads(encoded("cohere", events))
    # The server sends empty fields at the start too, which the SDK has no types for.
    assert not any(value for key, value in start["delta"]["message"].items() if key != "role")
    for event in rest:
        check_type(event, V2ChatStreamResponse)
    whole = encoded("cohere", events, stream=False)
    if reason in (StopReason.REFUSAL, StopReason.OTHER):
        assert (rest[-1]["delta"]["finish_reason"], whole.by.status) == ("ERROR", 500)
    else:
        check_type(json.loads(whole.body), V2ChatResponse)


def test_the_type_check_refuses_an_invented_word():
    with pytest.raises(AssertionError):
        check_type(COHERE.ending(word="REFUSAL")[0], V2ChatStreamResponse)


def test_a_failure_is_the_finish_reason_error():
    failed = Failed(ProviderError("their words", kind=ErrorKind.SERVER))
    last = payloads(encoded("cohere", [TextDelta(0, "a"), failed]))[-1]
    check_type(last, V2ChatStreamResponse)
    assert last["delta"] == {"finish_reason": "ERROR", "error": "their words"}


def test_content_and_calls_are_each_numbered_from_zero():
    events = payloads(encoded("cohere", events_of(RICH)))
    assert [event["index"] for event in events[1:] if "start" in event["type"]] == [0, 1, 0, 1]


@pytest.mark.parametrize("stream", [True, False])
def test_citations_pass_through(stream):
    in_plan = COHERE.change("citation-start", citations={"type": "PLAN", "text": "p"})
    in_text = COHERE.change("citation-start", citations={"type": "TEXT_CONTENT", "text": "a"})
    frames = [COHERE.plan("p"), in_plan, *COHERE.block("text", "a"), in_text, *COHERE.ending()]
    written = translated("cohere", "cohere", COHERE.body(*COHERE.opening(), *frames), stream=stream)
    sent, got = written.by.decoder.result(), written.read().whole
    assert got.reasoning == "p" and len(got.blocks) == 3
    assert all(block in got.blocks for block in sent.blocks[1:])
