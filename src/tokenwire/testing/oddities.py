"""The liberties that real vendors and proxies take with a stream, none of which alter its value.

A stream from our own encoder is taken out of its envelope, changed, and spelled again. The changes
to its JSON are the dialect's own, and come from its `Samples`. The ways to spell it, such as
`crlf`, follow from its envelope, and are all here.
"""

import json
from collections.abc import Collection

from ..dialects.dialect import load
from ..dialects.registry import dialect_named
from ..dialects.samples import Oddity, Samples, Wire
from ..framing.envelopes import AWS_CHUNKS, AWS_FRAMES, JSON_ARRAY, NDJSON, SSE, Envelope
from ..framing.eventstream import EventStreamDecoder
from ..framing.splitter import BOM
from ..framing.sse import ServerSentEvent, SSEDecoder


def samples_of(dialect: str) -> Samples:
    """A dialect's samples. One that gives none is only trusted with text."""
    return load(dialect_named(dialect).samples) or Samples(blocks=("text",))


def _groups(dialect: str) -> list[tuple[Oddity, ...]]:
    """The dialect's own oddities. No server shows two of one group."""
    return [each if isinstance(each, tuple) else (each,) for each in samples_of(dialect).oddities]


def _changes(dialect: str) -> dict[str, Oddity]:
    return {change.__name__: change for group in _groups(dialect) for change in group}


def oddity_names(dialect: str) -> list[str]:
    """Return the oddities that a dialect's streams may show, in the order that they are applied.

    Oddities are the liberties that servers, proxies and the SSE standard take or allow. None of
    them changes what a stream means. Across all dialects they are:

    - JSON: ``ascii_escapes``, ``spaced_json``, ``padding``, ``null_fields``, ``split_surrogates``.
    - Framing: ``crlf``, ``bare_cr``, ``bom``, ``comments``, ``no_space_after_colon``,
      ``no_event_names``, ``multiline_data``, ``no_final_blank_line``, ``json_array``,
      ``aws_chunks``.
    - Extra frames: ``pings``, ``unknown_event``, ``filter_chunk``, ``done_marker``.
    - Calls: ``empty_arguments``, ``repeated_call_ids``, ``interleaved_calls``, ``no_call_index``,
      ``call_index_always_zero``, ``call_index_from_one``, ``stop_with_calls``.
    - Reasoning: ``reasoning_field``, ``mirrored_reasoning``, ``one_content_index``.
    - Endings: ``content_with_ending``, ``empty_finish_reason``, ``no_done_marker``, ``no_deltas``,
      ``empty_snapshot``.
    - Usage: ``usage_with_ending``, ``usage_on_every_chunk``, ``input_usage_only_at_start``.

    A registered dialect with no ``samples`` has only ``padding``, and the ways that its envelope
    can be spelled.
    """
    envelopes, samples = dialect_named(dialect).envelopes, samples_of(dialect)
    if envelopes[0] not in (SSE, NDJSON, AWS_FRAMES):
        return []  # there is no telling how to take it apart
    is_sse, is_text = envelopes[0] is SSE, envelopes[0] is not AWS_FRAMES
    spellings = {
        "crlf": is_text,
        "ascii_escapes": True,
        "spaced_json": True,
        "no_space_after_colon": is_sse,
        "comments": is_sse and samples.takes_comments,
        "no_event_names": is_sse and samples.names_events,
        "no_final_blank_line": is_text,
        "multiline_data": is_sse,
        "bare_cr": is_sse,
        "bom": is_sse,
        "json_array": JSON_ARRAY in envelopes,
        "aws_chunks": AWS_CHUNKS in envelopes,
    }
    return [*(name for name in spellings if spellings[name]), *_changes(dialect), "padding"]


def compatible(dialect: str, names: Collection[str]) -> tuple[str, ...]:
    """The names in the order they are applied, with only the first of each group."""
    leaders = {each.__name__: group[0].__name__ for group in _groups(dialect) for each in group}
    leaders["bare_cr"] = "crlf"
    chosen: dict[str, str] = {}
    for name in oddity_names(dialect):
        if name in names:
            chosen.setdefault(leaders.get(name, name), name)
    return tuple(chosen.values())


def with_oddities(dialect: str, body: bytes, names: Collection[str]) -> bytes:
    """A stream from our own encoder, as a server with these oddities would send it."""
    if not names:
        return body
    envelope = dialect_named(dialect).envelopes[0]
    payloads = _payloads(envelope, body)
    originals = [(event, json.loads(text)) for event, text in payloads if text != b"[DONE]"]
    wire = Wire([frame for _, frame in originals], done_marker=len(originals) < len(payloads))
    for change in filter(None, map(_changes(dialect).get, names)):
        change(wire)
    # A frame keeps its event's name wherever it has moved. A new one is named by its type.
    events = {id(frame): event for event, frame in originals}
    payloads = []
    for place, frame in enumerate(wire.frames):
        if "padding" in names:
            frame[samples_of(dialect).padding_key] = "abcdefgh"[: place % 8]
        payloads.append((events.get(id(frame), str(frame.get("type", ""))), _json(frame, names)))
    if "aws_chunks" in names:
        envelope = AWS_CHUNKS
    elif wire.done_marker and "json_array" not in names:
        payloads.append(("", b"[DONE]"))
    return _spell(envelope, payloads, names)


def _payloads(envelope: Envelope, body: bytes) -> list[tuple[str, bytes]]:
    """Each frame's event name, which may be empty, and its payload."""
    if envelope is AWS_FRAMES:
        frames = EventStreamDecoder().feed(body)
        return [(str(frame.headers[":event-type"]), frame.payload) for frame in frames]
    if envelope is NDJSON:
        return [("", line) for line in body.splitlines()]
    events = [event for event in SSEDecoder().feed(body) if isinstance(event, ServerSentEvent)]
    # "message" is what the standard calls an event with no name.
    return [("" if e.event == "message" else e.event, e.data.encode()) for e in events]


def _json(frame: object, style: Collection[str]) -> bytes:
    return json.dumps(
        frame,
        ensure_ascii="ascii_escapes" in style,
        separators=(", ", ": ") if "spaced_json" in style else (",", ":"),
        indent=1 if "multiline_data" in style or "json_array" in style else None,
    ).encode(errors="backslashreplace")  # half a surrogate pair becomes its JSON escape


def _spell(envelope: Envelope, payloads: list[tuple[str, bytes]], style: Collection[str]) -> bytes:
    if envelope in (AWS_FRAMES, AWS_CHUNKS):
        return b"".join(envelope.frame(text, name) for name, text in payloads)
    if "json_array" in style:
        return b"[" + b"\n,\r\n".join(text for _, text in payloads) + b"\n]"
    end = b"\n"
    if "crlf" in style:
        end = b"\r\n"
    elif "bare_cr" in style:
        end = b"\r"
    last = b"" if "no_final_blank_line" in style else end
    if envelope is NDJSON:
        return end.join(text for _, text in payloads) + last
    colon = b":" if "no_space_after_colon" in style else b": "
    events = []
    for name, text in payloads:
        if "comments" in style:
            events.append(b": PROCESSING" + end)
        lines = [b"data" + colon + line for line in text.splitlines()]
        if name and "no_event_names" not in style:
            lines.insert(0, b"event" + colon + name.encode())
        events.append(end.join(lines) + end)
    return (BOM if "bom" in style else b"") + end.join(events) + last
