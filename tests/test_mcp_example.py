"""docs/examples/mcp_tools.py, against a server of the official package."""

import asyncio
import runpy
from pathlib import Path

from mcp.server import MCPServer

from tokenwire import ToolCall, assistant
from tokenwire.testing import FakeProvider

EXAMPLE = Path(__file__).parent.parent / "docs" / "examples" / "mcp_tools.py"
ask = runpy.run_path(str(EXAMPLE))["ask"]


def test_results_and_errors_reach_the_model(monkeypatch):
    monkeypatch.setattr("logging.basicConfig", lambda **_: None)  # the server sets up logging
    server = MCPServer("calculator")

    @server.tool()
    def divide(a: float, b: float) -> float:
        """Divide a by b."""
        return a / b

    calls = [assistant(ToolCall("c1", "divide", {"a": 1, "b": b})) for b in (0, 4)]
    with FakeProvider("anthropic", [*calls, "It is 0.25."]) as fake:
        done = asyncio.run(ask(fake.provider(), server, "What is a quarter of 1?"))
    assert b"Divide a by b." in fake.requests[0].body
    assert done.messages[2].is_error and "divide" in done.messages[2].text
    assert (done.messages[4].is_error, done.messages[4].text) == (False, "0.25")
