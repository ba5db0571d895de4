"""Prompt-cache markers, in Anthropic's spelling, which Bedrock and OpenRouter follow."""

from collections.abc import Callable
from typing import Any

from ...model.blocks import Block, CacheLife, JSONObject, Reasoning
from ...model.errors import RequestError
from .builder import Builder
from .steps import AssistantStep

KEY = "cache_control"
MAX_MARKERS = 4


def marked(block: JSONObject, life: CacheLife | None) -> JSONObject:
    """The block, with a marker if one is asked for."""
    if life is not None:
        block[KEY] = {"type": "ephemeral", "ttl": "1h"} if life == "long" else {"type": "ephemeral"}
    return block


def marked_blocks(
    step: AssistantStep, spell: Callable[[Block], JSONObject | None]
) -> list[JSONObject]:
    """An assistant's blocks as the dialect spells them. Thinking may not have a marker."""
    blocks = []
    for block in step.blocks:
        spelt = spell(block)
        if spelt:
            wants_marker = block.cache and not isinstance(block, Reasoning)
            blocks.append(marked(spelt, block.cache) if wants_marker else spelt)
    return blocks


def adds_markers(builder: Builder) -> bool:
    """Whether the request asks for markers, or came with one at its top that cannot stay there."""
    request = builder.request
    at_top = bool(request.extra and request.extra.get(KEY))
    return request.cache != "none" or (at_top and not builder.takes_field(KEY))


def add_markers(
    builder: Builder, tools: list[JSONObject], system: list[JSONObject], messages: list[JSONObject]
) -> bool:
    """Mark the last user turn, then the system text, then the tools, while markers are left.

    Returns whether the request now has any.
    """
    outer = tools + system
    for message in messages:
        content = message.get("content")
        if isinstance(content, list):
            outer += content
    blocks = _with_inner(outer)
    # A marker at the top of the body stands for one on the last block.
    request = builder.request
    parsed = request.extra or {}
    top = {**(parsed if builder.takes_field(KEY) else {}), **(request.extra_body or {})}
    at_top = bool(top.get(KEY))
    blocks.append(top)
    taken = [place for place, block in enumerate(blocks) if block.get(KEY)]
    left = MAX_MARKERS - len(taken)
    if left < 0:
        raise RequestError(
            f"the request has {MAX_MARKERS - left} cache markers; {MAX_MARKERS} is the most"
        )
    if not adds_markers(builder):
        return bool(taken)
    wanted = request.cache
    if wanted == "none":  # only a parsed request's top marker is to be placed
        wanted = "long" if _is_long(parsed) else "short"
        system, tools = [], []
    from_user = (m["content"] for m in reversed(messages) if m["role"] in ("user", "tool"))
    last_user: object = next(from_user, [])
    # A tool whose loading is deferred is not part of the prefix.
    loaded = [tool for tool in tools if not tool.get("defer_loading")]
    for group in ([] if at_top else last_user, system, loaded):
        if left and isinstance(group, list) and group and not group[-1].get(KEY):
            place = next(i for i in reversed(range(len(blocks))) if blocks[i] is group[-1])
            life = wanted
            # Long-lived markers must all come before short-lived ones.
            for other in taken:
                if _is_long(blocks[other]) == (other > place):
                    life = "long" if other > place else "short"
            marked(group[-1], life)
            left -= 1
    return left < MAX_MARKERS


def _is_long(block: JSONObject) -> bool:
    return isinstance(block[KEY], dict) and block[KEY].get("ttl") == "1h"


def _with_inner(blocks: list[Any]) -> list[JSONObject]:
    """The blocks, each after any that it holds."""
    found = []
    for block in blocks:
        if isinstance(block, dict):
            if "content" in block and isinstance(block["content"], list):
                found += _with_inner(block["content"])
            found.append(block)
    return found
