"""The other direction: Python values as JSON data, for a tool's result."""

import dataclasses
import enum
import os
from collections.abc import Callable, Mapping, Sequence, Set, ValuesView
from typing import Any

import attrs
import msgspec

from .markers import is_pydantic_class

_AS_THEY_ARE = frozenset({str, int, float, bool, type(None)})


def plain(value: Any, stand_in: Callable[[Any], str | None]) -> Any:
    """A value as dicts, lists and scalars. Raises `TypeError` for what JSON cannot hold.

    `stand_in` sees every other object first, and may give text to put in its place.
    """
    if type(value) in _AS_THEY_ARE:
        return value
    if type(value) not in (dict, list):
        text = stand_in(value)
        if text is not None:
            return text
        value = _opened(value)
    if isinstance(value, dict):
        return {plain(key, stand_in): plain(item, stand_in) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item, stand_in) for item in value]
    return value if isinstance(value, str | int | float) else plain(value, stand_in)


def _opened(value: Any) -> Any:
    """One step towards JSON: a container as a dict or a list, with its contents as they are."""
    cls = type(value)
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, str | int | float):
        return value
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if is_pydantic_class(cls):
        return _dumped_by_pydantic(value)
    if isinstance(value, msgspec.Struct):
        return _struct_fields(value)
    if dataclasses.is_dataclass(cls):
        return _attributes(value, [field.name for field in dataclasses.fields(cls)])
    if attrs.has(cls):
        names = [field.name for field in attrs.fields(cls)]
        return _attributes(value, [name for name in names if not name.startswith("_")])
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Sequence | Set | ValuesView):
        return list(value)
    return msgspec.to_builtins(value)


def _attributes(value: Any, names: list[str]) -> dict[str, Any]:
    found = {name: getattr(value, name, msgspec.UNSET) for name in names}
    return {name: item for name, item in found.items() if item is not msgspec.UNSET}


def _struct_fields(value: msgspec.Struct) -> dict[str, Any] | list[Any]:
    """A Struct's outer layer, as msgspec would write it."""
    config = value.__struct_config__
    names = value.__struct_fields__
    fields: dict[str, Any] = {config.tag_field: config.tag} if config.tag_field else {}
    if config.array_like:
        return [*fields.values(), *msgspec.structs.astuple(value)]
    keys = dict(zip(names, value.__struct_encode_fields__, strict=True))
    # The defaults are those of the last fields.
    defaults = dict(zip(reversed(names), reversed(value.__struct_defaults__), strict=False))
    for name, item in _attributes(value, list(names)).items():
        if not (config.omit_defaults and name in defaults and _is_default(item, defaults[name])):
            fields[keys[name]] = item
    return fields


def _is_default(item: Any, default: Any) -> bool:
    """By msgspec's rule: the very same object, or an empty list, set or dict from a factory."""
    if type(item) in (list, set, dict) and not item:
        return getattr(default, "factory", None) is type(item)
    return item is default


def _dumped_by_pydantic(value: Any) -> Any:
    import pydantic  # the user has, or there would be no such value

    adapter = pydantic.TypeAdapter(type(value))
    try:
        return adapter.dump_python(value, mode="json")
    except ValueError:  # it holds binary data, or a class that pydantic does not know
        return adapter.dump_python(value)
