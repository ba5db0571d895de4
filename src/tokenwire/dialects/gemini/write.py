"""Blocks to Gemini chunks and replies."""

from collections.abc import Iterable

import attrs

from ...json.codec import dumps, present
from ...model.blocks import Block, Image, JSONObject, Reasoning, Text, ToolCall
from ...model.errors import ErrorKind
from ...model.message import NO_USAGE, Message, Usage
from ..writer import HOLE, Streamed, WriteDelta, Writer, words_for
from .blocks import part_json
from .read import STOP_REASONS

_ERROR_STATUSES = {
    ErrorKind.RATE_LIMITED: "RESOURCE_EXHAUSTED",
    ErrorKind.QUOTA_EXHAUSTED: "RESOURCE_EXHAUSTED",
    ErrorKind.OVERLOADED: "UNAVAILABLE",
    ErrorKind.SERVER: "INTERNAL",
    ErrorKind.AUTH: "UNAUTHENTICATED",
    ErrorKind.NOT_FOUND: "NOT_FOUND",
}
_SOURCE_KEYS = ("citationMetadata", "groundingMetadata", "urlContextMetadata")
_RPC = "type.googleapis.com/google.rpc"


class GeminiWriter(Writer):
    """Writes one response as `:streamGenerateContent` or `:generateContent` would."""

    stop_words = words_for(
        STOP="STOP",
        TOOL_CALLS="STOP",
        LENGTH="MAX_TOKENS",
        REFUSAL="SAFETY",
        INCOMPLETE="MALFORMED_RESPONSE",
        OTHER="OTHER",
    )
    stop_reasons = STOP_REASONS
    signed_blocks = (Reasoning, Text, ToolCall)
    streams_arguments = False
    has_choices = carries_delay = True

    def takes_image(self, image: Image) -> bool:
        return bool(image.data)

    def open(self, block: Streamed, choice: int) -> tuple[bytes, WriteDelta]:
        assert not isinstance(block, ToolCall)
        return b"", self.deltas(self._chunk(type(block)(HOLE), choice))

    def close(self, block: Block, choice: int) -> bytes:
        if isinstance(block, (Text, Reasoning)) and (block.signature or _sources([block])):
            return self.whole(attrs.evolve(block, text=""), choice)
        return b""

    def whole(self, block: Block, choice: int) -> bytes:
        return b"" if part_json(block) is None else self.frame(self._chunk(block, choice))

    def keep_alive(self) -> bytes:
        return b""  # the official client takes a comment for the start of an error

    def finish(self, message: Message) -> bytes:
        return self.frame(self.reply(message))

    def reply(self, message: Message) -> JSONObject:
        choices = zip(self.choices, (message, *message.alternatives), strict=True)
        body = self._body([_candidate(choice, number) for number, choice in choices])
        feedback = (message.extra or {}).get("promptFeedback")
        if feedback:
            if not message.blocks:  # a blocked prompt has no candidates
                del body["candidates"]
            body["promptFeedback"] = feedback
        if message.usage != NO_USAGE:
            body["usageMetadata"] = _usage(message.usage)
        return body

    def error_body(self, kind: ErrorKind, text: str, retry_after: float | None) -> JSONObject:
        details: list[JSONObject] = []
        if kind is ErrorKind.QUOTA_EXHAUSTED:
            violations = [{"quotaId": "RequestsPerDay"}]
            details.append({"@type": f"{_RPC}.QuotaFailure", "violations": violations})
        elif kind is ErrorKind.CONTEXT_OVERFLOW:
            text = f"The input token count exceeds the maximum: {text}"
        if retry_after is not None:
            details.append({"@type": f"{_RPC}.RetryInfo", "retryDelay": f"{retry_after:.3f}s"})
        status = _ERROR_STATUSES.get(kind, "INVALID_ARGUMENT")
        code = self.statuses[kind]
        return {"error": present(code=code, message=text, status=status, details=details or None)}

    def error_frame(self, kind: ErrorKind, body: JSONObject) -> bytes:
        if "ai-sdk/" in self.user_agent:  # Vercel's reads only standard events, and skips bare JSON
            return self.frame(body)
        # Bare JSON, as Gemini itself sends. Google's JavaScript client skips one after "data:".
        return dumps(body) + b"\n"

    def _chunk(self, block: Block, choice: int) -> JSONObject:
        return self._body([_candidate(Message(blocks=(block,)), choice)])

    def _body(self, candidates: list[JSONObject]) -> JSONObject:
        # The text goes last, so that the last `HOLE` is its own.
        return present(modelVersion=self.model, responseId=self.id, candidates=candidates)


def _candidate(message: Message, number: int) -> JSONObject:
    parts = [part for part in map(part_json, message.blocks) if part]
    extra = message.extra or {}
    return _sources(message.blocks) | present(
        content={"role": "model", "parts": parts or [{"text": ""}]},
        index=number,
        finishReason=message.raw_stop_reason,
        finishMessage=extra.get("finishMessage"),
        continuationToken=extra.get("continuationToken"),
    )


def _sources(blocks: Iterable[Block]) -> JSONObject:
    """The fields of a candidate that these blocks' citations came in."""
    citations = (cited for block in blocks if isinstance(block, Text) for cited in block.citations)
    return {key: cited[key] for cited in citations for key in _SOURCE_KEYS if key in cited}


def _usage(usage: Usage) -> JSONObject:
    output = usage.output_tokens
    # Gemini counts thoughts apart from the output, and some vendors report more of them than of it.
    thoughts = usage.reasoning_tokens and min(usage.reasoning_tokens, output or 0)
    return present(
        promptTokenCount=usage.input_tokens,
        candidatesTokenCount=output and output - (thoughts or 0),
        thoughtsTokenCount=thoughts,
        cachedContentTokenCount=usage.cache_read_tokens,
        totalTokenCount=(usage.input_tokens or 0) + (output or 0),
    )
