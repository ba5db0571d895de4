"""From a type hint to its shape."""

import collections.abc
import datetime
import decimal
import enum
import inspect
import os
import re
import types
import typing
from collections.abc import Callable, Iterable, Mapping
from sys import modules
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import msgspec

from . import shapes
from .constraints import constrained
from .defaults import is_foreign_marker
from .docstrings import read_docstring
from .errors import Unsupported
from .keywords import REFERENCE_PREFIX, Definitions, JSONSchema, references_in, resolved
from .markers import PYDANTIC_MARKER, Demands, comes_from, is_field, is_pydantic_class, read_markers
from .members import Member, class_members, is_record, looked_up, substituted
from .records import Slot, record, slot_for
from .shapes import Shape

_SCALARS = (str, int, float, bool, type(None))
_FORMATTED = (bytes, bytearray)
_TIMES = (datetime.date, datetime.datetime, datetime.time, datetime.timedelta)
_MAPPINGS = (dict, collections.abc.Mapping, collections.abc.MutableMapping)
_CONTAINERS: dict[Any, type] = {
    list: list,
    tuple: tuple,
    set: set,
    frozenset: frozenset,
    collections.deque: collections.deque,
    collections.abc.Iterable: list,
    collections.abc.Collection: list,
    collections.abc.Sequence: list,
    collections.abc.MutableSequence: list,
    collections.abc.Set: set,
    collections.abc.MutableSet: set,
}


