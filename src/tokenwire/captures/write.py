"""Writes our own format."""

import datetime
import itertools
import os
import threading
from collections.abc import Iterable
from typing import BinaryIO, Self

import msgspec

from ..calls.recording import How
from ..json.codec import dumps
from ..model.http import HTTPRequest
from .records import FORMAT_VERSION, Begin, Data, End, Head, Header
from .redact import ChunkCoverer, Secrets
from .response import CapturedResponse, Chunk, Ending


class CaptureWriter:
    """Give it to a client as `record=`. Calls may share one, also across threads.

    Each record is flushed as it is written, so a killed process leaves a readable file.

    Args:
        file: a path, which is replaced and if new is private to its owner; or an open binary
            file, which is left open.
        secrets: more text to keep out of the capture, beside each request's own credentials.
    """

    def __init__(
        self, file: str | os.PathLike[str] | BinaryIO, *, secrets: Iterable[str] = ()
    ) -> None:
        self._owned = isinstance(file, str | os.PathLike)
        if isinstance(file, str | os.PathLike):
            file = open(file, "wb", opener=lambda path, flags: os.open(path, flags, 0o600))  # noqa: SIM115
        self._file = file
        self._secrets = [secrets] if isinstance(secrets, str) else list(secrets)
        self._lock = threading.RLock()
        self._ids = itertools.count(1)
        self._open: set[_Attempt] = set()
        self._write(Header(FORMAT_VERSION))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    def close(self) -> None:
        """Attempts that are still going are ended as "closed", and record nothing more."""
        with self._lock:
            for attempt in list(self._open):
                attempt.finish(Ending("closed"))
            if self._owned:
                self._file.close()

    def attempt(
        self, request: HTTPRequest, dialect: str, provider: str, number: int, now: float
    ) -> "_Attempt":
        """Begin an attempt. `Call` does this."""
        date = datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds")
        begin = Begin(0, date=date, attempt=number, dialect=dialect, provider=provider)
        return _Attempt(self, begin, request, now)

    def add(self, response: CapturedResponse) -> None:
        """Copy a response from `read_capture`, each chunk as soon as it has been read."""
        begin = Begin(
            0, attempt=response.attempt, dialect=response.known_dialect, provider=response.provider
        )
        attempt = _Attempt(self, begin, response.request, 0.0)
        if response.status is not None:
            attempt.head(response.status, response.headers, response.head_time)
        for chunk in response.iter_chunks(detect=False):
            attempt.chunk(chunk)
        attempt.finish(response.ending)

    def _write(self, record: msgspec.Struct) -> None:
        self._file.write(dumps(record) + b"\n")
        self._file.flush()


class _Attempt:
    def __init__(
        self, writer: CaptureWriter, begin: Begin, request: HTTPRequest | None, start: float
    ) -> None:
        self._writer = writer
        self._start = start
        self._secrets = Secrets(writer._secrets)
        self._coverer = ChunkCoverer(self._secrets)
        if request is not None:
            request = self._secrets.clean_request(request)
            begin.method, begin.url, begin.headers = (
                request.method,
                request.url,
                {**request.headers},
            )
            begin.carry(request.body)
        with writer._lock:
            self._id = begin.id = next(writer._ids)
            writer._write(begin)
            writer._open.add(self)

    def response(self, status: int, headers: dict[str, str], now: float) -> None:
        self.head(status, headers, now - self._start)

    def data(self, chunk: bytes, now: float) -> None:
        self.chunk(Chunk(bytes(chunk), now - self._start))

    def end(self, how: How, detail: str, now: float, *, deadline: str | None = None) -> None:
        self.finish(Ending(how, detail, now - self._start, deadline))

    def head(self, status: int, headers: dict[str, str], time: float | None) -> None:
        cleaned = self._secrets.clean_headers(headers)
        self._write(Head(self._id, _rounded(time), status=status, headers=cleaned))

    def chunk(self, chunk: Chunk) -> None:
        with self._writer._lock:
            self._write_chunks(self._coverer.feed(chunk))

    def finish(self, ending: Ending) -> None:
        time, detail = _rounded(ending.time), self._secrets.clean_text(ending.detail)
        with self._writer._lock:
            self._write_chunks(self._coverer.finish())
            self._write(
                End(self._id, time, how=ending.how, detail=detail, deadline=ending.deadline)
            )
            self._writer._open.discard(self)

    def _write_chunks(self, chunks: list[Chunk]) -> None:
        for chunk in chunks:
            record = Data(self._id, _rounded(chunk.time))
            record.carry(chunk.data)
            self._write(record)

    def _write(self, record: msgspec.Struct) -> None:
        with self._writer._lock:
            if self in self._writer._open:
                self._writer._write(record)


def _rounded(time: float | None) -> float | None:
    return None if time is None else round(max(time, 0.0), 6)
