"""Runs trials, and keeps the most telling mistake of each kind."""

import itertools
from collections.abc import Callable, Iterable, Iterator

import attrs

from ...captures.differences import excerpt
from ...model.blocks import BrokenToolCall
from ...model.message import Message
from ..layout import Layout
from .calls import arrived
from .differences import printable
from .judge import Judge, Mistake
from .kinds import FROM_CUTS, FROM_SPLITS, TITLES, Kind, Selection
from .report import Finding, Report
from .shrink import shrink
from .trials import Trial, trials

_BYTES_BESIDE_A_SPLIT = 24


@attrs.frozen
class Subject:
    """One reply, and the consumer that is tried on it."""

    number: int
    """Which reply it is, from 1."""
    layout: Layout
    judge: Judge
    repro: Callable[[Mistake], str]
    """Writes the lines that repeat a mistake."""


@attrs.define
class _Group:
    """The mistakes of one kind: the most telling one, and the replies that had any."""

    subject: Subject
    best: Mistake
    replies: set[int]


class Search:
    """One check of the consumer called `name`, over any number of replies."""

    def __init__(self, name: str, selection: Selection, seed: int) -> None:
        self.splits = 0
        self.cuts = 0
        self._name = name
        self._selection = selection
        self._seed = seed
        self._groups: dict[tuple[Kind, bool], _Group] = {}
        """By kind, and whether it is accepted: a known mistake must not hide a new one."""
        self._accepts_used: set[str] = set()

    def try_whole(
        self, subject: Subject, expect: Callable[[Message], object] | None = None
    ) -> bool:
        """Try the reply in one chunk, and return whether there is a result to compare others with.

        Raises `ValueError` if two runs differ.
        """
        self._keep(subject, subject.judge.check_whole(subject.layout.body, expect))
        return not subject.judge.whole(subject.layout.body).failure

    def trials_for(self, subject: Subject, most: int | None) -> Iterator[Trial]:
        """The trials that can show a chosen kind, the likeliest first."""
        wants_splits = not FROM_SPLITS.isdisjoint(self._selection.kinds)
        wants_cuts = not FROM_CUTS.isdisjoint(self._selection.kinds)

        def is_wanted(trial: Trial) -> bool:
            return wants_splits if trial.cut is None else wants_cuts

        return itertools.islice(filter(is_wanted, trials(subject.layout, self._seed)), most)

    def try_each(self, subject: Subject, chosen: Iterable[Trial]) -> None:
        """Run these trials. A mistake does not end them, since a worse one may follow."""
        for trial in chosen:
            self._keep(subject, subject.judge.judge(trial))
            if trial.cut is None:
                self.splits += 1
            else:
                self.cuts += 1

    def shrink(self) -> None:
        """Make the input of each new mistake small, starting with the worst."""
        for accepted, group in self._worst_first():
            if not accepted and group.best.kind != "whole":
                group.best = shrink(group.subject.judge, group.best)

    def report(self) -> Report:
        """What has been found so far."""
        return Report(
            name=printable(self._name),
            kinds=self._selection.kinds,
            findings=[_finding(group, accepted) for accepted, group in self._worst_first()],
            not_found=[name for name in self._selection.accept if name not in self._accepts_used],
            splits=self.splits,
            cuts=self.cuts,
            seed=self._seed,
        )

    def _keep(self, subject: Subject, mistake: Mistake | None) -> None:
        if mistake is None or mistake.kind not in self._selection.kinds:
            return
        accepting = self._selection.accepting(mistake.kind, subject.number)
        self._accepts_used |= accepting
        key = (mistake.kind, bool(accepting))
        group = self._groups.setdefault(key, _Group(subject, mistake, set()))
        group.replies.add(subject.number)
        if mistake.weight > group.best.weight:
            group.subject, group.best = subject, mistake

    def _worst_first(self) -> Iterator[tuple[bool, _Group]]:
        for accepted, kind in itertools.product((False, True), TITLES):
            if (kind, accepted) in self._groups:
                yield accepted, self._groups[kind, accepted]


def _finding(group: _Group, accepted: bool) -> Finding:
    subject, mistake = group.subject, group.best
    dialect = subject.layout.dialect
    return Finding(
        kind=mistake.kind,
        replies=tuple(sorted(group.replies)),
        accepted=accepted,
        sent=printable(f"reply {subject.number} ({dialect}), {_delivery(dialect, mistake.trial)}"),
        expected=printable(mistake.expected),
        got=printable(mistake.got),
        repro=subject.repro(mistake),
        chunks=mistake.trial.chunks,
        body=mistake.trial.body,
        error=mistake.outcome.error,
    )


def _delivery(dialect: str, trial: Trial) -> str:
    """A trial in words."""
    chunks = trial.chunks
    if not chunks:
        return "as an empty body"
    if trial.cut is not None:
        partial = arrived(dialect, trial.body[: trial.cut])
        return f"cut at byte {trial.cut:,}, {_place_of_cut(partial)}"
    if len(chunks) == 1:
        return f"{len(trial.body):,} bytes in one chunk"
    before, after = chunks[0][-_BYTES_BESIDE_A_SPLIT:], chunks[1][:_BYTES_BESIDE_A_SPLIT]
    return f"in {len(chunks):,} chunks, first split between {before!r} and {after!r}"


def _place_of_cut(partial: Message) -> str:
    if partial.blocks and isinstance(partial.blocks[-1], BrokenToolCall):
        call = partial.blocks[-1]
        return f"inside the arguments of {call.name}, after {_ending(call.text)}"
    if partial.tool_calls:
        return f"after the whole call of {partial.tool_calls[-1].name}"
    if partial.text:
        return f"after the text {_ending(partial.text)}"
    return "before any text of the answer"


def _ending(text: str) -> str:
    return excerpt(repr(text), len(repr(text)))
