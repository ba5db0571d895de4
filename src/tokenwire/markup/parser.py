"""Text in, events and a `Message` out."""

from collections.abc import Iterable, Mapping

import attrs

from ..assembly.assembler import Assembler
from ..assembly.cursor import Cursor
from ..assembly.reply import Reply
from ..json.codec import TooDeep
from ..json.repair import split_high_surrogate
from ..model.blocks import JSONObject
from ..model.errors import LimitError
from ..model.events import Event, Failed
from ..model.limits import DEFAULT_LIMITS, Limits
from ..model.message import Message, StopReason
from ..model.request import ForceTool, Request, Tool, VendorTool
from .formats import format_named
from .output import Finding
from .quotes import Quotes
from .turn import Turn

_ONLY_TEXT = Finding.TEXT  # looking it up on the enum would add a tenth to each delta


def _tools(tools: Iterable[Tool | VendorTool] | None) -> tuple[Tool, ...] | None:
    if tools is None:
        return None
    functions = []
    for tool in tools:
        if isinstance(tool, Tool):
            functions.append(tool)
        elif not isinstance(tool, VendorTool):
            raise TypeError("tools must be Tool objects, as in a Request")
    return tuple(functions)


@attrs.frozen
class Markup:
    """Which markup to look for in a model's text.

    Give it to a `MarkupParser`, or as ``markup=`` to a `Decoder`, a `Translator` or a provider.

    Attributes:
        format: One of `markup_names`, such as ``"hermes"``, ``"think"`` or ``"auto"``.
        tools: The tools that were offered. Only a call of one of these is read as a call. `None`
            takes a call of any name, which is for looking at a capture.
        starts_in_reasoning: Whether the prompt ended with the reasoning's opener, so that only its
            closer will come. It is ignored in a reply whose reasoning the server has taken out.

    Raises:
        ValueError: There is no format of that name.
        TypeError: A tool is not a `Tool` or a `VendorTool`.
    """

    format: str = attrs.field(validator=lambda _, __, name: format_named(name))
    tools: tuple[Tool, ...] | None = attrs.field(default=(), converter=_tools, kw_only=True)
    starts_in_reasoning: bool = attrs.field(default=False, kw_only=True)

    def for_request(self, request: Request) -> "Markup":
        """Return this markup, with the tools that the request lets the model call."""
        if not request.tools and self.tools == ():
            return self
        choice = request.tool_choice
        tools = [] if choice == "none" else list(_tools(request.tools) or ())
        if isinstance(choice, ForceTool):
            tools = [tool for tool in tools if tool.name == choice.name]
        return attrs.evolve(self, tools=tools)

    def split(self, message: Message) -> Message:
        """Return a finished message with its text taken apart.

        Since the whole turn is there, a closer with no opener shows that it began in reasoning.

        Example:
            >>> from tokenwire import Markup, assistant
            >>> split = Markup("think").split(assistant("Two and two.</think>Four."))
            >>> split.reasoning, split.text
            ('Two and two.', 'Four.')
        """
        from .split import split_message  # which imports this module

        return split_message(self, message)


class TextParser:
    """One text's grammar, tape and assembler. Its methods raise `LimitError`."""

    def __init__(
        self,
        markup: Markup,
        limits: Limits,
        *,
        retain: bool = True,
        is_first: bool = True,
        quotes: Quotes | None = None,
        id_seed: str = "",
        real_names: Mapping[str, str] | None = None,
    ) -> None:
        self.cursor = Cursor()
        self.cursor.move_to(id_seed.encode(), 0)  # the assembler makes ids from its frame
        self.reply = Reply(None, limits, retain)
        self._out = Assembler(self.reply, self.cursor, real_names=real_names)
        tools: dict[str, JSONObject] | None = None
        if markup.tools is not None:
            tools = {tool.name: tool.parameters for tool in markup.tools}
        self.turn = Turn(format_named(markup.format), tools, self._out, quotes or Quotes())
        self._reading = self.turn.read(is_first=is_first, in_reasoning=markup.starts_in_reasoning)
        self._most_held = limits.max_message_size

    def feed(self, text: str) -> list[Event]:
        """Take text that has no lone surrogate."""
        turn = self.turn
        tape = turn.tape
        try:
            if tape.add(text):
                next(self._reading, None)
        except (TooDeep, RecursionError):
            raise LimitError.of("max_depth", str(TooDeep(self.reply.limits.max_depth))) from None
        if turn.calls.finding is _ONLY_TEXT:
            turn.show_text()
        elif tape.recorded_size > self._most_held:
            raise LimitError.of("max_message_size", f"the markup is over {self._most_held:,} long")
        return self.cursor.take_events()

    def finish(self, *, cut: bool, goes_on: bool = False) -> list[Event]:
        """End the text. `goes_on` says that the turn has more after it."""
        self.turn.is_cut = cut
        self.turn.goes_on = goes_on
        self.turn.tape.ended = True
        events = self.feed("")
        self._out.stop(None, StopReason.LENGTH if cut else StopReason.STOP)
        self._out.finish()
        return events + self.cursor.take_events()


