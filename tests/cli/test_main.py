import os
import subprocess

import pytest

from tests.support.capture_files import SAMPLES
from tests.support.cli import COMMAND, PATIENCE, run, spawn
from tokenwire.cli import COMMANDS


@pytest.mark.parametrize("name", COMMANDS)
def test_help(name):
    assert f"  {name}" in run().out
    result = run(name, "--help")
    assert (result.status, result.out.split()[:3]) == (0, ["usage:", "tokenwire", name])


def test_help_wraps_its_paragraphs_and_keeps_examples_on_their_own_lines():
    notes = run("record", "--help").out.partition("It reads stdin")[2].splitlines()
    assert "  curl -siN URL -d @request.json | tokenwire record reply.jsonl" in notes
    assert max(map(len, notes)) < 80


def test_version():
    assert run("--version").out.startswith("tokenwire 0.")


@pytest.mark.parametrize(
    ("argv", "words"),
    [
        (["decoed"], "invalid choice"),
        (["decode"], "required: FILE"),
        (["decode", "no-such-file"], "no-such-file: No such file or directory"),
        (["decode", SAMPLES], "Is a directory"),
        (["decode", "-", "--dialect", "klingon"], "openai-chat"),
        (["decode", "-", "--response", "0"], "from 1 up"),
        (["decode", "-", "--status", "42"], "from 200 to 599"),
        (["decode", "-", "--json", "--events"], "not allowed with"),
        (["decode", "-"], "the capture has no response"),
    ],
)
def test_a_mistake_gets_a_message(argv, words):
    result = run(*argv, stdin=b'{"tokenwire_capture":1}\n')
    assert (result.status, result.out) == (2, "")
    assert words in result.err


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a full device")
def test_a_full_disk():
    with (
        open("/dev/full", "wb") as full,
        spawn("decode", SAMPLES / "cut.sse", stdout=full) as process,
    ):
        assert process.wait(PATIENCE) == 2
        assert process.stderr.read() == b"tokenwire: [Errno 28] No space left on device\n"


def test_closed_output_still_gives_the_status():
    argv = ["sh", "-c", '"$@" >&- 2>&-', "sh", *COMMAND, "decode", SAMPLES / "cut.sse"]
    assert subprocess.run(argv).returncode == 3
