"""Our errors. Misuse by the calling code raises the built-in ones."""

import enum
from typing import Self, TypedDict, Unpack

from .message import NOTHING_ARRIVED, Message

EXCERPT_BYTES = 512


class TokenwireError(Exception):
    """The base of all our errors."""

    @property
    def retryable(self) -> bool:
        """Whether sending the same request again could succeed."""
        return False


class RequestError(TokenwireError):
    """A request cannot be built, or a provider is set up wrongly. Nothing was sent."""


class FormatError(TokenwireError, ValueError):
    """Stored data is not in a form that we can read."""


class OutputError(TokenwireError, ValueError):
    """A reply is not the typed answer that was wanted. `message` is that reply."""

    def __init__(self, reason: str, *, message: Message = NOTHING_ARRIVED) -> None:
        super().__init__(reason)
        self.message = message


class StreamError(TokenwireError):
    """A response failed. `partial` is what had arrived, and `raw` the start of the bad frame."""

    def __init__(
        self,
        message: str,
        *,
        partial: Message = NOTHING_ARRIVED,
        offset: int = 0,
        raw: bytes = b"",
    ) -> None:
        super().__init__(message)
        self.partial = partial
        self.offset = offset
        self.raw = raw[:EXCERPT_BYTES]

    # Errors compare by value so that two event lists that end in `Failed` can be equal.
    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and (str(self), vars(self)) == (str(other), vars(other))

    def __hash__(self) -> int:
        return hash(type(self))


class _Place(TypedDict, total=False):
    """The keywords that every `StreamError` takes."""

    partial: Message
    offset: int
    raw: bytes


class TruncatedError(StreamError):
    """The body ended, cleanly or not, before the vendor's proof of completion."""

    @property
    def retryable(self) -> bool:
        return True


class MalformedError(StreamError):
    """The bytes break the rules of the framing or the dialect."""


class LimitError(StreamError):
    """The response went past one of the `Limits`. `limit` names that field, if there is one."""

    def __init__(self, message: str, *, limit: str | None = None, **place: Unpack[_Place]) -> None:
        super().__init__(message, **place)
        self.limit = limit

    @classmethod
    def of(cls, limit: str, fault: str, **place: Unpack[_Place]) -> Self:
        """The error for a field of `Limits`, with the field's name in its text."""
        return cls(f"{fault} (Limits.{limit})", limit=limit, **place)


class DeadlineError(StreamError):
    """Time ran out. `deadline` is "connect", "first_content", "stall" or "total"."""

    def __init__(self, message: str, *, deadline: str = "stall", **place: Unpack[_Place]) -> None:
        super().__init__(message, **place)
        self.deadline = deadline

    @property
    def retryable(self) -> bool:
        return self.deadline != "total"


class TransportError(StreamError):
    """No response came at all. It is `permanent` when retrying cannot help: a bad certificate."""

    def __init__(self, message: str, *, permanent: bool = False, **place: Unpack[_Place]) -> None:
        super().__init__(message, **place)
        self.permanent = permanent

    @property
    def retryable(self) -> bool:
        return not self.permanent


class ErrorKind(enum.StrEnum):
    """What a provider's error means, whichever vendor sent it and however."""

    RATE_LIMITED = "rate_limited"
    QUOTA_EXHAUSTED = "quota_exhausted"
    OVERLOADED = "overloaded"
    SERVER = "server"
    AUTH = "auth"
    CONTEXT_OVERFLOW = "context_overflow"
    INVALID_REQUEST = "invalid_request"
    NOT_FOUND = "not_found"
    CONTENT_FILTER = "content_filter"


_PASSING_KINDS = frozenset({ErrorKind.RATE_LIMITED, ErrorKind.OVERLOADED, ErrorKind.SERVER})


class ProviderError(StreamError):
    """The provider reported a failure, by HTTP status or in the stream. `detail` is its words."""

    def __init__(
        self,
        message: str,
        *,
        kind: ErrorKind = ErrorKind.SERVER,
        status: int = 200,
        code: str | None = None,
        detail: str = "",
        retry_after: float | None = None,
        request_id: str | None = None,
        should_retry: bool | None = None,
        **place: Unpack[_Place],
    ) -> None:
        super().__init__(message, **place)
        self.kind = kind
        self.status = status
        self.code = code
        self.detail = detail
        self.retry_after = retry_after
        self.request_id = request_id
        self.should_retry = should_retry

    @property
    def retryable(self) -> bool:
        return self.kind in _PASSING_KINDS if self.should_retry is None else self.should_retry
