"""One output item, whose content may come in any or all of deltas, done events and snapshot."""

from ...assembly import Assembler, CallDraft, Draft, ReasoningDraft, RefusalDraft, TextDraft
from ...json.codec import dumps
from ...json.repair import mend_surrogates
from ...model.blocks import Image, JSONObject, Opaque
from .wire import ITEM, Item, Part

Label = tuple[str, int | None]
"""A part of an item: its type, and its `content_index` or `summary_index`."""

_MODELLED = ("message", "reasoning", "function_call")
_LABEL_SIZE = 128
_DRAFTS: dict[str, type[Draft]] = {"output_text": TextDraft, "refusal": RefusalDraft}


class OutputItem:
    """Takes each piece of an item exactly once."""

    def __init__(self, out: Assembler, kind: str) -> None:
        self.out = out
        self.kind = kind
        self.finished = False
        self.drafts: dict[Label, Draft] = {}
        self._streamed: set[Label] = set()
        self._streamed_drafts: set[Draft] = set()
        self._checked: set[Label] = set()
        self._filled = False
        self._extra: JSONObject = {}
        self._first_sight: JSONObject | None = None

    def added(self, data: JSONObject) -> None:
        self.out.unreported += 1
        self._first_sight = self.out.plain(data)
        if self.kind not in _MODELLED:
            return
        item = self._read(data)
        if self.kind == "reasoning":
            self._only(ReasoningDraft)
        elif self.kind == "function_call" and item.name:
            self._call(item)

    def draft(self, label: Label) -> Draft:
        """The block that a part belongs to. All the parts of reasoning share one."""
        if self.kind == "reasoning":
            return self._only(ReasoningDraft)
        if self.kind == "function_call":
            return self._only(CallDraft)
        if (draft := self.drafts.get(label)) is None:
            draft = self.drafts[label] = self.out.open(_DRAFTS[label[0]])
            draft.extra = self._extra or None
        return draft

    def delta(self, label: Label, text: str) -> Draft:
        draft = self.draft(label)
        if text:
            if label not in self._streamed:
                self.out.charge(draft, _LABEL_SIZE)
                self._streamed.add(label)
                self._streamed_drafts.add(draft)
            self.out.append(draft, text)
        return draft

    def part_done(self, label: Label, text: object) -> None:
        if isinstance(text, dict) and self.kind == "function_call":
            text = dumps(text).decode()
        if not text or not isinstance(text, str):
            return
        if label not in self._streamed:
            self.delta(label, text)
        elif label not in self._checked and (self.kind == "message" or len(self._streamed) == 1):
            self._checked.add(label)
            self._catch_up(self.draft(label), text)

    def done(self, data: JSONObject | None, *, final: bool = True) -> None:
        """Finish with the item's last form, or with what we have if none came.

        Unless this is `final`, an item that is still empty stays open for the snapshot to fill.
        """
        if self.finished:
            return
        out = self.out
        if self.kind == "message":
            self._message_done(self._read(data or {}), data or {})
        elif self.kind == "reasoning":
            self._reasoning_done(self._read(data or {}), data or {})
        elif self.kind == "function_call":
            self._call_done(self._read(data or {}))
        elif whole := (out.plain(data) or self._first_sight):
            out.add(_whole_item(self.kind, whole))
        drafts = self.drafts.values()
        if not final and self.kind in _MODELLED and not self._streamed and not self._filled:
            if not any(draft.signature for draft in drafts):
                return
        self.finished = True
        for draft in drafts:
            out.close(draft)
        self.drafts = {}
        self._first_sight = None

    def _read(self, data: JSONObject) -> Item:
        item = ITEM.convert(data)
        for key in ("id", "phase", "namespace"):
            if value := getattr(item, key):
                self._extra[key] = mend_surrogates(value)
        for draft in self.drafts.values():
            draft.extra = self._extra or None
        return item

    def _only(self, kind: type[Draft]) -> Draft:
        if not self.drafts:
            draft = self.drafts["", None] = self.out.open(kind)
            draft.extra = self._extra or None
        return self.drafts["", None]

    def _call(self, item: Item) -> CallDraft:
        call = self._only(CallDraft)
        assert isinstance(call, CallDraft)
        if not call.announced:
            call.id, call.name = item.call_id or item.id or "", item.name or ""
            self.out.charge(call, len(call.id) + len(call.name))
            self.out.announce(call)
        return call

    def _call_done(self, item: Item) -> None:
        call = self._call(item)
        final = item.arguments
        if not final and not call.text:
            final = (self._first_sight or {}).get("arguments")
        if final:
            self._catch_up(call, final if isinstance(final, str) else dumps(final).decode())
        if item.status == "incomplete":
            call.fault = "the arguments were cut off"

    def _message_done(self, item: Item, data: JSONObject) -> None:
        # `content_index` is a label, so streamed parts pair with final ones by type and order.
        streamed = {kind: iter([k for k in self.drafts if k[0] == kind]) for kind in _DRAFTS}
        for position, part in enumerate(item.content or ()):
            kind = part.type or "output_text"
            if kind not in _DRAFTS:
                self._filled = True
                self.out.add(
                    Opaque(mend_surrogates(kind), self.out.plain(data["content"][position]))
                )
            elif text := part.text or part.refusal:
                draft = self.draft(next(streamed[kind], (kind, -1 - position)))
                self._catch_up(draft, text)
                self._annotate(draft, part)

    def _annotate(self, draft: Draft, part: Part) -> None:
        if part.annotations:
            draft.citations = None
            self.out.attach(draft, citations=part.annotations)
        if part.logprobs:
            draft.logprobs = None
            self.out.attach(draft, logprobs=part.logprobs)

    def _reasoning_done(self, item: Item, data: JSONObject) -> None:
        draft = self._only(ReasoningDraft)
        assert isinstance(draft, ReasoningDraft)
        parts = (*(item.summary or ()), *(item.content or ()))
        if text := "".join(part.text or "" for part in parts):
            self._catch_up(draft, text)
        if item.encrypted_content:
            self.out.sign(draft, item.encrypted_content)
        # The item must go back with its parts as they were.
        if kept := {key: data[key] for key in ("summary", "content", "format") if data.get(key)}:
            self.out.keep_frame()
            draft.extra = self._extra | self.out.plain(kept)

    def _catch_up(self, draft: Draft, final: str) -> None:
        """Append what the deltas left out."""
        self._filled = True
        if not draft.keeps_text:
            agrees, rest = True, "" if draft in self._streamed_drafts else final
        else:
            have, final = draft.text, mend_surrogates(final)
            agrees = final.startswith(have)
            rest = final[len(have) :] if agrees else ""
        if rest:
            draft.high_half = ""
            self.out.append(draft, rest)
        if not agrees:
            self.out.note("snapshot_differs")
            if isinstance(draft, CallDraft):
                # A lost delta can leave arguments that parse and are wrong, so the final form wins.
                self.out.charge(draft, len(final))
                draft.pieces[:] = [final]


def _whole_item(kind: str, item: JSONObject) -> Image | Opaque:
    if kind == "image_generation_call" and isinstance(data := item.get("result"), str):
        extra = {key: value for key, value in item.items() if key != "result"}
        media_type = f"image/{item.get('output_format') or 'png'}"
        return Image(data=data, media_type=media_type, extra=extra)
    return Opaque(mend_surrogates(kind), item)
