"""Conversations as they really go: from any mix of vendors, and with every kind of damage."""

import base64

from hypothesis import strategies as st

from tests.support.building import EVERYWHERE, PNG
from tokenwire import (
    BrokenToolCall,
    Image,
    Message,
    Opaque,
    Origin,
    Reasoning,
    Refusal,
    Resource,
    SystemMessage,
    Text,
    ToolCall,
    tool_result,
    user,
)

TEXTS = st.sampled_from(["word", "two words ", "", " ", "\n\n", "é😀", "half \ud83d", "\udc00\x00"])
IDS = st.sampled_from(
    ["a", "a", "b", "", "abcDEF123", "call_tw1", "functions.f:0", "x" * 41, "y" * 90, "é", "\ud800"]
)
NAMES = st.sampled_from(["weather", "weather", "gone", "odd name!", "n" * 80])
ARGUMENTS = st.dictionaries(st.sampled_from(["city", "\ud800"]), TEXTS | st.none(), max_size=2)
CONTENT = st.lists(
    TEXTS
    | st.just(PNG)
    | st.builds(Resource, st.just("file:///notes.txt"), text=TEXTS | st.none())
    | st.just(Resource("https://example.com/", media_type="text/html")),
    max_size=3,
)

_SERVER_RUN = {
    "anthropic": lambda id: [
        Opaque(
            "server_tool_use",
            {"type": "server_tool_use", "id": id, "name": "web_search", "input": {}},
        ),
        Opaque(
            "web_search_tool_result",
            {"type": "web_search_tool_result", "tool_use_id": id, "content": []},
        ),
    ],
    "bedrock": lambda id: [
        Opaque("toolUse", {"toolUseId": id, "name": "run", "input": {}, "type": "server_tool_use"}),
        Opaque("toolResult", {"toolUseId": id, "content": [{"text": "4"}]}),
    ],
    "gemini": lambda id: [
        Opaque("executableCode", {"executableCode": {"language": "PYTHON", "code": "2 + 2"}})
    ],
    "openai-responses": lambda id: [
        Opaque(
            "file_search_call",
            {"type": "file_search_call", "id": id, "queries": [], "status": "completed"},
        )
    ],
    "openai-chat": lambda id: [Opaque("executed_tool", {"type": "search", "id": id})],
    "gemini-interactions": lambda id: [
        Opaque("google_search_call", {"type": "google_search_call", "id": id, "arguments": {}}),
        Opaque(
            "google_search_result", {"type": "google_search_result", "call_id": id, "result": []}
        ),
    ],
    "ollama": lambda id: [],
    "cohere": lambda id: [Opaque("citation", {"type": "PLAN", "text": id})],
}


def signature_of(place):
    """Base64, as Google's types demand."""
    return base64.b64encode(f"signed by {place!r}".ljust(48).encode()).decode()


@st.composite
def _replies(draw, position):
    place = draw(st.sampled_from(EVERYWHERE))
    # OpenAI's own Chat has no signatures, and so no types for them.
    signs = (place.vendor, place.dialect) != ("openai", "openai-chat")
    signatures = st.sampled_from([signature_of(place) if signs else None, None])
    blocks = []
    kinds = "text text thought redacted call call broken refusal image server".split()
    for index, kind in enumerate(draw(st.lists(st.sampled_from(kinds), max_size=5))):
        id = f"fc_{position}_{index}"
        fields = {"extra": {"id": id}} if place.dialect == "openai-responses" else {}
        signed = fields | {"signature": draw(signatures)}
        if kind == "text":
            blocks.append(Text(draw(TEXTS), **signed))
        elif kind == "thought":
            blocks.append(Reasoning(draw(TEXTS), **signed))
        elif kind == "redacted" and signs:
            blocks.append(Reasoning("", signature_of(place), redacted=True, **fields))
        elif kind == "call":
            blocks.append(ToolCall(draw(IDS), draw(NAMES), draw(ARGUMENTS), **signed))
        elif kind == "broken":
            name = draw(NAMES | st.just(""))
            blocks.append(BrokenToolCall(draw(IDS), name, '{"city": "Os', "cut", **signed))
        elif kind == "refusal":
            blocks.append(Refusal(draw(TEXTS), **fields))
        elif kind == "image":
            blocks.append(Image(data=PNG.data, media_type="image/png", signature=draw(signatures)))
        elif kind == "server":
            halves = draw(st.sampled_from([slice(2), slice(2), slice(1), slice(1, 2)]))
            blocks += _SERVER_RUN[place.dialect](id)[halves]
    complete = draw(st.sampled_from([True, True, False]))
    return Message(
        blocks=tuple(blocks), origin=Origin(place.dialect, place.vendor), complete=complete
    )


@st.composite
def conversations(draw):
    """Each has at least one turn with something in it, and does not end on the assistant's."""

    def result(id):
        return tool_result(id, [*draw(CONTENT), Text("")], is_error=draw(st.booleans()))

    turns = []
    kinds = st.sampled_from(["reply", "reply", "reply", "user", "user", "system", "stray"])
    for position, kind in enumerate(draw(st.lists(kinds, min_size=1, max_size=7))):
        if kind == "user":
            turns.append(user(*draw(CONTENT)))
        elif kind == "system":
            turns.append(SystemMessage((Text(draw(TEXTS)),)))
        elif kind == "stray":
            turns.append(result(draw(IDS)))
        else:
            turns.append(reply := draw(_replies(position)))
            calls = draw(st.permutations([*reply.tool_calls, *reply.broken_tool_calls]))
            turns += [result(call.id) for call in calls if draw(st.integers(0, 3)) < 3]
    turns.insert(draw(st.integers(0, len(turns))), user("Hello"))
    return [*turns, user(*draw(CONTENT))] if isinstance(turns[-1], Message) else turns
