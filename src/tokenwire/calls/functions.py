"""Python functions as tools."""

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

import attrs
import msgspec

from ..model.blocks import JSONObject
from ..model.errors import RequestError
from ..model.request import Tool

Function: TypeAlias = Callable[..., Any]
Functions: TypeAlias = Iterable[Function] | Mapping[str, Function]


@attrs.frozen
class BoundTool:
    function: Function
    definition: Tool
    shape: type[msgspec.Struct] | None = None
    """The parameters, if the definition was made from them."""

    def keywords(self, arguments: JSONObject) -> JSONObject:
        """Arguments for the function. They are copies, so that it cannot alter the history."""
        if self.shape is None:
            copied: JSONObject = msgspec.to_builtins(arguments)
            return copied
        parsed = msgspec.convert(msgspec.to_builtins(arguments), self.shape)
        return {name: getattr(parsed, name) for name in arguments}


def bind_tools(functions: Functions, declared: Iterable[Tool]) -> dict[str, BoundTool]:
    """Pair functions with the request's tools by name, and describe others by their signature."""
    definitions = {tool.name: tool for tool in declared}
    if isinstance(functions, Mapping):
        named = list(functions.items())
    else:
        named = [(getattr(function, "__name__", ""), function) for function in functions]
    bound: dict[str, BoundTool] = {}
    for name, function in named:
        if not callable(function) or not name or name == "<lambda>" or name in bound:
            raise RequestError("each tool must be a function with its own name, or be in a dict")
        found = definitions.get(name)
        bound[name] = BoundTool(function, found) if found else _describe(name, function)
    return bound


def _describe(name: str, function: Function) -> BoundTool:
    # What a partial has fixed, often a credential, is not the model's to see or to change.
    inner, fixed = function, set[str]()
    while isinstance(inner, functools.partial):
        fixed.update(inner.keywords)
        inner = inner.func
    try:
        parameters = inspect.signature(function, eval_str=True).parameters.values()
        fields = [
            _field(parameter)
            for parameter in parameters
            if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
            and parameter.name not in fixed
        ]
        shape = msgspec.defstruct("Arguments", fields, kw_only=True, forbid_unknown_fields=True)
        (reference,), definitions = msgspec.json.schema_components([shape])
    except (TypeError, NameError, AttributeError, ValueError) as error:
        raise RequestError(
            f"cannot describe {name} by its signature ({error}): "
            "put a Tool of that name in the request"
        ) from None
    schema = definitions.pop(reference["$ref"].rpartition("/")[2])
    del schema["title"]
    if definitions:
        schema["$defs"] = definitions
    description = inspect.getdoc(inner) if inspect.isroutine(inner) else None
    return BoundTool(function, Tool(name, description or "", schema), shape)


def _field(parameter: inspect.Parameter) -> tuple[str, Any] | tuple[str, Any, Any]:
    if parameter.kind is parameter.POSITIONAL_ONLY:
        raise TypeError(f"{parameter.name} is positional-only")
    hint = Any if parameter.annotation is parameter.empty else parameter.annotation
    if parameter.default is parameter.empty:
        return parameter.name, hint
    # The function applies its own default, which need not be JSON or of the hinted type.
    if type(parameter.default) in (str, int, float, bool):
        return parameter.name, hint, parameter.default
    return parameter.name, hint, msgspec.field(default_factory=object)
