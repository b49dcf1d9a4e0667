"""Slow work is done on threads of its own, so that watching never waits for it."""

import threading
from collections.abc import Callable

from gatewatch.system.event_log import Log


class Worker:
    """Repeats `step`, which returns the seconds to wait; `wake` cuts a wait short."""

    def __init__(self, name: str, step: Callable[[], float], log: Log) -> None:
        self._step, self._log = step, log
        self._woken = threading.Event()
        self._stopping = False
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        self._stopping = True
        self.wake()

    def join(self, seconds: float) -> None:
        self._thread.join(max(0.0, seconds))

    def _run(self) -> None:
        while not self._stopping:
            self._woken.clear()
            try:
                pause = self._step()
            except Exception as error:  # Nobody is there to restart a thread.
                self._log("error", f"{self._thread.name} failed and will be tried again: {type(error).__name__}")
                pause = 5
            if not self._stopping:
                self._woken.wait(pause)
