"""Blocks to Responses events and replies. Each block is one output item."""

import functools
from types import MappingProxyType

import attrs

from ...assembly.budget import Budget
from ...framing.envelopes import Envelope
from ...json.codec import dumps, present
from ...model.blocks import (
    CUSTOM_CALL,
    Block,
    BrokenToolCall,
    Image,
    JSONObject,
    Opaque,
    Reasoning,
    Refusal,
    Text,
    ToolCall,
)
from ...model.errors import ErrorKind
from ...model.message import NO_USAGE, Message, StopReason, Usage
from ...model.request import Tool
from ..openai_forms import arguments_text, openai_error
from ..writer import HOLE, Streamed, WriteDelta, Writer, around_hole, words_for
from .read import INCOMPLETE_REASONS

# By item type: the family of its text events, and that of its part events.
_FAMILIES = {
    "message": ("response.output_text", "response.content_part"),
    "reasoning": ("response.reasoning_summary_text", "response.reasoning_summary_part"),
    "function_call": ("response.function_call_arguments", None),
}


class ResponsesWriter(Writer):
    """Writes one response as `/responses` would."""

    id_prefix = "resp_"
    stop_words = words_for(
        STOP="completed",
        TOOL_CALLS="completed",
        LENGTH="max_output_tokens",
        REFUSAL="content_filter",
    )
    signed_blocks = (Reasoning,)
    stop_reasons = MappingProxyType({"completed": StopReason.STOP, **INCOMPLETE_REASONS})
    unknown_stop = StopReason.INCOMPLETE
    sequential = exposes_broken_calls = has_refusals = names_reasoning = True

    def __init__(self, envelope: Envelope, budget: Budget, created: int) -> None:
        super().__init__(envelope, budget, created)
        self._sequence = -1
        self._items: list[JSONObject] = []
        self._ids: set[str] = set()
        self._pieces: list[str] = []
        self._place: JSONObject = {}
        """The fields that tie an event to the open item."""

    def takes_image(self, image: Image) -> bool:
        return bool(image.data)

    def respelled(self, call: ToolCall) -> Block:
        declared = self._tool_extras.get(call.name, {})
        namespace = declared.get("namespace")
        if namespace:
            extra = {**(call.extra or {}), "namespace": namespace["name"]}
            call = attrs.evolve(call, name=namespace["tool"], extra=extra)
        if CUSTOM_CALL not in declared:
            return call
        text = call.arguments.get("input")
        item = present(
            type=CUSTOM_CALL,
            id=f"ctc_{call.id}"[:64],
            call_id=call.id,
            name=call.name,
            namespace=namespace and namespace["name"],
            input=text if isinstance(text, str) else arguments_text(call),
            status="completed",
        )
        return Opaque(CUSTOM_CALL, item)

    @functools.cached_property
    def _tool_extras(self) -> dict[str, JSONObject]:
        tools = self.request.tools if self.request is not None else ()
        return {tool.name: tool.extra for tool in tools if isinstance(tool, Tool) and tool.extra}

    def start(self) -> bytes:
        response = self._response("in_progress", [])
        return b"".join(
            self._event(f"response.{s}", response=response) for s in ("created", "in_progress")
        )

    def open(self, block: Streamed, choice: int) -> tuple[bytes, WriteDelta]:
        item = self._item(block, len(self._items)) or {}
        opening = self._added(item, _part(block))
        name = f"{_FAMILIES[item['type']][0]}.delta"
        logprobs = {"logprobs": ()} if isinstance(block, Text) else {}
        before, _ = around_hole(dumps({"type": name, **self._place, **logprobs, "delta": HOLE}))
        frame = self.envelope.framer(before, name)

        def write(text: str) -> bytes:
            self.budget.keep(text)  # the last event repeats all the text
            self._pieces.append(text)
            self._sequence += 1
            return frame(b'%b,"sequence_number":%d}' % (dumps(text), self._sequence))

        return opening, write

    def close(self, block: Block, choice: int) -> bytes:
        # Done events repeat exactly what the deltas said.
        streamed = "".join(self._pieces)
        self._pieces.clear()
        self.budget.keep(
            attrs.evolve(block, arguments={}) if isinstance(block, ToolCall) else block
        )
        if isinstance(block, (Text, Reasoning)):
            block = attrs.evolve(block, text=streamed)
        # The official stream helper raises if an item's id changes.
        item = (self._item(block, len(self._items)) or {}) | present(id=self._place["item_id"])
        part = _part(block)
        frames = []
        if isinstance(block, (ToolCall, BrokenToolCall)):
            done = f"{_FAMILIES['function_call'][0]}.done"
            item["arguments"] = streamed
            frames.append(
                self._event(done, **self._place, name=block.name, arguments=item["arguments"])
            )
        elif part and isinstance(block, (Text, Reasoning, Refusal)):
            texts, parts = _FAMILIES[item["type"]]
            fields: JSONObject = {"text": block.text}
            if isinstance(block, Refusal):
                texts, fields = "response.refusal", {"refusal": block.text}
                frames.append(self._event(f"{texts}.delta", **self._place, delta=block.text))
            elif isinstance(block, Text):
                fields["logprobs"] = ()
            frames.append(self._event(f"{texts}.done", **self._place, **fields))
            frames.append(self._event(f"{parts}.done", **self._place, part=part))
        frames.append(
            self._event("response.output_item.done", output_index=len(self._items), item=item)
        )
        self._items.append(item)
        return b"".join(frames)

    def whole(self, block: Block, choice: int) -> bytes:
        item = self._item(block, len(self._items))
        if item is None:
            return b""
        part = _part(Refusal("")) if isinstance(block, Refusal) else None
        return self._added(item, part) + self.close(block, choice)

    def finish(self, message: Message) -> bytes:
        response = self._ending(message, self._items)
        return self._event(f"response.{response['status']}", response=response)

    def reply(self, message: Message) -> JSONObject:
        items = (self._item(block, position) for position, block in enumerate(message.blocks))
        return self._ending(message, [item for item in items if item])

    def error_body(self, kind: ErrorKind, text: str, retry_after: float | None) -> JSONObject:
        return openai_error(kind, text)

    def error_frame(self, kind: ErrorKind, body: JSONObject) -> bytes:
        # The flat fields are the documented form, and the nested ones make the SDK raise.
        error = body["error"]
        event = self._event(
            "error", code=error["code"], message=error["message"], param=None, error=error
        )
        # Codex looks only for this one. A response's error has fewer codes.
        code = "rate_limit_exceeded" if kind is ErrorKind.RATE_LIMITED else "server_error"
        failed = self._response("failed", []) | {
            "error": {"code": code, "message": error["message"]}
        }
        return event + self._event("response.failed", response=failed)

    def _added(self, item: JSONObject, part: JSONObject | None) -> bytes:
        """The events that announce an item and its one part, with their content left out."""
        index = len(self._items)
        if item["type"] == "reasoning":
            # xAI gives several items one id, and the official stream helper raises on that.
            if item["id"] in self._ids:
                item = item | {"id": f"{item['id']}_{index}"}
            self._ids.add(item["id"])
        self._place = {"item_id": item.get("id"), "output_index": index}
        if item["type"] == "message":
            item = item | {"status": "in_progress", "content": []}
            self._place["content_index"] = 0
        elif item["type"] == "reasoning":
            item = {"type": "reasoning", "id": item["id"], "summary": []}
            self._place["summary_index"] = 0
        elif item["type"] == "function_call":
            item = item | {"status": "in_progress", "arguments": ""}
        added = self._event("response.output_item.added", output_index=index, item=item)
        if part is None:
            return added
        return added + self._event(f"{_FAMILIES[item['type']][1]}.added", **self._place, part=part)

    def _item(self, block: Block, position: int) -> JSONObject | None:
        """A block as a finished output item, or `None` if it has no such form."""
        extra = block.extra or {}
        suffix = f"{(self.id or '0')[-40:]}_{position}"
        if isinstance(block, (Text, Refusal)):
            message = present(type="message", id=f"msg_{suffix}", phase=extra.get("phase"))
            return message | {"role": "assistant", "status": "completed", "content": [_part(block)]}
        if isinstance(block, Reasoning):
            summary = [_part(block)] if block.text else []
            id = extra.get("id", f"rs_{suffix}")
            return present(
                type="reasoning", id=id, summary=summary, encrypted_content=block.signature
            )
        if isinstance(block, (ToolCall, BrokenToolCall)):
            return present(
                type="function_call",
                id=f"fc_{suffix}",
                call_id=block.id,
                name=block.name,
                namespace=extra.get("namespace"),
                caller=extra.get("caller"),
                arguments=arguments_text(block),
                status="completed" if isinstance(block, ToolCall) else "incomplete",
            )
        if isinstance(block, Image) and block.data:
            format = (block.media_type or "png").rpartition("/")[2]
            image = {"type": "image_generation_call", "id": f"ig_{suffix}", "status": "completed"}
            return image | extra | {"output_format": format, "result": block.data}
        # An unknown part of a message is opaque too, and must not turn into an item that we model.
        if isinstance(block, Opaque) and block.type not in _FAMILIES:
            return block.data if block.data.get("type") == block.type else None
        return None

    def _ending(self, message: Message, items: list[JSONObject]) -> JSONObject:
        """The reply in its final form, with its status and usage."""
        word = message.raw_stop_reason
        response = self._response("completed" if word == "completed" else "incomplete", items)
        if word != "completed":
            response["incomplete_details"] = {"reason": word}
        return response | {"usage": None if message.usage == NO_USAGE else _usage(message.usage)}

    def _response(self, status: str, items: list[JSONObject]) -> JSONObject:
        return {
            "id": self.id or f"{self.id_prefix}0",
            "object": "response",
            "created_at": self.created,
            "model": self.model or "",
            "status": status,
            "output": items,
            "error": None,
            "incomplete_details": None,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": (),
        }

    def _event(self, kind: str, **fields: object) -> bytes:
        self._sequence += 1
        return self.frame({"type": kind, **fields, "sequence_number": self._sequence}, kind)


def _part(block: Block) -> JSONObject | None:
    """The one part of a block's item, or `None` if such an item has no parts."""
    if isinstance(block, Text):
        logprobs = present(logprobs=tuple(block.logprobs) or None)
        return {
            "type": "output_text",
            "text": block.text,
            "annotations": block.citations,
            **logprobs,
        }
    if isinstance(block, Refusal):
        return {"type": "refusal", "refusal": block.text}
    if isinstance(block, Reasoning) and not block.redacted:
        return {"type": "summary_text", "text": block.text}
    return None


def _usage(usage: Usage) -> JSONObject:
    input, output = usage.input_tokens or 0, usage.output_tokens or 0
    return {
        "input_tokens": input,
        "output_tokens": output,
        "total_tokens": input + output,
        "input_tokens_details": {
            "cached_tokens": usage.cache_read_tokens or 0,
            "cache_write_tokens": usage.cache_write_tokens or 0,
        },
        "output_tokens_details": {"reasoning_tokens": usage.reasoning_tokens or 0},
    }
