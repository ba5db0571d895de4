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
    """What `check_parser` gives a parser, which is a body's chunks for ``for`` or ``async for``.

    It can be gone through once. Make one from a finding's ``chunks`` to repeat that finding.
    """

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
    """Check that no split changes what a parser returns, and that a cut makes it raise.

    A cut after the vendor's proof of completion may do either. Results are compared with ``==``, so
    leave times and random ids out of them. There is no time limit.

    Args:
        parse: Takes `Chunks`. It may be sync or async, and a function or a generator. Async code
            runs on asyncio. For trio, pass ``lambda chunks: trio.run(parse, chunks)``.
        dialect: The dialect that it reads.
        replies: Texts, messages or whole bodies. By default they are samples with awkward text,
            reasoning and two calls.
        expect: A function from the `Message` to what `parse` should return, such as
            ``lambda m: m.text``. Without it, results are only compared with each other.
        max_trials: The most trials for each reply. The likeliest to show a fault come first.
        seed: Picks the trials. The same seed gives the same ones.
        kinds: The kinds of `Finding` to look for, by default all. ``whole`` is always looked for,
            so that a reply that could not be checked never passes.
        accept: Known findings, which are reported but do not fail the check. ``"cut"`` accepts that
            kind, and ``"cut:2"`` accepts it in reply 2 alone.
        json: A file for the report as JSON, which is written whether the check passes or fails.
        junit: The same for JUnit XML, which has a test case for each kind. An accepted finding is
            a skipped test.

    Returns:
        The number of trials, if the check passes.

    Raises:
        CheckFailed: There is a finding that is not accepted.
        ValueError: Nothing can be checked, as when a reply is not whole.

    The JSON report is an object with these keys:

    ``passed``
        Whether every finding is accepted.
    ``name``, ``kinds``, ``seed``
        The function or command, the kinds that were looked for, and the seed.
    ``splits``, ``cuts``
        How many trials of each were run.
    ``findings``
        Each has a `Finding`'s ``kind``, ``title``, ``replies``, ``accepted``, ``sent``,
        ``expected``, ``got`` and ``repro``, and its ``chunks`` in base64. Accepted ones come last,
        and are not shrunk.
    ``not_found``
        The entries of ``accept`` that covered nothing, which you may be able to remove.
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
    """Run an agent many times, with one reply of its script split or cut each time.

    A split may change neither its result nor its requests. After a cut it must raise, or send the
    same request again and end as usual. A retry may differ in the fields that differ on every run,
    such as a random id. There is no time limit.

    The check sees an agent's requests, and not its tools. A call counts as acted on when the next
    request sends it back with part of its arguments. If it goes back as broken text or with no
    arguments, and the request newly says "error", "invalid", "required" or "JSON", the agent is
    taken to have refused it. The finding is then a ``cut``, and shows the agent's answer.

    Args:
        run: Runs the agent against the `FakeProvider` that it is given, and returns its result. It
            may be sync or async. It must start afresh each time, and send its requests one after
            another. Turn off its backoff, and give it tools that are safe with any arguments.
        dialect: The dialect that the agent speaks.
        script: The model's replies, as for `FakeProvider`.
        max_trials: The most trials for each reply.
        seed: As for `check_parser`.
        kinds: As for `check_parser`.
        accept: As for `check_parser`.
        json: As for `check_parser`.
        junit: As for `check_parser`.

    Returns:
        The number of trials, if the check passes.

    Raises:
        CheckFailed: There is a finding that is not accepted.
        ValueError: Nothing can be checked, as when the agent asks for no reply.
        Exception: Whatever `run` raises on the unharmed script.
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
