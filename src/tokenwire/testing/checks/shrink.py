"""Makes a mistake's input small, without letting it turn into a lesser mistake."""

import contextlib
import itertools
from collections.abc import Callable, Sequence
from typing import TypeVar

import attrs

from ...decoding.decoder import Decoder
from ...model.message import Message
from ..layout import Layout
from .calls import cuts_inside_calls
from .judge import Judge, Mistake
from .trials import Trial

T = TypeVar("T")

_MOST_RUNS = 300


class OutOfTime(Exception):
    """A consumer's `attempt` raises this to end the shrinking with the best so far."""


def shrink(judge: Judge, mistake: Mistake) -> Mistake:
    """A mistake of the same kind and weight, with fewer splits, an earlier cut and fewer frames."""
    runs = itertools.count()

    def still_fails(trial: Trial) -> bool:
        nonlocal mistake
        if next(runs) >= _MOST_RUNS:
            raise OutOfTime
        if trial.body != mistake.trial.body and not _is_fair(judge, trial, mistake.trial.body):
            return False
        again = judge.judge(trial)
        if again is None or again.kind != mistake.kind or again.weight < mistake.weight:
            return False
        mistake = again
        return True

    first, layout = mistake.trial, Layout(judge.dialect, mistake.trial.body)
    with contextlib.suppress(OutOfTime):
        _drop(first.splits, lambda kept: still_fails(attrs.evolve(first, splits=tuple(kept))))
        if first.cut is not None:
            for edge in cuts_inside_calls(layout) if mistake.kind == "half-call" else layout.edges:
                if edge >= first.cut:
                    break
                if layout.must_fail(edge) and still_fails(Trial(first.body, cut=edge)):
                    break
        best = mistake.trial
        spans = [(layout.edges[frame], layout.edges[frame + 1]) for frame in layout.spare]
        if best.cut is not None:  # what follows a cut is never sent, and shows what was lost
            spans = [(start, end) for start, end in spans if end <= best.cut]
        _drop(spans, lambda kept: still_fails(best.without(sorted({*spans} - {*kept}))))
    return mistake


def _is_fair(judge: Judge, trial: Trial, larger: bytes) -> bool:
    """Whether a body with frames taken out is still one that the consumer can be held to."""
    layout = Layout(judge.dialect, trial.body)
    if layout.error is not None:
        return False
    if trial.cut is not None and not layout.must_fail(trial.cut):
        return False
    # A dialect may repeat its text in later frames, which would now disagree with the deltas.
    message, oddities = _read(judge.dialect, trial.body)
    larger_message, larger_oddities = _read(judge.dialect, larger)
    if message == larger_message or oddities - larger_oddities:
        return False
    return not judge.whole(trial.body).failure


def _read(dialect: str, body: bytes) -> tuple[Message, set[str]]:
    decoder = Decoder(dialect)
    decoder.feed(body)
    decoder.finish()
    return decoder.result(), {note.code for note in decoder.notes}


def _drop(items: Sequence[T], is_enough: Callable[[list[T]], bool]) -> None:
    """Try ever smaller runs of items, and go on without each that proves needless."""
    kept = list(items)
    size = len(kept)
    while size:
        start = 0
        while start < len(kept):
            fewer = kept[:start] + kept[start + size :]
            if is_enough(fewer):
                kept = fewer
            else:
                start += size
        size = min((size + 1) // 2, len(kept)) if size > 1 else 0
