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
    """Made by `provider()`. It builds requests, and does no I/O."""

    name: str
    vendor: Vendor = attrs.field(repr=False)
    owner: str = attrs.field(
        default=attrs.Factory(lambda self: self.vendor.name, takes_self=True), repr=False
    )
    """The name in its replies' `Origin`: the vendor's, unless it has a name and URL of its own."""
    aliases: frozenset[str] = attrs.field(default=frozenset(), repr=False)
    """Other names for `owner`."""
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
    """If a key in the environment was held back: a clause that says why, and what to pass."""
    markup: Markup | None = attrs.field(default=None, repr=False, hash=False)
    """What the clients take out of its replies' text. Each request supplies the tools."""
    unsupported: Literal["error", "drop"] = attrs.field(default="error", repr=False)
    """What becomes of a setting that the model cannot take."""

    @unsupported.validator
    def _check_unsupported(self, attribute: object, value: object) -> None:
        if value not in ("error", "drop"):
            raise RequestError(f"unsupported is {value!r}: use 'error' or 'drop'")

    def rules(self, model: str) -> ModelRules:
        """The row of the model table that applies to a model here."""
        return rules_for(model, (*self.models, *self.vendor.models))

    def build(self, request: Request, *, stream: bool = True) -> HTTPRequest:
        """The HTTP request to send. Raises `RequestError` for anything the target cannot do."""
        model = request.model or self.model
        if not model:
            raise RequestError("no model was given, by the request or by the provider")
        if self.dialect == self.vendor.dialect != (wanted := self.vendor.dialect_for(model)):
            raise RequestError(
                f"{self.name} serves {model} in the {wanted} dialect: give provider() the model, "
                f"or dialect={wanted!r}"
            )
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
        return f"{url}?{joined}" if (joined := "&".join(filter(None, (base_query, query)))) else url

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
