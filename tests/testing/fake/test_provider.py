import concurrent.futures
import contextlib
import http.client
import itertools
import os
import socket
import threading
import time

import pytest

from tests.support.samples import DIALECTS, RICH, calls_of, decoded, send
from tokenwire import Message, Origin, Reasoning, ToolCall, assistant, encode
from tokenwire.testing import FakeProvider, NoResponse, Raw, Reply, ScriptError, Stall


def connect(fake):
    return http.client.HTTPConnection(fake.url.removeprefix("http://"), timeout=30)


def post(connection, body=b"{}"):
    connection.request("POST", "/any/path", body)
    return connection.getresponse()


def open_files():
    return set(os.listdir("/dev/fd"))


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_it_answers_streamed_or_not_as_asked(dialect, stream):
    with FakeProvider(dialect, ["Hello", RICH]) as fake:
        first, second = send(fake, stream), send(fake, stream)
    assert first.result().text == "Hello"
    assert (first.headers["content-type"] == "application/json") is not stream
    assert ("content-length" in first.headers) is not stream
    reply = second.result()
    assert (reply.text, reply.reasoning) == (RICH.text, RICH.reasoning)
    assert calls_of(reply) == calls_of(RICH)


def test_it_records_requests_and_keeps_their_keys_out_of_a_repr():
    with FakeProvider("anthropic", ["a"]) as fake:
        assert send(fake, model="other").result().model == "other"
    (request,) = fake.requests
    assert (request.method, request.path) == ("POST", "/v1/messages")
    assert request.json["model"] == "other"
    assert request.headers["x-api-key"] == "fake-api-key"
    assert "fake-api-key" not in repr(request)


