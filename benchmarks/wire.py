"""Writes replies as each vendor does, with the padding, counters and timestamps that vary.

This is apart from tokenwire's Encoder on purpose: its frames are tidier than real ones, which would
flatter a decoder that learns their shape.
"""

import base64
import functools
import itertools
import json
import random
import string
import struct
import zlib

import attrs

ALPHABET = string.ascii_letters + string.digits
HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"


@attrs.frozen
class Block:
    kind: str
    """text, reasoning or tool"""
    pieces: list[str]

    @property
    def whole(self):
        return "".join(self.pieces)


def steps(blocks, interleaved):
    """(step, index, block, piece) for each start, delta and stop, in the order they are sent."""
    runs = [
        [
            ("start", index, block, None),
            *(("delta", index, block, piece) for piece in block.pieces),
            ("stop", index, block, None),
        ]
        for index, block in enumerate(blocks)
    ]
    return filter(None, itertools.chain(*(itertools.zip_longest(*runs) if interleaved else runs)))


def frames(dialect, blocks, *, escaped=False, interleaved=False, host=None):
    dump = functools.partial(json.dumps, ensure_ascii=escaped, separators=(",", ":"))
    calls = any(block.kind == "tool" for block in blocks)
    rng = random.Random(0)
    written = list(WRITERS[dialect](steps(blocks, interleaved), calls, dump, rng))
    return list(_in_aws_chunks(written, dump, rng)) if host == "bedrock-invoke" else written


def http_chunks(frames):
    return [b"%x\r\n%b\r\n" % (len(frame), frame) for frame in [*frames, b""]]


def _noise(rng, size):
    return "".join(rng.choices(ALPHABET, k=size))


def _openai_chat(steps, calls, dump, rng):
    head = {
        "id": f"chatcmpl-{_noise(rng, 29)}",
        "object": "chat.completion.chunk",
        "created": 1780944476,
        "model": "gpt-4o-2024-08-06",
        "service_tier": "default",
        "system_fingerprint": "fp_cbf1785567",
    }

    def frame(choices, usage=None):
        padding = _noise(rng, rng.randrange(16))
        payload = {**head, "choices": choices, "usage": usage, "obfuscation": padding}
        return f"data: {dump(payload)}\n\n".encode()

    def delta(fields, reason=None):
        return frame([{"index": 0, "delta": fields, "logprobs": None, "finish_reason": reason}])

    yield delta({"role": "assistant", "content": "", "refusal": None})
    numbers = {}
    for step, index, block, piece in steps:
        if block.kind != "tool":
            if step == "delta":
                yield delta({"content" if block.kind == "text" else "reasoning_content": piece})
        elif step == "start":
            numbers[index] = len(numbers)
            call = {"index": numbers[index], "id": f"call_{_noise(rng, 24)}", "type": "function"}
            yield delta({"tool_calls": [{**call, "function": {"name": "save", "arguments": ""}}]})
        elif step == "delta":
            call = {"index": numbers[index], "function": {"arguments": piece}}
            yield delta({"tool_calls": [call]})
    yield delta({}, "tool_calls" if calls else "stop")
    yield frame([], {"prompt_tokens": 30, "completion_tokens": 315, "total_tokens": 345})
    yield b"data: [DONE]\n\n"


