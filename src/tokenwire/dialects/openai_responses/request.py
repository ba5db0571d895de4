"""Requests to Responses bodies."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import attrs

from ...json.codec import dumps, present
from ...model.blocks import (
    CUSTOM_CALL,
    Content,
    Image,
    JSONObject,
    Opaque,
    Reasoning,
    Refusal,
    Text,
    ToolCall,
)
from ...model.message import Message
from ...model.request import ForceTool, Tool, Turn, VendorTool
from ...schema.strict import SchemaRules
from ..requests.builder import Builder
from ..requests.content import file_name, result_text, simplified
from ..requests.leftovers import text_in
from ..requests.schemas import openai_schemas
from ..requests.steps import Answer, AssistantStep, HistoryRules, SentBlock, SystemStep
from ..requests.thinking import effort_word
from .tools import ADDED, split_name, tools_json

_MAX_ID = 64
_ITEM_KEYS = ("id", "call_id", "approval_request_id", "encrypted_content")
CLIENT_ITEMS = ("mcp_approval_response", "compaction_trigger", "configuration_update")
"""The items that a client makes, beside messages and those whose type ends in "_output"."""
_PROGRAM_ITEMS = ("program", "program_output")


def _call_and_result_ids(block: Opaque) -> tuple[object, object]:
    """The id of the call that a vendor's item is, and of the one that it answers."""
    if block.type in _PROGRAM_ITEMS:  # a program stays open while the calls that it makes are run
        return None, None
    id = block.data.get("call_id")
    return (None, id) if block.type.endswith("_output") else (id, None)


def _is_item(block: Image | Opaque) -> bool:
    """Whether it is an item in its own right, and not a part of a message."""
    if isinstance(block, Image):
        return "id" in (block.extra or ())
    if block.type.endswith("_call") or block.type in CLIENT_ITEMS:  # a client may leave out ids
        return True
    return not block.data.keys().isdisjoint(_ITEM_KEYS)


