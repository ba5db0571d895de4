"""What a program that only decodes needs."""

from ..decoding.decoder import Decoder as Decoder, decode as decode
from ..decoding.detect import detect_dialect as detect_dialect
from ..dialects.dialect import Dialect as Dialect
from ..dialects.registry import (
    dialect_named as dialect_named,
    dialect_names as dialect_names,
    register_dialect as register_dialect,
)
from ..framing.eventstream import (
    EventStreamDecoder as EventStreamDecoder,
    EventStreamMessage as EventStreamMessage,
)
from ..framing.ndjson import NDJSONDecoder as NDJSONDecoder
from ..framing.sse import (
    ServerSentEvent as ServerSentEvent,
    SSEComment as SSEComment,
    SSEDecoder as SSEDecoder,
)
from ..model.blocks import (
    Block as Block,
    BrokenToolCall as BrokenToolCall,
    Content as Content,
    Image as Image,
    Opaque as Opaque,
    Reasoning as Reasoning,
    Refusal as Refusal,
    Resource as Resource,
    Text as Text,
    ToolCall as ToolCall,
)
from ..model.changes import (
    Appended as Appended,
    Change as Change,
    Finished as Finished,
    Opened as Opened,
)
from ..model.errors import (
    DeadlineError as DeadlineError,
    ErrorKind as ErrorKind,
    FormatError as FormatError,
    LimitError as LimitError,
    MalformedError as MalformedError,
    OutputError as OutputError,
    ProviderError as ProviderError,
    RequestError as RequestError,
    StreamError as StreamError,
    TokenwireError as TokenwireError,
    TransportError as TransportError,
    TruncatedError as TruncatedError,
)
from ..model.events import (
    BlockEnd as BlockEnd,
    Done as Done,
    Event as Event,
    Failed as Failed,
    KeepAlive as KeepAlive,
    Note as Note,
    PartialUpdate as PartialUpdate,
    RawFrame as RawFrame,
    ReasoningDelta as ReasoningDelta,
    Start as Start,
    TextDelta as TextDelta,
    ToolCallDelta as ToolCallDelta,
    ToolCallStart as ToolCallStart,
    Unknown as Unknown,
)
from ..model.limits import Limits as Limits
from ..model.message import (
    Message as Message,
    Origin as Origin,
    StopReason as StopReason,
    Usage as Usage,
)
