"""A tool loop of many turns with many tools, over loopback, in Anthropic's dialect.

Each loop describes its tools, and then makes unstreamed calls until the model answers. The server
is on loopback, in another process.
"""

from typing import Literal

import anthropic
import attrs
import pydantic_ai
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.providers.anthropic import AnthropicProvider

from tokenwire import Request, provider, user
from tokenwire.drivers.blocking import Client

from .. import sdks
from ..load.agent_server import ANSWER, TOOLS, TURNS
from ..processes import started
from ..report import Table, Target, figure
from ..streams import words
from ..timing import plain, race

PACKAGES = ("anthropic", "pydantic-ai-slim", "httpx2")
MODEL = "claude-sonnet-4-6"
OURS, RUNNER, PYDANTIC_AI = "tokenwire", "anthropic's tool runner", "pydantic-ai"


def make_tool(number, ran):
    def tool(path: str, lines: list[int], mode: Literal["read", "write"] = "read") -> str:
        """Work on some lines of a file.

        Args:
            path: The file to work on.
            lines: The first line and the last.
            mode: What to do with them.
        """
        ran.append(lines[0])
        return result

    result = "".join(words(150, seed=number))
    tool.__name__ = f"tool_{number}"
    return tool


def ours(url, tools):
    client = Client(provider("anthropic", model=MODEL, base_url=url, api_key=sdks.KEY, env={}))
    request = Request(messages=[user("Go")], max_tokens=1024)
    return lambda: client.run(request, tools, max_turns=TURNS, stream=False).result().message.text


def runner(url, tools):
    client = anthropic.Anthropic(base_url=url, api_key=sdks.KEY)

    def work():
        loop = client.beta.messages.tool_runner(
            model=MODEL,
            max_tokens=1024,
            tools=[anthropic.beta_tool(tool) for tool in tools],
            messages=[{"role": "user", "content": "Go"}],
        )
        return loop.until_done().content[0].text

    return work


def agent(url, tools):
    model = AnthropicModel(MODEL, provider=AnthropicProvider(base_url=url, api_key=sdks.KEY))
    options = {
        "model_settings": {"max_tokens": 1024},
        "usage_limits": pydantic_ai.UsageLimits(request_limit=None),
    }
    return lambda: pydantic_ai.Agent(model, tools=tools).run_sync("Go", **options).output


def contender(make, url):
    ran = []
    loop = make(url, [make_tool(number, ran) for number in range(TOOLS)])

    def work():
        ran.clear()
        return loop(), list(ran)

    return plain(work, (ANSWER, list(range(TURNS - 1))))


def run(effort):
    makers = {OURS: ours, RUNNER: runner, PYDANTIC_AI: agent}
    with started("-m", "benchmarks.load.agent_server") as server:
        url = server.stdout.readline().decode().strip()
        contenders = {name: contender(make, url) for name, make in makers.items()}
        took = race(contenders, attrs.evolve(effort, budget=effort.budget * 8))
    rows = [[name, figure(seconds / TURNS, 1e6)] for name, seconds in took.items()]
    yield Table(f"{TURNS} turns with {TOOLS} tools:", ["Loop", "CPU µs a turn"], rows)
    for peer in (RUNNER, PYDANTIC_AI):
        yield Target(f"{peer} / {OURS}", {"": took[peer] / took[OURS]}, 5, 10)
