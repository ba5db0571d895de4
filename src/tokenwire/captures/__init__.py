"""Saved responses: read them in the forms that people have, record them, and replay them."""

from .read import UnknownFormat, read_capture
from .response import CapturedResponse, Chunk, Ending

__all__ = ["CapturedResponse", "Chunk", "Ending", "UnknownFormat", "read_capture"]
