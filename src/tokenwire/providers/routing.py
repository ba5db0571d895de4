"""From a name, a "provider/model" string or a config mapping to a `Provider`."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypedDict, Unpack

import attrs

from ..dialects.registry import dialect_named, dialect_names
from ..dialects.requests.models import SELF_HOSTED, ModelRules
from ..dialects.requests.target import Quirks
from ..http.headers import checked_headers
from ..markup.formats import markup_names
from ..markup.parser import Markup
from ..model.errors import RequestError
from ..model.http import is_secret_name
from .provider import Provider, Secret, Signer
from .urls import base_url_of, first_set, prefix_of
from .vendors import CHAT, RESPONSES, Vendor, aliases_of, vendor_named, vendor_names

_UNKNOWN_SERVER = Quirks(keeps_reasoning_field=True)
_SETTING_TYPES: dict[str, type] = {
    **dict.fromkeys("name type model base_url dialect system_preamble region project".split(), str),
    "context_window": int,
    "headers": Mapping,
    "env": Mapping,
}


class ProviderOptions(TypedDict, total=False):
    """The keywords of `provider()`, and the keys of a config mapping beside `name` and `type`."""

    model: str | None
    base_url: str | None
    api_key: Secret | None
    token: Secret | None
    """Sent as a bearer token, whatever header the vendor's keys go in."""
    signer: Signer | None
    dialect: str | None
    context_window: int | None
    headers: Mapping[str, str] | None
    system_preamble: str | None
    """Text that goes before every request's system text, for gateways that need some."""
    models: Iterable[ModelRules] | None
    """Rows that are tried before the built-in model table."""
    unsupported: Literal["error", "drop"] | None
    """With "drop", a setting that the model cannot take is left out or clamped, and not refused."""
    markup: Markup | str | None
    """The reasoning tags and calls that its models write in their text, or that format's name."""
    region: str | None
    project: str | None
    env: Mapping[str, str] | None


def provider(name: str | Mapping[str, Any], **options: Unpack[ProviderOptions]) -> Provider:
    """A provider, by name, by "provider/model", or by a config mapping.

    A name that is not known is taken as an OpenAI-compatible server, and needs a `base_url`.
    A key from the environment is used only with its own vendor's URL.
    """
    config: dict[str, Any] = {"name": name} if isinstance(name, str) else dict(name)
    config = {key: value for key, value in (*config.items(), *options.items()) if value is not None}
    if unknown := config.keys() - {"name", "type", *ProviderOptions.__annotations__}:
        raise RequestError(f"a provider has no setting {min(map(str, unknown))!r}")
    for setting, kind in _SETTING_TYPES.items():
        if setting in config and not isinstance(config[setting], kind):
            raise RequestError(f"a provider's {setting} must be of type {kind.__name__}")
    label, _, model = (config.get("name") or config.get("type") or "").partition("/")
    model = config.get("model") or model
    vendor = _vendor(config.get("type") or label, config)
    dialect = config.get("dialect", vendor.dialect_for(model))
    if dialect not in dialect_names():
        raise RequestError(f"unknown dialect {dialect!r}; known: {', '.join(dialect_names())}")
    family = dialect_named(dialect).family
    if changes := vendor.in_dialects.get(family):
        vendor = attrs.evolve(vendor, **changes)
    env = config.get("env", os.environ)
    region = config.get("region") or first_set(env, vendor.region_variables)
    base_url, is_default, is_own = base_url_of(vendor, config.get("base_url"), region, env)
    if is_default and not _has_path(vendor, family):
        raise RequestError(f"{vendor.name} has no known path for {dialect}: give a base_url")
    api_key, token = config.get("api_key") or None, config.get("token") or None
    headers = {}
    if is_own:
        headers = {name: env[var] for name, var in vendor.header_variables.items() if env.get(var)}
    headers = checked_headers({**headers, **config.get("headers", {})})
    key_hint = None
    if not (api_key or token or config.get("signer")):
        if is_own:
            api_key = first_set(env, vendor.key_variables)
            token = None if api_key else first_set(env, vendor.token_variables)
        elif not any(map(is_secret_name, headers)):
            key_hint = _key_hint(vendor, env)
    # A server with a name and a URL of its own only speaks like its type. It signs for itself.
    signs = vendor if is_own or not label else vendor_named(label)
    owner = label if signs is None else signs.name
    is_openai = vendor.name == "openai" and is_default
    prefix = vendor.prefixes.get(dialect, vendor.prefixes.get(family))
    return Provider(
        name=label,
        owner=owner,
        aliases=aliases_of(owner),
        vendor=vendor,
        dialect=dialect,
        base_url=base_url,
        prefix=prefix_of(prefix, base_url, region, config, env),
        model=model or None,
        context_window=config.get("context_window"),
        api_key=api_key,
        token=token,
        signer=config.get("signer"),
        headers=headers,
        system_preamble=config.get("system_preamble"),
        models=_model_rows(config.get("models", ())),
        needs_key=vendor.needs_key and is_default,
        key_hint=key_hint,
        markup=_markup(config.get("markup"), dialect, is_openai),
        unsupported=config.get("unsupported", "error"),
    )


