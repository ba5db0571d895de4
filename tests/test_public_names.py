import importlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

import tokenwire

ROOT = Path(__file__).parent.parent
REFERENCE = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
MODULE_ROWS = re.findall(r"^\| `(tokenwire\.[a-z.]+)` \| (.*?) \|", REFERENCE, re.M)
NAMES = """
    Appended AttemptRecorder Block BlockEnd BrokenToolCall Call CallEvent Change Close Content
    DeadlineError Decoder Dialect Done Encoder ErrorKind Event EventStreamDecoder
    EventStreamMessage Failed Failover Finished ForceTool FormatError HTTPRequest Image
    JSONOutput KeepAlive LimitError Limits MalformedError Markup MarkupParser Message ModelRules
    NDJSONDecoder Note Opaque Opened Origin OutputError PartialJSON PartialUpdate Provider
    ProviderError Quirks RawFrame Read Reasoning ReasoningDelta ReasoningStore Recorder Refusal
    Relay Request RequestError Resource Restart Retry Retrying Router RunDone RunEvent RunTool
    SSEComment SSEDecoder Send ServerSentEvent Start Stop StopReason StreamError SystemMessage
    Text TextDelta Timeouts TokenwireError Tool ToolCall ToolCallDelta ToolCallStart ToolFinished
    ToolLoop ToolResult ToolStarted Translator TransportError TruncatedError Turn Unknown Usage
    UserMessage Vendor VendorTool Wait assistant decode detect_dialect dialect_named
    dialect_names encode events_of from_json markup_names parse_request provider register_dialect
    register_vendor to_json tool_result user
""".split()


def test_the_top_level_names_are_pinned():
    assert sorted(tokenwire.__all__) == NAMES
    assert set(NAMES) <= set(dir(tokenwire))


@pytest.mark.parametrize("name", NAMES)
def test_each_name_imports_and_is_in_the_reference(name):
    assert getattr(tokenwire, name) is not None
    assert re.search(rf"`{name}[`(]", REFERENCE)


def test_a_misspelt_name_is_an_import_error():
    with pytest.raises(ImportError, match="Decodr"):
        from tokenwire import Decodr  # noqa: F401


@pytest.mark.parametrize(("module", "row"), MODULE_ROWS, ids=[row[0] for row in MODULE_ROWS])
def test_other_modules_export_what_the_reference_lists(module, row):
    loaded = importlib.import_module(module)
    assert sorted(loaded.__all__) == sorted(re.findall(r"`(\w+)`", row))
    assert all(hasattr(loaded, name) for name in loaded.__all__)


def test_user_code_passes_a_strict_type_check():
    command = [sys.executable, "-m", "mypy", "--strict", "tests/typing/user_code.py"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
