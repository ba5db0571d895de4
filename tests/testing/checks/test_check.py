import asyncio
import itertools
import json

import pytest
import trio

from tests.support.corpus import cases
from tests.support.samples import DIALECTS, RICH, decoded, send
from tokenwire import (
    Decoder,
    Request,
    Retry,
    TextDelta,
    ToolCall,
    TruncatedError,
    assistant,
    decode,
    encode,
    tool_result,
    user,
)
from tokenwire.drivers.asyncio import Client
from tokenwire.testing import CheckFailed, ErrorStatus, check_agent, check_parser

CHAT = "openai-chat"
LONG = "A long answer, with just one é in it. " + "And more after that. " * 5


def read_lines(lines, *, needs_proof=True):
    """A simple Chat parser that stops at the finish reason."""
    text = ""
    for line in lines:
        if line.startswith("data: {"):
            for choice in json.loads(line[6:])["choices"]:
                text += choice["delta"].get("content") or ""
                if choice["finish_reason"]:
                    return text
    if needs_proof:
        raise EOFError
    return text


def right(chunks):
    return read_lines(b"".join(chunks).decode().split("\n"))


def takes_eof_for_the_end(chunks):
    return read_lines(b"".join(chunks).decode().split("\n"), needs_proof=False)


def decodes_each_chunk(chunks):
    return read_lines("".join(chunk.decode(errors="replace") for chunk in chunks).split("\n"))


def keeps_no_buffer(chunks):
    return read_lines(line for chunk in chunks for line in chunk.decode().split("\n"))


def uses_splitlines(chunks):
    return read_lines(b"".join(chunks).decode().splitlines())


def failure(*arguments, check=check_parser, **options):
    with pytest.raises(CheckFailed) as caught:
        check(*arguments, **options)
    return caught.value


@pytest.mark.parametrize("dialect", DIALECTS)
def test_our_own_decoder_passes(dialect):
    assert check_parser(lambda chunks: decode(dialect, chunks), dialect, max_trials=60) == 180


def test_cuts_after_the_proof_need_not_fail_and_all_before_it_are_tried():
    body = encode(CHAT, RICH)
    proof = body.index(b"\n", body.index(b'"finish_reason":"tool_calls"'))
    sizes = set()

    def parse(chunks):
        chunks = list(chunks)
        sizes.add(sum(map(len, chunks)))
        return right(chunks)

    check_parser(parse, CHAT, body, max_trials=10**6)
    assert sizes == {*range(proof), len(body)}
    assert right([body[:proof]]) == RICH.text


def test_a_parser_that_wants_more_than_the_proof_passes_too():
    def parse(chunks):
        body = b"".join(chunks)
        assert body.endswith(b"[DONE]\n\n")
        return right([body])

    assert check_parser(parse, CHAT, "Hi", expect=lambda message: message.text) > 500


def test_an_accepted_cut_shrinks_to_the_earliest():
    found = failure(takes_eof_for_the_end, CHAT)
    cut, empty = found.findings
    assert (cut.kind, cut.got, cut.replies) == ("cut", "'Voilà 😀\\u2028'", (1, 2, 3))
    assert (empty.kind, empty.chunks) == ("empty", [])
    assert (found.kind, found.chunks, found.body) == (cut.kind, cut.chunks, cut.body)
    assert "passed for a whole response" in str(found)


def test_an_accepted_cut_loses_the_frames_that_it_does_not_need():
    def parse(chunks):
        text = takes_eof_for_the_end(chunks := list(chunks))
        return text if "é" in text else right(chunks)

    (chunk,) = failure(parse, CHAT, LONG).chunks
    assert chunk.count(b"data:") == 2 and "é".encode() in chunk


def test_a_split_inside_a_character_is_found_and_shrunk():
    found = failure(decodes_each_chunk, CHAT, LONG)
    first, second = found.chunks
    assert (found.kind, first[-1:] + second[:1]) == ("split", "é".encode())
    assert len(decoded(CHAT, found.body).text) <= 8
    assert "a split changed the result" in str(found) and "\ufffd" in str(found)


