"""A conversation after repair, as a builder gets it, and what a builder may ask of repair."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import attrs

from ...model.blocks import Content, Image, JSONObject, Opaque, Reasoning, Refusal, Text, ToolCall
from ...model.message import Message
from ...model.request import ToolResult

SentBlock: TypeAlias = Text | Reasoning | Refusal | ToolCall | Image | Opaque


@attrs.define
class Answer:
    """A call's result, after repair.

    Attributes:
        call: The call, with the id that is sent.
        parts: What the tool gave.
        is_error: Whether the call failed.
        source: The caller's own turn, or `None` for a result that repair had to make up.
        extra: That turn's extra fields, if the target takes them.
    """

    call: ToolCall
    parts: Sequence[Content]
    is_error: bool = False
    source: ToolResult | None = None
    extra: JSONObject | None = None


@attrs.define
class AssistantStep:
    """A model's turn, after history repair.

    Attributes:
        blocks: Those that can go to the target.
        own: Whether the target's vendor made the turn.
        message: The turn as it was before repair.
    """

    blocks: Sequence[SentBlock]
    own: bool
    message: Message


@attrs.define
class UserStep:
    """A user's turn, or the results of the calls just before, after history repair.

    Attributes:
        answers: One for each of those calls, in order, with its `call`, `parts` and `is_error`.
        parts: What the user sent.
        extra: The turn's extra fields, if the target takes them.
    """

    answers: Sequence[Answer]
    parts: Sequence[Content]
    extra: JSONObject | None = None


@attrs.define
class SystemStep:
    """Instructions in mid-conversation, after history repair.

    Attributes:
        parts: The text, and any directives of the vendor's own.
        extra: The turn's extra fields, if the target takes them.
    """

    parts: Sequence[Text | Opaque]
    extra: JSONObject | None = None


Step: TypeAlias = AssistantStep | UserStep | SystemStep


@attrs.frozen(kw_only=True)
class HistoryRules:
    """What a target demands of history, beyond what all do. A `Builder` gives them to repair.

    Attributes:
        call_id: A regular expression for the call ids that it takes. Others are mapped.
        unique_call_ids: Whether ids must differ over the whole conversation, not only in a turn.
        unsigned_reasoning: Whether it takes back reasoning that is only text.
        loose_signatures: Whether reasoning may be the last thing in a turn, and blank text may
            carry a signature.
        signed_reasoning: Whether it takes back reasoning that its own vendor signed.
        claudes_reasoning: Whether it has the form in which Claude's hosts take each other's
            signed reasoning.
        takes: Says whether it takes back an image or block that its own vendor made.
        call_and_result_ids: Gives a vendor block's id if it is a call, and the id that it answers
            if it is a result.
        resumes_vendor_calls: Whether the server finishes such a call, if the latest turn left it
            open.
        stored_calls: Whether the server holds earlier turns, so that a result may answer a call
            that is not sent.
    """

    call_id: str = ".+"
    unique_call_ids: bool = False
    unsigned_reasoning: bool = False
    loose_signatures: bool = True
    signed_reasoning: bool = True
    claudes_reasoning: bool = False
    takes: Callable[[Image | Opaque], bool] = lambda block: True
    call_and_result_ids: Callable[[Opaque], tuple[object, object]] = lambda block: (None, None)
    resumes_vendor_calls: bool = False
    stored_calls: bool = False
