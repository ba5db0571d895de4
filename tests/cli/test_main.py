import pytest

from tests.captures.files import SAMPLES
from tests.cli.running import run
from tokenwire.cli import COMMANDS


@pytest.mark.parametrize("name", COMMANDS)
def test_help(name):
    assert f"  {name}" in run().out
    result = run(name, "--help")
    assert (result.status, result.out.split()[:3]) == (0, ["usage:", "tokenwire", name])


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
