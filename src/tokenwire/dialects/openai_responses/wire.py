"""The fields of a Responses event or reply that we read."""

from typing import Any

from msgspec import Struct

from ...json.codec import Schema
from ...model.blocks import JSONObject


class Response(Struct, gc=False):
    """An unstreamed reply, or the copy of it that opens and ends a stream."""

    id: Any = None
    model: Any = None
    status: Any = None
    output: list[JSONObject] | None = None
    incomplete_details: JSONObject | None = None
    usage: JSONObject | None = None
    service_tier: Any = None
    base_resp: Any = None
    error: Any = None


class Frame(Response, gc=False):
    """Any event or reply. One shape holds them all, so that a frame is parsed only once."""

    type: str | None = None
    stream_id: Any = None
    output_index: int | None = None
    item_id: str | None = None
    content_index: int | None = None
    summary_index: int | None = None
    delta: Any = None
    text: Any = None
    refusal: Any = None
    arguments: Any = None
    logprobs: list[JSONObject] | None = None
    annotation: JSONObject | None = None
    part: JSONObject | None = None
    item: JSONObject | None = None
    response: Response | None = None
    code: Any = None
    message: Any = None


class Part(Struct, gc=False):
    """An entry of an item's `content` or `summary`."""

    type: str | None = None
    text: str | None = None
    refusal: str | None = None
    annotations: list[JSONObject] | None = None
    logprobs: list[JSONObject] | None = None


class Item(Struct, gc=False):
    """An output item of a type that we model."""

    id: str | None = None
    status: str | None = None
    phase: str | None = None
    content: list[Part] | None = None
    summary: list[Part] | None = None
    encrypted_content: str | None = None
    call_id: str | None = None
    name: str | None = None
    namespace: str | None = None
    caller: Any = None
    arguments: Any = None


FRAME, ITEM = Schema(Frame), Schema(Item)
