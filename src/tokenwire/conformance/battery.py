"""A short run of requests that shows whether a server keeps to its dialect. It does no I/O.

The caller does the sending::

    battery = Battery(provider)
    for probe in battery.probes():
        result = battery.judge(probe, send(battery.provider, probe.request, probe.stream))

Some probes are made from earlier replies, so judge each before you take the next.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import attrs

from ..calls.redaction import without_secrets
from ..dialects.registry import dialect_named
from ..dialects.rules.base import ENDED_WITHOUT, exact_json
from ..dialects.rules.departures import Departure
from ..model.errors import (
    EXCERPT_BYTES,
    DeadlineError,
    ErrorKind,
    LimitError,
    MalformedError,
    ProviderError,
    RequestError,
    StreamError,
)
from ..model.http import HTTPRequest
from ..model.message import Message
from ..model.request import Request, user
from ..providers.provider import Provider
from . import probes
from .probes import Outcome, Probe, Verdict
from .response import check_response

DEFAULT_MAX_TOKENS = 2048
DEFAULT_LONG_PROMPT = 10_000
_PASSING_TROUBLES = (ErrorKind.RATE_LIMITED, ErrorKind.QUOTA_EXHAUSTED, ErrorKind.OVERLOADED)
_CANNOT_START = (*_PASSING_TROUBLES, ErrorKind.AUTH, ErrorKind.NOT_FOUND)
_MOST_SILENCES = 2
"""After this many requests in a row time out or get no response, the server is taken to be gone."""


@attrs.frozen
class Exchange:
    """A request, and what came of it. `status` is `None` if no response came."""

    request: HTTPRequest
    status: int | None
    headers: dict[str, str] = attrs.field(repr=False)
    body: bytes = attrs.field(repr=False)
    reply: Message | StreamError
    secrets: Sequence[str] = attrs.field(repr=False)
    """The request's credentials, in each way that an echo might spell them."""


@attrs.frozen
class Result:
    """What one probe showed. The bodies have had the request's credentials taken out."""

    name: str
    outcome: Outcome
    """Whether the server did what the request asked."""
    detail: str
    form: Outcome = "skipped"
    """Whether the response kept to its dialect, whatever it said."""
    departures: tuple[Departure, ...] = ()
    sent: bytes = attrs.field(default=b"", repr=False)
    status: int | None = None
    body: bytes = attrs.field(default=b"", repr=False)


