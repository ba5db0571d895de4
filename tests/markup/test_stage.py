"""Markup behind a decoder, a translator, a call and a tool loop."""

import json

import attrs
import pytest

from tests.support.corpus import cases
from tests.support.decoding import assert_in_order, in_chunks, run
from tests.support.frames import ANTHROPIC, CHAT, DONE, WIRES
from tests.support.markup import calls_of, tools_for, write_turn
from tokenwire import (
    Call,
    Decoder,
    ForceTool,
    LimitError,
    Limits,
    Markup,
    PartialUpdate,
    RawFrame,
    Reasoning,
    Request,
    RequestError,
    StopReason,
    Text,
    Tool,
    ToolLoop,
    Translator,
    assistant,
    from_json,
    provider,
    to_json,
    user,
)

CALLS = [("save", {"path": "a.txt", "n": 3})]
TOOLS = tools_for(CALLS)
MARKUP = Markup("auto", tools=TOOLS)
TURN = write_turn("qwen-xml", "Hm.", "Saving.\n\n", CALLS)
LOCAL = {"base_url": "http://127.0.0.1:9", "env": {}}
each_wire = pytest.mark.parametrize("wire", WIRES, ids=repr)


def spelled(text):
    return "text", in_chunks(text, 3)


@each_wire
def test_a_turn_in_any_dialect(wire):
    outcome = wire.read(*wire.reply(spelled(TURN)), markup=MARKUP, partial_arguments=True)
    message = outcome.whole
    assert (message.reasoning, message.text, outcome.calls) == ("Hm.", "Saving.", CALLS)
    assert message.stop_reason is StopReason.TOOL_CALLS and outcome.events[-1].message is message
    assert outcome.of(PartialUpdate) and outcome.decoder.view(2).value == CALLS[0][1]
    assert wire.read(*wire.reply(spelled(TURN))).whole.text == TURN


@each_wire
def test_a_translation_has_real_calls(wire):
    translator = Translator("openai-chat", wire.dialect, markup=MARKUP)
    outcome = run(wire.dialect, translator.feed(CHAT.body(*CHAT.reply(spelled(TURN)), DONE)))
    assert (outcome.whole.reasoning, outcome.whole.text, outcome.calls) == ("Hm.", "Saving.", CALLS)


def test_no_cut_improves_the_verdict_or_loses_text():
    for end in range(1, len(TURN)):
        deltas = CHAT.block(*spelled(TURN[:end]))
        failed = CHAT.read(*deltas, markup=MARKUP)
        stopped = CHAT.read(*deltas, *CHAT.ending(cut=True), markup=MARKUP).whole
        assert failed.error.partial.blocks == failed.message.blocks == stopped.blocks
        assert stopped.stop_reason is StopReason.LENGTH
        assert failed.calls == (CALLS if "</function>" in TURN[:end] else [])


@pytest.mark.parametrize("wire", [CHAT, ANTHROPIC], ids=repr)
@pytest.mark.parametrize("order", [1, -1])
def test_beside_a_native_call_markup_is_text(wire, order):
    written = TURN.partition("Saving.")[2]
    blocks = [spelled("Saving." + written), ("call", ['{"n":1}'])][::order]
    outcome = wire.read(*wire.reply(*blocks), markup=MARKUP)
    assert (outcome.calls, outcome.whole.text) == ([("save", {"n": 1})], "Saving." + written)


def test_a_text_that_the_vendor_takes_back_takes_its_call_with_it():
    *begun, stop = ANTHROPIC.block(*spelled(TURN))
    payloads = [*ANTHROPIC.opening(), *begun, stop | {"incomplete": True}, *ANTHROPIC.ending()]
    message = run("anthropic", ANTHROPIC.body(*payloads), markup=MARKUP).whole
    assert (message.text, message.tool_calls, message.stop_reason) == ("", [], StopReason.STOP)


def test_each_choice_is_its_own_turn():
    texts = ["<think>a", "Plain", "</think>b", " text"]
    chunks = [CHAT.chunk({"content": text}, index=n % 2) for n, text in enumerate(texts)]
    message = CHAT.read(*chunks, DONE, markup=MARKUP).whole
    assert (message.reasoning, message.text) == ("a", "b")
    assert message.alternatives[0].blocks == (Text("Plain text"),)


def test_reasoning_that_the_server_took_out_is_not_looked_for():
    markup = Markup("think", starts_in_reasoning=True)
    message = CHAT.read(*CHAT.reply(("thought", ["Hm"]), spelled("Hi")), markup=markup).whole
    assert (message.reasoning, message.text) == ("Hm", "Hi")


def test_without_retain():
    outcome = CHAT.read(*CHAT.reply(spelled(TURN)), markup=MARKUP, retain=False)
    assert outcome.events[-2].block.arguments == CALLS[0][1]
    assert (outcome.whole.blocks, outcome.whole.stop_reason) == ((), StopReason.TOOL_CALLS)


def test_a_limit_that_only_the_markup_passes():
    reply = CHAT.reply(spelled("[TOOL_CALLS]save[ARGS]{}" * 5))
    outcome = run(
        "openai-chat", CHAT.body(*reply, DONE), markup=MARKUP, limits=Limits(max_blocks=3)
    )
    assert type(outcome.error) is LimitError and outcome.decoder.done
    with pytest.raises(LimitError):
        outcome.decoder.result()


@pytest.mark.parametrize("case", cases(), ids=repr)
def test_no_recorded_case_gains_a_call_or_loses_text(case):
    plain = run(case.dialect, case.body, **case.head)
    marked = run(case.dialect, case.body, markup=Markup("auto", tools=None), **case.head)
    assert_in_order(marked.events)
    assert (marked.calls, type(marked.error)) == (plain.calls, type(plain.error))
    before, after = plain.message, marked.message
    if after != before:
        thought = next(b for b in after.blocks if "inline" in (b.extra or ()))
        assert thought.text.join(thought.extra["inline"]) + after.text == before.text