class MarkupParser:
    """Takes the reasoning and tool calls out of one turn of a model's text, as it streams.

    Call `feed` with each piece of text and `finish` at the end. They return the same events as a
    `Decoder` does, however the text is split. Text is held back only while it could be a marker,
    or the newlines before one. Only a limit can make it end in `Failed`.

    Reasoning ends at its first closer, unless backticks or double quotes stand right around that.
    A call that is cut, unclosed or malformed becomes a `BrokenToolCall`. A call keeps the model's
    id if that comes before its arguments. Otherwise an id is made from the call's place and,
    behind a decoder, the response's id. So an id may come again in a later turn, which request
    building allows for.

    Args:
        markup: What to look for.
        limits: Caps on the size, the number of blocks and the nesting of arguments.

    Example:
        >>> from tokenwire import Markup, MarkupParser
        >>> parser = MarkupParser(Markup("think"))
        >>> parser.feed("<think>Two and two.</th")[-1]
        ReasoningDelta(index=0, text='Two and two.', choice=0)
        >>> parser.feed("ink>Four.")[-1]
        TextDelta(index=1, text='Four.', choice=0)
        >>> parser.finish()[-1].message.text
        'Four.'
    """

    def __init__(self, markup: Markup, *, limits: Limits = DEFAULT_LIMITS) -> None:
        self._parser = TextParser(markup, limits)
        self._error: LimitError | None = None
        self._finished = False
        self._high_half = ""

    def feed(self, text: str) -> list[Event]:
        """Take the next piece of text, and return the events that it completes.

        Raises:
            RuntimeError: `finish` has been called.
        """
        if self._finished:
            raise RuntimeError("feed() was called after finish()")
        if self._high_half or not text.isascii():
            text, self._high_half = split_high_surrogate(self._high_half + text)
        if self._error is not None:
            return []
        try:
            return self._parser.feed(text)
        except LimitError as error:
            return self._fail(error)

    def finish(self, *, cut: bool = False) -> list[Event]:
        """Mark the end of the turn, and return the last events. A second call returns none.

        Args:
            cut: Whether the model was stopped, as by the token limit. The message's stop reason
                is then ``LENGTH``.
        """
        if self._finished:
            return []
        half, self._high_half = self._high_half, ""
        events = self.feed("\ufffd" if half else "")
        self._finished = True
        if self._error is not None:
            return events
        try:
            return events + self._parser.finish(cut=cut)
        except LimitError as error:
            return events + self._fail(error)

    def result(self) -> Message:
        """Return the whole message.

        Raises:
            LimitError: The text passed a limit.
            RuntimeError: `finish` has not been called.
        """
        if self._error is not None:
            raise self._error
        if self._parser.reply.whole is None:
            raise RuntimeError("the turn has not ended: call finish() before result()")
        return self._parser.reply.whole

    @property
    def partial(self) -> Message:
        """A `Message` of what has arrived, less any text that could still be a marker."""
        reply = self._parser.reply
        return reply.whole or reply.message(complete=False)

    def _fail(self, error: LimitError) -> list[Event]:
        self._error, error.partial = error, self.partial
        return [*self._parser.cursor.take_events(), Failed(error)]


def holds_call(message: Message, tools: tuple[Tool, ...] | None) -> bool:
    """Whether an answer has what looks like a call of one of these tools, in any format."""
    text = message.text or message.reasoning  # a model can forget to close its reasoning
    if not (tools and any(tool.name in text for tool in tools)):
        return False
    parser = MarkupParser(Markup("auto", tools=tools))
    parser.feed(text)
    parser.finish()
    found = parser.partial
    return bool(found.tool_calls) or any(call.name for call in found.broken_tool_calls)
