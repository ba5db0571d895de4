"""The file under a `CaptureWriter`, which forked processes may share and a disk may refuse."""

import contextlib
import io
import logging
import os
import stat
from typing import Any, BinaryIO

from ..json.codec import dumps
from .formats.records import FORMAT_VERSION, Header

_IDS_PER_PROCESS = 10**9
_OTHERS = stat.S_IRWXG | stat.S_IRWXO
_log = logging.getLogger("tokenwire")


class CaptureFile:
    """Each write is one system call, so that the records of several processes stay whole."""

    def __init__(self, file: str | os.PathLike[str] | BinaryIO) -> None:
        self.error: Exception | None = None
        self._process = os.getpid()
        self._is_ours = isinstance(file, str | os.PathLike)
        self._given = file
        """Kept, because freeing a buffered file would close the raw one under it."""
        if isinstance(file, str | os.PathLike):
            self._file: Any = io.FileIO(file, "wb", opener=_open_private)
        else:
            self._file = _unbuffered(file)
        self._is_raw = isinstance(self._file, io.FileIO)
        self._is_shareable = self._is_raw and self._file.seekable()
        try:
            self.write(dumps(Header(FORMAT_VERSION)) + b"\n")
        except BaseException:
            self.close()
            raise

    def first_id(self) -> int:
        """The number after which the calling process counts its attempts."""
        process = os.getpid()
        return 0 if process == self._process else process * _IDS_PER_PROCESS

    def write(self, lines: bytes) -> None:
        """Add whole records, or raise."""
        if not self._is_shareable and os.getpid() != self._process:
            raise ValueError("a forked child can share a capture only in a plain file on disk")
        written = self._file.write(lines)
        if not self._is_raw:
            self._file.flush()
            return
        try:
            while written < len(lines):  # a disk that is filling up takes what it can
                written += self._file.write(lines[written:])
        except OSError:
            # Another process may have room to go on, and its record would join our half.
            with contextlib.suppress(OSError):
                self._file.truncate(self._file.seek(-written, os.SEEK_CUR))
            raise

    def write_or_stop(self, lines: bytes) -> None:
        """Add records. After a failure add no more, since a capture with a hole would mislead."""
        if self.error is not None:
            return
        try:
            self.write(lines)
        except (OSError, ValueError) as error:
            self.error = error
            _log.error("recording has stopped, and the capture is incomplete: %s", error)

    def close(self) -> None:
        """Close the file, unless it is the caller's."""
        if self._is_ours:
            self._file.close()


def _unbuffered(file: BinaryIO) -> Any:
    """A child would inherit a buffer, and write its contents a second time."""
    inner = getattr(file, "file", file)  # as `tempfile` wraps it
    if isinstance(inner, io.BufferedWriter | io.BufferedRandom):
        inner.flush()
        return inner.raw
    return inner if isinstance(inner, io.FileIO) else file


def _open_private(path: str | os.PathLike[str], flags: int) -> int:
    descriptor = os.open(path, flags & ~os.O_TRUNC | os.O_APPEND, 0o600)
    try:
        mode = os.fstat(descriptor).st_mode
        if stat.S_ISREG(mode):  # and not a terminal or a pipe, whose permissions are not ours
            # This comes first, so that a file which we cannot make private keeps its contents.
            if mode & _OTHERS:
                os.chmod(path, stat.S_IMODE(mode) & ~_OTHERS)
            os.ftruncate(descriptor, 0)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor
