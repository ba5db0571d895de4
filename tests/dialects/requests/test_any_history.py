"""Any history, generated or decoded, builds a request that each vendor would accept."""

import copy
import json

import pytest
from hypothesis import given, settings, strategies as st

from tests.support.building import (
    ANTHROPIC,
    BEDROCK,
    EACH_DIALECT,
    EVERYWHERE,
    GEMINI,
    RESPONSES,
    VERTEX,
    WEATHER,
    objects,
)
from tests.support.building.conversations import conversations, signature_of
from tests.support.building.rules import check_rules
from tests.support.building.sdk_types import check_types
from tests.support.corpus import cases
from tokenwire import (
    Decoder,
    Message,
    Opaque,
    Request,
    from_json,
    to_json,
    tool_result,
    user,
)


@settings(max_examples=max(settings().max_examples, 200))
@given(conversations(), st.sampled_from(["none", "short", "long"]), st.booleans())
def test_a_generated_conversation_suits_every_target(turns, cache, has_tools):
    request = Request(messages=turns, system="Be brief", tools=[WEATHER] * has_tools, cache=cache)
    before = copy.deepcopy(request)
    replies = [turn for turn in turns if isinstance(turn, Message)]
    for place in EVERYWHERE:
        body = place.send(request)
        check_rules(place, body)
        if place in EACH_DIALECT:
            check_types(place.dialect, body)
        text = json.dumps(body)
        assert "Hello" in text
        signers = {other for other in EVERYWHERE if signature_of(other) in text}
        # Claude takes its own signatures on any host.
        assert signers <= ({ANTHROPIC, BEDROCK} if place == BEDROCK else {place})
        whole_calls = sum(len(reply.tool_calls) for reply in replies)
        assert _calls_in(body) - text.count("INVALID_JSON") == whole_calls
        assert place.send(request) == body
    assert request == before


def _calls_in(body):
    return sum(
        found.get("type") in ("tool_use", "function_call")
        or "functionCall" in found
        or ("toolUse" in found and "type" not in found["toolUse"])
        or "arguments" in found.get("function", ())
        for found in objects(body)
    )


@given(conversations())
def test_a_conversation_saves_and_loads_with_nothing_lost(turns):
    assert from_json(json.dumps(to_json(turns))) == turns


@pytest.mark.parametrize("place", EACH_DIALECT, ids=repr)
def test_every_decoded_case_goes_back_as_history(place):
    for case in cases():
        vendor = case.about["vendor"]
        decoder = Decoder(case.dialect, provider=vendor, **case.head)
        decoder.feed(case.body)
        decoder.finish()
        reply = decoder.partial
        results = [tool_result(call, "done") for call in reply.tool_calls]
        body = place.body(user("Hi"), reply, *results, user("And?"), tools=[WEATHER])
        own = (vendor, case.dialect) == (place.vendor, place.dialect)
        try:
            _check_decoded(place, body, reply, own)
        except Exception as error:
            error.add_note(repr(case))
            raise


def _check_decoded(place, body, reply, own):
    check_rules(place, body)
    assert _calls_in(body) == len(reply.tool_calls)
    text = json.dumps(body)
    # Ollama's "encrypted" reasoning is the reasoning's own text.
    signatures = [found for found in reply.signatures if own or found != reply.reasoning]
    # Recordings may mask a call's id and its result's differently, and then both are left out.
    steps = [block for block in reply.blocks if isinstance(block, Opaque) and block.signature]
    ids = [step.data.get("call_id", step.data.get("id")) for step in steps]
    unpaired = [s.signature for s, id in zip(steps, ids, strict=True) if id and ids.count(id) == 1]
    signatures = [found for found in signatures if not own or found not in unpaired]
    sent = [json.dumps(signature) in text for signature in signatures]
    if "claude" in place.model and reply.origin.provider in ("anthropic", "bedrock", "vertex"):
        if not own and "claude" in (reply.model or ""):  # its hosts take each other's
            assert all(sent) or not reply.ended_well
            sent = []
    if not own:
        assert not any(sent)
    elif reply.ended_well:
        assert all(sent)
    # A vendor's own blocks go back as they came, whether or not its SDK knows them yet.
    if not (own and any(isinstance(block, Opaque) for block in reply.blocks)):
        check_types(place.dialect, body)


@pytest.mark.parametrize(
    ("place", "damage"),
    [
        *[(place, lambda body: body.update(surprise=1)) for place in EACH_DIALECT],
        *[(place, lambda body: _first_turn(body).update(surprise=1)) for place in EACH_DIALECT],
        *[(place, lambda body: _first_turn(body).update(role=7)) for place in EACH_DIALECT],
        (ANTHROPIC, lambda body: _first_turn(body)["content"][0].update(text=None)),
        (ANTHROPIC, lambda body: body.pop("max_tokens")),
        (RESPONSES, lambda body: _first_turn(body)["content"][0].update(type="output_text")),
        (GEMINI, lambda body: body.update(toolConfig={"functionCallingConfig": {"mode": "ODD"}})),
        (VERTEX, lambda body: _first_turn(body)["parts"][0].update(surprise=1)),
    ],
)
def test_the_type_checks_can_fail(place, damage):
    body = place.body()
    check_types(place.dialect, body)
    damage(body)
    with pytest.raises((AssertionError, ValueError, UserWarning)):
        check_types(place.dialect, body)


def _first_turn(body):
    return next(found for found in objects(body) if "role" in found or "content" in found)
