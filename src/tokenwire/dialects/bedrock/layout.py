"""Where blocks may stand in a Converse request, which differs by model."""

from ...json.codec import present
from ...model.blocks import JSONObject
from ..requests.caching import KEY

_RESULTS_SEEN = "(Results received.)"


def with_results_apart(messages: list[JSONObject], allowed: tuple[str, ...]) -> list[JSONObject]:
    """The messages, with results in a turn of their own if they are beside a kind not allowed."""
    fitting = {"toolResult", *allowed}
    apart = []
    for message in messages:
        blocks = message["content"]
        is_mixed = len(blocks) > 1 and "toolResult" in blocks[0] and message["role"] == "user"
        if not is_mixed or not any(map(fitting.isdisjoint, blocks)):
            apart.append(message)
            continue
        results = [block for block in blocks if "toolResult" in block]
        rest = [block for block in blocks if "toolResult" not in block]
        # Bedrock would join two user turns again, so one of the model's goes between them.
        apart.append({"role": "user", "content": results})
        apart.append({"role": "assistant", "content": [{"text": _RESULTS_SEEN}]})
        apart.append({"role": "user", "content": rest})
    return apart


def without_markers(blocks: list[JSONObject]) -> list[JSONObject]:
    """The blocks, for a place or a model that takes no cache point."""
    for block in blocks:
        block.pop(KEY, None)
    return blocks


def with_cache_points(blocks: list[JSONObject], is_claude: bool) -> list[JSONObject]:
    """The blocks, with each marker as a list item of its own, wherever the model takes one.

    Only Claude takes a lifetime, or a point in a turn with results.
    """
    if not is_claude and any("toolResult" in block for block in blocks):
        return without_markers(blocks)
    placed: list[JSONObject] = []
    for block in blocks:
        placed.append(block)
        marker = block.pop(KEY, None)
        if not isinstance(marker, dict):
            continue
        place = len(placed)
        while place and _repels_point(placed[place - 1], is_claude):
            place -= 1
        if place and "cachePoint" not in placed[place - 1]:
            ttl = marker.get("ttl") if is_claude else None
            placed.insert(place, {"cachePoint": present(type="default", ttl=ttl)})
    return placed


def _repels_point(block: JSONObject, is_claude: bool) -> bool:
    """Whether a cache point just after this block is refused."""
    document = block.get("document")
    if isinstance(document, dict):
        return not (is_claude and document.get("format") == "pdf")
    return "video" in block
