"""Anthropic Messages."""

from ...framing.envelopes import AWS_CHUNKS, NDJSON, SSE
from ..dialect import Dialect

_INVOKE = "/invoke(-with-response-stream)?"

DIALECT = Dialect(
    "anthropic",
    reader=f"{__name__}.read:AnthropicReader",
    builder=f"{__name__}.request:AnthropicBuilder",
    writer=f"{__name__}.write:AnthropicWriter",
    parser=f"{__name__}.parse:parse",
    endpoints=f"{__name__}.endpoints:ENDPOINTS",
    conformance=f"{__name__}.conformance:AnthropicRules",
    samples=f"{__name__}.samples:SAMPLES",
    delta_facts=f"{__name__}.deltas:FACTS",
    envelopes=(SSE, NDJSON, AWS_CHUNKS),
    path_envelopes=((_INVOKE, AWS_CHUNKS),),
    paths=f"/v1/messages|:(streamR|r)awPredict|{_INVOKE}",
    streaming_paths="/invoke-with-response-stream",
    model_in_path="/models?/(.+)(?::(?:streamR|r)awPredict|/invoke(?:-with-response-stream)?)",
    kept_headers=("anthropic-beta",),
    optional_tools=r"(web_search|web_fetch|advisor|tool_search_tool)_\w+",
    # Claude Code's, which holds a hash that changes with every request.
    private_line=r"x-anthropic-billing-header:.*\n*",
    pauses=("pause_turn", "compaction"),
    marks=rb'"type": ?"message(?:_start)?"|event: ?message_start',
    signs_all_reasoning=True,
)
