import json

import pytest
from google.genai._gaos.types.interactions import Interaction, InteractionSSEEvent

from tests.support.building.sdk_types import check_type
from tests.support.frames import INTERACTIONS as WIRE
from tests.support.samples import RICH
from tests.support.translating import encoded, payloads, translated
from tokenwire import (
    ErrorKind,
    Failed,
    Image,
    Message,
    ProviderError,
    Reasoning,
    StopReason,
    Text,
    TextDelta,
    events_of,
)

BLOCKS = (
    Reasoning("Hm", "c2ln"),
    Text("a", citations=({"type": "url_citation", "url": "https://example.com/"},)),
    Image(data="AAAA", media_type="image/png"),
    *RICH.blocks,
)


@pytest.mark.parametrize("reason", StopReason)
def test_every_ending_is_in_the_sdks_types(reason):
    events = list(events_of(Message(blocks=BLOCKS, usage=RICH.usage, stop_reason=reason)))
    for event in payloads(encoded(WIRE.dialect, events)):
        check_type(event, InteractionSSEEvent)
    whole = encoded(WIRE.dialect, events, stream=False)
    if reason in (StopReason.INCOMPLETE, StopReason.OTHER):
        assert (event["interaction"]["status"], whole.by.status) == ("failed", 500)
        return
    reply = json.loads(whole.body)
    assert reply.pop("object") == "interaction"  # as the server sends, though the type lacks it
    check_type(reply, Interaction)


def test_the_type_check_refuses_an_invented_word():
    check_type(WIRE.ending()[0], InteractionSSEEvent)
    with pytest.raises(AssertionError):
        check_type(WIRE.ending(word="refusal")[0], InteractionSSEEvent)


def test_a_failure_is_an_error_event_and_a_failed_status():
    failed = Failed(ProviderError("their words", kind=ErrorKind.OVERLOADED))
    *_, report, last = events = payloads(encoded(WIRE.dialect, [TextDelta(0, "a"), failed]))
    assert report["error"] == {"code": "service_unavailable", "message": "their words"}
    assert last["interaction"]["status"] == "failed"
    for event in events:
        check_type(event, InteractionSSEEvent)


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("status", ["cancelled", "requires_continuation", "budget_exceeded"])
def test_its_own_status_and_token_pass_through(status, stream):
    body = WIRE.body(*WIRE.opening(), *WIRE.ending(word=status, continuation_token="t"))
    got = translated(WIRE.dialect, WIRE.dialect, body, stream=stream).read().whole
    assert (got.raw_stop_reason, got.extra) == (status, {"continuation_token": "t"})
