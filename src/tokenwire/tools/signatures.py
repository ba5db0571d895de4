"""What a function's signature and docstring say, read once for each function.

Tools are bound on every run, so what was read is remembered. It is kept on the function itself,
and goes when the function does. A table with weak keys would not do: a hint can lead back to its
function, as when a method takes its own class, and the entry would then keep both alive.
"""

import functools
import inspect
import types
import weakref
from collections.abc import Callable
from typing import Any, TypeAlias

import attrs
import msgspec

from ..schema.defaults import is_foreign_marker
from ..schema.docstrings import read_docstring
from ..schema.hints import Describer, classes_of
from ..schema.members import looked_up, parameter_members
from ..schema.shapes import Shape

Function: TypeAlias = Callable[..., Any]

_MEMO_ATTRIBUTE = "_tokenwire_signatures"


@attrs.frozen
class Signature:
    """A function as the model is to see it."""

    description: str
    schema_json: bytes
    """As text, so that each caller decodes a schema of its own."""
    shape: Shape


@attrs.frozen
class _Memo:
    declared: tuple[Any, ...]
    """Shows when the function was changed, or when `functools.wraps` copied this to another."""
    signatures: dict[tuple[int, frozenset[str]], Signature] = attrs.Factory(dict)
    """By the number of leading arguments that are fixed, and the keywords that are."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _Memo, ((),)  # cloudpickle takes a function's attributes along


def unwrapped(function: Function) -> tuple[Function, frozenset[str]]:
    """The function inside any partials, and the keywords that they fix."""
    if type(function) is types.FunctionType and not hasattr(function, "__wrapped__"):
        return function, frozenset()
    fixed = set[str]()
    while True:
        inner = inspect.unwrap(function, stop=_is_partial)
        if not isinstance(inner, functools.partial):
            return function, frozenset(fixed)
        fixed.update(inner.keywords)
        function = inner.func


def validates_itself(function: Function) -> bool:
    """Whether pydantic's `validate_call` will check the arguments that this is called with."""
    while True:
        function = inspect.unwrap(function, stop=lambda f: _is_partial(f) or _is_validator(f))
        if not isinstance(function, functools.partial):
            return _is_validator(function) or _is_validator(_routine(function))
        function = function.func


def would_get_marker(function: Function, parameter: inspect.Parameter) -> bool:
    """Whether a call that leaves this parameter out would pass it another library's marker."""
    if not is_foreign_marker(parameter.default, [object]):
        return False
    inner, fixed = unwrapped(function)
    if parameter.name in fixed or hasattr(inner, "__wrapped__"):  # a decorator may replace it
        return False
    try:
        classes = classes_of(looked_up(parameter.annotation, _globals(inner)))
    except NameError:  # under a schema written by hand, a hint need not be importable
        return True
    return is_foreign_marker(parameter.default, classes)


def signature_of(function: Function) -> Signature:
    """The function as the model is to see it.

    Raises `Unsupported`, or whatever looking up a hint in quotes raises.
    """
    # Partials and bound methods are made afresh, so the memo goes on the function inside them.
    holder: Any = function
    leading, fixed = 0, frozenset[str]()
    if type(holder) is functools.partial and not vars(holder):
        holder, leading, fixed = holder.func, len(holder.args), frozenset(holder.keywords)
    if type(holder) is types.MethodType:
        holder, leading = holder.__func__, leading + 1
    if type(holder) is not types.FunctionType:
        return _read(function)
    declared = _declared(holder)
    memo = vars(holder).get(_MEMO_ATTRIBUTE)
    if memo is None or not _are_same(memo.declared, declared):
        memo = vars(holder)[_MEMO_ATTRIBUTE] = _Memo(declared)
    if (leading, fixed) not in memo.signatures:
        memo.signatures[leading, fixed] = _read(function)
    signature: Signature = memo.signatures[leading, fixed]
    return signature


def _read(function: Function) -> Signature:
    inner, fixed = unwrapped(function)
    docstring = read_docstring((inspect.getdoc(inner) or "") if inspect.isroutine(inner) else "")
    parameters = inspect.signature(function).parameters.values()
    offered = [parameter for parameter in parameters if parameter.name not in fixed]
    describer = Describer()
    members = parameter_members(offered, _globals(inner))
    shape = describer.keywords(members, docstring.described, validated=validates_itself(function))
    return Signature(docstring.prose, msgspec.json.encode(describer.document(shape.schema)), shape)


def _globals(function: Function) -> dict[str, Any]:
    """Where the names in a function's hints are defined."""
    return getattr(inspect.unwrap(_routine(inspect.unwrap(function))), "__globals__", {})


def _routine(function: Any) -> Any:
    """The function or method that takes the arguments of a call."""
    if isinstance(function, type):
        return function.__init__  # type: ignore[misc]
    return function if inspect.isroutine(function) else function.__call__


def _declared(function: types.FunctionType) -> tuple[Any, ...]:
    return (
        weakref.ref(function),  # the same object each time, for as long as the memo holds it
        function.__code__,
        function.__doc__,
        function.__defaults__,
        vars(function).get("__signature__"),
        *(function.__kwdefaults__ or {}).values(),
        *function.__annotations__.values(),
    )


def _are_same(these: tuple[Any, ...], those: tuple[Any, ...]) -> bool:
    # By identity, since a default's `==` can do anything.
    return list(map(id, these)) == list(map(id, those))


def _is_partial(function: Function) -> bool:
    return isinstance(function, functools.partial)


def _is_validator(function: Function) -> bool:
    return hasattr(function, "raw_function")  # which pydantic documents for `validate_call`
