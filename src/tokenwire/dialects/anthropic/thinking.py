"""Claude's thinking fields, which Bedrock passes through too."""

from ...model.blocks import JSONObject
from ...model.request import ForceTool
from ..builder import Builder

_ANSWER_TOKENS = 16_384
_THINKING_TOKENS = 16_384
_LEAST_ANSWER = 1024


def claude_thinking(builder: Builder) -> tuple[JSONObject | None, int]:
    """The `thinking` object, and a `max_tokens` that leaves room for the answer after it."""
    plan, rules, request = builder.thinking, builder.rules, builder.request
    asked = request.max_tokens
    most = rules.max_output or 1 << 31
    if plan.budget is not None:
        if request.tool_choice == "required" or isinstance(request.tool_choice, ForceTool):
            builder.refuse("a forced tool call with a thinking budget")
        budget = plan.budget
        room = 1 if isinstance(request.thinking, int) else _LEAST_ANSWER
        if asked is None or asked < budget + room:
            asked = min(budget + (asked or _ANSWER_TOKENS), most)
        return {"type": "enabled", "budget_tokens": budget}, asked
    if asked is None:
        asked = min(_ANSWER_TOKENS + _THINKING_TOKENS * builder.thinks, most)
    if plan.on is None:
        return None, asked
    if not plan.on:
        return {
            "type": "between_tools" if rules.thinking_off == "between_tools" else "disabled"
        }, asked
    if request.origin is not None and request.origin.dialect == "anthropic":
        return {"type": "adaptive"}, asked
    # Newer models send empty reasoning unless asked for a summary.
    return {"type": "adaptive", "display": "summarized"}, asked
