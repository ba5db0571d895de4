"""Package names that are imported on first use."""

import importlib
from collections.abc import Callable
from typing import Any


def lazy_names(
    package: dict[str, Any], homes: dict[str, str]
) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`, given its globals and the names in each module."""

    def find(name: str) -> object:
        for home, names in homes.items():
            if name in names.split():
                module = importlib.import_module(f".{home}", package["__name__"])
                value = package[name] = getattr(module, name)
                return value
        raise AttributeError(f"module {package['__name__']!r} has no attribute {name!r}")

    return find, lambda: sorted({*package, *package["__all__"]})
