import pytest

from tests.support.decoding import run
from tests.support.frames import INTERACTIONS as WIRE, dumps
from tokenwire import (
    Decoder,
    Image,
    LimitError,
    Limits,
    MalformedError,
    Opaque,
    ProviderError,
    Reasoning,
    StopReason,
    Text,
    ToolCall,
    Usage,
    detect_dialect,
)

CITED = {"type": "url_citation", "url": "https://example.com/"}
PICTURE = {"type": "image", "data": "AAAA", "mime_type": "image/png"}
SOUND = {"type": "audio", "data": "AAAA"}


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


def streamed(*frames, **ending):
    return WIRE.read(*WIRE.opening(), *frames, *WIRE.ending(**ending))


def unstreamed(*steps, status="completed", **fields):
    return WIRE.read_document({"object": "interaction", "status": status, "steps": steps, **fields})


def test_streamed_and_unstreamed_steps_give_the_same_blocks():
    search = {"type": "google_search_result", "call_id": "s", "result": [{"a": 1}, {"b": 2}]}
    call = {"type": "function_call", "id": "c", "name": "f", "signature": "s3"}
    expected = (
        Reasoning("ab", "s1"),
        Opaque("google_search_result", search, signature="s2"),
        Text("c", citations=(CITED,)),
        Image(data="AAAA", media_type="image/png"),
        Opaque("audio", SOUND),
        Text("d"),
        ToolCall("c", "f", {"x": 1}, signature="s3"),
    )
    whole = unstreamed(
        {"type": "thought", "summary": [text("a"), text("b")], "signature": "s1"},
        search | {"signature": "s2"},
        {"type": "model_output", "content": [text("c", annotations=[CITED]), PICTURE, SOUND]},
        {"type": "model_output", "content": [text("d")]},
        call | {"arguments": {"x": 1}},
    )
    assert whole.whole.blocks == expected
    frames = [
        WIRE.start(0, type="thought", summary=[text("a")], signature=""),
        WIRE.delta("thought", "b"),
        WIRE.change(0, type="thought_signature", signature="s1"),
        WIRE.start(1, type="google_search_result", call_id="s", signature=""),
        WIRE.change(1, type="google_search_result", result=[{"a": 1}]),
        WIRE.change(1, type="google_search_result", result=[{"b": 2}], signature="s2"),
        *WIRE.begin("text", 2),
        WIRE.delta("text", "c", 2),
        WIRE.change(2, type="text_annotation_delta", annotations=[CITED]),
        *(WIRE.change(2, **content) for content in (PICTURE, SOUND, text("d"))),
        WIRE.start(3, **call, arguments={}),
        WIRE.delta("call", '{"x":1}', 3),
    ]
    assert streamed(*frames).whole.blocks == expected


def test_a_result_that_is_text_is_joined():
    kind = "code_execution_result"
    frames = [WIRE.start(type=kind, result=""), *(WIRE.change(type=kind, result=c) for c in "ab")]
    assert streamed(*frames).whole.blocks == (Opaque(kind, {"type": kind, "result": "ab"}),)


def test_a_growing_result_leaves_earlier_looks_alone_and_meets_the_limit():
    kind = "google_search_result"
    decoder = Decoder(WIRE.dialect, limits=Limits(max_message_size=20_000))
    decoder.feed(WIRE.body(WIRE.start(type=kind, result=[1])))
    earlier = decoder.partial
    events = decoder.feed(WIRE.body(WIRE.change(type=kind, result=[2])) * 1000)
    assert earlier.blocks[0].data["result"] == [1]
    assert type(events[-1].error) is LimitError


def test_an_image_in_a_thought_is_marked():
    thought = {"type": "thought", "summary": [text("a"), PICTURE], "signature": "s"}
    reasoning, image = unstreamed(thought).whole.blocks
    assert (reasoning, image.extra) == (Reasoning("a", "s"), {"thought": True})


@pytest.mark.parametrize(
    ("status", "reason"),
    [
        ("incomplete", StopReason.LENGTH),
        ("budget_exceeded", StopReason.LENGTH),
        ("requires_continuation", StopReason.INCOMPLETE),
        ("cancelled", StopReason.INCOMPLETE),
        ("in_progress", StopReason.INCOMPLETE),
        ("queued", StopReason.INCOMPLETE),
        ("idle", StopReason.OTHER),
    ],
)
def test_no_other_status_ends_well_or_leaves_a_doubtful_call(status, reason):
    call = {"type": "function_call", "id": "c", "name": "f", "arguments": {"a": 1}}
    for outcome in streamed(*WIRE.block("call", []), word=status), unstreamed(call, status=status):
        message = outcome.whole
        assert (message.raw_stop_reason, message.stop_reason) == (status, reason)
        assert not message.ended_well and not message.tool_calls


