import pytest

from tests.support.decoding import run
from tests.support.frames import COHERE, dumps
from tokenwire import (
    MalformedError,
    Opaque,
    ProviderError,
    Reasoning,
    StopReason,
    Text,
    ToolCall,
    Unknown,
    Usage,
    detect_dialect,
)

CITED = {"start": 0, "end": 1, "text": "a", "sources": [], "type": "TEXT_CONTENT"}
LOGPROB = {"text": "a", "token_ids": [7], "logprobs": [-0.5]}
PLAN = {"field": "tool_plan"}


def cite(citation):
    return [COHERE.change("citation-start", citations=citation), {"type": "citation-end"}]


def reply(word="COMPLETE", **message):
    return {"id": "r1", "message": {"role": "assistant", **message}, "finish_reason": word}


def test_thinking_a_plan_and_the_answer_are_apart_under_one_index():
    thought, text = COHERE.block("thought", "a"), COHERE.block("text", "d")
    plan = [COHERE.plan("b"), COHERE.plan("c")]
    blocks = COHERE.read(*COHERE.opening(), *thought, *plan, *text, *COHERE.ending()).whole.blocks
    assert blocks == (Reasoning("a"), Reasoning("bc", extra=PLAN), Text("d"))


def test_citations_and_logprobs_stay_with_their_text():
    scored = COHERE.delta("text", "a") | {"logprobs": LOGPROB}
    frames = [*COHERE.begin("text"), scored, *cite(CITED), *COHERE.close("text"), *cite(CITED)]
    blocks = COHERE.read(*COHERE.opening(), *frames, *COHERE.ending()).whole.blocks
    assert blocks == (Text("a", citations=(CITED, CITED), logprobs=(LOGPROB,)),)


def test_a_citation_in_reasoning_is_not_put_on_the_answer():
    cited = CITED | {"type": "THINKING_CONTENT", "content_index": 0}
    frames = [*COHERE.block("thought", "a"), *cite(cited), *COHERE.block("text", "b", 1)]
    expected = (Reasoning("a"), Opaque("citation", cited), Text("b"))
    assert COHERE.read(*COHERE.opening(), *frames, *COHERE.ending()).whole.blocks == expected
    content = [{"type": "thinking", "thinking": "a"}, {"type": "text", "text": "b"}]
    assert COHERE.read_document(reply(content=content, citations=[cited])).whole.blocks == expected


def test_an_unstreamed_reply():
    second = CITED | {"content_index": 1}
    call = {"id": "c", "type": "function", "function": {"name": "f", "arguments": "null"}}
    content = [{"type": "text", "text": text} for text in "ab"]
    body = reply(tool_plan="p", content=content, citations=[second, CITED], tool_calls=[call])
    assert COHERE.read_document(body | {"logprobs": [LOGPROB]}).whole.blocks == (
        Reasoning("p", extra=PLAN),
        Text("a", citations=(CITED,)),
        Text("b", citations=(second,), logprobs=(LOGPROB,)),
        ToolCall("c", "f", {}),
    )


@pytest.mark.parametrize(
    ("word", "reason"),
    [
        ("COMPLETE", StopReason.STOP),
        ("STOP_SEQUENCE", StopReason.STOP),
        ("TOOL_CALL", StopReason.TOOL_CALLS),
        ("MAX_TOKENS", StopReason.LENGTH),
        ("TIMEOUT", StopReason.INCOMPLETE),
        ("NEW_WORD", StopReason.OTHER),
        (None, StopReason.OTHER),
    ],
)
def test_finish_reasons(word, reason):
    message = COHERE.read(*COHERE.opening(), *COHERE.ending(word=word)).whole
    assert (message.raw_stop_reason, message.stop_reason) == (word, reason)


@pytest.mark.parametrize("ending", [{"word": "ERROR"}, {"word": "COMPLETE", "error": "No"}])
def test_a_failure_keeps_its_usage_and_runs_no_doubtful_call(ending):
    error = COHERE.read(
        *COHERE.opening(), *COHERE.block("call", []), *COHERE.ending(**ending)
    ).error
    assert type(error) is ProviderError
    assert (error.partial.usage, error.partial.tool_calls) == (Usage(3, 5), [])


def test_an_unstreamed_reply_must_say_that_it_finished():
    assert type(COHERE.read_document(reply("ERROR")).error) is ProviderError
    assert type(COHERE.read_document(reply(None)).error) is MalformedError


def test_usage_is_what_the_model_read_and_the_bill_is_kept():
    tokens = {"input_tokens": 9.0, "output_tokens": 5, "reasoning_tokens": 2}
    usage = {"billed_units": {"input_tokens": 1}, "tokens": tokens, "cached_tokens": 4}
    message = COHERE.read(*COHERE.opening(), *COHERE.ending(usage=usage)).whole
    assert (message.usage, message.raw_usage) == (Usage(9, 5, 4, None, 2), usage)


@pytest.mark.parametrize(
    "frame",
    [
        COHERE.change("content-delta", content={}),
        COHERE.change("content-delta"),
        COHERE.change("tool-call-start"),
        COHERE.change("tool-plan-delta"),
        COHERE.delta("call", "{}", index=4),
        COHERE.delta("text", 7),
        *COHERE.opening(),
    ],
)
def test_a_frame_that_would_leave_a_hole_is_malformed(frame):
    outcome = COHERE.read(*COHERE.opening(), *COHERE.block("text", "a"), frame, *COHERE.ending())
    assert (type(outcome.error), outcome.message.text) == (MalformedError, "a")


def test_a_debug_event_is_passed_on():
    outcome = COHERE.read({"type": "debug", "prompt": "p"}, *COHERE.reply(("text", "a")))
    assert len(outcome.of(Unknown)) == 1 and outcome.whole.text == "a"


def test_events_may_come_as_lines():
    body = b"\n".join(map(dumps, COHERE.reply(("text", "ab"))))
    assert run("cohere", body).whole.text == "ab"


def test_detection():
    stream = COHERE.body(*COHERE.reply(("text", "a")))
    assert {detect_dialect(body) for body in (stream, stream[:30], dumps(reply()))} == {"cohere"}


@pytest.mark.parametrize(
    ("item", "expected"),
    [
        ({"type": "text", "text": "a", "thinking": ""}, (Text("a"),)),
        ({"type": "thinking", "text": "", "thinking": "b"}, (Reasoning("b"),)),
        ({"type": "text", "text": "a", "thinking": "b"}, (Reasoning("b"), Text("a"))),
    ],
)
def test_content_with_both_fields_loses_neither(item, expected):
    assert COHERE.read_document(reply(content=[item])).whole.blocks == expected
    start = COHERE.change("content-start", content=item)
    assert COHERE.read(*COHERE.opening(), start, *COHERE.ending()).whole.blocks == expected


def test_an_unstreamed_failure_needs_no_message():
    assert type(COHERE.read_document({"finish_reason": "ERROR"}).error) is ProviderError
