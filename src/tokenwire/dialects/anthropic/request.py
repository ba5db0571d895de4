"""Requests to Anthropic Messages bodies."""

from ...json.codec import present
from ...model.blocks import Content, Image, JSONObject, Opaque, Reasoning, Resource, Text
from ...model.request import EFFORTS, ForceTool, Tool, VendorTool
from ...schema.strict import SchemaRules
from ..requests.builder import Builder, extend_last
from ..requests.caching import add_markers, marked, marked_blocks
from ..requests.claude import BETA_HEADER, betas, claude_thinking, input_schema
from ..requests.content import (
    EMPTY_RESULT,
    after_results,
    fits_result,
    is_fetchable,
    resource_text,
    simplified,
)
from ..requests.leftovers import text_in
from ..requests.placeholders import in_words
from ..requests.schemas import CLAUDE_SCHEMAS
from ..requests.steps import Answer, AssistantStep, HistoryRules, Step, SystemStep, UserStep
from ..requests.thinking import nearest_effort
from .blocks import block_json

VERSION = "2023-06-01"
"""Not the newest, which refuses all sampling settings and which other servers may not know."""
_NO_SAMPLING_VERSION = "2026-10-21"
_IMAGE_TYPES = ("image/jpeg", "image/png", "image/gif", "image/webp")


def _call_and_result_ids(block: Opaque) -> tuple[object, object]:
    """The id of the call that a server-run block is, and of the one that it answers."""
    is_call = block.type.endswith("_tool_use")
    return block.data.get("id") if is_call else None, block.data.get("tool_use_id")


def _with_system_steps_in_place(steps: list[Step]) -> list[Step]:
    """A system turn must be last or just before the model's turn, so it waits for that place."""
    placed: list[Step] = []
    waiting: list[Text | Opaque] = []
    for step in steps:
        if type(step) is SystemStep:
            waiting += step.parts
            continue
        if waiting and isinstance(step, AssistantStep):
            placed.append(_instructions(waiting, after=placed[-1]))
            waiting = []
        placed.append(step)
    if waiting:
        placed.append(_instructions(waiting, after=placed[-1]))
    return placed


def _instructions(parts: list[Text | Opaque], after: Step) -> Step:
    """A system turn may follow only the user or a server tool's result. Else it is the user's."""
    if isinstance(after, AssistantStep):
        last = after.blocks[-1]
        if not (isinstance(last, Opaque) and last.type.endswith("_tool_result")):
            return UserStep((), in_words(parts))
    return SystemStep(parts)


def _without_thinking_edits(body: JSONObject) -> JSONObject:
    """Claude Code asks to have old thinking cleared, which is refused once thinking is off."""
    management = body.get("context_management")
    if not isinstance(management, dict) or not isinstance(management.get("edits"), list):
        return body
    edits = [
        edit
        for edit in management["edits"]
        if not (isinstance(edit, dict) and text_in(edit, "type").startswith("clear_thinking"))
    ]
    return body | {"context_management": management | {"edits": edits}}


