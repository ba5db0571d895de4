import base64
import json

import attrs
import pytest
from hypothesis import given, strategies as st

from tests.support.decoding import run
from tests.support.json_values import values as json_values
from tokenwire import (
    Close,
    ErrorKind,
    Message,
    Reasoning,
    ReasoningStore,
    Relay,
    Request,
    RequestError,
    Router,
    Send,
    SSEDecoder,
    Text,
    Tool,
    ToolCall,
    TruncatedError,
    Usage,
    Wait,
    encode,
    parse_request,
    provider,
    tool_result,
    user,
)
from tokenwire.testing import Cut, ErrorEvent, ErrorStatus, Raw, Reply, response_for
from tokenwire.testing.layout import Layout

KEY = "sk-upstream-0123456789abcdef"
URL = "http://127.0.0.1:9"
HI = Request(model="m", messages=[user("Hi")], tools=[Tool("f")])
CALL = ToolCall("call_0", "f", {"a": 1})
HELLO = Message(blocks=(Text("Hello there, my friend"),), usage=Usage(12, 5))


def upstream(name, **options):
    return provider(name, base_url=URL, api_key=KEY, env={}, **{"model": "up", **options})


@attrs.define
class Exchange:
    relay: Relay
    sent: list
    """The bodies that went upstream."""
    body: bytes

    def read(self):
        return run(
            self.relay.dialect, self.body, status=self.relay.status, headers=self.relay.headers
        )


def exchange(target, dialect, *script, request=HI, stream=True, body=None, key="k", **options):
    """Drive a relay as a client of `dialect` would, against an upstream that plays a script."""
    http = provider(dialect, base_url=URL, api_key=key, env={}).build(request, stream=stream)
    body = http.body if body is None else json.dumps(body).encode()
    relay = Relay(target, "POST", http.url.removeprefix(URL), http.headers, body, **options)
    done, script, now = Exchange(relay, [], relay.answer), list(script), 0.0
    while not relay.done:
        call = relay.call
        action = call.next_action(now)
        if isinstance(action, Wait):
            now = action.until
        elif not isinstance(action, Close):
            assert isinstance(action, Send)
            done.sent.append(json.loads(action.request.body))
            spoken = relay.provider.dialect
            response = response_for(spoken, script.pop(0), stream=stream, model="up")
            call.response(response.status, response.headers, now)
            for step in response.steps:
                if isinstance(step, bytes):
                    done.body += relay.write(call.data(step, now), now)
                else:
                    now += step.seconds
            if call.reading:
                done.body += relay.write(call.eof(now), now)
    return done


@pytest.mark.parametrize("dialect", ["anthropic", "openai-chat"])
def test_failures_before_any_content_are_retried_unseen(dialect):
    script = [
        ErrorStatus(503),
        Reply(HELLO, Cut(event=1)),
        Reply(HELLO, ErrorEvent(event=1)),
        HELLO,
    ]
    done = exchange(upstream("anthropic"), dialect, *script)
    assert done.body == exchange(upstream("anthropic"), dialect, HELLO).body
    assert (done.relay.status, done.relay.error, done.relay.call.attempts) == (200, None, 4)
    assert done.relay.usage == Usage(36, 5)  # two failed attempts had reported their input


@pytest.mark.parametrize("dialect", ["anthropic", "openai-chat"])
def test_the_status_is_held_until_it_is_known(dialect):
    failing = Reply(HELLO, ErrorEvent(ErrorKind.CONTEXT_OVERFLOW, event=1))
    done = exchange(upstream("anthropic"), dialect, failing)
    assert (done.relay.status, done.read().error.kind) == (400, ErrorKind.CONTEXT_OVERFLOW)


@pytest.mark.parametrize("dialect", ["anthropic", "openai-chat"])
def test_nothing_is_retried_once_bytes_are_out(dialect):
    done = exchange(upstream("anthropic"), dialect, Reply(HELLO, Cut(event=3)))
    assert (done.relay.status, type(done.relay.error)) == (200, TruncatedError)
    assert done.read().error.partial.text == "Hello th"


