"""Saved responses: read them in the forms that people have, record them, and replay them."""

from typing import TYPE_CHECKING

from .read import UnknownFormat, read_capture
from .response import CapturedResponse, Chunk, Ending
from .timing import Timing

if TYPE_CHECKING:
    from .transport import replay_transport
    from .write import CaptureWriter

__all__ = [
    "CaptureWriter",
    "CapturedResponse",
    "Chunk",
    "Ending",
    "Timing",
    "UnknownFormat",
    "read_capture",
    "replay_transport",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Reading needs neither of these, and `tokenwire decode` should start fast."""
        import importlib

        homes = {"CaptureWriter": ".write", "replay_transport": ".transport"}
        if name not in homes:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(homes[name], __name__), name)
