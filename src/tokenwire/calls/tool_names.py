"""Tools whose names a vendor refuses, such as MCP's `fs.read`, go under names that it takes."""

import collections
import re
import zlib
from collections.abc import Mapping
from typing import Any

import attrs

from ..model.blocks import BrokenToolCall, ToolCall
from ..model.message import Message
from ..model.request import ForceTool, Request, Tool, Turn

_NAMED = (Tool, ForceTool, ToolCall, BrokenToolCall)
_LONGEST = 64
"""What every vendor takes."""


def with_accepted_names(request: Request, pattern: str) -> tuple[Request, dict[str, str]]:
    """The request with its tools renamed to match `pattern`, and the real name for each new one."""
    names = {tool.name for tool in request.tools if isinstance(tool, Tool)}
    is_accepted = re.compile(pattern).fullmatch
    refused = [name for name in names if name and not is_accepted(name)]
    if not refused:
        return request, {}
    uses = collections.Counter([*names, *map(_respelled, refused)])
    aliases = {}
    for name in refused:
        alias = _respelled(name)
        if uses[alias] > 1 or len(alias) > _LONGEST:
            # A checksum is the same on every turn, so the prompt can still be cached.
            checksum = f"_{zlib.crc32(name.encode(errors='replace')):08x}"
            alias = alias[: _LONGEST - len(checksum)] + checksum
        aliases[name] = alias
    return _renamed(request, aliases), {alias: name for name, alias in aliases.items()}


def _respelled(name: str) -> str:
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    return plain if plain[0].isalpha() or plain[0] == "_" else f"_{plain}"


def _renamed(request: Request, aliases: Mapping[str, str]) -> Request:
    def rename(named: Any) -> Any:
        if isinstance(named, _NAMED) and named.name in aliases:
            return attrs.evolve(named, name=aliases[named.name])
        return named

    def rename_calls(turn: Turn) -> Turn:
        if isinstance(turn, Message):
            return attrs.evolve(turn, blocks=tuple(map(rename, turn.blocks)))
        return turn

    return attrs.evolve(
        request,
        tools=map(rename, request.tools),
        tool_choice=rename(request.tool_choice),
        messages=map(rename_calls, request.messages),
    )