def test_an_unstreamed_reply_is_retried_even_after_content():
    done = exchange(upstream("ollama"), "anthropic", Reply(HELLO, Cut()), HELLO, stream=False)
    assert done.read().whole.text == HELLO.text


def test_a_long_wait_begins_the_response_and_ends_retries():
    start = Layout("anthropic", encode("anthropic", HELLO)).frames()[0]
    slow = Raw([start, (11, b'event: ping\ndata: {"type":"ping"}\n\n')])
    done = exchange(upstream("anthropic"), "openai-chat", slow)
    assert done.relay.status == 200 and b": keep-alive" in done.body and done.read().error


@pytest.mark.parametrize("status", [400, 401])
@pytest.mark.parametrize("dialect", ["anthropic", "openai-chat"])
def test_the_upstreams_key_never_reaches_the_client(dialect, status):
    done = exchange(upstream("anthropic"), dialect, ErrorStatus(status, message=f"Bad: {KEY}"))
    assert done.relay.status == status and KEY[:12] not in f"{done.body}{done.relay.error}"


def test_the_clients_key_never_reaches_the_upstream():
    headers = {"x-api-key": "client-key", "anthropic-beta": "b1", "cookie": "c"}
    body = b'{"model":"m","max_tokens":9,"messages":[{"role":"user","content":"Hi"}]}'
    sent = Relay(
        upstream("anthropic"), "POST", "/v1/messages?beta=true", headers, body
    ).call.prepare()
    assert (sent.headers["x-api-key"], sent.headers["anthropic-beta"]) == (KEY, "b1")
    assert "cookie" not in sent.headers


def test_what_the_upstream_cannot_take_is_reported():
    request = attrs.evolve(HI, seed=7, extra_body={"logit_bias": {"1": 2}})
    done = exchange(upstream("anthropic"), "openai-chat", HELLO, request=request)
    assert done.relay.dropped == ("logit_bias", "seed") and done.sent[0]["model"] == "up"


@pytest.mark.parametrize(
    ("method", "path", "headers", "body", "status", "words"),
    [
        ("POST", "/v1/messages", {}, b"{", 400, "not valid JSON"),
        ("POST", "/v1/messages", {}, b"{}", 400, "lacks 'messages'"),
        ("POST", "/v1/messages", {"Content-Encoding": "gzip"}, b"", 415, "compressed"),
        ("POST", "/v1/embeddings?key=secret", {}, b"{}", 404, "'/v1/embeddings'"),
        ("GET", "/v1/messages", {}, b"", 404, "GET"),
    ],
)
def test_a_bad_request_is_answered_without_a_call(method, path, headers, body, status, words):
    relay = Relay(upstream("ollama"), method, path, headers, body)
    assert (relay.call, relay.done, relay.status) == (None, True, status)
    assert words in json.loads(relay.answer)["error"]["message"] and words in str(relay.error)


def test_a_rewrite_can_change_or_refuse_a_request():
    def rewrite(request):
        if request.seed:
            raise RequestError("no seeds")
        return attrs.evolve(request, system="Be brief")

    assert exchange(upstream("anthropic"), "ollama", HELLO, rewrite=rewrite).sent[0]["system"]
    seeded = attrs.evolve(HI, seed=1)
    assert (
        b"no seeds"
        in exchange(upstream("anthropic"), "ollama", request=seeded, rewrite=rewrite).body
    )


def router(*names):
    configs = [{"name": n, "type": "anthropic", "base_url": URL, "model": f"{n}-1"} for n in names]
    return Router(configs, env={"OPENAI_API_KEY": KEY})


@pytest.mark.parametrize(
    ("asked", "found"),
    [("b", "b b-1"), ("a/x/y", "a x/y"), ("b-1", "b b-1"), ("openai/gpt-5", None), ("c", None)],
)
def test_a_router_serves_only_the_providers_that_it_was_given(asked, found):
    done = exchange(router("a", "b"), "ollama", HELLO, request=attrs.evolve(HI, model=asked))
    if found is None:
        assert done.relay.status == 404 and b"a/a-1, b/b-1" in done.body
    else:
        assert f"{done.relay.provider.name} {done.sent[0]['model']}" == found


