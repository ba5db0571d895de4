"""The fast path must agree with the general path, which is all that `raw=True` uses."""

import contextlib
import copy
import itertools
import re
from unittest import mock

import pytest
from hypothesis import given, settings, strategies as st

from tests.support.corpus import cases
from tests.support.decoding import by_event, cut_points, run, split_at
from tests.support.frames import (
    ANTHROPIC,
    CHAT,
    COHERE,
    GEMINI,
    INTERACTIONS,
    OLLAMA,
    RESPONSES,
    dumps,
)
from tests.support.mutation import damaged_bytes, damaged_json, places
from tokenwire import Limits, RawFrame
from tokenwire.decoding.fastpath.lookalike import Lookalike
from tokenwire.decoding.fastpath.owner import FastPath
from tokenwire.decoding.fastpath.stencil import Stencil
from tokenwire.dialects.registry import dialect_named

RUN = 20
"""Enough deltas for a shape to be learnt."""


def mirrored(text, number):
    details = [{"type": "reasoning.text", "text": text, "index": 0}]
    return CHAT.chunk({"content": "", "reasoning": text, "reasoning_details": details})


def summarised(text, number):
    details = [{"type": "reasoning.summary", "summary": text, "index": 0}]
    return CHAT.chunk({"reasoning": text, "reasoning_details": details})


def varied(wire, kind, fields):
    return wire, kind, lambda text, number: wire.delta(kind, text) | fields(number)


