"""The client that every driver shares."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self, TypedDict, Unpack

import attrs

from ...calls.call import Call
from ...calls.policy import Retry, Timeouts
from ...calls.recording import Recorder
from ...decoding.decoder import DecoderOptions
from ...markup.parser import Markup
from ...model.call_events import Retrying
from ...model.limits import Limits
from ...model.message import Message
from ...model.request import Request
from ...providers.provider import Provider
from ...providers.routing import ProviderOptions
from ...tools.functions import Functions
from .backend import Backend
from .run import AsyncRun, RunOptions
from .stream import AsyncStream


class ClientOptions(TypedDict, total=False):
    """The keywords of every client."""

    fallbacks: Sequence[Provider]
    retry: Retry
    timeouts: Timeouts
    on_retry: Callable[[Retrying], object] | None
    record: Recorder | None


class CallOptions(DecoderOptions, ClientOptions, total=False):
    """The keywords of one call: the client's, to override them, and those of `Decoder`."""

    stream: bool


class AllRunOptions(RunOptions, CallOptions, total=False):
    """The keywords of `run`."""


_EXPECTED: dict[str, tuple[Callable[[Any], bool], str]] = {
    "fallbacks": (
        lambda v: isinstance(v, list | tuple) and all(isinstance(p, Provider) for p in v),
        "a list of Providers",
    ),
    "retry": (lambda v: isinstance(v, Retry), "a Retry, such as Retry(max_retries=3)"),
    "timeouts": (lambda v: isinstance(v, Timeouts), "a Timeouts, such as Timeouts(total=60)"),
    "limits": (lambda v: isinstance(v, Limits), "a Limits"),
    "markup": (lambda v: v is None or isinstance(v, Markup), 'a Markup, such as Markup("auto")'),
    "record": (lambda v: v is None or hasattr(v, "attempt"), "a CaptureWriter, or a Recorder"),
    "on_retry": (
        lambda v: v is None or (callable(v) and not inspect.iscoroutinefunction(v)),
        "a plain function",
    ),
}
_BELONGS_IN = {
    **dict.fromkeys(ProviderOptions.__annotations__, "provider()"),
    **dict.fromkeys(attrs.fields_dict(Request), "the Request"),
    **dict.fromkeys(attrs.fields_dict(Retry), "retry=Retry()"),
    **dict.fromkeys(CallOptions.__annotations__, "a call"),
    "timeout": "timeouts=Timeouts()",
}


def _check_options(options: Mapping[str, Any], known: type, taker: str) -> None:
    """Up front, or a wrong `retry` would show only when it hid a provider's error."""
    for name, value in options.items():
        if name not in known.__annotations__:
            advice = f": that goes in {_BELONGS_IN[name]}" if name in _BELONGS_IN else ""
            raise TypeError(f"{taker} has no option {name!r}{advice}")
        if name in _EXPECTED and not _EXPECTED[name][0](value):
            raise TypeError(f"{name} must be {_EXPECTED[name][1]}")


def _check_call(request: object, options: CallOptions) -> None:
    if not isinstance(request, Request):
        raise TypeError("a call takes a Request, such as Request(messages=[user('Hi')])")
    _check_options(options, CallOptions, "a call")


class BaseClient:
    """The methods of every async client. The blocking clients wrap one of these."""

    def __init__(self, provider: Provider, backend: Backend, options: ClientOptions) -> None:
        if not isinstance(provider, Provider):
            raise TypeError("a client takes a Provider, such as provider('ollama/qwen3')")
        _check_options(options, ClientOptions, "a client")
        self.provider = provider
        self._backend = backend
        self._options = options

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *details: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        """Close the connections that this client opened. ``async with`` does this for you."""
        await self._backend.close()

    def stream(self, request: Request, **options: Unpack[CallOptions]) -> AsyncStream:
        """Return the events of one reply, for ``async with`` and then ``async for``.

        Nothing is sent until the first is asked for. The keywords and errors are those of
        `tokenwire.drivers.blocking.Client.stream`.
        """
        return self._open(request, False, options)

    async def complete(self, request: Request, **options: Unpack[CallOptions]) -> Message:
        """Return one whole reply, as `tokenwire.drivers.blocking.Client.complete` does."""
        return await self._open(request, True, options).result()

    def run(self, request: Request, tools: Functions, **options: Unpack[AllRunOptions]) -> AsyncRun:
        """Let the model call functions until it answers. Await the run, or iterate it.

        The arguments are those of `tokenwire.drivers.blocking.Client.run`. A plain function runs
        in a thread of its own, so a slow one holds up nothing else.
        """
        of_calls: Any = dict(options)
        of_run: Any = {n: of_calls.pop(n) for n in RunOptions.__annotations__ if n in options}
        _check_call(request, of_calls)
        if not options.get("retain", True):
            raise ValueError("a tool loop needs its messages, so it cannot take retain=False")
        return AsyncRun(
            self._backend, request, tools, lambda r, unseen: self._open(r, unseen, of_calls), of_run
        )

    def _open(self, request: Request, unseen: bool, options: CallOptions) -> AsyncStream:
        _check_call(request, options)
        settings: dict[str, Any] = {**self._options, **options}
        on_retry = settings.pop("on_retry", None)
        return AsyncStream(
            self._backend, Call(self.provider, request, unseen=unseen, **settings), on_retry
        )
