"""What each family of models accepts, as data. The first row whose pattern is found wins."""

import re
from collections.abc import Iterable
from typing import Literal, TypeAlias

import attrs
from attrs import evolve

from ...model.request import EFFORTS, Effort

SKIP_SIGNATURE = "skip_thought_signature_validator"
"""Google's documented stand-in, where `signed_calls` meets a call that another model made."""

When: TypeAlias = Literal["always", "unless_thinking", "never"]


@attrs.frozen(kw_only=True)
class ModelRules:
    """One row of a model table: how a model thinks, and what it refuses.

    The defaults describe a model that refuses nothing. `Provider.rules` gives the row for a model,
    and `provider` takes your own as `models`, which are tried first.

    An unknown model of a known family, such as ``claude-opus-9``, ``gpt-9`` or ``o5``, gets the
    newest rules of that family. On Anthropic, OpenAI, Azure and Bedrock, a name of no known family,
    such as a deployment's or a gateway's alias, is taken to refuse nothing.

    Attributes:
        pattern: A regular expression, searched for in the model's name, in any case. The first
            row that is found wins.
        family: "claude" or "nova". Bedrock takes some fields for these alone, and cannot tell the
            family of a model behind an ARN.
        can_think: Whether it thinks at all.
        thinks_by_default: Whether it thinks when it is not told.
        thinking_off: "allowed" or "impossible". Or "between_tools" or "minimal", which are the
            words for "off" on models that lack the usual one.
        efforts: The levels that it takes. Any other becomes the nearest. With none, it has only
            a switch.
        plain_effort: With no levels, the word for "on" where the switch is an effort. `None` sends
            nothing.
        effort_field: Where a Bedrock model of no `family` takes its effort, as a dotted path in
            ``additionalModelRequestFields``.
        budget: The least and most thinking tokens, if it takes a budget.
        sampling: When it takes sampling settings: "always", "unless_thinking" or "never".
        spared_top_p: The least and most `top_p` that it takes even when it refuses the others.
        max_temperature: What `unsupported="drop"` clamps `temperature` to.
        temperature_with_top_p: Whether it takes the two together.
        penalties: Whether a Gemini model takes them.
        forced_tools: When it can be made to call a tool, in the words of `sampling`.
        chat_tools: When it can call tools through ``openai-chat``, in the same words.
        stop_sequences: Whether it takes them.
        prefill: Whether a conversation may end on the model's turn.
        system_turns: Whether an Anthropic model heeds a system turn in mid-conversation.
        single_system: Whether its chat template refuses a system turn that is not the first turn.
        refused_media: A regular expression for the start of the media types that it refuses.
        beside_results: The kinds of block that a Bedrock model takes in a turn with results.
            `None` is all.
        reports_server_tools: Whether a Gemini model needs ``includeServerSideToolInvocations`` to
            mix functions and built-in tools.
        signed_calls: Whether a Gemini model refuses a call that has no thought signature.
        cache_points: Whether a Bedrock model takes them. By default it does if it has a `family`.
        max_output: The most that a `max_tokens` may be, when tokenwire chooses or clamps it.
    """

    pattern: str
    family: Literal["claude", "nova"] | None = None
    can_think: bool = True
    thinks_by_default: bool = False
    thinking_off: Literal["allowed", "between_tools", "minimal", "impossible"] = "allowed"
    efforts: tuple[Effort, ...] = EFFORTS
    plain_effort: str | None = "medium"
    effort_field: str | None = None
    budget: tuple[int, int] | None = None
    sampling: When = "always"
    spared_top_p: tuple[float, float] | None = None
    max_temperature: float | None = None
    temperature_with_top_p: bool = True
    penalties: bool = True
    forced_tools: When = "always"
    chat_tools: When = "always"
    stop_sequences: bool = True
    prefill: bool = True
    system_turns: bool = False
    single_system: bool = False
    refused_media: str | None = None
    beside_results: tuple[str, ...] | None = None
    reports_server_tools: bool = False
    signed_calls: bool = False
    cache_points: bool | None = None
    max_output: int | None = None


def rules_for(model: str, table: Iterable[ModelRules]) -> ModelRules:
    """The first row that is found in a model's name, or else one that refuses nothing."""
    for row in table:
        if re.search(row.pattern, model, re.IGNORECASE):
            return row
    return ANY_MODEL


