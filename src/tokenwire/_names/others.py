"""Encoding, the tool loop, storage and the rest."""

from ..calls.recording import AttemptRecorder as AttemptRecorder, Recorder as Recorder
from ..encoding.encoder import Encoder as Encoder, encode as encode, events_of as events_of
from ..encoding.translator import Translator as Translator
from ..gateway.parse import parse_request as parse_request
from ..gateway.relay import Relay as Relay
from ..gateway.store import ReasoningStore as ReasoningStore
from ..json.partial import PartialJSON as PartialJSON
from ..model.storage import from_json as from_json, to_json as to_json
from ..tools.loop import RunTool as RunTool, ToolLoop as ToolLoop
