"""Calls and retries."""

from ..calls.call import (
    Call as Call,
    Close as Close,
    Read as Read,
    Send as Send,
    Stop as Stop,
    Wait as Wait,
)
from ..calls.policy import Retry as Retry, Timeouts as Timeouts
from ..model.call_events import (
    CallEvent as CallEvent,
    Failover as Failover,
    Restart as Restart,
    Retrying as Retrying,
    RunDone as RunDone,
    RunEvent as RunEvent,
    ToolFinished as ToolFinished,
    ToolStarted as ToolStarted,
)
