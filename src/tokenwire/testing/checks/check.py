"""One call that checks a parser, or a whole agent, against splits and cuts."""

import functools
from collections.abc import Callable, Iterable
from typing import Self

from ...model.blocks import Reasoning, Text, ToolCall
from ...model.message import Message, Usage
from ..fake.provider import FakeProvider, Script
from ..fake.replies import response_for
from ..layout import Layout
from .agent import Agent
from .caller import Caller
from .judge import Judge, Mistake
from .kinds import Names, Selection
from .report import CheckFailed, File, save
from .repro import parser_repro
from .search import Search, Subject

_SAMPLES = (
    (Text("Hi"),),
    (Text('Voilà \U0001f600\u2028"a\\b"\n\ndata: [DONE]'),),
    (
        Reasoning("Two steps."),
        Text("One moment."),
        ToolCall("call_1", "write_file", {"path": "notes/café.txt", "text": '{"a": 1}\n'}),
        ToolCall("call_2", "now", {}),
    ),
)


class Chunks:
    """A body's chunks, once through, for `for` or `async for`."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._rest = iter(chunks)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> bytes:
        return next(self._rest)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        for chunk in self._rest:
            return chunk
        raise StopAsyncIteration


def check_parser(
    parse: Callable[[Chunks], object],
    dialect: str,
    replies: Iterable[str | bytes | Message] | None = None,
    *,
    expect: Callable[[Message], object] | None = None,
    max_trials: int = 1000,
    seed: int = 0,
    kinds: Names | None = None,
    accept: Names = (),
    json: File | None = None,
    junit: File | None = None,
) -> int:
    """Check that no split changes what `parse` returns, and that a cut makes it raise.

    `parse` may be sync or async, and a function or a generator. Returns the number of trials.
    Raises `CheckFailed` with a finding of each kind, or `ValueError` if nothing can be checked.

    Args:
        replies: text, messages or whole bodies. By default, samples with text, reasoning and calls.
        expect: gives, from a message, what `parse` should return for it.
        max_trials: for each reply.
        kinds: the kinds of finding to look for. By default, all.
        accept: known findings, which do not fail the check: "cut", or "cut:2" for reply 2 alone.
        json, junit: files to write the report to, whether it passes or fails.
    """
    _require_trials(max_trials)
    if replies is None:
        replies = [Message(blocks=blocks, usage=Usage(10, 5)) for blocks in _SAMPLES]
    elif isinstance(replies, str | bytes | Message):
        replies = [replies]
    layouts = [Layout(dialect, response_for(dialect, r, model="model").body) for r in replies]
    if not layouts:
        raise ValueError("there are no replies to check with")
    for layout in layouts:
        if layout.error is not None:
            raise ValueError(f"a reply to check with must be a whole response: {layout.error}")

    def repro(mistake: Mistake) -> str:
        return parser_repro(caller, dialect, mistake.trial.chunks)

    with Caller(parse) as caller:
        search = Search(caller.name, Selection(kinds, accept), seed)
        judge = Judge(dialect, lambda trial: caller.call(Chunks(trial.chunks)))
        subjects = [Subject(n, layout, judge, repro) for n, layout in enumerate(layouts, 1)]
        # Of two equal mistakes the first is kept, so the shortest reply goes first.
        for subject in sorted(subjects, key=lambda subject: len(subject.layout.body)):
            if search.try_whole(subject, expect):
                search.try_each(subject, search.trials_for(subject, max_trials))
        return _conclude(search, json, junit)


def check_agent(
    run: Callable[[FakeProvider], object],
    dialect: str,
    script: Script,
    *,
    max_trials: int = 40,
    seed: int = 0,
    kinds: Names | None = None,
    accept: Names = (),
    json: File | None = None,
    junit: File | None = None,
) -> int:
    """Call `run(fake)` many times, with one reply of the script split or cut each time.

    A split may change neither its result nor its requests. After a cut it must raise, or send the
    same request again and end as usual. `run` may be sync or async. Options, result and errors are
    as for `check_parser`. If `run` raises on the unharmed script, so does this.
    """
    _require_trials(max_trials)
    with Caller(run) as caller, Agent(caller, dialect, script) as agent:
        search = Search(caller.name, Selection(kinds, accept), seed)
        subjects = []
        for place, response in enumerate(agent.rehearse()):
            layout = Layout(dialect, response.body)
            if response.status == 200 and response.ending == "end" and layout.error is None:
                attempt = functools.partial(agent.attempt, place)
                judge = Judge(dialect, attempt, compares_requests=agent.requests_repeat)
                repro = functools.partial(agent.repro, place)
                subjects.append(Subject(place + 1, layout, judge, repro))
        if not subjects:
            raise ValueError(
                "nothing was checked: the agent got no whole reply from the fake provider"
            )
        for subject in subjects:
            if search.try_whole(subject):
                search.try_each(subject, search.trials_for(subject, max_trials))
        return _conclude(search, json, junit)


def _require_trials(max_trials: int) -> None:
    if max_trials < 1:
        raise ValueError("max_trials must be at least 1")


def _conclude(search: Search, json: File | None, junit: File | None) -> int:
    search.shrink()
    report = search.report()
    if json is not None:
        save(json, report.as_json().encode() + b"\n")
    if junit is not None:
        save(junit, report.as_junit())
    if report.failures:
        raise CheckFailed(report)
    return report.splits + report.cuts
