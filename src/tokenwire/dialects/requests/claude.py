"""Claude's thinking fields, betas and tool schemas, which Bedrock passes through too."""

from typing import Literal

from ...model.blocks import JSONObject, Reasoning, ToolCall
from ...model.request import EFFORTS, Thinking, Tool
from .builder import Builder
from .parsing import Fields
from .steps import AssistantStep
from .thinking import budget_for

BETA_HEADER = "anthropic-beta"
_ANSWER_TOKENS = 16_384
_THINKING_TOKENS = 16_384
_LEAST_ANSWER = 1024


def input_schema(tool: Tool) -> JSONObject:
    """A tool's schema, which must say that it is an object's, even if it takes no arguments."""
    if "type" in tool.parameters:
        return tool.parameters
    return {"type": "object", **tool.parameters}


def claude_thinking(builder: Builder) -> tuple[JSONObject | None, int]:
    """The `thinking` object, and a `max_tokens` that leaves room for the answer after it."""
    if builder.family == "claude" and builder.thinking.budget and _loop_lacks_thinking(builder):
        # With a budget, Claude refuses a tool loop that did not begin with its own thinking.
        # Adaptive thinking has no such rule.
        builder.replace("thinking", "on" if builder.rules.efforts else "off")
    plan, rules, request = builder.thinking, builder.rules, builder.request
    asked = request.max_tokens
    most = rules.max_output or 1 << 31
    parsed = builder.source.family == "anthropic"
    budget = plan.budget
    if plan.on and budget is None and request.thinking is not None:
        # Other vendors' models behind this dialect may know only the older form.
        as_sent = parsed and builder.family != "claude" and isinstance(request.thinking, int)
        if as_sent or not rules.efforts:
            budget = budget_for(request.thinking)
    if budget is not None:
        if builder.forces_call:
            builder.decline("tool_choice", "a forced tool call with a thinking budget")
        least_answer = 1 if isinstance(request.thinking, int) else _LEAST_ANSWER
        if asked is None:
            asked = min(budget + _ANSWER_TOKENS, most)
        elif asked < budget + least_answer and builder.family == "claude":
            # Claude refuses a limit under its budget. Other models keep the caller's limit.
            asked = min(budget + (asked or _ANSWER_TOKENS), most)
        return {"type": "enabled", "budget_tokens": budget}, asked
    if asked is None:
        room_to_think = _THINKING_TOKENS if builder.thinks else 0
        asked = min(_ANSWER_TOKENS + room_to_think, most)
    if plan.on is None:
        return None, asked
    if not plan.on:
        off = "between_tools" if rules.thinking_off == "between_tools" else "disabled"
        return {"type": off}, asked
    if parsed:
        return {"type": "adaptive"}, asked
    # Newer models send empty reasoning unless asked for a summary.
    return {"type": "adaptive", "display": "summarized"}, asked


def _loop_lacks_thinking(builder: Builder) -> bool:
    """Whether the request goes on with a tool loop in which no reply begins with thinking."""
    is_in_loop = False
    for step in reversed(builder.steps):
        if isinstance(step, AssistantStep):
            if not any(isinstance(block, ToolCall) for block in step.blocks):
                break
            if isinstance(step.blocks[0], Reasoning):
                return False
            is_in_loop = True
    return is_in_loop


def take_thinking(body: Fields, output_config: Fields) -> Thinking | None:
    """The setting that a parsed request's `thinking` object stands for."""
    fields = body.inner("thinking")
    kind = fields.take("type", Literal["enabled", "adaptive", "disabled", "between_tools"])
    thinking: Thinking | None = "off" if kind else None
    if kind == "enabled":
        thinking = fields.take("budget_tokens", int, "on")
    elif kind == "adaptive":
        has_effort = output_config.peek("effort") in EFFORTS
        thinking = output_config.take("effort", str) if has_effort else "on"
    body.keep("thinking", fields.rest())
    return thinking


def take_betas(body: Fields) -> dict[str, str] | None:
    """The header that a parsed request's `anthropic_beta` field stands for on Bedrock."""
    names = body.take("anthropic_beta", str | list[str])
    if not names:
        return None
    return {BETA_HEADER: names if isinstance(names, str) else ",".join(names)}


def betas(builder: Builder, *, is_claude_host: bool) -> list[str]:
    """The betas that the caller gave, and for a host of Claude, those of a parsed request too."""
    listed = builder.target.headers.get(BETA_HEADER, "")
    if is_claude_host:
        listed += "," + (builder.request.vendor_headers or {}).get(BETA_HEADER, "")
    names = [name.strip() for name in listed.split(",")]
    return list(dict.fromkeys(filter(None, names)))
