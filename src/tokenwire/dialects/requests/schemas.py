"""The rules for an output schema that several dialects share."""

import attrs

from ...schema.strict import SchemaRules

_FORMATS = frozenset("date-time time date duration email hostname ipv4 ipv6 uuid".split())

CLAUDE_SCHEMAS = SchemaRules(formats=_FORMATS | {"uri"}, nonempty_arrays=True, optional_keys=True)
"""Anthropic's structured outputs, and Bedrock's."""

GEMINI_SCHEMAS = SchemaRules(
    keywords=frozenset("minimum maximum minItems maxItems prefixItems".split()),
    formats=frozenset({"date-time", "date", "time"}),
    optional_keys=True,
    open_values=True,
    recursion="if_optional",
    boolean_enums=False,
)
"""Both of Google's dialects."""

_OPENAI_SCHEMAS = SchemaRules(
    keywords=frozenset(
        """pattern minimum maximum exclusiveMinimum exclusiveMaximum multipleOf
        minItems maxItems""".split()
    ),
    formats=_FORMATS,
    recursion="always",
)


def openai_schemas(model: str, family: str | None) -> SchemaRules:
    """OpenAI's strict mode, less what this model lacks."""
    if family == "claude":  # behind a router, both sets of rules may apply
        return attrs.evolve(CLAUDE_SCHEMAS, formats=_FORMATS, optional_keys=False)
    if model.startswith("ft:"):  # a fine-tuned model enforces no constraint
        return SchemaRules(recursion="always")
    return _OPENAI_SCHEMAS
