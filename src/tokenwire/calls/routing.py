"""From a name, a "provider/model" string or a config mapping to a `Provider`."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any, TypedDict, Unpack
from urllib.parse import urlsplit

import attrs

from ..dialects.models import ModelRules
from ..dialects.registry import dialect_names
from ..dialects.target import Quirks
from ..model.errors import RequestError
from .provider import Provider, Secret, Signer, checked_headers
from .vendors import CHAT, Vendor, vendor_named, vendor_names

_url_segment = re.compile(r"[A-Za-z0-9][A-Za-z0-9_:.-]*").fullmatch
_region = re.compile(r"[a-z0-9-]+").fullmatch
_OLLAMA_PORT = 11434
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
    vendor = _vendor(config.get("type") or label, config)
    dialect = config.get("dialect", vendor.dialect)
    if dialect not in dialect_names():
        raise RequestError(f"unknown dialect {dialect!r}; known: {', '.join(dialect_names())}")
    env = config.get("env", os.environ)
    region = config.get("region") or _first_set(env, vendor.region_variables)
    base_url, is_default, is_own = _base_url(vendor, config.get("base_url"), region, env)
    api_key, token = config.get("api_key") or None, config.get("token") or None
    headers = {}
    if is_own:
        headers = {name: env[var] for name, var in vendor.header_variables.items() if env.get(var)}
        if not (api_key or token or config.get("signer")):
            api_key = _first_set(env, vendor.key_variables)
            token = None if api_key else _first_set(env, vendor.token_variables)
    return Provider(
        name=label,
        vendor=vendor,
        dialect=dialect,
        base_url=base_url,
        prefix=_prefix(vendor.prefixes.get(dialect), base_url, region, config, env),
        model=config.get("model") or model or None,
        context_window=config.get("context_window"),
        api_key=api_key,
        token=token,
        signer=config.get("signer"),
        headers=checked_headers({**headers, **config.get("headers", {})}),
        system_preamble=config.get("system_preamble"),
        models=_model_rows(config.get("models", ())),
        needs_key=vendor.needs_key and is_default,
    )


class Router:
    """Named providers from config mappings, with the built-in ones behind them."""

    def __init__(
        self, configs: Iterable[Mapping[str, Any]], *, env: Mapping[str, str] | None = None
    ) -> None:
        self._env = env
        self._providers: dict[str, Provider] = {}
        for config in configs:
            made = provider(config, env=env)
            if self._providers.setdefault(made.name, made) is not made:
                raise RequestError(f"two providers are named {made.name!r}")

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
    return Vendor(kind, dialect=dialect, quirks=_UNKNOWN_SERVER)


def _model_rows(given: Iterable[ModelRules]) -> tuple[ModelRules, ...]:
    rows = tuple(given)
    if not all(isinstance(row, ModelRules) for row in rows):
        raise RequestError("a provider's models must be ModelRules rows; model= names a model")
    return rows


def _unknown(name: str, known: list[str]) -> RequestError:
    return RequestError(
        f"unknown provider {name!r}: give a base_url if it is OpenAI-compatible, "
        f"or use one of {', '.join(known)}"
    )


def _first_set(env: Mapping[str, str], variables: Iterable[str]) -> str | None:
    return next((value for name in variables if (value := env.get(name, "").strip())), None)


def _base_url(
    vendor: Vendor, given: str | None, region: str | None, env: Mapping[str, str]
) -> tuple[str, bool, bool]:
    """The URL, whether it is the vendor's default, and whether its key may go there."""
    if region is not None and not _region(region):
        raise RequestError(f"{region!r} is not a region")
    default = vendor.region_urls.get(region, vendor.base_url)
    if default and "{region}" in default:
        default = default.replace("{region}", region) if region else None
    from_env = _first_set(env, filter(None, [vendor.base_url_variable]))
    if from_env and vendor.name == "ollama" and "://" not in from_env:
        host, slash, path = from_env.partition("/")
        port = "" if re.search(r":\d+$", host) else f":{_OLLAMA_PORT}"
        from_env = f"http://{'127.0.0.1' * host.startswith(':')}{host}{port}{slash}{path}"
    url = given or from_env or default
    if url is None:
        needed = "a region or a base_url" if vendor.base_url else "a base_url"
        raise RequestError(f"{vendor.name} needs {needed}")
    _check_url(url)
    is_default, is_from_env = (
        url.rstrip("/") == (own or "").rstrip("/") for own in (default, from_env)
    )
    return url, is_default, is_default or is_from_env


def _check_url(url: str) -> None:
    """The URL may hold a secret, so it stays out of these messages."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not re.fullmatch(r'[!"$-~]+', url):
        raise RequestError("base_url must be an http:// or https:// URL, in ASCII, with no spaces")
    if "@" in parts.netloc:
        raise RequestError("base_url may not hold credentials: pass api_key= or headers=")


def _prefix(
    prefix: str | None,
    base_url: str,
    region: str | None,
    config: Mapping[str, Any],
    env: Mapping[str, str],
) -> str | None:
    if prefix is None or "{project}" not in prefix:
        # Azure's older URLs name a deployment, and have no version prefix.
        return "" if "/openai/deployments/" in base_url else prefix
    if "/projects/" in base_url:
        return prefix.rpartition("{region}")[2]
    project = config.get("project") or env.get("GOOGLE_CLOUD_PROJECT")
    if not project:
        if config.get("base_url") or config.get("api_key"):
            return "/v1/publishers/google"  # express mode, or a gateway that knows the project
        raise RequestError("vertex needs project=, or GOOGLE_CLOUD_PROJECT")
    if not _url_segment(project):
        raise RequestError(f"{project!r} is not a project id")
    return prefix.format(project=project, region=region or "global")
