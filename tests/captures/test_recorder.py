import asyncio
import gzip
import io
from concurrent.futures import ThreadPoolExecutor

import httpx
import httpx2
import openai
import pytest

from tests.support.capture_files import chat_body, chat_frame, read, verdict
from tests.support.recorded import URL
from tokenwire.captures import CaptureWriter, UnmatchedRequest, record_transport, replay_transport
from tokenwire.testing import Cut, FakeProvider, NoResponse, Raw, Reply, Stall

KEY = "sk-7fQ2mZ9xKp4Lw8Rt3Vb6Nc1D"
packages = pytest.mark.parametrize("package", [httpx, httpx2])


def post_blocking(package, transport, url, **options):
    with package.Client(transport=transport) as client:
        return client.post(url, **options)


def post_async(package, transport, url, **options):
    async def main():
        async with package.AsyncClient(transport=transport) as client:
            return await client.post(url, **options)

    return asyncio.run(main())


posts = pytest.mark.parametrize("post", [post_blocking, post_async])


@pytest.fixture
def file():
    return io.BytesIO()


@pytest.fixture
def writer(file):
    with CaptureWriter(file) as opened:
        yield opened


def mocked(package, writer, respond):
    return record_transport(writer, package.MockTransport(respond))


@packages
def test_each_chunk_is_passed_on_before_the_next_is_read(package, writer, file):
    chunks, log = [chat_frame("a"), chat_frame("b"), chat_body()], []

    def body():
        for chunk in chunks:
            log.append("sent")
            yield chunk

    transport = mocked(package, writer, lambda _: package.Response(200, content=body()))
    with package.Client(transport=transport).stream("POST", URL, json={}) as response:
        log.extend("got" for _ in response.iter_raw())
    assert log == ["sent", "got"] * 3
    (saved,) = read(file.getvalue())
    assert [chunk.data for chunk in saved.chunks] == chunks
    assert (saved.dialect, saved.ending.how) == ("openai-chat", "end")


@packages
@posts
def test_a_compressed_body_is_saved_unpacked_with_no_key(package, post, writer, file):
    body = chat_body(f"Your key is {KEY}")
    packed = Raw(gzip.compress(body), headers={"content-encoding": "gzip"})
    with FakeProvider("openai-chat", [packed]) as fake:
        headers = {"authorization": f"Bearer {KEY}"}
        assert post(package, record_transport(writer), fake.url, headers=headers).content == body
    assert KEY.encode() not in file.getvalue()
    assert verdict(read(file.getvalue())[0]).message.text == "Your key is " + "*" * len(KEY)


@packages
@posts
@pytest.mark.parametrize(
    ("fault", "timeout", "status", "how"),
    [
        (Cut(how="close"), 60, 200, "error"),
        (NoResponse(), 60, None, "error"),
        (NoResponse(None), 0.02, None, "timeout"),
    ],
)
def test_a_failure_is_raised_and_recorded(package, post, fault, timeout, status, how, writer, file):
    with FakeProvider("ollama", [fault]) as fake, pytest.raises(package.TransportError):
        post(package, record_transport(writer), fake.url, json={}, timeout=timeout)
    (saved,) = read(file.getvalue())
    assert (saved.status, saved.ending.how) == (status, how)


def test_a_reply_that_the_client_left_does_not_replay_as_whole(writer, file):
    with FakeProvider("ollama", [Reply("Hello there, friend", Stall())]) as fake:
        client = httpx.Client(transport=record_transport(writer))
        with client, client.stream("POST", fake.url, json={}) as response:
            next(response.iter_raw())
    with pytest.raises(httpx.RemoteProtocolError):
        post_blocking(httpx, replay_transport(read(file.getvalue())), fake.url, json={})


