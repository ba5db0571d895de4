"""One vendor's signed reasoning, carried by a client of another dialect.

A vendor wants its reasoning back on the next turn, with its signature. A client of another dialect
has no place for that, but it does send back whatever it finds in its own signature fields. So we
write a seal there: base64 that holds who made the turn, and the reasoning as its maker gave it::

    Gemini upstream     functionCall, thoughtSignature "abc"
    Anthropic client    redacted_thinking, data <seal: gemini, call_1 has "abc">; tool_use call_1
    next request        functionCall, thoughtSignature "abc"

No worker has to remember anything. A seal has the reasoning's text too, since some clients trim or
drop what they show, and a signature is good only with the text that it was made for.

A seal is not secret, and anyone can make one. Opening it gives a turn with an `Origin`, no more
than a client could have sent in the upstream's own dialect. History repair then gives its
signatures to that vendor alone.
"""

import base64
from collections.abc import Container

import attrs
import msgspec

from ..dialects.registry import dialect_or_stand_in
from ..json.codec import dumps
from ..model.blocks import Block, BrokenToolCall, JSONObject, Reasoning, Refusal, Text, ToolCall
from ..model.message import Message, Origin

_MAGIC = b"tw/seal/1"  # whole groups of three bytes, so that its base64 is a fixed prefix
_PREFIX = base64.b64encode(_MAGIC).decode()
_FROM_URL_SAFE = str.maketrans("-_", "+/")


class _Thought(msgspec.Struct, omit_defaults=True):
    """A `Reasoning` block, as its maker gave it."""

    index: int
    text: str = ""
    signature: str | None = None
    redacted: bool = False
    extra: JSONObject | None = None
    follows: bool = False
    """Whether text or a call came before it. If not, it goes back at the start of the turn."""


class _Seal(msgspec.Struct, omit_defaults=True):
    dialect: str
    provider: str | None = None
    model: str | None = None
    thoughts: list[_Thought] = []
    call: str | None = None
    """The id of the call that `signature` and `extra` belong to, if the seal is not on it."""
    signature: str | None = None
    extra: JSONObject | None = None

    @property
    def origin(self) -> Origin:
        return Origin(self.dialect, self.provider, asked_model=self.model)


class Sealer:
    """Seals the blocks of one reply, in the order that they end."""

    def __init__(self, maker: Origin, signed_blocks: Container[type[Block]]) -> None:
        """`signed_blocks` are the kinds that have a signature field in the client's dialect."""
        self._maker = maker
        self._signed_blocks = signed_blocks
        self._thoughts: list[_Thought] = []
        """Those since the last call."""
        self._has_spoken = False

    def signature_for(self, index: int, block: Block) -> str | None:
        """The seal to write as this block's signature, if it needs one and has a place for it."""
        if isinstance(block, Reasoning):
            if not (block.text or block.signature):
                return None
            fields = (block.text, block.signature, block.redacted, block.extra)
            self._thoughts.append(_Thought(index, *fields, follows=self._has_spoken))
            return self._seal(self._thoughts[-1:]) if Reasoning in self._signed_blocks else None
        self._has_spoken = True
        if type(block) not in self._signed_blocks or not isinstance(block, Text | ToolCall):
            return None
        thoughts: list[_Thought] = []
        if isinstance(block, ToolCall):
            # Gemini CLI and many Chat clients drop reasoning, but keep a call's signature.
            thoughts, self._thoughts = self._thoughts, []
        return self._seal(thoughts, block) if thoughts or block.signature else None

    def carrier_for(self, block: Block) -> Reasoning | None:
        """Redacted reasoning to go beside a signed call, in a dialect that signs no calls."""
        if not isinstance(block, ToolCall) or not block.signature:
            return None
        if ToolCall in self._signed_blocks or Reasoning not in self._signed_blocks:
            return None
        return Reasoning("", self._seal([], block, block.id), redacted=True)

    def _seal(
        self,
        thoughts: list[_Thought],
        block: Text | ToolCall | None = None,
        call: str | None = None,
    ) -> str:
        maker = self._maker
        seal = _Seal(maker.dialect, maker.provider, maker.asked_model, thoughts, call)
        if block is not None:
            seal.signature, seal.extra = block.signature, block.extra
        return base64.b64encode(_MAGIC + dumps(seal)).decode()


def has_seal(message: Message) -> bool:
    """Whether a turn that a client sent back has one of our seals, whole or damaged."""
    return any(signature.startswith(_PREFIX) for signature in message.signatures)


def unsealed(message: Message) -> Message:
    """A turn that a client sent back, with its maker's reasoning and signatures restored.

    Damaged seals are ignored. If a client has merged two makers' turns, the first one's count.
    """
    found = [_opened(block) for block in message.blocks]
    maker = next((seal.origin for seal in found if seal is not None), None)
    if maker is None:
        blocks = [_signed(block, None, block.extra) for block in message.blocks]
        return attrs.evolve(message, blocks=tuple(blocks))
    seals = [seal if seal is not None and seal.origin == maker else None for seal in found]
    by_call = {seal.call: seal for seal in seals if seal is not None and seal.call}
    spoken_in = message.origin.dialect if message.origin else ""
    is_native = dialect_or_stand_in(spoken_in).family == dialect_or_stand_in(maker.dialect).family
    leading: list[Block] = []
    rest: list[Block] = []
    restored: set[int] = set()
    for block, seal in zip(message.blocks, seals, strict=True):
        for thought in seal.thoughts if seal is not None else ():
            if thought.index not in restored:
                restored.add(thought.index)
                (rest if thought.follows else leading).append(_reasoning(thought))
        if isinstance(block, Reasoning):
            continue  # the client's copy was only for show
        if isinstance(block, ToolCall):
            seal = seal or by_call.get(block.id)
        if seal is not None:
            rest.append(_signed(block, seal.signature, seal.extra))
        elif is_native:
            rest.append(block)
        elif isinstance(block, Text | Refusal | ToolCall | BrokenToolCall):
            rest.append(_signed(block, None, None))
    return Message(
        blocks=(*leading, *rest), origin=maker, extra=message.extra if is_native else None
    )


def _opened(block: Block) -> _Seal | None:
    signature = None if isinstance(block, Refusal) else block.signature
    if signature is None or not signature.startswith(_PREFIX):
        return None
    try:
        # Google's clients decode a signature, and send it back in the other alphabet.
        data = base64.b64decode(signature.translate(_FROM_URL_SAFE) + "==")
        return msgspec.json.decode(data.removeprefix(_MAGIC), type=_Seal)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return None


def _reasoning(thought: _Thought) -> Reasoning:
    return Reasoning(thought.text, thought.signature, thought.redacted, extra=thought.extra)


def _signed(block: Block, signature: str | None, extra: JSONObject | None) -> Block:
    if isinstance(block, Refusal):
        return attrs.evolve(block, extra=extra)
    return attrs.evolve(block, signature=signature, extra=extra)
