"""Holds one response to the rules of its dialect."""

from typing import Any

from ..decoding.decoder import Decoder, Headers, lower_case
from ..dialects.dialect import Dialect, load
from ..dialects.reader import is_error
from ..dialects.registry import dialect_named
from ..dialects.rules.base import Rules, exact_json
from ..dialects.rules.departures import NOTHING, Departure, Departures
from ..framing.envelopes import AWS_CHUNKS, AWS_FRAMES, JSON_ARRAY, NDJSON, SSE, Envelope
from ..framing.splitter import as_bytes
from ..model.errors import EXCERPT_BYTES, ProviderError, StreamError
from ..model.events import Failed, Note
from .frames import Payload, envelope_of, payloads

_FORMS = {
    None: "one JSON document",
    SSE: "server-sent events",
    NDJSON: "lines of JSON",
    JSON_ARRAY: "a JSON array",
    AWS_FRAMES: "AWS event-stream frames",
    AWS_CHUNKS: "AWS event-stream frames",
}


def check_response(
    dialect: str,
    body: bytes,
    *,
    status: int = 200,
    headers: Headers | None = None,
    stream: bool | None = None,
) -> list[Departure]:
    """Return every way in which a response departs from its dialect, in shape, words or order.

    It does no I/O, and bad bytes never make it raise. A response conforms if no departure is a
    ``"fault"``, and an error can conform as well as a reply.

    Args:
        dialect: The dialect to hold the response to.
        body: The whole body, decompressed.
        status: The HTTP status.
        headers: The HTTP headers. A Content-Type is checked if there is one.
        stream: Whether the request asked for a stream. By default either form will do.

    Raises:
        ValueError: The dialect is unknown.

    **Every dialect** needs the right envelope and Content-Type, valid UTF-8 and JSON, no byte order
    mark, and a blank line after each event. Required fields must be there, and those that carry
    content, ids and counts must have the right types. An error must have the right shape. There
    must be a proper ending, with nothing after it. Calls have ids of their own, and their arguments
    are a JSON object unless the stop reason admits a cut. Each dialect adds rules of its own:

    - ``openai-chat``: There is one id throughout. Choices and calls are numbered from 0. A choice
      begins with a role and ends with a finish reason. A call's id, type and name come in its first
      fragment, and its id and name only there. Every event has data, so keep a connection alive
      with comments.
    - ``openai-responses``: An item or part is added before its deltas, and keeps its id. Done
      events equal the deltas, sequence numbers rise, and the last event holds every item as it was
      streamed. Every event has data.
    - ``anthropic``: Each event has its name. Blocks are numbered from 0, come one at a time, and
      get only their own kind of delta.
    - ``gemini``: Each candidate gets a finish reason, a call has a name, and there is no
      ``[DONE]``. Every line begins with ``data:`` and a space, since Google's Python client raises
      even on a comment.
    - ``ollama``: Times are RFC 3339, arguments are an object, and the last line is marked as done.
    - ``bedrock``: Checksums and headers are right. A union has one member, a call has its start,
      and ``metadata`` comes last.
    - ``cohere``: Content and calls start before their deltas. Calls are numbered from 0, and each
      is ended.
    - ``gemini-interactions``: Steps are numbered from 0, get only their own kind of delta, and are
      stopped before the interaction completes.

    Whatever the decoder would refuse or note is a fault as well. For a dialect that has no rules,
    such as one of your own, that is the whole check, and a warning says so.
    """
    facts = dialect_named(dialect)
    body = as_bytes(body)
    head = lower_case(headers)
    departures = Departures()
    rules_type = load(facts.conformance)
    if rules_type is None:
        departures.add("warning", f"the {dialect} dialect has no rules, so it was only decoded")
    elif 200 <= status < 300:
        _check_success(rules_type(departures), facts, body, head.get("content-type"), stream)
    else:
        departures.move_to(None, 0, body)
        error = _parsed(body, departures)
        # AWS gives errors its own shape, whichever dialect it is hosting.
        if error is not NOTHING and "x-amzn-errortype" not in head:
            rules_type(departures).error(error)
    found = departures.all()
    if not any(departure.severity == "fault" for departure in found):
        found += _ask_the_decoder(Decoder(dialect, status=status, retain=False), body)
    return found


