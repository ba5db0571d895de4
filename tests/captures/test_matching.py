import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.capture_files import chat_body, har, har_entry, read
from tests.support.recorded import URL, recorded, request
from tokenwire import FormatError
from tokenwire.captures import UnmatchedRequest
from tokenwire.captures.matching import Matcher

KEY = "sk-7fQ2mZ9xKp4Lw8Rt3Vb6Nc1D"


def ask(text, **fields):
    return {"model": "m", "messages": [{"role": "user", "content": text}], **fields}


def refusal(matcher, sent):
    with pytest.raises(UnmatchedRequest) as caught:
        matcher.take(sent)
    return str(caught.value)


def test_each_request_gets_its_own_responses_in_their_order():
    calls = [(ask("A"), b"busy", 429), (ask("B"), b"b"), (ask("C"), b"c"), (ask("A"), b"a")]
    matcher = Matcher(recorded(*calls))
    bodies = [matcher.take(request(ask(text))).body for text in "CAAB"]
    assert bodies == [b"c", b"busy", b"a", b"b"]
    assert "the capture has 2 for it" in refusal(matcher, request(ask("A")))


def test_spelling_host_query_and_headers_do_not_count():
    matcher = Matcher(recorded((request(b'{"a": 1.0, "b": ["caf\\u00e9", 1e2]}'), b"yes")))
    url = "https://localhost:1/v1/chat/completions?api-version=2"
    sent = request('{"b":["café",100],"a":1}'.encode(), url, headers={"x-retry": "1"})
    assert matcher.take(sent).body == b"yes"


@pytest.mark.parametrize(
    ("sent", "field", "old", "new"),
    [
        (request({"a": True, "b": [1, 2]}), "a", "1", "True"),
        (request({"a": "1", "b": [1, 2]}), "a", "1", "'1'"),
        (request({"a": 1, "b": [2, 2]}), "b.0", "1", "2"),
        (request({"a": 1, "b": [1]}), "b.1", "2", "nothing"),
        (request({"a": 1, "b": [1, 2], "c": None}), "c", "nothing", "None"),
        (request({"a": 1, "b": [1, 2]}, method="PUT"), "the method", "'POST'", "'PUT'"),
        (request({"a": 1, "b": [1, 2]}, URL[:-12]), "the path", f"'{URL[18:]}'", "'/v1/chat'"),
    ],
)
def test_a_real_difference_is_refused_and_shown(sent, field, old, new):
    message = refusal(Matcher(recorded(({"a": 1, "b": [1, 2]}, b""))), sent)
    assert message.splitlines()[1:] == [
        f"  {field}",
        f"    recorded: {old}",
        f"    sent:     {new}",
    ]


def test_the_nearest_is_shown_at_the_place_where_a_long_text_differs():
    story = "Once upon a time. " * 500
    texts = ["Something else", f"{story}The cat sat down.{story}", f"{story}A dog ran."]
    matcher = Matcher(recorded(*((ask(text), b"") for text in texts)))
    message = refusal(matcher, request(ask(f"{story}The \x1b[2Jrat sat down.{story}")))
    assert "request 2" in message and "messages.0.content" in message
    assert "The cat sat" in message and r"The \x1b[2Jrat sat" in message
    assert len(message) < 700


@pytest.mark.parametrize(
    "ignore",
    [
        ["user", "messages.0.content"],
        ["user", "messages.*.content", "no.such.field", "model.0"],
        ["user", "messages.0"],
        ["user", re.compile(r"\d\d:\d\d")],
    ],
)
def test_what_is_ignored_may_differ_and_the_rest_may_not(ignore):
    matcher = Matcher(recorded((ask("It is 10:15", user="ann"), b"yes")), ignore=ignore)
    assert "  model\n" in refusal(matcher, request(ask("It is 23:59", model="other")))
    assert matcher.take(request(ask("It is 23:59"))).body == b"yes"


def test_a_wrong_ignore_is_named():
    with pytest.raises(TypeError, match="ignore takes"):
        Matcher([], ignore=[3])


def test_in_order_and_repeat():
    calls = [(ask("A"), b"a"), (ask("B"), b"b")]
    in_order = Matcher(recorded(*calls), in_order=True, repeat=True)
    assert [in_order.take(request(ask("Z"))).body for _ in range(3)] == [b"a", b"b", b"a"]
    repeating = Matcher(recorded(*calls), repeat=True)
    assert [repeating.take(request(ask("B"))).body for _ in range(2)] == [b"b", b"b"]


def test_what_a_file_did_not_save_is_not_compared():
    assert Matcher(read(chat_body("Hi"))).take(request(ask("Z"))).body == chat_body("Hi")
    without_body = Matcher(read(har(har_entry({"text": chat_body("Hi").decode()}, url=URL))))
    assert "the path" in refusal(without_body, request(ask("Z"), "http://127.0.0.1:9/v1/messages"))
    assert without_body.take(request(ask("Z"))).body == chat_body("Hi")


