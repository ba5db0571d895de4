"""Requests to Interactions bodies."""

import base64

import attrs

from ...json.codec import present
from ...model.blocks import Content, Image, JSONObject, Opaque, Text
from ...model.request import ForceTool, Request, Tool, VendorTool
from ...schema.strict import SchemaRules
from ..requests.builder import Builder
from ..requests.content import EMPTY_RESULT, simplified, split_text
from ..requests.models import SKIP_SIGNATURE, ModelRules
from ..requests.placeholders import in_words
from ..requests.schemas import GEMINI_SCHEMAS
from ..requests.steps import Answer, AssistantStep, HistoryRules, UserStep
from ..requests.target import Target
from ..requests.thinking import gemini_level
from .blocks import IN_THOUGHT, media_json, step_json, steps_json

_MODES = {"auto": "auto", "none": "none", "required": "any"}
_STAND_IN_SIGNATURE = base64.b64encode(SKIP_SIGNATURE.encode()).decode()


def _goes_back(block: Image | Opaque) -> bool:
    return block.extra != IN_THOUGHT and step_json(block) is not None


def _call_and_result_ids(block: Opaque) -> tuple[object, object]:
    if block.type.endswith("_call"):
        return block.data.get("id"), None
    return None, block.data.get("call_id")


def _with_levels_only(rules: ModelRules) -> ModelRules:
    """There is no thinking budget here, so there is no budget of 0 to turn thinking off either."""
    return attrs.evolve(
        rules,
        budget=None,
        efforts=rules.efforts or ("low", "medium", "high"),
        thinking_off="minimal" if rules.thinking_off == "minimal" else "impossible",
    )


class InteractionsBuilder(Builder):
    """Builds one request for `/interactions`."""

    prefix = "/v1"
    key_header = "x-goog-api-key"
    opens_with_user = True
    # A thought with no signature is refused, so unsigned reasoning stays out.
    history = HistoryRules(
        unique_call_ids=True, takes=_goes_back, call_and_result_ids=_call_and_result_ids
    )

    def __init__(self, request: Request, target: Target) -> None:
        self._given = {**(request.extra or {}), **(request.extra_body or {})}
        super().__init__(request, attrs.evolve(target, rules=_with_levels_only(target.rules)))

    def path(self) -> str:
        return "/interactions"

    def schema_rules(self) -> SchemaRules:
        return GEMINI_SCHEMAS

    def history_rules(self) -> HistoryRules:
        is_continued = bool(self._given.get("previous_interaction_id"))
        return attrs.evolve(self.history, stored_calls=is_continued)

    def takes_system_steps(self) -> bool:
        return self.is_passed_on

    def render(self) -> JSONObject:
        if self.tools:
            self.decline_serial_calls()
        request = self.request
        config = self.sampling(temperature="temperature", top_p="top_p", seed="seed")
        config |= self._thinking() | present(
            max_output_tokens=request.max_tokens,
            stop_sequences=request.stop or None,
            tool_choice=self._tool_choice(),
        )
        output = request.output
        json_text = {"type": "text", "mime_type": "application/json"}
        return present(
            model=self.target.model,
            input=self._input(),
            stream=self.target.stream,
            store=None if self._wants_storage() else False,
            system_instruction="\n\n".join([part.text for part in self.system]) or None,
            tools=[_tool_json(tool) for tool in self.tools] or None,
            response_format=output and present(**json_text, schema=output.schema),
            generation_config=config or None,
        )

    def _wants_storage(self) -> bool:
        """Google stores every interaction unless told not to, and these fields rely on that."""
        relies = any(map(self._given.get, ("previous_interaction_id", "background")))
        return relies or self.is_passed_on

    def _thinking(self) -> JSONObject:
        plan, rules = self.thinking, self.rules
        if plan.on is None:
            return {}
        level = gemini_level(plan, rules)
        wants_summaries = plan.on and not self.is_passed_on
        return present(thinking_level=level, thinking_summaries="auto" if wants_summaries else None)

    def _tool_choice(self) -> str | JSONObject | None:
        choice = self.request.tool_choice
        if isinstance(choice, ForceTool):
            return {"allowed_tools": {"mode": "any", "tools": [choice.name]}}
        strict = any(isinstance(tool, Tool) and tool.strict for tool in self.tools)
        if strict and choice in (None, "auto"):
            return "validated"
        return _MODES[choice] if choice and self.tools else None

    def _input(self) -> list[JSONObject]:
        steps: list[JSONObject] = []
        for step in self.steps:
            if isinstance(step, AssistantStep):
                steps += self._model_steps(step)
            elif isinstance(step, UserStep):
                results = [self._result(answer) for answer in step.answers]
                steps += [result for result, _ in results]
                parts = [part for _, media in results for part in media] + list(step.parts)
                if parts:
                    steps.append({"type": "user_input", "content": list(map(self.part, parts))})
            else:
                content = list(map(self.part, in_words(step.parts)))
                steps.append({"type": "system_input", "content": content})
        return steps

    def _model_steps(self, turn: AssistantStep) -> list[JSONObject]:
        """The first call needs a signature, on itself or on a step before it."""
        steps = steps_json(turn.blocks)
        if self.rules.signed_calls:
            first = next((s for s in steps if "signature" in s or s["type"] == "function_call"), {})
            first.setdefault("signature", _STAND_IN_SIGNATURE)
        return steps

    def _result(self, answer: Answer) -> tuple[JSONObject, list[Content]]:
        """A result, and the media that must follow it. Only Gemini 3 and later take any inside."""
        text, media = split_text(answer.parts)
        result: str | list[JSONObject] = text or EMPTY_RESULT
        if media and self.rules.signed_calls:
            result, media = list(map(self.part, answer.parts)), []
        step = present(
            type="function_result",
            call_id=answer.call.id,
            name=answer.call.name or (answer.extra or {}).get("name"),
            result=result,
            is_error=answer.is_error or None,
        )
        return step, media

    def part(self, part: Content) -> JSONObject:
        part = simplified(part)
        if isinstance(part, Opaque):
            return part.data
        if isinstance(part, Text):
            return {"type": "text", "text": part.text}
        if isinstance(part, Image):
            kind, uri = "image", part.url
        else:
            family = (part.media_type or "").partition("/")[0]
            kind, uri = family if family in ("audio", "video") else "document", part.uri
        if part.data is not None or not uri:
            self.inline_data(part)  # which raises if it lacks its data or their type
        return media_json(kind, part.data, uri, part.media_type) | (part.extra or {})


def _tool_json(tool: Tool | VendorTool) -> JSONObject:
    if isinstance(tool, VendorTool):
        return tool.data
    function = present(type="function", name=tool.name, description=tool.description or None)
    return function | {"parameters": tool.parameters, **(tool.extra or {})}
