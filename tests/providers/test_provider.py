import itertools
import pprint
import traceback

import pytest

from tests.support.building import (
    ANTHROPIC,
    BEDROCK,
    CHAT,
    EACH_DIALECT,
    GEMINI,
    KEY,
    OLLAMA,
    RESPONSES,
    URL,
    Place,
)
from tokenwire import Provider, Request, RequestError, Vendor, provider, user

HI = Request(messages=[user("Hi")])
AZURE = Place("azure", "openai-responses", "mine")
INJECTIONS = ["a\r\nx-evil: 1", "a\nb", "a\r", "a\x00", "a\x7f", "é", "a\u2028", "\ud800"]


@pytest.mark.parametrize(
    ("place", "header", "value"),
    [
        *[
            (place, "authorization", f"Bearer {KEY}")
            for place in (CHAT, RESPONSES, OLLAMA, BEDROCK)
        ],
        (ANTHROPIC, "x-api-key", KEY),
        (GEMINI, "x-goog-api-key", KEY),
        (AZURE, "api-key", KEY),
    ],
)
def test_a_key_goes_in_its_vendors_header_and_a_token_as_a_bearer(place, header, value):
    headers = place.provider().build(HI).headers
    assert {name: found for name, found in headers.items() if KEY in found} == {header: value}
    headers = place.provider(token="dummy-token").build(HI).headers
    assert headers["authorization"] == "Bearer dummy-token"
    assert KEY not in "".join(headers.values())


def test_a_token_function_is_called_for_each_build():
    numbers = itertools.count()
    made = ANTHROPIC.provider(token=lambda: f"token-{next(numbers)}")
    sent = [made.build(HI).headers["authorization"] for _ in range(2)]
    assert sent == ["Bearer token-0", "Bearer token-1"]


@pytest.mark.parametrize("value", [None, "", " ", b"bytes"])
def test_a_token_function_must_give_text(value):
    with pytest.raises(RequestError, match="a credential must be text"):
        CHAT.provider(token=lambda: value).build(HI)


def test_a_token_changes_nothing_else():
    with_key, with_token = (ANTHROPIC.provider(token=t).build(HI) for t in (None, "dummy-token"))
    assert with_token.body == with_key.body
    assert with_token.headers.keys() ^ with_key.headers.keys() == {"authorization", "x-api-key"}
    assert with_token.headers["user-agent"] == "tokenwire"


def test_the_requests_headers_win_over_the_providers_and_those_over_ours():
    made = CHAT.provider(headers={"User-Agent": "mine", "X-A": "provider"})
    headers = made.build(Request(messages=HI.messages, extra_headers={"x-a": "request"})).headers
    assert (headers["user-agent"], headers["x-a"]) == ("mine", "request")


@pytest.mark.parametrize("bad", INJECTIONS)
@pytest.mark.parametrize("where", ["api_key", "token", "function", "headers", "extra_headers"])
def test_a_value_that_could_leave_its_header_is_refused_and_not_shown(where, bad):
    value = KEY + bad
    options = {
        "api_key": {"api_key": value},
        "token": {"token": value},
        "function": {"token": lambda: value},
        "headers": {"headers": {"x-a": value}},
    }.get(where, {})
    request = Request(messages=HI.messages, extra_headers={} if options else {"x-a": value})
    with pytest.raises(RequestError, match="printable ASCII") as raised:
        ANTHROPIC.provider(**options).build(request)
    assert KEY not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize(
    "name", [*INJECTIONS, "", "a b", "a:", "\u212a", 7, "Content-Length", "transfer-encoding"]
)
def test_a_bad_header_name_is_refused(name):
    with pytest.raises(RequestError, match="header"):
        CHAT.provider(headers={name: "1"})


@pytest.mark.parametrize("place", EACH_DIALECT, ids=repr)
def test_no_repr_shows_a_credential(place):
    made = place.provider(base_url=f"{URL}/?key={KEY}", headers={"x-gateway": KEY})
    request = Request(messages=HI.messages, extra_headers={"x-other": KEY})
    http = made.build(request)
    for thing in (made, made.headers, request, http, http.headers):
        assert KEY not in f"{thing!r} {thing} {pprint.pformat(thing, width=10)}"


def test_a_request_knows_its_secrets_in_every_form():
    made = Provider(
        name="odd",
        vendor=Vendor("odd", key_header="X-Pass"),
        dialect="openai-chat",
        base_url=f"{URL}?sig=a%2Fb%2Fc-1&api-version=2024-10-21",
        model="m",
        api_key=KEY,
        headers={"proxy-authorization": "Basic dXNlcjpwdw==", "x-title": "My program"},
    )
    assert set(made.build(HI).secrets()) == {KEY, "a%2Fb%2Fc-1", "a/b/c-1", "dXNlcjpwdw=="}


@pytest.mark.parametrize(
    ("place", "base", "streamed", "unstreamed"),
    [
        (CHAT, "/v1/", "/v1/chat/completions", None),
        (RESPONSES, "/v1?a=1", "/v1/responses?a=1", None),
        (ANTHROPIC, "", "/v1/messages", None),
        (ANTHROPIC, "/gateway/v1", "/gateway/v1/messages", None),
        (OLLAMA, "", "/api/chat", None),
        (Place("ollama", "openai-chat", "m"), "", "/v1/chat/completions", None),
        (AZURE, "", "/openai/v1/responses", None),
        (AZURE, "/openai/", "/openai/v1/responses", None),
        (
            Place("azure", "openai-chat", "m"),
            "/openai/deployments/d?api-version=1",
            "/openai/deployments/d/chat/completions?api-version=1",
            None,
        ),
        (
            GEMINI.using("models/g"),
            "?a=1",
            "/v1beta/models/g:streamGenerateContent?a=1&alt=sse",
            "/v1beta/models/g:generateContent?a=1",
        ),
        (BEDROCK.using("a:0"), "", "/model/a%3A0/converse-stream", "/model/a%3A0/converse"),
    ],
)
def test_urls(place, base, streamed, unstreamed):
    made = place.provider(base_url=URL + base)
    assert (made.build(HI).method, made.build(HI).url) == ("POST", URL + streamed)
    assert made.build(HI, stream=False).url == URL + (unstreamed or streamed)


@pytest.mark.parametrize(
    ("model", "escaped"),
    [
        ("../../x", "..%2F..%2Fx"),
        ("a?b#c", "a%3Fb%23c"),
        ("a b\r\n", "a%20b%0D%0A"),
        ("%2e\ud800é", "%252e%3F%C3%A9"),
        ("arn:aws:bedrock:r:1:profile/p", "arn%3Aaws%3Abedrock%3Ar%3A1%3Aprofile%2Fp"),
    ],
)
def test_a_model_name_is_one_segment_of_the_url(model, escaped):
    urls = [p.using(model).provider().build(HI, stream=False).url for p in (GEMINI, BEDROCK)]
    assert urls == [
        f"{URL}/v1beta/models/{escaped}:generateContent",
        f"{URL}/model/{escaped}/converse",
    ]


@pytest.mark.parametrize("model", [".", ".."])
def test_dots_are_no_model_name(model):
    with pytest.raises(RequestError, match="not a model name"):
        BEDROCK.using(model).provider().build(HI)


def test_the_requests_model_wins_and_one_is_needed():
    assert CHAT.send(Request(model="other", messages=HI.messages))["model"] == "other"
    with pytest.raises(RequestError, match="no model was given"):
        provider("openai", base_url=URL, env={}).build(HI)