def test_a_finished_message_can_be_split():
    split = Markup("think").split(assistant("Hm.\n</think>\n\nHi"))
    assert (split.reasoning, split.text) == ("Hm.", "Hi")
    quoting = assistant("Use `</think>`, after <think> of course: </think>")
    assert Markup("think").split(quoting) == quoting
    assert calls_of(MARKUP.split(assistant(TURN))) == CALLS
    for text in ("`</think>` closes it.", "```\n</think>\n[TOOL_CALLS]save[ARGS]{}\n```"):
        assert MARKUP.split(assistant(text)) == assistant(text)
    in_a_value = MARKUP.split(assistant('[TOOL_CALLS]save[ARGS]{"path": "</think>"}'))
    assert calls_of(in_a_value) == [("save", {"path": "</think>"})]


def test_reasoning_goes_on_after_a_block_of_the_servers_own():
    draft = "[TOOL_CALLS]save[ARGS]{}"
    blocks = [spelled("<think>a"), ("thought", ["b"]), spelled(f"{draft}</think>Hi")]
    message = CHAT.read(*CHAT.reply(*blocks), markup=MARKUP).whole
    assert (message.reasoning, message.text, message.tool_calls) == (f"ab{draft}", "Hi", [])


def answered(target, text, **settings):
    call = Call(target, Request(messages=[user("Go")], **settings))
    call.next_action(0)
    call.response(200, {}, 0)
    wire = next(wire for wire in WIRES if wire.dialect == target.dialect)
    call.data(wire.body(*wire.reply(spelled(text)), *wire.trailer), 0)
    return call


@pytest.mark.parametrize("name", ["vllm/m", "ollama/m", "openai/m"])
def test_by_default_a_tag_is_reasoning_and_goes_back_only_as_it_came(name):
    text = "\n<think>\nHm.\n</think>\n\nHi"
    target = provider(name, dialect=None if name == "ollama/m" else "openai-chat", **LOCAL)
    message = from_json(to_json(answered(target, text).result()))
    assert (message.reasoning, message.text) == ("Hm.", "Hi")
    request = Request(messages=[user("Go"), message, user("On")])
    for each, content in ((target, text), (provider("deepseek/m", **LOCAL), "Hi")):
        sent = json.loads(each.build(request).body)["messages"][1]
        assert sent == {"role": "assistant", "content": content}


@pytest.mark.parametrize(
    "target",
    [
        provider("openai/m", dialect="openai-chat", api_key="dummy-key", env={}),
        provider("anthropic/m", **LOCAL),
        provider("vllm/m", markup="none", **LOCAL),
    ],
)
def test_elsewhere_text_stays_literal_and_a_call_in_it_gets_a_note(target):
    call = answered(target, TURN, tools=TOOLS)
    assert call.result().blocks[0].text == TURN
    assert [note.code for note in call.decoder.notes] == ["unparsed_call"]


@pytest.mark.parametrize(
    ("choice", "calls"),
    [(None, CALLS), (ForceTool("save"), CALLS), ("none", []), (ForceTool("other"), [])],
)
def test_tool_choice_must_allow_the_call(choice, calls):
    target = provider("vllm/m", markup="auto", **LOCAL)
    call = answered(target, TURN, tools=[*TOOLS, Tool("other")], tool_choice=choice)
    assert calls_of(call.result()) == calls and not call.decoder.notes


def test_a_call_in_markup_gets_its_tools_real_name():
    target = provider("deepseek/m", markup="mistral", **LOCAL)
    call = answered(target, "[TOOL_CALLS]fs_read[ARGS]{}", tools=[Tool("fs.read")])
    assert calls_of(call.result()) == [("fs.read", {})]


@pytest.mark.parametrize(
    ("text", "reason"), [(TURN, "unparsed_call"), (f"```\n{TURN}\n```", "answered")]
)
def test_a_run_does_not_take_a_call_for_an_answer(text, reason):
    def save(path: str, n: int):
        raise AssertionError

    loop = ToolLoop(Request(messages=[user("Go")]), [save], session_id="s")
    loop.replied(attrs.evolve(assistant(Reasoning("Hm"), text), stop_reason=StopReason.STOP))
    assert loop.next_step().reason == reason


def test_an_unknown_format_is_refused():
    with pytest.raises(RequestError, match="markup is 'qwen'"):
        provider("vllm/m", markup="qwen", **LOCAL)


@pytest.mark.parametrize("markup", [MARKUP, Markup("think")], ids=["auto", "think"])
@pytest.mark.parametrize("text", [TURN, "Plain words. " * 9], ids=["marked", "plain"])
def test_the_fast_path_changes_nothing(markup, text):
    blocks = [
        spelled(text),
        ("thought", ["a"] * 9),
        spelled(text),
        ("call", in_chunks('{"n":1234}')),
    ]
    frames = list(map(CHAT.frame, CHAT.reply(*blocks)))
    fast, general = (run("openai-chat", frames, markup=markup, raw=raw) for raw in (False, True))
    assert fast.events == general.without(RawFrame)


@pytest.mark.parametrize("raw", [False, True])
def test_text_that_is_held_back_counts_as_progress(raw):
    decoder = Decoder("openai-chat", markup=Markup("think"), raw=raw)
    decoder.feed(CHAT.frame(CHAT.chunk({"content": "<thi"})))
    before = decoder.unreported
    decoder.feed(CHAT.frame(CHAT.chunk({"content": "n"})))
    assert decoder.unreported > before
