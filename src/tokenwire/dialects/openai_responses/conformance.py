"""What a Responses server must send. The shapes are those of `openai.types.responses`."""

import collections
from typing import Any, Literal, TypeAlias

import attrs

from ...model.blocks import JSONObject
from ..rules.departures import Departures
from ..rules.openai import OpenAIRules
from ..rules.shapes import Count, Name, Other, Shape, Tagged, Wanted, shape

_ItemStatus: TypeAlias = Literal["in_progress", "completed", "incomplete"]
_IncompleteReason: TypeAlias = Literal[
    "max_output_tokens", "max_messages", "content_filter", "steered", "reasoning_deadline_exceeded"
]


class _OutputText(Tagged, tag="output_text"):
    """A part of a message that is the answer."""

    text: str
    annotations: list[JSONObject]


class _Refusal(Tagged, tag="refusal"):
    """A part of a message that declines to answer."""

    refusal: str


class _ReasoningText(Tagged, tag="reasoning_text"):
    """A part of the reasoning itself."""

    text: str


class _SummaryText(Tagged, tag="summary_text"):
    """A part of the summary of reasoning."""

    text: str


class _Message(Tagged, tag="message"):
    """An item that speaks to the user."""

    id: Name
    role: Literal["assistant"]
    status: _ItemStatus
    content: list[_OutputText | _Refusal]


class _Reasoning(Tagged, tag="reasoning"):
    """An item of reasoning."""

    id: Name
    summary: list[_SummaryText]
    content: list[_ReasoningText] | None = None
    encrypted_content: str | None = None


class _FunctionCall(Tagged, tag="function_call"):
    """An item for the client to run. Its result must name the `call_id`."""

    id: Wanted[Name]
    call_id: Name
    name: Name
    arguments: str
    status: _ItemStatus | None = None


_Item: TypeAlias = _Message | _Reasoning | _FunctionCall | Other


class _InputDetails(Shape):
    """How much of the input was read from the cache, or written to it."""

    cached_tokens: Count
    cache_write_tokens: Wanted[Count]


class _OutputDetails(Shape):
    """How much of the output was reasoning."""

    reasoning_tokens: Count


class _Usage(Shape):
    """The token counts."""

    input_tokens: Count
    output_tokens: Count
    total_tokens: Count
    input_tokens_details: _InputDetails
    output_tokens_details: _OutputDetails


class _Incomplete(Shape):
    """Why a response stopped early."""

    reason: _IncompleteReason | None = None


class _Failure(Shape):
    """Why a response failed."""

    code: str
    message: str


class _Response(Shape):
    """An unstreamed reply, or the copy of it that opens and ends a stream."""

    id: Name
    object: Literal["response"]
    created_at: float
    model: str
    status: Literal["completed", "failed", "in_progress", "cancelled", "queued", "incomplete"]
    output: list[_Item]
    parallel_tool_calls: bool
    tool_choice: str | JSONObject
    tools: list[JSONObject]
    usage: _Usage | None = None
    error: _Failure | None = None
    incomplete_details: _Incomplete | None = None


class _Event(Shape):
    """What every event has."""

    type: Name
    sequence_number: Wanted[Count]


class _ResponseEvent(_Event):
    """An event that holds the whole response."""

    response: _Response


class _ErrorEvent(_Event):
    """An `error` event, whose fields are at the top level."""

    message: str
    code: str | None = None


class _ItemEvent(_Event):
    """An event that holds a whole item."""

    output_index: Count
    item: _Item


class _InItem(_Event):
    """An event about something inside an item."""

    output_index: Count
    item_id: str


class _InContent(_InItem):
    """An event about a part of an item's `content`."""

    content_index: Count


class _InSummary(_InItem):
    """An event about a part of an item's `summary`."""

    summary_index: Count


