"""Caps on what one response may make us hold."""

import attrs

_MIB = 1024 * 1024
_positive = attrs.validators.gt(0)


@attrs.frozen(kw_only=True)
class Limits:
    """Input past any of these ends in a `LimitError`."""

    max_frame_bytes: int = attrs.field(default=64 * _MIB, validator=_positive)
    """One event, line, binary frame or unstreamed body. A line with an image can be 30 MB."""

    max_message_size: int = attrs.field(default=96 * _MIB, validator=_positive)
    """The retained message: its characters, plus 64 for each piece they arrived in."""

    max_blocks: int = attrs.field(default=100_000, validator=_positive)
    """Blocks held at once, over all choices."""

    max_depth: int = attrs.field(default=256, validator=_positive)
    """Nesting of JSON arrays and objects."""


DEFAULT_LIMITS = Limits()
