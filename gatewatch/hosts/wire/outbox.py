"""Writes in a thread of its own, so that a caller who has stopped reading cannot keep `serve` from ending."""

import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import BinaryIO


class Outbox:
    def __init__(self, pipe: BinaryIO, broken: Callable[[], None]) -> None:
        self._pipe, self._broken = pipe, broken
        self._waiting: queue.SimpleQueue[tuple[bytes, threading.Event]] = queue.SimpleQueue()
        threading.Thread(target=self._write, name="outbox", daemon=True).start()

    def put(self, data: bytes) -> threading.Event:
        """The event is set once it has been written, or cannot be."""
        self._waiting.put((data, done := threading.Event()))
        return done

    def _write(self) -> None:
        while True:
            data, done = self._waiting.get()
            unsent = memoryview(data)
            with suppress(OSError, ValueError):
                while unsent:
                    unsent = unsent[self._pipe.write(unsent) :]
            if unsent:
                self._broken()
            done.set()
