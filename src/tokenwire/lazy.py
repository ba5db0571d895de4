"""Package names that are imported on first use."""

import importlib
import sys
from collections.abc import Callable


def exports(package: str, *groups: str) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`, which also give it an `__all__`.

    Each group is a module that only imports public names. That is the one place where they are
    listed: type checkers read it too. Groups are loaded in order until the name is found.
    """

    def names_in(group: str) -> dict[str, object]:
        module = importlib.import_module(f"{package}.{group}")
        return {name: value for name, value in vars(module).items() if name[0].isalpha()}

    def every_name() -> list[str]:
        return sorted(name for group in groups for name in names_in(group))

    def find(name: str) -> object:
        if name == "__all__":
            return every_name()
        if not name.startswith("_"):
            for names in map(names_in, groups):
                if name in names:
                    # Python asks `__getattr__` only for names that the package lacks.
                    vars(sys.modules[package]).update(names)
                    return names[name]
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    def listing() -> list[str]:
        return sorted({*vars(sys.modules[package]), *every_name()})

    return find, listing
