"""The questions that the battery puts to a server, and how each answer is judged.

A small model fails many requests through no fault of its server. So a judge blames the server only
for what no model could cause, such as a stop sequence in the text, or a count of tokens that is at
the limit under a stop reason that denies it. A reply that merely misses the point is the model's.
"""

import re
from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

import attrs

from ..dialects.dialect import Dialect, load
from ..dialects.rules.base import exact_json
from ..dialects.rules.departures import shown
from ..markup.parser import Markup
from ..model.blocks import Text, ToolCall
from ..model.errors import ErrorKind, ProviderError
from ..model.message import Message, StopReason
from ..model.request import JSONOutput, Request, Tool, tool_result, user

Outcome: TypeAlias = Literal["pass", "fault", "warning", "model", "skipped", "blocked"]
"""A "fault" or "warning" is the server's. "model" means that the model gave nothing to judge by.

A "skipped" probe does not apply to this server. A "blocked" one does, but could not be made.
"""


class Verdict(NamedTuple):
    """What a judge makes of a reply."""

    outcome: Outcome
    detail: str
    evidence: str | None = None
    """Text to look for in the body, so as to show the right part of it."""


@attrs.frozen
class Probe:
    """One request, and the judge of its reply."""

    name: str
    request: Request
    judge: Callable[[Message], Verdict]
    stream: bool = attrs.field(default=True, kw_only=True)
    judge_refusal: Callable[[ProviderError], Verdict] | None = attrs.field(
        default=None, kw_only=True
    )
    """For a 4xx status. By default the server is taken not to offer what was asked for."""
    setting: str | None = attrs.field(default=None, kw_only=True)
    """The field of the request that is on trial, without which there is no point in sending it."""


QUESTION = "What is the capital of France? Answer in one sentence."
LONG_TASK = "Write a story of 500 words about a lighthouse keeper."
TOKEN_LIMIT = 16  # the least that OpenAI's Responses takes
_CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
WEATHER = Tool("get_weather", "Get the weather in a city", _CITY)
CITY_OUTPUT = JSONOutput(_CITY | {"additionalProperties": False}, name="city", strict=True)
_DEGREES = "23"
_template_token = re.compile(r"<\|\w+\|>|</?think>|<end_of_turn>|</s>|\[/?INST\]").search


def text(reply: Message) -> Verdict:
    """The answer to `QUESTION`."""
    leak = _template_token(reply.text)
    if leak:
        return Verdict(
            "warning", f"the text holds {leak[0]}, which is the chat template's", leak[0]
        )
    if "Paris" not in reply.text:
        return _missed(reply, "the answer does not say Paris")
    return Verdict("pass", shown(reply.text))


def usage(unstreamed: Message | None, reply: Message) -> Verdict:
    """The counts of a stream, beside those of the same request unstreamed."""
    counts = reply.usage
    if not counts.input_tokens or (reply.blocks and not counts.output_tokens):
        return Verdict("fault", "the stream does not count both input and output tokens")
    if unstreamed is not None and unstreamed.usage.input_tokens != counts.input_tokens:
        other = unstreamed.usage.input_tokens or "none"
        return Verdict("warning", f"{counts.input_tokens} input tokens, but {other} unstreamed")
    return Verdict("pass", f"{counts.input_tokens} in, {counts.output_tokens} out")


def token_limit(reply: Message) -> Verdict:
    """The reply to `LONG_TASK`, with a limit of `TOKEN_LIMIT`."""
    # Every word takes a token at least, which serves where there is no count.
    tokens = reply.usage.output_tokens or len(reply.text.split())
    # Some vendors leave reasoning out of the limit, and some count an end token on top of it.
    if tokens - (reply.usage.reasoning_tokens or 0) > 2 * TOKEN_LIMIT:
        return Verdict("fault", f"{tokens} tokens came, with a limit of {TOKEN_LIMIT}")
    if reply.stop_reason is StopReason.LENGTH:
        return Verdict("pass", f"cut at {tokens} tokens, with {shown(reply.raw_stop_reason)}")
    if tokens >= TOKEN_LIMIT:
        return _wrong_ending(reply, f"the limit cut the reply at {tokens} tokens")
    return Verdict("model", "the reply ended before the limit")


def stop_word(unstopped: Message | None) -> str:
    """A word that the model is known to write, with some text before it."""
    if unstopped is not None:
        # Servers stop in the reasoning too, and then there is no answer to compare.
        earlier = unstopped.reasoning
        for position, word in enumerate(re.findall(r"\w+", unstopped.text)[:50]):
            if position and len(word) > 3 and word not in earlier:
                return str(word)
            earlier += f" {word}"
    return "Paris"


def stop_sequence(dialect: Dialect, unstopped: Message | None, reply: Message) -> Verdict:
    """The answer to `QUESTION` again, with `stop_word` as a stop sequence."""
    word = stop_word(unstopped)
    if word in reply.text:
        return Verdict("fault", f"the text holds the stop sequence {shown(word)}", word)
    before, found, _ = (unstopped.text if unstopped else "").partition(word)
    if not found or reply.text.strip() != before.strip():
        return _missed(reply, "the model answered in other words this time")
    rules = load(dialect.conformance)
    expected = rules.stop_sequence_word if rules else None
    if reply.stop_reason is not StopReason.STOP or expected not in (None, reply.raw_stop_reason):
        return _wrong_ending(reply, "a stop sequence ended the reply")
    return Verdict("pass", f"stopped before {shown(word)}")


