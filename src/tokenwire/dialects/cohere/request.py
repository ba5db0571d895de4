"""Requests to /v2/chat bodies."""

from collections.abc import Sequence

from ...json.codec import present
from ...model.blocks import Content, Image, JSONObject, Opaque, Reasoning, Text, ToolCall
from ...model.request import ForceTool, Tool
from ..openai_forms import function_tool
from ..requests.builder import Builder
from ..requests.content import result_text, simplified
from ..requests.placeholders import in_words
from ..requests.steps import Answer, AssistantStep, HistoryRules, UserStep
from .blocks import is_plan, message_json

_SAMPLING = {
    name: name for name in ("temperature", "seed", "frequency_penalty", "presence_penalty")
}
_MOST_P = 0.99


class CohereBuilder(Builder):
    """Builds one request for `/v2/chat`."""

    prefix = "/v2"
    history = HistoryRules(
        unsigned_reasoning=True,
        signed_reasoning=False,
        loose_signatures=False,
        takes=lambda block: False,
    )

    def path(self) -> str:
        return "/chat"

    def takes_system_steps(self) -> bool:
        return True

    def render(self) -> JSONObject:
        if self.tools:
            self.decline_serial_calls()
        stops, most = self.request.stop, self.target.quirks.max_stops
        if most is not None and len(stops) > most:
            self.decline("stop", f"more than {most} stop sequences", instead=stops[:most])
        sampling = self.sampling(**_SAMPLING, top_p="p", top_k="k")
        if sampling.get("p") == 1:  # other vendors' usual value, which is just out of range here
            sampling["p"] = _MOST_P
        output = self.request.output
        return present(
            model=self.target.model,
            messages=self._messages(),
            stream=self.target.stream,
            max_tokens=self.request.max_tokens,
            stop_sequences=self.request.stop or None,
            response_format=output and present(type="json_object", json_schema=output.schema),
            thinking=self._thinking(),
            **sampling,
            **self._tool_fields(),
        )

    def _thinking(self) -> JSONObject | None:
        plan = self.thinking
        if plan.on is None:
            return None
        if not plan.on:
            return {"type": "disabled"}
        budget = None if self.request.thinking == "on" else plan.budget
        return present(type="enabled", token_budget=budget)

    def _tool_fields(self) -> JSONObject:
        tools, choice = self.tools, self.request.tool_choice
        if not tools:
            return {}
        if isinstance(choice, ForceTool):  # no tool can be named, so it is the only one offered
            tools = [
                tool for tool in tools if not isinstance(tool, Tool) or tool.name == choice.name
            ]
        definitions = [function_tool(tool) for tool in tools]
        fields: JSONObject = {"tools": definitions}
        for tool, definition in zip(tools, definitions, strict=True):
            # There is one switch for all the tools, and none in each.
            if isinstance(tool, Tool) and definition["function"].pop("strict", None):
                fields["strict_tools"] = True
        if self.forces_call:
            fields["tool_choice"] = "REQUIRED"
        elif choice == "none":
            fields["tool_choice"] = "NONE"
        return fields

    def _messages(self) -> list[JSONObject]:
        messages = [self._message("system", self.system)] if self.system else []
        for step in self.steps:
            if isinstance(step, AssistantStep):
                messages += self._assistant_messages(step)
            elif isinstance(step, UserStep):
                results = [self._result(answer) for answer in step.answers]
                messages += [result for result, _ in results]
                parts = [part for _, images in results for part in images] + list(step.parts)
                if parts:
                    messages.append(self._message("user", parts))
            else:
                messages.append(self._message("system", in_words(step.parts)))
        return messages

    def _assistant_messages(self, step: AssistantStep) -> list[JSONObject]:
        """Cohere refuses text beside calls, so text that came with them gets a turn before them."""
        calls = [block for block in step.blocks if isinstance(block, ToolCall)]
        texts = [block for block in step.blocks if not isinstance(block, (ToolCall, Reasoning))]
        thoughts = [
            block
            for block in step.blocks
            if isinstance(block, Reasoning) and self._takes_back(block, has_calls=bool(calls))
        ]
        if not calls:
            return [message_json([*thoughts, *texts])]
        calling = message_json([*thoughts, *calls])
        return [message_json(texts), calling] if texts else [calling]

    def _takes_back(self, reasoning: Reasoning, *, has_calls: bool) -> bool:
        """A model either plans or thinks, and may refuse the other kind of reasoning."""
        if is_plan(reasoning):
            return has_calls and not self.rules.thinks_by_default
        return self.rules.can_think and self.thinking.on is not False

    def _result(self, answer: Answer) -> tuple[JSONObject, list[Content]]:
        """A result, and the images that it cannot hold. It can hold Cohere's own documents."""
        text, others = result_text(answer)
        images: list[Content] = [part for part in others if not isinstance(part, Opaque)]
        result: JSONObject = {"role": "tool", "tool_call_id": answer.call.id, "content": text}
        if len(images) < len(others):
            kept = [part for part in map(simplified, answer.parts) if not isinstance(part, Image)]
            if answer.is_error:
                kept.insert(0, Text("Error:"))
            result["content"] = [self.part(part) for part in kept]
        return result, images

    def _message(self, role: str, parts: Sequence[Content]) -> JSONObject:
        content = [self.part(part) for part in parts]
        if len(content) == 1 and content[0].keys() == {"type", "text"}:
            return {"role": role, "content": content[0]["text"]}
        return {"role": role, "content": content}

    def part(self, part: Content) -> JSONObject:
        part = simplified(part)
        if isinstance(part, Text):
            return {"type": "text", "text": part.text}
        if isinstance(part, Opaque):
            return part.data
        if not isinstance(part, Image):
            self.refuse("a document", "send its text")
        url = part.url if part.data is None and part.url else self.data_url(part)
        detail = (part.extra or {}).get("detail")
        return {"type": "image_url", "image_url": present(url=url, detail=detail)}
