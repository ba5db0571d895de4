"""The ways a response goes wrong, as plain values."""

from typing import Any, Literal, TypeAlias, get_args

import attrs

from ...model.errors import ErrorKind

BodyEnd: TypeAlias = Literal["end", "close", "reset"]
"""The HTTP body ends properly; the connection closes inside the body; or TCP resets it."""

is_ending = attrs.validators.in_(get_args(BodyEnd))
is_duration: Any = attrs.validators.ge(0)
_is_optional_duration: Any = attrs.validators.optional(is_duration)


@attrs.frozen(kw_only=True)
class AtEvent:
    """A fault that comes after `event` whole frames. A negative number counts from the end.

    With no place given, it comes about half way, and before the proof of completion.
    """

    event: int | None = None


@attrs.frozen(kw_only=True)
class AtByte(AtEvent):
    """A fault that may instead come after `byte` bytes of the body."""

    byte: int | None = None

    def __attrs_post_init__(self) -> None:
        if self.byte is not None and self.event is not None:
            raise ValueError("a fault is placed by byte or by event, not both")


@attrs.frozen(kw_only=True)
class Cut(AtByte):
    """A fault in which the body stops early.

    This and the other faults inside a body are placed alike. A negative `event` or `byte` counts
    from the end. With neither, the fault comes about half way, and always before the vendor's proof
    of completion. Giving both raises `ValueError`.

    Attributes:
        event: How many whole frames come before the fault.
        byte: How many bytes come before the fault, in place of `event`.
        how: ``"end"`` ends the HTTP body properly, ``"close"`` closes the connection inside the
            body, and ``"reset"`` sends a TCP reset.
    """

    how: BodyEnd = attrs.field(default="end", validator=is_ending)


@attrs.frozen
class Stall(AtByte):
    """A fault in which the body falls silent, and then goes on. It is placed like a `Cut`.

    Attributes:
        seconds: How long the silence lasts. With `None`, it lasts until the client leaves.
        event: How many whole frames come before the fault.
        byte: How many bytes come before the fault, in place of `event`.
    """

    seconds: float | None = attrs.field(default=None, validator=_is_optional_duration)


@attrs.frozen
class KeepAlives(AtEvent):
    """A `Stall` in which pings keep coming, so that no read timeout ever fires.

    Ollama, Gemini and unstreamed replies have no ping, and get blank lines.

    Attributes:
        seconds: How long the pings last. With `None`, they last until the client leaves.
        every: The seconds between pings.
        event: How many whole frames come before the fault, as for `Cut`.
    """

    seconds: float | None = attrs.field(default=None, validator=_is_optional_duration)
    every: float = attrs.field(default=0.02, kw_only=True, validator=attrs.validators.gt(0))


@attrs.frozen(kw_only=True)
class Corrupt(AtByte):
    """A fault that overwrites some bytes of the body. It is placed like a `Cut`.

    Attributes:
        data: What to write over them.
        event: How many whole frames come before the one whose JSON is broken.
        byte: The offset to write at, in place of `event`.
    """

    data: bytes = attrs.field(default=b"?", validator=attrs.validators.min_len(1))


@attrs.frozen
class ErrorEvent(AtEvent):
    """A fault in which the dialect's own error frame ends a response whose status was 200.

    Attributes:
        kind: An `ErrorKind`, or its name. One that the dialect has no way to say, such as
            ``content_filter`` in Anthropic's, is read by clients as a more general one.
        message: The error's text. By default it is the kind, in words.
        event: How many whole frames come before the fault, as for `Cut`.
    """

    kind: ErrorKind = attrs.field(default=ErrorKind.OVERLOADED, converter=ErrorKind)
    message: str | None = attrs.field(default=None, kw_only=True)


@attrs.frozen
class ErrorStatus:
    """A fault in which the response is an HTTP error, with the dialect's own error body.

    Attributes:
        status: From 400 to 599.
        retry_after: The seconds that the client is told to wait.
        kind: An `ErrorKind`, or its name. By default it is what the status means.
        message: The error's text. By default it is the kind, in words.
    """

    status: int = attrs.field(validator=[attrs.validators.ge(400), attrs.validators.lt(600)])
    retry_after: float | None = attrs.field(
        default=None, kw_only=True, validator=_is_optional_duration
    )
    kind: ErrorKind | None = attrs.field(
        default=None, kw_only=True, converter=attrs.converters.optional(ErrorKind)
    )
    message: str | None = attrs.field(default=None, kw_only=True)


@attrs.frozen
class NoResponse:
    """A fault in which the connection closes with not even a status.

    Attributes:
        seconds: How long it stays open first. With `None`, it hangs until the client leaves.
    """

    seconds: float | None = attrs.field(default=0, validator=_is_optional_duration)


Fault: TypeAlias = Cut | Stall | KeepAlives | Corrupt | ErrorEvent | ErrorStatus | NoResponse
"""Any of the ways in which a scripted response can go wrong."""
