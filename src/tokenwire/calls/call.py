"""One call to a provider, as a state machine.

Theory of operation
-------------------

A *call* is one request and the one reply that the caller gets. It is made of *attempts*, each of
which is an HTTP exchange. `Call` makes every decision, and a driver does the I/O. The driver asks
`next_action`, does that, and reports what happened::

    Send --response--> Read --data--> Read ... --> Close --> Stop
      |                  |                           |
      +---- failure, timeout, eof ----------------> Close --> Wait --> Send

Each attempt has a `Decoder`, whose events pass through to the caller, except for its verdict.
Every attempt ends in `Call._ended`. A `Done` ends the call. After a `Failed`, these are asked:

1. Has the caller seen content that it cannot take back? Then the call fails.
2. Does the `Retry` policy give a delay? Then `Retrying` takes the place of `Failed`.
3. Could a fallback do better? Then `Failover` takes its place. Otherwise the call fails.

A stall is found without a clock, by keeping an allowance of silence. Time that the driver spends
waiting on the network is taken from it, and progress refills it. Keep-alives are not progress.
Time that the caller spends on an event is not taken, so a slow caller is never a stall.

For example, with the default `Timeouts` and a jitter of 0::

    time  action               report         events
       0  Send(deadline=600)   response(529)
       1  Read(deadline=11)    eof()          Retrying(attempt=1, delay=0.5)
       1  Close, Wait(1.5)
     1.5  Send(deadline=601.5) response(200)
       2  Read(deadline=601.5) data(text)     Start, TextDelta
       3  Read(deadline=303)   data(a ping)   KeepAlive
      50  Read(deadline=303)   timeout()      Failed(DeadlineError)
     303  Close, Stop

The ping did not move the deadline. The stall was not retried, because its text had been shown.
"""

import email.utils
import math
import random
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias, Unpack
from urllib.parse import urlsplit

import attrs

from ..decoding.decoder import Decoder, DecoderOptions, Headers, lower_case
from ..model.call_events import CallEvent, Failover, Restart, Retrying
from ..model.errors import (
    DeadlineError,
    ErrorKind,
    ProviderError,
    RequestError,
    StreamError,
    TransportError,
)
from ..model.events import (
    BlockEnd,
    Done,
    Failed,
    KeepAlive,
    RawFrame,
    ReasoningDelta,
    TextDelta,
    ToolCallDelta,
    ToolCallStart,
    Unknown,
)
from ..model.http import HTTPRequest
from ..model.message import NO_USAGE, NOTHING_ARRIVED, Message, Usage
from ..model.request import Request
from ..providers.provider import CredentialUnavailable, Provider
from .failover import Destination, for_fallback, is_providers_fault
from .policy import DEFAULT_RETRY, DEFAULT_TIMEOUTS, Retry, Timeouts
from .recording import AttemptRecorder, How, Recorder
from .redaction import in_brief, redact, without_secrets

CONTENT_EVENTS = frozenset({TextDelta, ReasoningDelta, ToolCallDelta, ToolCallStart, BlockEnd})
_NO_PROGRESS = frozenset({KeepAlive, RawFrame, Unknown})
_HEARTBEAT_KINDS = 8
_MAX_STALE = 100
"""How many cost no retry. A driver that cannot obey `Send.fresh` may meet a pool full of them."""
_KEEP_ALIVE_SECONDS = 0.001
"""The most that handling one keep-alive counts as silence. Any more is the caller's own time."""


@attrs.frozen
class Send:
    """An action: connect, send a request, and wait for the head of its response.

    Report with `Call.response`, `Call.failure` or `Call.timeout`.

    Attributes:
        request: What to send.
        connect_by: The time by which the connection must be open, with its TLS.
        deadline: The time by which the head must have arrived.
        fresh: Whether to open a new connection, because a kept one has proved stale.
    """

    request: HTTPRequest
    connect_by: float
    deadline: float
    fresh: bool = False


@attrs.frozen
class Read:
    """An action: get the next bytes of the body.

    Report with `Call.data`, `Call.eof`, `Call.failure` or `Call.timeout`.

    Attributes:
        deadline: The time by which they must have arrived.
    """

    deadline: float


