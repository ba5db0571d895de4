"""The pytest plugin. Every pytest run imports it, so it imports nothing of ours until used."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from collections.abc import Generator, Iterator

    from .fake.provider import FakeProviderFactory, Script
    from .recording.recording import Recording
    from .recording.runs import Run, Variant

_VARIANT: pytest.StashKey[Variant | None] = pytest.StashKey()
_RUN: pytest.StashKey[Run] = pytest.StashKey()


@pytest.fixture
def fake_provider() -> Iterator[FakeProviderFactory]:
    """`fake_provider(dialect, script)` starts a `FakeProvider` that stops when the test ends."""
    from .fake.provider import FakeProvider

    with contextlib.ExitStack() as running:

        def start(dialect: str, script: Script = ()) -> FakeProvider:
            return running.enter_context(FakeProvider(dialect, script))

        yield start


@pytest.fixture
def llm_recording(
    request: pytest.FixtureRequest, llm_recording_config: dict[str, Any]
) -> Iterator[Recording]:
    """Replays the test's HTTP calls from a file, or with --llm-record, records them there."""
    from .recording.runs import Run

    stash = request.node.stash
    run = stash[_RUN] = Run(request, stash.get(_VARIANT, None), llm_recording_config)
    with run.running() as recording:
        yield recording
    del stash[_RUN]  # pytest keeps every test until the end, and a recording may be large


@pytest.fixture
def llm_recording_config() -> dict[str, Any]:
    """Override this to give many tests the same keywords of the `llm_recording` marker."""
    return {}


@pytest.fixture(autouse=True)
def _llm_markers(request: pytest.FixtureRequest) -> None:
    """Lets either marker stand for the fixture. `llm_faults` gives this its parameter."""
    test = request.node
    if test.get_closest_marker("llm_recording") or test.get_closest_marker("llm_faults"):
        test.stash[_VARIANT] = getattr(request, "param", None)
        request.getfixturevalue("llm_recording")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("tokenwire").addoption(
        "--llm-record",
        choices=("none", "once", "new_episodes", "rewrite"),
        default="none",
        help="when llm_recording may use the network: never (the default), for a test with no "
        "recording, for requests that a recording lacks, or to record afresh",
    )


def pytest_configure(config: pytest.Config) -> None:
    for line in (
        "llm_recording(path, ignore=, in_order=, repeat=, secrets=, live=): replay this test's "
        "HTTP calls from a file, which --llm-record=once records. See tokenwire.testing.Recording.",
        "llm_faults(*faults, calls=, times=, raises=, patience=): also run this test with its "
        "recorded replies cut, stalled and refused. See tokenwire.testing.Recording.",
    ):
        config.addinivalue_line("markers", line)


@pytest.hookimpl(trylast=True)  # so that a fault's id comes after the test's own
def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    marker = metafunc.definition.get_closest_marker("llm_faults")
    if marker is not None:
        from .recording.runs import variants

        runs = variants(*marker.args, **marker.kwargs)
        metafunc.parametrize("_llm_markers", runs, indirect=True, ids=[run.id for run in runs])


# The newer `wrapper=True` would stop an old pytest from starting wherever we are installed.
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, Any, None]:
    outcome = yield
    if _RUN in item.stash:
        error = item.stash[_RUN].verdict(outcome.exception)
        if error is None:
            outcome.force_result(None)
        else:
            outcome.force_exception(error)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if _RUN in item.stash and report.when == "call":
        item.stash[_RUN].outcomes.append(report.outcome)
