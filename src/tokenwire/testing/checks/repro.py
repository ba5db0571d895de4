"""Writes the few lines that repeat a finding, with its bytes in them."""

import re
import shlex
import sys
import textwrap
from collections.abc import AsyncIterator, Awaitable, Iterator, Sequence
from typing import get_args

import attrs

from ...model.blocks import Text, ToolCall
from ...model.message import Message
from ..fake.faults import ErrorStatus, Fault, NoResponse
from ..fake.provider import response_to
from ..fake.replies import Reply, with_own_id
from ..fake.server import ReceivedRequest
from ..layout import Layout, split_at
from .caller import Caller
from .differences import printable

_INDENT = "    "
_SCRIPT_NAMES = ["Raw", "Reply", *(fault.__name__ for fault in get_args(Fault))]
# Long enough for a program to start and read, so that the pipe does not join two chunks.
_SECONDS_BETWEEN_CHUNKS = 1
_PRINTF_ESCAPES = {b"\n": rb"\n", b"\r": rb"\r", b"\\": rb"\\", b"%": b"%%"}


def parser_repro(caller: Caller, dialect: str, chunks: Sequence[bytes]) -> str:
    """Python that gives a parser these chunks, and prints its result."""
    imports, call = _calling(caller, "parse", "Chunks(chunks)")
    lines = [*imports, "from tokenwire.testing import Chunks", ""]
    return "\n".join([*lines, f"chunks = {spell_chunks(dialect, chunks)}", call])


def agent_repro(
    caller: Caller, dialect: str, script: Sequence[str], request: int | None, raises: bool
) -> str:
    """Python that runs an agent on these entries, and prints its result and perhaps one request."""
    imports, call = _calling(caller, "run", "fake")
    if request is not None:
        posts = '[sent for sent in fake.requests if sent.method == "POST"]'
        show = f"print({posts}[{request}].body.decode())"
        if raises:
            call = "\n".join(["try:", _indented(call), "finally:", _indented(show)])
        else:
            call += f"\n{show}"
    entries = "\n".join(f"{entry}," for entry in script)
    if "assistant(" in entries:
        imports.append("from tokenwire import ToolCall, assistant")
    names = {"FakeProvider", *(name for name in _SCRIPT_NAMES if f"{name}(" in entries)}
    return "\n".join(
        [
            *imports,
            f"from tokenwire.testing import {', '.join(sorted(names))}",
            "",
            f"script = [\n{_indented(entries)}\n]",
            f"with FakeProvider({dialect!r}, script) as fake:",
            _indented(call),
        ]
    )


def command_repro(command: Sequence[str], chunks: Sequence[bytes]) -> str:
    """POSIX shell that pipes these chunks to a command."""
    prints = [f"printf {shlex.quote(_printf_format(chunk))}" for chunk in chunks or [b""]]
    feed = f"\n  sleep {_SECONDS_BETWEEN_CHUNKS}\n  ".join(prints)
    if len(prints) > 1:
        feed = f"{{\n  {feed}\n}}"
    return f"{feed} | {printable(shlex.join(command))}"


def _printf_format(chunk: bytes) -> str:
    def escape(found: re.Match[bytes]) -> bytes:
        return _PRINTF_ESCAPES.get(found[0], b"\\%03o" % ord(found[0]))

    # A dash at the start would be read as an option.
    return re.sub(rb"[^ -~]|[\\%]|\A-", escape, chunk).decode()


def spell_chunks(dialect: str, chunks: Sequence[bytes]) -> str:
    """A list of chunks as Python, with a line for each frame."""
    edges = Layout(dialect, b"".join(chunks)).edges
    lines = []
    start = 0
    for chunk in chunks:
        frames = split_at(chunk, (edge - start for edge in edges if edge > start))
        lines.append("\n".join(map(repr, frames)) + ",")
        start += len(chunk)
    return "\n".join(["[", *map(_indented, lines), "]"]) if lines else "[]"


def spell_reply(dialect: str, request: ReceivedRequest, reply: Reply, place: int) -> str:
    """A script entry as Python: as a person would write it if it is plain, and else as bytes."""
    fault = _spell_fault(reply.fault) if reply.fault else None
    if fault and isinstance(reply.fault, ErrorStatus | NoResponse):
        return fault
    unharmed = attrs.evolve(reply, fault=None)
    source = _spell_plain(unharmed)
    if source is None:
        response = response_to(dialect, request, with_own_id(dialect, unharmed, place))
        chunks = spell_chunks(dialect, [response.body])
        source = f"Raw({chunks}, status={response.status}, ending={response.ending!r})"
    return f"Reply({source}, {fault})" if fault else source


def _spell_plain(reply: Reply) -> str | None:
    """A reply of only text and calls as Python, or `None` if it has more than that."""
    if not isinstance(reply.message, Message):
        return None
    blocks: list[Text | ToolCall] = []
    sources = []
    for block in reply.message.blocks:
        if isinstance(block, Text):
            blocks.append(Text(block.text))
            sources.append(repr(block.text))
        elif isinstance(block, ToolCall):
            blocks.append(ToolCall(block.id, block.name, block.arguments))
            sources.append(f"ToolCall({block.id!r}, {block.name!r}, {block.arguments!r})")
    if reply != Reply(Message(blocks=tuple(blocks))):
        return None
    if len(blocks) == 1 and isinstance(blocks[0], Text):
        return sources[0]
    return f"assistant({', '.join(sources)})"


def _spell_fault(fault: Fault) -> str:
    settings = []
    for name, value in attrs.asdict(fault).items():
        # The repr of an error's kind is not Python, but its string will do.
        settings.append(f"{name}={str(value) if isinstance(value, str) else value!r}")
    return f"{type(fault).__name__}({', '.join(settings)})"


def _calling(caller: Caller, role: str, argument: str) -> tuple[list[str], str]:
    """The lines that bring in the user's function, and those that print its result."""
    name, module = caller.name, getattr(caller.function, "__module__", None)
    is_its_name = getattr(sys.modules.get(module or ""), name, None) is caller.function
    if is_its_name and module != "__main__":
        imports = [f"from {module} import {name}"]
    else:
        name = name if is_its_name else role
        imports = [f"# `{name}` is the function that was checked."]
    call = f"{name}({argument})"
    if issubclass(caller.returns, AsyncIterator):
        collect = f"async def collect():\n{_INDENT}return [item async for item in {call}]"
        return [*imports, "import asyncio"], f"{collect}\nprint(repr(asyncio.run(collect())))"
    if issubclass(caller.returns, Awaitable):
        return [*imports, "import asyncio"], f"print(repr(asyncio.run({call})))"
    if issubclass(caller.returns, Iterator):
        call = f"list({call})"
    return imports, f"print(repr({call}))"


def _indented(text: str) -> str:
    return textwrap.indent(text, _INDENT)
