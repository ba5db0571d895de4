"""One tool call in a model's markup, arriving in 4-character deltas.

One call with a long string argument, in 4-character deltas. transformers' `ResponseParser` passes
the raw text on and parses the call at its end, so it streams no arguments. deepseek-recipe is
written in Rust and reads only DSML. "Chat decoding" is our `Decoder` on the same deltas, one frame
a chunk.
"""

import json
import os

os.environ |= {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
os.environ["TRANSFORMERS_VERBOSITY"] = "error"

import deepseek_recipe as recipe
from transformers.utils.chat_parsing import ResponseParser

from tokenwire import Decoder, Markup, MarkupParser, Tool

from .. import streams
from ..report import LINEAR, Table, Target, figure
from ..timing import plain, race, ratio

PACKAGES = ("transformers", "deepseek-recipe")
SIZES = {"1 kB": 10**3, "10 kB": 10**4, "100 kB": 10**5, "1 MB": 10**6}
OURS, TRANSFORMERS, RECIPE, CHAT = (
    "MarkupParser",
    "transformers",
    "deepseek-recipe",
    "Chat decoding",
)
TOOL = Tool("write", parameters={"properties": {"content": {"type": "string"}}})
DSML = "｜DSML｜ "

TURNS = {
    "hermes": lambda content: (
        f"<tool_call>\n{json.dumps({'name': 'write', 'arguments': {'content': content}})}"
        "\n</tool_call>"
    ),
    "qwen-xml": lambda content: (
        f"<tool_call>\n<function=write>\n<parameter=content>\n{content}\n</parameter>\n"
        "</function>\n</tool_call>"
    ),
    "dsml": lambda content: (
        f'\n\n<{DSML}calls>\n<{DSML}invoke name="write">\n'
        f'<{DSML}parameter name="content" string="true">{content}</{DSML}parameter>\n'
        f"</{DSML}invoke>\n</{DSML}calls>"
    ),
}


def tagged(opener, closer, parameter):
    return {
        "open_pattern": opener,
        "close": closer,
        "content": "xml-inline",
        "content_args": {"tag_pattern": parameter},
        "transform": {"name": "{name}", "arguments": "{content}"},
    }


CALL_FIELDS = {
    "hermes": {"open": "<tool_call>", "close": "</tool_call>", "content": "json"},
    "qwen-xml": tagged(
        r"<tool_call>\s*<function=(?P<name>\w+)>",
        "</tool_call>",
        r"<parameter=(?P<key>\w+)>\n(?P<value>.*?)\n</parameter>",
    ),
    "dsml": tagged(
        rf'<{DSML}invoke name="(?P<name>\w+)">',
        f"</{DSML}invoke>",
        rf'<{DSML}parameter name="(?P<key>\w+)" string="true">(?P<value>.*?)</{DSML}parameter>',
    ),
}


def ours(format, deltas):
    parser = MarkupParser(Markup(format, tools=[TOOL]))
    for delta in deltas:
        parser.feed(delta)
    parser.finish()
    return parser.result().tool_calls[0].arguments


def with_transformers(format, deltas):
    fields = {"tool_calls": CALL_FIELDS[format] | {"repeats": True}, "content": {}}
    parser = ResponseParser({"start_anchor": "<|assistant|>", "fields": fields}, prefix="")
    for delta in deltas:
        parser.feed(delta)
    return parser.finalize()[0]["tool_calls"][0]["arguments"]


def with_recipe(deltas):
    generator = recipe.MessagesChunkGenerator("id", "model", False)
    processor = recipe.StreamProcessor(generator, recipe.ParsingOptions())
    events, text = processor.push(recipe.InferenceChunk.ready()), recipe.InferenceChunk.text
    for delta in deltas:
        events += processor.push(text(delta))
    return events + processor.push(recipe.InferenceChunk.finish(recipe.InferenceFinishReason.Stop))


def recipe_arguments(events):
    deltas = [json.loads(event.to_json()).get("delta", {}) for event in events]
    return json.loads("".join(delta.get("partial_json", "") for delta in deltas))


def chat_frames(deltas):
    chunks = ({"id": "c1", "choices": [{"index": 0, "delta": {"content": d}}]} for d in deltas)
    return [f"data: {json.dumps(chunk)}\n\n".encode() for chunk in chunks] + [b"data: [DONE]\n\n"]


def decoded(frames):
    decoder = Decoder("openai-chat")
    for frame in frames:
        decoder.feed(frame)
    return decoder.result().text


def contenders(format, size):
    arguments = {"content": "".join(streams.words(size // 3))[:size].strip()}
    turn = TURNS[format](arguments["content"])
    deltas = [turn[start : start + 4] for start in range(0, len(turn), 4)]
    frames = chat_frames(deltas)
    found = {
        OURS: plain(lambda: ours(format, deltas), arguments),
        TRANSFORMERS: plain(lambda: with_transformers(format, deltas), arguments, capped=True),
        CHAT: plain(lambda: decoded(frames), turn),
    }
    if format == "dsml":  # the one format that it reads
        found[RECIPE] = plain(lambda: with_recipe(deltas), arguments, read=recipe_arguments)
    return found, len(deltas)


def run(effort):
    columns = (OURS, TRANSFORMERS, RECIPE, CHAT)
    table = Table("Microseconds a delta:", ["Input", *columns])
    ahead = {TRANSFORMERS: {}, RECIPE: {}}
    shares, growth = {}, {}
    for format in TURNS:
        costs = {}
        for label, size in list(SIZES.items())[: 2 if effort.quick else None]:
            entrants, count = contenders(format, size)
            took, name = race(entrants, effort), f"{format}, {label}"
            table.rows.append([name, *(figure(took.get(each), 1e6 / count) for each in columns)])
            for peer in ahead.keys() & took.keys():
                ahead[peer][name] = ratio(took[peer], took[OURS])
            shares[name], costs[size] = took[OURS] / took[CHAT], took[OURS] / count
        growth[format] = costs[max(costs)] / costs[min(costs)]
    yield table
    yield Target("transformers / MarkupParser", ahead[TRANSFORMERS], floor=1.5, goal=2)
    yield Target("deepseek-recipe / MarkupParser", ahead[RECIPE], goal=1)
    yield Target("MarkupParser / Chat decoding", shares, floor=2, at_most=True)
    yield Target("Cost of a delta, largest / smallest", growth, LINEAR, at_most=True)
