"""Requests to generateContent bodies."""

from ...json.codec import present
from ...model.blocks import Content, Image, JSONObject, Opaque, Resource, Text
from ...model.request import ForceTool, Tool
from ...schema.strict import SchemaRules
from ..requests.builder import Builder, extend_last
from ..requests.content import simplified, split_text
from ..requests.models import SKIP_SIGNATURE
from ..requests.schemas import GEMINI_SCHEMAS
from ..requests.steps import Answer, AssistantStep, HistoryRules, UserStep
from ..requests.thinking import gemini_level
from .blocks import part_json, wire_id

_MODES = {"auto": "AUTO", "none": "NONE", "required": "ANY"}
_SAMPLING = {"temperature": "temperature", "top_p": "topP", "top_k": "topK", "seed": "seed"}
_PENALTIES = {"frequency_penalty": "frequencyPenalty", "presence_penalty": "presencePenalty"}


class GeminiBuilder(Builder):
    """Builds one request for `:streamGenerateContent` or `:generateContent`."""

    prefix = "/v1beta"
    key_header = "x-goog-api-key"
    history = HistoryRules(unsigned_reasoning=True, takes=lambda block: bool(part_json(block)))
    opens_with_user = True

    def path(self) -> str:
        collection, slash, name = self.target.model.partition("/")
        if not slash or collection not in ("models", "tunedModels"):
            collection, name = "models", self.target.model
        method = "streamGenerateContent?alt=sse" if self.target.stream else "generateContent"
        return f"/{collection}/{self.quoted_model(name)}:{method}"

    def schema_rules(self) -> SchemaRules:
        return GEMINI_SCHEMAS

    def render(self) -> JSONObject:
        if self.tools:
            self.decline_serial_calls()
        request = self.request
        output = request.output
        config = self.sampling(**_SAMPLING, **(_PENALTIES if self.rules.penalties else {}))
        config |= present(
            maxOutputTokens=request.max_tokens,
            stopSequences=request.stop or None,
            thinkingConfig=self._thinking(),
            responseMimeType=output and "application/json",
            responseJsonSchema=output and output.schema,
        )
        system = [{"text": part.text} for part in self.system]
        tools = self._tools()
        tool_config = present(functionCallingConfig=self._calling_config())
        # Gemini 3 needs this flag to take functions together with a built-in tool.
        has_both_kinds = {"functionDeclarations" in tool for tool in tools} == {True, False}
        if self.rules.reports_server_tools and has_both_kinds:
            tool_config["includeServerSideToolInvocations"] = True
        return present(
            contents=self._contents(),
            systemInstruction={"parts": system} if system else None,
            tools=tools or None,
            toolConfig=tool_config or None,
            generationConfig=config or None,
        )

    def _thinking(self) -> JSONObject | None:
        plan, rules = self.thinking, self.rules
        if plan.on is None:
            return None
        if not plan.on:
            by_level = rules.thinking_off == "minimal"
            return {"thinkingLevel": "MINIMAL"} if by_level else {"thinkingBudget": 0}
        if self.is_passed_on and self.request.thinking == "on":
            return None  # the sender's own fields say it, and leave the amount to the model
        level = gemini_level(plan, rules)
        return present(
            includeThoughts=None if self.is_passed_on else True,
            thinkingBudget=plan.budget,
            thinkingLevel=level and level.upper(),
        )

    def _tools(self) -> list[JSONObject]:
        functions = [
            present(name=tool.name, description=tool.description or None)
            | {"parametersJsonSchema": tool.parameters, **(tool.extra or {})}
            for tool in self.tools
            if isinstance(tool, Tool)
        ]
        others = [tool.data for tool in self.tools if not isinstance(tool, Tool)]
        return [{"functionDeclarations": functions}, *others] if functions else others

    def _calling_config(self) -> JSONObject | None:
        choice = self.request.tool_choice
        if isinstance(choice, ForceTool):
            return {"mode": "ANY", "allowedFunctionNames": [choice.name]}
        strict = any(isinstance(tool, Tool) and tool.strict for tool in self.tools)
        mode = "VALIDATED" if strict and choice in (None, "auto") else _MODES.get(choice or "")
        return {"mode": mode} if mode and self.tools else None

    def _contents(self) -> list[JSONObject]:
        contents: list[JSONObject] = []
        own = False
        for step in self.steps:
            if isinstance(step, AssistantStep):
                own = step.own
                extend_last(contents, "model", "parts", self._model_parts(step))
            elif isinstance(step, UserStep):
                results = [self._result(answer, own) for answer in step.answers]
                parts = [response for response, _ in results]
                parts += [self.part(part) for _, media in results for part in media]
                extend_last(contents, "user", "parts", parts + [self.part(p) for p in step.parts])
        return contents

    def _model_parts(self, step: AssistantStep) -> list[JSONObject]:
        parts = [part for part in map(part_json, step.blocks) if part]
        calls = [part for part in parts if "functionCall" in part]
        # From Gemini 3 on, a turn's first call is refused if it has no signature.
        if calls and self.rules.signed_calls:
            calls[0].setdefault("thoughtSignature", SKIP_SIGNATURE)
        if not step.own:  # only an id that Gemini gave goes back
            for call in calls:
                call["functionCall"].pop("id", None)
        return parts

    def _result(self, answer: Answer, own: bool) -> tuple[JSONObject, list[Content]]:
        """A result's `functionResponse`, and the media that must follow it as separate parts."""
        text, media = split_text(answer.parts)
        response = (answer.extra or {}).get("response")  # a parsed result's own object
        if not isinstance(response, dict):
            response = {"error" if answer.is_error else "output": text}
        fields = present(
            id=wire_id(answer.call) if own else None, name=answer.call.name, response=response
        )
        return {"functionResponse": fields}, media

    def part(self, part: Content) -> JSONObject:
        part = simplified(part)
        if isinstance(part, Opaque):
            return part.data
        sent = {"text": part.text} if isinstance(part, Text) else self._media(part)
        return sent | part.extra if part.extra else sent

    def _media(self, part: Image | Resource) -> JSONObject:
        """Images and documents have one form: a URI to fetch, or the data itself."""
        uri = part.url if isinstance(part, Image) else part.uri
        if part.data is None and uri:
            return {"fileData": present(mimeType=part.media_type, fileUri=uri)}
        media_type, data = self.inline_data(part)
        return {"inlineData": {"mimeType": media_type, "data": data}}
