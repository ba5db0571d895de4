"""Requests to Chat Completions bodies."""

import re
from typing import Any

import attrs

from ...json.codec import present
from ...model.blocks import (
    CUSTOM_CALL,
    Content,
    Image,
    JSONObject,
    Opaque,
    Reasoning,
    Refusal,
    Resource,
    Text,
    ToolCall,
)
from ...model.request import EFFORTS, ForceTool, Tool
from ...schema.strict import SchemaRules
from ..openai_forms import function_tool
from ..requests.builder import Builder
from ..requests.caching import add_markers, adds_markers, marked
from ..requests.content import file_name, result_text, simplified
from ..requests.leftovers import without
from ..requests.models import SKIP_SIGNATURE
from ..requests.placeholders import in_words
from ..requests.schemas import openai_schemas
from ..requests.steps import Answer, AssistantStep, HistoryRules, SystemStep, UserStep
from ..requests.thinking import effort_word
from .blocks import call_json, reasoning_fields

_names_a_signature = re.compile("signature|encrypted").search
TEXT_FIELDS = ("reasoning_content", "reasoning", "reasoning_text")
"""The fields of an assistant message that hold its reasoning as text."""
_SIGNATURE_FIELDS = ("extra_content", "reasoning_opaque")
_AUDIO_FORMATS = {"mpeg": "mp3", "x-wav": "wav", "wave": "wav"}