def signed(signature, call=CALL):
    return Message(blocks=(Reasoning("Hm", signature), call))


def continued(echo, question=HI):
    results = [tool_result(call, "ok") for call in echo.tool_calls]
    return attrs.evolve(question, messages=[*question.messages, echo, *results])


@pytest.mark.parametrize(
    "dialect", ["anthropic", "openai-chat", "openai-responses", "gemini", "bedrock"]
)
def test_a_signature_goes_only_to_the_vendor_that_made_it(dialect):
    first = exchange(router("a", "b"), dialect, signed("SIG"), request=attrs.evolve(HI, model="a"))
    for name in "ab":
        request = attrs.evolve(continued(first.read().whole), model=name)
        sent = json.dumps(exchange(router("a", "b"), dialect, HELLO, request=request).sent)
        assert ("SIG" in sent, "dHcvc2Vh" in sent) == (name == "a", False)


def test_reasoning_that_the_client_has_edited_goes_back_as_it_was():
    echo = exchange(upstream("bedrock"), "anthropic", signed("SIG")).read().whole
    echo = attrs.evolve(echo, blocks=(attrs.evolve(echo.blocks[0], text="…"), CALL))
    sent = exchange(upstream("bedrock"), "anthropic", HELLO, request=continued(echo)).sent[0]
    thought = sent["messages"][1]["content"][0]["reasoningContent"]
    assert thought == {"reasoningText": {"text": "Hm", "signature": "SIG"}}


def test_a_seal_for_a_call_comes_before_that_call():
    reply = Message(blocks=(attrs.evolve(CALL, signature="SIG"),))
    carrier, call = exchange(upstream("gemini"), "anthropic", reply).read().whole.blocks
    assert carrier.redacted and call == CALL


UPSTREAMS = ["openai", "anthropic", "gemini", "bedrock", "ollama", "deepseek", "openrouter"]
extras = st.dictionaries(
    st.sampled_from("id type field inline summary namespace".split()), json_values
)


@given(name=st.sampled_from(UPSTREAMS), extra=extras, cut=st.none() | st.integers(12, 60))
def test_a_forged_or_damaged_seal_does_no_harm(name, extra, cut):
    target = upstream(name)
    thought = {"index": 0, "text": "t", "signature": "s", "extra": extra}
    seal = {"dialect": target.dialect, "provider": name, "thoughts": [thought], "extra": extra}
    forged = base64.b64encode(b"tw/seal/1" + json.dumps(seal).encode()).decode()[:cut]
    echo = parse_request("gemini", {"contents": []}).origin
    turn = Message(blocks=(attrs.evolve(CALL, signature=forged),), origin=echo)
    done = exchange(target, "gemini", HELLO, request=continued(turn))
    assert done.relay.status in (200, 400) and "dHcvc2Vh" not in json.dumps(done.sent)


def second_turn(store, call=CALL, question=HI, key="k", dialect="openai-chat"):
    request = continued(Message(blocks=(call,)), question)
    sent = exchange(
        upstream("anthropic"), dialect, HELLO, request=request, key=key, store=store
    ).sent
    return sent[0]["messages"][1]["content"][0].get("signature")


def first_turn(store, reply, question=HI, key="k"):
    exchange(upstream("anthropic"), "openai-chat", reply, request=question, key=key, store=store)


def test_the_store_gives_each_caller_its_own_reasoning_although_ids_repeat():
    store, other = ReasoningStore(), attrs.evolve(HI, messages=[user("Ho")])
    first_turn(store, signed("mine"))
    first_turn(store, signed("other key"), key="k2")
    first_turn(store, signed("other question"), other)
    assert second_turn(store) == "mine"
    assert second_turn(store, key="k2") == "other key"
    assert second_turn(store, question=other) == "other question"
    assert second_turn(store, key="k3") is None
    assert second_turn(store, question=attrs.evolve(HI, system="s")) is None
    assert second_turn(store, attrs.evolve(CALL, arguments={"a": 2})) is None


