"""Messages, conversations, requests and events to and from plain JSON data.

An object becomes a dict of its fields, less those at their default, with its class under "@".
The outermost one also has the format's "version".
"""

import functools
import json
import types
import typing
from collections.abc import Sequence
from typing import Any, TypeAlias, TypeVar, get_args, get_origin, overload

import attrs
import msgspec

from . import errors
from .blocks import Block, JSONObject, Resource
from .call_events import Failover, RunEvent
from .changes import Change, Opened
from .errors import ErrorKind, FormatError, StreamError
from .http import without_credentials, without_secret_headers
from .logprobs import PackedLogprobs
from .message import Message, Origin
from .request import ForceTool, JSONOutput, Request, Tool, Turn, VendorTool

FORMAT_VERSION = 1
T = TypeVar("T")

Storable: TypeAlias = RunEvent | Turn | Block | Request | Sequence[Turn] | Sequence[RunEvent]

_CLASSES = {
    cls.__name__: cls
    for cls in (
        *get_args(RunEvent | Turn | Block | Change),
        *(Failover, Resource, Origin, Request, Tool, VendorTool, ForceTool, JSONOutput),
        *(errors.TruncatedError, errors.MalformedError, errors.LimitError, StreamError),
        *(errors.DeadlineError, errors.TransportError, errors.ProviderError),
    )
}
_KINDS = {kind.__name__: kind for kind in (dict, list, str)}
_MAY_HOLD_CREDENTIALS = {Request: {"extra", "extra_body"}, VendorTool: {"data"}}
_ERROR_FIELDS = {"partial": Message, "raw": bytes, "kind": ErrorKind}


def to_json(value: Storable) -> JSONObject:
    """Return plain data for `json.dump`, with the version of its format.

    Signatures and each message's origin are saved, so a stored conversation can be continued.
    A request is saved without its credentials.

    Args:
        value: A message, block, turn, request or event, or a list of turns or of events.

    Example:
        >>> from tokenwire import TextDelta, from_json, to_json
        >>> to_json(TextDelta(0, "Hi"))
        {'version': 1, '@': 'TextDelta', 'index': 0, 'text': 'Hi'}
        >>> from_json(_)
        TextDelta(index=0, text='Hi', choice=0)
    """
    if isinstance(value, Sequence):
        return {"version": FORMAT_VERSION, "@": "list", "items": [_dump(item) for item in value]}
    return {"version": FORMAT_VERSION, **_dump(value)}


@overload
def from_json(data: JSONObject | str | bytes) -> Any: ...
@overload
def from_json(data: JSONObject | str | bytes, expected: type[T]) -> T: ...
def from_json(data: JSONObject | str | bytes, expected: Any = object) -> Any:
    """Return the object that `to_json` was given.

    Args:
        data: The result of `to_json`, or that as JSON text.
        expected: The class that the object must have.

    Raises:
        FormatError: The data is damaged, needs a newer tokenwire, or holds another class.
    """
    try:
        fields = dict(json.loads(data) if isinstance(data, str | bytes) else data)
    except (ValueError, TypeError, RecursionError) as error:
        raise FormatError(f"this is not a stored tokenwire object: {error}") from None
    version = fields.pop("version", None)
    if version is None:
        raise FormatError("this is not a stored tokenwire object: it has no version")
    if version != FORMAT_VERSION:
        raise FormatError(f"format version {version!r} needs a newer tokenwire")
    try:
        is_list = fields.get("@") == "list"
        value = [_load(item) for item in fields["items"]] if is_list else _load(fields)
    except (ValueError, TypeError, KeyError, RecursionError, errors.RequestError) as error:
        raise FormatError(f"the stored object is damaged: {error}") from None
    if not isinstance(value, expected):
        raise FormatError(f"expected a {expected.__name__}, found a {type(value).__name__}")
    return value


def _dump(value: Any) -> Any:
    kind = type(value)
    if isinstance(value, StreamError):
        kind = next(cls for cls in kind.__mro__ if cls in _CLASSES.values())
        fields = {"message": str(value), **{name: getattr(value, name) for name in vars(kind(""))}}
    elif attrs.has(kind):
        fields = {
            field.name: getattr(value, field.name)
            for field in attrs.fields(kind)
            if getattr(value, field.name) != field.default
        }
        if kind is Opened:
            fields["kind"] = value.kind.__name__
        if fields.get("extra_headers"):
            fields["extra_headers"] = without_secret_headers(fields["extra_headers"])
        for name in fields.keys() & _MAY_HOLD_CREDENTIALS.get(kind, ()):
            fields[name] = without_credentials(fields[name])
        for name, item in fields.items():
            # Left as a list, `Message(blocks=[...])` would be saved without its blocks' classes.
            if type(item) is list and _is_declared_a_tuple(kind, name):
                fields[name] = tuple(item)
    elif kind in (tuple, PackedLogprobs):
        return [_dump(item) for item in value]
    else:
        return msgspec.to_builtins(value)
    return {"@": kind.__name__, **{name: _dump(item) for name, item in fields.items()}}


def _is_declared_a_tuple(cls: type, field: str) -> bool:
    return cls in _CLASSES.values() and get_origin(_hints(cls)[field]) is tuple


def _load(data: Any) -> Any:
    fields = dict(data)
    name = fields.pop("@", None)
    if name not in _CLASSES:
        raise ValueError(f"{name!r} is not a kind of object that we store")
    cls: Any = _CLASSES[name]
    if issubclass(cls, StreamError):
        message = fields.pop("message")
        return cls(message, **{k: _field(v, _ERROR_FIELDS.get(k, Any)) for k, v in fields.items()})
    if cls is Opened:
        return Opened(tuple(fields["path"]), _KINDS[fields["kind"]])
    hints = _hints(cls)
    unknown = fields.keys() - hints.keys()
    if unknown:
        raise ValueError(f"{name} has no field {min(unknown)!r}")
    return cls(**{key: _field(value, hints[key]) for key, value in fields.items()})


def _field(value: Any, hint: Any) -> Any:
    """The annotation, not the data, says whether a dict is one of our objects or the user's own."""
    options = _options(hint)
    if isinstance(value, dict) and any(option in _CLASSES.values() for option in options):
        loaded = _load(value)
        classes = tuple(option for option in options if isinstance(option, type))
        if not isinstance(loaded, classes):
            raise ValueError(f"a {type(loaded).__name__} is out of place")
        return loaded
    for option in options:
        if get_origin(option) in (tuple, Sequence) and isinstance(value, list):
            return tuple([_field(item, get_args(option)[0]) for item in value])
    for option in options:
        if option is Any or type(value) is option:
            return value
        try:
            return msgspec.convert(value, option)
        except (msgspec.ValidationError, TypeError):
            continue
    raise ValueError(f"{str(value)[:40]!r} is not a {hint}")


@functools.cache
def _options(hint: Any) -> tuple[Any, ...]:
    return get_args(hint) if get_origin(hint) in (typing.Union, types.UnionType) else (hint,)


@functools.cache
def _hints(cls: Any) -> dict[str, Any]:
    return typing.get_type_hints(cls)
