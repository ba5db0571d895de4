"""The pieces that messages are made of."""

import base64
from collections.abc import Sequence
from typing import Any, Literal, Self, TypeAlias

import attrs

JSONObject: TypeAlias = dict[str, Any]
CacheLife: TypeAlias = Literal["short", "long"]


@attrs.frozen
class Part:
    """What all pieces of a message share.

    Attributes:
        extra: Vendor fields that go back with it, such as an item id, to that vendor alone.
        cache: ``"short"`` or ``"long"`` asks for a prompt-cache marker after it.
    """

    extra: JSONObject | None = attrs.field(default=None, kw_only=True, hash=False, repr=False)

    cache: CacheLife | None = attrs.field(default=None, kw_only=True, repr=False)


@attrs.frozen
class Text(Part):
    """Text of the model's answer, or text from the user or a tool.

    Attributes:
        text: The text.
        citations: The sources that it cites, in the vendor's own shape.
        logprobs: The likelihood of each token, in the vendor's own shape, if you asked for it.
            This is a tuple until half of ``Limits.max_message_size`` is used, which by default
            takes 12 MiB of them. Past that it is a compressed sequence that reads and compares
            like a tuple, so pass it to `list` before `json.dumps`.
        signature: The vendor's token for the thinking behind it, which goes back with it.
        extra: Vendor fields that go back with it, to that vendor alone.
        cache: ``"short"`` or ``"long"`` asks for a prompt-cache marker after it.
    """

    text: str
    citations: tuple[JSONObject, ...] = attrs.field(default=(), kw_only=True, hash=False)
    logprobs: Sequence[JSONObject] = attrs.field(default=(), kw_only=True, hash=False, repr=False)
    signature: str | None = attrs.field(default=None, kw_only=True)


@attrs.frozen
class Reasoning(Part):
    """What the model thought before it answered.

    Attributes:
        text: The thinking, or the vendor's summary of it.
        signature: The vendor's token for it, which goes back with it.
        redacted: Whether the vendor hid the text. The signature is then the encrypted thinking.
        logprobs: The likelihood of each token, in the vendor's own shape, if you asked for it.
        extra: Vendor fields that go back with it, to that vendor alone.
        cache: ``"short"`` or ``"long"`` asks for a prompt-cache marker after it.
    """

    text: str
    signature: str | None = None
    redacted: bool = False
    logprobs: Sequence[JSONObject] = attrs.field(default=(), kw_only=True, hash=False, repr=False)


@attrs.frozen
class Refusal(Part):
    """The model's words in declining, where the vendor sends them apart from the answer.

    Attributes:
        text: Those words.
        logprobs: The likelihood of each token, in the vendor's own shape, if you asked for it.
        extra: Vendor fields that go back with it, to that vendor alone.
        cache: ``"short"`` or ``"long"`` asks for a prompt-cache marker after it.
    """

    text: str
    logprobs: Sequence[JSONObject] = attrs.field(default=(), kw_only=True, hash=False, repr=False)


@attrs.frozen
class ToolCall(Part):
    """A whole call of one of your tools. Run it, and answer with `tool_result`.

    Attributes:
        id: What ties the result to the call. If the vendor sent none, one is made up, and it
            starts with ``call_tw``.
        name: The tool to run.
        arguments: The parsed arguments. They have not been checked against the tool's schema.
        signature: The vendor's token for the thinking behind it, which goes back with it.
        extra: Vendor fields that go back with it, to that vendor alone.
        cache: ``"short"`` or ``"long"`` asks for a prompt-cache marker after it.
    """

    id: str
    name: str
    arguments: JSONObject = attrs.field(hash=False)
    signature: str | None = attrs.field(default=None, kw_only=True)


@attrs.frozen
class BrokenToolCall(Part):
    """A tool call that was cut short or cannot be parsed. It must not be run.

    Attributes:
        id: The call's id.
        name: The tool that the model was calling.
        text: The text of the arguments, as it arrived.
        reason: What is wrong with it, in words.
        signature: The vendor's token for the thinking behind it, which goes back with it.
        extra: Vendor fields that go back with it, to that vendor alone.
        cache: ``"short"`` or ``"long"`` asks for a prompt-cache marker after it.
    """

    id: str
    name: str
    text: str
    reason: str
    signature: str | None = attrs.field(default=None, kw_only=True)


