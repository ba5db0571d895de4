"""Python functions as tools."""

import functools
import inspect
from collections.abc import Iterable, Mapping
from typing import TypeAlias

import attrs
import msgspec

from ..model.blocks import JSONObject
from ..model.errors import RequestError
from ..model.request import Tool
from ..schema.errors import Mismatch, Problem
from ..schema.markers import is_field
from ..schema.records import field_default
from ..schema.shapes import Shape
from .signatures import Function, signature_of, unwrapped, validates_itself, would_get_marker

Functions: TypeAlias = Iterable[Function] | Mapping[str, Function]

_GENERATOR_FLAGS = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR


@attrs.frozen
class BoundTool:
    """A function, and the `Tool` that the model knows it by.

    Attributes:
        function: What to call.
        definition: What the model is shown.
        shape: The parameters, if the definition was made from them.
        fixed: The keywords that a partial has fixed. They are often credentials, and are not the
            model's to see or to change.
    """

    function: Function
    definition: Tool
    shape: Shape | None = None
    fixed: frozenset[str] = frozenset()

    def keywords(self, arguments: JSONObject) -> JSONObject:
        """Arguments for the function. They are copies, so that it cannot alter the history.

        Raises a `msgspec.ValidationError` that says which of them do not fit, and why.
        """
        if self.shape is not None:
            checked: JSONObject = self.shape.check(arguments)
            return checked
        forbidden = self.fixed.intersection(arguments)
        if forbidden:
            raise Mismatch([Problem("is not a known key", (min(forbidden),))])
        return _with_field_defaults(self.function, msgspec.to_builtins(arguments))


def bind_tools(functions: Functions, declared: Iterable[Tool]) -> dict[str, BoundTool]:
    """Pair functions with the request's tools by name, and describe others by their signature.

    Raises `RequestError` for a function that cannot be a tool, or whose hints we cannot honour.
    """
    definitions = {tool.name: tool for tool in declared}
    if isinstance(functions, Mapping):
        named = list(functions.items())
    elif not isinstance(functions, Iterable):
        raise RequestError("tools must be a list of functions, or a dict of them by name")
    else:
        named = [(getattr(function, "__name__", ""), function) for function in functions]
    bound: dict[str, BoundTool] = {}
    for name, function in named:
        if not callable(function) or not name or name == "<lambda>" or name in bound:
            raise RequestError("each tool must be a function with its own name, or be in a dict")
        if _is_generator(function):
            raise RequestError(
                f"{name} is a generator function, so calling it would not run its body: "
                "return the result in place of yielding it"
            )
        fixed = unwrapped(function)[1]
        if name in definitions:
            bound[name] = BoundTool(function, definitions[name], fixed=fixed)
        else:
            bound[name] = _described(name, function, fixed)
    return bound


def _described(name: str, function: Function, fixed: frozenset[str]) -> BoundTool:
    try:
        signature = signature_of(function)
    except (TypeError, NameError, AttributeError, ValueError, SyntaxError) as error:
        raise RequestError(
            f"cannot describe {name} by its signature ({error}): "
            "put a Tool of that name in the request"
        ) from None
    definition = Tool(name, signature.description, msgspec.json.decode(signature.schema_json))
    return BoundTool(function, definition, signature.shape, fixed)


def _is_generator(function: Function) -> bool:
    # A decorator is not looked through, since it may be there to run the generator.
    while isinstance(function, functools.partial):
        function = function.func
    code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
    return inspect.iscode(code) and bool(code.co_flags & _GENERATOR_FLAGS)


def _with_field_defaults(function: Function, keywords: JSONObject) -> JSONObject:
    """Even under a schema written by hand, a function must never get a marker for a value."""
    if validates_itself(function):
        return keywords
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:  # some built-in functions have no signature
        return keywords
    for name, parameter in parameters.items():
        if name in keywords:
            continue
        if is_field(parameter.default):
            if parameter.default.is_required():
                raise Mismatch([Problem("is missing", (name,))])
            keywords[name] = field_default(parameter.default, keywords)
        elif would_get_marker(function, parameter):
            raise Mismatch([Problem("is missing", (name,))])
    return keywords
