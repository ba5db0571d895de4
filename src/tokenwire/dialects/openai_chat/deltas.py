"""What the fast path may rely on in this dialect's delta frames."""

from typing import Any

from ..deltas import TAKEN, DeltaFacts
from .read import ChatReader
from .wire import CHUNK, USAGE


def _take_text(chunk: Any) -> object:
    choice = chunk.choices[0]
    delta = choice.delta
    # Some servers vary these, which the reader skips once it has started and has a delta.
    chunk.id = choice.text = None
    if delta.content:
        text, delta.content = delta.content, TAKEN
    elif delta.tool_calls:
        function = delta.tool_calls[0].function
        text, function.arguments = function.arguments, TAKEN
    elif delta.reasoning_details:  # the plain fields only mirror these, so the reader skips them
        detail = delta.reasoning_details[0]
        if detail.text:
            text, detail.text = detail.text, TAKEN
        else:
            text, detail.summary = detail.summary, TAKEN
        delta.reasoning = delta.reasoning_content = None
    elif delta.reasoning_content:
        text, delta.reasoning_content = delta.reasoning_content, TAKEN
    else:
        text, delta.reasoning = delta.reasoning, TAKEN
    return text


FACTS = DeltaFacts(
    ChatReader,
    text_keys=set(
        b"content reasoning reasoning_content reasoning_text text summary arguments".split()
    ),
    steering_keys={b"error", b"object", b"service_tier"},
    idle_keys={b"token_id"},
    usage=(b"usage", USAGE, ChatReader.count_usage),
    struct=(CHUNK, _take_text),
    void_after={"unclear_tool_fragment", "split_tool_name", "object_arguments"},
)