class Describer:
    """Reads the hints of one schema, and gathers the `$defs` that they share.

    Its methods raise `Unsupported` for a hint or a constraint that would not be honoured.
    """

    def __init__(self) -> None:
        self.definitions: Definitions = {}
        self._named: list[tuple[Any, Shape]] = []
        self._has_met_pydantic = False
        """Whether a hint held something that pydantic cannot safely apply a second time."""

    def shape(self, hint: Any) -> Shape:
        """The shape of any hint."""
        hint = _underlying(hint)
        origin = get_origin(hint) or hint
        if origin is Annotated:
            demands = read_markers(hint.__metadata__)
            if any(f.validation_alias or not f.is_required() for f in demands.fields):
                raise Unsupported("a Field's alias or default must be on the whole parameter")
            return self._marked(hint.__origin__, demands)
        if hint is Any or hint is object:
            return shapes.ANYTHING
        if origin is Literal:
            return shapes.one_of(get_args(hint))
        choices = _union_choices(hint)
        if choices:
            return self._union(hint, [self.shape(choice) for choice in choices])
        if _is_pydantic_alias(hint):
            return self._pydantic_shape(hint, [])
        if _is_alias(origin):
            return self._defined(hint, lambda: self.shape(_alias_value(hint)))
        if isinstance(origin, type):
            return self._class_shape(hint, origin)
        raise Unsupported(f"{hint!r} is not a type that JSON can hold")

    def keywords(
        self, members: Iterable[Member], described: Mapping[str, str], *, validated: bool = False
    ) -> Shape:
        """The shape of an object that loads as keywords. `described` is from a docstring.

        `validated` says that the keywords are for a function under pydantic's `validate_call`.
        """
        slot = self._validated_slot if validated else self._slot
        slots = []
        for member in members:
            try:
                slots.append(slot(member, described.get(member.name or "")))
            except Unsupported as error:
                raise Unsupported(f"{member.key}: {error}") from None
        return record(slots, self.definitions)

    def document(self, schema: JSONSchema) -> JSONSchema:
        """A schema that stands alone, with its root written out and the definitions it uses."""
        root = resolved(schema, self.definitions) | schema
        root.pop("$ref", None)
        used: Definitions = {}
        waiting = references_in(root)
        while waiting:
            name = waiting.pop()
            if name not in used:
                used[name] = self.definitions[name]
                waiting += references_in(used[name])
        return root | {"$defs": used} if used else root

    def _slot(self, member: Member, description: str | None) -> Slot:
        hint, demands = _demands_of(member, description)
        if any(field.validation_alias for field in demands.fields):
            self._has_met_pydantic = True
        return slot_for(member, self._marked(hint, demands), demands.fields)

    def _validated_slot(self, member: Member, description: str | None) -> Slot:
        """`validate_call` applies aliases, defaults and validators, so we must not do so too."""
        hint, demands = _demands_of(member, description)
        trial = Describer()
        trial._marked(hint, demands)
        if trial._has_met_pydantic:
            from .pydantic_types import unchecked_shape  # it imports pydantic, as the user has

            shape = unchecked_shape(
                member.hint, hint, demands.constraints, self.definitions, self._foreign_shape
            )
            shape = _with_keywords(shape, demands.keywords)
        else:
            shape = self._marked(hint, demands)
        slot = slot_for(member, shape, demands.fields)
        return slot._replace(name=slot.key, default_field=None)

    def _marked(self, hint: Any, demands: Demands) -> Shape:
        constraints = demands.constraints
        ours = [(name, limit) for name, limit in constraints if name != PYDANTIC_MARKER]
        if constraints and _is_pydantic_hint(hint):
            shape = self._pydantic_shape(hint, constraints)
        elif len(ours) < len(constraints):
            if ours:  # pydantic would find a misplaced one only when a value came
                self._constrained(hint, ours)
            shape = self._pydantic_shape(hint, constraints)
        else:
            shape = self._constrained(hint, ours)
        return _with_keywords(shape, demands.keywords)

    def _constrained(self, hint: Any, constraints: list[tuple[str, Any]]) -> Shape:
        hint = _underlying(hint)
        if constraints and _is_alias(get_origin(hint) or hint):
            return self._constrained(_alias_value(hint), constraints)
        if constraints and _union_choices(hint):
            # A constraint on `int | None` is about the integer.
            choices = [
                self._constrained(choice, [] if choice is type(None) else constraints)
                for choice in _union_choices(hint)
            ]
            return self._union(hint, choices)
        shape = self.shape(hint)
        if get_origin(hint) is Annotated:
            hint = _underlying(hint.__origin__)
        for name, limit in constraints:
            shape = constrained(shape, get_origin(hint) or hint, name, limit)
        return shape

    def _union(self, hint: Any, choices: list[Shape]) -> Shape:
        classes = classes_of(hint)
        return shapes.union(
            choices, self.definitions, takes_text=str in classes or object in classes
        )

    def _class_shape(self, hint: Any, cls: type) -> Shape:
        if cls in _SCALARS:
            return shapes.scalar(cls)
        if cls in _CONTAINERS:
            return self._array_shape(hint, cls)
        if cls in _MAPPINGS:
            key, item = get_args(hint) or (Any, Any)
            return shapes.mapping(self.shape(key), self.shape(item))
        if issubclass(cls, enum.Enum):
            return _with_own_description(shapes.enumeration(cls), cls)
        if is_pydantic_class(cls):
            return self._pydantic_shape(hint, [])
        if is_record(cls):
            return self._defined(hint, lambda: self._record_shape(hint, cls))
        if cls is decimal.Decimal:
            return shapes.exact_number()
        # By name, because the core imports neither `uuid` nor `pathlib`, which can do I/O.
        if cls in _FORMATTED or cls in _TIMES or (cls.__module__, cls.__name__) == ("uuid", "UUID"):
            return shapes.formatted(cls)
        if issubclass(cls, os.PathLike) and comes_from(cls, "pathlib"):
            return shapes.path(cls)
        raise Unsupported(f"{cls.__name__} is not a type that JSON can hold")

    def _array_shape(self, hint: Any, cls: type) -> Shape:
        arguments = get_args(hint)
        if cls is tuple and ... not in arguments and (arguments or hint == tuple[()]):
            return shapes.fixed_tuple([self.shape(argument) for argument in arguments])
        item = arguments[0] if arguments else Any
        container = _CONTAINERS[cls]
        if container in (set, frozenset) and (get_origin(item) or item).__hash__ is None:
            raise Unsupported(f"a set cannot hold {item!r}")
        return shapes.array(self.shape(item), container)

    def _record_shape(self, hint: Any, cls: type) -> Shape:
        keywords = self.keywords(class_members(hint), read_docstring(_own_doc(cls)).described)

        def load(value: Any, tried: shapes.Tried) -> Any:
            return shapes.built(cls, **keywords.load(value, tried))

        return _with_own_description(Shape(keywords.schema, load), cls)

    def _pydantic_shape(self, hint: Any, constraints: list[tuple[str, Any]]) -> Shape:
        from .pydantic_types import pydantic_shape  # it imports pydantic, as the user has

        self._has_met_pydantic = True
        return pydantic_shape(hint, constraints, self.definitions, self._foreign_shape)

    def _foreign_shape(self, cls: type) -> Shape:
        """The shape of a class that pydantic met and does not know."""
        if is_pydantic_class(cls):
            raise Unsupported(f"pydantic 2 has no schema for {cls.__name__}")
        return self.shape(cls)

    def _defined(self, hint: Any, describe: Callable[[], Shape]) -> Shape:
        """A reference to a named type. It exists before the type is read, which may refer to it."""
        for known, reference in self._named:
            if known == hint:
                return reference
        name = plain_name(hint)
        while name in self.definitions:
            name += "_"
        reference = Shape(
            {"$ref": REFERENCE_PREFIX + name}, lambda value, tried: shape.load(value, tried)
        )
        self._named.append((hint, reference))
        self.definitions[name] = {}
        shape: Shape = describe()
        self.definitions[name] = shape.schema
        return reference