class ChatBuilder(Builder):
    """Builds one request for `/chat/completions`, with the quirks of the vendor that serves it."""

    takes_system_alone = True

    def path(self) -> str:
        return "/chat/completions"

    def history_rules(self) -> HistoryRules:
        quirks = self.target.quirks
        return HistoryRules(
            call_id=quirks.call_id,
            unique_call_ids=quirks.unique_call_ids,
            unsigned_reasoning=True,
            takes=lambda block: (
                quirks.generated_images
                if isinstance(block, Image)
                else block.type == "audio" and bool(block.data.get("id"))
            ),
        )

    def takes_system_steps(self) -> bool:
        return not self.has_single_system()

    takes_leading_system_steps = takes_system_steps

    def takes_field(self, name: str) -> bool:
        quirks = self.target.quirks
        if name == "thinking" and quirks.thinking not in ("thinking", "reasoning_effort"):
            return False  # it was read into the request, and goes as the vendor's own switch
        return name not in quirks.refused_fields and super().takes_field(name)

    def schema_rules(self) -> SchemaRules:
        return openai_schemas(self.target.model, self.family)

    def render(self) -> JSONObject:
        self._fit_settings()
        request, target, quirks = self.request, self.target, self.target.quirks
        tools = [function_tool(tool) for tool in self.tools]
        messages = self._messages()
        if quirks.prefill_field and messages[-1]["role"] == "assistant":
            messages[-1][quirks.prefill_field] = True
        if quirks.cache_markers:
            self._mark(tools, messages)
        body = present(
            model=target.model,
            messages=messages,
            stream=target.stream,
            stop=request.stop or None,
            response_format=self._response_format(),
        )
        if target.stream and quirks.asks_for_usage:
            body["stream_options"] = {"include_usage": True}
        if request.max_tokens is not None:
            body[quirks.max_tokens_field] = request.max_tokens
        if self.tools:
            choice: Any = request.tool_choice
            if isinstance(choice, ForceTool):
                choice = {"type": "function", "function": {"name": choice.name}}
            body["tools"] = tools
            body |= present(tool_choice=choice, parallel_tool_calls=request.parallel_tool_calls)
        names = {
            name: name for name in ("temperature", "top_p", "frequency_penalty", "presence_penalty")
        }
        if quirks.top_k:
            names["top_k"] = "top_k"
        return body | self.sampling(seed=quirks.seed_field, **names) | self._thinking()

    def _fit_settings(self) -> None:
        """Refuse or drop what the model will not take: tools while it thinks, or many stops."""
        if self.tools and not self.allows(self.rules.chat_tools):
            what, advice = "tools while it thinks", "use the openai-responses dialect"
            if self.rules.chat_tools == "never" or self.rules.thinking_off == "impossible":
                self.refuse(what, advice)
            self.decline("thinking", what, advice, instead="off")
        stops, most = self.request.stop, self.target.quirks.max_stops
        if most is not None and len(stops) > most:
            self.decline("stop", f"more than {most} stop sequences", instead=stops[:most])

    def _thinking(self) -> JSONObject:
        """The fields that set thinking, in this vendor's spelling."""
        plan, style = self.thinking, self.target.quirks.thinking
        if plan.on is None:
            return {}
        if style == "enable_thinking":
            return present(enable_thinking=plan.on, thinking_budget=plan.budget)
        if style == "chat_template_kwargs":
            return {style: {"enable_thinking": plan.on}, **present(reasoning_effort=plan.effort)}
        if style == "reasoning":
            levels = present(effort=plan.effort, max_tokens=plan.budget)
            return {"reasoning": levels or {"enabled": plan.on}}
        if style == "thinking":
            switch = {"type": "enabled" if plan.on else "disabled"}
            always_on = self.rules.thinking_off == "impossible"
            return present(thinking=None if always_on else switch, reasoning_effort=plan.effort)
        request = self.request
        if "thinking" in (request.extra or ()) and self.takes_field("thinking"):
            if request.thinking not in EFFORTS:
                return {}  # the sender's own switch goes on, and this would only repeat it
        effort = effort_word(plan, self.rules)
        # OpenAI takes "max" through Responses only.
        too_high = effort == "max" and self.rules.chat_tools != "always"
        return present(reasoning_effort="xhigh" if too_high else effort)

    def _response_format(self) -> JSONObject | None:
        output = self.request.output
        if output is None:
            return None
        if output.schema is None:
            return {"type": "json_object"}
        if not self.target.quirks.json_schema:
            self.refuse(
                "a JSON schema for output", "use JSONOutput() and describe it in the prompt"
            )
        schema = present(
            name=output.name,
            description=output.description,
            schema=output.schema,
            strict=output.strict,
        )
        return {"type": "json_schema", "json_schema": schema}

    def _messages(self) -> list[JSONObject]:
        messages = [self._system(SystemStep(self.system))] if self.system else []
        for step in self.steps:
            if isinstance(step, AssistantStep):
                messages.append(self._assistant(step))
            elif isinstance(step, SystemStep):
                messages.append(self._system(step))
            else:
                messages += self._user(step)
        return messages

    def _mark(self, tools: list[JSONObject], messages: list[JSONObject]) -> None:
        """Add cache markers, for a vendor that takes them in this dialect."""
        for sent, tool in zip(tools, self.tools, strict=True):
            marked(sent, tool.cache if isinstance(tool, Tool) else None)
        system = messages[0]["content"] if self.system else []
        rest = messages[1:] if self.system else messages
        add_markers(self, tools, system if isinstance(system, list) else [], rest)

    def _system(self, step: SystemStep) -> JSONObject:
        texts = in_words(step.parts)
        content = self._content(list(texts))
        if isinstance(content, list) and not self.target.quirks.cache_markers:
            content = "\n\n".join([part.text for part in texts])
        message = {"role": "system", "content": content, **(step.extra or {})}
        return message if self.target.quirks.developer_role else message | {"role": "system"}

    def _user(self, step: UserStep) -> list[JSONObject]:
        """A `tool` message for each result, and then a user message for anything else."""
        messages = []
        parts = list(step.parts)
        for answer in step.answers:
            text, media = result_text(answer)
            content = self._result(answer, text)
            result = {"role": "tool", "tool_call_id": answer.call.id, "content": content}
            messages.append(result | answer.extra if answer.extra else result)
            if media:  # a tool message holds only text
                parts += [Text(f"Attached to the result of {answer.call.name}:"), *media]
        if parts:
            messages.append({"role": "user", "content": self._content(parts), **(step.extra or {})})
        return messages

    def _result(self, answer: Answer, text: str) -> str | list[JSONObject]:
        if not self.target.quirks.cache_markers:
            return text
        lives = (part.cache for part in (answer.source, *answer.parts) if part and part.cache)
        return self._content([Text(text, cache=next(lives, None))])

    def _content(self, parts: list[Content]) -> str | list[JSONObject]:
        """A message's `content`: a plain string where that loses nothing, or else a list."""
        only = parts[0]
        marks = self.target.quirks.cache_markers and (only.cache or adds_markers(self))
        needs_list = len(parts) > 1 or only.extra or marks
        if isinstance(only, Text) and not needs_list:
            return only.text
        content = [self.part(part) for part in parts]
        if self.target.quirks.cache_markers:
            return [marked(block, part.cache) for block, part in zip(content, parts, strict=True)]
        return content

    def part(self, part: Content) -> JSONObject:
        part = simplified(part)
        quirks, extra = self.target.quirks, part.extra or {}
        if isinstance(part, Text):
            return {"type": "text", "text": part.text, **extra}
        if isinstance(part, Opaque):
            return dict(part.data)
        if isinstance(part, Image):
            by_url = part.data is None and part.url and quirks.image_urls
            url = part.url if by_url else self.data_url(part)
            return {"type": "image_url", "image_url": {"url": url, **extra}}
        return self._file(part)

    def _file(self, part: Resource) -> JSONObject:
        quirks = self.target.quirks
        kind, _, subtype = (part.media_type or "").partition("/")
        if kind == "audio":
            data = self.inline_data(part)[1]
            audio = {"data": data, "format": _AUDIO_FORMATS.get(subtype, subtype)}
            return {"type": "input_audio", "input_audio": audio}
        if not quirks.documents:
            self.refuse(f"a {part.media_type} document")
        by_url = part.data is None and quirks.document_urls
        source = part.uri if by_url else self.data_url(part)
        file = {"filename": file_name(part), "file_data": source, **(part.extra or {})}
        return {"type": "file", "file": file}

    def _assistant(self, step: AssistantStep) -> JSONObject:
        message: JSONObject = {"role": "assistant", "content": None}
        texts, thoughts, calls = [], [], []
        for block in step.blocks:
            if isinstance(block, ToolCall):
                calls.append(_call(block))
            elif isinstance(block, Reasoning):
                thoughts.append(block)
            elif isinstance(block, Refusal) and step.own:
                message["refusal"] = message.get("refusal", "") + block.text
            elif isinstance(block, (Text, Refusal)):
                texts.append(block.text)
            elif isinstance(block, Image):
                message.setdefault("images", []).append(self.part(block))
            else:
                message["audio"] = {"id": block.data["id"]}
        if calls:
            message["tool_calls"] = calls
            if self.rules.signed_calls:
                stand_in = {"google": {"thought_signature": SKIP_SIGNATURE}}
                calls[0].setdefault("extra_content", stand_in)
        if texts or not calls:
            message["content"] = "".join(texts)
        if texts and self.target.quirks.cache_markers:
            life = next((block.cache for block in step.blocks if block.cache), None)
            if life:
                message["content"] = self._content([Text(message["content"], cache=life)])
        self._add_reasoning(message, thoughts, texts, step.own)
        if step.message.extra and self.target.takes_fields_from(step.message.origin):
            fields = step.message.extra.get("fields")
            if isinstance(fields, dict):
                message |= fields if step.own else _harmless(fields)
        return message

    def _add_reasoning(
        self, message: JSONObject, thoughts: list[Reasoning], texts: list[str], own: bool
    ) -> None:
        """Put a turn's reasoning in the fields that this vendor wants it back in."""
        quirks = self.target.quirks
        field = quirks.reasoning_field
        keeps_field = own or quirks.keeps_reasoning_field
        thought = ""
        for block in thoughts:
            block = _with_known_field(block)
            fields = reasoning_fields(block)
            details = fields.pop("reasoning_details", None)
            if details:
                message.setdefault("reasoning_details", []).extend(details)
            message |= fields
            if keeps_field and not field and not block.redacted:
                field = (block.extra or {}).get("field")
            thought += block.text
        if thought and field == "content":
            thinking = {"type": "thinking", "thinking": [{"type": "text", "text": thought}]}
            message["content"] = [thinking, *({"type": "text", "text": text} for text in texts)]
        elif thought and field:
            message[field] = thought
        elif field and quirks.missing_reasoning is not None and self.thinks:
            # DeepSeek and Moonshot refuse a turn with calls if it has no reasoning.
            if "tool_calls" in message or self.tools:
                message[field] = quirks.missing_reasoning


def _with_known_field(block: Reasoning) -> Reasoning:
    """The block, less an `extra["field"]` that is no place for it, and might replace the role."""
    known = _SIGNATURE_FIELDS if block.redacted else (*TEXT_FIELDS, "content")
    if not block.extra or block.extra.get("field") in (None, *known):
        return block
    return attrs.evolve(block, extra=without(block.extra, "field"))


def _call(call: ToolCall) -> JSONObject:
    if call.extra and CUSTOM_CALL in call.extra:
        return {"id": call.id, "type": "custom", "custom": {"name": call.name, **call.arguments}}
    return call_json(call)


def _harmless(fields: JSONObject) -> JSONObject:
    """The fields of a parsed message, such as `name`, that cannot hide a vendor's signature."""
    return {
        name: value
        for name, value in fields.items()
        if not isinstance(value, (dict, list)) and not _names_a_signature(name)
    }
