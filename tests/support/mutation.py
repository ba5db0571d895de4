"""Strategies that damage good input, as bytes or as JSON."""

import copy
import functools

from hypothesis import strategies as st

from tests.support.corpus import cases
from tests.support.frames import (
    ANTHROPIC,
    BEDROCK,
    CHAT,
    COHERE,
    GEMINI,
    INTERACTIONS,
    OLLAMA,
    RESPONSES,
)

SPLINTERS = [
    *(b"\n", b"\r", b"\n\n", b"\r\n", b'"', b"\\", b"{", b"}", b"[", b"]", b",", b":", b"\0"),
    *(b"\xff", b"\xf0\x9f", b"\xef\xbb\xbf", b"\\ud83d", b"\\ude00", b"null", b"1e999", b"-"),
    *(b"data: ", b"data: [DONE]\n\n", b"event: error\n", b'"error":"x",', b'"\\ud800":0,'),
]
ODD_VALUES = [
    *(None, True, False, 0, 1, -1, 1.5, 1e300, 1 << 70, "", "x", "{", "error", "\ud800", "\x1b"),
    *([], [None], [[]], ["\ud800"], [{}], {}, {"type": []}, {"\ud800": "\udc00"}, {"text": 1}),
]
_REMOVE = object()


@functools.cache
def real_cases(dialect):
    return [case for case in cases(dialect) if case.path.stat().st_size < 8000]


@st.composite
def damaged_bytes(draw, body):
    for _ in range(draw(st.integers(1, 3))):
        start, source = (draw(st.integers(0, len(body))) for _ in range(2))
        new = draw(st.sampled_from([b"", body[source : source + 200], *SPLINTERS]))
        body = body[:start] + new + body[start + draw(st.sampled_from([0, 1, 5, 200])) :]
    return body