def test_a_parser_with_no_buffer_is_caught_with_its_own_error():
    found = failure(keeps_no_buffer, CHAT, kinds="crash", max_trials=50)
    assert (found.kind, len(found.chunks)) == ("crash", 2)
    with pytest.raises(type(found.__cause__)):
        keeps_no_buffer(found.chunks)


def test_the_samples_catch_splitlines():
    found = failure(uses_splitlines, CHAT, max_trials=5)
    assert found.kind == "whole" and "\u2028".encode() in found.body


def test_a_wrong_value_is_caught_if_one_is_expected():
    found = failure(lambda chunks: right(chunks).lower(), CHAT, expect=lambda m: m.text)
    assert "expected: 'Hi'\ngot:      'hi'" in str(found)


def test_the_same_seed_gives_the_same_trials():
    def trials(seed):
        seen = []
        parse = lambda chunks: seen.append(list(chunks)) or right(seen[-1])  # noqa: E731
        check_parser(parse, CHAT, "Hi", max_trials=30, seed=seed)
        return seen

    assert trials(1) == trials(1) != trials(2)


async def async_right(chunks):
    await asyncio.sleep(0)
    return right([chunk async for chunk in chunks])


async def async_naive(chunks):
    decoder = Decoder(CHAT)
    async for chunk in chunks:
        for event in decoder.feed(chunk):
            if isinstance(event, TextDelta):
                yield event.text


def test_async_parsers():
    assert check_parser(async_right, CHAT, "Hi", max_trials=20) == 20
    assert failure(async_naive, CHAT, max_trials=20).kind == "cut"


def test_async_parsers_from_an_async_test():
    async def test():
        test_async_parsers()

    asyncio.run(test())


def test_a_trio_parser():
    async def parse(chunks):
        await trio.lowlevel.checkpoint()
        return right([chunk async for chunk in chunks])

    assert check_parser(lambda chunks: trio.run(parse, chunks), CHAT, "Hi", max_trials=10) == 10


def test_what_cannot_be_checked_is_refused():
    counter = itertools.count()
    with pytest.raises(ValueError, match="two runs on the same input differ"):
        check_parser(lambda chunks: next(counter), CHAT)
    with pytest.raises(ValueError, match="must be a whole response"):
        check_parser(right, CHAT, encode(CHAT, RICH)[:200])
    with pytest.raises(ValueError, match="no replies"):
        check_parser(right, CHAT, [])
    with pytest.raises(ValueError, match="nothing was checked"):
        check_agent(lambda fake: None, CHAT, ["a"])


