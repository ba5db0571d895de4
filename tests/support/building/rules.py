"""What each vendor demands of a history, checked on the JSON alone, with none of our code."""

import itertools
import json
import re

from tests.support.building import objects


def check_rules(place, body):
    json.dumps(body, ensure_ascii=False).encode()  # fails on a lone surrogate
    _CHECKS[place.dialect](place, body)


def _words(text):
    assert isinstance(text, str) and text.strip(), f"blank text: {text!r}"


def _ids(ids, pattern):
    assert len(set(ids)) == len(ids), f"an id is used twice: {ids}"
    assert all(re.fullmatch(pattern, id, re.S) for id in ids), ids


def _chat(place, body):
    pattern = {"openai": ".{1,40}", "mistral": "[A-Za-z0-9]{9}"}.get(place.vendor, ".+")
    assert body["messages"]
    waiting = []
    for message in body["messages"]:
        content, calls = message["content"], message.get("tool_calls", [])
        if message["role"] == "tool":
            assert waiting and message["tool_call_id"] == waiting.pop(0)
            assert all(part["type"] == "text" for part in objects(content) if "text" in part)
        else:
            assert not waiting, "a call has no result"
            waiting = [call["id"] for call in calls]
            _ids(waiting, pattern)
        if not (calls or message.get("refusal") or message.get("audio") or message.get("images")):
            assert content
            for text in [content] if isinstance(content, str) else [p.get("text") for p in content]:
                assert text is None or text.strip()
        for call in calls:
            assert isinstance(json.loads(call["function"]["arguments"]), dict)
            assert re.fullmatch("[A-Za-z0-9_-]{1,64}", call["function"]["name"])
        if calls and place.vendor == "deepseek":
            assert isinstance(message["reasoning_content"], str)
        if calls and place.vendor == "moonshot":
            assert message["reasoning_content"]
    assert not waiting, "a call has no result"


def _ollama(place, body):
    assert body["messages"]
    waiting = []
    for message in body["messages"]:
        assert message["content"].strip() or message.get("tool_calls") or message.get("images")
        if message["role"] == "tool":
            assert waiting and (message["tool_call_id"], message["tool_name"]) == waiting.pop(0)
        else:
            assert not waiting, "a call has no result"
            waiting = [(c["id"], c["function"]["name"]) for c in message.get("tool_calls", [])]
    assert not waiting, "a call has no result"


def _responses(place, body):
    items = body["input"]
    assert items and body["store"] is False
    _ids([item["id"] for item in items if "id" in item], ".{1,64}")
    _ids([item["call_id"] for item in items if item["type"] == "function_call"], ".{1,64}")
    waiting = []
    for item, following in itertools.pairwise([*items, {"role": "user"}]):
        if item["type"] == "reasoning":
            assert item["encrypted_content"]
            assert ("id" in item) == ("id" in following), "half of a pair has an id"
            assert following.get("role", "assistant") == "assistant"
            assert following["type"] != "function_call_output"
        elif item["type"].endswith("_call") and item.get("call_id"):
            waiting.append(item["call_id"])
        elif item["type"].endswith("_output") and item.get("call_id"):
            assert waiting and item["call_id"] == waiting.pop(0)
        elif item["type"] == "message":
            assert item["role"] == "assistant" or not waiting, "a call has no result"
            content = item["content"]
            assert content
            for text in [content] if isinstance(content, str) else [p.get("text") for p in content]:
                assert text is None or text.strip()
    assert not waiting, "a call has no result"


def _anthropic(place, body):
    messages = body["messages"]
    assert messages and messages[0]["role"] != "system"
    every_id, waiting, server_calls = [], [], []
    for message in messages:
        blocks = message["content"]
        assert blocks
        results = [b for b in blocks if b["type"] == "tool_result"]
        assert [b["tool_use_id"] for b in results] == waiting
        assert blocks[: len(results)] == results, "results must come first"
        if message["role"] == "user" and len(blocks) > len(results):
            assert not server_calls, "a server-run tool has no result"
        waiting = [b["id"] for b in blocks if b["type"] == "tool_use"]
        every_id += waiting
        assert "thinking" not in blocks[-1]["type"]
        for block in blocks:
            kind = block["type"]
            if kind == "text":
                _words(block["text"])
                assert message["role"] == "assistant" or not block.get("citations")
            elif "thinking" in kind:
                assert block.get("signature") or block.get("data")
                assert "cache_control" not in block
            elif kind == "tool_result":
                assert block["content"]
                if block.get("is_error"):
                    assert all("source" not in part for part in objects(block["content"]))
            elif kind.endswith("_tool_use"):
                server_calls.append(block["id"])
            elif kind.endswith("_tool_result"):
                server_calls.remove(block["tool_use_id"])
            elif kind in ("image", "document"):
                assert message["role"] == "user"
    assert not waiting, "a call has no result"
    _ids(every_id, "[A-Za-z0-9_-]{1,64}")
    prefix = [body.get("tools"), body.get("system"), messages]
    _markers([found["cache_control"] for found in objects(prefix) if "cache_control" in found])


