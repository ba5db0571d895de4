"""docs/examples/agent.py, as its user would run it."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from tokenwire import ToolCall, assistant, from_json
from tokenwire.testing import ErrorStatus, FakeProvider, Reply, Stall

AGENT = Path(__file__).parent.parent / "docs" / "examples" / "agent.py"
WRITE = assistant(ToolCall("c1", "write_file", {"path": "a.txt", "text": "é"}))


def start(folder, fake, *more, **env):
    command = [sys.executable, AGENT, f"{fake.dialect}/m", *more, "--base-url", fake.url]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen(
        [*command, "--session", "s.json"], cwd=folder, env=os.environ | env, **pipes
    )


def talk(folder, fake, typed, *more, **env):
    with start(folder, fake, *more, **env) as agent:
        shown = agent.communicate(typed, timeout=60)[0]
    assert agent.returncode == 0
    return shown


def test_it_is_short():
    assert len(AGENT.read_text(encoding="utf-8").splitlines()) < 150


def test_its_tools_with_approval_and_failover(tmp_path):
    read = ToolCall("c2", "read_file", {"path": "a.txt"})
    echo, erase = (ToolCall(c, "run_command", {"command": c}) for c in ("echo hi", "rm a.txt"))
    script = [WRITE, assistant(read, echo, erase), "Done\x1b[2J"]
    with (
        FakeProvider("anthropic", [ErrorStatus(402)] * 3) as spent,
        FakeProvider("ollama", script) as backup,
    ):
        shown = talk(tmp_path, spent, "Go\ny\ny\nkeep it\n", "ollama/m", OLLAMA_HOST=backup.url)
    assert "trying ollama" in shown and "Done?[2J" in shown and (tmp_path / "a.txt").exists()
    results = [turn["content"] for turn in backup.requests[2].json["messages"][-3:]]
    assert results[:2] == ["é", "Exit status 0\nhi\n"] and "keep it" in results[2]


def test_it_resumes_at_a_call_that_was_never_approved(tmp_path):
    with FakeProvider("anthropic", [WRITE, "Done"]) as fake:
        talk(tmp_path, fake, "Go\n")
        assert not (tmp_path / "a.txt").exists()
        assert "Done" in talk(tmp_path, fake, "y\n")
    assert (tmp_path / "a.txt").read_text(encoding="utf-8") == "é"


def test_ctrl_c_keeps_the_turn_and_carries_on(tmp_path):
    script = [Reply("Once upon a time", Stall(event=3)), "Fine"]
    with FakeProvider("anthropic", script) as fake, start(tmp_path, fake) as agent:
        agent.stdin.write("A story\n")
        agent.stdin.flush()
        assert agent.stdout.read(10) == "> Once upo"
        agent.send_signal(signal.SIGINT)
        assert "[interrupted]" in agent.communicate("Shorter\n", timeout=60)[0]
    saved = from_json((tmp_path / "s.json").read_text(encoding="utf-8"))
    assert [turn.text for turn in saved] == ["A story", "Once upo", "Shorter", "Fine"]


def test_a_path_that_is_none_and_an_overflow_do_not_end_it(tmp_path):
    reading = assistant(ToolCall("c1", "read_file", {"path": "a\0b"}))
    script = [reading, "No", ErrorStatus(400, kind="context_overflow"), "Hi"]
    with FakeProvider("anthropic", script) as fake:
        shown = talk(tmp_path, fake, "Read\nno\nSay hi\n")
    assert "forgetting" in shown and "Hi" in shown