def _check_success(
    rules: Rules, dialect: Dialect, body: bytes, content_type: str | None, stream: bool | None
) -> None:
    departures = rules.departures
    departures.move_to(None, 0, body)
    envelope = envelope_of(body, dialect)
    document = _parsed(body, departures) if envelope is None else {}
    if document is NOTHING:
        return
    # A saved error may have lost its status. A failed reply is no error: it has a reply's fields.
    is_failure = is_error(document) and not document.keys() & {"model", "finish_reason", "status"}
    is_one_line = envelope is None and dialect.envelopes[0] is NDJSON
    if stream is not False and (is_one_line or (is_failure and rules.takes_bare_errors)):
        content_type = None  # such a stream cannot be told from a document
    else:
        _check_form(envelope, dialect, stream, departures)
    expected_type = (AWS_FRAMES if envelope is AWS_CHUNKS else envelope or Envelope).content_type
    if content_type and not content_type.lower().startswith(expected_type):
        departures.fault("", f"the Content-Type {expected_type}", content_type)
    if envelope is not None:
        _check_stream(rules, body, envelope)
    elif is_failure:
        rules.error(document)
    else:
        rules.reply(document)


def _check_form(
    envelope: Envelope | None, dialect: Dialect, stream: bool | None, departures: Departures
) -> None:
    usual, *others = dialect.envelopes
    # The decoder takes SSE and lines for each other, for the sake of logs. No official client does.
    allowed: list[Envelope | None] = [usual, *(e for e in others if e not in (SSE, NDJSON))]
    if stream is None:
        allowed.append(None)
    elif not stream:
        allowed = [None]
    if envelope not in allowed:
        departures.add("fault", f"expected {_form(allowed[0])}, found {_form(envelope)}")


def _form(envelope: Envelope | None) -> str:
    return _FORMS.get(envelope, "the dialect's own frames")


def _check_stream(rules: Rules, body: bytes, envelope: Envelope) -> None:
    try:
        for payload in payloads(body, envelope, rules):
            _check_payload(rules, payload)
    except StreamError as error:
        rules.departures.move_to(None, error.offset, error.raw)
        rules.departures.add("fault", str(error))
        return
    if not rules.ended:
        rules.end()


def _check_payload(rules: Rules, payload: Payload) -> None:
    if payload.data.rstrip() == b"[DONE]":
        if not rules.ended:  # gateways send one after any dialect's ending
            rules.done_marker()
    elif rules.ended:
        rules.departures.add("fault", "expected the end of the body, found more events")
    elif payload.is_exception:
        rules.ended = True
        if payload.data:  # its text may be in a header instead
            _parsed(payload.data, rules.departures)
    else:
        event = _parsed(payload.data, rules.departures)
        if isinstance(event, dict):
            rules.event(event, payload.name)


def _parsed(data: bytes, departures: Departures) -> Any:
    """A JSON object. Anything else is reported, and gives `NOTHING`."""
    value = exact_json(data)
    if isinstance(value, dict):
        return value
    departures.fault("", "a valid JSON object", data.decode(errors="replace") or NOTHING)
    return NOTHING


def _ask_the_decoder(decoder: Decoder, body: bytes) -> list[Departure]:
    """Whatever the decoder refuses or has to tolerate is a fault, even if no rule names it."""
    verdict = [*decoder.feed(body), *decoder.finish()][-1]
    if isinstance(verdict, Failed):
        error = verdict.error
        if isinstance(error, ProviderError):
            return []
        return [Departure("fault", str(error), offset=error.offset, raw=error.raw)]
    # Chat's old `function_call` rightly has no id, and the rules ask every other call for one.
    return note_departures([note for note in decoder.notes if note.code != "missing_tool_id"], body)


def note_departures(notes: list[Note], body: bytes) -> list[Departure]:
    """A decoder's notes about a body, as faults."""
    return [
        Departure("fault", note.text, offset=note.offset, raw=body[note.offset :][:EXCERPT_BYTES])
        for note in notes
    ]
