"""The native API of Ollama."""

from ...framing.envelopes import NDJSON, SSE
from ..dialect import Dialect

DIALECT = Dialect(
    "ollama",
    reader=f"{__name__}.read:OllamaReader",
    builder=f"{__name__}.request:OllamaBuilder",
    writer=f"{__name__}.write:OllamaWriter",
    endpoints=f"{__name__}.endpoints:ENDPOINTS",
    samples=f"{__name__}.samples:SAMPLES",
    delta_facts=f"{__name__}.deltas:FACTS",
    envelopes=(NDJSON, SSE),
    paths="/api/(chat|generate)",
    streams_by_default=True,
    marks=rb'"created_at": ?"',
)
