"""What a tool's JSON Schema says of a value's type, where `42` and `"42"` are written alike."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from ..model.blocks import JSONObject

STRING = frozenset({"string"})
NOT_STRING = frozenset({"object", "array", "number", "integer", "boolean", "null"})
ANY_TYPE = STRING | NOT_STRING

_TYPE_NAMES: dict[type, str] = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    dict: "object",
    list: "array",
    type(None): "null",
}


class Place(NamedTuple):
    """A place in a tool's arguments, with each schema that a value there may follow."""

    root: JSONObject
    schemas: list[Any]

    def member(self, key: str) -> "Place":
        """The place of an object's member."""
        named = [_get(form.get("properties"), key) for form in self._forms()]
        others = [form.get("additionalProperties") for form in self._forms()]
        for form in self._forms():
            patterns = form.get("patternProperties")
            if isinstance(patterns, dict):
                others += patterns.values()  # any that might match, since they are not Python's
        return Place(self.root, named if any(named) else others)

    def item(self, position: int) -> "Place":
        """The place of an array's item."""
        own = [_list(form.get("prefixItems"))[position : position + 1] for form in self._forms()]
        fixed = [schema for schemas in own for schema in schemas]
        return Place(self.root, fixed or [form.get("items") for form in self._forms()])

    def types(self) -> frozenset[str]:
        """The types that a value may have. If the schema does not say, all of them."""
        found: list[Any] = []
        for form in self._forms():
            stated = form.get("type")
            found += stated if isinstance(stated, list) else [stated]
            values = [form["const"]] if "const" in form else _list(form.get("enum"))
            found += [_TYPE_NAMES.get(type(value)) for value in values]
            if "properties" in form:
                found.append("object")
            if "items" in form:
                found.append("array")
            if form.get("nullable") is True:
                found.append("null")
        return ANY_TYPE.intersection(name for name in found if isinstance(name, str)) or ANY_TYPE

    def _forms(self) -> Iterator[JSONObject]:
        """The schemas, and all that they refer to or offer as alternatives."""
        waiting, seen = list(self.schemas), set()
        while waiting:
            form = waiting.pop()
            if isinstance(form, dict) and id(form) not in seen:
                seen.add(id(form))
                yield form
                waiting.append(self._referred(form.get("$ref")))
                for key in ("anyOf", "oneOf", "allOf"):
                    waiting += _list(form.get(key))

    def _referred(self, reference: object) -> Any:
        if not (isinstance(reference, str) and reference.startswith("#")):
            return None
        found = self.root
        for step in reference.split("/")[1:]:
            found = _get(found, step.replace("~1", "/").replace("~0", "~"))
        return found


def _get(value: Any, key: str) -> Any:
    return value.get(key) if isinstance(value, dict) else None


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
