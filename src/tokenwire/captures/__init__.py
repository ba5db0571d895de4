"""Saved responses: read them in the forms that people have, record them, and replay them."""

from typing import TYPE_CHECKING

from ..lazy import lazy_names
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

# Reading needs neither of these, and `tokenwire decode` should start fast.
_HOMES = {"write": "CaptureWriter", "transport": "replay_transport"}

if not TYPE_CHECKING:
    __getattr__, __dir__ = lazy_names(globals(), _HOMES)
