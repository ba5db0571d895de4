"""One exchange of a gateway: a client's request in any dialect, answered by any upstream.

::

    client's request --parse--> Request --route, build--> Call --> upstream
    client's response <--write-- events of the Call <-------------+

The response is held back until the upstream has given content. Until then nothing is promised, so
a failed attempt can be made again unseen, and the last failure can still have its own status.
Once bytes are out there are no more retries, and a failure ends the stream in the client's error::

    the upstream                      the client gets
    attempt 1: status 429             nothing
    attempt 2: status 200, a start    nothing yet
               the text "Par"         status 200, the start, "Par"
               the connection drops   its dialect's error frame
"""

import re
import secrets
from collections.abc import Callable, Sequence
from typing import TypedDict, Unpack

import attrs

from ..calls.call import CONTENT_EVENTS, Call
from ..calls.policy import DEFAULT_RETRY, DEFAULT_TIMEOUTS, Retry, Timeouts
from ..calls.recording import Recorder
from ..decoding.decoder import Headers, lower_case
from ..dialects.dialect import Dialect
from ..dialects.registry import dialect_named
from ..encoding.encoder import Encoder
from ..encoding.forwarder import Forwarder
from ..markup.parser import Markup
from ..model.call_events import CallEvent, Retrying
from ..model.errors import RequestError, StreamError, TokenwireError, TruncatedError
from ..model.events import Failed
from ..model.http import without_query
from ..model.limits import DEFAULT_LIMITS, Limits
from ..model.message import NO_USAGE, NOTHING_ARRIVED, Message, Origin, Usage
from ..model.request import Request, Turn
from ..providers.provider import Provider
from ..providers.routing import Router
from .access import keys_shown
from .answers import Answer, Refused, dialect_at, own_answer, refusal
from .parse import parse_request
from .store import ReasoningStore, Trail
from .upstreams import Upstreams

_LONGEST_HOLD = 10.0
"""Seconds after which an upstream's keep-alives go on, or proxies would drop the quiet client."""
_STREAM_HEADERS = {"cache-control": "no-cache", "x-accel-buffering": "no"}
_is_worth_passing = re.compile("^(x-)?request-id$|ratelimit").search


class RelayOptions(TypedDict, total=False):
    """The keywords of a `Relay` that are the same for every exchange. `Relay` describes them."""

    store: ReasoningStore | None
    rewrite: Callable[[Request], Request] | None
    retry: Retry
    timeouts: Timeouts
    limits: Limits
    record: Recorder | None


class _TappedCall(Call):
    """A call that keeps the bytes that it is given, for a relay to pass on."""

    arrived: list[bytes]

    def data(self, chunk: bytes, now: float) -> list[CallEvent]:
        self.arrived.append(chunk)
        return super().data(chunk, now)


