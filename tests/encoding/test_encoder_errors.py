import pytest

from tests.support.translating import DIALECTS, encoded
from tokenwire import (
    DeadlineError,
    ErrorKind,
    Failed,
    LimitError,
    MalformedError,
    ProviderError,
    TextDelta,
    TransportError,
    TruncatedError,
)

pytestmark = pytest.mark.parametrize("dialect", DIALECTS)


def failure(kind, status=200, **fields):
    return Failed(ProviderError("ours", kind=kind, status=status, detail="their words", **fields))


def kind_in(dialect, kind, mid_stream):
    """The losses that `Encoder`'s docstring lists."""
    unsaid = (ErrorKind.INVALID_REQUEST, ErrorKind.NOT_FOUND, ErrorKind.CONTENT_FILTER)
    if dialect in ("ollama", "cohere") and mid_stream and kind in unsaid:
        return ErrorKind.SERVER
    if kind is ErrorKind.CONTENT_FILTER and not dialect.startswith(("openai", "gemini-")):
        return ErrorKind.INVALID_REQUEST
    return kind


@pytest.mark.parametrize("kind", ErrorKind)
def test_an_error_in_mid_stream_keeps_its_kind_words_and_delay(dialect, kind):
    written = encoded(dialect, [TextDelta(0, "a"), failure(kind, retry_after=1.5)])
    error = written.read().error
    assert written.by.status == 200 and error.partial.text == "a"
    assert (error.kind, error.retry_after) == (kind_in(dialect, kind, True), 1.5)
    assert error.detail.endswith("their words")


@pytest.mark.parametrize("kind", ErrorKind)
def test_an_unstreamed_error_gets_a_status(dialect, kind):
    sent = failure(kind, retry_after=1.5)
    written = encoded(dialect, [TextDelta(0, "a"), sent], stream=False)
    error = written.read().error
    assert written.by.status >= 400 and written.by.error is sent.error
    assert (error.kind, error.retry_after) == (kind_in(dialect, kind, False), 1.5)
    assert error.retryable == sent.error.retryable
    assert written.by.headers["retry-after"] == "2"


@pytest.mark.parametrize(
    ("kind", "given", "passed_on"),
    [
        (ErrorKind.RATE_LIMITED, 429, {429}),
        (ErrorKind.OVERLOADED, 529, {503, 529}),
        (ErrorKind.SERVER, 504, {504}),
        (ErrorKind.SERVER, 400, {500}),
        (ErrorKind.INVALID_REQUEST, 413, {413}),
        (ErrorKind.CONTEXT_OVERFLOW, 500, {400}),
        (ErrorKind.AUTH, 403, {403}),
        (ErrorKind.AUTH, 400, {401, 403}),
        (ErrorKind.AUTH, 407, {401, 403}),
    ],
)
def test_a_failed_status_is_passed_on_even_to_a_stream(dialect, kind, given, passed_on):
    written = encoded(dialect, [failure(kind, given)])
    assert written.by.status in passed_on
    assert written.by.headers["content-type"] == "application/json"
    assert written.read().error.kind is kind


def test_a_redirect_is_neither_passed_on_nor_retried(dialect):
    written = encoded(dialect, [failure(ErrorKind.INVALID_REQUEST, 307)])
    assert written.by.status == 502 and not written.read().error.retryable


def test_the_status_is_final_once_bytes_are_out(dialect):
    written = encoded(dialect, [TextDelta(0, "a"), failure(ErrorKind.RATE_LIMITED, 429)])
    assert written.by.status == 200 and written.read().error.kind is ErrorKind.RATE_LIMITED


def test_the_providers_advice_on_retrying_is_kept(dialect):
    written = encoded(dialect, [failure(ErrorKind.SERVER, 500, should_retry=False)])
    assert not written.read().error.retryable


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (TruncatedError("why"), 502),
        (MalformedError("why"), 502),
        (LimitError("why"), 502),
        (TransportError("why"), 502),
        (DeadlineError("why"), 504),
    ],
)
def test_our_own_errors_are_the_servers(dialect, error, status):
    unstreamed, streamed = (encoded(dialect, [Failed(error)], stream) for stream in (False, True))
    assert (unstreamed.by.status, streamed.by.status) == (status, 200)
    assert unstreamed.read().error.retryable == error.retryable
    for reported in (unstreamed.read().error, streamed.read().error):
        assert (reported.kind, reported.detail) == (ErrorKind.SERVER, "why")