def _anthropic(steps, calls, dump, rng):
    def frame(name, **fields):
        payload = dump({"type": name, **fields})[:-1] + " " * rng.randrange(16)
        return f"event: {name}\ndata: {payload}}}\n\n".encode()

    usage = {"input_tokens": 30, "cache_creation_input_tokens": 0, "cache_read_input_tokens": 0}
    message = {
        "model": "claude-sonnet-4-5-20250929",
        "id": f"msg_{_noise(rng, 24)}",
        "type": "message",
        "role": "assistant",
        "content": [],
        "stop_reason": None,
        "stop_sequence": None,
        "usage": {**usage, "output_tokens": 1, "service_tier": "standard"},
    }
    yield frame("message_start", message=message)
    yield b'event: ping\ndata: {"type": "ping"}\n\n'
    deltas = {
        "text": ("text_delta", "text"),
        "reasoning": ("thinking_delta", "thinking"),
        "tool": ("input_json_delta", "partial_json"),
    }
    for step, index, block, piece in steps:
        if step == "start":
            call_id = f"toolu_{_noise(rng, 24)}"
            empty = {
                "text": {"type": "text", "text": ""},
                "reasoning": {"type": "thinking", "thinking": "", "signature": ""},
                "tool": {"type": "tool_use", "id": call_id, "name": "save", "input": {}},
            }
            yield frame("content_block_start", index=index, content_block=empty[block.kind])
        elif step == "delta":
            name, key = deltas[block.kind]
            yield frame("content_block_delta", index=index, delta={"type": name, key: piece})
        else:
            if block.kind == "reasoning":
                signature = {"type": "signature_delta", "signature": _noise(rng, 400)}
                yield frame("content_block_delta", index=index, delta=signature)
            yield frame("content_block_stop", index=index)
    ending = {"stop_reason": "tool_use" if calls else "end_turn", "stop_sequence": None}
    yield frame("message_delta", delta=ending, usage={**usage, "output_tokens": 315})
    yield frame("message_stop")


def _ollama(steps, calls, dump, rng):
    clock = itertools.count(4109, 12_347)

    def line(fields, **ending):
        seconds, micros = divmod(next(clock), 10**6)
        stamp = f"2026-07-28T06:{seconds // 60 % 60:02}:{seconds % 60:02}.{micros:06}".rstrip("0")
        message = {"role": "assistant", "content": "", **fields}
        payload = {"model": "qwen3:4b", "created_at": f"{stamp}Z", "message": message}
        return f"{dump({**payload, 'done': bool(ending), **ending})}\n".encode()

    for step, index, block, piece in steps:
        if block.kind != "tool":
            if step == "delta":
                yield line({"content" if block.kind == "text" else "thinking": piece})
        elif step == "stop":
            function = {"index": index, "name": "save", "arguments": json.loads(block.whole)}
            yield line({"tool_calls": [{"id": f"call_{_noise(rng, 8)}", "function": function}]})
    yield line({}, done_reason="stop", total_duration=508802, prompt_eval_count=30, eval_count=315)


def _responses_item(block, id, whole):
    status = "completed" if whole else "in_progress"
    if block.kind == "tool":
        item = {"type": "function_call", "status": status, "arguments": whole}
        return {"id": f"fc_{id}", **item, "call_id": f"call_{id[:24]}", "name": "save"}
    parts = [_responses_part(block, whole)] if whole else []
    if block.kind == "reasoning":
        return {"id": f"rs_{id}", "type": "reasoning", "summary": parts}
    item = {"type": "message", "status": status, "content": parts, "role": "assistant"}
    return {"id": f"msg_{id}", **item}


def _responses_part(block, text):
    if block.kind == "reasoning":
        return {"type": "summary_text", "text": text}
    return {"type": "output_text", "annotations": [], "logprobs": [], "text": text}


