"""`tokenwire proxy`: runs a `Gateway` on uvicorn, and logs a line for each exchange."""

import argparse
import asyncio
import contextlib
import os
import socket
import sys
from typing import TYPE_CHECKING, Any

from ..calls.policy import DEFAULT_RETRY, Retry
from ..captures.write import CaptureWriter
from ..extras import needs_extra
from ..gateway.access import is_loopback
from ..gateway.relay import Relay
from ..gateway.upstreams import Upstreams
from ..model.errors import ErrorKind, ProviderError
from ..model.http import without_query
from ..model.message import StopReason
from ..model.request import Request, user
from ..providers.provider import Provider
from ..providers.routing import Router
from ..testing.fake.server import listen
from .chat import add_provider_arguments, provider_from
from .config import CONFIG_SUFFIXES, router_from
from .exits import Exit, UsageError
from .inputs import number
from .output.log import Log
from .output.report import usage_in_words
from .output.terminal import duration, safe_line
from .serve import FAULTS, parse_fault

if TYPE_CHECKING:
    from ..drivers.asgi import Gateway

KEY_VARIABLE = "TOKENWIRE_PROXY_KEY"
_MOST_SOCKETS = 10_240
_SECONDS_TO_FINISH = 5
"""How long streams may go on after Ctrl-C."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    add_provider_arguments(parser)
    add = parser.add_argument
    add(
        "--host",
        default="127.0.0.1",
        help=f"(default: %(default)s; any other needs {KEY_VARIABLE})",
    )
    add("--port", type=number(int, "a port", 0, 65535), default=0, help="(default: any free one)")
    add(
        "--retries",
        type=number(int, "a whole number from 0 up", 0),
        default=DEFAULT_RETRY.max_retries,
        metavar="N",
        help="of each call upstream (default: %(default)s)",
    )
    add("--record", metavar="CAPTURE", help="save the upstream's traffic to this file")
    add(
        "--fault",
        dest="faults",
        type=parse_fault,
        action="append",
        metavar="F",
        help=f"spoil replies, as serve does: {', '.join(FAULTS)} or none",
    )
    parser.epilog = (
        "In place of PROVIDER/MODEL, give a .toml or .json file of providers. "
        f"If {KEY_VARIABLE} is set, clients must send its value as their key."
    )


def run(args: argparse.Namespace) -> int:
    """Print the proxy's URL, and serve until it is stopped. Returns the exit status."""
    with needs_extra("proxy"):
        import httptools  # noqa: F401
        import uvicorn  # noqa: F401
    from ..drivers.asgi import Gateway

    upstream = _upstream(args)
    key = os.environ.get(KEY_VARIABLE, "").strip() or None
    if key is None and not is_loopback(args.host):
        raise UsageError(
            f"anyone who can reach {args.host} could spend the provider's key: "
            f"set {KEY_VARIABLE} to a key that clients must send"
        )
    with contextlib.ExitStack() as stack:
        # The port comes first, so that a mistake there does not cost an existing capture.
        listener = stack.enter_context(_listen(args.host, args.port))
        log = stack.enter_context(Log())
        gateway = Gateway(
            upstream,
            api_key=key,
            meter=lambda relay, scope: log.say(_line_for(relay, scope)),
            retry=Retry(max_retries=args.retries),
            record=stack.enter_context(CaptureWriter(args.record)) if args.record else None,
        )
        host = f"[{args.host}]" if ":" in args.host else args.host
        print(f"http://{host}:{listener.getsockname()[1]}", flush=True)
        names = ", ".join(Upstreams(upstream).model_names()) or "the models that clients name"
        log.say(f"serving {names} in every dialect; Ctrl-C stops")
        _allow_many_sockets()
        if args.faults:
            from .spoiling import serve_with_faults

            serve_with_faults(gateway, listener, args.faults, log)
        else:
            _serve(gateway, listener)
    return Exit.COMPLETE


def _upstream(args: argparse.Namespace) -> Provider | Router:
    if not args.model.lower().endswith(CONFIG_SUFFIXES):
        upstream = provider_from(args, needs_model=False)
        _check_credentials(upstream)
        return upstream
    if args.base_url or args.api_key_env or args.dialect or args.sigv4:
        raise UsageError("with a file of providers, put each one's settings in that file")
    router = router_from(args.model)
    for upstream in router.providers:
        _check_credentials(upstream)
    return router


def _check_credentials(upstream: Provider) -> None:
    """A missing key should stop the proxy now, and not fail each client later."""
    upstream.build(Request(model=upstream.model or "any", messages=[user("Hi")]))
    if upstream.key_hint:
        print(safe_line(upstream.key_hint.replace("api_key=", "--api-key-env")), file=sys.stderr)


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = listen(host, port)
    except OSError as error:
        raise UsageError(f"cannot listen on {host}:{port}: {error.strerror}") from None
    # Connections inherit this. Without it, each small frame would wait for the last one's ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _allow_many_sockets() -> None:
    """Each stream takes two, and the usual soft limit is 1,024, or on macOS 256."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _MOST_SOCKETS if hard == resource.RLIM_INFINITY else min(hard, _MOST_SOCKETS)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def _serve(gateway: "Gateway", listener: socket.socket) -> None:
    import uvicorn

    async def end_calls() -> None:
        await asyncio.sleep(_SECONDS_TO_FINISH)
        await gateway.aclose()  # each client then gets its own dialect's error

    class Server(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            ending = asyncio.create_task(end_calls())
            await super().shutdown(sockets)
            ending.cancel()

    config = uvicorn.Config(
        gateway,
        interface="asgi3",
        ws="none",
        log_level="warning",
        access_log=False,  # it would show a key in a query
        proxy_headers=False,  # a caller must not choose the address that it is judged by
        server_header=False,
        backlog=socket.SOMAXCONN,
        timeout_graceful_shutdown=2 * _SECONDS_TO_FINISH,
    )
    Server(config).run(sockets=[listener])


def _line_for(relay: Relay, scope: Any) -> str:
    """One line for each exchange, with no prompt and no key."""
    words = [str(relay.status)]
    if relay.provider is None:
        words.append(f"{scope['method']} {without_query(scope['path'])[:200]}")
    else:
        words.append(f"{relay.dialect} > {relay.provider.name}/{relay.provider.model}")
    error = relay.error
    if isinstance(error, ProviderError) and error.detail and error.kind is not ErrorKind.AUTH:
        # Its words may quote the prompt, and the client has them. Those about a key it has not.
        words.append(f"failed: {error.kind} (the upstream's status was {error.status})")
    elif error is not None:
        words.append(f"failed: {error}")
    elif relay.call is not None:
        words.append(f"complete ({relay.message.stop_reason or StopReason.STOP})")
    if relay.call is not None:
        words.append(usage_in_words(relay.usage))
        if relay.seconds_to_first_byte is not None:
            words.append(f"first byte {duration(relay.seconds_to_first_byte)}")
        words.append(f"total {duration(relay.seconds)}")
        if relay.call.attempts > 1:
            words.append(f"{relay.call.attempts} attempts")
        if relay.dropped:
            words.append(f"dropped {', '.join(relay.dropped)[:200]}")
    return "  ".join(filter(None, words))
