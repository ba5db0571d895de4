import base64
import json
import shlex
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tokenwire import ToolCall, assistant, encode
from tokenwire.captures import read_capture
from tokenwire.cli import main
from tokenwire.testing.checks.command import run_command
from tokenwire.testing.checks.repro import command_repro

BODY = encode("ollama", assistant("One, two, café, three, four."), delta_size=5)
READS = "import os, sys; chunks = list(iter(lambda: os.read(0, 1 << 20), b''))\n"
NEEDS_PROOF = (
    "assert b'\"done\":true' in (body := b''.join(chunks)) and body.rstrip()[-1:] == b'}'\n"
)
DECODES_EACH_READ = "print(ascii(''.join(chunk.decode(errors='replace') for chunk in chunks)))"


def python(code):
    return [sys.executable, "-IS", "-c", code]


@pytest.fixture
def fuzz(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "reply").write_bytes(BODY)

    def run(command, *options, capture="reply"):
        status = main(
            ["fuzz", capture, "--seconds", "600", "--trials", "20", *options, "--", *command]
        )
        return status, "".join(capsys.readouterr())

    return run


def saved_chunks(path="tokenwire-failure.jsonl"):
    """Those of the worst finding."""
    first, *_ = ([chunk.data for chunk in response.chunks] for response in read_capture(path))
    return first


def test_our_own_decoder_passes(fuzz, tmp_path):
    status, said = fuzz([sys.executable, "-m", "tokenwire", "decode", "-", "--json"], "--trials=4")
    assert status == 0 and said.startswith("passed: splits: ")
    assert [path.name for path in tmp_path.iterdir()] == ["reply"]


def test_a_command_that_accepts_a_cut_fails(fuzz):
    status, said = fuzz(["grep", "-q", "café"])
    assert status == 1 and "passed for a whole response" in said
    (chunk,) = saved_chunks()
    assert chunk.count(b"\n") == 2 and "café".encode() in chunk


def test_a_split_that_changes_the_output_is_saved_and_can_be_repeated(fuzz, capsys):
    status, said = fuzz(python(READS + NEEDS_PROOF + DECODES_EACH_READ), "--save", "my failure")
    assert status == 1 and "a split changed the result" in said
    first, second = saved_chunks("my failure")
    assert first[-1:] + second[:1] == "é".encode() and (first + second).count(b"\n") == 3
    assert shlex.split(said.partition("to try these inputs again: ")[2])[2:5] == [
        "--replay",
        "my failure",
        "--",
    ]
    for code, status in ((DECODES_EACH_READ, 1), ("print(body)", 0)):
        again = fuzz(python(READS + NEEDS_PROOF + code), "--replay", capture="my failure")
        assert again[0] == status


def test_a_saved_cut_can_be_repeated(fuzz):
    assert fuzz(["cat"])[0] == 1
    assert fuzz(["cat"], "--replay", capture="tokenwire-failure.jsonl")[0] == 1
    assert fuzz(["grep", "done.:true"], "--replay", capture="tokenwire-failure.jsonl")[0] == 0


def test_every_kind_is_reported_saved_and_replayed(fuzz, tmp_path):
    call = ToolCall("c1", "delete", {"path": "/srv/data/tmp/old"})
    (tmp_path / "reply").write_bytes(encode("openai-chat", assistant("Hi", call), delta_size=8))
    for options, capture in (((), "reply"), (("--replay",), "tokenwire-failure.jsonl")):
        status, said = fuzz(["cat"], *options, capture=capture)
        assert status == 1 and said.startswith("failed: half-call, cut, empty (")
        assert """inside the arguments of delete, after '{"path":"/srv/da'""" in said


def test_the_shell_lines_repeat_a_finding(fuzz, tmp_path):
    (tmp_path / "reply").write_bytes(encode("ollama", assistant("-'%s' \\n $HOME `é`1")))
    command = python(READS + NEEDS_PROOF + DECODES_EACH_READ)
    (split,) = json.loads(fuzz(command, "--json")[1])["findings"]
    assert "\\ufffd\\ufffd" in subprocess.check_output(["sh", "-c", split["repro"]], text=True)
    for finding in json.loads(fuzz(["cat"], "--json")[1])["findings"]:
        sent = b"".join(map(base64.b64decode, finding["chunks"]))
        assert subprocess.check_output(["sh", "-c", finding["repro"]]) == sent


