"""Decides whether an outcome is a mistake, and of which kind.

There are two rules: a split may change nothing, and a cut before the proof must not go unnoticed.
The kind of an unnoticed cut depends on what had arrived, and on what the consumer did with it:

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

from ...model.blocks import BrokenToolCall, JSONObject, Text, ToolCall
from ...model.message import Message
from ..layout import Layout
from .calls import arguments_added, arrived, frames_of_calls, spell_call
from .differences import changed_fields, contrast, describe_changes, excerpt
from .kinds import Kind
from .trials import Outcome, Trial

_SHORTEST_TELLING_VALUE = 4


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
        for index, broken in _broken_calls(partial):
            meant = _whole_call(whole, index)
            right = [call.arguments for call in whole.tool_calls if call.name == broken.name]
            for arguments in arguments_added(broken.name, earlier, later):
                # Other keys mean that the agent has wrapped the text to report it as invalid.
                if arguments not in right and all(key in broken.text for key in arguments):
                    return attrs.evolve(
                        mistake,
                        kind="half-call",
                        expected=expected + _naming(meant),
                        got=f"{excerpt(spell_call(broken.name, arguments))}\n{got}",
                        weight=_harm(arguments, meant),
                    )
        for call in whole.tool_calls:
            if call.arguments in arguments_added(call.name, earlier, later):
                return attrs.evolve(mistake, kind="early-call")
        if self._is_empty(trial, partial, outcome):
            return attrs.evolve(mistake, kind="empty")
        return mistake

    def _judge_result(self, trial: Trial, outcome: Outcome, cut: int) -> Mistake:
        """The consumer returned a result for a cut reply."""
        partial, result = self._arrived(trial.body[:cut]), repr(outcome.value)
        for index, broken in _broken_calls(partial):
            meant = _whole_call(self._arrived(trial.body), index)
            if meant is not None and not meant.arguments:
                continue  # there were no arguments to lose
            for weight, mark in ((2, _cut_value(broken)), (0, broken.name)):
                if mark and result.count(mark) > self._count_before(trial, partial, index, mark):
                    expected, got = "an error" + _naming(meant), excerpt(result, result.rfind(mark))
                    return Mistake(trial, outcome, "half-call", expected, got, weight)
        if self._is_empty(trial, partial, outcome):
            return Mistake(trial, outcome, "empty", "an error", excerpt(result))
        if cut == len(trial.body):  # a saved cut, whose rest is unknown
            return Mistake(trial, outcome, "cut", "an error", excerpt(result))
        whole = self.whole(trial.body).value
        usual, got = contrast(repr(whole), result)
        weight = (outcome.value != whole) + (outcome.value != whole and bool(partial.text))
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


def _broken_calls(partial: Message) -> list[tuple[int, BrokenToolCall]]:
    blocks = enumerate(partial.blocks)
    return [(index, block) for index, block in blocks if isinstance(block, BrokenToolCall)]


def _whole_call(whole: Message, index: int) -> ToolCall | None:
    """The call that a cut broke, unless the rest of the reply is unknown or it is broken too."""
    blocks = whole.blocks[index : index + 1]
    return next((block for block in blocks if isinstance(block, ToolCall)), None)


def _naming(meant: ToolCall | None) -> str:
    if meant is None:
        return ""
    return f"; the whole call is {excerpt(spell_call(meant.name, meant.arguments))}"


def _harm(arguments: JSONObject, meant: ToolCall | None) -> int:
    """A wrong value does more harm than a missing one, which validation usually catches."""
    if meant and any(meant.arguments.get(key) != value for key, value in arguments.items()):
        return 2
    return 1 if arguments else 0


def _cut_value(broken: BrokenToolCall) -> str:
    """The start of the string that the cut fell in, unless it is too short to recognise."""
    before, _, value = broken.text.rpartition('"')
    is_value = before.rstrip().endswith(":")
    return value if is_value and len(value) >= _SHORTEST_TELLING_VALUE else ""
