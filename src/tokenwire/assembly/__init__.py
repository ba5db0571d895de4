"""What every dialect shares: blocks, their order, tool calls, usage and the verdict."""

from .assembler import Assembler
from .drafts import CallDraft, Draft, OpaqueDraft, ReasoningDraft, RefusalDraft, TextDraft

__all__ = [
    "Assembler",
    "CallDraft",
    "Draft",
    "OpaqueDraft",
    "ReasoningDraft",
    "RefusalDraft",
    "TextDraft",
]
