"""python -m benchmarks.load.agent_server: prints its URL, and plays one run's replies in a ring."""

import itertools
import sys

from tokenwire import Message, Text, ToolCall, Usage
from tokenwire.testing import FakeProvider

TURNS, TOOLS = 50, 20
ANSWER = "All done."


def reply(turn):
    """A call of the next tool, or at last the answer."""
    call = ToolCall(f"toolu_{turn}", f"tool_{turn % TOOLS}", {"path": "a", "lines": [turn, 99]})
    blocks = (Text("Let me look."), call) if turn + 1 < TURNS else (Text(ANSWER),)
    return Message(blocks=blocks, id=f"msg_{turn}", usage=Usage(900, 40))


if __name__ == "__main__":
    with FakeProvider("anthropic", itertools.cycle(map(reply, range(TURNS)))) as fake:
        print(fake.url, flush=True)
        sys.stdin.read()
