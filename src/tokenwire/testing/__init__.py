"""Test your own code against cut, split and failing streams.

Names are imported on first use, because every pytest run imports this package for its plugin.
The Hypothesis strategies are in `tokenwire.testing.strategies`.
"""

from typing import TYPE_CHECKING

from ..lazy import lazy_names

if TYPE_CHECKING:
    from .check import CheckFailed, Chunks, check_agent, check_parser
    from .fake import FakeProvider, ScriptError
    from .faults import Corrupt, Cut, ErrorEvent, ErrorStatus, Fault, KeepAlives, NoResponse, Stall
    from .replies import Raw, Reply, Response, response_for
    from .server import ReceivedRequest

__all__ = [
    "CheckFailed",
    "Chunks",
    "Corrupt",
    "Cut",
    "ErrorEvent",
    "ErrorStatus",
    "FakeProvider",
    "Fault",
    "KeepAlives",
    "NoResponse",
    "Raw",
    "ReceivedRequest",
    "Reply",
    "Response",
    "ScriptError",
    "Stall",
    "check_agent",
    "check_parser",
    "response_for",
]

_HOMES = {
    "check": "CheckFailed Chunks check_agent check_parser",
    "fake": "FakeProvider ScriptError",
    "faults": "Corrupt Cut ErrorEvent ErrorStatus Fault KeepAlives NoResponse Stall",
    "replies": "Raw Reply Response response_for",
    "server": "ReceivedRequest",
}

if not TYPE_CHECKING:  # so that a type checker still reports a misspelt name
    __getattr__, __dir__ = lazy_names(globals(), _HOMES)
