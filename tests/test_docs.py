"""Runs the examples in the README and docs, a page at a time, in a copy of the docs folder.

- The tutorial and how-to guides get no `docs/samples`, since their reader may have only a wheel.
- `python` blocks run in order in one namespace. So do `<!-- setup ... -->` comments, which start a
  fake provider or set a variable out of the reader's sight; they may use the ExitStack `stack`.
- In `sh` blocks, each line that runs `tokenwire` must exit with 0, or with N after `# exits N`.
- A `text` block right after either must be what that block printed. "..." stands for anything.
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
INDEX = (ROOT / "docs" / "index.md").read_text(encoding="utf-8")
GUIDES = INDEX[INDEX.index(":caption: Tutorial") : INDEX.index(":caption: Explanation")].split("\n")
BLOCK = re.compile(
    r"^(?:```(python|sh)|<!-- (setup))\n(.*?)^(?:```|-->)\n(?:\n```text\n(.*?)^```\n)?", re.M | re.S
)
RUNNER = """
import contextlib, io, json, os, re, subprocess, sys

def run(kind, code):
    if kind != "sh":
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(code, "<example>", "exec"), vars(sys.modules["__main__"]))
        return printed.getvalue()
    printed = ""
    for line in code.replace("\\\\\\n", "").splitlines():
        if re.search(r"(^|\\| )tokenwire ", line):
            done = subprocess.run(
                line, shell=True, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
            )
            wanted = re.search(r"# exits (\\d+)", line)
            assert done.returncode == int(wanted[1] if wanted else 0), (line, done.stdout)
            printed += done.stdout
    return printed

def main(run=run, re=re):
    for kind, code, expected in json.load(sys.stdin):
        printed = run(kind, code).strip()
        pattern = ".*".join(map(re.escape, expected.strip().split("...")))
        assert not expected or re.fullmatch(pattern, printed, re.S), (code, printed)

os.environ["PATH"] = os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]
with contextlib.ExitStack() as stack:
    main()
"""


def examples(page):
    found = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [(language or setup, code, output) for language, setup, code, output in found]


@pytest.mark.parametrize("page", [p for p in PAGES if examples(p)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    left_out = ["_build", "samples"] if page.stem in GUIDES else ["_build"]
    shutil.copytree(ROOT / "docs", tmp_path / "docs", ignore=shutil.ignore_patterns(*left_out))
    done = subprocess.run(
        [sys.executable, "-c", RUNNER],
        input=json.dumps(examples(page)),
        cwd=tmp_path,
        text=True,
        capture_output=True,
        timeout=180,
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
