"""What a dialect's request builder must do, and the checks that all share."""

import collections
import itertools
import re
from collections.abc import Callable
from typing import Any, ClassVar, TypeAlias
from urllib.parse import quote

import attrs

from ...model.blocks import Content, Image, JSONObject, Opaque, Resource, Text
from ...model.errors import RequestError
from ...model.message import Message, Origin
from ...model.request import ForceTool, Request, Tool, VendorTool
from ...schema.errors import Unsupported
from ...schema.strict import SchemaRules, strict_schema
from .content import simplified
from .history import PAUSES, repair
from .leftovers import is_substance, names_that_matter, text_in
from .placeholders import in_words
from .settings import Settings
from .steps import AssistantStep, HistoryRules, Step, SystemStep, UserStep
from .target import Target

_OPENING_TURN = "(The conversation begins.)"

Parser: TypeAlias = Callable[[JSONObject, Origin], Request]
"""The inverse of a builder: takes a body, which it may change, and the origin to give its parts."""


class Builder(Settings):
    """Builds the body, path and headers of one request, for one target.

    A dialect subclasses this, and gives `path`, `render` and `part`. By the time that those are
    called for the body, the history has been repaired and the shared checks have passed.

    Attributes:
        prefix: The version part of the path, added unless the base URL ends in it.
        key_header: The header for the key. In "authorization", it goes as a bearer token.
        history: What the dialect demands of history repair.
        opens_with_user: Whether the first turn must be the user's. If so, a short one is supplied.
        takes_system_alone: Whether system text with no turn after it is a whole request.
        request: The `~tokenwire.Request`. Read it afresh after a `decline`, which may replace it.
        target: Where it is going, with the `model`, the vendor's `quirks`, and whether to `stream`.
        rules: The model's `~tokenwire.ModelRules`.
        thinking: The thinking to ask of this model, as `on`, `effort` and `budget`.
        system: The system text, as a list of `~tokenwire.Text`.
        steps: The conversation after repair, as `UserStep`, `AssistantStep` and `SystemStep`.
        tools: The tools that go to this target.
        dropped: The names of the settings that have been left out or changed.

    Raises:
        RequestError: The target cannot take the request.
    """

    prefix: ClassVar[str] = ""
    key_header: ClassVar[str] = "authorization"
    history: ClassVar[HistoryRules] = HistoryRules()
    opens_with_user: ClassVar[bool] = False
    takes_system_alone: ClassVar[bool] = False

    def __init__(self, request: Request, target: Target) -> None:
        super().__init__(request, target)
        self._check_stored_state()
        self.tools = self._own_tools()
        names = {tool.name for tool in self.tools if isinstance(tool, Tool)}
        self.steps = repair(request.messages, target, self.history_rules(), names, self._check_part)
        given = request.system or ()
        if isinstance(given, str):
            given = (Text(given),)
        texts = (Text(target.system_preamble or ""), *given)
        self.system = [text for text in map(self._shared, texts) if text.text.strip()]
        if not self.target.takes_fields_from(request.origin):
            self.system = [Text(text.text, cache=text.cache) for text in self.system]
        self._place_system_steps()
        self._check_tool_names(names)
        self._check(names)
        self._fit_generated_schema()

    def path(self) -> str:
        """The URL after the base and `prefix`, with any query."""
        raise NotImplementedError

    def render(self) -> JSONObject:
        """The body, before the caller's extra fields."""
        raise NotImplementedError

    def part(self, part: Content) -> JSONObject:
        """A part of a user's turn or of a result. Raises `RequestError` if it cannot be sent.

        History repair tries each attachment here first, to learn which need a placeholder.
        """
        return {}

    def headers(self) -> dict[str, str]:
        """The headers that the dialect needs, apart from credentials."""
        envelope = self.target.dialect.envelopes[0]
        return {"accept": envelope.content_type if self.target.stream else "application/json"}

    def merged_headers(self) -> dict[str, str]:
        """Headers that take the place of the caller's, because they hold its values and more."""
        return {}

    def history_rules(self) -> HistoryRules:
        """The rules for history repair. Override this if they depend on the target."""
        return self.history

    def schema_rules(self) -> SchemaRules:
        """What the target takes in an output schema that was made from a type."""
        return SchemaRules()

    def takes_system_steps(self) -> bool:
        """Whether a system turn may come in mid-conversation. If not, it goes as the user's."""
        return False

    def has_single_system(self) -> bool:
        """Whether the server or the model's template takes a system turn only at the start."""
        return self.target.quirks.single_system or self.rules.single_system

    def takes_leading_system_steps(self) -> bool:
        """Whether system turns at the start stay as they are. If not, they join `system`."""
        return False

    def takes_field(self, name: str) -> bool:
        """Whether a parsed request's field that we do not model goes on to the target."""
        return self.target.takes_fields_from(self.request.origin)

    def body(self) -> JSONObject:
        """The whole body, with the caller's extra fields."""
        body = self.render()
        request = self.request
        if request.extra:
            passed = {name: v for name, v in request.extra.items() if self.takes_field(name)}
            others = {name: v for name, v in request.extra.items() if name not in passed}
            lost = names_that_matter(others, self.source.advisory_fields)
            if self.target.drops_settings:
                self.dropped.update(itertools.filterfalse(is_substance, lost))
                lost = set(filter(is_substance, lost))
            if lost:
                self.refuse(f"the request's {', '.join(sorted(lost))}")
            body = merged(body, passed)
        return merged(body, request.extra_body) if request.extra_body else body

    def quoted_model(self, name: str) -> str:
        """A model's name as one segment of a URL. Raises `RequestError` if it is only dots."""
        if not name.strip("."):
            raise RequestError(f"{name!r} is not a model name")
        return quote(name, safe="", errors="replace")

    def inline_data(self, part: Image | Resource) -> tuple[str, str]:
        """The media type and base64 text of a part that the target cannot fetch by itself.

        Raises:
            RequestError: The part has only a URL, or has no media type.
        """
        if part.data is None:
            kind = "an image" if isinstance(part, Image) else "a document"
            self.refuse(f"{kind} by URL", "send its data")
        if not part.media_type:
            raise RequestError(f"{type(part).__name__} data needs a media_type")
        return part.media_type, part.data

    def data_url(self, part: Image | Resource) -> str:
        """The part as a ``data:`` URL. Raises as `inline_data` does."""
        return "data:{};base64,{}".format(*self.inline_data(part))

    def _check_part(self, part: Content) -> None:
        self.part(part)
        media = simplified(part)
        if isinstance(media, (Image, Resource)) and media.media_type:
            for refused in (self.target.quirks.refused_media, self.rules.refused_media):
                if refused and re.match(refused, media.media_type):
                    self.refuse(f"{media.media_type} data")

    def _fit_generated_schema(self) -> None:
        output = self.request.output
        if output is None or output.schema is None or not output.generated:
            return
        try:
            schema = strict_schema(output.schema, self.schema_rules())
        except Unsupported as error:
            self.refuse(f"an output type with {error}")
        self.request = attrs.evolve(self.request, output=attrs.evolve(output, schema=schema))

    def _check_stored_state(self) -> None:
        """Refuse a parsed request that leans on what only another vendor has."""
        request, names = self.request, self.source.stored_state
        if not names:
            return
        found = []
        if request.extra and not self.target.is_author(request.origin):
            found += [name for name in names if request.extra.get(name)]
        for turn in request.messages:
            if isinstance(turn, Message) and not self.target.is_author(turn.origin):
                found += [b.type for b in turn.blocks if isinstance(b, Opaque) and b.type in names]
        if found:
            what = f"the request's {found[0]}, which stands for content that another vendor has"
            self.refuse(what, "send the whole conversation, as clients do with store: false")

    def _shared(self, system: Text) -> Text:
        """System text, less a line for another vendor, which would defeat the prefix cache."""
        pattern = self.source.private_line
        if pattern is None or self.target.vendor == self.source.home_vendor:
            return system
        line = re.match(pattern, system.text)
        return attrs.evolve(system, text=system.text[line.end() :]) if line else system

    def _own_tools(self) -> list[Tool | VendorTool]:
        request = self.request
        has_functions = any(isinstance(tool, Tool) for tool in request.tools)
        may_drop = self.target.drops_settings and has_functions
        tools: list[Tool | VendorTool] = []
        for tool in request.tools:
            if isinstance(tool, Tool):
                tools.append(self._own_function(tool))
            elif self.target.is_in_family(tool.dialect):
                tools.append(tool)
            else:
                # Where a tool has no type, its one key says what it is.
                kind = text_in(tool.data, "type") or next(iter(tool.data), "")
                if not (may_drop and self._is_optional(tool, kind)):
                    self.refuse(f"the {tool.dialect} tool {kind!r}")
                self.dropped.add(f"tools.{kind}")
        return tools

    def _is_optional(self, tool: VendorTool, kind: str) -> bool:
        """Whether a parsed request only offers this tool in case it helps."""
        request, pattern = self.request, self.source.optional_tools
        # A choice that we do not model is one among the vendor's own tools.
        is_forced = "tool_choice" in (request.extra or ())
        if is_forced or request.tool_choice == ForceTool(text_in(tool.data, "name")):
            return False
        return pattern is not None and re.fullmatch(pattern, kind) is not None

    def _own_function(self, tool: Tool) -> Tool:
        if tool.extra and not self.target.takes_fields_from(tool.origin):
            return Tool(
                tool.name, tool.description, tool.parameters, strict=tool.strict, cache=tool.cache
            )
        return tool

    def _place_system_steps(self) -> None:
        """Put each system turn where the target takes one, or else make it the user's."""
        steps: list[Step] = []
        for step in self.steps:
            if type(step) is not SystemStep:
                steps.append(step)
            elif not steps and not self.takes_leading_system_steps():
                self.system += in_words(step.parts)
            elif self.takes_system_steps():
                steps.append(step)
            else:
                steps.append(UserStep([], in_words(step.parts)))
        if not steps and not (self.system and self.takes_system_alone):
            raise RequestError("the request has no message with any content")
        if self.opens_with_user and isinstance(steps[0], AssistantStep):
            steps.insert(0, UserStep([], [Text(_OPENING_TURN)]))
        self.steps = steps

    def _check_tool_names(self, names: set[str]) -> None:
        if len(names) < len(self.tools):
            counts = collections.Counter(t.name for t in self.tools if isinstance(t, Tool))
            repeated = [name for name, count in counts.items() if count > 1]
            if repeated:
                raise RequestError(f"two tools are named {repeated[0]!r}")
        pattern = self.target.quirks.tool_name
        bad = min(itertools.filterfalse(re.compile(pattern).fullmatch, names), default=None)
        if bad:
            self.refuse(f"a tool named {bad!r}", f"names must match {pattern}")

    def _check(self, tool_names: set[str]) -> None:
        """Refuse a forced call, stop sequences or a prefill that the model cannot take."""
        request, rules = self.request, self.rules
        choice = request.tool_choice
        if self.forces_call:
            if not self.tools:
                raise RequestError("tool_choice forces a call, but the request has no tools")
            if isinstance(choice, ForceTool) and choice.name not in tool_names:
                if all(isinstance(tool, Tool) for tool in self.tools):
                    raise RequestError(f"tool_choice forces {choice.name!r}, which is not in tools")
            if not self.allows(rules.forced_tools):
                thinking = rules.forced_tools == "unless_thinking"
                what = "a forced tool call while it thinks" if thinking else "a forced tool call"
                self.decline("tool_choice", what)
        if request.stop and not rules.stop_sequences:
            self.decline("stop", "stop sequences")
        if not rules.prefill and self.steps:
            last = self.steps[-1]
            if isinstance(last, AssistantStep) and not _is_paused(last):
                self.refuse("a conversation that ends on an assistant turn", "add a user turn")


def _is_paused(step: AssistantStep) -> bool:
    """Whether the server paused in this turn, which then goes back to be continued."""
    reason = step.message.raw_stop_reason
    if reason:
        return reason in PAUSES
    # A parsed turn has no stop reason, and only its blocks can show it.
    return any(isinstance(block, Opaque) for block in step.blocks)


def merged(base: JSONObject, extra: JSONObject) -> JSONObject:
    """`base` with `extra` laid over it, object by object. Neither is changed."""
    result = dict(base)
    for key, value in extra.items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, dict) and isinstance(result.get(key), dict):
            result[key] = merged(result[key], value)
        else:
            result[key] = value
    return result


def extend_last(messages: list[JSONObject], role: str, key: str, items: list[Any]) -> None:
    """Add to the last message if it has this role, and otherwise start one."""
    if messages and messages[-1]["role"] == role:
        messages[-1][key] += items
    elif items:
        messages.append({"role": role, key: items})