def calls(dialect: Dialect, cities: list[str], reply: Message) -> Verdict:
    """A call of `WEATHER` for each city."""
    if not reply.tool_calls:
        if Markup("auto", tools=[WEATHER]).split(reply).tool_calls:
            return Verdict("fault", "the model wrote a call, and the server left it in the text")
        return _missed(reply, "the model made no call")
    if dialect.writer is not None and reply.stop_reason is not StopReason.LENGTH:
        expected = dialect.load_writer().stop_words[StopReason.TOOL_CALLS]
        if reply.raw_stop_reason != expected:
            return _wrong_ending(reply, f"a turn with a call ends in {shown(expected)}")
    made = ", ".join(map(_call_in_words, reply.tool_calls[:3]))
    asked = [str(c.arguments.get("city")) for c in reply.tool_calls if c.name == WEATHER.name]
    if all(any(city in given for given in asked) for city in cities):
        return Verdict("pass", made)
    return _missed(reply, f"the model called only {made}")


def with_results(request: Request, calling: Message | None) -> Request:
    """The turn after a call. If the model made none, one is written for it."""
    if calling is None or not calling.tool_calls:
        calling = Message(blocks=(ToolCall("call12345", WEATHER.name, {"city": "Paris"}),))
    results = [tool_result(call, f"Sunny, {_DEGREES} degrees") for call in calling.tool_calls]
    return attrs.evolve(request, messages=[*request.messages, calling, *results])


def second_turn(calling: Message | None, reply: Message) -> Verdict:
    """The reply to `with_results`."""
    if _DEGREES in reply.text:
        return Verdict("pass", shown(reply.text))
    if calling and reply.usage.input_tokens:
        if reply.usage.input_tokens == calling.usage.input_tokens:
            return Verdict("fault", "the call and its result added no input tokens")
    return _missed(reply, "the answer does not use the tool's result")


def no_call(reply: Message) -> Verdict:
    """With `tool_choice="none"`."""
    if reply.tool_calls:
        return Verdict("fault", "a call came, though the request forbade calls", WEATHER.name)
    return Verdict("pass", "no call came")


def forced_call(reply: Message) -> Verdict:
    """With `tool_choice="required"`."""
    if reply.tool_calls or reply.broken_tool_calls:
        return Verdict("pass", "a call came")
    if reply.stop_reason is StopReason.STOP:
        return Verdict("fault", "the turn ended with no call, though the request required one")
    if reply.text.strip():
        return Verdict("warning", "text came in place of the required call, until it was cut")
    return _missed(reply, "no call came")


def json_output(reply: Message) -> Verdict:
    """With `CITY_OUTPUT`. The prompt does not ask for JSON, so only the server can enforce it."""
    value = exact_json(reply.text.encode())
    if isinstance(value, dict) and list(value) == ["city"] and isinstance(value["city"], str):
        return Verdict("pass", shown(value))
    could_have_fitted = reply.text.lstrip()[:1] in ("{", "")
    if could_have_fitted and not reply.ended_well:
        return _missed(reply, "the JSON is not whole")
    return Verdict("fault", f"the answer does not fit the schema: {shown(reply.text)}")


def thinking(reply: Message) -> Verdict:
    """With `thinking="on"`."""
    if Markup("auto").split(Message(blocks=(Text(reply.text),))).reasoning.strip():
        return Verdict("fault", "the model's reasoning was left in the text")
    if reply.reasoning or reply.signatures or reply.usage.reasoning_tokens:
        return Verdict("pass", "the reasoning came apart from the answer")
    return _missed(reply, "the model did not think")


def long_prompt(words: int) -> Request:
    """A request of at least this many tokens."""
    filler = "one two three four five six seven eight nine ten " * (words // 10 + 1)
    return Request(messages=[user(f"{filler}\nSay OK.")], max_tokens=TOKEN_LIMIT)


def long_prompt_taken(words: int, reply: Message) -> Verdict:
    """A reply to `long_prompt`, where an error would have been right if it did not fit."""
    tokens = reply.usage.input_tokens
    if not tokens:
        return Verdict("skipped", "there is no count of input tokens to judge by")
    if tokens < 0.9 * words:
        return Verdict("fault", f"{words:,} words were cut to {tokens:,} tokens, with no error")
    return Verdict("skipped", f"{tokens:,} tokens fit in the context: try a longer prompt")


def long_prompt_refused(error: ProviderError) -> Verdict:
    """Agents shorten their history only if they can tell an overflow from other errors."""
    if error.kind is ErrorKind.CONTEXT_OVERFLOW:
        return rightly_refused(error)
    return Verdict("warning", f"the error does not say that the prompt is too long: {error}")


def rightly_refused(error: ProviderError) -> Verdict:
    """For a request that a server ought to refuse."""
    return Verdict("pass", f"HTTP {error.status}")


def wrongly_refused(error: ProviderError) -> Verdict:
    """For a request that every server ought to take."""
    return Verdict("fault", str(error))


def _call_in_words(call: ToolCall) -> str:
    name = call.name if call.name == WEATHER.name else shown(call.name)
    return f"{name}({shown(call.arguments)})"


def _wrong_ending(reply: Message, truth: str) -> Verdict:
    ending = shown(reply.raw_stop_reason)
    return Verdict("fault", f"{truth}, but it says {ending}", ending)


def _missed(reply: Message, what: str) -> Verdict:
    if reply.stop_reason is StopReason.LENGTH:
        what += ", and it ran into the token limit"
    return Verdict("model", what)
