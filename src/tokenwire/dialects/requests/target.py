"""Where a request is going, as far as its body is concerned."""

from collections.abc import Mapping
from typing import Literal

import attrs

from ...model.message import Message, Origin
from ..dialect import Dialect
from ..registry import dialect_or_stand_in
from .models import ModelRules

_CLAUDES_HOSTS = frozenset({"anthropic", "bedrock", "bedrock-mantle", "vertex"})
"""Anthropic's guide to thinking says that a signature from one of these is good on the others."""


@attrs.frozen(kw_only=True)
class Quirks:
    """How one vendor differs from others of its dialect, which is mostly Chat.

    The defaults suit most OpenAI-compatible servers.

    Attributes:
        max_tokens_field: The name of the field for the output limit.
        seed_field: The name of the field for the seed.
        asks_for_usage: Whether a stream has usage only if ``stream_options`` asks for it.
        thinking: The body field that switches thinking.
        reasoning_field: The field of an assistant message that its reasoning goes back in.
            "content" means a part of the content.
        keeps_reasoning_field: With no `reasoning_field`, whether a parsed message's reasoning stays
            in the field that it came in.
        missing_reasoning: What goes in that field on a turn with no reasoning, if it is required.
        call_id: A regular expression for the call ids that it takes. Others are mapped to nine
            lower-case letters and digits.
        unique_call_ids: Whether ids must differ over the whole conversation, not only in a turn.
        tool_name: A regular expression for the tool names that it takes, in any dialect.
        refused_fields: Fields of a parsed Chat request that it does not take.
        developer_role: Whether it takes the role "developer".
        single_system: Whether it takes only one system message, at the start.
        prefill_field: The field that must be true on an assistant message that ends the
            conversation.
        least_output_tokens: The lowest limit that its ``openai-responses`` takes.
        json_schema: Whether it takes a JSON Schema for the output.
        refused_media: A regular expression for the start of the media types that it refuses, in
            any dialect.
        documents: Whether it takes documents.
        document_urls: Whether it takes a document by URL.
        image_urls: Whether it takes an image by URL.
        generated_images: Whether it takes back the images that it made.
        top_k: Whether it takes `top_k`.
        max_stops: The most stop sequences that it takes.
        plain_reasoning_items: Whether its ``openai-responses`` takes back reasoning that is neither
            encrypted nor stored.
        cache_markers: Whether its Chat takes Anthropic's cache markers.
        model_paths: Where its ``anthropic`` dialect takes the model in the URL, for an unstreamed
            and a streamed response.
        body_version: The ``anthropic_version`` that it wants in the body.
        is_invoke_model: Whether the body has the betas, and no ``stream``, as Bedrock's InvokeModel
            demands.
    """

    max_tokens_field: str = "max_tokens"
    seed_field: str = "seed"
    asks_for_usage: bool = True
    thinking: Literal[
        "reasoning_effort", "thinking", "reasoning", "enable_thinking", "chat_template_kwargs"
    ] = "reasoning_effort"
    reasoning_field: str | None = None
    keeps_reasoning_field: bool = False
    missing_reasoning: str | None = None
    call_id: str = ".+"
    unique_call_ids: bool = False
    tool_name: str = ".+"
    refused_fields: tuple[str, ...] = ()
    developer_role: bool = False
    single_system: bool = False
    prefill_field: str | None = None
    least_output_tokens: int = 16
    json_schema: bool = True
    refused_media: str | None = "image/svg"
    documents: bool = True
    document_urls: bool = False
    image_urls: bool = True
    generated_images: bool = False
    top_k: bool = True
    max_stops: int | None = None
    plain_reasoning_items: bool = True
    cache_markers: bool = False
    model_paths: tuple[str, str] | None = None
    body_version: str | None = None
    is_invoke_model: bool = False


@attrs.frozen(kw_only=True)
class Target:
    """One model at one provider, and what a request's parts are judged against."""

    vendor: str
    owners: frozenset[str]
    """The names that this provider goes by in an `Origin`."""
    dialect: Dialect
    model: str
    rules: ModelRules
    quirks: Quirks
    stream: bool
    context_window: int | None = None
    system_preamble: str | None = None
    headers: Mapping[str, str] = attrs.field(factory=dict, repr=False)
    """Those that the caller gave."""
    drops_settings: bool = False
    """Whether a setting that it cannot take is left out or clamped, and not refused."""

    def takes_fields_from(self, origin: Origin | None) -> bool:
        """Whether extra fields that were written for `origin` mean anything here."""
        return origin is None or self.is_in_family(origin.dialect)

    def is_in_family(self, dialect: str) -> bool:
        """Whether a dialect is the target's own, or a variant of the same one."""
        return dialect == self.dialect.name or (
            dialect_or_stand_in(dialect).family == self.dialect.family
        )

    def is_author(self, origin: Origin | None) -> bool:
        """Whether this vendor made a message, and so may see its signatures and own blocks."""
        if origin is None or not self.is_in_family(origin.dialect):
            return False
        if origin.provider:
            return origin.provider in self.owners
        return self.vendor in (self.dialect.home_vendor, origin.dialect)

    def is_claude_elsewhere(self, message: Message) -> bool:
        """Whether the target is Claude, and so was a message's model, on hosts that share keys."""
        if message.origin is None or self.owners.isdisjoint(_CLAUDES_HOSTS):
            return False
        source = dialect_or_stand_in(message.origin.dialect)
        if (message.origin.provider or source.home_vendor) not in _CLAUDES_HOSTS:
            return False
        # Bedrock and Vertex serve other models too, which sign in their own ways.
        model = message.model or message.origin.asked_model
        was_claude = _is_claude(model) if model else source.signs_all_reasoning
        return was_claude and _is_claude(self.model)

    def shares_home_vendor(self, origin: Origin | None) -> bool:
        """Whether one vendor defined both dialects, so that they have some fields in common."""
        if origin is None:
            return False
        return dialect_or_stand_in(origin.dialect).home_vendor == self.dialect.home_vendor


def _is_claude(model: str) -> bool:
    return "claude" in model.lower()
