"""Caps on what one response may make us hold."""

import attrs

_MIB = 1024 * 1024


def _positive(limits: object, field: "attrs.Attribute[int]", value: int) -> None:
    # Importing `attrs.validators` for this would add a tenth to the time that we take to import.
    if not value > 0:
        raise ValueError(f"{field.name!r} must be > 0: {value}")


@attrs.frozen(kw_only=True)
class Limits:
    """Caps on what one response may make tokenwire hold. Passing one is a `LimitError`.

    Give it as ``limits=`` to a decoder or a call. The caps count input, and a frame of many tiny
    values takes far more memory once it is parsed, so lower the first two for a server that you
    do not trust. Two more caps are fixed: a million lines in one SSE event, and 4,096 characters
    in a tool name that comes in pieces.

    The defaults fit a stream of 128,000 tokens with the logprobs of 20 alternatives each. If
    those all come in one frame, as they do unstreamed or at the end of a Responses stream, raise
    ``max_frame_bytes``.

    Attributes:
        max_frame_bytes: The size of one event, line, binary frame or unstreamed body. The default
            is 64 MiB, since a line with an image can be 30 MB.
        max_message_size: The size of the message that is kept: its characters, plus 64 for each
            piece that they arrived in. The default is 96 Mi.
        max_blocks: The blocks that are held at once, over all choices. The default is 100,000.
        max_depth: The nesting of JSON arrays and objects. The default is 256.

    Raises:
        ValueError: A cap is not above zero.
    """

    max_frame_bytes: int = attrs.field(default=64 * _MIB, validator=_positive)

    max_message_size: int = attrs.field(default=96 * _MIB, validator=_positive)

    max_blocks: int = attrs.field(default=100_000, validator=_positive)

    max_depth: int = attrs.field(default=256, validator=_positive)


DEFAULT_LIMITS = Limits()
