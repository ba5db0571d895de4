"""A sans-I/O toolkit for LLM provider protocols.

Names are imported on first use, so a program that only decodes does not load the rest.
"""

from typing import TYPE_CHECKING

from .lazy import lazy_names

if TYPE_CHECKING:
    from .calls.call import Call, Close, Read, Send, Stop, Wait
    from .calls.loop import RunTool, ToolLoop
    from .calls.parse import parse_request
    from .calls.policy import Retry, Timeouts
    from .calls.provider import Provider
    from .calls.routing import Router, provider
    from .calls.vendors import Vendor, register_vendor
    from .codec.decoder import Decoder, decode
    from .codec.detect import detect_dialect
    from .codec.encoder import Encoder, encode, events_of
    from .codec.translator import Translator
    from .dialects.models import ModelRules
    from .dialects.registry import Dialect, dialect_names, register_dialect
    from .dialects.target import Quirks
    from .framing.eventstream import EventStreamDecoder, EventStreamMessage
    from .framing.ndjson import NDJSONDecoder
    from .framing.sse import ServerSentEvent, SSEComment, SSEDecoder
    from .json.partial import PartialJSON
    from .model.blocks import (
        Block,
        BrokenToolCall,
        Content,
        Image,
        Opaque,
        Reasoning,
        Refusal,
        Resource,
        Text,
        ToolCall,
    )
    from .model.call_events import CallEvent, Restart, Retrying, RunDone, RunEvent, ToolFinished
    from .model.changes import Appended, Change, Finished, Opened
    from .model.errors import (
        DeadlineError,
        ErrorKind,
        FormatError,
        LimitError,
        MalformedError,
        ProviderError,
        RequestError,
        StreamError,
        TokenwireError,
        TransportError,
        TruncatedError,
    )
    from .model.events import (
        BlockEnd,
        Done,
        Event,
        Failed,
        KeepAlive,
        Note,
        PartialUpdate,
        RawFrame,
        ReasoningDelta,
        Start,
        TextDelta,
        ToolCallDelta,
        ToolCallStart,
        Unknown,
    )
    from .model.http import HTTPRequest
    from .model.limits import Limits
    from .model.message import Message, Origin, StopReason, Usage
    from .model.request import (
        ForceTool,
        JSONOutput,
        Request,
        SystemMessage,
        Tool,
        ToolResult,
        Turn,
        UserMessage,
        VendorTool,
        assistant,
        tool_result,
        user,
    )
    from .model.storage import from_json, to_json

__all__ = [
    "Appended",
    "Block",
    "BlockEnd",
    "BrokenToolCall",
    "Call",
    "CallEvent",
    "Change",
    "Close",
    "Content",
    "DeadlineError",
    "Decoder",
    "Dialect",
    "Done",
    "Encoder",
    "ErrorKind",
    "Event",
    "EventStreamDecoder",
    "EventStreamMessage",
    "Failed",
    "Finished",
    "ForceTool",
    "FormatError",
    "HTTPRequest",
    "Image",
    "JSONOutput",
    "KeepAlive",
    "LimitError",
    "Limits",
    "MalformedError",
    "Message",
    "ModelRules",
    "NDJSONDecoder",
    "Note",
    "Opaque",
    "Opened",
    "Origin",
    "PartialJSON",
    "PartialUpdate",
    "Provider",
    "ProviderError",
    "Quirks",
    "RawFrame",
    "Read",
    "Reasoning",
    "ReasoningDelta",
    "Refusal",
    "Request",
    "RequestError",
    "Resource",
    "Restart",
    "Retry",
    "Retrying",
    "Router",
    "RunDone",
    "RunEvent",
    "RunTool",
    "SSEComment",
    "SSEDecoder",
    "Send",
    "ServerSentEvent",
    "Start",
    "Stop",
    "StopReason",
    "StreamError",
    "SystemMessage",
    "Text",
    "TextDelta",
    "Timeouts",
    "TokenwireError",
    "Tool",
    "ToolCall",
    "ToolCallDelta",
    "ToolCallStart",
    "ToolFinished",
    "ToolLoop",
    "ToolResult",
    "Translator",
    "TransportError",
    "TruncatedError",
    "Turn",
    "Unknown",
    "Usage",
    "UserMessage",
    "Vendor",
    "VendorTool",
    "Wait",
    "assistant",
    "decode",
    "detect_dialect",
    "dialect_names",
    "encode",
    "events_of",
    "from_json",
    "parse_request",
    "provider",
    "register_dialect",
    "register_vendor",
    "to_json",
    "tool_result",
    "user",
]

_HOMES = {
    "calls.call": "Call Close Read Send Stop Wait",
    "calls.loop": "RunTool ToolLoop",
    "calls.parse": "parse_request",
    "calls.policy": "Retry Timeouts",
    "calls.provider": "Provider",
    "calls.routing": "Router provider",
    "calls.vendors": "Vendor register_vendor",
    "codec.decoder": "Decoder decode",
    "codec.detect": "detect_dialect",
    "codec.encoder": "Encoder encode events_of",
    "codec.translator": "Translator",
    "dialects.models": "ModelRules",
    "dialects.registry": "Dialect dialect_names register_dialect",
    "dialects.target": "Quirks",
    "framing.eventstream": "EventStreamDecoder EventStreamMessage",
    "framing.ndjson": "NDJSONDecoder",
    "framing.sse": "SSEComment SSEDecoder ServerSentEvent",
    "json.partial": "PartialJSON",
    "model.blocks": (
        "Block BrokenToolCall Content Image Opaque Reasoning Refusal Resource Text ToolCall"
    ),
    "model.call_events": "CallEvent Restart Retrying RunDone RunEvent ToolFinished",
    "model.changes": "Appended Change Finished Opened",
    "model.errors": (
        "DeadlineError ErrorKind FormatError LimitError MalformedError "
        "ProviderError RequestError StreamError TokenwireError TransportError "
        "TruncatedError"
    ),
    "model.events": (
        "BlockEnd Done Event Failed KeepAlive Note PartialUpdate RawFrame "
        "ReasoningDelta Start TextDelta ToolCallDelta ToolCallStart Unknown"
    ),
    "model.http": "HTTPRequest",
    "model.limits": "Limits",
    "model.message": "Message Origin StopReason Usage",
    "model.request": (
        "ForceTool JSONOutput Request SystemMessage Tool ToolResult Turn "
        "UserMessage VendorTool assistant tool_result user"
    ),
    "model.storage": "from_json to_json",
}

if not TYPE_CHECKING:  # so that a type checker still reports a misspelt name
    __getattr__, __dir__ = lazy_names(globals(), _HOMES)
