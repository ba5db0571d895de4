"""Google Gemini generateContent, on the Gemini API and on Vertex."""

from ...framing.envelopes import JSON_ARRAY, SSE
from ..dialect import Dialect

DIALECT = Dialect(
    "gemini",
    reader=f"{__name__}.read:GeminiReader",
    builder=f"{__name__}.request:GeminiBuilder",
    writer=f"{__name__}.write:GeminiWriter",
    parser=f"{__name__}.parse:parse",
    endpoints=f"{__name__}.endpoints:ENDPOINTS",
    conformance=f"{__name__}.conformance:GeminiRules",
    samples=f"{__name__}.samples:SAMPLES",
    delta_facts=f"{__name__}.deltas:FACTS",
    envelopes=(SSE, JSON_ARRAY),
    paths=":(streamG|g)enerateContent",
    streaming_paths=":streamGenerateContent",
    model_in_path="/(?:models/|(?=tunedModels/))(.+):[A-Za-z]+",
    advisory_fields=(
        *("safetySettings", "labels", "serviceTier"),
        *("generationConfig.thinkingConfig", "generationConfig.mediaResolution"),
        "toolConfig.includeServerSideToolInvocations",
        "toolConfig.functionCallingConfig.mode",
        "toolConfig.functionCallingConfig.streamFunctionCallArguments",
    ),
    thinking_field="generationConfig.thinkingConfig",
    stored_state=("cachedContent", "continuationToken"),
    optional_tools="googleSearch|googleSearchRetrieval|urlContext",
    signs_calls=True,
    pauses=("CONTINUATION",),
    marks=rb'"candidates"|"usageMetadata"',
)
