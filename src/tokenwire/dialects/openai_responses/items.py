"""One output item to blocks.

Theory of operation
-------------------

A stream can give the same text five times: in deltas, in the done event of the text, in that of its
part, in that of its item, and in the snapshot that ends the response. OpenAI sends them all, but
from other servers any of them may be missing or empty. So none is relied on. Deltas add to a block,
and each later form *restates* it, which adds only what the block still lacks.

For example, from a server that loses a delta and leaves out two of the done events:

    output_item.added    a message                   nothing yet
    output_text.delta    "Hel"                       TextDelta(0, "Hel")
    output_item.done     its one part is "Hello"     TextDelta(0, "lo"), BlockEnd(0, Text("Hello"))
    completed            the same item again         nothing, as the item has finished

An item finishes at its own done event if it has any content by then, and otherwise with the
snapshot. What it becomes depends on its type:

- A `message` is a `Text` or a `Refusal` for each of its parts.
- A `reasoning` item is one `Reasoning`, however many parts it has.
- A `function_call` is one call. If its final arguments differ from the deltas, the final ones win.
- Any other is one block, made from its last form: a generated `Image`, or else an `Opaque`.
"""

from ...assembly.assembler import Assembler
from ...assembly.drafts import CallDraft, Draft, ReasoningDraft, RefusalDraft, TextDraft
from ...json.codec import dumps
from ...model.blocks import Image, JSONObject, Opaque
from .wire import ITEM, Item, Part

Label = tuple[str, int]
"""A part of an item: its type, and its `content_index` or `summary_index`."""

_DRAFTS: dict[str, type[Draft]] = {"output_text": TextDraft, "refusal": RefusalDraft}
_SOLE_DRAFTS: dict[str, type[Draft]] = {"reasoning": ReasoningDraft, "function_call": CallDraft}


class _OpenPart:
    """What has been seen of one part."""

    draft: Draft | None = None
    streamed = False
    final: int | None = None
    """The hash of its text, once a done event has given that."""


