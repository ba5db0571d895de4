"""The fixture and markers, in a user's own pytest process."""

import itertools
import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tokenwire.captures import read_capture
from tokenwire.testing import FakeProvider

APP = """
import json, os, httpx, pytest
from tokenwire.testing import Cut, ErrorStatus
URL = os.environ["APP_URL"]

def ask(text, careful=True, timeout=60):
    body = {"messages": [{"role": "user", "content": text}]}
    response = httpx.post(f"{URL}/api/chat", json=body, timeout=timeout).raise_for_status()
    lines = [json.loads(line) for line in response.text.splitlines()]
    if careful and not lines[-1]["done"]:
        raise EOFError
    return "".join(line["message"]["content"] for line in lines)

def retrying(text):
    try:
        return ask(text)
    except Exception:
        return ask(text)

LONG = "a question that is long enough to be cut"
"""


@pytest.fixture
def fake():
    echoes = itertools.repeat(lambda request: request.json["messages"][0]["content"])
    with FakeProvider("ollama", echoes) as started:
        yield started


@pytest.fixture
def run(tmp_path, fake):
    def run(tests, *options):
        """Each test's name, with "" if it passed and otherwise what pytest said of it."""
        (tmp_path / "test_app.py").write_text(APP + tests)
        command = [sys.executable, "-B", "-m", "pytest", "-p", "tokenwire.testing.plugin"]
        env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "APP_URL": fake.url}
        options = ["--strict-markers", "--junitxml=out.xml", "--basetemp=temp", *options]
        subprocess.run([*command, *options], cwd=tmp_path, env=env, capture_output=True)
        cases = ElementTree.parse(tmp_path / "out.xml").iter("testcase")
        return {c.get("name"): "".join(f"{n.tag}: {n.get('message')}" for n in c) for c in cases}

    return run


def files(tmp_path):
    return sorted(path.name for path in (tmp_path / "cassettes/test_app").iterdir())


def test_the_modes(run, fake, tmp_path):
    def asking(*texts, passes=True):
        return f"def test_a(llm_recording): assert list(map(ask, {texts})) and {passes}"

    def saved():
        return len(list(read_capture(tmp_path / "cassettes/test_app/test_a.jsonl")))

    assert "--llm-record=once" in run(asking("A"))["test_a"]
    assert not fake.requests and not (tmp_path / "cassettes").exists()
    assert run(asking("A"), "--llm-record=once") == {"test_a": ""}
    assert "sent:     'B'" in run(asking("A", "B"), "--llm-record=once")["test_a"]
    assert (len(fake.requests), saved()) == (1, 1)
    assert run(asking("B", "A"), "--llm-record=new_episodes") == {"test_a": ""}
    assert (len(fake.requests), saved()) == (2, 2)
    assert "was not saved" in run(asking("C", passes=False), "--llm-record=rewrite")["test_a"]
    assert (len(fake.requests), saved()) == (3, 2)
    assert run(asking("C"), "--llm-record=rewrite") == {"test_a": ""}
    assert (len(fake.requests), saved(), files(tmp_path)) == (4, 1, ["test_a.jsonl"])


def test_names_settings_and_swallowed_mismatches(run, fake, tmp_path):
    tests = """
import re, unittest, urllib.request
WORD = %r

class TestIt:
    @pytest.mark.llm_recording
    @pytest.mark.parametrize("text", ["a/b", "a:b", "x" * 300], ids=str)
    def test_named(self, text): assert ask(text) == text

@pytest.fixture
def llm_recording_config(): return {"ignore": re.compile("first|second")}

@pytest.mark.llm_recording("own.jsonl")
def test_ignores(): assert ask(WORD) == "first"

@pytest.mark.llm_recording(ignore=[])
def test_swallows():
    try: ask(WORD)
    except BaseException: pass

@pytest.mark.llm_recording(live=URL.removeprefix("http://"))
def test_live(): assert ask(WORD) == WORD

def test_other_library(llm_recording):
    try: urllib.request.urlopen(URL)
    except OSError: pass

@pytest.mark.llm_recording(record_mode="all")
def test_mistake(): pass

@pytest.mark.llm_faults
class TestOld(unittest.TestCase):
    def test_case(self): pass
"""
    run(tests % "first", "--llm-record=once")
    assert len(files(tmp_path)) == 5 and "own.jsonl" in files(tmp_path)
    assert files(tmp_path)[0].startswith("TestIt.test_named[a-b]-")
    fake.requests.clear()
    failed = {name: text for name, text in run(tests % "second").items() if text}
    assert failed.keys() == {"test_swallows", "test_other_library", "test_mistake", "test_case"}
    assert failed["test_swallows"].startswith("failure") and "'second'" in failed["test_swallows"]
    assert "tried to connect" in failed["test_other_library"]
    assert "not a TestCase" in failed["test_case"]
    assert "not 'record_mode'" in failed["test_mistake"]
    assert len(fake.requests) == 1


FAULTS = """
@pytest.mark.llm_faults
def test_raises(): assert ask(LONG) == LONG

@pytest.mark.llm_faults(raises=())
@pytest.mark.parametrize("text", [LONG], ids=["long"])
def test_recovers(text): assert retrying(text) == text

@pytest.mark.llm_faults(patience=0.01)
def test_careless(): assert ask(LONG, careful=False, timeout=None) == LONG

@pytest.mark.llm_faults(Cut(), calls=[1, 2, 3])
def test_acts_on_half(): ask(ask(LONG, careful=False))

@pytest.mark.llm_faults(ErrorStatus(500), times=2, raises=EOFError)
def test_wrong_error(): retrying(LONG)
"""


def test_faults(run, fake, tmp_path):
    results = run(FAULTS, "--llm-record=once")
    assert len(results) == 18 and len(fake.requests) == 6
    assert "test_recovers[long].jsonl" in files(tmp_path) and len(files(tmp_path)) == 5
    expected = {
        "test_careless[fault=cut]": "This run spoilt the recorded reply with Cut",
        "test_careless[fault=stall]": "would hang",
        "test_acts_on_half[fault=cut@1]": "went on with another request",
        "test_acts_on_half[fault=cut@3]": "never used",
        "test_wrong_error[fault=500]": "HTTPStatusError",
    }
    assert {name for name, text in results.items() if text} == expected.keys()
    assert [name for name, words in expected.items() if words not in results[name]] == []


def test_under_xdist_faults_wait_for_a_finished_recording(run, fake):
    options = ["-p", "xdist.plugin", "-n", "2", "-k", "test_raises"]
    results = run(FAULTS, "--llm-record=rewrite", *options)
    assert sorted(text.partition(":")[0] for text in results.values()) == ["", *["skipped"] * 3]
    assert list(run(FAULTS, *options).values()) == [""] * 4
    assert len(fake.requests) == 1
