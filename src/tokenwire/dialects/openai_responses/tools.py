"""Responses tools to plain functions, which every vendor takes, and back again.

A custom tool takes free text. It becomes a function of one string, "input", and keeps its own
definition in `extra[CUSTOM_CALL]`. A `namespace` holds other tools. Each becomes a function named
"namespace__tool", with both names in `extra["namespace"]`.
"""

from collections.abc import Iterable

from ...json.codec import present
from ...model.blocks import CUSTOM_CALL, JSONObject
from ...model.message import Origin
from ...model.request import Tool, VendorTool
from ..requests.leftovers import text_in
from ..requests.parsing import Fields

NAMESPACE = "namespace"
ADDED = "additional_tools"
"""The type of an input item that holds tools, and a mark in the `extra` of each of them."""


def joined_name(namespace: str | None, name: str) -> str:
    """The one name that stands for a tool in a namespace."""
    return f"{namespace}__{name}" if namespace else name


def split_name(name: str, extra: JSONObject | None) -> tuple[str | None, str]:
    """The namespace and bare name of a tool or a call."""
    namespace = (extra or {}).get(NAMESPACE)
    if isinstance(namespace, dict):
        return text_in(namespace, "name") or None, text_in(namespace, "tool") or name
    return text_in(extra, NAMESPACE) or None, name  # a decoded call has its bare name already


def parse_tools(entries: Iterable[Fields], origin: Origin) -> list[Tool | VendorTool]:
    """The tools of a request, with none inside another."""
    tools: list[Tool | VendorTool] = []
    for entry in entries:
        kind = entry.take("type", str, "function")
        if kind == NAMESPACE:
            members = entry.each("tools")
            namespace = {"name": entry.need("name", str), **(entry.rest() or {})}
            tools += [_function(member, origin, namespace) for member in members]
        elif kind in ("function", "custom"):
            tools.append(_function(entry, origin, None))
        else:
            tools.append(VendorTool(origin.dialect, entry.original))
    return tools


def _function(tool: Fields, origin: Origin, namespace: JSONObject | None) -> Tool:
    """A function, or a custom tool in the form of one, under its namespace if it has one."""
    name, description = tool.need("name", str), tool.take("description", str, "")
    strict = tool.take("strict", bool) or None  # some vendors refuse the field, even when false
    if tool.original.get("type") == "custom":
        parameters = _free_text_schema(tool.inner("format"))
        extra = {CUSTOM_CALL: tool.original}
    else:
        parameters = tool.take("parameters", dict, {"type": "object", "properties": {}})
        # These keys of `extra` are ours to set.
        tool.discard("type", ADDED, NAMESPACE, CUSTOM_CALL)
        extra = tool.rest() or {}
    if namespace:
        extra[NAMESPACE] = namespace | {"tool": name}
        name = joined_name(namespace["name"], name)
    return Tool(name, description, parameters, strict=strict, origin=origin, extra=extra or None)


def _free_text_schema(form: Fields) -> JSONObject:
    """Parameters that show a custom tool to other vendors as a function of one string."""
    words = "The tool's whole input, as plain text."
    grammar = form.take("definition", str)
    if grammar:
        words += f" It must match this {form.take('syntax', str, 'formal')} grammar:\n{grammar}"
    return {
        "type": "object",
        "properties": {"input": {"type": "string", "description": words}},
        "required": ["input"],
        "additionalProperties": False,
    }


def tools_json(tools: Iterable[Tool | VendorTool]) -> list[JSONObject]:
    """The "tools" of a request, with those of each namespace together again."""
    sent: list[JSONObject] = []
    members: dict[str, list[JSONObject]] = {}
    for tool in tools:
        if isinstance(tool, VendorTool):
            sent.append(tool.data)
            continue
        extra = dict(tool.extra or {})
        namespace, name = split_name(tool.name, extra)
        about = extra.pop(NAMESPACE, None)
        extra.pop(ADDED, None)
        definition = _definition(tool, name, extra)
        if namespace is None:
            sent.append(definition)
            continue
        if namespace not in members:
            members[namespace] = []
            fields = dict(about) if isinstance(about, dict) else {}
            fields.pop("tool", None)
            sent.append(
                fields | {"type": NAMESPACE, "name": namespace, "tools": members[namespace]}
            )
        members[namespace].append(definition)
    return sent


def _definition(tool: Tool, name: str, extra: JSONObject) -> JSONObject:
    original = extra.pop(CUSTOM_CALL, None)
    if isinstance(original, dict):
        return original | {"name": name}
    named = present(type="function", name=name, description=tool.description or None)
    # Left unsaid, `strict` is true, and the schema is then rewritten or refused.
    return {**named, "parameters": tool.parameters, "strict": bool(tool.strict), **extra}
