"""Optional dependencies: finding them, and a clear error for one that is not installed."""

import contextlib
import importlib
from collections.abc import Iterator
from types import ModuleType


@contextlib.contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the imports that an extra provides."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"this needs {error.name}, which comes with the {extra!r} extra: "
            f"pip install 'tokenwire[{extra}]'",
            name=error.name,
        ) from None


def httpx_of(value: object) -> ModuleType:
    """The package that a client or request came from, or with none, httpx.

    httpx and httpx2 work alike, but their classes and exceptions are unrelated.
    """
    roots = [cls.__module__.partition(".")[0] for cls in type(value).__mro__]
    with needs_extra("httpx"):
        return importlib.import_module("httpx2" if "httpx2" in roots else "httpx")
