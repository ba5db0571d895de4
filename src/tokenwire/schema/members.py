"""The members of a record: a function's parameters, or the fields of a class."""

import dataclasses
import inspect
import types
import typing
from collections.abc import Iterable, Iterator
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, get_args, get_origin

import attrs
import msgspec

from .errors import Unsupported

REQUIRED: Any = inspect.Parameter.empty
"""The default of a member that has none."""
UNSTATED: Any = object()
"""The default of a member that may be left out, where there is no value to show the model."""

_QUALIFIERS = ("Required", "NotRequired", "ReadOnly", "Final")


class Member(NamedTuple):
    """One parameter or field, as it was declared."""

    name: str | None
    """The keyword to pass it by. A msgspec tag has none: it is checked, and not passed on."""
    key: str
    hint: Any
    default: Any = REQUIRED


def parameter_members(
    parameters: Iterable[inspect.Parameter], namespace: dict[str, Any]
) -> Iterator[Member]:
    """The parameters that can be given by name. Hints in quotes are looked up in `namespace`."""
    for parameter in parameters:
        name, hint = parameter.name, parameter.annotation
        if parameter.kind is parameter.POSITIONAL_ONLY:
            raise Unsupported(f"{name} is positional-only")
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            if "Unpack[" in str(hint):
                raise Unsupported(f"{name} is hinted with Unpack")
            continue
        if hint is parameter.empty:
            hint = Any
        elif not isinstance(hint, type):
            # One at a time, since a hint that the model never sees need not be importable.
            hint = looked_up(hint, namespace)
        yield Member(name, name, hint, parameter.default)


def looked_up(hint: Any, namespace: dict[str, Any]) -> Any:
    """A hint with each name in quotes replaced. Raises `NameError` for one that is not found."""
    holder = types.SimpleNamespace(__annotations__={"hint": hint})
    return typing.get_type_hints(holder, namespace, include_extras=True)["hint"]


def is_record(cls: type) -> bool:
    """Whether a class is a dataclass, an attrs class, a Struct, a TypedDict or a NamedTuple."""
    return (
        dataclasses.is_dataclass(cls)
        or attrs.has(cls)
        or issubclass(cls, msgspec.Struct)
        or _is_typed_dict(cls)
        or (issubclass(cls, tuple) and hasattr(cls, "_fields"))
    )


def class_members(hint: Any) -> list[Member]:
    """What a record's constructor takes. `hint` is its class, with any type arguments."""
    cls = get_origin(hint) or hint
    hints = _class_hints(cls)
    if issubclass(cls, msgspec.Struct):
        members = _struct_members(cls)
    elif _is_typed_dict(cls):
        members = [_typed_dict_member(cls, name, hint) for name, hint in hints.items()]
    elif attrs.has(cls):
        members = [_attrs_member(field, hints) for field in attrs.fields(cls) if field.init]
    else:
        members = [
            member._replace(hint=hints.get(member.key, member.hint))
            for member in parameter_members(_constructor_parameters(cls, hints), {})
        ]
    variables = _type_variables(hint)
    return [
        member._replace(hint=substituted(_unqualified(member.hint)[0], variables))
        for member in members
    ]


def substituted(hint: Any, variables: dict[Any, Any]) -> Any:
    """A hint with its type variables replaced."""
    if isinstance(hint, TypeVar):
        return variables.get(hint, hint)
    if get_origin(hint) and getattr(hint, "__parameters__", ()):
        return hint[tuple(variables.get(variable, variable) for variable in hint.__parameters__)]
    return hint


def _class_hints(cls: type) -> dict[str, Any]:
    try:
        return typing.get_type_hints(cls, include_extras=True)
    except NameError:  # a class inside a function can still name itself
        return typing.get_type_hints(cls, localns={cls.__name__: cls}, include_extras=True)


def _constructor_parameters(cls: type, hints: dict[str, Any]) -> Iterator[inspect.Parameter]:
    for parameter in inspect.signature(cls).parameters.values():
        # The class's own hints are already looked up, each in the module that declared it.
        yield parameter.replace(annotation=Any) if parameter.name in hints else parameter


def _is_typed_dict(cls: type) -> bool:
    # `typing.is_typeddict` does not know those of typing_extensions.
    return issubclass(cls, dict) and hasattr(cls, "__required_keys__")


def _typed_dict_member(cls: Any, name: str, hint: Any) -> Member:
    # `__required_keys__` misses the qualifiers in hints that are strings.
    qualifiers = _unqualified(hint)[1]
    is_required = name in cls.__required_keys__ or "Required" in qualifiers
    if is_required and "NotRequired" not in qualifiers:
        return Member(name, name, hint)
    return Member(name, name, hint, UNSTATED)


def _attrs_member(field: Any, hints: dict[str, Any]) -> Member:
    default = REQUIRED if field.default is attrs.NOTHING else field.default
    if isinstance(default, attrs.Factory):  # type: ignore[arg-type]
        default = UNSTATED
    return Member(field.alias, field.alias, hints.get(field.name, field.type or Any), default)


def _struct_members(cls: type[msgspec.Struct]) -> list[Member]:
    config = cls.__struct_config__
    members = []
    if config.tag_field is not None:
        members.append(Member(None, config.tag_field, Literal[config.tag]))
    hints = _class_hints(cls)
    names = cls.__struct_fields__
    parameters = inspect.signature(cls).parameters
    for name, key in zip(names, cls.__struct_encode_fields__, strict=True):
        members.append(Member(name, key, hints[name], parameters[name].default))
    return members


def _unqualified(hint: Any) -> tuple[Any, set[str]]:
    """A hint without wrappers such as `NotRequired`, which say nothing of the value; and those."""
    if isinstance(hint, dataclasses.InitVar):
        return hint.type, set()
    origin = get_origin(hint)
    if origin is Annotated:
        inner, qualifiers = _unqualified(hint.__origin__)
        return (Annotated[inner, *hint.__metadata__] if qualifiers else hint), qualifiers
    name = getattr(origin, "__name__", "")
    if name in _QUALIFIERS and not isinstance(origin, type):
        inner, qualifiers = _unqualified(get_args(hint)[0])
        return inner, {name, *qualifiers}
    return hint, set()


def _type_variables(hint: Any) -> dict[Any, Any]:
    """What each type variable of a generic class, or of its bases, stands for."""
    cls = get_origin(hint) or hint
    own = dict(zip(getattr(cls, "__parameters__", ()), get_args(hint), strict=False))
    variables = dict(own)
    for base in getattr(cls, "__orig_bases__", ()):
        if get_origin(base) not in (None, typing.Generic, typing.Protocol):
            for variable, meaning in _type_variables(substituted(base, own)).items():
                if variables.setdefault(variable, meaning) != meaning:
                    raise Unsupported(f"{variable} has two meanings in {cls.__name__}")
    return variables