def _openai_responses(steps, calls, dump, rng):
    numbers = itertools.count()

    def frame(name, **fields):
        payload = {"type": f"response.{name}", "sequence_number": next(numbers), **fields}
        return f"event: response.{name}\ndata: {dump(payload)}\n\n".encode()

    response = {
        "id": f"resp_{_noise(rng, 48)}",
        "object": "response",
        "created_at": 1757687055,
        "status": "in_progress",
        "error": None,
        "incomplete_details": None,
        "model": "gpt-5-2025-08-07",
        "output": [],
        "parallel_tool_calls": True,
        "reasoning": {"effort": "high", "summary": "detailed"},
        "text": {"format": {"type": "text"}, "verbosity": "medium"},
        "tool_choice": "auto",
        "tools": [],
        "usage": None,
    }
    yield frame("created", response=response)
    yield frame("in_progress", response=response)
    names = {
        "text": ("output_text", "content_part", {"content_index": 0}),
        "reasoning": ("reasoning_summary_text", "reasoning_summary_part", {"summary_index": 0}),
        "tool": ("function_call_arguments", None, {}),
    }
    ids, items = {}, {}
    for step, index, block, piece in steps:
        stem, part, position = names[block.kind]
        if step == "start":
            ids[index] = _noise(rng, 48)
            items[index] = _responses_item(block, ids[index], "")
            yield frame("output_item.added", output_index=index, item=items[index])
        place = {"item_id": items[index]["id"], "output_index": index, **position}
        logprobs = {"logprobs": []} if block.kind == "text" else {}
        if step == "delta":
            padding = _noise(rng, -len(piece) % 16)
            yield frame(f"{stem}.delta", **place, delta=piece, **logprobs, obfuscation=padding)
        elif step == "stop":
            whole = block.whole
            key = "text" if part else "arguments"
            yield frame(f"{stem}.done", **place, **{key: whole}, **logprobs)
            if part:
                yield frame(f"{part}.done", **place, part=_responses_part(block, whole))
            items[index] = _responses_item(block, ids[index], whole)
            yield frame("output_item.done", output_index=index, item=items[index])
        elif part:
            yield frame(f"{part}.added", **place, part=_responses_part(block, ""))
    usage = {"input_tokens": 30, "output_tokens": 315, "total_tokens": 345}
    ending = {"status": "completed", "output": list(items.values()), "usage": usage}
    yield frame("completed", response=response | ending)


def _gemini(steps, calls, dump, rng):
    counts = itertools.count(5, 23)
    tail = {"modelVersion": "gemini-2.5-flash", "responseId": _noise(rng, 23)}

    def frame(part, **ending):
        count = next(counts)
        usage = {
            "promptTokenCount": 30,
            "candidatesTokenCount": count,
            "totalTokenCount": 30 + count,
            "promptTokensDetails": [{"modality": "TEXT", "tokenCount": 30}],
        }
        candidate = {"content": {"parts": [part], "role": "model"}, **ending, "index": 0}
        payload = {"candidates": [candidate], "usageMetadata": usage, **tail}
        return f"data: {dump(payload)}\r\n\r\n".encode()

    for step, _, block, piece in steps:
        if block.kind != "tool":
            if step == "delta":
                yield frame({"text": piece} | ({} if block.kind == "text" else {"thought": True}))
        elif step == "stop":
            yield frame({"functionCall": {"name": "save", "args": json.loads(block.whole)}})
    yield frame({"text": ""}, finishReason="STOP")


def _aws_frame(dump, rng, name, **fields):
    pairs = {":event-type": name, ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        bytes([len(key)]) + key.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for key, value in pairs.items()
    )
    payload = dump({**fields, "p": ALPHABET[: rng.randrange(2, 62)]}).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    message = prelude + zlib.crc32(prelude).to_bytes(4) + headers + payload
    return message + zlib.crc32(message).to_bytes(4)


def _in_aws_chunks(events, dump, rng):
    """Anthropic's events as InvokeModel passes them on: in base64, with no pings or spaces."""
    for event in events:
        payload = json.loads(event.partition(b"data: ")[2])
        if payload["type"] != "ping":
            packed = base64.b64encode(dump(payload).encode()).decode()
            yield _aws_frame(dump, rng, "chunk", bytes=packed)


def _bedrock(steps, calls, dump, rng):
    frame = functools.partial(_aws_frame, dump, rng)
    yield frame("messageStart", role="assistant")
    for step, index, block, piece in steps:
        if step == "delta":
            deltas = {
                "text": {"text": piece},
                "reasoning": {"reasoningContent": {"text": piece}},
                "tool": {"toolUse": {"input": piece}},
            }
            yield frame("contentBlockDelta", contentBlockIndex=index, delta=deltas[block.kind])
        elif step == "stop":
            yield frame("contentBlockStop", contentBlockIndex=index)
        elif block.kind == "tool":
            start = {"toolUse": {"name": "save", "toolUseId": f"tooluse_{_noise(rng, 22)}"}}
            yield frame("contentBlockStart", contentBlockIndex=index, start=start)
    yield frame("messageStop", stopReason="tool_use" if calls else "end_turn")
    usage = {"inputTokens": 30, "outputTokens": 315, "totalTokens": 345}
    yield frame("metadata", metrics={"latencyMs": 11454}, usage=usage)


