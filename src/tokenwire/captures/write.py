"""Writes our own format, which is one line of JSON for each thing that happens in an attempt.

Each attempt has its own `Secrets`, learnt from its request. Its chunks pass through a
`ChunkCoverer`, which keeps back any that may hold the start of a secret. So a reply in three
chunks, of which the second ends in the first letters of the key, is written like this:

    attempt()    request
    response()   response
    data(a)      data a
    data(b)
    data(c)      data b, data c
    end()        end

The attempts of one process share a lock, so that their records interleave but stay whole.
"""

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
    """Saves calls to a capture, with their exact bytes and times and without their credentials.

    Give it to a client as ``record=``, or to `record_transport`. Close it when you are done, or use
    it in a ``with`` block. Any number of calls may share one, across threads and forks too.

    Each record is written and flushed as it arrives, on the calling thread, so a killed process
    leaves a file that opens up to its last whole record. A chunk that may hold the start of a
    secret waits until later ones show whether it does. Waiting chunks are written when the call
    ends, when the writer is closed and when Python exits, so only a kill in mid-reply loses them.

    A write that fails, as on a full disk, never costs a call its reply. Recording stops, an error
    goes to the ``tokenwire`` logger, and `error` has the cause. The same happens in a forked child
    if the file is a pipe, or an object such as `io.BytesIO`, which processes cannot share.

    A credential is removed where it stands: in a header, a URL, or a field of the request that is
    named for one. A header or query value becomes ``[redacted]``. In a body each byte becomes
    ``*``, so that offsets stay true. A real secret, as opposed to a placeholder such as "ollama",
    is also covered wherever else it appears, even if a model spells it over several deltas. The
    rest of prompts and answers is kept.

    Args:
        file: A path, whose file is replaced and made private to its owner. Or an open binary
            file, which is left open.
        secrets: More text to keep out of the capture, beside each request's own credentials. Name
            here a key in a URL's path, or one that a response hands out. Text of under 6
            characters is not covered.

    Raises:
        OSError: The file cannot be opened, made private or written.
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
        """Write what is waiting, and close the file if it was given as a path.

        Calls that are still going carry on. The capture has them as "closed" here, and gets nothing
        more from them.
        """
        with self._attempts.get().lock:
            _end_all(self._attempts)
            self._file.close()

    def attempt(
        self, request: HTTPRequest, dialect: str, provider: str, number: int, now: float
    ) -> "_Attempt":
        """Begin to record one attempt at a call. A `Call` does this, so you need not.

        Args:
            request: What is to be sent, with its credentials.
            dialect: The name of the dialect that the reply should be in.
            provider: The name of who it goes to.
            number: Which try this is, from 1.
            now: The time, on the clock that the later times will be on.

        Returns:
            An object to tell of the ``response``, each piece of ``data``, and the ``end``.
        """
        date = datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds")
        begin = Begin(0, date=date, attempt=number, dialect=dialect, provider=provider)
        return _Attempt(self, begin, request, now)

    def add(self, response: CapturedResponse) -> None:
        """Copy a response from `read_capture`, each chunk as soon as it has been read.

        Use it to turn any other kind of file into a capture without credentials.

        Raises:
            OSError: A write failed. No reply is at stake here, so that is not merely logged.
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