def test_any_byte_survives_the_shell():
    chunk = b"-" + bytes(range(256)) + b"\x001"
    assert subprocess.check_output(["sh", "-c", command_repro(["cat"], [chunk])]) == chunk


def test_ci_can_choose_kinds_and_accept_findings(fuzz, tmp_path):
    assert fuzz(["cat"], "--kinds", "split,crash") == (0, "passed: splits: 20, cuts: 0, seed: 0\n")
    status, said = fuzz(["cat"], "--accept", "cut,hang", "--accept", "empty", "--junit", "ci/a.xml")
    assert status == 0 and "accepted cut: " in said and "accepted but not found: hang" in said
    assert len(ElementTree.parse(tmp_path / "ci/a.xml").findall(".//skipped")) == 2
    assert not (tmp_path / "tokenwire-failure.jsonl").exists()
    status, said = fuzz(["cat"], "--accept", "cut", "--json")
    found = [(finding["kind"], finding["accepted"]) for finding in json.loads(said)["findings"]]
    assert (status, found) == (1, [("empty", False), ("cut", True)])


def test_a_hang_after_a_cut_does_not_hide_other_kinds(fuzz):
    script = 'body=$(cat); [ -n "$body" ] || sleep 600'
    status, said = fuzz(["sh", "-c", script], "--timeout=1", "--kinds=cut,hang", "--trials=9")
    assert status == 1 and said.startswith("failed: cut, hang (")


def test_cuts_after_the_proof_need_not_fail(fuzz, tmp_path):
    (tmp_path / "reply").write_bytes(encode("openai-chat", assistant("Hi")))
    stops_at_the_reason = ["grep", "-c", '"finish_reason":"stop"}]}']
    assert fuzz(stops_at_the_reason, "--trials", "60")[0] == 0


def test_the_time_budget_ends_the_search(fuzz):
    status, said = fuzz(["grep", "-c", "done.:true.*}$"], "--seconds", "0.000001")
    assert (status, said) == (0, "passed: splits: 1, cuts: 1, seed: 0\n")


def test_a_command_that_fails_on_the_whole_body_is_quoted_safely(fuzz):
    status, said = fuzz(["sh", "-c", r'printf "\033[2J%s" "$*" >&2; exit 3', "sh", "a", "--", "b"])
    assert status == 1 and r"it exited with 3: \x1b[2Ja -- b" in said


def test_a_hang_is_a_failure(fuzz):
    status, said = fuzz(["sleep", "600"], "--timeout", "0.05")
    assert status == 1 and "hung for 0.05 s" in said


def test_the_capture_is_never_overwritten(fuzz, tmp_path):
    assert fuzz(["cat"], "--save", "reply", "--junit", "reply")[0] == 1
    assert (tmp_path / "reply").read_bytes() == BODY


def test_mistakes_exit_with_2(fuzz, tmp_path):
    (tmp_path / "cut").write_bytes(BODY[:-30])
    for (status, said), words in [
        (fuzz(["cat"], capture="cut"), "needs a whole response"),
        (fuzz(["cat"], "--status", "500"), "HTTP failure"),
        (fuzz(["./missing"]), "./missing: No such file"),
        (fuzz(["sh", "-c", "echo $$"]), "two runs on the same input differ"),
        (fuzz(["cat"], "--kinds", "cut,cat"), "'cat' is not a kind of finding: half-call, "),
        (fuzz([]), "required: COMMAND"),
        (fuzz(["cat"], "--timeout", "nan"), "not a number above 0"),
    ]:
        assert status == 2 and words in said


def test_each_read_gets_one_chunk_however_slowly_the_command_starts():
    command = python("import time; time.sleep(0.05)\n" + READS + "print(*map(len, chunks))")
    assert run_command(command, [b"a", b"bb", b"c", b"dddd"], 60).value == b"1 2 1 4\n"


def test_a_body_larger_than_a_pipe_goes_through_or_may_be_left_unread():
    body = bytes(range(256)) * 4096
    assert run_command(["cat"], [body], 60).value == body
    assert run_command(["false"], [body], 60).failure == "exited with 1"
