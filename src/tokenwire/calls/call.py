"""One call to a provider, as a state machine: attempts, deadlines, backoff and giving up.

A driver asks `next_action`, does that, and reports what happened. Each report returns events.

    Send --response--> Read --data--> Read ... --> Close --> Stop
      |                  |                           |
      +---- failure, timeout, eof ----------------> Close --> Wait --> Send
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
from ..providers.provider import Provider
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
    """Connect by `connect_by`, send the request, and get the response's head by `deadline`."""

    request: HTTPRequest
    connect_by: float
    deadline: float
    fresh: bool = False
    """Whether to open a new connection, because a kept one has proved stale."""


@attrs.frozen
class Read:
    """Get the next bytes of the body by `deadline`."""

    deadline: float


@attrs.frozen
class Close:
    """Let go of the connection. If `reusable`, the rest of the body is only its ending."""

    reusable: bool


@attrs.frozen
class Wait:
    """Sleep, before the next attempt."""

    until: float


@attrs.frozen
class Stop:
    """The call is over, and `result()` has its outcome."""


Action: TypeAlias = Send | Read | Close | Wait | Stop


class Call:
    """One call to a provider, with its retries, deadlines and fallbacks, and with no I/O.

    Ask `next_action`, do what it says, and report what happened. Each report returns events.
    Times are seconds on any clock that never goes back.

    Args:
        fallbacks: providers to try in turn, when one has failed by its own fault.
        stream: whether to ask for a streamed response.
        unseen: the caller shows no events to anyone, so the reply may always begin again.
        jitter: gives a random number in [0, 1).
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
        """Those of the latest response, with lower-case names."""
        self.decoder: Decoder | None = None
        """That of the latest response."""
        self.reading: Decoder | None = None
        """The decoder, for as long as the next action is a `Read`."""
        self._recorder: AttemptRecorder | None = None
        self._sent: HTTPRequest | None = None
        self._secrets: list[str] = []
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
        """Build the next attempt's request ahead of its `Send`, or raise `RequestError`."""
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
        """What to do now. Raises `RequestError` if the request cannot be built."""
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
        """The deadline of a `Read`, for a driver that knows it is reading and wants no object."""
        self._waiting_since = now
        deadline = now + self._silence_left
        return deadline if deadline < self._give_up_at else self._give_up_at

    def response(
        self, status: int, headers: Headers, now: float, *, unix_time: float | None = None
    ) -> list[CallEvent]:
        """The head arrived. `unix_time` measures a retry-after date if there is no Date header."""
        if self._abandoned:
            return []
        found = self.headers = lower_case(headers)
        if (recorder := self._recorder) is not None:
            recorder.response(status, found, now)
        if unix_time is not None and "retry-after" in found and "date" not in found:
            found = {**found, "date": email.utils.formatdate(unix_time, usegmt=True)}
        self.decoder = self.reading = self._to.decoder(status, found)
        self._silence_left -= now - self._waiting_since
        self._judged_at = now
        if not 200 <= status < 300:  # no model is thinking behind an error's body
            self._silence_left = min(self._silence_left, self._timeouts.connect)
        return []

    def data(self, chunk: bytes, now: float) -> list[CallEvent]:
        """Bytes of the body arrived."""
        decoder = self.reading
        if decoder is None:
            return self._not_reading()
        if (recorder := self._recorder) is not None:
            recorder.data(chunk, now)
        events: list[Any] = decoder.feed(chunk)
        if self._has_content and events and type(events[-1]) in CONTENT_EVENTS:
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
        """The body ended as HTTP says it should."""
        if self.reading is None:
            return self.failure(ConnectionError("the connection closed with no response"), now)
        return self._interrupted(None, "end", now)

    def failure(
        self, error: BaseException, now: float, *, permanent: bool = False, stale: bool = False
    ) -> list[CallEvent]:
        """The connection could not be made, or broke.

        A `permanent` failure is not retried. A `stale` one, where a connection kept from an
        earlier call gave no response, is sent again at once and costs no retry.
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
        """The deadline of a `Send` or `Read` passed, or with `connecting`, its `connect_by`."""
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
        """Something of this attempt has gone where it cannot be taken back, so make no other."""
        self._is_committed = True

    def abandon(self, now: float) -> None:
        """The caller has stopped listening, and closes the connection. Nothing more is sent."""
        self._abandoned = True
        self.reading = None
        self._end_recording("closed", None, now)

    def result(self) -> Message:
        """The reply, or the call's error raised."""
        if self._outcome is None:
            raise RuntimeError("the call has not ended")
        if isinstance(self._outcome, StreamError):
            raise self._outcome
        return self._outcome

    @property
    def done(self) -> bool:
        return self._outcome is not None

    @property
    def partial(self) -> Message:
        """What has arrived of the latest attempt."""
        if self._outcome is not None:
            return self._outcome if isinstance(self._outcome, Message) else self._outcome.partial
        return NOTHING_ARRIVED if self.decoder is None else self.decoder.partial

    @property
    def usage(self) -> Usage:
        """What all the attempts so far were reported to cost."""
        counted = len(self.retries) == self.attempts
        return self._failed_usage if counted else self._failed_usage + self.partial.usage

    def _send(self, now: float) -> Send:
        # Built for each attempt, since tokens and signatures expire.
        http, self._prepared = self.prepare(), None
        timeouts = self._timeouts
        if not self.attempts and timeouts.total is not None:
            self._give_up_at = now + timeouts.total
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

    def _judge_progress(self, decoder: Decoder, events: list[Any], now: float) -> None:
        kinds = set(map(type, events))
        if not kinds.isdisjoint(CONTENT_EVENTS):
            self._has_content = True
            self._allowed = self._stall
        news = Unknown in kinds and self._has_new_unknown(events)
        if kinds <= _NO_PROGRESS and not news and decoder.unreported == self._unreported:
            if self._silence_left < self._allowed:  # a flood of keep-alives never makes us wait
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
        events: list[Any]
        if (decoder := self.reading) is not None:
            events = decoder.finish(cause)
            self._judge_progress(decoder, events, now)
        elif self._is_waiting() and isinstance(cause, StreamError):
            events = [Failed(cause)]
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
        retry = None if is_seen else self._retry_after(error, now) or self._fail_over(error, now)
        if retry is None:
            if remarks := "; ".join(self._remarks(error)):
                error.args = (without_secrets(f"{error} ({remarks})", self._secrets),)
            error.partial = self._with_what_we_know(error.partial)
            self._outcome = error
            return [*events, verdict]
        self._failed_usage += error.partial.usage
        self._resume_at = now + retry.delay
        self.retries.append(retry)
        return [*events, retry, *([Restart()] if self._has_content else [])]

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
        if (recorder := self._recorder) is not None:
            self._recorder = None
            deadline = cause.deadline if isinstance(cause, DeadlineError) else None
            recorder.end(
                how, without_secrets(str(cause or ""), self._secrets), now, deadline=deadline
            )

    def _host(self) -> str:
        return self.provider.base_url.split("/")[2].partition("?")[0]
