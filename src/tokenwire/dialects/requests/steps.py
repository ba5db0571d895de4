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
    """A call's result."""

    call: ToolCall
    parts: Sequence[Content]
    is_error: bool = False
    source: ToolResult | None = None
    """`None` for a result that we had to make up."""
    extra: JSONObject | None = None


@attrs.define
class AssistantStep:
    """The blocks of a model's turn that can go to the target."""

    blocks: Sequence[SentBlock]
    own: bool
    """Whether the target's vendor made it."""
    message: Message


@attrs.define
class UserStep:
    """Results of the calls just before, or else a user's parts."""

    answers: Sequence[Answer]
    parts: Sequence[Content]
    extra: JSONObject | None = None


@attrs.define
class SystemStep:
    """Instructions in mid-conversation."""

    parts: Sequence[Text | Opaque]
    extra: JSONObject | None = None


Step: TypeAlias = AssistantStep | UserStep | SystemStep


@attrs.frozen(kw_only=True)
class HistoryRules:
    """What a target demands of history, beyond what all do."""

    call_id: str = ".+"
    unique_call_ids: bool = False
    """Over the whole conversation, not only within a turn."""
    unsigned_reasoning: bool = False
    """Whether it takes back reasoning that is only text."""
    loose_signatures: bool = True
    """Whether reasoning may be the last thing in a turn, and blank text may carry a signature."""
    signed_reasoning: bool = True
    """Whether it takes back reasoning that its own vendor signed."""
    claudes_reasoning: bool = False
    """Whether it has the form in which Claude's hosts take each other's signed reasoning."""
    takes: Callable[[Image | Opaque], bool] = lambda block: True
    """Whether it takes back an image or block that its own vendor made."""
    call_and_result_ids: Callable[[Opaque], tuple[object, object]] = lambda block: (None, None)
    """A vendor block's id if it is a call, and the id that it answers if it is a result."""
    resumes_vendor_calls: bool = False
    """Whether the server finishes such a call, if the latest turn left it open."""
    stored_calls: bool = False
    """Whether the server holds earlier turns, so that a result may answer a call not sent."""
