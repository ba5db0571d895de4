"""Cohere events and replies to blocks.

A stream names each event by its `type`, and has its content under `delta.message`:

    message-start
    content-start, content-delta..., citation-start, citation-end, content-end
    tool-plan-delta...
    tool-call-start, tool-call-delta..., tool-call-end
    message-end

Calls are followed by their `index`. Content is not, because servers give the thinking and the
answer the same one. So a block of content ends when the next block begins.
"""

import collections
from typing import Any

from msgspec import Struct

from ...assembly.drafts import Draft, ReasoningDraft, TextDraft
from ...json.codec import Schema
from ...model.blocks import JSONObject, Opaque
from ...model.message import StopReason
from ..indexed import IndexedReader
from ..reader import Reported, Unrecognised, count, stop_table
from .blocks import CITATION, PLAN

STOP_REASONS = stop_table(
    STOP="COMPLETE STOP_SEQUENCE", TOOL_CALLS="TOOL_CALL", LENGTH="MAX_TOKENS", INCOMPLETE="TIMEOUT"
)
FAILED = "ERROR"
"""The finish reason that reports a failure."""

_TYPES = (
    *("message-start", "message-end", "content-start", "content-delta", "content-end"),
    *("tool-plan-delta", "tool-call-start", "tool-call-delta", "tool-call-end"),
    *("citation-start", "citation-end"),
)
_CITED_REASONING = ("THINKING_CONTENT", "PLAN")


class _Content(Struct, gc=False):
    """An item of text or thinking, or a piece of one."""

    type: str | None = None
    text: str | None = None
    thinking: str | None = None


class _Function(Struct, gc=False):
    """What a call names, and its arguments or a fragment of them."""

    name: str | None = None
    arguments: str | None = None


class _Call(Struct, gc=False):
    """A tool call, its start, or a delta of it."""

    id: str | None = None
    function: _Function | None = None


class _Change(Struct, gc=False):
    """An event has one object where a whole message has a list. `message-start` has empty lists."""

    content: _Content | tuple[()] | None = None
    tool_plan: str | None = None
    tool_calls: _Call | tuple[()] | None = None
    citations: JSONObject | tuple[()] | None = None


class _Ending(Struct, gc=False):
    """The fields that say how a message ended."""

    finish_reason: str | None = None
    error: Any = None
    usage: JSONObject | None = None


class _Delta(_Ending, gc=False):
    """What an event brings: a change to the message, or its ending."""

    message: _Change | None = None


class _Event(Struct, gc=False):
    """Any event of a stream."""

    type: str | None = None
    id: Any = None
    index: int | None = None
    delta: _Delta | None = None
    logprobs: JSONObject | None = None


class _Message(Struct, gc=False):
    """The content of an unstreamed reply."""

    content: list[_Content] | None = None
    tool_plan: str | None = None
    tool_calls: list[_Call] | None = None
    citations: list[JSONObject] | None = None


class _Reply(_Ending, gc=False):
    """An unstreamed reply. It has no `type`, which tells it from an event."""

    type: Any = None
    id: Any = None
    message: _Message | None = None
    logprobs: list[JSONObject] | None = None


_EVENT, _REPLY = Schema(_Event), Schema(_Reply)
_NO_CHANGE = _Change()


