import pytest

from tests.support.capture_files import bytewise, read, verdict
from tokenwire import ProviderError
from tokenwire.captures import UnknownFormat

LOGS = [
    b'{"level":"info","message":"started"}\n{"level":"info","message":"stopped"}\n',
    b'{"level":"error","error":"timeout","reply":{"choices":[]}}\n',
    b'[\n  {\n    "created_at": "2030-01-01",\n    "message": "Fix a typo"\n  }\n]',
    b'{"message":"Too many requests"}',
]


@pytest.mark.parametrize("opener", [bytes, bytewise])
@pytest.mark.parametrize("log", LOGS, ids=range(len(LOGS)))
def test_json_with_a_message_is_no_provider_s_error(log, opener):
    with pytest.raises(UnknownFormat, match="not a model's response"):
        read(opener(log))


def test_a_status_says_that_it_is_one():
    assert verdict(read(LOGS[-1], status=429)[0]).error.kind == "rate_limited"


@pytest.mark.parametrize(
    "body",
    [b'{"error":{"message":"no"}}', b'[{"error":"no"}]', b'{"object":"error","message":"no"}'],
)
def test_an_error_that_says_so_needs_no_status(body):
    assert type(verdict(read(body)[0]).error) is ProviderError


def test_a_reply_in_a_wrapper_with_a_message():
    reply = b'{"choices":[{"message":{"content":"Hi"},"finish_reason":"stop"}]}'
    assert verdict(read(b'{"code":0,"message":"ok","data":%b}' % reply)[0]).message.text == "Hi"
