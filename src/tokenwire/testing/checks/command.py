"""Runs a program with a body on its standard input, so that each read gets one chunk."""

import contextlib
import fcntl
import os
import signal
import subprocess
import tempfile
import termios
import time
from collections.abc import Sequence
from typing import IO

from .trials import Outcome

MAX_OUTPUT_BYTES = 256 << 20
_POLL_SECONDS = 0.0001
_LONGEST_POLL_SECONDS = 0.002
_LAST_WORDS_BYTES = 400


class _Overrun(Exception):
    """The program has to be stopped."""


def run_command(command: Sequence[str], chunks: Sequence[bytes], timeout: float) -> Outcome:
    """The outcome's value is the standard output. Any exit status but 0 is a failure."""
    with contextlib.ExitStack() as stack:
        output, errors = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(2))
        ends = zip(os.pipe(), ("rb", "wb"), strict=True)
        outlet, inlet = (stack.enter_context(open(end, mode, buffering=0)) for end, mode in ends)
        process = subprocess.Popen(
            command, stdin=outlet, stdout=output, stderr=errors, start_new_session=True
        )
        stack.callback(_end_group, process)
        watch = _Watch(process, timeout, (output, errors))
        try:
            _feed(chunks, inlet, outlet, watch)
            inlet.close()
            while watch.waits():
                pass
        except _Overrun as overrun:
            return Outcome(failure=str(overrun), hung=True)
        if process.returncode:
            errors.seek(max(errors.seek(0, os.SEEK_END) - _LAST_WORDS_BYTES, 0))
            last_line = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
            said = f": {last_line}" if last_line else ""
            return Outcome(failure=f"exited with {process.returncode}{said}")
        output.seek(0)
        return Outcome(output.read(MAX_OUTPUT_BYTES))


class _Watch:
    def __init__(
        self, process: subprocess.Popen[bytes], timeout: float, outputs: Sequence[IO[bytes]]
    ) -> None:
        self._process = process
        self._timeout = timeout
        self._outputs = outputs
        self.note_progress()

    def note_progress(self) -> None:
        self._since = time.monotonic()

    def waits(self) -> bool:
        """Sleep for a moment, unless the program has ended."""
        if self._process.poll() is not None:
            return False
        waited = time.monotonic() - self._since
        if waited > self._timeout:
            raise _Overrun(f"hung for {self._timeout:g} s")
        if any(os.fstat(file.fileno()).st_size > MAX_OUTPUT_BYTES for file in self._outputs):
            raise _Overrun(f"wrote over {MAX_OUTPUT_BYTES >> 20} MiB")
        time.sleep(min(max(waited / 8, _POLL_SECONDS), _LONGEST_POLL_SECONDS))
        return True


def _feed(chunks: Sequence[bytes], inlet: IO[bytes], outlet: IO[bytes], watch: _Watch) -> None:
    os.set_blocking(inlet.fileno(), False)
    for chunk in chunks:
        rest = memoryview(chunk)
        while rest:
            rest = rest[os.write(inlet.fileno(), rest) :]
            # A pipe joins writes, so the next one waits until this one has been read.
            while any(fcntl.ioctl(outlet, termios.FIONREAD, bytes(4))):
                if not watch.waits():
                    return
            watch.note_progress()


def _end_group(process: subprocess.Popen[bytes]) -> None:
    """The program leads a process group of its own, so this also ends what it left running."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
