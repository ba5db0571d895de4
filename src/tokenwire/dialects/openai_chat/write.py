"""Blocks to Chat chunks and replies."""

import collections
import re
from collections.abc import Iterable

import attrs

from ...assembly.budget import Budget
from ...framing.envelopes import Envelope
from ...json.codec import present
from ...model.blocks import (
    CUSTOM_CALL,
    Block,
    BrokenToolCall,
    Image,
    JSONObject,
    Reasoning,
    Refusal,
    Text,
    ToolCall,
)
from ...model.errors import ErrorKind
from ...model.message import NO_USAGE, Message, Usage
from ..openai_forms import openai_error
from ..writer import HOLE, Streamed, WriteDelta, Writer, words_for
from .blocks import call_json, reasoning_fields
from .read import STOP_REASONS

_MAX_CHOICES = 128  # the largest `n` that OpenAI takes
_has_no_choices = re.compile(rb'"choices": ?\[\]').search
_split_frames = re.compile(rb"(?<=\n\n)|(?<=\r\n\r\n)").split


class ChatWriter(Writer):
    """Writes one response as `/chat/completions` would."""

    id_prefix = "chatcmpl-"
    stop_words = words_for(
        STOP="stop",
        TOOL_CALLS="tool_calls",
        LENGTH="length",
        REFUSAL="content_filter",
    )
    signed_blocks = (Reasoning, ToolCall)
    stop_reasons = STOP_REASONS
    exposes_broken_calls = has_choices = has_refusals = True

    def __init__(self, envelope: Envelope, budget: Budget, created: int) -> None:
        super().__init__(envelope, budget, created)
        self._call_counts = {0: 0}
        self._call_indexes: dict[tuple[int, str], int] = {}
        self._details = self._images = 0

    def takes_image(self, image: Image) -> bool:
        return True

    def wanted(self, frames: bytes) -> bytes:
        if self._streams_usage or not _has_no_choices(frames):
            return frames
        return b"".join(frame for frame in _split_frames(frames) if not _has_no_choices(frame))

    @property
    def _streams_usage(self) -> bool:
        """Programs that did not ask for usage take `choices[0]` of every chunk."""
        return self.request is None or self.request.streams_usage is not False

    def start(self) -> bytes:
        return self._chunk({"role": "assistant", "content": ""}, 0)

    def open(self, block: Streamed, choice: int) -> tuple[bytes, WriteDelta]:
        opening = self._introduce(choice)
        if isinstance(block, ToolCall):
            index = self._call_indexes[choice, block.id] = self._next_call(choice)
            function = {"name": block.name, "arguments": ""}
            call = {"index": index, "id": block.id, "type": "function", "function": function}
            opening += self._chunk({"tool_calls": [call]}, choice)
            delta: JSONObject = {"tool_calls": [{"index": index, "function": {"arguments": HOLE}}]}
        else:
            delta = {"content" if isinstance(block, Text) else "reasoning_content": HOLE}
        return opening, self.deltas(self._chunk_json(delta, choice))

    def close(self, block: Block, choice: int) -> bytes:
        if isinstance(block, Text):
            delta = {"annotations": block.citations} if block.citations else {}
            logprobs = {"content": tuple(block.logprobs)} if block.logprobs else None
            return self._chunk(delta, choice, logprobs=logprobs) if delta or logprobs else b""
        if isinstance(block, Reasoning) and block.signature:
            return self.whole(Reasoning("", block.signature, extra=block.extra), choice)
        if isinstance(block, ToolCall) and block.signature:
            index = self._call_indexes[choice, block.id]
            signed = call_json(block)["extra_content"]
            # The official stream helper asserts that each fragment has a function.
            fragment = {"index": index, "function": {"arguments": ""}, "extra_content": signed}
            return self._chunk({"tool_calls": [fragment]}, choice)
        return b""

    def whole(self, block: Block, choice: int) -> bytes:
        delta = self._fields([block])
        if not delta:
            return b""
        opening = self._introduce(choice)
        calls = delta.get("tool_calls")
        if calls:
            delta["tool_calls"] = [call | {"index": self._next_call(choice)} for call in calls]
        return opening + self._chunk(delta, choice)

    def finish(self, message: Message) -> bytes:
        choices = list(zip(self.choices, (message, *message.alternatives), strict=True))
        # A reader takes the stream as whole once each choice that it has seen is finished.
        chunks = [self._introduce(number) for number, _ in choices]
        chunks += [
            self._chunk({}, n, finish_reason=choice.raw_stop_reason) for n, choice in choices
        ]
        if message.usage != NO_USAGE and self._streams_usage:
            last = self._body("chat.completion.chunk", [], usage=_usage(message.usage))
            chunks.append(self.frame(last))
        return b"".join(chunks) + self.envelope.frame(b"[DONE]")

    def reply(self, message: Message) -> JSONObject:
        choices = []
        for number, choice in zip(self.choices, (message, *message.alternatives), strict=True):
            logprobs = [
                p for block in choice.blocks if isinstance(block, Text) for p in block.logprobs
            ]
            choices.append(
                {
                    "index": number,
                    "message": {
                        "role": "assistant",
                        "content": None,
                        **self._fields(choice.blocks),
                    },
                    "logprobs": {"content": logprobs} if logprobs else None,
                    "finish_reason": choice.raw_stop_reason,
                }
            )
        usage = None if message.usage == NO_USAGE else _usage(message.usage)
        return self._body("chat.completion", choices, usage=usage)

    def error_body(self, kind: ErrorKind, text: str, retry_after: float | None) -> JSONObject:
        return openai_error(kind, text)

    def _fields(self, blocks: Iterable[Block]) -> JSONObject:
        """The fields of a message or delta that hold these blocks."""
        texts: dict[str, list[str]] = collections.defaultdict(list)
        lists: dict[str, list[JSONObject]] = collections.defaultdict(list)
        fields: JSONObject = {}
        for block in blocks:
            if isinstance(block, Text):
                texts["content"].append(block.text)
                lists["annotations"] += block.citations
            elif isinstance(block, Refusal):
                texts["refusal"].append(block.text)
            elif isinstance(block, Reasoning):
                texts["reasoning_content"].append(block.text)
                if block.signature:
                    # The text has its own field, and readers would count a second copy instead.
                    signed = reasoning_fields(attrs.evolve(block, text=""))
                    for detail in signed.pop("reasoning_details", ()):
                        lists["reasoning_details"].append(detail | {"index": self._details})
                        self._details += 1
                    fields |= signed
            elif isinstance(block, (ToolCall, BrokenToolCall)):
                lists["tool_calls"].append(call_json(block))
            elif isinstance(block, Image):
                url = block.url or f"data:{block.media_type or 'image/png'};base64,{block.data}"
                # The official stream helper cannot add up lists whose entries have no index.
                image = {"type": "image_url", "image_url": {"url": url}, "index": self._images}
                lists["images"].append(image)
                self._images += 1
            elif block.type == CUSTOM_CALL and "custom" in block.data:
                lists["tool_calls"].append(block.data)
            elif block.type == "executed_tool":
                lists["executed_tools"].append(block.data)
            elif block.type == "audio":
                fields["audio"] = block.data
        joined = {key: "".join(pieces) for key, pieces in texts.items()}
        return {key: value for key, value in (joined | lists | fields).items() if value}

    def _next_call(self, choice: int) -> int:
        """Take the `index` for a choice's next call."""
        self._call_counts[choice] += 1
        return self._call_counts[choice] - 1

    def _introduce(self, choice: int) -> bytes:
        """The chunk that opens a choice with its role, unless that has been written."""
        if choice in self._call_counts:
            return b""
        # The official stream helper takes choices to first appear in the order of their numbers.
        earlier = self._introduce(choice - 1) if 0 < choice < _MAX_CHOICES else b""
        self._call_counts[choice] = 0
        return earlier + self._chunk({"role": "assistant", "content": ""}, choice)

    def _chunk(self, delta: JSONObject, choice: int, **more: object) -> bytes:
        return self.frame(self._chunk_json(delta, choice, **more))

    def _chunk_json(self, delta: JSONObject, choice: int, **more: object) -> JSONObject:
        choices = [{"index": choice, "delta": delta, "finish_reason": None, **more}]
        return self._body("chat.completion.chunk", choices)

    def _body(self, kind: str, choices: list[JSONObject], usage: object = None) -> JSONObject:
        id, model = self.id or f"{self.id_prefix}0", self.model or ""
        body = {
            "id": id,
            "object": kind,
            "created": self.created,
            "model": model,
            "choices": choices,
        }
        return body | {"usage": usage} if usage else body


def _usage(usage: Usage) -> JSONObject:
    prompt, completion = usage.input_tokens or 0, usage.output_tokens or 0
    cache = present(
        cached_tokens=usage.cache_read_tokens, cache_write_tokens=usage.cache_write_tokens
    )
    return present(
        prompt_tokens=prompt,
        completion_tokens=completion,
        total_tokens=prompt + completion,
        prompt_tokens_details=cache or None,
        completion_tokens_details=present(reasoning_tokens=usage.reasoning_tokens) or None,
    )
