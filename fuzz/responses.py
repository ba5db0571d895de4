"""Invariants of decoding and translating a response."""

import json

from tokenwire import (
    Decoder,
    Done,
    Failed,
    LimitError,
    Limits,
    RawFrame,
    StopReason,
    Translator,
    dialect_names,
    to_json,
)

from .splits import by_frame, chance, scattered

DIALECTS = dialect_names()
_STATUSES = (*[200] * 15, 429)
_TIGHT = Limits(max_frame_bytes=400, max_message_size=2000, max_blocks=4, max_depth=6)


def _decode(dialect, chunks, cause=None, **options):
    decoder = Decoder(dialect, **options)
    events = [event for chunk in chunks for event in decoder.feed(chunk)]
    return events + decoder.finish(cause), decoder.partial


def _first_difference(one, other):
    return next((pair for pair in zip(one, other, strict=False) if pair[0] != pair[1]), None)


def check_dialect(dialect, data):
    """Nothing is raised, and there is one verdict, which comes last.

    The events are the same whole, split and frame by frame, and the same as with `raw=True`, which
    takes no fast path. The message can be stored as UTF-8.
    """
    rng = chance(data)
    options = {
        "status": rng.choice(_STATUSES),
        "limits": _TIGHT if rng.random() < 0.1 else Limits(),
        "retain": rng.random() < 0.9,
        "partial_arguments": rng.random() < 0.1,
        "cause": ConnectionResetError() if rng.random() < 0.1 else None,
    }
    slow, message = _decode(dialect, [data], raw=True, **options)
    slow = [event for event in slow if not isinstance(event, RawFrame)]
    for chunks in ([data], scattered(data, rng), by_frame(data)):
        events, _ = _decode(dialect, chunks, **options)
        assert events == slow, (options, _first_difference(events, slow))
    verdicts = [event for event in slow if isinstance(event, Done | Failed)]
    assert verdicts == slow[-1:] != []
    assert message.complete == isinstance(slow[-1], Done)
    assert all(call.name and isinstance(call.arguments, dict) for call in message.tool_calls)
    json.dumps(to_json(message), ensure_ascii=False, allow_nan=False).encode()


def _translate(source, target, chunks, **options):
    translator = Translator(source, target, **options)
    return translator, b"".join(map(translator.feed, chunks)) + translator.finish()


def _calls(message):
    return [(call.name, call.arguments) for call in message.tool_calls]


def check_translator(data):
    """Nothing is raised, and any split gives the same bytes.

    The target fails if the source did. Otherwise it has the same text, no call that was not whole
    in the source, and a good ending only if the source had one. The first two bytes of the input
    choose the source, the target and whether to stream.
    """
    if len(data) < 2:
        return
    source, target = (DIALECTS[number % len(DIALECTS)] for number in data[:2])
    stream, body, rng = data[1] < 192, data[2:], chance(data)
    options = {"stream": stream, "status": rng.choice(_STATUSES)}
    translator, written = _translate(source, target, [body], **options)
    assert _translate(source, target, scattered(body, rng), **options)[1] == written
    sent = translator.decoder.partial
    events, got = _decode(target, [written], status=translator.status, headers=translator.headers)
    assert translator.done and (sent.complete or translator.error is not None)
    if translator.error is not None:
        assert not got.complete, written
        return
    if not got.complete:  # the target's envelope can take deep arguments past the limit
        assert isinstance(events[-1].error, LimitError), (events[-1], written)
        return
    assert sorted(got.text + got.refusal) == sorted(sent.text + sent.refusal), written
    assert sorted(got.reasoning) == sorted(sent.reasoning), written
    assert all(call in _calls(sent) for call in _calls(got)), written
    if sent.ended_well and not sent.broken_tool_calls:
        assert len(got.tool_calls) == len(sent.tool_calls), written
        # Responses has one word for both good endings, and beside a refusal it means refusal.
        assert got.ended_well or (target == "openai-responses" and got.refusal), written
    elif sent.stop_reason not in (None, StopReason.STOP, StopReason.TOOL_CALLS):
        assert not got.ended_well, written
