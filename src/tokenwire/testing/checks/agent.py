"""Runs an agent again and again against a fake provider, with one reply replaced each time."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator

import attrs

from ...captures.differences import Path
from ..fake.faults import ErrorStatus
from ..fake.provider import FakeProvider, Script, ScriptEntry, entries_of, entry_for, response_to
from ..fake.replies import Entry, Raw, Reply, Response, as_reply, with_own_id
from ..fake.server import ReceivedRequest
from .caller import Caller
from .differences import changed_fields
from .judge import Mistake
from .repro import agent_repro, spell_chunks, spell_reply
from .trials import Outcome, Trial

_OFF_SCRIPT = Reply(fault=ErrorStatus(400, message="fake provider: the script ran out"))


class Agent(contextlib.ExitStack):
    """Use it in a `with`. It keeps one server, so that the agent's URL stays the same."""

    def __init__(self, caller: Caller, dialect: str, script: Script) -> None:
        super().__init__()
        self.requests_repeat = False
        """Whether two unharmed runs sent the same requests."""
        self._caller = caller
        self._script = entries_of(script)
        self._fake = self.enter_context(FakeProvider(dialect, itertools.repeat(self._answer)))
        self._entries: Iterator[ScriptEntry] = iter(())
        self._played: list[tuple[ReceivedRequest, Reply]] = []
        self._replies: list[Reply] = []
        """Those that were played, each with its id."""
        self._responses: list[Response] = []
        self._varying: set[Path] = set()
        """The fields of a request that differ from one run to the next."""

    def rehearse(self) -> list[Response]:
        """Play the script unharmed, and return the responses that the agent asks for.

        Raises whatever the agent raises.
        """
        ran_out = False

        def remembered(request: ReceivedRequest) -> Entry:
            nonlocal ran_out
            scripted = next(self._script, None)
            if scripted is None:
                ran_out = True
                return _OFF_SCRIPT
            reply = as_reply(entry_for(request, scripted))
            self._played.append((request, reply))
            # The server counts on through all the runs, so its ids would differ in each.
            reply = with_own_id(self._fake.dialect, reply, len(self._replies))
            self._replies.append(reply)
            self._responses.append(response_to(self._fake.dialect, request, reply))
            return reply

        first = self._play(itertools.repeat(remembered))
        if first.error is not None:
            first.error.add_note("The agent raised this before any reply was split or cut.")
            if ran_out:
                first.error.add_note(
                    f"The script ran out, so request {len(self._played) + 1} got an HTTP 400."
                )
            raise first.error
        # An agent may put the time or a random id in its requests.
        second = self._play(self._replies)
        self.requests_repeat = second.requests == first.requests
        for one, other in zip(first.requests, second.requests, strict=False):
            self._varying |= changed_fields(one, other) - {()}
        return self._responses

    def attempt(self, place: int, trial: Trial) -> Outcome:
        """Run the agent with a trial in place of one reply. A retry of a cut gets it whole."""
        headers = self._responses[place].headers
        replies = self._replies
        later = iter(replies[place + 1 :])

        def after_the_cut(request: ReceivedRequest) -> Entry:
            if self._is_retry(self._requests()[place], request.body):
                return Raw(trial.body, headers=headers)
            return next(later, _OFF_SCRIPT)

        entries: list[ScriptEntry] = [*replies[:place], Raw(trial.chunks, headers=headers)]
        if trial.cut is not None:
            entries.append(after_the_cut)
        outcome = self._play(itertools.chain(entries, later))
        requests = list(outcome.requests)
        if trial.cut is None or len(requests) <= place + 1:
            return outcome
        if not self._is_retry(requests[place], requests.pop(place + 1)):
            return attrs.evolve(outcome, went_on=place + 1)
        return attrs.evolve(outcome, requests=tuple(requests), retried=True)

    def repro(self, place: int, mistake: Mistake) -> str:
        """Python that gives the agent the replies that it got when it made this mistake."""
        dialect, trial, outcome = self._fake.dialect, mistake.trial, mistake.outcome
        script = [spell_reply(dialect, *each, number) for number, each in enumerate(self._played)]
        script[place] = f"Raw({spell_chunks(dialect, trial.chunks)})"
        count, shown = len(outcome.requests), mistake.request
        script = [*script, *["ErrorStatus(400)"] * count][:count]
        if outcome.retried:
            script.insert(place + 1, f"Raw({spell_chunks(dialect, [trial.body])})")
            if shown is not None and shown > place:
                shown += 1
        return agent_repro(self._caller, dialect, script, shown, outcome.error is not None)

    def _is_retry(self, earlier: bytes, later: bytes) -> bool:
        return changed_fields(earlier, later) <= self._varying

    def _play(self, entries: Iterable[ScriptEntry]) -> Outcome:
        self._entries = iter(entries)
        self._fake.requests.clear()
        outcome = self._caller.call(self._fake)
        return attrs.evolve(outcome, requests=self._requests())

    def _requests(self) -> tuple[bytes, ...]:
        return tuple(sent.body for sent in self._fake.requests if sent.method == "POST")

    def _answer(self, request: ReceivedRequest) -> Entry:
        return entry_for(request, next(self._entries, _OFF_SCRIPT))
