"""What a dialect or markup format written outside this package builds on."""

from .assembly.assembler import Assembler as Assembler
from .assembly.drafts import (
    CallDraft as CallDraft,
    Draft as Draft,
    OpaqueDraft as OpaqueDraft,
    ReasoningDraft as ReasoningDraft,
    RefusalDraft as RefusalDraft,
    TextDraft as TextDraft,
)
from .dialects.reader import Reader as Reader, Reported as Reported, Unrecognised as Unrecognised
from .dialects.requests.builder import Builder as Builder
from .dialects.requests.steps import (
    AssistantStep as AssistantStep,
    HistoryRules as HistoryRules,
    SystemStep as SystemStep,
    UserStep as UserStep,
)
from .dialects.samples import Samples as Samples, Wire as Wire
from .dialects.writer import HOLE as HOLE, Writer as Writer, around as around
from .framing.envelopes import (
    AWS_CHUNKS as AWS_CHUNKS,
    AWS_FRAMES as AWS_FRAMES,
    JSON_ARRAY as JSON_ARRAY,
    NDJSON as NDJSON,
    SSE as SSE,
)
from .json.codec import Schema as Schema
from .markup.formats import MarkupFormat as MarkupFormat, register_markup as register_markup
from .markup.syntaxes.json_calls import (
    JSONObjectCall as JSONObjectCall,
    NamedJSONCall as NamedJSONCall,
)
from .markup.syntaxes.literals import LiteralCall as LiteralCall, PythonCalls as PythonCalls
from .markup.syntaxes.syntax import CallSyntax as CallSyntax
from .markup.syntaxes.tagged import NestedCall as NestedCall, TaggedCall as TaggedCall

__all__ = [name for name in dir() if name[0].isalpha()]
