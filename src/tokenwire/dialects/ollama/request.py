"""Requests to /api/chat bodies."""

from ...json.codec import present
from ...model.blocks import Content, Image, JSONObject, Opaque, Text
from ...schema.strict import SchemaRules
from ..openai_forms import function_tool
from ..requests.builder import Builder
from ..requests.content import result_text, simplified, split_text
from ..requests.placeholders import in_words
from ..requests.steps import AssistantStep, HistoryRules, UserStep
from .blocks import message_json

_OPTIONS = ("temperature", "top_p", "top_k", "seed", "frequency_penalty", "presence_penalty")


class OllamaBuilder(Builder):
    """Builds one request for `/api/chat`."""

    prefix = "/api"
    history = HistoryRules(unsigned_reasoning=True, takes=lambda block: False)

    def path(self) -> str:
        return "/chat"

    def takes_system_steps(self) -> bool:
        return True

    def schema_rules(self) -> SchemaRules:
        # The schema becomes a llama.cpp grammar.
        keywords = """minimum maximum exclusiveMinimum exclusiveMaximum minLength maxLength pattern
            minItems maxItems prefixItems"""
        return SchemaRules(
            keywords=frozenset(keywords.split()),
            formats=frozenset({"date-time", "date", "time", "uuid"}),
            optional_keys=True,
            open_values=True,
            recursion="always",
        )

    def render(self) -> JSONObject:
        if self.forces_call:
            self.decline("tool_choice", "a forced tool call")
        request, target = self.request, self.target
        # There is no tool_choice, so "none" can only be had by offering no tools.
        tools = [] if request.tool_choice == "none" else self.tools
        if tools:
            self.decline_serial_calls()
        options = self.sampling(**{name: name for name in _OPTIONS}) | present(
            num_predict=request.max_tokens, num_ctx=target.context_window, stop=request.stop or None
        )
        output = request.output
        return present(
            model=target.model,
            messages=self._messages(),
            stream=target.stream,
            tools=[function_tool(tool) for tool in tools] or None,
            think=self.thinking.effort or self.thinking.on,
            format=output and ("json" if output.schema is None else output.schema),
            options=options or None,
            # Left to itself, Ollama cuts a prompt that is too long and says nothing.
            truncate=False,
            shift=False,
        )

    def _messages(self) -> list[JSONObject]:
        system = "\n\n".join([part.text for part in self.system])
        messages: list[JSONObject] = [{"role": "system", "content": system}] if system else []
        for step in self.steps:
            if isinstance(step, AssistantStep):
                messages.append(message_json(step.blocks))
            elif isinstance(step, UserStep):
                for answer in step.answers:
                    result = self._message("tool", *result_text(answer))
                    result["tool_name"], result["tool_call_id"] = answer.call.name, answer.call.id
                    messages.append(result)
                if step.parts:
                    messages.append(self._message("user", *split_text(step.parts)))
            else:
                messages.append(self._message("system", *split_text(in_words(step.parts))))
        return messages

    def _message(self, role: str, text: str, media: list[Content]) -> JSONObject:
        message: JSONObject = {"role": role, "content": text}
        for part in media:
            message.setdefault("images", []).extend(self.part(part)["images"])
        return message

    def part(self, part: Content) -> JSONObject:
        """There are no parts here, so this gives the fields of a message that holds only this."""
        part = simplified(part)
        if isinstance(part, Text):
            return {"content": part.text}
        if isinstance(part, Opaque):
            self.refuse("this content part")
        if isinstance(part, Image):
            if part.data is None:
                self.refuse("an image by URL", "send its data")
            return {"images": [part.data]}
        if not (part.media_type or "").startswith("audio/"):
            self.refuse("a document")
        # Audio goes among the images, and the server tells it by its first bytes.
        return {"images": [self.inline_data(part)[1]]}
