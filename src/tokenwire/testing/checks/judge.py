"""Decides whether an outcome is a mistake, and of which kind.

There are two rules: a split may change nothing, and a cut before the proof must not go unnoticed.
The kind of an unnoticed cut depends on what had arrived, and on what the consumer did with it::

    had arrived                the consumer                           kind
    {"path":"/srv/da           sent back delete(path="/srv/da")       half-call
    {"path":"/srv/da           returned only the text before it       cut
    {"path":"/srv/data"}       sent back that call                    early-call
    nothing                    returned ""                            empty
"""

import bisect
import functools
from collections.abc import Callable

import attrs

from ...captures.differences import contrast, excerpt
from ...model.blocks import Text, ToolCall
from ...model.message import Message
from ..layout import Layout
from .calls import arrived, broken_calls, cut_value, frames_of_calls, spell_call
from .differences import changed_fields, describe_changes
from .kinds import Kind
from .sequel import Sequel
from .trials import Outcome, Trial


@attrs.frozen
class Mistake:
    """A trial whose outcome broke a rule."""

    trial: Trial
    outcome: Outcome
    kind: Kind
    expected: str
    got: str
    weight: int = 0
    """Higher for a more telling example of its kind."""
    request: int | None = None
    """Which of the outcome's requests shows it, if one does."""


