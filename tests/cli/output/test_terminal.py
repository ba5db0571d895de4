import io
import json
import re
import sys

import pytest

from tests.support.capture_files import SAMPLES, chat_body, har, har_entry
from tests.support.cli import run
from tokenwire import Message, Reasoning, Text, ToolCall, encode
from tokenwire.cli.output import progress
from tokenwire.cli.output.terminal import paint, safe_json

NASTY = "\x1b]0;title\x07\x9b2J\r\x08\u202e"
REPLY = Message(
    blocks=(Reasoning(NASTY), Text(NASTY), ToolCall(NASTY, NASTY, {NASTY: NASTY})), model=NASTY
)
has_controls = re.compile("[\x00-\x08\x0b-\x1f\x80-\x9f]").search


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    "argv",
    [
        ["decode"],
        ["decode", "--json"],
        ["decode", "--events"],
        ["decode", "--trace"],
        ["decode", "--list"],
        ["translate", "--to", "ollama"],
        ["record"],
    ],
    ids=" ".join,
)
@pytest.mark.parametrize(
    "body",
    [
        encode("anthropic", REPLY).decode(),
        json.dumps({"error": NASTY}),
        f"data: {NASTY}\n\n",
    ],
    ids=["reply", "error", "junk"],
)
def test_no_control_character_gets_out(argv, body):
    saved = har(har_entry({"text": body}, url=f"http://127.0.0.1/{NASTY}/v1/messages"))
    result = run(*argv, "-", stdin=saved)
    assert result.out
    assert not has_controls(result.out + result.err)


def test_json_keeps_the_text_exactly():
    assert run("decode", "-", "--json", stdin=chat_body(NASTY)).lines[0]["text"] == NASTY


def test_ordinary_text_is_left_alone():
    shown = run("decode", "-", stdin=chat_body("a\tb\r", "\n👩‍👧 שלום\x1b")).out
    assert shown.startswith("a\tb\n👩‍👧 שלום\\x1b\n")


def test_text_that_the_encoding_lacks():
    assert run("decode", SAMPLES / "text.ndjson", encoding="ascii").out.startswith("\\u3053")


def test_colour_is_only_for_a_terminal_that_wants_it(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert paint("a", "red", Terminal()) == "\x1b[31ma\x1b[0m"
    assert paint("a", "red", io.StringIO()) == "a"
    monkeypatch.setenv("NO_COLOR", "1")
    assert paint("a", "red", Terminal()) == "a"


@pytest.mark.parametrize("kind", [Terminal, io.StringIO])
def test_progress(kind, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", kind())
    monkeypatch.setattr(progress, "columns", lambda stream: 80)
    monkeypatch.setattr(progress, "_FIRST_DRAW_SECONDS", 0)
    with progress.Progress(4e6) as bar:
        bar.update(1e6)
    drawn = f"\r\x1b[K{'█' * 6}{'░' * 18}  25%  1.0 MB of 4.0 MB  \r\x1b[K"
    assert sys.stderr.getvalue() == (drawn if kind is Terminal else "")


def test_json_has_no_override_that_would_reorder_a_terminals_text():
    assert safe_json('"é\u202e\x9b"'.encode()) == '"é\\u202e\\u009b"'.encode()
