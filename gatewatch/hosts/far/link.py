"""The pipes to one transport command: lines in, lines out, and nothing that can block or grow without end."""

import os
import selectors
import signal
import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, cast

from gatewatch.hosts.wire.messages import MOST_BYTES

_CHUNK = 1 << 18
_KEPT_COMPLAINTS = 4096
_GRACE = 1.0


class Link:
    """One thread reads it. Any may `send` and `hang_up`."""

    def __init__(self, command: Sequence[str]) -> None:
        """Raises OSError. In a session of its own the command has no terminal to prompt on, or to write over."""
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(
            command, bufsize=0, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
        )
        pipes = (self._process.stdin, self._process.stdout, self._process.stderr)
        self._in, self._out, self._errors = cast(tuple[IO[bytes], IO[bytes], IO[bytes]], pipes)
        self._selector = selectors.PollSelector()
        for each in (self._in, self._out, self._errors):
            os.set_blocking(each.fileno(), False)
        for each in (self._out, self._errors):
            self._selector.register(each, selectors.EVENT_READ)
        self._lock, self._unsent = threading.Lock(), bytearray()
        self.unfinished = bytearray()
        """What has come since the last whole line."""
        self.complaints = b""
        """The end of its standard error."""
        self.received = 0

    def send(self, data: bytes = b"") -> None:
        """What does not fit into the pipe goes with the next `read`."""
        with self._lock, suppress(OSError, ValueError):  # The reader finds out that it has ended.
            self._unsent += data
            while self._unsent:
                del self._unsent[: os.write(self._in.fileno(), self._unsent)]

    def read(self, wait: float) -> list[bytes]:
        """Whole lines. Raises EOFError at the end, and ValueError for a line that is too long."""
        self.send()
        ready = [key.fileobj for key, _ in self._selector.select(min(wait, 0.02) if self._unsent else wait)]
        if self._errors in ready:
            self._read_complaints()
        if self._out not in ready:
            return []
        if not (data := os.read(self._out.fileno(), _CHUNK)):
            raise EOFError
        self.received += len(data)
        self.unfinished += data
        if len(self.unfinished) > MOST_BYTES:
            raise ValueError(f"a message of more than {MOST_BYTES >> 20} MB")
        if b"\n" not in data:
            return []
        *lines, self.unfinished = self.unfinished.split(b"\n")
        return list(map(bytes, lines))

    def _read_complaints(self) -> None:
        with suppress(BlockingIOError, KeyError):
            if not (data := os.read(self._errors.fileno(), _CHUNK)):
                self._selector.unregister(self._errors)
            self.complaints = (self.complaints + data)[-_KEPT_COMPLAINTS:]

    def hang_up(self, at_once: bool) -> None:
        """`serve` ends when its input does. What has not got as far as `serve` must be told."""
        with self._lock:
            self._in.close()
        if at_once:
            self._signal(signal.SIGTERM)

    def close(self) -> int | None:
        """Returns the exit status, if it ended by itself. A far action that has begun outlasts SIGTERM."""
        self.hang_up(at_once=False)
        try:
            return self._process.wait(_GRACE)
        except subprocess.TimeoutExpired:
            self._signal(signal.SIGTERM)
            self._signal(signal.SIGCONT)
            threading.Thread(target=self._reap, daemon=True).start()
            return None
        finally:
            self._read_complaints()
            self._selector.close()
            self._out.close()
            self._errors.close()

    def _reap(self) -> None:
        try:
            self._process.wait(120)
        except subprocess.TimeoutExpired:
            self._signal(signal.SIGKILL)
            self._process.wait()

    def _signal(self, number: signal.Signals) -> None:
        if self._process.poll() is None:
            with suppress(OSError):
                os.killpg(self._process.pid, number)