def test_a_request_with_a_credential_matches_under_another_and_shows_neither():
    def with_key(text, key):
        return request(ask(text, mcp_servers=[{"authorization_token": key}]))

    matcher = Matcher(recorded((with_key("A", KEY), b"a"), (with_key("B", KEY), b"b")))
    assert matcher.take(with_key("B", "a-dummy-token")).body == b"b"
    message = refusal(matcher, with_key("C", KEY))
    assert "messages.0.content" in message and KEY not in message


def test_the_callers_own_secrets_match_too():
    responses = recorded((ask("I am Ann Smithers"), b"yes"), secrets=["Ann Smithers"])
    matcher = Matcher(responses, secrets=["Bob Tester"])
    assert matcher.take(request(ask("I am Bob Tester"))).body == b"yes"


def test_asterisks_that_a_person_wrote_are_compared():
    assert "content" in refusal(Matcher(recorded((ask("**a**"), b""))), request(ask("*a*")))


@pytest.mark.parametrize(
    "body", [b"\xff\x00", b"[" * 100_000, b'{"a":"\\ud800"}', b"1e999"], ids=len
)
def test_a_body_that_cannot_be_parsed_is_compared_as_bytes(body):
    matcher = Matcher(recorded((request(body), b"yes")))
    assert "the body" in refusal(matcher, request(body + b"1"))
    assert matcher.take(request(body)).body == b"yes"


def test_an_upload_matches_under_a_new_boundary():
    def upload(boundary, data):
        return request(b"--%b\r\n\r\n%b\r\n--%b--\r\n" % (boundary, data, boundary))

    matcher = Matcher(recorded((upload(b"one", b"A"), b"a"), (upload(b"two", b"B"), b"b")))
    assert matcher.take(upload(b"three", b"B")).body == b"b"


def test_only_a_server_takes_another_base_path():
    sent = request(ask("A"), "http://127.0.0.1:9/chat/completions")
    assert "the path" in refusal(Matcher(recorded((ask("A"), b"a"))), sent)
    assert Matcher(recorded((ask("A"), b"a")), any_base=True).take(sent).body == b"a"


def test_threads_get_each_response_once():
    matcher = Matcher(recorded(*((ask(str(n % 10)), b"%d" % n) for n in range(500))))
    with ThreadPoolExecutor(8) as pool:
        got = list(
            pool.map(lambda n: int(matcher.take(request(ask(str(n % 10)))).body), range(500))
        )
    assert [n % 10 for n in got] == [n % 10 for n in range(500)]
    assert sorted(got) == list(range(500))


@pytest.mark.parametrize("uri", ["", "**REDACTED**"])
@pytest.mark.parametrize("any_base", [False, True])
def test_a_cassette_with_no_urls_is_matched_on_the_body(uri, any_base):
    sent = [{"method": "POST", "uri": uri, "body": json.dumps(ask(text))} for text in "AB"]
    got = [{"status": {"code": 200}, "body": {"string": chat_body(t).decode()}} for t in "ab"]
    cassette = f"requests: {json.dumps(sent)}\nresponses: {json.dumps(got)}"
    matcher = Matcher(read(cassette.encode()), any_base=any_base)
    assert matcher.take(request(ask("B"), "http://127.0.0.1/own?v=1")).body == chat_body("b")
    message = refusal(matcher, request(ask("C")))
    assert "messages.0.content" in message and "the path" not in message
    assert matcher.take(request(ask("A"))).body == chat_body("a")


@pytest.mark.parametrize("path", ["/v1/chat/completions", "/a/gateway"])
def test_a_curl_log_answers_any_body_at_its_path(path):
    log = f"> POST {path} HTTP/1.1\r\n> Host: a\r\n>\r\n< HTTP/1.1 200 OK\r\n<\r\n".encode()
    matcher = Matcher(read(log + chat_body("a")))
    assert "the path" in refusal(matcher, request(ask("A"), "http://127.0.0.1/other"))
    assert matcher.take(request(ask("A"), f"http://127.0.0.1{path}")).body == chat_body("a")


def test_requests_that_differ_in_the_size_of_a_credential_keep_their_own_answers():
    short, long = ask("A", password="tide"), ask("A", password="high tide")
    matcher = Matcher(recorded((short, b"short"), (long, b"long")))
    assert [matcher.take(request(each)).body for each in (short, long)] == [b"short", b"long"]


def test_a_body_that_was_not_saved_is_refused_each_time():
    matcher = Matcher(read(har(har_entry(None))), in_order=True)
    for _ in range(2):
        with pytest.raises(FormatError, match="response 1 cannot be replayed"):
            matcher.take(request({}))
