"""What became of one response, for people and for programs."""

from __future__ import annotations

import itertools
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TextIO, TypeAlias

import attrs

from ...captures import Timing
from ...json.codec import dumps, present
from ...model.blocks import INVENTED_ID_PREFIX, BrokenToolCall, Image, Opaque, Reasoning, ToolCall
from ...model.errors import LimitError, ProviderError, StreamError
from ...model.events import Done, Failed, Note
from ...model.message import Message, StopReason, Usage
from ..exits import outcome_of
from .terminal import Style, amount, columns, duration, paint, safe, safe_line

if TYPE_CHECKING:
    from ...conformance import Departure

Row: TypeAlias = tuple[str, str, Style]

_LABEL_WIDTH = 13
_TIMELINE_WIDTH = 48
_NARROWEST_TIMELINE = 16
_BARS = "·▁▂▃▄▅▆▇█"
_ASCII_BARS = "_.:-=+*%#"
_LONGEST_VALUE = 2000
_BAD_STOPS = {
    StopReason.LENGTH: "the token limit cut the reply",
    StopReason.REFUSAL: "the model or a filter refused",
    StopReason.INCOMPLETE: "the turn is unfinished",
}


@attrs.define
class Report:
    message: Message
    error: StreamError | None = None
    notes: Sequence[Note] = ()
    timing: Timing = attrs.Factory(Timing)
    unknown_frames: int = 0
    departures: Sequence[Departure] | None = None
    """Those of `--strict`, if it was asked for."""

    @property
    def has_faults(self) -> bool:
        return any(departure.severity == "fault" for departure in self.departures or ())

    @classmethod
    def of(cls, verdict: object, **details: Any) -> Report:
        assert isinstance(verdict, Done | Failed)
        if isinstance(verdict, Done):
            return cls(verdict.message, **details)
        return cls(verdict.error.partial, verdict.error, **details)

    def as_json(self) -> dict[str, Any]:
        message, error, timing = self.message, self.error, self.timing
        data = {
            "outcome": outcome_of(error),
            **_content(message),
            "usage": present(**attrs.asdict(message.usage)),
            **present(id=message.id, model=message.model),
            "notes": [attrs.asdict(note) for note in self.notes],
        }
        if self.departures is not None:
            data["departures"] = [departure_json(departure) for departure in self.departures]
        if message.alternatives:
            data["alternatives"] = [_content(other) for other in message.alternatives]
        if error is not None:
            raw = error.raw.decode(errors="backslashreplace")
            data["error"] = {"message": str(error), "offset": error.offset, "raw": raw}
        if isinstance(error, ProviderError):
            data |= present(
                error_kind=error.kind, retry_after=error.retry_after, request_id=error.request_id
            )
        if timing.total is not None:
            figures = present(
                first_token=timing.first_token,
                total=timing.total,
                tokens_per_second=timing.tokens_per_second(message.usage),
                longest_gap=timing.longest_gap,
                gap_offset=timing.gap_offset,
            )
            data["timing"] = {name: round(value, 6) for name, value in figures.items()}
        return data

    def content_rows(self, *, reasoning: bool = True) -> Iterator[Row]:
        """All but the answer's text, which was shown as it came."""
        yield from _block_rows(self.message, reasoning)
        for number, other in enumerate(self.message.alternatives, 1):
            yield f"choice {number}", other.text, "normal"
            yield from _block_rows(other, reasoning)

    def measure_rows(self, stream: TextIO, *, timeline: bool) -> Iterator[Row]:
        usage = usage_in_words(self.message.usage)
        if usage:
            yield "usage", usage, "normal"
        wasted = usage_in_words(self.message.failed_usage)
        if wasted:
            yield "failed tries", wasted, "normal"
        timing = self.timing
        if timing.total is None:
            return
        figures = []
        if timing.first_token is not None:
            figures.append(f"first token {duration(timing.first_token)}")
        rate = timing.tokens_per_second(self.message.usage)
        if rate:
            figures.append(f"{rate:,.1f} tokens/s")
        elif timing.deltas_per_second:
            figures.append(f"{timing.deltas_per_second:,.1f} deltas/s")
        yield "timing", ", ".join([*figures, f"total {duration(timing.total)}"]), "normal"
        if timeline and timing.longest_gap:
            gap = f"{duration(timing.longest_gap)}, after byte {timing.gap_offset:,}"
            yield "longest gap", gap, "normal"
            yield "timeline", _timeline(timing, stream), "cyan"

    def verdict_rows(self) -> Iterator[Row]:
        if self.unknown_frames:
            yield "unknown", f"{self.unknown_frames:,} frames (--events shows them)", "normal"
        if self.departures is None:
            for note in self.notes:
                yield "oddity", f"at byte {note.offset:,}: {note.text}", "yellow"
        yield from departure_rows(self.departures or ())
        error, message = self.error, self.message
        if error is None:
            verdict = "complete"
            if message.raw_stop_reason is not None:
                verdict += f" ({safe_line(message.raw_stop_reason)})"
            bad = message.stop_reason and _BAD_STOPS.get(message.stop_reason)
            if bad:
                verdict += f", but {bad}"
            if self.has_faults:
                yield "verdict", f"{verdict}; --strict fails it for the faults above", "red"
            else:
                yield "verdict", verdict, "yellow" if bad else "green"
            return
        yield "verdict", failure_line(error), "red"
        if isinstance(error, ProviderError):
            if error.retry_after is not None:
                yield "retry after", f"{error.retry_after:g} s", "normal"
            if error.request_id:
                yield "request id", safe_line(error.request_id), "normal"
        if error.raw:
            raw = safe_line(error.raw.decode(errors="backslashreplace"))
            yield "bytes", f"at {error.offset:,}: {raw}", "normal"
        if isinstance(error, LimitError) and error.limit == "max_message_size":
            yield "hint", "decode --events keeps no text, and takes a reply of any length", "normal"


