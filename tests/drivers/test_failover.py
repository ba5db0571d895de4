"""Fallbacks and logging, through every client."""

import logging
import traceback

import attrs
import pytest

from tests.support.clients import collect, of
from tokenwire import (
    Done,
    Failover,
    Message,
    Origin,
    ProviderError,
    Reasoning,
    Request,
    Restart,
    Retry,
    Retrying,
    Text,
    Tool,
    ToolCall,
    TruncatedError,
    Usage,
    from_json,
    to_json,
    tool_result,
    user,
)
from tokenwire.testing import Cut, ErrorStatus, FakeProvider, NoResponse, Raw, Reply

QUICK = Retry(max_retries=1, base_delay=0)
HI = Request(model="first", messages=[user("A private prompt")], max_tokens=99)
ANSWER = Message(blocks=(Text("Hello there, my friend"),), usage=Usage(12, 5))


def unreadable():
    raise OSError("no such file")


@pytest.fixture
def pair(driver):
    with FakeProvider("anthropic") as first, FakeProvider("gemini") as second:

        def client(*before, **options):
            fallbacks = [*before, second.provider(model="second")]
            return driver.client(first.url, fallbacks=fallbacks, retry=QUICK, **options)

        yield first, second, client


@pytest.mark.parametrize(
    "failures",
    [
        [ErrorStatus(402)],
        [ErrorStatus(401)],
        [ErrorStatus(404)],
        [ErrorStatus(429, retry_after=999)],
        [Raw(b"<html>")],
        [ErrorStatus(503)] * 2,
    ],
)
async def test_it_moves_on_for_the_providers_own_fault(pair, failures):
    first, second, client = pair
    first.add(failures)
    second.add([ErrorStatus(503), ANSWER])  # a fallback has retries of its own
    async with client() as opened:
        events = await collect(opened.stream(HI))
    moves = [type(event) for event in of(Retrying, events)]
    assert moves == [*[Retrying] * (len(failures) - 1), Failover, Retrying]
    assert (of(Failover, events)[0].provider, of(Failover, events)[0].model) == ("gemini", "second")
    assert of(Done, events)[0].message.origin.dialect == "gemini"
    assert from_json(to_json(events)) == events
    assert "/second:" in second.requests[0].path


@pytest.mark.parametrize("kind", ["invalid_request", "context_overflow"])
async def test_it_does_not_move_on_for_the_requests_own_fault(pair, kind):
    first, second, client = pair
    first.add(ErrorStatus(400, kind=kind))
    async with client() as opened:
        with pytest.raises(ProviderError):
            await opened.complete(HI)
    assert not second.requests


async def test_content_that_was_seen_rules_it_out_as_it_does_a_retry(pair):
    first, second, client = pair
    first.add([Reply(ANSWER, Cut(event=3))] * 3)
    second.add(ANSWER)
    async with client() as opened:
        with pytest.raises(TruncatedError):
            await collect(opened.stream(HI))
        assert not second.requests
        events = await collect(opened.stream(HI, retry=attrs.evolve(QUICK, restart=True)))
    assert [type(e) for e in of(Retrying | Restart, events)] == [
        Retrying,
        Restart,
        Failover,
        Restart,
    ]
    assert (events[-1].message.text, events[-1].message.failed_usage.input_tokens) == (
        ANSWER.text,
        24,
    )


async def test_each_target_gets_its_own_history_names_and_credentials(pair):
    first, second, client = pair
    first.add(ErrorStatus(402))
    second.add(Message(blocks=(ToolCall("c2", "3d", {}),)))
    blocks = (Reasoning("Hm", "SIGNED"), ToolCall("c1", "3d", {}))
    turns = [
        *HI.messages,
        Message(blocks=blocks, origin=Origin("anthropic", "test")),
        tool_result("c1", "a"),
    ]
    headers = {"authorization": "Bearer for-the-first", "x-team": "a"}
    request = attrs.evolve(HI, messages=turns, tools=[Tool("3d")], extra_headers=headers)
    async with client() as opened:
        assert (await opened.complete(request)).tool_calls[0].name == "3d"
    one, other = first.requests[0], second.requests[0]
    assert b"SIGNED" in one.body
    assert b"SIGNED" not in other.body and b"_3d" in other.body
    assert other.headers["x-team"] == "a" and "authorization" not in other.headers