def test_our_decoder_passes_on_real_bodies():
    whole = [case for case in cases() if case.expect.get("outcome") == "complete"]
    assert whole
    for case in whole[:: len(whole) // 40 + 1]:
        parse = lambda chunks, case=case: decoded(case.dialect, chunks)  # noqa: E731
        assert check_parser(parse, case.dialect, case.body, max_trials=12) == 12


SCRIPT = [assistant("Let me see.", ToolCall("c1", "weather", {"city": "Zürich"})), "It is sunny."]


def agent(ask):
    async def run(fake):
        history = [user("Weather?")]
        while (reply := await ask(fake, Request(messages=history))).tool_calls:
            history += [reply, *(tool_result(call, "sunny") for call in reply.tool_calls)]
        return reply.text

    return run


def asking(attempts):
    async def ask(fake, request):
        retry = Retry(max_retries=attempts - 1, base_delay=0)
        async with Client(fake.provider(), retry=retry) as client:
            return await client.complete(request)

    return ask


@pytest.mark.parametrize("attempts", [1, 2])
def test_an_agent_may_raise_or_retry(attempts):
    assert check_agent(agent(asking(attempts)), "anthropic", SCRIPT, max_trials=15) == 30


@pytest.mark.parametrize("retries", [0, 1])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_our_own_tool_loop_passes(dialect, retries):
    def weather(city: str) -> str:
        return f"sunny in {city}"

    async def run(fake):
        async with (
            Client(fake.provider(), retry=Retry(max_retries=retries, base_delay=0)) as client,
            client.run(Request(messages=[user("Weather?")]), [weather]) as loop,
        ):
            async for event in loop:
                last = event
        return last.message.text

    assert check_agent(run, dialect, SCRIPT, max_trials=15) == 30


def test_an_agent_that_acts_on_a_cut_reply_is_caught():
    async def ask(fake, request):
        try:
            return await asking(1)(fake, request)
        except Exception as error:
            if error.partial.tool_calls:
                return error.partial
            raise

    found = failure(agent(ask), "anthropic", SCRIPT, check=check_agent)
    assert [(f.kind, f.replies) for f in found.findings] == [("early-call", (1,))]
    assert '+ messages[1]: {"role": "assistant"' in str(found)


def test_an_agent_that_returns_a_cut_answer_is_caught():
    def run(fake):
        send(fake).result()
        return takes_eof_for_the_end([send(fake).body])

    cut, _ = failure(run, CHAT, SCRIPT, check=check_agent).findings
    assert cut.sent.startswith("reply 2 (openai-chat), cut at byte")
    assert (cut.expected, cut.got) == (
        "an error; the whole reply gives 'It is sunny.'",
        "'It is su'",
    )


def test_a_retry_that_keeps_the_cut_text_is_caught():
    def run(fake):
        first = send(fake)
        kept = first.error.partial.text if first.error else ""
        return kept + (send(fake) if first.error else first).result().text

    assert failure(run, CHAT, [LONG], check=check_agent).kind == "retry"


def test_faults_in_an_agents_script_are_played_but_not_tried():
    script = [ErrorStatus(503, retry_after=0), "Hi"]
    assert check_agent(agent(asking(2)), "ollama", script, max_trials=5) == 5


def test_an_agent_that_fails_unprovoked_raises_its_own_error():
    with pytest.raises(Exception, match="the script ran out") as caught:
        check_agent(agent(asking(1)), "ollama", SCRIPT[:1])
    assert "before any reply was split or cut" in caught.value.__notes__[0]


def test_an_agent_that_hides_the_400_is_still_told_that_the_script_ran_out():
    def run(fake):
        for _ in range(2):
            if send(fake).error:
                raise KeyError("message")

    with pytest.raises(KeyError) as caught:
        check_agent(run, "ollama", ["Hi"])
    assert caught.value.__notes__[1] == "The script ran out, so request 2 got an HTTP 400."


@pytest.mark.parametrize("goes_on", [False, True])
def test_a_retry_may_differ_only_where_every_run_does(goes_on):
    stamps = itertools.count()

    async def run(fake):
        history = [user("Hi")]
        try:
            reply = await asking(1)(fake, Request(messages=history, system=f"at {next(stamps)}"))
        except TruncatedError:
            history += [assistant("Half"), user("Go on")] * goes_on
            reply = await asking(1)(fake, Request(messages=history, system=f"at {next(stamps)}"))
        return reply.text

    if goes_on:
        assert "the agent went on" in str(failure(run, CHAT, [LONG], check=check_agent))
    else:
        assert check_agent(run, CHAT, [LONG], max_trials=10) == 10


def test_a_parser_may_return_any_iterator():
    assert (
        check_parser(lambda chunks: map(type, decode(CHAT, chunks)), CHAT, "Hi", max_trials=9) == 9
    )


def test_an_agent_that_keeps_the_replies_ids_sees_the_same_ones_in_every_run():
    seen = set()

    def run(fake):
        ids = tuple(send(fake, True).result().id for _ in range(3))
        seen.add(ids)
        return ids

    check_agent(run, "anthropic", ["One", "Two", "Three"], max_trials=4, kinds=["split"])
    assert seen == {("msg_0", "msg_1", "msg_2")}