def departure_rows(departures: Iterable[Departure]) -> Iterator[Row]:
    """The departures, and under those of one frame, its bytes."""
    for (offset, raw), in_frame in itertools.groupby(departures, lambda f: (f.offset, f.raw)):
        for departure in in_frame:
            style: Style = "red" if departure.severity == "fault" else "yellow"
            yield departure.severity, safe_line(str(departure)), style
        if raw:
            text = safe_line(raw.decode(errors="backslashreplace"))
            yield "", f"at byte {offset:,}: {text}", "dim"


def departure_json(departure: Departure) -> dict[str, Any]:
    return attrs.asdict(departure) | {"raw": departure.raw.decode(errors="backslashreplace")}


def failure_line(error: StreamError) -> str:
    """The outcome, unless the error's own words begin with it, and then those words."""
    outcome, words = outcome_of(error).replace("_", " "), safe_line(str(error))
    return words if words.startswith((outcome, f"provider {outcome}")) else f"{outcome}: {words}"


def print_rows(rows: Sequence[Row], stream: TextIO) -> None:
    """A line break in a value is indented, so that text cannot pass for one of our rows."""
    width = max(columns(stream) - _LABEL_WIDTH, 20) if stream.isatty() else None
    for label, value, style in rows:
        lines = safe(value).strip("\n").split("\n")
        if width is not None:
            lines = [short for line in lines for short in _wrapped(line, width)]
        text = ("\n" + " " * _LABEL_WIDTH).join(paint(line, style, stream) for line in lines)
        print(paint(label.ljust(_LABEL_WIDTH), "dim", stream) + text, file=stream)


def _wrapped(line: str, width: int) -> list[str]:
    # `textwrap` takes quadratic time over one long word.
    if not width < len(line) < 20_000:
        return [line]
    return textwrap.wrap(line, width, break_on_hyphens=False)


def _content(message: Message) -> dict[str, Any]:
    data: dict[str, Any] = {
        "text": message.text,
        "reasoning": message.reasoning,
        "tool_calls": [{**_named(c), "arguments": c.arguments} for c in message.tool_calls],
        "signatures": message.signatures,
        "stop_reason": message.raw_stop_reason,
    }
    broken = message.broken_tool_calls
    if broken:
        data["broken_tool_calls"] = [
            {**_named(c), "text": c.text, "reason": c.reason} for c in broken
        ]
    return data | present(refusal=message.refusal or None)


def _named(call: ToolCall | BrokenToolCall) -> dict[str, str]:
    return present(id=None if call.id.startswith(INVENTED_ID_PREFIX) else call.id, name=call.name)


def _block_rows(message: Message, reasoning: bool) -> Iterator[Row]:
    if reasoning and message.reasoning.strip():
        yield "reasoning", message.reasoning, "dim"
    if message.refusal:
        yield "refusal", message.refusal, "yellow"
    for block in message.blocks:
        match block:
            case Reasoning(redacted=True):
                yield "reasoning", "(redacted)", "dim"
            case ToolCall():
                yield (
                    "tool call",
                    _clipped(f"{block.name} {dumps(block.arguments).decode()}"),
                    "cyan",
                )
            case BrokenToolCall():
                yield (
                    "broken call",
                    f"{_clipped(f'{block.name} {block.text}')}\n{block.reason}",
                    "red",
                )
            case Image(data=str(data)):
                yield "image", f"{block.media_type}, {amount(len(data) * 3 / 4)}", "normal"
            case Image():
                yield "image", _clipped(block.url or ""), "normal"
            case Opaque():
                yield "other block", _clipped(block.type), "normal"


def _clipped(text: str) -> str:
    rest = len(text) - _LONGEST_VALUE
    return safe_line(text[:_LONGEST_VALUE]) + (f" ... and {rest:,} more" if rest > 0 else "")


def usage_in_words(usage: Usage) -> str:
    def side(total: int | None, word: str, shares: dict[str, int | None]) -> str:
        if total is None:
            return ""
        details = ", ".join(f"{count:,} {name}" for name, count in shares.items() if count)
        return f"{total:,} {word} ({details})" if details else f"{total:,} {word}"

    cache = {"from cache": usage.cache_read_tokens, "to cache": usage.cache_write_tokens}
    sides = (
        side(usage.input_tokens, "in", cache),
        side(usage.output_tokens, "out", {"reasoning": usage.reasoning_tokens}),
    )
    return ", ".join(filter(None, sides))


def _timeline(timing: Timing, stream: TextIO) -> str:
    bars = _BARS if "utf" in (stream.encoding or "utf-8").lower() else _ASCII_BARS
    # With more cells than deltas, a steady stream would look full of gaps.
    width = min(_TIMELINE_WIDTH, columns(stream) - _LABEL_WIDTH - 12, timing.deltas // 2)
    counts = timing.histogram(max(width, _NARROWEST_TIMELINE))
    most = max(*counts, 1)
    drawn = "".join(bars[-(-count * (len(bars) - 1) // most)] for count in counts)
    return f"0 {drawn} {duration(timing.total or 0)}"
