"""Responses events and replies to blocks.

A reply is a list of output items, each of which has parts. A stream names each event by its `type`,
here without the "response." that begins it:

    created
    output_item.added                                        for each item
        content_part.added                                   for each of its parts
        output_text.delta..., output_text.done
        content_part.done
    output_item.done
    completed, incomplete or failed                          with the whole reply again

Reasoning and a call's arguments have deltas and done events of their own, in the same pattern.
This module finds the item that each event is about, and `items` turns that item into blocks. The
reply in the last event is called the snapshot. An unstreamed reply is read as a snapshot alone.
"""

import collections

from ...assembly.assembler import Assembler
from ...json.codec import present
from ...model.blocks import JSONObject
from ...model.errors import LimitError
from ...model.message import StopReason
from ..reader import Reader, Reported, Unrecognised, count, raise_for_base_resp, stop_table
from .items import Label, OutputItem
from .wire import FRAME, Frame, Response

INCOMPLETE_REASONS = stop_table(LENGTH="max_output_tokens max_tokens", REFUSAL="content_filter")

# An event family: the type of its item, the type of its part, and the done event's field.
_FAMILIES = {
    "response.output_text": ("message", "output_text", "text"),
    "response.refusal": ("message", "refusal", "refusal"),
    "response.reasoning_summary_text": ("reasoning", "summary_text", "text"),
    "response.reasoning_text": ("reasoning", "reasoning_text", "text"),
    "response.reasoning": ("reasoning", "reasoning_text", "text"),
    "response.function_call_arguments": ("function_call", "arguments", "arguments"),
}
_DELTAS = {f"{family}.delta": meaning for family, meaning in _FAMILIES.items()}
_DONES = {f"{family}.done": meaning for family, meaning in _FAMILIES.items()}
_ITEM_OF_PART = {part: item for item, part, _ in _FAMILIES.values()}
_OPENING = ("response.created", "response.queued", "response.in_progress")
_TERMINAL = ("response.completed", "response.incomplete", "response.failed", "response.done")
_PART_EVENTS = ("response.content_part.", "response.reasoning_summary_part.")


