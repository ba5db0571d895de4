"""Decides what becomes of each request in one test: it is replayed, spoilt, recorded or refused."""

import collections
import contextlib
import io
import shutil
import threading
import uuid
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal, NoReturn, TypeAlias, Unpack

import attrs

from ...captures.matching import Matcher, MatchOptions, UnmatchedRequest
from ...captures.response import CapturedResponse
from ...captures.transport import Playback
from ...captures.write import CaptureWriter
from ...model.errors import FormatError
from ...model.http import HTTPRequest
from ..fake.faults import Fault
from .spoiling import spoil

Mode: TypeAlias = Literal["none", "once", "new_episodes", "rewrite"]
"""When to record: never; if there is no file; requests that the file lacks; or afresh."""


@attrs.frozen
class Plan:
    """The fault of one run of a test."""

    fault: Fault
    call: int | None
    """Which of the recording's replies from a model it spoils, from 1. With `None`, each."""
    times: float
    """How many tries at that call are spoilt before one gets the reply."""
    patience: float
    """How many seconds a client with no timeout is given to leave a wait that has no end."""


class Recording:
    """What the `llm_recording` fixture gives a test.

    Args:
        draft: where new calls are recorded, until `save`.
        fail: raises something that ends the test, and that an app is not likely to catch.
    """

    def __init__(
        self,
        path: Path,
        mode: Mode,
        plan: Plan | None,
        *,
        draft: Callable[[], Path],
        fail: Callable[[str], NoReturn],
        **options: Unpack[MatchOptions],
    ) -> None:
        self.path = path
        """The capture, which may not exist yet."""
        self.fault = plan.fault if plan else None
        """The fault of this run, or `None` in the ordinary one."""
        self.requests: list[HTTPRequest] = []
        """Every request so far, with the retries."""
        self.problems: list[str] = []
        """Why the test must fail, whatever the app did with the exception that it was given."""
        self.spoilt: collections.Counter[CapturedResponse] = collections.Counter()
        """How many times each reply has been spoilt."""
        self._plan = plan
        self._fail = fail
        self._lock = threading.Lock()
        self._replays = path.exists() and mode != "rewrite"
        self._matcher = Matcher(path if self._replays else (), **options)
        self._targets = _targets(self._matcher.responses, plan)
        self._has_new_calls = False
        self.draft: Path | None = None
        """Where new calls are recorded, if they may be."""
        if mode == "new_episodes" or (mode != "none" and not self._replays):
            if path.suffix != ".jsonl":
                raise ValueError(f"{path} cannot be recorded: a capture's name ends in .jsonl")
            self.draft = draft()
        self.writer = CaptureWriter(self.draft or io.BytesIO(), secrets=options.get("secrets", ()))

    @property
    def is_recording(self) -> bool:
        """Whether requests may reach the network in this run."""
        return self.draft is not None

    def answer(self, request: HTTPRequest, read_timeout: float | None) -> Playback | None:
        """The response to play, or `None` if the request is to be sent and recorded."""
        self.requests.append(request)
        try:
            return self._playback(request, read_timeout)
        except FormatError as error:
            damage = str(error)
        self.fail(f"{self.path}: {damage}")

    def _playback(self, request: HTTPRequest, read_timeout: float | None) -> Playback | None:
        if self.is_recording:
            found = self._matcher.find(request)
            if found is not None:
                return Playback(found, None)
            self._has_new_calls = True
            return None
        with self._lock:
            captured = self._take(request)
            plan = self._plan
            if plan is None or captured not in self._targets or self.spoilt[captured] >= plan.times:
                return Playback(captured, None)
            self.spoilt[captured] += 1
            self._matcher.put_back(captured)
        spoilt = spoil(captured, plan.fault, read_timeout, plan.patience)
        if not spoilt.hangs:
            return Playback(spoilt.response, speed=1)
        problem = (
            f"the app would hang: no read timeout ends this wait, and after {plan.patience:g} s it "
            "had not left. Give it a timeout, or if it has a longer deadline, raise patience="
        )
        return Playback(spoilt.response, speed=1, at_end=lambda: self.fail(problem))

    def fail(self, problem: str) -> NoReturn:
        """End the test, and remember why in case the app catches that."""
        self.problems.append(problem)
        self._fail(problem)

    def save(self) -> bool:
        """Put the new calls in `path`, all or none. Returns whether that holds any calls."""
        if self.draft is None or not self._has_new_calls:
            return self._replays
        if self.writer.error is not None:
            raise self.writer.error
        self.path.parent.mkdir(parents=True, exist_ok=True)
        # The draft may be on another file system, from where a move could be seen half done.
        whole = self.path.with_name(f".{uuid.uuid4().hex}.tmp")
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(whole.unlink, missing_ok=True)
            whole.touch(mode=0o600)
            with whole.open("wb") as joined:  # captures can be joined end to end
                for part in [self.path, self.draft] if self._replays else [self.draft]:
                    with part.open("rb") as file:
                        shutil.copyfileobj(file, joined)
            whole.replace(self.path)
        return True

    def _take(self, request: HTTPRequest) -> CapturedResponse:
        try:
            return self._matcher.take(request)
        except UnmatchedRequest as error:
            difference = str(error)
        if not self._replays:
            self.fail(f"there is no {self.path}. To record it, run pytest --llm-record=once")
        if self.spoilt:
            self.fail(f"after a spoilt reply, the app went on with another request: {difference}")
        self.fail(
            f"{difference}\nThe recording is {self.path}. To record it again, run pytest "
            "--llm-record=rewrite. For a field that changes on every run, use ignore=."
        )


def _targets(responses: Iterable[CapturedResponse], plan: Plan | None) -> set[CapturedResponse]:
    """The responses to spoil. Recorded errors, and calls to other services, are left alone."""
    if plan is None:
        return set()
    replies = [each for each in responses if each.status == 200 and each.dialect is not None]
    return set(replies if plan.call is None else replies[plan.call - 1 : plan.call])
