"""What the markers in `Annotated[int, ...]` ask for.

We depend on neither pydantic nor annotated_types, so a marker is known by the package that its
class comes from. One that we do not know is refused: it may be a constraint that someone relies on.
"""

from collections.abc import Iterable
from typing import Any

import attrs
import msgspec

from .constraints import CONSTRAINT_NAMES
from .errors import Unsupported
from .keywords import JSONSchema

PYDANTIC_MARKER = "pydantic"
"""The name of a constraint that only pydantic can apply, such as one of its validators."""


@attrs.define
class Demands:
    """The sum of some markers."""

    keywords: JSONSchema = attrs.Factory(dict)
    """What is only said to the model, such as a description."""
    constraints: list[tuple[str, Any]] = attrs.Factory(list)
    """Names and limits, in order: a validator may change the value that the next one sees."""
    fields: list[Any] = attrs.Factory(list)
    """pydantic's `Field` objects, which may also hold a default or an alias."""


def comes_from(cls: type, *packages: str) -> bool:
    """Whether a class, or a base of it, is defined in one of these packages."""
    return any(str(base.__module__).partition(".")[0] in packages for base in cls.__mro__)


def is_pydantic_class(cls: type) -> bool:
    """Whether pydantic knows how to read this class, and we do not."""
    return (
        hasattr(cls, "__get_pydantic_core_schema__")
        or hasattr(cls, "__pydantic_validator__")
        or comes_from(cls, "pydantic", "pydantic_core")
    )


def is_field(value: Any) -> bool:
    """Whether this came from pydantic's `Field()`. Raises `Unsupported` for pydantic 1's."""
    if not hasattr(value, "default_factory") or not comes_from(type(value), "pydantic"):
        return False
    if not hasattr(value, "metadata"):
        raise Unsupported("Field needs pydantic 2")
    return True


def read_markers(markers: Iterable[Any]) -> Demands:
    """Sort markers by what they ask for. Raises `Unsupported` for one that we do not know."""
    demands = Demands()
    for marker in markers:
        _read(marker, demands)
    return demands


def _read(marker: Any, demands: Demands) -> None:
    if marker is None:  # pydantic's `conint` and its like put this for each option not given
        return
    if isinstance(marker, str):
        demands.keywords["description"] = marker
    elif isinstance(getattr(marker, "documentation", None), str):  # PEP 727's Doc
        demands.keywords["description"] = marker.documentation
    elif isinstance(marker, msgspec.Meta):
        demands.constraints += _attributes(marker, CONSTRAINT_NAMES).items()
        demands.keywords |= _attributes(marker, ("title", "description", "examples"))
        demands.keywords |= marker.extra_json_schema or {}
    elif is_field(marker):
        _read_field(marker, demands)
    elif is_pydantic_class(marker if isinstance(marker, type) else type(marker)):
        demands.constraints.append((PYDANTIC_MARKER, marker))
    elif getattr(marker, "__is_annotated_types_grouped_metadata__", False):
        for member in marker:
            _read(member, demands)
    elif comes_from(type(marker), "annotated_types"):
        _read_annotated_type(marker, demands)
    else:
        raise Unsupported(f"{marker!r} in Annotated is not a constraint that we can check")


def _read_field(field: Any, demands: Demands) -> None:
    demands.fields.append(field)
    demands.keywords |= _attributes(field, ("title", "description", "examples"))
    if field.validate_default or callable(field.json_schema_extra):
        raise Unsupported("validate_default and a callable json_schema_extra need a pydantic model")
    demands.keywords |= field.json_schema_extra or {}
    # A discriminator that is a key's name needs nothing, since our unions always go by their tags.
    if not isinstance(field.discriminator, str | None):
        demands.constraints.append((PYDANTIC_MARKER, field.discriminator))
    for marker in field.metadata:
        _read(marker, demands)


def _read_annotated_type(marker: Any, demands: Demands) -> None:
    if hasattr(marker, "func"):
        demands.constraints.append(("predicate", marker.func))
    elif hasattr(marker, "unit"):
        demands.keywords["unit"] = marker.unit
    elif hasattr(marker, "tz"):
        # Timezone(...) asks for any offset, and Timezone(None) for none. A named zone is refused.
        demands.constraints.append(("tz", {...: True, None: False}.get(marker.tz, marker.tz)))
    else:
        found = _attributes(marker, CONSTRAINT_NAMES)
        if not found:
            raise Unsupported(f"{marker!r} is not a constraint that we can check")
        demands.constraints += found.items()


def _attributes(marker: Any, names: Iterable[str]) -> dict[str, Any]:
    found = {name: getattr(marker, name, None) for name in names}
    return {name: value for name, value in found.items() if value is not None}
