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
    signer: Signer | None
    dialect: str | None
    context_window: int | None
    headers: Mapping[str, str] | None
    system_preamble: str | None
    models: Iterable[ModelRules] | None
    unsupported: Literal["error", "drop"] | None
    markup: Markup | str | None
    region: str | None
    project: str | None
    env: Mapping[str, str] | None


def provider(name: str | Mapping[str, Any], **options: Unpack[ProviderOptions]) -> Provider:
    """Make a `Provider`, which says where requests go and with what credential.

    A key from the environment is used only with its own vendor's URL. With any other `base_url`,
    pass the key yourself.

    Args:
        name: A vendor's name, or "vendor/model", where the model is all that follows the first
            slash. A name that is not known is taken as an OpenAI-compatible Chat server, and needs
            a `base_url`. Or a config mapping with a ``name``, a ``type`` (a vendor, by default the
            name) and any of the keywords.

    Keyword Args:
        model: For requests that name none. It is escaped where it goes in a URL.
        base_url: An http or https URL. A query is kept. A version such as ``/v1`` that the vendor's
            paths need is added unless it is there. For ``openai`` and unknown servers, include it
            yourself.
        dialect: Another dialect that the server speaks. "anthropic" has its real path on DeepSeek,
            Moonshot, Z.ai, MiniMax, OpenRouter, xAI and Fireworks, and so has "openai-chat" on
            Bedrock. Chat and Responses are taken to share one base URL. A hosted vendor with no
            known path for a dialect needs a `base_url`.
        api_key: Goes in the vendor's key header. It may be a plain function, which is called for
            every attempt.
        token: Goes as ``Authorization: Bearer``, and wins over `api_key`. It may be a function too.
        signer: A function from one `HTTPRequest` to another, which is run last.
        headers: For every request. Values must be printable ASCII, so a line break is refused.
        system_preamble: Text to put before every request's system text.
        context_window: Sent in Ollama's own dialect as ``num_ctx``. No other dialect has a field
            for it, not even on Ollama.
        models: Your own `ModelRules`, which are tried before the vendor's.
        markup: The reasoning tags and calls that its models write in their text, as a `Markup` or
            a format's name.
        unsupported: What becomes of a setting that the model cannot take. "error", the default,
            raises. With "drop", `HTTPRequest.dropped` names each of these changes:

            - Sampling settings, `stop`, `tool_choice` and `parallel_tool_calls` are left out. Of
              `temperature` and `top_p` together, `top_p` goes. Of too many stop sequences, the
              first ones stay.
            - A `max_tokens` or `temperature` over Claude's limit becomes that limit. By default
              they are sent as they are.
            - `thinking` is left out for a model that cannot think. "off" becomes the lowest effort
              for one that always does. Thinking that rules out tools on Chat becomes "off", if the
              model allows it.
            - A parsed request's field that the target lacks, such as ``n``, is left out, unless it
              holds tools or a schema.

            Messages, `output` and your own tools are never dropped.
        region: For Bedrock and Vertex.
        project: For Vertex.
        env: A mapping to read in place of `os.environ`.

    Raises:
        RequestError: The name is unknown and there is no `base_url`, or a setting is wrong. A
            missing key is reported later, by `Provider.build`.

    Example:
        >>> from tokenwire import Request, provider, user
        >>> deepseek = provider("deepseek/deepseek-v4-pro", env={"DEEPSEEK_API_KEY": "your-key"})
        >>> deepseek.dialect, deepseek.model
        ('openai-chat', 'deepseek-v4-pro')
        >>> deepseek.build(Request(messages=[user("Hi")])).url
        'https://api.deepseek.com/chat/completions'
    """
    config = _checked_config(name, options)
    label, _, model = (config.get("name") or config.get("type") or "").partition("/")
    model = config.get("model") or model
    vendor = _vendor(config.get("type") or label, config)
    dialect = config.get("dialect", vendor.dialect_for(model))
    if dialect not in dialect_names():
        raise RequestError(f"unknown dialect {dialect!r}; known: {', '.join(dialect_names())}")
    family = dialect_named(dialect).family
    changes = vendor.in_dialects.get(family)
    if changes:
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
    """Named providers from config mappings, with the built-in vendors behind them.

    Args:
        configs: Mappings such as `provider` takes.
        env: A mapping to read in place of `os.environ`.

    Raises:
        RequestError: A config is wrong, or two have one name.
    """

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
        """The providers that it was given, in order."""
        return tuple(self._providers.values())

    def route(self, name: str) -> Provider:
        """Return the provider for "name" or "name/model".

        Raises:
            RequestError: No config and no vendor has that name. The error lists those that exist.
        """
        label, _, model = name.partition("/")
        found = self._providers.get(label)
        if found is not None:
            return attrs.evolve(found, model=model) if model else found
        if vendor_named(label) is None:
            raise _unknown(label, [*self._providers, *vendor_names()])
        return provider(name, env=self._env)


def _checked_config(name: str | Mapping[str, Any], options: ProviderOptions) -> dict[str, Any]:
    """All the settings in one mapping, without those that are `None`."""
    given = {"name": name} if isinstance(name, str) else dict(name)
    config = {key: value for key, value in (*given.items(), *options.items()) if value is not None}
    unknown = config.keys() - {"name", "type", *ProviderOptions.__annotations__}
    if unknown:
        raise RequestError(f"a provider has no setting {min(map(str, unknown))!r}")
    for setting, kind in _SETTING_TYPES.items():
        if setting in config and not isinstance(config[setting], kind):
            raise RequestError(f"a provider's {setting} must be of type {kind.__name__}")
    return config


def _vendor(kind: str, config: Mapping[str, Any]) -> Vendor:
    vendor = vendor_named(kind)
    if vendor is not None:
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