STYLES = {
    **{
        f"{wire.dialect}-{kind}": varied(wire, kind, lambda n: {})
        for wire in (CHAT, ANTHROPIC, RESPONSES, OLLAMA, GEMINI, COHERE, INTERACTIONS)
        for kind in ("text", "thought", "call")
        if kind != "call" or wire.streams_arguments
    },
    "plan": (COHERE, "thought", lambda text, n: COHERE.plan(text)),
    "mirrored": (CHAT, "thought", mirrored),
    "summarised": (CHAT, "thought", summarised),
    "repeated": (CHAT, "text", lambda text, n: CHAT.chunk({"content": text}, text=text)),
    "new-ids": varied(CHAT, "text", lambda n: {"id": f"r{n}"}),
    "generate": (OLLAMA, "text", lambda text, n: {"model": "m", "response": text, "done": False}),
    "obfuscated": varied(CHAT, "text", lambda n: {"obfuscation": "x" * (n % 5)}),
    "timestamped": varied(OLLAMA, "text", lambda n: {"created_at": f"{n}Z"}),
    "numbered": varied(RESPONSES, "text", lambda n: {"sequence_number": n}),
    "unindexed": varied(RESPONSES, "call", lambda n: {"output_index": None}),
    "event-ids": varied(INTERACTIONS, "text", lambda n: {"event_id": f"e{n}"}),
    "chat-usage": varied(CHAT, "text", lambda n: {"usage": {"completion_tokens": n // 2}}),
    "gemini-usage": varied(GEMINI, "text", lambda n: {"usageMetadata": {"thoughtsTokenCount": n}}),
}
each_style = pytest.mark.parametrize(("wire", "kind", "delta"), STYLES.values(), ids=STYLES)

# What may stand where a template expects one JSON string.
SPELLINGS = [
    *(b'""', b"null", b"5", b'["a"]', b'"a" ', b' "a"', b'"a', b'"a""b"', b'"a","a"', b'"\\"'),
    *(b'"\\""', b'"\\\\"', b'"a\\"}}]}"', b'"\\u0041\\n"', b'"\\ud83d\\ude00"', b'"\\ud83d"'),
    *(
        b'"\\ude00"',
        b'"\\q"',
        b'"\t"',
        b'"a\nb"',
        b'"a\rb"',
        b'"\n\n"',
        b'"\xff"',
        b'"\xed\xa0\xbd"',
    ),
    *(b'"a"\n', b'"a"\r', b'"a","error":"x"', b'"a","refusal":"no"', b'"a","index":1'),
    *(b'"a"}}]}\n\ndata: {"a":[{"b":{"c":"d"', b'"%b"' % (b'\\"' * 1500)),
]


@contextlib.contextmanager
def counting_parsed_frames(dialect):
    reader = dialect_named(dialect).load_reader()
    with mock.patch.object(reader, "event", autospec=True, side_effect=reader.event) as event:
        yield event


def stream(wire, kind, delta, *odd_frames):
    """The frames of a run of deltas, with `odd_frames` at a point where a template is in use."""
    deltas = [delta(f"w{number}", number) for number in range(RUN + 3)]
    head = [*wire.opening(), *wire.begin(kind), *deltas[:RUN]]
    return [wire.frame(p) for p in (*head, *odd_frames, *deltas[RUN:], *wire.ending())]


def without_shapes():
    return mock.patch.object(FastPath, "_template", return_value=None)


def without_stencils():
    return mock.patch.object(Stencil, "bind", return_value=None)


@contextlib.contextmanager
def only_lookalikes():
    with without_shapes(), without_stencils():
        yield


TIERS = (contextlib.nullcontext, without_shapes, without_stencils, only_lookalikes)


def assert_paths_agree(dialect, frames, points=(), **options):
    body = b"".join(frames)
    general = run(dialect, body, raw=True, **options)
    for chunks, tier in itertools.product((frames, split_at(body, points)), TIERS):
        with tier():
            fast = run(dialect, chunks, **options)
        assert fast.events == general.without(RawFrame)
        assert fast.decoder.notes == general.decoder.notes
        assert fast.decoder.accepted == general.decoder.accepted


@each_style
def test_a_run_of_deltas_is_matched_and_not_parsed(wire, kind, delta):
    frames = stream(wire, kind, delta, *(delta(f'"é{n}\n', n) for n in range(200)))
    for chunks in (frames, b"".join(frames)):
        with counting_parsed_frames(wire.dialect) as parsed:
            run(wire.dialect, chunks)
        assert 0 < parsed.call_count < RUN + 5
    with counting_parsed_frames(wire.dialect) as parsed:
        run(wire.dialect, frames, raw=True)
    assert parsed.call_count >= len(frames)
    assert_paths_agree(wire.dialect, frames)
    assert_paths_agree(wire.dialect, frames, retain=False)


@pytest.mark.parametrize("dialect", ["openai-chat", "openai-responses"])
@pytest.mark.parametrize("kind", ["text", "thought", "call"])
def test_a_short_run_is_matched_with_no_shape(dialect, kind):
    frames = stream(*STYLES[f"{dialect}-{kind}"])
    with only_lookalikes(), counting_parsed_frames(dialect) as parsed:
        run(dialect, frames)
    assert parsed.call_count <= len(frames) - RUN


@pytest.mark.parametrize("ending", [b"\n\n", b"\r\n\r\n"])
@pytest.mark.parametrize("dialect", ["anthropic", "cohere", "gemini", "gemini-interactions"])
def test_a_run_that_differs_only_in_its_text_needs_no_shape(dialect, ending):
    frames = [frame.rstrip() + ending for frame in stream(*STYLES[f"{dialect}-text"])]
    if ending != b"\n\n":
        frames = [re.sub(rb"(?<!\r)\n", b"\r\n", frame) for frame in frames]
    with without_shapes(), counting_parsed_frames(dialect) as parsed:
        run(dialect, frames)
    assert parsed.call_count <= len(frames) - RUN
    assert_paths_agree(dialect, frames)


@pytest.mark.parametrize("style", ["mirrored", "summarised", "repeated"])
def test_a_text_that_is_sent_twice_needs_no_shape_while_its_copies_agree(style):
    wire, kind, delta = STYLES[style]
    without_lookalikes = mock.patch.object(Lookalike, "match_frame", return_value=None)
    with without_shapes(), without_lookalikes, counting_parsed_frames(wire.dialect) as parsed:
        run(wire.dialect, stream(wire, kind, delta))
    assert parsed.call_count < RUN
    odd = wire.frame(delta("HOLE", RUN)).replace(b"HOLE", b"a", 1).replace(b"HOLE", b"b")
    assert_paths_agree(wire.dialect, stream(wire, kind, delta, odd))


@pytest.mark.parametrize(
    ("wire", "field"), [(GEMINI, "usageMetadata"), (CHAT, "usage"), (CHAT, "search_results")]
)
def test_a_copy_of_the_text_that_the_reader_keeps_is_not_skipped(wire, field):
    def delta(text, number):
        kept = [{"text": text}] if field == "search_results" else {"text": text}
        return wire.delta("text", text) | {field: kept}

    frames = stream(wire, "text", delta)
    assert_paths_agree(wire.dialect, frames)
    general = run(wire.dialect, frames[:RUN], raw=True).decoder.partial
    assert run(wire.dialect, frames[:RUN]).decoder.partial.raw_usage == general.raw_usage


@each_style
def test_near_misses_in_the_framing(wire, kind, delta):
    frame = wire.frame(delta("x", RUN)).rstrip()
    endings = (b"", b"\n", b"\r", b"\n\r", b"\r\r", b"\n\n\n", b"\r\n\n", b" \n\n", b"}\n\n")
    odd_frames = [frame + ending for ending in endings]
    odd_frames += [start + frame + b"\n\n" for start in (b"\n", b"\r", b" ", b"event: error\n")]
    odd_frames += [frame[:-1] + gap + b"}\n\n" for gap in (b"\n", b"\r", b"\t", b"\n\n", b",")]
    for odd in odd_frames:
        assert_paths_agree(wire.dialect, stream(wire, kind, delta, odd))


@pytest.mark.parametrize("texts", [(",", ", ", "x"), (":", ": ", "x"), ("text", "type", "text")])
def test_a_text_that_is_also_spelt_elsewhere_in_the_frame(texts):
    for wire in (ANTHROPIC, CHAT, COHERE, INTERACTIONS):
        deltas = [wire.delta("text", text) for text in texts * 2]
        payloads = [*wire.opening(), *wire.begin("text"), *deltas, *wire.ending()]
        assert_paths_agree(wire.dialect, [*map(wire.frame, payloads)])


def test_the_frame_limit_strikes_a_lone_event_as_it_does_any_other():
    frames = stream(*STYLES["anthropic-text"], ANTHROPIC.delta("text", "x" * 400))
    longest = max(map(len, frames))
    for limit in range(longest - 4, longest + 1):
        assert_paths_agree("anthropic", frames, limits=Limits(max_frame_bytes=limit))


def test_a_later_stream_reuses_a_shape_with_its_own_ids_and_indexes():
    with without_stencils():
        run("anthropic", stream(*STYLES["anthropic-text"]))
    frames = [*map(ANTHROPIC.frame, ANTHROPIC.reply(("text", "abcdef"), ("text", "ghijkl")))]
    with without_stencils(), counting_parsed_frames("anthropic") as parsed:
        blocks = run("anthropic", frames).whole.blocks
    assert [block.text for block in blocks] == ["abcdef", "ghijkl"]
    assert parsed.call_count == len(frames) - 8  # all but the first two deltas of each block


@each_style
def test_near_misses_in_the_text(wire, kind, delta):
    frame = wire.frame(delta("HOLE", RUN))
    for spelling in SPELLINGS:
        for odd in {frame.replace(b'"HOLE"', spelling, count) for count in (1, 2)}:
            assert_paths_agree(wire.dialect, stream(wire, kind, delta, odd))


@each_style
def test_near_misses_in_every_other_value(wire, kind, delta):
    sample = delta("x", RUN)
    for position, (container, key) in enumerate(places(sample)):
        if isinstance(container[key], dict | list):
            continue
        for spelling in (b"1", b"01", b"true", b'"error"', b'"a","error":"x"', b'"\\"'):
            odd = copy.deepcopy(sample)
            container, key = list(places(odd))[position]
            container[key] = "HOLE"
            frame = wire.wrap(dumps(odd).replace(b'"HOLE"', spelling), sample)
            assert_paths_agree(wire.dialect, stream(wire, kind, delta, frame))


@pytest.mark.parametrize("style", ["chat-usage", "gemini-usage"])
@pytest.mark.parametrize(
    "spelling",
    [
        *(b"{}", b"null", b'{"a":"}"}', b'{"a":1},"error":{"code":500}', b'{"a":1}}', b'{"a":\r1}'),
        *(b'{"a":"\xff"}', b'{"a":"\\ud800"}', b'{"a":1e999}', b'{"a":[[[[[[[[0]]]]]]]]}'),
        b'{"completion_tokens":"1","thoughtsTokenCount":"1"}',
    ],
)
def test_near_misses_in_running_usage(style, spelling):
    wire, kind, delta = STYLES[style]
    odd = delta("x", RUN)
    odd[list(odd)[-1]] = "HOLE"
    frames = stream(wire, kind, delta, wire.frame(odd).replace(b'"HOLE"', spelling))
    assert_paths_agree(wire.dialect, frames, limits=Limits(max_depth=8))


@settings(max_examples=settings.default.max_examples // 3)
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(1, 80)), max_size=6), cut_points)
def test_runs_that_take_turns_and_differ_only_in_an_index(runs, points):
    numbers = [number for number, length in runs for _ in range(length)]
    choices = [CHAT.chunk({"content": f"{n}"}, index=number) for n, number in enumerate(numbers)]
    assert_paths_agree("openai-chat", [*map(CHAT.frame, choices)], points)
    for wire in (ANTHROPIC, RESPONSES):
        deltas = [wire.delta("text", f"{n}", number) for n, number in enumerate(numbers)]
        assert_paths_agree(wire.dialect, [*map(wire.frame, deltas)], points)


@each_style
def test_the_size_limit_strikes_at_the_same_delta(wire, kind, delta):
    frames = stream(wire, kind, delta, *(delta("x", n) for n in range(100)))
    for size in (2000, 4321, 7000):
        assert_paths_agree(wire.dialect, frames, limits=Limits(max_message_size=size))


@settings(max_examples=settings.default.max_examples * 3)
@given(st.sampled_from(list(STYLES)), st.data(), cut_points)
def test_any_damaged_frame_once_or_as_a_run_of_its_own(style, data, points):
    wire, kind, delta = STYLES[style]
    sample = delta("HOLE", RUN)
    frame = data.draw(damaged_json(sample).map(wire.frame) | damaged_bytes(wire.frame(sample)))
    texts = data.draw(st.sampled_from([["a"], ["m", "assistant", "r1", "a"] * 5]))
    odd = [frame.replace(b"HOLE", text.encode()) for text in texts]
    assert_paths_agree(wire.dialect, stream(wire, kind, delta, *odd), points)


def test_a_shape_learnt_while_another_field_happened_to_hold_the_same_text():
    def both(text, so_far):
        return CHAT.frame(CHAT.chunk({"content": text}, message={"content": so_far}))

    frames = [*[both("a", "a")] * RUN, both("b", "a"), both("a", "c")]
    assert run("openai-chat", frames).message.text == "a" * RUN + "ba"


@pytest.mark.parametrize("labels", [{"name": "f"}, {"id": "changed"}])
def test_fragments_whose_text_decides_which_call_they_belong_to(labels):
    pieces = ['{"a":"', *"x" * RUN, '"}', '{"b":2}']
    fragments = [CHAT.fragment(piece, index=0, **labels) for piece in pieces]
    first = CHAT.fragment("", "f", index=0, id="c")
    assert_paths_agree("openai-chat", [*map(CHAT.frame, [first, *fragments, *CHAT.ending()])])


def test_padding_before_the_last_brace_and_pings_do_not_end_a_run():
    frames = stream(*STYLES["anthropic-text"], *[ANTHROPIC.delta("text", "a"), b": ping\n\n"] * 50)
    padded = [frame.replace(b"}\n", b" " * (n % 7) + b"}\n") for n, frame in enumerate(frames)]
    with counting_parsed_frames("anthropic") as parsed:
        run("anthropic", padded)
    assert parsed.call_count < RUN
    assert_paths_agree("anthropic", padded)


@pytest.mark.parametrize("index", [1, 40])
def test_a_template_for_one_output_index_does_not_take_anothers_delta(index):
    def delta(piece, index, number):
        return RESPONSES.delta("text", piece, index) | {"sequence_number": number}

    run_of = [delta("a", index, number) for number in range(200)]
    payloads = [*RESPONSES.opening(), *run_of, delta("b", index + 1, 200), *RESPONSES.ending()]
    frames = [*map(RESPONSES.frame, payloads)]
    with counting_parsed_frames("openai-responses") as parsed:
        blocks = run("openai-responses", frames).whole.blocks
    assert [block.text for block in blocks] == ["a" * 200, "b"]
    assert parsed.call_count < 150


@each_style
def test_a_run_does_not_take_a_delta_of_another_style(wire, kind, delta):
    for other_wire, _, other in STYLES.values():
        if other_wire is wire:
            assert_paths_agree(
                wire.dialect, stream(wire, kind, delta, other("a", 1), other("b", 2))
            )


@pytest.mark.parametrize("dialect", ["openai-chat", "openai-responses", "anthropic", "cohere"])
def test_every_streamed_case(dialect):
    for case in cases(dialect):
        if case.about["stream"]:
            assert_paths_agree(dialect, by_event(case.body))
