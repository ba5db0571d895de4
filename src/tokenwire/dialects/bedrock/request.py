"""Requests to Converse bodies."""

import re

import attrs

from ...json.codec import dumps, present
from ...model.blocks import Content, Image, JSONObject, Opaque, Resource, Text
from ...model.request import ForceTool, Tool, VendorTool
from ...schema.strict import SchemaRules
from ..requests.builder import Builder, extend_last
from ..requests.caching import KEY, add_markers, marked, marked_blocks
from ..requests.claude import betas, claude_thinking, input_schema
from ..requests.content import EMPTY_RESULT, after_results, file_name, fits_result, simplified
from ..requests.schemas import CLAUDE_SCHEMAS
from ..requests.steps import Answer, AssistantStep, HistoryRules, UserStep
from ..requests.thinking import effort_word, nearest_effort, parsed_effort
from .blocks import block_json
from .layout import with_cache_points, with_results_apart, without_markers

IMAGE_FORMATS = {f"image/{name}": name for name in ("png", "jpeg", "gif", "webp")}
VIDEO_FORMATS = {
    **{f"video/{name}": name for name in ("mp4", "webm", "mpeg")},
    "video/quicktime": "mov",
    "video/x-matroska": "mkv",
    "video/x-flv": "flv",
    "video/x-ms-wmv": "wmv",
    "video/3gpp": "three_gp",
}
_TOP_K_FIELDS = {"claude": "top_k", "nova": "inferenceConfig.topK"}
_OFFICE = "application/vnd.openxmlformats-officedocument"
DOCUMENT_FORMATS = {
    "application/pdf": "pdf",
    "application/msword": "doc",
    "application/vnd.ms-excel": "xls",
    f"{_OFFICE}.wordprocessingml.document": "docx",
    f"{_OFFICE}.spreadsheetml.sheet": "xlsx",
}


def _call_and_result_ids(block: Opaque) -> tuple[object, object]:
    """The id of the call that a server-run block is, and of the one that it answers."""
    id = block.data.get("toolUseId")
    return (id, None) if block.type == "toolUse" else (None, id)


