"""A coding agent for the terminal.

    python agent.py anthropic/claude-opus-4-8 ollama/qwen3 --session work.json

Any models after the first are fallbacks. Ctrl-C stops a turn and keeps it, and Ctrl-D quits. With
the same --session, it goes on where it stopped.
"""

import argparse
import contextlib
import json
import re
import subprocess
from pathlib import Path
from typing import Annotated

import tokenwire as tw
from tokenwire.drivers.blocking import Client

SYSTEM = "You are a coding agent in the user's folder. Use the tools, and answer briefly."
MOST_CHARACTERS = 20_000


def read_file(path: Path) -> str:
    """Read a text file."""
    with path.open(encoding="utf-8") as file:
        return clipped(file.read(MOST_CHARACTERS + 1))


def write_file(path: Path, text: Annotated[str, "The whole new content"]) -> str:
    """Create or replace a text file."""
    path.write_text(text, encoding="utf-8")
    return f"Wrote {len(text)} characters."


def run_command(command: str) -> str:
    """Run a shell command, and get its exit status and output."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(command, shell=True, errors="replace", timeout=300, **pipes)
    return clipped(f"Exit status {done.returncode}\n{done.stdout}")


def clipped(text):
    return text if len(text) <= MOST_CHARACTERS else text[:MOST_CHARACTERS] + "\n[cut here]"


def show(text, end="\n"):
    """A model can write escape codes, which must not drive the terminal."""
    print(re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text), end=end, flush=True)


def approve(call):
    if call.name == "read_file":
        with contextlib.suppress(ValueError, OSError, RuntimeError):  # it may not be a path at all
            if Path(call.arguments["path"]).resolve().is_relative_to(Path.cwd()):
                return True
    show(f"\n{call.name} {json.dumps(call.arguments)}")
    answer = input("Allow it? [y, or a reason not to] ").strip()
    return answer.lower() in ("y", "yes") or answer


def forget_the_older_half(turns, overflow):
    if overflow:
        show("[too long for the model: forgetting the older half]")
        return turns[len(turns) // 2 :]


def save(turns, session):
    if session is not None:
        draft = session.with_name(f"{session.name}.new")
        draft.write_text(json.dumps(tw.to_json(turns)))
        draft.replace(session)  # so that a crash never leaves half a file


def display(event):
    match event:
        case tw.TextDelta(text=text):
            show(text, end="")
        case tw.ToolStarted(name=name):
            show(f"[{name}]")
        case tw.ToolFinished(success=False, output=output):
            show(f"[failed: {output}]")
        case tw.Failover(provider=name, cause=cause):
            show(f"[{cause}; trying {name}]")
        case tw.Retrying(cause=cause):
            show(f"[{cause}; retrying]")
        case tw.RunDone(reason=reason):
            show("" if reason == "answered" else f"\n[stopped: {reason}]")


def work(client, turns, session):
    """Run until the model answers or is stopped, and return the conversation."""
    request = tw.Request(messages=turns, system=SYSTEM, cache="short")
    tools = [read_file, write_file, run_command]
    run = client.run(request, tools, approve=approve, compact=forget_the_older_half)
    try:
        with run:
            for event in run:
                display(event)
                if isinstance(event, tw.Done | tw.ToolFinished):
                    save(run.loop.messages, session)
    except KeyboardInterrupt:
        show("\n[interrupted]")
    except tw.TokenwireError as error:
        show(f"\n[{error}]")
    finally:
        save(run.loop.messages, session)
    return run.loop.messages


def main():
    parser = argparse.ArgumentParser(description="A coding agent for the terminal.")
    parser.add_argument("models", nargs="+", metavar="PROVIDER/MODEL")
    parser.add_argument("--base-url", help="of the first model")
    parser.add_argument("--session", type=Path, help="a file to keep the conversation in")
    options = parser.parse_args()
    first = tw.provider(options.models[0], base_url=options.base_url)
    session, turns = options.session, []
    if session is not None and session.exists():
        turns = list(tw.from_json(session.read_bytes()))
    with Client(first, fallbacks=[tw.provider(name) for name in options.models[1:]]) as client:
        try:
            if turns and (not isinstance(turns[-1], tw.Message) or turns[-1].tool_calls):
                turns = work(client, turns, session)  # it was stopped in the middle of its work
            while True:
                if prompt := input("> ").strip():
                    turns = work(client, [*turns, tw.user(prompt)], session)
        except (EOFError, KeyboardInterrupt):
            print()


if __name__ == "__main__":
    main()
