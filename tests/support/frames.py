"""Streams in each dialect, written from the vendors' shapes without using our own writers.

A block is `("text", pieces)`, `("thought", pieces)` or `("call", pieces)`.
"""

import json

from tests.support.decoding import assert_in_order, in_chunks, run
from tokenwire.framing.eventstream import encode_frame, encode_headers

DONE = b"data: [DONE]\n\n"


def dumps(value):
    """Compact UTF-8, in which only lone surrogates are escaped."""
    text = json.dumps(value, separators=(",", ":"), ensure_ascii=False)
    return text.encode(errors="backslashreplace")


def aws_frame(payload, **headers):
    named = {":" + name.replace("_", "-"): value for name, value in headers.items()}
    return encode_frame(encode_headers(named), payload)


class Wire:
    streams_arguments = True
    trailer = ()
    """What usually follows the proof of completion."""

    def __repr__(self):
        return self.dialect

    def wrap(self, data, payload):
        """The frame for `payload`, with `data` as its JSON."""
        return b"data: %b\n\n" % data

    def frame(self, payload):
        return payload if isinstance(payload, bytes) else self.wrap(dumps(payload), payload)

    def body(self, *payloads):
        return b"".join(map(self.frame, payloads))

    def opening(self):
        return []

    def block(self, kind, pieces, index=0):
        deltas = [self.delta(kind, piece, index) for piece in pieces]
        return [*self.begin(kind, index), *deltas, *self.close(kind, index)]

    def begin(self, kind, index=0):
        return []

    def close(self, kind, index=0):
        return []

    def reply(self, *blocks, cut=False):
        """The payloads of a reply, up to its proof. If `cut`, the token limit ended it."""
        payloads = self.opening()
        for index, (kind, pieces) in enumerate(blocks):
            whole = kind == "call" and not self.streams_arguments
            payloads += self.block(kind, ["".join(pieces)] if whole else pieces, index)
        return payloads + self.ending(cut)

    def read(self, *payloads, **options):
        """Decode, checking on the way that the events are in order and that splits do not count."""
        body = self.body(*payloads)
        outcome = run(self.dialect, body, **options)
        assert run(self.dialect, in_chunks(body, 7), **options).events == outcome.events
        if options.get("retain", True):
            assert_in_order(outcome.events)
        return outcome

    def read_document(self, value, **options):
        return self.read(json.dumps(value, indent=1).encode(), **options)


class NamedEvents(Wire):
    name_key = "type"

    def wrap(self, data, payload):
        name = payload.get(self.name_key) if isinstance(payload, dict) else None
        return b"event: %b\ndata: %b\n\n" % (ascii(name).strip("'").encode(), data)


class Chat(Wire):
    dialect = "openai-chat"
    trailer = (DONE,)

    def chunk(self, delta=None, finish=None, index=0, **choice):
        choice = {"index": index, "delta": delta or {}, "finish_reason": finish, **choice}
        return {"id": "r1", "created": 17, "model": "m", "choices": [choice]}

    def fragment(self, arguments=None, name=None, **labels):
        function = {"name": name, "arguments": arguments}
        return self.chunk({"tool_calls": [{**labels, "function": function}]})

    def begin(self, kind, index=0):
        return [self.fragment("", "save", index=index, id=f"c{index}")] if kind == "call" else []

    def delta(self, kind, piece, index=0):
        if kind == "call":
            return self.fragment(piece, index=index)
        return self.chunk({"content" if kind == "text" else "reasoning_content": piece})

    def ending(self, cut=False):
        usage = {"prompt_tokens": 3, "completion_tokens": 5}
        return [self.chunk(finish="length" if cut else "stop") | {"usage": usage}]

    def failure(self):
        return {"error": {"message": "Overloaded", "type": "overloaded_error"}}


class Anthropic(NamedEvents):
    dialect = "anthropic"

    def opening(self):
        message = {"id": "r1", "model": "m", "content": [], "usage": {"input_tokens": 3}}
        return [{"type": "message_start", "message": message}]

    def start(self, index=0, **block):
        return {"type": "content_block_start", "index": index, "content_block": block}

    def change(self, index=0, **delta):
        return {"type": "content_block_delta", "index": index, "delta": delta}

    def begin(self, kind, index=0):
        if kind == "call":
            return [self.start(index, type="tool_use", id=f"c{index}", name="save", input={})]
        name = "text" if kind == "text" else "thinking"
        return [self.start(index, type=name, **{name: ""})]

    def delta(self, kind, piece, index=0):
        if kind == "call":
            return self.change(index, type="input_json_delta", partial_json=piece)
        name = "text" if kind == "text" else "thinking"
        return self.change(index, type=f"{name}_delta", **{name: piece})

    def close(self, kind=None, index=0):
        return [{"type": "content_block_stop", "index": index}]

    def ending(self, cut=False, word="end_turn"):
        delta = {"stop_reason": "max_tokens" if cut else word}
        usage = {"output_tokens": 5}
        return [{"type": "message_delta", "delta": delta, "usage": usage}, {"type": "message_stop"}]

    def failure(self):
        return {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}