def test_its_provider_takes_nothing_from_the_environment(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-from-the-environment")
    with FakeProvider("openai-chat", ["a"]) as fake:
        monkeypatch.setenv("OPENAI_BASE_URL", fake.url)
        send(fake, api_key=None)
    assert "authorization" not in fake.requests[0].headers


def test_connections_are_kept_alive():
    with FakeProvider("ollama", itertools.repeat("a")) as fake:
        one, other = connect(fake), connect(fake)
        for connection, body in (
            (one, b"{}"),
            (one, b'{"stream":false}'),
            (other, b""),
            (one, b""),
        ):
            assert decoded("ollama", post(connection, body).read()).text == "a"
        assert fake.open_connections == 2
        one.close()
        other.close()
    assert [request.connection for request in fake.requests] == [0, 0, 1, 0]


def test_a_chunked_request_is_read():
    with FakeProvider("ollama", ["a", "b"]) as fake:
        connection = connect(fake)
        for _ in range(2):
            post(connection, iter([b'{"a"', b": 1}"])).read()
        connection.close()
    assert [request.json for request in fake.requests] == [{"a": 1}] * 2


def exchange(fake, request):
    host, port = fake.url.removeprefix("http://").split(":")
    with socket.create_connection((host, int(port)), timeout=30) as connection:
        connection.sendall(request)
        return b"".join(iter(lambda: connection.recv(4096), b""))


@pytest.mark.parametrize("length", [b"-1", b"x", b"99999999999"])
def test_a_bad_length_is_refused_and_uses_no_reply(length):
    with FakeProvider("ollama", ["a"]) as fake:
        answer = exchange(fake, b"POST / HTTP/1.1\r\ncontent-length: %b\r\n\r\n" % length)
        assert answer.startswith(b"HTTP/1.1 400")
        assert send(fake).result().text == "a"


def test_requests_may_be_pipelined_and_need_no_host():
    first = b"POST /a HTTP/1.1\r\ncontent-length: 7\r\n\r\n\nhost:\n"
    last = b"POST /b HTTP/1.1\r\nHost: h\r\nconnection: close\r\n\r\n"
    with FakeProvider("ollama", ["a", Raw(b"", status=204), "c"]) as fake:
        assert exchange(fake, first + first + last).count(b"HTTP/1.1 20") == 3
    seen = [(request.path, request.headers.get("host"), request.body) for request in fake.requests]
    assert seen == [("/a", None, b"\nhost:\n")] * 2 + [("/b", "h", b"")]


def test_a_client_that_asks_before_it_sends_is_told_to_go_on():
    with FakeProvider("ollama", ["a"]) as fake, contextlib.closing(connect(fake)) as connection:
        connection.request("POST", "/", headers={"expect": "100-continue", "content-length": "2"})
        assert connection.sock.recv(4096).startswith(b"HTTP/1.1 100")
        connection.send(b"{}")
        assert decoded("ollama", connection.getresponse().read()).text == "a"


def test_damaged_chunks_are_refused():
    with FakeProvider("ollama") as fake:
        answer = exchange(fake, b"POST / HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\nzz\r\n")
    assert answer.startswith(b"HTTP/1.1 400") and not fake.requests


def test_an_old_client_gets_no_chunked_framing():
    with FakeProvider("ollama", [Raw([b"a", b"b"])]) as fake:
        assert exchange(fake, b"POST / HTTP/1.0\r\n\r\n").endswith(b"\r\n\r\nab")


def test_a_health_check_uses_no_reply():
    with FakeProvider("ollama", ["a"]) as fake:
        answer = exchange(fake, b"GET /api/tags HTTP/1.1\r\nconnection: close\r\n\r\n")
        assert answer.startswith(b"HTTP/1.1 404")
        assert send(fake).result().text == "a"


def test_raw_chunks_keep_their_boundaries_status_and_headers():
    headers = {"X-Request-Id": "r1", "Content-Length": "1"}
    with FakeProvider("ollama", [Raw([b"ab", (0.01, b"c")], status=418, headers=headers)]) as fake:
        answer = exchange(fake, b"POST / HTTP/1.1\r\nconnection: close\r\n\r\n")
    assert answer.startswith(b"HTTP/1.1 418") and b"\r\nx-request-id: r1\r\n" in answer
    assert b"content-length" not in answer
    assert answer.endswith(b"\r\n\r\n2\r\nab\r\n1\r\nc\r\n0\r\n\r\n")


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_bare_body_gets_its_content_type(dialect, stream):
    with FakeProvider(dialect, [encode(dialect, RICH, stream=stream), RICH]) as fake:
        raw, encoded = send(fake, not stream), send(fake, stream)
    assert raw.headers["content-type"] == encoded.headers["content-type"]


@pytest.mark.parametrize(
    "reply",
    [Reply("abc", delta_size=1, delay=0.03), Reply(wait=0.1), Raw([(0.06, b"a"), (0.06, b"b")])],
)
def test_waits_are_kept(reply):
    with FakeProvider("ollama", [reply]) as fake:
        start = time.monotonic()
        send(fake)
        assert time.monotonic() - start >= 0.1


def test_an_entry_may_be_a_function_and_more_may_be_added():
    with FakeProvider("ollama", lambda request: request.json["model"].upper()) as fake:
        assert send(fake).result().text == "FAKE-MODEL"
        fake.add("one entry")
        assert send(fake).result().text == "one entry"


def test_another_dialects_signature_is_left_out():
    message = Message(blocks=(Reasoning("hm", "c2ln"),), origin=Origin("bedrock"))
    with FakeProvider("anthropic", [message, assistant(*message.blocks)]) as fake:
        assert [send(fake).result().signatures for _ in range(2)] == [[], ["c2ln"]]


def test_clients_are_served_at_once_and_each_entry_once():
    together = threading.Barrier(8, timeout=30)

    def entry(number):
        return lambda request: (together.wait(), str(number))[1]

    fake = FakeProvider("ollama", [entry(number) for number in range(8)])
    with fake, concurrent.futures.ThreadPoolExecutor(8) as pool:
        texts = pool.map(lambda _: send(fake).result().text, range(8))
        assert sorted(texts) == list("01234567")


def test_a_script_that_runs_out_fails_the_client_and_the_test():
    with pytest.raises(ScriptError, match="ran out"), FakeProvider("anthropic", ["a"]) as fake:
        send(fake)
        error = send(fake).error
    assert "the script ran out" in str(error) and not error.retryable


def test_a_failed_script_does_not_hide_the_tests_own_error():
    with pytest.raises(KeyError) as caught, FakeProvider("anthropic") as fake:
        send(fake)
        raise KeyError
    assert "ran out" in caught.value.__notes__[0]


def test_an_entrys_exception_is_raised_in_the_test():
    with pytest.raises(ZeroDivisionError), FakeProvider("ollama", lambda request: 1 / 0) as fake:
        send(fake)


def test_mistakes_are_refused_at_once():
    with pytest.raises(ValueError, match="unknown dialect"):
        FakeProvider("openai")
    with pytest.raises(TypeError, match="not a dict"):
        FakeProvider("ollama", [{"content": "a"}])
    with pytest.raises(TypeError, match=r"write Stall\(\.\.\.\)"):
        FakeProvider("ollama", [Stall])
    with pytest.raises(TypeError, match="ToolCall is a block: put it in assistant"):
        FakeProvider("ollama", [ToolCall("c1", "now", {})])
    with pytest.raises(TypeError, match="not a fault"):
        Reply("a", Stall)
    with pytest.raises(ValueError, match="HTTP does not allow"):
        Reply("a", headers={"x": "1\r\nset-cookie: 2"})
    with pytest.raises(RuntimeError, match="not been started"):
        FakeProvider("ollama").provider()


def test_closing_ends_every_wait_and_leaks_nothing():
    threads, files = set(threading.enumerate()), open_files()
    arrived = threading.Event()
    too_big_to_send = Raw(bytes(32 << 20))
    script = ["a", Stall(), too_big_to_send, lambda request: arrived.set() or NoResponse(None)]
    with FakeProvider("ollama", script) as fake:
        *answered, unanswered = clients = [connect(fake) for _ in script]
        responses = [post(client) for client in answered]
        unanswered.request("POST", "/", b"{}")
        assert arrived.wait(30)
    assert set(threading.enumerate()) <= threads
    for opened in (*responses, *clients):
        opened.close()
    assert open_files() <= files
    fake.close()


def test_a_stall_ends_when_its_client_leaves():
    with FakeProvider("ollama", [Stall()]) as fake:
        connection = connect(fake)
        post(connection).close()
        connection.close()
        deadline = time.monotonic() + 30
        while fake.open_connections and time.monotonic() < deadline:
            time.sleep(0.005)
        assert fake.open_connections == 0


@pytest.mark.parametrize(
    ("dialect", "prefix"),
    [("anthropic", "msg_"), ("openai-chat", "chatcmpl-"), ("openai-responses", "resp_")],
)
def test_each_reply_has_an_id_from_its_place_unless_it_has_its_own(dialect, prefix):
    with FakeProvider(dialect, ["A", lambda _: "B", Message(id="mine"), "D"]) as fake:
        ids = [send(fake, stream).result().id for stream in (True, False, True, True)]
    assert ids == [f"{prefix}0", f"{prefix}1", "mine", f"{prefix}3"]
