"""Amazon Bedrock Converse."""

from ...framing.envelopes import AWS_FRAMES
from ..dialect import Dialect

DIALECT = Dialect(
    "bedrock",
    reader=f"{__name__}.read:BedrockReader",
    builder=f"{__name__}.request:BedrockBuilder",
    writer=f"{__name__}.write:BedrockWriter",
    endpoints=f"{__name__}.endpoints:ENDPOINTS",
    samples=f"{__name__}.samples:SAMPLES",
    envelopes=(AWS_FRAMES,),
    paths="/converse(-stream)?",
    streaming_paths="/converse-stream",
    marks=rb'"stopReason"|"output": ?\{',
)
