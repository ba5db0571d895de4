"""The public names for recording and replaying."""

from .matching import MatchOptions as MatchOptions, UnmatchedRequest as UnmatchedRequest
from .recorder import RecordTransport as RecordTransport, record_transport as record_transport
from .transport import ReplayTransport as ReplayTransport, replay_transport as replay_transport
from .write import CaptureWriter as CaptureWriter
