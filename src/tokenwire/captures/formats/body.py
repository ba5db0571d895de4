"""Tells a bare body, which was saved without its status and headers, from other JSON."""

from typing import Any

from ...dialects.reader import is_error
from ...dialects.registry import dialect_of
from ...framing.document import ObjectScanner
from ...json.codec import loads
from ...json.repair import BadJSON
from ...model.limits import DEFAULT_LIMITS
from ..source import Source

_LONGEST_LOG_RECORD = 1 << 20
_LOG_FIELDS = frozenset(
    "level levelname severity log.level logger lvl time ts @timestamp asctime".split()
)


def is_log(source: Source) -> bool:
    """Whether a file that starts with JSON would only pass for a provider's error.

    A decoder takes `{"message": "..."}` for one, as it knows that a provider sent it. Nothing
    shows that of a bare file, and most JSON logs have such a field.
    """
    record = _first_object(source)
    if record is None or dialect_of(record) or declares_an_error(record):
        return False
    # Some gateways wrap a reply in an object that has a message of its own.
    wraps_a_reply = any(isinstance(inner, dict) and dialect_of(inner) for inner in record.values())
    is_log_record = not _LOG_FIELDS.isdisjoint(record)
    return is_error(record) and (is_log_record or not wraps_a_reply)


def declares_an_error(value: Any) -> bool:
    """Whether JSON is an error body by more than its having a message."""
    if isinstance(value, list) and value:
        value = value[0]
    if not isinstance(value, dict) or not _LOG_FIELDS.isdisjoint(value):
        return False
    return is_error({k: v for k, v in value.items() if k not in ("message", "msg", "detail")})


def _first_object(source: Source) -> dict[str, Any] | None:
    """The first JSON object ahead, if it is whole. A pipe is read no further than its end."""
    seen = bytearray()
    scanner = ObjectScanner()
    for piece in source.look_ahead():
        end = scanner.end_in(piece, 0)
        seen += piece[:end]
        if end is not None or len(seen) > _LONGEST_LOG_RECORD:
            break
    try:
        value = loads(bytes(seen[seen.find(b"{") :]), DEFAULT_LIMITS.max_depth)[0]
    except BadJSON:
        return None
    return value if isinstance(value, dict) else None