def _cohere(steps, calls, dump, rng):
    def frame(name, **fields):
        return f"event: {name}\ndata: {dump({'type': name, **fields})}\n\n".encode()

    def change(name, index, **message):
        return frame(name, index=index, delta={"message": message})

    empty = {"content": [], "tool_plan": "", "tool_calls": [], "citations": []}
    opening = {"message": {"role": "assistant", **empty}}
    yield frame("message-start", id=_noise(rng, 36), delta=opening)
    for step, index, block, piece in steps:
        kind = "text" if block.kind == "text" else "thinking"
        if step == "stop":
            yield frame("tool-call-end" if block.kind == "tool" else "content-end", index=index)
        elif block.kind != "tool":
            content = {"type": kind, kind: ""} if step == "start" else {kind: piece}
            yield change(f"content-{step}", index, content=content)
        elif step == "start":
            function = {"name": "save", "arguments": ""}
            call = {"id": f"save_{_noise(rng, 12)}", "type": "function", "function": function}
            yield change("tool-call-start", index, tool_calls=call)
        else:
            yield change("tool-call-delta", index, tool_calls={"function": {"arguments": piece}})
    usage = {
        "billed_units": {"input_tokens": 30, "output_tokens": 310},
        "tokens": {"input_tokens": 525, "output_tokens": 315},
    }
    ending = {"finish_reason": "TOOL_CALL" if calls else "COMPLETE", "usage": usage}
    yield frame("message-end", delta=ending)
    yield b"data: [DONE]\n\n"


def _gemini_interactions(steps, calls, dump, rng):
    def frame(name, **fields):
        return f"event: {name}\ndata: {dump({**fields, 'event_type': name})}\n\n".encode()

    id = f"v1_{_noise(rng, 67)}"
    interaction = {"id": id, "object": "interaction", "model": "gemini-2.5-flash"}
    yield frame("interaction.created", interaction=interaction | {"status": "in_progress"})
    yield frame("interaction.status_update", interaction_id=id, status="in_progress")
    for step, index, block, piece in steps:
        if step == "start":
            call = {"id": _noise(rng, 8), "signature": "", "name": "save", "arguments": {}}
            empty = {
                "text": {"type": "model_output"},
                "reasoning": {"type": "thought"},
                "tool": {"type": "function_call", **call},
            }
            yield frame("step.start", index=index, step=empty[block.kind])
        elif step == "delta":
            text = {"text": piece, "type": "text"}
            deltas = {
                "text": text,
                "reasoning": {"content": text, "type": "thought_summary"},
                "tool": {"arguments": piece, "type": "arguments_delta"},
            }
            yield frame("step.delta", index=index, delta=deltas[block.kind])
        else:
            if block.kind == "reasoning":
                signature = {"signature": _noise(rng, 400), "type": "thought_signature"}
                yield frame("step.delta", index=index, delta=signature)
            yield frame("step.stop", index=index)
    usage = {"total_tokens": 345, "total_input_tokens": 30, "total_output_tokens": 315}
    ending = {"status": "requires_action" if calls else "completed", "usage": usage}
    yield frame("interaction.completed", interaction=interaction | ending)
    yield b"event: done\ndata: [DONE]\n\n"


WRITERS = {
    "openai-chat": _openai_chat,
    "anthropic": _anthropic,
    "ollama": _ollama,
    "openai-responses": _openai_responses,
    "gemini": _gemini,
    "bedrock": _bedrock,
    "cohere": _cohere,
    "gemini-interactions": _gemini_interactions,
}
