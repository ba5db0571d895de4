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
    """What the ``llm_recording`` fixture gives a test. The pytest plugin makes it.

    A test that asks for the fixture is recorded and replayed as if it had the marker.

    Attributes:
        path: The capture, which may not exist yet.
        fault: The `Fault` of this run, or `None` in the ordinary one.
        requests: Every `HTTPRequest` so far, with the retries.

    **The llm_recording marker** goes on a test, a class or a module. For settings that all tests
    share, return them as a dict from a fixture named ``llm_recording_config`` in ``conftest.py``.
    The marker takes:

    ``path``, or the first argument
        The file, from the module's folder of cassettes. Any kind that `read_capture` takes can be
        replayed, such as a VCR.py cassette. By default it is
        ``cassettes/<module>/<Class>.<test>[<parameters>].jsonl``, beside the test. A name that is
        long or has unsafe characters gets a hash.
    ``live=["localhost:5432"]``
        Servers that the test may really call, as ``host`` or ``host:port``. Those calls are not
        recorded.
    ``ignore``, ``in_order``, ``repeat``, ``secrets``
        How requests are matched: see `MatchOptions`. The secrets are also kept out of a recording.

    **The llm_faults marker** adds a run of the test for each fault. It takes:

    Faults, such as ``Cut(how="reset"), ErrorEvent()``
        These are run in place of the usual three: a cut, a stall and a 429.
    ``calls=[1, 2]``
        Makes a run for each of these calls, which spoils only that one. Use it to reach an agent's
        later turns. By default one run spoils every call to a model.
    ``times=3``
        Spoils that many tries at a call, in place of one. With ``math.inf``, no retry helps.
    ``raises=MyError``
        Accepts only this exception, or those in a tuple. With ``()``, the app must recover.
    ``patience=30``
        Gives a client with no read timeout that many seconds to leave a stall, in place of 5. It is
        for an app with a deadline of its own.

    A stall that is longer than the client's read timeout times out at once, without the wait. A run
    with a fault never records, so it cannot answer a fallback to another model: script that with a
    `FakeProvider`. Under pytest-xdist, such a run is skipped if its recording may not be finished.
    Run pytest again without ``--llm-record``.

    **What is not covered.** Mock, ASGI and WSGI transports are left alone. A request for an OAuth
    token is never recorded, so give the client a dummy key or token in replay. Child processes,
    uvloop and C libraries with their own sockets are out of sight, as are fixtures of a wider scope
    than one test.

    google-genai's async client changes to aiohttp if that is installed. To keep it on httpx, pass
    it ``http_options={"async_client_args": {"transport": httpx.AsyncHTTPTransport()}}``. If you
    cannot reach the client and nothing else needs aiohttp, put ``sys.modules["aiohttp"] = None`` at
    the top of ``conftest.py``.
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
        # `draft` gives the file where new calls are recorded until `save`. `fail` raises something
        # that ends the test, and that an app is not likely to catch.
        self.path = path
        self.fault = plan.fault if plan else None
        self.requests: list[HTTPRequest] = []
        # Why the test must fail, whatever the app did with the exception that it was given.
        self.problems: list[str] = []
        # How many times each reply has been spoilt.
        self.spoilt: collections.Counter[CapturedResponse] = collections.Counter()
        self._plan = plan
        self._fail = fail
        self._lock = threading.Lock()
        self._replays = path.exists() and mode != "rewrite"
        self._matcher = Matcher(path if self._replays else (), **options)
        self._targets = _targets(self._matcher.responses, plan)
        self._has_new_calls = False
        self.draft: Path | None = None  # where new calls are recorded, if they may be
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
        """The response to play, or `None` if the request is to be sent and recorded.

        :meta private:
        """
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
        """End the test, and remember why in case the app catches that.

        :meta private:
        """
        self.problems.append(problem)
        self._fail(problem)

    def save(self) -> bool:
        """Put the new calls in `path`, all or none. Returns whether that holds any calls.

        :meta private:
        """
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
