"""Google Gemini generateContent, on the Gemini API and on Vertex."""

from ...framing.envelopes import JSON_ARRAY, SSE
from ..dialect import Dialect

DIALECT = Dialect(
    "gemini",
    reader=f"{__name__}.read:GeminiReader",
    builder=f"{__name__}.request:GeminiBuilder",
    writer=f"{__name__}.write:GeminiWriter",
    endpoints=f"{__name__}.endpoints:ENDPOINTS",
    samples=f"{__name__}.samples:SAMPLES",
    delta_facts=f"{__name__}.deltas:FACTS",
    envelopes=(SSE, JSON_ARRAY),
    paths=":(streamG|g)enerateContent",
    streaming_paths=":streamGenerateContent",
    signs_calls=True,
    pauses=("CONTINUATION",),
    marks=rb'"candidates"|"usageMetadata"',
)
