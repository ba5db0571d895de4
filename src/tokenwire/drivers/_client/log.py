"""What the clients say to the "tokenwire" logger.

An error is named by its kind and never by its words, in which a provider may quote the prompt.
"""

import logging
from urllib.parse import urlsplit

from ...calls.call import Call, Send
from ...calls.redaction import in_brief
from ...model.call_events import Failover, Retrying
from ...model.events import Failed

logger = logging.getLogger("tokenwire")
logger.addHandler(logging.NullHandler())


def log_send(call: Call, send: Send) -> None:
    """Log an attempt, at the level DEBUG."""
    if logger.isEnabledFor(logging.DEBUG):
        host, size = urlsplit(send.request.url).netloc, len(send.request.body)
        logger.debug("%s: attempt %d to %s, %d bytes", _name(call), call.attempts, host, size)


def log_retry(call: Call, retry: Retrying) -> None:
    """Log a retry or a failover, at the level WARNING."""
    what = "failing over to it" if isinstance(retry, Failover) else "retrying"
    message = "%s: %s in %.1f s, after %s on attempt %d"
    logger.warning(message, _name(call), what, retry.delay, in_brief(retry.cause), retry.attempt)


def log_ending(call: Call, last: object) -> None:
    """Log how a call ended, given its last event: a success at INFO, and a failure at WARNING."""
    if isinstance(last, Failed):
        failure = in_brief(last.error)
        logger.warning("%s: failed with %s, on attempt %d", _name(call), failure, call.attempts)
    elif logger.isEnabledFor(logging.INFO):
        reply, usage = call.partial, call.usage
        logger.info(
            "%s: complete (%s), %s tokens in and %s out, request id %r",
            *(_name(call), reply.stop_reason, usage.input_tokens, usage.output_tokens),
            reply.request_id,
        )


def _name(call: Call) -> str:
    return repr(f"{call.provider.name}/{call.model}")[1:-1]  # a gateway's client names the model
