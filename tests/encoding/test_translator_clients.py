"""The vendors' own clients read our translations."""

import pytest

from tests.support import official
from tests.support.corpus import cases
from tests.support.frames import CHAT
from tests.support.translating import DIALECTS, encoded, translated
from tokenwire import ErrorKind, Failed, Image, Message, ProviderError, Text, TextDelta, events_of

SAMPLE = 90
ANEW = {"model": "m"}  # or a source in the same dialect would be passed on, oddities and all
pytestmark = [
    pytest.mark.parametrize("target", DIALECTS),
    pytest.mark.parametrize("stream", [True, False]),
    pytest.mark.filterwarnings("ignore:.* is not a valid FinishReason"),
]


def sample():
    """Cases from all through the corpus. The clients are too slow for the longest."""
    short = [case for case in cases() if case.path.stat().st_size < 30_000]
    return short[:: len(short) // SAMPLE + 1]


def assert_read_alike(written):
    sent = written.by.decoder.partial
    if not sent.ended_well and written.by.error is not None:
        with pytest.raises(official.ERRORS[written.dialect]):
            official.read(written)
        return
    assert sent.complete
    seen = official.read(written)
    assert seen.text == sent.text + sent.refusal
    if sent.broken_tool_calls:
        assert seen.stop not in ("tool_use", "end_turn", "stop", "STOP")
    else:
        assert seen.calls == [(call.name, call.arguments) for call in sent.tool_calls]


@pytest.mark.parametrize("cut", [False, True])
def test_clients_see_the_same_text_and_calls_or_raise(target, stream, cut):
    for case in sample()[:: 2 if cut else 1]:
        body = case.body[: len(case.body) // 2] if cut else case.body
        try:
            assert_read_alike(
                translated(case.dialect, target, body, stream=stream, **case.head, **ANEW)
            )
        except BaseException as error:
            error.add_note(repr(case))
            raise


def test_clients_read_unicode_line_breaks_and_repaired_arguments(target, stream):
    text = ["a\u2028", "b\u2029\x85", "c\x1c\r"]
    reply = CHAT.reply(("text", text), ("call", ['{"a":"\u2028\n', "\\", 'd"}']), ("call", []))
    written = translated("openai-chat", target, CHAT.body(*reply), stream=stream, **ANEW)
    assert len(written.by.decoder.result().tool_calls) == 2
    assert_read_alike(written)


def test_clients_read_past_keep_alives(target, stream):
    first, *rest = CHAT.reply(("text", "ab"))
    body = CHAT.body(b": ping\n\n", first, b": ping\n\n", *rest)
    assert (
        official.read(translated("openai-chat", target, body, stream=stream, **ANEW)).text == "ab"
    )


def test_clients_read_past_images(target, stream):
    image = Image(data="AAAA", media_type="image/png")
    events = events_of(Message(blocks=(image, image, Text("a"))))
    assert official.read(encoded(target, events, stream)).text == "a"


def test_clients_raise_on_each_kind_of_error(target, stream):
    for kind in ErrorKind:
        failed = Failed(ProviderError("their words", kind=kind, retry_after=1))
        with pytest.raises(official.ERRORS[target], match="their words"):
            official.read(encoded(target, [TextDelta(0, "a"), failed], stream))
