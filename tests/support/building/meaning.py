"""What a request body asks for, with differences of mere spelling taken out.

It shares no code with the parsers and builders, so that it can judge a trip through both.
"""

import json


def meaning(dialect, body):
    body = _without_nulls(body)
    for name in ("stream", "stream_options", "model", "anthropic_version"):
        body.pop(name, None)
    for name, neutral in {"temperature": 1, "top_p": 1, "n": 1, "tools": []}.items():
        if body.get(name) == neutral:
            del body[name]
    return {"openai-chat": _chat, "anthropic": _anthropic}[dialect](body)


def _without_nulls(data):
    return {key: value for key, value in data.items() if value is not None}


def _parts(content):
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else content or []
    return [_without_nulls(p) for p in parts if p.get("type") != "text" or p["text"].strip()]


def _tool(tool):
    return {key: value for key, value in _without_nulls(tool).items() if value != ""}


def _chat(body):
    if "max_completion_tokens" in body:
        body["max_tokens"] = body.pop("max_completion_tokens")
    if isinstance(body.get("stop"), str):
        body["stop"] = [body["stop"]]
    if body.get("tool_choice") == "any":  # Mistral's older word
        body["tool_choice"] = "required"
    if "reasoning_effort" in body:  # an effort implies the switch
        for name, on in {"thinking": "enabled", "chat_template_kwargs": True}.items():
            if list(body.get(name, {}).values()) == [on]:
                del body[name]
    if "tools" in body:
        body["tools"] = [t | {"function": _tool(t.get("function", {}))} for t in body["tools"]]
    numbers = {}  # an id means only the call that it links to
    body["messages"] = [_chat_message(_without_nulls(m), numbers) for m in body["messages"]]
    return body


def _chat_message(message, numbers):
    # Caching changes the price, not the reply, and most of these vendors have no markers.
    parts = _parts(message.get("content"))
    message["content"] = [{k: v for k, v in p.items() if k != "cache_control"} for p in parts]
    thoughts = [message.pop(name, "") for name in ("reasoning", "reasoning_content")]
    details = [_without_nulls(detail) for detail in message.get("reasoning_details", [])]
    message["reasoning_details"] = details
    in_details = "".join(detail.get("text") or detail.get("summary") or "" for detail in details)
    message["thought"] = in_details or max(thoughts)
    calls = []
    for call in message.pop("tool_calls", []):
        function = call["function"]
        numbers[call.get("id")] = number = len(calls)
        arguments = json.loads(function["arguments"] or "{}") or {}  # Groq writes null
        calls.append((number, function["name"], arguments, call.get("extra_content")))
    message["calls"] = calls
    if message["role"] == "tool":
        message["tool_call_id"] = numbers[message.get("tool_call_id")]
    return message


def _anthropic(body):
    body["system"] = [_block(block) for block in _parts(body.get("system"))]
    body["tools"] = [_block(_tool(tool)) for tool in body.get("tools", [])]
    body["messages"] = [
        (message["role"], _block(block))
        for message in body["messages"]
        for block in _parts(message["content"])
    ]
    return body


def _block(block):
    if "cache_control" in block:
        block["cache_control"] = {"ttl": "5m", **block["cache_control"]}
    if block.get("type") == "tool_result":
        block["content"] = [_block(part) for part in _parts(block.get("content"))]
        block.setdefault("is_error", False)
    return block
