"""One thinking setting, turned into what a given model takes."""

import attrs

from ...model.errors import RequestError
from ...model.request import EFFORTS, Effort, Request, Thinking
from .models import ModelRules

BUDGETS: dict[Effort, int] = dict(
    zip(EFFORTS, (1024, 2048, 8192, 16384, 32768, 60000), strict=True)
)


@attrs.frozen
class ThinkingPlan:
    """What to send. At most one of `effort` and `budget` is set, and only when `on`."""

    on: bool | None = None
    """`None` leaves it to the model."""
    effort: Effort | None = None
    budget: int | None = None


def plan_thinking(asked: Thinking | None, model: str, rules: ModelRules) -> ThinkingPlan:
    """Fit a thinking setting to a model. Raises `RequestError` if it cannot do as asked."""
    if asked is None or (asked == "off" and not rules.can_think):
        return ThinkingPlan()
    if not rules.can_think:
        raise RequestError(f"{model} cannot think: leave `thinking` out")
    if asked == "off":
        if rules.thinking_off == "impossible":
            raise RequestError(f"{model} cannot turn thinking off: ask for 'low' instead")
        return ThinkingPlan(False)
    if rules.budget and (isinstance(asked, int) or not rules.efforts):
        least, most = rules.budget
        return ThinkingPlan(True, budget=min(max(budget_for(asked), least), most))
    if asked == "on" or not rules.efforts:
        return ThinkingPlan(True)
    if isinstance(asked, int):
        asked = next((level for level in EFFORTS[1:] if asked <= BUDGETS[level]), "max")
    return ThinkingPlan(True, effort=nearest_effort(asked, rules.efforts))


def effort_word(plan: ThinkingPlan, rules: ModelRules) -> str | None:
    """What to send where one field is both the switch and the level. `None` is nothing."""
    if plan.on is None:
        return None
    if not plan.on:
        return "minimal" if rules.thinking_off == "minimal" else "none"
    if not rules.efforts:
        return rules.plain_effort
    return plan.effort or nearest_effort("medium", rules.efforts)


def gemini_level(plan: ThinkingPlan, rules: ModelRules) -> str | None:
    """The thinking level to send in either of Google's dialects. `None` is nothing."""
    if plan.effort:
        return nearest_effort(plan.effort, ("minimal", "low", "medium", "high", "xhigh"))
    if rules.thinking_off == "minimal":  # the level is its only switch
        return effort_word(plan, rules)
    return None


def parsed_effort(request: Request) -> Effort | None:
    """The effort of a parsed Anthropic request that gave one with no adaptive thinking."""
    config = (request.extra or {}).get("output_config")
    effort: Effort | None = config.get("effort") if isinstance(config, dict) else None
    return effort if effort in EFFORTS else None


def budget_for(asked: Thinking) -> int:
    """The token budget that a setting stands for."""
    if isinstance(asked, int):
        return asked
    return BUDGETS["medium" if asked == "on" or asked == "off" else asked]


def nearest_effort(wanted: Effort, accepted: tuple[Effort, ...]) -> Effort:
    """The accepted level that is nearest to the wanted one. A tie goes to that nearer "high"."""
    place = EFFORTS.index
    return min(
        accepted, key=lambda e: (abs(place(e) - place(wanted)), abs(place(e) - place("high")))
    )
