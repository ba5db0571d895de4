"""The public names for recording and replaying."""

from .matching import UnmatchedRequest as UnmatchedRequest
from .recorder import record_transport as record_transport
from .transport import replay_transport as replay_transport
from .write import CaptureWriter as CaptureWriter
