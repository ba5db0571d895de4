"""The errors that tokenwire raises. Misuse by the calling code raises the built-in ones."""

import enum
from typing import Self, TypedDict, Unpack

from .message import NOTHING_ARRIVED, Message

EXCERPT_BYTES = 512


class TokenwireError(Exception):
    """The base of all tokenwire's errors."""

    @property
    def retryable(self) -> bool:
        """Whether sending the same request again could succeed."""
        return False


class RequestError(TokenwireError):
    """A request cannot be built, or a provider is set up wrongly. Nothing was sent."""


class FormatError(TokenwireError, ValueError):
    """Stored data is damaged, or is not in a form that this version can read."""


class OutputError(TokenwireError, ValueError):
    """`Message.parse` did not find an answer of the type that was wanted.

    Attributes:
        message: The reply, so that you can show it or ask again.
    """

    def __init__(self, reason: str, *, message: Message = NOTHING_ARRIVED) -> None:
        super().__init__(reason)
        self.message = message


class StreamError(TokenwireError):
    """A response failed. The subclass says how.

    Attributes:
        partial: The `Message` of what had arrived. Its ``complete`` is false.
        offset: Where the offending frame starts, in bytes from the start of the body.
        raw: The first 512 bytes of that frame.
    """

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
        """Always true, since the next response may arrive whole."""
        return True


class MalformedError(StreamError):
    """The bytes break the rules of the framing or the dialect. It is not retryable."""


class LimitError(StreamError):
    """The response went past one of the `Limits`, or a fixed cap. It is not retryable.

    Attributes:
        limit: The name of the field of `Limits` that was passed, or `None` for a fixed cap.
    """

    def __init__(self, message: str, *, limit: str | None = None, **place: Unpack[_Place]) -> None:
        super().__init__(message, **place)
        self.limit = limit

    @classmethod
    def of(cls, limit: str, fault: str, **place: Unpack[_Place]) -> Self:
        """Return the error for a field of `Limits`, with the field's name in its text."""
        return cls(f"{fault} (Limits.{limit})", limit=limit, **place)


class DeadlineError(StreamError):
    """Time ran out.

    Attributes:
        deadline: Which of the `Timeouts` passed: ``"connect"``, ``"first_content"``, ``"stall"``
            or ``"total"``.
    """

    def __init__(self, message: str, *, deadline: str = "stall", **place: Unpack[_Place]) -> None:
        super().__init__(message, **place)
        self.deadline = deadline

    @property
    def retryable(self) -> bool:
        """True unless it was the total time that ran out."""
        return self.deadline != "total"


class TransportError(StreamError):
    """No response came at all, for instance because the connection was refused.

    Attributes:
        permanent: Whether retrying cannot help, as with a bad certificate.
    """

    def __init__(self, message: str, *, permanent: bool = False, **place: Unpack[_Place]) -> None:
        super().__init__(message, **place)
        self.permanent = permanent

    @property
    def retryable(self) -> bool:
        """True unless the failure is permanent."""
        return not self.permanent


class ErrorKind(enum.StrEnum):
    """What a provider's error means, whichever vendor sent it and however.

    Only the first three are retryable.

    Attributes:
        RATE_LIMITED: There were too many requests or tokens for now. A daily limit that says when
            to try again counts as this.
        OVERLOADED: The service is busy.
        SERVER: There was any other fault on the provider's side.
        QUOTA_EXHAUSTED: Credit or a daily quota is spent, even if the status is 429.
        AUTH: The key is wrong, or lacks permission.
        CONTEXT_OVERFLOW: The prompt is too long for the model, or is larger than a whole minute's
            allowance.
        CONTENT_FILTER: A filter refused the request.
        NOT_FOUND: There is no such model or path.
        INVALID_REQUEST: There was any other fault in the request.
    """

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
    """The provider reported a failure, by an HTTP status or inside the stream.

    Attributes:
        kind: What the failure means, as an `ErrorKind`.
        status: The HTTP status. It can be 200 for a failure inside a stream.
        code: The vendor's own code for the failure, if it sent one.
        detail: The vendor's words, made into one printable line.
        retry_after: How many seconds the provider asks you to wait, or `None`. It comes from the
            first of these: the headers ``retry-after-ms``, ``x-amz-retry-after`` and
            ``retry-after`` (a date is measured against the ``Date`` header), Gemini's
            ``retryDelay``, and a duration in the message. The headers of a 200 are not used,
            since they were written before the failure.
        request_id: The id that the vendor's support will ask for.
        should_retry: What the ``x-should-retry`` header said, or `None` if there was none.
    """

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
        """What ``should_retry`` says, or without that, whether the ``kind`` is one that passes."""
        if self.should_retry is not None:
            return self.should_retry
        return self.kind in _PASSING_KINDS
