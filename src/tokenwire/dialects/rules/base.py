"""The base of each dialect's rules, with the rules that several of them have in common."""

from typing import Any, ClassVar

import attrs

from ...json.codec import ANYTHING
from ...json.repair import BadJSON
from ...model.blocks import JSONObject
from ...model.limits import DEFAULT_LIMITS
from .departures import NOTHING, Departures, Severity
from .shapes import fitted

ENDED_WITHOUT = "the stream ended without"


def exact_json(data: bytes) -> Any:
    """The value of JSON that needs no repair, or else `NOTHING`."""
    try:
        value, was_repaired = ANYTHING.parse(data, DEFAULT_LIMITS.max_depth)
    except BadJSON:
        return NOTHING
    return NOTHING if was_repaired else value


@attrs.define
class OpenBlock:
    """A block that a stream has started. `start` is the JSON that started it."""

    start: JSONObject
    pieces: list[str] = attrs.Factory(list)

    @property
    def text(self) -> str:
        return "".join(self.pieces)


class Rules:
    """Judges one response in one dialect, and reports to `departures`.

    An unstreamed body goes to `reply`, and an error's to `error`. A stream's payloads go to `event`
    in turn, and then `end` is called, unless `ended` was set.
    """

    error_shape: ClassVar[Any]
    """The body of an error response."""
    last_event: ClassVar[str]
    """What a stream ends with, in words."""
    stop_sequence_word: ClassVar[str | None] = None
    """The stop reason for meeting a stop sequence, if the dialect has one just for that."""
    takes_bare_errors: ClassVar[bool] = False
    """Whether an error may come among server-sent events as plain JSON."""

    def __init__(self, departures: Departures) -> None:
        self.departures = departures
        self.fault, self.warn = departures.fault, departures.warn
        self.started = False
        self.ended = False
        """Whether the stream's last event, or an error, has come. Nothing may follow."""
        self.has_failed = False
        """Whether an error event has come, after which the last event may follow, but need not."""
        self.blocks: dict[int, OpenBlock] = {}
        """Those that are open, by index."""
        self.blocks_started = 0
        self._call_ids: set[str | None] = set()
        self._bad_arguments: list[tuple[str, str]] = []

    def reply(self, body: JSONObject) -> None:
        """Judge an unstreamed body."""
        raise NotImplementedError

    def event(self, payload: JSONObject, name: str | None) -> None:
        """Judge a stream's next payload. `name` is its frame's, if the envelope has names."""
        raise NotImplementedError

    def error(self, body: object) -> None:
        """Judge an error, which ends the response."""
        self.fit(body, self.error_shape)
        self.ended = True

    def lines(self, frame: bytes) -> None:
        """Judge the lines of a server-sent event, for clients that take less than the standard."""

    def done_marker(self) -> None:
        """Judge `data: [DONE]` before the stream has ended."""
        if not self.has_failed:
            self.fault("", f"{self.last_event} first", "[DONE]")
        self.ended = True

    def end(self) -> None:
        """Judge a stream that stops here."""
        if not self.has_failed:
            self.departures.add("fault", f"{ENDED_WITHOUT} {self.last_event}")

    def fit(self, value: object, shape: Any, path: str = "") -> JSONObject:
        """Hold an object to a shape, and return the fields that fit."""
        return fitted(value, shape, self.departures, path)

    def require_start(self, kind: str, start: str) -> None:
        """Take the kind of an event that the dialect defines. A stream opens with one `start`."""
        if self.started == (kind == start):
            self.fault("", f"one {start}, before all else", kind)
        self.started = True

    def named_as(self, name: str | None, kind: str, severity: Severity) -> None:
        """A server-sent event's name repeats the type in its JSON."""
        if kind and name not in (None, kind):
            expected = "an event: line that repeats the JSON's type"
            self.departures.mismatch(severity, "", expected, name or NOTHING)

    def start_block(self, field: str, index: int, start: JSONObject) -> OpenBlock:
        """Clients append each block to a list, and look it up there by its index."""
        if index != self.blocks_started:
            self.fault(field, f"the next index, {self.blocks_started}", index)
        self.blocks_started += 1
        self.blocks[index] = OpenBlock(start)
        return self.blocks[index]

    def open_block(self, field: str, index: int | None) -> OpenBlock | None:
        """The block that an event is about, which must be open."""
        if index is None:  # the shape has reported that
            return None
        if index not in self.blocks:
            self.fault(field, "the index of a block that has started and not ended", index)
        return self.blocks.get(index)

    def require_blocks_ended(self, ending: str) -> None:
        """No block may be open now. `ending` names the event that ends one."""
        if self.blocks:
            self.fault("", f"{ending} for index {next(iter(self.blocks))} before this")

    def call(self, field: str, id: str | None) -> None:
        """Take a call's id. Results are matched to calls by id, so no two may share one."""
        if id and id in self._call_ids:
            self.fault(field, "an id that no other call has", id)
        self._call_ids.add(id)

    def arguments(self, field: str, text: str) -> None:
        """Take a call's whole argument text. `settle_arguments` gives the verdict."""
        if not isinstance(exact_json(text.encode()), dict):
            self._bad_arguments.append((field, text))

    def settle_arguments(self, *, was_cut: bool) -> None:
        """Arguments must be a JSON object, unless the stop reason admits that the reply was cut."""
        for field, text in [] if was_cut else self._bad_arguments:
            self.fault(field, "the JSON of an object, or a stop reason that admits a cut", text)
        self._bad_arguments.clear()

    def stop_fits_calls(self, field: str, word: str, *, calling: str, plain: str) -> None:
        """Agents run tools when the stop reason is `calling`, and stop when it is `plain`."""
        if word == calling and not self._call_ids:
            self.fault(field, f'"{plain}", since no call came', word)
        elif word == plain and self._call_ids:
            self.warn(field, f'"{calling}", since a call came', word)

    def total(self, usage: JSONObject, path: str, total: str, *parts: str) -> None:
        """A usage object's total is at least the sum of its parts."""
        least = sum(usage.get(part, 0) for part in parts)
        if usage.get(total, least) < least:
            self.fault(f"{path}.{total}", f"at least {' + '.join(parts)}", usage[total])