class Relay:
    """One exchange of a gateway, with no I/O. It answers a client of any dialect from any upstream.

    Make one for each HTTP request. If `call` is `None`, send `status`, `headers` and `answer`, and
    the exchange is over. Otherwise drive `call` like any other `Call`, give the events of each
    report to `write`, and send on what that returns until `done`. If the client leaves, close the
    upstream's connection and call `abort`.

    A bad request never raises: it is answered with an error in the client's own dialect. A relay
    does not check who is calling.

    Args:
        upstream: A `Provider`, whose model replaces the client's if it has one. Or a `Router`,
            with which a client names ``name``, ``name/model``, or the model of one of its
            providers. The router's built-in providers are never served.
        method: The request's method.
        path: The request's path, with its query and still percent-encoded.
        headers: The request's headers. None goes upstream, but ``anthropic-beta`` reaches Claude.
        body: The request's body, or an error to refuse it with if you have chosen not to read it.
        now: The time on the clock that will be given to `call`.
        created: The Unix time to report in the reply.
        caller: Who is asking, for the ``store``. By default it is the key that the client sent.

    Keyword Args:
        store: A `ReasoningStore`, for clients that cannot send reasoning back.
        rewrite: A function that returns each `Request`, changed or not, before it is routed. It
            may raise `RequestError` to refuse one.
        retry: The `Retry` policy of the call upstream.
        timeouts: The `Timeouts` of the call upstream.
        limits: The `Limits` on the upstream's response.
        record: A `Recorder`, which is given the upstream's side of the exchange.

    Attributes:
        status: The HTTP status. Send it with the first bytes, since it can change until then.
        headers: The HTTP headers to send with `status`.
        answer: The whole body, if there is no `call`.
        done: Whether the response has ended.
        error: Once `done`, why the client did not get a whole reply, or `None`. The upstream's
            words about its key are here, and are not sent to the client.
        dialect: The client's dialect, or `None` if the path does not ask for a reply.
        provider: Where the request was routed, with the model that was asked for, or `None`.
        dropped: The settings that the upstream could not take, and so were left out or changed.
        seconds_to_first_byte: How long the response took to begin, or `None` if no reply began.
        seconds: How long the exchange took, once `done`.

    Example:
        An Ollama client is answered by an upstream that speaks Chat Completions.

        >>> from tokenwire import Relay, assistant, encode, provider
        >>> upstream = provider("vllm/my-model", base_url="http://127.0.0.1:8000/v1")
        >>> body = b'{"model": "any", "messages": [{"role": "user", "content": "Hi"}]}'
        >>> relay = Relay(upstream, "POST", "/api/chat", {}, body)
        >>> relay.call.next_action(0).request.url
        'http://127.0.0.1:8000/v1/chat/completions'
        >>> relay.call.response(200, {}, 0)
        []
        >>> events = relay.call.data(encode("openai-chat", assistant("Hello")), 0)
        >>> b'"content":"Hello"' in relay.write(events, 0)
        True
        >>> relay.status, relay.done, relay.error
        (200, True, None)

    **Paths.** The end of the path says which dialect the client speaks, so any prefix will do.

    - OpenAI: ``/chat/completions`` and ``/responses``; ``/models``, ``/responses/input_tokens``.
    - Anthropic: ``/v1/messages``, and its Bedrock and Vertex paths; ``/v1/models``,
      ``/v1/messages/count_tokens``.
    - Gemini: ``:generateContent``, ``:streamGenerateContent?alt=sse`` and ``/interactions``;
      ``/models``, ``:countTokens``.
    - Ollama: ``/api/chat`` and ``/api/generate``; ``/api/tags``, ``/api/show``, ``/api/version``.
    - Bedrock: ``/converse`` and ``/converse-stream``; ``/count-tokens``.
    - Cohere: ``/v2/chat``.

    Those after a semicolon are answered with no call. A token count is an estimate: a token for
    each 3.5 bytes of the body, and 1,600 for each attachment. It errs high on prose, so an agent
    compacts a little early.

    **Seals.** A vendor's signed reasoning is sealed into a field that the client sends back.

    - Anthropic and Bedrock: the signature of thinking. A signed call's is in redacted thinking
      beside it.
    - Responses: ``encrypted_content``.
    - Gemini: ``thoughtSignature``, of both the thought and the first call after it.
    - Chat: ``reasoning_details``, and ``extra_content`` of the first call after it.
    - Interactions: the signature of a thought.

    A seal is base64 of the reasoning's text, its signature, and who made it. It is not encrypted,
    and it is not trusted: a signature goes only to the vendor that the seal names, and a damaged
    seal is ignored. Within one dialect there are no seals, unless a router has two vendors that
    speak it.
    """

    def __init__(
        self,
        upstream: Provider | Router,
        method: str,
        path: str,
        headers: Headers,
        body: bytes | RequestError,
        *,
        now: float = 0.0,
        created: int = 0,
        caller: str | None = None,
        **options: Unpack[RelayOptions],
    ) -> None:
        self.status = 200
        self.headers: dict[str, str] = {}
        self.answer = b""
        self.done = False
        self.error: TokenwireError | None = None
        self.dialect: str | None = None
        self.provider: Provider | None = None
        self.dropped: tuple[str, ...] = ()
        self.seconds_to_first_byte: float | None = None
        self.seconds = 0.0
        self._call: _TappedCall | None = None
        self._path = path
        self._began_at = now
        self._created = created
        self._options = options
        self._trail: Trail | None = None
        self._forwarder: Forwarder | None = None
        self._held: list[bytes] | None = []
        """What has been written but not returned. `None` once the response has begun."""
        self._has_content = False
        named = lower_case(headers)
        self._user_agent = named.get("user-agent", "")
        try:
            if isinstance(body, RequestError):
                raise body
            self._begin(Upstreams(upstream), method, named, body, caller)
        except RequestError as error:
            self._call, self.error = None, error
            self._answer_with(refusal(path, error))

    @property
    def call(self) -> Call | None:
        """The call to the upstream, or `None` if the relay has answered by itself."""
        return self._call

    @property
    def usage(self) -> Usage:
        """What the upstream has reported so far, over all attempts.

        A count that was not reported is `None`. Chat servers mostly report usage last, so a cut
        stream may have cost more than this shows.
        """
        return NO_USAGE if self._call is None else self._call.usage

    @property
    def message(self) -> Message:
        """The upstream's reply, or as much of it as has arrived."""
        return NOTHING_ARRIVED if self._call is None else self._call.partial

    def write(self, events: Sequence[CallEvent], now: float) -> bytes:
        """Take the events of one report to `call`, and return the bytes to send on.

        Give all the events of a report together, and call this even if there were none. Nothing is
        returned until the upstream has given content, has failed for good, or is still sending
        keep-alives after 10 seconds. Stop driving the call once `done` is true.
        """
        call = self._call
        if call is None or self.done:
            return b""
        chunk = b"".join(call.arrived)
        call.arrived.clear()
        if self._held is None and self._forwarder is not None:
            data = self._forwarder.write(chunk, events)
        else:
            data = self._hold_or_begin(call, chunk, events, now)
        if self._encoder.done:
            self._end(call, now)
        return data

    def abort(self, reason: str, now: float) -> bytes:
        """End the exchange early, as when the client has left or the server is shutting down.

        Returns the bytes of an error that gives `reason`, for a client that is still there. Once
        `done` is true it does nothing, so it is safe in a ``finally``.
        """
        if self._call is None or self.done:
            return b""
        self._call.abandon(now)
        error = TruncatedError(reason, partial=self._call.partial)
        data = self._fail_with_status(error) if self._held is not None else b""
        data = data or self._encoder.encode(Failed(error))
        self._end(self._call, now)
        return data

    # The request

    def _begin(
        self,
        upstreams: Upstreams,
        method: str,
        headers: dict[str, str],
        body: bytes,
        caller: str | None,
    ) -> None:
        path = self._path
        if headers.get("content-encoding", "identity") != "identity":
            raise Refused(415, "the request's body must not be compressed")
        dialect = dialect_at(path) if method == "POST" else None
        if dialect is None:
            answer = own_answer(method, path, headers, body, upstreams.model_names())
            if answer is None:
                raise Refused(404, f"nothing is served at {method} {without_query(path)[:200]!a}")
            self._answer_with(answer)
            return
        self.dialect = dialect.name
        request = parse_request(dialect.name, body, path=path, headers=headers)
        rewrite = self._options.get("rewrite")
        if rewrite is not None:
            request = rewrite(request)
        provider = self.provider = upstreams.serving(request.model)
        if provider is None:
            known = ", ".join(upstreams.model_names())
            raise Refused(404, f"the model {(request.model or '')[:200]!a} is not one of: {known}")
        # A vendor's own signatures can go to the client only if they could be no other's.
        is_native = dialect_named(provider.dialect).family == dialect.family
        self._is_sealed = not is_native or len(upstreams.signers_in(dialect.family)) > 1
        store = self._options.get("store")
        if not self._is_sealed:
            request = _with_turns(request, lambda turn: _made_by(provider, turn))
            request = attrs.evolve(request, origin=Origin(dialect.name, provider.owner))
        elif store is not None:
            if caller is None:
                caller = "\n".join(keys_shown(path, headers))
            request = self._with_recalled_turns(request, store, caller)
        self._request = attrs.evolve(request, model=provider.model)
        self._prepare_call(dialect, provider)

    def _with_recalled_turns(self, request: Request, store: ReasoningStore, caller: str) -> Request:
        trail = self._trail = Trail(caller, request)

        def recalled(turn: Turn) -> Turn:
            key = trail.walk(turn)
            if isinstance(turn, Message) and _is_unclaimed(turn):
                return store.recall(key, turn)
            return turn

        return _with_turns(request, recalled)

    def _prepare_call(self, dialect: Dialect, provider: Provider) -> None:
        options = self._options
        # Calls that are taken out of the text change the reply, so its own bytes cannot go on.
        markup_format = "none" if provider.markup is None else provider.markup.format
        reads_calls = markup_format not in ("think", "none")
        may_pass = not self._is_sealed and provider.dialect == dialect.name and not reads_calls
        call = self._call = _TappedCall(
            provider,
            self._request,
            retry=options.get("retry", DEFAULT_RETRY),
            timeouts=options.get("timeouts", DEFAULT_TIMEOUTS),
            stream=bool(self._request.streamed),
            unseen=True,
            record=options.get("record"),
            limits=options.get("limits", DEFAULT_LIMITS),
            markup=Markup("none") if may_pass else None,
        )
        call.arrived = []
        self._may_pass = may_pass and not call.renames_tools
        self.dropped = call.prepare().dropped
        self._maker = Origin(provider.dialect, provider.owner, asked_model=provider.model)
        self._encoder = self._new_encoder(stream=bool(self._request.streamed))

    def _answer_with(self, answer: Answer) -> None:
        self.status, self.headers, self.answer = answer.status, answer.headers, answer.body
        self.done = True

    # The response

    def _new_encoder(self, *, stream: bool) -> Encoder:
        assert self.dialect is not None  # there is a call, so the path named a dialect
        return Encoder(
            self.dialect,
            stream=stream,
            path=self._path,
            source=self._maker.dialect,
            seal=self._maker if self._is_sealed else None,
            request=self._request,
            user_agent=self._user_agent,
            id=secrets.token_hex(12),
            created=self._created,
            limits=self._options.get("limits", DEFAULT_LIMITS),
        )

    def _hold_or_begin(
        self, call: Call, chunk: bytes, events: Sequence[CallEvent], now: float
    ) -> bytes:
        """Write to the held response, and return all of it if the time has come to begin."""
        assert self._held is not None
        kinds = set(map(type, events))
        if Retrying in kinds:
            self._held, self._forwarder, self._has_content = [], None, False
            self._encoder = self._new_encoder(stream=self._encoder.stream)
            return b""
        if events and isinstance(events[-1], Failed):
            return self._fail_with_status(events[-1].error)
        if self._forwarder is None:
            if call.decoder is None:
                return b""
            self._forwarder = Forwarder(call.decoder, self._encoder, may_pass=self._may_pass)
        data = self._forwarder.write(chunk, events)
        if data:
            self._held.append(data)
        if self._encoder.error is not None:
            return self._fail_with_status(self._encoder.error)
        self._has_content = self._has_content or not kinds.isdisjoint(CONTENT_EVENTS)
        is_due = self._has_content or self._encoder.done or now - self._began_at >= _LONGEST_HOLD
        if not (self._held and is_due):
            return b""
        call.commit()
        return self._begin_response(call, b"".join(self._held), now)

    def _fail_with_status(self, error: StreamError) -> bytes:
        self._encoder = self._new_encoder(stream=False)
        data = self._encoder.encode(Failed(error))
        self.status, self.headers, self._held = self._encoder.status, self._encoder.headers, None
        return data

    def _begin_response(self, call: Call, data: bytes, now: float) -> bytes:
        self._held = None
        self.seconds_to_first_byte = now - self._began_at
        self.headers = self._encoder.headers | (_STREAM_HEADERS if self._encoder.stream else {})
        if self._may_pass:
            self.headers |= {n: v for n, v in call.headers.items() if _is_worth_passing(n)}
        return data

    def _end(self, call: Call, now: float) -> None:
        self.done, self.error = True, self._encoder.error
        self.seconds = now - self._began_at
        store = self._options.get("store")
        if not call.done:  # the reply cannot be translated, so the rest is of no use
            call.abandon(now)
        elif self.error is None and store is not None and self._trail is not None:
            store.keep(self._trail.walk(call.partial), call.partial)


def _with_turns(request: Request, change: Callable[[Turn], Turn]) -> Request:
    return attrs.evolve(request, messages=[change(turn) for turn in request.messages])


def _is_unclaimed(turn: Message) -> bool:
    """Whether a parsed turn had no seal to say who made it."""
    return turn.origin is not None and turn.origin.provider is None


def _made_by(provider: Provider, turn: Turn) -> Turn:
    if isinstance(turn, Message) and _is_unclaimed(turn):
        return attrs.evolve(turn, origin=Origin(provider.dialect, provider.owner))
    return turn
