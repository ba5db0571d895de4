"""What pytest does with a `Recording`: it names the file, adds runs with faults, and judges them.

The plugin loads this only for a test that asks for a recording.
"""

import contextlib
import functools
import hashlib
import re
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

import attrs
import pytest

from ...captures.matching import MatchOptions
from ..fake.faults import Cut, ErrorStatus, Fault, Stall
from .clients import clients_diverted
from .network import LiveHosts, network_closed
from .recording import Mode, Plan, Recording

DEFAULT_FAULTS = (Cut(), Stall(), ErrorStatus(429, retry_after=0.01))
_SETTINGS = ("path", "live", *MatchOptions.__annotations__)
_LONGEST_NAME = 120
_unsafe_in_a_name = re.compile(r"[^\w .,=+@()\[\]-]", re.ASCII)

Raises: TypeAlias = type[BaseException] | tuple[type[BaseException], ...]


@attrs.frozen
class Variant:
    """One run of a test that is marked `llm_faults`."""

    id: str
    plan: Plan | None = None
    raises: Raises = ()


def variants(
    *faults: Fault,
    calls: Iterable[int] | None = None,
    times: float = 1,
    raises: Raises = Exception,
    patience: float = 5.0,
) -> list[Variant]:
    """The runs for an `llm_faults` marker with these arguments. The ordinary one is first."""
    numbers: list[int | None] = [None] if calls is None else list(calls)
    if times < 1 or any(number is not None and number < 1 for number in numbers):
        raise ValueError("llm_faults counts calls and times from 1")
    found = {"none": Variant("fault=none")}
    for fault in faults or DEFAULT_FAULTS:
        if not isinstance(fault, Fault):
            raise TypeError(f"{fault!r} is not a fault, such as Cut() or ErrorStatus(429)")
        for call in numbers:
            name = _name_of(fault) if call is None else f"{_name_of(fault)}@{call}"
            if name in found:  # pytest would add a number of its own, which we could not take off
                name = f"{name}.{len(found)}"
            found[name] = Variant(f"fault={name}", Plan(fault, call, times, patience), raises)
    return list(found.values())


def _name_of(fault: Fault) -> str:
    if isinstance(fault, ErrorStatus):
        return str(fault.status)
    return re.sub(r"\B(?=[A-Z])", "-", type(fault).__name__).lower()


def default_path(item: pytest.Function, variant: Variant | None) -> Path:
    """`cassettes/<module>/<Class>.<test>[<parameters>].jsonl`, which all its faults share."""
    classes = [node.name for node in item.listchain() if isinstance(node, pytest.Class)]
    name = ".".join([*classes, item.name])
    if variant is not None:
        own_id = re.escape(variant.id)
        name = re.sub(rf"\[{own_id}\]|-{own_id}(?=[]-])|(?<=\[){own_id}-", "", name)
    safe = _unsafe_in_a_name.sub("-", name)[:_LONGEST_NAME]
    if safe != name:  # or "a/b" and "a:b" would share a file
        safe += "-" + hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8]
    return item.path.parent / "cassettes" / item.path.stem / f"{safe}.jsonl"


class Run:
    """One run of one test, from the set-up of its recording to the end."""

    def __init__(
        self, request: pytest.FixtureRequest, variant: Variant | None, defaults: dict[str, Any]
    ) -> None:
        if variant is None and request.node.get_closest_marker("llm_faults"):
            raise TypeError("llm_faults needs a test that pytest can parametrize, not a TestCase")
        self.outcomes: list[str] = []
        """What pytest has reported of the test's body, and of any subtests."""
        self._item = request.node
        self._variant = variant or Variant("")
        settings = _settings(self._item, defaults)
        self._live = LiveHosts(settings.pop("live", ()))
        path = default_path(self._item, variant)
        if "path" in settings:
            path = path.parent / settings.pop("path")
        mode: Mode = request.config.getoption("--llm-record")
        if self._variant.plan is not None:
            _skip_if_unrecorded(path, mode, request.config)
            mode = "none"
        folders: pytest.TempPathFactory = request.getfixturevalue("tmp_path_factory")
        self.recording = Recording(
            path,
            mode,
            self._variant.plan,
            draft=lambda: folders.mktemp("recording") / path.name,
            fail=functools.partial(pytest.fail, pytrace=False),
            **settings,
        )

    @contextlib.contextmanager
    def running(self) -> Iterator[Recording]:
        """Divert the clients. Afterwards, keep what was recorded if the test passed."""
        recording = self.recording
        with contextlib.ExitStack() as stack:
            stack.enter_context(recording.writer)
            stack.enter_context(clients_diverted(recording, self._live))
            if not recording.is_recording:
                stack.enter_context(network_closed(self._live, recording.fail))
            yield recording
        if recording.problems:  # from another fixture, since the test's own have been reported
            pytest.fail(recording.problems[0], pytrace=False)
        has_passed = "failed" not in self.outcomes and self.outcomes[-1:] == ["passed"]
        if recording.is_recording and has_passed and not recording.save():
            warning = "nothing was recorded: no call went through httpx, httpx2 or tokenwire"
            warnings.warn(pytest.PytestWarning(warning), stacklevel=1)

    def verdict(self, error: BaseException | None) -> BaseException | None:
        """What the test's body is to be reported as raising, given what it did raise."""
        recording = self.recording
        if isinstance(error, KeyboardInterrupt | pytest.exit.Exception):
            return error
        if recording.problems:
            problem = recording.problems[0]
            recording.problems.clear()
            return pytest.fail.Exception(problem, pytrace=False)
        if recording.fault is None:
            if error is not None and recording.draft is not None:
                error.add_note(f"The recording was not saved. Its calls are in {recording.draft}")
            return error
        if not recording.spoilt:
            unspoilt = "the fault was never used: the test did not make that call to a model"
            return error or pytest.fail.Exception(unspoilt, pytrace=False)
        if error is None or _is_acceptable(error, self._variant.raises):
            return None
        error.add_note(f"This run spoilt the recorded reply with {recording.fault}")
        return error


def _settings(item: pytest.Item, defaults: dict[str, Any]) -> dict[str, Any]:
    """Those of the markers over the defaults. The marker nearest to the test wins."""
    settings = dict(defaults)
    for marker in reversed(list(item.iter_markers("llm_recording"))):
        if len(marker.args) > 1:
            raise TypeError("llm_recording takes one path")
        settings.update(zip(["path"], marker.args, strict=False), **marker.kwargs)
    for name in settings:
        if name not in _SETTINGS:
            raise TypeError(f"llm_recording takes {', '.join(_SETTINGS)}, not {name!r}")
    return settings


def _skip_if_unrecorded(path: Path, mode: Mode, config: pytest.Config) -> None:
    """A run with a fault never records. Under xdist, the run that does may be yet to come."""
    may_be_stale = mode in ("rewrite", "new_episodes") and hasattr(config, "workerinput")
    if may_be_stale or (mode != "none" and not path.exists()):
        pytest.skip("faults need a finished recording: run again without --llm-record")


def _is_acceptable(error: BaseException, raises: Raises) -> bool:
    """Whether the app refused a spoilt reply. A failed assertion means that it took it."""
    if isinstance(error, BaseExceptionGroup):
        return all(_is_acceptable(inner, raises) for inner in error.exceptions)
    return isinstance(error, raises) and not isinstance(error, AssertionError)
