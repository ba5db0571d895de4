"""Amazon Bedrock Converse."""

from ...framing.envelopes import AWS_FRAMES
from ..dialect import Dialect

DIALECT = Dialect(
    "bedrock",
    reader=f"{__name__}.read:BedrockReader",
    builder=f"{__name__}.request:BedrockBuilder",
    writer=f"{__name__}.write:BedrockWriter",
    parser=f"{__name__}.parse:parse",
    endpoints=f"{__name__}.endpoints:ENDPOINTS",
    conformance=f"{__name__}.conformance:BedrockRules",
    samples=f"{__name__}.samples:SAMPLES",
    envelopes=(AWS_FRAMES,),
    paths="/converse(-stream)?",
    streaming_paths="/converse-stream",
    model_in_path="/model/(.+)/converse(?:-stream)?",
    advisory_fields=(
        *("requestMetadata", "performanceConfig", "serviceTier"),
        "additionalModelResponseFieldPaths",
        *("additionalModelRequestFields.thinking", "additionalModelRequestFields.output_config"),
    ),
    thinking_field="additionalModelRequestFields.thinking",
    marks=rb'"stopReason"|"output": ?\{',
)