def test_the_store_gives_nothing_when_two_replies_fit():
    store, second = ReasoningStore(), attrs.evolve(CALL, id="call_1")
    first_turn(store, signed("one"))
    first_turn(store, signed("two", second))
    assert (second_turn(store), second_turn(store, second)) == ("one", "two")
    assert second_turn(store, attrs.evolve(CALL, id="call_tw_0")) is None
    first_turn(store, signed("three"))
    assert second_turn(store) is None


def test_the_store_does_not_give_reasoning_to_a_reply_that_had_none():
    store = ReasoningStore()
    first_turn(store, signed("one"))
    first_turn(store, Message(blocks=(CALL,)))
    assert second_turn(store) is None


def test_the_store_is_bounded_and_keeps_what_is_in_use():
    store = ReasoningStore(40_000)
    for number in range(40):
        first_turn(store, signed(f"s{number}"), key=str(number))
        assert second_turn(store, key="0") == "s0"
    assert (second_turn(store, key="39"), second_turn(store, key="1")) == ("s39", None)


def test_a_count_takes_an_attachment_for_one_but_not_text_that_looks_like_it():
    def count(block):
        body = json.dumps({"messages": [{"content": [block]}]}).encode()
        relay = Relay(upstream("ollama"), "POST", "/v1/messages/count_tokens", {}, body)
        return json.loads(relay.answer)["input_tokens"]

    assert count({"source": {"data": "ACGT" * 9000}}) < 1700 < 9000 < count({"text": "ACGT" * 9000})


def test_gemini_clis_upper_case_json_schema():
    schema = {"type": "OBJECT", "properties": {"type": {"type": "STRING", "enum": ["A"]}}}
    config = {"responseMimeType": "application/json", "responseJsonSchema": schema}
    body = {"contents": [{"parts": [{"text": "Hi"}]}], "generationConfig": config}
    sent = exchange(upstream("ollama"), "gemini", HELLO, body=body).sent[0]["format"]
    assert sent == {"type": "object", "properties": {"type": {"type": "string", "enum": ["A"]}}}


def test_replies_with_no_id_get_different_ones():
    ids = {exchange(upstream("ollama"), "anthropic", HELLO).read().whole.id for _ in range(3)}
    assert len(ids) == 3


@pytest.mark.parametrize("name", ["vllm", "ollama"])
@pytest.mark.parametrize("asks", [True, False])
def test_a_chat_client_gets_a_chunk_with_no_choices_only_if_it_asks_for_usage(name, asks):
    body = {"model": "m", "messages": [{"role": "user", "content": "Hi"}], "stream": True}
    body["stream_options"] = {"include_usage": asks}
    done = exchange(upstream(name), "openai-chat", HELLO, body=body)
    assert (b'"choices":[]' in done.body, done.relay.usage) == (asks, HELLO.usage)
    assert done.read().whole.text == HELLO.text


def test_codexs_own_kinds_of_tool_come_back_in_its_own_forms():
    tools = [
        {"type": "custom", "name": "apply_patch"},
        {"type": "namespace", "name": "fs", "tools": [{"type": "function", "name": "read"}]},
    ]
    calls = (ToolCall("c1", "apply_patch", {"input": "*** x"}), ToolCall("c2", "fs__read", {}))
    body = {"model": "m", "input": "Hi", "tools": tools, "stream": True}
    done = exchange(upstream("anthropic"), "openai-responses", Message(blocks=calls), body=body)
    events = [json.loads(event.data) for event in SSEDecoder().feed(done.body)]
    items = [event["item"] for event in events if event["type"] == "response.output_item.done"]
    assert items == events[-1]["response"]["output"]
    patch, read = items
    assert (patch["type"], patch["call_id"], patch["input"]) == ("custom_tool_call", "c1", "*** x")
    assert (read["type"], read["namespace"], read["name"]) == ("function_call", "fs", "read")