def test_an_ending_with_no_status_is_not_a_good_one():
    assert not streamed(word=None).whole.ended_well


def test_a_failed_interaction_is_an_error_that_keeps_what_arrived():
    output = {"type": "model_output", "content": [text("a")]}
    errors = [{"code": "rate_limit_exceeded", "message": "Slow down"}]
    for outcome, words in (
        (streamed(*WIRE.block("text", "a"), word="failed"), "the interaction failed"),
        (unstreamed(output, status="failed", errors=errors), "Slow down"),
        (unstreamed(output | {"error": {"code": 13, "message": "Broke"}}), "Broke"),
    ):
        assert type(outcome.error) is ProviderError
        assert (outcome.error.detail, outcome.message.text) == (words, "a")


def test_the_token_that_continues_a_reply_is_kept():
    message = streamed(word="requires_continuation", continuation_token="t").whole
    assert message.extra == {"continuation_token": "t"}


def test_steps_in_the_last_event_are_read_only_if_none_were_streamed():
    steps = [{"type": "model_output", "content": [text("a")]}]
    assert streamed(steps=steps).whole.text == "a"
    assert streamed(*WIRE.block("text", "a"), steps=steps).whole.text == "a"


def test_the_input_of_a_fetched_interaction_is_no_part_of_the_reply():
    old_call = {"type": "function_call", "id": "c", "name": "f", "arguments": {}}
    said = [{"type": kind, "content": [text(kind)]} for kind in ("user_input", "model_output")]
    assert unstreamed(old_call, *said).whole.blocks == (Text("model_output"),)


def test_usage_counts_thoughts_and_tools_and_survives_a_cut():
    names = ("input", "output", "cached", "thought", "tool_use")
    usage = {f"total_{name}_tokens": 2**power for power, name in enumerate(names)}
    expected = Usage(1 + 16, 2 + 8, 4, None, 8)
    assert streamed(usage=usage).whole.usage == expected
    delta = WIRE.delta("text", "a") | {"metadata": {"total_usage": usage}}
    assert run(WIRE.dialect, WIRE.body(*WIRE.opening(), delta)).message.usage == expected


@pytest.mark.parametrize(
    "frame",
    [
        WIRE.change(type="text"),
        WIRE.change(**PICTURE),
        WIRE.delta("text", "a"),
        WIRE.delta("call", "{}", index=4),
        WIRE.start(1, type="model_output", content="a"),
        WIRE.start(1, type="thought", summary=["a"]),
        {"event_type": "step.delta", "index": 0},
        {"event_type": "interaction.completed"},
        *WIRE.opening(),
    ],
)
def test_a_frame_that_would_leave_a_hole_is_malformed(frame):
    assert type(streamed(*WIRE.begin("call"), frame).error) is MalformedError


def test_a_call_whose_deltas_are_of_a_new_kind_is_broken():
    message = streamed(*WIRE.begin("call"), WIRE.change(type="new"), *WIRE.close()).whole
    assert not message.tool_calls and message.broken_tool_calls


def test_detection():
    stream = WIRE.body(*WIRE.reply(("text", "a")))
    reply = dumps({"status": "completed", "steps": []})
    assert {detect_dialect(body) for body in (stream, stream[:30], reply)} == {WIRE.dialect}
    other = dumps({"object": "response", "status": "completed", "output": []})
    assert "openai-responses" in str(run(WIRE.dialect, other).error)


@pytest.mark.parametrize("code", ["safety", "image_recitation", "content_blocked"])
def test_blocked_output_is_not_tried_again(code):
    error = streamed({"event_type": "error", "error": {"code": code, "message": "No"}}).error
    assert (error.kind, error.retryable) == ("content_filter", False)


def test_a_call_that_the_reply_has_answered_is_not_to_be_run():
    done = {"type": "function_call", "id": "c", "name": "f", "arguments": {"a": 1}}
    result = {"type": "function_result", "call_id": "c", "result": "ok"}
    kept = (Opaque("function_call", done), Opaque("function_result", result))
    message = unstreamed(done, result).whole
    assert (message.blocks, message.stop_reason) == (kept, StopReason.STOP)
    message = unstreamed(done, result, done | {"id": "d"}, status="requires_action").whole
    assert message.blocks == (*kept, ToolCall("d", "f", {"a": 1}))


def test_outputs_in_place_of_steps_are_not_an_empty_answer():
    outputs = [{"type": "thought", "signature": "s"}, text("a"), SOUND]
    reply = {"object": "interaction", "status": "completed", "outputs": outputs}
    expected = (Reasoning("", "s"), Text("a"), Opaque("audio", SOUND))
    assert WIRE.read_document(reply).whole.blocks == expected
