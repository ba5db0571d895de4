"""The turns of a parsed request, from a wire format that does not keep them whole.

Responses spreads one turn of the model over several items, and Gemini's and Ollama's clients send
back each chunk of a stream as a message. So all that the model said, up to the next thing that
anyone else says, becomes one `Message`.

Gemini's and Ollama's calls and results may also have no ids:

    model: weather(Oslo), time(Oslo), weather(Rome)     call_tw_0, call_tw_1, call_tw_2
    user:  time is 9, weather is rain, weather is sun   call_tw_1, call_tw_0, call_tw_2

An id is the call's number in the conversation, so it is the same in every later request, and the
upstream's prefix cache holds.
"""

import collections
import itertools

from ...model.blocks import INVENTED_ID_PREFIX, Block, Reasoning, Text
from ...model.message import Message, Origin
from ...model.request import Turn


class Transcript:
    """Gathers turns in order, and pairs results with the calls of the model's latest turn."""

    def __init__(self, origin: Origin) -> None:
        self.origin = origin
        self._turns: list[Turn] = []
        self._blocks: list[Block] = []
        """Those of the model's turn, while it lasts."""
        self._call_ids: list[str] = []
        self._answered: set[int] = set()
        self._calls_are_open = False
        """Whether the model's turn has calls and still lasts, so that another call joins them."""
        self._latest_calls: dict[tuple[str, str], collections.deque[int]] = {}
        """The numbers of the latest turn's calls: under each id, each name, and all together."""

    def add_block(self, block: Block) -> None:
        """Add to the model's turn, or begin one."""
        self._blocks.append(block)

    def add_turn(self, turn: Turn) -> None:
        """Add what someone other than the model said, which ends the model's turn."""
        self._end_reply()
        self._turns.append(turn)

    def call_id(self, given: str | None, name: str) -> str:
        """The id of a call that is about to be added: its own, or else an invented one."""
        if not self._calls_are_open:
            self._latest_calls = {}
            self._calls_are_open = True
        number = len(self._call_ids)
        id = given or f"{INVENTED_ID_PREFIX}_{number}"
        self._call_ids.append(id)
        for key in (("id", id), ("name", name), ("any", "")):
            self._latest_calls.setdefault(key, collections.deque()).append(number)
        return id

    def answered_id(self, given: str | None, name: str | None) -> str:
        """The id of the call that a result answers: by id, or else by name and order.

        An id that fits no call is passed over, since Gemini CLI makes one up for the result alone.
        """
        by_order = ("name", name) if name else ("any", "")
        for key in (("id", given or ""), by_order):
            numbers = self._latest_calls.get(key)
            while numbers:
                number = numbers.popleft()
                if number not in self._answered:
                    self._answered.add(number)
                    return self._call_ids[number]
        return given or f"{INVENTED_ID_PREFIX}_stray_{len(self._turns)}"

    def finish(self) -> list[Turn]:
        """All the turns."""
        self._end_reply()
        return self._turns

    def _end_reply(self) -> None:
        self._calls_are_open = False
        if self._blocks:
            self._turns.append(Message(blocks=_joined(self._blocks), origin=self.origin))
            self._blocks = []


def _joined(blocks: list[Block]) -> tuple[Block, ...]:
    """The blocks, with each run of pieces of text, or of reasoning, as one."""
    if len(blocks) == 1:
        return (blocks[0],)
    joined: list[Block] = []
    for kind, run in itertools.groupby(blocks, _kind_of_piece):
        if kind is None:
            joined += run
        else:
            joined.append(kind("".join([b.text for b in run if isinstance(b, (Text, Reasoning))])))
    return tuple(joined)


def _kind_of_piece(block: Block) -> type[Text] | type[Reasoning] | None:
    """`None` for a block that holds more than text, and so must go back as it is."""
    if not isinstance(block, (Text, Reasoning)) or block.signature or block.extra:
        return None
    if isinstance(block, Text) and block.citations:
        return None
    return type(block)
