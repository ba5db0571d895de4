"""Reads our own format."""

import array
import collections
import contextlib
import re
import weakref
from collections.abc import Iterator
from typing import IO

import msgspec

from ...dialects.registry import dialect_names
from ...model.errors import FormatError
from ...model.http import HTTPRequest
from ..response import CapturedResponse, Chunk, ChunkSource, Ending
from ..source import Source
from .records import FORMAT_VERSION, AnyRecord, Begin, Data, End, Head, Header

_SPOOL_BYTES = 8 << 20
_parse = msgspec.json.Decoder(AnyRecord).decode
_find_header = re.compile(rb'\{\s*"tokenwire_capture".*').search


class _Attempt:
    def __init__(self) -> None:
        self.spooled = array.array("q")
        """Where in the spool its records wait, while an earlier attempt is being read."""


class _Demultiplexer:
    """Gives one attempt at a time from records that may interleave."""

    def __init__(self, source: Source, max_bytes: int) -> None:
        self._lines = self._read(source, max_bytes)
        self._open: dict[int, _Attempt] = {}
        self._waiting: collections.deque[_Attempt] = collections.deque()
        self._spool: IO[bytes] | None = None

    def attempts(self) -> Iterator[Iterator[AnyRecord]]:
        while True:
            if not self._waiting:
                first = next(self._lines, None)
                if first is None:
                    return
                yield self._records(self._waiting.popleft(), first[1])
            else:
                yield self._records(self._waiting.popleft(), None)

    def _records(self, wanted: _Attempt, first: AnyRecord | None) -> Iterator[AnyRecord]:
        if first is not None:
            yield first
        spool = self._spool
        if spool is not None:
            for position in wanted.spooled:
                spool.seek(position)
                yield _parse(spool.readline())
        for attempt, record, line in self._lines:
            if attempt is wanted:
                yield record
            else:
                attempt.spooled.append(self._set_aside(line))

    def _set_aside(self, line: bytes) -> int:
        if self._spool is None:
            import tempfile  # slow to import, and only concurrent calls need it

            self._spool = tempfile.SpooledTemporaryFile(_SPOOL_BYTES)  # noqa: SIM115
            weakref.finalize(self, self._spool.close)
        position = self._spool.seek(0, 2)
        self._spool.write(line)
        return position

    def _read(self, source: Source, limit: int) -> Iterator[tuple[_Attempt, AnyRecord, bytes]]:
        number = 0
        while line := source.readline(limit):
            number += 1
            try:
                record = _parse(line)
            except (ValueError, RecursionError) as error:
                if self._is_header(line) or line.isspace():
                    continue
                if not line.endswith(b"\n") and len(line) == limit:
                    raise FormatError(
                        f"line {number} is over {limit:,} bytes (max_bytes)"
                    ) from None
                source.skip_space()
                is_whole = line.endswith(b"\n") and isinstance(error, msgspec.ValidationError)
                if not is_whole and not source.peek(1):
                    return  # the recorder was killed in the middle of a record
                raise FormatError(f"line {number} of the capture is damaged: {error}") from None
            if type(record) is Begin:
                self._open[record.id] = _Attempt()
                self._waiting.append(self._open[record.id])
            attempt = self._open.get(record.id)
            if attempt is None:
                raise FormatError(f"line {number} of the capture belongs to no open request")
            if type(record) is End:
                del self._open[record.id]
            yield attempt, record, line

    def _is_header(self, line: bytes) -> bool:
        """Captures may be joined with `cat`, so a header can come anywhere, even after a cut."""
        found = _find_header(line)
        if found:
            with contextlib.suppress(msgspec.DecodeError, UnicodeError, RecursionError):
                version = msgspec.json.decode(found[0], type=Header).tokenwire_capture
                if version != FORMAT_VERSION:
                    raise FormatError(f"capture format version {version} needs a newer tokenwire")
                self._open.clear()
                return True
        return False


def read_native(source: Source, max_bytes: int) -> Iterator[CapturedResponse]:
    for records in _Demultiplexer(source, max_bytes).attempts():
        begin = next(records)
        assert isinstance(begin, Begin)
        second = next(records, None)
        if isinstance(second, Data):
            raise FormatError(f"request {begin.id} of the capture has data before its response")
        head = second if isinstance(second, Head) else None
        request = None
        if begin.url is not None:
            request = HTTPRequest(begin.method, begin.url, begin.headers, begin.content)
        yield CapturedResponse(
            _body(records if head or not second else iter([second])),
            "capture",
            status=head.status if head else None,
            headers=head.headers if head else None,
            head_time=head.time if head else None,
            request=request,
            # One that the recording program registered for itself is left to detection.
            dialect=begin.dialect if begin.dialect in dialect_names() else None,
            provider=begin.provider,
            attempt=begin.attempt,
        )


def _body(records: Iterator[AnyRecord]) -> ChunkSource:
    for record in records:
        if type(record) is Data:
            yield Chunk(record.content, record.time)
        elif type(record) is End:
            return Ending(record.how, record.detail, record.time, record.deadline)
        else:
            raise FormatError(f"request {record.id} of the capture has two responses")
    return Ending("cut")
