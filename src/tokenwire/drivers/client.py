"""The client that every driver shares."""

import inspect
import uuid
from collections.abc import Callable
from typing import Any, Self, TypedDict, Unpack

from ..calls.call import Call
from ..calls.functions import Functions
from ..calls.loop import DEFAULT_MAX_TURNS, ToolLoop
from ..calls.policy import Retry, Timeouts
from ..calls.provider import Provider
from ..calls.recording import Recorder
from ..codec.decoder import DecoderOptions
from ..model.call_events import Retrying
from ..model.message import Message
from ..model.request import Request
from .backend import Backend
from .run import Approver, AsyncRun
from .stream import AsyncStream


class ClientOptions(TypedDict, total=False):
    """The keywords of every client."""

    retry: Retry
    timeouts: Timeouts
    on_retry: Callable[[Retrying], object] | None
    """Called before each retry, which is how `complete()` shows them."""
    record: Recorder | None


class CallOptions(DecoderOptions, ClientOptions, total=False):
    """The keywords of one call: the client's, to override them, and those of `Decoder`."""

    stream: bool
    """Whether to ask for a streamed response. That is the default, as it lets a stall be seen."""


class BaseClient:
    def __init__(self, provider: Provider, backend: Backend, options: ClientOptions) -> None:
        if unknown := options.keys() - ClientOptions.__annotations__.keys():
            raise TypeError(f"a client has no option {min(unknown)!r}")
        self.provider = provider
        self._backend = backend
        self._options = options

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *details: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        """Close the connections that this client opened."""
        await self._backend.close()

    def stream(self, request: Request, **options: Unpack[CallOptions]) -> AsyncStream:
        """The events of one reply. Nothing is sent until the first is asked for."""
        return self._open(request, False, options)

    async def complete(self, request: Request, **options: Unpack[CallOptions]) -> Message:
        """One whole reply. An interrupted one is asked for again."""
        return await self._open(request, True, options).result()

    def run(
        self,
        request: Request,
        tools: Functions,
        *,
        approve: Approver | None = None,
        max_turns: int = DEFAULT_MAX_TURNS,
        session_id: str | None = None,
        **options: Unpack[CallOptions],
    ) -> AsyncRun:
        """Let the model call functions until it answers."""
        if not options.get("retain", True):
            raise ValueError("a tool loop needs its messages, so it cannot take retain=False")
        loop = ToolLoop(
            request, tools, session_id=session_id or uuid.uuid4().hex, max_turns=max_turns
        )
        return AsyncRun(
            self._backend, loop, lambda r, unseen: self._open(r, unseen, options), approve
        )

    def _open(self, request: Request, unseen: bool, options: CallOptions) -> AsyncStream:
        if unknown := options.keys() - CallOptions.__annotations__.keys():
            raise TypeError(f"a call has no option {min(unknown)!r}")
        settings: dict[str, Any] = {**self._options, **options}
        on_retry = settings.pop("on_retry", None)
        if inspect.iscoroutinefunction(on_retry):
            raise TypeError("on_retry must be a plain function")
        return AsyncStream(
            self._backend, Call(self.provider, request, unseen=unseen, **settings), on_retry
        )
