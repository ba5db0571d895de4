"""The known kinds of provider, as data."""

from collections.abc import Mapping
from typing import Any

import attrs

from ..dialects.requests import models
from ..dialects.requests.models import ModelRules
from ..dialects.requests.target import Quirks

CHAT, RESPONSES = "openai-chat", "openai-responses"


@attrs.frozen
class Vendor:
    """A kind of provider, as data. Give a new one to `register_vendor`.

    Attributes:
        name: What `provider` knows it by.
        base_url: Its default URL, which may hold ``{region}``.
        key_variables: The environment variables for its key. The first that is set wins.
        dialect: The protocol that it speaks by default.
        prefixes: By dialect, what follows the base URL, where that is not the usual version.
        other_urls: More base URLs of its own, to which a key from the environment may go.
        token_variables: The variables for a bearer token, which are read if there is no key.
        base_url_variable: The variable that replaces `base_url`.
        default_port: If set, that variable may hold a bare host, which is then reached by HTTP on
            this port.
        region_variables: The variables for the region.
        region_urls: The regions whose URL is not `base_url` filled in. `None` stands for no region.
        header_variables: By header, the variable that it comes from. Like keys, these go only to
            the vendor's own URL.
        key_header: The header for its key, where that is not the dialect's usual one.
        needs_key: Whether its default URL demands a credential.
        quirks: Where it departs from others of its dialect.
        models: Its table of `ModelRules`.
        in_dialects: By dialect, the fields that have other values there, such as its `base_url`.
        claude_dialect: The dialect in which it serves Claude, if its own cannot.
    """

    name: str
    base_url: str | None = None
    key_variables: tuple[str, ...] = ()
    dialect: str = attrs.field(default=CHAT, kw_only=True)
    prefixes: Mapping[str, str] = attrs.field(factory=dict, kw_only=True, hash=False)
    other_urls: tuple[str, ...] = attrs.field(default=(), kw_only=True)
    token_variables: tuple[str, ...] = attrs.field(default=(), kw_only=True)
    base_url_variable: str | None = attrs.field(default=None, kw_only=True)
    default_port: int | None = attrs.field(default=None, kw_only=True)
    region_variables: tuple[str, ...] = attrs.field(default=(), kw_only=True)
    region_urls: Mapping[str | None, str] = attrs.field(factory=dict, kw_only=True, hash=False)
    header_variables: Mapping[str, str] = attrs.field(factory=dict, kw_only=True, hash=False)
    key_header: str | None = attrs.field(default=None, kw_only=True)
    needs_key: bool = attrs.field(default=True, kw_only=True)
    quirks: Quirks = attrs.field(default=Quirks(), kw_only=True)
    models: tuple[ModelRules, ...] = attrs.field(default=(), kw_only=True, repr=False)
    in_dialects: Mapping[str, Mapping[str, Any]] = attrs.field(
        factory=dict, kw_only=True, hash=False, repr=False
    )
    claude_dialect: str | None = attrs.field(default=None, kw_only=True)

    def dialect_for(self, model: str | None) -> str:
        """Return the dialect in which it serves a model, unless told otherwise."""
        is_claude = (model or "").lower().startswith("claude")
        return self.claude_dialect if is_claude and self.claude_dialect else self.dialect


_PLAIN_NAME = "[A-Za-z0-9_-]{1,64}"
_GOOGLE = Quirks(tool_name="[A-Za-z_][A-Za-z0-9_.:-]{0,127}")
_RARE_IMAGES = "image/(svg|tiff|bmp|hei[cf]|avif)"
_SVG_AND_AUDIO = "image/svg|audio/"
_OWN_SWITCH = ("thinking",)
_OPENAI = Quirks(
    tool_name=_PLAIN_NAME,
    refused_fields=_OWN_SWITCH,
    max_tokens_field="max_completion_tokens",
    call_id=".{1,40}",
    developer_role=True,
    top_k=False,
    max_stops=4,
    plain_reasoning_items=False,
    refused_media=f"{_RARE_IMAGES}|video/|audio/(?!(x-)?wav|mpeg|mp3)",
)
_THINKING = Quirks(
    thinking="thinking",
    reasoning_field="reasoning_content",
    documents=False,
    refused_media=_SVG_AND_AUDIO,
)
_LOCAL = {CHAT: "/v1", RESPONSES: "/v1"}
_MESSAGES = {"anthropic": "/v1"}
_FOUNDRY = {
    "key_variables": ("ANTHROPIC_FOUNDRY_API_KEY",),
    "token_variables": (),
    "base_url_variable": "ANTHROPIC_FOUNDRY_BASE_URL",
    "key_header": "x-api-key",
}
_CLAUDE = Quirks(tool_name="[A-Za-z0-9_-]{1,128}")


