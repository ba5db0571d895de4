"""Test your own code against cut, split and failing streams.

Names are imported on first use, because every pytest run imports this package for its plugin.
The Hypothesis strategies are in `tokenwire.testing.strategies`.
"""

import importlib
from typing import TYPE_CHECKING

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

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names.split():
                return getattr(importlib.import_module(f".{home}", __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