class AnthropicBuilder(Builder):
    """Builds one request for `/v1/messages`, or for a cloud that hosts the same API."""

    prefix = "/v1"
    key_header = "x-api-key"
    history = HistoryRules(
        call_id="[A-Za-z0-9_-]{1,64}",
        unique_call_ids=True,
        loose_signatures=False,
        claudes_reasoning=True,
        takes=lambda block: block_json(block) is not None,
        call_and_result_ids=_call_and_result_ids,
        resumes_vendor_calls=True,
    )

    def path(self) -> str:
        paths = self.target.quirks.model_paths
        if paths is None:
            return "/messages"
        model = self.quoted_model(self.target.model).replace("%40", "@").replace("%3A", ":")
        return paths[self.target.stream].format(model=model)

    def headers(self) -> dict[str, str]:
        if self.target.quirks.is_invoke_model:  # its `accept` is about the reply inside the frames
            return {"accept": "application/json"}
        return {**super().headers(), "anthropic-version": VERSION}

    def merged_headers(self) -> dict[str, str]:
        names = [] if self.target.quirks.is_invoke_model else self._betas()
        return {BETA_HEADER: ",".join(names)} if names else {}

    def _betas(self) -> list[str]:
        # The vendor's own table of models says which it hosts. A model's name alone does not.
        is_host = self.target.vendor == "anthropic" or self.rules.family == "claude"
        return betas(self, is_claude_host=is_host)

    def takes_system_steps(self) -> bool:
        return self.rules.system_turns

    def schema_rules(self) -> SchemaRules:
        return CLAUDE_SCHEMAS

    def render(self) -> JSONObject:
        thinking, max_tokens = claude_thinking(self)
        tools = [self._tool(tool) for tool in self.tools]
        system = [self.part(text) for text in self.system]
        messages = self._messages()
        add_markers(self, tools, system, messages)
        sampling = self.sampling(temperature="temperature", top_p="top_p", top_k="top_k")
        if sampling and self.target.headers.get("anthropic-version", "") >= _NO_SAMPLING_VERSION:
            for setting in sampling:
                self.decline(setting, f"{', '.join(sampling)} under this anthropic-version")
            sampling = {}
        plain_system = len(system) == 1 and system[0].keys() == {"type", "text"}
        return sampling | present(
            model=None if self.target.quirks.model_paths else self.target.model,
            max_tokens=max_tokens,
            **self._host_fields(),
            system=system[0]["text"] if plain_system else system or None,
            messages=messages,
            tools=tools or None,
            tool_choice=self._tool_choice() if tools else None,
            stop_sequences=self.request.stop or None,
            thinking=thinking,
            output_config=self._output_config(thinking) or None,
        )

    def body(self) -> JSONObject:
        asked = self.request.thinking
        body = super().body()
        if asked != self.request.thinking and not self.thinks:
            return _without_thinking_edits(body)
        return body

    def _host_fields(self) -> JSONObject:
        """The fields that a cloud has moved between the body and the headers."""
        target, quirks = self.target, self.target.quirks
        fields: JSONObject = {}
        if quirks.body_version:
            fields["anthropic_version"] = target.headers.get(
                "anthropic-version", quirks.body_version
            )
        if not quirks.is_invoke_model:
            fields["stream"] = target.stream
        elif self._betas():
            fields["anthropic_beta"] = self._betas()
        return fields

    def _output_config(self, thinking: JSONObject | None) -> JSONObject:
        config: JSONObject = {}
        effort, output = self.thinking.effort, self.request.output
        if effort and "budget_tokens" not in (thinking or ()):
            config["effort"] = nearest_effort(effort, EFFORTS[1:])
        if output:
            if output.schema is None:
                self.refuse("JSON output with no schema")
            config["format"] = {"type": "json_schema", "schema": output.schema}
        return config

    def _tool(self, tool: Tool | VendorTool) -> JSONObject:
        if isinstance(tool, VendorTool):
            return dict(tool.data)
        fields: JSONObject = {"name": tool.name}
        if tool.description:
            fields["description"] = tool.description
        if tool.strict is not None:
            fields["strict"] = tool.strict
        fields["input_schema"] = input_schema(tool)
        return marked(fields | tool.extra if tool.extra else fields, tool.cache)

    def _tool_choice(self) -> JSONObject | None:
        choice, parallel = self.request.tool_choice, self.request.parallel_tool_calls
        if choice == "none":
            return {"type": "none"}
        if choice is None and parallel is None:
            return None
        serial = present(disable_parallel_tool_use=None if parallel is None else not parallel)
        if isinstance(choice, ForceTool):
            return {"type": "tool", "name": choice.name, **serial}
        return {"type": "any" if choice == "required" else "auto", **serial}

    def _messages(self) -> list[JSONObject]:
        messages: list[JSONObject] = []
        for step in _with_system_steps_in_place(self.steps):
            if isinstance(step, AssistantStep):
                extend_last(messages, "assistant", "content", self._reply(step))
            elif isinstance(step, UserStep):
                content = [*map(self._result, step.answers), *map(self.part, after_results(step))]
                extend_last(messages, "user", "content", content)
            else:
                extend_last(messages, "system", "content", [*map(self.part, step.parts)])
        if messages and messages[-1]["role"] == "assistant":
            last = messages[-1]["content"][-1]
            if last.get("type") == "text":
                last["text"] = last["text"].rstrip()  # a prefill may not end in white space
        return messages

    def _reply(self, step: AssistantStep) -> list[JSONObject]:
        blocks = marked_blocks(step, block_json)
        # DeepSeek and Moonshot demand reasoning here too, as they do in Chat.
        stand_in = self.target.quirks.missing_reasoning
        if stand_in is None or not (self.thinks and self.tools):
            return blocks
        if any(isinstance(block, Reasoning) for block in step.blocks):
            return blocks
        return [{"type": "thinking", "thinking": stand_in, "signature": ""}, *blocks]

    def _result(self, answer: Answer) -> JSONObject:
        result: JSONObject = {"type": "tool_result", "tool_use_id": answer.call.id}
        parts = answer.parts
        if answer.is_error:
            parts = [part for part in parts if fits_result(part, answer)]
        only = parts[0] if len(parts) == 1 else None
        if type(only) is Text and not (only.citations or only.extra or only.cache):
            result["content"] = only.text
        else:
            result["content"] = [self.part(part) for part in parts] or EMPTY_RESULT
        if answer.is_error:
            result["is_error"] = True
        if answer.extra:
            result |= answer.extra
        return marked(result, answer.source.cache if answer.source else None)

    def part(self, part: Content) -> JSONObject:
        if isinstance(part, (Text, Opaque)):
            block = block_json(part) or self.refuse("a part with no type")
            return marked(block, part.cache)
        if isinstance(part, Resource):
            return self._document(part)
        if part.data is None and part.url:
            source = {"type": "url", "url": part.url}
        else:
            source = self._base64(part, _IMAGE_TYPES)
        return marked({"type": "image", "source": source, **(part.extra or {})}, part.cache)

    def _document(self, part: Resource) -> JSONObject:
        text = resource_text(part)
        simple = part if text else simplified(part)
        if simple is not part:
            return self.part(simple)
        if text:
            source = {"type": "text", "media_type": "text/plain", "data": text}
        elif part.data is None and is_fetchable(part) and part.media_type == "application/pdf":
            source = {"type": "url", "url": part.uri or ""}
        else:
            source = self._base64(part, ("application/pdf",))
        uri = None if source["type"] == "url" else part.uri
        labels = present(title=part.name or uri, context=uri if part.name else None)
        return marked(
            {"type": "document", "source": source, **labels, **(part.extra or {})}, part.cache
        )

    def _base64(self, part: Image | Resource, accepted: tuple[str, ...]) -> dict[str, str]:
        """The `source` for inline data. A media type that is not `accepted` is refused."""
        media_type, data = self.inline_data(part)
        if media_type not in accepted:
            self.refuse(f"{media_type} data", f"it takes {', '.join(accepted)}")
        return {"type": "base64", "media_type": media_type, "data": data}