async def test_a_fallback_that_cannot_take_the_request_is_skipped_and_named(pair):
    first, second, client = pair
    first.add(ErrorStatus(402))
    second.add(ErrorStatus(401))
    with FakeProvider("ollama") as unfit:
        request = attrs.evolve(HI, tools=[Tool("f")], tool_choice="required")
        async with client(unfit.provider()) as opened:
            with pytest.raises(
                ProviderError, match=r"ollama was skipped.*from the fallback gemini"
            ):
                await opened.complete(request)


async def test_the_log_has_each_step_and_no_prompt_or_key(pair, caplog):
    first, second, client = pair
    quoting = ErrorStatus(503, message="A private prompt")
    first.add([quoting, quoting, ErrorStatus(400, message="A private prompt")])
    second.add(ANSWER)
    with caplog.at_level(logging.DEBUG, "tokenwire"):
        async with client() as opened:
            await opened.complete(HI)
            with pytest.raises(ProviderError):
                await opened.complete(HI)
    records = [record for record in caplog.records if record.name == "tokenwire"]
    assert "".join(record.levelname[0] for record in records) == "DWDWDIDW"
    log = "\n".join(record.getMessage() for record in records)
    assert "gemini/second: failing over" in log and "12 tokens in" in log
    assert not any(word in log for word in ("private", "Hello", "key"))


async def test_extra_fields_stay_in_their_dialect_and_their_keys_with_the_first(pair):
    first, second, client = pair
    first.add(ErrorStatus(402))
    request = attrs.evolve(HI, extra_body={"api_key": "for-the-first", "top_k": 3})
    with FakeProvider("anthropic", ErrorStatus(401)) as alike, FakeProvider("ollama") as other:
        other.add(ErrorStatus(401))
        async with client(alike.provider(), other.provider(unsupported="drop")) as opened:
            told = r"failed with quota_exhausted.*gemini was skipped: extra_body is for anthropic"
            with pytest.raises(ProviderError, match=told):
                await opened.complete(request)
    assert b"top_k" in alike.requests[0].body and b"for-the-first" not in alike.requests[0].body
    assert b"top_k" not in other.requests[0].body and not second.requests


async def test_a_fallback_whose_key_cannot_be_had_is_skipped(pair):
    first, second, client = pair
    first.add(ErrorStatus(402))
    second.add(ANSWER)
    async with client(first.provider(api_key=unreadable)) as opened:
        assert (await opened.complete(HI)).text == ANSWER.text


@pytest.mark.parametrize("script", [[ANSWER], [NoResponse(), ANSWER]])
async def test_a_first_provider_whose_key_cannot_be_had_is_left(driver, script):
    told = []
    with FakeProvider("gemini", script) as backup:
        options = {"fallbacks": [backup.provider()], "retry": QUICK, "on_retry": told.append}
        async with driver.client(backup.url, api_key=unreadable, **options) as opened:
            events = await collect(opened.stream(HI))
    assert [type(event) for event in told] == [Failover, Retrying][: len(script)]
    assert events[: len(told)] == told == of(Retrying, events)
    shown = "".join(traceback.format_exception(told[0].cause))
    assert "Error" in str(told[0].cause) and "no such" not in shown
    assert events[-1].message.text == ANSWER.text


async def test_with_no_fallback_to_take_over_the_key_functions_error_is_raised(driver):
    with FakeProvider("gemini") as fake:
        fallbacks = [fake.provider(api_key=unreadable)]
        async with driver.client(fake.url, api_key=unreadable, fallbacks=fallbacks) as opened:
            with pytest.raises(OSError, match="no such file"):
                await opened.complete(HI)
