"""When to try again, and how long to wait."""

from typing import Any

import attrs

from ..model.errors import ProviderError, StreamError

_not_negative: Any = attrs.validators.ge(0)
_positive: Any = attrs.validators.gt(0)


@attrs.frozen(kw_only=True)
class Retry:
    """When a call tries again, and how long it waits first. Give it to a client or to one call.

    A server may name its own delay, in `retry-after-ms`, `x-amz-retry-after`, `retry-after`
    (seconds or a date), Gemini's `retryDelay`, or the wording of its error. The call then waits
    that long and up to a quarter more, so that calls refused together do not return together.
    A delay of 0 gets the backoff. From the second refusal on, no wait is shorter than the backoff.

    Attributes:
        max_retries: How many attempts may follow the first, for each provider.
        base_delay: The seconds of the first backoff. It doubles each time, and jitter takes up to
            half of it off.
        max_delay: The longest backoff, in seconds.
        max_retry_after: The longest wait that a server may ask for, in seconds. Past it the
            provider is given up at once, and the error's `retry_after` has the delay.
        restart: Whether a stream may begin again after content has reached the caller, who must
            then discard that content at each `Restart`.

    Example:
        >>> from tokenwire import Retry, TruncatedError
        >>> retry, error = Retry(max_retries=3), TruncatedError("the body ended early")
        >>> [retry.delay(error, attempt, jitter=0) for attempt in (1, 2, 3, 4)]
        [0.5, 1.0, 2.0, None]
    """

    max_retries: int = attrs.field(default=3, validator=_not_negative)
    base_delay: float = attrs.field(default=0.5, validator=_not_negative)
    max_delay: float = attrs.field(default=30.0, validator=_not_negative)
    max_retry_after: float = attrs.field(default=60.0, validator=_not_negative)
    restart: bool = False

    def delay(self, error: StreamError, attempt: int, jitter: float) -> float | None:
        """Return the seconds to wait before the next attempt, or `None` to give up.

        Args:
            error: Why the attempt failed.
            attempt: Its number, from 1.
            jitter: A random number in [0, 1).
        """
        if not error.retryable or attempt > self.max_retries:
            return None
        doubled = min(self.base_delay * 2.0 ** min(attempt - 1, 64), self.max_delay)
        backoff = doubled * (1 - jitter / 2)
        asked = error.retry_after if isinstance(error, ProviderError) else None
        if not asked:
            return backoff
        if asked > self.max_retry_after:
            return None
        # Calls that were refused together must not all come back together, and none early.
        spread = asked * (1 + jitter / 4)
        # After a second refusal, a tiny delay is no longer taken on trust.
        return spread if attempt == 1 else max(spread, backoff)


@attrs.frozen(kw_only=True)
class Timeouts:
    """How long a call waits, in seconds. Give it to a client or to one call.

    A missed deadline is a `DeadlineError`, whose `deadline` names the field. `math.inf` turns one
    off. Keep-alives count as silence, and so do `Unknown` frames that repeat with only their
    numbers changed. Only `total` runs while the caller is busy with an event.

    Attributes:
        connect: For opening a connection, with its TLS. Also for the body of an error response.
        first_content: The silence allowed before the first content. Models may think for minutes
            and send nothing, so this never shrinks.
        stall: The silence allowed after that. It halves each time that a stall is retried.
        min_stall: The least that `stall` is halved to.
        total: For the whole call, with its retries and fallbacks, or `None` for no limit. A wait
            that would pass it is not begun.

    Example:
        >>> from tokenwire import Call, Request, Timeouts, provider, user
        >>> request = Request(messages=[user("Hi")])
        >>> call = Call(provider("ollama/qwen3"), request, timeouts=Timeouts(connect=2, total=30))
        >>> send = call.next_action(now=100)
        >>> send.connect_by, send.deadline
        (102, 130)
    """

    connect: float = attrs.field(default=10.0, validator=_positive)
    first_content: float = attrs.field(default=600.0, validator=_positive)
    stall: float = attrs.field(default=300.0, validator=_positive)
    min_stall: float = attrs.field(default=120.0, validator=_positive)
    total: float | None = attrs.field(default=None, validator=attrs.validators.optional(_positive))


DEFAULT_RETRY = Retry()
DEFAULT_TIMEOUTS = Timeouts()
