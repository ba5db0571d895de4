"""Outcomes, and the exit status of each."""

import enum

from ..model import errors


class UsageError(Exception):
    """The user's mistake. `main` prints it and exits with `Exit.USAGE`."""


class Exit(enum.IntEnum):
    COMPLETE = 0
    CHECK_FAILED = 1
    """`--strict`, `check` or `fuzz` found a fault, or `serve` had no match for a request."""
    USAGE = 2
    TRUNCATED = 3
    MALFORMED = 4
    ERROR = 5
    LIMIT = 6
    TIMEOUT = 7
    NO_RESPONSE = 8


_EXITS = {
    errors.TruncatedError: Exit.TRUNCATED,
    errors.ProviderError: Exit.ERROR,
    errors.LimitError: Exit.LIMIT,
    errors.DeadlineError: Exit.TIMEOUT,
    errors.TransportError: Exit.NO_RESPONSE,
}


def exit_for(error: errors.StreamError | None) -> Exit:
    if error is None:
        return Exit.COMPLETE
    return next((code for kind, code in _EXITS.items() if isinstance(error, kind)), Exit.MALFORMED)


def outcome_of(error: errors.StreamError | None) -> str:
    return exit_for(error).name.lower()