class Router:
    """Named providers from config mappings, with the built-in ones behind them."""

    def __init__(
        self, configs: Iterable[Mapping[str, Any]], *, env: Mapping[str, str] | None = None
    ) -> None:
        self._env = env
        self._providers: dict[str, Provider] = {}
        for config in configs:
            configured = provider(config, env=env)
            if self._providers.setdefault(configured.name, configured) is not configured:
                raise RequestError(f"two providers are named {configured.name!r}")

    @property
    def providers(self) -> tuple[Provider, ...]:
        """Those that it was given, in order."""
        return tuple(self._providers.values())

    def route(self, name: str) -> Provider:
        """The provider for "name" or "name/model"."""
        label, _, model = name.partition("/")
        if (found := self._providers.get(label)) is not None:
            return attrs.evolve(found, model=model) if model else found
        if vendor_named(label) is None:
            raise _unknown(label, [*self._providers, *vendor_names()])
        return provider(name, env=self._env)


def _vendor(kind: str, config: Mapping[str, Any]) -> Vendor:
    if (vendor := vendor_named(kind)) is not None:
        return vendor
    if not kind or not config.get("base_url"):
        raise _unknown(kind, vendor_names())
    dialect = kind if kind in dialect_names() else CHAT
    return Vendor(kind, dialect=dialect, quirks=_UNKNOWN_SERVER, models=SELF_HOSTED)


def _has_path(vendor: Vendor, family: str) -> bool:
    """Whether the vendor's own URL serves a dialect. Trying one on a local server is harmless."""
    own = dialect_named(vendor.dialect).family
    is_listed = family in (own, *vendor.prefixes, *vendor.in_dialects)
    return is_listed or not vendor.needs_key or {family, own} == {CHAT, RESPONSES}


def _markup(given: object, dialect: str, is_openai: bool) -> Markup | None:
    if given is None:
        # These are the dialects in which open models are served, often with their tags left in.
        may_have_tags = dialect_named(dialect).family in (CHAT, "ollama") and not is_openai
        return Markup("think") if may_have_tags else None
    if isinstance(given, Markup):
        return given
    if given not in markup_names():
        raise RequestError(f"markup is {given!r}: use a Markup, or one of {markup_names()}")
    return Markup(str(given))


def _key_hint(vendor: Vendor, env: Mapping[str, str]) -> str | None:
    """Why a key that the environment has is not sent to a URL that is not the vendor's."""
    for option, variables in (("api_key", vendor.key_variables), ("token", vendor.token_variables)):
        for variable in variables:
            if first_set(env, [variable]):
                return (
                    f"{variable} was held back, because base_url is not {vendor.name}'s own: "
                    f"pass {option}= to send a key there"
                )
    return None


def _model_rows(given: Iterable[ModelRules]) -> tuple[ModelRules, ...]:
    rows = tuple(given)
    if not all(isinstance(row, ModelRules) for row in rows):
        raise RequestError("a provider's models must be ModelRules rows; model= names a model")
    return rows


def _unknown(name: str, known: list[str]) -> RequestError:
    return RequestError(
        f"unknown provider {name!r}: give a base_url if it is OpenAI-compatible, "
        f"or write 'vendor/model' with one of {', '.join(known)}"
    )