class ResponsesBuilder(Builder):
    """Builds one request for `/responses`."""

    history = HistoryRules(
        call_id=".{1,64}",
        unique_call_ids=True,
        unsigned_reasoning=True,
        loose_signatures=False,
        takes=_is_item,
        call_and_result_ids=_call_and_result_ids,
    )

    def history_rules(self) -> HistoryRules:
        goes_on = self._given("previous_response_id") or self._given("conversation")
        if goes_on or (self.is_passed_on and any(map(_has_reference, self.request.messages))):
            return attrs.evolve(self.history, stored_calls=True)
        return self.history

    def _given(self, name: str) -> object:
        """A field of the body that the caller, or a parsed request, gives."""
        request = self.request
        parsed = request.extra if request.extra and self.takes_field(name) else {}
        return (request.extra_body or {}).get(name, parsed.get(name))

    def path(self) -> str:
        return "/responses"

    def takes_system_steps(self) -> bool:
        return not self.has_single_system()

    def takes_leading_system_steps(self) -> bool:
        # Unlike `instructions`, they are stored with the conversation.
        return self.is_passed_on and self.takes_system_steps()

    def schema_rules(self) -> SchemaRules:
        return openai_schemas(self.target.model, self.family)

    def render(self) -> JSONObject:
        if self.request.stop:
            self.decline("stop", "stop sequences", "use the openai-chat dialect")
        limit, least = self.request.max_tokens, self.target.quirks.least_output_tokens
        if limit is not None and limit < least:
            self.replace("max_tokens", least)
        request, plan = self.request, self.thinking
        body = present(
            model=self.target.model,
            instructions="\n\n".join([part.text for part in self.system]) or None,
            input=self._input(),
            stream=self.target.stream,
            store=False,
            max_output_tokens=request.max_tokens,
            text=self._format(),
        )
        if plan.on is False:
            body["reasoning"] = {"effort": effort_word(plan, self.rules)}
        elif plan.on:
            default = None if self.rules.thinks_by_default else effort_word(plan, self.rules)
            summary = None if self.is_passed_on else "auto"
            body["reasoning"] = present(effort=plan.effort or default, summary=summary)
        if self.thinks:
            body["include"] = ["reasoning.encrypted_content"]
        if self.tools:
            choice: Any = request.tool_choice
            if isinstance(choice, ForceTool):
                kind = "custom" if self._is_custom(choice.name, None) else "function"
                choice = {"type": kind, **self._wire_name(choice.name, None)}
            self._add_tools(body)
            body |= present(tool_choice=choice, parallel_tool_calls=request.parallel_tool_calls)
        return body | self.sampling(temperature="temperature", top_p="top_p")

    def _add_tools(self, body: JSONObject) -> None:
        """Tools that came in a developer's item go back in one, if the server has that role."""
        listed: list[Tool | VendorTool] = []
        added: list[Tool] = []
        takes_item = self.target.quirks.developer_role
        for tool in self.tools:
            if takes_item and isinstance(tool, Tool) and ADDED in (tool.extra or ()):
                added.append(tool)
            else:
                listed.append(tool)
        if listed:
            body["tools"] = tools_json(listed)
        if added:
            body["input"].insert(
                0, {"type": ADDED, "role": "developer", "tools": tools_json(added)}
            )

    def _format(self) -> JSONObject | None:
        output = self.request.output
        if output is None:
            return None
        if output.schema is None:
            return {"format": {"type": "json_object"}}
        details = present(name=output.name, description=output.description, schema=output.schema)
        return {"format": {"type": "json_schema", **details, "strict": bool(output.strict)}}

    def _input(self) -> list[JSONObject]:
        items: list[JSONObject] = []
        sent_ids: set[str] = set()
        for step in self.steps:
            if isinstance(step, AssistantStep):
                items += self._output(step, sent_ids)
                continue
            if not isinstance(step, SystemStep):
                items += [self._result(answer) for answer in step.answers]
            content = []
            for part in step.parts:
                if isinstance(part, Opaque) and _is_item(part):  # such as a shell call's output
                    items.append(part.data)
                else:
                    content.append(self.part(part))
            if content:
                role = self._system_role(step) if isinstance(step, SystemStep) else "user"
                items.append({"type": "message", "role": role, "content": content})
        return items

    def _system_role(self, step: SystemStep) -> str:
        is_developer = text_in(step.extra, "role") == "developer"
        return "developer" if is_developer and self.target.quirks.developer_role else "system"

    def _result(self, answer: Answer) -> JSONObject:
        text, media = result_text(answer)
        output = [self.part(part) for part in (Text(text), *media)] if media else text
        extra = answer.call.extra or {}
        kind = CUSTOM_CALL if self._is_custom(answer.call.name, extra) else "function_call"
        return present(
            type=f"{kind}_output", call_id=answer.call.id, output=output, caller=extra.get("caller")
        )

    def part(self, part: Content) -> JSONObject:
        part = simplified(part)
        extra = part.extra or {}
        if isinstance(part, Text):
            return {"type": "input_text", "text": part.text, **extra}
        if isinstance(part, Opaque):
            return part.data
        if isinstance(part, Image):
            url = part.url if part.data is None and part.url else self.data_url(part)
            return {"type": "input_image", "image_url": url, "detail": "auto", **extra}
        if (part.media_type or "").startswith("audio/"):
            self.refuse("audio", "use the openai-chat dialect")
        if part.data is None:
            return {"type": "input_file", "file_url": part.uri, **extra}
        data = self.data_url(part)
        return {"type": "input_file", "filename": file_name(part), "file_data": data, **extra}

    def _output(self, step: AssistantStep, sent_ids: set[str]) -> list[JSONObject]:
        """The items of an assistant's turn. The ids that it has are added to `sent_ids`."""
        # Item ids tie reasoning to what it led to, and a pair with a half missing is refused.
        # So a turn goes back with all of its ids or with none. Encrypted reasoning needs none.
        ids = {text_in(block.extra, "id") for block in step.blocks} - {""}
        # An id may not be sent twice, as it would be by a reply that is in the history twice.
        is_new = step.own and sent_ids.isdisjoint(ids)
        sent_ids |= ids
        is_whole = is_new and len(step.blocks) == len(step.message.blocks)
        with_ids = is_whole and self._reasoning_is_tied(step.blocks)
        # The reasoning of a cut turn may have led to a call that is not sent.
        may_go_alone = is_new and step.message.complete and not step.message.broken_tool_calls
        items: list[JSONObject] = []
        for block in step.blocks:
            if isinstance(block, (Text, Refusal)):
                _add_message(items, block, with_ids)
            elif isinstance(block, ToolCall):
                items.append(self._call(block, with_ids))
            elif isinstance(block, Reasoning):
                if with_ids or (may_go_alone and self._stands_alone(block)):
                    items.append(_reasoning(block, with_ids))
            else:
                item = _vendor_item(block, with_ids)
                if item:
                    items.append(item)
        return items

    def _reasoning_is_tied(self, blocks: Sequence[SentBlock]) -> bool:
        """Whether all reasoning can go back in a turn that has its ids."""
        for block, following in itertools.pairwise(blocks):
            if not isinstance(block, Reasoning):
                continue
            if block.signature:
                if not (_item_id(block) and _item_id(following)):
                    return False
            elif not (self._stands_alone(block) or (_item_id(block) and self._given("store"))):
                return False
        return True

    def _stands_alone(self, block: Reasoning) -> bool:
        """Whether the item holds the reasoning itself, so that the server need not look it up."""
        is_plain = "content" in (block.extra or ()) and self.target.quirks.plain_reasoning_items
        return bool(block.signature) or is_plain

    def _wire_name(self, name: str, extra: JSONObject | None) -> JSONObject:
        """The fields that name a tool. Its definition tells, where another model made the call."""
        namespace, bare = split_name(name, self._tool_extras.get(name))
        if namespace is None:
            namespace, bare = split_name(name, extra)
        return present(name=bare, namespace=namespace)

    def _is_custom(self, name: str, extra: JSONObject | None) -> bool:
        return CUSTOM_CALL in (extra or ()) or CUSTOM_CALL in self._tool_extras.get(name, ())

    @functools.cached_property
    def _tool_extras(self) -> dict[str, JSONObject]:
        return {t.name: t.extra for t in self.tools if isinstance(t, Tool) and t.extra}

    def _call(self, call: ToolCall, with_id: bool) -> JSONObject:
        is_custom = self._is_custom(call.name, call.extra)
        item = present(
            type=CUSTOM_CALL if is_custom else "function_call",
            id=_item_id(call) if with_id else None,
            call_id=call.id,
            **self._wire_name(call.name, call.extra),
            caller=(call.extra or {}).get("caller"),
        )
        if not is_custom:
            return item | {"arguments": dumps(call.arguments).decode()}
        text = call.arguments.get("input")
        # Another vendor's model was shown a function, and may have called it wrongly.
        return item | {"input": text if isinstance(text, str) else dumps(call.arguments).decode()}