class OutputItem:
    """Takes each piece of an item exactly once.

    Labels alone do not tell parts apart, since vLLM gives every delta a new one. A part begins
    when it is announced, or when the last of its type is done.

    Attributes:
        out: The assembler to call.
        kind: The item's `type`.
        has_content: Whether any form of it has had content yet.
        finished: Whether its blocks have been closed.
    """

    def __init__(self, out: Assembler, kind: str) -> None:
        self.out = out
        self.kind = kind
        self.finished = False
        self._drafts: list[Draft] = []
        self._parts: dict[Label, _OpenPart] = out.table()
        self._latest: dict[str, _OpenPart] = {}
        """The newest part of each family."""
        self._last_label: Label | None = None
        self._labels_streamed: dict[str, int] = {}
        """For each type of part, how many times its deltas have come under a fresh label."""
        self.has_content = self._was_done = False
        self._extra: JSONObject = {}
        self._first_sight: dict[None, JSONObject] = out.table()
        """The item as it was announced. It is in a table so that it counts against the limits."""

    def added(self, data: JSONObject) -> None:
        """Take the item as it is announced. Reasoning and a named call open their block at once."""
        self.out.progress()
        self._first_sight[None] = data
        if self.kind == "message" or self.kind in _SOLE_DRAFTS:
            item = self._read(data)
            if self.kind == "reasoning":
                self._sole_draft()
            elif self.kind == "function_call" and item.name:
                self._call(item)

    def part_added(self, label: Label) -> None:
        """Begin a part, unless its label is known."""
        if label not in self._parts:
            self._new_part(label)

    def draft(self, label: Label) -> Draft:
        """The block that a part belongs to."""
        return self._draft_of(self._open_part(label), label[0])

    def delta(self, label: Label, text: str) -> Draft:
        """Add text to a part, and return the block that it went to."""
        part = self._open_part(label)
        draft = part.draft or self._draft_of(part, label[0])
        if text:
            if label != self._last_label:
                self._last_label = label
                self._labels_streamed[label[0]] = self._labels_streamed.get(label[0], 0) + 1
            part.streamed = self.has_content = True
            self.out.append_arguments(draft, text)
        return draft

    def part_done(self, label: Label, text: object) -> None:
        """Take a part's whole text, which two done events in a row may give."""
        if isinstance(text, dict) and self.kind == "function_call":
            self._final_arguments(text)
        if not text or not isinstance(text, str):
            return
        latest = self._latest.get(self._family(label))
        if label not in self._parts and latest is not None and latest.final == hash(text):
            return
        part = self._open_part(label)
        if part.final is not None:
            return
        if self.kind == "function_call":
            self._final_arguments(text)
        elif not part.streamed:
            self.delta(label, text)
        elif self.kind == "message" or len(self._parts) == 1:
            self._catch_up(self._draft_of(part, label[0]), text, part.streamed)
        part.final = hash(text)

    def done(self, data: JSONObject | None, *, final: bool = True) -> None:
        """Finish with the item's last form, or with what we have if none came.

        Unless this is `final`, an item that is still empty stays open for the snapshot to fill.
        """
        if self.finished:
            return
        self._was_done = self._was_done or data is not None
        if self.kind == "message":
            self._message_done(self._read(data or {}), data or {})
        elif self.kind == "reasoning":
            self._reasoning_done(self._read(data or {}), data or {})
        elif self.kind == "function_call":
            self._call_done(self._read(data or {}))
        else:
            whole = data or self._first_sight.get(None)
            if whole:
                self.has_content = True
                self.out.add(_whole_item(self.kind, whole))
        if final or self.has_content:
            self.finished = True
            for draft in self._drafts:
                self.out.close(draft)
            self._drafts, self._parts, self._latest, self._first_sight = [], {}, {}, {}
            self._extra = {}

    def _family(self, label: Label) -> str:
        """The parts that can continue one another. A message keeps its text and refusals apart."""
        return label[0] if self.kind == "message" else self.kind

    def _open_part(self, label: Label) -> _OpenPart:
        """The part with this label, or else the latest one if it is not done, or else a new one."""
        part = self._parts.get(label)
        if part is not None:
            return part
        latest = self._latest.get(self._family(label))
        if latest is not None and latest.final is None:
            return latest
        return self._new_part(label)

    def _new_part(self, label: Label) -> _OpenPart:
        part = self._parts[label] = self._latest[self._family(label)] = _OpenPart()
        return part

    def _draft_of(self, part: _OpenPart, part_type: str) -> Draft:
        if part.draft is None:
            is_message = self.kind == "message"
            part.draft = self._open(_DRAFTS[part_type]) if is_message else self._sole_draft()
        return part.draft

    def _sole_draft(self) -> Draft:
        """A call is one block, and so are all the parts of reasoning."""
        return self._drafts[0] if self._drafts else self._open(_SOLE_DRAFTS[self.kind])

    def _open(self, kind: type[Draft]) -> Draft:
        draft = self.out.open(kind)
        self.out.update(draft, extra=self._extra or None)
        self._drafts.append(draft)
        return draft

    def _read(self, data: JSONObject) -> Item:
        """Check a form of the item, and keep the fields that must go back with its blocks."""
        item = ITEM.convert(data)
        had_extra = bool(self._extra)
        if item.id:
            self._extra["id"] = item.id
        if item.phase:
            self._extra["phase"] = item.phase
        if item.namespace:
            self._extra["namespace"] = item.namespace
        if item.caller:
            self._extra["caller"] = item.caller
        if self._extra and not had_extra:
            for draft in self._drafts:
                self.out.update(draft, extra=self._extra)
        return item

    def _call(self, item: Item) -> CallDraft:
        """The call's draft, which is announced with this form's id and name if it has not been."""
        call = self._sole_draft()
        assert isinstance(call, CallDraft)
        if not call.announced:
            self.out.update(call, id=item.call_id or item.id or "", name=item.name or "")
            self.out.announce(call)
        return call

    def _call_done(self, item: Item) -> None:
        call = self._call(item)
        if item.arguments:
            self._final_arguments(item.arguments)
        elif not call.text:
            announced = self._first_sight.get(None, {}).get("arguments")
            if announced:
                self._final_arguments(announced)
        if item.status == "incomplete":
            self.out.update(call, fault="the arguments were cut off")
        self.out.update(call, needs_arguments=not self._was_done)

    def _final_arguments(self, final: object) -> None:
        """Take a call's whole arguments, as JSON text or as an object."""
        call = self._sole_draft()
        text = final if isinstance(final, str) else dumps(final).decode()
        if text == "{}" and call.text.strip():
            return  # a placeholder, which must not erase what was streamed
        if not isinstance(final, str):
            self.out.update(call, closed_up=True)
        self._catch_up(call, text, True)

    def _message_done(self, item: Item, data: JSONObject) -> None:
        """Complete the blocks that were streamed, and add one for each part that was not."""
        parts = item.content or []
        covered = {kind: self._pair(kind, parts) for kind in _DRAFTS if self._drafts}
        for position, part in enumerate(parts):
            kind = part.type or "output_text"
            text = part.text or part.refusal
            if kind not in _DRAFTS:
                self.has_content = True
                self.out.add(Opaque(kind, data["content"][position]))
            elif text and position not in covered.get(kind, ()):
                draft = self._open(_DRAFTS[kind])
                self._catch_up(draft, text, False)
                self._annotate(draft, [part])

    def _pair(self, kind: str, parts: list[Part]) -> set[int]:
        """Complete the blocks of one type from the final parts, and say which those covered."""
        drafts = [draft for draft in self._drafts if type(draft) is _DRAFTS[kind]]
        if not drafts:
            return set()
        texts = {}
        for position, part in enumerate(parts):
            text = part.text or part.refusal
            if text and (part.type or "output_text") == kind:
                texts[position] = text
        # Several labels may have gone into one block, and then the last takes the parts left.
        labels = self._labels_streamed.get(kind, 0)
        positions = list(texts)[: max(labels, len(drafts))]
        for number, draft in enumerate(drafts[: len(positions)]):
            own = positions[number:] if draft is drafts[-1] else [positions[number]]
            self._catch_up(draft, "".join([texts[position] for position in own]), labels > 0)
            self._annotate(draft, [parts[position] for position in own])
        return set(positions)

    def _annotate(self, draft: Draft, parts: list[Part]) -> None:
        """Replace a block's citations and logprobs with those of its final parts, if any."""
        citations: list[JSONObject] = []
        logprobs: list[JSONObject] = []
        for part in parts:
            citations += part.annotations or ()
            logprobs += part.logprobs or ()
        if citations:
            self.out.update(draft, citations=None)
            self.out.attach(draft, citations=citations)
        if logprobs:
            self.out.update(draft, logprobs=None, logprob_pages=None)
            self.out.attach(draft, logprobs=logprobs)

    def _reasoning_done(self, item: Item, data: JSONObject) -> None:
        draft = self._sole_draft()
        summary, content = _joined(item.summary), _joined(item.content)
        text = summary if summary == content else summary + content
        if text:
            self._catch_up(draft, text, bool(self._labels_streamed))
        if item.encrypted_content:
            self.has_content = True
            self.out.sign(draft, item.encrypted_content)
        # The item must go back with its parts as they were.
        kept = {key: data[key] for key in ("summary", "content", "format") if data.get(key)}
        if kept:
            self.out.update(draft, extra=self._extra | kept)

    def _catch_up(self, draft: Draft, final: str, streamed: bool) -> None:
        """Add whatever a block lacks of its whole text."""
        self.has_content = True
        self.out.restate(draft, final, streamed=streamed)


def _joined(parts: list[Part] | None) -> str:
    return "".join([part.text or "" for part in parts]) if parts else ""


def _whole_item(kind: str, item: JSONObject) -> Image | Opaque:
    """The block for an item that has no deltas."""
    data = item.get("result")
    if kind == "image_generation_call" and isinstance(data, str):
        extra = {key: value for key, value in item.items() if key != "result"}
        media_type = f"image/{item.get('output_format') or 'png'}"
        return Image(data=data, media_type=media_type, extra=extra)
    return Opaque(kind, item)
