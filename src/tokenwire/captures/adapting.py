"""What the recording and replaying transports share, to serve httpx and httpx2 alike.

The two packages have the same interface and unrelated classes, and neither need be installed. So
each request shows which package its answer must be from.
"""

import functools
from types import ModuleType
from typing import Any, Self

from ..model.http import HTTPRequest


class Transport:
    """The part of httpx's transport interface that is about closing, both sync and async."""

    def close(self) -> None:
        """Let go of any connections."""

    async def aclose(self) -> None:
        """Let go of any connections."""

    def __enter__(self) -> Self:
        return self

    async def __aenter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    async def __aexit__(self, *details: object) -> None:
        await self.aclose()


def request_of(request: Any) -> HTTPRequest:
    """An httpx request, whose body has been read, as one of ours."""
    headers = dict(request.headers.items())  # lower-case, and joined with commas
    return HTTPRequest(request.method, str(request.url), headers, request.content)


@functools.cache
def stream_class(body_class: type, package: ModuleType) -> Any:
    """A class of ours as a byte stream of that package, since a client checks the class."""
    bases = (body_class, package.SyncByteStream, package.AsyncByteStream)
    return type(body_class.__name__, bases, {})