def plain_name(hint: Any) -> str:
    """A type's name, in the characters that every vendor takes."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", getattr(hint, "__name__", "output"))


def _demands_of(member: Member, description: str | None) -> tuple[Any, Demands]:
    """A member's bare hint, and what its markers and its `Field` ask for."""
    hint, markers = _underlying(member.hint), []
    if get_origin(hint) is Annotated:
        hint, markers = hint.__origin__, list(hint.__metadata__)
    if is_field(member.default):
        markers.append(member.default)
    elif is_foreign_marker(member.default, classes_of(hint)):
        raise Unsupported(
            f"its default, of class {type(member.default).__name__}, is not a value of its type, "
            "and would be passed as it is: give it a plain default, or fix it with a partial"
        )
    demands = read_markers(markers)
    if description:
        demands.keywords.setdefault("description", description)
    return hint, demands


def _with_keywords(shape: Shape, keywords: JSONSchema) -> Shape:
    if "description" in keywords and "description" in shape.schema:
        joined = keywords["description"] + "\n" + shape.schema["description"]
        keywords = keywords | {"description": joined}
    return shape.stating(keywords) if keywords else shape


def _underlying(hint: Any) -> Any:
    """The type that a mere name for a type stands for."""
    if hint is None:
        return type(None)
    if hint is typing.Final:
        return Any
    if get_origin(hint) is typing.Final:
        return _underlying(get_args(hint)[0])
    if hint is typing.LiteralString:
        return str
    if isinstance(hint, typing.NewType):
        return _underlying(hint.__supertype__)
    if isinstance(hint, TypeVar):
        if hint.__constraints__:
            return typing.Union[hint.__constraints__]  # noqa: UP007
        return hint.__bound__ or Any
    return hint


def _union_choices(hint: Any) -> list[Any]:
    if get_origin(hint) not in (typing.Union, types.UnionType):
        return []
    return [choice for choice in get_args(hint) if choice is not msgspec.UnsetType]


def classes_of(hint: Any) -> list[type]:
    """The classes that a hint's values may have. `object` stands for any."""
    hint = _underlying(hint)
    origin = get_origin(hint) or hint
    if origin is Annotated:
        return classes_of(hint.__origin__)
    if origin is Literal:
        return [type(option) for option in get_args(hint)]
    if _is_alias(origin):
        return classes_of(_alias_value(hint))
    choices = _union_choices(hint)
    if choices:
        return [cls for choice in choices for cls in classes_of(choice)]
    return [origin if isinstance(origin, type) and origin is not Any else object]


def _is_pydantic_hint(hint: Any) -> bool:
    return any(
        _is_pydantic_alias(choice) or (isinstance(choice, type) and is_pydantic_class(choice))
        for choice in _union_choices(hint) or [hint]
    )


def _is_alias(origin: Any) -> bool:
    """Whether this came from a `type` statement, or from its backport in typing_extensions."""
    return type(origin).__name__ == "TypeAliasType"


def _is_pydantic_alias(hint: Any) -> bool:
    return _is_alias(hint) and hint.__module__.partition(".")[0] == "pydantic"


def _alias_value(hint: Any) -> Any:
    alias = get_origin(hint) or hint
    variables = dict(zip(alias.__type_params__, get_args(hint), strict=False))
    # Before the `type` statement, an alias could name itself only in quotes.
    module = modules.get(alias.__module__)
    namespace = getattr(module, "__dict__", {}) | {alias.__name__: alias}
    return substituted(looked_up(alias.__value__, namespace), variables)


def _own_doc(cls: type) -> str:
    doc = vars(cls).get("__doc__") or ""
    # A dataclass or a NamedTuple with no docstring is given its signature for one.
    return "" if doc.startswith(f"{cls.__name__}(") else inspect.cleandoc(doc)


def _with_own_description(shape: Shape, cls: type) -> Shape:
    prose = read_docstring(_own_doc(cls)).prose
    return shape.stating({"description": prose}) if prose else shape