def places(value):
    """Each container in a JSON value, with each of its keys."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@st.composite
def damaged_json(draw, value):
    """A copy with a few values removed or replaced."""
    value = copy.deepcopy(value)
    for _ in range(draw(st.integers(1, 3))):
        if found := list(places(value)):
            container, key = found[draw(st.integers(0, len(found) - 1))]
            if (new := draw(st.sampled_from([_REMOVE, *ODD_VALUES]))) is _REMOVE:
                del container[key]
            else:
                container[key] = copy.deepcopy(new)
    return value


@st.composite
def damaged_payloads(draw, payloads):
    """A stream with a few frames damaged, dropped or sent again elsewhere."""
    payloads = list(payloads)
    for _ in range(draw(st.integers(1, 3))):
        one, other = (draw(st.integers(0, len(payloads) - 1)) for _ in range(2))
        action = draw(st.sampled_from(["damage", "damage", "drop", "repeat"]))
        if action == "damage":
            payloads[one] = draw(damaged_json(payloads[one])) or payloads[one]
        elif action == "drop":
            del payloads[one]
        else:
            payloads.insert(other, payloads[one])
    return payloads


def unusual_payloads(wire):
    """A whole stream that uses the rarer parts of a dialect too, so that damage reaches them."""
    usual = wire.reply(("thought", "ab"), ("text", "cd"), ("call", ['{"a":', "1}"]))
    ending = wire.ending()
    return [*usual[: -len(ending)], *_RARITIES[wire], *ending]


_SIGNED = {"google": {"thought_signature": "s"}}
_PART = {"type": "output_text", "text": "t", "annotations": [{"url": "u"}], "logprobs": [{"p": 1}]}
_PICTURE = {"type": "image", "data": "AA==", "mime_type": "image/png"}
_RARITIES = {
    CHAT: [
        CHAT.chunk(
            {"reasoning_details": [{"type": "t", "text": "a", "signature": "s", "id": "i"}]}
        ),
        CHAT.chunk({"reasoning_details": [{"data": "d"}, {"summary": "s", "index": 1}]}),
        CHAT.chunk({"content": [{"thinking": [{"text": "a"}]}, {"image_url": {"url": "u"}}]}),
        CHAT.chunk({"refusal": "no", "annotations": [{"url": "u"}]}, logprobs={"content": [{}]}),
        CHAT.chunk({"audio": {"id": "a"}, "executed_tools": [{"a": 1}], "extra_content": _SIGNED}),
        CHAT.chunk({"tool_calls": [{"id": "k", "custom": {"name": "n"}}]}) | {"citations": ["u"]},
        CHAT.fragment({"a": 1}, "f", index=7, id="o", extra_content=_SIGNED),
        CHAT.chunk({"content": "other"}, "stop", index=1, native_finish_reason="stop"),
    ],
    ANTHROPIC: [
        ANTHROPIC.start(3, type="redacted_thinking", data="d"),
        ANTHROPIC.change(3, type="signature_delta", signature="s"),
        ANTHROPIC.start(4, type="server_tool_use", id="s", input={}),
        ANTHROPIC.delta("call", '{"q":1}', 4),
        ANTHROPIC.start(5, type="text", text="t", citations=[{"url": "u"}]),
        ANTHROPIC.change(5, type="citations_delta", citation={"url": "u"}),
        ANTHROPIC.start(6, type="compaction"),
        ANTHROPIC.change(6, type="compaction_delta", content="c", encrypted_content="e"),
        ANTHROPIC.start(7, type="tool_use", id="t", name="f", input={"a": 1}, caller={"b": 1}),
        {"type": "message_delta", "delta": {"stop_sequence": "s", "container": {"id": "c"}}},
    ],
    OLLAMA: [
        OLLAMA.line(content="t", images=["AA=="]) | {"logprobs": [{"token": "t"}]},
        {"response": "r", "thinking": "t", "image": "AA==", "done": False},
    ],
    RESPONSES: [
        RESPONSES.event("output_item.added", 3, item={"type": "web_search_call", "id": "w"}),
        RESPONSES.event("output_text.annotation.added", 4, annotation={"url": "u"}),
        RESPONSES.event("content_part.done", 4, content_index=0, part=_PART),
        RESPONSES.event("refusal.done", 4, content_index=1, refusal="no"),
        *RESPONSES.close("text", 4, content=[_PART, {"type": "audio"}], phase="final"),
        *RESPONSES.close("thought", 5, summary=[{"text": "s"}], encrypted_content="e"),
        *RESPONSES.ending(
            output=[
                RESPONSES.item("call", 6) | {"arguments": "{}", "status": "completed"},
                {"type": "image_generation_call", "result": "AA==", "output_format": "png"},
            ]
        ),
    ],
    GEMINI: [
        GEMINI.chunk({"text": "t", "thoughtSignature": "s"}, {"executableCode": {"code": "c"}}),
        GEMINI.chunk({"inlineData": {"mimeType": "image/png", "data": "AA=="}}),
        GEMINI.chunk(groundingMetadata={"a": 1}, logprobsResult={"b": 1}),
        GEMINI.chunk(index=1, finishReason="X", finishMessage="m", continuationToken="c"),
        {"promptFeedback": {"blockReason": "SAFETY"}},
    ],
    COHERE: [
        COHERE.plan("p"),
        COHERE.change("citation-start", citations={"type": "PLAN", "text": "p"}),
        COHERE.delta("text", "t") | {"logprobs": {"token_ids": [1]}},
        COHERE.change("citation-start", citations={"type": "TEXT_CONTENT", "content_index": 0}),
        {"type": "citation-end", "index": 0},
        {"type": "debug", "prompt": "p"},
    ],
    INTERACTIONS: [
        INTERACTIONS.start(3, type="thought", summary=[_PICTURE, {"type": "text", "text": "t"}]),
        INTERACTIONS.change(3, type="thought_signature", signature="s"),
        INTERACTIONS.start(4, type="google_search_result", call_id="s", result=[{"a": 1}]),
        INTERACTIONS.change(4, type="google_search_result", result=[{"b": 1}], signature="s"),
        INTERACTIONS.change(4, type="google_search_result", result="r"),
        INTERACTIONS.start(5, type="model_output", content=[_PICTURE, {"type": "audio"}]),
        INTERACTIONS.delta("text", "t", 5) | {"metadata": {"total_usage": {"total_tokens": 1}}},
        INTERACTIONS.change(5, type="text_annotation_delta", annotations=[{"url": "u"}]),
        {"event_type": "interaction.status_update", "usage": {"total_thought_tokens": 1}},
    ],
    BEDROCK: [
        BEDROCK.change(3, reasoningContent={"redactedContent": "AA==", "signature": "s"}),
        BEDROCK.change(4, citation={"title": "t"}),
        BEDROCK.start(5, toolUse={"toolUseId": "s", "name": "n", "type": "server_tool_use"}),
        BEDROCK.start(6, toolResult={"toolUseId": "s"}),
        BEDROCK.change(6, toolResult=[{"text": "t"}]),
        BEDROCK.start(7, image={"format": "png"}),
        BEDROCK.change(7, image={"source": {"bytes": "AA=="}}),
        {"metadata": {"usage": {"cacheReadInputTokens": 1}, "trace": {"a": 1}}},
    ],
}