class Ollama(Wire):
    dialect = "ollama"
    streams_arguments = False

    def wrap(self, data, payload):
        return data + b"\n"

    def line(self, **message):
        message = {"role": "assistant", "content": "", **message}
        return {"model": "m", "created_at": "2025-01-01", "message": message, "done": False}

    def delta(self, kind, piece, index=0):
        if kind == "call":
            function = {"name": "save", "arguments": json.loads(piece)}
            return self.line(tool_calls=[{"id": f"c{index}", "function": function}])
        return self.line(**{"content" if kind == "text" else "thinking": piece})

    def ending(self, cut=False):
        last = {"done": True, "done_reason": "length" if cut else "stop"}
        return [self.line() | last | {"prompt_eval_count": 3, "eval_count": 5}]

    def failure(self):
        return {"error": "server busy, please try again"}


class Responses(NamedEvents):
    dialect = "openai-responses"

    def event(self, name, index=0, **fields):
        return {"type": f"response.{name}", "sequence_number": 1, "output_index": index, **fields}

    def opening(self):
        return [{"type": "response.created", "response": {"id": "r1", "model": "m"}}]

    def item(self, kind, index=0):
        if kind == "call":
            ids = {"id": f"i{index}", "call_id": f"c{index}"}
            return {"type": "function_call", **ids, "name": "save"}
        return {"type": "message" if kind == "text" else "reasoning", "id": f"i{index}"}

    def begin(self, kind, index=0):
        return [self.event("output_item.added", index, item=self.item(kind, index))]

    def delta(self, kind, piece, index=0):
        families = {"text": "output_text", "call": "function_call_arguments"}
        name = families.get(kind, "reasoning_summary_text")
        return self.event(f"{name}.delta", index, item_id=f"i{index}", delta=piece)

    def close(self, kind, index=0, **final):
        return [self.event("output_item.done", index, item=self.item(kind, index) | final)]

    def ending(self, cut=False, **fields):
        status = "incomplete" if cut else "completed"
        response = {
            "status": status,
            "incomplete_details": {"reason": "max_output_tokens"} if cut else None,
            "usage": {"input_tokens": 3, "output_tokens": 5},
        }
        return [{"type": f"response.{status}", "response": response | fields}]

    def failure(self):
        return {"type": "error", "code": "server_is_overloaded", "message": "Overloaded"}


class Gemini(Wire):
    dialect = "gemini"
    streams_arguments = False

    def wrap(self, data, payload):
        return b"data: %b\r\n\r\n" % data

    def chunk(self, *parts, **candidate):
        candidate = {"content": {"role": "model", "parts": list(parts)}, **candidate}
        return {"candidates": [candidate], "modelVersion": "m", "responseId": "r1"}

    def delta(self, kind, piece, index=0):
        if kind == "call":
            call = {"id": f"c{index}", "name": "save", "args": json.loads(piece)}
            return self.chunk({"functionCall": call})
        return self.chunk({"text": piece} if kind == "text" else {"text": piece, "thought": True})

    def ending(self, cut=False):
        usage = {"promptTokenCount": 3, "candidatesTokenCount": 5}
        return [self.chunk(finishReason="MAX_TOKENS" if cut else "STOP") | {"usageMetadata": usage}]

    def failure(self):
        return {"error": {"code": 503, "message": "Try later", "status": "UNAVAILABLE"}}


