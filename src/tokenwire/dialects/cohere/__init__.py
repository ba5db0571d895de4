"""Cohere's v2 Chat."""

from ..dialect import Dialect

DIALECT = Dialect(
    "cohere",
    reader=f"{__name__}.read:CohereReader",
    builder=f"{__name__}.request:CohereBuilder",
    writer=f"{__name__}.write:CohereWriter",
    parser=f"{__name__}.parse:parse",
    conformance=f"{__name__}.conformance:CohereRules",
    samples=f"{__name__}.samples:SAMPLES",
    delta_facts=f"{__name__}.deltas:FACTS",
    paths="/v2/chat",
    advisory_fields=("priority", "citation_options"),
    marks=rb'"type": ?"message-start"|event: ?message-start|"tool_plan"|"billed_units"',
)
