"""OpenAI Responses."""

from ..dialect import Dialect

DIALECT = Dialect(
    "openai-responses",
    reader=f"{__name__}.read:ResponsesReader",
    builder=f"{__name__}.request:ResponsesBuilder",
    writer=f"{__name__}.write:ResponsesWriter",
    parser=f"{__name__}.parse:parse",
    endpoints=f"{__name__}.endpoints:ENDPOINTS",
    conformance=f"{__name__}.conformance:ResponsesRules",
    samples=f"{__name__}.samples:SAMPLES",
    delta_facts=f"{__name__}.deltas:FACTS",
    vendor="openai",
    paths="/responses",
    advisory_fields=(
        *("include", "truncation", "client_metadata", "access_programs", "text.verbosity"),
        *("reasoning.summary", "reasoning.generate_summary", "reasoning.context"),
    ),
    thinking_field="reasoning",
    stored_state=("previous_response_id", "conversation", "item_reference", "compaction"),
    optional_tools=r"web_search\w*|image_generation|tool_search",
    client_calls=(
        *("custom_tool_call", "computer_call", "local_shell_call", "shell_call"),
        *("apply_patch_call", "tool_search_call", "mcp_approval_request"),
    ),
    marks=rb'"type": ?"response\.|"object": ?"response"|event: ?response\.',
)
