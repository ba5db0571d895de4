"""Converse events and replies to blocks.

A stream is binary frames, whose header names the event. Each block has a `contentBlockIndex`:

    messageStart
    contentBlockStart, contentBlockDelta..., contentBlockStop      for each block
    messageStop                                                    with the stop reason
    metadata                                                       with the usage

Text and reasoning have no start event, so their first delta opens them. There is no `type` field:
a start or a delta is an object whose one key says what it holds. A `toolUse` becomes a call, unless
the server runs it, and then it and its `toolResult` are kept as they came.

`messageStop` is the proof, but the usage follows it, so `Done` waits for the end of the input.
"""

import base64
from collections.abc import Callable
from typing import Any

from msgspec import Struct, to_builtins

from ...assembly.drafts import CUT_INPUT, Draft, OpaqueDraft, ReasoningDraft, TextDraft
from ...json.codec import ANYTHING, Schema, dumps, present
from ...model.blocks import Block, Image, JSONObject, Opaque
from ...model.message import StopReason
from ..indexed import IndexedReader
from ..reader import Unrecognised, count, stop_table, total

STOP_REASONS = stop_table(
    STOP="end_turn stop_sequence",
    TOOL_CALLS="tool_use",
    LENGTH="max_tokens model_context_window_exceeded",
    REFUSAL="guardrail_intervened content_filtered refusal",
    INCOMPLETE="malformed_model_output malformed_tool_use",
)


class _Thought(Struct, gc=False, rename="camel"):
    """Reasoning. A delta has the text itself, where a reply has it under `reasoningText`."""

    text: str | None = None
    signature: str | None = None
    redacted_content: str | None = None
    reasoning_text: "_Thought | None" = None


class _ToolUse(Struct, gc=False, rename="camel", omit_defaults=True):
    """A call, its start, or a fragment of its input."""

    tool_use_id: str | None = None
    name: str | None = None
    type: str | None = None
    input: Any = None


class _Cited(Struct, gc=False):
    """Text with its citations, as an unstreamed reply has it."""

    content: "list[_Piece] | None" = None
    citations: list[JSONObject] | None = None


class _Piece(Struct, gc=False, rename="camel"):
    """A block of a reply, or the start or a delta of a streamed one."""

    text: str | None = None
    reasoning_content: _Thought | None = None
    tool_use: _ToolUse | None = None
    tool_result: JSONObject | list[Any] | None = None
    citation: JSONObject | None = None
    citations_content: _Cited | None = None
    image: JSONObject | None = None


class _Event(Struct, gc=False, rename="camel"):
    """The payload of any event."""

    content_block_index: int = 0
    delta: _Piece | None = None
    start: _Piece | None = None
    stop_reason: str | None = None
    usage: JSONObject | None = None
    service_tier: Any = None
    trace: Any = None
    additional_model_response_fields: Any = None


class _Message(Struct, gc=False):
    """The blocks of an unstreamed reply."""

    content: list[_Piece]


class _Output(Struct, gc=False):
    """The object around that message."""

    message: _Message


class _Reply(_Event, gc=False):
    """An unstreamed reply, which ends with the fields of `messageStop` and `metadata`."""

    output: _Output | None = None


_EVENT, _REPLY, _OBJECT = Schema(_Event), Schema(_Reply), Schema(JSONObject)
_NOTHING = _Piece()


