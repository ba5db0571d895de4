"""Blocks to the lines and replies of /api/chat and /api/generate."""

import datetime
from collections.abc import Sequence

from ...json.codec import present
from ...model.blocks import Block, Image, JSONObject, ToolCall
from ...model.errors import ErrorKind
from ...model.message import Message
from ..error_kinds import worded
from ..writer import HOLE, STATUSES, Streamed, WriteDelta, Writer, words_for
from .blocks import message_json
from .read import STOP_REASONS


class OllamaWriter(Writer):
    """Writes one response as `/api/chat` or `/api/generate` would."""

    stop_words = words_for(
        STOP="stop",
        TOOL_CALLS="stop",
        LENGTH="length",
        REFUSAL="content_filter",
    )
    stop_reasons = STOP_REASONS
    statuses = STATUSES | {ErrorKind.QUOTA_EXHAUSTED: 402}
    streams_arguments = False

    @property
    def has_usual_form(self) -> bool:
        return not self.path.rstrip("/").endswith("/api/generate")

    def takes_image(self, image: Image) -> bool:
        return bool(image.data) and not self.has_usual_form  # a chat's clients would not see it

    def open(self, block: Streamed, choice: int) -> tuple[bytes, WriteDelta]:
        assert not isinstance(block, ToolCall)
        return b"", self.deltas(self._object([type(block)(HOLE)]))

    def whole(self, block: Block, choice: int) -> bytes:
        carried = isinstance(block, ToolCall) or (isinstance(block, Image) and block.data)
        return self.frame(self._object([block])) if carried else b""

    def finish(self, message: Message) -> bytes:
        return self.frame(self.reply(message))

    def reply(self, message: Message) -> JSONObject:
        return self._object(message.blocks) | present(
            done=True,
            done_reason=message.raw_stop_reason,
            prompt_eval_count=message.usage.input_tokens,
            prompt_eval_cached_count=message.usage.cache_read_tokens,
            eval_count=message.usage.output_tokens,
        )

    def error_body(self, kind: ErrorKind, text: str, retry_after: float | None) -> JSONObject:
        return {"error": worded(kind, text)}

    def _object(self, blocks: Sequence[Block]) -> JSONObject:
        """A line that holds these blocks, and is not the last."""
        # The official client cannot parse `message.images`, so this is /api/generate's field.
        images = (block.data for block in blocks if isinstance(block, Image) and block.data)
        message = message_json(blocks)
        content: JSONObject = {"message": message}
        if not self.has_usual_form:
            content = present(response=message["content"], thinking=message.get("thinking"))
        return {
            "model": self.model or "",
            "created_at": datetime.datetime.fromtimestamp(self.created, datetime.UTC),
            **content,
            **present(image=next(images, None)),
            "done": False,
        }
