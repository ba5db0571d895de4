"""Loads the YAML of a cassette, without building the objects that its tags name."""

from collections.abc import Iterable
from typing import Any

from ....extras import needs_extra

_MAX_DEPTH = 256


def load_yaml(document: bytes) -> Any:
    """The document as plain data. Raises `ValueError` if it is damaged or too large to build."""
    with needs_extra("captures"):
        import yaml

    loader: Any = type("Loader", (getattr(yaml, "CSafeLoader", yaml.SafeLoader),), {})
    loader.add_constructor(None, _without_tag)
    loader.add_constructor("!binary", loader.construct_yaml_binary)  # Ruby's name for !!binary
    try:
        _check_shape(yaml.parse(document, loader), len(document))
        return yaml.load(document, loader)
    except yaml.YAMLError as error:
        raise ValueError(error) from None


def _without_tag(loader: Any, node: Any) -> Any:
    """VCR.py saves an upload as a tagged Python object, and once tagged its strings."""
    return getattr(loader, f"construct_{node.id}")(node)


def _check_shape(events: Iterable[Any], file_size: int) -> None:
    """Refuse nesting that would overflow the C loader's stack, and aliases that multiply."""
    import yaml

    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    total = 0
    for event in events:
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, total))
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = total - start
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = len(event.value) + 1
            total += sizes[event.anchor]
        elif isinstance(event, yaml.AliasEvent):
            total += sizes.get(event.anchor, 1)
        if len(opened) > _MAX_DEPTH:
            raise ValueError(f"it is nested more than {_MAX_DEPTH} deep")
        if total > 100 * file_size:
            raise ValueError("its aliases make it over 100 times its size")
