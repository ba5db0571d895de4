import http.client
import time

import pytest

from tests.support.samples import DIALECTS, RICH, decoded, opened, send
from tokenwire import ErrorKind, Failed, MalformedError, ProviderError, TruncatedError, assistant
from tokenwire.testing import (
    Corrupt,
    Cut,
    ErrorEvent,
    ErrorStatus,
    FakeProvider,
    KeepAlives,
    NoResponse,
    Raw,
    Reply,
    Stall,
    response_for,
)
from tokenwire.testing.fake.replies import with_own_id

each_dialect = pytest.mark.parametrize("dialect", DIALECTS)
streamed_or_not = pytest.mark.parametrize("stream", [True, False])


def play(dialect, fault, stream=True, message=RICH):
    with FakeProvider(dialect, [Reply(message, fault)]) as fake:
        return send(fake, stream)


def body_with(dialect, fault):
    return first_response(dialect, fault).body


def first_response(dialect, fault=None):
    return response_for(dialect, with_own_id(dialect, Reply(RICH, fault), 0), model="fake-model")


@each_dialect
@streamed_or_not
@pytest.mark.parametrize("message", [RICH, assistant("Hi"), assistant()])
def test_a_cut_with_no_place_is_always_before_the_proof(dialect, stream, message):
    assert isinstance(play(dialect, Cut(), stream, message).error, TruncatedError)


@pytest.mark.parametrize(
    ("how", "cause"),
    [("end", type(None)), ("close", http.client.IncompleteRead), ("reset", ConnectionResetError)],
)
def test_how_a_cut_ends(how, cause):
    received = play("anthropic", Cut(byte=300, how=how))
    assert type(received.cause) is cause
    assert received.body == body_with("anthropic", None)[:300]


@each_dialect
def test_places_by_byte_and_by_event(dialect):
    frames = first_response(dialect).steps
    whole = b"".join(frames)
    for place in (0, 1, 3, -1, -2, 10**6, -(10**6)):
        assert body_with(dialect, Cut(event=place)) == b"".join(frames[:place])
        assert body_with(dialect, Cut(byte=place)) == whole[:place]


def test_an_event_is_a_frame_whatever_the_chunks():
    body = body_with("ollama", None)
    raw = Raw([body[:5], body[5:]])
    lines = body.splitlines(keepends=True)
    assert response_for("ollama", Reply(raw, Cut(event=2))).body == lines[0] + lines[1]


def test_a_stall_sends_its_start_and_then_nothing():
    fake = FakeProvider("anthropic", [Reply(RICH, Stall(event=2))])
    start = body_with("anthropic", Cut(event=2))
    with fake, opened(fake) as (connection, response):
        assert response.read(len(start)) == start
        connection.sock.settimeout(0.1)
        with pytest.raises(TimeoutError):
            response.read1()


@each_dialect
@streamed_or_not
@pytest.mark.parametrize("fault", [Stall(0.02), KeepAlives(0.02, every=0.005)])
def test_a_pause_that_ends_leaves_the_reply_whole(dialect, stream, fault):
    start = time.monotonic()
    received = play(dialect, fault, stream)
    assert time.monotonic() - start >= 0.02
    assert received.result() == play(dialect, None, stream).result()


@each_dialect
def test_keep_alives_go_on_and_bring_no_content(dialect):
    fake = FakeProvider(dialect, [Reply(RICH, KeepAlives(event=2, every=0.001))])
    start = body_with(dialect, Cut(event=2))
    with fake, opened(fake) as (_, response):
        assert response.read(len(start)) == start
        pings = [response.read1() for _ in range(20)]
    assert all(pings)
    partials = []
    for body in (start, start + b"".join(pings)):
        with pytest.raises(TruncatedError) as caught:
            decoded(dialect, body)
        partials.append(caught.value.partial)
    assert partials[0] == partials[1]


@each_dialect
def test_corrupting_any_event_makes_that_frame_malformed(dialect):
    for place in range(len(response_for(dialect, RICH).steps)):
        with pytest.raises(MalformedError) as caught:
            decoded(dialect, body_with(dialect, Corrupt(event=place)))
        assert caught.value.offset == len(body_with(dialect, Cut(event=place)))


def test_corrupt_overwrites_bytes_across_chunks():
    reply = Reply(Raw([b"abc", b"def"]), Corrupt(byte=2, data=b"XY"))
    assert response_for("ollama", reply).steps == (b"abX", b"Yef")


@each_dialect
@streamed_or_not
@pytest.mark.parametrize("kind", [ErrorKind.OVERLOADED, ErrorKind.RATE_LIMITED])
def test_an_error_event_ends_a_200(dialect, stream, kind):
    received = play(dialect, ErrorEvent(kind), stream)
    assert (received.status, received.cause) == (200, None)
    assert isinstance(received.error, ProviderError) and received.error.kind is kind
    assert received.error.partial.reasoning == (RICH.reasoning if stream else "")


@each_dialect
@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        (ErrorStatus(429, retry_after=1.5), "rate_limited"),
        (ErrorStatus(402), "quota_exhausted"),
        (ErrorStatus(400, kind="context_overflow"), "context_overflow"),
        (ErrorStatus(401, message="who are you"), "auth"),
        (ErrorStatus(502), "server"),
        (ErrorStatus(529), "overloaded"),
    ],
)
def test_an_error_status(dialect, fault, kind):
    (failed,) = play(dialect, fault).events
    assert isinstance(failed, Failed)
    error = failed.error
    assert (error.status, error.kind, error.retry_after) == (fault.status, kind, fault.retry_after)
    assert (fault.message or "") in error.detail


def test_retry_after_is_sent_in_whole_seconds_too():
    assert play("anthropic", ErrorStatus(429, retry_after=1.5)).headers["retry-after"] == "2"


def test_no_response():
    with pytest.raises(http.client.RemoteDisconnected):
        play("ollama", NoResponse())


@pytest.mark.parametrize(
    "make",
    [
        lambda: Cut(byte=1, event=1),
        lambda: Cut(how="soon"),
        lambda: Stall(-1),
        lambda: KeepAlives(every=0),
        lambda: Corrupt(data=b""),
        lambda: ErrorEvent("tired"),
        lambda: ErrorStatus(200),
    ],
)
def test_a_fault_that_makes_no_sense_is_refused(make):
    with pytest.raises(ValueError):
        make()
