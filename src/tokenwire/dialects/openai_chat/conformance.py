"""What a Chat server must send. The shapes are those of `openai.types.chat`."""

from typing import Literal, TypeAlias

from ...model.blocks import JSONObject
from ..rules.base import Rules
from ..rules.departures import NOTHING, Departures
from ..rules.openai import OpenAIRules
from ..rules.shapes import Count, Name, Shape, Tagged

_FinishReason: TypeAlias = Literal[
    "stop", "length", "tool_calls", "content_filter", "function_call"
]
_CUTS = ("length", "content_filter")


class _Details(Shape):
    """The parts of the prompt's count, or of the completion's."""

    cached_tokens: Count | None = None
    reasoning_tokens: Count | None = None


class _Usage(Shape):
    """The token counts."""

    prompt_tokens: Count
    completion_tokens: Count
    total_tokens: Count
    prompt_tokens_details: _Details | None = None
    completion_tokens_details: _Details | None = None


class _Logprob(Shape):
    """The score of one token."""

    token: str
    logprob: float
    top_logprobs: list[JSONObject]


class _Logprobs(Shape):
    """The scores of a choice's tokens."""

    content: list[_Logprob] | None = None


class _Function(Shape):
    """What a call names, and its arguments as JSON text."""

    name: Name
    arguments: str


class _FunctionCall(Tagged, tag="function"):
    """A whole call to a function."""

    id: Name
    function: _Function


class _CustomCall(Tagged, tag="custom"):
    """A whole call to a tool whose input is free text."""

    id: Name
    custom: JSONObject


class _Message(Shape):
    """The content of a choice in an unstreamed reply."""

    role: Literal["assistant"]
    content: str | None = None
    refusal: str | None = None
    tool_calls: list[_FunctionCall | _CustomCall] | None = None


class _Choice(Shape):
    """One of the answers in an unstreamed reply."""

    index: Count
    message: _Message
    finish_reason: _FinishReason
    logprobs: _Logprobs | None = None


class _Completion(Shape):
    """An unstreamed reply."""

    id: Name
    object: Literal["chat.completion"]
    created: Count
    model: str
    choices: list[_Choice]
    usage: _Usage | None = None


class _FunctionPiece(Shape):
    """A call's name, or more of its arguments."""

    name: str | None = None
    arguments: str | None = None


class _Fragment(Shape):
    """A piece of the call that `index` picks out."""

    index: Count
    id: str | None = None
    type: Literal["function", "custom"] | None = None
    function: _FunctionPiece | None = None


class _Delta(Shape):
    """What a chunk adds to a choice."""

    role: Literal["assistant"] | None = None
    content: str | None = None
    refusal: str | None = None
    tool_calls: list[_Fragment] | None = None


class _ChunkChoice(Shape):
    """One answer's share of a chunk."""

    index: Count
    delta: _Delta
    finish_reason: _FinishReason | None = None
    logprobs: _Logprobs | None = None


class _Chunk(Shape):
    """A frame of a stream."""

    id: Name
    object: Literal["chat.completion.chunk"]
    created: Count
    model: str
    choices: list[_ChunkChoice]
    usage: _Usage | None = None


class ChatRules(OpenAIRules):
    """Chunks of one id, in which each choice has a role, then content, then a finish reason."""

    last_event = "data: [DONE]"

    def __init__(self, departures: Departures) -> None:
        super().__init__(departures)
        self._id: str | None = None
        self._choices: dict[int, _ChoiceRules] = {}

    def reply(self, body: JSONObject) -> None:
        completion = self.fit(body, _Completion)
        self._usage(completion)
        if completion.get("choices") == []:
            self.fault("choices", "at least one choice", [])
        for position, choice in enumerate(completion.get("choices", [])):
            _ChoiceRules(self.departures).whole(choice, f"choices[{position}]")

    def event(self, payload: JSONObject, name: str | None) -> None:
        if payload.get("error"):
            self.error(payload)
            return
        chunk = self.fit(payload, _Chunk)
        self._usage(chunk)
        self._id = self._id or chunk.get("id")
        if chunk.get("id", self._id) != self._id:
            self.fault("id", "the id of the first chunk", chunk["id"])
        for position, choice in enumerate(chunk.get("choices", [])):
            path, index = f"choices[{position}]", choice.get("index", position)
            if index not in self._choices:
                if index != len(self._choices):
                    self.fault(f"{path}.index", f"the next index, {len(self._choices)}", index)
                if "role" not in choice.get("delta", {}):
                    self.fault(f"{path}.delta.role", '"assistant" in the first delta')
                self._choices[index] = _ChoiceRules(self.departures)
            self._choices[index].piece(choice, path)

    def done_marker(self) -> None:
        if not self._choices or not all(choice.ended for choice in self._choices.values()):
            self.fault("", "a finish_reason for each choice before this")
        self.ended = True

    def _usage(self, body: JSONObject) -> None:
        usage = body.get("usage", {})
        self.total(usage, "usage", "total_tokens", "prompt_tokens", "completion_tokens")


class _ChoiceRules(Rules):
    """One choice. Its blocks are its tool calls."""

    def whole(self, choice: JSONObject, path: str) -> None:
        """Check this choice as an unstreamed reply has it."""
        for position, call in enumerate(choice.get("message", {}).get("tool_calls", [])):
            where = f"{path}.message.tool_calls[{position}]"
            self.call(f"{where}.id", call.get("id"))
            if "arguments" in call.get("function", {}):
                self.arguments(f"{where}.function.arguments", call["function"]["arguments"])
        self._finish(choice.get("finish_reason", ""), path)

    def piece(self, choice: JSONObject, path: str) -> None:
        """Check this choice's share of a chunk."""
        delta = choice.get("delta", {})
        if self.ended and any(map(delta.get, ("content", "refusal", "tool_calls"))):
            self.fault(f"{path}.delta", "no content after the finish_reason", delta)
        for position, fragment in enumerate(delta.get("tool_calls", [])):
            if "index" in fragment:
                self._fragment(fragment, f"{path}.delta.tool_calls[{position}]")
        if "finish_reason" not in choice:
            return
        if self.ended:
            self.warn(f"{path}.finish_reason", "null, as it came before", choice["finish_reason"])
            return
        for index, call in self.blocks.items():
            if call.start.get("type") != "custom":
                self.arguments(f"{path}.delta.tool_calls[{index}].function.arguments", call.text)
        self._finish(choice["finish_reason"], path)

    def _fragment(self, fragment: JSONObject, path: str) -> None:
        """Check that a call's first fragment names it, and that no later one does."""
        function = fragment.get("function", {})
        naming = {"id": fragment.get("id"), "function.name": function.get("name")}
        call = self.blocks.get(fragment["index"])
        if call is None:
            call = self.start_block(f"{path}.index", fragment["index"], fragment)
            self.call(f"{path}.id", fragment.get("id"))
            required = naming | {"type": fragment.get("type")}
            if fragment.get("type") == "custom":
                del required["function.name"]
            for field, value in required.items():
                if not value:
                    found = NOTHING if value is None else value
                    self.fault(f"{path}.{field}", "a value in a call's first fragment", found)
        else:
            # The official stream helper joins all strings, so a repeat doubles an id or a name.
            for field, value in naming.items():
                if value:
                    self.fault(f"{path}.{field}", "one only in a call's first fragment", value)
        call.pieces.append(function.get("arguments", ""))

    def _finish(self, word: str, path: str) -> None:
        self.ended = True
        self.settle_arguments(was_cut=word in _CUTS)
        self.stop_fits_calls(f"{path}.finish_reason", word, calling="tool_calls", plain="stop")