class Battery:
    """Chooses the requests for one server, and judges the responses.

    Args:
        max_tokens: the limit for every reply that is not meant to be cut.
        long_prompt: how many words to send in the hope of passing the model's context.
    """

    def __init__(
        self,
        provider: Provider,
        *,
        max_tokens: int = DEFAULT_MAX_TOKENS,
        long_prompt: int = DEFAULT_LONG_PROMPT,
    ) -> None:
        self.provider = attrs.evolve(provider, unsupported="drop", markup=None)
        """The one to send with. It leaves out a temperature that the model would refuse."""
        self._dialect = dialect_named(provider.dialect)
        self._max_tokens = max_tokens
        self._long_prompt = long_prompt
        self._replies: dict[str, Message] = {}
        self._silences = 0
        self.obstacle: StreamError | None = None
        """The first error that blocked a probe. A run that has one is no proof of a good server."""

    def probes(self) -> Iterator[Probe]:
        """Each probe in turn."""
        yield from self._text_probes()
        yield from self._tool_probes()
        yield from self._error_probes()

    def skipped(self, probe: Probe) -> Result | None:
        """The result of a probe that cannot be sent, or `None` if it can."""
        if self._silences >= _MOST_SILENCES:
            return Result(probe.name, "blocked", "not sent, as the server has stopped answering")
        try:
            dropped = self.provider.build(probe.request, stream=probe.stream).dropped
        except RequestError as error:
            if not self._replies:
                raise  # the provider is set up wrongly
            return Result(probe.name, "skipped", str(error))
        if probe.setting in dropped:
            return Result(probe.name, "skipped", f"this dialect or model has no {probe.setting}")
        return None

    def judge(self, probe: Probe, exchange: Exchange) -> Result:
        """Judge a response.

        Raises the first probe's `StreamError` if it shows that there is nothing to check: no
        server, no such model, or no right to use it.
        """
        reply, status = exchange.reply, exchange.status
        if isinstance(reply, Message):
            self._replies[probe.name] = reply
            outcome, detail, evidence = probe.judge(reply)
        else:
            cannot_start = isinstance(reply, ProviderError) and reply.kind in _CANNOT_START
            if probe.name == "text" and (status is None or cannot_start):
                raise reply
            outcome, detail, evidence = _judge_failure(probe, reply)
            if outcome == "blocked" and self.obstacle is None:
                self.obstacle = reply
        is_silent = status is None or isinstance(reply, DeadlineError)
        self._silences = self._silences + 1 if is_silent else 0
        secrets = exchange.secrets
        # A quotation that was cut short may stop in the middle of one.
        detail = "...".join(without_secrets(part, secrets) for part in detail.split("..."))
        body = _bytes_without_secrets(exchange.body, secrets)
        departures: list[Departure] = []
        form: Outcome = "skipped"
        # The form of a response cannot be judged if none came, or if we gave up on it part way.
        if status is not None and not isinstance(reply, DeadlineError | LimitError):
            departures = self._form_departures(probe, exchange, status, body)
            form = _worst(departures)
        if outcome == "fault" or outcome == "warning":
            offset = _excerpt_start(body, evidence)
            raw = body[offset : offset + EXCERPT_BYTES]
            departures.insert(0, Departure(outcome, detail, offset=offset, raw=raw))
        # The second turn sends the server's own words back to it.
        sent = _bytes_without_secrets(exchange.request.body, secrets)
        return Result(probe.name, outcome, detail, form, tuple(departures), sent, status, body)

    def _form_departures(
        self, probe: Probe, exchange: Exchange, status: int, body: bytes
    ) -> list[Departure]:
        headers = {
            name: without_secrets(value, exchange.secrets)
            for name, value in exchange.headers.items()
        }
        departures = check_response(
            self._dialect.name, body, status=status, headers=headers, stream=probe.stream
        )
        if not headers.get("content-type"):
            departures.append(Departure("warning", "the response has no Content-Type"))
        if isinstance(exchange.reply, MalformedError):
            # The client hung up at that frame, so the server is not to blame for the rest.
            read = [found for found in departures if found.offset <= exchange.reply.offset]
            return [found for found in read if not found.text.startswith(ENDED_WITHOUT)]
        return departures

    def _ask(self, prompt: str, **settings: Any) -> Request:
        settings = {"max_tokens": self._max_tokens, "temperature": 0, **settings}
        return Request(messages=[user(prompt)], **settings)

    def _text_probes(self) -> Iterator[Probe]:
        question = self._ask(probes.QUESTION)
        required = partial(Probe, judge_refusal=probes.wrongly_refused)
        yield required("text", question, probes.text)
        yield required("unstreamed", question, probes.text, stream=False)
        yield required("usage", question, partial(probes.usage, self._replies.get("unstreamed")))
        cut = self._ask(probes.LONG_TASK, max_tokens=probes.TOKEN_LIMIT)
        yield required("token limit", cut, probes.token_limit, setting="max_tokens")
        unstopped = self._replies.get("usage")
        stopped = self._ask(probes.QUESTION, stop=probes.stop_word(unstopped))
        judge = partial(probes.stop_sequence, self._dialect, unstopped)
        yield Probe("stop sequence", stopped, judge, setting="stop")
        city = self._ask("Which city is the capital of France?", output=probes.CITY_OUTPUT)
        yield Probe("JSON output", city, probes.json_output)
        sum_ = self._ask("What is 2+3?", thinking="on")
        yield Probe("thinking", sum_, probes.thinking, setting="thinking")

    def _tool_probes(self) -> Iterator[Probe]:
        ask = partial(self._ask, tools=[probes.WEATHER])
        paris = ask("What is the weather in Paris?")
        one_call = partial(probes.calls, self._dialect, ["Paris"])
        yield Probe("one call", paris, one_call)
        yield Probe("unstreamed call", paris, one_call, stream=False)
        both = ask("What is the weather in Paris and in Rome?", parallel_tool_calls=True)
        yield Probe("several calls", both, partial(probes.calls, self._dialect, ["Paris", "Rome"]))
        calling = self._replies.get("one call")
        # A server that takes tools has to take their results.
        judge_refusal = probes.wrongly_refused if calling else None
        judge = partial(probes.second_turn, calling)
        answered = probes.with_results(paris, calling)
        yield Probe("second turn", answered, judge, judge_refusal=judge_refusal)
        forbidden = attrs.evolve(paris, tool_choice="none")
        yield Probe("forbidden call", forbidden, probes.no_call, setting="tool_choice")
        forced = ask("Thank you, that is all. Say goodbye.", tool_choice="required")
        yield Probe("required call", forced, probes.forced_call, setting="tool_choice")

    def _error_probes(self) -> Iterator[Probe]:
        question = self._ask(probes.QUESTION, max_tokens=probes.TOKEN_LIMIT)
        refused = partial(Probe, judge_refusal=probes.rightly_refused)
        answered = Verdict("warning", "a model that does not exist gave an answer")
        yield refused(
            "unknown model", attrs.evolve(question, model="no-such-model"), lambda _: answered
        )
        # Whatever a dialect calls its messages, they are an array. Here they become a number.
        body = exact_json(self.provider.build(question).body)
        spoiled = {name: 7 for name, value in body.items() if isinstance(value, list)}
        taken = Verdict("fault", "a request with a number for its messages gave an answer")
        yield refused("bad request", attrs.evolve(question, extra_body=spoiled), lambda _: taken)
        words = self._long_prompt
        judge = partial(probes.long_prompt_taken, words)
        long = probes.long_prompt(words)
        yield Probe("long prompt", long, judge, judge_refusal=probes.long_prompt_refused)


def _bytes_without_secrets(data: bytes, secrets: Sequence[str]) -> bytes:
    return without_secrets(data.decode("latin-1"), secrets).encode("latin-1")


def _excerpt_start(body: bytes, evidence: str | None) -> int:
    """Near the last of the evidence, or else near the end, where the stop reason and counts are."""
    place = body.rfind(evidence.encode()) if evidence else -1
    if place < 0:
        return max(len(body) - EXCERPT_BYTES, 0)
    return max(place - EXCERPT_BYTES // 2, body.rfind(b"\n", 0, place) + 1)


def _worst(departures: list[Departure]) -> Outcome:
    if any(departure.severity == "fault" for departure in departures):
        return "fault"
    return "warning" if departures else "pass"


def _judge_failure(probe: Probe, error: StreamError) -> Verdict:
    if isinstance(error, DeadlineError):  # a slow model looks the same as a server that hangs
        return Verdict("blocked", str(error))
    if isinstance(error, ProviderError):
        # Gateways say 401 for a model that is not on the key's list.
        has_lost_key = error.status == 401 and probe.name != "unknown model"
        if error.kind in _PASSING_TROUBLES or has_lost_key:
            return Verdict("blocked", str(error))
        if 400 <= error.status < 500:
            if probe.judge_refusal is None:
                return Verdict("skipped", str(error))
            return probe.judge_refusal(error)
    return Verdict("fault", str(error))