def _claude(**quirks: Any) -> dict[str, dict[str, Any]]:
    return {"anthropic": {"models": models.CLAUDE, "quirks": attrs.evolve(_CLAUDE, **quirks)}}


def _messages_at(url: str, *others: str) -> dict[str, dict[str, Any]]:
    return {"anthropic": {"base_url": url, "other_urls": others}}


_CLAUDE_ON_VERTEX = _claude(
    model_paths=("/models/{model}:rawPredict", "/models/{model}:streamRawPredict"),
    body_version="vertex-2023-10-16",
)["anthropic"] | {"region_variables": ("CLOUD_ML_REGION", "GOOGLE_CLOUD_LOCATION")}

_BUILT_IN = (
    Vendor(
        "openai",
        "https://api.openai.com/v1",
        ("OPENAI_API_KEY",),
        dialect=RESPONSES,
        base_url_variable="OPENAI_BASE_URL",
        header_variables={
            "openai-organization": "OPENAI_ORG_ID",
            "openai-project": "OPENAI_PROJECT_ID",
        },
        quirks=_OPENAI,
        models=models.OPENAI,
    ),
    Vendor(
        "azure",
        None,
        ("AZURE_OPENAI_API_KEY",),
        dialect=RESPONSES,
        prefixes={CHAT: "/openai/v1", RESPONSES: "/openai/v1", "anthropic": "/anthropic/v1"},
        in_dialects={"anthropic": _claude()["anthropic"] | _FOUNDRY},
        claude_dialect="anthropic",
        token_variables=("AZURE_OPENAI_AD_TOKEN",),
        base_url_variable="AZURE_OPENAI_ENDPOINT",
        key_header="api-key",
        quirks=_OPENAI,
        models=models.OPENAI,
    ),
    Vendor(
        "anthropic",
        "https://api.anthropic.com",
        ("ANTHROPIC_API_KEY",),
        dialect="anthropic",
        prefixes={CHAT: "/v1"},
        token_variables=("ANTHROPIC_AUTH_TOKEN",),
        base_url_variable="ANTHROPIC_BASE_URL",
        quirks=_CLAUDE,
        models=models.CLAUDE,
    ),
    Vendor(
        "gemini",
        "https://generativelanguage.googleapis.com",
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
        dialect="gemini",
        prefixes={CHAT: "/v1beta/openai", "gemini-interactions": "/v1"},
        other_urls=("https://generativelanguage.googleapis.com/v1beta",),
        base_url_variable="GOOGLE_GEMINI_BASE_URL",
        quirks=_GOOGLE,
        models=models.GEMINI,
    ),
    Vendor(
        "vertex",
        "https://{region}-aiplatform.googleapis.com",
        dialect="gemini",
        prefixes={
            "gemini": "/v1/projects/{project}/locations/{region}/publishers/google",
            "anthropic": "/v1/projects/{project}/locations/{region}/publishers/anthropic",
            "gemini-interactions": "/v1beta1/projects/{project}/locations/{region}",
        },
        in_dialects={"anthropic": _CLAUDE_ON_VERTEX},
        claude_dialect="anthropic",
        region_variables=("GOOGLE_CLOUD_LOCATION",),
        region_urls={
            None: "https://aiplatform.googleapis.com",
            "global": "https://aiplatform.googleapis.com",
            "us": "https://aiplatform.us.rep.googleapis.com",
            "eu": "https://aiplatform.eu.rep.googleapis.com",
        },
        quirks=_GOOGLE,
        models=models.VERTEX,
    ),
    Vendor(
        "bedrock",
        "https://bedrock-runtime.{region}.amazonaws.com",
        ("AWS_BEARER_TOKEN_BEDROCK",),
        dialect="bedrock",
        prefixes={CHAT: "/openai/v1", "anthropic": ""},
        in_dialects=_claude(
            model_paths=("/model/{model}/invoke", "/model/{model}/invoke-with-response-stream"),
            body_version="bedrock-2023-05-31",
            is_invoke_model=True,
        ),
        key_header="authorization",
        base_url_variable="AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
        region_variables=("AWS_REGION", "AWS_DEFAULT_REGION"),
        quirks=Quirks(tool_name=_PLAIN_NAME),
        models=models.BEDROCK,
    ),
    Vendor(
        "bedrock-mantle",
        "https://bedrock-mantle.{region}.api.aws/anthropic",
        ("AWS_BEARER_TOKEN_BEDROCK",),
        dialect="anthropic",
        region_variables=("AWS_REGION", "AWS_DEFAULT_REGION"),
        key_header="authorization",
        quirks=_CLAUDE,
        models=models.CLAUDE,
    ),
    Vendor(
        "cohere",
        "https://api.cohere.com",
        ("CO_API_KEY", "COHERE_API_KEY"),
        dialect="cohere",
        base_url_variable="CO_API_URL",
        quirks=Quirks(tool_name="[A-Za-z_][A-Za-z0-9_]*", max_stops=5),
        models=(
            ModelRules(pattern=r"(command-a|aya)-vision", can_think=False),
            ModelRules(
                pattern=r"command-(r|a-(03|translate))|aya-",
                can_think=False,
                refused_media="image/",
            ),
            ModelRules(pattern="", thinks_by_default=True, efforts=(), budget=(1, 31_000)),
        ),
    ),
    Vendor(
        "ollama",
        "http://127.0.0.1:11434",
        ("OLLAMA_API_KEY",),
        dialect="ollama",
        prefixes=_LOCAL,
        base_url_variable="OLLAMA_HOST",
        default_port=11434,
        key_header="authorization",
        needs_key=False,
        quirks=Quirks(
            reasoning_field="reasoning",
            documents=False,
            image_urls=False,
            top_k=False,
            refused_fields=_OWN_SWITCH,
            least_output_tokens=0,
        ),
        models=models.LOCAL,
    ),
    Vendor(
        "llamacpp",
        "http://127.0.0.1:8080",
        ("LLAMA_API_KEY",),
        prefixes=_LOCAL,
        needs_key=False,
        quirks=Quirks(
            thinking="chat_template_kwargs",
            reasoning_field="reasoning_content",
            # Qwen's templates refuse a later one, and a model's name here need not tell its kind.
            single_system=True,
            least_output_tokens=0,
        ),
        models=models.LOCAL,
    ),
    Vendor(
        "vllm",
        None,
        ("VLLM_API_KEY",),
        prefixes=_LOCAL,
        base_url_variable="VLLM_BASE_URL",
        needs_key=False,
        quirks=Quirks(
            reasoning_field="reasoning", single_system=True, documents=False, least_output_tokens=0
        ),
    ),
    Vendor(
        "deepseek",
        "https://api.deepseek.com",
        ("DEEPSEEK_API_KEY",),
        in_dialects=_messages_at("https://api.deepseek.com/anthropic"),
        quirks=attrs.evolve(
            _THINKING,
            tool_name="[A-Za-z0-9_-]{1,128}",
            missing_reasoning="",
            json_schema=False,
            top_k=False,
            refused_fields=("store",),
        ),
        models=models.DEEPSEEK,
    ),
    Vendor(
        "moonshot",
        "https://api.moonshot.ai/v1",
        ("MOONSHOT_API_KEY", "MOONSHOTAI_API_KEY"),
        other_urls=("https://api.moonshot.cn/v1",),
        in_dialects=_messages_at(
            "https://api.moonshot.ai/anthropic", "https://api.moonshot.cn/anthropic"
        ),
        quirks=attrs.evolve(
            _THINKING,
            max_tokens_field="max_completion_tokens",
            tool_name="[A-Za-z_][A-Za-z0-9_-]{0,127}",
            missing_reasoning="(none)",
            image_urls=False,
            top_k=False,
        ),
        models=models.MOONSHOT,
    ),
    Vendor(
        "openrouter",
        "https://openrouter.ai/api/v1",
        ("OPENROUTER_API_KEY",),
        prefixes=_MESSAGES,
        key_header="authorization",
        quirks=Quirks(
            thinking="reasoning",
            reasoning_field="reasoning",
            generated_images=True,
            cache_markers=True,
            document_urls=True,
            tool_name=_PLAIN_NAME,  # most of the vendors behind it have this rule
        ),
        models=(ModelRules(pattern="", budget=(1, 128_000)),),
    ),
    Vendor(
        "groq",
        "https://api.groq.com/openai/v1",
        ("GROQ_API_KEY",),
        quirks=Quirks(
            max_tokens_field="max_completion_tokens",
            documents=False,
            refused_media=f"{_RARE_IMAGES}|audio/",
            top_k=False,
            refused_fields=_OWN_SWITCH,
        ),
        models=models.GROQ,
    ),
    Vendor(
        "xai",
        "https://api.x.ai/v1",
        ("XAI_API_KEY",),
        prefixes=_MESSAGES,
        quirks=Quirks(top_k=False, refused_fields=("store", *_OWN_SWITCH)),
        models=models.XAI,
    ),
    Vendor(
        "mistral",
        "https://api.mistral.ai/v1",
        ("MISTRAL_API_KEY",),
        quirks=Quirks(
            tool_name=_PLAIN_NAME,
            seed_field="random_seed",
            asks_for_usage=False,
            reasoning_field="content",
            call_id="[A-Za-z0-9]{9}",
            unique_call_ids=True,
            refused_fields=_OWN_SWITCH,
            top_k=False,
            prefill_field="prefix",
        ),
        models=models.MISTRAL,
    ),
    Vendor(
        "cerebras",
        "https://api.cerebras.ai/v1",
        ("CEREBRAS_API_KEY",),
        quirks=Quirks(refused_fields=("store", "logit_bias", *_OWN_SWITCH)),
        models=models.CEREBRAS,
    ),
    Vendor("together", "https://api.together.xyz/v1", ("TOGETHER_API_KEY",)),
    Vendor(
        "fireworks",
        "https://api.fireworks.ai/inference/v1",
        ("FIREWORKS_API_KEY",),
        prefixes=_MESSAGES,
    ),
    Vendor("huggingface", "https://router.huggingface.co/v1", ("HF_TOKEN",)),
    Vendor(
        "minimax",
        "https://api.minimax.io/v1",
        ("MINIMAX_API_KEY",),
        in_dialects=_messages_at("https://api.minimax.io/anthropic"),
    ),
    Vendor(
        "lmstudio",
        "http://127.0.0.1:1234",
        prefixes=_LOCAL,
        needs_key=False,
        models=models.SELF_HOSTED,
    ),
    Vendor(
        "sglang",
        "http://127.0.0.1:30000",
        prefixes=_LOCAL,
        needs_key=False,
        models=models.SELF_HOSTED,
    ),
    Vendor(
        "zai",
        "https://api.z.ai/api/paas/v4",
        ("ZAI_API_KEY",),
        in_dialects=_messages_at("https://api.z.ai/api/anthropic"),
        quirks=_THINKING,
    ),
    Vendor(
        "alibaba",
        "https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
        ("DASHSCOPE_API_KEY",),
        quirks=Quirks(thinking="enable_thinking", documents=False, refused_media=_SVG_AND_AUDIO),
        models=(ModelRules(pattern="", efforts=(), budget=(1, 81_920)),),
    ),
)

_vendors = {vendor.name: vendor for vendor in _BUILT_IN}
_vendors |= {
    "claude": _vendors["anthropic"],
    "google": _vendors["gemini"],
    "kimi": _vendors["moonshot"],
    "azure-openai": _vendors["azure"],
    CHAT: attrs.evolve(_vendors["openai"], dialect=CHAT),
    RESPONSES: _vendors["openai"],
}


def register_vendor(vendor: Vendor, *aliases: str) -> None:
    """Make `provider` know a vendor by its name and any aliases. A known name is replaced."""
    _vendors.update(dict.fromkeys([name.lower() for name in (vendor.name, *aliases)], vendor))


def vendor_named(name: str) -> Vendor | None:
    """The vendor of this name or alias, in any case, or `None`."""
    return _vendors.get(name.lower())


def aliases_of(name: str) -> frozenset[str]:
    """Every name that leads to the vendor with this one."""
    return frozenset(alias for alias, vendor in _vendors.items() if vendor.name == name)


def vendor_names() -> list[str]:
    """Every known name and alias, in alphabetical order."""
    return sorted(_vendors)
