"""How a response ends in the target: its word for the stop, or the status of its failure."""

from collections.abc import Set

from ..dialects.dialect import Dialect
from ..dialects.writer import STATUSES, Writer
from ..model.blocks import Block, BrokenToolCall, Refusal, ToolCall
from ..model.errors import DeadlineError, ErrorKind, ProviderError, StreamError
from ..model.message import GOOD_ENDINGS, Message, StopReason

_BAD_GATEWAY = 502
_GATEWAY_TIMEOUT = 504
_FORBIDDEN = 403
_CALLS = frozenset({ToolCall, BrokenToolCall})
_FAILURES = (StopReason.INCOMPLETE, StopReason.OTHER)


def stop_word(
    writer: Writer, message: Message, kinds: Set[type[Block]], foreign: Dialect | None
) -> str:
    """The target's word for why a choice stopped, given the kinds of block that it had.

    Raises `ProviderError` for a generation that failed, unless the word for that is the target's
    own. Any other word would have the client use the reply, or send it back without end.
    """
    reason = message.stop_reason or StopReason.STOP
    if reason in GOOD_ENDINGS:
        if BrokenToolCall in kinds and not writer.exposes_broken_calls:
            reason = StopReason.LENGTH  # the one word that makes clients leave a call alone
        elif kinds & _CALLS:
            reason = StopReason.TOOL_CALLS
    own = message.raw_stop_reason
    if foreign is None and own and writer.stop_reasons.get(own, writer.unknown_stop) is reason:
        return own
    if foreign is not None and own in foreign.pauses:
        return writer.pause_word or writer.stop_words[StopReason.LENGTH]
    if reason not in writer.stop_words or (foreign is not None and reason in _FAILURES):
        why = ascii((own or reason.value)[:64])
        raise ProviderError(f"the model failed to finish its reply: {why}", partial=message)
    if reason is StopReason.REFUSAL and writer.has_refusals:
        if Refusal in kinds and not kinds & _CALLS:
            return writer.stop_words[StopReason.STOP]  # the refusal itself says why
    return writer.stop_words[reason]


def status_of(writer: Writer, error: StreamError) -> int:
    """The HTTP status that tells this error to the target's clients."""
    if not isinstance(error, ProviderError):
        return _GATEWAY_TIMEOUT if isinstance(error, DeadlineError) else _BAD_GATEWAY
    usual, given = writer.statuses[error.kind], error.status
    if 200 <= given < 300:
        return usual
    # The source's status stays if it is a more exact way to say the same thing.
    if error.kind is ErrorKind.AUTH:
        return given if given == _FORBIDDEN else usual
    if error.kind in (ErrorKind.SERVER, ErrorKind.INVALID_REQUEST):
        return usual if given in STATUSES.values() else error_status(given)
    return usual


def error_status(status: int) -> int:
    """The status to pass on for a failed one. A redirect is not ours to pass on."""
    return status if 400 <= status < 600 else _BAD_GATEWAY