def _has_reference(turn: Turn) -> bool:
    blocks = turn.blocks if isinstance(turn, Message) else ()
    return any(isinstance(block, Opaque) and block.type == "item_reference" for block in blocks)


def _item_id(block: SentBlock) -> str | None:
    """The id of a block's item, if it has one that can go back."""
    id = text_in(block.data if isinstance(block, Opaque) else block.extra, "id")
    if isinstance(block, ToolCall) and CUSTOM_CALL not in (block.extra or ()):
        if not id.startswith("fc"):
            return None
    if isinstance(block, (Text, Refusal, ToolCall)) and len(id) > _MAX_ID:
        return None
    return id or None


def _add_message(items: list[JSONObject], block: Text | Refusal, with_id: bool) -> None:
    """Add a block as a message, or as a part of the last one if they share an id."""
    message = present(type="message", role="assistant", phase=text_in(block.extra, "phase") or None)
    id = _item_id(block) if with_id else None
    if id is None:
        items.append(message | {"content": block.text})
        return
    part: JSONObject = {"type": "refusal", "refusal": block.text}
    if isinstance(block, Text):
        part = {"type": "output_text", "text": block.text, "annotations": block.citations}
    if items and items[-1].get("id") == id and items[-1].get("type") == "message":
        items[-1]["content"].append(part)
    else:
        items.append(message | {"id": id, "status": "completed", "content": [part]})


def _reasoning(block: Reasoning, with_id: bool) -> JSONObject:
    extra = block.extra or {}
    parts = {key: extra[key] for key in ("summary", "content") if isinstance(extra.get(key), list)}
    return present(
        type="reasoning",
        id=_item_id(block) if with_id else None,
        **{"summary": [], **parts},
        format=text_in(extra, "format") or None,
        encrypted_content=block.signature,
    )


def _vendor_item(block: Image | Opaque, with_id: bool) -> JSONObject | None:
    """The item for a block that is kept in the vendor's shape, or `None` if it cannot go back."""
    if isinstance(block, Image):
        return {**(block.extra or {}), "result": block.data} if with_id else None
    # A compaction or a reference stands for other content, and later items refer to a program.
    if with_id or block.type in ("compaction", "item_reference", *_PROGRAM_ITEMS):
        return block.data
    # A call that was answered has to stay, but without the id that ties it to reasoning.
    if block.data.get("call_id") or "id" not in block.data:
        return {key: value for key, value in block.data.items() if key != "id"}
    return None
