"""OpenAI Chat Completions, and the many servers that imitate it."""

from ..dialect import Dialect

DIALECT = Dialect(
    "openai-chat",
    reader=f"{__name__}.read:ChatReader",
    builder=f"{__name__}.request:ChatBuilder",
    writer=f"{__name__}.write:ChatWriter",
    parser=f"{__name__}.parse:parse",
    endpoints=f"{__name__}.endpoints:ENDPOINTS",
    conformance=f"{__name__}.conformance:ChatRules",
    samples=f"{__name__}.samples:SAMPLES",
    delta_facts=f"{__name__}.deltas:FACTS",
    vendor="openai",
    paths="/chat/completions",
    pauses=("pause_turn",),
    client_calls=("custom_tool_call",),
    marks=rb'"choices"|"chat\.completion|"chatcmpl-',
)
