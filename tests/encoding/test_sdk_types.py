"""What we write is within the official SDKs' own types."""

import functools
import json

import anthropic.types
import ollama
import openai.types.chat
import openai.types.responses
import pydantic
import pytest
from google.genai import types as genai
from hypothesis import given, settings, strategies as st

from tests.support.corpus import cases
from tests.support.translating import encoded, payloads, translated
from tokenwire import Origin, events_of
from tokenwire.testing.strategies import messages

TYPES = {
    "openai-chat": (openai.types.chat.ChatCompletion, openai.types.chat.ChatCompletionChunk),
    "openai-responses": (
        openai.types.responses.Response,
        openai.types.responses.ResponseStreamEvent,
    ),
    "anthropic": (anthropic.types.Message, anthropic.types.RawMessageStreamEvent),
    "gemini": (genai.GenerateContentResponse,) * 2,
    "ollama": (ollama.ChatResponse,) * 2,
}
adapter = functools.cache(pydantic.TypeAdapter)
pytestmark = [
    pytest.mark.parametrize("target", TYPES),
    pytest.mark.parametrize("stream", [True, False]),
    pytest.mark.filterwarnings("error:.* is not a valid"),  # how google-genai refuses a word
]


def assert_valid(written):
    if written.by.status != 200:
        return
    if not written.stream:
        frames = [json.loads(written.body)]
    elif written.dialect == "ollama":
        frames = list(map(json.loads, written.body.splitlines()))
    else:
        frames = payloads(written)
    for frame in frames:
        # The SDKs deal with these before they look at types.
        if frame.get("type") != "ping" and not (written.by.error and frame.get("error")):
            kind = TYPES[written.dialect][written.stream]
            adapter(kind).validate_json(json.dumps(frame), strict=True)


@settings(max_examples=25)
@given(data=st.data(), source=st.sampled_from(list(TYPES)), is_sealed=st.booleans())
def test_any_message_from_another_dialect(target, stream, data, source, is_sealed):
    events = events_of(data.draw(messages(source)), delta_size=4)
    seal = Origin(source) if is_sealed else None
    assert_valid(encoded(target, events, stream, source="elsewhere", seal=seal))


def test_real_replies_from_other_dialects(target, stream):
    for case in [case for case in cases() if case.path.stat().st_size < 30_000][::7]:
        if case.dialect != target:
            assert_valid(translated(case.dialect, target, case.body, stream=stream, **case.head))