_ENDINGS = ("response.completed", "response.incomplete", "response.failed")
_OPENINGS = ("response.created", "response.queued", "response.in_progress")
_OWN_ITEMS = ("message", "reasoning", "function_call")
_Logprobs: TypeAlias = Wanted[list[JSONObject]]
_CONTENT_PART = shape(_InContent, part=_OutputText | _Refusal | _ReasoningText)
_SUMMARY_PART = shape(_InSummary, part=_SummaryText)
_EVENTS: dict[str, Any] = {
    **dict.fromkeys((*_OPENINGS, *_ENDINGS), _ResponseEvent),
    "response.output_item.added": _ItemEvent,
    "response.output_item.done": _ItemEvent,
    "response.content_part.added": _CONTENT_PART,
    "response.content_part.done": _CONTENT_PART,
    "response.output_text.delta": shape(_InContent, delta=str, logprobs=_Logprobs),
    "response.output_text.done": shape(_InContent, text=str, logprobs=_Logprobs),
    "response.refusal.delta": shape(_InContent, delta=str),
    "response.refusal.done": shape(_InContent, refusal=str),
    "response.reasoning_text.delta": shape(_InContent, delta=str),
    "response.reasoning_text.done": shape(_InContent, text=str),
    "response.reasoning_summary_part.added": _SUMMARY_PART,
    "response.reasoning_summary_part.done": _SUMMARY_PART,
    "response.reasoning_summary_text.delta": shape(_InSummary, delta=str),
    "response.reasoning_summary_text.done": shape(_InSummary, text=str),
    "response.function_call_arguments.delta": shape(_InItem, delta=str),
    "response.function_call_arguments.done": shape(_InItem, arguments=str),
    "error": _ErrorEvent,
}
# By the family of an event: the type of item that it belongs in, and the event that adds its part.
_HOMES = {
    "response.output_text": ("message", "response.content_part"),
    "response.refusal": ("message", "response.content_part"),
    "response.reasoning_text": ("reasoning", None),
    "response.reasoning_summary_text": ("reasoning", "response.reasoning_summary_part"),
    "response.function_call_arguments": ("function_call", None),
}


@attrs.define
class _Parts:
    """What has come of one item, by the family of the event and the index of the part."""

    added: set[tuple[str, int]] = attrs.Factory(set)
    deltas: dict[tuple[str, int], list[str]] = attrs.Factory(lambda: collections.defaultdict(list))