class BedrockBuilder(Builder):
    """Builds one request for `/converse-stream` or `/converse`."""

    history = HistoryRules(
        # Converse also allows "." and ":", but Claude behind it does not.
        call_id="[A-Za-z0-9_-]{1,64}",
        unique_call_ids=True,
        loose_signatures=False,
        claudes_reasoning=True,
        call_and_result_ids=_call_and_result_ids,
    )
    opens_with_user = True
    _documents = 0

    def history_rules(self) -> HistoryRules:
        # Even a server-run tool in the history is refused unless the request has tools.
        has_tools = bool(self.tools) and self.request.tool_choice != "none"
        return attrs.evolve(
            self.history,
            signed_reasoning=self.rules.can_think,
            takes=lambda block: has_tools and block_json(block) is not None,
        )

    def path(self) -> str:
        action = "converse-stream" if self.target.stream else "converse"
        return f"/model/{self.quoted_model(self.target.model)}/{action}"

    def schema_rules(self) -> SchemaRules:
        return CLAUDE_SCHEMAS

    def render(self) -> JSONObject:
        max_tokens, model_fields = self._thinking()
        top_k_field = _TOP_K_FIELDS.get(self.family or "")
        names = {"top_k": "top_k"} if top_k_field else {}
        inference = self.sampling(temperature="temperature", top_p="topP", **names)
        if top_k_field and "top_k" in inference:
            model_fields |= _nested(top_k_field, inference.pop("top_k"))
        inference |= present(maxTokens=max_tokens, stopSequences=self.request.stop or None)
        if self.family == "claude":
            model_fields |= present(anthropic_beta=betas(self, is_claude_host=True) or None)
        tools = self._tools()
        if tools and self.request.tool_choice == "none":
            model_fields["tool_choice"] = {"type": "none"}
        system = [self.part(part) for part in self.system]
        messages = self._messages()
        # Only Claude caches tools.
        is_claude = self.family == "claude"
        has_markers = add_markers(self, tools if is_claude else [], system, messages)
        if has_markers:
            for message in messages:
                message["content"] = self._with_cache_points(message["content"])
        tools = self._with_cache_points(tools) if is_claude else without_markers(tools)
        tool_config = present(tools=tools, toolChoice=self._tool_choice())
        return present(
            messages=messages,
            system=self._with_cache_points(system) or None,
            inferenceConfig=inference or None,
            toolConfig=tool_config if tools else None,
            outputConfig=self._output_config() or None,
            additionalModelRequestFields=model_fields or None,
        )

    def _with_cache_points(self, blocks: list[JSONObject]) -> list[JSONObject]:
        """The blocks with their cache marks as `cachePoint` entries, if the model takes any."""
        caches = self.rules.cache_points
        if caches is None:
            caches = self.family is not None
        if not caches:
            return without_markers(blocks)
        return with_cache_points(blocks, self.family == "claude")

    def _thinking(self) -> tuple[int | None, JSONObject]:
        """The output limit, and the fields in which this model takes its thinking settings."""
        if self.family == "claude":
            thinking, max_tokens = claude_thinking(self)
            return max_tokens, present(thinking=thinking, output_config=self._claude_effort())
        field, effort = self.rules.effort_field, effort_word(self.thinking, self.rules)
        fields: JSONObject = {}
        if self.family == "nova":
            if self.thinking.on:  # it does not think unless it is asked to
                fields = {"reasoningConfig": {"type": "enabled", "maxReasoningEffort": effort}}
        elif field and effort:
            fields = _nested(field, effort)
        return self.request.max_tokens, fields

    def _claude_effort(self) -> JSONObject | None:
        effort = self.thinking.effort or parsed_effort(self.request)  # heeded without thinking too
        if effort is None or not self.rules.efforts:
            return None
        effort = nearest_effort(effort, self.rules.efforts)
        return {"effort": "low" if effort == "minimal" else effort}

    def _output_config(self) -> JSONObject:
        config = {}
        # Converse's own field, for a model whose own we do not know.
        if self.thinking.on and not (self.family or self.rules.effort_field):
            effort = effort_word(self.thinking, self.rules)
            config = present(effort="low" if effort == "minimal" else effort)
        output = self.request.output
        if output:
            if output.schema is None:
                self.refuse("JSON output with no schema")
            schema = present(
                schema=dumps(output.schema).decode(),
                name=output.name,
                description=output.description,
            )
            config["textFormat"] = {"type": "json_schema", "structure": {"jsonSchema": schema}}
        return config

    def _tools(self) -> list[JSONObject]:
        steps = (step for step in self.steps if isinstance(step, UserStep))
        called = dict.fromkeys(answer.call.name for step in steps for answer in step.answers)
        # History with calls is refused unless there are tools, and Converse has no choice of
        # "none". Claude takes that among its own fields.
        if self.request.tool_choice == "none":
            if not called:
                return []
            if self.family != "claude":
                self.decline("tool_choice", "tool_choice='none' once the history has tool calls")
        if self.tools and self.request.tool_choice != "none":
            self.decline_serial_calls()
        stand_ins = [Tool(name, "No longer available. Do not call it.") for name in called]
        return [_tool(tool) for tool in self.tools or stand_ins]

    def _tool_choice(self) -> JSONObject | None:
        choice = self.request.tool_choice
        if isinstance(choice, ForceTool):
            return {"tool": {"name": choice.name}}
        if choice == "required":
            return {"any": {}}
        return {"auto": {}} if choice == "auto" else None

    def _messages(self) -> list[JSONObject]:
        messages: list[JSONObject] = []
        allowed = self.rules.beside_results
        self._documents = 0  # history repair has tried each of them once
        for step in self.steps:
            if isinstance(step, AssistantStep):
                extend_last(messages, "assistant", "content", marked_blocks(step, block_json))
            elif isinstance(step, UserStep):
                documents = self._documents
                content = [*map(self._result, step.answers), *map(self.part, after_results(step))]
                # Converse refuses a document that has no text beside it.
                if self._documents > documents and not any("text" in sent for sent in content):
                    caption = {"text": "(see the attached document)"}
                    if allowed == () and "toolResult" in content[-1]:
                        content[-1]["toolResult"]["content"].append(caption)
                    else:
                        content.append(caption)
                extend_last(messages, "user", "content", content)
        return messages if allowed is None else with_results_apart(messages, allowed)

    def _result(self, answer: Answer) -> JSONObject:
        content = []
        life = answer.source.cache if answer.source else None
        for part in answer.parts:
            if fits_result(part, answer):
                content.append(self.part(part))
                # A cache point cannot go inside a result, so it goes after it.
                if content[-1].pop(KEY, None):
                    life = life or part.cache
        content = content or [{"text": EMPTY_RESULT}]
        result = {"toolUseId": answer.call.id, "content": content}
        if answer.is_error and self.family is not None:
            result["status"] = "error"
        elif answer.is_error:
            content[0]["text"] = f"Error: {content[0]['text']}"
        return marked({"toolResult": result}, life)

    def part(self, part: Content) -> JSONObject:
        part = simplified(part)
        block: JSONObject
        if isinstance(part, Text):
            guarded = (part.extra or {}).get("guardContent")
            block = {"guardContent": guarded} if guarded else {"text": part.text}
        elif isinstance(part, Opaque):
            block = dict(part.data)
        elif isinstance(part, Image):
            block = {"image": self._media(part, part.url, IMAGE_FORMATS)}
        elif (part.media_type or "").startswith("video/"):
            block = {"video": self._media(part, part.uri, VIDEO_FORMATS)}
        else:
            self._documents += 1  # names must be unique, and hold few kinds of character
            words = re.findall(r"[A-Za-z0-9()\[\]-]+", file_name(part))
            name = f"{' '.join(words)[:150].strip()} ({self._documents})".strip()
            block = {"document": {"name": name, **self._media(part, part.uri, DOCUMENT_FORMATS)}}
        return marked(block, part.cache)

    def _media(
        self, part: Image | Resource, uri: str | None, formats: dict[str, str]
    ) -> JSONObject:
        """The format and source of an image, video or document, inline or in S3."""
        source: JSONObject
        if part.data is None and uri and uri.startswith("s3://"):
            source = {"s3Location": {"uri": uri}}
        else:
            source = {"bytes": self.inline_data(part)[1]}
        if part.media_type not in formats:
            self.refuse(f"{part.media_type} data", f"it takes {', '.join(formats.values())}")
        return {"format": formats[part.media_type], "source": source}


def _tool(tool: Tool | VendorTool) -> JSONObject:
    if isinstance(tool, VendorTool):
        return dict(tool.data)
    spec = present(name=tool.name, description=tool.description or None, strict=tool.strict)
    return marked({"toolSpec": {**spec, "inputSchema": {"json": input_schema(tool)}}}, tool.cache)


def _nested(path: str, value: object) -> JSONObject:
    """An object that has the value at a dotted path."""
    name, _, rest = path.partition(".")
    return {name: _nested(rest, value) if rest else value}