class ResponsesReader(Reader):
    """Reads one response of `/responses`."""

    proof = "response.completed"
    own_names = (b"message", b"response")

    def __init__(self, out: Assembler) -> None:
        super().__init__(out)
        self._items: list[OutputItem] = []
        self._by_index: dict[int, OutputItem] = {}
        self._by_id: dict[str, OutputItem] = out.table()
        self._latest: dict[str, OutputItem] = out.table()
        """The newest item of each type, for events that have no index and no known id."""
        self._shares_indexes = False
        self._lane: object = None

    @staticmethod
    def recognises(payload: JSONObject) -> bool:
        return payload.get("object") == "response" or payload.get("type") in (
            *_OPENING,
            *_TERMINAL,
            *_DELTAS,
            *_DONES,
            "response.output_item.added",
            "response.output_item.done",
        )

    def event(self, payload: bytes, name: bytes) -> None:
        out = self.out
        frame = out.parse(FRAME, payload)
        kind = frame.type or name.decode("latin-1")
        if frame.stream_id != self._lane:
            self._join_lane(frame.stream_id)
        meaning = _DELTAS.get(kind)
        if meaning is not None:
            item_type, part_type, _ = meaning
            self._delta(frame, item_type, part_type)
        elif kind in _DONES:
            _, part_type, field = _DONES[kind]
            self._part_done(frame, part_type, getattr(frame, field))
        elif kind.startswith(_PART_EVENTS):
            self._part_event(frame, is_done=kind.endswith(".done"))
        elif kind == "response.output_item.added" and frame.item is not None:
            self._item_added(frame, frame.item)
        elif kind == "response.output_item.done" and frame.item is not None:
            item = self._find(frame, str(frame.item.get("type")), _ids(frame.item))
            item.done(frame.item, final=False)
        elif kind == "response.output_text.annotation.added" and frame.annotation:
            item = self._find(frame, "message", [frame.item_id])
            if not item.finished:
                draft = item.draft(_label(frame, "output_text"))
                out.attach(draft, citations=[frame.annotation])
        elif kind in _OPENING:
            response = frame.response or Response()
            out.start(response.id, response.model)
        elif kind in _TERMINAL:
            self._ending(frame.response or Response(), kind.removeprefix("response."))
            out.finish()
        elif kind in ("keepalive", "ping"):
            out.keep_alive()
        elif frame.output is not None and not frame.type and not out.started:
            self._ending(frame, "completed")
            out.proven = True
        elif kind in ("error", "response.error") or frame.error:
            raise _failure(frame)
        else:
            raise Unrecognised

    def _join_lane(self, lane: object) -> None:
        """One WebSocket carries several responses at once, and none may take in another's text."""
        if not self.out.started:
            self._lane = lane
        elif lane is not None:
            raise self.out.malformed("is from another stream_id: give each lane its own decoder")

    def _delta(self, frame: Frame, item_type: str, part_type: str) -> None:
        if not isinstance(frame.delta, str):
            raise self.out.malformed("is a delta that lacks its text")
        item = self._find(frame, item_type, [frame.item_id])
        if item.finished:
            raise self.out.malformed("is a delta for an item that has ended")
        draft = item.delta(_label(frame, part_type), frame.delta)
        if frame.logprobs:
            self.out.attach(draft, logprobs=frame.logprobs)

    def _part_event(self, frame: Frame, *, is_done: bool) -> None:
        """Read the event that announces a part, or the one that repeats it whole."""
        part = frame.part or {}
        part_type = str(part.get("type"))
        if part_type not in _ITEM_OF_PART:
            return  # the item's final form will have it
        if is_done:
            self._part_done(frame, part_type, part.get("text") or part.get("refusal"))
            return
        item = self._find(frame, _ITEM_OF_PART[part_type], [frame.item_id])
        if not item.finished:
            item.part_added(_label(frame, part_type))

    def _part_done(self, frame: Frame, part_type: str, text: object) -> None:
        if text:
            item = self._find(frame, _ITEM_OF_PART[part_type], [frame.item_id])
            if not item.finished:
                item.part_done(_label(frame, part_type), text)

    def _item_added(self, frame: Frame, data: JSONObject) -> None:
        kind, ids = str(data.get("type")), _ids(data)
        item = self._by_id.get(ids[0] or "")
        if item is None or item.kind != kind or item.finished:
            item = self._new_item(kind, frame.output_index, ids)
        item.added(data)

    def _find(self, frame: Frame, kind: str, ids: list[str | None]) -> OutputItem:
        """The item that an event is about: by `output_index`, since gateways change ids."""
        if frame.output_index is not None:
            item = self._by_index.get(frame.output_index)
            if item is not None and item.kind == kind:
                # A server may give two items one index, and then only their ids differ.
                if len(ids) == 1 and not self._shares_indexes:
                    return item
                named = self._named(ids)
                if named is not None and named.kind == kind:
                    return named
                if len(ids) > 1 and any(ids) and item.finished:
                    return self._new_item(kind, frame.output_index, ids)
                return item
        else:
            self.out.note("missing_output_index")
        for id in ids:
            item = self._by_id.get(id or "")
            if item is not None and item.kind == kind:
                if frame.output_index is not None:
                    self.out.note("unclear_output_index")
                return item
        if frame.output_index is None:
            latest = self._latest.get(kind)
            if latest is not None and not latest.finished:
                return latest
        return self._new_item(kind, frame.output_index, ids)

    def _named(self, ids: list[str | None]) -> OutputItem | None:
        """The item that has the first of these ids to be known."""
        for id in ids:
            if id and id in self._by_id:
                return self._by_id[id]
        return None

    def _new_item(self, kind: str, index: int | None, ids: list[str | None]) -> OutputItem:
        if len(self._items) >= self.out.limits.max_blocks:
            raise LimitError.of("max_blocks", "the response has too many items")
        item = self._latest[kind] = OutputItem(self.out, kind)
        self._items.append(item)
        if index is not None:
            if index in self._by_index:
                self._shares_indexes = True
                self.out.note("unclear_output_index")
            self._by_index[index] = item
        for id in filter(None, ids):
            self._by_id[id] = item
        return item

    def _ending(self, response: Response, status: str) -> None:
        """Read the final form of the reply. `status` is what its event's name says of it."""
        out = self.out
        out.start(response.id, response.model)
        out.identify(response.id, response.model)  # llama.cpp names the model only here
        if isinstance(response.status, str) and status in ("completed", "done"):
            status = response.status
        if response.usage:
            usage = out.raw_usage(response.usage | present(service_tier=response.service_tier))
            input_details = usage.get("input_tokens_details")
            out.usage(
                count(usage, "input_tokens"),
                count(usage, "output_tokens"),
                count(input_details, "cached_tokens"),
                count(input_details, "cache_write_tokens"),
                count(usage.get("output_tokens_details"), "reasoning_tokens"),
            )
        raise_for_base_resp(response.base_resp)
        if status == "failed" or response.error:
            raise Reported({"error": response.error or "the response failed"})
        self._snapshot(response.output or [])
        reason = (response.incomplete_details or {}).get("reason")
        if status in ("completed", "done") and not reason:
            out.stop(status, StopReason.STOP)
        else:
            raw = str(reason or status)
            out.stop(raw, INCOMPLETE_REASONS.get(raw, StopReason.INCOMPLETE))

    def _snapshot(self, output: list[JSONObject]) -> None:
        """Pair the final items with the streamed ones: by id, then by type and order."""
        known = [self._named(_ids(data)) for data in output]
        claimed = set(known)
        spare = collections.defaultdict(list)
        # vLLM announces an item under one id and streams it under another, so empty ones come last.
        for item in sorted(self._items, key=lambda item: not item.has_content)[::-1]:
            if item not in claimed:
                spare[item.kind].append(item)
        for data, found in zip(output, known, strict=True):
            kind = str(data.get("type"))
            if found is None or found.kind != kind:
                found = spare[kind].pop() if spare[kind] else self._new_item(kind, None, [])
            found.done(data)
        # The ChatGPT backend sends an empty snapshot, which must not erase what was streamed.
        for item in self._items:
            item.done(None)


def _failure(frame: Frame) -> Reported:
    """Over a WebSocket, the event also has the status and headers that HTTP would have given."""
    body = {"error": frame.error, "code": frame.code, "message": frame.message}
    if type(frame.status) is not int or not 400 <= frame.status < 600:
        return Reported(body)
    headers = frame.error.get("headers") if isinstance(frame.error, dict) else None
    return Reported(body, status=frame.status, headers=headers if type(headers) is dict else None)


def _ids(item: JSONObject) -> list[str | None]:
    """An item's ids, the more dependable first."""
    call_id, id = item.get("call_id"), item.get("id")
    is_call = type(call_id) is str and item.get("type") == "function_call"
    return [call_id if is_call else None, id if type(id) is str else None]


def _label(frame: Frame, part_type: str) -> Label:
    """Which part of its item an event is about."""
    return part_type, frame.summary_index or frame.content_index or 0
