import httpx
import pytest

from tests.support.capture_files import STORED, chat_body, chat_frame, har, har_entry, read
from tests.support.recorded import recorded
from tokenwire import FormatError
from tokenwire.captures import UnmatchedRequest, read_capture
from tokenwire.testing import Cut, FakeProvider, Reply, replay_script

ONE, TWO = chat_body("one", "more"), chat_body("two")


def post(fake, body=None):
    return httpx.post(f"{fake.url}/chat/completions", json=body, trust_env=False)


def test_a_captured_response_is_an_entry_and_takes_a_fault():
    whole, busy = recorded(({}, ONE), ({}, b"{}", 429))
    with FakeProvider("openai-chat", [busy, Reply(whole, Cut(event=1)), whole]) as fake:
        got = [(each.status_code, each.content) for each in (post(fake) for _ in range(3))]
    assert got == [(429, b"{}"), (200, chat_frame("one")), (200, ONE)]


def test_captured_failures_fail_again():
    path = STORED / "capture-v1-killed.jsonl"
    with FakeProvider("ollama", read_capture(path)) as fake:
        for words in ("incomplete chunked read", "without sending a response"):
            with pytest.raises(httpx.RemoteProtocolError, match=words):
                post(fake)
    with pytest.raises(ValueError, match="no response came"):
        Reply(read(path)[1], Cut())


def test_a_replay_script_matches_requests():
    script = replay_script(recorded(({"ask": 1}, ONE), ({"ask": 2}, TWO)))
    fake = FakeProvider("openai-chat", script).start()
    got = [post(fake, {"ask": number}) for number in (2, 3, 1)]
    with pytest.raises(UnmatchedRequest, match=r"sent: +3"):
        fake.close()
    assert (got[0].content, got[1].status_code, got[2].content) == (TWO, 400, ONE)


@pytest.mark.parametrize("script", [iter, lambda saved: replay_script(saved, in_order=True)])
def test_a_body_that_was_not_saved_is_the_script_s_failure(script):
    fake = FakeProvider("anthropic", script(read(har(har_entry(None))))).start()
    assert post(fake).status_code == 400
    with pytest.raises(FormatError, match="cannot be replayed"):
        fake.close()
