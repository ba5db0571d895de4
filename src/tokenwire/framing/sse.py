"""Server-sent events, by WHATWG HTML section 9.2."""

import re

import attrs

from ..model.errors import LimitError
from ..model.limits import DEFAULT_LIMITS, Limits
from .splitter import CR, LF, FrameDecoder, Splitter

STANDARD_FIELDS = (b"", b"data", b"event", b"id", b"retry")
"""The names that a line may have. A comment's is empty."""

_MAX_LINES = 1_000_000  # a short line takes fifty times its size once it is split off
_blank_line = re.compile(rb"\n[\r\n]|\r\r").search
_content = re.compile(rb"[^\r\n]").search


class SSESplitter(Splitter):
    """A frame is the lines before a blank line, without the last one's ending."""

    endings = frozenset({b"\n\n", b"\r\n\r\n"})
    terminator = rb"(?:\n\n++|\r\n\r\n)"

    def __init__(self, limit: int) -> None:
        super().__init__(limit)
        self.bare_cr = False

    def take(self, data: bytes, position: int, base: int) -> tuple[bytes | None, int]:
        first = data[position]
        buffer = self.buffer
        if not buffer:
            if first in (LF, CR):
                content = _content(data, position)
                if content is None:
                    return None, len(data)
                position = content.start()
            self.start = base + position
        elif first in (LF, CR) and buffer[-1] in (LF, first):
            return self._complete_frame(b"", b"\r\n"), position + 1

        if self.bare_cr:
            blank = _blank_line(data, position)
            end = blank.start() if blank else -1
        else:
            # Searching for one byte runs at memory speed, several times faster than the pattern.
            end = data.find(LF, position)
            try:
                while end >= 0 and data[end + 1] not in (LF, CR):
                    end = data.find(LF, end + 1)
            except IndexError:
                end = -1
        piece = data[position:end] if end >= 0 else data[position:]

        if CR not in piece:
            if end >= 0 and not buffer and end - position <= self.limit:
                return piece, end + 2
        elif not self.bare_cr and b"\r\r" in piece:
            self.bare_cr = True
            return self.take(data, position, base)
        if end < 0:
            self._buffer_more(piece)
            return None, len(data)
        ends_in_crlf = data[end + 1 : end + 3] == b"\r\n"
        return self._complete_frame(piece, b"\r"), end + (3 if ends_in_crlf else 2)


def fields(frame: bytes) -> list[tuple[bytes, bytes]]:
    """The name and value of each line of a frame. A comment has an empty name."""
    if len(frame) > _MAX_LINES and max(frame.count(LF), frame.count(CR)) > _MAX_LINES:
        raise LimitError(f"an event has over {_MAX_LINES:,} lines", raw=frame)
    pairs = []
    for line in frame.splitlines():  # unlike str, bytes split at CR and LF only
        name, _, value = line.partition(b":")
        pairs.append((name, value.removeprefix(b" ")))
    return pairs


def lone_data(frame: bytes) -> tuple[bytes, bytes] | None:
    """The event name and data of a frame in the usual form, which spares calling `fields`."""
    name = b""
    line = frame
    if LF in frame:
        first, _, line = frame.partition(b"\n")
        name = first.removeprefix(b"event: ")
        if name == first or LF in line:
            return None
    data = line.removeprefix(b"data: ")
    if data == line or CR in frame:
        return None
    return name, data


@attrs.frozen(weakref_slot=False)
class ServerSentEvent:
    """One event from an `SSEDecoder`.

    Attributes:
        data: Its data lines, joined by line feeds.
        event: Its name.
        id: The latest id that the stream has set.
        retry: The latest delay before reconnecting that the stream has set, in milliseconds.
    """

    data: str
    event: str = "message"
    id: str = ""
    retry: int | None = None


@attrs.frozen
class SSEComment:
    """A line that began with a colon, which servers send to keep a connection open.

    Attributes:
        text: The rest of the line.
    """

    text: str


_MAX_RETRY_DIGITS = 18
_usual_event = re.compile(rb"(?:event: (.*[^\r\n])\r?\n)?data: (.*[^\r\n])(?:\n\n|\r\n\r\n)").match


class SSEDecoder(FrameDecoder[ServerSentEvent | SSEComment]):
    """Turns bytes into server-sent events, for a stream that is in no dialect.

    It follows the WHATWG rules, with none of the leniency that `Decoder` adds for vendors. So an
    event with no blank line after it is discarded at the end of input.

    Args:
        comments: Also return each comment, when its event ends.
        limits: Only ``max_frame_bytes`` applies.

    Attributes:
        last_event_id: The id to send when you reconnect.
        retry: The delay that the server wants before that, in milliseconds, if it has said.

    Example:
        >>> from tokenwire import SSEDecoder
        >>> SSEDecoder().feed(b"event: tick\\ndata: 1\\n\\ndata: 2")
        [ServerSentEvent(data='1', event='tick', id='', retry=None)]
    """

    _splitter: SSESplitter
    _splitter_type = SSESplitter

    def __init__(self, *, comments: bool = False, limits: Limits = DEFAULT_LIMITS) -> None:
        super().__init__(limits=limits)
        self._comments = comments
        self.last_event_id = ""
        self.retry: int | None = None

    def _run(self, data: bytes, position: int, frames: list[ServerSentEvent | SSEComment]) -> int:
        splitter = self._splitter
        if splitter.bare_cr or len(data) > splitter.limit:
            return position
        while (found := _usual_event(data, position)) is not None:
            name, payload = found.groups(b"")
            if CR in payload or CR in name:
                break
            frames.append(self._event(name, payload))
            position = found.end()
        return position

    def _event(self, name: bytes, data: bytes) -> ServerSentEvent:
        event = name.decode("utf-8", "replace") if name else "message"
        return ServerSentEvent(
            data.decode("utf-8", "replace"), event, self.last_event_id, self.retry
        )

    def _read(self, frame: bytes, frames: list[ServerSentEvent | SSEComment]) -> None:
        event_name, data = b"", []
        for name, value in fields(frame):
            if name == b"data":
                data.append(value)
            elif name == b"event":
                event_name = value
            elif name == b"id" and 0 not in value:  # 9.2.6: an id with a NULL is ignored
                self.last_event_id = value.decode("utf-8", "replace")
            elif name == b"retry" and value.isdigit() and len(value) <= _MAX_RETRY_DIGITS:
                self.retry = int(value)
            elif not name and self._comments:
                frames.append(SSEComment(value.decode("utf-8", "replace")))
        if data:
            frames.append(self._event(event_name, b"\n".join(data)))

    def _read_rest(self, rest: bytes) -> list[ServerSentEvent | SSEComment]:
        return []  # the standard discards an event that has no blank line after it
