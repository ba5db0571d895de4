"""Writes our own format."""

import datetime
import itertools
import os
import threading
import weakref
from collections.abc import Iterable, Sequence
from typing import BinaryIO, Self

import msgspec

from ..calls.recording import How
from ..json.codec import dumps
from ..model.http import HTTPRequest
from ..processes import PerProcess
from .covering import ChunkCoverer
from .file import CaptureFile
from .formats.records import Begin, Data, End, Head, Record
from .redact import Secrets
from .response import CapturedResponse, Ending

_BATCH_BYTES = 1 << 19
_BATCH_SECONDS = 1.0
_as_lines = msgspec.json.Encoder().encode_lines


class CaptureWriter:
    """Give it to a client as `record=`. Calls may share one, across threads and forks too.

    Each record is flushed as it is written, so a killed process leaves a readable file, and one
    that exits without `close` loses nothing. If a write fails, as on a full disk, the calls go on:
    recording stops, that is logged, and `error` is set.

    Args:
        file: a path, which is replaced and made private to its owner; or an open binary
            file, which is left open.
        secrets: more text to keep out of the capture, beside each request's own credentials.
    """

    def __init__(
        self, file: str | os.PathLike[str] | BinaryIO, *, secrets: Iterable[str] = ()
    ) -> None:
        self._secrets = [secrets] if isinstance(secrets, str) else list(secrets)
        self._file = CaptureFile(file)
        self._attempts = PerProcess(_OpenAttempts)
        # A call that is still going when Python exits may have chunks waiting in its coverer.
        weakref.finalize(self, _end_all, self._attempts)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    @property
    def error(self) -> Exception | None:
        """Why recording stopped, if it did. What was recorded before that can be read."""
        return self._file.error

    def close(self) -> None:
        """Attempts that are still going are ended as "closed", and record nothing more."""
        with self._attempts.get().lock:
            _end_all(self._attempts)
            self._file.close()

    def attempt(
        self, request: HTTPRequest, dialect: str, provider: str, number: int, now: float
    ) -> "_Attempt":
        """Begin an attempt. `Call` does this."""
        date = datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds")
        begin = Begin(0, date=date, attempt=number, dialect=dialect, provider=provider)
        return _Attempt(self, begin, request, now)

    def add(self, response: CapturedResponse) -> None:
        """Copy a response from `read_capture`, each chunk as soon as it has been read.

        No reply is at stake here, so a write that fails is raised.
        """
        begin = Begin(
            0, attempt=response.attempt, dialect=response.known_dialect, provider=response.provider
        )
        attempt = _Attempt(self, begin, response.request, None)
        if response.status is not None:
            attempt.head(response.status, response.headers, response.head_time)
        for chunk in response.iter_chunks(detect=False):
            attempt.chunk(chunk.data, chunk.time)
        attempt.finish(response.ending)


class _OpenAttempts:
    """The attempts that one process is recording."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.going: set[_Attempt] = set()
        self.numbers = itertools.count(1)


def _end_all(of_each_process: PerProcess[_OpenAttempts]) -> None:
    attempts = of_each_process.get()
    with attempts.lock:
        for attempt in list(attempts.going):
            attempt.finish(Ending("closed"))


class _Attempt:
    """Records one attempt. Its methods may be called from any thread."""

    def __init__(
        self, writer: CaptureWriter, begin: Begin, request: HTTPRequest | None, start: float | None
    ) -> None:
        """`start` is when the call began the attempt, or `None` for a copy of a recorded one."""
        self._is_copy = start is None
        self._writer = writer
        """Kept, because a writer that is freed ends its attempts."""
        self._file = writer._file
        self._attempts = writer._attempts.get()
        self._start = start or 0.0
        self._secrets = Secrets(writer._secrets)
        self._coverer = ChunkCoverer(self._secrets)
        self._times: list[float | None] = []
        """Of the chunks that are waiting, first in the coverer and then in the batch."""
        self._batch: list[bytes] = []
        self._batch_size = 0
        self._batch_due = self._start + _BATCH_SECONDS
        if request is not None:
            request = self._secrets.clean_request(request)
            begin.method, begin.url = request.method, request.url
            begin.headers = dict(request.headers)
            begin.carry(request.body)
        with self._attempts.lock:
            self._id = begin.id = self._file.first_id() + next(self._attempts.numbers)
            self._attempts.going.add(self)
            self._write(begin)

    def response(self, status: int, headers: dict[str, str], now: float) -> None:
        self.head(status, headers, now - self._start)

    def data(self, chunk: bytes, now: float) -> None:
        self.chunk(bytes(chunk), now - self._start)

    def batched_data(self, chunk: bytes, now: float) -> None:
        """`data`, but written about once a second and at the end.

        A process that wakes for each chunk has cold caches, so that costs several times less.
        """
        self._times.append(now - self._start)  # first, as another thread may write the batch now
        self._batch.append(chunk)
        self._batch_size += len(chunk)
        if now >= self._batch_due or self._batch_size >= _BATCH_BYTES:
            self._batch_due, self._batch_size = now + _BATCH_SECONDS, 0
            self._write_batch()

    def end(self, how: How, detail: str, now: float, *, deadline: str | None = None) -> None:
        self.finish(Ending(how, detail, now - self._start, deadline))

    def head(self, status: int, headers: dict[str, str], time: float | None) -> None:
        with self._attempts.lock:
            cleaned = self._secrets.clean_headers(headers)
            self._write(Head(self._id, _rounded(time), status=status, headers=cleaned))

    def chunk(self, data: bytes, time: float | None) -> None:
        with self._attempts.lock:
            self._times.append(time)
            self._write_chunks([data])

    def finish(self, ending: Ending) -> None:
        time, detail = _rounded(ending.time), self._secrets.clean_text(ending.detail)
        with self._attempts.lock:
            self._write_batch(is_last=True)
            self._write(
                End(self._id, time, how=ending.how, detail=detail, deadline=ending.deadline)
            )
            self._attempts.going.discard(self)

    def _write_batch(self, *, is_last: bool = False) -> None:
        with self._attempts.lock:
            batch = self._batch.copy()
            del self._batch[: len(batch)]  # the reading thread may be adding to it
            self._write_chunks(batch, are_last=is_last)

    def _write_chunks(self, chunks: Sequence[bytes], *, are_last: bool = False) -> None:
        if self not in self._attempts.going:
            self._times.clear()
            return
        records = []
        safe = self._coverer.feed(chunks, are_last=are_last)
        for data, time in zip(safe, self._times, strict=False):
            record = Data(self._id, _rounded(time))
            record.carry(data)
            records.append(record)
        if records:
            del self._times[: len(records)]
            self._write_lines(_as_lines(records))

    def _write(self, record: Record) -> None:
        self._write_lines(dumps(record) + b"\n")

    def _write_lines(self, lines: bytes) -> None:
        """The caller holds the lock."""
        if self not in self._attempts.going:
            return
        self._file.write_or_stop(lines)
        if self._is_copy and self._file.error is not None:
            self._attempts.going.discard(self)  # or `close` would try to end it
            raise self._file.error


def _rounded(time: float | None) -> float | None:
    """To a microsecond. `round` with digits goes through text, and is several times slower."""
    if time is None:
        return None
    return round(time * 1e6) / 1e6 if time > 0 else 0.0
