"""A request's settings, fitted to one target.

A setting that the target cannot take goes through `decline`. That raises, unless the provider was
made with `unsupported="drop"`: then the setting is left out or clamped, and its name is noted.
Tools, messages and an output schema go through `refuse`, which always raises.
"""

import functools
from typing import Any, NoReturn

import attrs

from ...model.blocks import JSONObject
from ...model.errors import RequestError
from ...model.request import ForceTool, Request
from ..registry import dialect_or_stand_in
from .leftovers import without
from .models import BEDROCK, When, rules_for
from .target import Target
from .thinking import ThinkingPlan, parsed_effort, plan_thinking

# Values that ask for nothing, so that leaving them out changes nothing.
_NEUTRAL = {"temperature": 1, "top_p": 1, "frequency_penalty": 0, "presence_penalty": 0}
_SAMPLING = ("temperature", "top_p", "top_k", "seed", "frequency_penalty", "presence_penalty")


class Settings:
    """The half of a builder that judges settings. Read `request` afresh after a `decline`."""

    def __init__(self, request: Request, target: Target) -> None:
        self.request = request
        self.target = target
        self.rules = target.rules
        self.source = dialect_or_stand_in(request.origin.dialect if request.origin else "")
        """The dialect that the request was parsed from. If there is none, it has no facts."""
        self.dropped: set[str] = set()
        try:
            self.thinking = self._plan_thinking()
        except RequestError:
            if not target.drops_settings:
                raise
            # A model that cannot stop thinking is asked to think as little as it can.
            self.replace("thinking", "minimal" if self.rules.can_think else None)
        if target.drops_settings:
            # The tables may lag behind a vendor, so this limit is never a reason to refuse.
            self._clamp("max_tokens", self.rules.max_output)

    @property
    def thinks(self) -> bool:
        """Whether the model will think, because it is asked to or by itself."""
        on = self.thinking.on
        return self.rules.thinks_by_default if on is None else on

    @property
    def is_passed_on(self) -> bool:
        """Whether the request was parsed from the target's own dialect, and needs no defaults."""
        return self.source.family == self.target.dialect.family

    @property
    def forces_call(self) -> bool:
        """Whether `tool_choice` makes the model call a tool."""
        choice = self.request.tool_choice
        return choice == "required" or isinstance(choice, ForceTool)

    @functools.cached_property
    def family(self) -> str | None:
        """The model's family. A caller's own row may name none, where the name still tells."""
        return self.rules.family or rules_for(self.target.model, BEDROCK).family

    def allows(self, when: When) -> bool:
        """Whether a rule of the model lets something through in this request."""
        return when == "always" or (when == "unless_thinking" and not self.thinks)

    def refuse(self, what: str, advice: str = "") -> NoReturn:
        """Raise a `RequestError` that says what the target cannot take."""
        target = self.target
        message = f"{target.model} on {target.vendor} ({target.dialect.name}) cannot take {what}"
        raise RequestError(f"{message}: {advice}" if advice else message)

    def decline(self, setting: str, what: str, advice: str = "", *, instead: Any = None) -> None:
        """Refuse a setting, or if settings may be dropped, give it the value `instead`."""
        if not self.target.drops_settings:
            self.refuse(what, advice)
        self.replace(setting, instead)

    def replace(self, setting: str, value: Any) -> None:
        """Give a setting another value, which the caller is told of if settings may be dropped."""
        if self.target.drops_settings:
            self.dropped.add(setting)
        self.request = attrs.evolve(self.request, **{setting: value})
        if setting == "thinking":
            # What is left of a parsed request's own switch would undo the change.
            extra = without(self.request.extra or {}, self.source.thinking_field)
            self.request = attrs.evolve(self.request, extra=extra)
            self.thinking = self._plan_thinking()

    def decline_serial_calls(self) -> None:
        """For a dialect that has no way to ask for one call at a time."""
        if self.request.parallel_tool_calls is False:
            self.decline("parallel_tool_calls", "parallel_tool_calls=False")

    def sampling(self, **fields: str) -> JSONObject:
        """The sampling settings that were given, under the dialect's names for those it has."""
        if self.target.drops_settings and self.allows(self.rules.sampling):
            self._clamp("temperature", self.rules.max_temperature)
        sent = {}
        for setting in _SAMPLING:
            value = getattr(self.request, setting)
            if value is None:
                continue
            if setting in fields and self._takes_sampling(setting, value):
                sent[fields[setting]] = value
            elif value != _NEUTRAL.get(setting):
                thinking = setting in fields and self.rules.sampling == "unless_thinking"
                what = f"{setting} while it thinks" if thinking else setting
                self.decline(setting, what, "leave it out")
        both = [fields[name] for name in ("top_p", "temperature") if fields.get(name) in sent]
        if not self.rules.temperature_with_top_p and len(both) == 2:
            neutral = next((name for name in both if sent[name] == 1), None)
            if neutral is None:
                self.decline("top_p", "temperature together with top_p", "leave one out")
            del sent[neutral or fields["top_p"]]
        return sent

    def _takes_sampling(self, setting: str, value: float) -> bool:
        if setting == "seed" or self.allows(self.rules.sampling):
            return True
        if setting != "top_p" or value == _NEUTRAL["top_p"] or self.rules.spared_top_p is None:
            return False
        least, most = self.rules.spared_top_p
        return least <= value <= most

    def _clamp(self, setting: str, most: float | None) -> None:
        value = getattr(self.request, setting)
        if value is not None and most is not None and value > most:
            self.replace(setting, most)

    def _plan_thinking(self) -> ThinkingPlan:
        request, target = self.request, self.target
        asked = request.thinking
        if asked is None and self.rules.thinks_by_default:
            if not target.takes_fields_from(request.origin):
                asked = parsed_effort(request)
        return plan_thinking(asked, target.model, self.rules)
