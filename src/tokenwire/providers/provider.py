"""A provider: one place to send requests, with its credentials."""

from collections.abc import Callable, Mapping
from typing import Literal, TypeAlias
from urllib.parse import urlsplit

import attrs

from ..dialects.registry import dialect_named
from ..dialects.requests.builder import Builder
from ..dialects.requests.models import ModelRules, rules_for
from ..dialects.requests.target import Target
from ..http.headers import checked_headers
from ..json.codec import dumps
from ..markup.parser import Markup
from ..model.errors import RequestError
from ..model.http import HTTPRequest, RequestHeaders, without_query
from ..model.request import Request
from .vendors import Vendor

Secret: TypeAlias = str | Callable[[], str]
"""A credential, or a function that gives the current one. It is called for every attempt."""

Signer: TypeAlias = Callable[[HTTPRequest], HTTPRequest]

USER_AGENT = "tokenwire"


class CredentialUnavailable(RequestError):
    """A signer could not get its credential. The request is sound, so a fallback may take it."""


@attrs.frozen(kw_only=True)
class Provider:
    """One place to send requests: a vendor, a dialect, a URL and a credential.

    Make one with `provider`. It builds requests and does no I/O, so give it to a client, or send
    what `build` returns yourself. Its repr shows no credential.

    Attributes:
        name: The name that it was made under.
        vendor: The kind of server that it is.
        owner: The name in its replies' `Origin`. Signatures go back only to their owner. That is
            the vendor, unless the provider has both a name and a `base_url` of its own. So
            ``{"name": "kimi-a", "type": "anthropic", "base_url": ...}`` and ``anthropic`` never see
            each other's signatures. For a gateway to Anthropic itself, keep the name ``anthropic``.
        aliases: Other names for `owner`.
        dialect: The protocol that it is spoken to in.
        base_url: The URL that paths are added to.
        prefix: What follows `base_url`, where that is not the dialect's usual version.
        model: The model for requests that name none.
        context_window: As given to `provider`.
        api_key: As given to `provider`, or from the environment.
        token: As given to `provider`, or from the environment.
        signer: As given to `provider`.
        headers: The headers for every request, with lower-case names.
        system_preamble: As given to `provider`.
        models: The caller's own `ModelRules`.
        needs_key: Whether `build` refuses to go on without a credential.
        key_hint: If a key in the environment was held back, a clause that says why and what to
            pass. Otherwise `None`.
        markup: What the clients take out of its replies' text. Each request supplies the tools.
        unsupported: "error" or "drop", for a setting that the model cannot take.
    """

    name: str
    vendor: Vendor = attrs.field(repr=False)
    owner: str = attrs.field(
        default=attrs.Factory(lambda self: self.vendor.name, takes_self=True), repr=False
    )
    aliases: frozenset[str] = attrs.field(default=frozenset(), repr=False)
    dialect: str
    base_url: str = attrs.field(repr=lambda url: repr(without_query(url)))
    prefix: str | None = attrs.field(default=None, repr=False)
    model: str | None = None
    context_window: int | None = None
    api_key: Secret | None = attrs.field(default=None, repr=False)
    token: Secret | None = attrs.field(default=None, repr=False)
    signer: Signer | None = attrs.field(default=None, repr=False)
    headers: RequestHeaders = attrs.field(factory=RequestHeaders, repr=False, hash=False)
    system_preamble: str | None = attrs.field(default=None, repr=False)
    models: tuple[ModelRules, ...] = attrs.field(default=(), repr=False)
    needs_key: bool = attrs.field(default=False, repr=False)
    key_hint: str | None = attrs.field(default=None, repr=False)
    markup: Markup | None = attrs.field(default=None, repr=False, hash=False)
    unsupported: Literal["error", "drop"] = attrs.field(default="error", repr=False)

    @unsupported.validator
    def _check_unsupported(self, attribute: object, value: object) -> None:
        if value not in ("error", "drop"):
            raise RequestError(f"unsupported is {value!r}: use 'error' or 'drop'")

    def rules(self, model: str) -> ModelRules:
        """Return the row of the model table that applies to a model here."""
        return rules_for(model, (*self.models, *self.vendor.models))

    def build(self, request: Request, *, stream: bool = True) -> HTTPRequest:
        """Return the HTTP request to send for a `Request`, with its history repaired.

        What the target is known to refuse raises here. In doubt, the request is built and the
        vendor answers. A value that asks for nothing, such as ``temperature=1``, is left out where
        it would be refused. No target takes two tools of one name, or an SVG image. `Tool` has the
        rules for names. These dialects refuse more:

        - ``openai-chat``: documents by URL, except on OpenRouter. For OpenAI, `top_k` and more than
          four stop sequences.
        - ``openai-responses``: stop sequences, `top_k`, `seed`, penalties and audio.
        - ``anthropic``: `seed`, penalties, JSON output with no schema, and files other than PDF,
          text and common images.
        - ``ollama``: documents, images by URL, a forced tool and ``parallel_tool_calls=False``.
        - ``gemini``: ``parallel_tool_calls=False``.
        - ``gemini-interactions``: `top_k`, penalties and ``parallel_tool_calls=False``.
        - ``cohere``: documents other than text, more than five stop sequences and
          ``parallel_tool_calls=False``. To have it cite documents, pass them in `extra_body`, under
          "documents".
        - ``bedrock``: `seed`, penalties, `top_k` except for Claude and Nova, JSON output with no
          schema, audio, URLs other than ``s3://`` and ``parallel_tool_calls=False``. Except for
          Claude, ``tool_choice="none"`` once the history has calls.

        So do these vendors and models:

        - OpenAI and Azure: TIFF, BMP, HEIC and AVIF images, video, and audio other than WAV and
          MP3. Their reasoning models refuse sampling settings while thinking. On Chat, GPT-5.4, 5.6
          and 6 refuse tools while thinking, so use Responses.
        - Claude from 4.6: a conversation that ends on the model's turn, unless that was paused.
        - Claude from 4.7: sampling settings. Earlier models refuse them while thinking, but for a
          `top_p` from 0.95 up. Claude 4.5 and 4.6 refuse `temperature` together with `top_p`.
        - Claude Opus and Sonnet from 5.5, and Fable and Mythos from 5.1: a forced tool. Any Claude
          refuses one while thinking with a budget.
        - The Gemini API: penalties. On Vertex, so do models from 3.5 Flash-Lite on, and Gemini 3
          image models.
        - The known models on Bedrock, except Nova: video.
        - Cohere's Command R and text-only Command A: images.
        - DeepSeek: a JSON Schema for output, documents, audio, and a forced tool while thinking.
        - Moonshot: images by URL, documents and audio. Kimi refuses a forced tool while thinking,
          and sampling settings but for a `top_p` of 0.95.
        - Groq, Z.ai and Alibaba: documents and audio. Groq refuses the same images as OpenAI.
        - vLLM: documents.

        Args:
            request: What to ask.
            stream: Whether to ask for a streamed response.

        Raises:
            RequestError: The target cannot take the request, or there is no model or no credential.
        """
        model = request.model or self.model
        if not model:
            raise RequestError("no model was given, by the request or by the provider")
        self._check_model(model)
        given = self.headers | checked_headers(request.extra_headers or {})
        dialect = dialect_named(self.dialect)
        target = Target(
            vendor=self.vendor.name,
            owners=self.aliases | {self.owner},
            dialect=dialect,
            model=model,
            rules=self.rules(model),
            quirks=self.vendor.quirks,
            stream=stream,
            context_window=self.context_window,
            system_preamble=self.system_preamble,
            headers=given,
            drops_settings=self.unsupported == "drop",
        )
        builder = dialect.load_builder()(request, target)
        try:
            body = dumps(builder.body())
        except (TypeError, ValueError, RecursionError) as error:
            raise RequestError(f"the request holds something that is not JSON: {error}") from None
        headers = RequestHeaders({"content-type": "application/json", "user-agent": USER_AGENT})
        headers |= builder.headers()
        key_header = (self.vendor.key_header or builder.key_header).lower()
        headers |= self._credentials(key_header, given)
        headers |= given
        headers |= checked_headers(builder.merged_headers())
        http = HTTPRequest("POST", self._url(builder), headers, body, key_header=key_header)
        if self.signer is not None:
            http = self.signer(http)
        # Set last, because a signer may make its request afresh.
        if builder.dropped:
            http = attrs.evolve(http, dropped=tuple(sorted(builder.dropped)))
        return http

    def _check_model(self, model: str) -> None:
        """Refuse a model that this provider's URL cannot lead to."""
        collection, slash, _ = model.partition("/")
        # Vertex has a path for each publisher, which is chosen by the model's bare name.
        if "/publishers/" in (self.prefix or "") and slash:
            if collection not in ("models", "tunedModels"):
                raise RequestError(
                    f"{model!r} names a publisher, but {self.name} takes only Google's and "
                    "Anthropic's models, by their bare names, as in 'vertex/claude-opus-4-8'"
                )
        wanted = self.vendor.dialect_for(model)
        if self.dialect == self.vendor.dialect and self.dialect != wanted:
            raise RequestError(
                f"{self.name} serves {model} in the {wanted} dialect: give provider() the model, "
                f"or dialect={wanted!r}"
            )

    def _url(self, builder: Builder) -> str:
        base, _, base_query = self.base_url.partition("?")
        base = base.rstrip("/")
        prefix = builder.prefix if self.prefix is None else self.prefix
        # The base may already end in the prefix, or in the start of it.
        segments = prefix.split("/")
        ends = urlsplit(base).path.endswith
        overlap = next(n for n in range(len(segments), 0, -1) if ends("/".join(segments[:n])))
        path, _, query = builder.path().partition("?")
        url = "/".join([base, *segments[overlap:]]) + path
        query = "&".join(filter(None, (base_query, query)))
        return f"{url}?{query}" if query else url

    def _credentials(self, header: str, given: Mapping[str, str]) -> Mapping[str, str]:
        if self.token is not None:
            header, secret = "authorization", self.token
        elif self.api_key is not None:
            secret = self.api_key
        elif self.needs_key and not (self.signer or header in given or "authorization" in given):
            variables = " or ".join(self.vendor.key_variables)
            advice = f"set {variables}, or pass api_key=" if variables else "pass token="
            raise RequestError(f"{self.name} needs a credential: {advice}")
        else:
            return {}
        value = secret() if callable(secret) else secret
        if not isinstance(value, str) or not value.strip():
            raise RequestError("a credential must be text, or a plain function that returns text")
        return checked_headers({header: f"Bearer {value}" if header == "authorization" else value})
