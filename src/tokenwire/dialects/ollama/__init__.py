"""The native API of Ollama."""

from ...framing.envelopes import NDJSON, SSE
from ..dialect import Dialect

DIALECT = Dialect(
    "ollama",
    reader=f"{__name__}.read:OllamaReader",
    builder=f"{__name__}.request:OllamaBuilder",
    writer=f"{__name__}.write:OllamaWriter",
    parser=f"{__name__}.parse:parse",
    endpoints=f"{__name__}.endpoints:ENDPOINTS",
    conformance=f"{__name__}.conformance:OllamaRules",
    samples=f"{__name__}.samples:SAMPLES",
    delta_facts=f"{__name__}.deltas:FACTS",
    envelopes=(NDJSON, SSE),
    paths="/api/(chat|generate)",
    streams_by_default=True,
    advisory_fields=(
        *("keep_alive", "truncate", "shift"),
        # These say how to load the model.
        *("options.num_ctx", "options.num_batch", "options.num_keep", "options.num_thread"),
        *("options.num_gpu", "options.main_gpu", "options.use_mmap", "options.use_mlock"),
    ),
    marks=rb'"created_at": ?"',
)