ANY_MODEL = ModelRules(pattern="")
_LOW_TO_HIGH: tuple[Effort, ...] = ("low", "medium", "high")
_LOW_TO_XHIGH: tuple[Effort, ...] = (*_LOW_TO_HIGH, "xhigh")
_LOW_TO_MAX: tuple[Effort, ...] = (*_LOW_TO_XHIGH, "max")
_MINIMAL_TO_HIGH: tuple[Effort, ...] = ("minimal", *_LOW_TO_HIGH)

_CLAUDE = ModelRules(
    pattern="",
    family="claude",
    max_temperature=1,
    refused_media="video/",
    beside_results=("text", "image"),
)
_TOP_P_WHILE_THINKING = (0.95, 1.0)
_CLAUDE_BUDGET = evolve(
    _CLAUDE,
    efforts=(),
    budget=(1024, 63_000),
    sampling="unless_thinking",
    spared_top_p=_TOP_P_WHILE_THINKING,
    forced_tools="unless_thinking",
    max_output=64_000,
)
_CLAUDE_4_7 = evolve(
    _CLAUDE, efforts=_LOW_TO_MAX, sampling="never", prefill=False, max_output=128_000
)
_CLAUDE_5 = evolve(_CLAUDE_4_7, thinks_by_default=True, system_turns=True)
_CLAUDE_NEWEST = evolve(_CLAUDE_5, thinking_off="impossible", forced_tools="never")
_END = r"(?![-.]?\d{1,2}(?!\d))"  # no minor version follows, though a date may

CLAUDE = (
    evolve(_CLAUDE_BUDGET, pattern=r"claude-3[-.]7"),
    evolve(_CLAUDE, pattern=r"claude-3[-.]5", can_think=False, max_output=8192),
    evolve(_CLAUDE, pattern=r"claude-(3|2|v2|instant)", can_think=False, max_output=4096),
    evolve(
        _CLAUDE_BUDGET,
        pattern=rf"opus-4({_END}|[-.][01]\b)",
        budget=(1024, 31_000),
        max_output=32_000,
    ),
    evolve(_CLAUDE_BUDGET, pattern=rf"sonnet-4({_END}|[-.]0\b)|claude-4-"),
    evolve(_CLAUDE_BUDGET, pattern=r"(haiku|sonnet|opus)-4[-.]5\b", temperature_with_top_p=False),
    evolve(
        _CLAUDE_4_7,
        pattern=r"(opus|sonnet)-4[-.]6\b",
        efforts=(*_LOW_TO_HIGH, "max"),
        budget=(1024, 127_000),
        sampling="unless_thinking",
        spared_top_p=_TOP_P_WHILE_THINKING,
        temperature_with_top_p=False,
    ),
    evolve(_CLAUDE_4_7, pattern=r"opus-4[-.]7\b"),
    evolve(_CLAUDE_4_7, pattern=r"opus-4[-.]8\b", system_turns=True),
    evolve(_CLAUDE_5, pattern=rf"sonnet-5{_END}", system_turns=False),
    evolve(_CLAUDE_5, pattern=rf"opus-5{_END}|haiku-5[-.]5\b"),
    evolve(_CLAUDE_NEWEST, pattern=r"sonnet-5[-.]5\b", thinking_off="between_tools"),
    evolve(_CLAUDE_5, pattern=rf"(fable|mythos)-5{_END}", thinking_off="impossible"),
    evolve(_CLAUDE_NEWEST, pattern="claude"),
)

_GPT = ModelRules(pattern="", efforts=_LOW_TO_XHIGH, sampling="unless_thinking")
_GPT_ON = evolve(_GPT, thinks_by_default=True)
_GPT_ALWAYS = evolve(_GPT_ON, thinking_off="impossible")
_GPT_6 = evolve(_GPT_ON, efforts=_LOW_TO_MAX, chat_tools="unless_thinking")