class Bedrock(Wire):
    """A payload is `{event type: body}`, as botocore gives it."""

    dialect = "bedrock"
    trailer = ({"metadata": {"usage": {"inputTokens": 3, "outputTokens": 5}}},)

    def wrap(self, data, payload):
        return aws_frame(data, message_type="event", event_type=next(iter(payload)))

    def frame(self, payload):
        if isinstance(payload, bytes):
            return payload
        return self.wrap(dumps(next(iter(payload.values()))), payload)

    def opening(self):
        return [{"messageStart": {"role": "assistant"}}]

    def start(self, index=0, **start):
        return {"contentBlockStart": {"contentBlockIndex": index, "start": start}}

    def change(self, index=0, **delta):
        return {"contentBlockDelta": {"contentBlockIndex": index, "delta": delta, "p": "abc"}}

    def begin(self, kind, index=0):
        use = {"toolUseId": f"c{index}", "name": "save"}
        return [self.start(index, toolUse=use)] if kind == "call" else []

    def delta(self, kind, piece, index=0):
        if kind == "call":
            return self.change(index, toolUse={"input": piece})
        if kind == "thought":
            return self.change(index, reasoningContent={"text": piece})
        return self.change(index, text=piece)

    def close(self, kind=None, index=0):
        return [{"contentBlockStop": {"contentBlockIndex": index}}]

    def ending(self, cut=False, word="end_turn"):
        return [{"messageStop": {"stopReason": "max_tokens" if cut else word}}]

    def failure(self):
        kind = "serviceUnavailableException"
        return aws_frame(b'{"message":"Try later"}', message_type="exception", exception_type=kind)


class Cohere(NamedEvents):
    dialect = "cohere"
    trailer = (DONE,)

    def change(self, name, index=0, **message):
        return {"type": name, "index": index, "delta": {"message": message}}

    def opening(self):
        message = {"role": "assistant", "content": [], "tool_plan": "", "tool_calls": []}
        return [{"id": "r1", "type": "message-start", "delta": {"message": message}}]

    def begin(self, kind, index=0):
        if kind == "call":
            function = {"name": "save", "arguments": ""}
            call = {"id": f"c{index}", "type": "function", "function": function}
            return [self.change("tool-call-start", index, tool_calls=call)]
        name = "text" if kind == "text" else "thinking"
        return [self.change("content-start", index, content={"type": name, name: ""})]

    def delta(self, kind, piece, index=0):
        if kind == "call":
            fragment = {"function": {"arguments": piece}}
            return self.change("tool-call-delta", index, tool_calls=fragment)
        name = "text" if kind == "text" else "thinking"
        return self.change("content-delta", index, content={name: piece})

    def plan(self, piece):
        return {"type": "tool-plan-delta", "delta": {"message": {"tool_plan": piece}}}

    def close(self, kind, index=0):
        return [{"type": "tool-call-end" if kind == "call" else "content-end", "index": index}]

    def ending(self, cut=False, word="COMPLETE", **fields):
        usage = {
            "billed_units": {"input_tokens": 1, "output_tokens": 2},
            "tokens": {"input_tokens": 3, "output_tokens": 5},
        }
        delta = {"finish_reason": "MAX_TOKENS" if cut else word, "usage": usage}
        return [{"type": "message-end", "delta": delta | fields}]

    def failure(self):
        return self.ending(word="ERROR", error="The model is overloaded", usage={})[0]


class Interactions(NamedEvents):
    dialect = "gemini-interactions"
    name_key = "event_type"
    trailer = (b"event: done\n" + DONE,)

    def start(self, index=0, **step):
        return {"index": index, "step": step, "event_type": "step.start"}

    def change(self, index=0, **delta):
        return {"index": index, "delta": delta, "event_type": "step.delta"}

    def opening(self):
        interaction = {"id": "r1", "status": "in_progress", "object": "interaction", "model": "m"}
        return [{"interaction": interaction, "event_type": "interaction.created"}]

    def begin(self, kind, index=0):
        if kind == "call":
            call = {"id": f"c{index}", "signature": "", "name": "save", "arguments": {}}
            return [self.start(index, type="function_call", **call)]
        return [self.start(index, type="model_output" if kind == "text" else "thought")]

    def delta(self, kind, piece, index=0):
        if kind == "call":
            return self.change(index, arguments=piece, type="arguments_delta")
        text = {"text": piece, "type": "text"}
        if kind == "text":
            return self.change(index, **text)
        return self.change(index, content=text, type="thought_summary")

    def close(self, kind=None, index=0):
        return [{"index": index, "event_type": "step.stop"}]

    def ending(self, cut=False, word="completed", **fields):
        usage = {"total_input_tokens": 3, "total_output_tokens": 5}
        interaction = {"id": "r1", "status": "incomplete" if cut else word, "usage": usage}
        return [{"interaction": interaction | fields, "event_type": "interaction.completed"}]

    def failure(self):
        error = {"code": "service_unavailable", "message": "Try later"}
        return {"error": error, "event_type": "error"}


WIRES = CHAT, ANTHROPIC, OLLAMA, RESPONSES, GEMINI, BEDROCK, COHERE, INTERACTIONS = (
    Chat(),
    Anthropic(),
    Ollama(),
    Responses(),
    Gemini(),
    Bedrock(),
    Cohere(),
    Interactions(),
)
