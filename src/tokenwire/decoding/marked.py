"""A decoder's reply, seen through markup."""

from collections.abc import Mapping

from ..assembly.cursor import Cursor
from ..assembly.reply import Reply
from ..markup.parser import Markup, holds_call
from ..markup.stage import MarkupStage
from ..model.errors import LimitError
from ..model.events import Done, Event, Failed, RawFrame
from ..model.message import Message


class MarkedReply:
    """Passes events through a `MarkupStage`, and gives the verdict its message."""

    def __init__(
        self, markup: Markup, reply: Reply, cursor: Cursor, real_names: Mapping[str, str] | None
    ) -> None:
        if not isinstance(markup, Markup):  # only `provider` takes a format's name
            raise TypeError('markup must be a Markup, such as Markup("auto")')
        self._tools = markup.tools
        self._reply = reply
        self._cursor = cursor
        self._stage = MarkupStage(markup, reply.limits, reply.retain, real_names)

    def follow(self, events: list[Event]) -> list[Event]:
        """What these events become."""
        result: list[Event] = []
        try:
            self._stage.follow(events, result)
            if events and type(events[-1]) in (Done, Failed):
                self._end(events[-1], result)
        except LimitError as error:
            error.partial = self.rewritten(self._reply.message(complete=False))
            result.append(Failed(error))
        # Text that is held back still shows the model at work.
        if _have_news(events) and not _have_news(result):
            self._cursor.unreported += 1
        return result

    def leaves_alone(self, index: int, choice: int) -> bool:
        """Whether more deltas for this block may go round the stage."""
        return not choice and index == self._stage.untouched

    def rewritten(self, message: Message) -> Message:
        """The vendor's message, with the blocks that its text has become."""
        numbers = self._reply.choice_numbers(complete=message.complete)
        return self._stage.rewritten(message, numbers)

    def _end(self, verdict: Event, result: list[Event]) -> None:
        assert isinstance(verdict, Done | Failed)
        message = verdict.message if isinstance(verdict, Done) else verdict.error.partial
        self._stage.end(message, self._reply.choice_numbers(complete=message.complete), result)
        message = self.rewritten(message)
        if isinstance(verdict, Failed):
            verdict.error.partial = message
            result.append(verdict)
            return
        self._reply.whole = message
        if not message.tool_calls and holds_call(message, self._tools):
            self._cursor.note("unparsed_call")
        result.append(Done(message))


def _have_news(events: list[Event]) -> bool:
    for event in events:  # noqa: SIM110 - twice as fast as `any`, and this runs for each delta
        if type(event) is not RawFrame:
            return True
    return False