@attrs.frozen
class Image(Part):
    """An image, which is either held here as ``data`` or found at a ``url``.

    Attributes:
        data: The image in base64.
        media_type: Its format, such as ``"image/png"``.
        url: Where the vendor can fetch it.
        signature: The vendor's token for the thinking behind it, which goes back with it.
        extra: Vendor fields that go back with it, to that vendor alone.
        cache: ``"short"`` or ``"long"`` asks for a prompt-cache marker after it.
    """

    data: str | None = attrs.field(default=None, kw_only=True, repr=False)
    media_type: str | None = attrs.field(default=None, kw_only=True)
    url: str | None = attrs.field(default=None, kw_only=True)
    signature: str | None = attrs.field(default=None, kw_only=True)

    @classmethod
    def from_bytes(cls, content: bytes, media_type: str) -> Self:
        """Return an image that holds ``content``, the bytes of a file of this media type."""
        return cls(data=base64.b64encode(content).decode(), media_type=media_type)

    @classmethod
    def from_url(cls, url: str) -> Self:
        """Return an image that points to a web URL, or is unpacked from a base64 ``data:`` URL."""
        unpacked = split_data_url(url)
        if unpacked is None:
            return cls(url=url)
        media_type, data = unpacked
        return cls(media_type=media_type, data=data)


@attrs.frozen
class Resource(Part):
    """A document, audio or video that a user or a tool sends.

    It holds either ``text`` or ``data``. With neither, it is a link to ``uri``.

    Attributes:
        uri: Where it is, or where it came from.
        text: Its content, if that is text.
        data: Its content in base64, if that is not text.
        media_type: Its format, such as ``"application/pdf"``.
        name: A file name or title to show to the model.
        extra: Vendor fields that go back with it, to that vendor alone.
        cache: ``"short"`` or ``"long"`` asks for a prompt-cache marker after it.
    """

    uri: str | None = None
    text: str | None = attrs.field(default=None, kw_only=True)
    data: str | None = attrs.field(default=None, kw_only=True, repr=False)
    media_type: str | None = attrs.field(default=None, kw_only=True)
    name: str | None = attrs.field(default=None, kw_only=True)

    @classmethod
    def from_bytes(cls, content: bytes, media_type: str, *, name: str | None = None) -> Self:
        """Return a resource that holds ``content``, the bytes of a file of this media type."""
        return cls(data=base64.b64encode(content).decode(), media_type=media_type, name=name)


@attrs.frozen
class Opaque(Part):
    """Something that is kept in the vendor's own shape, such as a server-run tool or its result.

    The type ``"withdrawn"`` is tokenwire's own. It stands in the place of a block that proved to
    be no part of the reply, because Anthropic closed it as incomplete or a server sent one call
    twice. Its ``data`` has the block's ``text``, and a call's ``id`` and ``name``. It never goes
    back in a request. A translation leaves it out, or fails with a retryable error if its deltas
    have been sent and the target dialect has no way to take them back.

    Attributes:
        type: The vendor's name for this kind of block.
        data: The block as the vendor sent it.
        signature: The vendor's token for the thinking behind it, which goes back with it.
        extra: Vendor fields that go back with it, to that vendor alone.
        cache: ``"short"`` or ``"long"`` asks for a prompt-cache marker after it.
    """

    type: str
    data: JSONObject = attrs.field(hash=False)
    signature: str | None = attrs.field(default=None, kw_only=True)


Block: TypeAlias = Text | Reasoning | Refusal | ToolCall | BrokenToolCall | Image | Opaque
"""What a model can produce."""

Content: TypeAlias = Text | Image | Resource | Opaque
"""What a user or a tool can send."""

CUSTOM_CALL = "custom_tool_call"
"""OpenAI's call with free text for input: an `Opaque` type, and a mark in `ToolCall.extra`."""

WITHDRAWN = "withdrawn"
"""The `Opaque` type of a block that began but is no part of the reply. It is never sent on."""

INLINE = "inline"
"""In `Reasoning.extra`: the markup that stood before and after it, when it came inside the text."""

INVENTED_ID_PREFIX = "call_tw"
"""Starts the id of a call that came with none."""


def is_withdrawn(block: object) -> bool:
    """Whether this stands in the place of a block that the vendor took back, or sent twice."""
    return isinstance(block, Opaque) and block.type == WITHDRAWN


def split_data_url(url: str) -> tuple[str, str] | None:
    """The media type and base64 text of a `data:` URL."""
    if not url.startswith("data:"):
        return None
    media_type, found, data = url[5:].partition(";base64,")
    return (media_type, data) if found else None