class ResponsesRules(OpenAIRules):
    """Each item and part is added, filled and done, and the last event repeats all the items."""

    last_event = "response.completed, response.incomplete or response.failed"

    def __init__(self, departures: Departures) -> None:
        super().__init__(departures)
        self._sequence = -1
        self._id: str | None = None
        self._added: list[JSONObject] = []
        self._done: dict[int, JSONObject] = {}
        self._parts: dict[int, _Parts] = collections.defaultdict(_Parts)

    def reply(self, body: JSONObject) -> None:
        self._whole(self.fit(body, _Response), "")

    def event(self, payload: JSONObject, name: str | None) -> None:
        event = self.fit(payload, _EVENTS.get(str(payload.get("type")), _Event))
        kind = event.get("type", "")
        self.named_as(name, kind, "warning")  # the official client goes by the JSON alone
        if event.get("sequence_number", self._sequence + 1) <= self._sequence:
            self.fault("sequence_number", "more than the last", event["sequence_number"])
        self._sequence = event.get("sequence_number", self._sequence)
        if kind == "error":
            self.has_failed = True
        elif kind in _EVENTS:
            self.require_start(kind, "response.created")
            if kind in (*_OPENINGS, *_ENDINGS):
                self._response_event(kind, event.get("response", {}))
            elif kind.startswith("response.output_item."):
                self._item_event(kind, event)
            else:
                self._part_event(kind, event)

    def _response_event(self, kind: str, response: JSONObject) -> None:
        self._id = self._id or response.get("id")
        if response.get("id", self._id) != self._id:
            self.fault("response.id", "the id that response.created gave", response["id"])
        if kind not in _ENDINGS:
            return
        self.ended = True
        status = kind.removeprefix("response.")
        if response.get("status", status) != status:
            self.fault("response.status", f'"{status}", as the event says', response["status"])
        if status == "completed":
            self._complete(response.get("output", self._added))
        self._whole(response, "response.")

    def _complete(self, output: list[JSONObject]) -> None:
        """Check that a completed response lists the very items that were streamed."""
        # OpenAI itself leaves some items of the tools that it runs open.
        self.blocks = {n: b for n, b in self.blocks.items() if b.start.get("type") in _OWN_ITEMS}
        self.require_blocks_ended("response.output_item.done")
        if len(output) != len(self._added):
            self.fault(
                "response.output", f"as many items as were added, {len(self._added)}", output
            )
            return
        for position, (added, item) in enumerate(zip(self._added, output, strict=True)):
            path = f"response.output[{position}]"
            self._same_item(path, added, item)
            if "id" in added and "id" not in item:
                self.fault(f"{path}.id", "the one that the item was added with")
            # Some clients act on the done event and some on this, so the two must agree.
            done = _said_in(self._done.get(position, {}))
            for field, value in _said_in(item).items():
                if done.get(field, value) != value:
                    self.fault(f"{path}.{field}", "what response.output_item.done gave", value)

    def _same_item(self, path: str, added: JSONObject, item: JSONObject) -> None:
        """The official stream helper raises if an item's identity changes."""
        for field in ("type", "id", "call_id", "name"):
            if field in item and added.get(field, item[field]) != item[field]:
                self.fault(f"{path}.{field}", "the one that the item was added with", item[field])

    def _item_event(self, kind: str, event: JSONObject) -> None:
        """Open an item, or close it and check that it says what its deltas did."""
        item, index = event.get("item", {}), event.get("output_index")
        if kind.endswith(".added"):
            self.start_block("output_index", event.get("output_index", self.blocks_started), item)
            self._added.append(item)
            return
        if index is None:
            self.blocks.clear()  # there is no telling which, and one fault is enough
            return
        block = self.open_block("output_index", index)
        if block is None:
            return
        del self.blocks[index]
        self._done[index] = item
        self._same_item("item", block.start, item)
        deltas = self._parts.pop(index, _Parts()).deltas
        if "arguments" in item:
            pieces = deltas["response.function_call_arguments", 0]
            self._repeats("item.arguments", item["arguments"], pieces)
        for position, part in enumerate(item.get("content", [])):
            if part.get("type") == "output_text" and "text" in part:
                pieces = deltas["response.output_text", position]
                self._repeats(f"item.content[{position}].text", part["text"], pieces)

    def _part_event(self, kind: str, event: JSONObject) -> None:
        """Check that an event is about an open item of the right type, and an announced part."""
        block = self.open_block("output_index", event.get("output_index"))
        if block is None:
            return
        if "item_id" in event and block.start.get("id", event["item_id"]) != event["item_id"]:
            self.fault("item_id", "the id of the item at this output_index", event["item_id"])
        family, _, step = kind.rpartition(".")
        parts = self._parts[event["output_index"]]
        position: int = event.get("content_index") or event.get("summary_index", 0)
        if step == "added":
            parts.added.add((family, position))
        if family not in _HOMES:
            return
        item_type, adder = _HOMES[family]
        if block.start.get("type", item_type) != item_type:
            self.fault("output_index", f"the index of a {item_type} item", event["output_index"])
        elif adder and (adder, position) not in parts.added:
            self.fault("", f"{adder}.added before this")
        pieces = parts.deltas[family, position]
        if step == "delta":
            pieces.append(event.get("delta", ""))
        for field in event.keys() & {"text", "refusal", "arguments"}:
            self._repeats(field, event[field], pieces)

    def _repeats(self, field: str, whole: str, pieces: list[str]) -> None:
        """Check that a whole text is the sum of its deltas. It then takes their place."""
        if pieces and whole != "".join(pieces):
            self.fault(field, "what the deltas add up to", whole)
        pieces[:] = [whole]  # the item repeats it once more

    def _whole(self, response: JSONObject, path: str) -> None:
        """Check the calls, status and usage of a response in its final form."""
        status = response.get("status")
        for position, item in enumerate(response.get("output", [])):
            where = f"{path}output[{position}]"
            self.call(f"{where}.call_id", item.get("call_id"))
            if "arguments" in item and item.get("status") != "incomplete":
                self.arguments(f"{where}.arguments", item["arguments"])
            sealed = item.get("encrypted_content")
            if sealed and sealed in [part.get("text") for part in item.get("summary", [])]:
                self.warn(f"{where}.encrypted_content", "something other than the summary", sealed)
        self.settle_arguments(was_cut=status != "completed")
        for word, field in (("incomplete", "incomplete_details"), ("failed", "error")):
            if status == word and field not in response:
                self.fault(path + field, f'an object, since the status is "{word}"')
        usage = response.get("usage", {})
        self.total(usage, f"{path}usage", "total_tokens", "input_tokens", "output_tokens")


def _said_in(item: JSONObject) -> dict[str, str]:
    """An item's arguments and answer text, by their paths in it."""
    said = {"arguments": item["arguments"]} if "arguments" in item else {}
    for position, part in enumerate(item.get("content", [])):
        if part.get("type") == "output_text" and "text" in part:
            said[f"content[{position}].text"] = part["text"]
    return said
