import json

import attrs
import pytest
from msgspec import Struct

from tests.support.decoding import by_event, run
from tests.support.frames import CHAT, WIRES
from tokenwire import (
    Decoder,
    Dialect,
    Encoder,
    Reasoning,
    Request,
    RequestError,
    StopReason,
    ToolCall,
    Translator,
    TruncatedError,
    Unknown,
    VendorTool,
    assistant,
    detect_dialect,
    dialect_named,
    dialect_names,
    encode,
    provider,
    register_dialect,
    user,
)
from tokenwire.dialects import registry
from tokenwire.extend import AWS_FRAMES, NDJSON, Reader, Schema, TextDraft, Unrecognised


class Frame(Struct):
    word: str | None = None
    over: bool = False


class WordReader(Reader):
    proof = "the last word"

    @staticmethod
    def recognises(payload):
        return "word" in payload

    def event(self, payload, name):
        frame = self.out.parse(Schema(Frame), payload)
        if frame.over:
            self.out.stop("over", StopReason.STOP)
            self.out.finish()
            return
        if frame.word is None:
            raise Unrecognised
        self.out.append(self.out.flow(TextDraft), frame.word)


@pytest.fixture
def words(monkeypatch):
    monkeypatch.setattr(registry, "_dialects", dict(registry._dialects))
    register_dialect(Dialect("words", WordReader))


def test_the_built_in_dialects():
    assert dialect_names() == [wire.dialect for wire in WIRES]


def test_an_unknown_name_is_answered_with_the_known_ones():
    with pytest.raises(ValueError, match=r"unknown dialect 'openai'.*openai-chat"):
        Decoder("openai")


def test_a_dialect_from_outside_gets_the_shared_rules(words):
    body = CHAT.body(*[{"word": f"word {n} "} for n in range(30)], {"novel": 1})
    assert detect_dialect(body) == "words"
    cut = run("words", body).error
    assert type(cut) is TruncatedError and "before the last word" in str(cut)
    whole = run("words", by_event(body + CHAT.body({"over": True})))
    assert whole.whole.text == "".join(f"word {n} " for n in range(30))
    assert whole.of(Unknown) == [Unknown(b'data: {"novel":1}')]
    assert run("words", CHAT.body(CHAT.failure())).error.kind == "overloaded"


def test_a_part_that_a_dialect_lacks_is_named(words):
    with pytest.raises(RequestError, match="the words dialect has no writer"):
        Encoder("words")


def test_registering_a_name_again_replaces_it_and_may_import_lazily(words):
    assert type(run("words", b'{"response":"a","done":true}').events[-1]).__name__ == "Failed"
    register_dialect(Dialect("words", "tokenwire.dialects.ollama.read:OllamaReader"))
    assert run("words", b'{"response":"a","done":true}').whole.text == "a"


def test_a_reader_with_no_test_for_its_frames_harms_no_other_dialect(words):
    class Silent(Reader):
        proof = "nothing"

    register_dialect(Dialect("silent", Silent))
    body = CHAT.body(*CHAT.reply(("text", ["a"])))
    assert detect_dialect(body) == "openai-chat"
    assert "in the openai-chat dialect" in str(run("anthropic", body).error)


def test_a_variant_keeps_its_familys_signatures_and_tools(words):
    register_dialect(attrs.evolve(dialect_named("anthropic"), name="variant"))
    signed = assistant(Reasoning("Hm", "sig"), "Hi")
    body = encode("anthropic", signed)
    assert detect_dialect(body) == "anthropic"
    translator = Translator("anthropic", "variant")
    reply = run("variant", translator.feed(body) + translator.finish()).whole
    assert reply.signatures == ["sig"]
    search = VendorTool("anthropic", {"type": "web_search_20250305", "name": "web_search"})
    request = Request(messages=[user("a"), reply, user("b")], tools=[search])
    for dialect in ("anthropic", "variant"):
        target = provider("anthropic/claude-opus-4-8", dialect=dialect, api_key="dummy", env={})
        sent = json.loads(target.build(request).body)
        assert sent["messages"][1]["content"][0]["signature"] == "sig"
        assert sent["tools"] == [search.data]


@pytest.mark.parametrize("envelope", [NDJSON, AWS_FRAMES], ids=["ndjson", "aws"])
def test_the_same_reader_and_writer_serve_another_envelope(words, envelope):
    register_dialect(
        attrs.evolve(dialect_named("anthropic"), name="wrapped", envelopes=(envelope,))
    )
    message = assistant("Hello", ToolCall("c", "f", {"a": 1}))
    body = encode("wrapped", message, delta_size=2)
    assert b"data:" not in body
    assert run("wrapped", body).whole.blocks == message.blocks


def test_a_copy_of_a_dialect_gets_its_vendors_path(monkeypatch):
    monkeypatch.setattr(registry, "_dialects", dict(registry._dialects))
    register_dialect(attrs.evolve(dialect_named("openai-chat"), name="chat-copy"))
    built = provider("ollama/m", dialect="chat-copy", env={}).build(Request(messages=[user("Hi")]))
    assert built.url.endswith("/v1/chat/completions")
