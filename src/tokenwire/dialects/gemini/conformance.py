"""What a Gemini server must send. The shapes are those of `google.genai.types`.

The JSON is made from protocol buffers, which leave out whatever is zero or empty. So almost no
field is required.
"""

from typing import Literal, TypeAlias

from ...model.blocks import JSONObject
from ..rules.base import Rules
from ..rules.departures import Departures
from ..rules.shapes import Count, Name, Shape

_FinishReason: TypeAlias = Literal[
    "FINISH_REASON_UNSPECIFIED", "STOP", "MAX_TOKENS", "SAFETY", "RECITATION", "LANGUAGE", "OTHER",
    "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MALFORMED_FUNCTION_CALL", "IMAGE_SAFETY",
    "IMAGE_PROHIBITED_CONTENT", "IMAGE_OTHER", "NO_IMAGE", "IMAGE_RECITATION",
    "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS", "MISSING_THOUGHT_SIGNATURE",
    "MALFORMED_RESPONSE", "ESCALATION", "PUP_LIMITED_DISABLED", "CONTINUATION", "MODEL_ARMOR",
]  # fmt: skip
_BlockReason: TypeAlias = Literal[
    "BLOCKED_REASON_UNSPECIFIED", "SAFETY", "OTHER", "BLOCKLIST", "PROHIBITED_CONTENT",
    "IMAGE_SAFETY", "MODEL_ARMOR", "JAILBREAK",
]  # fmt: skip
_Status: TypeAlias = Literal[
    "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND", "ALREADY_EXISTS",
    "PERMISSION_DENIED", "UNAUTHENTICATED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION", "ABORTED",
    "OUT_OF_RANGE", "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS",
]  # fmt: skip


class _Camel(Shape, rename="camel"):
    """A shape whose fields are in camelCase on the wire."""


class _FunctionCall(_Camel):
    """A call, or a piece of one whose arguments are streamed."""

    id: str | None = None
    name: Name | None = None
    args: JSONObject | None = None
    will_continue: bool | None = None


class _Blob(_Camel):
    """Media, in base64."""

    mime_type: Name
    data: str


class _Part(_Camel):
    """One piece of content. Its keys say what it is."""

    text: str | None = None
    thought: bool | None = None
    thought_signature: str | None = None
    function_call: _FunctionCall | None = None
    inline_data: _Blob | None = None


class _Content(_Camel):
    """A candidate's parts."""

    role: Literal["model"] | None = None
    parts: list[_Part] | None = None


class _Candidate(_Camel):
    """One of the answers."""

    index: Count | None = None
    content: _Content | None = None
    finish_reason: _FinishReason | None = None


class _Feedback(_Camel):
    """Why the prompt was blocked, if it was."""

    block_reason: _BlockReason | None = None


class _Usage(_Camel):
    """The token counts so far."""

    prompt_token_count: Count | None = None
    candidates_token_count: Count | None = None
    thoughts_token_count: Count | None = None
    cached_content_token_count: Count | None = None
    total_token_count: Count | None = None


class _Response(_Camel):
    """A chunk of a stream, or a whole reply."""

    candidates: list[_Candidate] | None = None
    prompt_feedback: _Feedback | None = None
    usage_metadata: _Usage | None = None
    model_version: str | None = None
    response_id: str | None = None


class _Problem(Shape):
    """What is under "error"."""

    code: Count
    message: str
    status: _Status


class _Error(Shape):
    """The body of a failed request, or a failure in a stream."""

    error: _Problem


class GeminiRules(Rules):
    """Chunks have the shape of a whole reply, and each candidate's last has a finish reason."""

    error_shape = _Error
    last_event = "a finishReason for each candidate"
    takes_bare_errors = True

    def __init__(self, departures: Departures) -> None:
        super().__init__(departures)
        self._finished: dict[int, bool] = {}
        self._is_blocked = self._call_continues = False

    def reply(self, body: JSONObject) -> None:
        self.event(body, "")
        if not self._is_whole():
            self.fault("candidates", self.last_event)

    def event(self, payload: JSONObject, name: str | None) -> None:
        if "error" in payload:
            self.error(payload)
            return
        response = self.fit(payload, _Response)
        self._is_blocked |= "blockReason" in response.get("promptFeedback", {})
        parts = ("promptTokenCount", "candidatesTokenCount")
        self.total(response.get("usageMetadata", {}), "usageMetadata", "totalTokenCount", *parts)
        for position, candidate in enumerate(response.get("candidates", [])):
            path, index = f"candidates[{position}]", candidate.get("index", 0)
            for number, part in enumerate(candidate.get("content", {}).get("parts", [])):
                where = f"{path}.content.parts[{number}]"
                if self._finished.get(index) and (part.get("text") or "functionCall" in part):
                    # Gemini itself goes on after STOP, when it has run code.
                    self.warn(where, "no content after the finishReason", part)
                    self._finished[index] = False
                if "functionCall" in part:
                    self._call(part["functionCall"], f"{where}.functionCall")
            self._finished[index] = self._finished.get(index) or "finishReason" in candidate

    def lines(self, frame: bytes) -> None:
        # The official client parses any other line as JSON, even a comment, and raises.
        for line in frame.splitlines():
            if not line.startswith(b"data: ") or frame.strip() == b"data:":
                expected = 'only "data: " and JSON, which is all that the official client reads'
                self.fault("", expected, line.decode(errors="replace"))

    def done_marker(self) -> None:
        self.fault("", "JSON, since the official client parses every event", "[DONE]")

    def end(self) -> None:
        if not self._is_whole():
            super().end()

    def _call(self, call: JSONObject, path: str) -> None:
        if not self._call_continues:
            self.call(f"{path}.id", call.get("id"))
            if "name" not in call:
                self.fault(f"{path}.name", "a name in a call's first part")
        self._call_continues = call.get("willContinue", False)

    def _is_whole(self) -> bool:
        """Whether every candidate has finished or, if there is none, the prompt was blocked."""
        return all(self._finished.values()) if self._finished else self._is_blocked
