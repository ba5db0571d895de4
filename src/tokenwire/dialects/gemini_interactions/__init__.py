"""Google's Interactions API, on the Gemini API and on Vertex.

It is a family of its own. generateContent signs whichever part follows a thought, and demands the
signature back on that very part. Here a thought is a step that holds its own signature, and Google
documents no way to move one between the two.
"""

from ..dialect import Dialect

DIALECT = Dialect(
    "gemini-interactions",
    reader=f"{__name__}.read:InteractionsReader",
    builder=f"{__name__}.request:InteractionsBuilder",
    writer=f"{__name__}.write:InteractionsWriter",
    parser=f"{__name__}.parse:parse",
    conformance=f"{__name__}.conformance:InteractionsRules",
    samples=f"{__name__}.samples:SAMPLES",
    delta_facts=f"{__name__}.deltas:FACTS",
    vendor="gemini",
    paths=r"/v1\w*(/projects/[^/]+/locations/[^/]+)?/interactions",
    pauses=("requires_continuation",),
    advisory_fields=(
        "labels",
        "generation_config.thinking_summaries",
        "generation_config.stream_function_call_arguments",
    ),
    thinking_field="generation_config.thinking_summaries",
    stored_state=("previous_interaction_id", "cached_content", "continuation_token"),
    marks=rb'event: ?interaction\.|"interaction": ?\{|"object": ?"interaction"',
)