def _markers(markers):
    lives = [marker.get("ttl", "5m") for marker in markers]
    assert len(lives) <= 4 and lives == sorted(lives), lives  # "1h" sorts first


def _gemini(place, body):
    contents = body["contents"]
    _alternate(contents, "model")
    waiting = []
    for content in contents:
        parts = content["parts"]
        assert parts
        results = [p["functionResponse"] for p in parts if "functionResponse" in p]
        assert [(r.get("id"), r["name"]) for r in results] == waiting
        calls = [p for p in parts if "functionCall" in p]
        waiting = [(p["functionCall"].get("id"), p["functionCall"]["name"]) for p in calls]
        assert not calls or calls[0]["thoughtSignature"]
        for part in parts:
            assert part.get("thoughtSignature", True)
            if "text" in part and not (part.get("thoughtSignature") or part.get("thought")):
                _words(part["text"])
    assert not waiting, "a call has no result"


def _alternate(messages, other):
    assert messages
    assert [m["role"] for m in messages] == [("user", other)[n % 2] for n in range(len(messages))]


def _bedrock(place, body):
    messages = body["messages"]
    _alternate(messages, "assistant")
    every_id, waiting = [], []
    for message in messages:
        blocks = [block for block in message["content"] if "cachePoint" not in block]
        assert blocks and "reasoningContent" not in blocks[-1]
        uses = [block["toolUse"] for block in blocks if "toolUse" in block]
        results = [block["toolResult"] for block in blocks if "toolResult" in block]
        answered = [result["toolUseId"] for result in results]
        assert not uses or body["toolConfig"]["tools"]
        if message["role"] == "user":
            assert answered == waiting
            assert all("toolResult" in block for block in blocks[: len(results)])
            if any("document" in block for block in blocks):
                assert any("text" in block for block in blocks)
        else:
            assert answered == [use["toolUseId"] for use in uses if "type" in use]
            assert not any("image" in block or "document" in block for block in blocks)
        waiting = [use["toolUseId"] for use in uses if "type" not in use]
        every_id += waiting
        for result in results if message["role"] == "user" else ():
            assert result["content"]
            assert "status" not in result or all("text" in part for part in result["content"])
        for block in blocks:
            if "text" in block:
                _words(block["text"])
            if thought := block.get("reasoningContent"):
                assert thought.get("redactedContent") or thought["reasoningText"]["signature"]
    assert not waiting, "a call has no result"
    _ids(every_id, "[A-Za-z0-9_-]{1,64}")
    names = [found["document"]["name"] for found in objects(messages) if "document" in found]
    _ids(names, r"[A-Za-z0-9()\[\]-]+( [A-Za-z0-9()\[\]-]+)*")
    prefix = [body.get("toolConfig"), body.get("system"), messages]
    _markers([found["cachePoint"] for found in objects(prefix) if "cachePoint" in found])


def _cohere(place, body):
    assert body["messages"]
    waiting = []
    for message in body["messages"]:
        content, calls = message.get("content", []), message.get("tool_calls", [])
        parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
        kinds = {part["type"] for part in parts}
        if message["role"] == "tool":
            assert waiting and message["tool_call_id"] == waiting.pop(0)
        else:
            assert not waiting, "a call has no result"
            waiting = [call["id"] for call in calls]
            _ids(waiting, ".+")
        assert "text" not in kinds if calls else kinds - {"thinking"}
        assert message["role"] == "user" or "image_url" not in kinds
        for part in parts:
            if part["type"] == "text":
                _words(part["text"])
        for call in calls:
            assert isinstance(json.loads(call["function"]["arguments"]), dict)
    assert not waiting, "a call has no result"


def _interactions(place, body):
    steps = body["input"]
    assert steps[0]["type"] == "user_input"
    _ids([step["id"] for step in steps if step["type"] == "function_call"], ".+")
    waiting, server_calls, is_signed = [], [], False
    for step in steps:
        kind = step["type"]
        is_signed = is_signed or bool(step.get("signature"))
        if kind == "function_call":
            assert is_signed, "a turn's first call needs a signature"
            waiting.append((step["id"], step["name"]))
        elif kind == "function_result":
            assert waiting and (step["call_id"], step["name"]) == waiting.pop(0)
            assert step["result"]
            is_signed = False
        elif kind == "user_input":
            assert not waiting, "a call has no result"
            assert step["content"]
            for content in step["content"]:
                assert content["type"] != "text" or content["text"].strip()
            is_signed = False
        elif kind == "thought":
            assert step["signature"]
        elif kind.endswith("_call"):
            server_calls.append(step["id"])
        elif kind.endswith("_result"):
            server_calls.remove(step["call_id"])
    assert not waiting and not server_calls, "a call has no result"


_CHECKS = {
    "openai-chat": _chat,
    "openai-responses": _responses,
    "anthropic": _anthropic,
    "ollama": _ollama,
    "gemini": _gemini,
    "bedrock": _bedrock,
    "cohere": _cohere,
    "gemini-interactions": _interactions,
}
