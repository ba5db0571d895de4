"""Helpers for reading a request body that nobody has checked."""

from typing import Any, Self

import msgspec

from ...assembly.drafts import CallDraft
from ...json.codec import TooDeep, dumps
from ...json.repair import mend_surrogates
from ...model.blocks import Block, CacheLife, JSONObject
from ...model.errors import RequestError
from ...model.limits import DEFAULT_LIMITS
from ...model.message import Origin
from ...model.request import EFFORTS, JSONOutput, Thinking, Tool, VendorTool

_REQUIRED: Any = object()


class Fields:
    """A JSON object whose fields are taken one by one, so that what is left can be kept."""

    def __init__(self, data: object, place: str) -> None:
        if not isinstance(data, dict):
            raise RequestError(f"{place} must be an object")
        self.place = place
        self.original: JSONObject = data
        self._left = {key: value for key, value in data.items() if value is not None}

    def take(self, key: str, kind: Any, default: Any = None) -> Any:
        """A field's value, checked against a type that msgspec knows."""
        if key not in self._left:
            if default is _REQUIRED:
                raise RequestError(f"{self.place} lacks {key!r}")
            return default
        value = self._left.pop(key)
        if type(value) is kind:
            return value
        try:
            return msgspec.convert(value, kind)
        except (msgspec.ValidationError, UnicodeEncodeError) as error:
            raise RequestError(f"{self.place}.{key} is wrong: {error}") from None

    def need(self, key: str, kind: Any) -> Any:
        """As `take`, but raises `RequestError` if the field is missing."""
        return self.take(key, kind, _REQUIRED)

    def peek(self, key: str) -> Any:
        """A field's value or `None`, unchecked, and without taking it."""
        return self._left.get(key)

    def discard(self, *keys: str) -> None:
        """Take fields that mean nothing to anyone, whatever they hold."""
        for key in keys:
            self._left.pop(key, None)

    def inner(self, key: str) -> Self:
        """The object under `key`, which is empty if there is none."""
        return type(self)(self._left.pop(key, {}), f"{self.place}.{key}")

    def each(self, key: str, *, required: bool = False) -> list[Self]:
        """The objects in the list under `key`."""
        items = enumerate(self.take(key, list, _REQUIRED if required else []))
        return [type(self)(item, f"{self.place}.{key}[{position}]") for position, item in items]

    def content(self, key: str = "content") -> list[Self]:
        """The parts under `key`, where a string stands for one text part."""
        if isinstance(self.peek(key), str):
            return [type(self)({"type": "text", "text": self.take(key, str)}, self.place)]
        return self.each(key)

    def cache(self) -> CacheLife | None:
        """How long the object's cache marker lasts, if it has one."""
        if self.peek("cache_control") is None:
            return None
        return "long" if self.inner("cache_control").peek("ttl") == "1h" else "short"

    def keep(self, key: str, value: Any) -> None:
        """Put back what is left of a field, if anything is."""
        if value:
            self._left[key] = value

    def rest(self) -> JSONObject | None:
        """The fields that nobody took, or `None` if there are none."""
        return self._left or None


def take_effort(fields: Fields, key: str) -> Thinking | None:
    """An effort, or "off" for "none". A word that we do not know stays among the fields."""
    if fields.peek(key) not in ("none", *EFFORTS):
        return None
    effort: Thinking = fields.take(key, str).replace("none", "off")
    return effort


def take_positive(fields: Fields, key: str) -> int | None:
    """A limit. Some servers take 0 or -1 for none, which stays, as it means nothing to others."""
    value = fields.peek(key)
    return fields.take(key, int) if type(value) is int and value > 0 else None


def schema_output(details: Fields) -> JSONOutput:
    """An output schema in OpenAI's shape."""
    return JSONOutput(
        details.take("schema", dict, {}),
        name=details.take("name", str, "output"),
        description=details.take("description", str),
        strict=details.take("strict", bool),
    )


def chat_tool(tool: Fields, origin: Origin) -> Tool | VendorTool:
    """A tool's definition in Chat's shape."""
    if tool.take("type", str, "function") != "function":
        return VendorTool(origin.dialect, tool.original)
    function = tool.inner("function")
    return Tool(
        function.need("name", str),
        function.take("description", str, ""),
        function.take("parameters", dict, {"type": "object", "properties": {}}),
        strict=function.take("strict", bool),
        cache=tool.cache(),
        origin=origin,
        extra=function.rest(),
    )


def call_from_text(
    id: str,
    name: str,
    holder: Fields,
    *,
    signature: str | None = None,
    extra: JSONObject | None = None,
) -> Block:
    """A call whose "arguments" are JSON text. It is whole or broken by the rules of a response."""
    call = CallDraft(0, 0)
    call.id, call.name, call.signature, call.extra = id, name, signature, extra
    arguments = holder.peek("arguments")
    if not isinstance(arguments, str):
        arguments = dumps(holder.take("arguments", dict, {})).decode()
    call.pieces.append(mend_surrogates(arguments))
    try:
        return call.block(False, DEFAULT_LIMITS.max_depth, lambda code: None)
    except TooDeep as fault:
        raise RequestError(f"{holder.place}.arguments is wrong: {fault}") from None