class BedrockReader(IndexedReader):
    """Reads one response of `/converse-stream` or `/converse`."""

    proof = "messageStop"

    @staticmethod
    def recognises(payload: JSONObject) -> bool:
        return "stopReason" in payload and "output" in payload

    def event(self, payload: bytes, name: bytes) -> None:
        out = self.out
        if name == b"contentBlockDelta":
            event = out.parse(_EVENT, payload)
            self._delta(event.content_block_index, event.delta or _NOTHING)
        elif name == b"contentBlockStart":
            event = out.parse(_EVENT, payload)
            self.close(event.content_block_index)
            self._start(event.content_block_index, event.start or _NOTHING)
        elif name == b"contentBlockStop":
            self.close(out.parse(_EVENT, payload).content_block_index)
        elif name == b"messageStart":
            self.begin_message()
            out.start()
        elif name in (b"messageStop", b"metadata"):
            self._ending(out.parse(_EVENT, payload))
            out.proven = out.proven or name == b"messageStop"
        else:
            raise Unrecognised

    def document(self, payload: bytes) -> None:
        out = self.out
        reply = out.parse(_REPLY, payload)
        if reply.output is None or out.started:
            raise Unrecognised
        out.start()
        unread: list[JSONObject] = []
        for index, piece in enumerate(reply.output.message.content):
            if not self._whole(index, piece):
                # `_Piece` has skipped this block's fields, so it takes a second parse to keep them.
                unread = unread or out.parse(_OBJECT, payload)["output"]["message"]["content"]
                out.add(Opaque(next(iter(unread[index]), ""), unread[index]))
            self.close(index)
        self._ending(reply)
        out.proven = True

    def _whole(self, index: int, piece: _Piece) -> bool:
        """Read a block of an unstreamed reply. Returns false if its kind is unknown."""
        out = self.out
        cited, use = piece.citations_content, piece.tool_use
        if cited:
            draft = self._draft(index, TextDraft)
            out.append(draft, "".join(part.text or "" for part in cited.content or ()))
            out.attach(draft, citations=cited.citations)
        elif use and use.type != "server_tool_use":
            call = self.open[index] = out.whole_call(use.tool_use_id, use.name, use.input, 0)
            out.update(call, closed_up=True)
        elif use or piece.tool_result or piece.image:
            self._start(index, piece)
        elif piece == _NOTHING:
            return False
        else:
            self._delta(index, piece)
        return True

    def _start(self, index: int, start: _Piece) -> None:
        out = self.out
        use = start.tool_use
        if use and use.type != "server_tool_use":
            self.begin_call(index, use.tool_use_id, use.name, use.input)
            return
        form: type[OpaqueDraft]
        if use:
            kind, data = "toolUse", to_builtins(use)
            form = _ImageDraft if start.image else OpaqueDraft
        elif start.image:
            kind, data, form = "image", start.image, _ImageDraft
        else:
            kind, data, form = "toolResult", start.tool_result, _ResultDraft
        if isinstance(data, dict):
            self.open[index] = out.open_opaque(form, kind, data)
        elif start != _NOTHING:
            self._delta(index, start)
        else:
            out.unknown()

    def _delta(self, index: int, delta: _Piece) -> None:
        out = self.out
        draft = self.open.get(index)
        if delta.text is not None:
            if type(draft) is TextDraft:
                out.append(draft, delta.text)
            elif delta.text:
                out.append(self._draft(index, TextDraft), delta.text)
        elif delta.reasoning_content:
            thought = delta.reasoning_content.reasoning_text or delta.reasoning_content
            if type(draft) is not ReasoningDraft:
                draft = self.begin_text(index, ReasoningDraft)
            out.append(draft, thought.text or "")
            blob = thought.signature or thought.redacted_content
            if blob:
                if draft.signature and not thought.signature:  # each blob is a block of its own
                    self.close(index)
                    draft = self._draft(index, ReasoningDraft)
                out.sign(draft, blob)
                out.update(draft, redacted=not thought.signature)
        elif delta.tool_use:
            self.add_input(index, delta.tool_use.input)
        elif delta.citation:
            out.attach(self._draft(index, TextDraft), citations=[delta.citation])
        elif isinstance(delta.tool_result, list) and isinstance(draft, _ResultDraft):
            out.append(draft, dumps(delta.tool_result).decode() + "\n")
        elif isinstance(draft, _ImageDraft):
            self._image_delta(index, draft, delta.image)
        else:
            self.unknown_delta(index)

    def _image_delta(self, index: int, draft: Draft, image: JSONObject | None) -> None:
        data = _image_bytes(image)
        if data:
            self.out.append(draft, data + " ")
        else:
            self.unknown_delta(index)

    def _draft(self, index: int, kind: type[Draft]) -> Draft:
        """Text and reasoning have no start event."""
        draft = self.open.get(index)
        return draft if draft and type(draft) is kind else self.begin_text(index, kind)

    def _ending(self, event: _Event) -> None:
        """Read the stop reason, the usage and the trace, whichever of them the event has."""
        out = self.out
        raw = event.stop_reason
        if raw:
            out.stop(raw, STOP_REASONS.get(raw, StopReason.OTHER))
        if event.trace:
            out.describe("trace", event.trace)
        if event.additional_model_response_fields:
            out.describe("additionalModelResponseFields", event.additional_model_response_fields)
        if event.usage:
            usage = out.raw_usage(event.usage | present(serviceTier=event.service_tier))
            read = count(usage, "cacheReadInputTokens")
            written = count(usage, "cacheWriteInputTokens")
            # `inputTokens` leaves out what was read from the cache or written to it.
            inputs = total(count(usage, "inputTokens"), read, written)
            out.usage(inputs, count(usage, "outputTokens"), read, written)


class _ResultDraft(OpaqueDraft):
    """Its text is the JSON list of each delta, one to a line."""

    def block(self, cut: bool, max_depth: int, note: Callable[[str], None]) -> Block:
        if not self.text:
            return Opaque(self.type, self.data)
        first = self.data.get("content")
        later = [item for line in self.text.encode().splitlines() for item in ANYTHING.strict(line)]
        content = first + later if isinstance(first, list) else later
        return Opaque(self.type, self.data | {"content": content})


class _ImageDraft(OpaqueDraft):
    """Its text is the base64 of each delta, with spaces between."""

    label = "an image"

    def block(self, cut: bool, max_depth: int, note: Callable[[str], None]) -> Block:
        pieces = [_image_bytes(self.data), *self.text.split()]
        try:
            content = b"".join([base64.b64decode(piece) for piece in pieces])
        except ValueError:
            content = b""
        if not content:
            return Opaque("image", {**self.data, CUT_INPUT: self.text})
        return Image.from_bytes(content, f"image/{self.data.get('format')}")


def _image_bytes(image: JSONObject | None) -> str:
    """The base64 that an image, or a delta of one, holds. It is empty if there is none."""
    source = image.get("source") if image else None
    data = source.get("bytes") if isinstance(source, dict) else None
    return data if isinstance(data, str) else ""