OPENAI = (
    ModelRules(pattern=r"gpt-oss", efforts=_LOW_TO_HIGH),
    ModelRules(pattern=r"gpt-(3|4|5-chat|audio|realtime|image)|chatgpt", can_think=False),
    evolve(_GPT_ALWAYS, pattern=r"(^|[/:.])o[134]\b", efforts=_LOW_TO_HIGH),
    evolve(_GPT_ALWAYS, pattern=r"gpt-5-pro", efforts=("high",)),
    evolve(_GPT_ALWAYS, pattern=r"gpt-5(?![.\d])", efforts=_MINIMAL_TO_HIGH),
    evolve(_GPT_ALWAYS, pattern=r"gpt-5\.[1-5]-pro", efforts=("medium", "high", "xhigh")),
    evolve(_GPT_ALWAYS, pattern=r"gpt-5\.[1-5]-chat", efforts=("medium",)),
    evolve(_GPT, pattern=r"gpt-5\.1\b", efforts=_LOW_TO_HIGH),
    evolve(_GPT, pattern=r"gpt-5\.[23]\b"),
    evolve(_GPT, pattern=r"gpt-5\.4\b", chat_tools="unless_thinking"),
    evolve(_GPT_ON, pattern=r"gpt-5\.5\b"),
    evolve(_GPT_6, pattern=r"gpt-6-luna", stop_sequences=False),
    evolve(_GPT_6, pattern=r"gpt-(5\.6\b|6-sol|6\.1-terra)"),
    evolve(_GPT_6, pattern=r"gpt-6(-astra|\.1-sol|\.2\b)", thinking_off="impossible"),
    evolve(
        _GPT_6, pattern=r"gpt-\d|(^|[/:.])o\d\b", thinking_off="impossible", stop_sequences=False
    ),
)

_GEMINI_3 = ModelRules(
    pattern="",
    thinks_by_default=True,
    thinking_off="impossible",
    efforts=_LOW_TO_HIGH,
    signed_calls=True,
)
_GEMINI_NEWEST = evolve(_GEMINI_3, penalties=False)

VERTEX = (
    ModelRules(pattern=r"gemma-?4", efforts=("minimal", "high"), thinking_off="minimal"),
    ModelRules(pattern=r"gemini-(1|2\.0)|gemma", can_think=False),
    ModelRules(pattern=r"2\.5-pro", efforts=(), budget=(128, 32_768), thinking_off="impossible"),
    ModelRules(pattern=r"2\.5-flash-lite", efforts=(), budget=(512, 24_576)),
    ModelRules(pattern=r"gemini-2\.5", efforts=(), budget=(1, 24_576)),
    evolve(_GEMINI_NEWEST, pattern=r"gemini-3-pro-image", efforts=("low", "high")),
    evolve(_GEMINI_3, pattern=r"gemini-3-pro", efforts=("low", "high")),
    evolve(
        _GEMINI_NEWEST,
        pattern=r"gemini-3(\.5-flash-lite|\.6-flash|(\.[0-5])?-flash.*image)",
        efforts=_MINIMAL_TO_HIGH,
    ),
    evolve(_GEMINI_3, pattern=r"gemini-3(\.[0-5])?-flash", efforts=_MINIMAL_TO_HIGH),
    evolve(
        _GEMINI_NEWEST,
        pattern=r"helium",
        efforts=("minimal", *_LOW_TO_XHIGH),
        thinking_off="allowed",
    ),
    evolve(_GEMINI_NEWEST, pattern=r"hydrogen|neon", efforts=_LOW_TO_XHIGH),
    evolve(_GEMINI_NEWEST, pattern=r"gemini-(3\.[6-9]|3.*image|[4-9])"),
    _GEMINI_3,
)

# The Gemini API has the same models. Those that sign their calls are Gemini 3 and later.
GEMINI = tuple(
    evolve(row, penalties=False, reports_server_tools=row.signed_calls) for row in VERTEX
)

_THINKER = ModelRules(
    pattern="",
    thinks_by_default=True,
    efforts=("low", "high", "max"),
    forced_tools="unless_thinking",
)

DEEPSEEK = (evolve(_THINKER, pattern="deepseek-chat", thinks_by_default=False), _THINKER)

_KIMI = evolve(_THINKER, sampling="never", spared_top_p=(0.95, 0.95))

MOONSHOT = (
    ModelRules(pattern=r"moonshot-v1|kimi-k2-(0|turbo)", can_think=False),
    evolve(_KIMI, pattern=r"k2\.[56]", efforts=()),
    evolve(_KIMI, pattern=r"kimi-k2", efforts=(), thinking_off="impossible"),
    evolve(_KIMI, thinking_off="impossible"),
)

_ALWAYS_THINKS = ModelRules(
    pattern="", thinks_by_default=True, thinking_off="impossible", efforts=_LOW_TO_HIGH
)
_NO_CONTROL = evolve(_ALWAYS_THINKS, efforts=(), plain_effort=None)
_GPT_OSS = evolve(_ALWAYS_THINKS, pattern="gpt-oss")
_GLM_5_3 = r"glm-5[-.]3"