class Judge:
    """Holds one consumer to the rules. `attempt` runs it on a trial.

    `compares_requests` is false for an agent whose requests differ on every run.
    """

    def __init__(
        self, dialect: str, attempt: Callable[[Trial], Outcome], *, compares_requests: bool = True
    ) -> None:
        self.dialect = dialect
        self._attempt = attempt
        self._compares_requests = compares_requests
        # Many trials are compared with the same few others.
        self._baseline = functools.lru_cache(maxsize=16)(attempt)
        self._layout = functools.lru_cache(maxsize=2)(functools.partial(Layout, dialect))
        self._arrived = functools.lru_cache(maxsize=4)(functools.partial(arrived, dialect))

    def whole(self, body: bytes) -> Outcome:
        """The outcome for a body in one chunk, which the others are held to."""
        return self._baseline(Trial(body))

    def check_whole(
        self, body: bytes, expect: Callable[[Message], object] | None
    ) -> Mistake | None:
        """Judge a body in one chunk. `expect` gives the right result for its message.

        Raises `ValueError` if two runs differ, since then nothing can be learnt from a third.
        """
        trial, first = Trial(body), self.whole(body)
        if first.failure:
            return Mistake(trial, first, "whole", "a result", f"it {first.failure}")
        second = self._attempt(trial)
        if second.failure or second.value != first.value:
            one, other = contrast(repr(first.value), repr(second.value))
            raise ValueError(
                "two runs on the same input differ, so splits cannot be compared: "
                f"first {one}, then {second.failure or other}"
            )
        wanted = first.value if expect is None else expect(self._arrived(body))
        if expect is not None and first.value != wanted:
            return Mistake(trial, first, "whole", *contrast(repr(wanted), repr(first.value)))
        return None

    def judge(self, trial: Trial) -> Mistake | None:
        """Run a trial, and return the mistake that the consumer made, if any."""
        outcome = self._attempt(trial)
        if outcome.hung:
            return Mistake(trial, outcome, "hang", "a result or an error", f"it {outcome.failure}")
        if trial.cut is None or outcome.retried:
            return self._compare_with_whole(trial, outcome)
        if outcome.went_on is not None:
            return self._judge_request(trial, outcome, outcome.went_on)
        if outcome.failure:
            return None
        return self._judge_result(trial, outcome, trial.cut)

    def _compare_with_whole(self, trial: Trial, outcome: Outcome) -> Mistake | None:
        whole = self.whole(trial.body)
        kind: Kind = "retry" if outcome.retried else "split"
        if outcome.failure:
            kind = "retry" if outcome.retried else "crash"
            return Mistake(
                trial, outcome, kind, excerpt(repr(whole.value)), f"it {outcome.failure}"
            )
        if self._compares_requests:
            # A changed request comes first, since it may be what changed the result.
            pairs = zip(whole.requests, outcome.requests, strict=False)
            for place, (usual, sent) in enumerate(pairs):
                if changed_fields(usual, sent):
                    got = f"a request that differs:\n{describe_changes(usual, sent)}"
                    expected = f"the usual request for reply {place + 1}"
                    return Mistake(trial, outcome, kind, expected, got, weight=1, request=place)
            if len(outcome.requests) != len(whole.requests):
                expected = f"{len(whole.requests)} as the number of requests"
                return Mistake(trial, outcome, kind, expected, str(len(outcome.requests)))
        if outcome.value != whole.value:
            expected, got = contrast(repr(whole.value), repr(outcome.value))
            return Mistake(trial, outcome, kind, expected, got, weight=1)
        return None

    def _judge_request(self, trial: Trial, outcome: Outcome, place: int) -> Mistake:
        """The agent followed a cut reply with a new request, which shows what it made of it."""
        earlier, later = outcome.requests[place - 1 : place + 1]
        partial, whole = self._arrived(trial.body[: trial.cut]), self._arrived(trial.body)
        expected = "an error, or the same request again"
        got = "the agent went on, with these changes to its request:\n"
        got += describe_changes(earlier, later)
        mistake = Mistake(trial, outcome, "cut", expected, got, request=place)
        sequel = Sequel(earlier, later, partial)
        for _, broken, meant in broken_calls(partial, whole):
            found = sequel.half_call(broken, whole)
            if found is not None:
                call, weight = found
                expected, got = expected + _naming(meant), f"{excerpt(call)}\n{got}"
                return Mistake(trial, outcome, "half-call", expected, got, weight, place)
        if any(map(sequel.has_call, whole.tool_calls)):
            return attrs.evolve(mistake, kind="early-call")
        if self._is_empty(trial, partial, outcome):
            return attrs.evolve(mistake, kind="empty")
        return mistake

    def _judge_result(self, trial: Trial, outcome: Outcome, cut: int) -> Mistake:
        """The consumer returned a result for a cut reply."""
        partial, result = self._arrived(trial.body[:cut]), repr(outcome.value)
        for index, broken, meant in broken_calls(partial, self._arrived(trial.body)):
            for weight, mark in ((2, cut_value(broken)), (0, broken.name)):
                if mark and result.count(mark) > self._count_before(trial, partial, index, mark):
                    expected, got = "an error" + _naming(meant), excerpt(result, result.rfind(mark))
                    return Mistake(trial, outcome, "half-call", expected, got, weight)
        if self._is_empty(trial, partial, outcome):
            return Mistake(trial, outcome, "empty", "an error", excerpt(result))
        if cut == len(trial.body):  # a saved cut, whose rest is unknown
            return Mistake(trial, outcome, "cut", "an error", excerpt(result))
        whole = self.whole(trial.body).value
        usual, got = contrast(repr(whole), result)
        # Some text with its end lost shows the fault best, and a lost end marker least.
        weight = 0
        if outcome.value != whole:
            weight = 2 if partial.text else 1
        return Mistake(
            trial, outcome, "cut", f"an error; the whole reply gives {usual}", got, weight
        )

    def _count_before(self, trial: Trial, partial: Message, index: int, mark: str) -> int:
        """How often a mark may be in a result that holds nothing of the call at `index`."""
        layout = self._layout(trial.body)
        first_frame = frames_of_calls(layout).get(index, [0])[0]
        before = self._baseline(Trial(trial.body, cut=layout.edges[first_frame]))
        if before.failure:
            return repr([partial.text, partial.reasoning, partial.tool_calls]).count(mark)
        return repr(before.value).count(mark)

    def _is_empty(self, trial: Trial, partial: Message, outcome: Outcome) -> bool:
        if any(not isinstance(block, Text) or block.text for block in partial.blocks):
            return False
        # Our decoder reads no half frame, but the consumer may have got content out of one.
        edges = self._layout(trial.body).edges
        frame_start = edges[bisect.bisect_right(edges, trial.cut or 0) - 1]
        if frame_start == trial.cut:
            return True
        without = self._baseline(Trial(trial.body, cut=frame_start))
        return not without.failure and without.value == outcome.value


def _naming(meant: ToolCall | None) -> str:
    if meant is None:
        return ""
    return f"; the whole call is {excerpt(spell_call(meant.name, meant.arguments))}"
