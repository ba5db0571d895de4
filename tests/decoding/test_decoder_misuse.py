import pytest

from tests.support.frames import CHAT, DONE
from tokenwire import Decoder, PartialJSON, SSEDecoder


@pytest.mark.parametrize("make", [lambda: Decoder("anthropic"), SSEDecoder])
def test_text_in_place_of_bytes_says_what_to_do(make):
    with pytest.raises(TypeError, match="iter_bytes"):
        make().feed("data: {}")


def test_a_formats_name_in_place_of_markup_says_what_to_pass():
    with pytest.raises(TypeError, match="must be a Markup"):
        Decoder("openai-chat", markup="auto")


def test_bytes_in_place_of_text_says_so():
    with pytest.raises(TypeError, match="takes text"):
        PartialJSON().feed(b"{")


def test_bytes_after_the_end_are_counted():
    decoder = Decoder("openai-chat")
    decoder.feed(CHAT.body(*CHAT.reply(("text", "a")), DONE) + b"abc")
    assert decoder.feed(b"de") == []
    assert decoder.unread == 5
