"""docs/examples/stdlib_driver.py, against each way that an attempt can fail."""

import runpy
from pathlib import Path

import pytest

from tokenwire import Call, Request, Retry, Retrying, Timeouts, user
from tokenwire.testing import Cut, ErrorStatus, FakeProvider, NoResponse, Reply, Stall

EXAMPLE = Path(__file__).parent.parent / "docs" / "examples" / "stdlib_driver.py"
drive = runpy.run_path(str(EXAMPLE))["drive"]


@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        (ErrorStatus(529), "ProviderError"),
        (NoResponse(), "TransportError"),
        (Reply("Lyon.", Cut(event=-2)), "TruncatedError"),
        (Reply("Lyon.", Stall(event=-2)), "DeadlineError"),
    ],
)
def test_it_retries(failure, cause):
    with FakeProvider("anthropic", [failure, "Paris."]) as fake:
        policy = {"retry": Retry(base_delay=0.01, restart=True), "timeouts": Timeouts(stall=1)}
        call = Call(fake.provider(), Request(messages=[user("Hi")]), **policy)
        retries = [event for event in drive(call) if isinstance(event, Retrying)]
    assert [type(retry.cause).__name__ for retry in retries] == [cause]
    assert call.result().text == "Paris."