@attrs.frozen
class Close:
    """An action: let go of the connection. There is nothing to report.

    Attributes:
        reusable: Whether only the body's ending is left, so that the connection can be kept
            once that has been read.
    """

    reusable: bool


@attrs.frozen
class Wait:
    """An action: sleep before the next attempt. There is nothing to report.

    Attributes:
        until: The time at which to ask for the next action.
    """

    until: float


@attrs.frozen
class Stop:
    """The last action: the call is over, and `Call.result` has its outcome."""


Action: TypeAlias = Send | Read | Close | Wait | Stop


class Call:
    r"""One call to a provider, with its retries, deadlines and fallbacks, and with no I/O.

    The clients are built on this. Use it to get the same rules over your own HTTP library. Ask
    `next_action`, do what it says, and report what happened with `response`, `data`, `eof`,
    `failure` or `timeout`. Each report returns a list of events, which is empty once the call is
    done. One that `next_action` did not ask for may raise `RuntimeError`. Every `now` is in
    seconds, on any clock that never goes back.

    Args:
        provider: Where to send the request.
        request: What to ask.
        fallbacks: Providers to try in turn, when one has failed by its own fault.
        retry: When to try again.
        timeouts: How long to wait.
        stream: Whether to ask for a streamed response.
        unseen: Says that nobody is shown the events, so the reply may always begin again.
        jitter: Gives a random number in [0, 1). With a fixed one and made-up times, a test of
            retry timing needs no sleep.
        record: Is given each attempt, as a `~tokenwire.captures.CaptureWriter` is.
        **options: `markup`, `limits`, `retain`, `raw`, `partial_arguments` and `partial_answer`
            are passed to each `Decoder`.

    Attributes:
        attempts: How many attempts have begun.
        retries: The `Retrying` event of each attempt that was followed by another.
        headers: Those of the latest response, with lower-case names.
        decoder: The `Decoder` of the latest response, or `None` before its head.
        reading: That decoder, for as long as the next action is a `Read`, and otherwise `None`.

    Example:
        >>> from tokenwire import Call, Request, provider, user
        >>> call = Call(provider("ollama/qwen3"), Request(messages=[user("Hi")]))
        >>> call.next_action(now=0).request.method
        'POST'
        >>> call.response(200, {}, now=1)
        []
        >>> call.next_action(now=1)
        Read(deadline=600.0)
        >>> body = b'{"message": {"content": "Hello"}, "done": true, "done_reason": "stop"}\n'
        >>> events = call.data(body, now=2)
        >>> call.next_action(now=2), call.next_action(now=2)
        (Close(reusable=True), Stop())
        >>> call.result().text
        'Hello'
    """

    def __init__(
        self,
        provider: Provider,
        request: Request,
        *,
        fallbacks: Iterable[Provider] = (),
        retry: Retry = DEFAULT_RETRY,
        timeouts: Timeouts = DEFAULT_TIMEOUTS,
        stream: bool = True,
        unseen: bool = False,
        jitter: Callable[[], float] = random.random,
        record: Recorder | None = None,
        **options: Unpack[DecoderOptions],
    ) -> None:
        self._given, self._first = request, provider
        self._options = options
        self._to = Destination(provider, request, options)
        self._fallbacks = list(fallbacks)
        self._given_up: list[str] = []
        """Why each provider so far was left or skipped."""
        self._retry = retry
        self._timeouts = timeouts
        self._stream = stream
        self._may_restart = unseen or retry.restart
        self._jitter = jitter
        self._record = record
        self.attempts = 0
        self.retries: list[Retrying] = []
        self.headers: dict[str, str] = {}
        self.decoder: Decoder | None = None
        self.reading: Decoder | None = None
        self._recorder: AttemptRecorder | None = None
        self._sent: HTTPRequest | None = None
        self._secrets: list[str] = []
        self._undelivered: list[CallEvent] = []
        """Events that arose in `next_action`, and wait for a report to return them."""
        self._close: Close | None = None
        self._resume_at = -math.inf
        self._outcome: Message | StreamError | None = None
        self._abandoned = self._is_committed = False
        self._prepared: HTTPRequest | None = None
        self._stale = False
        self._stale_attempts = 0
        self._earlier_attempts = 0
        """Those that went to providers that have been given up."""
        self._failed_usage = NO_USAGE
        self._give_up_at = math.inf
        self._stall = timeouts.stall
        self._has_content = False
        self._unreported = 0
        # Silence counts only while the driver waits on the network, so a slow caller is no stall.
        self._allowed = self._silence_left = timeouts.first_content
        self._waiting_since = self._judged_at = 0.0
        self._recent_unknown: tuple[int, ...] = ()

    def prepare(self) -> HTTPRequest:
        """Build and return the next attempt's request, ahead of its `Send`.

        Raises:
            RequestError: The provider cannot take the request.
        """
        if self._prepared is None:
            self._prepared = self.provider.build(self._to.request, stream=self._stream)
        return self._prepared

    @property
    def provider(self) -> Provider:
        """Where the latest attempt went, or the next one goes."""
        return self._to.provider

    @property
    def model(self) -> str | None:
        """The model that `provider` is asked for."""
        return self._to.model

    @property
    def renames_tools(self) -> bool:
        """Whether some tool goes under another name, because the vendor refuses its own."""
        return bool(self._to.tool_names)

    def next_action(self, now: float) -> Action:
        """Return what to do now, which is a `Send`, `Read`, `Close`, `Wait` or `Stop`.

        Raises:
            RequestError: The request cannot be built.
            Exception: What the provider's key function or signer raised, if no fallback can take
                over. If one can, its `Failover` comes with the events of the next report.
        """
        if self.reading is not None:
            return Read(self.read_deadline(now))
        if self._close is not None:
            close, self._close = self._close, None
            return close
        if self._outcome is not None or self._abandoned:
            return Stop()
        if now < self._resume_at:
            return Wait(self._resume_at)
        return self._send(now)

    def read_deadline(self, now: float) -> float:
        """Begin a read and return its deadline, without making a `Read` object.

        A driver may call this in place of `next_action` while `reading` is not `None`.
        """
        self._waiting_since = now
        deadline = now + self._silence_left
        return deadline if deadline < self._give_up_at else self._give_up_at

    def response(
        self, status: int, headers: Headers, now: float, *, unix_time: float | None = None
    ) -> list[CallEvent]:
        """Report that the head of the response has arrived, and return any events.

        Args:
            status: The HTTP status.
            headers: A mapping, or pairs of name and value.
            now: The time.
            unix_time: The time of day, to measure a `retry-after` date if there is no Date header.
        """
        if self._abandoned:
            return []
        found = self.headers = lower_case(headers)
        if self._recorder is not None:
            self._recorder.response(status, found, now)
        if unix_time is not None and "retry-after" in found and "date" not in found:
            found = {**found, "date": email.utils.formatdate(unix_time, usegmt=True)}
        self.decoder = self.reading = self._to.decoder(status, found)
        self._silence_left -= now - self._waiting_since
        self._judged_at = now
        if not 200 <= status < 300:  # no model is thinking behind an error's body
            self._silence_left = min(self._silence_left, self._timeouts.connect)
        return self._take_undelivered()

    def data(self, chunk: bytes, now: float) -> list[CallEvent]:
        """Report bytes of the body, and return the events that they complete.

        If the attempt ends here, the events end in `Done`, `Failed` or `Retrying`. A `Restart`
        follows the `Retrying` if the attempt had given content.
        """
        decoder = self.reading
        if decoder is None:
            return self._not_reading()
        if self._recorder is not None:
            self._recorder.data(chunk, now)
        events: list[Any] = decoder.feed(chunk)
        if self._has_content and events and type(events[-1]) in CONTENT_EVENTS:
            # The usual chunk: more content and no verdict, so there is nothing to judge.
            self._silence_left = self._allowed
            if now < self._give_up_at:
                return events
        else:
            self._judge_progress(decoder, events, now)
            if decoder.done:
                return self._ended(events, "closed", None, now)
        if now >= self._give_up_at or self._silence_left <= 0:
            events += self.timeout(now)
        return events

    def eof(self, now: float) -> list[CallEvent]:
        """Report that the body has ended as HTTP says it should. Returns events as `data` does."""
        if self.reading is None:
            return self.failure(ConnectionError("the connection closed with no response"), now)
        return self._interrupted(None, "end", now)

    def failure(
        self, error: BaseException, now: float, *, permanent: bool = False, stale: bool = False
    ) -> list[CallEvent]:
        """Report that the connection could not be made, or broke. Returns events as `data` does.

        Args:
            error: What your HTTP library raised.
            now: The time.
            permanent: Says that a retry cannot help, as with a bad certificate.
            stale: Says that a connection kept from an earlier call gave no response. The request
                is sent again at once. Up to 100 such attempts cost no retry, for the sake of a
                driver that cannot obey `Send.fresh`.
        """
        if self.reading is None:
            reason = str(error) or type(error).__name__
            if isinstance(error, ConnectionRefusedError):  # asyncio's words do not say so
                reason = "the connection was refused"
            failure = TransportError(
                f"no response from {self._host()}: {reason}", permanent=permanent
            )
            failure.__cause__ = error
            error = failure
            self._stale = stale
        return self._interrupted(error, "error", now)

    def timeout(self, now: float, *, connecting: bool = False) -> list[CallEvent]:
        """Report that the deadline of a `Send` or `Read` has passed. Returns events as `data` does.

        Pass `connecting=True` if it was `Send.connect_by`.
        """
        # A timer may fire a hair early, so the deadline that was set says which one this is.
        limit = self._timeouts.connect if connecting else self._silence_left
        total = self._timeouts.total
        if total is not None and max(now, self._waiting_since + limit) >= self._give_up_at:
            kind, what = "total", f"the call took over {total:g} s"
        elif connecting:
            kind, what = "connect", f"no connection to {self._host()} in {limit:g} s"
        elif self._has_content:
            kind, what = "stall", f"no more content for {self._allowed:g} s"
        else:
            kind, what = "first_content", f"no content in {self._allowed:g} s"
        return self._interrupted(DeadlineError(what, deadline=kind), "timeout", now)

    def commit(self) -> None:
        """Rule out any more attempts, because part of this one cannot be taken back."""
        self._is_committed = True

    def abandon(self, now: float) -> None:
        """Report that you have stopped early. Nothing more is sent. Close the connection next."""
        self._abandoned = True
        self.reading = None
        self._end_recording("closed", None, now)

    def result(self) -> Message:
        """Return the reply, once the call is `done`.

        Raises:
            StreamError: The call failed. The error's `partial` is what had arrived.
            RuntimeError: The call has not ended, or was abandoned before it did.
        """
        if self._outcome is None:
            raise RuntimeError("the call has not ended")
        if isinstance(self._outcome, StreamError):
            raise self._outcome
        return self._outcome

    @property
    def done(self) -> bool:
        """Whether the call has its outcome. A `Close` may still be due."""
        return self._outcome is not None

    @property
    def partial(self) -> Message:
        """What has arrived of the latest attempt."""
        if isinstance(self._outcome, Message):
            return self._outcome
        if self._outcome is not None:
            return self._outcome.partial
        return NOTHING_ARRIVED if self.decoder is None else self.decoder.partial

    @property
    def usage(self) -> Usage:
        """What all the attempts so far were reported to cost."""
        if len(self.retries) == self.attempts:  # the latest attempt is among the failed ones
            return self._failed_usage
        return self._failed_usage + self.partial.usage

    def _send(self, now: float) -> Send:
        timeouts = self._timeouts
        if not self.attempts and timeouts.total is not None:
            self._give_up_at = now + timeouts.total
        http = self._prepare_or_fail_over(now)
        self._prepared = None  # each attempt is built afresh, since tokens and signatures expire
        self.attempts += 1
        self._sent, self._secrets = http, http.secrets()
        self.decoder, self.headers = None, {}
        self._has_content = self._stale = False
        self._unreported = 0
        self._allowed = self._silence_left = timeouts.first_content
        self._end_recording("closed", None, now)
        if self._record is not None:
            dialect, owner = self.provider.dialect, self.provider.owner
            self._recorder = self._record.attempt(http, dialect, owner, self.attempts, now)
        deadline = self.read_deadline(now)
        connect_by = min(now + timeouts.connect, deadline)
        return Send(http, connect_by, deadline, fresh=self._stale_attempts > 0)

    def _prepare_or_fail_over(self, now: float) -> HTTPRequest:
        """A key that cannot be had is like one that was refused: a fallback may still answer."""
        try:
            return self.prepare()
        except Exception as fault:  # the caller's key function or signer can raise anything
            if isinstance(fault, RequestError) and not isinstance(fault, CredentialUnavailable):
                raise
            what = f"the credential for {self.provider.name} could not be had"
            # Only its type is kept. Its text may quote the key, which we have no way to look for.
            error = TransportError(f"{what}: {type(fault).__name__}", permanent=True)
            self.attempts += 1
            failover = self._fail_over(error, now)
            if failover is None:
                self.attempts -= 1
                raise
        self.retries.append(failover)
        self._undelivered.append(failover)
        return self.prepare()

    def _take_undelivered(self) -> list[CallEvent]:
        events, self._undelivered = self._undelivered, []
        return events

    def _judge_progress(self, decoder: Decoder, events: list[Any], now: float) -> None:
        """Refill the allowance of silence if the model made progress, or else spend from it."""
        kinds = set(map(type, events))
        if not kinds.isdisjoint(CONTENT_EVENTS):
            self._has_content = True
            self._allowed = self._stall
        has_news = Unknown in kinds and self._has_new_unknown(events)
        if kinds <= _NO_PROGRESS and not has_news and decoder.unreported == self._unreported:
            if self._silence_left < self._allowed:
                # In a flood of keep-alives the driver never waits, so handling them must count.
                handling = self._waiting_since - self._judged_at
                self._silence_left -= min(handling, _KEEP_ALIVE_SECONDS * max(len(events), 1))
            self._silence_left -= now - self._waiting_since
        else:
            self._silence_left = self._allowed
        self._unreported = decoder.unreported
        self._waiting_since = self._judged_at = now

    def _has_new_unknown(self, events: list[Any]) -> bool:
        """A frame that repeats itself, but for a count or a time, is a heartbeat by any name."""
        frames = {hash(e.raw.translate(None, b"0123456789.")) for e in events if type(e) is Unknown}
        new = frames.difference(self._recent_unknown)
        self._recent_unknown = (*new, *self._recent_unknown)[:_HEARTBEAT_KINDS]
        return bool(new)

    def _interrupted(self, cause: BaseException | None, how: How, now: float) -> list[CallEvent]:
        """End an attempt whose decoder has not given its verdict, or that has no decoder."""
        events: list[Any]
        decoder = self.reading
        if decoder is not None:
            events = decoder.finish(cause)
            self._judge_progress(decoder, events, now)
        elif self._is_waiting() and isinstance(cause, StreamError):
            events = [*self._take_undelivered(), Failed(cause)]
        else:
            return self._not_reading()
        return self._ended(events, how, cause, now)

    def _is_waiting(self) -> bool:
        return self._outcome is None and self._close is None and not self._abandoned

    def _not_reading(self) -> list[CallEvent]:
        if self._is_waiting():
            raise RuntimeError("the call is not waiting for this: follow next_action()")
        return []  # what was already on its way when the attempt ended

    def _ended(
        self, events: list[Any], how: How, cause: BaseException | None, now: float
    ) -> list[CallEvent]:
        """Decide what follows an attempt, whose verdict is the last of `events`."""
        self.reading = None
        self._end_recording(how, cause, now)
        verdict = events.pop()
        self._close = Close(how == "end" or (how == "closed" and type(verdict) is Done))
        if type(verdict) is Done:
            self._outcome = self._with_what_we_know(verdict.message)
            return [*events, Done(self._outcome)]
        error: StreamError = verdict.error
        redact(error, self._secrets)
        is_seen = self._is_committed or (self._has_content and not self._may_restart)
        retry = None
        if not is_seen:
            retry = self._retry_after(error, now) or self._fail_over(error, now)
        if retry is None:
            remarks = "; ".join(self._remarks(error))
            if remarks:
                error.args = (without_secrets(f"{error} ({remarks})", self._secrets),)
            error.partial = self._with_what_we_know(error.partial)
            self._outcome = error
            return [*events, verdict]
        self._failed_usage += error.partial.usage
        self._resume_at = now + retry.delay
        self.retries.append(retry)
        if self._has_content:
            return [*events, retry, Restart()]
        return [*events, retry]

    def _retry_after(self, error: StreamError, now: float) -> Retrying | None:
        delay = self._delay(error)
        if delay is None or now + delay >= self._give_up_at:
            return None
        if isinstance(error, DeadlineError) and error.deadline == "stall":
            self._stall = min(self._stall, max(self._stall / 2, self._timeouts.min_stall))
        return Retrying(self.attempts, error, delay)

    def _fail_over(self, error: StreamError, now: float) -> Failover | None:
        """Move to the next fallback that can take the request, if that could help."""
        is_late = isinstance(error, DeadlineError) and error.deadline == "total"
        if is_late or now >= self._give_up_at or not is_providers_fault(error):
            return None
        while self._fallbacks:
            provider = self._fallbacks.pop(0)
            try:
                request = for_fallback(self._given, self._first, provider)
                to = Destination(provider, request, self._options)
                self._prepared = provider.build(to.request, stream=self._stream)
            except Exception as fault:  # its key may come from a function, which can raise anything
                why = fault if isinstance(fault, RequestError) else type(fault).__name__
                self._given_up.append(f"the fallback {provider.name} was skipped: {why}")
                continue
            self._given_up.append(f"{self.provider.name} had failed with {in_brief(error)}")
            self._to, self._stall = to, self._timeouts.stall
            self._earlier_attempts, self._stale_attempts = self.attempts, 0
            return Failover(self.attempts, error, 0.0, provider.name, to.model)
        return None

    def _delay(self, error: StreamError) -> float | None:
        """The wait before the next attempt, or `None` to give up."""
        # llama-server, for one, closes each connection that it offers to keep.
        if self._stale and error.retryable and self._stale_attempts < _MAX_STALE:
            self._stale_attempts += 1
            return 0.0
        attempt = self.attempts - self._earlier_attempts - self._stale_attempts
        return self._retry.delay(error, attempt, self._jitter())

    def _remarks(self, error: StreamError) -> Iterator[str]:
        """What the call knows about its final error, and the decoder did not."""
        if isinstance(error, ProviderError):
            if error.status in (404, 405) and self._sent is not None:
                yield f"{self._sent.method} {urlsplit(self._sent.url).path}"
            if error.kind is ErrorKind.AUTH and self.provider.key_hint:
                yield self.provider.key_hint
            if error.retry_after and error.retryable:
                yield f"the server says to wait {error.retry_after:g} s"
        yield from self._given_up
        if self._earlier_attempts:
            yield f"from the fallback {self.provider.name}"
        if self.attempts > 1:
            yield f"after {self.attempts} attempts"

    def _with_what_we_know(self, message: Message) -> Message:
        if message.model is None and message.origin and message.signatures:
            # Only the model tells which other hosts can read those signatures.
            origin = attrs.evolve(message.origin, asked_model=self.model)
            message = attrs.evolve(message, origin=origin)
        return attrs.evolve(message, failed_usage=self._failed_usage) if self.retries else message

    def _end_recording(self, how: How, cause: BaseException | None, now: float) -> None:
        recorder, self._recorder = self._recorder, None
        if recorder is not None:
            deadline = cause.deadline if isinstance(cause, DeadlineError) else None
            detail = without_secrets(str(cause or ""), self._secrets)
            recorder.end(how, detail, now, deadline=deadline)

    def _host(self) -> str:
        return self.provider.base_url.split("/")[2].partition("?")[0]