LOCAL = (evolve(_GPT_OSS, thinks_by_default=False), ModelRules(pattern="", efforts=()))

SELF_HOSTED = (ModelRules(pattern=r"qwen-?3\.[5-9]", single_system=True),)

MISTRAL = (
    evolve(_NO_CONTROL, pattern=r"magistral-.*-25\d\d"),
    ModelRules(pattern=r"-2[345]\d\d$|^open-|(code|dev|mini)stral|(pix|vox)tral", can_think=False),
    ModelRules(pattern=r"(mistral|magistral)-(small|medium)", efforts=("high",)),
    evolve(_ALWAYS_THINKS, pattern=r"mistral-large-(4|latest)"),
    evolve(_ALWAYS_THINKS, pattern=r"glm", efforts=("low", "high", "max")),
    ModelRules(pattern=r"deepseek", efforts=("low", "high", "xhigh", "max")),
)

GROQ = (
    _GPT_OSS,
    ModelRules(pattern=r"qwen3", efforts=(), plain_effort="default"),
    evolve(_NO_CONTROL, pattern=r"qwq|deepseek-r1|minimax|muse-spark"),
    ModelRules(pattern=r"llama-3|gemma2|kimi-k2-instruct", can_think=False),
)

CEREBRAS = (
    _GPT_OSS,
    evolve(_ALWAYS_THINKS, pattern=rf"kimi-k3|{_GLM_5_3}", efforts=("low", "high", "max")),
    evolve(_NO_CONTROL, pattern=r"glm-4|qwen-3\.8", thinking_off="allowed"),
    ModelRules(pattern=r"llama-?3", can_think=False),
)

XAI = (
    ModelRules(pattern=r"grok-3-mini", efforts=("low", "high")),
    ModelRules(pattern=r"grok-2|grok-4\.20.*non-reasoning", can_think=False),
    evolve(_NO_CONTROL, pattern=r"grok-(4\.20(?!.*multi-agent)|code|build-0)"),
    # Grok 4.3 answers to the names of the models that it replaced.
    ModelRules(pattern=r"grok-(3|4\.3\b|4(?!\.)|latest)", efforts=_LOW_TO_HIGH),
    evolve(_ALWAYS_THINKS, pattern=r"grok-(4\.[56]\b|build)"),
    evolve(_ALWAYS_THINKS, pattern=r"grok", efforts=_LOW_TO_XHIGH),
)

_HOSTED = ModelRules(pattern="", refused_media="video/", effort_field="reasoning_effort")
_HOSTED_ALWAYS = evolve(_HOSTED, thinks_by_default=True, thinking_off="impossible")
_HOSTED_PLAIN = evolve(_HOSTED, can_think=False)

BEDROCK = (
    *CLAUDE,
    ModelRules(pattern=r"nova-2", family="nova", efforts=_LOW_TO_HIGH),
    ModelRules(pattern=r"nova-", family="nova", can_think=False),
    evolve(_HOSTED_PLAIN, pattern=r"mistral-large-3|ministral-3", beside_results=("text", "image")),
    evolve(_HOSTED_PLAIN, pattern=r"llama|mistral|palmyra", beside_results=()),
    evolve(_HOSTED_PLAIN, pattern=r"titan|cohere|qwen3-coder"),
    evolve(_HOSTED, pattern=r"qwen3", efforts=("low", "high"), effort_field="reasoning_config"),
    evolve(_HOSTED_ALWAYS, pattern=r"gpt-oss", efforts=_LOW_TO_HIGH),
    evolve(_HOSTED_ALWAYS, pattern=r"deepseek\.r1", efforts=(), plain_effort=None),
    evolve(_HOSTED_ALWAYS, pattern=_GLM_5_3, efforts=_LOW_TO_MAX),
    evolve(_HOSTED, pattern=r"deepseek\.v3|glm", efforts=("high",)),
    evolve(_HOSTED_ALWAYS, pattern=r"grok", efforts=_LOW_TO_XHIGH, effort_field="reasoning.effort"),
    evolve(
        _HOSTED, pattern=r"openai\.gpt-\d", efforts=_LOW_TO_XHIGH, effort_field="reasoning.effort"
    ),
)
