"""The pipes to one transport command: lines in, lines out, and nothing that can block or grow without end."""

import os
import selectors
import signal
import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, cast

from gatewatch.hosts.wire.codec import MOST_BYTES

_CHUNK = 1 << 18
_KEPT_COMPLAINTS = 4096
_GRACE = 1.0


class Link:
    """One thread reads and closes it. Any may `send` and `hang_up`."""

    def __init__(self, command: Sequence[str]) -> None:
        """Raises OSError. In a session of its own the command has no terminal to prompt on, or to write over."""
        pipe, env = subprocess.PIPE, os.environ | {"SSH_ASKPASS_REQUIRE": "never"}  # A jump host ignores BatchMode.
        self._process = subprocess.Popen(
            command, bufsize=0, stdin=pipe, stdout=pipe, stderr=pipe, env=env, start_new_session=True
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
        with self._lock:
            self._unsent += data
            try:
                while self._unsent:
                    del self._unsent[: os.write(self._in.fileno(), self._unsent)]
            except BlockingIOError:
                pass
            except (OSError, ValueError):  # The reader finds out that it has ended.
                self._unsent.clear()

    def read(self, wait: float) -> list[bytes]:
        """Whole lines. Raises EOFError at the end, and ValueError where either direction has outgrown its bound."""
        self.send()
        if len(self._unsent) > MOST_BYTES:
            raise ValueError("it reads none of what it is sent")
        ready = [key.fileobj for key, _ in self._selector.select(min(wait, 0.02) if self._unsent else wait)]
        if self._errors in ready:
            self._read_complaints()
        if self._out not in ready:
            return []
        if not (data := os.read(self._out.fileno(), _CHUNK)):
            raise EOFError
        self.received += len(data)
        self.unfinished += data
        if b"\n" not in data:
            if len(self.unfinished) > MOST_BYTES:
                raise ValueError(f"a message of more than {MOST_BYTES >> 20} MB")
            return []
        *lines, self.unfinished = self.unfinished.split(b"\n")
        return list(map(bytes, lines))

    def _read_complaints(self) -> None:
        with suppress(BlockingIOError, KeyError):
            if not (data := os.read(self._errors.fileno(), _CHUNK)):
                self._selector.unregister(self._errors)
            self.complaints = (self.complaints + data)[-_KEPT_COMPLAINTS:]

    def hang_up(self) -> None:
        """`serve` ends when its input does."""
        with self._lock:
            self._in.close()

    def exit_status(self) -> int | None:
        """Gives it a moment to end by itself, and reads its last complaints."""
        self.hang_up()
        status = self._wait()
        self._read_complaints()
        return status

    def close(self, acting: bool) -> None:
        """Ends the command and its children. `acting`: `serve` may be among them, with an action to finish."""
        self.hang_up()
        self._selector.close()
        self._out.close()
        self._errors.close()
        if acting:
            self._process.terminate()
            self._signal(signal.SIGCONT)
            threading.Thread(target=self._process.wait, name="reaper", daemon=True).start()
            return
        self._signal(signal.SIGTERM)
        self._signal(signal.SIGCONT)
        self._wait()
        self._signal(signal.SIGKILL)
        self._wait()

    def _wait(self) -> int | None:
        with suppress(subprocess.TimeoutExpired):
            return self._process.wait(_GRACE)
        return None

    def _signal(self, number: signal.Signals) -> None:
        with suppress(OSError):
            os.killpg(self._process.pid, number)
