"""The public names of `tokenwire.testing`."""

from .checks.check import (
    Chunks as Chunks,
    check_agent as check_agent,
    check_parser as check_parser,
)
from .checks.report import CheckFailed as CheckFailed, Finding as Finding
from .fake.faults import (
    Corrupt as Corrupt,
    Cut as Cut,
    ErrorEvent as ErrorEvent,
    ErrorStatus as ErrorStatus,
    Fault as Fault,
    KeepAlives as KeepAlives,
    NoResponse as NoResponse,
    Stall as Stall,
)
from .fake.provider import (
    FakeProvider as FakeProvider,
    FakeProviderFactory as FakeProviderFactory,
    Script as Script,
    ScriptError as ScriptError,
    replay_script as replay_script,
)
from .fake.replies import (
    Raw as Raw,
    Reply as Reply,
    Response as Response,
    response_for as response_for,
)
from .fake.server import ReceivedRequest as ReceivedRequest
from .recording.recording import Recording as Recording