def test_an_sdk_in_threads_replays_what_it_recorded(writer, file):
    def ask_all(url, transport, questions):
        http = openai.DefaultHttpxClient(transport=transport, trust_env=False)

        def ask(text):
            messages = [{"role": "user", "content": text}]
            with client.chat.completions.stream(model="m", messages=messages) as stream:
                return stream.get_final_completion().choices[0].message.content

        client = openai.OpenAI(base_url=url, api_key=KEY, http_client=http)
        with client, ThreadPoolExecutor(4) as pool:
            return list(pool.map(ask, questions))

    questions = [f"question number {n}" for n in range(12)]
    echoes = [lambda request: request.json["messages"][0]["content"]] * 12
    with FakeProvider("openai-chat", echoes) as fake:
        assert ask_all(fake.url, record_transport(writer), questions) == questions
    transport = replay_transport(read(file.getvalue()))
    assert ask_all(fake.url, transport, questions[::-1]) == questions[::-1]


def test_other_calls_are_told_apart_by_a_query_that_is_not_saved(writer, file):
    url = "http://127.0.0.1:9/weather"
    transport = mocked(httpx, writer, lambda r: httpx.Response(200, text=r.url.params["city"][0]))
    for city in ("Oslo", "Rome"):
        httpx.Client(transport=transport).get(url, params={"city": city, "api_key": KEY})
    assert b"Oslo" not in file.getvalue()
    client = httpx.Client(transport=replay_transport(read(file.getvalue())))
    assert client.get(url, params={"api_key": "dummy", "city": "Rome"}).text == "R"
    with pytest.raises(UnmatchedRequest, match="the query"):
        client.get(url, params={"city": "Bern"})


@posts
@pytest.mark.parametrize("form", ["data", "json"])
def test_a_sign_in_is_not_recorded(post, form, writer, file):
    transport = mocked(httpx, writer, lambda _: httpx.Response(200, json={"access_token": KEY}))
    body = {form: {"client_id": "a", "grant_type": "client_credentials"}}
    assert KEY in post(httpx, transport, "http://127.0.0.1:9/token", **body).text
    assert read(file.getvalue()) == []


def test_a_path_is_not_a_writer():
    with pytest.raises(TypeError, match="takes a CaptureWriter"):
        record_transport("calls.jsonl")


def test_a_long_reply_is_written_as_it_goes_and_closing_the_writer_loses_nothing(writer, file):
    chunks = [chat_frame(f"{number} " * 1000) for number in range(600)]
    transport = mocked(httpx, writer, lambda _: httpx.Response(200, content=iter(chunks)))
    with httpx.Client(transport=transport).stream("POST", URL) as response:
        reading = response.iter_raw()
        seen = [next(reading) for _ in range(300)]
        assert len(read(file.getvalue())[0].chunks) > 0
        writer.close()
        (saved,) = read(file.getvalue())
    assert ([chunk.data for chunk in saved.chunks], saved.ending.how) == (seen, "closed")


@pytest.mark.parametrize("url", ["http://127.0.0.1:9/bot{}/send", "http://127.0.0.1:9/?appid={}"])
def test_a_secret_in_a_url_may_be_a_dummy_in_replay(url, file):
    with CaptureWriter(file, secrets=[KEY]) as writer:
        transport = mocked(httpx, writer, lambda _: httpx.Response(200, text="Sunny"))
        post_blocking(httpx, transport, url.format(KEY))
    assert KEY.encode() not in file.getvalue()
    transport = replay_transport(read(file.getvalue()), secrets=["a-dummy"])
    assert post_blocking(httpx, transport, url.format("a-dummy")).text == "Sunny"


def test_a_form_loses_its_credentials_and_still_replays(writer, file):
    form = {"q": "tides", "api_key": KEY, "password": "hunter", "key": "name"}
    post_blocking(httpx, mocked(httpx, writer, lambda _: httpx.Response(201)), URL, data=form)
    (saved,) = read(file.getvalue())
    assert saved.request.body == b"q=tides&api_key=%b&password=******&key=name" % (b"*" * len(KEY))
    form["api_key"] = "dummy"
    assert post_blocking(httpx, replay_transport([saved]), URL, data=form).status_code == 201
