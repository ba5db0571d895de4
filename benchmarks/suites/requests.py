"""Building and parsing the request for a long conversation with many tools.

tokenwire makes a `Request` from its turns and builds it, with history repair. Each SDK is given the
same conversation already in its own form, and is timed until its request reaches the transport.
botocore does not sign it.
"""

import json
import re

from google.genai import types

from tokenwire import (
    Request,
    Tool,
    ToolCall,
    assistant,
    parse_request,
    provider,
    to_json,
    tool_result,
    user,
)

from .. import sdks
from ..report import LINEAR, Table, Target, figure, times
from ..streams import DIALECTS, words
from ..timing import plain, race

PACKAGES = sdks.PACKAGES
TURNS, TOOLS = 200, 20
VENDORS = {"gemini-interactions": "gemini", "openai-chat": "openai", "openai-responses": "openai"}


def tools():
    properties = {
        "path": {"type": "string", "description": "The file to work on."},
        "lines": {"type": "array", "items": {"type": "integer"}},
        "mode": {"type": "string", "enum": ["read", "write", "append"]},
        "force": {"type": "boolean", "description": "Whether to go on after a warning."},
    }
    schema = {"type": "object", "properties": properties, "required": ["path"]}
    return [
        Tool(f"tool_{n}", f"<tool {n}>{''.join(words(30, seed=n))}", schema) for n in range(TOOLS)
    ]


def conversation(turns):
    """Rounds of an answer, a question, a call and its result. Each turn holds its own mark."""

    def said(turn, length):
        return f"<turn {turn}>{''.join(words(length, seed=turn))}"

    messages = []
    for turn in range(0, turns, 4):
        arguments = {"path": f"<turn {turn + 1}>", "lines": [turn, turn + 40], "mode": "read"}
        call = ToolCall(f"call_{turn:024}", f"tool_{turn % TOOLS}", arguments)
        messages += [user(said(turn, 40)), assistant("Let me look.", call)]
        messages.append(tool_result(call, said(turn + 2, 150)))
        messages.append(
            assistant(said(turn + 3, 80)) if turn + 4 < turns else user(said(turn + 3, 9))
        )
    return messages


def marks(body):
    """The turns and the tools that a body holds, in order."""
    text = json.dumps(json.loads(body))
    return [[int(n) for n in re.findall(rf"<{kind} (\d+)>", text)] for kind in ("turn", "tool")]


def builder(dialect, turns):
    vendor = provider(
        VENDORS.get(dialect, dialect), dialect=dialect, api_key=sdks.KEY, base_url=sdks.URL, env={}
    )
    fields = {"messages": conversation(turns), "tools": tools(), "system": "Be brief."}
    return lambda: vendor.build(Request(model=sdks.MODELS[dialect], max_tokens=1024, **fields)).body


def parser(dialect, body):
    """A contender that parses a body, and must keep every turn and tool."""
    expected = [list(range(TURNS)), list(range(TOOLS))]

    def read(request):
        # Gemini's results are kept twice: as text, and as they came.
        return [list(dict.fromkeys(found)) for found in marks(json.dumps(to_json(request)))]

    return plain(lambda: parse_request(dialect, body), expected, read=read)


class _Sent(BaseException):
    """Ends an SDK's call as its request reaches the transport. No retry logic catches it."""


def _stop(body):
    raise _Sent(body)


def official_builder(dialect, body):
    """The SDK is given the same request, already in its own form."""
    client, fields = sdks.sdk(dialect), json.loads(body)
    if dialect == "gemini":
        config = types.GenerateContentConfig(
            tools=fields["tools"],
            system_instruction=fields["systemInstruction"],
            automatic_function_calling={"disable": True},
            **fields["generationConfig"],
        )
        fields = {"contents": [types.Content(**c) for c in fields["contents"]], "config": config}
    elif dialect == "ollama":
        fields = {name: fields[name] for name in ("messages", "tools", "options")}
    elif dialect == "cohere":
        del fields["stream"]

    def build():
        client.answer = _stop
        try:
            next(iter(client.stream(**fields)))
        except _Sent as sent:
            return sent.args[0]

    return build


def run(effort):
    header = ["Dialect", "tokenwire", "official SDK", "SDK / tokenwire", "tokenwire, 2,000 turns"]
    header.append("tokenwire, parsing it")
    table = Table(f"Milliseconds to build {TURNS} turns with {TOOLS} tools:", header)
    against_sdk, growth = {}, {}
    for dialect in DIALECTS:
        build = builder(dialect, TURNS)
        builders = {
            "tokenwire": (build, TURNS),
            "official SDK": (official_builder(dialect, build()), TURNS),
            "longer": (builder(dialect, TURNS * 10), TURNS * 10),
        }
        contenders = {
            name: plain(work, [list(range(turns)), list(range(TOOLS))], read=marks)
            for name, (work, turns) in builders.items()
        }
        contenders["parsing"] = parser(dialect, build())
        ours, theirs, longer, parsing = race(contenders, effort).values()
        cells = [figure(ours, 1e3), figure(theirs, 1e3), times(theirs / ours), figure(longer, 1e3)]
        table.rows.append([dialect, *cells, figure(parsing, 1e3)])
        growth[dialect] = longer / ours / 10
        against_sdk[dialect] = theirs / ours
    yield table
    yield Target("SDK / tokenwire", against_sdk, floor=3)
    yield Target("Cost of a turn at 2,000 / at 200", growth, floor=LINEAR, at_most=True)