class CohereReader(IndexedReader):
    """Reads one response of `/v2/chat`."""

    proof = "message-end"
    own_names = (b"message", b"content", b"tool", b"citation")

    @staticmethod
    def recognises(payload: JSONObject) -> bool:
        is_reply = "finish_reason" in payload and isinstance(payload.get("message"), dict)
        return is_reply or payload.get("type") in _TYPES

    def event(self, payload: bytes, name: bytes) -> None:
        out = self.out
        event = out.parse(_EVENT, payload)
        kind = event.type or name.decode("latin-1")
        change = (event.delta and event.delta.message) or _NO_CHANGE
        index = event.index or 0
        if kind == "content-delta" and isinstance(change.content, _Content):
            self._content_delta(change.content, event.logprobs)
        elif kind == "tool-call-delta" and isinstance(change.tool_calls, _Call):
            function = change.tool_calls.function
            self.add_input(index, function and function.arguments)
        elif kind == "tool-plan-delta" and change.tool_plan is not None:
            self._plan(change.tool_plan)
        elif kind == "content-start" and isinstance(change.content, _Content):
            self._start_content(change.content)
        elif kind == "tool-call-start" and isinstance(change.tool_calls, _Call):
            self._start_call(index, change.tool_calls)
        elif kind == "tool-call-end":
            self.close(index)
        elif kind == "citation-start" and isinstance(change.citations, dict):
            self._citations([change.citations])
        elif kind == "message-start":
            self.begin_message()
            out.start(event.id)
        elif kind == "message-end":
            self._ending(event.delta or _Ending())
            out.finish()
        elif kind not in _TYPES:
            raise Unrecognised
        elif kind not in ("content-end", "citation-end"):
            raise out.malformed(f"is a {kind} that lacks its content")

    def document(self, payload: bytes) -> None:
        out = self.out
        reply = None if out.started else out.parse(_REPLY, payload)
        if reply is None or reply.type is not None:  # a line of NDJSON
            self.event(payload, b"")
            return
        if reply.message is None and reply.finish_reason == FAILED:
            self._ending(reply)  # which raises the failure
        if reply.message is None or reply.finish_reason is None:
            raise Unrecognised
        out.start(reply.id)
        self._plan(reply.message.tool_plan or "")
        self._whole_content(reply.message, reply.logprobs)
        for index, call in enumerate(reply.message.tool_calls or ()):
            self._start_call(index, call)
            self.close(index)
        self._ending(reply)
        out.proven = True

    def _whole_content(self, message: _Message, logprobs: list[JSONObject] | None) -> None:
        """Content with its citations, each of which may name its item by `content_index`."""
        items = message.content or []
        texts = [index for index, item in enumerate(items) if item.type == "text"]
        cited: dict[int | None, list[JSONObject]] = collections.defaultdict(list)
        for citation in message.citations or ():
            index = count(citation, "content_index")
            if index is None or not 0 <= index < len(items):
                index = texts[0] if texts else None
            cited[index].append(citation)
        for index, item in enumerate(items):
            draft = self._start_content(item)
            # There is one list for the whole reply, so the last item gets it.
            if logprobs and draft is not None and index == len(items) - 1:
                self.out.attach(draft, logprobs=logprobs)
            self._citations(cited[index])
        self._citations(cited[None])

    def _start_content(self, content: _Content) -> Draft | None:
        """Open a block for an item of content, and return its draft if it is of a known type."""
        out = self.out
        draft: Draft | None = None
        if content.type == "thinking" or content.thinking:
            draft = out.open(ReasoningDraft, flowing=True)
            out.append(draft, content.thinking or "")
        if content.type == "text" or content.text:
            draft = out.open(TextDraft, flowing=True)
            out.append(draft, content.text or "")
        if draft is None and content.text is None and content.thinking is None:
            out.unknown()
        return draft

    def _content_delta(self, content: _Content, logprobs: JSONObject | None) -> None:
        out = self.out
        if content.text is None and content.thinking is None and logprobs is None:
            raise out.malformed("is a content-delta that lacks its text")
        if content.thinking:
            out.append(self._reasoning(None), content.thinking)
        if content.text:
            out.append(out.flow(TextDraft), content.text)
        if logprobs:
            out.attach(out.choice(0).flowing or out.flow(TextDraft), logprobs=[logprobs])

    def _plan(self, text: str) -> None:
        if text:
            self.out.append(self._reasoning(PLAN), text)

    def _reasoning(self, extra: JSONObject | None) -> Draft:
        """The block that thinking, or a plan, continues. The two never share one."""
        draft = self.out.choice(0).flowing
        if type(draft) is not ReasoningDraft or draft.extra != extra:
            draft = self.out.open(ReasoningDraft, flowing=True)
            self.out.update(draft, extra=extra and dict(extra))
        return draft

    def _citations(self, citations: list[JSONObject]) -> None:
        """Those in the text come first, since any other ends the text's block."""
        out = self.out
        in_text = [each for each in citations if each.get("type") not in _CITED_REASONING]
        if in_text:
            out.attach(out.flow(TextDraft), citations=in_text)
        for citation in citations:
            if citation.get("type") in _CITED_REASONING:
                out.add(Opaque(CITATION, citation))

    def _start_call(self, index: int, call: _Call) -> None:
        function = call.function or _Function()
        self.close(index)
        self.begin_call(index, call.id, function.name, None)
        if function.arguments:
            self.add_input(index, function.arguments)

    def _ending(self, ending: _Ending) -> None:
        out = self.out
        if ending.usage:
            # `billed_units` leaves out Cohere's own preamble, so it is not what the model read.
            usage = out.raw_usage(ending.usage)
            tokens = usage.get("tokens")
            out.usage(
                count(tokens, "input_tokens"),
                count(tokens, "output_tokens"),
                cache_read=count(usage, "cached_tokens"),
                reasoning=count(tokens, "reasoning_tokens"),
            )
        word = ending.finish_reason
        if ending.error or word == FAILED:
            raise Reported({"error": ending.error or "the generation failed"})
        out.stop(word, STOP_REASONS.get(word or "", StopReason.OTHER))
